//! Puts a vector loop in front of a simple counted loop. The original makes the turns that are left.
//!
//! Where a turn would leave the loop or fail a guard, the vector loop stops before it.
//!
//! Only operations that are exact in any order are reductions, so a sum of floating-point values stays scalar.

mod lanes;

use cortado_api::{Bailout, Level, VmView};
use hashbrown::{HashMap, HashSet};

use super::Pass;
use super::body::{Body, depending_on};
use super::canonicalise::canonicalising;
use super::effects::AliasClass;
use crate::fold::Check;
use crate::ir::{Access, BinaryOp, Cell, Constant, Graph, Location, NodeId, Op, Stamp, Step, Type};

/// With fewer turns, setting up the vectors costs more than they save.
const LEAST_TURNS: f64 = 12.0;
/// What the original is left with.
const TURNS_LEFT: f64 = 3.0;
/// Elements that are at most this far apart share a stream.
const MAX_OFFSET: i64 = 1 << 20;
/// A loop in which a turn depends on one of so many before it has too little to do side by side.
const LEAST_DISTANCE: i64 = 16;

pub struct Vectorise;

impl Pass for Vectorise {
    fn name(&self) -> &'static str {
        "vectorise"
    }

    fn level(&self) -> Level {
        Level::O2
    }

    fn run(&self, graph: &mut Graph, vm: &dyn VmView) -> Result<(), Bailout> {
        canonicalising(graph, vm, |graph| {
            for head in Body::all(graph) {
                if let Some(body) = Body::of(graph, head)
                    && body.turns(graph) >= LEAST_TURNS
                    && body.stride.abs() == 1
                {
                    [false, true].into_iter().find_map(|descends| Planner::new(graph, &body, descends).vectorise());
                }
            }
        });
        Ok(())
    }
}

/// The value of a phi to which each turn adds `step`.
fn after_turns(graph: &mut Graph, phi: NodeId, step: i64, turns: NodeId) -> NodeId {
    let turns = if graph.ty(phi) == Type::Int { graph.convert(turns, Type::Int) } else { turns };
    let travelled = graph.binary_with(BinaryOp::Multiply, turns, step);
    graph.binary(BinaryOp::Add, graph.input(phi, 1), travelled)
}

/// A load or a store that has been planned.
#[derive(Clone, Copy)]
struct Planned {
    step: u32,
    class: AliasClass,
    /// Its first index, as a variable and a constant.
    first: (NodeId, i64),
}

/// A phi that gathers a value over the turns.
struct Reduction {
    phi: NodeId,
    /// The step that holds its parts.
    step: u32,
    op: Option<BinaryOp>,
    depending: HashSet<NodeId>,
}

struct Planner<'a> {
    graph: &'a mut Graph,
    body: &'a Body,
    /// The indices fall, so the turns are numbered from the last.
    descends: bool,
    steps: Vec<(Cell, Step)>,
    /// Each with its array and its first index.
    streams: Vec<[NodeId; 2]>,
    scalars: Vec<NodeId>,
    accesses: Vec<Planned>,
    /// The step that has a node's value, or its low bits, in lanes of a cell.
    values: HashMap<(NodeId, Cell), u32>,
}

impl<'a> Planner<'a> {
    fn new(graph: &'a mut Graph, body: &'a Body, descends: bool) -> Self {
        let (steps, streams, scalars, accesses, values) = Default::default();
        Self { graph, body, descends, steps, streams, scalars, accesses, values }
    }

    fn vectorise(mut self) -> Option<()> {
        let body = self.body;
        for &node in &body.code.fixed {
            match body.code.exits.get(&node) {
                Some(&stays) => self.exit(stays)?,
                None => self.access(node)?,
            }
        }
        let mut reductions = Vec::new();
        for &phi in &body.phis {
            if self.graph.step_of(phi, body.head).is_none() {
                reductions.push(self.reduction(phi)?);
            }
        }
        (self.has_stored() || body.leaves_early() || !reductions.is_empty()).then(|| self.install(&reductions))
    }

    fn has_stored(&self) -> bool {
        self.steps.iter().any(|(_, step)| matches!(step, Step::Store { .. }))
    }

    /// The original makes the interrupted turns again, so they must have had no effect.
    fn exit(&mut self, stays: Check) -> Option<()> {
        let lane = self.lanes_to_compare(stays, Cell::I8).filter(|_| !self.has_stored())?;
        let mask = self.mask(stays.negated(), lane)?;
        self.add(lane, Step::Exit { mask });
        Some(())
    }

