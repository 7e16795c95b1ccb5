//! `StackWalker`, and the other questions about who is calling.

use std::ops::ControlFlow;

use cortado_runtime::continuations;
use cortado_runtime::execution::JavaFrame;

use crate::invoke::member_name;
use crate::natives::stack_trace;
use crate::prelude::*;

known_fields! {
    "java/lang/StackFrameInfo" { MEMBER_NAME = "memberName", BCI = "bci", NAME = "name", TYPE = "type" }
    "java/lang/ClassFrameInfo" { CLASS_OR_METHOD = "classOrMemberName", FLAGS = "flags" }
}

const WALKER: &str = "java/lang/StackStreamFactory$AbstractStackWalker";

/// The bits of a walk's mode.
const CLASSES_ONLY: i32 = 0x2;
const FINDS_CALLER: i32 = 0x4;
const SHOWS_HIDDEN: i32 = 0x20;

/// The frames that a walk has still to hand over. Java code holds its address as the walk's anchor.
type Remaining = std::vec::IntoIter<JavaFrame>;
/// The scope of the continuation at which a walk ends, and the continuation to walk in place of the current thread.
type Extent = (Option<Handle>, Option<Handle>);

pub fn register(natives: &mut Natives) {
    natives.class("java/lang/StackStreamFactory").leaf("checkStackWalkModes", leaf!(|_| true));
    // Releases with an `int` mode give the size of the buffer and want a count. The others give a count and want an end.
    natives
        .class(WALKER)
        // A walk has the frames of the parents from the start.
        .inert(&["setContinuation"])
        .native(
            "callStackWalk(I",
            |t, (this, mode, _, scope, continuation, size, start, buffer): (_, _, i32, _, _, _, _, _)| {
                begin(t, this, (scope, continuation), Batch { mode, buffer, start, end: size }, true)
            },
        )
        .native(
            "callStackWalk(JIL",
            |t, (this, mode, _, scope, continuation, count, start, buffer): (_, _, i32, _, _, i32, _, _)| {
                begin(t, this, (scope, continuation), Batch { mode, buffer, start, end: start + count }, false)
            },
        )
        .native("callStackWalk", |t, (this, mode, _, count, start, buffer): (_, _, i32, i32, _, _)| {
            begin(t, this, (None, None), Batch { mode, buffer, start, end: start + count }, false)
        })
        .native("fetchStackFrames(I", |t, (_, mode, anchor, _, size, start, buffer): (Handle, _, _, i32, _, _, _)| {
            Batch { mode, buffer, start, end: size }.fill(t, anchor)
        })
        .native("fetchStackFrames", |t, (_, mode, anchor, count, start, buffer): (Handle, _, _, i32, _, _)| {
            Ok(start + Batch { mode, buffer, start, end: start + count }.fill(t, anchor)?)
        });
    natives.class("java/lang/StackFrameInfo").native("expandStackFrameInfo", |t, info: Handle| {
        let method = frame_of(t, info).method;
        for (field, text) in [(&NAME, method.name), (&TYPE, method.descriptor)] {
            if info.obj(t).object(field.offset()).is_none() {
                let string = strings::new_interned(t, text)?;
                info.set_object(t, field.offset(), string);
            }
        }
        Ok(())
    });
    natives.class("java/lang/StackTraceElement").native("initStackTraceElement", |t, (element, info)| {
        let frame = frame_of(t, info);
        stack_trace::describe(t, element, frame)
    });
    // The first two frames are this method and the one that is asking.
    natives
        .class("jdk/internal/reflect/Reflection")
        .native("getCallerClass", |t, ()| Ok(find_caller(t, 2, |_| true).map(Method::class)));
    natives.class("jdk/internal/misc/VM").native("latestUserDefinedLoader0", |t, ()| {
        let caller = find_caller(t, 0, |method| !method.class().loader.is_jdk);
        Ok(caller.and_then(|method| method.class().loader.handle(t)))
    });
}

/// The innermost method, after `skipped` frames and leaving out plumbing, that `accepts`.
pub fn find_caller(
    t: &mut Mutator,
    mut skipped: usize,
    mut accepts: impl FnMut(&'static Method) -> bool,
) -> Option<&'static Method> {
    t.find_method(|method| match skipped.checked_sub(1) {
        Some(fewer) => {
            skipped = fewer;
            false
        }
        None => !method.is_plumbing() && accepts(method),
    })
}

