//! The interpreter: the reference for what bytecode means.
//!
//! Its frames are on the machine stack. To call or return it goes back to a few lines of machine code with an
//! [`Action`], and is entered again afterwards. It trusts the verifier for every operand, slot and branch.

mod cursor;
mod instructions;
mod objects;

use std::sync::atomic::Ordering::Relaxed;

use self::cursor::Cursor;
use crate::execution::entry::Action;
use crate::execution::frame::Position;
use crate::execution::{Anchor, SharedFrame, unwind};
use crate::threads::monitor;
use crate::{Method, Mutator, Obj, Throws, exceptions, vm};

/// Called when the stack check fails. Returns whether a frame that reaches down to `end` fits after all.
pub(super) extern "C" fn has_room(mut t: Mutator, base: usize, end: usize) -> bool {
    // SAFETY: the frame at `base` has its link.
    t.local().anchor = unsafe { Anchor::caller_of(base) };
    if !t.exhausts_stack_at(end) {
        return true;
    }
    let thrown = exceptions::stack_overflow(&mut t);
    unwind::throw_action(&mut t, thrown);
    false
}

/// Starts `method` in a fresh frame, with the thread's arguments.
pub(super) extern "C" fn enter(mut t: Mutator, frame: SharedFrame, method: &'static Method) -> Action {
    frame.set_method(method);
    frame.set_position(Position::default());
    let arguments = &t.state().arguments;
    method.signature().each_argument(|index, slot| frame.set(slot, arguments[index]));
    t.local().anchor = Anchor::interpreting(frame);
    if method.is_synchronized()
        && let Some(unmounted) = lock(&mut t, frame, method)
    {
        return unmounted;
    }
    if t.local().hot_at != u32::MAX {
        method.body().interpreted_calls.store(method.body().interpreted_calls.load(Relaxed).wrapping_add(1), Relaxed);
    }
    if needs_attention(&t, method)
        && let Some(action) = attend_on_entry(&mut t, frame, method)
    {
        return action;
    }
    instructions::run(t, Cursor::new(frame, method, 0, 0))
}

/// Goes on after an invoke has returned `result`.
pub(super) extern "C" fn after_call(t: Mutator, frame: SharedFrame, result: u64) -> Action {
    t.local().anchor = Anchor::interpreting(frame);
    let (method, position) = (frame.method(), frame.position());
    if position.result_slots > 0 {
        frame.set(usize::from(method.bytecode().max_locals) + usize::from(position.depth), result);
    }
    instructions::run(t, Cursor::new(frame, method, position.next_bci, position.depth + position.result_slots))
}

/// Goes on at the frame's position, or throws there if an exception is pending.
pub(super) extern "C" fn resume(mut t: Mutator, frame: SharedFrame) -> Action {
    t.local().anchor = Anchor::interpreting(frame);
    if let Err(thrown) = t.check_pending() {
        return unwind::throw_action(&mut t, thrown);
    }
    let (method, position) = (frame.method(), frame.position());
    // Compiled code can hand a frame over before it has taken the lock.
    if frame.awaits_lock(method, position)
        && let Some(unmounted) = lock(&mut t, frame, method)
    {
        return unmounted;
    }
    instructions::run(t, Cursor::new(frame, method, position.bci, position.depth))
}

/// Takes the lock of a synchronized method, or says how the thread leaves its carrier to wait for it.
#[inline(never)]
fn lock(t: &mut Mutator, frame: SharedFrame, method: &Method) -> Option<Action> {
    // SAFETY: an instance method starts with its receiver in slot 0.
    let receiver = || unsafe { Obj::from_bits(frame.get(0)) }.expect("the caller checked the receiver");
    let object = || if method.is_static() { method.class().mirror_obj() } else { receiver() };
    if !monitor::try_enter(t, object()) {
        frame.set_lock(0);
        if let Err(unmounting) = t.scoped(|t| monitor::enter_or_unmount(t, t.handle(object()))) {
            return Some(unwind::throw_action(t, unmounting));
        }
    }
    frame.set_lock(object().address() as u64);
    None
}

/// Counts an entry or a loop turn, and says whether the method is hot or the thread has been asked to stop.
#[inline]
fn needs_attention(t: &Mutator, method: &Method) -> bool {
    let heat = method.body().heat.load(Relaxed);
    if heat >= t.local().hot_at {
        return true;
    }
    // Where nothing is compiled the count stays put, so that threads do not fight over its cache line.
    if t.local().hot_at != u32::MAX {
        method.body().heat.store(heat + 1, Relaxed);
    }
    t.thread().stack_limit().load(Relaxed) == usize::MAX
}

/// Gives the outcome of the call if the offloader has made it.
#[cold]
fn attend_on_entry(t: &mut Mutator, frame: SharedFrame, method: &'static Method) -> Option<Action> {
    if let Err(thrown) = attend(t, method) {
        return Some(unwind::throw_action(t, thrown));
    }
    let outcome = method.is_watched().then(|| vm().jit.offer_stream(t, frame, method))??;
    Some(outcome.map_or_else(|thrown| unwind::throw_action(t, thrown), Action::return_with))
}

/// Stops if asked to, and returns the method's baseline code if it is hot.
#[cold]
fn attend(t: &mut Mutator, method: &'static Method) -> Throws<Option<&'static crate::jit::Installed>> {
    if t.thread().stack_limit().load(Relaxed) == usize::MAX {
        t.poll();
        t.obey()?;
        vm().jit.sample_interpreter(t);
    }
    let is_hot = method.body().heat.load(Relaxed) >= t.local().hot_at && !method.is_watched();
    Ok(is_hot.then(|| vm().jit.baseline_of(t, method)).flatten())
}