    fn install(mut self, reductions: &[(NodeId, u32, BinaryOp)]) {
        let count = self.count();
        let Self { graph, body, .. } = self;
        let inputs = [&[count], self.streams.as_flattened(), &self.scalars].concat();
        let op =
            Op::VectorLoop { descends: self.descends, streams: self.streams.len() as u32, steps: self.steps.into() };
        let made = graph.add_before(graph.input(body.head, 0), op, &inputs, Stamp::between(Type::Long, 0, 1 << 32));
        for &phi in &body.phis {
            if let Some(step) = graph.step_of(phi, body.head) {
                let first = after_turns(graph, phi, step, made);
                graph.set_input(phi, 1, first);
            }
        }
        for &(phi, step, op) in reductions {
            let reduced = graph.unique(Op::Reduced { step }, &[made], Stamp::any(graph.ty(phi)));
            let first = graph.binary(op, graph.input(phi, 1), reduced);
            graph.set_input(phi, 1, first);
        }
        body.expect_turns(graph, TURNS_LEFT);
    }

    /// How many turns the loop makes.
    fn count(&mut self) -> NodeId {
        let Self { graph, body, .. } = self;
        let [first, limit] = [graph.input(body.counter, 1), body.limit].map(|int| graph.convert(int, Type::Long));
        let (from, to) = if body.stride > 0 { (first, limit) } else { (limit, first) };
        let distance = graph.binary(BinaryOp::Subtract, to, from);
        let count = graph.binary_with(BinaryOp::Add, distance, 1 + body.reach * body.stride);
        graph.binary_with(BinaryOp::Max, count, 0)
    }

    fn add(&mut self, lane: Cell, step: Step) -> u32 {
        self.steps.push((lane, step));
        self.steps.len() as u32 - 1
    }

    fn scalar_number(&mut self, node: NodeId) -> u32 {
        self.scalars.push(node);
        self.scalars.len() as u32 - 1
    }

    /// The value of an index in the turn numbered zero, and what each higher number adds to it.
    fn progression(&mut self, index: NodeId) -> Option<(NodeId, i64)> {
        if !self.body.varying.contains(&index) {
            return Some((index, 0));
        } else if let Some(step) = self.graph.step_of(index, self.body.head) {
            if !self.descends {
                return Some((self.graph.input(index, 1), step));
            }
            let count = self.count();
            let last = self.graph.binary_with(BinaryOp::Add, count, -1);
            return Some((after_turns(self.graph, index, step, last), step.wrapping_neg()));
        }
        let Op::Binary { op: op @ (BinaryOp::Add | BinaryOp::Subtract) } = *self.graph.op(index) else { return None };
        let [a, b] = self.graph.operands(index);
        // One operand is left alone, so that a shared one is not searched twice.
        (!self.body.varying.contains(&a) || !self.body.varying.contains(&b)).then_some(())?;
        let (a, b) = (self.progression(a)?, self.progression(b)?);
        Some((self.graph.binary(op, a.0, b.0), if op == BinaryOp::Add { a.1 + b.1 } else { a.1 - b.1 }))
    }

    /// The stream of an array that has an element nearby, and how far away that is.
    fn stream(&mut self, array: NodeId, first: NodeId) -> (u32, i32) {
        let (variable, constant) = self.graph.split_constant(first);
        let nearby = (0..).zip(&self.streams).find_map(|(number, &[other, index])| {
            let offset = constant - self.graph.split_constant(index).1;
            (other == array && self.graph.split_constant(index).0 == variable && offset.abs() < MAX_OFFSET)
                .then_some((number, offset as i32))
        });
        nearby.unwrap_or_else(|| {
            self.streams.push([array, first]);
            (self.streams.len() as u32 - 1, 0)
        })
    }

    fn access(&mut self, node: NodeId) -> Option<()> {
        let (Op::Load { access } | Op::Store { access, .. }) = *self.graph.op(node) else { return None };
        let [array, index] = self.graph.operands(node);
        let is_plain = access.location == Location::Element && access == Access::element(access.cell);
        (is_plain && access.cell != Cell::Compressed && !self.body.varying.contains(&array)).then_some(())?;
        let (first, slope) = self.progression(index)?;
        let (lane, (stream, offset)) = (lanes::signed(access.cell), self.stream(array, first));
        let mask = match self.body.code.conditions.get(&node) {
            // No check has been made of the turns that leave the access out, so its index must not wrap in them.
            Some(&check) if self.graph.stamp(self.body.counter).is_non_negative() => Some(self.mask(check, lane)?),
            Some(_) => return None,
            None => None,
        };
        let step = match (self.graph.inputs(node).get(2).copied(), slope) {
            (Some(value), 1) => Step::Store { stream, offset, value: self.value(value, lane)?, mask },
            (None, 1) => Step::Load { stream, offset, mask },
            (None, 0) if mask.is_none() => Step::LoadOne { stream, offset },
            _ => return None,
        };
        let later = Planned {
            step: self.add(lane, step),
            class: AliasClass::of(access),
            first: self.graph.split_constant(first),
        };
        self.values.insert((node, lane), later.step);
        for earlier in self.accesses.clone().into_iter().filter(|earlier| earlier.class == later.class) {
            self.keep_order(earlier, later, lane)?;
        }
        self.accesses.push(later);
        Some(())
    }

