//! `exp`, `log`, `log10` and `pow`, by Tang's table-driven methods (ACM TOMS, 1989 and 1990) with Taylor series.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

use crate::Machine;
use crate::pair::*;
use crate::tables::{FIRST_LOGARITHM, LN_2, LOG10_E, LOGARITHMS, POWERS, STEP_BITS, STEPS};

/// Beyond this, `exp` is zero or infinite.
const EXPONENT_LIMIT: f64 = 800.0;
/// Within this, `exp` is a normal number.
const MODERATE: f64 = 700.0;

#[inline(always)]
pub fn exp<M: Machine>(m: M, x: M::Real) -> M::Real {
    exp_of_pair(m, [x, m.real(0.0)])
}

#[inline(always)]
fn exp_of_pair<M: Machine>(m: M, x: Pair<M>) -> M::Real {
    let [result] = m.branch(
        m.less(m.abs(x[0]), m.real(MODERATE)),
        #[inline(always)]
        || {
            let (mantissa, exponent) = exp_in_parts(m, x);
            [m.with_bits(m.bits(mantissa) + (exponent << FRACTION_BITS))]
        },
        || [exp_of_extreme(m, x)],
    );
    result
}

fn exp_of_extreme<M: Machine>(m: M, x: Pair<M>) -> M::Real {
    let limit = m.real(EXPONENT_LIMIT);
    let x = m.branch(m.less(limit, m.abs(x[0])), || [times_sign(m, limit, x[0]), m.real(0.0)], || x);
    let (mantissa, exponent) = exp_in_parts(m, x);
    // Two factors reach the results that a single power of two does not.
    let exponents = (exponent + m.word(2 * BIAS)) & m.word(0xfff);
    let half = exponents >> 1;
    let [first, second] = [half, exponents - half].map(|exponent| m.with_bits(exponent << FRACTION_BITS));
    mantissa * first * second
}

/// A number between about 1 and 2, and in the low bits of a word the power of two to multiply it by.
#[inline(always)]
fn exp_in_parts<M: Machine>(m: M, [x, x_small]: Pair<M>) -> (M::Real, M::Word) {
    // x = k ln 2 / STEPS + r
    let rounded = m.fma(x, m.real(STEPS as f64 * LOG2_E), m.real(ROUNDER));
    let k = rounded - m.real(ROUNDER);
    let (step, step_small) = (m.real(-LN_2[0] / STEPS as f64), m.real(-LN_2[1] / STEPS as f64));
    let r = m.fma(k, step, x) + m.fma(k, step_small, x_small);
    let growth = m.fma(r * r, polynomial(m, r, [[1.0 / 2.0, 1.0 / 6.0], [1.0 / 24.0, 1.0 / 120.0]]), r);
    let [power, power_small] = row(m, &POWERS, m.bits(rounded) & m.word(STEPS as u64 - 1));
    (power + m.fma(power, growth, power_small), m.bits(rounded) >> STEP_BITS)
}

/// A positive finite number as `e^known * (1 + u)`, where `u` is tiny.
struct Factors<M: Machine> {
    known: Pair<M>,
    u: Pair<M>,
}

impl<M: Machine> Factors<M> {
    #[inline(always)]
    fn of(m: M, x: M::Real) -> Self {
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
        let u = distance * inverse;
        Self {
            known: [m.fma(exponent, m.real(LN_2[0]), logarithm), m.fma(exponent, m.real(LN_2[1]), logarithm_small)],
            u: [u, m.fma(m.negate(u), centre, distance) * inverse],
        }
    }

    /// The logarithm, to about 59 bits before it is rounded.
    #[inline(always)]
    fn log(self, m: M) -> M::Real {
        let [u, u_small] = self.u;
        let [sum, error] = ordered_sum(m, self.known[0], u);
        let series = [[-1.0 / 2.0, 1.0 / 3.0], [-1.0 / 4.0, 1.0 / 5.0], [-1.0 / 6.0, 1.0 / 7.0]];
        sum + m.fma(u * u, polynomial(m, u, series), (self.known[1] + u_small) + error)
    }

