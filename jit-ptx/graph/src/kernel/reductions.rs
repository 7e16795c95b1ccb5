//! What a loop does with a local from one turn to the next.

use hashbrown::HashSet;

use super::steps::Step;
use crate::fold::Check;
use crate::ir::{BinaryOp, Constant, Graph, NodeId, Op, OpKind, Test, Type};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Carry {
    Step(Step),
    /// It takes in terms, whose grouping does not matter.
    Reduce(BinaryOp),
    /// A floating-point sum or product, which must take its terms in order.
    InOrder(BinaryOp),
    /// An `int` that some turns set to this.
    Set(i32),
    /// It takes each term that is greater (`Max`) or less (`Min`) than all before.
    Record(BinaryOp),
    /// It takes its term whenever the record in this slot does.
    Follow(usize),
}

impl Carry {
    /// `firsts` are the values at the start of a turn, and the inputs of `end` are those at its end.
    pub fn of_all(graph: &Graph, firsts: &[NodeId], end: NodeId) -> Vec<Option<Self>> {
        let slots = || 0..firsts.len();
        let of_one = |slot| {
            Step::of(graph, firsts[slot], graph.input(end, slot))
                .map(Self::Step)
                .or_else(|| Self::chain(graph, firsts[slot], end, slot))
        };
        let mut carries: Vec<_> = slots().map(of_one).collect();
        for slot in slots() {
            if let Some((carry, followers)) =
                carries[slot].is_none().then(|| Self::record(graph, firsts, end, slot)).flatten()
            {
                carries[slot] = Some(carry);
                followers.into_iter().for_each(|follower| carries[follower] = Some(Self::Follow(slot)));
            }
        }
        carries
    }

    /// A value that only ever goes through one operation, and that nothing else looks at.
    fn chain(graph: &Graph, first: NodeId, end: NodeId, slot: usize) -> Option<Self> {
        let (mut chain, mut work) = (HashSet::<_>::from([first]), vec![first]);
        while let Some(node) = work.pop() {
            work.extend(graph.usages(node).iter().filter(|&&user| user != end && chain.insert(user)));
        }
        let (ty, mut carry) = (graph.ty(first), None);
        let mut agrees = |other| carry.replace(other).is_none_or(|known| known == other).then_some(());
        for &node in chain.iter().filter(|&&node| node != first) {
            let is_link = |index| chain.contains(&graph.input(node, index));
            let choices = match *graph.op(node) {
                Op::Phi => &graph.inputs(node)[1..],
                Op::Select { .. } if !is_link(0) && !is_link(1) => &graph.inputs(node)[2..],
                Op::Binary { op } if is_link(0) != is_link(1) && graph.ty(node) == ty => {
                    let op = if op == BinaryOp::Subtract && is_link(0) { BinaryOp::Add } else { op };
                    let is_only_term =
                        matches!(op, BinaryOp::Add | BinaryOp::Multiply) && graph.inputs(node).contains(&first);
                    agrees(identity(op, ty).map(|_| Self::Reduce(op)).or(is_only_term.then_some(Self::InOrder(op)))?)?;
                    continue;
                }
                _ => return None,
            };
            for choice in choices.iter().filter(|&choice| !chain.contains(choice)) {
                let Constant::Int { value: value @ -0x7fff_ffff.. } = graph.constant(*choice)? else { return None };
                agrees(Self::Set(value))?;
            }
        }
        let stays_apart =
            graph.inputs(end).iter().enumerate().all(|(index, value)| chain.contains(value) == (index == slot));
        carry.filter(|_| stays_apart)
    }

    /// `if (term > best) { best = term; other = ...; }`, with the slots of the others.
    fn record(graph: &Graph, firsts: &[NodeId], end: NodeId, slot: usize) -> Option<(Self, Vec<usize>)> {
        let (first, next) = (firsts[slot], graph.input(end, slot));
        let branch = graph.usages(first).iter().copied().find(|&user| graph.kind(user) == OpKind::If)?;
        let check = Check::of(graph, branch).filter(|check| check.condition.test == Test::Less)?;
        let merge = (graph.kind(next) == OpKind::Phi).then(|| graph.input(next, 0))?;
        // Which input of the merge's phis a side of the branch gives. It may only read on its way there.
        let way = |side: usize| {
            let mut nodes = std::iter::successors(Some(graph.successors(branch)[side]), |&node| {
                graph.successors(node).first().copied()
            });
            let last = nodes.find(|&node| !matches!(graph.kind(node), OpKind::Begin | OpKind::Load | OpKind::Guard))?;
            (graph.kind(last) == OpKind::End && graph.merge_of(last) == merge).then(|| 1 + graph.end_index(last))
        };
        let (less, not_less) = (way(usize::from(!check.condition.holds))?, way(usize::from(check.condition.holds))?);
        let (term, is_strict) = (if check.a == first { check.b } else { check.a }, graph.input(next, less) != first);
        let (taken, op) = (
            if is_strict { less } else { not_less },
            if (check.a == first) == is_strict { BinaryOp::Max } else { BinaryOp::Min },
        );

        let is_only_taken_there = |slot: usize| {
            let (first, phi) = (firsts[slot], graph.input(end, slot));
            let keeps = |way| (graph.input(phi, way) == first) != (way == taken);
            graph.phis(merge).contains(&phi)
                && (1..graph.inputs(phi).len()).all(keeps)
                && graph.usages(first).iter().all(|&user| user == phi || user == branch && phi == next)
                && graph.usages(phi) == [end]
        };
        let mut differing = graph.phis(merge);
        differing.retain(|&mut phi| phi != next && graph.input(phi, less) != graph.input(phi, not_less));
        let slot_of =
            |phi| graph.inputs(end).iter().position(|&value| value == phi).filter(|&slot| is_only_taken_there(slot));
        let followers: Vec<usize> = differing.into_iter().map(slot_of).collect::<Option<_>>()?;
        match graph.ty(first).is_integer() && followers.is_empty() {
            _ if graph.kind(merge) != OpKind::Merge
                || graph.input(next, taken) != term
                || !is_only_taken_there(slot) =>
            {
                None
            }
            true => Some((Self::Reduce(op), followers)),
            false => is_strict.then_some((Self::Record(op), followers)),
        }
    }

