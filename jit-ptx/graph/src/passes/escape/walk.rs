//! Follows the virtual objects through the code. The graph gains nodes, but none of its own is changed.

use std::rc::Rc;

use cortado_api::VmView;
use hashbrown::HashMap;

use super::Objects;
use super::heap::{Contents, Field, Flow, Heap, ObjectId, Origin, Presence, Value};
use crate::analysis::Cfg;
use crate::fold::{Check, Verdict, known_load};
use crate::ir::{
    Access, Cell, Constant, Edges, Exceptions, Graph, Location, Mark, NodeId, NodeMap, Op, OpKind, Stamp, Test,
};
use crate::passes::effects::Effect;

pub(super) enum Edit {
    Insert {
        node: NodeId,
        before: NodeId,
    },
    SetInput {
        node: NodeId,
        index: usize,
        value: NodeId,
    },
    /// The value is absent for a node that has none.
    Replace {
        node: NodeId,
        value: NodeId,
    },
    Decide {
        node: NodeId,
        holds: bool,
    },
}

pub(super) struct Walk<'a> {
    pub graph: &'a mut Graph,
    pub vm: &'a dyn VmView,
    pub cfg: &'a Cfg,
    pub objects: &'a mut Objects,
    pub edits: Vec<Edit>,
    /// What the allocations, loads and phis that go away stand for.
    aliases: NodeMap<Option<Value>>,
    /// The heap at the head of each loop, and the objects that stand for another one in each turn.
    pub loops: HashMap<NodeId, (Heap, Vec<ObjectId>)>,
    /// Whether each state that has been asked about has an alias of an object in it.
    pub naming_states: NodeMap<Option<bool>>,
    /// The newest copy of each state.
    pub copied_states: HashMap<NodeId, NodeId>,
    /// The newest description of each object that follows another description, and what it describes.
    pub described_objects: HashMap<(ObjectId, NodeId), (NodeId, Rc<Contents>)>,
    /// Its edits will not be made.
    pub is_trial: bool,
    /// The first number that no [`Op::Virtual`] has yet.
    pub first_identity: u32,
    /// The nodes after this are the walk's own.
    pub start: Mark,
}

impl<'a> Walk<'a> {
    pub fn run(
        graph: &'a mut Graph,
        vm: &'a dyn VmView,
        cfg: &'a Cfg,
        objects: &'a mut Objects,
        is_trial: bool,
    ) -> Vec<Edit> {
        let identity = |node| if let Op::Virtual { identity, .. } = *graph.op(node) { identity + 1 } else { 0 };
        let first_identity = graph.nodes_of(OpKind::Virtual).map(identity).max().unwrap_or(0);
        let (aliases, (edits, loops, copied_states, described_objects)) = (graph.side_table(None), Default::default());
        let (start, naming_states) = (graph.mark(), graph.side_table(None));
        let mut walk = Self {
            graph,
            vm,
            cfg,
            objects,
            edits,
            aliases,
            loops,
            naming_states,
            copied_states,
            described_objects,
            is_trial,
            first_identity,
            start,
        };
        // For each block that can be reached: the flow at its end, and the one successor that it goes to, if known.
        let mut at_ends: Vec<Option<(Flow, Option<NodeId>)>> = Vec::with_capacity(cfg.blocks.len());
        for (index, block) in cfg.blocks.iter().enumerate() {
            let flow = match (walk.graph.kind(block.head()), block.predecessors.first()) {
                (_, None) => Some(Flow::default()),
                (OpKind::Merge | OpKind::Loop, _) => {
                    let forward = block.predecessors.iter().filter(|&&from| from < index);
                    walk.merge(index, forward.map(|&from| at_ends[from].take().map(|end| end.0)).collect())
                }
                (_, Some(&from)) => (at_ends[from].as_ref())
                    .filter(|(_, only)| only.is_none_or(|only| only == block.head()))
                    .map(|(flow, _)| flow.clone()),
            };
            at_ends.push(flow.and_then(|flow| walk.block(index, Flow { frequency: block.frequency, ..flow })));
        }
        walk.decide_selections();
        walk.edits
    }