/// Calls back into the walker with its first batch. The frames stay on the stack until that returns.
fn begin(
    t: &mut Mutator,
    walker: Handle,
    (scope, continuation): Extent,
    batch: Batch,
    wants_count: bool,
) -> Throws<Value> {
    let (base, front) = (boot_class(t, WALKER)?, boot_class(t, "java/lang/StackWalker")?);
    let shows_hidden = batch.mode & (SHOWS_HIDDEN | FINDS_CALLER) == SHOWS_HIDDEN;
    let (mut frames, mut in_walker) = (Vec::new(), true);
    let add = |frame: JavaFrame| {
        let class = frame.method.class();
        in_walker &= class == front || class.is_subtype_of(base);
        if !in_walker && (shows_hidden || !frame.method.traits.hidden) {
            frames.push(frame);
        }
        ControlFlow::Continue(())
    };
    match (continuation, scope.map(|scope| scope.obj(t))) {
        (Some(unmounted), scope) => _ = continuations::frames_of(unmounted.obj(t), scope).into_iter().try_for_each(add),
        (None, scope) => t.walk_scope(scope, add),
    }
    if let Some(first) =
        frames.first().filter(|first| batch.mode & FINDS_CALLER != 0 && first.method.traits.caller_sensitive)
    {
        let reason = format!("StackWalker::getCallerClass called from @CallerSensitive '{}' method", first.method);
        return throw!(t, "UnsupportedOperationException", "{reason}");
    }
    let mut remaining = frames.into_iter();
    let anchor = &raw mut remaining;
    let count = batch.fill(t, anchor)?;
    let size = if wants_count { count } else { batch.end - batch.start };
    let numbers = [0, size, batch.start, batch.start + count].map(Value::Int);
    let arguments = [&[walker.into(), Value::Long(anchor as i64)], &numbers[..]].concat();
    t.call_named(WALKER, "doStackWalk", "(JIIII)Ljava/lang/Object;", &arguments)
}

/// The part of the walker's buffer that is to be filled.
struct Batch {
    mode: i32,
    buffer: Handle,
    start: i32,
    end: i32,
}

impl Batch {
    /// Returns the number of frames that it stored.
    fn fill(&self, t: &mut Mutator, anchor: *mut Remaining) -> Throws<i32> {
        // SAFETY: the walker uses its anchor only on its own thread, and until `begin` returns.
        let remaining = unsafe { &mut *anchor };
        let mut count = 0;
        for (index, frame) in (self.start..self.end).zip(remaining) {
            t.scoped(|t| self.store(t, index as usize, frame))?;
            count += 1;
        }
        Ok(count)
    }

    fn store(&self, t: &mut Mutator, index: usize, JavaFrame { method, bci }: JavaFrame) -> Throws<()> {
        let (mirror, classes_only) = (method.class().mirror(), self.mode & CLASSES_ONLY != 0);
        if self.buffer.class(t).component == Some(Class::class()) {
            self.buffer.set_element(t, index, mirror);
            return Ok(());
        }
        let Some(info) = self.buffer.element(t, index) else { return throw!(t, "NullPointerException") };
        if let Some(name) = MEMBER_NAME.try_offset().and_then(|offset| info.object(t, offset)) {
            member_name::set_method(t, name, method, method.class(), false)?;
        } else {
            let subject = if classes_only { mirror } else { member_name::resolved_method(t, method)? };
            info.set_object(t, CLASS_OR_METHOD.offset(), subject);
            info.set(t, FLAGS.offset(), info.get::<i32>(t, FLAGS.offset()) | member_name::method_flags(method));
        }
        if !classes_only {
            info.set(t, BCI.offset(), bci as i32);
        }
        Ok(())
    }
}

fn frame_of(t: &Mutator, info: Handle) -> JavaFrame {
    let info = info.obj(t);
    let method = match MEMBER_NAME.try_offset() {
        Some(offset) => info.object(offset).and_then(member_name::method_of),
        None => info.object(CLASS_OR_METHOD.offset()).map(member_name::target_of),
    };
    JavaFrame { method: method.expect("the walk filled it in"), bci: info.get::<i32>(BCI.offset()) as u32 }
}
