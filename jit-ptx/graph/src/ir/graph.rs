//! The container that owns every node of a compilation, and keeps the reverse edges right.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::watch::{Event, EventLog, Modifications, Position, PositionId};
use super::{Constant, NodeId, NodeMap, Op, OpKind, Stamp, Type};

pub type Edges = SmallVec<[NodeId; 4]>;

#[derive(Clone)]
pub(super) struct Node {
    pub op: Op,
    pub stamp: Stamp,
    pub inputs: Edges,
    pub successors: Edges,
    /// A node appears once for each of its inputs that is this one.
    pub usages: Edges,
    pub predecessor: NodeId,
    pub position: Option<PositionId>,
    pub live: bool,
    pub modifications: Modifications,
}

/// A tree of pure operations over existing nodes.
pub enum Expression {
    Node(NodeId),
    Apply(Op, Vec<Expression>, Stamp),
}

/// A moment in a graph's growth.
#[derive(Clone, Copy)]
pub struct Mark(NodeId);

pub struct Graph {
    pub(super) name: String,
    pub(super) nodes: Vec<Node>,
    pub(super) epoch: u8,
    pub(super) deletions: usize,
    pub(super) by_kind: [Vec<NodeId>; OpKind::COUNT],
    pub(super) leaves: [HashMap<Op, NodeId>; OpKind::COUNT],
    pub(super) events: EventLog,
    pub(super) positions: Vec<Position>,
    pub(super) current_position: Option<PositionId>,
    pub(super) has_positions: bool,
}

/// Reading.
impl Graph {
    pub fn name(&self) -> &str {
        &self.name
    }

    #[inline]
    #[track_caller]
    pub(super) fn node(&self, node: NodeId) -> &Node {
        &self.nodes[node.index_in(self.epoch)]
    }

    #[inline]
    pub fn start(&self) -> NodeId {
        self.by_kind[OpKind::Start as usize][0]
    }

    #[inline]
    #[track_caller]
    pub fn op(&self, node: NodeId) -> &Op {
        &self.node(node).op
    }

    #[inline]
    #[track_caller]
    pub fn kind(&self, node: NodeId) -> OpKind {
        self.op(node).kind()
    }

    #[inline]
    #[track_caller]
    pub fn stamp(&self, node: NodeId) -> Stamp {
        self.node(node).stamp
    }

    #[inline]
    pub fn ty(&self, node: NodeId) -> Type {
        self.stamp(node).ty()
    }

    #[inline]
    pub fn inputs(&self, node: NodeId) -> &[NodeId] {
        &self.node(node).inputs
    }

    /// The inputs that are not absent.
    #[inline]
    pub fn present_inputs(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.inputs(node).iter().filter_map(|input| input.present())
    }

    #[inline]
    pub fn input(&self, node: NodeId, index: usize) -> NodeId {
        self.inputs(node)[index]
    }

    /// The first `N` inputs.
    #[inline]
    pub fn operands<const N: usize>(&self, node: NodeId) -> [NodeId; N] {
        *self.inputs(node).first_chunk().expect("too few inputs")
    }

    #[inline]
    pub fn successors(&self, node: NodeId) -> &[NodeId] {
        &self.node(node).successors
    }

    /// The nodes that have this one as an input, once for each such input.
    #[inline]
    pub fn usages(&self, node: NodeId) -> &[NodeId] {
        &self.node(node).usages
    }

    #[inline]
    pub fn predecessor(&self, node: NodeId) -> Option<NodeId> {
        self.node(node).predecessor.present()
    }

    #[inline]
    pub fn is_live(&self, node: NodeId) -> bool {
        self.node(node).live
    }

    #[inline]
    pub fn constant(&self, node: NodeId) -> Option<Constant> {
        if let Op::Constant { value } = *self.op(node) { Some(value) } else { None }
    }

    /// The value of a constant `Int` or `Long`.
    #[inline]
    pub fn integer(&self, node: NodeId) -> Option<i64> {
        match self.constant(node)? {
            Constant::Int { value } => Some(value.into()),
            Constant::Long { value } => Some(value),
            _ => None,
        }
    }

    pub fn ids_issued(&self) -> usize {
        self.nodes.len()
    }

    pub fn live_count(&self) -> usize {
        self.nodes.len() - self.deletions
    }

