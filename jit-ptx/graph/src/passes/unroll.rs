//! Unrolls small counted loops: wholly if they make a few turns, else by a copy in front that makes several turns for
//! each test. The original makes the turns that are left, so nothing after it changes.

use hashbrown::{HashMap, HashSet};

use super::counted::Counter;
use crate::fold::Check;
use crate::ir::{BinaryOp, Edges, Graph, NodeId, Op, OpKind, Probability, Stamp, Test};

const FACTOR: i64 = 4;
const LEAST_TURNS: f64 = 24.0;
/// In a longer body the test is too small a part of the work.
const MAX_NODES: usize = 16;
/// A loop with a constant number of turns is replaced by them if they have no more nodes than this.
const MAX_NODES_IN_ALL: usize = 256;
const MAX_CONSTANT_TURNS: i64 = 16;

/// A loop that is a test and one block without sites.
struct Body {
    phis: Edges,
    fixed: Vec<NodeId>,
    /// The arithmetic that depends on a turn.
    varying: HashSet<NodeId>,
}

type Copies = HashMap<NodeId, NodeId>;

impl Body {
    fn of(graph: &Graph, head: NodeId, begin: NodeId) -> Option<Self> {
        if graph.predecessor(begin) != Some(graph.next(head)) || graph.kind(begin) != OpKind::Begin {
            return None;
        }
        let next = |&node: &NodeId| (!graph.op(node).ends_block()).then(|| graph.next(node));
        let mut fixed: Vec<NodeId> = std::iter::successors(Some(graph.next(begin)), next).collect();
        if graph.inputs(head)[1..] != *fixed.pop().as_slice() || fixed.iter().any(|&node| graph.op(node).has_state()) {
            return None;
        }
        let phis = graph.phis(head);
        let (mut varying, mut work) = (HashSet::new(), [&phis[..], &fixed].concat());
        while let Some(node) = work.pop().filter(|_| varying.len() <= MAX_NODES_IN_ALL) {
            work.extend(graph.usages(node).iter().filter(|&&user| graph.op(user).is_pure() && varying.insert(user)));
        }
        Some(Self { phis, fixed, varying })
    }

    fn size(&self) -> usize {
        self.fixed.len() + self.varying.len()
    }

    /// Puts some turns in front of `next`. Takes the values of the phis before them, and returns those after.
    fn repeat(&self, graph: &mut Graph, turns: i64, next: NodeId, values: &[NodeId]) -> Edges {
        (0..turns).fold(Edges::from_slice(values), |values, _| {
            let mut copies: Copies = self.phis.iter().copied().zip(values).collect();
            for &node in &self.fixed {
                let inputs = self.copy_inputs(graph, node, &mut copies);
                copies.insert(node, graph.add_before(next, graph.op(node).clone(), &inputs, graph.stamp(node)));
            }
            self.phis.iter().map(|&phi| self.copy(graph, graph.input(phi, 2), &mut copies)).collect()
        })
    }

    fn copy_inputs(&self, graph: &mut Graph, node: NodeId, copies: &mut Copies) -> Edges {
        Edges::from_slice(graph.inputs(node)).into_iter().map(|input| self.copy(graph, input, copies)).collect()
    }

    fn copy(&self, graph: &mut Graph, node: NodeId, copies: &mut Copies) -> NodeId {
        if self.varying.contains(&node) && !copies.contains_key(&node) {
            let inputs = self.copy_inputs(graph, node, copies);
            copies.insert(node, graph.fold(graph.op(node).clone(), &inputs));
        }
        copies.get(&node).copied().unwrap_or(node)
    }

    fn first_values(&self, graph: &Graph) -> Edges {
        self.phis.iter().map(|&phi| graph.input(phi, 1)).collect()
    }

    fn start_with(&self, graph: &mut Graph, values: &[NodeId]) {
        self.phis.iter().zip(values).for_each(|(&phi, &value)| graph.set_input(phi, 1, value));
    }
}

pub(super) fn unroll(graph: &mut Graph, counter: &Counter, turns: f64) {
    let (head, begin) = (graph.input(counter.phi, 0), counter.passed.1);
    let Some(body) = Body::of(graph, head, begin) else { return };
    let test = graph.next(head);
    let limit = graph.input(test, usize::from(graph.input(test, 0) == counter.phi));
    let ends = graph.integer(graph.input(counter.phi, 1)).zip(graph.integer(limit));
    let exact = ends.map(|(first, limit)| ((limit + counter.reach - first + counter.stride) / counter.stride).max(0));
    match exact {
        Some(turns @ ..=MAX_CONSTANT_TURNS) if body.size() * turns.max(1) as usize <= MAX_NODES_IN_ALL => {
            let values = body.repeat(graph, turns, graph.input(head, 0), &body.first_values(graph));
            body.start_with(graph, &values);
            graph.resolve_split(test, usize::from(graph.next(test) == begin));
        }
        _ if turns >= LEAST_TURNS && body.size() <= MAX_NODES => add_faster_loop(graph, counter, limit, &body, turns),
        _ => {}
    }
}

fn add_faster_loop(graph: &mut Graph, counter: &Counter, limit: NodeId, body: &Body, turns: f64) {
    let entry = graph.input(graph.input(counter.phi, 0), 0);
    let [into, back] = [(); 2].map(|()| graph.add(Op::End, &[], Stamp::Void));
    let before = graph.detach(entry);
    graph.set_successors(before, &[into]);
    let head = graph.add(Op::Loop, &[into, back], Stamp::Void);
    let new_phi = |&phi: &NodeId| graph.add(Op::Phi, &[head, graph.input(phi, 1)], graph.stamp(phi));
    let phis: Edges = body.phis.iter().map(new_phi).collect();
    body.start_with(graph, &phis);

    let check = has_room(graph, counter, limit, graph.input(counter.phi, 1));
    let test = graph.add(Op::If { condition: check.condition }, &[check.a, check.b], Stamp::Void);
    let [stay, leave] = split(graph, test, FACTOR as f64 / turns);
    graph.set_successors(head, &[test]);
    graph.set_successors(stay, &[back]);
    graph.set_successors(leave, &[entry]);
    let values = body.repeat(graph, FACTOR, back, &phis);
    phis.iter().zip(values).for_each(|(&phi, value)| graph.push_input(phi, value));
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
