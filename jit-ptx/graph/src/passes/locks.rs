//! Keeps a lock that would be released and at once taken again.

use cortado_api::{Bailout, Level, VmView};

use super::Pass;
use super::canonicalise::canonicalising;
use crate::ir::{Graph, NodeId, Op, OpKind};

pub struct CoarsenLocks;

impl Pass for CoarsenLocks {
    fn name(&self) -> &'static str {
        "locks"
    }

    fn level(&self) -> Level {
        Level::O1
    }

    fn run(&self, graph: &mut Graph, vm: &dyn VmView) -> Result<(), Bailout> {
        canonicalising(graph, vm, |graph| {
            for exit in graph.nodes_of(OpKind::MonitorExit).collect::<Vec<_>>() {
                if let Some(enter) = taken_again(graph, exit) {
                    graph.remove(exit);
                    graph.remove(enter);
                }
            }
        });
        Ok(())
    }
}

/// A site between the two would deoptimise with a lock that its state does not have.
fn taken_again(graph: &Graph, exit: NodeId) -> Option<NodeId> {
    let is_plain =
        |&node: &NodeId| matches!(graph.op(node), Op::Load { access } | Op::Store { access, .. } if !access.volatile);
    let next =
        std::iter::successors(Some(graph.next(exit)), |node| is_plain(node).then(|| graph.next(*node))).last()?;
    (graph.kind(next) == OpKind::MonitorEnter && graph.input(next, 1) == graph.input(exit, 1)).then_some(next)
}
