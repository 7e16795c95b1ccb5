//! Divides an inner loop among neighbouring threads of a device, so that there are more of them and their loads coalesce.
//!
//! The loop is the innermost one that holds every store. Each lane does all that is outside it, and a share of its turns.

use std::ops::Range;

use cortado_api::{LiveHeap, Refusal};
use hashbrown::{HashMap, HashSet};

use super::interpreter::Numbering;
use super::survey::{Survey, Surveyor};
use super::{Effort, Kernel, Launch, dependence, iteration_number, never, parameter};
use crate::analysis::Cfg;
use crate::ir::{BinaryOp, Constant, Graph, Location, NodeId, OpKind, Stamp, Type};

/// So many threads fill any device.
const ENOUGH_THREADS: u64 = 1 << 20;
/// So many keep it busy, if their stores are neighbours already.
const MANY_THREADS: u64 = 1 << 14;
const WARP: u64 = 32;

/// The loop's head in the kernel's own graph, and in the surveyor's.
pub(super) struct Lanes {
    pub own: NodeId,
    pub surveyed: NodeId,
}

impl Lanes {
    /// `copies` leads from the kernel's own nodes to the surveyor's.
    pub fn find(surveyor: &Surveyor, copies: &HashMap<NodeId, NodeId>) -> Option<Self> {
        let Surveyor { graph, cfg, .. } = surveyor;
        let holds_stores =
            |body: &Range<usize>| graph.nodes_of(OpKind::Store).all(|it| body.contains(&cfg.block_of[it]));
        let body = cfg.loops().find(holds_stores)?;
        let [head, _, test] = cfg.blocks[body.start].nodes[..] else { return None };
        let leaves = |block: usize| cfg.blocks[block].successors.iter().any(|to| !body.contains(to));
        let is_counter = |node| graph.step_of(node, head).is_some();
        let is_regular = graph.kind(test) == OpKind::If
            && body.clone().all(|block| leaves(block) == (block == body.start))
            && graph.phis(head).into_iter().all(is_counter)
            && graph.inputs(test).iter().filter(|&&operand| !is_counter(operand)).count() == 1
            && stay_inside(graph, cfg, &body, test);
        let own = *copies.iter().find(|&(_, &copy)| copy == head && is_regular)?.0;
        Some(Self { own, surveyed: head })
    }

    pub fn turns(&self, survey: &Survey) -> Option<u64> {
        survey.turns.get(&self.surveyed).map(|&(_, most)| most)
    }
}

/// Whether a loop's counters are used only in it, and by its test only as they are.
fn stay_inside(graph: &Graph, cfg: &Cfg, body: &Range<usize>, test: NodeId) -> bool {
    let counters = graph.phis(cfg.blocks[body.start].head());
    let (mut seen, mut work) = (HashSet::new(), counters.to_vec());
    while let Some(node) = work.pop() {
        for &user in graph.usages(node) {
            let place = if graph.kind(user) == OpKind::Phi { graph.input(user, 0) } else { user };
            if !graph.op(place).is_fixed() {
                work.extend(seen.insert(user).then_some(user));
            } else if !body.contains(&cfg.block_of[place]) || user == test && !counters.contains(&node) {
                return false;
            }
        }
    }
    true
}

impl Kernel {
    /// The same launch with an inner loop divided among lanes, if its turns are independent too and that should help.
    pub fn spread(&self, heap: &dyn LiveHeap, launch: &Launch) -> Option<Launch> {
        let (lanes, turns, iterations) = (self.lanes.as_ref()?, launch.effort.breadth, launch.count);
        if turns < 2 || iterations > ENOUGH_THREADS << 10 {
            return None;
        }
        let stores_are_neighbours = || {
            let sketch = self.surveyor.survey(heap, &launch.arguments, Numbering::Sketch(iterations));
            let mut stores = sketch.touches.iter().filter(|touch| touch.writes);
            stores.all(|store| store.access.location == Location::Element && store.index.stride.abs() == 1)
        };
        if iterations >= MANY_THREADS && stores_are_neighbours() {
            return None;
        }
        let numbering = Numbering::Turns { head: lanes.surveyed, turns, iterations };
        let survey = self.surveyor.survey(heap, &launch.arguments, numbering);
        lanes.turns(&survey).filter(|&most| most <= turns)?;
        dependence::check(&survey.touches, turns).ok()?;

        let lane_bits = turns.min(WARP.max(ENOUGH_THREADS / iterations)).next_power_of_two().ilog2();
        let effort = Effort { work: launch.effort.work / f64::from(1 << lane_bits), ..launch.effort };
        let mut spread = Launch { count: iterations << lane_bits, lane_bits, effort, ..launch.clone() };
        spread.arguments[self.arguments.len()] = lane_bits.into();
        Some(spread)
    }

    /// Makes a copy of one of the kernel's graphs take an iteration and a lane from its number.
    pub(super) fn divide(&self, graph: &mut Graph, head: NodeId) -> Result<(), Refusal> {
        let (number, bits) =
            (iteration_number(graph), parameter(graph, 1 + self.arguments.len(), Stamp::between(Type::Int, 0, 30)));
        let users = graph.usages(number).to_vec();
        let iteration = graph.binary(BinaryOp::ShiftRight, number, bits);
        for user in users {
            if let Some(input) = graph.inputs(user).iter().position(|&input| input == number) {
                graph.set_input(user, input, iteration);
            }
        }
        let first_lane = graph.binary(BinaryOp::ShiftLeft, iteration, bits);
        let lane = graph.binary(BinaryOp::Subtract, number, first_lane);
        for counter in graph.phis(head) {
            let Some(step) = graph.step_of(counter, head) else { return never("an inner loop does not count") };
            let (ty, step) = (graph.ty(counter), graph.add_constant(Constant::integer(graph.ty(counter), step)));
            let lane = if ty == Type::Int { graph.convert(lane, ty) } else { lane };
            let (ahead, leap) =
                (graph.binary(BinaryOp::Multiply, lane, step), graph.binary(BinaryOp::ShiftLeft, step, bits));
            let first = graph.binary(BinaryOp::Add, graph.input(counter, 1), ahead);
            let next = graph.binary(BinaryOp::Add, counter, leap);
            (1..graph.inputs(counter).len())
                .for_each(|way| graph.set_input(counter, way, if way == 1 { first } else { next }));
        }
        Ok(())
    }
}
