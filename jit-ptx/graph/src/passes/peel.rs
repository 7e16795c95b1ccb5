//! Copies the first turn of a loop in front of it, where that lets other passes do more.

use std::ops::Range;

use cortado_api::{Bailout, Level, TrapReason, VmView};
use hashbrown::HashSet;

use super::Pass;
use super::duplicate::{Part, repeatedly};
use crate::analysis::Cfg;
use crate::fold::Check;
use crate::ir::{Edges, Graph, NodeId, Op, OpKind, Stamp, Test};

const MAX_NODES: usize = 160;
/// A loop with no more turns is peeled until it is gone, if they have [`MAX_NODES`] together.
const MAX_CONSTANT_TURNS: i64 = 8;
/// A loop is left alone if it turns less often for each entry of the code.
const LEAST_FREQUENCY: f64 = 0.5;
const LEAST_TURNS: f64 = 3.0;

pub struct Peel;

impl Pass for Peel {
    fn name(&self) -> &'static str {
        "peel"
    }

    fn level(&self) -> Level {
        Level::O2
    }

    fn run(&self, graph: &mut Graph, vm: &dyn VmView) -> Result<(), Bailout> {
        if graph.nodes_of(OpKind::Loop).next().is_none() {
            return Ok(());
        }
        let mut peeled = HashSet::new();
        repeatedly(graph, vm, |graph, cfg| {
            let chosen = cfg.loops().find_map(|body| {
                let header = Some(&cfg.blocks[body.start]).filter(|header| header.frequency >= LEAST_FREQUENCY)?;
                let (head, is_innermost) = (header.head(), cfg.is_innermost(body.start));
                let gains = || renews_an_object(graph, cfg, &body) || is_innermost && kept_its_checks(graph, vm, head);
                let max_nodes =
                    match constant_turns(graph, head).filter(|&turns| is_innermost && turns <= MAX_CONSTANT_TURNS) {
                        Some(turns) if reads_a_new_array(graph, cfg, &body) => 3 * MAX_NODES / turns.max(1) as usize,
                        Some(turns) => MAX_NODES / turns.max(1) as usize,
                        None if cfg.turns(body.start) >= LEAST_TURNS && !peeled.contains(&head) && gains() => MAX_NODES,
                        None => return None,
                    };
                Some((head, Part::new(graph, cfg, body, max_nodes)?))
            });
            chosen.map(|(head, part)| (peeled.insert(head), peel(graph, head, part))).is_some()
        });
        Ok(())
    }
}

/// How often a loop turns at most, if it starts by comparing a counter with a constant.
fn constant_turns(graph: &Graph, head: NodeId) -> Option<i64> {
    let poll = Some(graph.next(head)).filter(|&poll| graph.kind(poll) == OpKind::Poll)?;
    let check = Check::of(graph, graph.next(poll)).filter(|_| graph.kind(graph.next(poll)) == OpKind::If)?;
    let [yes, no] = [0, 1].map(|side| graph.probability(graph.successors(graph.next(poll))[side]));
    let stays = check.is(yes >= no);
    // An iterator goes on until it is at the end, and counts up.
    let stays = if stays.condition == Test::Equal.is(false) { Check::new(Test::Less, stays.a, stays.b) } else { stays };
    stays.orderings().find_map(|(counter, limit, direction, reach)| {
        let stride = graph.step_of(counter, head).filter(|stride| stride.signum() == direction)?;
        let distance = graph.integer(limit)?.checked_sub(graph.integer(graph.input(counter, 1))?)?;
        Some((distance.checked_add(reach)?.checked_add(stride)? / stride).max(0))
    })
}

/// Such an array, as a call with variable arguments makes, can be removed once all its indices are constant.
fn reads_a_new_array(graph: &Graph, cfg: &Cfg, body: &Range<usize>) -> bool {
    let mut nodes = cfg.blocks[body.clone()].iter().flat_map(|block| &block.nodes);
    nodes.any(|&node| {
        let array = (graph.kind(node) == OpKind::Load).then(|| graph.input(node, 0));
        array.is_some_and(|it| graph.kind(it) == OpKind::NewArray && graph.integer(graph.input(it, 2)).is_some())
    })
}

/// Whether each turn replaces an object that it only reads. Escape analysis can remove them if the first is new too.
fn renews_an_object(graph: &Graph, cfg: &Cfg, body: &Range<usize>) -> bool {
    let is_allocation =
        |&node: &NodeId| matches!(graph.kind(node), OpKind::NewInstance | OpKind::NewArray | OpKind::Box);
    let is_new = |node: &NodeId| {
        is_allocation(node) || graph.kind(*node) == OpKind::Phi && graph.inputs(*node)[1..].iter().all(is_allocation)
    };
    let publishes = |&user: &NodeId| {
        matches!(graph.kind(user), OpKind::Call | OpKind::Store | OpKind::Atomic) && body.contains(&cfg.block_of[user])
    };
    graph.phis(cfg.blocks[body.start].head()).into_iter().any(|phi| {
        let (first, later) = (graph.input(phi, 1), &graph.inputs(phi)[2..]);
        let is_passed_on = |node: &NodeId| {
            graph.usages(*node).iter().any(|user| publishes(user) && (*node == phi || graph.input(*user, 0) != *node))
        };
        !is_new(&first) && later.iter().all(is_new) && !is_passed_on(&phi) && !later.iter().any(is_passed_on)
    })
}

/// Whether hoisting has failed for a loop. The checks of a first turn make those of the others needless all the same.
fn kept_its_checks(graph: &Graph, vm: &dyn VmView, head: NodeId) -> bool {
    let state =
        Some(graph.next(head)).filter(|&poll| graph.kind(poll) == OpKind::Poll).map(|poll| graph.input(poll, 0));
    state.is_some_and(|state| match *graph.op(state) {
        Op::State { method, bci } => vm.has_trapped(method, bci, TrapReason::LoopPredicate),
        _ => false,
    })
}

fn peel(graph: &mut Graph, head: NodeId, part: Part<'_>) {
    let (entry, phis) = (graph.input(head, 0), graph.phis(head));
    let copies = part.duplicate(graph);
    let (copy, before) = (copies[&head], graph.detach(entry));
    graph.set_successors(before, &[copies[&entry]]);
    // The back edges of the copy now enter the loop.
    let merge = graph.add(Op::Merge, &Edges::from_slice(&graph.inputs(copy)[1..]), Stamp::Void);
    graph.set_successors(merge, &[entry]);
    for phi in phis {
        let inputs = [&[merge], &graph.inputs(copies[&phi])[2..]].concat();
        let second = graph.add(Op::Phi, &inputs, graph.stamp(phi));
        graph.set_input(phi, 1, second);
    }
    (1..graph.inputs(copy).len()).rev().for_each(|end| graph.remove_end(copy, end));
}
