//! A young collection, from roots and dirty cards to freed regions.

use cortado_api::{Gang, Mutators, Root};
use cortado_heap::{ObjRef, Region, RegionKind, ShapeKind, Slot};
use parking_lot::Mutex;

use crate::evacuate::{self, CardedRange, Copied, Destination, Evacuation, Evacuator};
use crate::promote;
use crate::references::{self, Trace};
use crate::space::Space;
use crate::tables::Tables;
use crate::work::{self, Task, Worker};

/// What becomes of the survivors.
#[derive(Clone, Copy)]
pub enum Plan {
    /// They stay young until `tenure_age`, as far as `survivor_regions` hold them.
    Age { tenure_age: u64, survivor_regions: usize, free_bytes: usize },
    /// Whatever is reachable in any way is promoted. The full collection that follows judges it.
    PromoteAll,
}

pub struct Outcome {
    pub copied: Copied,
    pub to_enqueue: Vec<ObjRef>,
}

/// How many spare regions a collection of `young` regions can need, so that copying never runs out of room.
///
/// A region is given up only for an object that does not fit, and no object that moves takes more than half of one.
/// Each thread ends with two that are partly filled.
pub fn copy_reserve(young: usize, threads: usize) -> usize {
    2 * young + 2 * threads
}

/// The space must have its [`copy_reserve`].
pub fn collect(space: &mut Space, gang: &Gang, mutators: &mut dyn Mutators, plan: Plan) -> Outcome {
    let tables = space.tables;
    mutators.pinned(&mut |object| promote::pinned(space, object));
    let young = || space.regions().filter(|(_, kind)| kind.is_young()).map(|(region, _)| region);
    let condemned = young().next().map_or(0, Region::start)..young().last().map_or(0, Region::end);
    let carded = condemn(space);
    let (tenure_age, survivor_regions) = match plan {
        Plan::Age { tenure_age, survivor_regions, .. } => (tenure_age, survivor_regions),
        Plan::PromoteAll => (0, 0),
    };
    let evacuation = Evacuation {
        tables,
        destination: Mutex::new(Destination { space, survivor_regions }),
        carded,
        condemned,
        tenure_age,
        referents_are_strong: matches!(plan, Plan::PromoteAll),
    };
    let workers = (0..gang.size()).map(|_| Evacuator::new(&evacuation)).collect();
    let mut trace = YoungTrace { tables, gang, workers };

    trace.workers[0].stack().extend((0..evacuation.carded.len()).rev().map(Task::numbered));
    mutators.pinned(&mut |object| trace.root(&mut Some(object)));
    mutators.strong_roots(false, &mut |root| trace.root(root));
    let to_enqueue = if let Plan::Age { free_bytes, .. } = plan {
        let dead = references::settle(&mut trace, mutators, Some(free_bytes));
        mutators.weak_roots(false, &mut |root| *root = root.and_then(|object| trace.survivor(object)));
        dead
    } else {
        mutators.weak_roots(false, &mut |root| trace.root(root));
        trace.close()
    };

    let add = |sum: Copied, part: Copied| Copied { total: sum.total + part.total, again: sum.again + part.again };
    let copied = trace.workers.into_iter().map(Evacuator::finish).fold(Copied::default(), add);
    space.regions().filter(|(_, kind)| kind.is_condemned()).for_each(|(region, _)| space.free(region));
    Outcome { copied, to_enqueue }
}

/// Condemns the young regions, and returns the parts of the others that can hold references.
fn condemn(space: &Space) -> Vec<CardedRange> {
    let mut carded = Vec::new();
    let mut owner = None;
    for (region, kind) in space.regions() {
        match kind {
            RegionKind::Young => space.tables.regions.set(region, RegionKind::Condemned),
            RegionKind::YoungLarge => {
                space.tables.regions.set(region, RegionKind::CondemnedLarge);
                owner = None;
            }
            RegionKind::Old | RegionKind::Fixed => {
                carded.push(CardedRange { range: space.filled(region), owner: None, indexed: space.is_indexed(region) })
            }
            RegionKind::Large => {
                let has_slots = |object: &ObjRef| !matches!(object.shape().kind, ShapeKind::PrimitiveArray { .. });
                owner = Some(space.large_object(region)).filter(has_slots);
            }
            _ => {}
        }
        if matches!(kind, RegionKind::Large | RegionKind::LargeTail) && owner.is_some() {
            carded.push(CardedRange { range: region.range(), owner, indexed: true });
        }
    }
    carded
}

struct YoungTrace<'a, 'space> {
    tables: Tables,
    gang: &'a Gang,
    workers: Vec<Evacuator<'a, 'space>>,
}

impl YoungTrace<'_, '_> {
    #[inline]
    fn root(&mut self, root: &mut Root) {
        if let Some(object) = root
            && self.tables.regions.kind_at(object.address()).is_condemned()
        {
            *object = self.workers[0].evacuate::<false>(*object);
        }
    }
}

impl Trace for YoungTrace<'_, '_> {
    fn survivor(&self, object: ObjRef) -> Option<ObjRef> {
        evacuate::survivor(&self.tables, object)
    }

    fn keep(&mut self, slot: &Slot) {
        self.workers[0].visit(slot);
    }

    fn close(&mut self) -> Vec<ObjRef> {
        work::drain(self.gang, &mut self.workers);
        self.workers.iter_mut().flat_map(|worker| worker.discovered.drain(..)).collect()
    }
}
