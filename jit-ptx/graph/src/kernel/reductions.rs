//! What a loop does with a local from one turn to the next.

use hashbrown::HashSet;

use crate::ir::{BinaryOp, Constant, Graph, NodeId, Op, Type};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Carry {
    /// An integer that moves by this much.
    Step(i64),
    /// It takes in terms, whose grouping does not matter.
    Reduce(BinaryOp),
    /// A floating-point sum, which must take its terms in order.
    SumInOrder,
}

impl Carry {
    /// `first` is the value at the start of a turn, and input `slot` of `end` is that at its end.
    pub fn of(graph: &Graph, first: NodeId, end: NodeId, slot: usize) -> Option<Self> {
        let (next, is_integer) = (graph.input(end, slot), graph.ty(first).is_integer());
        let step = graph.as_binary_with(next, BinaryOp::Add).filter(|&(from, _)| from == first).map(|(_, step)| step);
        if let Some(step) = step.or((next == first && is_integer).then_some(0)) {
            return Some(Self::Step(step));
        }
        let (mut chain, mut work) = (HashSet::<_>::from([first]), vec![first]);
        while let Some(node) = work.pop() {
            work.extend(graph.usages(node).iter().filter(|&&user| user != end && chain.insert(user)));
        }
        let mut operator = None;
        for &node in chain.iter().filter(|&&node| node != first) {
            let links: Vec<bool> = graph.inputs(node).iter().map(|input| chain.contains(input)).collect();
            let op = match (graph.op(node), &links[..]) {
                (Op::Phi, [false, values @ ..]) | (Op::Select { .. }, [false, false, values @ ..])
                    if !values.contains(&false) =>
                {
                    continue;
                }
                (Op::Binary { op: BinaryOp::Subtract }, [true, false]) if is_integer => BinaryOp::Add,
                (&Op::Binary { op }, [true, false] | [false, true]) => op,
                _ => return None,
            };
            if operator.replace(op).is_some_and(|other| other != op) {
                return None;
            }
        }
        let stays_apart =
            graph.inputs(end).iter().enumerate().all(|(index, value)| chain.contains(value) == (index == slot));
        match operator.filter(|_| stays_apart)? {
            BinaryOp::Add if !is_integer => (chain.len() == 2).then_some(Self::SumInOrder),
            op => identity(op, graph.ty(first)).map(|_| Self::Reduce(op)),
        }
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
pub fn combine(op: BinaryOp, ty: Type, a: u64, b: u64) -> u64 {
    let of = |bits: u64| match ty {
        Type::Float => Constant::Float { bits: bits as u32 },
        Type::Double => Constant::Double { bits },
        _ => Constant::integer(ty, bits as i64),
    };
    let nan = if ty == Type::Float { f32::NAN.to_bits().into() } else { f64::NAN.to_bits() };
    crate::fold::evaluate(op, of(a), of(b)).and_then(Constant::bits).unwrap_or(nan)
}
