//! Which regions are in use, and how full they are.

use std::ops::Range;

use cortado_heap::{CARD_BYTES, ObjRef, REGION_BYTES, Region, RegionKind, release};

use crate::tables::Tables;

/// A larger object gets regions of its own, and never moves.
pub const LARGEST_MOVABLE: usize = REGION_BYTES / 2;
/// An old region with less room than this is not worth promoting into.
const USEFUL_ROOM: usize = REGION_BYTES / 16;
const PAGE_BYTES: usize = 4096;

#[derive(Clone, Copy, Default)]
struct Record {
    /// How many bytes from the region's start have been handed out.
    filled: u32,
    /// How far from the region's start a large object begins: a whole number of cards.
    stagger: u16,
    /// The memory may hold something other than zeros.
    touched: bool,
    indexed: bool,
}

/// Memory that has just been taken.
pub struct Claim {
    pub range: Range<usize>,
    pub zeroed: bool,
}

impl Claim {
    /// Zeroes the memory. That takes time, so no lock should be held.
    pub fn into_zeroed(self) -> Range<usize> {
        if !self.zeroed {
            // SAFETY: nobody else has this part of the heap.
            unsafe { (self.range.start as *mut u8).write_bytes(0, self.range.len()) }
        }
        self.range
    }
}

/// The lowest free regions are always taken first, which keeps the heap dense and reuses what is in the cache.
pub struct Space {
    pub tables: Tables,
    reserved: usize,
    /// One for each region up to the highest that has been used.
    records: Vec<Record>,
    /// No lower region is free.
    lowest_free: usize,
    used: usize,
    /// Old regions with room at the end.
    open: Vec<Region>,
    /// That of the newest large object.
    stagger: usize,
}

impl Space {
    pub fn new(tables: Tables, reserved: usize) -> Self {
        Self { tables, reserved, records: Vec::new(), lowest_free: 0, used: 0, open: Vec::new(), stagger: 0 }
    }

    /// How many regions are in use.
    pub fn used(&self) -> usize {
        self.used
    }

    /// How many more regions the reservation has. That may be more than the heap's maximum allows.
    pub fn spare(&self) -> usize {
        self.reserved - self.used
    }

    /// How many regions there are up to the highest that has been used.
    pub fn extent(&self) -> usize {
        self.records.len()
    }

    /// The regions of [`Self::extent`], each with the kind that it has when the iterator gets there.
    pub fn regions(&self) -> impl Iterator<Item = (Region, RegionKind)> + use<> {
        let map = self.tables.regions;
        Region::at(0).run(self.extent()).map(move |region| (region, map.kind(region)))
    }

    pub fn regions_of(&self, wanted: RegionKind) -> impl Iterator<Item = Region> + use<> {
        self.regions().filter_map(move |(region, kind)| (kind == wanted).then_some(region))
    }

    /// The part of a region that has been handed out.
    pub fn filled(&self, region: Region) -> Range<usize> {
        region.start()..region.start() + self.records[region.index()].filled as usize
    }

    /// Says where the used part of a region ends. In an old region that becomes the end of a card, so that what a
    /// collection promotes never shares a card with what it scans.
    pub fn fill_to(&mut self, region: Region, top: usize) {
        let is_young = self.tables.regions.kind(region).is_young();
        let top = if is_young { top } else { top.next_multiple_of(CARD_BYTES) };
        self.records[region.index()].filled = (top - region.start()) as u32;
    }

    /// Whether the mark bits say where the objects of an old region start. For one that was promoted where it is, that
    /// is not worked out until a card in it has to be scanned.
    pub fn is_indexed(&self, region: Region) -> bool {
        self.records[region.index()].indexed
    }

    pub fn set_indexed(&mut self, region: Region, indexed: bool) {
        self.records[region.index()].indexed = indexed;
    }

