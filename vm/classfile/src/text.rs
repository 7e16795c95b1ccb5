//! Modified UTF-8 (JVMS 4.4.7), UTF-16 and Rust strings.
//!
//! A `str` cannot hold a lone surrogate, so the unit `S` stands as the private-use character
//! `U+10F800 + (S - 0xD800)`. A pair that would itself land in that range stands as two such characters,
//! which makes the mapping reversible for every Java string.

use std::borrow::Cow;

const FIRST_SURROGATE: u32 = 0xD800;
const FIRST_STAND_IN: u32 = 0x10_F800;

/// Decodes modified UTF-8, or gives `None` if it is malformed.
pub fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    decode_with(bytes, false)
}

/// Like [`decode`]. Class files before version 48 may spend more bytes on a character than it needs.
pub(crate) fn decode_with(bytes: &[u8], allow_overlong: bool) -> Option<Cow<'_, str>> {
    if is_common_subset(bytes)
        && let Ok(text) = str::from_utf8(bytes)
    {
        return Some(Cow::Borrowed(text));
    }
    let mut units = Vec::with_capacity(bytes.len());
    let mut rest = bytes;
    while !rest.is_empty() {
        let (unit, length) = next_unit(rest)?;
        if length > encoded_length(unit) && !allow_overlong {
            return None;
        }
        units.push(unit);
        rest = &rest[length..];
    }
    Some(Cow::Owned(from_utf16(&units)))
}

/// Encodes as modified UTF-8.
pub fn encode(text: &str) -> Cow<'_, [u8]> {
    if is_common_subset(text.as_bytes()) {
        Cow::Borrowed(text.as_bytes())
    } else {
        Cow::Owned(encode_utf16(&to_utf16(text)))
    }
}

/// The Java string that `text` stands for.
pub fn to_utf16(text: &str) -> Vec<u16> {
    let mut units = Vec::with_capacity(text.len());
    for character in text.chars() {
        match u32::from(character).checked_sub(FIRST_STAND_IN) {
            Some(offset) => units.push((FIRST_SURROGATE + offset) as u16),
            None => units.extend_from_slice(character.encode_utf16(&mut [0; 2])),
        }
    }
    units
}

/// The text that stands for a Java string.
pub fn from_utf16(units: &[u16]) -> String {
    let stand_in = |unit: u16| char::from_u32(FIRST_STAND_IN + u32::from(unit) - FIRST_SURROGATE);
    let mut text = String::with_capacity(units.len());
    for decoded in char::decode_utf16(units.iter().copied()) {
        match decoded {
            Ok(character) if u32::from(character) < FIRST_STAND_IN => text.push(character),
            Ok(character) => text.extend(character.encode_utf16(&mut [0; 2]).iter().filter_map(|&unit| stand_in(unit))),
            Err(error) => text.extend(stand_in(error.unpaired_surrogate())),
        }
    }
    text
}

/// Decodes modified UTF-8 to UTF-16. A byte that starts no sequence is taken as Latin-1.
pub fn decode_utf16(bytes: &[u8]) -> Vec<u16> {
    let mut units = Vec::with_capacity(bytes.len());
    let mut rest = bytes;
    while let Some(&first) = rest.first() {
        let (unit, length) = next_unit(rest).unwrap_or((first.into(), 1));
        units.push(unit);
        rest = &rest[length..];
    }
    units
}

/// Encodes UTF-16 as modified UTF-8.
pub fn encode_utf16(units: &[u16]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(units.len());
    let tail = |bits: u16| 0x80 | (bits & 0x3F) as u8;
    for &unit in units {
        match encoded_length(unit) {
            1 => bytes.push(unit as u8),
            2 => bytes.extend([0xC0 | (unit >> 6) as u8, tail(unit)]),
            _ => bytes.extend([0xE0 | (unit >> 12) as u8, tail(unit >> 6), tail(unit)]),
        }
    }
    bytes
}

/// Whether every byte is in `1..=0x7F`. Written without early exit so that it compiles to vector code.
pub(crate) fn is_plain_ascii(bytes: &[u8]) -> bool {
    bytes.iter().fold(0, |seen, &byte| seen | byte | byte.wrapping_sub(1)) < 0x80
}

/// UTF-8 and modified UTF-8 agree on text without NUL and without four-byte sequences.
fn is_common_subset(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte != 0 && byte < 0xF0)
}

fn encoded_length(unit: u16) -> usize {
    match unit {
        1..=0x7F => 1,
        0 | 0x80..=0x7FF => 2,
        _ => 3,
    }
}

fn next_unit(bytes: &[u8]) -> Option<(u16, usize)> {
    let low = |byte: u8, bits: u32| u16::from(byte) & ((1 << bits) - 1);
    match *bytes {
        [a @ 1..=0x7F, ..] => Some((a.into(), 1)),
        [a @ 0xC0..=0xDF, b @ 0x80..=0xBF, ..] => Some((low(a, 5) << 6 | low(b, 6), 2)),
        [a @ 0xE0..=0xEF, b @ 0x80..=0xBF, c @ 0x80..=0xBF, ..] => {
            Some((low(a, 4) << 12 | low(b, 6) << 6 | low(c, 6), 3))
        }
        _ => None,
    }
}
