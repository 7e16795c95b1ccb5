//! Copies a part of the control flow, and repairs the values that are used after it.

use std::ops::Range;

use cortado_api::VmView;
use hashbrown::{HashMap, HashSet};

use super::canonicalise::canonicalising;
use crate::analysis::Cfg;
use crate::ir::{Edges, Graph, NodeId, Op, OpKind, Stamp};

/// No more than so many nodes may depend on the part, which bounds the work and the depth of its recursion.
const MAX_DEPENDING: usize = 3000;
/// For a block that the part does not lead to.
const BEFORE: usize = usize::MAX;

/// Consecutive blocks that are entered only through the first, a merge or a loop, and left only by splits.
pub(super) struct Part<'a> {
    cfg: &'a Cfg,
    blocks: Range<usize>,
    /// The fixed nodes and the phis, with the heads of the blocks that the part is left for.
    anchored: Vec<NodeId>,
    /// Those, and the arithmetic and the states that depend on them.
    depending: HashSet<NodeId>,
}

impl<'a> Part<'a> {
    /// `None` if the part has more than `max_nodes` fixed nodes and phis.
    pub fn new(graph: &Graph, cfg: &'a Cfg, blocks: Range<usize>, max_nodes: usize) -> Option<Self> {
        let inside = || cfg.blocks[blocks.clone()].iter();
        let exits = inside().flat_map(|block| &block.successors).filter(|block| !blocks.contains(block));
        let mut anchored: Vec<NodeId> = inside().flat_map(|block| &block.nodes).copied().collect();
        anchored.extend(inside().flat_map(|block| graph.phis(block.head())));
        anchored.extend(exits.map(|&block| cfg.blocks[block].head()));
        (anchored.len() <= max_nodes).then_some(())?;
        let (mut depending, mut work) = (anchored.iter().copied().collect::<HashSet<_>>(), anchored.clone());
        while let Some(node) = work.pop() {
            work.extend(graph.usages(node).iter().filter(|&&user| !is_anchored(graph, user) && depending.insert(user)));
            (depending.len() <= MAX_DEPENDING).then_some(())?;
        }
        Some(Self { cfg, blocks, anchored, depending })
    }

    /// Whether a value is the same throughout the part.
    pub fn is_invariant(&self, node: NodeId) -> bool {
        !self.depending.contains(&node)
    }

    /// Returns the copy of each node. The copy of the head has new ends for the forward edges, which follow nothing.
    pub fn duplicate(self, graph: &mut Graph) -> HashMap<NodeId, NodeId> {
        let uses = self.uses_outside(graph);
        let mut copier = Copier {
            versions: self.versions(),
            part: self,
            copies: HashMap::new(),
            joins: HashMap::new(),
            later: HashMap::new(),
        };
        copier.copy_part(graph);
        copier.join_exits(graph);
        for (user, index, block) in uses {
            let value = copier.value_in(graph, graph.input(user, index), copier.versions[block]);
            graph.set_input(user, index, value);
        }
        copier.copies
    }

    /// Each with the number of its input, and the block in which that is needed.
    fn uses_outside(&self, graph: &Graph) -> Vec<(NodeId, usize, usize)> {
        let users = self.depending.iter().flat_map(|&node| graph.usages(node));
        let mut users: Vec<NodeId> = users.copied().filter(|user| !self.depending.contains(user)).collect();
        users.sort_unstable();
        users.dedup();
        let uses_by = |user: NodeId| {
            let inputs = graph.inputs(user).iter().enumerate().filter(|(_, input)| self.depending.contains(*input));
            inputs.map(move |(index, _)| match graph.kind(user) {
                OpKind::Phi => (user, index, self.cfg.block_of[graph.input(graph.input(user, 0), index - 1)]),
                _ => (user, index, self.cfg.block_of[user]),
            })
        };
        users.into_iter().flat_map(uses_by).collect()
    }

    /// For each later block, the last one on the way to it where the values of the part and its copy meet.
    fn versions(&self) -> Vec<usize> {
        let mut versions = vec![BEFORE; self.cfg.blocks.len()];
        for (index, block) in self.cfg.blocks.iter().enumerate().skip(self.blocks.end) {
            let first = block.predecessors[0];
            let agree = block.predecessors.iter().all(|&from| from >= index || versions[from] == versions[first]);
            versions[index] = if agree && !self.blocks.contains(&first) { versions[first] } else { index };
        }
        versions
    }
}

