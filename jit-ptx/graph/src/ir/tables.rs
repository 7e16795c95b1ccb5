//! Node ids, and the side tables that they index.

use std::fmt;
use std::ops::{Index, IndexMut};

const INDEX_BITS: u32 = 24;

/// A node of one graph. It carries the graph's epoch, so that an id or a table from before a compression is caught.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u32);

impl NodeId {
    /// An optional input that is not there.
    pub const ABSENT: Self = Self(u32::MAX);

    #[inline]
    pub(super) fn new(epoch: u8, index: usize) -> Self {
        assert!(index < (1 << INDEX_BITS) - 1, "too many nodes");
        Self(u32::from(epoch) << INDEX_BITS | index as u32)
    }

    /// Below [`Graph::ids_issued`](super::Graph::ids_issued).
    #[inline]
    pub fn index(self) -> usize {
        (self.0 & ((1 << INDEX_BITS) - 1)) as usize
    }

    #[inline]
    pub fn present(self) -> Option<Self> {
        (self != Self::ABSENT).then_some(self)
    }

    #[inline]
    pub(super) fn epoch(self) -> u8 {
        (self.0 >> INDEX_BITS) as u8
    }

    #[inline]
    #[track_caller]
    pub(super) fn index_in(self, epoch: u8) -> usize {
        assert!(self.epoch() == epoch, "an absent node, or one of another epoch");
        self.index()
    }
}

impl fmt::Debug for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::ABSENT { f.write_str("_") } else { write!(f, "%{}", self.index()) }
    }
}

/// A value for each node, those added later included.
#[derive(Clone, Debug)]
pub struct NodeMap<T> {
    pub(super) epoch: u8,
    pub(super) values: Vec<T>,
    pub(super) default: T,
}

/// A set of nodes.
pub type NodeSet = NodeMap<bool>;

impl NodeSet {
    /// Returns whether the node is new to the set.
    #[inline]
    pub fn insert(&mut self, node: NodeId) -> bool {
        !std::mem::replace(&mut self[node], true)
    }
}

impl<T> Index<NodeId> for NodeMap<T> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, node: NodeId) -> &T {
        self.values.get(node.index_in(self.epoch)).unwrap_or(&self.default)
    }
}

impl<T: Clone> IndexMut<NodeId> for NodeMap<T> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, node: NodeId) -> &mut T {
        let index = node.index_in(self.epoch);
        if index >= self.values.len() {
            self.values.resize(index + 1, self.default.clone());
        }
        &mut self.values[index]
    }
}
