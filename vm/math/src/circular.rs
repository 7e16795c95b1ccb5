//! `sin`, `cos` and `tan`: a reduction to the nearest of `STEPS` angles, and the addition theorem from there.

use std::f64::consts::TAU;

use crate::Machine;
use crate::pair::*;
use crate::tables::{FULL_TURN, SINES, STEP_ANGLE, STEP_BITS, STEPS, TURNS_PER_RADIAN};

/// Below this, the number of steps times a part of [`STEP_ANGLE`] is exact.
const MODERATE: f64 = (1 << 20) as f64;

/// `steps * 2 pi / STEPS + r`, with what the addition theorem needs of `r`.
struct Angle<M: Machine> {
    steps: M::Word,
    /// `sin r`, as a head and the rest.
    sine: Pair<M>,
    /// `cos r - 1`
    droop: M::Real,
}

/// Cody and Waite's reduction. Gives the steps in the low bits of the first number, and then `r`.
#[inline]
fn reduce_moderate<M: Machine>(m: M, x: M::Real) -> [M::Real; 3] {
    let rounded = x * m.real(STEPS as f64 / TAU) + m.real(ROUNDER);
    let minus_steps = m.real(ROUNDER) - rounded;
    let [first, second, third, fourth] = STEP_ANGLE.map(|part| minus_steps * m.real(part));
    let [r, first_error] = exact_sum(m, x + first, second);
    let [r, second_error] = exact_sum(m, r, third);
    let [r, r_small] = exact_sum(m, r, first_error + second_error + fourth);
    [rounded, r, r_small]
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
    #[inline]
    fn new(m: M, x: M::Real) -> Self {
        let x = m.abs(x);
        let [rounded, r, r_small] =
            m.branch(m.less(x, m.real(MODERATE)), || reduce_moderate(m, x), || reduce_huge(m, x));
        let square = r * r;
        let bend = r * square * polynomial(m, square, [-1.0 / 6.0, 1.0 / 120.0, -1.0 / 5040.0, 1.0 / 362_880.0]);
        let droop = square * polynomial(m, square, [-1.0 / 2.0, 1.0 / 24.0, -1.0 / 720.0, 1.0 / 40_320.0]);
        Self { steps: m.bits(rounded), sine: shorten(m, [r, r_small + bend]), droop }
    }

    /// The sine, this many quarter turns further on.
    #[inline]
    fn sine(&self, m: M, quarters: u64) -> Pair<M> {
        let [[sine, sine_tail], [cosine, cosine_tail]] = [quarters, quarters + 1].map(|quarters| {
            row(m, &SINES, (self.steps + m.word(quarters * STEPS as u64 / 4)) & m.word(STEPS as u64 - 1))
        });
        let [r_head, r_tail] = self.sine;
        let [sum, error] = ordered_sum(m, sine, cosine * r_head);
        let small = (sine_tail + cosine_tail * (r_head + r_tail)) + cosine * r_tail + (sine + sine_tail) * self.droop;
        ordered_sum(m, sum, error + small)
    }
}

#[inline]
pub fn sin<M: Machine>(m: M, x: M::Real) -> M::Real {
    times_sign(m, Angle::new(m, x).sine(m, 0)[0], x)
}

#[inline]
pub fn cos<M: Machine>(m: M, x: M::Real) -> M::Real {
    Angle::new(m, x).sine(m, 1)[0]
}

#[inline]
pub fn tan<M: Machine>(m: M, x: M::Real) -> M::Real {
    let angle = Angle::new(m, x);
    let (sine, cosine) = (angle.sine(m, 0), angle.sine(m, 1));
    let estimate = head(m, sine[0] / cosine[0]);
    let [cosine_head, cosine_tail] = shorten(m, cosine);
    let remainder = (sine[0] - estimate * cosine_head) + (sine[1] - estimate * cosine_tail);
    times_sign(m, estimate + remainder / cosine[0], x)
}
