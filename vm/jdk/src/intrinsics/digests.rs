//! Message digests and checksums.

use cortado_runtime::KnownField;

use crate::intrinsics::part;
use crate::prelude::*;

known_fields! {
    "sun/security/provider/SHA" { SHA1_STATE = "state" }
    "sun/security/provider/SHA2" { SHA256_STATE = "state" }
    "sun/security/provider/SHA5" { SHA512_STATE = "state" }
}

pub fn register(natives: &mut Natives) {
    natives.class("sun/security/provider/SHA").leaf(
        "implCompress0",
        leaf!(|_, this: Obj, bytes: Obj, start: i32| absorb(
            this,
            &SHA1_STATE,
            bytes,
            start,
            sha1::block_api::compress
        )?),
    );
    natives.class("sun/security/provider/SHA2").leaf(
        "implCompress0",
        leaf!(|_, this: Obj, bytes: Obj, start: i32| absorb(
            this,
            &SHA256_STATE,
            bytes,
            start,
            sha2::block_api::compress256
        )?),
    );
    natives.class("sun/security/provider/SHA5").leaf(
        "implCompress0",
        leaf!(|_, this: Obj, bytes: Obj, start: i32| absorb(
            this,
            &SHA512_STATE,
            bytes,
            start,
            sha2::block_api::compress512
        )?),
    );
    natives
        .class("java/util/zip/CRC32")
        .leaf("update(II)", leaf!(|_, crc: i32, byte: u8| crc32(crc, &[byte])))
        .leaf(
            "updateBytes0",
            leaf!(|_, crc: i32, bytes: Obj, start: i32, length: i32| crc32(crc, part(bytes, start, length)?)),
        )
        .leaf(
            "updateByteBuffer0",
            leaf!(|_, crc: i32, address: i64, start: i32, length: i32| {
                // SAFETY: the Java caller has taken the range from a direct buffer.
                crc32(crc, unsafe {
                    std::slice::from_raw_parts((address + i64::from(start)) as *const u8, length as usize)
                })
            }),
        );
}

/// Mixes one block into the array of unsigned words that `state` names.
#[inline]
fn absorb<Word, const WORDS: usize, const BLOCK: usize>(
    digest: Obj<'_>,
    state: &KnownField,
    bytes: Obj<'_>,
    start: i32,
    compress: impl Fn(&mut [Word; WORDS], &[[u8; BLOCK]]),
) -> Option<()> {
    let block = part::<u8>(bytes, start, BLOCK as i32)?.as_chunks().0;
    // SAFETY: the state is not the input, and any bits make a word.
    let (_, words, _) = unsafe { digest.object(state.offset())?.elements_mut::<u8>().align_to_mut::<Word>() };
    words.first_chunk_mut().map(|words| compress(words, block))
}

fn crc32(crc: i32, bytes: &[u8]) -> i32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(crc.cast_unsigned());
    hasher.update(bytes);
    hasher.finalize().cast_signed()
}
