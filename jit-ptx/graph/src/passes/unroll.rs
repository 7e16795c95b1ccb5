//! Unrolls small counted loops: wholly if they make a few turns, else by a copy in front that makes several turns for
//! each test. The original makes the turns that are left, so nothing after it changes.

use cortado_api::{Bailout, Level, VmView};
use hashbrown::HashMap;

use super::Pass;
use super::body::{self, Body};
use super::canonicalise::canonicalising;
use crate::fold::Check;
use crate::ir::{BinaryOp, Edges, Graph, NodeId, Op, Stamp, Test};

const FACTOR: i64 = 4;
const LEAST_TURNS: f64 = 24.0;
/// In a longer body the test is too small a part of the work.
const MAX_NODES: usize = 16;
const MAX_CONSTANT_TURNS: i64 = 16;
/// With a longer stride, the bound of the copy could wrap.
const MAX_STRIDE: i64 = 1 << 16;

pub struct Unroll;

impl Pass for Unroll {
    fn name(&self) -> &'static str {
        "unroll"
    }

    fn level(&self) -> Level {
        Level::O2
    }

    fn run(&self, graph: &mut Graph, vm: &dyn VmView) -> Result<(), Bailout> {
        canonicalising(graph, vm, |graph| {
            for head in Body::all(graph) {
                if let Some(body) = Body::of(graph, head).filter(Body::is_plain)
                    && body.turns(graph) >= LEAST_TURNS
                    && body.size() <= MAX_NODES
                    && body.stride.abs() <= MAX_STRIDE
                {
                    add_faster_loop(graph, &body);
                }
            }
        });
        Ok(())
    }
}

type Copies = HashMap<NodeId, NodeId>;

impl Body {
    /// Puts some turns in front of `next`. Takes the values of the phis before them, and returns those after.
    fn repeat(&self, graph: &mut Graph, turns: i64, next: NodeId, values: &[NodeId]) -> Edges {
        (0..turns).fold(Edges::from_slice(values), |values, _| {
            let mut copies: Copies = self.phis.iter().copied().zip(values).collect();
            for &node in &self.code.fixed {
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
}

/// Replaces a loop whose counter does not wrap with its turns, if they are few.
pub(super) fn unroll_wholly(graph: &mut Graph, head: NodeId) {
    let Some(body) = Body::of(graph, head).filter(Body::is_plain) else { return };
    let Some((first, limit)) = graph.integer(graph.input(body.counter, 1)).zip(graph.integer(body.limit)) else {
        return;
    };
    let turns = ((limit + body.reach - first + body.stride) / body.stride).max(0);
    if turns <= MAX_CONSTANT_TURNS && body.size() * turns as usize <= body::MAX_NODES {
        let values = body.repeat(graph, turns, graph.input(head, 0), &body.first_values(graph));
        body.start_with(graph, &values);
        graph.resolve_split(body.test, usize::from(graph.next(body.test) == body.stay));
    }
}

fn add_faster_loop(graph: &mut Graph, body: &Body) {
    let entry = graph.input(body.head, 0);
    let [into, back] = [(); 2].map(|()| graph.add(Op::End, &[], Stamp::Void));
    let before = graph.detach(entry);
    graph.set_successors(before, &[into]);
    let head = graph.add(Op::Loop, &[into, back], Stamp::Void);
    let new_phi = |&phi: &NodeId| graph.add(Op::Phi, &[head, graph.input(phi, 1)], graph.stamp(phi));
    let phis: Edges = body.phis.iter().map(new_phi).collect();
    body.start_with(graph, &phis);

    let check = has_room(graph, body, graph.input(body.counter, 1));
    let test = graph.add_branch(check, 1.0 - FACTOR as f64 / body.turns(graph), [back, entry]);
    graph.set_successors(head, &[test]);
    let values = body.repeat(graph, FACTOR, back, &phis);
    phis.iter().zip(values).for_each(|(&phi, value)| graph.push_input(phi, value));
    body.expect_turns(graph, FACTOR as f64);
}

/// The check that the counter, now `value`, passes the loop's test in the next `FACTOR` turns.
fn has_room(graph: &mut Graph, body: &Body, value: NodeId) -> Check {
    // The first value that does not, kept from wrapping.
    let shift = body.reach + body.stride.signum() - (FACTOR - 1) * body.stride;
    let (clamp, extreme) = if body.stride > 0 { (BinaryOp::Max, i32::MIN) } else { (BinaryOp::Min, i32::MAX) };
    let limit = graph.binary_with(clamp, body.limit, i64::from(extreme) - shift);
    let bound = graph.binary_with(BinaryOp::Add, limit, shift);
    if body.stride > 0 { Check::new(Test::Less, value, bound) } else { Check::new(Test::Less, bound, value) }
}
