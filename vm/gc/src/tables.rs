//! The heap's side tables, bundled so that a tracing loop can hold its own copy.

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use cortado_heap::layout::ARRAY_ELEMENTS;
use cortado_heap::{CardTable, MarkBits, ObjRef, RegionMap, Shape, ShapeKind, Slot, reference_shift, shapes};

pub const CACHE_LINE: usize = 64;

#[derive(Clone, Copy)]
pub struct Tables {
    pub regions: RegionMap,
    pub cards: CardTable,
    /// The cards in which a class, a length or a reference has changed since an accelerator last copied them.
    pub changes: Option<CardTable>,
    pub marks: MarkBits,
    pub shapes: shapes::Table,
    shift: u32,
}

impl Tables {
    /// The heap must have been reserved.
    pub fn reserve(heap_bytes: usize, notes_changes: bool) -> io::Result<Self> {
        Ok(Self {
            regions: RegionMap::reserve()?,
            cards: CardTable::reserve(heap_bytes)?,
            changes: notes_changes.then(|| CardTable::reserve(heap_bytes)).transpose()?,
            marks: MarkBits::reserve(heap_bytes)?,
            shapes: shapes::Table::get(),
            shift: reference_shift(),
        })
    }

    pub fn with_marks(self, marks: MarkBits) -> Self {
        Self { marks, ..self }
    }

    #[inline]
    pub fn note_change(&self, address: usize) {
        self.changes.inspect(|changes| changes.dirty(address));
    }

    pub fn note_changes(&self, range: Range<usize>) {
        self.changes.inspect(|changes| changes.dirty_all(range));
    }

    /// Notes all that a trace reads of a large object.
    pub fn note_large_object(&self, object: ObjRef) {
        let is_primitive = matches!(self.shape(object).kind, ShapeKind::PrimitiveArray { .. });
        self.note_changes(
            object.address()..object.address() + if is_primitive { ARRAY_ELEMENTS } else { object.size() },
        );
    }

    /// The address in a slot, zero for null.
    #[inline]
    pub fn target(&self, slot: &Slot) -> usize {
        (slot.bits().load(Relaxed) as usize) << self.shift
    }

    /// What a slot holds that points to `address`.
    #[inline]
    pub fn compress(&self, address: usize) -> u32 {
        (address >> self.shift) as u32
    }

    #[inline]
    pub fn load(&self, slot: &Slot) -> Option<ObjRef> {
        // SAFETY: slots hold only null and objects.
        unsafe { ObjRef::from_address(self.target(slot)) }
    }

    #[inline]
    pub fn store(&self, slot: &Slot, object: ObjRef) {
        slot.bits().store(self.compress(object.address()), Relaxed);
    }

    /// The shape of an object whose header is intact.
    #[inline]
    pub fn shape(&self, object: ObjRef) -> &'static Shape {
        // SAFETY: the class of an `ObjRef` has a shape.
        unsafe { self.shapes.of(object.class()) }
    }
}

/// Starts loading the cache line of `address`, which may be anything.
#[inline]
pub fn prefetch(address: usize) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: a prefetch never faults, and every x86-64 processor has the instruction.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address as *const i8) }
}

/// Like [`prefetch`], for a line that is about to be written and may be in another core's cache.
#[inline]
pub fn prefetch_to_write(address: usize) {
    // SAFETY: a prefetch never faults, and a processor that lacks this one ignores it.
    unsafe { std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags)) }
}

#[inline]
pub fn prefetch_range(range: Range<usize>) {
    range.step_by(CACHE_LINE).for_each(prefetch);
}
