//! The arithmetic that the functions are written in.

use std::num::Wrapping;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Not, Shl, Shr, Sub};

/// Constant words that a function indexes.
pub struct Table {
    pub name: &'static str,
    pub words: &'static [u64],
}

/// Something that does arithmetic, now or later.
pub trait Machine: Copy {
    /// A double. Each operation rounds once, to nearest.
    type Real: Copy
        + Add<Output = Self::Real>
        + Sub<Output = Self::Real>
        + Mul<Output = Self::Real>
        + Div<Output = Self::Real>;
    /// 64 bits without a sign. Arithmetic wraps.
    type Word: Copy
        + Add<Output = Self::Word>
        + Sub<Output = Self::Word>
        + Mul<Output = Self::Word>
        + BitAnd<Output = Self::Word>
        + BitOr<Output = Self::Word>
        + BitXor<Output = Self::Word>
        + Shl<usize, Output = Self::Word>
        + Shr<usize, Output = Self::Word>;
    type Flag: Copy
        + BitAnd<Output = Self::Flag>
        + BitOr<Output = Self::Flag>
        + BitXor<Output = Self::Flag>
        + Not<Output = Self::Flag>;

    fn real(self, value: f64) -> Self::Real;
    fn word(self, value: u64) -> Self::Word;
    fn bits(self, x: Self::Real) -> Self::Word;
    fn with_bits(self, bits: Self::Word) -> Self::Real;
    /// The value of a word, taken as signed.
    fn convert(self, word: Self::Word) -> Self::Real;
    /// `a * b + c`, rounded once.
    fn fma(self, a: Self::Real, b: Self::Real, c: Self::Real) -> Self::Real;
    fn negate(self, x: Self::Real) -> Self::Real;
    fn abs(self, x: Self::Real) -> Self::Real;
    fn floor(self, x: Self::Real) -> Self::Real;
    fn sqrt(self, x: Self::Real) -> Self::Real;
    /// False with a NaN, as is [`Machine::equal`].
    fn less(self, a: Self::Real, b: Self::Real) -> Self::Flag;
    fn equal(self, a: Self::Real, b: Self::Real) -> Self::Flag;
    /// The upper word of the product.
    fn multiply_high(self, a: Self::Word, b: Self::Word) -> Self::Word;
    /// The upper word of `high:low` shifted left by `count`, which is below 64.
    fn funnel(self, high: Self::Word, low: Self::Word, count: Self::Word) -> Self::Word;
    /// `N` words of a table, from `index` on.
    fn look_up<const N: usize>(self, table: &'static Table, index: Self::Word) -> [Self::Word; N];
    fn select(self, flag: Self::Flag, yes: Self::Real, no: Self::Real) -> Self::Real;
    /// Like [`Machine::select`], but works out only the side that it takes.
    fn branch<const N: usize>(
        self,
        flag: Self::Flag,
        yes: impl FnOnce() -> [Self::Real; N],
        no: impl FnOnce() -> [Self::Real; N],
    ) -> [Self::Real; N];
}

/// The processor that runs this code.
///
/// All on the common paths is inlined by force, so that it is compiled with the processor features of its caller.
#[derive(Clone, Copy)]
pub struct Native;

impl Machine for Native {
    type Real = f64;
    type Word = Wrapping<u64>;
    type Flag = bool;

    #[inline(always)]
    fn real(self, value: f64) -> f64 {
        value
    }

    #[inline(always)]
    fn word(self, value: u64) -> Self::Word {
        Wrapping(value)
    }

    #[inline(always)]
    fn bits(self, x: f64) -> Self::Word {
        Wrapping(x.to_bits())
    }

    #[inline(always)]
    fn with_bits(self, bits: Self::Word) -> f64 {
        f64::from_bits(bits.0)
    }

    #[inline(always)]
    fn convert(self, word: Self::Word) -> f64 {
        word.0.cast_signed() as f64
    }

    #[inline(always)]
    fn fma(self, a: f64, b: f64, c: f64) -> f64 {
        a.mul_add(b, c)
    }

    #[inline(always)]
    fn negate(self, x: f64) -> f64 {
        -x
    }

    #[inline(always)]
    fn abs(self, x: f64) -> f64 {
        x.abs()
    }

    #[inline(always)]
    fn floor(self, x: f64) -> f64 {
        x.floor()
    }

    #[inline(always)]
    fn sqrt(self, x: f64) -> f64 {
        x.sqrt()
    }

    #[inline(always)]
    fn less(self, a: f64, b: f64) -> bool {
        a < b
    }

    #[inline(always)]
    fn equal(self, a: f64, b: f64) -> bool {
        a == b
    }

    #[inline(always)]
    fn multiply_high(self, a: Self::Word, b: Self::Word) -> Self::Word {
        Wrapping(((u128::from(a.0) * u128::from(b.0)) >> 64) as u64)
    }

    #[inline(always)]
    fn funnel(self, high: Self::Word, low: Self::Word, count: Self::Word) -> Self::Word {
        Wrapping((((u128::from(high.0) << 64 | u128::from(low.0)) << count.0) >> 64) as u64)
    }

    #[inline(always)]
    fn look_up<const N: usize>(self, table: &'static Table, index: Self::Word) -> [Self::Word; N] {
        std::array::from_fn(|step| Wrapping(table.words[index.0 as usize + step]))
    }

    #[inline(always)]
    fn select(self, flag: bool, yes: f64, no: f64) -> f64 {
        if flag { yes } else { no }
    }

    #[inline(always)]
    fn branch<const N: usize>(
        self,
        flag: bool,
        yes: impl FnOnce() -> [f64; N],
        no: impl FnOnce() -> [f64; N],
    ) -> [f64; N] {
        if flag { yes() } else { no() }
    }
}
