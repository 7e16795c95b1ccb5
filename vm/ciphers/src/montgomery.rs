//! Montgomery multiplication on 52-bit digits, eight in each instruction.

use std::arch::x86_64::*;

const DIGIT_BITS: usize = 52;
const DIGIT: u64 = (1 << DIGIT_BITS) - 1;
const LANES: usize = 8;
/// Below this many limbs, converting the operands costs more than the vectors save.
const FEWEST_LIMBS: usize = 12;

/// Sets `product` to `a * b / 2^(64 * limbs)`, plus a multiple of `modulus` that leaves it below twice that, and gives
/// the bit above it. `inverse` is minus the reciprocal of the modulus. All have as many limbs, lowest first.
///
/// Declines a size that does not suit, or a processor without AVX-512 IFMA.
pub fn montgomery([a, b, modulus]: [&[u64]; 3], inverse: u64, product: &mut [u64]) -> Option<bool> {
    (is_x86_feature_detected!("avx512ifma") && modulus.len() >= FEWEST_LIMBS).then_some(())?;
    let multiply = match (64 * modulus.len()).div_ceil(DIGIT_BITS * LANES) {
        ..=3 => multiply::<3>,
        4 => multiply::<4>,
        5 => multiply::<5>,
        6..=8 => multiply::<8>,
        9..=10 => multiply::<10>,
        _ => return None,
    };
    // SAFETY: the processor has the feature.
    Some(unsafe { multiply([a, b, modulus], inverse, product) })
}

/// Each step adds one digit's multiple of `b`, and the multiple of the modulus that lets the lowest digit be dropped.
/// A lane has room for the sums of all steps, so the carries wait until the end.
#[target_feature(enable = "avx512ifma")]
fn multiply<const VECTORS: usize>([a, b, modulus]: [&[u64]; 3], inverse: u64, product: &mut [u64]) -> bool {
    let (bits, zero) = (64 * modulus.len(), _mm512_setzero_si512());
    let steps = bits.div_ceil(DIGIT_BITS);
    // The steps divide by a little too much, which `a` makes up for.
    let a = digits::<VECTORS>(a, steps * DIGIT_BITS - bits);
    let (lowest_b, lowest_modulus) = (b[0] & DIGIT, modulus[0] & DIGIT);
    let (b, modulus) = (digits::<VECTORS>(b, 0), digits::<VECTORS>(modulus, 0));
    let (mut sum, mut carry) = ([zero; VECTORS], 0u64);
    for &digit in &lanes(&a)[..steps] {
        let lowest = lanes(&[sum[0]])[0] + carry + (digit.wrapping_mul(lowest_b) & DIGIT);
        let factor = lowest.wrapping_mul(inverse) & DIGIT;
        carry = (lowest + (factor.wrapping_mul(lowest_modulus) & DIGIT)) >> DIGIT_BITS;
        let (digit, factor, mut above) = (_mm512_set1_epi64(digit as i64), _mm512_set1_epi64(factor as i64), zero);
        for at in (0..VECTORS).rev() {
            let low = _mm512_madd52lo_epu64(_mm512_madd52lo_epu64(sum[at], digit, b[at]), factor, modulus[at]);
            let high = _mm512_madd52hi_epu64(_mm512_madd52hi_epu64(zero, digit, b[at]), factor, modulus[at]);
            (sum[at], above) = (_mm512_add_epi64(high, _mm512_alignr_epi64::<1>(above, low)), low);
        }
    }
    let (mut digits, mut pending, mut filled) = (lanes(&sum).iter(), u128::from(carry), 0);
    for limb in product {
        while filled < 64 {
            pending += u128::from(*digits.next().unwrap_or(&0)) << filled;
            filled += DIGIT_BITS;
        }
        (*limb, pending, filled) = (pending as u64, pending >> 64, filled - 64);
    }
    pending != 0
}

/// The digits of a number that is shifted left by less than a digit. The multiplications ignore the bits above each.
#[inline]
#[target_feature(enable = "avx512ifma")]
fn digits<const VECTORS: usize>(limbs: &[u64], shift: usize) -> [__m512i; VECTORS] {
    let splat = |value: usize| _mm512_set1_epi64(value as i64);
    let positions = _mm512_mul_epu32(_mm512_set_epi64(7, 6, 5, 4, 3, 2, 1, 0), splat(DIGIT_BITS));
    let mut vectors = [splat(0); VECTORS];
    for (at, vector) in vectors.iter_mut().enumerate() {
        // The bits are counted from one limb below the first.
        let first = at * LANES * DIGIT_BITS + 64 - shift;
        let (bit, start) = (_mm512_add_epi64(positions, splat(first % 64)), first as isize / 64 - 1);
        let (limb, within) = (_mm512_srli_epi64::<6>(bit), _mm512_and_si512(bit, splat(63)));
        let lower = _mm512_srlv_epi64(_mm512_permutexvar_epi64(limb, window(limbs, start)), within);
        let upper = _mm512_permutexvar_epi64(limb, window(limbs, start + 1));
        *vector = _mm512_or_si512(lower, _mm512_sllv_epi64(upper, _mm512_sub_epi64(splat(64), within)));
    }
    vectors
}

/// The limbs from `start` on, which is at least -1, with zeros for those that are missing.
#[inline]
#[target_feature(enable = "avx512ifma")]
fn window(limbs: &[u64], start: isize) -> __m512i {
    let before_end = (1u32 << (limbs.len() as isize - start).clamp(0, LANES as isize)) - 1;
    let present = before_end as u8 & !u8::from(start < 0);
    // SAFETY: the mask leaves out each lane that is not one of the limbs.
    unsafe { _mm512_maskz_loadu_epi64(present, limbs.as_ptr().wrapping_offset(start).cast()) }
}

#[inline(always)]
fn lanes(vectors: &[__m512i]) -> &[u64] {
    // SAFETY: any bits make either type, and a vector is the more strictly aligned.
    unsafe { std::slice::from_raw_parts(vectors.as_ptr().cast(), LANES * vectors.len()) }
}
