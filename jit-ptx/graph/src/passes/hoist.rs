//! Moves the checks and loads that are the same in every turn of a loop in front of it.
//!
//! A hoisted check that fails deoptimises at the loop's entry, and is not hoisted again. The scheduler moves
//! arithmetic by itself.

use std::ops::Range;

use cortado_api::{Bailout, Level, Trap, TrapReason, VmView};
use hashbrown::{HashMap, HashSet};

use super::Pass;
use super::canonicalise::canonicalising;
use super::counted::{Counter, Length};
use super::effects::LoopEffects;
use super::strips::mine_strips;
use super::unroll::unroll_wholly;
use crate::analysis::Cfg;
use crate::fold::Check;
use crate::ir::{Access, BinaryOp, Cell, Graph, Location, NodeId, Op, OpKind, Stamp, Test};

/// Work is hoisted from a block that runs in at least this share of the turns.
const LEAST_SHARE: f64 = 0.1;
/// How far a floating expression is searched for something that varies.
const MAX_DEPTH: usize = 12;

#[derive(Clone, Copy)]
pub struct OptimiseLoops {
    /// Whether it may add checks in front of loops.
    pub speculates: bool,
    /// Whether loops that may run for long have to poll.
    pub keeps_polls: bool,
}

impl Pass for OptimiseLoops {
    fn name(&self) -> &'static str {
        "loops"
    }

    fn level(&self) -> Level {
        Level::O2
    }

    fn run(&self, graph: &mut Graph, vm: &dyn VmView) -> Result<(), Bailout> {
        if graph.nodes_of(OpKind::Loop).next().is_some() {
            canonicalising(graph, vm, |graph| {
                let mut counted = Vec::new();
                self.hoist_and(graph, vm, false, |current| {
                    counted.extend(Counter::exploit(current).zip(Some(current.head)))
                });
                for (length, head) in counted {
                    match length {
                        Length::Short => unroll_wholly(graph, head),
                        Length::Unknown => mine_strips(graph, head),
                    }
                }
            });
        }
        Ok(())
    }
}

impl OptimiseLoops {
    pub(super) fn hoist(self, graph: &mut Graph, vm: &dyn VmView) {
        canonicalising(graph, vm, |graph| self.hoist_and(graph, vm, false, |_| ()));
    }

    fn hoist_and(self, graph: &mut Graph, vm: &dyn VmView, is_strict: bool, mut then: impl FnMut(&mut Loop<'_>)) {
        let mut cfg = Cfg::of(graph);
        let effects = LoopEffects::of(graph, &cfg);
        for body in cfg.loops().collect::<Vec<_>>() {
            if let Some(mut current) = Loop::new(self, graph, vm, &mut cfg, body.clone()) {
                current.hoist(&effects[&body.start], is_strict);
                then(&mut current);
            }
        }
    }
}

/// Hoists only what every turn does, and leaves each loop as it is otherwise.
pub struct HoistInvariants;

impl Pass for HoistInvariants {
    fn name(&self) -> &'static str {
        "invariants"
    }

    fn run(&self, graph: &mut Graph, vm: &dyn VmView) -> Result<(), Bailout> {
        let options = OptimiseLoops { speculates: true, keeps_polls: true };
        canonicalising(graph, vm, |graph| options.hoist_and(graph, vm, true, |_| ()));
        Ok(())
    }
}

pub(super) struct Loop<'a> {
    pub options: OptimiseLoops,
    pub graph: &'a mut Graph,
    vm: &'a dyn VmView,
    pub cfg: &'a mut Cfg,
    pub body: Range<usize>,
    pub head: NodeId,
    pub poll: NodeId,
    /// What to record if a check that every turn would have made fails in front of the loop.
    trap: Trap,
    entry_state: Option<NodeId>,
    is_invariant: HashMap<NodeId, bool>,
    /// The checks made and the cells loaded in front of the loop.
    checks: HashSet<Check>,
    loads: HashMap<(Access, [NodeId; 2]), NodeId>,
}

impl<'a> Loop<'a> {
    fn new(
        options: OptimiseLoops,
        graph: &'a mut Graph,
        vm: &'a dyn VmView,
        cfg: &'a mut Cfg,
        body: Range<usize>,
    ) -> Option<Self> {
        let head = cfg.blocks[body.start].head();
        let poll = Some(graph.next(head)).filter(|&poll| graph.kind(poll) == OpKind::Poll)?;
        let Op::State { method, bci } = *graph.op(graph.input(poll, 0)) else { return None };
        let trap = Trap { reason: TrapReason::LoopPredicate, method, bci };
        let (is_invariant, checks, loads) = Default::default();
        Some(Self { options, graph, vm, cfg, body, head, poll, trap, entry_state: None, is_invariant, checks, loads })
    }