    /// The live nodes, oldest first.
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.added_since(Mark(NodeId::new(self.epoch, 0)))
    }

    pub fn mark(&self) -> Mark {
        Mark(NodeId::new(self.epoch, self.nodes.len()))
    }

    pub fn is_newer(&self, node: NodeId, mark: Mark) -> bool {
        node.index_in(self.epoch) >= mark.0.index_in(self.epoch)
    }

    pub fn added_since(&self, mark: Mark) -> impl Iterator<Item = NodeId> {
        let indices = mark.0.index_in(self.epoch)..self.nodes.len();
        indices.filter(|&index| self.nodes[index].live).map(|index| NodeId::new(self.epoch, index))
    }

    /// The live nodes of one kind, oldest first.
    pub fn nodes_of(&self, kind: OpKind) -> impl Iterator<Item = NodeId> {
        self.by_kind[kind as usize].iter().copied().filter(|&node| self.is_live(node))
    }

    pub fn side_table<T: Clone>(&self, default: T) -> NodeMap<T> {
        NodeMap { epoch: self.epoch, values: vec![default.clone(); self.nodes.len()], default }
    }

    /// Another pure node with this operation and these inputs. Pure nodes have no successors.
    pub fn find_equal(&self, op: &Op, inputs: &[NodeId], except: NodeId) -> Option<NodeId> {
        let Some(&rarest) = inputs.iter().min_by_key(|&&input| self.usages(input).len()) else {
            return self.leaves[op.kind() as usize].get(op).copied().filter(|&leaf| leaf != except);
        };
        let equal = |&node: &NodeId| node != except && self.inputs(node) == inputs && self.op(node) == op;
        self.usages(rarest).iter().copied().find(equal)
    }
}

