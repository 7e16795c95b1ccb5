//! Facts about a graph that the builder, the passes and the scheduler share. Nothing here changes a graph.

mod cfg;
mod dominators;
mod facts;
mod nest;

pub use cfg::{Block, Cfg};
pub use dominators::DominatorTree;
pub use facts::{Facts, Scope};
pub use nest::LoopNest;
