//! The stack trace in a throwable.

use std::ops::ControlFlow;

use cortado_api::MethodRef;
use smallvec::SmallVec;

use crate::execution::JavaFrame;
use crate::objects::{new_array_of, new_primitive_array};
use crate::{Class, Handle, Method, Mutator, Obj, Throws, known_fields};

known_fields! { "java/lang/Throwable" { pub BACKTRACE = "backtrace", DEPTH = "depth" } }

/// HotSpot's limit on the frames in a stack trace.
const MAX_TRACE_DEPTH: usize = 1024;

/// Implements `Throwable.fillInStackTrace`, leaving out the frames that are making the exception.
pub fn fill_in_stack_trace(t: &mut Mutator, throwable: Handle) -> Throws<()> {
    let (class, mut stages) = (throwable.class(t), ["fillInStackTrace", "<init>"].as_slice());
    record_trace(t, throwable, |method| {
        while let [name, later @ ..] = stages {
            if method.name == *name && class.is_subtype_of(method.class()) {
                return true;
            }
            stages = later;
        }
        false
    })
}

/// A backtrace is a `long[]` with a frame in each element. If some of its methods can be unloaded, it is an `Object[]`
/// of that array and their keepers.
pub(super) fn record_trace(t: &mut Mutator, throwable: Handle, mut skips: impl FnMut(&Method) -> bool) -> Throws<()> {
    let (mut frames, mut kept) = (SmallVec::<[i64; 64]>::new(), Vec::new());
    let mut top_is_hidden = false;
    t.walk_frames(|JavaFrame { method, bci }| {
        if skips(method) {
        } else if method.traits.hidden {
            top_is_hidden |= frames.is_empty();
        } else {
            frames.push((method.as_ref().0 << 16 | u64::from(bci)) as i64);
            if !method.version().is_permanent() && kept.last() != Some(&method.version()) {
                kept.push(method.version());
            }
        }
        if frames.len() < MAX_TRACE_DEPTH { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    if let Some(top) = frames.first_mut().filter(|_| top_is_hidden) {
        *top |= BELOW_HIDDEN_FRAME;
    }
    t.scoped(|t| {
        let mut backtrace = new_primitive_array(t, &frames)?;
        if !kept.is_empty() {
            let parts: Vec<_> = std::iter::once(backtrace)
                .chain(kept.iter().map(|version| t.handle(version.keeper())))
                .map(Some)
                .collect();
            backtrace = new_array_of(t, Class::object(), &parts)?;
        }
        throwable.set_object(t, BACKTRACE.offset(), backtrace);
        throwable.set(t, DEPTH.offset(), frames.len() as i32);
        Ok(())
    })
}

/// Marks a first frame that is not where the exception arose.
const BELOW_HIDDEN_FRAME: i64 = i64::MIN;

fn packed_frames(backtrace: Obj<'_>) -> &[i64] {
    let is_packed = backtrace.class().component.is_some_and(Class::is_primitive);
    if is_packed { Some(backtrace) } else { backtrace.element(0) }.map_or(&[], Obj::elements)
}

/// The frames in a `Throwable.backtrace`, innermost first. They last as long as the backtrace does.
pub fn backtrace_frames(backtrace: Obj<'_>) -> Vec<JavaFrame> {
    let unpack = |&packed: &i64| JavaFrame {
        // SAFETY: `record_trace` packed a method there, and the backtrace keeps its version loaded.
        method: unsafe { Method::from_ref(MethodRef((packed & !BELOW_HIDDEN_FRAME) as u64 >> 16)) },
        bci: u32::from(packed as u16),
    };
    packed_frames(backtrace).iter().map(unpack).collect()
}

/// The helpful message of a `NullPointerException` that an instruction raised.
pub fn null_pointer_message(exception: Obj<'_>) -> Option<String> {
    let backtrace = exception.object(BACKTRACE.offset())?;
    packed_frames(backtrace).first().filter(|&&top| top & BELOW_HIDDEN_FRAME == 0)?;
    let JavaFrame { method, bci } = *backtrace_frames(backtrace).first()?;
    cortado_classfile::null_pointer_message(method.version().file(), method.declaration(), method.code()?, bci)
}
