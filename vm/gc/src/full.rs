//! A full collection: mark everything, free what is empty, and compact what is sparse if that gains enough.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use cortado_api::{Gang, Mutators};
use cortado_heap::{ObjRef, REGION_BYTES, Region, RegionKind};

use crate::accelerator::{Acceleration, StoppedHeap};
use crate::compact::compact;
use crate::mark::{Census, Marking};
use crate::promote;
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

pub struct Traced {
    pub census: Census,
    pub accelerated_objects: u64,
    pub took: Duration,
    /// The accelerator's words on its part.
    pub account: Option<String>,
    pub to_enqueue: Vec<ObjRef>,
}

pub struct Outcome {
    pub traced: Traced,
    pub compacted_regions: usize,
    pub compaction_took: Duration,
}

/// Needs no free region, and leaves no young one.
pub fn collect(
    space: &mut Space,
    gang: &Gang,
    mutators: &mut dyn Mutators,
    acceleration: Option<&mut Acceleration>,
    plan: Plan,
) -> Outcome {
    promote::everything(space);
    clear_marks(space);
    let mut traced = trace(space, gang, mutators, acceleration, plan);

    let (census, started) = (&traced.census, Instant::now());
    for (region, kind) in space.regions() {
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
        keep_worthwhile(space, census, plan.maximum, &mut chosen);
    }
    if !chosen.is_empty() {
        compact(space, gang, mutators, &chosen, &mut traced.to_enqueue, plan.last_resort);
    }
    space.reopen_all();
    Outcome { traced, compacted_regions: chosen.len(), compaction_took: started.elapsed() }
}

fn clear_marks(space: &mut Space) {
    for (region, _) in space.regions().filter(|(_, kind)| !matches!(kind, RegionKind::Free | RegionKind::LargeTail)) {
        space.tables.marks.clear(region.range());
        space.set_indexed(region, true);
    }
}

/// Sets the mark bits, and settles references and weak roots.
fn trace(
    space: &Space,
    gang: &Gang,
    mutators: &mut dyn Mutators,
    mut acceleration: Option<&mut Acceleration>,
    plan: Plan,
) -> Traced {
    let started = Instant::now();
    let mut marking = Marking::new(space, space.tables.marks, gang);
    if let Some(Acceleration { accelerator, control_marks }) = &mut acceleration
        && accelerator.begin(StoppedHeap(space))
    {
        marking.accelerate(&mut **accelerator, *control_marks);
    }
    mutators.pinned(&mut |object| marking.root(Some(object)));
    mutators.strong_roots(true, &mut |root| marking.root(*root));
    let to_enqueue = references::settle(&mut marking, mutators, (!plan.last_resort).then_some(plan.free_bytes));
    to_enqueue.iter().for_each(|&reference| space.tables.note_change(references::referent(reference).address()));
    mutators.weak_roots(true, &mut |root| *root = root.and_then(|object| marking.survivor(object)));
    let ((census, accelerated_objects), took) = (marking.finish(), started.elapsed());
    let account = acceleration.map(|acceleration| acceleration.accelerator.end(StoppedHeap(space), took));
    Traced { census, accelerated_objects, took, account, to_enqueue }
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
