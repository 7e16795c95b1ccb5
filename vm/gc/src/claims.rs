//! How a tracing thread sets mark bits: neighbouring objects share one atomic update.
//!
//! The update waits until the thread leaves the objects' card, so now and then two threads both claim an object.
//! The second to publish its bits notices, and the trace corrects its counts.

use std::sync::atomic::Ordering::Relaxed;

use cortado_heap::layout::ALIGNMENT;
use cortado_heap::{CARD_BYTES, MarkBits, ObjRef, mark_bit};

use crate::tables::prefetch_to_write;

pub struct Claims {
    marks: MarkBits,
    /// An address in the card whose bits have yet to be published, or zero.
    open: usize,
    /// That card's bits as they were found, and as they are with this thread's claims.
    found: u64,
    bits: u64,
    /// Objects that another thread had claimed too.
    pub duplicates: Vec<ObjRef>,
}

impl Claims {
    pub fn new(marks: MarkBits) -> Self {
        Self { marks, open: 0, found: 0, bits: 0, duplicates: Vec::new() }
    }

    #[inline(always)]
    pub fn prefetch(&self, address: usize) {
        prefetch_to_write(self.marks.word(address).as_ptr() as usize);
    }

    /// Marks the object at `address`. Returns whether it was unmarked, and so is this thread's to scan.
    #[inline(always)]
    pub fn claim<const RACING: bool>(&mut self, address: usize) -> bool {
        if (address ^ self.open) >= CARD_BYTES {
            let found = self.marks.word(address).load(Relaxed);
            if found & mark_bit(address) != 0 {
                return false;
            }
            self.publish::<RACING>();
            (self.open, self.found, self.bits) = (address, found, found);
        } else if self.bits & mark_bit(address) != 0 {
            return false;
        }
        self.bits |= mark_bit(address);
        true
    }

    /// Must be called before anybody else relies on the bits, and before `RACING` changes.
    #[inline(always)]
    pub fn publish<const RACING: bool>(&mut self) {
        let (open, own) = (std::mem::take(&mut self.open), self.bits ^ self.found);
        if open == 0 {
            return;
        }
        if !RACING {
            self.marks.word(open).store(self.bits, Relaxed);
        } else if let contested @ 1.. = self.marks.word(open).fetch_or(own, Relaxed) & own {
            self.note_duplicates(open - open % CARD_BYTES, contested);
        }
    }

    #[cold]
    fn note_duplicates(&mut self, card: usize, bits: u64) {
        let starts = (card..card + CARD_BYTES).step_by(ALIGNMENT).filter(|&start| bits & mark_bit(start) != 0);
        // SAFETY: these bits were set for objects.
        self.duplicates.extend(starts.map(|start| unsafe { ObjRef::new(start) }));
    }
}

#[cfg(test)]
mod tests {
    use cortado_heap::HEAP_START;

    use super::*;

    #[test]
    fn the_second_of_two_threads_that_claim_an_object_notices() {
        let marks = MarkBits::reserve(CARD_BYTES).unwrap();
        let (mut first, mut second) = (Claims::new(marks), Claims::new(marks));
        let [shared, own] = [HEAP_START + 16, HEAP_START + 504];
        assert!(first.claim::<true>(shared) && second.claim::<true>(shared) && second.claim::<true>(own));
        assert!(!first.claim::<true>(shared));
        first.publish::<true>();
        second.publish::<true>();
        assert!(first.duplicates.is_empty());
        assert_eq!(Vec::from_iter(second.duplicates.iter().map(|object| object.address())), [shared]);
        assert!(!first.claim::<true>(own));
    }
}
