//! Replacing an optimised frame with the interpreter's frames.

use cortado_api::abi::frame;
use cortado_api::{FrameState, Resume, TrapReason, Value as Source, VirtualObject};
use cortado_classfile::Kind;

use crate::execution::frame::{Position, call_result};
use crate::execution::{Frame, FrameKind, JavaFrame, SharedFrame, Transfer, entry, unwind};
use crate::objects::{new_array, new_instance};
use crate::threads::monitor;
use crate::{Class, Handle, Mutator, Obj, Throws, Value, vm};

/// The saved base and the return address, between two frames.
const LINK_BYTES: usize = 16;

#[derive(Clone, Copy)]
pub(super) enum Reason {
    /// The code called `Stub::Interpret`, or has been overtaken by better code.
    Requested,
    /// A call returned this to code that has become invalid.
    Returned(u64),
    /// The pending exception has arrived.
    Exception,
}

/// Builds the frames that `frame` stands for, and says how to put them in its place.
pub(super) fn rebuild(t: &mut Mutator, frame: Frame, reason: Reason) -> Transfer {
    let FrameKind::Optimised { code, site, is_deoptimised } = frame.kind else {
        unreachable!("the frame is optimised")
    };
    let mut states: Vec<_> = code.states_of(site).collect();
    let innermost = JavaFrame::from(states[0]);
    states.reverse();
    vm().stats.deoptimisations.add(1);
    let is_news = |at: JavaFrame| !at.method.has_trapped(at.bci, TrapReason::Exception);
    match (reason, site.trap) {
        // A slow path has no landing pad, so compiling again would not help once the compiler has been told.
        (Reason::Exception, _) if !is_deoptimised && frame.activations().any(is_news) => {
            frame.activations().for_each(|at| at.method.record_trap(at.bci, TrapReason::Exception));
            vm().jit.retire_after_trap(code, innermost, TrapReason::Exception);
        }
        (Reason::Requested, Some(trap)) => {
            // SAFETY: code is dropped before the classes that it names are.
            let at = JavaFrame { method: unsafe { crate::Method::from_ref(trap.method) }, bci: trap.bci };
            at.method.record_trap(at.bci, trap.reason);
            vm().jit.retire_after_trap(code, at, trap.reason);
        }
        _ => {}
    }

    if !t.may_grow_to(frame.anchor.base.saturating_sub(stack_bytes(&states))) {
        crate::exceptions::stack_overflow(t);
        return abandon(t, frame);
    }

    t.scoped(|t| {
        let result = match (reason, site.resume) {
            // SAFETY: the call has just returned it.
            (Reason::Returned(bits), Resume::AfterCall) => unsafe {
                Some(Value::from_bits(t, call_result(innermost.method, innermost.bci as u16), bits))
            },
            _ => None,
        };
        let exception = t.take_pending();
        let Ok(objects) = allocate_objects(t, &frame, &site.objects) else { return abandon(t, frame) };
        exception.inspect(|exception| _ = t.throw(exception.obj(t)));

        let read = |source| read(t, &frame, &objects, source);
        for (description, object) in site.objects.iter().zip(&objects) {
            for &(offset, kind, source) in &description.fields {
                let kind = if kind == Kind::Boolean { Kind::Byte } else { kind };
                // SAFETY: a reference comes from a root, and nothing collects from here on.
                unsafe { object.obj(t).store(offset as usize, kind, read(source)) };
            }
            (0..description.locks).for_each(|_| _ = monitor::try_enter(t, object.obj(t)));
        }
        let transfer = lay_out(t, frame.anchor.base, &states, result.is_some(), &read);
        Transfer { result: result.map_or(0, |result| result.to_bits(t)), ..transfer }
    })
}

fn allocate_objects(t: &mut Mutator, frame: &Frame, objects: &[VirtualObject]) -> Throws<Vec<Handle>> {
    let allocate = |object: &VirtualObject| match (shared_box(t, frame, object), object.length) {
        (Some(shared), _) => Ok(shared),
        (_, Some(length)) => new_array(t, Class::by_id(object.class), length as i32),
        (_, None) => new_instance(t, Class::by_id(object.class)),
    };
    objects.iter().map(allocate).collect()
}

