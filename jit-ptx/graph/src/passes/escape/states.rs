//! Tells each site's state about the virtual objects that it needs.

use std::rc::Rc;

use cortado_classfile::decode;

use super::heap::{Checkpoint, Contents, Heap, ObjectId, Value};
use super::walk::Walk;
use crate::ir::{Edges, NodeId, Op, OpKind, Stamp, Type, fields, state};

impl Walk<'_> {
    pub(super) fn stand_in(&mut self, id: ObjectId) -> NodeId {
        let (identity, cache) = (self.first_identity + id as u32, self.objects.all[id].shape.cache);
        self.graph.unique(Op::Virtual { identity, cache }, &[], Stamp::NON_NULL)
    }

    /// The state in which the interpreter goes on from a checkpoint.
    pub(super) fn resumption(&mut self, &Checkpoint { site, ref heap }: &Checkpoint) -> NodeId {
        let mut state = self.graph.input(site, 0);
        if let (OpKind::Call, &Op::State { method, bci }) = (self.graph.kind(site), self.graph.op(state)) {
            let code = self.vm.method(method).code.expect("a method with a state has code");
            let slots = [Type::Void != self.graph.ty(site), self.graph.ty(site).is_wide()];
            let result =
                [site, NodeId::ABSENT].into_iter().zip(slots).filter_map(|(slot, is_used)| is_used.then_some(slot));
            let inputs: Vec<NodeId> = self.graph.inputs(state).iter().copied().chain(result).collect();
            state = self.graph.add(Op::State { method, bci: decode(&code.bytes, bci).1 }, &inputs, Stamp::Void);
        }
        self.describe(state, heap)
    }

    pub(super) fn names_objects(&mut self, node: NodeId) -> bool {
        if !matches!(self.graph.kind(node), OpKind::State | OpKind::Fields) {
            return self.alias(node).object().is_some();
        }
        self.naming_states[node].unwrap_or_else(|| {
            let mut inputs = 0..self.graph.inputs(node).len();
            let is_naming =
                inputs.any(|index| self.graph.input(node, index).present().is_some_and(|it| self.names_objects(it)));
            *self.naming_states[node].insert(is_naming)
        })
    }

    /// A state like `old` that lists the fields of the virtual objects that it names or that are locked.
    /// A trial only finds out whether there is one, since these would be most of its nodes.
    pub(super) fn describe(&mut self, old: NodeId, heap: &Heap) -> NodeId {
        let mut named: Vec<ObjectId> = heap.locked().collect();
        let mut inputs = self.renamed_inputs(old, heap, &mut named);
        let mut done = 0;
        while let Some((id, contents)) = named.get(done).and_then(|&id| Some((id, heap.contents(id)?))) {
            done += 1;
            let mut described = Edges::from_elem(NodeId::ABSENT, fields::VALUES);
            described.extend(contents.fields.iter().map(|field| self.name(field.value, heap, &mut named)));
            if !self.is_trial {
                (described[fields::OBJECT], described[fields::MORE]) = (self.stand_in(id), inputs[state::FIELDS]);
                inputs[state::FIELDS] = self.fields_of(id, contents, &described);
            }
        }
        self.with_inputs(old, &inputs)
    }

    /// Sites share the description of an object until it changes.
    fn fields_of(&mut self, id: ObjectId, contents: Rc<Contents>, inputs: &[NodeId]) -> NodeId {
        let key = (id, inputs[fields::MORE]);
        if let Some((node, described)) = self.described_objects.get(&key)
            && Rc::ptr_eq(described, &contents)
            && self.graph.inputs(*node) == inputs
        {
            return *node;
        }
        let layout = contents.fields.iter().map(|field| (field.offset, field.access.cell)).collect();
        let shape = self.objects.all[id].shape;
        let op = Op::Fields { class: shape.class, length: shape.array.map(|it| it.1), locks: contents.locks, layout };
        let node = self.graph.add(op, inputs, Stamp::Void);
        self.described_objects.insert(key, (node, contents));
        node
    }

    fn name(&mut self, value: Value, heap: &Heap, named: &mut Vec<ObjectId>) -> NodeId {
        match self.current(heap, value) {
            Value::Real(node) => node,
            Value::Virtual(id) => {
                named.extend((!named.contains(&id)).then_some(id));
                self.stand_in(id)
            }
        }
    }

    fn renamed_inputs(&mut self, description: NodeId, heap: &Heap, named: &mut Vec<ObjectId>) -> Vec<NodeId> {
        let mut inputs = self.graph.inputs(description).to_vec();
        for input in &mut inputs {
            if *input == NodeId::ABSENT || !self.names_objects(*input) {
                continue;
            }
            if matches!(self.graph.kind(*input), OpKind::State | OpKind::Fields) {
                let renamed = self.renamed_inputs(*input, heap, named);
                *input = self.with_inputs(*input, &renamed);
            } else {
                *input = self.name(self.alias(*input), heap, named);
            }
        }
        inputs
    }

    fn with_inputs(&mut self, old: NodeId, inputs: &[NodeId]) -> NodeId {
        let mut known = [old].into_iter().chain(self.copied_states.get(&old).copied());
        known.find(|&state| self.is_trial || self.graph.inputs(state) == inputs).unwrap_or_else(|| {
            let new = self.graph.add(self.graph.op(old).clone(), inputs, Stamp::Void);
            self.copied_states.insert(old, new);
            new
        })
    }
}
