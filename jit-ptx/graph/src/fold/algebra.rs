//! Identities of arithmetic.

use super::ranges::covering_mask;
use super::{Check, Verdict, constants};
use crate::ir::BinaryOp::{self, *};
use crate::ir::{Constant, Graph, NodeId, Op, Test, Type, UnaryOp};

pub(super) fn unary(graph: &mut Graph, op: UnaryOp, a: NodeId) -> Option<NodeId> {
    let (low, high) = graph.stamp(a).range();
    let inner = if let Op::Unary { op } = *graph.op(a) { Some((op, graph.input(a, 0))) } else { None };
    match (op, inner) {
        (UnaryOp::ExtendByte, _) if low >= -128 && high < 128 => Some(a),
        (UnaryOp::ExtendShort, _) if low >= -32768 && high < 32768 => Some(a),
        (UnaryOp::Negate | UnaryOp::ReverseBytes, Some((same, x))) if same == op => Some(x),
        (UnaryOp::Reinterpret { .. }, Some((UnaryOp::Reinterpret { .. }, x))) => Some(x),
        (UnaryOp::Convert { to: Type::Int }, Some((UnaryOp::Convert { to: Type::Long } | UnaryOp::ZeroExtend, x))) => {
            (graph.ty(x) == Type::Int).then_some(x)
        }
        (UnaryOp::Convert { to: Type::Float }, Some((UnaryOp::SquareRoot, x))) => {
            let is_widened = *graph.op(x) == Op::Unary { op: UnaryOp::Convert { to: Type::Double } };
            let float = is_widened.then(|| graph.input(x, 0)).filter(|&float| graph.ty(float) == Type::Float)?;
            Some(graph.unary(UnaryOp::SquareRoot, float))
        }
        _ => None,
    }
}

pub(super) fn binary(graph: &mut Graph, op: BinaryOp, a: NodeId, b: NodeId) -> Option<NodeId> {
    let commutes = matches!(op, Add | Multiply | Min | Max | MultiplyHigh | And | Or | Xor);
    if commutes && graph.constant(a).is_some() && graph.constant(b).is_none() {
        return Some(graph.binary(op, b, a));
    }
    if !graph.ty(a).is_integer() {
        return real(graph, op, a, b);
    }
    if let Some(simpler) = graph.integer(b).and_then(|constant| with_constant(graph, op, a, constant)) {
        return Some(simpler);
    }
    let (first, second) = (graph.stamp(a).range(), graph.stamp(b).range());
    match op {
        Subtract | Xor if a == b => Some(graph.add_constant(Constant::zero(graph.ty(a)))),
        And | Or | Min | Max if a == b => Some(a),
        Min if first.1 <= second.0 => Some(a),
        Min if second.1 <= first.0 => Some(b),
        Max if first.1 <= second.0 => Some(b),
        Max if second.1 <= first.0 => Some(a),
        Subtract if first == (0, 0) => Some(graph.unary(UnaryOp::Negate, b)),
        Subtract => match graph.as_binary(a, Add)? {
            [x, y] | [y, x] if y == b => Some(x),
            _ => None,
        },
        Or => rotation(graph, a, b).or_else(|| rotation(graph, b, a)),
        _ => None,
    }
}

/// Division by a power of two is multiplication by its exact reciprocal.
fn real(graph: &mut Graph, op: BinaryOp, a: NodeId, b: NodeId) -> Option<NodeId> {
    let constant = graph.constant(b).filter(|_| op == Divide)?;
    let divisor = constants::real(constant)?;
    let is_power_of_two = divisor.to_bits() << 12 == 0 && (1e-30..1e30).contains(&divisor.abs());
    let reciprocal = graph.add_constant(constants::real_like(constant, 1.0 / divisor).filter(|_| is_power_of_two)?);
    Some(graph.binary(Multiply, a, reciprocal))
}

/// `Math.pow` makes a square in the same way.
pub(super) fn power(graph: &mut Graph, base: NodeId, exponent: NodeId) -> Option<NodeId> {
    (constants::real(graph.constant(exponent)?)? == 2.0).then(|| graph.binary(Multiply, base, base))
}

