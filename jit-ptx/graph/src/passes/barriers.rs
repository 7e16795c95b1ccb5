//! Drops the barrier from stores into an object that no collection can have seen yet.

use cortado_api::{Bailout, VmView};
use cortado_heap::layout;

use super::Pass;
use crate::ir::{Cell, Graph, NodeId, Op, OpKind};

/// The size of a new object whose first stores may have no barrier. If it comes from the stub, a back end dirties its
/// cards, of which there are at most two: it may be old already.
pub fn size_without_barriers(graph: &Graph, allocation: NodeId) -> Option<u32> {
    let size = match *graph.op(allocation) {
        Op::NewInstance { size, .. } => size? as usize,
        Op::NewArray { element: element @ Cell::Compressed, .. } => {
            layout::array_size(element.shift(), graph.integer(graph.input(allocation, 2))?.try_into().ok()?)
        }
        _ => return None,
    };
    (size <= 1 << layout::CARD_SHIFT).then_some(size as u32)
}

pub struct RemoveBarriers;

impl Pass for RemoveBarriers {
    fn name(&self) -> &'static str {
        "barriers"
    }

    fn run(&self, graph: &mut Graph, _: &dyn VmView) -> Result<(), Bailout> {
        let allocations = graph.nodes_of(OpKind::NewInstance).chain(graph.nodes_of(OpKind::NewArray));
        for object in allocations.filter(|&node| size_without_barriers(graph, node).is_some()).collect::<Vec<_>>() {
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
