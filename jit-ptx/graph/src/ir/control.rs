//! Edits of the control flow that keep it well formed.

use hashbrown::HashSet;

use super::{Edges, Graph, NodeId, Op, OpKind, Stamp};

impl Graph {
    /// The one successor of a fixed node that does not end its block.
    #[inline]
    pub fn next(&self, node: NodeId) -> NodeId {
        self.successors(node)[0]
    }

    /// The merge or loop to which an end jumps.
    #[inline]
    pub fn merge_of(&self, end: NodeId) -> NodeId {
        self.usages(end)[0]
    }

    /// Which of its merge's ends this is.
    pub fn end_index(&self, end: NodeId) -> usize {
        self.inputs(self.merge_of(end)).iter().position(|&other| other == end).expect("a merge lacks its end")
    }

    /// The phis of a block's head.
    pub fn phis(&self, head: NodeId) -> Edges {
        let users = self.usages(head).iter().copied();
        let mut phis: Edges =
            users.filter(|&user| self.kind(user) == OpKind::Phi && self.kind(head) != OpKind::Catch).collect();
        phis.sort_unstable();
        phis
    }

    #[inline]
    pub fn is_phi_of(&self, node: NodeId, head: NodeId) -> bool {
        self.kind(node) == OpKind::Phi && self.input(node, 0) == head
    }

    /// The probability that control goes from a split to this successor.
    #[inline]
    pub fn probability(&self, successor: NodeId) -> f64 {
        match self.op(successor) {
            Op::Begin { probability } => probability.value(),
            Op::Catch => CATCH_PROBABILITY,
            _ => 1.0,
        }
    }

    /// Cuts a node off from the one before it, and returns that.
    pub fn detach(&mut self, node: NodeId) -> NodeId {
        let previous = self.predecessor(node).expect("the node follows none");
        self.set_successors(previous, &[]);
        previous
    }

    pub fn insert_before(&mut self, next: NodeId, node: NodeId) {
        let previous = self.detach(next);
        self.set_successors(previous, &[node]);
        self.set_successors(node, &[next]);
    }

    pub fn add_before(&mut self, next: NodeId, op: Op, inputs: &[NodeId], stamp: Stamp) -> NodeId {
        let node = self.add(op, inputs, stamp);
        self.insert_before(next, node);
        node
    }

    /// Takes a node with one successor out of the control flow.
    pub fn unlink(&mut self, node: NodeId) {
        let (next, previous) = (self.next(node), self.detach(node));
        self.detach(next);
        self.set_successors(previous, &[next]);
    }

    /// Deletes a floating node or a fixed one with one successor. Its users get `value` instead.
    pub fn replace(&mut self, node: NodeId, value: NodeId) {
        self.replace_usages(node, value);
        self.remove(node);
    }

    /// Deletes an unused floating node or a fixed one with one successor.
    pub fn remove(&mut self, node: NodeId) {
        if self.op(node).is_fixed() {
            self.unlink(node);
        }
        self.delete(node);
    }

    /// Replaces a split with a jump to its successor numbered `taken`.
    pub fn resolve_split(&mut self, split: NodeId, taken: usize) {
        let next = self.next(self.successors(split)[taken]);
        let previous = self.detach(split);
        self.detach(next);
        self.set_successors(previous, &[next]);
        self.delete_unreachable(split);
    }

    /// Puts `last`, which ends a block, in the place of `node` and all that only it leads to.
    pub fn cut_off(&mut self, node: NodeId, last: NodeId) {
        let previous = self.detach(node);
        self.set_successors(previous, &[last]);
        self.delete_unreachable(node);
    }

    /// Takes an end and its values from a merge and its phis.
    pub fn remove_end(&mut self, merge: NodeId, index: usize) {
        for phi in self.phis(merge) {
            self.remove_input(phi, 1 + index);
        }
        self.remove_input(merge, index);
    }

    /// Deletes a detached node, the control flow that only it leads to, and all that uses their values.
    fn delete_unreachable(&mut self, first: NodeId) {
        let (mut doomed, mut seen) = (vec![first], HashSet::<_>::from([first]));
        let mut done = 0;
        while let Some(&node) = doomed.get(done) {
            done += 1;
            let mut following = Edges::from_slice(self.successors(node));
            if self.kind(node) == OpKind::End && !seen.contains(&self.merge_of(node)) {
                let (merge, index) = (self.merge_of(node), self.end_index(node));
                if index == 0 && (self.kind(merge) == OpKind::Loop || self.inputs(merge).len() == 1) {
                    following.push(merge);
                } else {
                    self.remove_end(merge, index);
                }
            }
            doomed.extend(following.into_iter().filter(|&next| seen.insert(next)));
        }
        done = 0;
        while let Some(&node) = doomed.get(done) {
            done += 1;
            doomed.extend(self.usages(node).iter().filter(|&&user| seen.insert(user)));
        }
        self.delete_all(&doomed);
    }

    /// Removes a merge or loop that has just one end.
    pub fn dissolve_merge(&mut self, merge: NodeId) {
        for phi in self.phis(merge) {
            self.replace(phi, self.input(phi, 1));
        }
        let (end, next) = (self.input(merge, 0), self.next(merge));
        let previous = self.detach(end);
        self.delete(merge);
        self.delete(end);
        self.set_successors(previous, &[next]);
    }
}

const CATCH_PROBABILITY: f64 = 0.001;
