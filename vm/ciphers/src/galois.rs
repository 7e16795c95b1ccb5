//! GHASH, the hash of the Galois/counter mode.

use aes::cipher::Array;
use ghash::universal_hash::UniversalHash;

use crate::Block;

/// The state of GHASH after more blocks.
pub fn ghash(key: u128, state: u128, blocks: &[Block]) -> u128 {
    #[cfg(target_arch = "x86_64")]
    if blocks.len() >= 4 && is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("vpclmulqdq") {
        let (fours, rest) = blocks.as_chunks();
        // SAFETY: the processor has both features.
        return portable(key, unsafe { wide::ghash(key, state, fours) }, rest);
    }
    portable(key, state, blocks)
}

fn portable(key: u128, state: u128, blocks: &[Block]) -> u128 {
    let Some((first, rest)) = blocks.split_first() else { return state };
    // The hash starts from zero, and each block is added to the state before it is multiplied.
    let mut hash = ghash::GHash::new(&key.to_be_bytes().into());
    hash.update(&[(u128::from_be_bytes(*first) ^ state).to_be_bytes().into()]);
    hash.update(Array::cast_slice_from_core(rest));
    u128::from_be_bytes(hash.finalize().into())
}

/// Four blocks in each instruction, which the crate does not offer. It works in the field of POLYVAL (RFC 8452), whose
/// elements are GHASH's read as big-endian numbers, and whose product is divided by `x^128`.
#[cfg(target_arch = "x86_64")]
mod wide {
    use std::arch::x86_64::*;

    use crate::Block;

    /// The modulus, less `x^128`.
    const MODULUS: u128 = 0xc2 << 120 | 1;

    #[target_feature(enable = "avx512bw,vpclmulqdq")]
    pub fn ghash(key: u128, state: u128, fours: &[[Block; 4]]) -> u128 {
        let times = |a, b| reduce(product(a, b));
        let first = _mm512_broadcast_i32x4(element((key << 1) ^ ((key >> 127) * MODULUS)));
        let second = times(first, first);
        // The powers for sixteen blocks, from the 16th down to the first.
        let last = _mm512_mask_mov_epi64(first, 0b0011_0011, second);
        let last = _mm512_mask_mov_epi64(last, 0b0000_1111, times(last, second));
        let third = times(last, _mm512_shuffle_i64x2::<0>(last, last));
        let eighth = _mm512_shuffle_i64x2::<0>(third, third);
        let powers = [times(third, eighth), times(last, eighth), third, last];

        let mut state = element(state);
        for fours in fours.chunks(4) {
            let (mut carried, mut sum) = (_mm512_zextsi128_si512(state), [_mm512_setzero_si512(); 3]);
            for (four, &power) in fours.iter().zip(&powers[4 - fours.len()..]) {
                let parts = product(_mm512_xor_si512(load(four), carried), power);
                (0..3).for_each(|part| sum[part] = _mm512_xor_si512(sum[part], parts[part]));
                carried = _mm512_setzero_si512();
            }
            let lanes = reduce(sum);
            let halves = _mm256_xor_si256(_mm512_castsi512_si256(lanes), _mm512_extracti64x4_epi64::<1>(lanes));
            state = _mm_xor_si128(_mm256_castsi256_si128(halves), _mm256_extracti128_si256::<1>(halves));
        }
        u128::from(_mm_extract_epi64::<1>(state) as u64) << 64 | u128::from(_mm_cvtsi128_si64(state) as u64)
    }

    #[inline]
    #[target_feature(enable = "avx512bw")]
    fn element(number: u128) -> __m128i {
        _mm_set_epi64x((number >> 64) as i64, number as i64)
    }

    #[inline]
    #[target_feature(enable = "avx512bw")]
    fn load(four: &[Block; 4]) -> __m512i {
        let backwards = _mm512_broadcast_i32x4(element(0x0001_0203_0405_0607_0809_0a0b_0c0d_0e0f));
        // SAFETY: four blocks have 64 bytes.
        _mm512_shuffle_epi8(unsafe { _mm512_loadu_si512(four.as_ptr().cast()) }, backwards)
    }

    /// The parts that start at `x^0`, `x^64` and `x^128`.
    #[inline]
    #[target_feature(enable = "avx512bw,vpclmulqdq")]
    fn product(a: __m512i, b: __m512i) -> [__m512i; 3] {
        let middle = _mm512_xor_si512(_mm512_clmulepi64_epi128::<0x01>(a, b), _mm512_clmulepi64_epi128::<0x10>(a, b));
        [_mm512_clmulepi64_epi128::<0x00>(a, b), middle, _mm512_clmulepi64_epi128::<0x11>(a, b)]
    }

    /// Montgomery's reduction, 64 bits at a time.
    #[inline]
    #[target_feature(enable = "avx512bw,vpclmulqdq")]
    fn reduce([low, middle, high]: [__m512i; 3]) -> __m512i {
        let fold = |lower, upper| {
            let multiple = _mm512_clmulepi64_epi128::<0x00>(lower, _mm512_set1_epi64((MODULUS >> 64) as i64));
            _mm512_xor_si512(upper, _mm512_xor_si512(_mm512_shuffle_epi32::<_MM_PERM_BADC>(lower), multiple))
        };
        fold(fold(low, middle), high)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_wide_code_agrees_with_the_crate() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in 0..70 {
            let blocks: Vec<_> = (0..length).map(|_| random.u128(..).to_le_bytes()).collect();
            let (key, state) = (random.u128(..), random.u128(..));
            assert_eq!(super::ghash(key, state, &blocks), super::portable(key, state, &blocks));
        }
    }
}