    /// The logarithm, to about 68 bits.
    #[inline(always)]
    fn log_as_pair(self, m: M) -> Pair<M> {
        let [u, u_small] = self.u;
        let [square, square_small] = exact_product(m, u, u * m.real(-0.5));
        let [sum, first_error] = ordered_sum(m, self.known[0], u);
        let [sum, second_error] = ordered_sum(m, sum, square);
        let series = [[1.0 / 3.0, -1.0 / 4.0], [1.0 / 5.0, -1.0 / 6.0], [1.0 / 7.0, -1.0 / 8.0], [1.0 / 9.0, -0.1]];
        let from_small = m.fma(m.negate(u), u_small, u_small) + square_small;
        let small = (self.known[1] + from_small) + (first_error + second_error);
        ordered_sum(m, sum, m.fma(u * u * u, polynomial(m, u, series), small))
    }
}

#[inline(always)]
fn is_positive_and_finite<M: Machine>(m: M, x: M::Real) -> M::Flag {
    m.less(m.real(0.0), x) & m.less(x, m.real(f64::INFINITY))
}

/// What a logarithm to any base makes of a number that is not positive and finite.
fn special_logarithm<M: Machine>(m: M, x: M::Real) -> [M::Real; 1] {
    let otherwise = m.select(m.less(m.real(0.0), x), x, m.real(f64::NAN));
    [m.select(m.equal(x, m.real(0.0)), m.real(f64::NEG_INFINITY), otherwise)]
}

#[inline(always)]
pub fn log<M: Machine>(m: M, x: M::Real) -> M::Real {
    m.branch(
        is_positive_and_finite(m, x),
        #[inline(always)]
        || [Factors::of(m, x).log(m)],
        || special_logarithm(m, x),
    )[0]
}

#[inline(always)]
pub fn log10<M: Machine>(m: M, x: M::Real) -> M::Real {
    m.branch(
        is_positive_and_finite(m, x),
        #[inline(always)]
        || {
            let [large, small] = product(m, Factors::of(m, x).log_as_pair(m), [m.real(LOG10_E[0]), m.real(LOG10_E[1])]);
            [large + small]
        },
        || special_logarithm(m, x),
    )[0]
}

#[inline(always)]
pub fn pow<M: Machine>(m: M, x: M::Real, y: M::Real) -> M::Real {
    m.branch(
        m.equal(y, m.real(2.0)),
        || [x * x],
        #[inline(always)]
        || {
            m.branch(
                m.equal(y, m.real(0.5)) & m.less(m.real(0.0), x),
                || [m.sqrt(x)],
                #[inline(always)]
                || general_pow(m, x, y),
            )
        },
    )[0]
}

#[inline(always)]
fn general_pow<M: Machine>(m: M, x: M::Real, y: M::Real) -> [M::Real; 1] {
    let (base, zero) = (m.abs(x), m.real(0.0));
    let is_ordinary = is_positive_and_finite(m, base);
    let [size] = m.branch(
        is_ordinary,
        #[inline(always)]
        || {
            let [logarithm, logarithm_small] = Factors::of(m, base).log_as_pair(m);
            let [large, error] = exact_product(m, logarithm, y);
            [exp_of_pair(m, [large, m.fma(logarithm_small, y, error)])]
        },
        || [m.select(m.equal(base, zero) ^ m.less(y, zero), zero, m.real(f64::INFINITY))],
    );
    let special = || {
        let (nan, is_integer) = (m.real(f64::NAN), |value| m.equal(m.floor(value), value));
        let is_odd = is_integer(y) & !is_integer(y * m.real(0.5));
        let signed = m.select(is_ordinary & !is_integer(y), nan, m.select(is_odd, times_sign(m, size, x), size));
        [m.select(m.equal(y, zero), m.real(1.0), m.select(m.equal(x, x) & m.equal(y, y), signed, nan))]
    };
    m.branch(is_positive_and_finite(m, x) & m.equal(y, y), || [size], special)
}