/// Editing. Breaking one of the rules stated here is a bug in the caller, and panics.
impl Graph {
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            nodes: Vec::new(),
            epoch: 0,
            deletions: 0,
            by_kind: std::array::from_fn(|_| Vec::new()),
            leaves: std::array::from_fn(|_| HashMap::new()),
            events: EventLog::default(),
            positions: Vec::new(),
            current_position: None,
            has_positions: false,
        }
    }

    #[inline]
    #[track_caller]
    pub(super) fn node_mut(&mut self, node: NodeId) -> &mut Node {
        &mut self.nodes[node.index_in(self.epoch)]
    }

    /// Adds a node that is not pure.
    pub fn add(&mut self, op: Op, inputs: &[NodeId], stamp: Stamp) -> NodeId {
        assert!(!op.is_pure(), "{op:?} is pure: add it with `unique`");
        self.add_without_search(op, inputs, stamp)
    }

    /// Adds a pure node, unless there is an equal one.
    pub fn unique(&mut self, op: Op, inputs: &[NodeId], stamp: Stamp) -> NodeId {
        assert!(op.is_pure(), "{op:?} is not pure");
        self.find_equal(&op, inputs, NodeId::ABSENT).unwrap_or_else(|| self.add_without_search(op, inputs, stamp))
    }

    pub fn add_without_search(&mut self, op: Op, inputs: &[NodeId], stamp: Stamp) -> NodeId {
        let id = NodeId::new(self.epoch, self.nodes.len());
        let kind = op.kind();
        self.by_kind[kind as usize].push(id);
        if matches!(kind, OpKind::Constant | OpKind::Parameter | OpKind::Virtual) {
            self.leaves[kind as usize].entry(op.clone()).or_insert(id);
        }
        self.has_positions |= self.current_position.is_some();
        self.nodes.push(Node {
            op,
            stamp,
            inputs: Edges::from_slice(inputs),
            successors: Edges::new(),
            usages: Edges::new(),
            predecessor: NodeId::ABSENT,
            position: self.current_position,
            live: true,
            modifications: Modifications::default(),
        });
        inputs.iter().for_each(|&input| self.add_usage(input, id));
        self.events.record(Event::Added(id));
        id
    }

    /// Adds a whole expression, inputs first, numbering each node.
    pub fn add_expression(&mut self, expression: Expression) -> NodeId {
        match expression {
            Expression::Node(node) => node,
            Expression::Apply(op, inputs, stamp) => {
                let inputs: Edges = inputs.into_iter().map(|input| self.add_expression(input)).collect();
                self.unique(op, &inputs, stamp)
            }
        }
    }

    pub fn add_constant(&mut self, value: Constant) -> NodeId {
        self.unique(Op::Constant { value }, &[], Stamp::of_constant(value))
    }

    pub fn int(&mut self, value: i32) -> NodeId {
        self.add_constant(Constant::Int { value })
    }

    pub fn long(&mut self, value: i64) -> NodeId {
        self.add_constant(Constant::Long { value })
    }

    pub fn null(&mut self) -> NodeId {
        self.add_constant(Constant::Null)
    }

    /// Changes the data of a node that is not pure.
    pub fn set_op(&mut self, node: NodeId, op: Op) {
        assert!(op.kind() == self.kind(node) && !op.is_pure(), "{node:?} cannot become {op:?}");
        self.node_mut(node).op = op;
    }

    pub fn set_stamp(&mut self, node: NodeId, stamp: Stamp) {
        self.node_mut(node).stamp = stamp;
    }

    #[inline]
    fn add_usage(&mut self, input: NodeId, user: NodeId) {
        if input != NodeId::ABSENT {
            let input = self.node_mut(input);
            debug_assert!(input.live, "{user:?} uses a deleted {:?}", input.op);
            input.usages.push(user);
            input.modifications.usages_changed();
        }
    }

    fn remove_usage(&mut self, input: NodeId, user: NodeId) {
        if input == NodeId::ABSENT {
            return;
        }
        let node = self.node_mut(input);
        let at = node.usages.iter().rposition(|&usage| usage == user).expect("an input lacks its usage");
        node.usages.swap_remove(at);
        node.modifications.usages_changed();
        if node.usages.is_empty() {
            self.events.record(Event::Unused(input));
        }
    }

    fn edit_inputs<R>(&mut self, node: NodeId, edit: impl FnOnce(&mut Edges) -> R) -> R {
        self.events.record(Event::InputChanged(node));
        let node = self.node_mut(node);
        node.modifications.edges_changed();
        edit(&mut node.inputs)
    }

    pub fn set_input(&mut self, node: NodeId, index: usize, input: NodeId) {
        if self.input(node, index) != input {
            let old = self.edit_inputs(node, |inputs| std::mem::replace(&mut inputs[index], input));
            self.add_usage(input, node);
            self.remove_usage(old, node);
        }
    }

    pub fn push_input(&mut self, node: NodeId, input: NodeId) {
        self.edit_inputs(node, |inputs| inputs.push(input));
        self.add_usage(input, node);
    }

    pub fn remove_input(&mut self, node: NodeId, index: usize) {
        let old = self.edit_inputs(node, |inputs| inputs.remove(index));
        self.remove_usage(old, node);
    }

    /// Makes every user of `old` use `new`, which may be absent.
    pub fn replace_usages(&mut self, old: NodeId, new: NodeId) {
        debug_assert!(old != new);
        let users = std::mem::take(&mut self.node_mut(old).usages);
        for &user in &users {
            self.edit_inputs(user, |inputs| {
                *inputs.iter_mut().find(|input| **input == old).expect("a usage lacks its input") = new;
            });
            self.add_usage(new, user);
        }
        if !users.is_empty() {
            self.node_mut(old).modifications.usages_changed();
            self.events.record(Event::Unused(old));
        }
    }

    /// Replaces a node's successors with nodes that have no other predecessor.
    pub fn set_successors(&mut self, node: NodeId, successors: &[NodeId]) {
        let edited = self.node_mut(node);
        edited.modifications.edges_changed();
        for old in std::mem::replace(&mut edited.successors, Edges::from_slice(successors)) {
            self.node_mut(old).predecessor = NodeId::ABSENT;
        }
        for &new in successors {
            let previous = std::mem::replace(&mut self.node_mut(new).predecessor, node);
            assert!(previous == NodeId::ABSENT, "{new:?} already follows {previous:?}");
        }
    }

    /// Deletes a node that has no usages and no predecessor.
    pub fn delete(&mut self, node: NodeId) {
        assert!(self.is_live(node), "{node:?} is deleted already");
        assert!(self.usages(node).is_empty() && self.predecessor(node).is_none(), "{node:?} is still in use");
        self.set_successors(node, &[]);
        for input in std::mem::take(&mut self.node_mut(node).inputs) {
            self.remove_usage(input, node);
        }
        self.bury(node);
    }

    /// Deletes at once a set of nodes to which no other node refers.
    pub fn delete_all(&mut self, doomed: &[NodeId]) {
        doomed.iter().for_each(|&node| self.bury(node));
        let mut survivors = Vec::new();
        for &node in doomed {
            self.set_successors(node, &[]);
            self.node_mut(node).usages.clear();
            let inputs = std::mem::take(&mut self.node_mut(node).inputs);
            survivors.extend(inputs.into_iter().filter(|&input| input != NodeId::ABSENT && self.is_live(input)));
        }
        survivors.sort_unstable();
        survivors.dedup();
        for survivor in survivors {
            let mut usages = std::mem::take(&mut self.node_mut(survivor).usages);
            usages.retain(|user| self.is_live(*user));
            if usages.is_empty() {
                self.events.record(Event::Unused(survivor));
            }
            self.node_mut(survivor).usages = usages;
            self.node_mut(survivor).modifications.usages_changed();
        }
    }

    fn bury(&mut self, id: NodeId) {
        let node = &mut self.nodes[id.index_in(self.epoch)];
        node.live = false;
        let leaves = &mut self.leaves[node.op.kind() as usize];
        if !leaves.is_empty() && leaves.get(&node.op) == Some(&id) {
            leaves.remove(&node.op);
        }
        self.deletions += 1;
        self.events.record(Event::Removed(id));
    }
}
