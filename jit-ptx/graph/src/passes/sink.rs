//! Gives each block its own copy of a sum with a constant, where the blocks that use it exclude each other.
//!
//! A shared sum would be computed before the paths part, and hold a register or a frame slot on all of them.

use cortado_api::{Bailout, Level, VmView};

use super::Pass;
use crate::analysis::Cfg;
use crate::ir::{BinaryOp, Graph, NodeId, OpKind};
use crate::schedule::{blocks_of_nodes, needs};

/// The copies together may run so much more often than the one sum.
const MAX_GROWTH: f64 = 1.3;

pub struct SinkSums;

impl Pass for SinkSums {
    fn name(&self) -> &'static str {
        "sink"
    }

    fn level(&self) -> Level {
        Level::O2
    }

    fn run(&self, graph: &mut Graph, _: &dyn VmView) -> Result<(), Bailout> {
        // Only several sums with one variable hold more registers than the variable itself. But a loop's step that
        // is computed early cannot be in the variable's register, and so costs a move.
        let variable = |node| graph.as_binary_with(node, BinaryOp::Add).map(|(variable, _)| variable);
        let has_sibling = |sum, own| graph.usages(own).iter().any(|&other| other != sum && variable(other).is_some());
        let is_costly = |sum, own| has_sibling(sum, own) || graph.usages(sum).contains(&own);
        let is_shared =
            |&sum: &NodeId| graph.usages(sum).len() > 1 && variable(sum).is_some_and(|own| is_costly(sum, own));
        let sums: Vec<NodeId> = graph.nodes_of(OpKind::Binary).filter(is_shared).collect();
        if sums.is_empty() {
            return Ok(());
        }
        let cfg = Cfg::of(graph);
        let block_of = blocks_of_nodes(graph, &cfg);
        for sum in sums {
            let mut uses: Vec<_> = needs(graph, &cfg, &block_of, sum).collect();
            uses.sort_unstable();
            let groups: Vec<_> = uses.chunk_by(|a, b| a.0 == b.0).collect();
            let frequency: f64 = groups.iter().map(|group| cfg.blocks[group[0].0].frequency).sum();
            if groups.len() > 1 && frequency <= MAX_GROWTH * cfg.blocks[block_of[sum]].frequency {
                for group in &groups[1..] {
                    let copy =
                        graph.add_without_search(graph.op(sum).clone(), &graph.operands::<2>(sum), graph.stamp(sum));
                    group.iter().for_each(|&(_, user, index)| graph.set_input(user, index, copy));
                }
            }
        }
        Ok(())
    }
}
