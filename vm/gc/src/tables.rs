//! The heap's side tables, bundled so that a tracing loop can hold its own copy.

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use cortado_heap::{CardTable, MarkBits, ObjRef, RegionMap, Shape, Slot, reference_shift, shapes};

pub const CACHE_LINE: usize = 64;

#[derive(Clone, Copy)]
pub struct Tables {
    pub regions: RegionMap,
    pub cards: CardTable,
    pub marks: MarkBits,
    pub shapes: shapes::Table,
    shift: u32,
}

impl Tables {
    /// The heap must have been reserved.
    pub fn reserve(heap_bytes: usize) -> io::Result<Self> {
        Ok(Self {
            regions: RegionMap::reserve()?,
            cards: CardTable::reserve(heap_bytes)?,
            marks: MarkBits::reserve(heap_bytes)?,
            shapes: shapes::Table::get(),
            shift: reference_shift(),
        })
    }

    /// The address in a slot, zero for null.
    #[inline]
    pub fn target(&self, slot: &Slot) -> usize {
        (slot.bits().load(Relaxed) as usize) << self.shift
    }

    #[inline]
    pub fn load(&self, slot: &Slot) -> Option<ObjRef> {
        // SAFETY: slots hold only null and objects.
        unsafe { ObjRef::from_address(self.target(slot)) }
    }

    #[inline]
    pub fn store(&self, slot: &Slot, object: ObjRef) {
        slot.bits().store((object.address() >> self.shift) as u32, Relaxed);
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

#[inline]
pub fn prefetch_range(range: Range<usize>) {
    range.step_by(CACHE_LINE).for_each(prefetch);
}
