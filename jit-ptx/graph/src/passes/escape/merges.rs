//! Virtual objects where paths meet, and around loops.
//!
//! Objects that meet in a phi or a field become one new object. That keeps their identities only if the old ones are
//! reached in no other way from then on, so they are marked as lost.

use std::rc::Rc;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::heap::{Checkpoint, Contents, Field, Flow, Heap, ObjectId, Origin, Presence, Shape, Value};
use super::walk::{Edit, Walk};
use crate::ir::{Access, Cell, Constant, Edges, NodeId, Op, OpKind, Stamp, Type};

type Values = SmallVec<[Value; 2]>;

/// The paths into a merge, the one into a loop, or one of those back to its head.
struct Meeting {
    head: NodeId,
    /// Each with the number of its end.
    edges: Vec<(usize, Flow)>,
    /// The stores of the loop that is being entered.
    loop_stores: Option<Vec<NodeId>>,
    /// The objects made of others.
    merged: Vec<(ObjectId, Rc<Contents>)>,
    merged_from: HashMap<Values, ObjectId>,
    /// Real phis, each with its value on every edge. They get them last, when it is known what was lost.
    phis: Vec<(NodeId, Values)>,
}

impl Meeting {
    fn new(head: NodeId, edges: Vec<(usize, Flow)>, loop_stores: Option<Vec<NodeId>>) -> Self {
        Self { head, edges, loop_stores, merged: Vec::new(), merged_from: HashMap::new(), phis: Vec::new() }
    }

    /// What an object holds on each edge, if it is virtual on all.
    fn versions(&self, id: ObjectId) -> Option<Vec<Rc<Contents>>> {
        self.edges.iter().map(|(_, flow)| flow.heap.contents(id)).collect()
    }
}

