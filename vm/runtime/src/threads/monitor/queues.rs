//! The threads that wait for a monitor or for its notification, in a side table keyed by identity hash.
//!
//! A releasing thread clears `CONTENDED`, and wakes the oldest platform thread and the oldest virtual thread that want
//! the lock. Each of those sets the bit again, when it has the lock or goes back to sleep. So a busy lock pays for one
//! wake-up at a time, and a platform thread never depends on a virtual one getting a carrier.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use cortado_api::Root;
use cortado_heap::layout::{CONTENDED, LOCKED};
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use parking_lot::Mutex;

use crate::objects::RootCell;
use crate::{MonitorEvent, Mutator, Obj, Thread, ThreadStatus, vm};

/// Names one wait. Older waits have lower tickets.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket(pub u64);

impl Ticket {
    pub fn take() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

pub(super) enum Sleeper {
    /// A platform thread, or a virtual thread that waits on its carrier.
    Parked(&'static Thread),
    Unmounted(RootCell),
}

impl Sleeper {
    pub fn current(t: &Mutator, unmounts: bool) -> Self {
        if unmounts { Self::Unmounted(RootCell::holding(t.current_thread())) } else { Self::Parked(t.thread()) }
    }

    fn tell(&self, t: &Mutator, event: MonitorEvent) {
        match (self, event) {
            (Self::Unmounted(cell), _) => _ = cell.get(t).inspect(|&thread| vm().library.tell_virtual(thread, event)),
            (Self::Parked(thread), MonitorEvent::Notified) => {
                thread.object(t).inspect(|&thread| vm().library.set_thread_status(thread, ThreadStatus::Blocked));
            }
            (Self::Parked(thread), _) => thread.wakeup.unpark(),
        }
    }
}

/// Ascending by ticket.
#[derive(Default)]
struct Line(VecDeque<(Ticket, Sleeper)>);

impl Line {
    fn add(&mut self, ticket: Ticket, sleeper: Sleeper) {
        self.0.insert(self.0.partition_point(|entry| entry.0 < ticket), (ticket, sleeper));
    }

    fn remove(&mut self, ticket: Ticket) -> bool {
        self.0.binary_search_by_key(&ticket, |entry| entry.0).map(|index| self.0.remove(index)).is_ok()
    }
}

#[derive(Default)]
struct Queue {
    object: RootCell,
    hash: u64,
    /// Those that want the lock: the parked, and the unmounted.
    entrants: [Line; 2],
    /// Those in `Object.wait` that have not been notified.
    waiters: Line,
}

impl Queue {
    fn add_entrant(&mut self, ticket: Ticket, sleeper: Sleeper) {
        self.entrants[usize::from(matches!(sleeper, Sleeper::Unmounted(_)))].add(ticket, sleeper);
    }

    fn has_entrants(&self) -> bool {
        self.entrants.iter().any(|line| !line.0.is_empty())
    }
}

const SHARDS: usize = 64;

#[repr(align(64))]
struct Shard(Mutex<HashTable<Queue>>);

static TABLE: [Shard; SHARDS] = [const { Shard(Mutex::new(HashTable::new())) }; SHARDS];

/// Runs `body` with the object's queue locked. A queue is in the table only while somebody is in it.
fn with_queue<R>(t: &Mutator, object: Obj<'_>, body: impl FnOnce(&mut Queue) -> R) -> R {
    let identity = object.identity_hash(t) as usize;
    let hash = ((identity / SHARDS) as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let mut shard = TABLE[identity % SHARDS].0.lock();
    let mut entry = match shard.entry(hash, |queue| queue.object.get(t) == Some(object), |queue| queue.hash) {
        Entry::Occupied(entry) => entry,
        Entry::Vacant(entry) => {
            entry.insert(Queue { object: RootCell::holding(Some(object)), hash, ..Queue::default() })
        }
    };
    let result = body(entry.get_mut());
    if !entry.get().has_entrants() && entry.get().waiters.0.is_empty() {
        entry.remove();
    }
    result
}

/// Joins those that want the lock. False if it has become free.
pub(super) fn await_lock(t: &Mutator, object: Obj<'_>, ticket: Ticket, sleeper: Sleeper) -> bool {
    let announce = |bits: u8| (bits & LOCKED != 0).then_some(bits | CONTENDED);
    with_queue(t, object, |queue| {
        let announced = object.untracked().lock_byte().fetch_update(Relaxed, Relaxed, announce);
        announced.map(|_| queue.add_entrant(ticket, sleeper)).is_ok()
    })
}

pub(super) fn await_notification(t: &Mutator, object: Obj<'_>, ticket: Ticket, sleeper: Sleeper) {
    with_queue(t, object, |queue| queue.waiters.add(ticket, sleeper));
}

/// What a thread finds when it leaves a queue.
#[derive(Clone, Copy, Default)]
pub(super) struct Withdrawal {
    pub was_unnotified: bool,
    /// It must set `CONTENDED` once it has the lock.
    pub leaves_entrants: bool,
}

/// Takes a thread out of the queue, if it is still there. With `stays`, it is left among the unnotified.
pub(super) fn withdraw(t: &Mutator, object: Obj<'_>, ticket: Ticket, stays: bool) -> Option<Withdrawal> {
    with_queue(t, object, |queue| {
        if stays && queue.waiters.0.binary_search_by_key(&ticket, |entry| entry.0).is_ok() {
            return None;
        }
        queue.entrants.iter_mut().for_each(|line| _ = line.remove(ticket));
        Some(Withdrawal { was_unnotified: queue.waiters.remove(ticket), leaves_entrants: queue.has_entrants() })
    })
}

/// Unlocks an object whose `CONTENDED` bit is set.
#[cold]
pub(super) fn release(t: &Mutator, object: Obj<'_>) {
    let successors = with_queue(t, object, |queue| {
        object.untracked().lock_byte().store(0, Release);
        queue.entrants.each_mut().map(|line| line.0.pop_front())
    });
    successors.iter().flatten().for_each(|(_, sleeper)| sleeper.tell(t, MonitorEvent::Released));
}

/// Moves up to `count` waiters among those that want the lock, which the current thread holds.
pub(super) fn notify(t: &Mutator, object: Obj<'_>, count: usize) {
    with_queue(t, object, |queue| {
        for _ in 0..count {
            let Some((ticket, sleeper)) = queue.waiters.0.pop_front() else { break };
            object.untracked().lock_byte().fetch_or(CONTENDED, Relaxed);
            sleeper.tell(t, MonitorEvent::Notified);
            queue.add_entrant(ticket, sleeper);
        }
    });
}

/// Visits the objects that are waited for, and the virtual threads that wait.
pub(crate) fn visit_roots(visit: &mut dyn FnMut(&mut Root)) {
    for shard in &TABLE {
        for queue in shard.0.lock().iter() {
            queue.object.visit(visit);
            for (_, sleeper) in queue.entrants[1].0.iter().chain(&queue.waiters.0) {
                if let Sleeper::Unmounted(thread) = sleeper {
                    thread.visit(visit);
                }
            }
        }
    }
}
