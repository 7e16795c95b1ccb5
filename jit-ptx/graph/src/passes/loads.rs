//! Replaces a load with the value that an earlier load or store of the same cell had.

use cortado_api::{Bailout, Level, VmView};

use super::Pass;
use super::canonicalise::canonicalising;
use super::effects::{AliasClass, Effect, LoopEffects};
use crate::analysis::Cfg;
use crate::ir::{Access, Cell, Edges, Graph, NodeId, Op, OpKind, Stamp};

/// Only so many of the newest cells are remembered, which keeps the work linear.
const REMEMBERED: usize = 48;

pub struct RemoveLoads;

#[derive(Clone, Copy)]
struct Content {
    access: Access,
    address: [NodeId; 2],
    value: NodeId,
}

impl Pass for RemoveLoads {
    fn name(&self) -> &'static str {
        "loads"
    }

    fn level(&self) -> Level {
        Level::O1
    }

    fn run(&self, graph: &mut Graph, vm: &dyn VmView) -> Result<(), Bailout> {
        canonicalising(graph, vm, remove_loads);
        Ok(())
    }
}

fn remove_loads(graph: &mut Graph) {
    let cfg = Cfg::of(graph);
    let loops = LoopEffects::of(graph, &cfg);
    let mut at_ends: Vec<Vec<Content>> = Vec::with_capacity(cfg.blocks.len());
    for (index, block) in cfg.blocks.iter().enumerate() {
        let mut known = block.predecessors.first().map_or(Vec::new(), |&first| at_ends[first].clone());
        match loops.get(&index) {
            Some(effects) => known.retain(|content| effects.preserves(content.access)),
            None if block.predecessors.len() > 1 => {
                let others: Vec<_> = block.predecessors[1..].iter().map(|&from| &at_ends[from][..]).collect();
                known.retain_mut(|content| join(graph, block.head(), content, &others).is_some());
            }
            None => {}
        }
        block.nodes.iter().for_each(|&node| visit(graph, node, &mut known));
        at_ends.push(known);
    }
}

/// Keeps a cell whose value every path into a merge knows, with a phi if they differ.
fn join(graph: &mut Graph, merge: NodeId, content: &mut Content, others: &[&[Content]]) -> Option<()> {
    let mut inputs = Edges::from_slice(&[merge, content.value]);
    for known in others {
        inputs
            .push(known.iter().find(|other| other.address == content.address && other.access == content.access)?.value);
    }
    if inputs[2..].iter().any(|&value| value != content.value) {
        // A phi of references would get in the way of escape analysis.
        (content.access.cell != Cell::Compressed && !content.access.location.is_immutable()).then_some(())?;
        content.value = graph.add(Op::Phi, &inputs, Stamp::any(content.access.cell.ty()));
    }
    Some(())
}

fn visit(graph: &mut Graph, node: NodeId, known: &mut Vec<Content>) {
    let content = match (Effect::of(graph, node), graph.op(node)) {
        (Effect::Anything, _) => return known.clear(),
        (Effect::WritesElements(cell), _) => return known.retain(|old| !AliasClass::of(old.access).is_among(cell)),
        (Effect::Writes(access), _) => {
            let [base, index, value] = graph.operands(node);
            let is_alike = |old: &Content| AliasClass::of(old.access) == AliasClass::of(access);
            known.retain(|old| !is_alike(old) || are_apart(graph, old.address, [base, index]));
            Content { access, address: [base, index], value }
        }
        (Effect::None, &Op::Load { access }) if access.location.is_exact() => {
            let address = graph.operands(node);
            if let Some(old) = known.iter().find(|old| old.address == address && old.access == access) {
                let value = graph.narrow(old.value, access.cell);
                return graph.replace(node, value);
            }
            Content { access, address, value: node }
        }
        _ => return,
    };
    if known.len() == REMEMBERED {
        known.remove(0);
    }
    known.push(content);
}

/// Whether two addresses of one alias class surely differ.
fn are_apart(graph: &Graph, [a, i]: [NodeId; 2], [b, j]: [NodeId; 2]) -> bool {
    let is_new = |node| matches!(graph.kind(node), OpKind::NewInstance | OpKind::NewArray);
    let is_unshared = |node| is_new(node) || matches!(graph.kind(node), OpKind::Parameter | OpKind::Constant);
    let other_objects = a != b && (is_new(a) && is_unshared(b) || is_new(b) && is_unshared(a));
    let split = |index| graph.split_constant(index);
    other_objects || i != NodeId::ABSENT && split(i).0 == split(j).0 && split(i).1 != split(j).1
}
