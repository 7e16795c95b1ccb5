//! Puts every node in a block, in order.

use crate::analysis::Cfg;
use crate::ir::{Graph, NodeId, NodeMap, NodeSet, OpKind};

/// A graph as a list of basic blocks.
///
/// The first block is the entry. Each block comes after its forward predecessors, the blocks of a loop are together,
/// and the likelier successor of a split comes first. No edge is critical.
pub struct Schedule {
    pub blocks: Vec<ScheduledBlock>,
}

pub struct ScheduledBlock {
    /// The block's phis. Input `1 + i` of each is the value from `predecessors[i]`.
    pub phis: Vec<NodeId>,
    /// The head, the body and the node that ends the block. Parameters directly follow `Start`. Phis, constants and
    /// descriptions of states are not listed.
    pub nodes: Vec<NodeId>,
    /// Indices into [`Schedule::blocks`], in the order of the head's ends.
    pub predecessors: Vec<usize>,
    /// In the order of the last node's successors.
    pub successors: Vec<usize>,
    /// How often it runs for each entry of the code.
    pub frequency: f64,
    /// How often it runs for each turn of its innermost loop, or else for each entry.
    pub share: f64,
    pub loop_depth: u32,
    /// For a loop's header, the index after the loop's last block. Otherwise zero.
    pub loop_end: usize,
    /// It hardly ever runs, and is best emitted after the others.
    pub is_cold: bool,
}

/// A block is cold if it runs less often than this for each turn of its loop, or each entry of the code.
const COLD: f64 = 0.002;

impl Schedule {
    /// Global code motion (Click, PLDI 1995): a floating node goes as late as it can without running more often.
    pub fn of(graph: &Graph) -> Self {
        let cfg = Cfg::of(graph);
        let order = floating_inputs_first(graph);
        let block_of = place(graph, &cfg, &order);
        let mut floating = vec![Vec::new(); cfg.blocks.len()];
        // For a floating node, the latest position of a fixed node of its own block that it depends on.
        let mut ready = graph.side_table(0);
        for block in &cfg.blocks {
            block.nodes.iter().enumerate().for_each(|(position, &node)| ready[node] = position);
        }
        for &node in order.iter().filter(|&&node| block_of[node] != NOWHERE) {
            let local = graph.present_inputs(node);
            let local = local.filter(|&input| block_of[input] == block_of[node] && !graph.op(input).ends_block());
            ready[node] = local.map(|input| ready[input]).max().unwrap_or(0);
            if !graph.op(node).describes_state() {
                floating[block_of[node]].push(node);
            }
        }
        let mut sequencer = Sequencer { graph, block_of, ready, done: graph.side_table(false), work: Vec::new() };
        let mut blocks: Vec<ScheduledBlock> = Vec::with_capacity(cfg.blocks.len());
        for (index, (block, floating)) in cfg.blocks.iter().zip(floating).enumerate() {
            let reference = block.in_loop.map(|header| if header == index { block.predecessors[0] } else { header });
            let is_rare = reference.map_or(block.frequency < COLD, |reference| {
                blocks[reference].is_cold || block.frequency < COLD * blocks[reference].frequency
            });
            blocks.push(ScheduledBlock {
                phis: graph.phis(block.head()).into_vec(),
                nodes: sequencer.sequence(index, &block.nodes, floating),
                predecessors: block.predecessors.to_vec(),
                successors: block.successors.to_vec(),
                frequency: block.frequency,
                share: block.frequency / block.in_loop.map_or(1.0, |header| cfg.blocks[header].frequency),
                loop_depth: block.loop_depth,
                loop_end: block.loop_end,
                is_cold: index > 0 && (is_rare || graph.kind(block.last()) == OpKind::Deoptimise),
            });
        }
        Self { blocks }
    }

    /// The graph's text form in the order of the schedule, with a comment before each block.
    pub fn to_text(&self, graph: &Graph) -> String {
        let mut out = String::new();
        let mut listed = graph.side_table(false);
        for (index, block) in self.blocks.iter().enumerate() {
            let ScheduledBlock { predecessors, frequency, loop_depth, .. } = block;
            let cold = if block.is_cold { ", cold" } else { "" };
            out +=
                &format!("# block {index} from {predecessors:?}, frequency {frequency:.3}, depth {loop_depth}{cold}\n");
            for &node in block.nodes[..1].iter().chain(&block.phis).chain(&block.nodes[1..]) {
                listed.insert(node);
                out += &(graph.node_to_text(node) + "\n");
            }
        }
        out += "# constants and states\n";
        out.extend(graph.nodes().filter(|&node| !listed[node]).map(|node| graph.node_to_text(node) + "\n"));
        out
    }
}

const NOWHERE: usize = usize::MAX;

fn is_movable(graph: &Graph, node: NodeId) -> bool {
    !graph.op(node).is_fixed() && !matches!(graph.kind(node), OpKind::Phi | OpKind::Constant | OpKind::Parameter)
}

