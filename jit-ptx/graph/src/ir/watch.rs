//! What a graph records about its own changes: events, source positions and modification counts.

use cortado_api::MethodRef;

use super::{Graph, NodeId};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Event {
    Added(NodeId),
    Removed(NodeId),
    InputChanged(NodeId),
    /// The node's usages fell to zero.
    Unused(NodeId),
}

#[derive(Default)]
pub(super) struct EventLog {
    events: Vec<Event>,
    listeners: usize,
}

impl EventLog {
    #[inline]
    pub fn record(&mut self, event: Event) {
        if self.listeners > 0 {
            self.events.push(event);
        }
    }

    pub fn is_heard(&self) -> bool {
        self.listeners > 0
    }
}

/// Hears each event of its scope once.
pub struct Listener {
    heard: usize,
}

impl Listener {
    /// The oldest event not yet heard.
    pub fn next(&mut self, graph: &Graph) -> Option<Event> {
        let event = *graph.events.events.get(self.heard)?;
        self.heard += 1;
        Some(event)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct PositionId(pub(super) u32);

/// An instruction, and the calls through which it was inlined.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Position {
    pub method: MethodRef,
    pub bci: u32,
    pub caller: Option<PositionId>,
}

/// How often a node's edges and its usages have changed. Only debug builds count.
#[derive(Clone, Copy, Default)]
pub(super) struct Modifications {
    edges: u16,
    usages: u16,
}

impl Modifications {
    #[inline]
    pub fn edges_changed(&mut self) {
        self.edges = self.edges.wrapping_add(cfg!(debug_assertions).into());
    }

    #[inline]
    pub fn usages_changed(&mut self) {
        self.usages = self.usages.wrapping_add(cfg!(debug_assertions).into());
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum EdgeList {
    Inputs,
    Successors,
    Usages,
}

/// Iterates over one of a node's lists without borrowing the graph, which may be edited elsewhere meanwhile.
pub struct Cursor {
    node: NodeId,
    list: EdgeList,
    index: usize,
    modifications: u16,
}

impl Cursor {
    /// # Panics
    /// In debug builds, if the list has changed since the cursor was made.
    pub fn next(&mut self, graph: &Graph) -> Option<NodeId> {
        let (edges, modifications) = graph.edge_list(self.node, self.list);
        assert!(modifications == self.modifications, "{:?} of {:?} changed during iteration", self.list, self.node);
        self.index += 1;
        edges.get(self.index - 1).copied()
    }
}

impl Graph {
    /// Runs `scope` with a listener. Scopes nest.
    pub fn listening<R>(&mut self, scope: impl FnOnce(&mut Self, &mut Listener) -> R) -> R {
        let mut listener = Listener { heard: self.events.events.len() };
        self.events.listeners += 1;
        let result = scope(self, &mut listener);
        self.events.listeners -= 1;
        if self.events.listeners == 0 {
            self.events.events.clear();
        }
        result
    }

    pub fn add_position(&mut self, position: Position) -> PositionId {
        self.positions.push(position);
        PositionId(self.positions.len() as u32 - 1)
    }

    pub fn position(&self, id: PositionId) -> Position {
        self.positions[id.0 as usize]
    }

    pub fn position_of(&self, node: NodeId) -> Option<PositionId> {
        self.node(node).position
    }

    /// Whether any node has been given a position.
    pub fn has_positions(&self) -> bool {
        self.has_positions
    }

    /// Runs `scope`, giving the nodes that it adds this position, or none.
    pub fn at_position<R>(&mut self, position: Option<PositionId>, scope: impl FnOnce(&mut Self) -> R) -> R {
        let outer = self.swap_position(position);
        let result = scope(self);
        self.swap_position(outer);
        result
    }

    /// Sets the position of new nodes and returns the previous one, for callers whose scopes are not lexical.
    pub(crate) fn swap_position(&mut self, position: Option<PositionId>) -> Option<PositionId> {
        std::mem::replace(&mut self.current_position, position)
    }

    pub fn cursor(&self, node: NodeId, list: EdgeList) -> Cursor {
        Cursor { node, list, index: 0, modifications: self.edge_list(node, list).1 }
    }

    fn edge_list(&self, node: NodeId, list: EdgeList) -> (&[NodeId], u16) {
        let node = self.node(node);
        match list {
            EdgeList::Inputs => (&node.inputs, node.modifications.edges),
            EdgeList::Successors => (&node.successors, node.modifications.edges),
            EdgeList::Usages => (&node.usages, node.modifications.usages),
        }
    }
}
