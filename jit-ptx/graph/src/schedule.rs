//! Puts every node in a block, in order.

use crate::ir::NodeId;

/// A graph as a list of basic blocks.
///
/// The first block is the entry. Each block comes after its forward predecessors, the blocks of a loop are together,
/// and the likelier successor of a split comes first. No edge is critical.
pub struct Schedule {
    pub blocks: Vec<ScheduledBlock>,
}

pub struct ScheduledBlock {
    /// The block's phis. Input `1 + i` of each is the value from `predecessors[i]`.
    pub phis: Vec<NodeId>,
    /// The head, the body and the node that ends the block. Parameters directly follow `Start`. Phis, constants and
    /// descriptions of states are not listed.
    pub nodes: Vec<NodeId>,
    /// Indices into [`Schedule::blocks`], in the order of the head's ends.
    pub predecessors: Vec<usize>,
    /// In the order of the last node's successors.
    pub successors: Vec<usize>,
    /// How often it runs for each entry of the code.
    pub frequency: f64,
    pub loop_depth: u32,
    /// It hardly ever runs, and is best emitted after the others.
    pub is_cold: bool,
}
