//! AES in counter mode with four blocks in each instruction. The crate passes each block through memory several times.

use std::arch::x86_64::*;

use crate::Block;

/// An expanded key. There is one only on a processor that has all the features that this file uses.
pub struct RoundKeys(Vec<u32>);

impl RoundKeys {
    pub fn new(key: &[u8]) -> Option<Self> {
        let is_supported = is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("vaes");
        // SAFETY: the processor has the features.
        is_supported.then(|| Self(unsafe { expand(key) }))
    }

    /// Declines, and changes nothing, if the counter would carry into its upper half.
    pub fn count(&self, counter: &mut Block, blocks: &mut [Block]) -> Option<()> {
        let first = u128::from_be_bytes(*counter);
        (first as u64).checked_add(blocks.len() as u64)?;
        // SAFETY: `new` has tested the processor.
        unsafe { count(self.0.as_chunks().0, first, blocks) };
        *counter = (first + blocks.len() as u128).to_be_bytes();
        Some(())
    }
}

/// FIPS 197, section 5.2, on little-endian words.
#[target_feature(enable = "vaes")]
fn expand(key: &[u8]) -> Vec<u32> {
    // A last round only substitutes bytes if all the columns are equal.
    let substitute =
        |word: u32| _mm_cvtsi128_si32(_mm_aesenclast_si128(_mm_set1_epi32(word as i32), _mm_setzero_si128())) as u32;
    let (length, mut constant) = (key.len() / 4, 1);
    let mut words = Vec::with_capacity(4 * (length + 7));
    words.extend(key.as_chunks().0.iter().copied().map(u32::from_le_bytes));
    for index in length..4 * (length + 7) {
        let mut word = words[index - 1];
        if index % length == 0 {
            word = substitute(word).rotate_right(8) ^ constant;
            constant = (constant << 1) ^ ((constant >> 7) * 0x11b);
        } else if length == 8 && index % length == 4 {
            word = substitute(word);
        }
        words.push(words[index - length] ^ word);
    }
    words
}

#[target_feature(enable = "avx512bw,vaes")]
fn count(keys: &[[u32; 4]], first: u128, blocks: &mut [Block]) {
    /// So many vectors are under way at once, to hide the latency of a round.
    const VECTORS: usize = 8;
    let [first_key, middle_keys @ .., last_key] = keys else { unreachable!("AES has at least ten rounds") };
    // SAFETY: a key has sixteen bytes.
    let spread = |key: &[u32; 4]| _mm512_broadcast_i32x4(unsafe { _mm_loadu_si128(key.as_ptr().cast()) });
    let backwards = _mm512_broadcast_i32x4(_mm_set_epi64x(0x0001_0203_0405_0607, 0x0809_0a0b_0c0d_0e0f));
    let start = _mm512_broadcast_i32x4(_mm_set_epi64x((first >> 64) as i64, first as i64));
    let mut counters = _mm512_add_epi64(start, _mm512_set_epi64(0, 3, 0, 2, 0, 1, 0, 0));
    for blocks in blocks.chunks_mut(4 * VECTORS) {
        let mut stream = [spread(first_key); VECTORS];
        for vector in &mut stream {
            *vector = _mm512_xor_si512(*vector, _mm512_shuffle_epi8(counters, backwards));
            counters = _mm512_add_epi64(counters, _mm512_set_epi64(0, 4, 0, 4, 0, 4, 0, 4));
        }
        for key in middle_keys {
            for vector in &mut stream {
                *vector = _mm512_aesenc_epi128(*vector, spread(key));
            }
        }
        for (few, vector) in blocks.chunks_mut(4).zip(stream) {
            let (place, present) = (few.as_mut_ptr().cast(), u8::MAX >> (8 - 2 * few.len()));
            // SAFETY: the mask covers just the blocks that there are.
            unsafe {
                let mixed = _mm512_xor_si512(_mm512_maskz_loadu_epi64(present, place), spread(last_key));
                _mm512_mask_storeu_epi64(place, present, _mm512_aesenclast_epi128(vector, mixed));
            }
        }
    }
}
