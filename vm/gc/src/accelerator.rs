//! The seam at which something other than the CPU takes over the whole-heap trace.

use std::ops::Range;
use std::time::Duration;

use cortado_heap::{CardTable, HEAP_START, MarkBits, ObjRef, REGION_BYTES, RegionKind, Slot};

use crate::mark::Census;
use crate::space::Space;
use crate::work::{Task, Work};

/// Traces a copy of the old space. Every method is called while the VM is stopped.
///
/// A collection calls `pause` first and `resume` last. A full one calls `begin` and `end` between those, and if
/// `begin` agreed, `mark` any number of times in between.
///
/// # Safety
/// A [`Turn`] must be what the CPU could have done: it marks only what is strongly reachable from the frontier, and
/// whatever it marks it either scans and counts, or returns as pending.
pub unsafe trait Accelerator: Send {
    /// Stops using the heap and [`StoppedHeap::changes`] in the background.
    fn pause(&mut self);

    /// Whether to take part in the trace that starts now. No object is young.
    fn begin(&mut self, heap: StoppedHeap<'_>) -> bool;

    /// Carries the trace on from `frontier` for as long as that pays, and sets the mark bits.
    ///
    /// At the first call of a trace, nothing is marked but the objects of `frontier`.
    /// With `None` it has changed nothing, and the CPU does the rest of the trace.
    fn mark(&mut self, heap: StoppedHeap<'_>, frontier: &[Pending]) -> Option<Turn>;

    /// The trace has ended. Returns a few words for the log, on the accelerator's part or on why it had none.
    fn end(&mut self, heap: StoppedHeap<'_>, took: Duration) -> String;

    /// The program is about to run. Old objects stay where they are until the next `pause`.
    fn resume(&mut self, heap: StoppedHeap<'_>);
}

/// What a trace has yet to look at.
#[derive(Clone, Copy)]
pub enum Pending {
    /// It is marked, but neither scanned nor counted.
    Object(ObjRef),
    /// Some of the slots of an object that has been counted.
    Slots(&'static [Slot]),
}

impl Pending {
    pub(crate) fn push_onto(self, stack: &mut Vec<Task>) {
        match self {
            Self::Object(object) => stack.push(Task::address(object.address())),
            Self::Slots(slots) => stack.extend(Task::chunks(slots)),
        }
    }
}

impl From<Task> for Pending {
    fn from(task: Task) -> Self {
        match task.work() {
            // SAFETY: in a whole-heap trace, an address is that of an object.
            Work::Address(address) => Self::Object(unsafe { ObjRef::new(address) }),
            Work::Slots(slots) => Self::Slots(slots),
            Work::Numbered(_) => unreachable!("marking numbers no tasks"),
        }
    }
}

/// A stretch of a trace.
pub struct Turn {
    pub frontier: Vec<Pending>,
    /// The scanned `Reference` objects whose referents were not marked at the time.
    pub discovered: Vec<ObjRef>,
    /// Of the scanned objects.
    pub census: Census,
}

/// The heap during a collection.
#[derive(Clone, Copy)]
pub struct StoppedHeap<'a>(pub(crate) &'a Space);

impl StoppedHeap<'_> {
    /// Whole regions, among which are all that are in use. It never shrinks.
    pub fn extent(self) -> Range<usize> {
        HEAP_START..HEAP_START + self.0.extent() * REGION_BYTES
    }

    pub fn used_bytes(self) -> usize {
        self.0.used() * REGION_BYTES
    }

    pub fn marks(self) -> MarkBits {
        self.0.tables.marks
    }

    /// The cards that the accelerator has to copy. It cleans each before it reads the card's memory.
    ///
    /// They are dirtied only during collections. When a trace begins, they cover every change that it could see.
    pub fn changes(self) -> CardTable {
        self.0.tables.changes.expect("a heap with an accelerator notes its changes")
    }

    /// Adds all of the old space to [`Self::changes`], for an accelerator that starts a new copy.
    pub fn note_everything(self) {
        for (region, kind) in self.0.regions() {
            match kind {
                RegionKind::Old | RegionKind::Fixed => self.0.tables.note_changes(self.0.filled(region)),
                RegionKind::Large => self.0.tables.note_large_object(self.0.large_object(region)),
                _ => {}
            }
        }
    }
}

/// An accelerator, as the collector holds it.
pub(crate) struct Acceleration {
    pub accelerator: Box<dyn Accelerator>,
    /// Where the CPU repeats each accelerated trace, if that was asked for.
    pub control_marks: Option<MarkBits>,
}
