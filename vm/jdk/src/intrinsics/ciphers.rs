//! AES and its modes, GHASH, ChaCha20 and Poly1305.

use cortado_ciphers::{Block, Mode, aes, chacha20, ghash, poly1305};
use cortado_runtime::KnownField;

use crate::intrinsics::{part, span};
use crate::prelude::*;

known_fields! {
    "com/sun/crypto/provider/AESCrypt" { KEY = "lastKey" }
    "com/sun/crypto/provider/FeedbackCipher" { CIPHER = "embeddedCipher" }
    "com/sun/crypto/provider/CipherBlockChaining" { CHAIN = "r" }
    "com/sun/crypto/provider/CounterMode" { COUNTER = "counter", KEY_STREAM = "encryptedCounter", USED = "used" }
}

const BLOCK: usize = size_of::<Block>();

pub fn register(natives: &mut Natives) {
    natives
        .class("com/sun/crypto/provider/AESCrypt")
        .leaf(
            "implEncryptBlock",
            leaf!(|_, this: Obj, input: Obj, from: i32, output: Obj, to: i32| {
                apply(this, Mode::Encrypt, (input, from), (output, to), BLOCK as i32).map(drop)?
            }),
        )
        .leaf(
            "implDecryptBlock",
            leaf!(|_, this: Obj, input: Obj, from: i32, output: Obj, to: i32| {
                apply(this, Mode::Decrypt, (input, from), (output, to), BLOCK as i32).map(drop)?
            }),
        );
    natives
        .class("com/sun/crypto/provider/ElectronicCodeBook")
        .leaf(
            "implECBEncrypt",
            leaf!(|_, this: Obj, input: Obj, from: i32, length: i32, output: Obj, to: i32| {
                apply(field(this, &CIPHER)?, Mode::Encrypt, (input, from), (output, to), length)?
            }),
        )
        .leaf(
            "implECBDecrypt",
            leaf!(|_, this: Obj, input: Obj, from: i32, length: i32, output: Obj, to: i32| {
                apply(field(this, &CIPHER)?, Mode::Decrypt, (input, from), (output, to), length)?
            }),
        );
    natives
        .class("com/sun/crypto/provider/CipherBlockChaining")
        .leaf(
            "implEncrypt",
            leaf!(|_, this: Obj, input: Obj, from: i32, length: i32, output: Obj, to: i32| {
                let mode = Mode::EncryptChained(state(this, &CHAIN)?);
                apply(field(this, &CIPHER)?, mode, (input, from), (output, to), length)?
            }),
        )
        .leaf(
            "implDecrypt",
            leaf!(|_, this: Obj, input: Obj, from: i32, length: i32, output: Obj, to: i32| {
                let mode = Mode::DecryptChained(state(this, &CHAIN)?);
                apply(field(this, &CIPHER)?, mode, (input, from), (output, to), length)?
            }),
        );
    natives.class("com/sun/crypto/provider/CounterMode").leaf(
        "implCrypt",
        leaf!(|_, this: Obj, input: Obj, from: i32, length: i32, output: Obj, to: i32| {
            count(this, (input, from), (output, to), length)?
        }),
    );
    natives.class("com/sun/crypto/provider/GHASH").leaf(
        "processBlocks([BII[J[J)",
        leaf!(|_, input: Obj, from: i32, blocks: i32, state: Obj, key: Obj| {
            let number = |array: Obj<'_>| {
                let &[high, low] = array.elements::<i64>().first_chunk()?;
                Some(u128::from(high as u64) << 64 | u128::from(low as u64))
            };
            let blocks = part::<u8>(input, from, blocks.checked_mul(BLOCK as i32)?)?.as_chunks().0;
            let hash = ghash(number(key)?, number(state)?, blocks);
            // SAFETY: no other slice of the state is left.
            unsafe { state.elements_mut()[..2].copy_from_slice(&[(hash >> 64) as i64, hash as i64]) };
        }),
    );
    natives.class("com/sun/crypto/provider/ChaCha20Cipher").leaf(
        "implChaCha20Block",
        leaf!(|_, state: Obj, output: Obj| {
            let (state, counter) = (state.elements::<u8>(), part::<i32>(state, 12, 1)?[0].cast_unsigned());
            // The caller takes however many blocks it is given. Many would be wasted on a short message.
            let count = if counter < 8 { 4 } else { 16 };
            counter.checked_add(count as u32)?;
            // SAFETY: the state is an array of another type.
            let blocks = unsafe { output.elements_mut() }.as_chunks_mut().0.get_mut(..count)?;
            chacha20(state[16..].first_chunk()?, state[52..].first_chunk()?, counter, blocks);
            size_of_val(blocks) as i32
        }),
    );
    natives.class("com/sun/crypto/provider/Poly1305").leaf(
        "processMultipleBlocks",
        leaf!(|_, _: Obj, input: Obj, from: i32, length: i32, accumulator: Obj, key: Obj| {
            let (blocks, key) = (part::<u8>(input, from, length)?.as_chunks().0, *key.elements().first_chunk()?);
            // SAFETY: the key has been copied, and the input is an array of another type.
            poly1305(unsafe { accumulator.elements_mut() }.first_chunk_mut()?, &key, blocks);
        }),
    );
}