    fn block(&mut self, index: usize, mut flow: Flow) -> Option<(Flow, Option<NodeId>)> {
        let block = &self.cfg.blocks[index];
        for &node in &block.nodes {
            match (self.visit(node, &mut flow), self.graph.successors(node)) {
                (Some(holds), &[yes, no]) => return Some((flow, Some(if holds { yes } else { no }))),
                (Some(false), _) => return None,
                _ => {}
            }
        }
        if matches!(block.successors[..], [header] if header <= index) {
            self.close_loop(block.last(), flow);
            return None;
        }
        Some((flow, None))
    }

    pub fn ban(&mut self, id: ObjectId) {
        self.objects.new_bans.push(id);
    }

    #[inline]
    pub fn alias(&self, node: NodeId) -> Value {
        node.present().and_then(|node| self.aliases[node]).unwrap_or(Value::Real(node))
    }

    /// Makes a node go away.
    pub fn replace(&mut self, node: NodeId, value: Value) {
        self.aliases[node] = Some(value);
        let value = match value {
            Value::Real(real) => real,
            Value::Virtual(id) => self.stand_in(id),
        };
        self.edits.push(Edit::Replace { node, value });
    }

    pub fn zero(&mut self, cell: Cell) -> Value {
        Value::Real(self.graph.add_constant(Constant::zero(cell.ty())))
    }

    /// A value that is being used. If it comes back virtual, the heap has its contents.
    #[inline]
    pub fn current(&mut self, heap: &Heap, value: Value) -> Value {
        let Value::Virtual(id) = value else { return value };
        match heap.get(id) {
            Some(Presence::Virtual(_)) => return value,
            Some(&Presence::Real(node)) => return Value::Real(node),
            Some(&Presence::Lost(culprit)) => self.ban(culprit),
            None => self.ban(id),
        }
        Value::Real(self.graph.null())
    }

    fn virtual_input(&mut self, node: NodeId, index: usize, heap: &Heap) -> Option<ObjectId> {
        self.current(heap, self.alias(self.graph.input(node, index))).object()
    }

    /// Returns the result of the node's check, if the objects decide it.
    fn visit(&mut self, node: NodeId, flow: &mut Flow) -> Option<bool> {
        let is_allocation = matches!(self.graph.kind(node), OpKind::NewInstance | OpKind::NewArray | OpKind::Box);
        if flow.heap.is_empty() && !is_allocation {
            flow.checkpoints = None;
            return None;
        }
        let op = self.graph.op(node).clone();
        if op.begins_block() {
            flow.checkpoints.take_if(|_| op == Op::Catch);
            return None;
        }
        let is_absorbed = match op {
            Op::NewInstance { .. } | Op::NewArray { .. } | Op::Box { .. } => self.allocation(node, flow),
            Op::Load { access } => self.load(node, access, &flow.heap),
            Op::Store { access, .. } => self.store(node, access, &mut flow.heap),
            Op::MonitorEnter | Op::MonitorExit | Op::KeepAlive => self.lock_or_keep(node, &mut flow.heap),
            _ => None,
        };
        if is_absorbed.is_some() {
            return None;
        }
        let outcome = self.decide(node, &flow.heap);
        for index in (0..self.graph.inputs(node).len()).filter(|_| outcome.is_none()) {
            if let object @ Value::Virtual(_) = self.alias(self.graph.input(node, index)) {
                let value = self.materialise(object, node, flow);
                self.edits.push(Edit::SetInput { node, index, value });
            }
        }
        if op.has_state() && (self.names_objects(self.graph.input(node, 0)) || flow.heap.locked().next().is_some()) {
            let value = self.describe(self.graph.input(node, 0), &flow.heap);
            self.edits.push(Edit::SetInput { node, index: 0, value });
        }
        // An object with a finalizer must not be made twice.
        let is_repeatable = !matches!(op, Op::MonitorExit | Op::NewInstance { size: None, .. });
        flow.checkpoints.take_if(|_| !is_repeatable || !matches!(Effect::of(self.graph, node), Effect::None));
        if is_allocation && is_repeatable || matches!(op.kind(), OpKind::Guard | OpKind::Poll | OpKind::Call) {
            flow.pass_site(node);
        }
        outcome
    }

