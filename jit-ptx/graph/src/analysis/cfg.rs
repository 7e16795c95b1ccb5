//! The fixed nodes as basic blocks, with dominators, loops and frequencies.

use std::ops::Range;

use smallvec::SmallVec;

use super::{DominatorTree, LoopNest};
use crate::ir::{Edges, Graph, NodeId, NodeMap, OpKind};

/// A loop that is never seen to end is taken to turn a million times.
const LEAST_EXIT_PROBABILITY: f64 = 1e-6;

pub struct Block {
    /// From the head to the node that ends the block.
    pub nodes: Vec<NodeId>,
    pub predecessors: SmallVec<[usize; 2]>,
    pub successors: SmallVec<[usize; 2]>,
    pub frequency: f64,
    /// The header of the innermost loop that the block belongs to.
    pub in_loop: Option<usize>,
    pub loop_depth: u32,
    /// For a header, the index after the last block of its loop. Otherwise zero.
    pub loop_end: usize,
}

impl Block {
    #[inline]
    pub fn head(&self) -> NodeId {
        self.nodes[0]
    }

    #[inline]
    pub fn last(&self) -> NodeId {
        self.nodes[self.nodes.len() - 1]
    }
}

/// The blocks are in reverse postorder, each loop's together, and the likelier successor of a split first.
pub struct Cfg {
    pub blocks: Vec<Block>,
    /// The block of each fixed node.
    pub block_of: NodeMap<usize>,
    pub dominators: DominatorTree,
}

#[inline]
fn following(graph: &Graph, last: NodeId) -> &[NodeId] {
    if graph.kind(last) == OpKind::End { graph.usages(last) } else { graph.successors(last) }
}

/// The nodes of each block, in reverse postorder.
fn find_blocks(graph: &Graph) -> Vec<Vec<NodeId>> {
    let open = |head: NodeId| {
        let nodes: Vec<NodeId> =
            std::iter::successors(Some(head), |&node| (!graph.op(node).ends_block()).then(|| graph.next(node)))
                .collect();
        let mut unvisited = Edges::from_slice(following(graph, nodes[nodes.len() - 1]));
        unvisited.sort_by(|&a, &b| graph.probability(b).total_cmp(&graph.probability(a)));
        (nodes, unvisited)
    };
    let (mut seen, mut path, mut order) = (graph.side_table(false), vec![open(graph.start())], Vec::new());
    while let Some((_, unvisited)) = path.last_mut() {
        match unvisited.pop() {
            Some(head) if seen.insert(head) => path.push(open(head)),
            Some(_) => {}
            None => order.extend(path.pop().map(|(nodes, _)| nodes)),
        }
    }
    order.reverse();
    order
}

fn predecessors_of(graph: &Graph, head: NodeId, block_of: &NodeMap<usize>) -> SmallVec<[usize; 2]> {
    graph.inputs(head).iter().copied().chain(graph.predecessor(head)).map(|last| block_of[last]).collect()
}

impl Cfg {
    /// # Panics
    /// If the graph has a loop with several entries.
    pub fn of(graph: &Graph) -> Self {
        let mut found = find_blocks(graph);
        let mut block_of = graph.side_table(usize::MAX);
        found.iter().enumerate().for_each(|(index, nodes)| block_of[nodes[nodes.len() - 1]] = index);
        let predecessors: Vec<_> = found.iter().map(|nodes| predecessors_of(graph, nodes[0], &block_of)).collect();
        let nest = LoopNest::find(&predecessors).expect("the graph is irreducible");
        let (spans, mut order) = (nest.spans(), vec![0; found.len()]);
        spans.iter().enumerate().for_each(|(old, span)| order[span.start] = old);
        for (index, &old) in order.iter().enumerate() {
            found[old].iter().for_each(|&node| block_of[node] = index);
        }
        let heads: Vec<NodeId> = found.iter().map(|nodes| nodes[0]).collect();
        let (mut blocks, mut dominators) = (Vec::<Block>::with_capacity(order.len()), DominatorTree::default());
        for (index, &old) in order.iter().enumerate() {
            let nodes = std::mem::take(&mut found[old]);
            let predecessors = predecessors_of(graph, nodes[0], &block_of);
            let forward = predecessors.iter().copied().filter(|&from| from < index);
            if let Some(dominator) = forward.reduce(|a, b| dominators.common_ancestor(a, b)) {
                dominators.add(dominator);
            }
            let loops = || nest.loops_of(old).map(|header| block_of[heads[header]]);
            let successors = following(graph, nodes[nodes.len() - 1]).iter().map(|&head| block_of[head]).collect();
            let (in_loop, loop_depth) = (loops().next(), loops().count() as u32);
            let loop_end = if nest.is_header(old) { spans[old].end } else { 0 };
            blocks.push(Block { nodes, predecessors, successors, frequency: 1.0, in_loop, loop_depth, loop_end });
        }
        let mut cfg = Self { blocks, block_of, dominators };
        cfg.estimate_frequencies(graph);
        cfg
    }

    /// The blocks of each loop, inner loops before those around them.
    pub fn loops(&self) -> impl Iterator<Item = Range<usize>> {
        self.blocks.iter().enumerate().rev().map(|(index, block)| index..block.loop_end).filter(|body| !body.is_empty())
    }

    pub fn is_innermost(&self, header: usize) -> bool {
        self.blocks[header + 1..self.blocks[header].loop_end].iter().all(|block| block.loop_end == 0)
    }

    /// How often a loop turns for each entry.
    pub fn turns(&self, header: usize) -> f64 {
        self.blocks[header].frequency / self.blocks[self.blocks[header].predecessors[0]].frequency
    }

    /// Whether every turn of the loop at `header` passes through `block`.
    pub fn runs_every_turn(&self, block: usize, header: usize) -> bool {
        self.blocks[header].predecessors[1..].iter().all(|&latch| self.dominators.dominates(block, latch))
    }

    /// Wu and Larus's propagation: first each loop's turns for one entry, then the whole.
    fn estimate_frequencies(&mut self, graph: &Graph) {
        let mut turns = vec![1.0; self.blocks.len()];
        for body in self.loops().chain(Some(0..self.blocks.len())).collect::<Vec<_>>() {
            self.blocks[body.start].frequency = 1.0;
            for index in body.clone().skip(1) {
                let forward = self.blocks[index].predecessors.iter().filter(|&&from| from < index);
                let entries: f64 = forward.map(|&from| self.blocks[from].frequency).sum();
                self.blocks[index].frequency = entries * graph.probability(self.blocks[index].head()) * turns[index];
            }
            let latches = self.blocks[body.start].predecessors.iter().skip(1);
            let returns: f64 = latches.map(|&latch| self.blocks[latch].frequency).sum();
            turns[body.start] = 1.0 / (1.0 - returns).max(LEAST_EXIT_PROBABILITY);
        }
    }
}