impl Walk<'_> {
    /// The flow at the start of a merge or a loop, from that of each forward edge that can be taken.
    pub(super) fn merge(&mut self, block: usize, flows: Vec<Option<Flow>>) -> Option<Flow> {
        let (head, body) = (self.cfg.blocks[block].head(), block..self.cfg.blocks[block].loop_end.max(block));
        let edges: Vec<_> = flows.into_iter().enumerate().filter_map(|(end, flow)| Some((end, flow?))).collect();
        let before = edges.first()?.1.heap.clone();
        let nodes = self.cfg.blocks[body.clone()].iter().flat_map(|block| &block.nodes).copied();
        let stores = nodes.filter(|&node| self.graph.kind(node) == OpKind::Store);
        let stores = (!body.is_empty()).then(|| stores.filter(|_| !before.is_empty()).collect());
        let mut meeting = Meeting::new(head, edges, stores);

        for phi in self.old_phis(head) {
            let values = self.phi_values(phi, &meeting);
            if values.iter().any(|value| value.object().is_some()) {
                match self.join_objects(Origin::Node(phi), &values, &mut meeting) {
                    Some(id) => self.replace(phi, Value::Virtual(id)),
                    None => meeting.phis.push((phi, values)),
                }
            }
        }
        // Mostly the paths have done nothing to the objects.
        let is_unchanged = body.is_empty()
            && meeting.phis.is_empty()
            && meeting.edges.iter().all(|(_, flow)| flow.heap.is_same(&before));
        let mut kept = Vec::new();
        for &(id, _) in before.iter().filter(|_| !is_unchanged) {
            let contents =
                meeting.versions(id).and_then(|versions| self.join_contents(id, &versions, false, &mut meeting));
            kept.push((id, contents));
        }
        self.complete_phis(&mut meeting);

        let mut heap = if is_unchanged { before } else { Heap::default() };
        for (id, contents) in kept {
            self.presence(id, contents, &meeting).into_iter().for_each(|presence| heap.set(id, presence));
        }
        meeting.merged.iter().for_each(|(id, contents)| heap.set(*id, Presence::Virtual(contents.clone())));
        if !body.is_empty() {
            self.loops.insert(head, (heap.clone(), meeting.merged.iter().map(|merged| merged.0).collect()));
        }
        let first = meeting.edges[0].1.checkpoints.clone().filter(|_| body.is_empty());
        let is_shared = |age: usize| {
            let same = |other: &[Checkpoint; 2]| first.as_ref().is_some_and(|first| first[age].site == other[age].site);
            meeting.edges.iter().all(|(_, flow)| flow.checkpoints.as_ref().is_some_and(same))
        };
        let checkpoints = first.as_ref().filter(|_| is_shared(0));
        let checkpoints = checkpoints.map(|both| [both[0].clone(), both[usize::from(is_shared(1))].clone()]);
        Some(Flow { heap, checkpoints, frequency: 0.0 })
    }

    /// The reference phis that were there before the walk.
    fn old_phis(&self, head: NodeId) -> Edges {
        let is_old = |&phi: &NodeId| self.graph.ty(phi) == Type::Reference && !self.graph.is_newer(phi, self.start);
        self.graph.phis(head).into_iter().filter(is_old).collect()
    }

    fn phi_values(&self, phi: NodeId, meeting: &Meeting) -> Values {
        meeting.edges.iter().map(|&(end, _)| self.alias(self.graph.input(phi, 1 + end))).collect()
    }

    /// What becomes of an object that was there before a meeting, given its joined contents if it was virtual.
    fn presence(&mut self, id: ObjectId, contents: Option<Rc<Contents>>, meeting: &Meeting) -> Option<Presence> {
        let all: Vec<&Presence> = meeting.edges.iter().map(|(_, flow)| flow.heap.get(id)).collect::<Option<_>>()?;
        let reals = all.iter().map(|&presence| if let &Presence::Real(node) = presence { Some(node) } else { None });
        if let Some(contents) = contents.filter(|_| meeting.versions(id).is_some()) {
            return Some(Presence::Virtual(contents));
        } else if let Some(reals) = reals.collect::<Option<Edges>>() {
            if reals.iter().all(|&node| node == reals[0]) {
                return Some(Presence::Real(reals[0]));
            }
            let phi = self.new_phi(meeting.head, Type::Reference);
            meeting.edges.iter().zip(reals).for_each(|((end, _), node)| self.graph.set_input(phi, 1 + end, node));
            return Some(Presence::Real(phi));
        }
        if all.iter().any(|presence| matches!(presence, Presence::Virtual(contents) if contents.locks > 0)) {
            self.ban(id);
        }
        Some(
            all.into_iter()
                .find(|presence| matches!(presence, Presence::Lost(_)))
                .cloned()
                .unwrap_or(Presence::Lost(id)),
        )
    }

    /// A phi that has zero on every edge, for now.
    fn new_phi(&mut self, head: NodeId, ty: Type) -> NodeId {
        let mut inputs = vec![self.graph.add_constant(Constant::zero(ty)); 1 + self.graph.inputs(head).len()];
        inputs[0] = head;
        self.graph.add(Op::Phi, &inputs, Stamp::any(ty))
    }

    fn complete_phis(&mut self, meeting: &mut Meeting) {
        for (phi, values) in std::mem::take(&mut meeting.phis) {
            for ((end, flow), value) in meeting.edges.iter_mut().zip(values) {
                let value = self.materialise(value, self.graph.input(meeting.head, *end), flow);
                self.edits.push(Edit::SetInput { node: phi, index: 1 + *end, value });
            }
        }
    }

    /// The shape and the contents of a value that is a virtual object without locks.
    fn movable(&self, value: Value, flow: &Flow) -> Option<(Shape, Rc<Contents>)> {
        let id = value.object()?;
        Some((self.objects.all[id].shape, flow.heap.contents(id).filter(|contents| contents.locks == 0)?))
    }

    /// Makes `merged` take the place of another object.
    fn absorb(&mut self, merged: ObjectId, value: Value, flow: &mut Flow) {
        if let Value::Virtual(id) = value {
            flow.heap.set(id, Presence::Lost(merged));
            self.objects.relate(id, merged);
        }
    }

    /// The one virtual object that stands for the value of each edge, if there can be one.
    fn join_objects(&mut self, origin: Origin, values: &Values, meeting: &mut Meeting) -> Option<ObjectId> {
        if meeting.loop_stores.is_none() {
            let same = values[0].object().filter(|_| values.iter().all(|&value| value == values[0]));
            if let Some(id) = same.or_else(|| meeting.merged_from.get(values).copied()) {
                return Some(id);
            }
        }
        let movables = values.iter().zip(&meeting.edges).map(|(&value, (_, flow))| self.movable(value, flow));
        let (shapes, versions): (Vec<_>, Vec<_>) = movables.collect::<Option<_>>()?;
        let id = shapes.iter().all(|&shape| shape == shapes[0]).then(|| self.objects.start(origin, shapes[0]))??;
        meeting.merged_from.insert(values.clone(), id);
        values.iter().zip(&mut meeting.edges).for_each(|(&value, (_, flow))| self.absorb(id, value, flow));
        let contents = self.join_contents(id, &versions, true, meeting)?;
        meeting.merged.push((id, contents));
        Some(id)
    }

    /// The fields of an object that a loop may store to. Only a merged object can be one that the loop allocates.
    fn stored_in_loop(&mut self, id: ObjectId, is_merged: bool, stores: &[NodeId]) -> Vec<Field> {
        let (shape, mut fields) = (self.objects.all[id].shape, Vec::new());
        for &store in stores {
            let (&Op::Store { access, .. }, [base, index]) = (self.graph.op(store), self.graph.operands(store)) else {
                continue;
            };
            let may_be_it = match self.alias(base) {
                Value::Virtual(other) => other == id,
                Value::Real(base) => matches!(self.graph.kind(base), OpKind::Phi | OpKind::Load),
            };
            let indices = match (index.present().and_then(|index| self.graph.integer(index)), shape.array) {
                (Some(index), _) => index..index + 1,
                (None, array) => 0..array.map_or(1, |(_, length)| length.into()),
            };
            for index in indices.filter(|_| may_be_it || is_merged) {
                if let Some(offset) = shape.offset_of(self.vm, access, Some(index)) {
                    let access = Access { volatile: false, ..access };
                    fields.push(Field { offset, access, value: self.zero(access.cell) });
                }
            }
        }
        fields
    }

    fn join_contents(
        &mut self,
        id: ObjectId,
        versions: &[Rc<Contents>],
        is_merged: bool,
        meeting: &mut Meeting,
    ) -> Option<Rc<Contents>> {
        let stored =
            meeting.loop_stores.as_ref().map_or(Vec::new(), |stores| self.stored_in_loop(id, is_merged, stores));
        let always_varies = is_merged && meeting.loop_stores.is_some();
        if !always_varies && stored.is_empty() && versions.iter().all(|version| *version == versions[0]) {
            return Some(versions[0].clone());
        }
        let mut joined = Contents { locks: versions[0].locks, ..Contents::default() };
        versions.iter().all(|version| version.locks == joined.locks).then_some(())?;
        for &field in versions.iter().flat_map(|version| &version.fields).chain(&stored) {
            if joined.get(field.offset).is_some() {
                continue;
            }
            let zero = self.zero(field.access.cell);
            let values: Values = versions.iter().map(|version| version.get(field.offset).unwrap_or(zero)).collect();
            let varies = always_varies || stored.iter().any(|other| other.offset == field.offset);
            let origin = Origin::Field { head: meeting.head, owner: id, offset: field.offset };
            let value = match varies || values.iter().any(|&value| value != values[0]) {
                true => self.join_values(origin, field.access.cell, values, meeting),
                false => values[0],
            };
            joined.set(Field { value, ..field });
        }
        Some(Rc::new(joined))
    }

    fn join_values(&mut self, origin: Origin, cell: Cell, values: Values, meeting: &mut Meeting) -> Value {
        self.join_objects(origin, &values, meeting).map(Value::Virtual).unwrap_or_else(|| {
            let phi = self.new_phi(meeting.head, cell.ty());
            meeting.phis.push((phi, values));
            Value::Real(phi)
        })
    }

    /// Completes a loop's phis for one of its back edges, and bans the objects that do not come back as was hoped.
    pub(super) fn close_loop(&mut self, end: NodeId, flow: Flow) {
        let head = self.graph.merge_of(end);
        let (at_head, merged) = self.loops[&head].clone();
        let mut meeting = Meeting::new(head, vec![(self.graph.end_index(end), flow)], None);
        let mut pairs: Vec<(Value, Value)> =
            self.old_phis(head).into_iter().map(|phi| (self.alias(phi), self.phi_values(phi, &meeting)[0])).collect();
        let lasting: Vec<ObjectId> = at_head
            .iter()
            .map(|entry| entry.0)
            .filter(|id| !merged.contains(id) && at_head.contents(*id).is_some())
            .collect();
        let mut returning: Vec<_> = lasting.iter().filter_map(|&id| Some((id, meeting.versions(id)?.pop()?))).collect();
        while !pairs.is_empty() || !returning.is_empty() {
            for (id, now) in returning.drain(..) {
                let before = at_head.contents(id).expect("the object was virtual at the head");
                let is_own = |this: &Self, value| match value {
                    Value::Real(node) => this.graph.is_phi_of(node, head),
                    Value::Virtual(id) => merged.contains(&id),
                };
                let mut is_as_hoped = now.locks == before.locks;
                for &Field { offset, access, .. } in
                    before.fields.iter().chain(now.fields.iter().filter(|it| before.get(it.offset).is_none()))
                {
                    let zero = self.zero(access.cell);
                    let [old, new] = [&before, &now].map(|contents| contents.get(offset).unwrap_or(zero));
                    if is_own(self, old) { pairs.push((old, new)) } else { is_as_hoped &= old == new }
                }
                self.objects.new_bans.extend((!is_as_hoped).then_some(id));
            }
            for (old, new) in pairs.drain(..) {
                let flow = &mut meeting.edges[0].1;
                let is_of_this_turn = new.object().is_some_and(|id| !lasting.contains(&id));
                match (old, self.movable(new, flow)) {
                    (Value::Real(phi), _) => meeting.phis.push((phi, [new].into_iter().collect())),
                    (Value::Virtual(id), Some((shape, now)))
                        if is_of_this_turn && shape == self.objects.all[id].shape =>
                    {
                        self.absorb(id, new, flow);
                        returning.push((id, now));
                    }
                    (Value::Virtual(id), _) => self.ban(id),
                }
            }
        }
        self.complete_phis(&mut meeting);
        for id in lasting {
            if self.current(&meeting.edges[0].1.heap, Value::Virtual(id)).object().is_none() {
                self.ban(id);
            }
        }
    }
}
