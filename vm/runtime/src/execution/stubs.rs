//! What compiled code calls for its slow paths.

use cortado_api::ClassId;
use cortado_api::abi::{ImplicitException, Stub};

use crate::execution::deoptimise::{self, Reason};
use crate::execution::{Anchor, Frame, FrameKind, Registers, Transfer, entry, unwind};
use crate::objects::{new_array, new_instance, new_multi_array};
use crate::threads::monitor;
use crate::{Class, Handle, Mutator, Obj, Throws, exceptions, stress, vm};

/// Runs the stub whose frame is `registers`. True to return to the caller, false to follow the thread's transfer.
///
/// # Safety
/// Only the stubs' machine code may call it.
pub(super) unsafe extern "C" fn run(mut t: Mutator, registers: *mut Registers) -> bool {
    // SAFETY: the machine code has just filled it in, with one of its own stub numbers.
    let (number, result, base) = unsafe { ((*registers).stub, (*registers).result(), (*registers).base()) };
    t.local().anchor = Anchor::in_stub(registers, base);
    let outcome = if number == entry::RETURN_TO_DEOPTIMISED {
        let frame = top_frame(&t);
        Ok(Some(deoptimise::rebuild(&mut t, frame, Reason::Returned(result))))
    } else {
        // SAFETY: the other numbers are those of `Stub`.
        t.scoped(|t| serve(t, unsafe { std::mem::transmute::<u8, Stub>(number as u8) }))
    };
    let transfer = outcome.unwrap_or_else(|_| Some(unwind::unwind(&mut t)));
    transfer.map(|transfer| t.set_transfer(transfer)).is_none()
}

/// `Stub::Throw`. The stub's frame is at `base`.
pub(super) extern "C" fn throw(mut t: Mutator, base: usize, exception: Obj<'_>) {
    let thrown = t.throw(exception);
    // SAFETY: the stub's frame is live.
    t.local().anchor = unsafe { Anchor::caller_of(base) };
    unwind::throw_action(&mut t, thrown);
}

fn top_frame(t: &Mutator) -> Frame {
    t.local().anchor.frame().expect("compiled code called the stub")
}

fn serve(t: &mut Mutator, stub: Stub) -> Throws<Option<Transfer>> {
    let [first, second, third, _] = t.state().stub_arguments;
    let class = |bits: u64| Class::by_id(ClassId(bits as u32));
    // SAFETY: the stubs that use it take an object first, and use it before anything can collect.
    let object = || unsafe { Obj::from_bits(first) }.expect("compiled code checks for null");
    let made: Handle = match stub {
        Stub::NewInstance => new_instance(t, class(first))?,
        Stub::NewArray => new_array(t, class(first), second as i32)?,
        Stub::NewMultiArray => {
            let lengths: smallvec::SmallVec<[_; 4]> =
                t.state().arguments[..second as u32 as usize].iter().map(|&bits| bits as i32).collect();
            new_multi_array(t, class(first), &lengths)?
        }
        Stub::NewException => {
            exceptions::new_implicit(t, ImplicitException::ALL[first as u32 as usize], second as i32, third as i32)?
        }
        Stub::IsSubtype => {
            t.state().stub_arguments[0] = class(first).is_subtype_of(class(second)).into();
            return Ok(None);
        }
        Stub::MonitorEnter => {
            let object = t.handle(object());
            return monitor::enter_or_unmount(t, object).map(|()| None);
        }
        Stub::MonitorExit => return if monitor::try_exit(t, object()) { Ok(None) } else { monitor::not_owner(t) },
        Stub::InitialiseClass => return class(first).initialise(t).map(|()| None),
        Stub::EntryCheck => return check_entry(t),
        Stub::Poll => return Ok(poll(t)),
        Stub::Interpret => return Ok(Some(interpret(t))),
        Stub::HotLoop | Stub::HotMethod => {
            let frame = top_frame(t);
            return Ok(vm().jit.counted(t, frame, stub == Stub::HotLoop));
        }
        Stub::Offload => {
            let frame = top_frame(t);
            vm().jit.offer_loop(t, frame);
            return Ok(None);
        }
        Stub::Throw | Stub::Copy => unreachable!("it has an entry point of its own"),
    };
    t.state().stub_arguments[0] = made.obj(t).address() as u64;
    Ok(None)
}

fn check_entry(t: &mut Mutator) -> Throws<Option<Transfer>> {
    let frame = top_frame(t);
    if t.exhausts_stack_at(frame.anchor.stack_pointer()) {
        t.local().anchor = frame.caller();
        return Err(exceptions::stack_overflow(t));
    }
    t.poll();
    t.obey().inspect_err(|_| t.local().anchor = frame.caller())?;
    vm().jit.sample_entry(t, frame);
    stress::at_yield_point(t);
    Ok(None)
}

fn poll(t: &mut Mutator) -> Option<Transfer> {
    t.poll();
    if t.obey().is_err() {
        // The interpreter throws what is pending as soon as it has the frame.
        return Some(interpret(t));
    }
    let frame = top_frame(t);
    let was_sampled = vm().jit.sample_poll(t, frame);
    // A frame that goes on running in overtaken code starts again from the interpreter, to reach the better code.
    let is_overtaken = matches!(frame.kind, FrameKind::Optimised { code, .. } if code.is_retired());
    if was_sampled && is_overtaken {
        return Some(deoptimise::rebuild(t, frame, Reason::Requested));
    }
    stress::at_yield_point(t);
    None
}

fn interpret(t: &mut Mutator) -> Transfer {
    let frame = top_frame(t);
    match frame.kind {
        FrameKind::Shared(shared, position, code) => {
            code.inspect(|code| vm().jit.left_baseline(t, code, position.bci.into()));
            shared.interpret_from(frame.method, position)
        }
        _ => {
            let at = frame.activations().next().expect("a frame has an activation");
            let transfer = deoptimise::rebuild(t, frame, Reason::Requested);
            // The interpreter would not offer an offloaded loop, so the rebuilt frame goes straight to baseline code.
            let is_rebuilt = transfer.image_words > 0 && t.pending().is_none();
            Transfer {
                target: at.method.offloaded_entry(at.bci).filter(|_| is_rebuilt).unwrap_or(transfer.target),
                ..transfer
            }
        }
    }
}
