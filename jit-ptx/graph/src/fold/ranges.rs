//! The stamp of a pure operation, from those of its inputs.

use crate::ir::{BinaryOp, Cell, Graph, NodeId, Op, Stamp, Type, UnaryOp};

impl Graph {
    pub fn infer_stamp(&self, op: &Op, inputs: &[NodeId]) -> Stamp {
        let stamp = |index| self.stamp(inputs[index]);
        match *op {
            Op::Unary { op } => unary(op, stamp(0)),
            Op::Binary { op } if stamp(0).ty().is_integer() => binary(op, stamp(0), stamp(1)),
            Op::Select { .. } => stamp(2).union(stamp(3), None),
            _ => Stamp::any(stamp(0).ty()),
        }
    }
}

fn unary(op: UnaryOp, a: Stamp) -> Stamp {
    let (ty, (low, high)) = (a.ty(), a.range());
    match op {
        UnaryOp::Negate if ty.is_integer() => Stamp::between(ty, -high, -low),
        UnaryOp::Convert { to } if ty.is_integer() && to.is_integer() => Stamp::between(to, low, high),
        UnaryOp::Convert { to } | UnaryOp::Reinterpret { to } => Stamp::any(to),
        UnaryOp::ZeroExtend if low >= 0 => Stamp::between(Type::Long, low, high),
        UnaryOp::ZeroExtend => Stamp::between(Type::Long, 0, u32::MAX.into()),
        UnaryOp::ExtendByte => Stamp::of_cell(Cell::I8),
        UnaryOp::ExtendShort => Stamp::of_cell(Cell::I16),
        UnaryOp::BitCount | UnaryOp::LeadingZeros | UnaryOp::TrailingZeros => {
            Stamp::between(Type::Int, 0, ty.width().into())
        }
        _ => Stamp::any(ty),
    }
}

/// The least number of the form `2^n - 1` that is at least `value`.
pub(super) fn covering_mask(value: i128) -> i128 {
    (value as u128 + 1).next_power_of_two() as i128 - 1
}

pub(crate) fn binary(op: BinaryOp, first: Stamp, second: Stamp) -> Stamp {
    let (ty, a, b) = (first.ty(), first.range(), second.range());
    let distance = (b.0 == b.1).then_some(b.0 as u32 % ty.width());
    let (low, high) = match (op, distance) {
        (BinaryOp::Add, _) => (a.0 + b.0, a.1 + b.1),
        (BinaryOp::Subtract, _) => (a.0 - b.1, a.1 - b.0),
        (BinaryOp::Multiply, _) => {
            let corners = [a.0 * b.1, a.1 * b.0, a.1 * b.1].into_iter();
            corners.fold((a.0 * b.0, a.0 * b.0), |(low, high), corner| (low.min(corner), high.max(corner)))
        }
        (BinaryOp::Min, _) => (a.0.min(b.0), a.1.min(b.1)),
        (BinaryOp::Max, _) => (a.0.max(b.0), a.1.max(b.1)),
        (BinaryOp::And, _) if a.0 >= 0 && b.0 >= 0 => (0, a.1.min(b.1)),
        (BinaryOp::And, _) if a.0 >= 0 => (0, a.1),
        (BinaryOp::And, _) if b.0 >= 0 => (0, b.1),
        (BinaryOp::Or | BinaryOp::Xor, _) if a.0 >= 0 && b.0 >= 0 => (0, covering_mask(a.1.max(b.1))),
        (BinaryOp::ShiftLeft, Some(distance)) => (a.0 << distance, a.1 << distance),
        (BinaryOp::ShiftRight, Some(distance)) => (a.0 >> distance, a.1 >> distance),
        (BinaryOp::ShiftRight, None) => (a.0.min(0), a.1.max(0)),
        (BinaryOp::ShiftRightUnsigned, Some(distance)) if a.0 >= 0 => (a.0 >> distance, a.1 >> distance),
        (BinaryOp::ShiftRightUnsigned, Some(distance)) => (0, (1 << (ty.width() - distance)) - 1),
        (BinaryOp::ShiftRightUnsigned, None) if a.0 >= 0 => (0, a.1),
        _ => return Stamp::any(ty),
    };
    Stamp::between(ty, low, high)
}
