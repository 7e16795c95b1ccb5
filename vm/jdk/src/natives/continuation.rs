//! `Continuation`, and the part that the VM plays in the states of a `VirtualThread`.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicU8};

use cortado_runtime::{KnownField, MonitorEvent, continuations};
use parking_lot::{Condvar, Mutex};

use crate::prelude::*;

known_fields! {
    "java/lang/VirtualThread" {
        STATE = "state",
        CARRIER = "carrierThread",
        TIMEOUT = "timeout",
        NOTIFIED = "notified",
        IS_LISTED = "onWaitingList",
        NEXT_LISTED = "next",
        // The values of `state`.
        RUNNING = "RUNNING",
        BLOCKING = "BLOCKING",
        BLOCKED = "BLOCKED",
        WAITING = "WAITING",
        WAIT = "WAIT",
        TIMED_WAITING = "TIMED_WAITING",
        TIMED_WAIT = "TIMED_WAIT",
    }
}

const VIRTUAL_THREAD: &str = "java/lang/VirtualThread";

/// The virtual threads that the library's unblocker has yet to schedule.
static TO_UNBLOCK: Mutex<Vec<Global>> = Mutex::new(Vec::new());
static LISTED: Condvar = Condvar::new();

pub fn register(natives: &mut Natives) {
    natives.class("jdk/internal/vm/ContinuationSupport").leaf("isSupported0", leaf!(|_| true));
    natives
        .class("jdk/internal/vm/Continuation")
        .inert(&["registerNatives"])
        .leaf("pin", leaf!(|t| continuations::change_pins(t, 1).then_some(())?))
        .native("pin", |t, ()| -> Throws<()> { throw!(t, "IllegalStateException", "pin overflow") })
        .leaf("unpin", leaf!(|t| continuations::change_pins(t, -1).then_some(())?))
        .native("unpin", |t, ()| -> Throws<()> { throw!(t, "IllegalStateException", "not pinned") })
        .leaf("isPinned0", leaf!(|t, scope: Option<Obj>| continuations::pinned(t, scope).map_or(0, |why| why as i32)));
    natives
        .class(VIRTUAL_THREAD)
        // There is no debugger or Flight Recorder to tell.
        .inert(&["registerNatives", "postPinnedEvent", "notifyJvmtiStart", "notifyJvmtiEnd", "notifyJvmtiMount"])
        .inert(&["notifyJvmtiUnmount", "notifyJvmtiHideFrames", "notifyJvmtiDisableSuspend"])
        .native("takeVirtualThreadListToUnblock", take_list_to_unblock);
}

fn is_unmountable(thread: Obj<'_>) -> bool {
    thread.class().is_named(VIRTUAL_THREAD)
}

/// The platform thread on which `thread` is mounted, if it is a virtual thread.
pub fn carrier_of(thread: Obj<'_>) -> Option<Obj<'_>> {
    is_unmountable(thread).then(|| thread.object(CARRIER.offset()))?
}

/// Before JDK 24 a virtual thread has no states in which to wait for a monitor.
pub fn monitors_pin() -> bool {
    BLOCKING.try_offset().is_none()
}

pub fn may_unmount_for_monitor(thread: Obj<'_>) -> bool {
    !monitors_pin() && is_unmountable(thread) && state(thread).load(SeqCst) == constant(thread, &RUNNING)
}

fn constant(thread: Obj<'_>, name: &KnownField) -> i32 {
    thread.class().mirror_obj().get(name.offset())
}

fn state(thread: Obj<'_>) -> &AtomicI32 {
    // SAFETY: the field is a volatile `int`.
    unsafe { AtomicI32::from_ptr(thread.untracked().at(STATE.offset())) }
}

fn flag<'t>(thread: Obj<'t>, field: &KnownField) -> &'t AtomicU8 {
    // SAFETY: the callers' fields are volatile `boolean`s.
    unsafe { AtomicU8::from_ptr(thread.untracked().at(field.offset())) }
}

pub fn tell(thread: Obj<'_>, event: MonitorEvent) {
    let set_state = |name| state(thread).store(constant(thread, name), SeqCst);
    match event {
        MonitorEvent::Blocking => set_state(&BLOCKING),
        MonitorEvent::Waiting(None) => set_state(&WAITING),
        MonitorEvent::Waiting(Some(timeout)) => {
            thread.set(TIMEOUT.offset(), timeout.as_millis() as i64);
            set_state(&TIMED_WAITING);
        }
        MonitorEvent::Notified => {
            // A thread that is still unmounting looks at the flag when it has finished.
            flag(thread, &NOTIFIED).store(1, SeqCst);
            let is_waiting = |state| [&WAIT, &TIMED_WAIT].iter().any(|name| constant(thread, name) == state);
            _ = state(thread).fetch_update(SeqCst, SeqCst, |now| is_waiting(now).then(|| constant(thread, &BLOCKED)));
        }
        MonitorEvent::Released if flag(thread, &IS_LISTED).swap(1, SeqCst) == 0 => {
            TO_UNBLOCK.lock().push(Global::new(thread));
            LISTED.notify_one();
        }
        MonitorEvent::Released => {}
        MonitorEvent::Resumed => flag(thread, &NOTIFIED).store(0, SeqCst),
    }
}

/// Waits for threads to unblock, and returns the first, with the others chained to it.
fn take_list_to_unblock(t: &mut Mutator, (): ()) -> Throws<Option<Handle>> {
    t.blocking(|| LISTED.wait_while(&mut TO_UNBLOCK.lock(), |list| list.is_empty()));
    let mut first = None;
    for listed in std::mem::take(&mut *TO_UNBLOCK.lock()).into_iter().rev() {
        first = listed.get(t).inspect(|thread| thread.set_object(NEXT_LISTED.offset(), first));
        listed.release(t);
    }
    Ok(first.map(|first| t.handle(first)))
}
