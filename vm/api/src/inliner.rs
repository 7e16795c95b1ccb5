//! The inliner plugin.

use crate::{Level, MethodRef, VmView};

/// A call whose target is known, perhaps behind a guard, and which the compiler is able to inline.
#[derive(Clone, Copy, Debug)]
pub struct InlineCandidate<'a> {
    pub level: Level,
    /// The method being compiled, then each method inlined on the way to the call, with the bci of its call.
    pub callers: &'a [(MethodRef, u32)],
    pub callee: MethodRef,
    /// How often the call runs for each entry of the compiled code.
    pub frequency: f64,
    /// How many arguments are constants or fresh allocations.
    pub known_arguments: usize,
    /// The nodes in the graph so far.
    pub graph_size: usize,
    /// The nodes that have a claim to a budget before this call: all in code that runs about as often or more, an
    /// estimate for the much hotter calls that are still to come, and a small share of those in colder code.
    pub rival_size: usize,
}

/// A decision, and the reason that `--explain=inline` prints.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum InlineDecision {
    Inline(&'static str),
    Call(&'static str),
}

/// Decides which calls to inline and which cold branches to keep. Any answer is safe.
pub trait Inliner: Send + Sync {
    fn decide(&self, vm: &dyn VmView, candidate: &InlineCandidate<'_>) -> InlineDecision;

    /// Whether to compile a branch that the profile never saw, where the compiler would deoptimise.
    fn keeps_cold_branch(&self, _vm: &dyn VmView, _method: MethodRef) -> bool {
        false
    }
}
