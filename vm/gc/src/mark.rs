//! The whole-heap trace. It reads the heap and writes mark bits, and moves nothing.

use std::collections::BTreeSet;

use cortado_heap::{MarkBits, ObjRef, Region, Shape, ShapeKind, Slot};

use crate::accelerator::{Accelerator, Pending, StoppedHeap};
use crate::references::{Trace, referent};
use crate::space::Space;
use crate::tables::{Tables, prefetch};
use crate::work::{self, CHUNK_SLOTS, QUANTUM, Task, Work, Worker};
use cortado_api::Gang;

/// A stack with fewer tasks is not handed back to an accelerator.
const WIDE: usize = 32;
/// A hand-over moves the mark bits there and back. For this many bytes of heap, that costs about one step of the CPU.
const HEAP_BYTES_PER_STEP: usize = 2048;
/// How many objects are on their way into the cache at a time.
const IN_FLIGHT: usize = 16;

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
        let tables = space.tables.with_marks(marks);
        let census = || Census { live_bytes: vec![0; space.extent()], objects: 0 };
        let worker = |_| Marker { tables, stack: Vec::new(), discovered: Vec::new(), census: census() };
        let workers = (0..gang.size()).map(worker).collect();
        Self {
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
        self.workers[0].reach::<false>(root);
        if let Some(control) = &mut self.control {
            control.root(root);
        }
    }

    /// What was found, and how many of the objects the accelerator scanned.
    pub fn finish(mut self) -> (Census, u64) {
        let mut census = self.workers.swap_remove(0).census;
        self.workers.iter().for_each(|worker| census.add(&worker.census));
        assert!(self.control.is_none_or(|control| control.finish().0 == census), "{DISAGREEMENT} on the live sizes");
        (census, self.accelerated_objects)
    }

    /// Takes turns with the accelerator, until the trace is done or the accelerator gives up.
    fn alternate(&mut self) {
        let marker = &mut self.workers[0];
        while let Some(accelerator) = &mut self.accelerator {
            marker.work::<false>(self.patience);
            while self.patience > 0 && (1..WIDE).contains(&marker.stack.len()) {
                marker.work::<false>(QUANTUM);
            }
            if marker.stack.is_empty() {
                return;
            }
            let frontier: Vec<_> = marker.stack.iter().map(|&task| Pending::from(task)).collect();
            let Some(turn) = accelerator.mark(self.heap, &frontier) else { break };
            marker.stack.clear();
            turn.frontier.into_iter().for_each(|pending| pending.push_onto(&mut marker.stack));
            marker.discovered.extend(turn.discovered);
            marker.census.add(&turn.census);
            self.accelerated_objects += turn.census.objects;
            // Doubling keeps the turns few in a heap that is narrow and wide by turns.
            self.patience = (2 * self.patience).max(self.heap.extent().len() / HEAP_BYTES_PER_STEP).max(QUANTUM);
        }
        self.accelerator = None;
    }

    fn compare_with_control(&mut self, discovered: &[ObjRef]) {
        let Some(control) = &mut self.control else { return };
        let expected = control.close();
        let (own, other) = (self.workers[0].tables.marks, control.workers[0].tables.marks);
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
        self.workers[0].tables.marks.is_marked(object.address()).then_some(object)
    }

    fn keep(&mut self, slot: &Slot) {
        self.root(slot.load());
    }

    fn close(&mut self) -> Vec<ObjRef> {
        self.alternate();
        work::drain(self.gang, &mut self.workers);
        let discovered: Vec<_> = self.workers.iter_mut().flat_map(|worker| worker.discovered.drain(..)).collect();
        self.compare_with_control(&discovered);
        discovered
    }
}

/// Aligned, so that no two threads write to one cache line.
#[repr(align(128))]
struct Marker {
    tables: Tables,
    /// An address here is that of an object which has been marked and not yet scanned.
    stack: Vec<Task>,
    discovered: Vec<ObjRef>,
    census: Census,
}

impl Marker {
    #[inline(always)]
    fn reach<const RACING: bool>(&mut self, object: Option<ObjRef>) {
        let marks = self.tables.marks;
        if let Some(object) = object
            && marks.try_mark::<RACING>(object.address())
        {
            self.stack.push(Task::address(object.address()));
        }
    }

    #[inline(always)]
    fn reach_all<'a, const RACING: bool>(&mut self, slots: impl DoubleEndedIterator<Item = &'a Slot>) {
        slots.rev().for_each(|slot| self.reach::<RACING>(self.tables.load(slot)));
    }

    #[inline(always)]
    fn scan<const RACING: bool>(&mut self, object: ObjRef) {
        let shape = self.tables.shape(object);
        self.reach::<RACING>(shape.keeps_alive);
        self.reach_all::<RACING>(object.fields(shape));
        let size = if let ShapeKind::Plain = shape.kind {
            shape.size as usize
        } else {
            self.scan_extra_slots::<RACING>(object, shape);
            object.size_with(shape)
        };
        self.census.live_bytes[Region::containing(object.address()).index()] += size;
        self.census.objects += 1;
    }

    #[inline(always)]
    fn scan_extra_slots<const RACING: bool>(&mut self, object: ObjRef, shape: &Shape) {
        let slots = object.extra_slots(shape);
        if let ShapeKind::Reference(_) = shape.kind {
            if self.tables.load(&slots[0]).is_some_and(|referent| !self.tables.marks.is_marked(referent.address())) {
                self.discovered.push(object);
            }
        } else if slots.len() > CHUNK_SLOTS {
            self.stack.extend(Task::chunks(slots));
        } else {
            self.reach_all::<RACING>(slots.iter());
        }
    }
}

impl Worker for Marker {
    fn stack(&mut self) -> &mut Vec<Task> {
        &mut self.stack
    }

    /// Objects wait in a short queue between their prefetch and their scan, so that cache misses overlap.
    #[inline(never)]
    fn work<const RACING: bool>(&mut self, mut steps: usize) {
        let mut queue = [0; IN_FLIGHT];
        let (mut entered, mut left) = (0, 0);
        loop {
            while entered - left < IN_FLIGHT
                && steps > 0
                && let Some(task) = self.stack.pop()
            {
                steps -= 1;
                match task.work() {
                    Work::Address(address) => {
                        prefetch(address);
                        queue[entered % IN_FLIGHT] = address;
                        entered += 1;
                    }
                    Work::Slots(slots) => {
                        work::prefetch_next_chunk(slots);
                        self.reach_all::<RACING>(slots.iter());
                    }
                    Work::Numbered(_) => unreachable!("marking numbers no tasks"),
                }
            }
            if entered == left {
                return;
            }
            // SAFETY: `reach` queued the address of an object.
            self.scan::<RACING>(unsafe { ObjRef::new(queue[left % IN_FLIGHT]) });
            left += 1;
        }
    }
}