    /// How its terms combine, if their order does not matter.
    pub fn operator(self) -> Option<BinaryOp> {
        match self {
            Self::Reduce(op) => Some(op),
            Self::Set(_) => Some(BinaryOp::Max),
            _ => None,
        }
    }

    /// The value to start a turn with, so that it ends with the turn's own term.
    pub fn neutral(self, ty: Type) -> Constant {
        let real = |value: f64| match ty {
            Type::Float => Constant::Float { bits: (value as f32).to_bits() },
            _ => Constant::Double { bits: value.to_bits() },
        };
        match self {
            Self::InOrder(BinaryOp::Add) => Some(real(-0.0)),
            Self::InOrder(_) => Some(real(1.0)),
            Self::Record(op) => identity(op, ty),
            _ => self.operator().and_then(|op| identity(op, ty)),
        }
        .unwrap_or(Constant::zero(ty))
    }

    /// Which term a record that starts at `first` takes last.
    pub fn last_record(self, ty: Type, first: u64, terms: impl Iterator<Item = u64>) -> Option<usize> {
        let is_less = |a: u64, b: u64| match ty {
            Type::Int => (a as i32) < b as i32,
            Type::Long => (a as i64) < b as i64,
            Type::Float => f32::from_bits(a as u32) < f32::from_bits(b as u32),
            _ => f64::from_bits(a) < f64::from_bits(b),
        };
        let beats =
            |term, best| if self == Self::Record(BinaryOp::Max) { is_less(best, term) } else { is_less(term, best) };
        terms
            .enumerate()
            .fold((None, first), |held, (turn, term)| if beats(term, held.1) { (Some(turn), term) } else { held })
            .0
    }
}

/// The value that changes no other, if the operation is associative and commutative.
pub(super) fn identity(op: BinaryOp, ty: Type) -> Option<Constant> {
    let largest = i64::MAX >> (64 - ty.width());
    let infinity = if op == BinaryOp::Min { f64::INFINITY } else { f64::NEG_INFINITY };
    let value = match (op, ty) {
        (BinaryOp::Min | BinaryOp::Max, Type::Float) => {
            return Some(Constant::Float { bits: (infinity as f32).to_bits() });
        }
        (BinaryOp::Min | BinaryOp::Max, Type::Double) => return Some(Constant::Double { bits: infinity.to_bits() }),
        _ if !ty.is_integer() => return None,
        (BinaryOp::Add | BinaryOp::Or | BinaryOp::Xor, _) => 0,
        (BinaryOp::Multiply, _) => 1,
        (BinaryOp::And, _) => -1,
        (BinaryOp::Min, _) => largest,
        (BinaryOp::Max, _) => !largest,
        _ => return None,
    };
    Some(Constant::integer(ty, value))
}

/// One step of a reduction, on the words that hold two values.
#[inline]
pub fn combine(op: BinaryOp, ty: Type, a: u64, b: u64) -> u64 {
    let of = |bits: u64| match ty {
        Type::Float => Constant::Float { bits: bits as u32 },
        Type::Double => Constant::Double { bits },
        _ => Constant::integer(ty, bits as i64),
    };
    let nan = if ty == Type::Float { f32::NAN.to_bits().into() } else { f64::NAN.to_bits() };
    // Sums come here for every term.
    match (op, ty) {
        (BinaryOp::Add, Type::Double) => (f64::from_bits(a) + f64::from_bits(b)).to_bits(),
        (BinaryOp::Add, Type::Float) => (f32::from_bits(a as u32) + f32::from_bits(b as u32)).to_bits().into(),
        _ => crate::fold::evaluate(op, of(a), of(b)).and_then(Constant::bits).unwrap_or(nan),
    }
}
