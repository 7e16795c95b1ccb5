//! Infers loop bounds: from a counter that moves towards a limit, or by following a loop turn by turn.

use std::cell::Cell;
use std::collections::BTreeMap;

use cortado_classfile::{BlockId, Condition, Instruction};

use super::LoopBound;
use super::graph::{Graph, Loop};
use super::range::{Range, mirrored};
use super::values::{State, States, Values};

/// A larger count that is not a constant says little more than that an `int` has a range, and is no use as a bound.
pub(super) const MAX_VAGUE_COUNT: i64 = 1 << 22;
/// How many turns of a loop without a counter are followed: enough to shift every bit out of a value.
const MAX_UNCOUNTED_TURNS: u64 = 64;
/// How many turns are followed in one method.
const MAX_FOLLOWED_TURNS: u64 = 4200;

/// A local that only moves one way within a loop.
struct Counter {
    /// 1 if it rises, -1 if it falls.
    direction: i64,
    /// The blocks that move it, each with its step in that direction.
    steps: Vec<(BlockId, i64)>,
}

impl Counter {
    fn moved(&self, by: impl Fn(BlockId) -> bool) -> i64 {
        self.steps.iter().filter(|&&(block, _)| by(block)).map(|&(_, step)| step).sum()
    }
}

/// The most back edges for each entry of a loop.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turns {
    most: u64,
    /// The start and the limit are constants, so knowing more would not help.
    is_fixed: bool,
}

/// For one entry of a loop, the back edges of it and of loops in it, by their headers.
type Totals = BTreeMap<BlockId, u64>;

pub(super) struct Counting<'a> {
    graph: &'a Graph,
    values: Values<'a>,
    /// The state in which the method starts, which is one way into a loop at bci 0.
    entry: &'a State,
    stated: &'a [LoopBound],
    turns_left: Cell<u64>,
}

impl<'a> Counting<'a> {
    pub fn new(graph: &'a Graph, values: Values<'a>, entry: &'a State, stated: &'a [LoopBound]) -> Self {
        Counting { graph, values, entry, stated, turns_left: Cell::new(MAX_FOLLOWED_TURNS) }
    }

    /// Whether every loop turns a constant number of times at most, whatever the arguments are.
    pub fn is_settled(&self, states: &States) -> bool {
        self.graph.loops.iter().all(|a_loop| self.is_fixed(states, a_loop))
    }

    /// The bound of each loop that has one, and sums over enclosing loops for nests that are not rectangular.
    pub fn bounds(&self, states: &States) -> Vec<LoopBound> {
        let mut bounds = Vec::new();
        for outer in &self.graph.loops {
            let is_irregular = self.graph.loops_in(outer).any(|inner| !self.is_fixed(states, inner));
            let scope = self.graph.start(outer);
            let bound = |(header, turns)| LoopBound { header: self.graph.flow.block(header).start, scope, turns };
            bounds.extend(self.totals(states, outer, is_irregular).into_iter().map(bound));
        }
        bounds
    }

    fn is_fixed(&self, states: &States, a_loop: &Loop) -> bool {
        self.turns(states, a_loop).is_some_and(|turns| turns.is_fixed)
    }

    fn totals(&self, states: &States, a_loop: &Loop, wants_inner: bool) -> Totals {
        let counted = self.turns(states, a_loop).map(|turns| turns.most);
        let stated = self.stated.iter().filter(|bound| bound.header == self.graph.start(a_loop));
        let most = stated.map(|bound| bound.turns).chain(counted).min();
        let follows = most.is_none() || (wants_inner && self.graph.loops_in(a_loop).next().is_some());
        let followed = follows.then(|| self.follow(states, a_loop, most)).flatten();
        followed.unwrap_or_else(|| counted.map(|turns| (a_loop.header, turns)).into_iter().collect())
    }

    /// Runs the loop on ranges, a turn at a time, until it must have ended or has had its `most` turns.
    fn follow(&self, states: &States, a_loop: &Loop, most: Option<u64>) -> Option<Totals> {
        let last = Some(most.unwrap_or(MAX_UNCOUNTED_TURNS)).filter(|&last| last < self.turns_left.get())?;
        let mut sums: Totals = self.graph.loops_in(a_loop).map(|inner| (inner.header, 0)).collect();
        let (mut next, mut turn) = (self.entry_state(states, a_loop), 0);
        while let Some(state) = next.take() {
            self.turns_left.set(self.turns_left.get().checked_sub(1)?);
            let is_inside = |to: BlockId| to != a_loop.header && a_loop.contains[to as usize];
            let states = self.values.solve_from(a_loop.header, state, is_inside);
            let children = self.graph.loops_in(a_loop).filter(|inner| inner.depth == a_loop.depth + 1);
            let totals: Totals = children.flat_map(|child| self.totals(&states, child, true)).collect();
            sums.retain(|header, sum| totals.get(header).map(|&turns| *sum = sum.saturating_add(turns)).is_some());
            next = self.arriving(&states, a_loop, a_loop.latches.iter().copied());
            match most {
                _ if next.is_none() => {}
                Some(_) if sums.is_empty() => return None,
                Some(_) if turn == last => return Some(sums.into_iter().chain([(a_loop.header, turn)]).collect()),
                None if turn == last => return None,
                _ => turn += 1,
            }
        }
        sums.insert(a_loop.header, turn);
        Some(sums)
    }

