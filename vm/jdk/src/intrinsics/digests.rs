//! Message digests.

use cortado_runtime::KnownField;

use crate::intrinsics::part;
use crate::prelude::*;

known_fields! {
    "sun/security/provider/MD5" { MD5_STATE = "state" }
    "sun/security/provider/SHA" { SHA1_STATE = "state" }
    "sun/security/provider/SHA2" { SHA256_STATE = "state" }
    "sun/security/provider/SHA5" { SHA512_STATE = "state" }
}

pub fn register(natives: &mut Natives) {
    let one_block = leaf!(|_, this: Obj, bytes: Obj, start: i32| absorb(this, bytes, start, start).map(drop)?);
    for class in [
        "sun/security/provider/MD5",
        "sun/security/provider/SHA",
        "sun/security/provider/SHA2",
        "sun/security/provider/SHA5",
    ] {
        natives.class(class).leaf("implCompress0", one_block);
    }
    natives.class("sun/security/provider/DigestBase").leaf(
        "implCompressMultiBlock0",
        leaf!(|_, this: Obj, bytes: Obj, start: i32, last: i32| absorb(this, bytes, start, last)?),
    );
}

/// Mixes in the blocks that start from `start` up to `last`, and says where they end.
fn absorb(digest: Obj<'_>, bytes: Obj<'_>, start: i32, last: i32) -> Option<i32> {
    let input = Input { digest, bytes, start, last };
    let family = std::iter::successors(Some(digest.class()), |class| class.superclass);
    family.filter_map(|class| class.name.strip_prefix("sun/security/provider/")).find_map(|name| match name {
        "MD5" => input.mix(&MD5_STATE, md5::block_api::compress),
        "SHA" => input.mix(&SHA1_STATE, sha1::block_api::compress),
        "SHA2" => input.mix(&SHA256_STATE, sha2::block_api::compress256),
        "SHA5" => input.mix(&SHA512_STATE, sha2::block_api::compress512),
        _ => None,
    })
}

struct Input<'t> {
    digest: Obj<'t>,
    bytes: Obj<'t>,
    start: i32,
    last: i32,
}

impl Input<'_> {
    /// `state` names an array of unsigned words.
    fn mix<Word, const WORDS: usize, const BLOCK: usize>(
        &self,
        state: &KnownField,
        compress: fn(&mut [Word; WORDS], &[[u8; BLOCK]]),
    ) -> Option<i32> {
        let blocks = part::<u8>(self.bytes, self.start, self.last - self.start + BLOCK as i32)?.as_chunks().0;
        // SAFETY: the state is not the input, and any bits make a word.
        let (_, words, _) = unsafe { self.digest.object(state.try_offset()?)?.elements_mut::<u8>().align_to_mut() };
        compress(words.first_chunk_mut()?, blocks);
        Some(self.start + size_of_val(blocks) as i32)
    }
}