    /// Takes adjacent regions for `bytes`. The first gets `kind`, and the others are its tail.
    pub fn claim(&mut self, kind: RegionKind, bytes: usize) -> Option<Claim> {
        let count = bytes.div_ceil(REGION_BYTES);
        let first = self.find_free(count)?;
        let mut zeroed = true;
        for region in first.run(count) {
            zeroed &= self.occupy(region, if region == first { kind } else { RegionKind::LargeTail });
        }
        // Large arrays that all started alike would compete for the same sets of the caches, and a load from one would
        // be taken to depend on a store to another.
        if matches!(kind, RegionKind::Large | RegionKind::YoungLarge) {
            self.stagger = (self.stagger + 3 * CARD_BYTES) % PAGE_BYTES;
            let slack = (count * REGION_BYTES - bytes) / CARD_BYTES * CARD_BYTES;
            self.records[first.index()].stagger = self.stagger.min(slack) as u16;
        }
        let start = self.large_start(first);
        Some(Claim { range: start..start + bytes, zeroed })
    }

    /// Takes a free region. Returns whether it is zeroed.
    pub fn occupy(&mut self, region: Region, kind: RegionKind) -> bool {
        if region.index() >= self.records.len() {
            self.records.resize(region.index() + 1, Record::default());
        }
        self.used += 1;
        self.tables.regions.set(region, kind);
        if kind != RegionKind::Young {
            self.tables.cards.clean(region.range());
        }
        let record = Record { filled: REGION_BYTES as u32, stagger: 0, touched: true, indexed: true };
        !std::mem::replace(&mut self.records[region.index()], record).touched
    }

    fn find_free(&mut self, count: usize) -> Option<Region> {
        let is_free = |&index: &usize| self.tables.regions.kind(Region::at(index)) == RegionKind::Free;
        let mut start = (self.lowest_free..self.reserved).find(is_free)?;
        self.lowest_free = start;
        while count <= self.reserved - start {
            match (start..start + count).rfind(|index| !is_free(index)) {
                Some(obstacle) => start = obstacle + 1,
                None => return Some(Region::at(start)),
            }
        }
        None
    }

    /// Frees a region that has no mark bit set, and its tail if it starts a large object.
    pub fn free(&mut self, first: Region) {
        let count = self.run_length(first);
        first.run(count).for_each(|region| self.tables.regions.set(region, RegionKind::Free));
        self.used -= count;
        self.lowest_free = self.lowest_free.min(first.index());
    }

    /// Where the object is in a region that starts a large one.
    pub fn large_start(&self, region: Region) -> usize {
        region.start() + usize::from(self.records[region.index()].stagger)
    }

    pub fn large_object(&self, region: Region) -> ObjRef {
        // SAFETY: the VM wrote the header before it let a collection start.
        unsafe { ObjRef::new(self.large_start(region)) }
    }

    /// How many regions `first` and its tail are.
    pub fn run_length(&self, first: Region) -> usize {
        let following = first.run(self.extent() - first.index()).skip(1);
        1 + following.take_while(|&region| self.tables.regions.kind(region) == RegionKind::LargeTail).count()
    }

    /// Room for at least `bytes` in an old region, up to its end. What stays unused comes back by [`Self::reopen`].
    pub fn promotion_buffer(&mut self, bytes: usize) -> Option<Range<usize>> {
        match self.open.last().map(|&region| self.filled(region).end..region.end()) {
            Some(room) if room.len() >= bytes => self.open.pop().map(|_| room),
            _ => Some(self.claim(RegionKind::Old, REGION_BYTES)?.range),
        }
    }

    /// Offers the end of an old region for promotion.
    pub fn reopen(&mut self, region: Region) {
        if region.end() - self.filled(region).end >= USEFUL_ROOM {
            self.open.push(region);
        }
    }

    /// Finds the room in the old regions anew, after they have been rearranged.
    pub fn reopen_all(&mut self) {
        self.open.clear();
        self.regions_of(RegionKind::Old).for_each(|region| self.reopen(region));
    }

    /// Gives the memory of all but the lowest `kept` free regions back to the system.
    pub fn release_beyond(&mut self, kept: usize) {
        let surplus = self.regions_of(RegionKind::Free).skip(kept);
        let surplus: Vec<_> = surplus.filter(|region| self.records[region.index()].touched).collect();
        for run in surplus.chunk_by(|left, right| left.end() == right.start()) {
            // SAFETY: the regions are free.
            if unsafe { release(run[0].start()..run[run.len() - 1].end()) }.is_ok() {
                run.iter().for_each(|region| self.records[region.index()].touched = false);
            }
        }
    }
}
