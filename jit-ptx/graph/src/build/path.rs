//! One way through the code as far as it has been built: appending to it, splitting it and joining it to others.

use std::sync::Arc;

use cortado_api::{Trap, TrapReason};
use cortado_classfile::Kind;

use super::{Builder, Built, Stop, carry_on};
use crate::analysis::Scope;
use crate::fold::{Check, Verdict};
use crate::ir::{Edges, NodeId, Op, Probability, Stamp, Type, state};

pub(super) struct Path {
    /// The newest fixed node, which has no successor yet.
    pub last: NodeId,
    pub scope: Scope,
    /// The locals and then the operand stack. A dead slot and the second slot of a wide value are absent.
    pub slots: Vec<NodeId>,
}

impl Builder<'_> {
    pub(super) fn push(&mut self, value: NodeId) {
        self.path.slots.push(value);
        if self.graph.ty(value).is_wide() {
            self.path.slots.push(NodeId::ABSENT);
        }
    }

    pub(super) fn pop(&mut self, kind: Kind) -> NodeId {
        let first = self.path.slots.len() - kind.slots();
        let value = self.path.slots[first];
        self.path.slots.truncate(first);
        value
    }

    /// What is known about a value at the end of the current path.
    pub(super) fn stamp(&self, node: NodeId) -> Stamp {
        self.facts.stamp(&self.graph, self.path.scope, node)
    }

    pub(super) fn refine(&mut self, node: NodeId, stamp: Stamp) {
        self.facts.refine(&self.graph, self.path.scope, node, stamp);
    }

    pub(super) fn decide(&self, check: Check) -> Verdict {
        self.facts.decide(&self.graph, self.path.scope, check)
    }

    /// 1 if the check holds, else 0.
    pub(super) fn truth(&mut self, check: Check) -> NodeId {
        match self.decide(check) {
            Verdict::Always(holds) => self.graph.int(holds.into()),
            Verdict::Depends(check) => self.graph.truth(check),
        }
    }

    pub(super) fn append(&mut self, op: Op, inputs: &[NodeId], stamp: Stamp) -> NodeId {
        let node = self.graph.add(op, inputs, stamp);
        self.graph.set_successors(self.path.last, &[node]);
        self.path.last = node;
        node
    }

    /// Appends a node after which nothing runs.
    pub(super) fn finish<T>(&mut self, op: Op, inputs: &[NodeId]) -> Built<T> {
        self.append(op, inputs, Stamp::Void);
        Err(Stop::Ended)
    }

    pub(super) fn take_path(&mut self) -> Path {
        Path { slots: std::mem::take(&mut self.path.slots), ..self.path }
    }

    /// The state in which the interpreter would execute the current instruction.
    pub(super) fn state_before(&mut self) -> NodeId {
        if self.top.state_before == NodeId::ABSENT {
            let mut inputs = self.state_inputs(self.top.bci);
            inputs.extend_from_slice(&self.top.stack_before);
            self.top.state_before = self.add_state(self.top.bci, &inputs);
        }
        self.top.state_before
    }

    /// A state with the current locals, and the current operand stack or an empty one.
    pub(super) fn state_at(&mut self, bci: u32, with_stack: bool) -> NodeId {
        let mut inputs = self.state_inputs(bci);
        if with_stack {
            inputs.extend_from_slice(&self.path.slots[self.top.locals()..]);
        }
        self.add_state(bci, &inputs)
    }

    fn state_inputs(&self, bci: u32) -> Vec<NodeId> {
        let live = self.top.outline.liveness.at(&self.top.outline.flow, bci);
        let mut inputs = Vec::with_capacity(self.path.slots.len() + 8);
        inputs.extend([self.top.caller, self.top.lock, NodeId::ABSENT]);
        let locals = (0..self.top.code.max_locals).zip(&self.path.slots);
        inputs.extend(locals.map(|(local, &value)| if live.is_live(local) { value } else { NodeId::ABSENT }));
        inputs
    }

    fn add_state(&mut self, bci: u32, inputs: &[NodeId]) -> NodeId {
        let inputs = if self.kernel.is_some() { &[NodeId::ABSENT; state::SLOTS] } else { inputs };
        self.graph.add(Op::State { method: self.top.method, bci }, inputs, Stamp::Void)
    }

    /// No trap is recorded twice, so that code which keeps coming here is not compiled again and again.
    fn trap(&self, reason: TrapReason) -> Option<Trap> {
        (!self.has_trapped(reason)).then_some(Trap { reason, method: self.top.method, bci: self.top.bci })
    }

    /// Leaves the current instruction to the interpreter.
    pub(super) fn deoptimise<T>(&mut self, reason: TrapReason) -> Built<T> {
        let state = self.state_before();
        self.finish(Op::Deoptimise { trap: self.trap(reason) }, &[state])
    }

    /// Leaves the current instruction to the interpreter unless the check holds.
    pub(super) fn guard(&mut self, check: Check, reason: TrapReason) -> Built {
        match self.decide(check) {
            Verdict::Always(true) => {}
            Verdict::Always(false) => return self.deoptimise(reason),
            Verdict::Depends(check) => {
                let (state, trap) = (self.state_before(), self.trap(reason));
                self.append(Op::Guard { condition: check.condition, trap }, &[state, check.a, check.b], Stamp::Void);
                self.facts.learn(&self.graph, self.path.scope, check);
            }
        }
        Ok(())
    }

    /// Gives the newest node these successors, and returns a path from each.
    pub(super) fn fan_out(&mut self, heads: &[NodeId]) -> Vec<Path> {
        self.graph.set_successors(self.path.last, heads);
        let from = |&last| Path { last, scope: self.facts.child(self.path.scope), slots: self.path.slots.clone() };
        heads.iter().map(from).collect()
    }

    pub(super) fn begin(&mut self, probability: f64) -> NodeId {
        self.graph.add(Op::Begin { probability: Probability::new(probability) }, &[], Stamp::Void)
    }

    /// The paths on which the check holds, with this probability, and on which it does not.
    pub(super) fn split(&mut self, check: Check, probability: f64) -> [Option<Path>; 2] {
        let check = match self.decide(check) {
            Verdict::Always(true) => return [Some(self.take_path()), None],
            Verdict::Always(false) => return [None, Some(self.take_path())],
            Verdict::Depends(check) => check,
        };
        self.append(Op::If { condition: check.condition }, &[check.a, check.b], Stamp::Void);
        let heads = [self.begin(probability), self.begin(1.0 - probability)];
        let mut paths = self.fan_out(&heads).into_iter();
        [true, false]
            .map(|holds| paths.next().inspect(|path| self.facts.learn(&self.graph, path.scope, check.is(holds))))
    }

    pub(super) fn split_by_table(&mut self, index: NodeId, table: Arc<[u32]>, probabilities: &[f64]) -> Vec<Path> {
        self.append(Op::Switch { table }, &[index], Stamp::Void);
        let heads: Edges = probabilities.iter().map(|&probability| self.begin(probability)).collect();
        self.fan_out(&heads)
    }

    /// Makes a path the current one, if there is one.
    pub(super) fn resume(&mut self, path: Option<Path>) -> Built {
        self.path = path.ok_or(Stop::Ended)?;
        Ok(())
    }

    /// Builds more of a path, and returns it unless it ended.
    pub(super) fn extend(&mut self, path: Option<Path>, more: impl FnOnce(&mut Self) -> Built) -> Built<Option<Path>> {
        let built = self.resume(path).and_then(|()| more(self));
        Ok(carry_on(built)?.map(|()| self.take_path()))
    }

    /// Builds `then` where the check holds, and goes on where it does not or `then` came to no end.
    pub(super) fn when(&mut self, check: Check, probability: f64, then: impl FnOnce(&mut Self) -> Built) -> Built {
        let [yes, no] = self.split(check, probability);
        let yes = self.extend(yes, then)?;
        self.join(yes.into_iter().chain(no).collect())
    }

    /// Makes the meeting of some paths the current one. Slots on which they disagree in type are dead.
    pub(super) fn join(&mut self, mut paths: Vec<Path>) -> Built {
        if paths.len() <= 1 {
            return self.resume(paths.pop());
        }
        let mut ends = Edges::new();
        for path in &paths {
            self.path.last = path.last;
            ends.push(self.append(Op::End, &[], Stamp::Void));
        }
        let merge = self.graph.add(Op::Merge, &ends, Stamp::Void);
        let scope = paths.iter().fold(paths[0].scope, |scope, path| self.facts.common(scope, path.scope));
        self.path.scope = self.facts.child(scope);
        self.path.slots = (0..paths[0].slots.len()).map(|slot| self.join_slot(merge, &paths, slot)).collect();
        self.path.last = merge;
        Ok(())
    }

    fn join_slot(&mut self, merge: NodeId, paths: &[Path], slot: usize) -> NodeId {
        let (first, values) = (paths[0].slots[slot], || paths.iter().map(|path| path.slots[slot]));
        if values().any(|value| value == NodeId::ABSENT || self.graph.ty(value) != self.graph.ty(first)) {
            return NodeId::ABSENT;
        }
        let is_reference = self.graph.ty(first) == Type::Reference;
        // The ranges that checks gave stay out of stamps: arithmetic is shared between paths, and its stamps too.
        let stamps = paths.iter().zip(values()).map(|(path, value)| {
            if is_reference { self.facts.stamp(&self.graph, path.scope, value) } else { self.graph.stamp(value) }
        });
        let stamp = stamps.reduce(|a, b| a.union(b, Some(self.vm))).unwrap_or(Stamp::Void);
        if values().all(|value| value == first) {
            self.refine(first, stamp);
            return first;
        }
        let inputs: Edges = [merge].into_iter().chain(values()).collect();
        // What is learnt of a value must hold for every slot that has it.
        let equal = self.graph.usages(merge).iter().copied().find(|&phi| self.graph.inputs(phi) == &inputs[..]);
        equal.unwrap_or_else(|| self.graph.add(Op::Phi, &inputs, stamp))
    }
}
