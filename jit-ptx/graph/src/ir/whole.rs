//! Operations on a whole graph: compressing, copying and freezing.

use std::marker::PhantomData;
use std::ops::Deref;

use hashbrown::HashMap;

use super::{Edges, Graph, NodeId, Position, PositionId};

/// The share of ids, in percent, that must be live for compression to be needless.
pub const COMPRESSION_THRESHOLD: usize = 70;

/// A graph that can only be read, by any number of threads.
///
/// One that is frozen permanently cannot be thawed:
/// ```compile_fail
/// cortado_graph::ir::Graph::new("g").freeze_permanently().thaw();
/// ```
/// And none can be changed:
/// ```compile_fail
/// cortado_graph::ir::Graph::new("g").freeze().int(1);
/// ```
pub struct Frozen<Duration = Permanently>(Graph, PhantomData<Duration>);
pub enum Permanently {}
pub enum Temporarily {}

impl<Duration> Deref for Frozen<Duration> {
    type Target = Graph;

    fn deref(&self) -> &Graph {
        &self.0
    }
}

impl Frozen<Temporarily> {
    pub fn thaw(self) -> Graph {
        self.0
    }
}

impl Graph {
    pub fn freeze(self) -> Frozen<Temporarily> {
        Frozen(self, PhantomData)
    }

    pub fn freeze_permanently(self) -> Frozen {
        Frozen(self, PhantomData)
    }

    pub fn epoch(&self) -> u8 {
        self.epoch
    }

    /// Renumbers the nodes densely if fewer than `threshold` percent of the ids are live. Returns whether it did.
    pub fn compress(&mut self, threshold: usize) -> bool {
        if 100 * self.live_count() >= threshold * self.ids_issued() {
            return false;
        }
        assert!(!self.events.is_heard(), "a listener would hear stale ids");
        // The last epoch is that of `NodeId::ABSENT`.
        let epoch = (self.epoch + 1) % u8::MAX;
        let mut renamed = self.side_table(NodeId::ABSENT);
        for (index, node) in self.nodes().enumerate() {
            renamed[node] = NodeId::new(epoch, index);
        }
        let rename = |id: &mut NodeId| *id = id.present().map_or(*id, |id| renamed[id]);
        self.nodes.retain(|node| node.live);
        for node in &mut self.nodes {
            node.inputs.iter_mut().chain(&mut node.successors).chain(&mut node.usages).for_each(rename);
            rename(&mut node.predecessor);
        }
        for list in &mut self.by_kind {
            list.iter_mut().for_each(rename);
            list.retain(|&node| node != NodeId::ABSENT);
        }
        self.leaves.iter_mut().flat_map(|leaves| leaves.values_mut()).for_each(rename);
        (self.epoch, self.deletions) = (epoch, 0);
        true
    }

    /// A duplicate, and the map from old nodes to new.
    pub fn copy(&self) -> (Graph, HashMap<NodeId, NodeId>) {
        let mut copy = Graph::new(self.name.clone());
        let map = copy.copy_from(self, &self.nodes().collect::<Vec<_>>(), HashMap::new());
        (copy, map)
    }

    /// Copies `subset` of another graph into this one, and returns `replacements` extended by the copies.
    ///
    /// A node that has a replacement is not copied. Every input must be copied or replaced; a successor that is
    /// neither is dropped. The current position becomes the outermost caller in the positions of the copies.
    pub fn copy_from(
        &mut self,
        source: &Graph,
        subset: &[NodeId],
        mut replacements: HashMap<NodeId, NodeId>,
    ) -> HashMap<NodeId, NodeId> {
        let (base, call) = (self.positions.len() as u32, self.current_position);
        let moved = |id: Option<PositionId>| id.map(|id| PositionId(base + id.0)).or(call);
        if source.has_positions() {
            self.positions.extend(source.positions.iter().map(|old| Position { caller: moved(old.caller), ..*old }));
        }
        let copied: Vec<NodeId> = subset.iter().copied().filter(|node| !replacements.contains_key(node)).collect();
        for &old in &copied {
            let (op, stamp) = (source.op(old).clone(), source.stamp(old));
            let new = self.at_position(moved(source.position_of(old)), |graph| {
                if op.is_pure() && source.inputs(old).is_empty() {
                    graph.unique(op, &[], stamp)
                } else {
                    graph.add_without_search(op, &[], stamp)
                }
            });
            replacements.insert(old, new);
        }
        for &old in &copied {
            let new = replacements[&old];
            for input in source.inputs(old) {
                self.push_input(new, input.present().map_or(*input, |input| replacements[&input]));
            }
            let successors: Edges =
                source.successors(old).iter().filter_map(|s| replacements.get(s)).copied().collect();
            self.set_successors(new, &successors);
        }
        replacements
    }
}
