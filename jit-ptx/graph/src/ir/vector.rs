//! The body of an [`Op::VectorLoop`](super::Op::VectorLoop).

use smallvec::{SmallVec, smallvec};

use super::words::spelled_enum;
use super::{BinaryOp, Cell, Test, UnaryOp};

spelled_enum! {
    /// An operation on one lane for each of several consecutive turns. Operands are the numbers of earlier steps.
    ///
    /// Each step comes with the cell of its lanes. Integers wrap at that width, and count as signed.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
    pub enum Step {
        /// The low bits of the scalar with this number, in every turn.
        Scalar { number: u32 },
        /// The number of the turn, from zero, in an `I32`.
        Turn,
        /// The element that is `offset` and the number of the turn past a stream's first. With a mask, only
        /// the lanes in which that is all ones are touched, here and in a store.
        Load { stream: u32, offset: i32, mask: Option<u32> },
        /// The element that is `offset` past a stream's first, in every turn.
        LoadOne { stream: u32, offset: i32 },
        Store { stream: u32, offset: i32, value: u32, mask: Option<u32> },
        /// Makes no turn from the first in which the mask is all ones, and may stop sooner. It follows no store.
        Exit { mask: u32 },
        /// Makes no turn at all if the later access could see or change an element before the earlier one has.
        Apart { earlier: u32, later: u32 },
        /// A part of a reduction by `op`. Each lane starts as the scalar with this number.
        Carried { op: BinaryOp, number: u32 },
        /// Replaces what a [`Self::Carried`] holds.
        Carry { into: u32, value: u32 },
        /// Sign- or zero-extends from `from`, as a load would, or keeps the low half of it.
        Resize { from: Cell, a: u32 },
        /// Java's cast between any two of `I32`, `F32` and `F64`.
        Convert { from: Cell, a: u32 },
        /// A square root, a rounding, or the bit count of 32 or 64 bits.
        Unary { op: UnaryOp, a: u32 },
        /// Bitwise operations take any lanes, `Add` and `Subtract` too, and `Multiply` all but bytes. The others
        /// need 32 or 64 bits. A distance is below the width. There is no remainder, high product or rotation.
        Binary { op: BinaryOp, a: u32, b: u32 },
        /// On 16 bits or more.
        Shift { op: BinaryOp, a: u32, distance: u8 },
        FusedMultiplyAdd { a: u32, b: u32, c: u32 },
        /// All ones where the test holds, and zero elsewhere. It is `Equal`, `Less` or `LessOrEqual`.
        Compare { test: Test, a: u32, b: u32 },
        /// `x` where the mask is all ones, and `y` where it is zero.
        Blend { mask: u32, x: u32, y: u32 },
    }
}

impl Step {
    /// The steps whose lanes it reads.
    pub fn operands(self) -> SmallVec<[u32; 3]> {
        match self {
            Self::Load { mask, .. } => mask.into_iter().collect(),
            Self::Store { value, mask, .. } => mask.into_iter().chain([value]).collect(),
            Self::Exit { mask: a } | Self::Carry { value: a, .. } | Self::Shift { a, .. } => smallvec![a],
            Self::Resize { a, .. } | Self::Convert { a, .. } | Self::Unary { a, .. } => smallvec![a],
            Self::Binary { a, b, .. } | Self::Compare { a, b, .. } => smallvec![a, b],
            Self::FusedMultiplyAdd { a, b, c } | Self::Blend { mask: a, x: b, y: c } => smallvec![a, b, c],
            _ => smallvec![],
        }
    }

    /// Whether it looks at a mask to choose the turns that it has an effect in.
    pub fn is_conditional(self) -> bool {
        matches!(self, Self::Exit { .. } | Self::Load { mask: Some(_), .. } | Self::Store { mask: Some(_), .. })
    }

    /// The stream and the offset of a load or a store.
    pub fn element(self) -> Option<(u32, i32)> {
        match self {
            Self::Load { stream, offset, .. }
            | Self::LoadOne { stream, offset }
            | Self::Store { stream, offset, .. } => Some((stream, offset)),
            _ => None,
        }
    }
}
