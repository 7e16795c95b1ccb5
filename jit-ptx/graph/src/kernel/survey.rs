//! Abstract interpretation of a kernel with the values of one launch: what it touches, whether it can fail, and its work.

use std::rc::Rc;

use cortado_api::{ClassId, LiveHeap, SubtypeTest, VmView};
use hashbrown::{HashMap, HashSet};

use super::Launch;
use super::bounds::{Bounds, multiples_within};
use super::function::place_of;
use crate::Schedule;
use crate::analysis::Cfg;
use crate::fold::Check;
use crate::ir::{
    Access, BinaryOp, Cell, Constant, Graph, Location, NodeId, NodeMap, Null, Op, OpKind, Test, Type, UnaryOp,
};

/// More objects than this behind one value are not followed.
const MAX_OBJECTS: usize = 1 << 22;
const MAX_DEPTH: usize = 48;
/// For the estimates: the turns of a loop that does not count, the cost of a slow operation, an object's size.
const GUESSED_TURNS: f64 = 16.0;
const SLOW_OPERATION: f64 = 8.0;
const CALL: f64 = 40.0;
const OBJECT_BYTES: u64 = 32;

/// An object, and the first and last iteration in which a value may be it.
#[derive(Clone, Copy)]
pub(super) struct Sighting {
    pub object: u64,
    pub iterations: (i128, i128),
}

#[derive(Default)]
pub(super) struct Objects {
    pub sightings: Vec<Sighting>,
    may_be_null: bool,
}

#[derive(Clone)]
enum Value {
    Integer(Bounds),
    Objects(Rc<Objects>),
    Unknown,
}

/// A load or store of a field or an element.
pub(super) struct Touch {
    pub node: NodeId,
    pub access: Access,
    pub writes: bool,
    pub objects: Option<Rc<Objects>>,
    pub index: Bounds,
}

pub(super) struct Survey {
    pub touches: Vec<Touch>,
    cannot_fail: bool,
    work: f64,
}

/// What the surveys of one kernel share.
pub(super) struct Surveyor {
    graph: Graph,
    cfg: Cfg,
    /// The operations in each block.
    costs: Vec<f64>,
    /// The source line of each load and store.
    pub places: HashMap<NodeId, String>,
}

struct Interpreter<'a> {
    graph: &'a Graph,
    heap: &'a dyn LiveHeap,
    arguments: &'a [u64],
    count: u64,
    /// The values of the fixed nodes and phis so far.
    fixed: NodeMap<Option<Value>>,
    /// What the branches that lead to the current block say, the newest last.
    refined: Vec<(NodeId, Bounds)>,
    /// The values of floating nodes in the current block.
    floating: HashMap<NodeId, Value>,
    survey: Survey,
}

impl Surveyor {
    pub fn new(graph: Graph, vm: &dyn VmView) -> Self {
        let cost = |&node: &NodeId| match graph.op(node) {
            Op::Call { .. } => CALL,
            Op::Divide { .. } | Op::Unary { op: UnaryOp::SquareRoot } => SLOW_OPERATION,
            Op::Binary { op: BinaryOp::Divide | BinaryOp::Remainder } => SLOW_OPERATION,
            Op::If { .. } | Op::Load { .. } | Op::Store { .. } => 1.0,
            op => f64::from(!op.is_fixed()),
        };
        let costs = Schedule::of(&graph).blocks.iter().map(|block| block.nodes.iter().map(cost).sum()).collect();
        let accesses = graph.nodes_of(OpKind::Load).chain(graph.nodes_of(OpKind::Store));
        let places = accesses.map(|node| (node, place_of(&graph, vm, node))).collect();
        Self { cfg: Cfg::of(&graph), graph, costs, places }
    }

