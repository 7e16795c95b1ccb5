//! The selector's choices as the JIT's inliner.

use cortado_api::InlineDecision::{Call, Inline};
use cortado_api::{InlineCandidate, InlineDecision, Inliner, MethodRef, VmView};
use hashbrown::{HashMap, HashSet};

use crate::rewrite::Purpose;
use crate::select::Selector;
use crate::{Analyser, Bounded, MethodId};

/// The selector limits each method, but the JIT compiles a whole chain of them as one graph of this many nodes.
const MAX_GRAPH_SIZE: usize = 25_000;

/// Within a task, inlines the calls that [`optimise`](crate::optimise) would. Elsewhere, asks another inliner.
pub struct WcetInliner {
    /// For each method of the task, by its class, name and descriptor, the bcis of the calls to inline.
    chosen: HashMap<[String; 3], HashSet<u32>>,
    elsewhere: Box<dyn Inliner>,
}

impl WcetInliner {
    pub fn new(mut analyser: Analyser, targets: &[MethodId], elsewhere: Box<dyn Inliner>) -> Bounded<Self> {
        let (task, steps) =
            (analyser.task(targets)?, Selector::run(&mut analyser, targets, usize::MAX, Purpose::Jit)?.steps);
        let key = |method| analyser.program.names(method).map(String::from);
        let own = task.into_iter().filter(|method| analyser.program.is_own(method.class));
        let mut chosen: HashMap<_, HashSet<_>> = own.map(|method| (key(method), HashSet::new())).collect();
        for (method, bci) in steps.into_iter().map(|step| step.origin) {
            chosen.entry(key(method)).or_default().insert(bci);
        }
        Ok(WcetInliner { chosen, elsewhere })
    }

    fn chosen_in(&self, vm: &dyn VmView, method: MethodRef) -> Option<&HashSet<u32>> {
        let info = vm.method(method);
        self.chosen.get(&[info.class_name, info.name, info.descriptor].map(String::from))
    }
}

impl Inliner for WcetInliner {
    fn decide(&self, vm: &dyn VmView, call: &InlineCandidate<'_>) -> InlineDecision {
        let in_task = |&(caller, bci): &(MethodRef, u32)| Some(self.chosen_in(vm, caller)?.contains(&bci));
        match call.callers.last().and_then(in_task).filter(|_| self.chosen_in(vm, call.callee).is_some()) {
            None => self.elsewhere.decide(vm, call),
            Some(true) if call.graph_size > MAX_GRAPH_SIZE => Call("the graph is too large"),
            Some(true) => Inline("the WCET selector chose it"),
            Some(false) => Call("it would not lower the bound"),
        }
    }

    /// The worst case is often the rarest, and must not wait for a deoptimisation.
    fn keeps_cold_branch(&self, vm: &dyn VmView, method: MethodRef) -> bool {
        self.chosen_in(vm, method).is_some() || self.elsewhere.keeps_cold_branch(vm, method)
    }
}
