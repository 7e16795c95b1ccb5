//! The card table, in which the write barrier notes where references were stored.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::layout::{CARD_SHIFT, DIRTY_CARD};
use crate::low_memory;
use crate::reservation::HEAP_START;

pub const CARD_BYTES: usize = 1 << CARD_SHIFT;
/// Clean cards are skipped this many at a time.
const STRIDE: usize = 64;

/// One byte for each card of the heap. Its methods take addresses in the heap, and must be given no others.
#[derive(Clone, Copy)]
pub struct CardTable {
    base: usize,
}

impl CardTable {
    pub fn reserve(heap_bytes: usize) -> io::Result<Self> {
        Ok(Self { base: low_memory::reserve(heap_bytes >> CARD_SHIFT)? - (HEAP_START >> CARD_SHIFT) })
    }

    /// Where the card of address zero would be.
    pub fn base(self) -> u32 {
        self.base as u32
    }

    #[inline]
    fn entry(self, address: usize) -> *mut u8 {
        debug_assert!(address >= HEAP_START);
        (self.base + (address >> CARD_SHIFT)) as *mut u8
    }

    #[inline]
    fn card(self, address: usize) -> &'static AtomicU8 {
        // SAFETY: the table covers the heap and is never unmapped.
        unsafe { AtomicU8::from_ptr(self.entry(address)) }
    }

    #[inline]
    pub fn dirty(self, address: usize) {
        self.card(address).store(DIRTY_CARD, Relaxed);
    }

    /// Dirties every card that `range` touches.
    pub fn dirty_all(self, range: Range<usize>) {
        (range.start - range.start % CARD_BYTES..range.end).step_by(CARD_BYTES).for_each(|card| self.dirty(card));
    }

    /// How many of the whole cards of `range` are dirty. No other thread may be using them.
    pub fn count_dirty(self, range: Range<usize>) -> usize {
        // SAFETY: the table covers the heap, and nobody writes these cards meanwhile.
        let cards = unsafe { std::slice::from_raw_parts(self.entry(range.start), range.len() >> CARD_SHIFT) };
        cards.iter().filter(|&&card| card != 0).count()
    }

    #[inline]
    pub fn is_dirty(self, address: usize) -> bool {
        self.card(address).load(Relaxed) != 0
    }

    /// Cleans the whole cards of `range`, which no other thread may be using.
    pub fn clean(self, range: Range<usize>) {
        // SAFETY: the table covers the heap.
        unsafe { self.entry(range.start).write_bytes(0, range.len() >> CARD_SHIFT) }
    }

    /// Like [`Self::clean`], and adds the address of each card that was dirty to `found`.
    pub fn take_dirty(self, range: Range<usize>, found: &mut Vec<usize>) {
        // SAFETY: the table covers the heap, and this thread has these cards to itself.
        let cards = unsafe { std::slice::from_raw_parts_mut(self.entry(range.start), range.len() >> CARD_SHIFT) };
        let (strides, rest) = cards.as_chunks_mut::<STRIDE>();
        let rest_start = range.start + strides.len() * STRIDE * CARD_BYTES;
        for (index, stride) in strides.iter_mut().enumerate() {
            if stride.iter().fold(0, |any, card| any | card) != 0 {
                take_each(stride, range.start + index * STRIDE * CARD_BYTES, found);
            }
        }
        take_each(rest, rest_start, found);
    }
}

#[inline]
fn take_each(cards: &mut [u8], address: usize, found: &mut Vec<usize>) {
    let mut dirty = cards.iter().enumerate().fold(0, |bits, (index, &card)| bits | u64::from(card != 0) << index);
    cards.fill(0);
    while dirty != 0 {
        found.push(address + dirty.trailing_zeros() as usize * CARD_BYTES);
        dirty &= dirty - 1;
    }
}
