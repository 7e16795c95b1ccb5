//! `--gc-verify`: a slow and simple trace that shares no logic with the collections that it checks.

use std::sync::atomic::Ordering::Relaxed;

use cortado_api::Mutators;
use cortado_heap::layout::{ALIGNMENT, CONTENDED, HASH_MASK, LOCKED};
use cortado_heap::{HEAP_START, ObjRef, REGION_BYTES, Region, RegionKind};

use crate::space::Space;

/// Checks every object that is reachable in any way, and describes the first fault.
pub fn verify(space: &Space, mutators: &mut dyn Mutators) -> Result<(), String> {
    let mut roots = Vec::new();
    mutators.strong_roots(true, &mut |root| roots.extend(*root));
    mutators.weak_roots(true, &mut |root| roots.extend(*root));
    mutators.pinned(&mut |object| roots.push(object));

    let seen = vec![0; space.extent() * REGION_BYTES / ALIGNMENT / 8];
    let mut walk = Walk { space, seen, unscanned: Vec::new() };
    for root in roots {
        walk.reach(root).map_err(|fault| format!("a root points to {:#x}, {fault}", root.address()))?;
    }
    while let Some(object) = walk.unscanned.pop() {
        let blame = |fault| format!("the object at {:#x}, of class {}, {fault}", object.address(), object.class().0);
        walk.scan(object).map_err(blame)?;
    }
    Ok(())
}

struct Walk<'a> {
    space: &'a Space,
    /// A bit for each place where an object can start.
    seen: Vec<u8>,
    unscanned: Vec<ObjRef>,
}

impl Walk<'_> {
    fn scan(&mut self, object: ObjRef) -> Result<(), String> {
        let tables = self.space.tables;
        let is_young = |object: ObjRef| tables.regions.kind_at(object.address()).is_young();
        if let Some(mirror) = object.shape().keeps_alive {
            self.reach(mirror).map_err(|fault| format!("has a mirror at {:#x}, {fault}", mirror.address()))?;
        }
        for slot in object.slots(object.shape()) {
            let Some(target) = slot.load() else { continue };
            let offset = slot.address() - object.address();
            let blame = |fault| format!("points at offset {offset} to {:#x}, {fault}", target.address());
            self.reach(target).map_err(blame)?;
            if is_young(target) && !is_young(object) && !tables.cards.is_dirty(slot.address()) {
                return Err(blame("which is young, from a clean card"));
            }
        }
        Ok(())
    }

    fn reach(&mut self, object: ObjRef) -> Result<(), &'static str> {
        let address = object.address();
        let index = address.wrapping_sub(HEAP_START) / ALIGNMENT;
        let seen = self.seen.get_mut(index / 8).ok_or("which is outside the heap")?;
        if !address.is_multiple_of(ALIGNMENT) {
            return Err("which is not aligned");
        }
        if *seen & 1 << (index % 8) == 0 {
            *seen |= 1 << (index % 8);
            self.check(object)?;
            self.unscanned.push(object);
        }
        Ok(())
    }

    fn check(&self, object: ObjRef) -> Result<(), &'static str> {
        let (tables, address) = (self.space.tables, object.address());
        let region = Region::containing(address);
        let kind = tables.regions.kind(region);
        let end = match kind {
            RegionKind::Young | RegionKind::Old | RegionKind::Fixed => self.space.filled(region).end,
            RegionKind::Large | RegionKind::YoungLarge if address == self.space.large_start(region) => {
                region.start() + self.space.run_length(region) * REGION_BYTES
            }
            RegionKind::Free => return Err("which is in a free region"),
            _ => return Err("where no object can start"),
        };
        if !kind.is_young() && self.space.is_indexed(region) && !tables.marks.is_marked(address) {
            Err("where no old object starts")
        } else if !tables.shapes.has(object.class()) || object.hash_word().load(Relaxed) > HASH_MASK {
            Err("which has no valid header")
        } else if object.lock_byte().load(Relaxed) & !(LOCKED | CONTENDED) != 0 {
            Err("which has no valid lock byte")
        } else if address + object.size() > end {
            Err("which ends beyond its region")
        } else {
            Ok(())
        }
    }
}
