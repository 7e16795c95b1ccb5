//! One thread's part in a whole-heap trace: the mark loop.

use cortado_heap::{MarkBits, ObjRef, Region, Shape, ShapeKind, Slot};

use crate::backlog::{Backlog, NEIGHBOURHOOD_BYTES};
use crate::claims::Claims;
use crate::mark::Census;
use crate::space::Space;
use crate::tables::{CACHE_LINE, Tables, prefetch};
use crate::work::{self, CHUNK_SLOTS, Task, Work, Worker};

/// How many objects are on their way into the cache at a time.
const IN_FLIGHT: usize = 16;
/// How far ahead of a run of neighbouring objects memory is asked for.
const AHEAD: usize = 1024;
/// While there is a backlog, the stack has this many tasks for other workers to take from.
const SHAREABLE: usize = 64;

/// Aligned, so that no two threads write to one cache line.
#[repr(align(128))]
pub struct Marker {
    tables: Tables,
    /// An address here is that of an object which has been marked and not yet scanned.
    stack: Vec<Task>,
    backlog: Backlog,
    pub claims: Claims,
    pub discovered: Vec<ObjRef>,
    pub census: Census,
}

impl Marker {
    pub fn new(space: &Space, marks: MarkBits) -> Self {
        Self {
            tables: space.tables.with_marks(marks),
            stack: Vec::new(),
            backlog: Backlog::default(),
            claims: Claims::new(marks),
            discovered: Vec::new(),
            census: Census { live_bytes: vec![0; space.extent()], objects: 0 },
        }
    }

    pub fn root(&mut self, root: Option<ObjRef>) {
        let address = root.map_or(0, ObjRef::address);
        self.reach::<false>(address, address);
        self.claims.publish::<false>();
    }

    /// The stack, with the backlog on it. No other worker may be running.
    pub fn whole_stack(&mut self) -> &mut Vec<Task> {
        self.settle::<false>(usize::MAX);
        &mut self.stack
    }

    fn settle<const RACING: bool>(&mut self, wanted: usize) {
        self.backlog.refill::<RACING>(&mut self.stack, wanted, &mut self.claims);
        self.claims.publish::<RACING>();
    }

    /// Follows an edge, which may be null: at once if it leads close to `neighbour`, and otherwise later.
    #[inline(always)]
    fn reach<const RACING: bool>(&mut self, target: usize, neighbour: usize) {
        if target == 0 {
            return;
        }
        if target.abs_diff(neighbour) >= NEIGHBOURHOOD_BYTES {
            self.backlog.add::<RACING>(target, &mut self.claims);
        } else if self.claims.claim::<RACING>(target) {
            self.stack.push(Task::address(target));
        }
    }

    #[inline(always)]
    fn reach_all<const RACING: bool>(&mut self, slots: &[Slot], mut neighbour: usize) {
        for slot in slots.iter().rev() {
            let target = self.tables.target(slot);
            self.reach::<RACING>(target, neighbour);
            neighbour = if target == 0 { neighbour } else { target };
        }
    }

    #[inline(always)]
    fn scan<const RACING: bool>(&mut self, object: ObjRef, shape: &Shape) {
        let address = object.address();
        self.reach::<RACING>(shape.keeps_alive.map_or(0, ObjRef::address), address);
        for slot in object.fields(shape).rev() {
            self.reach::<RACING>(self.tables.target(slot), address);
        }
        let size = if let ShapeKind::Plain = shape.kind {
            shape.size as usize
        } else {
            self.scan_extra_slots::<RACING>(object, shape);
            object.size_with(shape)
        };
        self.census.live_bytes[Region::containing(address).index()] += size;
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
            self.reach_all::<RACING>(slots, object.address());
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
        let (mut entered, mut left, mut previous) = (0, 0, None);
        loop {
            while entered - left < IN_FLIGHT && steps > 0 {
                if self.stack.is_empty() && !self.backlog.is_empty() {
                    self.backlog.refill::<RACING>(&mut self.stack, 1, &mut self.claims);
                }
                let Some(task) = self.stack.pop() else { break };
                steps -= 1;
                match task.work() {
                    Work::Address(address) => {
                        prefetch(address);
                        prefetch(address + CACHE_LINE);
                        prefetch(address + AHEAD);
                        prefetch(address - AHEAD);
                        queue[entered % IN_FLIGHT] = address;
                        entered += 1;
                    }
                    Work::Slots(slots) => {
                        work::prefetch_next_chunk(slots);
                        self.reach_all::<RACING>(slots, 0);
                    }
                    Work::Numbered(_) => unreachable!("marking numbers no tasks"),
                }
            }
            if entered == left {
                break;
            }
            // SAFETY: `reach` queued the address of an object.
            let object = unsafe { ObjRef::new(queue[left % IN_FLIGHT]) };
            // In a list each step waits for the one before. Guessing that the class repeats shortens that wait.
            let shape = match previous {
                Some((class, shape)) if entered == left + 1 && class == object.class() => shape,
                _ => self.tables.shape(object),
            };
            previous = Some((object.class(), shape));
            self.scan::<RACING>(object, shape);
            left += 1;
        }
        self.settle::<RACING>(SHAREABLE);
    }
}
