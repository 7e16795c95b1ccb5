//! Takes a branch that goes the same way in every turn out of a loop, and gives each side a loop of its own.

use std::ops::Range;

use cortado_api::{Bailout, Level, VmView};

use super::duplicate::{Part, repeatedly};
use super::{OptimiseLoops, Pass};
use crate::analysis::Cfg;
use crate::fold::Check;
use crate::ir::{Graph, NodeId, OpKind};

const MAX_NODES: usize = 80;
const LEAST_TURNS: f64 = 8.0;
/// The branch must be reached in this share of the turns.
const LEAST_SHARE: f64 = 0.5;
/// How many loops one graph may gain.
const MAX_COPIES: usize = 3;

pub struct Unswitch;

impl Pass for Unswitch {
    fn name(&self) -> &'static str {
        "unswitch"
    }

    fn level(&self) -> Level {
        Level::O2
    }

    fn run(&self, graph: &mut Graph, vm: &dyn VmView) -> Result<(), Bailout> {
        let has_branches = |cfg: Cfg| cfg.loops().any(|body| branches(graph, &cfg, body).next().is_some());
        if graph.nodes_of(OpKind::Loop).next().is_none() || !has_branches(Cfg::of(graph)) {
            return Ok(());
        }
        // The operands of a branch are often loads that can leave the loop first.
        OptimiseLoops { speculates: true, keeps_polls: true }.hoist(graph, vm);
        let mut copies = 0..MAX_COPIES;
        repeatedly(graph, vm, |graph, cfg| {
            let chosen = cfg.loops().find_map(|body| {
                let mut branches = branches(graph, cfg, body.clone()).peekable();
                let part = branches.peek().and_then(|_| Part::new(graph, cfg, body.clone(), MAX_NODES))?;
                let branch = branches.find(|&branch| graph.inputs(branch).iter().all(|&it| part.is_invariant(it)))?;
                Some((cfg.blocks[body.start].head(), branch, part))
            });
            chosen.zip(copies.next()).map(|((head, branch, part), _)| unswitch(graph, head, branch, part)).is_some()
        });
        Ok(())
    }
}

/// The frequent branches that stay within a loop that is worth copying.
fn branches<'a>(graph: &'a Graph, cfg: &'a Cfg, body: Range<usize>) -> impl Iterator<Item = NodeId> + 'a {
    let blocks = &cfg.blocks[body.clone()];
    let has_calls = || blocks.iter().flat_map(|block| &block.nodes).any(|&node| graph.kind(node) == OpKind::Call);
    let is_worthwhile = cfg.is_innermost(body.start) && cfg.turns(body.start) >= LEAST_TURNS && !has_calls();
    let frequent =
        blocks.iter().filter(move |block| is_worthwhile && block.frequency >= LEAST_SHARE * blocks[0].frequency);
    let staying = frequent.filter(move |block| block.successors.iter().all(|next| body.contains(next)));
    staying.map(|block| block.last()).filter(|&last| graph.kind(last) == OpKind::If)
}

fn unswitch(graph: &mut Graph, head: NodeId, branch: NodeId, part: Part<'_>) {
    let (entry, copies) = (graph.input(head, 0), part.duplicate(graph));
    let check = Check::of(graph, branch).expect("a branch has a check").anywhere();
    let before = graph.detach(entry);
    let test = graph.add_branch(check, graph.probability(graph.next(branch)), [entry, copies[&entry]]);
    graph.set_successors(before, &[test]);
    graph.resolve_split(branch, 0);
    graph.resolve_split(copies[&branch], 1);
}
