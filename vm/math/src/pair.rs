//! Numbers held as the sum of two doubles (Dekker, 1971), and other steps that the functions share.

use crate::{Machine, Table};

/// A large part and a small one.
pub type Pair<M> = [<M as Machine>::Real; 2];

/// Adding this rounds a small number to an integer, and leaves that in the low bits.
pub const ROUNDER: f64 = 1.5 * (1_u64 << 52) as f64;
pub const FRACTION_BITS: usize = 52;
pub const BIAS: u64 = 1023;

/// `a + b` and its rounding error, if `a` is zero or the larger.
#[inline]
pub fn ordered_sum<M: Machine>(_: M, a: M::Real, b: M::Real) -> Pair<M> {
    let sum = a + b;
    [sum, (a - sum) + b]
}

/// `a + b` and its rounding error.
#[inline]
pub fn exact_sum<M: Machine>(_: M, a: M::Real, b: M::Real) -> Pair<M> {
    let sum = a + b;
    let from_b = sum - a;
    [sum, (a - (sum - from_b)) + (b - from_b)]
}

/// The leading 26 bits. The product of two such numbers is exact.
#[inline]
pub fn head<M: Machine>(m: M, x: M::Real) -> M::Real {
    m.with_bits(m.bits(x) & m.word(u64::MAX << 27))
}

/// The same number, with a [`head`] for its large part.
#[inline]
pub fn shorten<M: Machine>(m: M, [large, small]: Pair<M>) -> Pair<M> {
    let short = head(m, large);
    [short, (large - short) + small]
}

/// The product, to about 76 bits.
#[inline]
pub fn product<M: Machine>(m: M, a: Pair<M>, b: Pair<M>) -> Pair<M> {
    let ([a_head, a_tail], [b_head, b_tail]) = (shorten(m, a), shorten(m, b));
    [a_head * b_head, a_head * b_tail + a_tail * (b_head + b_tail)]
}

/// `c[0] + c[1] x + c[2] x^2 + ...`
#[inline]
pub fn polynomial<M: Machine, const N: usize>(m: M, x: M::Real, c: [f64; N]) -> M::Real {
    c[..N - 1].iter().rfold(m.real(c[N - 1]), |sum, &next| sum * x + m.real(next))
}

/// A row of a table of doubles that has `N` columns.
#[inline]
pub fn row<M: Machine, const N: usize>(m: M, table: &'static Table, number: M::Word) -> [M::Real; N] {
    m.look_up(table, number * m.word(N as u64)).map(|bits| m.with_bits(bits))
}

/// `x`, negated if the sign bit of `other` is set.
#[inline]
pub fn times_sign<M: Machine>(m: M, x: M::Real, other: M::Real) -> M::Real {
    m.with_bits(m.bits(x) ^ (m.bits(other) & m.word(1 << 63)))
}
