//! Loops that count to a limit: one test in front replaces the range checks of all turns.

use cortado_api::Trap;

use super::hoist::Loop;
use crate::fold::{Check, Verdict};
use crate::ir::{BinaryOp, Location, NodeId, Op, OpKind, Stamp, Test, Type};

/// In a loop with fewer turns, the test in front would cost more than the checks.
const LEAST_TURNS: f64 = 8.0;
/// A loop with no more turns than this, or than an array has elements, needs no poll.
const SHORT: i128 = 1 << 16;
const MAX_STRIDE: i64 = 1 << 16;
const MAX_TERMS: usize = 3;

pub(super) enum Length {
    /// The loop has lost its poll.
    Short,
    Unknown,
}

/// An `int` that moves by a constant in each turn, and is compared with a limit that does not move.
pub(super) struct Counter {
    phi: NodeId,
    stride: i64,
    limit: NodeId,
    /// The furthest value that passes the test is `limit + reach`.
    reach: i64,
    /// The block in which the test has been passed, and the node from which on.
    passed: (usize, NodeId),
}

impl Counter {
    /// Returns the length of an innermost loop that has a counter.
    pub fn exploit(current: &mut Loop<'_>) -> Option<Length> {
        let counter = Self::find(current).filter(|counter| counter.rule_out_wrapping(current))?;
        counter.absorb_companions(current);
        let indexes_array = counter.remove_range_checks(current);
        let (low, high) = current.graph.stamp(counter.phi).range();
        let is_length =
            matches!(current.graph.op(counter.limit), Op::Load { access } if access.location == Location::Length);
        let is_short = !current.options.keeps_polls || indexes_array || is_length && low >= 0 || high - low <= SHORT;
        current.cfg.is_innermost(current.body.start).then_some(())?;
        Some(is_short.then(|| current.graph.remove(current.poll)).map_or(Length::Unknown, |()| Length::Short))
    }

    /// Computes the other variables that keep pace with the counter from it, so that their range checks go too.
    fn absorb_companions(&self, current: &mut Loop<'_>) {
        let graph = &mut *current.graph;
        for phi in graph.phis(current.head).into_iter().filter(|&phi| phi != self.phi) {
            if graph.ty(phi) == Type::Int && graph.step_of(phi, current.head) == Some(self.stride) {
                let lead = graph.binary(BinaryOp::Subtract, graph.input(phi, 1), graph.input(self.phi, 1));
                let value = graph.binary(BinaryOp::Add, self.phi, lead);
                graph.replace(phi, value);
            }
        }
    }

    fn find(current: &mut Loop<'_>) -> Option<Self> {
        let header = current.body.start;
        for block in current.body.clone() {
            if !current.cfg.runs_every_turn(block, header) {
                continue;
            }
            for node in current.nodes_of(block) {
                let Some(mut check) = Check::of(current.graph, node) else { continue };
                let mut passed = (block, node);
                if let [yes, no] = current.cfg.blocks[block].successors[..]
                    && current.graph.kind(node) == OpKind::If
                {
                    let stays = if current.body.contains(&yes) { yes } else { no };
                    if current.body.contains(&yes) == current.body.contains(&no) {
                        continue;
                    }
                    (check, passed) = (check.is(stays == yes), (stays, current.cfg.blocks[stays].head()));
                    if let Some(ordering) = Self::as_ordering(current, check) {
                        check = ordering;
                        check.is(stays == yes).install(current.graph, node);
                    }
                }
                if let Some(counter) = Self::tested_by(current, check, passed) {
                    return Some(counter);
                }
            }
        }
        None
    }

    /// An iterator stays while its counter differs from the limit. If it starts before that, it stays while it is.
    fn as_ordering(current: &mut Loop<'_>, check: Check) -> Option<Check> {
        (check.condition == Test::Equal.is(false) && current.graph.ty(check.a) == Type::Int).then_some(())?;
        [(check.a, check.b), (check.b, check.a)].into_iter().find_map(|(phi, limit)| {
            let stride = current.graph.step_of(phi, current.head).filter(|stride| stride.abs() == 1)?;
            let trap = current.trap_for(current.body.start, None).filter(|_| current.is_invariant(limit))?;
            let before = |a, b| if stride > 0 { Check::new(Test::Less, a, b) } else { Check::new(Test::Less, b, a) };
            current.check_in_front(before(limit, current.graph.input(phi, 1)).negated(), trap);
            Some(before(phi, limit))
        })
    }

