//! The values of a kernel's nodes in one launch: bounds for integers, and sets of objects for references.

use std::rc::Rc;

use cortado_api::{ClassId, LiveHeap, SubtypeTest};
use hashbrown::HashMap;

use super::bounds::{Bounds, multiples_within};
use super::lifting::read_cell;
use crate::fold::Check;
use crate::ir::{Access, Cell, Constant, Graph, Location, NodeId, NodeMap, Null, Op, Test, Type, UnaryOp};

/// More objects than this behind one value are not followed.
const MAX_OBJECTS: usize = 1 << 22;
/// How many objects stand for all in a sketch.
const SKETCHED_OBJECTS: usize = 8;
const MAX_DEPTH: usize = 48;
/// How far into an expression the condition under which it is chosen is followed.
const CHOICE_DEPTH: usize = 2;

/// What counts as an iteration.
#[derive(Clone, Copy)]
pub(super) enum Numbering {
    Iterations(u64),
    /// The same, with so few objects looked at that it proves nothing.
    Sketch(u64),
    /// The turns of the inner loop at `head`, in any of the `iterations`.
    Turns {
        head: NodeId,
        turns: u64,
        iterations: u64,
    },
}

/// An object, and the first and last iteration in which a value may be it.
#[derive(Clone, Copy)]
pub(super) struct Sighting {
    pub object: u64,
    pub iterations: (i128, i128),
}

#[derive(Default)]
pub(super) struct Objects {
    pub sightings: Vec<Sighting>,
    /// How many there would be if this were no sketch.
    pub total: u64,
    may_be_null: bool,
}

impl Objects {
    /// One reference in all of `count` iterations.
    pub fn always(object: u64, count: u64) -> Rc<Self> {
        let sightings =
            Vec::from_iter((object != 0).then_some(Sighting { object, iterations: (0, i128::from(count) - 1) }));
        Rc::new(Self { total: sightings.len() as u64, sightings, may_be_null: object == 0 })
    }
}

#[derive(Clone)]
pub(super) enum Value {
    Integer(Bounds),
    Objects(Rc<Objects>),
    Unknown,
}

impl Value {
    pub fn union(self, other: Self) -> Self {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => Self::Integer(a.union(b)),
            (Self::Objects(a), Self::Objects(b)) if a.sightings.len() + b.sightings.len() <= MAX_OBJECTS => {
                let sightings = [&a.sightings[..], &b.sightings].concat();
                Self::Objects(Rc::new(Objects {
                    sightings,
                    total: a.total + b.total,
                    may_be_null: a.may_be_null || b.may_be_null,
                }))
            }
            _ => Self::Unknown,
        }
    }
}

/// What some branches say about values, the newest last.
pub(super) type Refinements = Vec<(NodeId, Value)>;

pub(super) struct Interpreter<'a> {
    graph: &'a Graph,
    heap: &'a dyn LiveHeap,
    arguments: &'a [u64],
    numbering: Numbering,
    /// The dividend and the divisor of each remainder that has been turned into a multiplication.
    remainders: &'a HashMap<NodeId, (NodeId, i64)>,
    /// The values of the fixed nodes and phis so far.
    pub fixed: NodeMap<Option<Value>>,
    /// Those that hold in the current block.
    refined: Refinements,
    /// The values of floating nodes in the current block.
    floating: HashMap<NodeId, Value>,
}

impl<'a> Interpreter<'a> {
    pub fn new(
        (graph, remainders): (&'a Graph, &'a HashMap<NodeId, (NodeId, i64)>),
        heap: &'a dyn LiveHeap,
        arguments: &'a [u64],
        numbering: Numbering,
    ) -> Self {
        let (fixed, refined, floating) = (graph.side_table(None), Vec::new(), HashMap::new());
        Self { graph, heap, arguments, numbering, remainders, fixed, refined, floating }
    }

    fn count(&self) -> u64 {
        let (Numbering::Iterations(count) | Numbering::Sketch(count) | Numbering::Turns { turns: count, .. }) =
            self.numbering;
        count
    }

    /// Goes to another block, and gives what held in the last.
    pub fn enter(&mut self, refined: Refinements) -> Refinements {
        self.floating.clear();
        std::mem::replace(&mut self.refined, refined)
    }

    pub fn refine(&mut self, more: impl IntoIterator<Item = (NodeId, Value)>) {
        self.refined.extend(more);
        self.floating.clear();
    }

    pub fn bounds(&mut self, node: NodeId) -> Bounds {
        self.bounds_within(node, MAX_DEPTH)
    }

