//! AES, GHASH, ChaCha20 and Poly1305, over whole blocks and in place, and RSA's multiplication. Knows no VM.
//!
//! A crate of its own, because each cipher is compiled for several processors and that takes long.

#[cfg(target_arch = "x86_64")]
mod counter;
mod galois;
mod modes;
mod montgomery;
mod poly1305;

use chacha20::cipher::{Array, KeyIvInit, StreamCipherCore};
pub use galois::ghash;
pub use modes::{Mode, aes};
pub use montgomery::montgomery;
pub use poly1305::poly1305;

pub type Block = [u8; 16];

/// Fills `blocks` with ChaCha20's key stream, from block `counter` on. The counter must not overflow.
pub fn chacha20(key: &[u8; 32], nonce: &[u8; 12], counter: u32, blocks: &mut [[u8; 64]]) {
    let mut cipher = chacha20::ChaChaCore::<chacha20::R20, chacha20::variants::Ietf>::new(key.into(), nonce.into());
    cipher.set_block_pos(counter);
    cipher.write_keystream_blocks(Array::cast_slice_from_core_mut(blocks));
}