    fn allocation(&mut self, node: NodeId, flow: &mut Flow) -> Option<()> {
        let id = *self.objects.numbers.get(&Origin::Node(node)).filter(|&&id| !self.objects.all[id].is_banned)?;
        let mut contents = Contents::default();
        if let Op::Box { class, cell, .. } = *self.graph.op(node) {
            let access = Access::boxed(class, cell);
            contents.set(Field { offset: access.offset as u32, access, value: self.alias(self.graph.input(node, 1)) });
        }
        flow.pass_site(node);
        flow.heap.set(id, Presence::Virtual(Rc::new(contents)));
        self.objects.count(id, flow.frequency, 0.0);
        self.replace(node, Value::Virtual(id));
        Some(())
    }

    fn offset_of(&self, node: NodeId, access: Access, id: ObjectId) -> Option<u32> {
        let Value::Real(index) = self.alias(self.graph.input(node, 1)) else { return None };
        self.objects.all[id].shape.offset_of(self.vm, access, index.present().and_then(|it| self.graph.integer(it)))
    }

    fn load(&mut self, node: NodeId, access: Access, heap: &Heap) -> Option<()> {
        let id = self.virtual_input(node, 0, heap)?;
        let (shape, base) = (self.objects.all[id].shape, self.graph.input(node, 0));
        let value = match access.location {
            Location::Length => Value::Real(self.graph.int(shape.array?.1 as i32)),
            Location::Header => {
                Value::Real(known_load(self.graph, self.vm, access, base, Stamp::exactly(shape.class))?)
            }
            _ => match heap.contents(id)?.get(self.offset_of(node, access, id)?) {
                Some(Value::Real(stored)) => Value::Real(self.graph.narrow(stored, access.cell)),
                stored => stored.unwrap_or_else(|| self.zero(access.cell)),
            },
        };
        self.replace(node, value);
        Some(())
    }

    fn store(&mut self, node: NodeId, access: Access, heap: &mut Heap) -> Option<()> {
        let id = self.virtual_input(node, 0, heap).filter(|&id| self.objects.all[id].shape.cache.is_none())?;
        let (offset, value) = (self.offset_of(node, access, id)?, self.alias(self.graph.input(node, 2)));
        heap.update(id, |contents| contents.set(Field { offset, access: Access { volatile: false, ..access }, value }));
        self.replace(node, Value::Real(NodeId::ABSENT));
        Some(())
    }

    fn lock_or_keep(&mut self, node: NodeId, heap: &mut Heap) -> Option<()> {
        let kind = self.graph.kind(node);
        let id = self.virtual_input(node, usize::from(kind != OpKind::KeepAlive), heap)?;
        let contents = heap.contents(id).filter(|_| self.objects.all[id].shape.cache.is_none())?;
        let locks = match kind {
            OpKind::MonitorEnter => contents.locks + 1,
            OpKind::MonitorExit => contents.locks.checked_sub(1)?,
            // What the object refers to must stay reachable too.
            _ => contents.fields.iter().all(|field| field.access.cell != Cell::Compressed).then_some(contents.locks)?,
        };
        heap.update(id, |contents| contents.locks = locks);
        self.replace(node, Value::Real(NodeId::ABSENT));
        Some(())
    }

