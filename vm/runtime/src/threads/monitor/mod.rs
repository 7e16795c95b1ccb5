//! Java monitors.
//!
//! The header's lock byte says whether an object is locked, and the owner's lock stack says by whom. Threads that
//! wait for the lock or for a notification stand in side queues, so nothing is ever inflated or deflated. A virtual
//! thread takes its entries of the lock stack along when it unmounts.

mod lock_stack;
mod queues;

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use cortado_api::abi::REENTERED;
use cortado_heap::layout::{CONTENDED, LOCKED};

pub(crate) use self::queues::visit_roots;
use self::queues::{Sleeper, Ticket, Withdrawal};
use crate::continuations::{self, Awaited, Frozen};
use crate::threads::parker::spinning_helps;
use crate::{Handle, MonitorEvent, Mutator, Obj, ThreadStatus, Thrown, Throws, throw, vm};

/// A thread tries this often before it sleeps, pausing twice as long each time so that the owner can get on.
const SPIN_ROUNDS: u32 = 7;

/// What a thread is in the middle of.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// Locking, for a caller whose frame cannot be frozen.
    EnteringMounted,
    Entering,
    Waiting,
    /// Taking the lock back, at the end of `Object.wait`.
    Notified,
    Unnotified,
}

/// One thread's wait for one monitor.
#[derive(Clone, Copy)]
struct Attempt {
    object: Handle,
    ticket: Ticket,
    stage: Stage,
}

fn push(t: &Mutator, entry: usize) {
    let depth = t.locks().len();
    t.set_lock_depth(depth + 1);
    t.locks()[depth] = entry;
}

fn try_acquire(object: Obj<'_>) -> bool {
    let take = |bits: u8| (bits & LOCKED == 0).then_some(bits | LOCKED);
    object.untracked().lock_byte().fetch_update(Acquire, Relaxed, take).is_ok()
}

pub fn holds(t: &Mutator, object: Obj<'_>) -> bool {
    t.locks().iter().rev().any(|&entry| entry & !REENTERED == object.address())
}

/// Locks `object` if that needs no waiting.
#[inline]
pub fn try_enter(t: &Mutator, object: Obj<'_>) -> bool {
    if try_acquire(object) {
        push(t, object.address());
    } else if holds(t, object) {
        push(t, object.address() + REENTERED);
    } else {
        return false;
    }
    true
}

/// Locks `object`. A virtual thread waits on its carrier.
pub fn enter(t: &mut Mutator, object: Handle) {
    if !try_enter(t, object.obj(t)) {
        Attempt::new(object, Stage::EnteringMounted).acquire(t, Withdrawal::default()).expect("it does not unmount");
    }
}

/// Locks `object` for the innermost frame. An error means that the thread has been frozen, and is to unwind.
pub(crate) fn enter_or_unmount(t: &mut Mutator, object: Handle) -> Throws<()> {
    if try_enter(t, object.obj(t)) {
        return Ok(());
    }
    Attempt::new(object, Stage::Entering).acquire(t, Withdrawal::default())
}

/// Completes what a virtual thread was doing when it unmounted for a monitor. It may unmount again.
pub(crate) fn resume(t: &mut Mutator, awaited: Awaited) -> Throws<()> {
    let attempt = Attempt::from(awaited);
    let withdrawal = attempt.withdraw(t);
    t.current_thread().inspect(|&thread| vm().library.tell_virtual(thread, MonitorEvent::Resumed));
    attempt.acquire(t, withdrawal)
}

impl From<Awaited> for Attempt {
    fn from(Awaited { object, token }: Awaited) -> Self {
        use Stage::*;
        let stage = [EnteringMounted, Entering, Waiting, Notified, Unnotified][usize::from(token as u8)];
        Self { object, ticket: Ticket(token >> u8::BITS), stage }
    }
}

impl Attempt {
    fn new(object: Handle, stage: Stage) -> Self {
        Self { object, ticket: Ticket::take(), stage }
    }

    fn try_freeze(self, t: &mut Mutator) -> Option<Frozen> {
        let awaited = Awaited { object: self.object, token: self.ticket.0 << u8::BITS | self.stage as u64 };
        (self.stage != Stage::EnteringMounted).then(|| continuations::try_freeze(t, awaited))?
    }

    fn withdraw(self, t: &Mutator) -> Withdrawal {
        queues::withdraw(t, self.object.obj(t), self.ticket, false).unwrap_or_default()
    }

    fn park(self, t: &mut Mutator, deadline: Option<Instant>) {
        let thread = t.thread();
        t.local().awaited = Some(self.object);
        t.blocking(|| thread.wakeup.park(deadline));
        t.local().awaited = None;
    }