    fn interpreter<'a>(&'a self, heap: &'a dyn LiveHeap, arguments: &'a [u64], count: u64) -> Interpreter<'a> {
        let (graph, survey) = (&self.graph, Survey { touches: Vec::new(), cannot_fail: true, work: 0.0 });
        let (fixed, floating) = (graph.side_table(None), HashMap::new());
        Interpreter { graph, heap, arguments, count, fixed, refined: Vec::new(), floating, survey }
    }

    /// An integer of the first block that is the same in all iterations.
    pub fn invariant(&self, heap: &dyn LiveHeap, arguments: &[u64], node: NodeId) -> Option<i128> {
        let mut interpreter = self.interpreter(heap, arguments, 2);
        self.cfg.blocks[0].nodes.iter().for_each(|&node| interpreter.execute(node));
        interpreter.bounds(node).constant()
    }

    pub fn survey(&self, heap: &dyn LiveHeap, arguments: &[u64], count: u64) -> Survey {
        let (mut interpreter, cfg, graph) = (self.interpreter(heap, arguments, count), &self.cfg, &self.graph);
        let mut refinements: Vec<Vec<(NodeId, Bounds)>> = Vec::with_capacity(cfg.blocks.len());
        // For each header, how often its loop's body runs in one iteration.
        let mut turns = vec![1.0; cfg.blocks.len()];
        for (index, block) in cfg.blocks.iter().enumerate() {
            interpreter.refined = refinements.get(cfg.dominators.parent(index)).cloned().unwrap_or_default();
            interpreter.floating.clear();
            let (head, mut is_reached) = (block.head(), true);
            if let Some(branch) = graph.predecessor(head)
                && let Some(check) = Check::of(graph, branch).map(|check| check.is(graph.next(branch) == head))
            {
                is_reached = !interpreter.holds(check.negated());
                interpreter.assume(check);
                let header = block.predecessors[0];
                if let Some(counted) = self.counted_turns(&mut interpreter, header, index, check) {
                    turns[header] *= counted / GUESSED_TURNS;
                }
            } else if block.loop_end > 0 {
                turns[index] =
                    GUESSED_TURNS * cfg.blocks[block.predecessors[0]].in_loop.map_or(1.0, |outer| turns[outer]);
                interpreter.survey.cannot_fail &= self.body_of(index).is_some();
            } else {
                graph.phis(head).into_iter().for_each(|phi| interpreter.join(phi));
            }
            block.nodes.iter().for_each(|&node| interpreter.execute(node));
            interpreter.survey.cannot_fail &= !is_reached || graph.kind(block.last()) != OpKind::Deoptimise;
            interpreter.survey.work += self.costs[index] * block.in_loop.map_or(1.0, |header| turns[header]);
            refinements.push(std::mem::take(&mut interpreter.refined));
        }
        interpreter.survey
    }

    /// Where a loop goes on, if its header ends in a branch that may leave it.
    fn body_of(&self, header: usize) -> Option<usize> {
        let block = &self.cfg.blocks[header];
        match block.successors[..] {
            [a, b] | [b, a] if (header..block.loop_end).contains(&a) && b >= block.loop_end => Some(a),
            _ => None,
        }
        .filter(|_| self.graph.kind(block.last()) == OpKind::If)
    }

    /// If `block` is the body of a loop that counts and `check` its test, bounds the counter and gives the turns.
    fn counted_turns(
        &self,
        interpreter: &mut Interpreter<'_>,
        header: usize,
        block: usize,
        check: Check,
    ) -> Option<f64> {
        self.body_of(header).filter(|&body| body == block)?;
        let (graph, head) = (&self.graph, self.cfg.blocks[header].head());
        let turns = check.orderings().find_map(|(phi, limit, direction, reach)| {
            let step = i128::from(graph.step_of(phi, head).filter(|step| step.signum() == direction)?);
            let (first, last) = (
                interpreter.bounds(graph.input(phi, 1)),
                interpreter.bounds(limit).plus(Bounds::exactly(reach.into())),
            );
            last.plus(Bounds::exactly(step)).fitting(graph.stamp(phi))?;
            interpreter.refine(phi, first.counting_to(last, step).fitting(graph.stamp(phi))?);
            let distance = last.plus(first.times(-1)).all;
            let is_known = distance.1 - distance.0 < 1 << 30;
            Some(if is_known {
                ((distance.0 + distance.1) as f64 / 2.0 / step as f64 + 1.0).max(1.0)
            } else {
                GUESSED_TURNS
            })
        });
        interpreter.survey.cannot_fail &= turns.is_some();
        turns
    }
}

