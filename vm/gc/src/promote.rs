//! Makes young regions old where they are, with all that is in them, dead or alive.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use cortado_heap::layout::ALIGNMENT;
use cortado_heap::{CARD_BYTES, ObjRef, Region, RegionKind};

use crate::space::Space;
use crate::tables::Tables;

/// Leaves nothing young, and so no card dirty. It reads no object but the large ones.
pub fn everything(space: &mut Space) {
    let (tables, mut dirty) = (space.tables, Vec::new());
    for (region, kind) in space.regions().filter(|&(_, kind)| kind != RegionKind::Free) {
        tables.cards.take_dirty(region.range(), &mut dirty);
        dirty.drain(..).for_each(|card| tables.note_change(card));
        if kind == RegionKind::Young {
            make_old(space, region);
        } else if kind == RegionKind::YoungLarge {
            tables.regions.set(region, RegionKind::Large);
            tables.marks.mark(space.large_start(region));
            tables.note_large_object(space.large_object(region));
        }
    }
}

/// Promotes the region of a pinned object if it is young. The young collection that follows scans all of it.
pub fn pinned(space: &mut Space, object: ObjRef) {
    let region = Region::containing(object.address());
    if space.tables.regions.kind(region) == RegionKind::Young {
        make_old(space, region);
        space.tables.cards.clean(region.range());
        space.tables.cards.dirty_all(space.filled(region));
        space.reopen(region);
    }
}

fn make_old(space: &mut Space, region: Region) {
    let top = space.filled(region).end;
    // SAFETY: the rest of this card has not been handed out, and is in the region.
    unsafe { (top as *mut u8).write_bytes(0, top.next_multiple_of(CARD_BYTES) - top) }
    space.tables.regions.set(region, RegionKind::Old);
    space.fill_to(region, top);
    space.set_indexed(region, false);
    space.tables.note_changes(space.filled(region));
}

/// Sets the mark bits of the objects in the filled part of a region that is not [indexed](Space::is_indexed).
pub fn index(tables: &Tables, filled: Range<usize>) {
    let mut address = filled.start;
    while address < filled.end {
        // SAFETY: what has been handed out of a young region is objects, and the zeroed ends of buffers between them.
        let object = unsafe { ObjRef::new(address) };
        if object.header().load(Relaxed) == 0 {
            address += ALIGNMENT;
        } else {
            tables.marks.mark(address);
            address += object.size_with(tables.shape(object));
        }
    }
}
