//! The simplest counted loops: a test, and then straight code without sites. They can be unrolled and vectorised.

use hashbrown::{HashMap, HashSet};

use crate::fold::Check;
use crate::ir::{Edges, Graph, NodeId, Op, OpKind, Probability, Type};

/// A larger body is not looked at.
pub(super) const MAX_NODES: usize = 256;

pub(super) struct Body {
    pub head: NodeId,
    pub test: NodeId,
    /// The successors of the test.
    pub stay: NodeId,
    pub leave: NodeId,
    /// The phi that is tested, and what each turn adds to it.
    pub counter: NodeId,
    pub stride: i64,
    /// The furthest value that passes the test is `limit + reach`.
    pub limit: NodeId,
    pub reach: i64,
    pub phis: Edges,
    pub fixed: Vec<NodeId>,
    /// The merges of branches that only choose between values, each with the check that leads to its first end.
    pub choices: HashMap<NodeId, Check>,
    /// All that depends on a turn.
    pub varying: HashSet<NodeId>,
}

impl Body {
    pub fn of(graph: &Graph, head: NodeId) -> Option<Self> {
        let (test, &[_, back]) = (graph.next(head), graph.inputs(head)) else { return None };
        let (&[yes, no], Some(check)) = (graph.successors(test), Check::of(graph, test)) else { return None };
        let ((fixed, choices), stay, leave) = [(yes, no), (no, yes)]
            .into_iter()
            .find_map(|(stay, leave)| Some((straight_code(graph, stay, back)?, stay, leave)))?;
        let phis = graph.phis(head);
        let chosen = choices.keys().flat_map(|&merge| graph.phis(merge));
        let varying = depending_on(graph, phis.iter().chain(&fixed).copied().chain(chosen))?;
        check
            .is(stay == yes)
            .orderings()
            .find_map(|(counter, limit, direction, reach)| {
                let stride = graph.step_of(counter, head).filter(|&stride| stride.signum() == direction)?;
                (graph.ty(counter) == Type::Int && !varying.contains(&limit)).then_some((counter, stride, limit, reach))
            })
            .map(|(counter, stride, limit, reach)| Self {
                head,
                test,
                stay,
                leave,
                counter,
                stride,
                limit,
                reach,
                phis,
                fixed,
                choices,
                varying,
            })
    }

    pub fn all(graph: &Graph) -> Vec<NodeId> {
        graph.nodes_of(OpKind::Loop).filter(|&head| graph.kind(graph.next(head)) == OpKind::If).collect()
    }

    pub fn size(&self) -> usize {
        self.varying.len() - self.phis.len()
    }

    /// How often the loop turns for each entry.
    pub fn turns(&self, graph: &Graph) -> f64 {
        1.0 / graph.probability(self.leave)
    }

    pub fn expect_turns(&self, graph: &mut Graph, turns: f64) {
        for (begin, share) in [(self.stay, 1.0 - 1.0 / turns), (self.leave, 1.0 / turns)] {
            graph.set_op(begin, Op::Begin { probability: Probability::new(share) });
        }
    }

    pub fn first_values(&self, graph: &Graph) -> Edges {
        self.phis.iter().map(|&phi| graph.input(phi, 1)).collect()
    }

    pub fn start_with(&self, graph: &mut Graph, values: &[NodeId]) {
        self.phis.iter().zip(values).for_each(|(&phi, &value)| graph.set_input(phi, 1, value));
    }
}

/// The nodes between `begin` and `end`, and the merges of the empty branches among them.
fn straight_code(graph: &Graph, begin: NodeId, end: NodeId) -> Option<(Vec<NodeId>, HashMap<NodeId, Check>)> {
    let (mut fixed, mut choices, mut node) = (Vec::new(), HashMap::new(), graph.next(begin));
    while node != end {
        if let (&[yes, no], Some(check)) = (graph.successors(node), Check::of(graph, node)) {
            let ends = [yes, no].map(|begin| graph.next(begin));
            node = (graph.kind(ends[0]) == OpKind::End).then(|| graph.merge_of(ends[0]))?;
            let is_in_order = graph.inputs(node) == ends;
            (is_in_order || graph.inputs(node) == [ends[1], ends[0]]).then_some(())?;
            choices.insert(node, check.is(is_in_order));
        } else if graph.op(node).has_state() || graph.op(node).ends_block() {
            return None;
        } else {
            fixed.push(node);
        }
        node = graph.next(node);
    }
    Some((fixed, choices))
}

/// Some nodes and the arithmetic on them, unless that is too much.
pub(super) fn depending_on(graph: &Graph, roots: impl Iterator<Item = NodeId>) -> Option<HashSet<NodeId>> {
    let mut work: Vec<NodeId> = roots.collect();
    let mut found: HashSet<NodeId> = work.iter().copied().collect();
    while let Some(node) = work.pop() {
        work.extend(graph.usages(node).iter().filter(|&&user| graph.op(user).is_pure() && found.insert(user)));
        (found.len() <= MAX_NODES).then_some(())?;
    }
    Some(found)
}