fn field<'t>(object: Obj<'t>, field: &KnownField) -> Option<Obj<'t>> {
    object.object(field.try_offset()?)
}

fn state<'t>(mode: Obj<'t>, name: &KnownField) -> Option<&'t mut Block> {
    // SAFETY: the array is private to the mode, and each leaf asks for it once.
    unsafe { field(mode, name)?.elements_mut() }.try_into().ok()
}

/// The modes serve other ciphers too.
fn key_of(cipher: Obj<'_>) -> Option<&[u8]> {
    (&*cipher.class().name == "com/sun/crypto/provider/AESCrypt").then(|| field(cipher, &KEY))?.map(Obj::elements)
}

/// Copies the input to the output, to be worked on in place. Declines a partial overlap, where the order would matter.
fn copied<'t>((input, from): (Obj<'t>, i32), (output, to): (Obj<'t>, i32), length: i32) -> Option<&'t mut [u8]> {
    // SAFETY: the input is borrowed only if it is another array.
    let (bytes, target) = (unsafe { output.elements_mut::<u8>() }, span(to, length)?);
    if input != output {
        bytes.get_mut(target.clone())?.copy_from_slice(part(input, from, length)?);
    } else if from != to {
        let [source, target] = bytes.get_disjoint_mut([span(from, length)?, target.clone()]).ok()?;
        target.copy_from_slice(source);
    }
    bytes.get_mut(target)
}

fn apply(cipher: Obj<'_>, mode: Mode<'_>, input: (Obj<'_>, i32), output: (Obj<'_>, i32), length: i32) -> Option<i32> {
    let key = key_of(cipher).filter(|_| length % BLOCK as i32 == 0)?;
    aes(key, mode, copied(input, output, length)?.as_chunks_mut().0);
    Some(length)
}

/// Counter mode, which keeps the unused part of a block for the next call.
fn count(this: Obj<'_>, input: (Obj<'_>, i32), output: (Obj<'_>, i32), length: i32) -> Option<i32> {
    let (key, counter, stream) = (key_of(field(this, &CIPHER)?)?, state(this, &COUNTER)?, state(this, &KEY_STREAM)?);
    let left_over = stream.get(this.get::<i32>(USED.try_offset()?) as usize..)?;
    let bytes = copied(input, output, length)?;
    let mix = |bytes: &mut [u8], stream: &[u8]| bytes.iter_mut().zip(stream).for_each(|(byte, key)| *byte ^= key);

    let (head, rest) = bytes.split_at_mut(left_over.len().min(bytes.len()));
    mix(head, left_over);
    let mut used = BLOCK - left_over.len() + head.len();
    let (blocks, tail) = rest.as_chunks_mut();
    aes(key, Mode::Count(counter), blocks);
    if !tail.is_empty() {
        stream.fill(0);
        aes(key, Mode::Count(counter), std::slice::from_mut(stream));
        mix(tail, stream);
        used = tail.len();
    }
    this.set(USED.offset(), used as i32);
    Some(length)
}
