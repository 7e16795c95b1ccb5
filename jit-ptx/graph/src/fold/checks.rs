//! Conditions with their operands, and what stamps say about them.

use cortado_api::{ClassId, SubtypeTest, VmView};
use cortado_classfile::Access;

use super::constants;
use crate::ir::{Condition, Graph, NodeId, Null, Op, OpKind, Stamp, Test, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Check {
    pub condition: Condition,
    pub a: NodeId,
    pub b: NodeId,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Verdict {
    Always(bool),
    /// The check, perhaps in a simpler form.
    Depends(Check),
}

type Stamps<'a> = &'a dyn Fn(NodeId) -> Stamp;

impl Check {
    pub fn new(test: Test, a: NodeId, b: NodeId) -> Self {
        Self { condition: test.is(true), a, b }
    }

    /// The check of an `If`, a `Guard` or a `Select`.
    #[inline]
    pub fn of(graph: &Graph, node: NodeId) -> Option<Self> {
        match (graph.op(node), graph.inputs(node)) {
            (&Op::If { condition } | &Op::Select { condition }, &[a, b, ..])
            | (&Op::Guard { condition, .. }, &[_, a, b]) => Some(Self { condition, a, b }),
            _ => None,
        }
    }

    /// Makes this the check of an `If` or a `Guard`.
    pub fn install(self, graph: &mut Graph, node: NodeId) {
        let (op, first) = match *graph.op(node) {
            Op::Guard { trap, .. } => (Op::Guard { condition: self.condition, trap }, 1),
            _ => (Op::If { condition: self.condition }, 0),
        };
        graph.set_op(node, op);
        graph.set_input(node, first, self.a);
        graph.set_input(node, first + 1, self.b);
    }

    pub fn negated(self) -> Self {
        Self { condition: self.condition.negated(), ..self }
    }

    /// The check if `holds`, else its opposite.
    pub fn is(self, holds: bool) -> Self {
        if holds { self } else { self.negated() }
    }

    /// A signed comparison, read from each side as `(value, limit, direction, reach)`: the value is at most
    /// `limit + reach`, or at least that if the direction is -1.
    pub fn orderings(self) -> impl Iterator<Item = (NodeId, NodeId, i64, i64)> {
        let (lesser, greater) = if self.condition.holds { (self.a, self.b) } else { (self.b, self.a) };
        let gap = i64::from(self.condition.holds);
        [(lesser, greater, 1, -gap), (greater, lesser, -1, gap)]
            .into_iter()
            .filter(move |_| self.condition.test == Test::Less)
    }

    /// A form that is safe even where the object is not known to exist.
    pub fn anywhere(mut self) -> Self {
        if let Test::InstanceOf { null: null @ Null::Impossible, .. } = &mut self.condition.test {
            *null = Null::Fails;
        }
        self
    }

    /// Decides or simplifies the check. Type tests are only decided with `vm`.
    pub fn decide(self, graph: &Graph, vm: Option<&dyn VmView>, stamps: Stamps<'_>) -> Verdict {
        let Self { condition: Condition { test, holds }, a, b } = self;
        if let Some(result) = outcome(graph, vm, test, [a, b], [stamps(a), stamps(b)]) {
            return Verdict::Always(result == holds);
        }
        if test == Test::Equal && graph.constant(a).is_some() && graph.constant(b).is_none() {
            return Self { a: b, b: a, ..self }.decide(graph, vm, stamps);
        }
        for side in 0..2 {
            let (mut nodes, select) = ([a, b], [a, b][side]);
            if let (Op::Select { .. }, Some(inner)) = (graph.op(select), Self::of(graph, select)) {
                let [then, otherwise] = [2, 3].map(|arm| {
                    nodes[side] = graph.input(select, arm);
                    outcome(graph, vm, test, nodes, nodes.map(stamps))
                });
                match then.zip(otherwise) {
                    Some((then, otherwise)) if then == otherwise => return Verdict::Always(then == holds),
                    Some((then, _)) => return inner.is(then == holds).decide(graph, vm, stamps),
                    None => {}
                }
            }
        }
        match test {
            Test::InstanceOf { how, .. } if stamps(a).is_non_null() => {
                Verdict::Depends(Self { condition: Test::InstanceOf { how, null: Null::Impossible }.is(holds), a, b })
            }
            _ => Verdict::Depends(self),
        }
    }
}

fn outcome(graph: &Graph, vm: Option<&dyn VmView>, test: Test, nodes: [NodeId; 2], stamps: [Stamp; 2]) -> Option<bool> {
    let class = |index: usize| graph.integer(nodes[index]).map(|id| ClassId(id as u32));
    match (test, stamps[0].ty()) {
        (Test::InstanceOf { how, null }, _) => instance_of(vm?, stamps[0], class(1)?, how, null),
        (Test::Subtype, _) if nodes[0] == nodes[1] => Some(true),
        (Test::Subtype, _) => Some(vm?.is_subtype(class(0)?, class(1)?)),
        (_, Type::Reference) => same_object(graph, nodes, stamps),
        (_, Type::Int | Type::Long) if nodes[0] == nodes[1] => Some(test == Test::Equal),
        (_, Type::Int | Type::Long) => compare_ranges(test, stamps[0].range(), stamps[1].range()),
        _ => {
            let [a, b] = nodes.map(|node| graph.constant(node).and_then(constants::real));
            Some(test != Test::Equal && a? < b? || test != Test::Less && a? == b?)
        }
    }
}

fn compare_ranges(test: Test, a: (i128, i128), b: (i128, i128)) -> Option<bool> {
    let less = || (a.1 < b.0 || a.0 >= b.1).then_some(a.1 < b.0);
    match test {
        Test::Equal if a.1 < b.0 || b.1 < a.0 => Some(false),
        Test::Equal => (a.0 == a.1 && a == b).then_some(true),
        Test::Below if b == (0, 0) || a.1 < 0 && b.0 >= 0 => Some(false),
        Test::Below if a.0 >= 0 && b.1 < 0 => Some(true),
        Test::Below if (a.0 < 0 || b.0 < 0) && (a.1 >= 0 || b.1 >= 0) => None,
        _ => less(),
    }
}

fn same_object(graph: &Graph, [a, b]: [NodeId; 2], [first, second]: [Stamp; 2]) -> Option<bool> {
    if a == b || first == Stamp::Null && second == Stamp::Null {
        return Some(true);
    }
    let is_new = |node| matches!(graph.kind(node), OpKind::NewInstance | OpKind::NewArray);
    let is_old = |node| matches!(graph.kind(node), OpKind::Constant | OpKind::Parameter);
    let other_classes = first.exact_class().zip(second.exact_class()).is_some_and(|(a, b)| a != b);
    let differs = |a, b, first: Stamp, second: Stamp| {
        first.is_non_null() && (second == Stamp::Null || other_classes) || is_new(a) && (is_new(b) || is_old(b))
    };
    let constants = graph.constant(a).is_some() && graph.constant(b).is_some();
    (constants || differs(a, b, first, second) || differs(b, a, second, first)).then_some(false)
}

fn instance_of(vm: &dyn VmView, object: Stamp, wanted: ClassId, how: SubtypeTest, null: Null) -> Option<bool> {
    let Stamp::Object { class, exact, non_null } = object else { return Some(null == Null::Passes) };
    let class = class?;
    let is_plain_class = |class| {
        let info = vm.class(class);
        !info.access.contains(Access::INTERFACE) && info.component.is_none()
    };
    let passes = match how {
        SubtypeTest::Exact if exact => class == wanted,
        SubtypeTest::Exact if vm.is_subtype(wanted, class) => return None,
        SubtypeTest::Exact => false,
        _ if vm.is_subtype(class, wanted) => true,
        _ if exact || !vm.is_subtype(wanted, class) && is_plain_class(class) && is_plain_class(wanted) => false,
        _ => return None,
    };
    (non_null || null == Null::Impossible || passes == (null == Null::Passes)).then_some(passes)
}
