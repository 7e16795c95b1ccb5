//! The latest collections, for monitoring tools.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use cortado_api::{Cause, HeapUsage};
use parking_lot::{Condvar, Mutex};

/// A listener that falls this far behind misses collections.
const KEPT: usize = 64;

#[derive(Clone, Copy)]
pub struct Collection {
    /// Counts from 1, among the collections of its kind.
    pub number: u64,
    pub whole_heap: bool,
    pub cause: Cause,
    pub start: Instant,
    pub end: Instant,
    pub before: HeapUsage,
    pub after: HeapUsage,
}

/// The collections of one kind.
#[derive(Clone, Copy)]
pub struct Totals {
    pub time: Duration,
    pub last: Option<Collection>,
}

struct Log {
    recent: VecDeque<Collection>,
    /// Indexed by `whole_heap`.
    totals: [Totals; 2],
    /// The most that the heap has held since this was reset.
    peak: usize,
}

static LOG: Mutex<Log> =
    Mutex::new(Log { recent: VecDeque::new(), totals: [Totals { time: Duration::ZERO, last: None }; 2], peak: 0 });
static ADDED: Condvar = Condvar::new();

impl Totals {
    pub fn count(&self) -> u64 {
        self.last.map_or(0, |last| last.number)
    }
}

pub(crate) fn record(whole_heap: bool, cause: Cause, start: Instant, before: HeapUsage, after: HeapUsage) {
    let log = &mut *LOG.lock();
    let totals = &mut log.totals[usize::from(whole_heap)];
    let collection =
        Collection { number: totals.count() + 1, whole_heap, cause, start, end: Instant::now(), before, after };
    *totals = Totals { time: totals.time + (collection.end - start), last: Some(collection) };
    log.peak = log.peak.max(before.used);
    if log.recent.len() == KEPT {
        log.recent.pop_front();
    }
    log.recent.push_back(collection);
    ADDED.notify_all();
}

pub fn totals(whole_heap: bool) -> Totals {
    LOG.lock().totals[usize::from(whole_heap)]
}

/// The most bytes that the heap has held, given how many it holds now.
pub fn peak(used: usize) -> usize {
    let peak = &mut LOG.lock().peak;
    *peak = used.max(*peak);
    *peak
}

pub fn reset_peak() {
    LOG.lock().peak = 0;
}

/// Waits, no longer than `patience`, for collections that ended after `seen`. The thread must count as stopped.
pub fn wait_for_more(seen: Instant, patience: Duration) -> Vec<Collection> {
    let mut log = LOG.lock();
    ADDED.wait_while_for(&mut log, |log| log.recent.back().is_none_or(|last| last.end <= seen), patience);
    log.recent.iter().copied().filter(|collection| collection.end > seen).collect()
}
