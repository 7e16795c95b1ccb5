use std::collections::HashSet;
use std::ops::Range;
use std::sync::Mutex;
use std::{io, ptr};

use cortado::api::{Barrier, Cause, Collection, Collector, Constraints, HeapOptions, HeapUsage, Mutators, Placement};
use cortado::heap::{ObjRef, ShapeKind, Slot, layout, reserve_heap};
use cortado::references::{Trace, settle};

const BUFFER: usize = 32 << 10;

/// Marks the whole heap on one thread. The gaps between the marked objects are the free memory.
pub struct MarkSweep {
    heap: Range<usize>,
    /// Highest first.
    gaps: Mutex<Vec<Range<usize>>>,
}

impl MarkSweep {
    pub fn new(options: HeapOptions) -> io::Result<Self> {
        let heap = reserve_heap(options.maximum, 0)?;
        Ok(Self { gaps: Mutex::new(vec![heap.clone()]), heap })
    }

    fn take(&self, at_least: usize, preferred: usize) -> Option<Range<usize>> {
        let [at_least, preferred] = [at_least, preferred].map(|bytes| bytes.next_multiple_of(layout::ALIGNMENT));
        let mut gaps = self.gaps.lock().unwrap();
        let index = gaps.iter().rposition(|gap| gap.len() >= at_least)?;
        let gap = &mut gaps[index];
        let taken = gap.start..gap.end.min(gap.start + preferred.max(at_least));
        gap.start = taken.end;
        if gap.start == gap.end {
            gaps.remove(index);
        }
        // SAFETY: a gap is part of the heap, and holds no live object.
        unsafe { ptr::write_bytes(taken.start as *mut u8, 0, taken.len()) };
        Some(taken)
    }
}

// SAFETY: memory is zeroed as it is handed out, a gap holds nothing reachable, and nothing ever moves.
unsafe impl Collector for MarkSweep {
    fn constraints(&self) -> Constraints {
        Constraints { barrier: Barrier::None, largest_buffered: BUFFER }
    }

    fn allocate_buffer(&self, at_least: usize, preferred: usize) -> Option<Range<usize>> {
        self.take(at_least, preferred.min(BUFFER))
    }

    fn allocate(&self, bytes: usize, _: Placement, _: Option<Cause>) -> Option<usize> {
        Some(self.take(bytes, bytes)?.start)
    }

    fn collect(&self, cause: Cause, mutators: &mut dyn Mutators) -> Collection {
        let mut marks = Marks::default();
        mutators.strong_roots(true, &mut |root| marks.reach(*root));
        mutators.pinned(&mut |object| marks.reach(Some(object)));
        let room_for_soft = (cause != Cause::LastResort).then_some(self.heap.len() - self.usage().used);
        let dead_references = settle(&mut marks, mutators, room_for_soft);
        mutators.weak_roots(true, &mut |root| *root = root.and_then(|object| marks.survivor(object)));

        let mut live = Vec::from_iter(marks.reached.iter().map(|it| it.address()..it.address() + it.size()));
        live.extend([self.heap.start..self.heap.start, self.heap.end..self.heap.end]);
        live.sort_by_key(|object| (object.start, object.end));
        let gaps = live.windows(2).rev().map(|pair| pair[0].end..pair[1].start);
        *self.gaps.lock().unwrap() = gaps.filter(|gap| !gap.is_empty()).collect();
        mutators.enqueue(&dead_references);
        Collection { whole_heap: true, marked_objects: marks.reached.len() as u64, ..Collection::default() }
    }

    fn usage(&self) -> HeapUsage {
        let (size, free) = (self.heap.len(), self.gaps.lock().unwrap().iter().map(Range::len).sum::<usize>());
        HeapUsage { used: size - free, committed: size, maximum: size }
    }
}

#[derive(Default)]
struct Marks {
    reached: HashSet<ObjRef>,
    unscanned: Vec<ObjRef>,
}

impl Marks {
    fn reach(&mut self, object: Option<ObjRef>) {
        self.unscanned.extend(object.filter(|&object| self.reached.insert(object)));
    }
}

impl Trace for Marks {
    fn survivor(&self, object: ObjRef) -> Option<ObjRef> {
        self.reached.get(&object).copied()
    }

    fn keep(&mut self, slot: &Slot) {
        self.reach(slot.load());
    }

    fn close(&mut self) -> Vec<ObjRef> {
        let mut references = Vec::new();
        while let Some(object) = self.unscanned.pop() {
            let shape = object.shape();
            self.reach(shape.keeps_alive);
            object.fields(shape).for_each(|slot| self.keep(slot));
            match (shape.kind, object.extra_slots(shape)) {
                (ShapeKind::Reference(_), [referent]) => references.extend(referent.load().and(Some(object))),
                (_, slots) => slots.iter().for_each(|slot| self.keep(slot)),
            }
        }
        references
    }
}
