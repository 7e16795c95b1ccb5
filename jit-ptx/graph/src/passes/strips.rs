//! Strip mining: a counted loop that may run for long becomes a short one without a poll, inside one that polls.

use super::body::Body;
use crate::fold::Check;
use crate::ir::{BinaryOp, Edges, Graph, NodeId, Op, Stamp, Type};

/// The turns between two polls.
const STRIP: i64 = 4096;
const LEAST_TURNS: f64 = 64.0;

/// The loop starts with its poll, and its counter does not wrap.
pub(super) fn mine_strips(graph: &mut Graph, head: NodeId) {
    let poll = graph.next(head);
    graph.unlink(poll);
    let Some(body) = Body::of(graph, head).filter(|body| !body.leaves_early() && body.turns(graph) >= LEAST_TURNS)
    else {
        return graph.insert_before(graph.next(head), poll);
    };
    let (entry, after, turns) = (graph.input(head, 0), graph.next(body.leave), body.turns(graph));
    let [into, back] = [(); 2].map(|()| graph.add(Op::End, &[], Stamp::Void));
    let before = graph.detach(entry);
    graph.set_successors(before, &[into]);
    let outer = graph.add(Op::Loop, &[into, back], Stamp::Void);
    let new_phi = |&phi: &NodeId| graph.add(Op::Phi, &[outer, graph.input(phi, 1), phi], graph.stamp(phi));
    let phis: Edges = body.phis.iter().map(new_phi).collect();
    body.start_with(graph, &phis);
    let state = graph.state_on_entry(graph.input(poll, 0), head);
    graph.set_input(poll, 0, state);
    graph.set_successors(outer, &[poll]);
    graph.set_successors(poll, &[entry]);

    let stays = Check::of(graph, body.test).expect("a test has a check").is(graph.next(body.test) == body.stay);
    graph.detach(after);
    let again = graph.add_branch(stays, turns / (turns + STRIP as f64), [back, after]);
    graph.set_successors(body.leave, &[again]);
    let [first, limit] = [graph.input(body.counter, 1), body.limit].map(|int| graph.convert(int, Type::Long));
    let reached = graph.binary_with(BinaryOp::Add, first, STRIP * body.stride);
    let nearer = graph.binary(if body.stride > 0 { BinaryOp::Min } else { BinaryOp::Max }, limit, reached);
    let nearer = graph.convert(nearer, Type::Int);
    graph.set_input(body.test, usize::from(graph.input(body.test, 0) == body.counter), nearer);
    body.expect_turns(graph, turns * STRIP as f64 / (turns + STRIP as f64));
}
