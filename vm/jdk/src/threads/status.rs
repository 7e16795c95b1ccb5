//! A thread's status, which the library keeps as JVMTI's bits.

use cortado_runtime::ThreadStatus;

use super::{Place, contention};
use crate::prelude::*;

known_fields! {
    "java/lang/Thread" { STATUS = "threadStatus" }
    "java/lang/Thread$FieldHolder" { HELD_STATUS = "threadStatus" }
}

/// Not started yet.
pub const NEW: i32 = 0;
const ALIVE: i32 = 0x001;
const TERMINATED: i32 = 0x002;
const RUNNABLE: i32 = 0x004;
const UNTIMED: i32 = 0x010;
pub const TIMED: i32 = 0x020;
pub const SLEEPING: i32 = 0x040;
pub const WAITING: i32 = 0x080;
pub const IN_WAIT: i32 = 0x100;
pub const PARKED: i32 = 0x200;
pub const BLOCKED: i32 = 0x400;

/// By the ordinal of `Thread.State`. Zero for a thread that is not alive.
pub const OF_STATE: [i32; 6] = [0, ALIVE | RUNNABLE, ALIVE | BLOCKED, waiting(false), waiting(true), 0];

const fn waiting(timed: bool) -> i32 {
    ALIVE | WAITING | if timed { TIMED } else { UNTIMED }
}

fn place(thread: Obj<'_>) -> Option<Place<'_>> {
    super::locate(thread, &STATUS, &HELD_STATUS)
}

/// The object that has the thread's status.
pub fn holder(thread: Obj<'_>) -> Option<Obj<'_>> {
    place(thread).map(|(holder, _)| holder)
}

pub fn bits(thread: Obj<'_>) -> i32 {
    place(thread).map_or(NEW, |(holder, offset)| holder.get(offset))
}

pub fn set(thread: Obj<'_>, status: ThreadStatus) {
    let bits = match status {
        ThreadStatus::Runnable => ALIVE | RUNNABLE,
        ThreadStatus::Blocked => ALIVE | BLOCKED,
        ThreadStatus::Waiting { timed } => waiting(timed) | IN_WAIT,
        ThreadStatus::Parked { timed } => waiting(timed) | PARKED,
        ThreadStatus::Sleeping => waiting(true) | SLEEPING,
        ThreadStatus::Terminated => TERMINATED,
    };
    set_bits(thread, bits);
}

pub(super) fn set_bits(thread: Obj<'_>, bits: i32) {
    if let Some((holder, offset)) = place(thread) {
        contention::note_change(holder, holder.get(offset), bits);
        holder.set(offset, bits);
    }
}
