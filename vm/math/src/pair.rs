//! Numbers held as the sum of two doubles (Dekker, 1971), and other steps that the functions share.

use crate::{Machine, Table};

/// A large part and a small one.
pub type Pair<M> = [<M as Machine>::Real; 2];

/// Adding this rounds a small number to an integer, and leaves that in the low bits.
pub const ROUNDER: f64 = 1.5 * (1_u64 << 52) as f64;
pub const FRACTION_BITS: usize = 52;
pub const BIAS: u64 = 1023;

/// `a + b` and its rounding error, if `a` is zero or the larger.
#[inline(always)]
pub fn ordered_sum<M: Machine>(_: M, a: M::Real, b: M::Real) -> Pair<M> {
    let sum = a + b;
    [sum, (a - sum) + b]
}

/// `a + b` and its rounding error.
#[inline(always)]
pub fn exact_sum<M: Machine>(_: M, a: M::Real, b: M::Real) -> Pair<M> {
    let sum = a + b;
    let from_b = sum - a;
    [sum, (a - (sum - from_b)) + (b - from_b)]
}

/// `a * b` and its rounding error.
#[inline(always)]
pub fn exact_product<M: Machine>(m: M, a: M::Real, b: M::Real) -> Pair<M> {
    let product = a * b;
    [product, m.fma(a, b, m.negate(product))]
}

/// The product, to about 100 bits.
#[inline(always)]
pub fn product<M: Machine>(m: M, a: Pair<M>, b: Pair<M>) -> Pair<M> {
    let [large, error] = exact_product(m, a[0], b[0]);
    [large, m.fma(a[1], b[0] + b[1], m.fma(a[0], b[1], error))]
}

/// `c[0] + c[1] x + c[2] x^2 + ...`, with the terms in pairs that do not wait for each other.
#[inline(always)]
pub fn polynomial<M: Machine, const N: usize>(m: M, x: M::Real, c: [[f64; 2]; N]) -> M::Real {
    let square = x * x;
    let mut sum = m.fma(x, m.real(c[N - 1][1]), m.real(c[N - 1][0]));
    for &[constant, linear] in c[..N - 1].iter().rev() {
        sum = m.fma(sum, square, m.fma(x, m.real(linear), m.real(constant)));
    }
    sum
}

/// A row of a table of doubles that has `N` columns.
#[inline(always)]
pub fn row<M: Machine, const N: usize>(m: M, table: &'static Table, number: M::Word) -> [M::Real; N] {
    m.look_up(table, number * m.word(N as u64)).map(|bits| m.with_bits(bits))
}

/// `x`, negated if the sign bit of `other` is set.
#[inline(always)]
pub fn times_sign<M: Machine>(m: M, x: M::Real, other: M::Real) -> M::Real {
    m.with_bits(m.bits(x) ^ (m.bits(other) & m.word(1 << 63)))
}