    fn turns(&self, states: &States, a_loop: &Loop) -> Option<Turns> {
        if a_loop.latches.iter().all(|&latch| states[latch as usize].is_none()) {
            return Some(Turns { most: 0, is_fixed: true });
        }
        let (entry, mut found) = (self.entry_state(states, a_loop)?, Vec::new());
        for block in self.blocks(a_loop).filter(|&block| self.runs_every_turn(a_loop, block)) {
            self.values.walk(states, block, |_, instruction, state| {
                let Instruction::If(comparison, condition, _) = instruction else { return };
                let stays = |position: usize| a_loop.contains[self.graph.flow.successors(block)[position] as usize];
                let Some([left, right]) = state.operands(comparison).filter(|_| stays(0) != stays(1)) else { return };
                let condition = if stays(0) { condition } else { condition.negated() };
                for (value, condition, limit) in [(left, condition, right), (right, mirrored(condition), left)] {
                    if let Some((local, offset)) = value.source
                        && let Some(counter) = self.counter(states, a_loop, local)
                    {
                        let (start, offset) = (entry.locals[usize::from(local)].range, i64::from(offset));
                        let start = Range { low: start.low + offset, high: start.high + offset };
                        found.extend(self.passes(a_loop, &counter, block, start, (condition, limit.range)));
                    }
                }
            });
        }
        found.into_iter().min()
    }

    /// How often `value condition limit` can hold in the block `test`, for a value that moves from `start` as the
    /// counter does.
    fn passes(
        &self,
        a_loop: &Loop,
        counter: &Counter,
        test: BlockId,
        start: Range,
        (condition, limit): (Condition, Range),
    ) -> Option<Turns> {
        // A falling counter is mirrored, so that the rest need only think of rising ones.
        let rises = counter.direction > 0;
        let upright = |range: Range| if rises { range } else { Range { low: -range.high, high: -range.low } };
        let (start, limit, ints) = (upright(start), upright(limit), upright(Range::ANY));
        let least_step = Some(counter.moved(|block| self.runs_every_turn(a_loop, block))).filter(|&step| step > 0)?;
        let largest_step = counter.moved(|_| true);
        let first = Range {
            low: start.low + counter.moved(|block| self.graph.dominates(block, test)),
            high: start.high + counter.moved(|block| block == test || !self.graph.dominates(test, block)),
        };
        let last = match if rises { condition } else { mirrored(condition) } {
            Condition::Lt => limit.high - 1,
            Condition::Le => limit.high,
            Condition::Ne if largest_step == 1 && limit.low == limit.high && first.high <= limit.low => limit.high - 1,
            _ => return None,
        };
        let cannot_wrap = first.join(ints) == ints && last + largest_step <= ints.high;
        let is_fixed = start.low == start.high && limit.low == limit.high;
        let most = ((last - first.low).div_euclid(least_step) + 1).max(0) as u64;
        (cannot_wrap && (is_fixed || last - first.low < MAX_VAGUE_COUNT)).then_some(Turns { most, is_fixed })
    }

    fn counter(&self, states: &States, a_loop: &Loop, local: u16) -> Option<Counter> {
        let mut changes = Vec::new();
        for block in self.blocks(a_loop) {
            self.values.walk(states, block, |_, instruction, state| match instruction {
                Instruction::Increment(written, amount) if written == local => {
                    changes.push((block, Some(amount.into())))
                }
                Instruction::Store(kind, first) if (first..first + kind.slots() as u16).contains(&local) => {
                    let source = state.stack.last().and_then(|value| value.source);
                    changes.push((block, source.filter(|source| source.0 == local).map(|source| i64::from(source.1))));
                }
                _ => {}
            });
        }
        let direction = changes.first()?.1?.signum();
        let step = |(block, change): (BlockId, Option<i64>)| {
            let is_nested = self.graph.loops_around(block).next()?.header != a_loop.header;
            Some((block, change? * direction)).filter(|&(_, step)| step > 0 && !is_nested)
        };
        Some(Counter { direction, steps: changes.into_iter().map(step).collect::<Option<_>>()? })
    }

    /// The state on the edges into the loop.
    fn entry_state(&self, states: &States, a_loop: &Loop) -> Option<State> {
        match a_loop.header {
            0 => Some(self.entry.clone()),
            _ => self.arriving(states, a_loop, a_loop.entries.iter().copied()),
        }
    }

    fn arriving(&self, states: &States, a_loop: &Loop, from: impl Iterator<Item = BlockId>) -> Option<State> {
        let edges = from.flat_map(|from| self.values.outflow(states, from)).filter(|&(to, _)| to == a_loop.header);
        edges.map(|(_, state)| state).reduce(|mut all, state| {
            all.join(&state, false);
            all
        })
    }

    fn blocks(&self, a_loop: &Loop) -> impl Iterator<Item = BlockId> {
        self.graph.blocks.iter().copied().filter(|&block| a_loop.contains[block as usize])
    }

    fn runs_every_turn(&self, a_loop: &Loop, block: BlockId) -> bool {
        a_loop.latches.iter().all(|&latch| self.graph.dominates(block, latch))
    }
}
