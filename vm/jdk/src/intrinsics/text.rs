//! The loops behind `String` and its encoders.

use cortado_runtime::objects::Primitive;
use memchr::memmem;

use crate::intrinsics::{lane_mask, mismatch, part, parts, run_length};
use crate::prelude::*;

pub fn register(natives: &mut Natives) {
    let inflate = leaf!(|_, source: Obj, from: i32, target: Obj, to: i32, length: i32| {
        let (bytes, units) = parts::<u8, u16>((source, from), (target, to), length)?;
        units.iter_mut().zip(bytes).for_each(|(unit, &byte)| *unit = byte.into());
    });
    natives
        .class("java/lang/StringLatin1")
        .leaf("inflate([BI[CII)", inflate)
        .leaf("inflate([BI[BII)", inflate)
        .leaf("compareTo([B[B)", leaf!(|_, a: Obj, b: Obj| compare::<u8>(a, b)))
        .leaf(
            "indexOfChar",
            leaf!(|_, text: Obj, wanted: i32, from: i32, end: i32| {
                let text = part(text, from, end.checked_sub(from)?)?;
                index_from(from, u8::try_from(wanted).ok().and_then(|wanted| memchr::memchr(wanted, text)))
            }),
        )
        .leaf(
            "indexOf([B[B)",
            leaf!(|_, text: Obj, wanted: Obj| index_from(0, find_bytes(text.elements(), wanted.elements()))),
        )
        .leaf(
            "indexOf([BI[BII)",
            leaf!(|_, text: Obj, end: i32, wanted: Obj, length: i32, from: i32| {
                index_from(from, find_bytes(part(text, from, end.checked_sub(from)?)?, pattern(wanted, length)?))
            }),
        );
    // Releases differ in what they return for text that does not fit, so that is left to them.
    let compress = leaf!(|_, source: Obj, from: i32, target: Obj, to: i32, length: i32| {
        Some(narrow(parts((source, from), (target, to), length)?, 0xff)).filter(|&done| done == length)?
    });
    natives
        .class("java/lang/StringUTF16")
        .leaf("compress([CI[BII)", compress)
        .leaf("compress([BI[BII)", compress)
        .leaf("compareTo([B[B)", leaf!(|_, a: Obj, b: Obj| compare::<u16>(a, b)))
        .leaf(
            "indexOf([B[B)",
            leaf!(|_, text: Obj, wanted: Obj| index_from(0, find::<u16, u16>(text.elements(), wanted.elements()))),
        )
        .leaf(
            "indexOfLatin1([B[B)",
            leaf!(|_, text: Obj, wanted: Obj| index_from(0, find::<u16, u8>(text.elements(), wanted.elements()))),
        )
        .leaf(
            "indexOf([BI[BII)",
            leaf!(|_, text: Obj, end: i32, wanted: Obj, length: i32, from: i32| {
                index_from(from, find::<u16, u16>(part(text, from, end.checked_sub(from)?)?, pattern(wanted, length)?))
            }),
        )
        .leaf(
            "indexOfLatin1([BI[BII)",
            leaf!(|_, text: Obj, end: i32, wanted: Obj, length: i32, from: i32| {
                index_from(from, find::<u16, u8>(part(text, from, end.checked_sub(from)?)?, pattern(wanted, length)?))
            }),
        )
        .leaf(
            "getChars([BII[CI)",
            leaf!(|_, source: Obj, from: i32, end: i32, target: Obj, to: i32| {
                let (source, target) = parts::<u16, u16>((source, from), (target, to), end.checked_sub(from)?)?;
                target.copy_from_slice(source);
            }),
        )
        .leaf(
            "indexOfChar",
            leaf!(|_, text: Obj, wanted: i32, from: i32, end: i32| {
                let (text, wanted) = (part::<u16>(text, from, end.checked_sub(from)?)?, u16::try_from(wanted).ok()?);
                index_from(from, Some(run_length(text, |unit| unit == wanted)).filter(|&index| index < text.len()))
            }),
        );
    natives
        .class("java/lang/StringCoding")
        .leaf(
            "hasNegatives",
            leaf!(|_, bytes: Obj, from: i32, length: i32| !part::<u8>(bytes, from, length)?.is_ascii()),
        )
        .leaf(
            "countPositives",
            leaf!(
                |_, bytes: Obj, from: i32, length: i32| run_length(part::<i8>(bytes, from, length)?, i8::is_negative)
                    as i32
            ),
        )
        .leaf(
            "implEncodeISOArray",
            leaf!(|_, source: Obj, from: i32, target: Obj, to: i32, length: i32| {
                narrow(parts((source, from), (target, to), length)?, 0xff)
            }),
        )
        .leaf(
            "implEncodeAsciiArray",
            leaf!(|_, source: Obj, from: i32, target: Obj, to: i32, length: i32| {
                narrow(parts((source, from), (target, to), length)?, 0x7f)
            }),
        );
}

