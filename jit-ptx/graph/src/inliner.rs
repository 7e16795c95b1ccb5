//! The inliners that come with the compiler.

use cortado_api::InlineDecision::{Call, Inline};
use cortado_api::{InlineCandidate, InlineDecision, Inliner, Level, VmView};

/// Inlines nothing.
pub struct NoInliner;

impl Inliner for NoInliner {
    fn decide(&self, _: &dyn VmView, _: &InlineCandidate<'_>) -> InlineDecision {
        Call("inlining is off")
    }
}

/// Inlines the more, the hotter a call is and the less of the budget is claimed by code that is as hot.
pub struct ProfileInliner;

/// Sizes of callees, in bytes of bytecode.
const TRIVIAL: usize = 10;
const SMALL: usize = 35;
const LARGE: usize = 325;
/// A method up to this size spends so much of its time on calls that it is inlined in itself twice.
const SMALL_RECURSION: usize = 80;
/// A callee whose own machine code is longer than this has done enough inlining of its own.
const LARGE_CODE: usize = 3000;

/// Calls for each entry of the compiled code.
const WARM: f64 = 0.004;
const HOT: f64 = 0.1;

/// Nodes in the graph.
const BUDGET: usize = 6000;
const RECURSION_BUDGET: usize = 400;
const BUDGET_WHEN_FORCED: usize = 25_000;

const MAX_DEPTH: usize = 15;
const MAX_TRIVIAL_DEPTH: usize = 4;

impl Inliner for ProfileInliner {
    fn decide(&self, vm: &dyn VmView, call: &InlineCandidate<'_>) -> InlineDecision {
        let callee = vm.method(call.callee);
        let size = callee.code.map_or(usize::MAX, |code| code.bytes.len());
        let recursion = call.callers.iter().filter(|&&(caller, _)| caller == call.callee).count();
        if callee.dont_inline {
            return Call("it is marked not to be inlined");
        } else if call.level < Level::O1 {
            let is_trivial = size <= TRIVIAL && recursion == 0 && call.callers.len() <= MAX_TRIVIAL_DEPTH;
            return if is_trivial { Inline("it is trivial") } else { Call("this level inlines trivial methods only") };
        } else if call.graph_size > BUDGET_WHEN_FORCED {
            return Call("the graph is too large");
        } else if callee.force_inline || callee.is_lambda_form {
            return Inline("the JDK asks for it");
        } else if recursion > 1 + usize::from(size <= SMALL_RECURSION && call.graph_size < RECURSION_BUDGET) {
            return Call("it is recursive");
        } else if size <= TRIVIAL && call.frequency > 0.0 {
            return Inline("it is trivial");
        }
        let is_adapter = |method| Some(vm.method(method)).is_some_and(|info| info.is_lambda_form || info.force_inline);
        let depth = call.callers.iter().filter(|&&(caller, _)| !is_adapter(caller)).count();
        let is_hot_edge = || call.callers.last().is_some_and(|&(caller, bci)| vm.is_hot_edge(caller, bci, call.callee));
        let room = 1.0 - call.rival_size as f64 / BUDGET as f64;
        if call.frequency < WARM && (size > LARGE || !is_hot_edge()) {
            Call("the call is cold")
        } else if depth > MAX_DEPTH {
            Call("the calls are nested too deeply")
        } else if room < -0.5 || room < 0.0 && call.frequency < HOT {
            Call("the graph is too large")
        } else if vm
            .optimised_size(call.callee)
            .is_some_and(|bytes| bytes > LARGE_CODE * (1 + call.known_arguments.min(1)))
        {
            Call("its compiled code is large")
        } else if size <= SMALL {
            Inline("it is small")
        } else if call.frequency < HOT && !is_hot_edge() {
            Call("it is too large for a call that is not hot")
        } else if size as f64 > LARGE as f64 * (2.0 * room).min(1.0) {
            Call("it is too large")
        } else {
            Inline("the call is hot")
        }
    }
}
