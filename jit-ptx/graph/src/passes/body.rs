//! The simplest counted loops: a test, and then straight code. They can be unrolled and vectorised.
//!
//! The code has no sites but guards. Its branches either leave the loop, or have straight sides that meet again.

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
    pub code: Straight,
    /// All that depends on a turn.
    pub varying: HashSet<NodeId>,
}

/// What follows the test.
#[derive(Default)]
pub(super) struct Straight {
    /// In order, with the guards and the branches that leave.
    pub fixed: Vec<NodeId>,
    /// The merges of the other branches, each with the check that leads to its first end.
    pub choices: HashMap<NodeId, Check>,
    /// For each node on one side of such a branch, the check that leads there.
    pub conditions: HashMap<NodeId, Check>,
    /// For each guard and each branch that leaves, the check under which the turn goes on.
    pub exits: HashMap<NodeId, Check>,
    /// The successors of those branches: the one that stays and the one that leaves.
    forks: Vec<[NodeId; 2]>,
}

impl Body {
    pub fn of(graph: &Graph, head: NodeId) -> Option<Self> {
        let (test, &[_, back]) = (graph.next(head), graph.inputs(head)) else { return None };
        let (&[yes, no], Some(check)) = (graph.successors(test), Check::of(graph, test)) else { return None };
        let (code, stay) = Straight::between(graph, test, back)?;
        let (leave, phis) = (if stay == yes { no } else { yes }, graph.phis(head));
        let chosen = code.choices.keys().flat_map(|&merge| graph.phis(merge));
        let varying = depending_on(graph, phis.iter().chain(&code.fixed).copied().chain(chosen))?;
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
                code,
                varying,
            })
    }

    pub fn all(graph: &Graph) -> Vec<NodeId> {
        graph.nodes_of(OpKind::Loop).filter(|&head| graph.kind(graph.next(head)) == OpKind::If).collect()
    }

    pub fn size(&self) -> usize {
        self.varying.len() - self.phis.len()
    }

    /// Whether every turn runs all of the code.
    pub fn is_plain(&self) -> bool {
        self.code.choices.is_empty() && self.code.exits.is_empty()
    }

    pub fn leaves_early(&self) -> bool {
        !self.code.forks.is_empty()
    }

    fn forks(&self) -> impl Iterator<Item = [NodeId; 2]> {
        self.code.forks.iter().copied().chain([[self.stay, self.leave]])
    }

    /// How often the loop turns for each entry.
    pub fn turns(&self, graph: &Graph) -> f64 {
        1.0 / self.forks().map(|[_, leave]| graph.probability(leave)).sum::<f64>()
    }

    /// Each way out keeps its share.
    pub fn expect_turns(&self, graph: &mut Graph, turns: f64) {
        let factor = self.turns(graph) / turns;
        for [stay, leave] in self.forks() {
            let share = factor * graph.probability(leave);
            for (begin, share) in [(stay, 1.0 - share), (leave, share)] {
                graph.set_op(begin, Op::Begin { probability: Probability::new(share) });
            }
        }
    }

    pub fn first_values(&self, graph: &Graph) -> Edges {
        self.phis.iter().map(|&phi| graph.input(phi, 1)).collect()
    }

    pub fn start_with(&self, graph: &mut Graph, values: &[NodeId]) {
        self.phis.iter().zip(values).for_each(|(&phi, &value)| graph.set_input(phi, 1, value));
    }
}

impl Straight {
    /// The code on the way from a branch to an end, and the successor of the branch with which it starts.
    fn between(graph: &Graph, test: NodeId, end: NodeId) -> Option<(Self, NodeId)> {
        let (mut code, mut node) = (Self::default(), end);
        loop {
            let (head, nodes) = back_to_head(graph, node);
            for node in nodes {
                if graph.op(node).has_state() {
                    code.exits.insert(node, Check::of(graph, node)?);
                }
                code.fixed.push(node);
            }
            node = match *graph.inputs(head) {
                [] if graph.predecessor(head) == Some(test) => {
                    code.fixed.reverse();
                    return Some((code, head));
                }
                [] => code.add_fork(graph, head)?,
                [first, second] if graph.kind(head) == OpKind::Merge => {
                    code.add_choice(graph, head, [first, second])?
                }
                _ => return None,
            };
            (code.fixed.len() + code.choices.len() <= MAX_NODES).then_some(())?;
        }
    }

    /// Returns the branch.
    fn add_fork(&mut self, graph: &Graph, stay: NodeId) -> Option<NodeId> {
        let (branch, check) = way_to(graph, stay)?;
        self.forks.push([stay, graph.successors(branch).iter().copied().find(|&other| other != stay)?]);
        self.exits.insert(branch, check);
        self.fixed.push(branch);
        Some(branch)
    }

    /// Returns the branch.
    fn add_choice(&mut self, graph: &Graph, merge: NodeId, ends: [NodeId; 2]) -> Option<NodeId> {
        let sides = ends.map(|end| back_to_head(graph, end));
        let [(branch, check), (same, opposite)] = [way_to(graph, sides[0].0)?, way_to(graph, sides[1].0)?];
        (branch == same).then_some(())?;
        self.choices.insert(merge, check);
        for ((_, nodes), check) in sides.into_iter().zip([check, opposite]) {
            nodes.iter().all(|&node| !graph.op(node).has_state()).then_some(())?;
            self.conditions.extend(nodes.iter().map(|&node| (node, check)));
            self.fixed.extend(nodes);
        }
        Some(branch)
    }
}

/// The head of the block that `last` ends, and the nodes between the two, backwards.
fn back_to_head(graph: &Graph, last: NodeId) -> (NodeId, Vec<NodeId>) {
    let earlier = |&node: &NodeId| graph.predecessor(node).filter(|_| !graph.op(node).begins_block());
    let mut nodes: Vec<NodeId> = std::iter::successors(graph.predecessor(last), earlier).collect();
    (nodes.pop().expect("a block has a head"), nodes)
}

/// The `If` before a block, and the check under which it goes there.
fn way_to(graph: &Graph, head: NodeId) -> Option<(NodeId, Check)> {
    let branch = graph.predecessor(head)?;
    Some((branch, Check::of(graph, branch)?.is(graph.next(branch) == head)))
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
