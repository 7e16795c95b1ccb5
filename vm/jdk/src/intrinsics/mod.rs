//! Leaves for methods that the JDK marks `@IntrinsicCandidate`.
//!
//! Each gives exactly the method's result, and declines whatever the method would answer with an exception.

mod arrays;
mod base64;
mod big_integer;
mod bits;
mod checksums;
mod ciphers;
mod digests;
mod math;
mod sorting;
mod text;

use std::ops::Range;

use cortado_runtime::objects::Primitive;

use crate::prelude::*;

pub fn register(natives: &mut Natives) {
    arrays::register(natives);
    base64::register(natives);
    big_integer::register(natives);
    bits::register(natives);
    checksums::register(natives);
    ciphers::register(natives);
    digests::register(natives);
    math::register(natives);
    sorting::register(natives);
    text::register(natives);
}

#[inline]
fn span(start: i32, length: i32) -> Option<Range<usize>> {
    let start = usize::try_from(start).ok()?;
    Some(start..start + usize::try_from(length).ok()?)
}

/// Part of a primitive array viewed as `T`s, if it is within bounds.
#[inline]
fn part<T: Primitive>(array: Obj<'_>, start: i32, length: i32) -> Option<&[T]> {
    array.elements().get(span(start, length)?)
}

/// A part of one array to read, and a part of another to write.
#[inline]
fn parts<'t, S: Primitive, T: Primitive>(
    (source, source_start): (Obj<'t>, i32),
    (target, target_start): (Obj<'t>, i32),
    length: i32,
) -> Option<(&'t [S], &'t mut [T])> {
    // SAFETY: the arrays are distinct, and a leaf takes no other slice of the target.
    let whole = (source != target).then(|| unsafe { target.elements_mut() })?;
    Some((part(source, source_start, length)?, whole.get_mut(span(target_start, length)?)?))
}

/// How many items come before the first that `stops`. Whole blocks are tested without a branch, and so as vectors.
#[inline(always)]
fn run_length<T: Copy>(items: &[T], stops: impl Fn(T) -> bool) -> usize {
    const BLOCK: usize = 32;
    let passes = |block: &&[T; BLOCK]| !block.iter().fold(false, |any, &item| any | stops(item));
    let skipped = items.as_chunks().0.iter().take_while(passes).count() * BLOCK;
    skipped + items[skipped..].iter().take_while(|&&item| !stops(item)).count()
}

/// A bit for each of sixteen lanes that passes a test. Written so, the test becomes vector instructions.
#[inline(always)]
fn lane_mask(test: impl Fn(usize) -> bool) -> u16 {
    use std::arch::x86_64::{_mm_loadu_si128, _mm_movemask_epi8};
    let mut bytes = [0i8; 16];
    for (lane, byte) in bytes.iter_mut().enumerate() {
        *byte = -i8::from(test(lane));
    }
    // SAFETY: the array fills a vector, and every x86-64 processor has these instructions.
    unsafe { _mm_movemask_epi8(_mm_loadu_si128(bytes.as_ptr().cast())) as u16 }
}

/// The first index at which two runs of bytes differ, within the shorter.
#[inline(always)]
fn mismatch(a: &[u8], b: &[u8]) -> Option<usize> {
    const BLOCK: usize = 32;
    const WORD: usize = 8;
    let blocks = a.as_chunks::<BLOCK>().0.iter().zip(b.as_chunks::<BLOCK>().0);
    let mut at = blocks.take_while(|(a, b)| a == b).count() * BLOCK;
    while let (Some(&x), Some(&y)) = (a[at..].first_chunk::<WORD>(), b[at..].first_chunk()) {
        match u64::from_le_bytes(x) ^ u64::from_le_bytes(y) {
            0 => at += WORD,
            difference => return Some(at + difference.trailing_zeros() as usize / 8),
        }
    }
    a[at..].iter().zip(&b[at..]).position(|(a, b)| a != b).map(|index| at + index)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn searches_agree_with_plain_loops() {
        for length in 0..100 {
            for changed in 0..=length {
                let mut bytes = vec![0u8; length + 1];
                bytes[changed] = 1;
                assert_eq!(mismatch(&vec![0; length], &bytes), (changed < length).then_some(changed));
                assert_eq!(run_length(&bytes[..length], |byte| byte != 0), changed);
            }
        }
    }
}
