//! Room for small objects that never move.

use std::collections::BTreeSet;
use std::ops::Range;

use cortado_heap::RegionKind;

use crate::space::Space;

/// Smaller gaps are not worth remembering.
const SMALLEST_GAP: usize = 32;

/// The gaps in the fixed regions, by length and then by address.
#[derive(Default)]
pub struct Gaps(BTreeSet<(usize, usize)>);

impl Gaps {
    pub fn add(&mut self, gap: Range<usize>) {
        if gap.len() >= SMALLEST_GAP {
            self.0.insert((gap.len(), gap.start));
        }
    }

    /// Takes `bytes` from the gap that fits best.
    pub fn take(&mut self, bytes: usize) -> Option<Range<usize>> {
        let &(length, start) = self.0.range((bytes, 0)..).next()?;
        self.0.remove(&(length, start));
        self.add(start + bytes..start + length);
        Some(start..start + bytes)
    }

    /// The gaps between the marked objects.
    pub fn find(space: &Space) -> Self {
        let mut gaps = Self::default();
        for region in space.regions_of(RegionKind::Fixed) {
            let mut start = region.start();
            for object in space.tables.marks.objects(region.range()) {
                gaps.add(start..object.address());
                start = object.address() + object.size();
            }
            gaps.add(start..region.end());
        }
        gaps
    }
}