    pub fn is_invariant(&mut self, node: NodeId) -> bool {
        self.is_invariant_within(node, MAX_DEPTH)
    }

    fn is_invariant_within(&mut self, node: NodeId, depth: usize) -> bool {
        if node == NodeId::ABSENT {
            return true;
        } else if self.graph.op(node).is_fixed() {
            return !self.body.contains(&self.cfg.block_of[node]);
        } else if self.graph.kind(node) == OpKind::Phi {
            return self.is_invariant_within(self.graph.input(node, 0), depth);
        } else if let Some(&known) = self.is_invariant.get(&node) {
            return known;
        }
        let mut inputs = 0..self.graph.inputs(node).len();
        let result =
            inputs.all(|index| depth > 0 && self.is_invariant_within(self.graph.input(node, index), depth - 1));
        self.is_invariant.insert(node, result);
        result
    }

    fn preheader(&self) -> usize {
        self.cfg.blocks[self.body.start].predecessors[0]
    }

    /// How often the loop turns for each entry.
    pub fn turns(&self) -> f64 {
        self.cfg.turns(self.body.start)
    }

    /// The nodes that are now in a block.
    pub fn nodes_of(&self, block: usize) -> Vec<NodeId> {
        let next = |&node: &NodeId| (!self.graph.op(node).ends_block()).then(|| self.graph.next(node));
        std::iter::successors(Some(self.cfg.blocks[block].head()), next).collect()
    }

    pub fn is_frequent(&self, block: usize) -> bool {
        self.cfg.blocks[block].frequency >= LEAST_SHARE * self.cfg.blocks[self.body.start].frequency
    }

    fn put_in_front(&mut self, node: NodeId) {
        self.graph.insert_before(self.graph.input(self.head, 0), node);
        self.cfg.block_of[node] = self.preheader();
    }

    /// What a check of `block` records if it fails in front of the loop, unless it has failed there before.
    ///
    /// A check that only some turns make is blamed itself, so that its failure does not stop the others.
    pub fn trap_for(&self, block: usize, own: Option<Trap>) -> Option<Trap> {
        let own = own.filter(|_| !self.cfg.runs_every_turn(block, self.body.start));
        self.blaming(own.unwrap_or(self.trap))
    }

    /// The trap for a hoisted check of this instruction, unless one has failed.
    pub fn blaming(&self, own: Trap) -> Option<Trap> {
        let trap = Trap { reason: TrapReason::LoopPredicate, ..own };
        (self.options.speculates && !self.vm.has_trapped(trap.method, trap.bci, trap.reason)).then_some(trap)
    }

    pub fn check_in_front(&mut self, check: Check, trap: Trap) {
        if self.checks.insert(check) {
            let state = self
                .entry_state
                .unwrap_or_else(|| self.graph.state_on_entry(self.graph.input(self.poll, 0), self.head));
            self.entry_state = Some(state);
            let op = Op::Guard { condition: check.condition, trap: Some(trap) };
            let guard = self.graph.add(op, &[state, check.a, check.b], Stamp::Void);
            self.put_in_front(guard);
        }
    }

    /// If it `is_strict`, only from the blocks that every turn passes through.
    fn hoist(&mut self, effects: &LoopEffects, is_strict: bool) {
        // An object that a check left in the loop looks at may be null or of another class in front of it.
        let mut doubtful = HashSet::new();
        for block in self.body.clone() {
            for node in self.nodes_of(block) {
                let is_chosen =
                    if is_strict { self.cfg.runs_every_turn(block, self.body.start) } else { self.is_frequent(block) };
                let is_hoisted = is_chosen
                    && match *self.graph.op(node) {
                        Op::Guard { trap: own @ Some(_), .. } => self.hoist_guard(node, block, own, &doubtful),
                        Op::Load { access } if effects.preserves(access) => {
                            self.hoist_load(node, block, access, &doubtful)
                        }
                        Op::Load { access } if self.options.keeps_polls && !is_strict => (effects.only_store(access))
                            .is_some_and(|store| self.carry_load(node, store, access, &doubtful).is_some()),
                        _ => false,
                    };
                if !is_hoisted && let Some(check) = Check::of(self.graph, node) {
                    doubtful.extend([check.a, check.b].into_iter().filter(|&operand| {
                        self.graph.stamp(operand).is_reference() && self.graph.constant(operand).is_none()
                    }));
                }
            }
        }
    }