/// The cached box that `valueOf` would have given. Filling in its field changes nothing.
fn shared_box(t: &Mutator, frame: &Frame, object: &VirtualObject) -> Option<Handle> {
    let (cache, &(_, kind, source)) = object.cache.zip(object.fields.first())?;
    let bits = read(t, frame, &[], source);
    let value = if kind == Kind::Long { bits as i64 } else { i64::from(bits as i32) };
    let index = u32::try_from(value.checked_sub(cache.least.into())?).ok().filter(|&index| index < cache.length)?;
    Some(t.handle(crate::jit::constant_cell(cache.array).get(t)?.element(index as usize)?))
}

pub(super) fn read(t: &Mutator, frame: &Frame, objects: &[Handle], source: Source) -> u64 {
    match source {
        Source::Dead => 0,
        Source::Constant(bits) => bits,
        Source::Object(constant) => Obj::to_bits(crate::jit::constant_cell(constant).get(t)),
        // SAFETY: the site says that the frame keeps a value there.
        Source::Primitive(location) | Source::Reference(location) => unsafe { frame.locate(location).read() },
        Source::Virtual(index) => Obj::to_bits(objects.get(index as usize).map(|object| object.obj(t))),
    }
}

/// A frame that there is no heap or no stack to rebuild drops its locks and its caller gets the error.
fn abandon(t: &mut Mutator, frame: Frame) -> Transfer {
    monitor::release_newest(t, frame.lock_counts().iter().sum());
    t.local().anchor = frame.caller();
    unwind::unwind(t)
}

fn frame_bytes(state: &FrameState) -> usize {
    let code = JavaFrame::from(state).method.bytecode();
    frame::size(usize::from(code.max_locals) + usize::from(code.max_stack))
}

fn stack_bytes(states: &[&FrameState]) -> usize {
    states.iter().map(|state| frame_bytes(state) + LINK_BYTES).sum::<usize>() - LINK_BYTES
}

/// Writes the frames of `states`, outermost first, to the thread's staging area, as they will lie below `base`.
fn lay_out(
    t: &Mutator,
    base: usize,
    states: &[&FrameState],
    after_call: bool,
    read: &dyn Fn(Source) -> u64,
) -> Transfer {
    let bytes = stack_bytes(states);
    let stack_pointer = base - bytes;
    let image = &mut t.local().staging;
    image.clear();
    image.resize(bytes / 8, 0);

    let mut frame_base = base;
    for (index, state) in states.iter().enumerate() {
        let (method, is_innermost) = (JavaFrame::from(*state).method, index + 1 == states.len());
        // SAFETY: the image has room for this frame, at the same distance from its start as on the stack.
        let frame = unsafe { SharedFrame::at(image.as_mut_ptr() as usize + (frame_base - stack_pointer)) };
        let (bci, depth) = (state.bci as u16, state.slots.len() as u16 - method.bytecode().max_locals);
        frame.set_method(method);
        frame.set_position(if is_innermost && !after_call {
            Position::at(bci, depth)
        } else {
            Position::in_call(method, bci, depth)
        });
        frame.set_lock(state.method_lock.map_or(0, read));
        state.slots.iter().enumerate().for_each(|(slot, &source)| frame.set(slot, read(source)));
        if !is_innermost {
            let callee_base = frame_base - frame_bytes(state) - LINK_BYTES;
            let link = [frame_base as u64, entry::return_to_interpreter() as u64];
            image[(callee_base - stack_pointer) / 8..][..2].copy_from_slice(&link);
            frame_base = callee_base;
        }
    }
    let target = if after_call { entry::return_to_interpreter() } else { entry::resume_interpreter() };
    Transfer {
        stack_pointer,
        base: frame_base,
        target,
        result: 0,
        buffer: image.as_ptr() as usize,
        image_words: image.len(),
    }
}
