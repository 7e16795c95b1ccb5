//! What the checks and loads on the way to a point say there.

use cortado_api::{ClassId, SubtypeTest, VmView};
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::DominatorTree;
use crate::fold::{Check, Verdict};
use crate::ir::{Access, BinaryOp, Graph, NodeId, Null, Op, Stamp, Test, Type};

/// A stretch of code without splits or merges. It knows what the scopes that dominate it know.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct Scope(usize);

type Scoped<T> = SmallVec<[(Scope, T); 1]>;

/// Only so many of the newest facts about one thing are searched, which keeps the work linear.
const SEARCH_LIMIT: usize = 16;

/// A scope must learn nothing once it has children.
pub struct Facts<'a> {
    vm: &'a dyn VmView,
    scopes: DominatorTree,
    stamps: HashMap<NodeId, Scoped<Stamp>>,
    outcomes: HashMap<Check, Scoped<bool>>,
    contents: HashMap<(Access, [NodeId; 2]), Scoped<NodeId>>,
}

/// The form under which a check is filed, and whether it is that form or its opposite.
fn filed(check: Check) -> (Check, bool) {
    (check.anywhere().is(check.condition.holds), check.condition.holds)
}

impl<'a> Facts<'a> {
    pub fn new(vm: &'a dyn VmView) -> Self {
        let scopes = DominatorTree::default();
        Self { vm, scopes, stamps: HashMap::new(), outcomes: HashMap::new(), contents: HashMap::new() }
    }

    pub fn child(&mut self, parent: Scope) -> Scope {
        Scope(self.scopes.add(parent.0))
    }

    pub fn common(&self, a: Scope, b: Scope) -> Scope {
        Scope(self.scopes.common_ancestor(a.0, b.0))
    }

    fn visible<T: Copy>(&self, facts: Option<&Scoped<T>>, scope: Scope) -> Option<T> {
        let mut newest = facts?.iter().rev().take(SEARCH_LIMIT);
        newest.find(|(learnt, _)| self.scopes.dominates(learnt.0, scope.0)).map(|&(_, fact)| fact)
    }

    pub fn stamp(&self, graph: &Graph, scope: Scope, node: NodeId) -> Stamp {
        self.visible(self.stamps.get(&node), scope).unwrap_or_else(|| graph.stamp(node))
    }

    pub fn refine(&mut self, graph: &Graph, scope: Scope, node: NodeId, stamp: Stamp) {
        let old = self.stamp(graph, scope, node);
        let new = old.intersection(stamp, self.vm);
        if new != old && graph.constant(node).is_none() {
            self.stamps.entry(node).or_default().push((scope, new));
        }
    }

    /// What a cell that never changes was found to hold.
    pub fn content(&self, scope: Scope, access: Access, address: [NodeId; 2]) -> Option<NodeId> {
        self.visible(self.contents.get(&(access, address)), scope)
    }

    pub fn learn_content(&mut self, scope: Scope, access: Access, address: [NodeId; 2], value: NodeId) {
        self.contents.entry((access, address)).or_default().push((scope, value));
    }

    fn outcome(&self, scope: Scope, check: Check) -> Option<bool> {
        let (key, holds) = filed(check);
        Some(self.visible(self.outcomes.get(&key), scope)? == holds)
    }

    pub fn decide(&self, graph: &Graph, scope: Scope, check: Check) -> Verdict {
        let verdict = check.decide(graph, Some(self.vm), &|node| self.stamp(graph, scope, node));
        let Verdict::Depends(check) = verdict else { return verdict };
        let implied = || self.implied(graph, scope, check).map(|result| result == check.condition.holds);
        self.outcome(scope, check).or_else(implied).map_or(verdict, Verdict::Always)
    }

    /// The result of a test of integers, from other tests of the same two and from how they were computed.
    fn implied(&self, graph: &Graph, scope: Scope, Check { condition, a, b }: Check) -> Option<bool> {
        if !graph.ty(a).is_integer() {
            return None;
        }
        let low = |node| self.stamp(graph, scope, node).range().0;
        let less = |a, b| self.outcome(scope, Check::new(Test::Less, a, b)) == Some(true);
        let is_just_under = |x| graph.as_binary_with(x, BinaryOp::Add).is_some_and(|(y, n)| y == b && n == -1);
        match condition.test {
            Test::Equal => (less(a, b) || less(b, a)).then_some(false),
            Test::Less => less(b, a).then_some(false),
            Test::Below => {
                let masked = graph.as_binary(a, BinaryOp::And).is_some_and(|both| both.into_iter().any(is_just_under));
                let is_remainder = *graph.op(a) == Op::Divide { remainder: true } && graph.input(a, 1) == b;
                let reduced = is_remainder && low(graph.input(a, 0)) >= 0 && low(b) >= 0;
                (low(a) >= 0 && less(a, b) || (masked || is_just_under(a)) && low(b) > 0 || reduced).then_some(true)
            }
            _ => None,
        }
    }

    /// Records that `check` holds in `scope`.
    pub fn learn(&mut self, graph: &Graph, scope: Scope, check: Check) {
        let (key, holds) = filed(check);
        self.outcomes.entry(key).or_default().push((scope, holds));
        let Check { a, b, .. } = check;
        let (ty, first, second) = (graph.ty(a), self.stamp(graph, scope, a), self.stamp(graph, scope, b));
        let ((a_low, a_high), (b_low, b_high)) = (first.range(), second.range());
        let mut bound = |node, low, high| {
            if low <= high {
                self.refine(graph, scope, node, Stamp::between(ty, low, high));
            }
        };
        match (check.condition.test, holds, ty) {
            (Test::InstanceOf { how, null }, true, _) => {
                let class = graph.integer(b).map(|id| ClassId(id as u32));
                let stamp = Stamp::Object { class, exact: how == SubtypeTest::Exact, non_null: null != Null::Passes };
                self.refine(graph, scope, a, stamp);
            }
            (Test::InstanceOf { null: Null::Passes, .. }, false, _) => self.refine(graph, scope, a, Stamp::NON_NULL),
            (Test::Equal, false, Type::Reference) if second == Stamp::Null => {
                self.refine(graph, scope, a, Stamp::NON_NULL);
            }
            // Nothing is learnt from another variable: the hoisting of loads relies on that.
            (Test::Equal, true, Type::Reference) if graph.constant(b).is_some() => self.refine(graph, scope, a, second),
            (_, _, Type::Reference | Type::Float | Type::Double) => {}
            (Test::Equal, true, _) => bound(a, b_low, b_high),
            (Test::Equal, false, _) if b_low == b_high => {
                bound(a, a_low + i128::from(a_low == b_low), a_high - i128::from(a_high == b_low));
            }
            (Test::Less, true, _) => {
                bound(a, a_low, b_high - 1);
                bound(b, a_low + 1, b_high);
            }
            (Test::Less, false, _) => {
                bound(a, b_low, a_high);
                bound(b, b_low, a_high);
            }
            (Test::Below, true, _) if b_low >= 0 => {
                bound(a, 0, b_high - 1);
                self.learn(graph, scope, Check::new(Test::Less, a, b));
            }
            _ => {}
        }
    }
}
