//! The collector plugin, and the VM as a collector sees it.

use std::ops::Range;

use cortado_heap::ObjRef;

/// Heap sizes in bytes, and checks, from the command line.
#[derive(Clone, Copy, Debug)]
pub struct HeapOptions {
    pub maximum: usize,
    pub initial: Option<usize>,
    pub nursery: Option<usize>,
    /// Check the heap before and after each collection.
    pub verify: bool,
}

/// What every tier does after storing a reference into the heap.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Barrier {
    None,
    /// Write `DIRTY_CARD` to the byte at `table + (address of the slot >> CARD_SHIFT)`. `table` is below 2 GB.
    /// It may be left out for an object taken from an allocation buffer since the last safepoint, but not for null:
    /// a collector that keeps a copy of the heap learns of every change this way.
    Card {
        table: u32,
    },
}

/// What a collector needs from the code that runs Java, as data.
#[derive(Clone, Copy, Debug)]
pub struct Constraints {
    pub barrier: Barrier,
    /// Larger objects are never placed in an allocation buffer. No buffer is longer than this.
    pub largest_buffered: usize,
}

/// How to place an object that does not come from an allocation buffer.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Placement {
    Anywhere,
    /// The object never moves, and dies only in a collection of the whole heap. Mirrors are allocated so: thousands
    /// of them, most under 1 kB.
    Fixed,
}

/// Why to collect, weakest first. After a failed allocation the VM tries `Allocation`, `Explicit` and `LastResort`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Cause {
    /// The collector chooses what to collect.
    Allocation,
    /// Collect the whole heap.
    Explicit,
    /// Collect the whole heap, clear every soft reference and compact as far as possible.
    LastResort,
}

/// A full address outside the heap, which the collector updates.
pub type Root = Option<ObjRef>;

/// The stopped VM.
pub trait Mutators {
    /// Visits what keeps objects alive. A root may be visited twice, and null ones may be too.
    /// Roots stay at the same addresses until the collection ends.
    ///
    /// With `whole_heap`, what would only keep classes from being unloaded is left to [`Self::weak_roots`].
    /// Without it, both leave out any root that they know not to be [young](Collector::is_young).
    fn strong_roots(&mut self, whole_heap: bool, visit: &mut dyn FnMut(&mut Root));

    /// Visits the roots that keep nothing alive. The collector clears those that point to dead objects, after
    /// finalizable objects have been revived, and updates the others.
    fn weak_roots(&mut self, whole_heap: bool, visit: &mut dyn FnMut(&mut Root));

    /// Visits the objects that must not move in this collection. They are strong roots too.
    fn pinned(&mut self, visit: &mut dyn FnMut(ObjRef));

    /// Whether a soft reference with this `timestamp` has been idle for too long, given `free` bytes of heap.
    fn soft_reference_expired(&self, timestamp: i64, free: usize) -> bool;

    /// Hands over `Reference` objects whose referents died, at their final addresses, once the heap is whole again.
    /// The collector has cleared each referent, but for final references, whose referents it revived.
    fn enqueue(&mut self, references: &[ObjRef]);

    /// Whether a final reference has been handed over before. Its referent is then an ordinary field.
    fn was_enqueued(&self, final_reference: ObjRef) -> bool;
}

/// What one collection did.
#[derive(Clone, Copy, Default, Debug)]
pub struct Collection {
    /// The whole heap was traced, so dead mirrors were cleared from the weak roots. The collector will never again
    /// read the shape of a dead class.
    pub whole_heap: bool,
    /// Objects found live by a whole-heap trace.
    pub marked_objects: u64,
    /// Those of them that a GPU traced.
    pub gpu_marked_objects: u64,
}

/// Sizes in bytes.
#[derive(Clone, Copy, Debug)]
pub struct HeapUsage {
    pub used: usize,
    pub committed: usize,
    pub maximum: usize,
}

/// Decides where objects go and when and how they are collected. It reserves the heap when it is made.
///
/// # Safety
/// Memory handed out must be zeroed, aligned and otherwise unused. After [`Self::collect`], every object that is
/// reachable from the roots must be intact, header included, and every reference to it must be up to date.
pub unsafe trait Collector: Send + Sync {
    fn constraints(&self) -> Constraints;

    /// A buffer of at least `at_least` bytes and about `preferred`, in which one thread allocates by bumping.
    /// `None` asks for a collection. The VM abandons the unused ends of buffers without saying so.
    fn allocate_buffer(&self, at_least: usize, preferred: usize) -> Option<Range<usize>>;

    /// The address of room for one object. `None` asks for a collection.
    /// The VM writes the header, and the length or mirror size, before the next safepoint.
    ///
    /// `after` is the collection that has just been run on behalf of this request, if any: the heap should then grow
    /// as far as its maximum rather than refuse.
    fn allocate(&self, bytes: usize, placement: Placement, after: Option<Cause>) -> Option<usize>;

    /// Collects while every thread is stopped. All allocation buffers are void afterwards.
    fn collect(&self, cause: Cause, mutators: &mut dyn Mutators) -> Collection;

    /// Whether anything but a collection of the whole heap can move or free `object`. Once false, it stays so.
    /// [`Mutators`] may ask during a collection.
    fn is_young(&self, _object: ObjRef) -> bool {
        true
    }

    fn usage(&self) -> HeapUsage;
}
