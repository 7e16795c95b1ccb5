//! The VM's side of a collection: when to ask for one, what its roots are, and what follows from it.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use cortado_api::journal::Happening;
use cortado_api::{Cause, Mutators, Placement, Root};
use cortado_heap::layout::ALIGNMENT;
use cortado_heap::{HEAP_START, ObjRef, ReferenceStrength, ShapeKind, Slot};
use parking_lot::{Condvar, Mutex};

use crate::objects::{RootCell, strings, visit_globals};
use crate::threads::{StoppedWorld, monitor};
use crate::{Handle, Mutator, Obj, Throws, exceptions, gc_log, known_fields, vm};

known_fields! {
    "java/lang/ref/Reference" { NEXT = "next", DISCOVERED = "discovered" }
    "java/lang/ref/SoftReference" { CLOCK = "clock" }
}

/// A thread's buffers double from this size, so that idle threads hold little of the nursery.
const FIRST_BUFFER: usize = 2 * 1024;
/// As in HotSpot, a soft reference may lie unused for this long for each free megabyte.
const SOFT_MILLISECONDS_PER_MB: i64 = 1000;
/// After a collection, the unloadable classes may double and grow by this many more.
const CLASS_ALLOWANCE: usize = 4000;

/// The bytes of unloadable class files that may be defined between collections, and an eighth of the live heap more.
const BYTES_ALLOWANCE: usize = 32 << 20;
/// A byte of bytecode takes so many times as much memory when it is compiled as when it is defined.
const COMPILED_WEIGHT: u64 = 4;

/// The references that the library has yet to take, chained through `discovered`.
static PENDING: RootCell = RootCell::new();
static PENDING_SIGNAL: (Mutex<()>, Condvar) = (Mutex::new(()), Condvar::new());
static COLLECTIONS: AtomicU64 = AtomicU64::new(0);
/// How many unloadable classes there may be before the next collection of the whole heap.
static CLASS_LIMIT: AtomicUsize = AtomicUsize::new(CLASS_ALLOWANCE);
/// The bytes of all unloadable class files so far, and the [`class_bytes`] at which to collect.
static DEFINED_BYTES: AtomicUsize = AtomicUsize::new(0);
static BYTES_LIMIT: AtomicUsize = AtomicUsize::new(BYTES_ALLOWANCE);
/// The allocations since stress began, plus one. Zero before.
static STRESS_COUNT: AtomicU64 = AtomicU64::new(0);

/// From now on, collects after every so many allocations, if the configuration asks for that.
pub(crate) fn start_stress(t: &mut Mutator) {
    if vm().gc_stress.is_some() {
        STRESS_COUNT.store(1, Relaxed);
        // Takes back the buffers, so that every allocation is seen.
        t.stop_the_world(|t, world| run(t, world, Cause::Allocation));
    }
}

/// Implements `System.gc`.
pub fn collect(t: &mut Mutator) {
    t.stop_the_world(|t, world| run(t, world, Cause::Explicit));
}

/// Called before a class that can be unloaded is defined. Its record is outside the heap and many times the size of
/// its mirror, so such classes could fill the machine's memory before they fill the heap.
pub(crate) fn make_room_for_class(t: &mut Mutator, file_bytes: usize) {
    DEFINED_BYTES.fetch_add(file_bytes, Relaxed);
    let is_due =
        || vm().classes.unloadable_count() >= CLASS_LIMIT.load(Relaxed) || class_bytes() >= BYTES_LIMIT.load(Relaxed);
    if is_due() {
        // Of several threads that get here, the first collects.
        t.stop_the_world(|t, world| is_due().then(|| run(t, world, Cause::Explicit)));
    }
}

/// A measure of all the memory that has ever gone into unloadable classes and into code.
fn class_bytes() -> usize {
    let compiled = vm().stats.baseline_bytes.get() + vm().stats.optimised_bytes.get();
    DEFINED_BYTES.load(Relaxed) + (COMPILED_WEIGHT * compiled) as usize
}

