//! The inner loop of Poly1305 (RFC 8439), on numbers as the JDK keeps them: five signed limbs of 26 bits, lowest first.
//! No crate can start from an accumulator.

use crate::Block;

type Limbs = [i64; 5];

const LIMB_BITS: u32 = 26;
const LIMB: i64 = (1 << LIMB_BITS) - 1;

/// Adds each block to the accumulator and multiplies that by the clamped `key`, modulo `2^130 - 5`.
pub fn poly1305(accumulator: &mut Limbs, key: &Limbs, blocks: &[Block]) {
    let wide = |a: u64, b: u64| u128::from(a) * u128::from(b);
    let key = (0..).zip(key).fold(0_i128, |sum, (place, &limb)| sum + (i128::from(limb) << (LIMB_BITS * place)));
    let (key_low, key_high) = (key as u64, (key >> 64) as u64);
    // Clamping makes the upper half a multiple of four, so that its product with 2^128 is this.
    let wrapped = key_high / 4 * 5;
    let (mut rest, mut top) = unpacked(accumulator);
    for block in blocks {
        let (sum, carry) = rest.overflowing_add(u128::from_le_bytes(*block));
        let (low, high, sum_top) = (sum as u64, (sum >> 64) as u64, top + 1 + u64::from(carry));
        let first = wide(low, key_low) + wide(high, wrapped);
        let second = wide(low, key_high) + wide(high, key_low) + u128::from(sum_top * wrapped) + (first >> 64);
        let third = sum_top * key_low + (second >> 64) as u64;
        let (sum, carry) = (second << 64 | u128::from(first as u64)).overflowing_add(wide(third / 4, 5));
        (rest, top) = (sum, third % 4 + u64::from(carry));
    }
    *accumulator = std::array::from_fn(|place| (rest >> (LIMB_BITS * place as u32)) as i64 & LIMB);
    accumulator[4] += (top << (128 - 4 * LIMB_BITS)) as i64;
}

/// The low 128 bits and the others, of a number that is equal modulo the prime, not negative and hardly above `2^131`.
fn unpacked(limbs: &Limbs) -> (u128, u64) {
    // What lies above 2^130 wraps round. Adding the prime then outweighs any limbs that are negative.
    let mut limbs = *limbs;
    limbs[0] += 5 * (limbs[4] >> LIMB_BITS) - 5;
    limbs[4] = (limbs[4] & LIMB) + (1 << LIMB_BITS);
    for place in 0..4 {
        limbs[place + 1] += limbs[place] >> LIMB_BITS;
        limbs[place] &= LIMB;
    }
    let rest = limbs.iter().rfold(0, |rest, &limb| rest << LIMB_BITS | limb as u128);
    (rest, limbs[4] as u64 >> (128 - 4 * LIMB_BITS))
}