    fn tested_by(current: &mut Loop<'_>, check: Check, passed: (usize, NodeId)) -> Option<Self> {
        check.orderings().find_map(|(phi, limit, direction, reach)| {
            let stride = current.graph.step_of(phi, current.head).filter(|_| current.graph.ty(phi) == Type::Int)?;
            let approaches = (1..=MAX_STRIDE).contains(&(stride * direction));
            (approaches && current.is_invariant(limit)).then_some(Self { phi, stride, limit, reach, passed })
        })
    }

    /// Makes sure that the step after the last turn stays an `int`, and gives the counter its range.
    fn rule_out_wrapping(&self, current: &mut Loop<'_>) -> bool {
        let overshoot = i128::from(self.reach + self.stride);
        let (first, limit) =
            (current.graph.stamp(current.graph.input(self.phi, 1)).range(), current.graph.stamp(self.limit).range());
        let (least, most) = (i128::from(i32::MIN), i128::from(i32::MAX));
        let (low, high) = match self.stride {
            1.. => (first.0, first.1.max(limit.1 + overshoot)),
            _ => (first.0.min(limit.0 + overshoot), first.1),
        };
        if low < least || high > most {
            let Some(trap) = current.trap_for(current.body.start, None) else { return false };
            let bound = current.graph.int((if self.stride > 0 { most } else { least } - overshoot) as i32);
            let (a, b) = if self.stride > 0 { (bound, self.limit) } else { (self.limit, bound) };
            current.check_in_front(Check::new(Test::Less, a, b).negated(), trap);
        }
        current.graph.set_stamp(self.phi, Stamp::between(Type::Int, low.max(least), high.min(most)));
        true
    }

    /// Returns whether every turn uses the counter to index an array.
    fn remove_range_checks(&self, current: &mut Loop<'_>) -> bool {
        let mut indexes_array = false;
        for block in self.passed.0..current.body.end {
            if !current.cfg.dominators.dominates(self.passed.0, block) || !current.is_frequent(block) {
                continue;
            }
            for node in
                current.nodes_of(block).into_iter().skip_while(|&node| block == self.passed.0 && node != self.passed.1)
            {
                if let Op::Guard { trap: Some(own), .. } = *current.graph.op(node)
                    && node != self.passed.1
                    && let Some(check) = Check::of(current.graph, node)
                {
                    match check.condition.test {
                        Test::Below => indexes_array |= self.remove_index_check(current, block, node, check, own),
                        _ => _ = self.remove_comparison(current, node, check, own),
                    }
                }
            }
        }
        indexes_array
    }

    /// Returns whether every turn makes the check, with an index that follows the counter.
    fn remove_index_check(&self, current: &mut Loop<'_>, block: usize, guard: NodeId, check: Check, own: Trap) -> bool {
        let Check { condition, a: index, b: length } = check;
        let is_plain = condition.holds && current.is_invariant(length);
        let Some(terms) = is_plain.then(|| self.terms(current, index, MAX_TERMS)).flatten() else { return false };
        let starts_inside = current.graph.stamp(self.phi).is_non_negative();
        if index == self.phi && length == self.limit && self.reach < 0 && starts_inside {
            current.graph.remove(guard);
        } else if let Some(trap) = current.trap_for(block, Some(own)).filter(|_| current.turns() >= LEAST_TURNS) {
            let length = current.graph.convert(length, Type::Long);
            let range = [current.graph.long(0), current.graph.binary_with(BinaryOp::Add, length, -1)];
            self.check_range_in_front(current, guard, &terms, range, trap);
        }
        current.cfg.runs_every_turn(block, current.body.start)
    }

