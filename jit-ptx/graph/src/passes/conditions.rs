//! Removes the null, range and type checks, and the loads of what never changes, that dominating ones make needless.

use cortado_api::{Bailout, Level, VmView};

use super::Pass;
use super::canonicalise::{apply_verdict, canonicalising};
use crate::analysis::{Cfg, Facts, Scope};
use crate::fold::{Check, Verdict, known_load};
use crate::ir::{Graph, NodeId, Op, OpKind, Stamp};

pub struct RemoveChecks {
    pub level: Level,
}

impl Pass for RemoveChecks {
    fn name(&self) -> &'static str {
        "checks"
    }

    fn level(&self) -> Level {
        self.level
    }

    fn run(&self, graph: &mut Graph, vm: &dyn VmView) -> Result<(), Bailout> {
        canonicalising(graph, vm, |graph| {
            for (node, holds) in simplify(graph, vm) {
                if graph.is_live(node) {
                    apply_verdict(graph, node, Verdict::Always(holds));
                }
            }
        });
        Ok(())
    }
}

/// Makes the changes that keep the blocks as they are, and returns the checks whose results are known.
fn simplify(graph: &mut Graph, vm: &dyn VmView) -> Vec<(NodeId, bool)> {
    let cfg = Cfg::of(graph);
    let (mut facts, mut scopes, mut decided) = (Facts::new(vm), Vec::<Scope>::new(), Vec::new());
    for (index, block) in cfg.blocks.iter().enumerate() {
        let scope = facts.child(scopes.get(cfg.dominators.parent(index)).copied().unwrap_or_default());
        scopes.push(scope);
        if let Some(split) = graph.predecessor(block.head())
            && let Some(check) = Check::of(graph, split)
        {
            facts.learn(graph, scope, check.is(graph.next(split) == block.head()));
        }
        for &node in &block.nodes {
            if let Some(check) = Check::of(graph, node) {
                match facts.decide(graph, scope, check) {
                    Verdict::Always(holds) => decided.push((node, holds)),
                    Verdict::Depends(check) => {
                        check.install(graph, node);
                        if graph.kind(node) == OpKind::Guard {
                            facts.learn(graph, scope, check);
                        }
                    }
                }
            } else if let Op::Load { access } = *graph.op(node)
                && access.location.is_immutable()
            {
                let address @ [base, _] = graph.operands(node);
                let stamp = facts.stamp(graph, scope, base);
                match facts.content(scope, access, address).or_else(|| known_load(graph, vm, access, base, stamp)) {
                    Some(known) => graph.replace(node, known),
                    None => facts.learn_content(scope, access, address, node),
                }
            } else if graph.kind(node) == OpKind::NewArray {
                facts.refine(graph, scope, graph.input(node, 2), Stamp::LENGTH);
            }
        }
    }
    decided
}
