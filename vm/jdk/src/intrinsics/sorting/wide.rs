//! Partitioning and sorting with AVX-512, for items of four or eight bytes.

use std::arch::x86_64::*;
use std::mem::MaybeUninit;

use crate::intrinsics::lane_mask;

const LANES: usize = 16;
const BLOCK: usize = 1024;
/// Counting takes quadratic time, and loses to comparing above this length.
const MOST_RANKED: usize = 160;

/// There is one only on a processor that has the features that this file uses, and keeps its clock under them.
#[derive(Clone, Copy)]
pub struct Wide(());

impl Wide {
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx512vbmi2") && is_x86_feature_detected!("avx512vl")).then_some(Self(()))
    }

    /// Gives how many items are `chosen`.
    pub fn move_to_front<T: Copy>(self, items: &mut [T], chosen: impl Fn(T) -> bool) -> usize {
        // SAFETY: `detect` has tested the processor.
        unsafe { move_to_front(items, chosen) }
    }

    /// Writes `items`, of which none is a NaN, to `sorted` in order. Declines if there are too many.
    pub fn sort<T: Copy + PartialOrd>(self, items: &[T], sorted: &mut [T]) -> Option<()> {
        // SAFETY: `detect` has tested the processor.
        (items.len() <= MOST_RANKED).then(|| unsafe { sort_by_rank(items, sorted) })
    }
}

/// Lomuto's partition, a block at a time: a block's chosen items change places with the first that were passed over.
#[target_feature(enable = "avx512vbmi2,avx512vl,popcnt")]
fn move_to_front<T: Copy>(items: &mut [T], chosen: impl Fn(T) -> bool) -> usize {
    let (mut front, mut back, mut count) = (Pile::new(), Pile::new(), 0);
    for start in (0..items.len()).step_by(BLOCK) {
        let (vectors, rest) = items[start..items.len().min(start + BLOCK)].as_chunks::<LANES>();
        let (mut front, mut back) = (front.filler(), back.filler());
        for &vector in vectors {
            let mask = lane_mask(|at| chosen(vector[at]));
            front.push(vector, mask);
            back.push(vector, !mask);
        }
        if let Some(vector) = padded(rest) {
            let (mask, present) = (lane_mask(|at| chosen(vector[at])), (1 << rest.len()) - 1);
            front.push(vector, mask & present);
            back.push(vector, !mask & present);
        }
        let (front, back) = (front.filled(), back.filled());
        let displaced = front.len().min(start - count);
        items.copy_within(count..count + displaced, start + front.len() - displaced);
        items[count..][..front.len()].copy_from_slice(front);
        items[start + front.len()..][..back.len()].copy_from_slice(back);
        count += front.len();
    }
    count
}

/// An item's place is the number of lesser items, plus that of the equal ones that are already there.
#[target_feature(enable = "avx512vbmi2,avx512vl")]
fn sort_by_rank<T: Copy + PartialOrd>(items: &[T], sorted: &mut [T]) {
    let mut placed = [0u8; MOST_RANKED];
    for chunk in items.chunks(LANES) {
        let Some(vector) = chunk.first_chunk().copied().or_else(|| padded(chunk)) else { continue };
        let ranks = items.iter().fold(_mm512_setzero_si512(), |ranks, &other| {
            _mm512_mask_add_epi32(ranks, lane_mask(|at| other < vector[at]), ranks, _mm512_set1_epi32(1))
        });
        // SAFETY: any bits make either type.
        let ranks: [u32; LANES] = unsafe { std::mem::transmute(ranks) };
        for (&item, &rank) in chunk.iter().zip(&ranks) {
            let rank = rank as usize;
            sorted[rank + usize::from(placed[rank])] = item;
            placed[rank] += 1;
        }
    }
}

/// Fewer items than a vector holds, followed by zeros.
#[inline]
#[target_feature(enable = "avx512vbmi2,avx512vl")]
fn padded<T: Copy>(items: &[T]) -> Option<[T; LANES]> {
    let present = u64::MAX >> (64 - items.len().min(LANES) * size_of::<T>() / 4).min(63);
    // SAFETY: the masks leave out all words but the items', and zero is a value of each type that is sorted.
    (!items.is_empty()).then(|| unsafe {
        let half = |at| _mm512_maskz_loadu_epi32((present >> at) as u16, items.as_ptr().cast::<i32>().wrapping_add(at));
        std::mem::transmute_copy(&[half(0), half(16)])
    })
}

/// Room for the items of a block, and for a whole vector after the last.
struct Pile<T>([MaybeUninit<T>; BLOCK + LANES]);

struct Filler<'a, T> {
    pile: &'a mut Pile<T>,
    count: usize,
}

impl<T: Copy> Pile<T> {
    fn new() -> Self {
        const { assert!(size_of::<T>() == 4 || size_of::<T>() == 8) };
        Self([const { MaybeUninit::uninit() }; _])
    }

    fn filler(&mut self) -> Filler<'_, T> {
        Filler { pile: self, count: 0 }
    }
}

impl<'a, T: Copy> Filler<'a, T> {
    /// Adds the items that have a bit in `mask`.
    #[inline]
    #[target_feature(enable = "avx512vbmi2,avx512vl,popcnt")]
    fn push(&mut self, vector: [T; LANES], mask: u16) {
        let (room, source) = (self.pile.0[self.count..][..LANES].as_mut_ptr(), vector.as_ptr().cast::<__m512i>());
        // SAFETY: both arrays have `LANES` items, which make one register or two.
        unsafe {
            if size_of::<T>() == 4 {
                _mm512_storeu_si512(room.cast(), _mm512_maskz_compress_epi32(mask, source.read_unaligned()));
            } else {
                let [low, high] = mask.to_le_bytes();
                _mm512_storeu_si512(room.cast(), _mm512_maskz_compress_epi64(low, source.read_unaligned()));
                let room = room.add(low.count_ones() as usize);
                _mm512_storeu_si512(room.cast(), _mm512_maskz_compress_epi64(high, source.add(1).read_unaligned()));
            }
        }
        self.count += mask.count_ones() as usize;
    }

    fn filled(self) -> &'a [T] {
        // SAFETY: `push` has written so many.
        unsafe { self.pile.0[..self.count].assume_init_ref() }
    }
}