    /// Takes the lock and finishes the operation. `withdrawal` is what the thread found if it has just left the queue.
    fn acquire(mut self, t: &mut Mutator, mut withdrawal: Withdrawal) -> Throws<()> {
        if self.stage == Stage::Waiting {
            self.stage = if withdrawal.was_unnotified { Stage::Unnotified } else { Stage::Notified };
        }
        while !spin_to_acquire(self.object.obj(t)) {
            let frozen = self.try_freeze(t);
            if queues::await_lock(t, self.object.obj(t), self.ticket, Sleeper::current(t, frozen.is_some())) {
                if let Some(frozen) = frozen {
                    return Err(unmount(t, frozen, MonitorEvent::Blocking));
                }
                t.set_status(ThreadStatus::Blocked);
                self.park(t, None);
                t.set_status(ThreadStatus::Runnable);
                withdrawal = self.withdraw(t);
            }
        }
        if withdrawal.leaves_entrants {
            self.object.obj(t).untracked().lock_byte().fetch_or(CONTENDED, Relaxed);
        }
        match self.stage {
            Stage::Entering | Stage::EnteringMounted => push(t, self.object.obj(t).address()),
            // A notified thread returns normally, so that the notification is not lost (JLS 17.2.4).
            Stage::Unnotified if t.take_interrupt() => return throw!(t, "InterruptedException"),
            _ => {}
        }
        Ok(())
    }
}

fn unmount(t: &Mutator, frozen: Frozen, event: MonitorEvent) -> Thrown {
    t.current_thread().inspect(|&thread| vm().library.tell_virtual(thread, event));
    frozen.commit(t)
}

fn spin_to_acquire(object: Obj<'_>) -> bool {
    let pause_and_try = |round: u32| {
        (0..1 << round).for_each(|_| std::hint::spin_loop());
        try_acquire(object)
    };
    try_acquire(object) || spinning_helps() && (0..SPIN_ROUNDS).any(pause_and_try)
}

#[inline]
fn release(t: &Mutator, object: Obj<'_>) {
    if object.untracked().lock_byte().compare_exchange(LOCKED, 0, Release, Relaxed).is_err() {
        queues::release(t, object);
    }
}

/// Unlocks `object` once. False if the thread does not hold it.
#[inline]
pub fn try_exit(t: &Mutator, object: Obj<'_>) -> bool {
    let locks = t.locks();
    let Some(index) = locks.iter().rposition(|&entry| entry & !REENTERED == object.address()) else { return false };
    let outermost = locks[index] & REENTERED == 0;
    locks[index..].rotate_left(1);
    t.set_lock_depth(locks.len() - 1);
    if outermost {
        release(t, object);
    }
    true
}

pub fn exit(t: &mut Mutator, object: Handle) -> Throws<()> {
    if try_exit(t, object.obj(t)) { Ok(()) } else { not_owner(t) }
}

pub(crate) fn not_owner<T>(t: &mut Mutator) -> Throws<T> {
    throw!(t, "IllegalMonitorStateException", "current thread is not owner")
}

pub(super) fn release_all(t: &Mutator) {
    release_newest(t, usize::MAX);
}

/// Undoes the last `count` entries, or as many as there are.
pub(crate) fn release_newest(t: &Mutator, count: usize) {
    // SAFETY: entries are the addresses of objects, and the thread is running.
    let newest = || t.locks().last().and_then(|&entry| unsafe { Obj::from_bits((entry & !REENTERED) as u64) });
    std::iter::from_fn(newest).take(count).for_each(|object| _ = try_exit(t, object));
}

/// Implements `Object.wait`, whose frame must be the innermost.
pub fn wait(t: &mut Mutator, object: Handle, timeout: Option<Duration>) -> Throws<()> {
    if !holds(t, object.obj(t)) {
        return not_owner(t);
    }
    if t.take_interrupt() {
        return throw!(t, "InterruptedException");
    }
    let attempt = Attempt::new(object, Stage::Waiting);
    let frozen = attempt.try_freeze(t);
    if frozen.is_none() {
        t.set_status(ThreadStatus::Waiting { timed: timeout.is_some() });
    }
    queues::await_notification(t, object.obj(t), attempt.ticket, Sleeper::current(t, frozen.is_some()));
    // The entries stay on the lock stack, which no other thread reads, so the depth of recursion is kept.
    release(t, object.obj(t));
    if let Some(frozen) = frozen {
        return Err(unmount(t, frozen, MonitorEvent::Waiting(timeout)));
    }
    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    loop {
        attempt.park(t, deadline);
        let stays = !t.is_interrupted() && deadline.is_none_or(|deadline| Instant::now() < deadline);
        if let Some(withdrawal) = queues::withdraw(t, object.obj(t), attempt.ticket, stays) {
            t.set_status(ThreadStatus::Runnable);
            return attempt.acquire(t, withdrawal);
        }
    }
}

/// Implements `Object.notify` and `notifyAll`. False if the thread does not hold the lock.
pub fn try_notify(t: &Mutator, object: Obj<'_>, all: bool) -> bool {
    holds(t, object).then(|| queues::notify(t, object, if all { usize::MAX } else { 1 })).is_some()
}

pub fn notify(t: &mut Mutator, object: Handle, all: bool) -> Throws<()> {
    if try_notify(t, object.obj(t), all) { Ok(()) } else { not_owner(t) }
}
