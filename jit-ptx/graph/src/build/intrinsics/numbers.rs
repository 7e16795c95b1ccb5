//! Arithmetic that has an instruction of its own.

use cortado_api::{MathFunction, MethodInfo};
use cortado_classfile::{Kind, descriptor};

use super::Builder;
use crate::ir::{BinaryOp, NodeId, Op, Type, UnaryOp};

impl Builder<'_> {
    pub(super) fn number_intrinsic(&mut self, info: &MethodInfo<'_>, arguments: &[NodeId]) -> Option<NodeId> {
        let to = Type::of(Kind::of(descriptor::result(info.descriptor)));
        let unary = |op| Op::Unary { op };
        let op = match (info.name, arguments) {
            ("abs", &[a]) if to.is_integer() => {
                let negated = self.graph.unary(UnaryOp::Negate, a);
                return Some(self.graph.binary(BinaryOp::Max, a, negated));
            }
            ("abs", [_]) => unary(UnaryOp::Abs),
            ("sqrt", [_]) => unary(UnaryOp::SquareRoot),
            ("floor", [_]) => unary(UnaryOp::Floor),
            ("ceil", [_]) => unary(UnaryOp::Ceiling),
            ("rint", [_]) => unary(UnaryOp::Round),
            ("bitCount", [_]) => unary(UnaryOp::BitCount),
            ("numberOfLeadingZeros", [_]) => unary(UnaryOp::LeadingZeros),
            ("numberOfTrailingZeros", [_]) => unary(UnaryOp::TrailingZeros),
            ("reverseBytes", [_]) => unary(UnaryOp::ReverseBytes),
            ("floatToRawIntBits" | "intBitsToFloat" | "doubleToRawLongBits" | "longBitsToDouble", [_]) => {
                unary(UnaryOp::Reinterpret { to })
            }
            ("min", [_, _]) => Op::Binary { op: BinaryOp::Min },
            ("max", [_, _]) => Op::Binary { op: BinaryOp::Max },
            ("multiplyHigh", [_, _]) => Op::Binary { op: BinaryOp::MultiplyHigh },
            ("fma", [_, _, _]) => Op::FusedMultiplyAdd,
            (name, _) if info.class_name == "java/lang/Math" => {
                Op::Transcendental { function: MathFunction::named(name)? }
            }
            _ => return None,
        };
        Some(self.graph.fold(op, arguments))
    }
}
