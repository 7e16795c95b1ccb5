//! Turns state nodes into the runtime's frame states.

use cortado_api::{FrameState, Value, VirtualObject};

use super::{Constant, Graph, NodeId, Op, Stamp};

/// The inputs of [`Op::State`].
pub mod state {
    pub const CALLER: usize = 0;
    pub const METHOD_LOCK: usize = 1;
    pub const FIELDS: usize = 2;
    pub const SLOTS: usize = 3;
}

/// The inputs of [`Op::Fields`].
pub mod fields {
    pub const OBJECT: usize = 0;
    pub const MORE: usize = 1;
    pub const VALUES: usize = 2;
}

/// What the runtime needs to rebuild the interpreter's frames at a site.
pub struct StateDescription {
    /// The outermost first. `caller` is left `None`, for the back end to link.
    pub frames: Vec<FrameState>,
    pub objects: Vec<VirtualObject>,
}

impl Graph {
    /// A state and its callers, the innermost first.
    pub fn frames(&self, innermost: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(innermost), |&frame| self.input(frame, state::CALLER).present())
    }

    fn removed_objects(&self, innermost: NodeId) -> impl Iterator<Item = NodeId> {
        let first = self.input(innermost, state::FIELDS).present();
        std::iter::successors(first, |&object| self.input(object, fields::MORE).present())
    }

    /// A description with the phis of a loop replaced by their first values.
    pub fn state_on_entry(&mut self, node: NodeId, head: NodeId) -> NodeId {
        match node.present().map(|node| self.op(node).clone()) {
            Some(_) if self.is_phi_of(node, head) => self.input(node, 1),
            Some(op @ (Op::State { .. } | Op::Fields { .. })) => {
                let inputs: Vec<NodeId> =
                    self.inputs(node).to_vec().into_iter().map(|input| self.state_on_entry(input, head)).collect();
                if inputs == self.inputs(node) { node } else { self.add(op, &inputs, Stamp::Void) }
            }
            // A variable that keeps pace with the counter is a sum with it.
            Some(op @ Op::Binary { .. }) if self.inputs(node).iter().any(|&it| self.is_phi_of(it, head)) => {
                let inputs = self.operands::<2>(node).map(|input| self.state_on_entry(input, head));
                self.fold(op, &inputs)
            }
            _ => node,
        }
    }

    /// The values that need a location at a site with this state. One may come more than once.
    pub fn state_values(&self, innermost: NodeId) -> impl Iterator<Item = NodeId> {
        let inputs = self.frames(innermost).chain(self.removed_objects(innermost)).flat_map(|n| self.present_inputs(n));
        inputs.filter(|&value| !self.op(value).describes_state() && self.constant(value).is_none())
    }

    /// Describes a state, given where each of its [`Self::state_values`] is.
    pub fn describe_state(&self, innermost: NodeId, mut locate: impl FnMut(NodeId) -> Value) -> StateDescription {
        let removed: Vec<NodeId> = self.removed_objects(innermost).collect();
        let mut value = |node: NodeId| match node.present().map(|node| self.op(node)) {
            None => Value::Dead,
            Some(&Op::Constant { value: Constant::Object { object } }) => Value::Object(object),
            Some(Op::Constant { value }) => Value::Constant(value.bits().unwrap_or(0)),
            Some(Op::Virtual { .. }) => {
                let index = removed.iter().position(|&object| self.input(object, fields::OBJECT) == node);
                Value::Virtual(index.expect("a removed object has no fields") as u32)
            }
            Some(_) => locate(node),
        };
        let mut frames = Vec::new();
        for frame in self.frames(innermost) {
            let (&Op::State { method, bci }, inputs) = (self.op(frame), self.inputs(frame)) else { continue };
            let slots = inputs[state::SLOTS..].iter().map(|&slot| value(slot)).collect();
            let method_lock = inputs[state::METHOD_LOCK].present().map(&mut value);
            frames.push(FrameState { method, bci, caller: None, slots, method_lock });
        }
        frames.reverse();
        let mut objects = Vec::new();
        for &object in &removed {
            let &Op::Fields { class, length, locks, ref layout } = self.op(object) else { continue };
            let fields = layout.iter().zip(&self.inputs(object)[fields::VALUES..]);
            let fields = fields.map(|(&(offset, cell), &field)| (offset, cell.kind(), value(field))).collect();
            let &Op::Virtual { cache, .. } = self.op(self.input(object, fields::OBJECT)) else { continue };
            objects.push(VirtualObject { class, length, fields, locks, cache });
        }
        StateDescription { frames, objects }
    }
}
