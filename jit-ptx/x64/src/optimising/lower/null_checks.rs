//! Implicit null checks: a guard against null that an access follows has no code but the access, which faults.

use cortado_api::abi::{NULL_PAGE_BYTES, Stub};
use cortado_graph::ir::{Constant, Location, NodeId, Null, Op, Test};

use super::Lowering;
use crate::masm::OutOfLine;
use crate::optimising::lir::SiteKind;

impl Lowering<'_> {
    /// Whether a guard can be left to the node after it. One without a trap may fail often, and a fault is slow.
    pub(super) fn is_implicit(&self, guard: NodeId) -> bool {
        let graph = self.graph;
        let (&Op::Guard { condition, trap: Some(_) }, &[state, object, other]) = (graph.op(guard), graph.inputs(guard))
        else {
            return false;
        };
        let next = graph.next(guard);
        let faults = match *graph.op(next) {
            Op::Load { access } | Op::Store { access, .. } => {
                let is_near =
                    (0..NULL_PAGE_BYTES as i32 - 8).contains(&access.offset) && access.location != Location::Any;
                is_near && graph.operands(next) == [object, NodeId::ABSENT]
            }
            Op::Guard { condition, trap: Some(_) } => {
                matches!(condition.test, Test::InstanceOf { null: Null::Impossible, .. })
                    && graph.operands(next) == [state, object]
            }
            _ => false,
        };
        let is_against_null = condition == Test::Equal.is(false) && graph.constant(other) == Some(Constant::Null);
        self.masm.may_fault && is_against_null && faults && graph.constant(object).is_none()
    }

    /// Whether a node stands in for the guard before it.
    pub(super) fn checks_null(&self, node: NodeId) -> bool {
        self.graph.predecessor(node).is_some_and(|previous| self.is_implicit(previous))
    }

    /// Makes the instruction of a load or a store, which was just completed, the site of the guard before it.
    pub(super) fn fail_on_fault(&mut self, access: NodeId) {
        let guard = self.graph.predecessor(access).expect("the access follows a guard");
        let Op::Guard { trap, .. } = *self.graph.op(guard) else { return };
        self.current = self.lir.instructions.pop().expect("the access has an instruction");
        let encoder = self.current.encoder.take().expect("an access has code");
        self.current.is_pure = false;
        self.site(guard, SiteKind::Exit(trap));
        self.effect(move |masm, at| {
            let failed = masm.cold(|masm| at.site(masm.call_stub(Stub::Interpret, &[])));
            masm.faulting_to(failed, |masm| encoder(masm, at));
        });
    }
}
