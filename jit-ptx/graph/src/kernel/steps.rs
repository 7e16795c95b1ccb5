//! Counters: the integers that every turn of a loop moves by the same amount.

use cortado_api::LiveHeap;

use super::lifting::Word;
use crate::analysis::Cfg;
use crate::fold::Check;
use crate::ir::{BinaryOp, Graph, NodeId, Op, OpKind, Type};

/// What a turn adds to a counter.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Step {
    Times(Word, i64),
    /// So much for each turn of an inner loop that counts an `int` up from `first` to `end`.
    Inner {
        first: i64,
        end: Word,
        each: i64,
    },
}

impl Step {
    /// `first` is the value at the start of a turn, and `next` that at its end.
    pub fn of(graph: &Graph, first: NodeId, next: NodeId) -> Option<Self> {
        match (graph.op(next), graph.inputs(next)) {
            _ if !graph.ty(first).is_integer() => None,
            _ if next == first => Some(Self::Times(Word::Bits(0), 0)),
            (Op::Binary { op: BinaryOp::Add }, &[from, step] | &[step, from]) if from == first => {
                Some(Self::Times(Word::of(graph, step)?, 1))
            }
            (Op::Binary { op: BinaryOp::Subtract }, &[from, step]) if from == first => {
                Some(Self::Times(Word::of(graph, step)?, -1))
            }
            (Op::Phi, &[head, from, ..]) if from == first && graph.kind(head) == OpKind::Loop => {
                Self::of_inner_loop(graph, head, graph.step_of(next, head)?)
            }
            _ => None,
        }
    }

    fn of_inner_loop(graph: &Graph, head: NodeId, each: i64) -> Option<Self> {
        let cfg = Cfg::of(graph);
        let (header, block) = (cfg.block_of[head], &cfg.blocks[cfg.block_of[head]]);
        let body = header..block.loop_end;
        let leaves = |from: usize| cfg.blocks[from].successors.iter().any(|to| !body.contains(to));
        let check = Check::of(graph, block.last()).filter(|_| body.clone().all(|it| leaves(it) == (it == header)))?;
        check.is(body.contains(&block.successors[0])).orderings().find_map(|(counter, limit, direction, reach)| {
            (graph.ty(counter) == Type::Int
                && graph.step_of(counter, head) == Some(1)
                && (direction, reach) == (1, -1))
                .then_some(())?;
            Some(Self::Inner { first: graph.integer(graph.input(counter, 1))?, end: Word::of(graph, limit)?, each })
        })
    }

    pub fn node(self, graph: &mut Graph, ty: Type) -> NodeId {
        let (amount, factor) = match self {
            Self::Times(word, factor) => (word.node(graph, ty), factor),
            Self::Inner { first, end, each } => {
                let end = end.node(graph, Type::Int);
                let end = graph.convert(end, Type::Long);
                let span = graph.binary_with(BinaryOp::Add, end, -first);
                let turns = graph.binary_with(BinaryOp::Max, span, 0);
                (if ty == Type::Int { graph.convert(turns, ty) } else { turns }, each)
            }
        };
        graph.binary_with(BinaryOp::Multiply, amount, factor)
    }

    pub fn value(self, heap: &dyn LiveHeap, arguments: &[u64]) -> u64 {
        let (amount, factor) = match self {
            Self::Times(word, factor) => (word.value(heap, arguments), factor),
            Self::Inner { first, end, each } => {
                ((i64::from(end.value(heap, arguments) as i32) - first).max(0) as u64, each)
            }
        };
        amount.wrapping_mul(factor as u64)
    }
}
