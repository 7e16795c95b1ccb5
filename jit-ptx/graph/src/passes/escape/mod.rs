//! Partial escape analysis (Stadler, Würthinger and Mössenböck, CGO 2014): an object is kept as its fields, without
//! locks, and is allocated only on the paths where it escapes. Objects that meet in a phi stay virtual too.
//!
//! A walk over the graph hopes that every object can be virtual, and only notes the edits that this takes. Where the
//! hope fails or does not pay, it bans the object and is made again. These are trials: the one that bans nothing is
//! repeated in full.

mod heap;
mod merges;
mod states;
mod walk;

use cortado_api::{Bailout, Level, VmView};
use hashbrown::HashMap;
use heap::{Object, ObjectId, Origin, Shape, Value};
use walk::{Edit, Walk};

use super::Pass;
use super::canonicalise::{apply_verdict, canonicalising};
use crate::analysis::Cfg;
use crate::fold::{Check, Verdict};
use crate::ir::{Graph, NodeId, OpKind};

/// What one round folds may free more objects for the next.
const ROUNDS: usize = 2;
const MAX_WALKS: usize = 12;
/// After so many walks, an object that escapes anywhere is banned, which ends the search soon.
const PATIENT_WALKS: usize = 5;
/// Objects that would be allocated at least this share as often as before are left as they are.
const NO_GAIN: f64 = 0.8;

pub struct RemoveAllocations;

impl Pass for RemoveAllocations {
    fn name(&self) -> &'static str {
        "escape"
    }

    fn level(&self) -> Level {
        Level::O2
    }

    fn run(&self, graph: &mut Graph, vm: &dyn VmView) -> Result<(), Bailout> {
        _ = (0..ROUNDS).all(|_| canonicalising(graph, vm, |graph| remove_allocations(graph, vm)));
        Ok(())
    }
}

/// The objects that the walks have met. Their numbers and bans last from one walk to the next.
#[derive(Default)]
struct Objects {
    all: Vec<Object>,
    numbers: HashMap<Origin, ObjectId>,
    /// The objects that the current walk has banned.
    new_bans: Vec<ObjectId>,
}

impl Objects {
    /// Starts the object of this origin, unless it is banned.
    fn start(&mut self, origin: Origin, shape: Shape) -> Option<ObjectId> {
        let id = *self.numbers.entry(origin).or_insert(self.all.len());
        if id == self.all.len() {
            self.all.push(Object::new(id, shape));
        }
        self.all[id].shape = shape;
        (!self.all[id].is_banned).then_some(id)
    }

    /// The first of the objects that phis connect with this one.
    fn family(&self, id: ObjectId) -> ObjectId {
        let relative = |&id: &ObjectId| Some(self.all[id].relative).filter(|&relative| relative != id);
        std::iter::successors(Some(id), relative).last().unwrap_or(id)
    }

    fn relate(&mut self, a: ObjectId, b: ObjectId) {
        let [a, b] = [a, b].map(|id| self.family(id));
        let (first, other) = (a.min(b), a.max(b));
        if first != other {
            let (saved, made) = (self.all[other].saved, self.all[other].made);
            self.all[other].relative = first;
            self.count(first, saved, made);
        }
    }

    fn count(&mut self, id: ObjectId, saved: f64, made: f64) {
        let family = self.family(id);
        self.all[family].saved += saved;
        self.all[family].made += made;
    }

    fn ban_unless_cheaper(&mut self, share: f64) {
        for id in 0..self.all.len() {
            let Object { saved, made, .. } = self.all[self.family(id)];
            if made > share * saved {
                self.new_bans.push(id);
            }
        }
    }

    /// Gets ready for another walk.
    fn apply_bans(&mut self) {
        self.new_bans.drain(..).for_each(|id| self.all[id].is_banned = true);
        for (id, object) in self.all.iter_mut().enumerate() {
            *object = Object { is_banned: object.is_banned, ..Object::new(id, object.shape) };
        }
    }
}