    fn bounds_within(&mut self, node: NodeId, depth: usize) -> Bounds {
        match self.value(node, depth) {
            Value::Integer(bounds) => bounds,
            _ => Bounds::within(self.graph.stamp(node).range()),
        }
    }

    /// A `Long` is the address of a mirror.
    pub fn objects(&mut self, node: NodeId) -> Option<Rc<Objects>> {
        match (self.graph.integer(node), self.value(node, MAX_DEPTH)) {
            (Some(mirror), _) => Some(Objects::always(mirror as u64, self.count())),
            (_, Value::Objects(objects)) => Some(objects),
            _ => None,
        }
    }

    /// A value that is this word in every iteration.
    fn word(&self, ty: Type, word: u64) -> Value {
        match ty {
            Type::Int => Value::Integer(Bounds::exactly((word as i32).into())),
            Type::Long => Value::Integer(Bounds::exactly((word as i64).into())),
            Type::Reference => Value::Objects(Objects::always(word, self.count())),
            _ => Value::Unknown,
        }
    }

    fn value(&mut self, node: NodeId, depth: usize) -> Value {
        let refined = self.refined.iter().rfind(|(other, _)| *other == node).map(|(_, value)| value);
        if let Some(known) = refined.or(self.fixed[node].as_ref()).or(self.floating.get(&node)) {
            return known.clone();
        }
        let (graph, ty, remainder) = (self.graph, self.graph.ty(node), self.remainders.get(&node).copied());
        let value = match (graph.op(node), self.numbering) {
            (&Op::Constant { value: Constant::Object { object } }, _) => self.word(ty, self.heap.address_of(object)),
            (Op::Constant { value }, _) => self.word(ty, value.bits().unwrap_or(0)),
            (Op::Parameter { index: 0 }, Numbering::Turns { iterations, .. }) => {
                Value::Integer(Bounds::within((0, i128::from(iterations) - 1)))
            }
            (Op::Parameter { index: 0 }, _) => Value::Integer(Bounds::iteration_number(self.count())),
            (&Op::Parameter { index }, _) => self.word(ty, self.arguments[index as usize - 1]),
            _ if depth == 0 || !ty.is_integer() => Value::Unknown,
            _ if let Some((dividend, divisor)) = remainder => {
                Value::Integer(self.bounds_within(dividend, depth - 1).remainder(Bounds::exactly(divisor.into())))
            }
            (&Op::Binary { op }, _) => {
                let [a, b] = graph.operands(node).map(|operand| self.bounds_within(operand, depth - 1));
                Value::Integer(Bounds::of_binary(graph, node, op, a, b))
            }
            (&Op::Select { condition }, _) => {
                let [a, b, x, y] = graph.operands(node);
                let [x, y] = [(x, true), (y, false)].map(|(choice, holds)| {
                    let given = self.implications(Check { condition, a, b }.is(holds), depth - 1);
                    self.chosen_within(choice, &given, CHOICE_DEPTH, depth - 1)
                });
                x.union(y)
            }
            (&Op::Unary { op: op @ (UnaryOp::Negate | UnaryOp::Convert { .. }) }, _)
                if graph.ty(graph.input(node, 0)).is_integer() =>
            {
                let result = self.bounds_within(graph.input(node, 0), depth - 1).times(if op == UnaryOp::Negate {
                    -1
                } else {
                    1
                });
                result.fitting(graph.stamp(node)).map_or(Value::Unknown, Value::Integer)
            }
            _ => Value::Unknown,
        };
        self.floating.insert(node, value.clone());
        value
    }

    /// The value of a node on a path where more is known than in the current block.
    pub fn chosen(&mut self, node: NodeId, given: &Refinements) -> Value {
        self.chosen_within(node, given, CHOICE_DEPTH, MAX_DEPTH)
    }

    fn chosen_within(&mut self, node: NodeId, given: &Refinements, reach: usize, depth: usize) -> Value {
        let graph = self.graph;
        match *graph.op(node) {
            _ if let Some((_, known)) = given.iter().rfind(|(other, _)| *other == node) => known.clone(),
            _ if !graph.ty(node).is_integer() => self.value(node, depth),
            Op::Binary { op } if reach > 0 && !self.remainders.contains_key(&node) => {
                match graph.operands(node).map(|operand| self.chosen_within(operand, given, reach - 1, depth)) {
                    [Value::Integer(a), Value::Integer(b)] => Value::Integer(Bounds::of_binary(graph, node, op, a, b)),
                    _ => Value::Integer(self.bounds_within(node, depth)),
                }
            }
            _ => Value::Integer(self.bounds_within(node, depth)),
        }
    }

