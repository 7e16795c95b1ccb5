//! The whole-heap trace. It reads the heap and writes mark bits, and moves nothing.

use std::collections::BTreeSet;

use cortado_api::Gang;
use cortado_heap::{MarkBits, ObjRef, Region, ShapeKind, Slot};

use crate::accelerator::{Accelerator, Pending, StoppedHeap};
use crate::marker::Marker;
use crate::references::{Trace, referent};
use crate::space::Space;
use crate::work::{self, QUANTUM, Worker};

/// A stack with fewer tasks is not handed back to an accelerator.
const WIDE: usize = 32;
/// An accelerator that hands the trace back again after fewer objects gets no further turn.
const PAYING_TURN: u64 = 128 << 10;
/// A hand-over moves the mark bits there and back. For this many bytes of heap, that costs about one step of the CPU.
const HEAP_BYTES_PER_STEP: usize = 2048;

/// What a trace found, besides the mark bits.
#[derive(PartialEq, Eq)]
pub struct Census {
    /// For each region, the size of the marked objects that start in it.
    pub live_bytes: Vec<usize>,
    pub objects: u64,
}

impl Census {
    fn add(&mut self, part: &Self) {
        self.objects += part.objects;
        self.live_bytes.iter_mut().zip(&part.live_bytes).for_each(|(sum, bytes)| *sum += bytes);
    }

    pub fn live_bytes(&self, region: Region) -> usize {
        self.live_bytes[region.index()]
    }
}

pub struct Marking<'a> {
    heap: StoppedHeap<'a>,
    marks: MarkBits,
    gang: &'a Gang,
    workers: Vec<Marker>,
    accelerator: Option<&'a mut dyn Accelerator>,
    /// How many steps the CPU takes before the accelerator may have its next turn.
    patience: usize,
    accelerated_objects: u64,
    /// The same trace on the CPU alone, with which this one must agree.
    control: Option<Box<Marking<'a>>>,
}

impl<'a> Marking<'a> {
    /// Starts a trace into `marks`, which must be clear.
    pub fn new(space: &'a Space, marks: MarkBits, gang: &'a Gang) -> Self {
        let workers = (0..gang.size()).map(|_| Marker::new(space, marks)).collect();
        Self {
            marks,
            heap: StoppedHeap(space),
            gang,
            workers,
            accelerator: None,
            patience: 0,
            accelerated_objects: 0,
            control: None,
        }
    }

    /// Leaves the wide parts of the trace to `accelerator`. With `control_marks`, the CPU checks its work.
    pub fn accelerate(&mut self, accelerator: &'a mut dyn Accelerator, control_marks: Option<MarkBits>) {
        self.accelerator = Some(accelerator);
        control_marks.inspect(|marks| marks.clear(self.heap.extent()));
        self.control = control_marks.map(|marks| Box::new(Self::new(self.heap.0, marks, self.gang)));
    }

    pub fn root(&mut self, root: Option<ObjRef>) {
        self.workers[0].root(root);
        if let Some(control) = &mut self.control {
            control.root(root);
        }
    }

    /// What was found, and how many of the objects the accelerator scanned.
    pub fn finish(mut self) -> (Census, u64) {
        let first = self.workers.swap_remove(0);
        let mut census = first.census;
        self.workers.iter().for_each(|worker| census.add(&worker.census));
        for object in
            first.claims.duplicates.iter().chain(self.workers.iter().flat_map(|worker| &worker.claims.duplicates))
        {
            census.live_bytes[Region::containing(object.address()).index()] -= object.size();
            census.objects -= 1;
        }
        assert!(self.control.is_none_or(|control| control.finish().0 == census), "{DISAGREEMENT} on the live sizes");
        (census, self.accelerated_objects)
    }

    /// Takes turns with the accelerator, until the trace is done or the accelerator gives up.
    fn alternate(&mut self) {
        let marker = &mut self.workers[0];
        while let Some(accelerator) = &mut self.accelerator {
            marker.work::<false>(self.patience);
            while self.patience > 0 && (1..WIDE).contains(&marker.stack().len()) {
                marker.work::<false>(QUANTUM);
            }
            let stack = marker.whole_stack();
            if stack.is_empty() {
                return;
            }
            let frontier: Vec<_> = stack.iter().map(|&task| Pending::from(task)).collect();
            let Some(turn) = accelerator.mark(self.heap, &frontier) else { break };
            stack.clear();
            let came_back = !turn.frontier.is_empty();
            turn.frontier.into_iter().for_each(|pending| pending.push_onto(stack));
            marker.discovered.extend(turn.discovered);
            marker.census.add(&turn.census);
            self.accelerated_objects += turn.census.objects;
            // What is too narrow for the accelerator may still be wide enough for every core.
            if self.patience > 0 && came_back && turn.census.objects < PAYING_TURN.max(self.patience as u64) {
                break;
            }
            // Doubling keeps the turns few in a heap that is narrow and wide by turns.
            self.patience = (2 * self.patience).max(self.heap.extent().len() / HEAP_BYTES_PER_STEP).max(QUANTUM);
        }
        self.accelerator = None;
    }

    fn compare_with_control(&mut self, discovered: &[ObjRef]) {
        let Some(control) = &mut self.control else { return };
        let expected = control.close();
        let (own, other) = (self.marks, control.marks);
        // SAFETY: no trace is running, and the bits are only read.
        let same_bits = unsafe { own.bytes(self.heap.extent()) == other.bytes(self.heap.extent()) };
        assert!(same_bits, "{DISAGREEMENT} on the mark bits");
        // Whether a reference with a live referent is reported depends on the order of the trace.
        let unsettled = |references: &[ObjRef]| -> BTreeSet<_> {
            let is_dead = |object: ObjRef| !own.is_marked(object.address());
            references.iter().copied().filter(|&reference| referent(reference).load().is_some_and(is_dead)).collect()
        };
        assert!(unsettled(discovered) == unsettled(&expected), "{DISAGREEMENT} on the references");
    }
}

const DISAGREEMENT: &str = "the device and the CPU disagree";

impl Trace for Marking<'_> {
    fn survivor(&self, object: ObjRef) -> Option<ObjRef> {
        self.marks.is_marked(object.address()).then_some(object)
    }

    fn keep(&mut self, slot: &Slot) {
        self.root(slot.load());
    }

    fn close(&mut self) -> Vec<ObjRef> {
        self.alternate();
        work::drain(self.gang, &mut self.workers);
        let mut discovered: Vec<_> = self.workers.iter_mut().flat_map(|worker| worker.discovered.drain(..)).collect();
        let is_reference = |object: &ObjRef| matches!(object.shape().kind, ShapeKind::Reference(_));
        if self.workers.iter().flat_map(|worker| &worker.claims.duplicates).any(is_reference) {
            discovered.sort_unstable();
            discovered.dedup();
        }
        self.compare_with_control(&discovered);
        discovered
    }
}