    /// Strings, lists and buffers compare their indices with signs.
    fn remove_comparison(&self, current: &mut Loop<'_>, guard: NodeId, check: Check, own: Trap) -> Option<()> {
        let graph = &*current.graph;
        let is_open = matches!(check.decide(graph, None, &|node| graph.stamp(node)), Verdict::Depends(_));
        // It may be a branch that a later turn does take, which must not keep the loop from hoisting other checks.
        let trap = current.blaming(own).filter(|_| is_open && current.turns() >= LEAST_TURNS)?;
        let (terms, limit, direction, reach) = check.orderings().find_map(|(value, limit, direction, reach)| {
            current.is_invariant(limit).then_some(())?;
            Some((self.terms(current, value, MAX_TERMS)?, limit, direction, reach))
        })?;
        let limit = current.graph.convert(limit, Type::Long);
        let mut range = [i32::MIN, i32::MAX].map(|end| current.graph.long(end.into()));
        range[usize::from(direction > 0)] = current.graph.binary_with(BinaryOp::Add, limit, reach);
        self.check_range_in_front(current, guard, &terms, range, trap);
        Some(())
    }

    /// The steps that lead from the counter to `index`, each with an operand that does not move.
    fn terms(&self, current: &mut Loop<'_>, index: NodeId, depth: usize) -> Option<Vec<Term>> {
        if index == self.phi {
            return Some(Vec::new());
        }
        let Op::Binary { op } = *current.graph.op(index) else { return None };
        let ([a, b], depth) = (current.graph.operands(index), depth.checked_sub(1)?);
        let is_small =
            current.graph.integer(b).is_some_and(|b| (0..=if op == BinaryOp::Multiply { 255 } else { 7 }).contains(&b));
        let (inner, term) = match op {
            BinaryOp::Add | BinaryOp::Subtract if current.is_invariant(b) => {
                (a, Term { op, operand: b, is_first: false })
            }
            BinaryOp::Add | BinaryOp::Subtract if current.is_invariant(a) => {
                (b, Term { op, operand: a, is_first: true })
            }
            BinaryOp::Multiply | BinaryOp::ShiftLeft if is_small => (a, Term { op, operand: b, is_first: false }),
            _ => return None,
        };
        let mut terms = self.terms(current, inner, depth)?;
        terms.push(term);
        Some(terms)
    }

    /// Replaces a guard with the check that the loop makes no turn, or that its first and last index are in range. It
    /// is made in 64 bits, where nothing wraps, so that the indices between are in range too.
    fn check_range_in_front(
        &self,
        current: &mut Loop<'_>,
        guard: NodeId,
        terms: &[Term],
        range: [NodeId; 2],
        trap: Trap,
    ) {
        let graph = &mut *current.graph;
        let [first, limit] = [graph.input(self.phi, 1), self.limit].map(|int| graph.convert(int, Type::Long));
        let mut last = graph.binary_with(BinaryOp::Add, limit, self.reach);
        let makes_no_turn =
            if self.stride > 0 { Check::new(Test::Less, last, first) } else { Check::new(Test::Less, first, last) };
        if self.stride.unsigned_abs().is_power_of_two() && self.stride.abs() > 1 {
            // The counter may stop short of the limit.
            let (from, to) = if self.stride > 0 { (first, last) } else { (last, first) };
            let distance = graph.binary(BinaryOp::Subtract, to, from);
            let travelled = graph.binary_with(BinaryOp::And, distance, -self.stride.abs());
            last = graph.binary(if self.stride > 0 { BinaryOp::Add } else { BinaryOp::Subtract }, first, travelled);
        }
        let mut ends = [first, last];
        for &Term { op, operand, is_first } in terms {
            let operand = if op == BinaryOp::ShiftLeft { operand } else { graph.convert(operand, Type::Long) };
            ends =
                ends.map(|end| if is_first { graph.binary(op, operand, end) } else { graph.binary(op, end, operand) });
        }
        let flips = terms.iter().filter(|term| term.is_first && term.op == BinaryOp::Subtract).count();
        let [least, most] = if (self.stride > 0) == (flips % 2 == 0) { ends } else { [ends[1], ends[0]] };
        let rooms = [(least, range[0]), (range[1], most)].map(|(a, b)| graph.binary(BinaryOp::Subtract, a, b));
        let zero = graph.long(0);
        let rooms = rooms.map(|room| if graph.stamp(room).is_non_negative() { zero } else { room });
        let signs = graph.binary(BinaryOp::Or, rooms[0], rooms[1]);
        let check = Check::new(Test::Less, graph.select(makes_no_turn, zero, signs), zero).negated();
        current.check_in_front(check, trap);
        current.graph.remove(guard);
    }
}

/// `value op operand`, or the other way round if the operand is first.
struct Term {
    op: BinaryOp,
    operand: NodeId,
    is_first: bool,
}
