//! Turns branches that only choose between values into conditional moves.

use cortado_api::{Bailout, VmView};

use super::Pass;
use super::canonicalise::canonicalising;
use crate::fold::Check;
use crate::ir::{Graph, NodeId, OpKind, Test};

/// A branch whose rarer side is taken less often than this is predicted well enough.
const UNPREDICTABLE: f64 = 0.15;
/// How many operations and moves may run in vain.
const MAX_COST: usize = 5;

pub struct ConvertBranches;

impl Pass for ConvertBranches {
    fn name(&self) -> &'static str {
        "selects"
    }

    fn run(&self, graph: &mut Graph, vm: &dyn VmView) -> Result<(), Bailout> {
        canonicalising(graph, vm, |graph| {
            // An inner branch is younger than the one around it.
            for branch in graph.nodes_of(OpKind::If).collect::<Vec<_>>().into_iter().rev() {
                let probability = graph.probability(graph.next(branch));
                let is_unpredictable = (UNPREDICTABLE..=1.0 - UNPREDICTABLE).contains(&probability);
                let [a, b] = graph.operands(branch);
                convert_branch(graph, branch, |graph, choices| {
                    let costs = choices.iter().flatten().map(|&value| cost(graph, value, 0));
                    let is_cheap = choices.len() + costs.sum::<usize>() <= MAX_COST;
                    is_unpredictable && is_cheap || choices == [[a, b]] || choices == [[b, a]]
                });
            }
        });
        Ok(())
    }
}

/// The operations that are done for one use of `value` alone.
fn cost(graph: &Graph, value: NodeId, depth: usize) -> usize {
    let is_arithmetic =
        matches!(graph.kind(value), OpKind::Unary | OpKind::Binary | OpKind::Transcendental | OpKind::Select);
    match graph.usages(value) {
        [_] if is_arithmetic && (depth == MAX_COST || !graph.ty(value).is_integer()) => MAX_COST,
        [_] if is_arithmetic => {
            1 + graph.present_inputs(value).map(|input| cost(graph, input, depth + 1)).sum::<usize>()
        }
        _ => 0,
    }
}

/// Removes a branch whose sides are empty and meet again, if `is_worthwhile` for the pairs of values that differ.
pub(super) fn convert_branch(
    graph: &mut Graph,
    branch: NodeId,
    is_worthwhile: impl Fn(&Graph, &[[NodeId; 2]]) -> bool,
) {
    let (&[yes, no], Some(check)) = (graph.successors(branch), Check::of(graph, branch)) else { return };
    let ends = [yes, no].map(|begin| graph.next(begin));
    if ends.iter().any(|&end| graph.kind(end) != OpKind::End) || graph.merge_of(ends[0]) != graph.merge_of(ends[1]) {
        return;
    }
    let indices = ends.map(|end| 1 + graph.end_index(end));
    let values = |graph: &Graph, phi| indices.map(|index| graph.input(phi, index));
    let mut phis = graph.phis(graph.merge_of(ends[0]));
    phis.retain(|&mut phi| values(graph, phi)[0] != values(graph, phi)[1]);
    let choices: Vec<[NodeId; 2]> = phis.iter().map(|&phi| values(graph, phi)).collect();
    let is_dear = matches!(check.condition.test, Test::InstanceOf { .. } | Test::Subtype) && phis.len() > 1;
    if is_dear || !phis.iter().all(|&phi| graph.ty(phi).is_integer()) || !is_worthwhile(graph, &choices) {
        return;
    }
    for (phi, [x, y]) in phis.into_iter().zip(choices) {
        let chosen = graph.select(check, x, y);
        graph.set_input(phi, indices[0], chosen);
    }
    graph.resolve_split(branch, 0);
}