/// What is left of a sum without a term that has no effect on the bits of `mask`, as in a test of alignment.
fn under_mask(graph: &Graph, sum: NodeId, mask: i64) -> Option<NodeId> {
    let is_above = |term| {
        let shift = graph.as_binary_with(term, ShiftLeft).map(|(_, shift)| shift);
        shift.is_some_and(|shift| (0..graph.ty(term).width().into()).contains(&shift) && mask >> shift == 0)
    };
    let [a, b] = graph.as_binary(sum, Add)?;
    if is_above(b) { Some(a) } else { is_above(a).then_some(b) }
}

fn with_constant(graph: &mut Graph, op: BinaryOp, a: NodeId, constant: i64) -> Option<NodeId> {
    let (width, (low, high)) = (i64::from(graph.ty(a).width()), graph.stamp(a).range());
    let inner = graph.as_binary_with(a, op);
    match (op, constant) {
        (Add | Or | Xor | ShiftLeft | ShiftRight | ShiftRightUnsigned | RotateLeft, 0) | (Multiply, 1) | (And, -1) => {
            Some(a)
        }
        (Subtract, _) => Some(graph.binary_with(Add, a, constant.wrapping_neg())),
        (Multiply, -1) => Some(graph.unary(UnaryOp::Negate, a)),
        (Multiply, 2..) if constant.count_ones() == 1 => Some(graph.binary_with(ShiftLeft, a, constant.ilog2().into())),
        (And, _) if low >= 0 && covering_mask(high) & !i128::from(constant) == 0 => Some(a),
        (And, 0xffff_ffff) if *graph.op(a) == (Op::Unary { op: UnaryOp::Convert { to: Type::Long } }) => {
            let int = Some(graph.input(a, 0)).filter(|&int| graph.ty(int) == Type::Int)?;
            Some(graph.unary(UnaryOp::ZeroExtend, int))
        }
        (And, _) if let Some(rest) = under_mask(graph, a, constant) => Some(graph.binary_with(And, rest, constant)),
        (Add | Multiply | And | Or | Xor, _) => {
            let (x, value) = (inner?.0, Constant::Long { value: inner?.1 });
            let combined = constants::binary(op, value, Constant::Long { value: constant })?.bits()?;
            Some(graph.binary_with(op, x, combined as i64))
        }
        _ if op < ShiftLeft => None,
        _ if !(0..width).contains(&constant) => Some(graph.binary_with(op, a, constant & (width - 1))),
        _ => {
            let (x, first) = inner.filter(|&(_, first)| (0..width - constant).contains(&first))?;
            Some(graph.binary_with(op, x, first + constant))
        }
    }
}

/// `x << n | x >>> -n`
fn rotation(graph: &mut Graph, left: NodeId, right: NodeId) -> Option<NodeId> {
    let ([x, up], [same, down]) = (graph.as_binary(left, ShiftLeft)?, graph.as_binary(right, ShiftRightUnsigned)?);
    let width = i64::from(graph.ty(x).width());
    let negates = |a: NodeId, b: NodeId| match *graph.op(a) {
        Op::Unary { op: UnaryOp::Negate } => graph.input(a, 0) == b,
        Op::Binary { op: Subtract } => graph.input(a, 1) == b && graph.integer(graph.input(a, 0)) == Some(width),
        _ => graph.integer(a).zip(graph.integer(b)).is_some_and(|(a, b)| a + b == width),
    };
    (x == same && (negates(up, down) || negates(down, up))).then(|| graph.binary(RotateLeft, x, up))
}

pub(super) fn select(graph: &mut Graph, check: Check, x: NodeId, y: NodeId) -> Option<NodeId> {
    if x == y {
        return Some(x);
    }
    match check.decide(graph, None, &|node| graph.stamp(node)) {
        Verdict::Always(holds) => Some(if holds { x } else { y }),
        Verdict::Depends(simpler) if simpler.anywhere() != check => Some(graph.select(simpler, x, y)),
        Verdict::Depends(_) if !check.condition.holds => Some(graph.select(check.negated(), y, x)),
        Verdict::Depends(_) => match check.condition.test {
            Test::Less if (x, y) == (check.a, check.b) => Some(graph.binary(Min, x, y)),
            Test::Less if (y, x) == (check.a, check.b) => Some(graph.binary(Max, x, y)),
            Test::Equal if [check.b, x].map(|node| graph.integer(node)) == [Some(0); 2] => {
                let is_boolean = graph.stamp(check.a).range() == (0, 1) && graph.ty(check.a) == graph.ty(x);
                (is_boolean && graph.integer(y) == Some(1)).then_some(check.a)
            }
            _ => None,
        },
    }
}
