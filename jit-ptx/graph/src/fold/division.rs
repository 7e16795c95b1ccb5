//! Integer division by constants, as multiplications and shifts (Granlund and Montgomery, PLDI 1994).

use crate::ir::BinaryOp::*;
use crate::ir::{Graph, NodeId, Stamp, Type, UnaryOp};

impl Graph {
    /// The quotient or remainder without a division, if the divisor is a constant other than zero.
    pub fn divide_by_constant(&mut self, a: NodeId, b: NodeId, remainder: bool) -> Option<NodeId> {
        let divisor = self.integer(b).filter(|&divisor| divisor != 0)?;
        let (magnitude, (low, high)) = (divisor.unsigned_abs(), self.stamp(a).range());
        if remainder && low >= 0 && magnitude.is_power_of_two() {
            return Some(self.binary_with(And, a, (magnitude - 1) as i64));
        }
        let size = i128::from(magnitude);
        let quotient = self.quotient(a, magnitude);
        self.restrict(quotient, low / size, high / size);
        if !remainder {
            return Some(if divisor < 0 { self.unary(UnaryOp::Negate, quotient) } else { quotient });
        }
        let multiple = self.binary_with(Multiply, quotient, magnitude as i64);
        let rest = self.binary(Subtract, a, multiple);
        self.restrict(rest, low.clamp(1 - size, 0), high.clamp(0, size - 1));
        Some(rest)
    }

    fn restrict(&mut self, node: NodeId, low: i128, high: i128) {
        let known = self.stamp(node).range();
        self.set_stamp(node, Stamp::between(self.ty(node), known.0.max(low), known.1.min(high)));
    }

    fn quotient(&mut self, a: NodeId, divisor: u64) -> NodeId {
        if divisor == 1 {
            return a;
        }
        let (width, bits) = (i64::from(self.ty(a).width()), i64::from((divisor - 1).ilog2() + 1));
        let sign = self.binary_with(ShiftRight, a, width - 1);
        if divisor.is_power_of_two() {
            let bias = self.binary_with(ShiftRightUnsigned, sign, width - bits);
            let biased = self.binary(Add, a, bias);
            return self.binary_with(ShiftRight, biased, bits);
        }
        let multiplier = ((1u128 << (width - 1 + bits)) / u128::from(divisor) + 1) as i64;
        let floor = if width == 32 {
            let wide = self.convert(a, Type::Long);
            let product = self.binary_with(Multiply, wide, multiplier);
            let shifted = self.binary_with(ShiftRight, product, 31 + bits);
            self.convert(shifted, Type::Int)
        } else {
            // The multiplier has its top bit set, so the signed product lacks one `a`.
            let high = self.binary_with(MultiplyHigh, a, multiplier);
            let product = self.binary(Add, high, a);
            self.binary_with(ShiftRight, product, bits - 1)
        };
        self.binary(Subtract, floor, sign)
    }
}
