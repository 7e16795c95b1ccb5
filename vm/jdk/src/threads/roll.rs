//! The threads that have started and not ended.

use std::cell::Cell;
use std::collections::BTreeMap;

use cortado_runtime::threads::os;
use parking_lot::{Condvar, Mutex};

use super::{is_daemon, is_virtual};
use crate::prelude::*;

struct Member {
    thread: Global,
    is_daemon: bool,
    /// The kernel's number for the thread, once it runs.
    task: Option<libc::pid_t>,
}

/// How many threads there are, and have been.
#[derive(Clone, Copy)]
pub struct Census {
    pub started: u64,
    pub alive: usize,
    pub non_daemons: usize,
    pub peak: usize,
    /// The bytes that the threads which have ended allocated.
    pub allocated: u64,
}

struct Roll {
    /// By order of starting.
    members: BTreeMap<u64, Member>,
    census: Census,
}

static ROLL: Mutex<Roll> = Mutex::new(Roll {
    members: BTreeMap::new(),
    census: Census { started: 0, alive: 0, non_daemons: 0, peak: 0, allocated: 0 },
});
static ENDED: Condvar = Condvar::new();

thread_local! {
static OWN_KEY: Cell<Option<u64>> = const { Cell::new(None) };
}

/// Every live `java.lang.Thread` but the virtual ones.
pub fn platform_threads(t: &Mutator) -> Vec<Handle> {
    let all: Vec<_> = ROLL.lock().members.values().filter_map(|member| member.thread.get(t)).collect();
    all.into_iter().filter(|&thread| !is_virtual(thread)).map(|thread| t.handle(thread)).collect()
}

pub fn census() -> Census {
    ROLL.lock().census
}

pub fn reset_peak() {
    let census = &mut ROLL.lock().census;
    census.peak = census.alive;
}

/// Each thread that runs, with the kernel's number for it.
pub fn tasks(t: &Mutator) -> Vec<(Obj<'_>, libc::pid_t)> {
    ROLL.lock().members.values().filter_map(|member| member.thread.get(t).zip(member.task)).collect()
}

pub(super) fn enrol(thread: Obj<'_>) -> (u64, Global) {
    let is_daemon = is_daemon(thread);
    let (Roll { members, census }, thread) = (&mut *ROLL.lock(), Global::new(thread));
    census.started += 1;
    census.alive += 1;
    census.non_daemons += usize::from(!is_daemon);
    census.peak = census.peak.max(census.alive);
    members.insert(census.started, Member { thread, is_daemon, task: None });
    (census.started, thread)
}

/// Makes an entry of the roll the calling thread's.
pub(super) fn claim(key: u64) {
    OWN_KEY.set(Some(key));

    ROLL.lock().members.entry(key).and_modify(|member| member.task = Some(os::task()));
}

pub(super) fn strike_off(t: &Mutator, key: u64) {
    let Roll { members, census } = &mut *ROLL.lock();
    if let Some(member) = members.remove(&key) {
        member.thread.release(t);
        census.alive -= 1;
        census.non_daemons -= usize::from(!member.is_daemon);
        if census.non_daemons <= 1 {
            ENDED.notify_all();
        }
    }
}

/// Waits until no other thread keeps the VM alive.
pub fn wait_for_others(counts_itself: bool) {
    ENDED.wait_while(&mut ROLL.lock(), |roll| roll.census.non_daemons > usize::from(counts_itself));
}

/// Takes the calling thread off the roll, if it is on it.
pub(super) fn leave(t: &Mutator) {
    OWN_KEY.take().inspect(|&key| strike_off(t, key));
    ROLL.lock().census.allocated += t.allocated();
}