fn is_anchored(graph: &Graph, node: NodeId) -> bool {
    graph.op(node).is_fixed() || graph.kind(node) == OpKind::Phi
}

/// A node like `node`, with other inputs.
fn rebuilt(graph: &mut Graph, node: NodeId, inputs: &[NodeId]) -> NodeId {
    let (op, stamp) = (graph.op(node).clone(), graph.stamp(node));
    graph.at_position(graph.position_of(node), |graph| match op.is_pure() {
        true => graph.unique(op, inputs, stamp),
        false => graph.add(op, inputs, stamp),
    })
}

struct Copier<'a> {
    part: Part<'a>,
    versions: Vec<usize>,
    copies: HashMap<NodeId, NodeId>,
    /// The merge at the start of each block that the part is left for.
    joins: HashMap<usize, NodeId>,
    /// What stands for a node from some block on.
    later: HashMap<(NodeId, usize), NodeId>,
}

impl Copier<'_> {
    fn copy_part(&mut self, graph: &mut Graph) {
        let anchored = self.part.anchored.clone();
        let ends = Edges::from_slice(graph.inputs(anchored[0])).into_iter().filter(|&end| self.part.is_invariant(end));
        self.copies.extend(ends.chain(anchored.iter().copied()).map(|node| (node, rebuilt(graph, node, &[]))));
        for node in anchored {
            for input in Edges::from_slice(graph.inputs(node)) {
                let input = self.copy(graph, input);
                graph.push_input(self.copies[&node], input);
            }
            let successors: Edges =
                graph.successors(node).iter().filter_map(|next| self.copies.get(next)).copied().collect();
            graph.set_successors(self.copies[&node], &successors);
        }
    }

    fn copy(&mut self, graph: &mut Graph, node: NodeId) -> NodeId {
        if !self.part.is_invariant(node) && !self.copies.contains_key(&node) {
            let inputs: Edges =
                Edges::from_slice(graph.inputs(node)).into_iter().map(|it| self.copy(graph, it)).collect();
            self.copies.insert(node, rebuilt(graph, node, &inputs));
        }
        self.copies.get(&node).copied().unwrap_or(node)
    }

    fn join_exits(&mut self, graph: &mut Graph) {
        for &exit in &self.part.anchored {
            let block = self.part.cfg.block_of[exit];
            if graph.op(exit).is_fixed() && !self.part.blocks.contains(&block) {
                let next = graph.next(exit);
                let ends = [exit, self.copies[&exit]].map(|head| {
                    let end = graph.add(Op::End, &[], Stamp::Void);
                    graph.set_successors(head, &[end]);
                    end
                });
                let merge = graph.add(Op::Merge, &ends, Stamp::Void);
                graph.set_successors(merge, &[next]);
                self.joins.insert(block, merge);
            }
        }
    }

    fn value_in(&mut self, graph: &mut Graph, node: NodeId, version: usize) -> NodeId {
        if self.part.is_invariant(node) {
            return node;
        } else if let Some(&known) = self.later.get(&(node, version)) {
            return known;
        }
        let value = if !is_anchored(graph, node) {
            let inputs = Edges::from_slice(graph.inputs(node));
            let inputs: Edges = inputs.into_iter().map(|input| self.value_in(graph, input, version)).collect();
            rebuilt(graph, node, &inputs)
        } else if let Some(&merge) = self.joins.get(&version) {
            graph.add(Op::Phi, &[merge, node, self.copies[&node]], graph.stamp(node))
        } else {
            let block = &self.part.cfg.blocks[version];
            let values = block.predecessors.iter().map(|&from| self.value_in(graph, node, self.versions[from]));
            let inputs: Edges = [block.head()].into_iter().chain(values).collect();
            graph.add(Op::Phi, &inputs, graph.stamp(node))
        };
        self.later.insert((node, version), value);
        value
    }
}

/// Copying changes the blocks, so each copy costs a new look at the whole graph. This many nodes may be looked at.
const WORK: usize = 40_000;

/// Calls `copy_one` on the graph's blocks until it finds nothing to do, or too much work has been done.
pub(super) fn repeatedly(graph: &mut Graph, vm: &dyn VmView, mut copy_one: impl FnMut(&mut Graph, &Cfg) -> bool) {
    let mut work = 0;
    while work < WORK && canonicalising(graph, vm, |graph| copy_one(graph, &Cfg::of(graph))) {
        work += graph.live_count().max(WORK / 40);
    }
}
