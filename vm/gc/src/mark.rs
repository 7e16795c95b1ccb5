//! The whole-heap trace. It reads the heap and writes mark bits, and moves nothing.

use cortado_heap::{ObjRef, Region, Shape, ShapeKind, Slot};

use crate::gang::Gang;
use crate::references::Trace;
use crate::tables::{Tables, prefetch};
use crate::work::{self, CHUNK_SLOTS, Task, Work, Worker};

/// How many objects are on their way into the cache at a time.
const IN_FLIGHT: usize = 16;

/// What a trace found, besides the mark bits.
pub struct Census {
    /// For each region, the size of the marked objects that start in it.
    live_bytes: Vec<usize>,
    pub objects: u64,
}

impl Census {
    fn new(regions: usize) -> Self {
        Self { live_bytes: vec![0; regions], objects: 0 }
    }

    pub fn live_bytes(&self, region: Region) -> usize {
        self.live_bytes[region.index()]
    }
}

pub struct Marking<'a> {
    gang: &'a Gang,
    workers: Vec<Marker>,
}

impl<'a> Marking<'a> {
    /// Starts a trace of the first `regions` regions, whose mark bits must be clear.
    pub fn new(tables: Tables, regions: usize, gang: &'a Gang) -> Self {
        let worker = |_| Marker { tables, stack: Vec::new(), discovered: Vec::new(), census: Census::new(regions) };
        Self { gang, workers: (0..gang.size()).map(worker).collect() }
    }

    pub fn root(&mut self, root: Option<ObjRef>) {
        self.workers[0].reach::<false>(root);
    }

    pub fn finish(mut self) -> Census {
        let mut census = self.workers.swap_remove(0).census;
        for Marker { census: part, .. } in self.workers {
            census.objects += part.objects;
            census.live_bytes.iter_mut().zip(part.live_bytes).for_each(|(sum, bytes)| *sum += bytes);
        }
        census
    }
}

impl Trace for Marking<'_> {
    fn survivor(&self, object: ObjRef) -> Option<ObjRef> {
        self.workers[0].tables.marks.is_marked(object.address()).then_some(object)
    }

    fn keep(&mut self, slot: &Slot) {
        self.root(slot.load());
    }

    fn close(&mut self) -> Vec<ObjRef> {
        work::drain(self.gang, &mut self.workers);
        self.workers.iter_mut().flat_map(|worker| worker.discovered.drain(..)).collect()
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
