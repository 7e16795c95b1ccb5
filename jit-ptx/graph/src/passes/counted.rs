//! Loops that count to a limit: one test in front replaces the range checks of all turns.

use super::hoist::Loop;
use crate::fold::Check;
use crate::ir::{BinaryOp, Location, NodeId, Op, OpKind, Stamp, Test, Type};

/// In a loop with fewer turns, the test in front would cost more than the checks.
const LEAST_TURNS: f64 = 8.0;
/// A loop with no more turns than this, or than an array has elements, needs no poll.
const SHORT: i128 = 1 << 16;
const MAX_STRIDE: i64 = 1 << 16;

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
                }
                if let Some(counter) = Self::tested_by(current, check, passed) {
                    return Some(counter);
                }
            }
        }
        None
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
                let (&Op::Guard { condition, trap: own @ Some(_) }, &[_, index, length]) =
                    (current.graph.op(node), current.graph.inputs(node))
                else {
                    continue;
                };
                if condition != Test::Below.is(true) || !current.is_invariant(length) {
                    continue;
                }
                let Some(terms) = self.terms(current, index, 3) else { continue };
                indexes_array |= current.cfg.runs_every_turn(block, current.body.start);
                let starts_inside = current.graph.stamp(self.phi).is_non_negative();
                if index == self.phi && length == self.limit && self.reach < 0 && starts_inside {
                    current.graph.remove(node);
                } else if let Some(trap) = current.trap_for(block, own).filter(|_| current.turns() >= LEAST_TURNS) {
                    let check = self.stays_in_range(current, &terms, length);
                    current.check_in_front(check, trap);
                    current.graph.remove(node);
                }
            }
        }
        indexes_array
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

    /// The check that the loop makes no turn, or that its first and last index are in range. It is made in 64 bits,
    /// where nothing wraps, so that the indices between are in range too.
    fn stays_in_range(&self, current: &mut Loop<'_>, terms: &[Term], length: NodeId) -> Check {
        let graph = &mut *current.graph;
        let [first, limit, length] =
            [graph.input(self.phi, 1), self.limit, length].map(|int| graph.convert(int, Type::Long));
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
        let top = graph.binary_with(BinaryOp::Add, length, -1);
        let room = graph.binary(BinaryOp::Subtract, top, most);
        let (signs, zero) = (graph.binary(BinaryOp::Or, least, room), graph.long(0));
        Check::new(Test::Less, graph.select(makes_no_turn, zero, signs), zero).negated()
    }
}

/// `value op operand`, or the other way round if the operand is first.
struct Term {
    op: BinaryOp,
    operand: NodeId,
    is_first: bool,
}
