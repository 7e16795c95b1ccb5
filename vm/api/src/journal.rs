//! What happened in a run and when, kept for `--report`.

use std::collections::HashMap;
use std::fmt;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::{Cause, Collection, HeapUsage, Level, MethodName, MethodRef};

/// A journal keeps at most so many entries, samples and stacks, each. It only counts the rest.
pub const CAPACITY: usize = 1 << 19;
/// Of a deeper stack, a sample keeps this many outermost frames and the innermost one.
const MAX_DEPTH: usize = 160;
const TICKS_PER_HEAP_READING: u64 = 8;

/// A method, as an index into [`Records::names`]. Unlike a [`MethodRef`], it outlives the method's class.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Subject(pub usize);

/// The price of going on at one level, in milliseconds.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Total {
    pub level: Level,
    pub compile: f64,
    pub run: f64,
}

/// A controller's sums for one method.
#[derive(Clone, PartialEq, Debug)]
pub struct Sums {
    /// The level at which the method is running.
    pub level: Level,
    /// How many more milliseconds it is expected to run there.
    pub forecast: f64,
    /// What a millisecond of compiling counts for.
    pub price: f64,
    /// What any compilation costs the program itself, in milliseconds.
    pub overhead: f64,
    pub totals: Vec<Total>,
}

impl Sums {
    pub fn charged(&self, total: Total) -> f64 {
        self.overhead + self.price * total.compile + total.run
    }
}

#[derive(Clone, Debug)]
pub enum Happening {
    /// A controller has asked for a compilation.
    Decided {
        method: Subject,
        level: Level,
        loop_entry: Option<u32>,
        reason: String,
        sums: Option<Sums>,
    },
    Compiled {
        method: Subject,
        level: Level,
        loop_entry: Option<u32>,
        bytecode_bytes: usize,
        /// Or why there is no code.
        code_bytes: Result<usize, String>,
    },
    Deoptimised {
        method: Subject,
        level: Level,
        reason: String,
    },
    Collected {
        cause: Cause,
        collection: Collection,
        before: HeapUsage,
        after: HeapUsage,
    },
    /// A loop or a stream ran on the device, or else on all cores.
    Kernel {
        place: String,
        on_device: bool,
    },
    Heap(HeapUsage),
}

#[derive(Clone, Debug)]
pub struct Entry {
    /// Since the journal was opened.
    pub start: Duration,
    pub duration: Duration,
    pub happening: Happening,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct StackFrame {
    pub method: Subject,
    pub level: Level,
    pub is_inlined: bool,
}

/// A frame on top of an earlier stack of [`Records::stacks`], or of none.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Stack {
    pub caller: Option<usize>,
    pub frame: StackFrame,
}

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub at: Duration,
    /// An index into [`Records::stacks`].
    pub stack: usize,
}

#[derive(Clone, Default, Debug)]
pub struct Records {
    pub length: Duration,
    /// The time that a sample stands for.
    pub tick: Duration,
    pub names: Vec<MethodName>,
    /// In the order in which they ended.
    pub entries: Vec<Entry>,
    pub stacks: Vec<Stack>,
    pub samples: Vec<Sample>,
    /// The entries and samples for which there was no room.
    pub dropped: usize,
}

pub struct Journal {
    opened: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    records: Records,
    subjects: HashMap<MethodRef, Subject>,
    stacks: HashMap<Stack, usize>,
    ticks: u64,
}

impl Journal {
    pub fn open() -> Self {
        Journal { opened: Instant::now(), state: Mutex::default() }
    }

    pub fn subject(&self, method: MethodRef, name: impl FnOnce() -> MethodName) -> Subject {
        let State { subjects, records, .. } = &mut *self.state.lock();
        *subjects.entry(method).or_insert_with(|| {
            records.names.push(name());
            Subject(records.names.len() - 1)
        })
    }

    /// The method is gone, and its `MethodRef` may come to mean another.
    pub fn forget(&self, method: MethodRef) {
        self.state.lock().subjects.remove(&method);
    }

    /// Notes what has just ended.
    pub fn record(&self, duration: Duration, happening: Happening) {
        let records = &mut self.state.lock().records;
        if records.entries.len() < CAPACITY {
            records.entries.push(Entry { start: self.opened.elapsed().saturating_sub(duration), duration, happening });
        } else {
            records.dropped += 1;
        }
    }

    pub fn tick(&self, period: Duration, heap: impl FnOnce() -> HeapUsage) {
        let mut state = self.state.lock();
        let reads_heap = state.ticks.is_multiple_of(TICKS_PER_HEAP_READING);
        (state.ticks, state.records.tick) = (state.ticks + 1, period);
        drop(state);
        if reads_heap {
            self.record(Duration::ZERO, Happening::Heap(heap()));
        }
    }

    /// Notes what a thread is running, innermost frame first.
    pub fn sample(&self, frames: &[StackFrame]) {
        let State { stacks, records, .. } = &mut *self.state.lock();
        if records.samples.len().max(records.stacks.len()) >= CAPACITY {
            records.dropped += 1;
            return;
        }
        // The innermost frame on the machine's stack, with what is inlined in it.
        let (innermost, callers) =
            frames.split_at(frames.iter().position(|frame| !frame.is_inlined).map_or(0, |at| at + 1));
        let stack = callers.iter().rev().take(MAX_DEPTH).chain(innermost.iter().rev()).fold(None, |caller, &frame| {
            Some(*stacks.entry(Stack { caller, frame }).or_insert_with(|| {
                records.stacks.push(Stack { caller, frame });
                records.stacks.len() - 1
            }))
        });
        records.samples.extend(stack.map(|stack| Sample { at: self.opened.elapsed(), stack }));
    }

    /// Everything so far.
    pub fn records(&self) -> Records {
        let state = self.state.lock();
        Records { length: self.opened.elapsed(), ..state.records.clone() }
    }
}

impl fmt::Debug for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Journal").finish_non_exhaustive()
    }
}
