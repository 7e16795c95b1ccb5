//! AES in its usual modes, GHASH and ChaCha20, over whole blocks and in place. Knows no VM.
//!
//! A crate of its own, because each cipher is compiled for several processors and that takes long.

use std::cell::RefCell;

use aes::cipher::consts::U16;
use aes::cipher::{
    Array, BlockCipherDecrypt, BlockCipherEncrypt, BlockModeDecrypt, BlockModeEncrypt, InnerIvInit, IvState, KeyInit,
    KeyIvInit, StreamCipherCore,
};
use aes::{Aes128, Aes192, Aes256};
use ghash::universal_hash::UniversalHash;

pub type Block = [u8; 16];

/// What to do with the blocks. A mode's block of state is updated for the next call.
pub enum Mode<'a> {
    Encrypt,
    Decrypt,
    EncryptChained(&'a mut Block),
    DecryptChained(&'a mut Block),
    Count(&'a mut Block),
}

trait Aes {
    fn apply(&self, mode: Mode<'_>, blocks: &mut [Array<u8, U16>]);
}

impl<C: BlockCipherEncrypt<BlockSize = U16> + BlockCipherDecrypt> Aes for C {
    fn apply(&self, mode: Mode<'_>, blocks: &mut [Array<u8, U16>]) {
        match mode {
            Mode::Encrypt => self.encrypt_blocks(blocks),
            Mode::Decrypt => self.decrypt_blocks(blocks),
            Mode::EncryptChained(chain) => {
                let mut cipher = cbc::Encryptor::inner_iv_init(self, &(*chain).into());
                cipher.encrypt_blocks(blocks);
                *chain = cipher.iv_state().into();
            }
            Mode::DecryptChained(chain) => {
                let next = blocks.last().map_or(*chain, |last| last.0);
                cbc::Decryptor::inner_iv_init(self, &(*chain).into()).decrypt_blocks(blocks);
                *chain = next;
            }
            Mode::Count(counter) => {
                let mut cipher = ctr::CtrCore::<_, ctr::flavors::Ctr128BE>::inner_iv_init(self, &(*counter).into());
                cipher.apply_keystream_blocks(blocks);
                *counter = u128::from_be_bytes(*counter).wrapping_add(blocks.len() as u128).to_be_bytes();
            }
        }
    }
}

struct Expanded {
    key: Vec<u8>,
    cipher: Box<dyn Aes>,
}

/// Runs AES. The key must have 16, 24 or 32 bytes.
pub fn aes(key: &[u8], mode: Mode<'_>, blocks: &mut [Block]) {
    thread_local! {
        /// Expanding a key costs as much as many blocks do.
        static LAST: RefCell<Option<Expanded>> = const { RefCell::new(None) };
    }
    fn expand<C: Aes + KeyInit + 'static>(key: &[u8]) -> Expanded {
        Expanded { key: key.into(), cipher: Box::new(C::new_from_slice(key).expect("a key of a valid length")) }
    }
    LAST.with_borrow_mut(|last| {
        // In a time that does not tell where the keys differ.
        let difference = |other: &[u8]| key.iter().zip(other).fold(0, |bits, (a, b)| bits | (a ^ b));
        last.take_if(|last| last.key.len() != key.len() || difference(&last.key) != 0);
        let expanded = last.get_or_insert_with(|| match key.len() {
            16 => expand::<Aes128>(key),
            24 => expand::<Aes192>(key),
            _ => expand::<Aes256>(key),
        });
        expanded.cipher.apply(mode, Array::cast_slice_from_core_mut(blocks));
    });
}

/// The state of GHASH after more blocks.
pub fn ghash(key: u128, state: u128, blocks: &[Block]) -> u128 {
    let Some((first, rest)) = blocks.split_first() else { return state };
    // The hash starts from zero, and each block is added to the state before it is multiplied.
    let mut hash = ghash::GHash::new(&key.to_be_bytes().into());
    hash.update(&[(u128::from_be_bytes(*first) ^ state).to_be_bytes().into()]);
    hash.update(Array::cast_slice_from_core(rest));
    u128::from_be_bytes(hash.finalize().into())
}

/// Fills `blocks` with ChaCha20's key stream, from block `counter` on. The counter must not overflow.
pub fn chacha20(key: &[u8; 32], nonce: &[u8; 12], counter: u32, blocks: &mut [[u8; 64]]) {
    let mut cipher = chacha20::ChaChaCore::<chacha20::R20, chacha20::variants::Ietf>::new(key.into(), nonce.into());
    cipher.set_block_pos(counter);
    cipher.write_keystream_blocks(Array::cast_slice_from_core_mut(blocks));
}
