//! `sin`, `cos` and `tan`: a reduction to the nearest of `STEPS` angles, and the addition theorem from there.

use std::f64::consts::TAU;

use crate::Machine;
use crate::pair::*;
use crate::tables::{FULL_TURN, SINES, STEP_ANGLE, STEP_BITS, STEPS, TURNS_PER_RADIAN};

/// Below this, [`STEP_ANGLE`] has enough bits for the reduction.
const MODERATE: f64 = (1 << 20) as f64;

/// `steps * 2 pi / STEPS + r`, with what the addition theorem needs of `r`.
struct Angle<M: Machine> {
    steps: M::Word,
    /// `sin r`
    sine: Pair<M>,
    /// `cos r - 1`
    droop: M::Real,
}

/// Cody and Waite's reduction. Gives the steps in the low bits of the first number, and then `r`.
#[inline(always)]
fn reduce_moderate<M: Machine>(m: M, x: M::Real) -> [M::Real; 3] {
    let rounded = m.fma(x, m.real(STEPS as f64 / TAU), m.real(ROUNDER));
    let minus_steps = m.real(ROUNDER) - rounded;
    let [second, second_error] = exact_product(m, minus_steps, m.real(STEP_ANGLE[1]));
    // So many leading bits cancel that the first difference is exact.
    let [r, error] = exact_sum(m, m.fma(minus_steps, m.real(STEP_ANGLE[0]), x), second);
    [rounded, r, error + m.fma(minus_steps, m.real(STEP_ANGLE[2]), second_error)]
}

/// Payne and Hanek's reduction: only the bits of `1 / 2 pi` that give a fraction of a turn are multiplied.
fn reduce_huge<M: Machine>(m: M, x: M::Real) -> [M::Real; 3] {
    let mantissa = (m.bits(x) & m.word((1 << FRACTION_BITS) - 1)) | m.word(1 << FRACTION_BITS);
    // The table starts a word before the binary point.
    let position = ((m.bits(x) >> FRACTION_BITS) & m.word(0x7ff)) - m.word(BIAS + FRACTION_BITS as u64 - 64);
    let words: [_; 4] = m.look_up(&TURNS_PER_RADIAN, position >> 6);
    let [a, b, c] = [0, 1, 2].map(|index| m.funnel(words[index], words[index + 1], position & m.word(63)));
    // Half a step is added to round, and taken off again below.
    let upper = mantissa * a + m.multiply_high(mantissa, b) + m.word(1 << (63 - STEP_BITS));
    let (within_step, lower, half_word) = (upper & m.word(u64::MAX >> STEP_BITS), mantissa * b, m.word(0xffff_ffff));
    let pieces = [
        (within_step >> 32, 32),
        (within_step & half_word, 64),
        (lower >> 32, 96),
        (lower & half_word, 128),
        (m.multiply_high(mantissa, c), 128),
    ];
    // The small part starts as zero, or as NaN if there is no angle.
    let turns =
        pieces.into_iter().fold([m.real(-0.5 / STEPS as f64), x * m.real(0.0)], |[sum, small], (piece, place)| {
            let weight = f64::from_bits((BIAS - place) << FRACTION_BITS);
            let [sum, error] = exact_sum(m, sum, m.convert(piece) * m.real(weight));
            [sum, small + error]
        });
    let [r, r_small] = product(m, turns, FULL_TURN.map(|part| m.real(part)));
    let [r, r_small] = exact_sum(m, r, r_small);
    [m.convert(upper >> (64 - STEP_BITS)) + m.real(ROUNDER), r, r_small]
}

impl<M: Machine> Angle<M> {
    /// The angle `|x|`.
    #[inline(always)]
    fn new(m: M, x: M::Real) -> Self {
        let x = m.abs(x);
        let [rounded, r, r_small] = m.branch(
            m.less(x, m.real(MODERATE)),
            #[inline(always)]
            || reduce_moderate(m, x),
            || reduce_huge(m, x),
        );
        let square = r * r;
        let bend = polynomial(m, square, [[-1.0 / 6.0, 1.0 / 120.0], [-1.0 / 5040.0, 1.0 / 362_880.0]]);
        let droop = polynomial(m, square, [[-1.0 / 2.0, 1.0 / 24.0], [-1.0 / 720.0, 1.0 / 40_320.0]]);
        Self { steps: m.bits(rounded), sine: [r, m.fma(r * square, bend, r_small)], droop: square * droop }
    }

    /// The sine, this many quarter turns further on.
    #[inline(always)]
    fn sine(&self, m: M, quarters: u64) -> Pair<M> {
        let step = |quarters: u64| (self.steps + m.word(quarters * STEPS as u64 / 4)) & m.word(STEPS as u64 - 1);
        let ([sine, sine_small], [cosine, cosine_small]) =
            (row(m, &SINES, step(quarters)), row(m, &SINES, step(quarters + 1)));
        let [r, r_small] = self.sine;
        // The sum is within a factor of two of a sine that is not zero, so their difference is exact.
        let sum = m.fma(cosine, r, sine);
        let error = m.fma(cosine, r, sine - sum);
        let small = m.fma(sine, self.droop, m.fma(cosine, r_small, m.fma(cosine_small, r, sine_small)));
        ordered_sum(m, sum, error + small)
    }
}

#[inline(always)]
pub fn sin<M: Machine>(m: M, x: M::Real) -> M::Real {
    times_sign(m, Angle::new(m, x).sine(m, 0)[0], x)
}

#[inline(always)]
pub fn cos<M: Machine>(m: M, x: M::Real) -> M::Real {
    Angle::new(m, x).sine(m, 1)[0]
}

#[inline(always)]
pub fn tan<M: Machine>(m: M, x: M::Real) -> M::Real {
    let angle = Angle::new(m, x);
    let (sine, cosine) = (angle.sine(m, 0), angle.sine(m, 1));
    let estimate = sine[0] / cosine[0];
    let remainder = m.fma(m.negate(estimate), cosine[0], sine[0]) + m.fma(m.negate(estimate), cosine[1], sine[1]);
    times_sign(m, estimate + remainder / cosine[0], x)
}