/// Finds room for an object that the thread's buffer cannot hold.
#[cold]
pub(crate) fn allocate(t: &mut Mutator, bytes: usize, placement: Placement) -> Throws<usize> {
    if let Some(interval) = vm().gc_stress.filter(|_| STRESS_COUNT.load(Relaxed) > 0) {
        let count = STRESS_COUNT.fetch_add(1, Relaxed);
        if count % interval == 0 {
            const YOUNG_PER_FULL: u64 = 64;
            let cause =
                if (count / interval).is_multiple_of(YOUNG_PER_FULL) { Cause::Explicit } else { Cause::Allocation };
            t.stop_the_world(|t, world| run(t, world, cause));
        }
    }
    loop {
        let collections = COLLECTIONS.load(Relaxed);
        if let Some(address) = find_room(t, bytes, placement, None) {
            t.local().granted += bytes as u64;
            return Ok(address);
        }
        if t.local().short_of_memory {
            return Err(exceptions::out_of_heap(t));
        }
        // The room is taken before the world restarts, or other threads could use it up first.
        let outcome = t.stop_the_world(|t, world| {
            let mut causes = [Cause::Allocation, Cause::Explicit, Cause::LastResort].into_iter();
            (COLLECTIONS.load(Relaxed) == collections).then(|| {
                causes.find_map(|cause| {
                    run(t, world, cause);
                    find_room(t, bytes, placement, Some(cause))
                })
            })
        });
        if let Some(room) = outcome {
            return room.inspect(|_| t.local().granted += bytes as u64).ok_or_else(|| exceptions::out_of_heap(t));
        }
    }
}

/// Room in the thread's buffer, or in a new one. Never collects.
pub(crate) fn allocate_at_once(t: &Mutator, bytes: usize) -> Option<usize> {
    t.bump(bytes).or_else(|| find_room(t, bytes, Placement::Anywhere, None))
}

fn find_room(t: &Mutator, bytes: usize, placement: Placement, after: Option<Cause>) -> Option<usize> {
    let (collector, largest) = (&vm().collector, vm().constraints.largest_buffered);
    let left = t.state().allocation_end - t.state().allocation_top;
    if placement == Placement::Anywhere && bytes <= largest {
        // Under stress no buffer outlasts its first object. A buffer with much left in it is not given up either.
        let is_single = STRESS_COUNT.load(Relaxed) > 0 || left > t.local().buffer_size / 8;
        let size = (2 * t.local().buffer_size).clamp(FIRST_BUFFER.min(largest), largest);
        if let Some(buffer) = collector.allocate_buffer(bytes, if is_single { bytes } else { size.max(bytes) }) {
            if !is_single {
                t.local().buffer_size = size;
                t.set_buffer(buffer.start + bytes..buffer.end);
            }
            return Some(buffer.start);
        }
        after?;
    }
    collector.allocate(bytes, placement, after)
}

fn run(t: &Mutator, world: &StoppedWorld, cause: Cause) {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    let (vm, epoch, start) = (vm(), *EPOCH, Instant::now());
    let clock = vm.boot_loader.find("java/lang/ref/SoftReference").map(|class| class.mirror_obj());
    for mutator in world.mutators() {
        mutator.set_buffer(0..0);
        mutator.local().buffer_size /= 2;
    }
    let soft_clock = clock.map_or(0, |statics| statics.get(CLOCK.offset()));
    let before = vm.collector.usage();
    let collection = vm.collector.collect(cause, &mut StoppedVm { t, world, soft_clock });
    world.mutators().for_each(|mutator| mutator.restore_lock_marks());
    clock.inspect(|statics| statics.set(CLOCK.offset(), epoch.elapsed().as_millis() as i64));
    if !collection.whole_heap && cause == Cause::Explicit {
        // This collector never unloads anything.
        CLASS_LIMIT.store(usize::MAX, Relaxed);
        BYTES_LIMIT.store(usize::MAX, Relaxed);
    }
    strings::sweep_interned(collection.whole_heap);
    if collection.whole_heap {
        vm.jit.after_full_collection(world, &vm.classes.unload());
        CLASS_LIMIT.store(2 * vm.classes.unloadable_count() + CLASS_ALLOWANCE, Relaxed);
        BYTES_LIMIT.store(class_bytes() + BYTES_ALLOWANCE + vm.collector.usage().used / 8, Relaxed);
    }
    COLLECTIONS.fetch_add(1, Relaxed);
    vm.stats.full_collections.add(collection.whole_heap.into());
    vm.stats.young_collections.add((!collection.whole_heap && cause == Cause::Allocation).into());
    vm.stats.marked_objects.add(collection.marked_objects);
    vm.stats.gpu_marked_objects.add(collection.gpu_marked_objects);
    vm.stats.pause_ns.add(start.elapsed().as_nanos() as u64);
    let after = vm.collector.usage();
    gc_log::record(collection.whole_heap, cause, start, before, after);
    if let Some(journal) = &vm.diagnostics.journal {
        journal.record(start.elapsed(), Happening::Collected { cause, collection, before, after });
    }
    if has_pending_references() {
        let _between_check_and_wait = PENDING_SIGNAL.0.lock();
        PENDING_SIGNAL.1.notify_all();
    }
}