/// Returns whether it changed anything.
fn remove_allocations(graph: &mut Graph, vm: &dyn VmView) -> bool {
    let allocations = [OpKind::NewInstance, OpKind::NewArray, OpKind::Box].into_iter();
    let allocations = allocations.flat_map(|kind| graph.nodes_of(kind));
    let mut candidates: Vec<_> = allocations.filter_map(|node| Some((node, Shape::of(graph, vm, node)?))).collect();
    if candidates.is_empty() {
        return false;
    }
    let (cfg, mut objects) = (Cfg::of(graph), Objects::default());
    candidates.retain(|&(node, _)| !plainly_escapes(graph, &cfg, node));
    candidates.iter().for_each(|&(node, shape)| _ = objects.start(Origin::Node(node), shape));
    let (mut failures, mut is_trial) = (0, true);
    while failures < MAX_WALKS && !objects.all[..candidates.len()].iter().all(|object| object.is_banned) {
        let mark = graph.mark();
        let edits = Walk::run(graph, vm, &cfg, &mut objects, is_trial);
        if objects.new_bans.is_empty() || failures >= PATIENT_WALKS {
            objects.ban_unless_cheaper(if failures < PATIENT_WALKS { NO_GAIN } else { 0.0 });
        }
        let has_failed = !objects.new_bans.is_empty();
        if !has_failed && !is_trial {
            apply(graph, edits);
            return true;
        }
        (failures, is_trial) = (failures + usize::from(has_failed), has_failed);
        graph.delete_all(&graph.added_since(mark).collect::<Vec<_>>());
        objects.apply_bans();
    }
    false
}

/// Whether nearly every such object is passed on as it is.
fn plainly_escapes(graph: &Graph, cfg: &Cfg, allocation: NodeId) -> bool {
    let frequency = |node| cfg.blocks[cfg.block_of[node]].frequency;
    let may_be_virtual =
        |node| matches!(graph.kind(node), OpKind::NewInstance | OpKind::NewArray | OpKind::Phi | OpKind::Load);
    graph.usages(allocation).iter().any(|&user| {
        let publishes = match graph.kind(user) {
            OpKind::Call | OpKind::Return | OpKind::Unwind | OpKind::Atomic => true,
            OpKind::Store => !may_be_virtual(graph.input(user, 0)),
            _ => false,
        };
        publishes && frequency(user) > NO_GAIN * frequency(allocation)
    })
}

fn apply(graph: &mut Graph, mut edits: Vec<Edit>) {
    // Nodes are wired up while all that they name exists, and code is cut off last.
    edits.sort_by_key(|edit| match edit {
        Edit::Insert { .. } | Edit::SetInput { .. } => 0,
        Edit::Replace { .. } => 1,
        Edit::Decide { .. } => 2,
    });
    for edit in edits {
        match edit {
            Edit::Insert { node, before } => graph.insert_before(before, node),
            Edit::SetInput { node, index, value } => graph.set_input(node, index, value),
            Edit::Replace { node, value } => graph.replace(node, value),
            Edit::Decide { node, .. } if !graph.is_live(node) => {}
            Edit::Decide { node, holds } if graph.kind(node) == OpKind::Select => {
                graph.replace(node, graph.input(node, if holds { 2 } else { 3 }));
            }
            Edit::Decide { node, holds } => apply_verdict(graph, node, Verdict::Always(holds)),
        }
    }
}

impl Walk<'_> {
    /// A selection has no place in the control flow, so it must have one answer wherever its objects are.
    fn decide_selections(&mut self) {
        for node in self.graph.nodes_of(OpKind::Select).collect::<Vec<_>>() {
            let Some(check) = Check::of(self.graph, node) else { continue };
            let values = [check.a, check.b].map(|operand| self.alias(operand));
            let families = values.map(|value| value.object().map(|id| self.objects.family(id)));
            let Some(first) = values.into_iter().find_map(Value::object) else { continue };
            let is_unshared = |family: ObjectId| {
                self.objects.all[family].made == 0.0 && self.objects.all[family].shape.cache.is_none()
            };
            let knows_identities = families[0] != families[1] && families.into_iter().flatten().all(is_unshared);
            match self.outcome(check, values, knows_identities) {
                Some(holds) => self.edits.push(Edit::Decide { node, holds }),
                None => self.ban(first),
            }
        }
    }
}
