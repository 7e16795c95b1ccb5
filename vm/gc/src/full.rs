//! A full collection: mark everything, free what is empty, and compact what is sparse if that gains enough.

use std::collections::BTreeSet;

use cortado_api::Mutators;
use cortado_heap::{ObjRef, REGION_BYTES, Region, RegionKind};

use crate::compact::compact;
use crate::gang::Gang;
use crate::mark::{Census, Marking};
use crate::references::{self, Trace};
use crate::space::Space;

/// A region with more live bytes than this stays as it is, unless the heap is nearly full.
const DENSE: usize = REGION_BYTES / 8 * 7;

#[derive(Clone, Copy)]
pub struct Plan {
    /// The heap's limit in regions.
    pub maximum: usize,
    /// How much room there is for softly reachable objects.
    pub free_bytes: usize,
    /// Keep no softly reachable object, and compact whatever can move.
    pub last_resort: bool,
}

pub struct Outcome {
    pub marked_objects: u64,
    /// The size of the marked objects.
    pub live_bytes: usize,
    pub compacted_regions: usize,
    pub to_enqueue: Vec<ObjRef>,
}

/// Needs no free region, and leaves no young one.
pub fn collect(space: &mut Space, gang: &Gang, mutators: &mut dyn Mutators, plan: Plan) -> Outcome {
    make_all_old_and_unmarked(space);
    let (census, mut to_enqueue) = trace(space, gang, mutators, (!plan.last_resort).then_some(plan.free_bytes));

    let mut live_bytes = 0;
    for (region, kind) in space.regions() {
        live_bytes += census.live_bytes(region);
        if census.live_bytes(region) == 0 && !matches!(kind, RegionKind::Free | RegionKind::LargeTail) {
            space.free(region);
        }
    }

    let mut pinned = BTreeSet::new();
    mutators.pinned(&mut |object| _ = pinned.insert(Region::containing(object.address())));
    let mut chosen: Vec<_> = space.regions_of(RegionKind::Old).filter(|region| !pinned.contains(region)).collect();
    if plan.last_resort {
        add_holes(space, &mut chosen);
    } else {
        keep_worthwhile(space, &census, plan.maximum, &mut chosen);
    }
    if !chosen.is_empty() {
        compact(space, gang, mutators, &chosen, &mut to_enqueue, plan.last_resort);
    }
    space.reopen_all();
    Outcome { marked_objects: census.objects, live_bytes, compacted_regions: chosen.len(), to_enqueue }
}

fn make_all_old_and_unmarked(space: &mut Space) {
    let tables = space.tables;
    for (region, kind) in space.regions().filter(|&(_, kind)| kind != RegionKind::Free) {
        tables.cards.clean(region.range());
        match kind {
            RegionKind::Young => {
                tables.regions.set(region, RegionKind::Old);
                space.fill_to(region, space.filled(region).end);
            }
            RegionKind::YoungLarge => tables.regions.set(region, RegionKind::Large),
            RegionKind::LargeTail => {}
            _ => tables.marks.clear(region.range()),
        }
    }
}

/// Sets the mark bits, and settles references and weak roots. Returns the references to enqueue too.
fn trace(space: &Space, gang: &Gang, mutators: &mut dyn Mutators, free: Option<usize>) -> (Census, Vec<ObjRef>) {
    let mut marking = Marking::new(space.tables, space.extent(), gang);
    mutators.pinned(&mut |object| marking.root(Some(object)));
    mutators.strong_roots(true, &mut |root| marking.root(*root));
    let to_enqueue = references::settle(&mut marking, mutators, free);
    mutators.weak_roots(true, &mut |root| *root = root.and_then(|object| marking.survivor(object)));
    (marking.finish(), to_enqueue)
}

/// Adds the free regions below the last chosen one, so that what stays free is in one piece for a large array.
fn add_holes(space: &mut Space, chosen: &mut Vec<Region>) {
    let last = chosen.last().copied();
    for hole in space.regions_of(RegionKind::Free).take_while(|&hole| Some(hole) < last) {
        space.occupy(hole, RegionKind::Old);
        chosen.push(hole);
    }
    chosen.sort_unstable();
}

/// Moving anything costs a pass over every live object, so it has to free a fair part of the heap or of what is left.
fn keep_worthwhile(space: &Space, census: &Census, maximum: usize, chosen: &mut Vec<Region>) {
    let free = maximum.saturating_sub(space.used());
    if free >= maximum / 8 {
        chosen.retain(|&region| census.live_bytes(region) <= DENSE);
    }
    let live: usize = chosen.iter().map(|&region| census.live_bytes(region)).sum();
    let gain = chosen.len() - live.div_ceil(REGION_BYTES);
    if gain <= (space.used() / 8).min(free / 2) {
        chosen.clear();
    }
}
