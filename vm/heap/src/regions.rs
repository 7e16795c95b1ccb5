//! The heap's division into regions, and what each is used for.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::reservation::{ADDRESS_LIMIT, HEAP_START, reserve_table};

const REGION_SHIFT: u32 = 18;
pub const REGION_BYTES: usize = 1 << REGION_SHIFT;

/// A part of the heap. Only a large object crosses the end of one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct Region(u32);

impl Region {
    /// Regions are numbered from the start of the heap.
    #[inline]
    pub fn at(index: usize) -> Self {
        Self(index as u32)
    }

    #[inline]
    pub fn containing(address: usize) -> Self {
        Self::at((address - HEAP_START) >> REGION_SHIFT)
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub fn start(self) -> usize {
        HEAP_START + (self.index() << REGION_SHIFT)
    }

    #[inline]
    pub fn end(self) -> usize {
        self.start() + REGION_BYTES
    }

    pub fn range(self) -> Range<usize> {
        self.start()..self.end()
    }

    /// This region and those that follow it, `count` in all.
    pub fn run(self, count: usize) -> impl Iterator<Item = Self> + Clone {
        (self.index()..self.index() + count).map(Self::at)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
#[repr(u8)]
pub enum RegionKind {
    /// Unused, or outside the heap.
    Free,
    Old,
    /// Old objects that never move.
    Fixed,
    /// The start of an old large object.
    Large,
    /// The rest of a large object, young or old.
    LargeTail,
    Young,
    YoungLarge,
    /// Young, and being emptied by the collection under way.
    Condemned,
    /// A young large object that the collection under way has not reached.
    CondemnedLarge,
}

impl RegionKind {
    #[inline]
    pub fn is_young(self) -> bool {
        self >= Self::Young
    }

    #[inline]
    pub fn is_condemned(self) -> bool {
        self >= Self::Condemned
    }
}

/// The kind of every region. It covers all that a reference can name, so null needs no test: it is `Free`.
#[derive(Clone, Copy)]
pub struct RegionMap(&'static [AtomicU8; Self::ENTRIES]);

impl RegionMap {
    const ENTRIES: usize = ADDRESS_LIMIT >> REGION_SHIFT;

    pub fn reserve() -> io::Result<Self> {
        // SAFETY: the table has this size, is zeroed and is never unmapped.
        Ok(Self(unsafe { &*(reserve_table(Self::ENTRIES)? as *const _) }))
    }

    #[inline]
    fn entry(self, address: usize) -> &'static AtomicU8 {
        &self.0[(address >> REGION_SHIFT) % Self::ENTRIES]
    }

    #[inline]
    pub fn kind_at(self, address: usize) -> RegionKind {
        // SAFETY: entries start as `Free`, and only kinds are stored in them.
        unsafe { std::mem::transmute::<u8, RegionKind>(self.entry(address).load(Relaxed)) }
    }

    #[inline]
    pub fn kind(self, region: Region) -> RegionKind {
        self.kind_at(region.start())
    }

    pub fn set(self, region: Region, kind: RegionKind) {
        self.entry(region.start()).store(kind as u8, Relaxed);
    }

    /// Changes the kind if it is `from`. Of several threads that try, one gets `true`.
    pub fn change(self, region: Region, from: RegionKind, to: RegionKind) -> bool {
        self.entry(region.start()).compare_exchange(from as u8, to as u8, Relaxed, Relaxed).is_ok()
    }
}
