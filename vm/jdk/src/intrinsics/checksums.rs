//! CRC-32, CRC-32C and Adler-32.

use crate::binding::FromWord;
use crate::intrinsics::{part, span};
use crate::prelude::*;

pub fn register(natives: &mut Natives) {
    natives
        .class("java/util/zip/CRC32")
        .leaf("update(II)", leaf!(|_, sum: i32, byte: u8| crc32(sum, &[byte])))
        .leaf(
            "updateBytes0",
            leaf!(|_, sum: i32, bytes: Obj, from: i32, length: i32| crc32(sum, part(bytes, from, length)?)),
        )
        .leaf(
            "updateByteBuffer0",
            leaf!(|_, sum: i32, at: Buffer, from: i32, length: i32| crc32(sum, at.part(from, length)?)),
        );
    natives
        .class("java/util/zip/CRC32C")
        .leaf(
            "updateBytes",
            leaf!(|_, sum: i32, bytes: Obj, from: i32, end: i32| crc32c(sum, part(bytes, from, end - from)?)),
        )
        .leaf(
            "updateDirectByteBuffer",
            leaf!(|_, sum: i32, at: Buffer, from: i32, end: i32| crc32c(sum, at.part(from, end - from)?)),
        );
    natives
        .class("java/util/zip/Adler32")
        .leaf(
            "updateBytes",
            leaf!(|_, sum: i32, bytes: Obj, from: i32, length: i32| adler32(sum, part(bytes, from, length)?)),
        )
        .leaf(
            "updateByteBuffer",
            leaf!(|_, sum: i32, at: Buffer, from: i32, length: i32| adler32(sum, at.part(from, length)?)),
        );
}

/// The address of a direct buffer.
struct Buffer(usize);

impl FromWord for Buffer {
    unsafe fn from_word(word: u64) -> Option<Self> {
        Some(Buffer(word as usize))
    }
}

impl Buffer {
    fn part(&self, from: i32, length: i32) -> Option<&[u8]> {
        let range = span(from, length)?;
        if range.is_empty() {
            return Some(&[]);
        }
        // SAFETY: the Java caller has taken the range from the buffer's position and limit.
        Some(unsafe { std::slice::from_raw_parts((self.0 + range.start) as *const u8, range.len()) })
    }
}

fn crc32(crc: i32, bytes: &[u8]) -> i32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(crc.cast_unsigned());
    hasher.update(bytes);
    hasher.finalize().cast_signed()
}

/// The class keeps the complement of the checksum.
fn crc32c(complement: i32, bytes: &[u8]) -> i32 {
    !crc32c::crc32c_append(!complement.cast_unsigned(), bytes).cast_signed()
}

fn adler32(sum: i32, bytes: &[u8]) -> i32 {
    zlib_rs::adler32::adler32(sum.cast_unsigned(), bytes).cast_signed()
}
