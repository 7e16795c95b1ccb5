//! Operations on constants. Those that give a NaN are left to the processor, whose bits a program can see.

use cortado_api::MathFunction;

use crate::ir::{BinaryOp, Constant, Type, UnaryOp};

fn float(value: f32) -> Option<Constant> {
    (!value.is_nan()).then_some(Constant::Float { bits: value.to_bits() })
}

fn double(value: f64) -> Option<Constant> {
    (!value.is_nan()).then_some(Constant::Double { bits: value.to_bits() })
}

/// A floating-point constant, widened exactly.
pub(super) fn real(constant: Constant) -> Option<f64> {
    match constant {
        Constant::Float { bits } => Some(f32::from_bits(bits).into()),
        Constant::Double { bits } => Some(f64::from_bits(bits)),
        _ => None,
    }
}

/// Rounds to the type of `like`. A `double` has enough bits for one `float` operation to be rounded twice unharmed.
pub(super) fn real_like(like: Constant, value: f64) -> Option<Constant> {
    if matches!(like, Constant::Float { .. }) { float(value as f32) } else { double(value) }
}

macro_rules! integer_operations {
    ($unary:ident, $binary:ident, $signed:ty, $unsigned:ty, $variant:ident) => {
        fn $unary(op: UnaryOp, a: $signed) -> Option<Constant> {
            let int = |value| Some(Constant::Int { value });
            match op {
                UnaryOp::Negate => Some(Constant::$variant { value: a.wrapping_neg() }),
                UnaryOp::ReverseBytes => Some(Constant::$variant { value: a.swap_bytes() }),
                UnaryOp::Convert { to: Type::Float } => float(a as f32),
                UnaryOp::Convert { to: Type::Double } => double(a as f64),
                UnaryOp::Convert { to } => Some(Constant::integer(to, a.into())),
                UnaryOp::Reinterpret { to: Type::Float } => Some(Constant::Float { bits: a as u32 }),
                UnaryOp::Reinterpret { .. } => Some(Constant::Double { bits: a as u64 }),
                UnaryOp::ZeroExtend => Some(Constant::Long { value: (a as u32).into() }),
                UnaryOp::ExtendByte => int((a as i8).into()),
                UnaryOp::ExtendShort => int((a as i16).into()),
                UnaryOp::BitCount => int(a.count_ones() as i32),
                UnaryOp::LeadingZeros => int(a.leading_zeros() as i32),
                UnaryOp::TrailingZeros => int(a.trailing_zeros() as i32),
                _ => None,
            }
        }

        fn $binary(op: BinaryOp, a: $signed, b: $signed) -> Option<Constant> {
            let value = match op {
                BinaryOp::Add => a.wrapping_add(b),
                BinaryOp::Subtract => a.wrapping_sub(b),
                BinaryOp::Multiply => a.wrapping_mul(b),
                BinaryOp::Divide | BinaryOp::Remainder => return None,
                BinaryOp::Min => a.min(b),
                BinaryOp::Max => a.max(b),
                BinaryOp::MultiplyHigh => ((i128::from(a) * i128::from(b)) >> 64) as $signed,
                BinaryOp::And => a & b,
                BinaryOp::Or => a | b,
                BinaryOp::Xor => a ^ b,
                BinaryOp::ShiftLeft => a.wrapping_shl(b as u32),
                BinaryOp::ShiftRight => a.wrapping_shr(b as u32),
                BinaryOp::ShiftRightUnsigned => (a as $unsigned).wrapping_shr(b as u32) as $signed,
                BinaryOp::RotateLeft => a.rotate_left(b as u32),
            };
            Some(Constant::$variant { value })
        }
    };
}

integer_operations!(int_unary, int_binary, i32, u32, Int);
integer_operations!(long_unary, long_binary, i64, u64, Long);

pub(super) fn unary(op: UnaryOp, a: Constant) -> Option<Constant> {
    match (a, op) {
        (Constant::Int { value }, _) => int_unary(op, value),
        (Constant::Long { value }, _) => long_unary(op, value),
        (_, UnaryOp::Reinterpret { to }) => Some(Constant::integer(to, a.bits()? as i64)),
        (_, UnaryOp::Convert { to: Type::Int }) => Some(Constant::Int { value: real(a)? as i32 }),
        (_, UnaryOp::Convert { to: Type::Long }) => Some(Constant::Long { value: real(a)? as i64 }),
        (_, UnaryOp::Convert { to }) => real_like(Constant::zero(to), real(a)?),
        (_, UnaryOp::Negate) => real_like(a, -real(a)?),
        (_, UnaryOp::Abs) => real_like(a, real(a)?.abs()),
        (_, UnaryOp::SquareRoot) => real_like(a, real(a)?.sqrt()),
        _ => None,
    }
}

pub(crate) fn binary(op: BinaryOp, a: Constant, b: Constant) -> Option<Constant> {
    match (a, op) {
        (Constant::Int { value }, _) => int_binary(op, value, b.bits()? as i32),
        (Constant::Long { value }, _) => long_binary(op, value, b.bits()? as i64),
        (_, BinaryOp::Add) => real_like(a, real(a)? + real(b)?),
        (_, BinaryOp::Subtract) => real_like(a, real(a)? - real(b)?),
        (_, BinaryOp::Multiply) => real_like(a, real(a)? * real(b)?),
        (_, BinaryOp::Divide) => real_like(a, real(a)? / real(b)?),
        (_, BinaryOp::Min | BinaryOp::Max) if !real(a)?.is_nan() && !real(b)?.is_nan() => {
            Some(if real(a)?.total_cmp(&real(b)?).is_lt() == (op == BinaryOp::Min) { a } else { b })
        }
        _ => None,
    }
}

pub(super) fn transcendental(function: MathFunction, a: Constant, b: Constant) -> Option<Constant> {
    double(function.native()(real(a)?, real(b)?))
}