fn floating_inputs_first(graph: &Graph) -> Vec<NodeId> {
    let (mut seen, mut order, mut path) = (graph.side_table(false), Vec::new(), Vec::new());
    for root in graph.nodes().filter(|&node| is_movable(graph, node)) {
        if seen.insert(root) {
            path.push((root, graph.present_inputs(root)));
        }
        while let Some((node, inputs)) = path.last_mut() {
            match inputs.find(|&input| is_movable(graph, input) && seen.insert(input)) {
                Some(input) => path.push((input, graph.present_inputs(input))),
                None => {
                    order.push(*node);
                    path.pop();
                }
            }
        }
    }
    order
}

/// Each use of a node by one that has its place: the block that needs the value, the user and its input's number.
pub(crate) fn needs<'a>(
    graph: &'a Graph,
    cfg: &'a Cfg,
    block_of: &'a NodeMap<usize>,
    node: NodeId,
) -> impl Iterator<Item = (usize, NodeId, usize)> + 'a {
    graph.usages(node).iter().filter(|&&user| block_of[user] != NOWHERE).flat_map(move |&user| {
        let inputs = graph.inputs(user).iter().enumerate().filter(move |&(_, &input)| input == node);
        inputs.map(move |(index, _)| match graph.kind(user) {
            OpKind::Phi => (cfg.blocks[block_of[user]].predecessors[index - 1], user, index),
            _ => (block_of[user], user, index),
        })
    })
}

/// The block in which each node would be scheduled.
pub(crate) fn blocks_of_nodes(graph: &Graph, cfg: &Cfg) -> NodeMap<usize> {
    place(graph, cfg, &floating_inputs_first(graph))
}

/// The block of each node; `NOWHERE` for constants and for what is unused.
fn place(graph: &Graph, cfg: &Cfg, order: &[NodeId]) -> NodeMap<usize> {
    let mut block_of = cfg.block_of.clone();
    graph.nodes_of(OpKind::Phi).for_each(|phi| block_of[phi] = cfg.block_of[graph.input(phi, 0)]);
    let mut earliest = graph.side_table(0);
    for &node in order {
        // The inputs all dominate the node, so the last in the order of blocks is the deepest.
        let available = |input: NodeId| match block_of[input] {
            NOWHERE => earliest[input],
            _ if graph.op(input).ends_block() => block_of[graph.next(input)],
            block => block,
        };
        earliest[node] = graph.present_inputs(node).map(available).max().unwrap_or(0);
    }
    for &node in order.iter().rev() {
        let blocks = needs(graph, cfg, &block_of, node).map(|(block, ..)| block);
        let mut latest = blocks.reduce(|a, b| cfg.dominators.common_ancestor(a, b)).unwrap_or(NOWHERE);
        block_of[node] = latest;
        if latest != NOWHERE && !graph.op(node).describes_state() {
            while let Some(header) = cfg.blocks[latest].in_loop.filter(|&header| earliest[node] < header) {
                latest = cfg.blocks[header].predecessors[0];
                if cfg.blocks[latest].frequency < cfg.blocks[block_of[node]].frequency {
                    block_of[node] = latest;
                }
            }
        }
    }
    block_of
}

/// Orders the nodes within blocks.
struct Sequencer<'a> {
    graph: &'a Graph,
    block_of: NodeMap<usize>,
    ready: NodeMap<usize>,
    done: NodeSet,
    work: Vec<(NodeId, usize)>,
}

impl Sequencer<'_> {
    /// Keeps floating nodes near where the program had them, which is their order of creation: that seldom needs
    /// many more registers than the program has variables.
    fn sequence(&mut self, block: usize, fixed: &[NodeId], mut floating: Vec<NodeId>) -> Vec<NodeId> {
        let mut out = Vec::with_capacity(fixed.len() + floating.len());
        out.push(fixed[0]);
        if block == 0 {
            out.extend(self.graph.nodes_of(OpKind::Parameter));
        }
        floating.sort_unstable();
        let mut older = floating.iter().copied().peekable();
        for (position, &node) in fixed.iter().enumerate().skip(1) {
            while let Some(early) = older.next_if(|&early| early < node) {
                // A value that only feeds a phi goes last, where the phi's old value is dead.
                let feeds_phi = self.graph.usages(early).iter().all(|&user| self.graph.kind(user) == OpKind::Phi);
                if self.ready[early] < position && !feeds_phi {
                    self.emit(block, early, &mut out);
                }
            }
            if position == fixed.len() - 1 {
                floating.iter().for_each(|&rest| self.emit(block, rest, &mut out));
            }
            self.emit(block, node, &mut out);
        }
        out
    }

    /// Appends a node, after those of its floating inputs that belong to the block.
    fn emit(&mut self, block: usize, root: NodeId, out: &mut Vec<NodeId>) {
        if self.done.insert(root) {
            self.work.push((root, 0));
        }
        while let Some((node, next)) = self.work.pop() {
            let Some(&input) = self.graph.inputs(node).get(next) else {
                out.extend(Some(node).filter(|&node| !self.graph.op(node).describes_state()));
                continue;
            };
            self.work.push((node, next + 1));
            let is_due = input != NodeId::ABSENT && is_movable(self.graph, input) && self.block_of[input] == block;
            if is_due && self.done.insert(input) {
                self.work.push((input, 0));
            }
        }
    }
}
