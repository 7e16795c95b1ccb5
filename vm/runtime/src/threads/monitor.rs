//! Java monitors.
//!
//! The header's lock byte says whether an object is locked, and the owner's lock stack says by whom. Threads that
//! wait for the lock or for a notification stand in side queues, picked by identity hash, so nothing is ever inflated
//! or deflated.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use cortado_api::abi::REENTERED;
use cortado_heap::layout::{CONTENDED, LOCKED};
use parking_lot::{Mutex, MutexGuard};

use crate::{Handle, Mutator, Obj, Thread, ThreadStatus, Throws, throw, vm};

const SPINS: usize = 60;

struct Waiter {
    thread: &'static Thread,
    object: Handle,
    /// In `Object.wait` and not yet notified. Otherwise it waits for the lock.
    awaits_notification: bool,
}

static QUEUES: [Mutex<VecDeque<Waiter>>; 256] = [const { Mutex::new(VecDeque::new()) }; 256];

fn queue_of(t: &Mutator, object: Obj<'_>) -> MutexGuard<'static, VecDeque<Waiter>> {
    QUEUES[object.identity_hash(t) as usize % QUEUES.len()].lock()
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

pub fn enter(t: &mut Mutator, object: Handle) {
    if !try_enter(t, object.obj(t)) {
        acquire(t, object);
        push(t, object.obj(t).address());
    }
}

fn acquire(t: &mut Mutator, object: Handle) {
    let thread = t.thread();
    loop {
        for _ in 0..SPINS {
            if try_acquire(object.obj(t)) {
                return;
            }
            std::hint::spin_loop();
        }
        let mut queue = queue_of(t, object.obj(t));
        let announce = |bits: u8| (bits & LOCKED != 0).then_some(bits | CONTENDED);
        if object.obj(t).untracked().lock_byte().fetch_update(Relaxed, Relaxed, announce).is_ok() {
            queue.push_back(Waiter { thread, object, awaits_notification: false });
            drop(queue);
            t.blocking_as(ThreadStatus::Blocked, || thread.wakeup.park(None));
            withdraw(t, object);
        }
    }
}

/// Takes the current thread out of the queue, and says whether it was still awaiting a notification.
fn withdraw(t: &Mutator, object: Handle) -> bool {
    let mut queue = queue_of(t, object.obj(t));
    let own = queue.iter().position(|waiter| std::ptr::eq(waiter.thread, t.thread()));
    own.and_then(|index| queue.remove(index)).is_some_and(|waiter| waiter.awaits_notification)
}

fn release(t: &Mutator, object: Obj<'_>) {
    let byte = object.untracked().lock_byte();
    if byte.compare_exchange(LOCKED, 0, Release, Relaxed).is_ok() {
        return;
    }
    let mut queue = queue_of(t, object);
    let wants_lock = |waiter: &Waiter| !waiter.awaits_notification && waiter.object.obj(t) == object;
    let successor = queue.iter().position(wants_lock).and_then(|index| queue.remove(index));
    byte.store(if queue.iter().any(wants_lock) { CONTENDED } else { 0 }, Release);
    drop(queue);
    if let Some(successor) = successor {
        successor.thread.wakeup.unpark();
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
    // SAFETY: entries are the addresses of objects, and the thread is running.
    while let Some(object) = t.locks().last().and_then(|&entry| unsafe { Obj::from_bits((entry & !REENTERED) as u64) })
    {
        try_exit(t, object);
    }
}

/// Implements `Object.wait`.
pub fn wait(t: &mut Mutator, object: Handle, timeout: Option<Duration>) -> Throws<()> {
    if !holds(t, object.obj(t)) {
        return not_owner(t);
    }
    let mut notified = false;
    if !t.is_interrupted() {
        let (thread, deadline) = (t.thread(), timeout.and_then(|timeout| Instant::now().checked_add(timeout)));
        t.set_status(ThreadStatus::Waiting { timed: timeout.is_some() });
        queue_of(t, object.obj(t)).push_back(Waiter { thread, object, awaits_notification: true });
        // The entries stay on the lock stack, which no other thread reads, so the depth of recursion is kept.
        release(t, object.obj(t));
        let unnotified = |t: &Mutator| {
            let queue = queue_of(t, object.obj(t));
            queue.iter().any(|waiter| std::ptr::eq(waiter.thread, thread) && waiter.awaits_notification)
        };
        while unnotified(t) && !t.is_interrupted() && deadline.is_none_or(|deadline| Instant::now() < deadline) {
            t.blocking(|| thread.wakeup.park(deadline));
        }
        notified = !withdraw(t, object);
        acquire(t, object);
        t.set_status(ThreadStatus::Runnable);
    }
    // A notified thread returns normally, so that the notification is not lost (JLS 17.2.4).
    if !notified && t.take_interrupt() { throw!(t, "InterruptedException") } else { Ok(()) }
}

/// Implements `Object.notify` and `notifyAll`. False if the thread does not hold the lock.
pub fn try_notify(t: &Mutator, object: Obj<'_>, all: bool) -> bool {
    if !holds(t, object) {
        return false;
    }
    let mut queue = queue_of(t, object);
    let waiting = queue.iter_mut().filter(|waiter| waiter.awaits_notification && waiter.object.obj(t) == object);
    for waiter in waiting.take(if all { usize::MAX } else { 1 }) {
        waiter.awaits_notification = false;
        object.untracked().lock_byte().fetch_or(CONTENDED, Relaxed);
        if let Some(thread) = waiter.thread.object(t) {
            vm().library.set_thread_status(thread, ThreadStatus::Blocked);
        }
    }
    true
}

pub fn notify(t: &mut Mutator, object: Handle, all: bool) -> Throws<()> {
    if try_notify(t, object.obj(t), all) { Ok(()) } else { not_owner(t) }
}

/// The monitors of one thread.
pub struct Usage {
    /// Innermost first.
    pub held: Vec<Handle>,
    /// What the thread is waiting to lock, or to be notified through.
    pub awaited: Option<Handle>,
}

/// What `thread` holds and waits for, in handles of the current thread.
pub fn usage(t: &Mutator, world: &super::StoppedWorld, thread: &'static Thread) -> Usage {
    let awaited_in = |queue: &Mutex<VecDeque<Waiter>>| {
        queue.lock().iter().find(|waiter| std::ptr::eq(waiter.thread, thread)).map(|waiter| waiter.object.obj(t))
    };
    let awaited = QUEUES.iter().find_map(awaited_in);
    let owner = world.mutators().find(|other| std::ptr::eq(other.thread(), thread));
    let entries = owner.iter().flat_map(|owner| owner.locks().iter().rev()).filter(|&&entry| entry & REENTERED == 0);
    // SAFETY: an unmarked entry is an object's address, and its thread is stopped.
    let held = entries.filter_map(|&entry| unsafe { Obj::from_bits(entry as u64) });
    Usage {
        held: held.filter(|&object| Some(object) != awaited).map(|object| t.handle(object)).collect(),
        awaited: awaited.map(|object| t.handle(object)),
    }
}
