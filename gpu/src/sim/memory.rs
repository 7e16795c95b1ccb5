//! Memory that knows its bounds, and which of its bytes have been written.
//!
//! An address holds the number of an allocation or variable above an offset, so a stray access never lands in another.

use std::ops::Range;

use super::code::Access;
use crate::{Address, Error, Result};

const GLOBAL_OFFSET_BITS: u32 = 40;

/// Leaves room for the variable's number in a 32-bit address.
const VARIABLE_OFFSET_BITS: u32 = 20;
pub const LARGEST_VARIABLE: u64 = 1 << (VARIABLE_OFFSET_BITS - 1);

/// What a download finds in bytes that were never written.
const GARBAGE: u8 = 0xa5;

pub type Checked<T> = std::result::Result<T, &'static str>;

pub const OUT_OF_BOUNDS: &str = "access out of bounds";

fn join(number: usize, offset_bits: u32) -> u64 {
    (number as u64 + 1) << offset_bits
}

fn split(address: u64, offset_bits: u32) -> (usize, u64) {
    (((address >> offset_bits) as usize).wrapping_sub(1), address & ((1 << offset_bits) - 1))
}

/// The address of a shared or local variable.
pub fn variable_address(number: usize) -> u64 {
    join(number, VARIABLE_OFFSET_BITS)
}

/// The number of the variable that an address lies in, and the offset there.
pub fn variable_at(address: u64) -> (usize, u64) {
    split(address, VARIABLE_OFFSET_BITS)
}

pub struct Storage {
    size: u64,
    /// An aligned access lies within one word.
    words: Vec<[u8; 8]>,
    /// For each word, a bit for each byte.
    written: Vec<u8>,
}

impl Storage {
    pub fn new(size: u64) -> Storage {
        let words = size.div_ceil(8) as usize;
        Storage { size, words: vec![[0; 8]; words], written: vec![0; words] }
    }

    pub fn forget(&mut self) {
        self.written.fill(0);
    }

    /// The word, the shift within it, and the bits in `written`.
    #[inline]
    fn locate(&self, offset: u64, access: &Access) -> Checked<(usize, u64, u8)> {
        let bytes = access.ty.bytes();
        if offset + bytes > self.size {
            return Err(OUT_OF_BOUNDS);
        }
        if offset & (access.alignment - 1) != 0 {
            return Err("misaligned access");
        }
        Ok((offset as usize / 8, offset % 8 * 8, (((1u32 << bytes) - 1) << (offset % 8)) as u8))
    }

    #[inline]
    pub fn load(&self, offset: u64, access: &Access) -> Checked<u64> {
        let (word, shift, bytes) = self.locate(offset, access)?;
        if self.written[word] & bytes != bytes {
            return Err("read of memory that was never written");
        }
        Ok(u64::from_le_bytes(self.words[word]) >> shift & access.ty.mask)
    }

    #[inline]
    pub fn store(&mut self, offset: u64, access: &Access, value: u64) -> Checked<()> {
        let (word, shift, bytes) = self.locate(offset, access)?;
        let (old, mask) = (u64::from_le_bytes(self.words[word]), access.ty.mask << shift);
        self.words[word] = (old & !mask | value << shift & mask).to_le_bytes();
        self.written[word] |= bytes;
        Ok(())
    }

    /// The bytes of `range`, which the caller must fill.
    pub fn overwrite(&mut self, range: Range<usize>) -> &mut [u8] {
        for word in range.start / 8..range.end.div_ceil(8) {
            let (first, end) = (range.start.saturating_sub(word * 8), (range.end - word * 8).min(8));
            self.written[word] |= ((1u32 << end) - (1 << first)) as u8;
        }
        &mut self.words.as_flattened_mut()[range]
    }

    pub fn read(&self, range: Range<usize>, to: &mut [u8]) {
        to.copy_from_slice(&self.words.as_flattened()[range.clone()]);
        for word in (range.start / 8..range.end.div_ceil(8)).filter(|&word| self.written[word] != u8::MAX) {
            let bytes = (word * 8).max(range.start)..(word * 8 + 8).min(range.end);
            bytes
                .filter(|byte| self.written[word] >> (byte % 8) & 1 == 0)
                .for_each(|byte| to[byte - range.start] = GARBAGE);
        }
    }
}

/// The running kernel may use an allocation in one of these ways but not in both: the cache behind `ld.global.nc`
/// does not see stores.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Write,
    NonCoherentRead,
}

struct Allocation {
    storage: Storage,
    is_constant: bool,
    /// With the number of the launch that made it.
    last_use: Option<(u64, Use)>,
}

/// The global and constant spaces.
pub struct Global {
    /// Numbers are not reused, so that a stale address stays invalid.
    allocations: Vec<Option<Box<Allocation>>>,
    pub free: u64,
    /// How many launches there have been.
    pub launches: u64,
}

impl Global {
    pub fn new(size: u64) -> Global {
        Global { allocations: Vec::new(), free: size, launches: 0 }
    }

    pub fn allocate(&mut self, size: u64, is_constant: bool) -> Result<Address> {
        self.free = self.free.checked_sub(size).ok_or(Error::OutOfMemory)?;
        self.allocations.push(Some(Box::new(Allocation { storage: Storage::new(size), is_constant, last_use: None })));
        Ok(Address(join(self.allocations.len() - 1, GLOBAL_OFFSET_BITS)))
    }

    pub fn release(&mut self, address: Address) {
        if let (number, 0) = split(address.0, GLOBAL_OFFSET_BITS)
            && let Some(allocation) = self.allocations.get_mut(number).and_then(Option::take)
        {
            self.free += allocation.storage.size;
        }
    }

    #[inline]
    fn find(&mut self, address: u64) -> Checked<(&mut Allocation, u64)> {
        let (number, offset) = split(address, GLOBAL_OFFSET_BITS);
        Ok((self.allocations.get_mut(number).and_then(Option::as_deref_mut).ok_or(OUT_OF_BOUNDS)?, offset))
    }

    /// What a copy or fill of the host touches.
    pub fn part(&mut self, start: Address, bytes: u64) -> Result<(&mut Storage, Range<usize>)> {
        match self.find(start.0) {
            Ok((Allocation { storage, .. }, offset)) if offset.saturating_add(bytes) <= storage.size => {
                Ok((storage, offset as usize..(offset + bytes) as usize))
            }
            _ => Err(Error::Rejected(format!("{bytes} bytes at {:#x} do not lie in one allocation", start.0))),
        }
    }

    /// Where an access of a kernel goes.
    #[inline]
    pub fn place(&mut self, address: u64, is_constant: bool, purpose: Option<Use>) -> Checked<(&mut Storage, u64)> {
        let now = self.launches;
        let (allocation, offset) = self.find(address)?;
        if allocation.is_constant != is_constant {
            return Err("access to the wrong state space");
        }
        if let Some(purpose) = purpose
            && allocation.last_use.replace((now, purpose)).is_some_and(|(when, other)| when == now && other != purpose)
        {
            return Err("ld.global.nc of a buffer that the kernel writes");
        }
        Ok((&mut allocation.storage, offset))
    }
}
