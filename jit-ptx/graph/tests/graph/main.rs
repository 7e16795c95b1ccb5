//! The graph compiler, tested without a running VM.

mod building;
mod container;
mod files;
mod folding;
mod kernels;
mod vm;

use cortado_graph::Schedule;
use cortado_graph::ir::Graph;

/// How many nodes have `words` in their line, among all or among those scheduled in loops.
fn count(graph: &Graph, words: &str, in_loops: bool) -> usize {
    let blocks = Schedule::of(graph).blocks.into_iter().filter(|block| block.loop_depth > 0);
    let looping = blocks.flat_map(|block| block.phis.into_iter().chain(block.nodes));
    let nodes: Vec<_> = if in_loops { looping.collect() } else { graph.nodes().collect() };
    nodes.into_iter().filter(|&node| (graph.node_to_text(node) + " ").contains(&format!(" {words} "))).count()
}
