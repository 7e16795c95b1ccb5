//! Drops the barrier from stores into an object that no collection can have seen yet.

use cortado_api::{Bailout, VmView};
use cortado_heap::layout;

use super::Pass;
use crate::ir::{Graph, NodeId, Op, OpKind};

/// If an instance of up to this size comes from the stub, a back end dirties its cards: it may be old already.
pub const LARGEST_WITHOUT_BARRIERS: u32 = 1 << layout::CARD_SHIFT;

pub struct RemoveBarriers;

impl Pass for RemoveBarriers {
    fn name(&self) -> &'static str {
        "barriers"
    }

    fn run(&self, graph: &mut Graph, _: &dyn VmView) -> Result<(), Bailout> {
        let is_small =
            |&node: &NodeId| matches!(graph.op(node), Op::NewInstance { size: Some(..=LARGEST_WITHOUT_BARRIERS), .. });
        for object in graph.nodes_of(OpKind::NewInstance).filter(is_small).collect::<Vec<_>>() {
            let mut work = vec![graph.next(object)];
            while let Some(node) = work.pop() {
                match *graph.op(node) {
                    Op::Store { access, .. } if graph.input(node, 0) == object => {
                        graph.set_op(node, Op::Store { access, barrier: false });
                    }
                    // A guard that fails does not come back.
                    Op::Guard { .. } => {}
                    ref op if op.has_state() => continue,
                    _ => {}
                }
                work.extend_from_slice(graph.successors(node));
            }
        }
        Ok(())
    }
}