/// Visits each object that the program can reach. It is a slow search, for monitoring tools.
pub fn each_reachable<'t>(t: &'t Mutator, world: &StoppedWorld, mut visit: impl FnMut(Obj<'t>)) {
    let (mut found, mut seen) = (Vec::new(), Vec::<u8>::new());
    let mut reach = |object: ObjRef, found: &mut Vec<ObjRef>| {
        let index = (object.address() - HEAP_START) / ALIGNMENT;
        seen.resize(seen.len().max(index / 8 + 1), 0);
        found.extend((seen[index / 8] & 1 << (index % 8) == 0).then_some(object));
        seen[index / 8] |= 1 << (index % 8);
    };
    let mut roots = StoppedVm { t, world, soft_clock: 0 };
    roots.strong_roots(true, &mut |root| root.iter().for_each(|&object| reach(object, &mut found)));
    while let Some(object) = found.pop() {
        let targets = object.slots(object.shape()).filter_map(Slot::load).chain(object.shape().keeps_alive);
        targets.for_each(|target| reach(target, &mut found));
        visit(Obj::wrap(object));
    }
}

pub fn has_pending_references() -> bool {
    PENDING.untracked().is_some()
}

/// The references whose referents have died, chained through `discovered`. Only the reference handler calls it.
pub fn take_pending_references(t: &Mutator) -> Option<Handle> {
    PENDING.get(t).map(|first| t.handle(first)).inspect(|_| PENDING.set(None))
}

pub fn wait_for_pending_references(t: &mut Mutator) {
    t.blocking(|| PENDING_SIGNAL.1.wait_while(&mut PENDING_SIGNAL.0.lock(), |()| !has_pending_references()));
}

struct StoppedVm<'a> {
    t: &'a Mutator,
    world: &'a StoppedWorld,
    soft_clock: i64,
}

impl StoppedVm<'_> {
    /// A server's threads are many, deep and mostly asleep, so a stack is walked only while it may hold young objects.
    fn young_frame_roots(mutator: &Mutator, visit: &mut dyn FnMut(&mut Root)) {
        let frames_are_old = &mutator.thread().frames_are_old;
        if frames_are_old.load(Relaxed) {
            return;
        }
        let mut any_young = false;
        for frame in mutator.frames() {
            frame.visit_roots(&mut |root| {
                any_young = any_young || root.is_some_and(|object| vm().collector.is_young(object));
                visit(root);
            });
        }
        frames_are_old.store(!any_young, Relaxed);
    }

    /// What would keep classes from being unloaded.
    fn unloadable_roots(whole_heap: bool, visit: &mut dyn FnMut(&mut Root)) {
        vm().classes.visit_roots(false, whole_heap, visit);
        vm().jit.visit_code_constants(visit);
    }
}

impl Mutators for StoppedVm<'_> {
    fn strong_roots(&mut self, whole_heap: bool, visit: &mut dyn FnMut(&mut Root)) {
        self.world.mutators().for_each(|mutator| mutator.visit_roots(visit));
        if whole_heap {
            self.world.each_frame(|frame| {
                frame.visit_roots(visit);
                frame.method.version().keeper_cell().visit(visit);
                frame.code().inspect(|code| code.visit_roots(visit));
            });
        } else {
            self.world.mutators().for_each(|mutator| Self::young_frame_roots(&mutator, visit));
        }
        PENDING.visit(visit);
        monitor::visit_roots(visit);
        visit_globals(false, visit);
        vm().classes.visit_roots(true, whole_heap, visit);
        vm().jit.visit_compiler_constants(visit);
        if !whole_heap {
            Self::unloadable_roots(whole_heap, visit);
        }
    }

    fn weak_roots(&mut self, whole_heap: bool, visit: &mut dyn FnMut(&mut Root)) {
        visit_globals(true, visit);
        strings::visit_interned(whole_heap, visit);
        if whole_heap {
            Self::unloadable_roots(whole_heap, visit);
        }
    }

    fn pinned(&mut self, visit: &mut dyn FnMut(ObjRef)) {
        self.world.mutators().for_each(|mutator| mutator.local().pinned.iter().copied().for_each(&mut *visit));
    }

    fn soft_reference_expired(&self, timestamp: i64, free: usize) -> bool {
        self.soft_clock - timestamp > (free >> 20) as i64 * SOFT_MILLISECONDS_PER_MB
    }

    fn enqueue(&mut self, references: &[ObjRef]) {
        for reference in references.iter().copied().map(Obj::wrap) {
            // A final reference keeps its referent, so `next` is what shows that it is no longer active.
            if reference.untracked().shape().kind == ShapeKind::Reference(ReferenceStrength::Final) {
                reference.set_object(NEXT.offset(), Some(reference));
            }
            reference.set_object(DISCOVERED.offset(), PENDING.get(self.t));
            PENDING.set(Some(reference));
        }
    }

    fn was_enqueued(&self, final_reference: ObjRef) -> bool {
        Obj::wrap(final_reference).object(NEXT.offset()).is_some()
    }
}