impl Interpreter<'_> {
    fn bounds(&mut self, node: NodeId) -> Bounds {
        self.bounds_within(node, MAX_DEPTH)
    }

    fn bounds_within(&mut self, node: NodeId, depth: usize) -> Bounds {
        match self.value(node, depth) {
            Value::Integer(bounds) => bounds,
            _ => Bounds::within(self.graph.stamp(node).range()),
        }
    }

    fn objects(&mut self, node: NodeId) -> Option<Rc<Objects>> {
        match self.value(node, MAX_DEPTH) {
            Value::Objects(objects) => Some(objects),
            _ => None,
        }
    }

    /// A value that is this word in every iteration.
    fn word(&self, ty: Type, word: u64) -> Value {
        match ty {
            Type::Int => Value::Integer(Bounds::exactly((word as i32).into())),
            Type::Long => Value::Integer(Bounds::exactly((word as i64).into())),
            Type::Reference => {
                let sighting = Sighting { object: word, iterations: (0, i128::from(self.count) - 1) };
                Value::Objects(Rc::new(Objects {
                    sightings: Vec::from_iter((word != 0).then_some(sighting)),
                    may_be_null: word == 0,
                }))
            }
            _ => Value::Unknown,
        }
    }

    fn value(&mut self, node: NodeId, depth: usize) -> Value {
        if let Some(&(_, bounds)) = self.refined.iter().rfind(|&&(other, _)| other == node) {
            return Value::Integer(bounds);
        } else if let Some(known) = self.fixed[node].as_ref().or(self.floating.get(&node)) {
            return known.clone();
        }
        let (graph, ty) = (self.graph, self.graph.ty(node));
        let mut input = |index| self.bounds_within(graph.input(node, index), depth - 1);
        let value = match *graph.op(node) {
            Op::Constant { value: Constant::Object { object } } => self.word(ty, self.heap.address_of(object)),
            Op::Constant { value } => self.word(ty, value.bits().unwrap_or(0)),
            Op::Parameter { index: 0 } => Value::Integer(Bounds::iteration_number(self.count)),
            Op::Parameter { index } => self.word(ty, self.arguments[index as usize - 1]),
            _ if depth == 0 || !ty.is_integer() => Value::Unknown,
            Op::Binary { op } => Value::Integer(Bounds::of_binary(graph, node, op, input(0), input(1))),
            Op::Select { .. } => Value::Integer(input(2).union(input(3))),
            Op::Unary { op: op @ (UnaryOp::Negate | UnaryOp::Convert { .. }) }
                if graph.ty(graph.input(node, 0)).is_integer() =>
            {
                let result = input(0).times(if op == UnaryOp::Negate { -1 } else { 1 });
                result.fitting(graph.stamp(node)).map_or(Value::Unknown, Value::Integer)
            }
            _ => Value::Unknown,
        };
        self.floating.insert(node, value.clone());
        value
    }

    fn refine(&mut self, node: NodeId, bounds: Bounds) {
        self.refined.push((node, bounds));
        self.floating.clear();
    }

    fn assume(&mut self, check: Check) {
        if !self.graph.ty(check.a).is_integer() {
            return;
        }
        for (node, limit, direction, reach) in check.orderings() {
            let limit = self.bounds(limit).plus(Bounds::exactly(reach.into()));
            let bounds = self.bounds(node).up_to(limit, direction.into());
            self.refine(node, bounds);
        }
        if check.condition == Test::Equal.is(false)
            && let Some(other) = self.bounds(check.b).constant()
        {
            let bounds = self.bounds(check.a);
            let direction = i128::from(bounds.all.1 == other) - i128::from(bounds.all.0 == other);
            if direction != 0 {
                self.refine(check.a, bounds.up_to(Bounds::exactly(other - direction), direction));
            }
        }
    }

    fn join(&mut self, phi: NodeId) {
        if self.graph.ty(phi).is_integer() {
            let values = self.graph.inputs(phi)[1..].iter().map(|&value| self.bounds(value));
            self.fixed[phi] = values.reduce(Bounds::union).map(Value::Integer);
        }
    }

    /// Whether a check surely holds.
    fn holds(&mut self, Check { condition, a, b }: Check) -> bool {
        if self.graph.ty(a).is_integer() {
            let (a, b) = (self.bounds(a), self.bounds(b));
            let (least, most) = b.plus(a.times(-1)).all;
            return match (condition.test, condition.holds) {
                (Test::Less, true) => least > 0,
                (Test::Less, false) => most <= 0,
                (Test::Below, true) => least > 0 && a.all.0 >= 0,
                (Test::Equal, true) => (least, most) == (0, 0),
                (Test::Equal, false) => least > 0 || most < 0,
                _ => false,
            };
        }
        let Some(objects) = self.objects(a) else { return false };
        match (condition.test, condition.holds, self.graph.constant(b)) {
            (Test::Equal, false, Some(Constant::Null)) => !objects.may_be_null,
            (Test::InstanceOf { how, null }, true, Some(Constant::Int { value })) => {
                let wanted = ClassId(value as u32);
                let passes =
                    |class| class == wanted || how != SubtypeTest::Exact && self.heap.is_subtype(class, wanted);
                (null != Null::Fails || !objects.may_be_null)
                    && objects.sightings.iter().all(|sighting| passes(self.heap.class_of(sighting.object)))
            }
            _ => false,
        }
    }

    fn execute(&mut self, node: NodeId) {
        let graph = self.graph;
        match *graph.op(node) {
            Op::Guard { .. } => {
                self.survey.cannot_fail &= Check::of(graph, node).is_some_and(|check| self.holds(check))
            }
            Op::Divide { .. } => {
                let [a, b] = graph.operands(node).map(|operand| self.bounds(operand));
                self.fixed[node] = Some(Value::Integer(Bounds::of_division(graph, node, a, b)));
            }
            Op::Load { access } | Op::Store { access, .. } => {
                let [base, index] = graph.operands(node);
                // A `Long` base is the address of a mirror.
                let objects = match graph.integer(base).map(|mirror| self.word(Type::Reference, mirror as u64)) {
                    Some(Value::Objects(mirror)) => Some(mirror),
                    _ => self.objects(base),
                };
                let index = index.present().map_or(Bounds::exactly(0), |index| self.bounds(index));
                let writes = graph.kind(node) == OpKind::Store;
                if !writes {
                    self.fixed[node] = objects.as_ref().and_then(|objects| self.load(access, objects, index));
                }
                if access.location != Location::Length {
                    self.survey.touches.push(Touch { node, access, writes, objects, index });
                }
            }
            _ => {}
        }
    }

    /// A kernel stores no reference. A primitive is taken from the heap only if several iterations read it, so that
    /// any store to it counts as a dependence.
    fn load(&self, access: Access, bases: &Objects, index: Bounds) -> Option<Value> {
        let read = |object, index: i128| {
            self.heap.read(
                object,
                u32::try_from(i128::from(access.offset) + (index << access.shift)).ok()?,
                access.cell.kind(),
            )
        };
        if access.location == Location::Length {
            let mut lengths = bases.sightings.iter().filter_map(|base| self.heap.length(base.object)).map(i128::from);
            let first = lengths.next()?;
            return Some(Value::Integer(Bounds::within(
                lengths.fold((first, first), |(low, high), n| (low.min(n), high.max(n))),
            )));
        } else if access.cell != Cell::Compressed {
            let [Sighting { object, iterations }] = bases.sightings[..] else { return None };
            return Some(self.word(
                access.cell.ty(),
                read(object, index.constant().filter(|_| index.stride == 0 && iterations.0 < iterations.1)?)?,
            ));
        }
        let mut found = Objects::default();
        for &Sighting { object, iterations } in &bases.sightings {
            let (low, high) = index.during(iterations);
            let length = if access.location == Location::Element { self.heap.length(object)? } else { 1 };
            for at in low.max(0)..=high.min(i128::from(length) - 1) {
                let (first, last) = match index.stride {
                    0 => iterations,
                    stride => multiples_within(stride, (at - index.rest.1, at - index.rest.0)),
                };
                let iterations = (first.max(iterations.0), last.min(iterations.1));
                match read(object, at)? {
                    _ if iterations.0 > iterations.1 => {}
                    0 => found.may_be_null = true,
                    _ if found.sightings.len() == MAX_OBJECTS => return None,
                    object => found.sightings.push(Sighting { object, iterations }),
                }
            }
        }
        Some(Value::Objects(Rc::new(found)))
    }
}

impl Survey {
    pub fn into_launch(self, heap: &dyn LiveHeap, arguments: Vec<u64>, count: u64) -> Launch {
        let (mut seen, mut bytes) = (HashSet::new(), [0; 2]);
        for Touch { access, writes, objects, .. } in &self.touches {
            let Some(sightings) = objects.as_ref().map(|objects| &objects.sightings[..]) else {
                bytes[usize::from(*writes)] += OBJECT_BYTES * count;
                continue;
            };
            if let Some(first) = sightings.first().filter(|first| seen.insert((*writes, first.object, sightings.len())))
            {
                let size = heap.length(first.object).map_or(OBJECT_BYTES, |length| u64::from(length) << access.shift);
                bytes[usize::from(*writes)] += size * sightings.len() as u64;
            }
        }
        Launch {
            count,
            arguments,
            cannot_fail: self.cannot_fail,
            work: self.work,
            bytes_read: bytes[0],
            bytes_written: bytes[1],
        }
    }
}
