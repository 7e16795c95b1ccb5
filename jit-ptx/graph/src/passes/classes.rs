//! Loads an object's class once for a chain of tests for exact classes, as a pattern switch makes.

use cortado_api::{Bailout, Level, SubtypeTest, VmView};
use cortado_heap::layout;

use super::Pass;
use crate::fold::Check;
use crate::ir::{Access, BinaryOp, Cell, Graph, Location, NodeId, Null, Op, OpKind, Stamp, Test};

pub struct ShareClasses;

impl Pass for ShareClasses {
    fn name(&self) -> &'static str {
        "classes"
    }

    fn level(&self) -> Level {
        Level::O1
    }

    fn run(&self, graph: &mut Graph, _: &dyn VmView) -> Result<(), Bailout> {
        // The first test of a chain is the oldest.
        for first in graph.nodes_of(OpKind::If).collect::<Vec<_>>() {
            let Some(object) = exact_test(graph, first).map(|check| check.a) else { continue };
            let after_failure = |&(node, check): &(NodeId, Check)| {
                (graph.kind(node) == OpKind::If).then_some(())?;
                let next = graph.next(graph.successors(node)[usize::from(check.condition.holds)]);
                Some((next, exact_test(graph, next).filter(|check| check.a == object)?))
            };
            let chain: Vec<_> =
                std::iter::successors(Some(first).zip(exact_test(graph, first)), after_failure).collect();
            if chain.len() > 1 {
                let load = Op::Load { access: Access::at(0, Cell::I32, Location::Header) };
                let header = graph.add_before(first, load, &[object, NodeId::ABSENT], Stamp::of_cell(Cell::I32));
                let class = graph.binary_with(BinaryOp::ShiftRightUnsigned, header, layout::CLASS_SHIFT.into());
                for (node, check) in chain {
                    Check::new(Test::Equal, class, check.b).is(check.condition.holds).install(graph, node);
                }
            }
        }
        Ok(())
    }
}

/// The check of a branch or a guard, if it tests an object that is not null for one class.
fn exact_test(graph: &Graph, node: NodeId) -> Option<Check> {
    let exact = Test::InstanceOf { how: SubtypeTest::Exact, null: Null::Impossible };
    Check::of(graph, node).filter(|check| check.condition.test == exact)
}
