//! Where things are in an object. Offsets are in bytes.
//!
//! ```text
//! header word 0   bits 0..8 lock byte | bits 8..10 age | bits 10..32 class index
//! header word 1   bits 0..31 identity hash, zero until asked for | bit 31 the collector's
//! ```

/// Objects start at multiples of this, and their sizes are too.
pub const ALIGNMENT: usize = 8;
pub const HEADER_BYTES: usize = 8;
pub const CLASS_SHIFT: u32 = 10;
pub const AGE_SHIFT: u32 = 8;
pub const MAX_CLASSES: usize = 1 << (32 - CLASS_SHIFT);
pub const HASH_OFFSET: usize = 4;
pub const HASH_MASK: u32 = i32::MAX as u32;

/// The lock byte of an object that some thread holds. Zero is unlocked.
pub const LOCKED: u8 = 1;
/// Set in the lock byte while threads are parked waiting for the lock. The byte's upper six bits are always zero.
pub const CONTENDED: u8 = 2;

pub const ARRAY_LENGTH: usize = 8;
pub const ARRAY_ELEMENTS: usize = 16;

/// A `u32` in a mirror: the class that it describes.
pub const MIRROR_CLASS: usize = 8;
/// A `u32` in a mirror: its whole size, statics included.
pub const MIRROR_SIZE: usize = 12;
/// A `u32` in a mirror: how many reference slots follow the fields of `java.lang.Class`.
pub const MIRROR_REFERENCES: usize = 16;

/// `Reference.referent`, which is not among the reference offsets of its shape.
pub const REFERENT: usize = 8;
/// `SoftReference.timestamp`, an `i64`.
pub const SOFT_TIMESTAMP: usize = 24;

/// A card covers `1 << CARD_SHIFT` bytes.
pub const CARD_SHIFT: u32 = 9;
pub const DIRTY_CARD: u8 = 1;

/// The size of an array whose elements take `1 << element_shift` bytes.
pub const fn array_size(element_shift: u8, length: usize) -> usize {
    (ARRAY_ELEMENTS + (length << element_shift)).next_multiple_of(ALIGNMENT)
}