    /// Side by side, the later access of one turn moves behind the earlier access of the following turns.
    fn keep_order(&mut self, earlier: Planned, later: Planned, lane: Cell) -> Option<()> {
        let steps = [earlier, later].map(|access| self.steps[access.step as usize].1);
        if !steps.iter().any(|step| matches!(step, Step::Store { .. })) {
            return Some(());
        }
        if earlier.first.0 == later.first.0 && !steps.iter().any(|step| matches!(step, Step::LoadOne { .. })) {
            let streams = steps.map(|step| step.element().map(|(stream, _)| stream));
            match (later.first.1 - earlier.first.1) * if self.descends { -1 } else { 1 } {
                distance if (-MAX_OFFSET..=0).contains(&distance) => return Some(()),
                1..LEAST_DISTANCE if streams[0] == streams[1] => return None,
                _ => {}
            }
        }
        self.add(lane, Step::Apart { earlier: earlier.step, later: later.step });
        Some(())
    }

    /// Returns the phi, the step that holds its parts, and the operation that combines them.
    fn reduction(&mut self, phi: NodeId) -> Option<(NodeId, u32, BinaryOp)> {
        let (ty, lane) = (self.graph.ty(phi), lanes::natural(self.graph.ty(phi))?);
        let mut depending = depending_on(self.graph, [phi].into_iter())?;
        // A choice depends on the phi if one of its values does, and so does all that is computed from it.
        let choices = || self.body.code.choices.keys().flat_map(|&merge| self.graph.phis(merge));
        while let Some(choice) = choices().find(|&choice| {
            !depending.contains(&choice) && self.graph.inputs(choice).iter().any(|input| depending.contains(input))
        }) {
            depending.extend(depending_on(self.graph, [choice].into_iter())?);
        }
        let mut reduction = Reduction { phi, step: self.add(lane, Step::Turn), op: None, depending };
        let value = self.gathered(self.graph.input(phi, 2), lane, &mut reduction, &mut HashMap::new())?;
        let (op, step) = (reduction.op?, reduction.step);
        let neutral = match op {
            BinaryOp::Add | BinaryOp::Xor => self.graph.add_constant(Constant::zero(ty)),
            BinaryOp::Multiply => self.graph.add_constant(Constant::integer(ty, 1)),
            _ => self.graph.input(phi, 1),
        };
        self.steps[step as usize].1 = Step::Carried { op, number: self.scalar_number(neutral) };
        self.add(lane, Step::Carry { into: step, value });
        Some((phi, step, op))
    }

    /// The lanes of a node that is the reduction's phi combined, by one operation, with values that ignore the phi.
    fn gathered(
        &mut self,
        node: NodeId,
        lane: Cell,
        reduction: &mut Reduction,
        known: &mut HashMap<NodeId, u32>,
    ) -> Option<u32> {
        use BinaryOp::{Add, And, Max, Min, Multiply, Or, Subtract, Xor};
        if node == reduction.phi {
            return Some(reduction.step);
        } else if let Some(&step) = known.get(&node) {
            return Some(step);
        }
        let step = if let Some((check, [x, y])) = self.choice(node) {
            let arms = [self.gathered(x, lane, reduction, known)?, self.gathered(y, lane, reduction, known)?];
            self.blend(check, arms, lane)?
        } else {
            let Op::Binary { op } = *self.graph.op(node) else { return None };
            let combining = match op {
                Min | Max => op,
                Add | Multiply | And | Or | Xor if lane.ty().is_integer() => op,
                Subtract if lane.ty().is_integer() => Add,
                _ => return None,
            };
            (*reduction.op.get_or_insert(combining) == combining).then_some(())?;
            let [a, b] = self.graph.operands(node);
            let (a, b) = if op != Subtract && reduction.depending.contains(&b) { (b, a) } else { (a, b) };
            let (a, b) = (self.gathered(a, lane, reduction, known)?, self.value(b, lane)?);
            self.add(lane, Step::Binary { op, a, b })
        };
        known.insert(node, step);
        Some(step)
    }
}
