//! Puts a copy of a small counted loop in front of it that makes several turns for each test.
//!
//! The original makes the turns that are left, so nothing after it changes.

use hashbrown::{HashMap, HashSet};

use super::counted::Counter;
use crate::fold::Check;
use crate::ir::{BinaryOp, Edges, Graph, NodeId, Op, OpKind, Probability, Stamp, Test};

const FACTOR: i64 = 4;
const LEAST_TURNS: f64 = 24.0;
/// In a longer body the test is too small a part of the work.
const MAX_NODES: usize = 16;

/// Does nothing unless the loop is a test and one block.
pub(super) fn unroll(graph: &mut Graph, counter: &Counter, turns: f64) {
    let (head, begin) = (graph.input(counter.phi, 0), counter.passed.1);
    if turns < LEAST_TURNS || graph.predecessor(begin) != Some(graph.next(head)) || graph.kind(begin) != OpKind::Begin {
        return;
    }
    let next = |&node: &NodeId| (!graph.op(node).ends_block()).then(|| graph.next(node));
    let mut body: Vec<NodeId> = std::iter::successors(Some(graph.next(begin)), next).collect();
    let phis = graph.phis(head);
    let is_one_block = graph.inputs(head)[1..] == *body.pop().as_slice();
    let has_site = body.iter().any(|&node| graph.op(node).has_state());
    let Some(varying) = varying_nodes(graph, &phis, &body).filter(|_| is_one_block && !has_site) else { return };

    let entry = graph.input(head, 0);
    let [into, back] = [(); 2].map(|()| graph.add(Op::End, &[], Stamp::Void));
    let before = graph.detach(entry);
    graph.set_successors(before, &[into]);
    let new_head = graph.add(Op::Loop, &[into, back], Stamp::Void);
    let new_phi = |&phi: &NodeId| graph.add(Op::Phi, &[new_head, graph.input(phi, 1)], graph.stamp(phi));
    let new_phis: Edges = phis.iter().map(new_phi).collect();
    let mut copies: HashMap<NodeId, NodeId> = phis.iter().copied().zip(new_phis.iter().copied()).collect();

    let [a, b] = graph.operands(graph.next(head));
    let check = has_room(graph, counter, if a == counter.phi { b } else { a }, copies[&counter.phi]);
    let test = graph.add(Op::If { condition: check.condition }, &[check.a, check.b], Stamp::Void);
    let [stay, leave] = split(graph, test, FACTOR as f64 / turns);
    graph.set_successors(new_head, &[test]);
    graph.set_successors(stay, &[back]);
    graph.set_successors(leave, &[entry]);
    for _ in 0..FACTOR {
        for &node in &body {
            let inputs = copy_inputs(graph, node, &varying, &mut copies);
            copies.insert(node, graph.add_before(back, graph.op(node).clone(), &inputs, graph.stamp(node)));
        }
        let next_values = phis.iter().map(|&phi| (phi, copy(graph, graph.input(phi, 2), &varying, &mut copies)));
        copies = next_values.collect();
    }
    for (&phi, &new_phi) in phis.iter().zip(&new_phis) {
        graph.push_input(new_phi, copies[&phi]);
        graph.set_input(phi, 1, new_phi);
    }
}

fn split(graph: &mut Graph, test: NodeId, second: f64) -> [NodeId; 2] {
    let begin = |share| graph.add(Op::Begin { probability: Probability::new(share) }, &[], Stamp::Void);
    let begins = [1.0 - second, second].map(begin);
    graph.set_successors(test, &begins);
    begins
}

/// The check that the counter, now `value`, passes the loop's test in the next `FACTOR` turns.
fn has_room(graph: &mut Graph, counter: &Counter, limit: NodeId, value: NodeId) -> Check {
    // The first value that does not, kept from wrapping.
    let shift = counter.reach + counter.stride.signum() - (FACTOR - 1) * counter.stride;
    let (clamp, extreme) = if counter.stride > 0 { (BinaryOp::Max, i32::MIN) } else { (BinaryOp::Min, i32::MAX) };
    let limit = graph.binary_with(clamp, limit, i64::from(extreme) - shift);
    let bound = graph.binary_with(BinaryOp::Add, limit, shift);
    if counter.stride > 0 { Check::new(Test::Less, value, bound) } else { Check::new(Test::Less, bound, value) }
}

/// The arithmetic that depends on a turn, unless there is too much of it.
fn varying_nodes(graph: &Graph, phis: &[NodeId], body: &[NodeId]) -> Option<HashSet<NodeId>> {
    let (mut varying, mut work) = (HashSet::new(), [phis, body].concat());
    while let Some(node) = work.pop() {
        work.extend(graph.usages(node).iter().filter(|&&user| graph.op(user).is_pure() && varying.insert(user)));
        if varying.len() + body.len() > MAX_NODES {
            return None;
        }
    }
    Some(varying)
}

fn copy_inputs(
    graph: &mut Graph,
    node: NodeId,
    varying: &HashSet<NodeId>,
    copies: &mut HashMap<NodeId, NodeId>,
) -> Edges {
    Edges::from_slice(graph.inputs(node)).into_iter().map(|input| copy(graph, input, varying, copies)).collect()
}

fn copy(graph: &mut Graph, node: NodeId, varying: &HashSet<NodeId>, copies: &mut HashMap<NodeId, NodeId>) -> NodeId {
    if varying.contains(&node) && !copies.contains_key(&node) {
        let inputs = copy_inputs(graph, node, varying, copies);
        copies.insert(node, graph.fold(graph.op(node).clone(), &inputs));
    }
    copies.get(&node).copied().unwrap_or(node)
}
