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

/// `31 * hash + item` for each item, as a sum of products that the compiler can vectorise.
#[inline(always)]
fn hash<T: Copy + Into<i32>>(mut hash: i32, items: &[T]) -> i32 {
    const BLOCK: usize = 256;
    static WEIGHTS: [i32; BLOCK + 1] = {
        let (mut weights, mut place) = ([1_i32; BLOCK + 1], BLOCK);
        while place > 0 {
            weights[place - 1] = weights[place].wrapping_mul(31);
            place -= 1;
        }
        weights
    };
    for block in items.chunks(BLOCK) {
        let weights = &WEIGHTS[BLOCK - block.len()..];
        hash = hash.wrapping_mul(weights[0]);
        for (&item, &weight) in block.iter().zip(&weights[1..]) {
            hash = hash.wrapping_add(item.into().wrapping_mul(weight));
        }
    }
    hash
}

#[cfg(test)]
mod tests {
    #[test]
    fn hashes_as_java_does() {
        assert_eq!(super::hash(0, b"The quick brown fox jumps over the lazy dog"), -609428141);
        let items = Vec::from_iter(-300..300_i16);
        let expected = items.iter().fold(1_i32, |hash, &item| hash.wrapping_mul(31).wrapping_add(item.into()));
        assert_eq!(super::hash(1, &items), expected);
    }
}