    fn hoist_guard(&mut self, guard: NodeId, block: usize, own: Option<Trap>, doubtful: &HashSet<NodeId>) -> bool {
        let Some(check) = Check::of(self.graph, guard) else { return false };
        let is_movable = !doubtful.contains(&check.a) && self.is_invariant(check.a) && self.is_invariant(check.b);
        let Some(trap) = is_movable.then(|| self.trap_for(block, own)).flatten() else { return false };
        self.check_in_front(check, trap);
        self.graph.remove(guard);
        true
    }

    fn hoist_load(&mut self, load: NodeId, block: usize, access: Access, doubtful: &HashSet<NodeId>) -> bool {
        let address @ [base, index] = self.graph.operands(load);
        if doubtful.contains(&base) || !self.is_invariant(base) || !self.is_invariant(index) {
            return false;
        }
        let is_hoisted = self.check_index_in_front(block, access, address).is_some();
        if is_hoisted {
            self.graph.unlink(load);
            self.load_in_front(load, access, address);
        }
        is_hoisted
    }

    /// Whatever kept an index in range may be a test that stays in the loop.
    fn check_index_in_front(&mut self, block: usize, access: Access, [base, index]: [NodeId; 2]) -> Option<()> {
        if access.location == Location::Element {
            let trap = self.trap_for(block, None)?;
            let length = self.graph.add(Op::Load { access: Access::LENGTH }, &[base, NodeId::ABSENT], Stamp::LENGTH);
            let length = self.load_in_front(length, Access::LENGTH, [base, NodeId::ABSENT]);
            self.check_in_front(Check::new(Test::Below, index, length), trap);
        }
        Some(())
    }

    /// Replaces a load of what the turn before has stored with a phi. Only the first turn's value is loaded.
    fn carry_load(&mut self, load: NodeId, store: NodeId, access: Access, doubtful: &HashSet<NodeId>) -> Option<()> {
        // A reference would hide from the checks in the loop which object they are about.
        (access.cell != Cell::Compressed).then_some(())?;
        let ([base, index], [stored_base, stored_index, value]) =
            (self.graph.operands(load), self.graph.operands(store));
        let (header, [block, later]) = (self.body.start, [load, store].map(|node| self.cfg.block_of[node]));
        let is_alike =
            stored_base == base && matches!(*self.graph.op(store), Op::Store { access: own, .. } if own == access);
        (is_alike && !doubtful.contains(&base) && self.is_invariant(base)).then_some(())?;
        let comes_first = || {
            block < later
                || block == later
                    && self.nodes_of(block).into_iter().find(|&it| it == load || it == store) == Some(load)
        };
        (self.cfg.is_innermost(header) && self.cfg.runs_every_turn(later, header) && comes_first()).then_some(())?;
        let first_index = if index == stored_index {
            Some(index).filter(|&index| self.is_invariant(index))?
        } else {
            let [(counter, behind), (same, ahead)] = [index, stored_index].map(|it| self.graph.split_constant(it));
            let step = self.graph.step_of(counter.present().filter(|&counter| counter == same)?, self.head)?;
            (behind + step == ahead)
                .then(|| self.graph.binary_with(BinaryOp::Add, self.graph.input(counter, 1), behind))?
        };
        let address = [base, first_index];
        self.check_index_in_front(block, access, address)?;
        let first = self.graph.add(Op::Load { access }, &address, self.graph.stamp(load));
        self.put_in_front(first);
        let mut inputs = vec![self.graph.narrow(value, access.cell); 1 + self.graph.inputs(self.head).len()];
        (inputs[0], inputs[1]) = (self.head, first);
        let phi = self.graph.add(Op::Phi, &inputs, self.graph.stamp(load));
        self.graph.replace(load, phi);
        Some(())
    }

    /// Places an unlinked load, or replaces it with an equal one that is already there.
    fn load_in_front(&mut self, load: NodeId, access: Access, address: [NodeId; 2]) -> NodeId {
        let first = *self.loads.entry((access, address)).or_insert(load);
        if first == load {
            self.put_in_front(load);
        } else {
            self.graph.replace_usages(load, first);
            self.graph.delete(load);
        }
        first
    }
}
