//! The passes, and the trait through which others can be added.

mod barriers;
mod body;
mod canonicalise;
mod classes;
mod conditions;
mod counted;
mod duplicate;
mod effects;
mod escape;
mod hoist;
mod loads;
mod locks;
mod peel;
mod selects;
mod sink;
mod strips;
mod unroll;
mod unswitch;
mod vectorise;

pub use barriers::{RemoveBarriers, size_without_barriers};
pub use canonicalise::Canonicalise;
pub use classes::ShareClasses;
pub use conditions::RemoveChecks;
use cortado_api::{Bailout, Level, VmView};
pub(crate) use effects::AliasClass;
pub use escape::RemoveAllocations;
pub use hoist::{HoistInvariants, OptimiseLoops};
pub use loads::RemoveLoads;
pub use locks::CoarsenLocks;
pub use peel::Peel;
pub use selects::ConvertBranches;
pub use sink::SinkSums;
pub use unroll::Unroll;
pub use unswitch::Unswitch;
pub use vectorise::Vectorise;

use crate::ir::{Graph, OpKind};

/// One transformation of a graph. It keeps no state, and is called from several threads at once.
///
/// The driver dumps the graph after each pass, and in debug builds verifies it.
pub trait Pass: Send + Sync {
    fn name(&self) -> &'static str;

    /// The lowest level at which it runs.
    fn level(&self) -> Level {
        Level::O0
    }

    /// For a pass that is added to the standard ones: the name of the one that it runs after.
    fn follows(&self) -> &'static str {
        "canonicalise"
    }

    /// # Errors
    /// The graph is dropped, and the method stays in a lower tier.
    fn run(&self, graph: &mut Graph, vm: &dyn VmView) -> Result<(), Bailout>;
}

/// Without its iterator, a loop over a small new array may have a constant number of turns, which frees the array too.
struct Again<P>(P);

impl<P: Pass> Pass for Again<P> {
    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn level(&self) -> Level {
        self.0.level()
    }

    fn run(&self, graph: &mut Graph, vm: &dyn VmView) -> Result<(), Bailout> {
        let is_read = |array| graph.usages(array).iter().any(|&user| graph.kind(user) == OpKind::Load);
        let is_candidate = |array| graph.integer(graph.input(array, 2)).is_some() && is_read(array);
        if graph.nodes_of(OpKind::NewArray).any(is_candidate) { self.0.run(graph, vm) } else { Ok(()) }
    }
}

/// The optimiser's own passes, in order.
pub fn standard() -> Vec<Box<dyn Pass>> {
    vec![
        Box::new(Canonicalise),
        Box::new(RemoveLoads),
        Box::new(Peel),
        Box::new(RemoveAllocations),
        Box::new(Again(Peel)),
        Box::new(Again(RemoveAllocations)),
        Box::new(RemoveChecks { level: Level::O1 }),
        Box::new(Unswitch),
        Box::new(OptimiseLoops { speculates: true, keeps_polls: true }),
        Box::new(RemoveChecks { level: Level::O2 }),
        Box::new(CoarsenLocks),
        Box::new(ConvertBranches),
        Box::new(Vectorise),
        Box::new(Unroll),
        Box::new(ShareClasses),
        Box::new(RemoveBarriers),
        Box::new(SinkSums),
    ]
}
