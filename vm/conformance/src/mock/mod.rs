//! A VM that runs no Java. It keeps a model of its objects, and compares the heap with it after every collection.
//!
//! A process has one heap, so each test file makes one collector, and its tests take turns with it.

mod model;
pub mod program;

use std::collections::HashSet;
use std::ops::Range;

use cortado_api::{Barrier, Cause, Collection, Collector, HeapOptions, Mutators, Placement, Root};
use cortado_heap::layout::*;
use cortado_heap::{ObjRef, ReferenceStrength};
pub use model::Kind;
use model::{Id, Model, id_of};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

const ROOTS: usize = 64;

pub fn options(maximum: usize) -> HeapOptions {
    HeapOptions { maximum, initial: None, nursery: Some(2 << 20), verify: true }
}

#[derive(Default)]
pub struct Roots {
    pub strong: Vec<Root>,
    pub weak: Vec<Root>,
    pub pinned: Vec<ObjRef>,
    /// Final references that have not been handed over.
    unfinalized: Vec<Root>,
    finalized: HashSet<Id>,
    /// What the latest collection handed over.
    pub enqueued: Vec<ObjRef>,
}

impl Mutators for Roots {
    fn strong_roots(&mut self, _: bool, visit: &mut dyn FnMut(&mut Root)) {
        for _ in 0..2 {
            self.strong.iter_mut().chain(&mut self.unfinalized).for_each(&mut *visit);
        }
    }

    fn weak_roots(&mut self, _: bool, visit: &mut dyn FnMut(&mut Root)) {
        for _ in 0..2 {
            self.weak.iter_mut().for_each(&mut *visit);
        }
    }

    fn pinned(&mut self, visit: &mut dyn FnMut(ObjRef)) {
        self.pinned.iter().copied().for_each(visit);
    }

    fn soft_reference_expired(&self, timestamp: i64, _: usize) -> bool {
        model::has_expired(timestamp as Id)
    }

    fn enqueue(&mut self, references: &[ObjRef]) {
        self.enqueued.extend(references);
    }

    fn was_enqueued(&self, final_reference: ObjRef) -> bool {
        self.finalized.contains(&id_of(final_reference))
    }
}

pub struct Vm {
    pub collector: MappedMutexGuard<'static, dyn Collector>,
    pub roots: Roots,
    model: Model,
    buffer: Range<usize>,
    pub collections: Vec<Collection>,
}

impl Vm {
    /// Like [`Self::of`], for a collector that also promises never to move an object of over a megabyte.
    pub fn of_generational<C: Collector + 'static>(create: impl FnOnce() -> C) -> Self {
        let mut vm = Self::of(create);
        vm.model.largest_moved = 1 << 20;
        vm
    }

    /// Waits for the process's heap and empties it. Only the first call in a process uses `create`.
    pub fn of<C: Collector + 'static>(create: impl FnOnce() -> C) -> Self {
        static COLLECTOR: Mutex<Option<Box<dyn Collector>>> = Mutex::new(None);
        let collector = MutexGuard::map(COLLECTOR.lock(), |slot| &mut **slot.get_or_insert_with(|| Box::new(create())));
        collector.collect(Cause::LastResort, &mut Roots::default());
        assert_eq!(collector.usage().used, 0, "a heap with no roots is not empty after a collection");
        let roots = Roots { strong: vec![None; ROOTS], weak: vec![None; ROOTS], ..Roots::default() };
        Self { collector, roots, model: Model::new(), buffer: 0..0, collections: Vec::new() }
    }

    /// A new object, or `None` if no collection makes room for it. Only roots stay valid across this call.
    pub fn allocate(&mut self, kind: Kind) -> Option<ObjRef> {
        let bytes = kind.size();
        let placement = if matches!(kind, Kind::Mirror(_)) { Placement::Fixed } else { Placement::Anywhere };
        let address = self.allocate_at_once(bytes, placement).or_else(|| {
            [Cause::Allocation, Cause::Explicit, Cause::LastResort].into_iter().find_map(|cause| {
                self.collect(cause);
                self.collector.allocate(bytes, placement, Some(cause))
            })
        })?;
        let object = self.model.create(address, kind);
        if kind == Kind::Reference(ReferenceStrength::Final) {
            self.roots.unfinalized.push(Some(object));
        }
        Some(object)
    }

    fn allocate_at_once(&mut self, bytes: usize, placement: Placement) -> Option<usize> {
        if placement == Placement::Fixed || bytes > self.collector.constraints().largest_buffered {
            return self.collector.allocate(bytes, placement, None);
        }
        if self.buffer.len() < bytes {
            self.buffer = self.collector.allocate_buffer(bytes, 32 << 10)?;
        }
        self.buffer.start += bytes;
        Some(self.buffer.start - bytes)
    }

    /// Allocates an object into a strong root. Its first slots get the objects of the roots `children`.
    pub fn build(&mut self, root: usize, kind: Kind, children: &[usize]) -> Option<ObjRef> {
        let object = self.allocate(kind)?;
        for (index, &child) in children.iter().enumerate().take(kind.slots()) {
            self.store(object, index, self.roots.strong[child]);
        }
        self.roots.strong[root] = Some(object);
        Some(object)
    }

    pub fn load(&self, object: ObjRef, index: usize) -> Root {
        self.model.slot(object, index).load()
    }

    pub fn store(&mut self, object: ObjRef, index: usize, value: Root) {
        let address = self.model.store(object, index, value);
        if let Barrier::Card { table } = self.collector.constraints().barrier {
            // SAFETY: the table covers the heap.
            unsafe { ((table as usize + (address >> CARD_SHIFT)) as *mut u8).write(DIRTY_CARD) }
        }
    }

    /// Collects, and checks the heap against the model.
    pub fn collect(&mut self, cause: Cause) -> Collection {
        let before = self.model.snapshot(&self.roots);
        self.buffer = 0..0;
        self.roots.enqueued.clear();
        let collection = self.collector.collect(cause, &mut self.roots);
        assert!(collection.whole_heap || cause == Cause::Allocation, "{cause:?} must collect the whole heap");
        self.collections.push(collection);
        self.model.check(&before, &self.roots, cause, collection);

        let Roots { unfinalized, finalized, enqueued, .. } = &mut self.roots;
        let is_final = |object: &&ObjRef| self.model.kind(**object) == Kind::Reference(ReferenceStrength::Final);
        finalized.extend(enqueued.iter().filter(is_final).map(|&object| id_of(object)));
        unfinalized.retain(|root| {
            root.is_some_and(|it| !finalized.contains(&id_of(it)) && self.model.slot(it, 0).load().is_some())
        });
        collection
    }
}
