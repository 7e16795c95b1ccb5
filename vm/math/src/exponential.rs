//! `exp`, `log`, `log10` and `pow`, by Tang's table-driven methods (ACM TOMS, 1989 and 1990) with Taylor series.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

use crate::Machine;
use crate::pair::*;
use crate::tables::{FIRST_LOGARITHM, LN_2, LN_2_SHORT, LOG10_E, LOGARITHMS, POWERS, STEP_BITS, STEPS};

/// Beyond this, `exp` is zero or infinite.
const EXPONENT_LIMIT: f64 = 800.0;

#[inline]
pub fn exp<M: Machine>(m: M, x: M::Real) -> M::Real {
    exp_of_pair(m, [x, m.real(0.0)])
}

#[inline]
fn exp_of_pair<M: Machine>(m: M, x: Pair<M>) -> M::Real {
    let limit = m.real(EXPONENT_LIMIT);
    let [x, x_small] = m.branch(m.less(limit, m.abs(x[0])), || [times_sign(m, limit, x[0]), m.real(0.0)], || x);
    // x = k ln 2 / STEPS + r
    let rounded = x * m.real(STEPS as f64 * LOG2_E) + m.real(ROUNDER);
    let k = rounded - m.real(ROUNDER);
    let [step, step_small] = LN_2_SHORT.map(|part| m.real(part / STEPS as f64));
    let r = (x - k * step) + (x_small - k * step_small);
    let growth = r + r * r * polynomial(m, r, [1.0 / 2.0, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0]);
    let [power, power_small] = row(m, &POWERS, m.bits(rounded) & m.word(STEPS as u64 - 1));
    // Two factors reach the results that a single power of two does not.
    let exponents = ((m.bits(rounded) >> STEP_BITS) + m.word(2 * BIAS)) & m.word(0xfff);
    let half = exponents >> 1;
    let [first, second] = [half, exponents - half].map(|exponent| m.with_bits(exponent << FRACTION_BITS));
    (power + (power_small + power * growth)) * first * second
}

/// The logarithm of a positive finite number, to about 68 bits.
#[inline]
fn log_as_pair<M: Machine>(m: M, x: M::Real) -> Pair<M> {
    let is_subnormal = m.less(x, m.real(f64::MIN_POSITIVE));
    let scaled_up = || [x * m.real((1_u64 << 54) as f64), m.real((BIAS + 54) as f64)];
    let [x, bias] = m.branch(is_subnormal, scaled_up, || [x, m.real(BIAS as f64)]);
    // x = 2^exponent * centre * (1 + u), where the centre is the nearest step between sqrt(1/2) and sqrt(2).
    let biased = (m.bits(x) + m.word(1_f64.to_bits() - FRAC_1_SQRT_2.to_bits())) >> FRACTION_BITS;
    let mantissa = m.with_bits(m.bits(x) - ((biased - m.word(BIAS)) << FRACTION_BITS));
    let exponent = m.convert(biased) - bias;
    let rounder = m.real(ROUNDER / STEPS as f64);
    let rounded = mantissa + rounder;
    let centre = rounded - rounder;
    let number = (m.bits(rounded) & m.word(0xff)) - m.word(FIRST_LOGARITHM as u64);
    let [inverse, logarithm, logarithm_small] = row(m, &LOGARITHMS, number);
    let distance = mantissa - centre;
    let u_head = head(m, distance * inverse);
    let u_tail = (distance - u_head * centre) * inverse;
    let u = u_head + u_tail;

    let [sum, first_error] = ordered_sum(m, exponent * m.real(LN_2[0]) + logarithm, u_head);
    let [sum, second_error] = ordered_sum(m, sum, u_head * u_head * m.real(-0.5));
    let series = [1.0 / 3.0, -1.0 / 4.0, 1.0 / 5.0, -1.0 / 6.0, 1.0 / 7.0, -1.0 / 8.0, 1.0 / 9.0];
    let from_tail = u_tail - u_tail * (u_head + u) * m.real(0.5);
    let small = (exponent * m.real(LN_2[1]) + logarithm_small) + (first_error + second_error) + from_tail;
    ordered_sum(m, sum, small + u * u * u * polynomial(m, u, series))
}

#[inline]
fn is_positive_and_finite<M: Machine>(m: M, x: M::Real) -> M::Flag {
    m.less(m.real(0.0), x) & m.less(x, m.real(f64::INFINITY))
}

/// Adds the cases that logarithms to every base have in common.
#[inline]
fn logarithm<M: Machine>(m: M, x: M::Real, ordinary: impl FnOnce() -> M::Real) -> M::Real {
    let special = || {
        let otherwise = m.select(m.less(m.real(0.0), x), x, m.real(f64::NAN));
        [m.select(m.equal(x, m.real(0.0)), m.real(f64::NEG_INFINITY), otherwise)]
    };
    m.branch(is_positive_and_finite(m, x), || [ordinary()], special)[0]
}

#[inline]
pub fn log<M: Machine>(m: M, x: M::Real) -> M::Real {
    logarithm(m, x, || log_as_pair(m, x)[0])
}

#[inline]
pub fn log10<M: Machine>(m: M, x: M::Real) -> M::Real {
    logarithm(m, x, || {
        let [large, small] = product(m, log_as_pair(m, x), LOG10_E.map(|part| m.real(part)));
        large + small
    })
}

#[inline]
pub fn pow<M: Machine>(m: M, x: M::Real, y: M::Real) -> M::Real {
    let [zero, one, infinity, nan] = [0.0, 1.0, f64::INFINITY, f64::NAN].map(|value| m.real(value));
    let general = || {
        let base = m.abs(x);
        let is_ordinary = is_positive_and_finite(m, base);
        let ordinary = || [exp_of_pair(m, product(m, log_as_pair(m, base), [y, zero]))];
        let extreme = || [m.select(m.equal(base, zero) ^ m.less(y, zero), zero, infinity)];
        let [size] = m.branch(is_ordinary, ordinary, extreme);
        let with_sign = || {
            let is_integer = |value| m.equal(m.floor(value), value);
            let is_odd = is_integer(y) & !is_integer(y * m.real(0.5));
            [m.select(is_ordinary & !is_integer(y), nan, m.select(is_odd, times_sign(m, size, x), size))]
        };
        let [result] = m.branch(m.less(zero, x), || [size], with_sign);
        [m.select(m.equal(y, zero), one, m.select(m.equal(x, x) & m.equal(y, y), result, nan))]
    };
    m.branch(m.equal(y, m.real(2.0)), || [x * x], general)[0]
}