    pub fn assume(&mut self, check: Check) {
        let implied = self.implications(check, MAX_DEPTH);
        self.refine(implied);
    }

    fn implications(&mut self, check: Check, depth: usize) -> Refinements {
        let mut implied = Refinements::new();
        if self.graph.ty(check.a) == Type::Reference
            && let Some(objects) = self.objects(check.a)
            && let Some(may_be_null) = self.passes(check, 0)
        {
            let mut sightings = objects.sightings.clone();
            sightings.retain(|sighting| self.passes(check, sighting.object) == Some(true));
            let total = objects.total * sightings.len() as u64 / objects.sightings.len().max(1) as u64;
            let objects = Objects { sightings, total, may_be_null: may_be_null && objects.may_be_null };
            implied.push((check.a, Value::Objects(Rc::new(objects))));
        } else if self.graph.ty(check.a).is_integer() {
            for (node, limit, direction, reach) in check.orderings() {
                let limit = self.bounds_within(limit, depth).plus(Bounds::exactly(reach.into()));
                implied.push((node, Value::Integer(self.bounds_within(node, depth).up_to(limit, direction.into()))));
            }
            for (node, other) in [(check.a, check.b), (check.b, check.a)] {
                let (bounds, other) = (self.bounds_within(node, depth), self.bounds_within(other, depth));
                let Some(other) = other.constant().filter(|_| check.condition == Test::Equal.is(false)) else {
                    continue;
                };
                let direction = i128::from(bounds.all.1 == other) - i128::from(bounds.all.0 == other);
                if direction != 0 {
                    implied.push((node, Value::Integer(bounds.up_to(Bounds::exactly(other - direction), direction))));
                }
            }
        }
        implied
    }

    /// What a test for null or for a class makes of one reference.
    fn passes(&self, Check { condition, b, .. }: Check, object: u64) -> Option<bool> {
        let outcome = match (condition.test, self.graph.constant(b)?) {
            (Test::Equal, Constant::Null) => object == 0,
            (Test::InstanceOf { null, .. }, _) if object == 0 => null == Null::Passes,
            (Test::InstanceOf { how, .. }, Constant::Int { value }) => {
                let (class, wanted) = (self.heap.class_of(object), ClassId(value as u32));
                class == wanted || how != SubtypeTest::Exact && self.heap.is_subtype(class, wanted)
            }
            _ => return None,
        };
        Some(outcome == condition.holds)
    }

    /// Whether a check surely holds.
    pub fn holds(&mut self, check @ Check { condition, a, b }: Check) -> bool {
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
        self.objects(a).is_some_and(|objects| {
            let mut all =
                objects.sightings.iter().map(|sighting| sighting.object).chain(objects.may_be_null.then_some(0));
            all.all(|object| self.passes(check, object) == Some(true))
        })
    }

    /// A kernel stores no reference, so the heap tells which ones it loads. Its primitives are unknown.
    pub fn load(&self, access: Access, bases: &Objects, index: Bounds) -> Option<Value> {
        if access.location == Location::Length {
            let lengths = bases.sightings.iter().filter_map(|base| self.heap.length(base.object));
            return lengths.map(|length| Bounds::exactly(length.into())).reduce(Bounds::union).map(Value::Integer);
        } else if access.cell != Cell::Compressed {
            return None;
        }
        let most = if matches!(self.numbering, Numbering::Sketch(_)) { SKETCHED_OBJECTS } else { usize::MAX };
        let mut found = Objects::default();
        for &Sighting { object, iterations } in &bases.sightings {
            let (low, high) = index.during(iterations);
            let length = if access.location == Location::Element { self.heap.length(object)? } else { 1 };
            let indices = low.max(0)..=high.min(i128::from(length) - 1);
            found.total += (indices.end() + 1 - indices.start()).max(0) as u64;
            for at in indices.take(most - found.sightings.len()) {
                let (first, last) = match index.stride {
                    0 => iterations,
                    stride => multiples_within(stride, (at - index.rest.1, at - index.rest.0)),
                };
                let iterations = (first.max(iterations.0), last.min(iterations.1));
                match read_cell(self.heap, access, object, at)? {
                    _ if iterations.0 > iterations.1 => {}
                    0 => found.may_be_null = true,
                    _ if found.sightings.len() == MAX_OBJECTS => return None,
                    object => found.sightings.push(Sighting { object, iterations }),
                }
            }
        }
        found.total = found.total.saturating_mul(bases.total / bases.sightings.len().max(1) as u64).min(1 << 28);
        Some(Value::Objects(Rc::new(found)))
    }
}
