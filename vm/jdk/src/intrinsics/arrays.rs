//! Comparing and hashing arrays.

use crate::intrinsics::{mismatch, part};
use crate::natives::unsafe_access::address;
use crate::prelude::*;

pub fn register(natives: &mut Natives) {
    let equals = leaf!(|_, a: Obj, b: Obj| a.elements::<u8>() == b.elements::<u8>());
    natives.class("java/util/Arrays").leaf("equals([B[B)", equals).leaf("equals([C[C)", equals);
    natives.class("java/lang/StringLatin1").leaf("equals", equals);
    natives.class("java/lang/StringUTF16").leaf("equals", equals);
    natives
        .class("jdk/internal/util/ArraysSupport")
        .leaf(
            "vectorizedMismatch",
            leaf!(|_, a: Option<Obj>, a_offset: i64, b: Option<Obj>, b_offset: i64, length: i32, shift: i32| {
                let bytes = usize::try_from(length).ok().filter(|&length| length > 0)? << shift;
                // SAFETY: the Java caller vouches for both ranges, as it does to `Unsafe`.
                let memory = |base, offset| unsafe { std::slice::from_raw_parts(address::<u8>(base, offset), bytes) };
                // Without a mismatch, the answer is the complement of how many elements are left to compare.
                mismatch(memory(a, a_offset), memory(b, b_offset)).map_or(!0, |index| (index >> shift) as i32)
            }),
        )
        .leaf(
            "vectorizedHashCode",
            leaf!(
                |_, array: Obj, start: i32, length: i32, initial: i32, code: u8| match Kind::from_array_type(code)? {
                    Kind::Boolean => hash(initial, part::<u8>(array, start, length)?),
                    Kind::Byte => hash(initial, part::<i8>(array, start, length)?),
                    Kind::Char => hash(initial, part::<u16>(array, start, length)?),
                    Kind::Short => hash(initial, part::<i16>(array, start, length)?),
                    Kind::Int => hash(initial, part::<i32>(array, start, length)?),
                    _ => return None,
                }
            ),
        );
}

/// `31 * hash + item` for each item. Each lane hashes every `LANES`th item, so that the lanes are independent.
#[inline(always)]
fn hash<T: Copy + Into<i32>>(initial: i32, items: &[T]) -> i32 {
    const LANES: usize = 32;
    const WEIGHTS: [i32; LANES + 1] = {
        let (mut weights, mut lane) = ([1_i32; LANES + 1], LANES);
        while lane > 0 {
            weights[lane - 1] = weights[lane].wrapping_mul(31);
            lane -= 1;
        }
        weights
    };
    let (blocks, tail) = items.as_chunks::<LANES>();
    let mut hash = initial;
    if !blocks.is_empty() {
        let mut lanes = [0_i32; LANES];
        for block in blocks {
            hash = hash.wrapping_mul(WEIGHTS[0]);
            lanes = std::array::from_fn(|lane| lanes[lane].wrapping_mul(WEIGHTS[0]).wrapping_add(block[lane].into()));
        }
        hash = lanes
            .iter()
            .zip(&WEIGHTS[1..])
            .fold(hash, |sum, (lane, &weight)| sum.wrapping_add(lane.wrapping_mul(weight)));
    }
    let terms =
        tail.iter().zip(&WEIGHTS[LANES + 1 - tail.len()..]).map(|(&item, &weight)| item.into().wrapping_mul(weight));
    terms.fold(hash.wrapping_mul(WEIGHTS[LANES - tail.len()]), i32::wrapping_add)
}

#[cfg(test)]
mod tests {
    #[test]
    fn hashes_as_java_does() {
        assert_eq!(super::hash(0, b"The quick brown fox jumps over the lazy dog"), -609428141);
    }
}