fn index_from(start: i32, found: Option<usize>) -> i32 {
    found.map_or(-1, |index| start + index as i32)
}

/// What releases make of an empty one is left to them.
#[inline(always)]
fn pattern<T: Primitive>(array: Obj<'_>, length: i32) -> Option<&[T]> {
    part(array, 0, length).filter(|wanted| !wanted.is_empty())
}

#[inline(always)]
fn find_bytes(text: &[u8], wanted: &[u8]) -> Option<usize> {
    /// From here on it pays to prepare a searcher, whose time is linear at worst.
    const LONG_TEXT: usize = 256;
    if text.len() >= LONG_TEXT { memmem::find(text, wanted) } else { find(text, wanted) }
}

/// Looks closely only where both ends of the pattern fit, and finds those places for a block at a time.
#[inline(always)]
fn find<T: Copy + Eq, W: Copy + Into<T>>(text: &[T], wanted: &[W]) -> Option<usize> {
    const BLOCK: usize = 16;
    let Some((&first, &last)) = wanted.first().zip(wanted.last()) else { return Some(0) };
    let (lasts, ends_fit) = (text.get(wanted.len() - 1..)?, |a: T, b: T| (a == first.into()) & (b == last.into()));
    let matches = |at: usize| text[at..].iter().zip(wanted).all(|(&a, &b)| a == b.into());
    let Some(last_block) = lasts.len().checked_sub(BLOCK) else {
        return (0..lasts.len()).find(|&at| ends_fit(text[at], lasts[at]) && matches(at));
    };
    let mut start = 0;
    loop {
        let (a, b) = (text[start..].first_chunk::<BLOCK>()?, lasts[start..].first_chunk::<BLOCK>()?);
        let mut places = lane_mask(|at| ends_fit(a[at], b[at]));
        while places != 0 {
            let at = start + places.trailing_zeros() as usize;
            if matches(at) {
                return Some(at);
            }
            places &= places - 1;
        }
        // The last block may overlap the one before it.
        start = (start < last_block).then(|| last_block.min(start + BLOCK))?;
    }
}

/// Copies units up to the first that is above `highest`, and says how many that was.
#[inline(always)]
fn narrow((units, bytes): (&[u16], &mut [u8]), highest: u16) -> i32 {
    let count = run_length(units, |unit| unit > highest);
    bytes.iter_mut().zip(&units[..count]).for_each(|(byte, &unit)| *byte = unit as u8);
    count as i32
}

#[inline(always)]
fn compare<T: Primitive + Into<i32>>(a: Obj<'_>, b: Obj<'_>) -> i32 {
    let (first, second) = (a.elements::<T>(), b.elements::<T>());
    match mismatch(a.elements(), b.elements()).map(|byte| byte / size_of::<T>()) {
        Some(index) => first[index].into() - second[index].into(),
        None => first.len() as i32 - second.len() as i32,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_search_finds_the_first_match() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let lengths = [random.usize(..70), random.usize(1..7)];
            let [text, wanted] = lengths.map(|length| Vec::from_iter((0..length).map(|_| random.u8(..2))));
            assert_eq!(super::find(&text, &wanted), text.windows(wanted.len()).position(|window| window == wanted));
        }
    }
}