    fn decide(&mut self, node: NodeId, heap: &Heap) -> Option<bool> {
        let check = Check::of(self.graph, node)?;
        let values = [check.a, check.b].map(|operand| self.current(heap, self.alias(operand)));
        let mut objects = values.into_iter().filter_map(Value::object).peekable();
        objects.peek()?;
        let holds = self.outcome(check, values, objects.any(|id| self.objects.all[id].shape.cache.is_none()))?;
        self.edits.push(Edit::Decide { node, holds });
        Some(holds)
    }

    /// The result of a check of these values. With `knows_identities`, different values are different objects.
    pub fn outcome(&self, check: Check, values: [Value; 2], knows_identities: bool) -> Option<bool> {
        let stamp = |node| match values[usize::from(node != check.a)] {
            Value::Virtual(id) => Stamp::exactly(self.objects.all[id].shape.class),
            Value::Real(real) => self.graph.stamp(real),
        };
        let is_same = values[0] == values[1];
        match check.decide(self.graph, Some(self.vm), &stamp) {
            Verdict::Always(holds) => Some(holds),
            Verdict::Depends(_) => (check.condition.test == Test::Equal && (is_same || knows_identities))
                .then_some(is_same == check.condition.holds),
        }
    }

    /// The node for a value, which is allocated in front of `before` if it is still virtual.
    pub fn materialise(&mut self, value: Value, before: NodeId, flow: &mut Flow) -> NodeId {
        let id = match self.current(&flow.heap, value) {
            Value::Real(node) => return node,
            Value::Virtual(id) => id,
        };
        let contents = flow.heap.contents(id).expect("the object is virtual");
        // An object that leads back to itself is banned.
        flow.heap.set(id, Presence::Lost(id));
        let values: Edges = contents.fields.iter().map(|field| self.materialise(field.value, before, flow)).collect();
        let Some([_, checkpoint]) = flow.checkpoints.clone().filter(|_| contents.locks == 0) else {
            self.ban(id);
            return self.graph.null();
        };
        let position = self.graph.position_of(checkpoint.site);
        let outer = self.graph.swap_position(position);
        let state = self.resumption(&checkpoint);
        let object = self.allocate(id, state, &contents, &values, before);
        self.graph.swap_position(outer);
        self.objects.count(id, 0.0, flow.frequency);
        flow.heap.set(id, Presence::Real(object));
        object
    }

    fn allocate(
        &mut self,
        id: ObjectId,
        state: NodeId,
        contents: &Contents,
        values: &[NodeId],
        before: NodeId,
    ) -> NodeId {
        let (shape, exceptions) = (self.objects.all[id].shape, Exceptions::Deoptimise);
        let (class, graph) = (shape.class, &mut *self.graph);
        let (op, inputs) = match (shape.array, shape.cache) {
            (Some((element, length)), _) => {
                (Op::NewArray { element, exceptions }, vec![state, graph.int(class.0 as i32), graph.int(length as i32)])
            }
            (_, Some(cache)) => {
                (Op::Box { class, cell: contents.fields[0].access.cell, cache, exceptions }, vec![state, values[0]])
            }
            _ => (Op::NewInstance { class, size: self.vm.class(class).instance_size, exceptions }, vec![state]),
        };
        let object = graph.add(op, &inputs, Stamp::exactly(class));
        self.edits.push(Edit::Insert { node: object, before });
        for (&Field { offset, access, .. }, &value) in contents.fields.iter().zip(values) {
            if shape.cache.is_none() && graph.constant(value).is_none_or(|constant| constant.bits() != Some(0)) {
                let index = shape.array.map(|_| graph.int((offset as i32 - access.offset) >> access.shift));
                let op = Op::Store { access, barrier: access.cell == Cell::Compressed };
                let node = graph.add(op, &[object, index.unwrap_or(NodeId::ABSENT), value], Stamp::Void);
                self.edits.push(Edit::Insert { node, before });
            }
        }
        object
    }
}
