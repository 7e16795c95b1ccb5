//! The side bitmap with a bit for each place where an object can start.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::layout::{ALIGNMENT, CARD_SHIFT};
use crate::reservation::{HEAP_START, reserve_table};
use crate::{CARD_BYTES, ObjRef, REGION_BYTES};

const _: () = assert!(CARD_BYTES == ALIGNMENT * u64::BITS as usize, "one word of bits covers one card");

/// A trace sets the bit of each object that it reaches. Between traces the bits say where old objects start, so dead
/// objects need no sweeping. Its methods take addresses in the heap, and must be given no others.
#[derive(Clone, Copy)]
pub struct MarkBits {
    /// Where the word of address zero would be.
    base: usize,
}

/// The bit that stands for `address` in its [`MarkBits::word`].
#[inline]
pub fn mark_bit(address: usize) -> u64 {
    1 << (address / ALIGNMENT % u64::BITS as usize)
}

impl MarkBits {
    pub fn reserve(heap_bytes: usize) -> io::Result<Self> {
        let table_bytes = |bytes: usize| bytes / CARD_BYTES * size_of::<u64>();
        Ok(Self { base: reserve_table(table_bytes(heap_bytes))?.wrapping_sub(table_bytes(HEAP_START)) })
    }

    #[inline]
    fn entry(self, address: usize) -> *mut u64 {
        debug_assert!(address >= HEAP_START);
        (self.base as *mut u64).wrapping_add(address >> CARD_SHIFT)
    }

    /// The bits of the card of `address`.
    #[inline]
    pub fn word(self, address: usize) -> &'static AtomicU64 {
        // SAFETY: the table covers the heap and is never unmapped.
        unsafe { AtomicU64::from_ptr(self.entry(address)) }
    }

    #[inline]
    pub fn is_marked(self, address: usize) -> bool {
        self.word(address).load(Relaxed) & mark_bit(address) != 0
    }

    /// Sets a bit. No other thread may be marking in the same card.
    #[inline]
    pub fn mark(self, address: usize) {
        let word = self.word(address);
        word.store(word.load(Relaxed) | mark_bit(address), Relaxed);
    }

    /// Clears the bits of whole cards that no other thread is using.
    pub fn clear(self, range: Range<usize>) {
        // SAFETY: the table covers the heap.
        unsafe { self.entry(range.start).write_bytes(0, range.len() >> CARD_SHIFT) }
    }

    /// The bits of whole cards, lowest address first.
    ///
    /// # Safety
    /// Nothing else may use these bits while the slice lives, and a bit may be set only where an object starts.
    pub unsafe fn bytes<'a>(self, range: Range<usize>) -> &'a mut [u8] {
        // SAFETY: the table covers the heap, and the caller has this part to itself.
        unsafe { std::slice::from_raw_parts_mut(self.entry(range.start).cast(), range.len() / ALIGNMENT / 8) }
    }

    /// Clears a card's bits and returns the objects that they stood for, in order.
    #[inline]
    pub fn take_card(self, card: usize) -> impl Iterator<Item = ObjRef> {
        let objects = self.objects_in_card(card);
        self.word(card).store(0, Relaxed);
        objects
    }

    /// The marked objects that start in the card at address `card`, in order.
    #[inline]
    pub fn objects_in_card(self, card: usize) -> impl Iterator<Item = ObjRef> {
        let mut bits = self.word(card).load(Relaxed);
        std::iter::from_fn(move || {
            let index = (bits != 0).then(|| bits.trailing_zeros())?;
            bits &= bits - 1;
            Some(object_at(card, index))
        })
    }

    /// The marked objects that start in a range of whole cards, in order.
    #[inline]
    pub fn objects(self, range: Range<usize>) -> impl Iterator<Item = ObjRef> {
        range.step_by(CARD_BYTES).flat_map(move |card| self.objects_in_card(card))
    }

    /// The last marked object that starts in the region of `address`, and not after it.
    #[inline]
    pub fn object_up_to(self, address: usize) -> Option<ObjRef> {
        let mut card = address - address % CARD_BYTES;
        let mut bits = self.word(card).load(Relaxed) & (mark_bit(address) | (mark_bit(address) - 1));
        while bits == 0 && !card.is_multiple_of(REGION_BYTES) {
            card -= CARD_BYTES;
            bits = self.word(card).load(Relaxed);
        }
        Some(object_at(card, bits.checked_ilog2()?))
    }
}

#[inline]
fn object_at(card: usize, bit_index: u32) -> ObjRef {
    // SAFETY: a bit is set only where an object starts.
    unsafe { ObjRef::new(card + bit_index as usize * ALIGNMENT) }
}
