//! AES in its usual modes.

use std::cell::RefCell;

use aes::cipher::consts::U16;
use aes::cipher::{
    Array, BlockCipherDecrypt, BlockCipherEncrypt, BlockModeDecrypt, BlockModeEncrypt, InnerIvInit, IvState, KeyInit,
};
use aes::{Aes128, Aes192, Aes256};

use crate::Block;
#[cfg(target_arch = "x86_64")]
use crate::counter::RoundKeys;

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
            Mode::Count(counter) if blocks.len() <= FEW_BLOCKS => count::<FEW_BLOCKS>(self, counter, blocks),
            Mode::Count(counter) => count::<MANY_BLOCKS>(self, counter, blocks),
        }
    }
}

const FEW_BLOCKS: usize = 8;
/// A multiple of how many blocks the widest instructions take at once.
const MANY_BLOCKS: usize = 192;

/// Makes the key stream `N` blocks at a time, with a simple loop for each step.
fn count<const N: usize>(
    cipher: &impl BlockCipherEncrypt<BlockSize = U16>,
    counter: &mut Block,
    blocks: &mut [Array<u8, U16>],
) {
    let (mut next, mut buffer) = (u128::from_be_bytes(*counter), [Block::default(); N]);
    for blocks in blocks.chunks_mut(N) {
        let stream = &mut buffer[..blocks.len()];
        for block in stream.iter_mut() {
            (*block, next) = (next.to_be_bytes(), next.wrapping_add(1));
        }
        cipher.encrypt_blocks(Array::cast_slice_from_core_mut(stream));
        let bytes = Array::slice_as_flattened_mut(blocks);
        bytes.iter_mut().zip(stream.as_flattened()).for_each(|(byte, key)| *byte ^= key);
    }
    *counter = next.to_be_bytes();
}

struct Expanded {
    key: Vec<u8>,
    cipher: Box<dyn Aes>,
    #[cfg(target_arch = "x86_64")]
    round_keys: std::cell::OnceCell<Option<RoundKeys>>,
}

/// Runs AES. The key must have 16, 24 or 32 bytes.
pub fn aes(key: &[u8], mut mode: Mode<'_>, blocks: &mut [Block]) {
    thread_local! {
        /// Expanding a key costs as much as many blocks do.
        static LAST: RefCell<Option<Expanded>> = const { RefCell::new(None) };
    }
    fn expand<C: Aes + KeyInit + 'static>(key: &[u8]) -> Expanded {
        Expanded {
            key: key.into(),
            cipher: Box::new(C::new_from_slice(key).expect("a key of a valid length")),
            #[cfg(target_arch = "x86_64")]
            round_keys: Default::default(),
        }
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
        #[cfg(target_arch = "x86_64")]
        if let Mode::Count(counter) = &mut mode
            && let Some(keys) = expanded.round_keys.get_or_init(|| RoundKeys::new(key))
            && keys.count(counter, blocks).is_some()
        {
            return;
        }
        expanded.cipher.apply(mode, Array::cast_slice_from_core_mut(blocks));
    });
}

#[cfg(test)]
mod tests {
    use super::{Mode, aes};

    #[test]
    fn counter_mode_encrypts_the_counters() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in 0..210 {
            let key = Vec::from_iter((0..16 + 8 * (length % 3)).map(|_| random.u8(..)));
            let first = if length % 5 == 0 { u128::MAX - random.u128(..200) } else { random.u128(..) };
            let mut stream = Vec::from_iter((0..length).map(|step| first.wrapping_add(step).to_be_bytes()));
            aes(&key, Mode::Encrypt, &mut stream);
            let (mut counter, mut blocks) = (first.to_be_bytes(), vec![[0xff; 16]; stream.len()]);
            aes(&key, Mode::Count(&mut counter), &mut blocks);
            assert!(blocks.as_flattened().iter().zip(stream.as_flattened()).all(|(a, b)| *a == !b));
            assert_eq!(counter, first.wrapping_add(length).to_be_bytes());
        }
    }
}
