//! The constants and tables, worked out by the Rust compiler from series in fixed point.

use crate::Table;

pub const STEP_BITS: usize = 7;
/// Into how many steps a table cuts a doubling, the unit interval or a turn.
pub const STEPS: usize = 1 << STEP_BITS;

/// A number with [`POINT`] bits after the point.
type Fixed = i128;
const POINT: u32 = 120;
const ONE: Fixed = 1 << POINT;
const PI: Fixed = 0x0324_3f6a_8885_a308_d313_198a_2e03_7073;
/// The bits of pi that follow, in units of the last bit of [`PI`].
const PI_REST: f64 = 0x44a4_0938_2229_9f31_u64 as f64 / (1_u128 << 64) as f64;

/// A word of zeros, and then the bits of `1 / 2 pi`.
pub static TURNS_PER_RADIAN: Table = Table {
    name: "turns_per_radian",
    words: &[
        0,
        0x28be_60db_9391_054a,
        0x7f09_d5f4_7d4d_3770,
        0x36d8_a566_4f10_e410,
        0x7f94_58ea_f7ae_f158,
        0x6dc9_1b8e_9093_74b8,
        0x0192_4bba_8274_6487,
        0x3f87_7ac7_2c4a_69cf,
        0xba20_8d7d_4bae_d121,
        0x3a67_1c09_ad17_df90,
        0x4e64_758e_60d4_ce7d,
        0x2721_17e2_ef7e_4a0e,
        0xc7fe_25ff_f781_6603,
        0xfbcb_c462_d682_9b47,
        0xdb4d_9fb3_c9f2_c26d,
        0xd3d1_8fd9_a797_fa8b,
        0x5d49_eeb1_faf9_7c5e,
        0xcf41_ce7d_e294_a4ba,
        0x9afe_d7ec_47e3_5742,
        0x1580_cc11_bf1e_daea,
    ],
};

/// Its first part times any exponent is exact.
pub const LN_2: [f64; 2] = split(ln(2, 1), 42);
pub const LOG10_E: [f64; 2] = split(reciprocal(3 * ln(2, 1) + ln(5, 4)), 52);
pub const FULL_TURN: [f64; 2] = split(2 * PI, 50);

/// `2 pi / STEPS`, as two parts of 53 bits and the rest.
pub const STEP_ANGLE: [f64; 3] = {
    let (first, second, scale) = (cut(PI, 51), cut(PI, 104), 2.0 / STEPS as f64);
    let rest = real(PI - second) + PI_REST / ONE as f64;
    [real(first) * scale, real(second - first) * scale, rest * scale]
};

/// The words of a table with `$rows` rows of doubles.
macro_rules! tabulate {
    ($rows:expr, $columns:expr, $row:ident) => {
        &{
            let (mut words, mut at) = ([0; $rows * $columns], 0);
            while at < words.len() {
                words[at] = $row((at / $columns) as i128)[at % $columns].to_bits();
                at += 1;
            }
            words
        }
    };
}

pub static POWERS: Table = Table { name: "powers_of_two", words: tabulate!(STEPS, 2, power_row) };
pub static SINES: Table = Table { name: "sines", words: tabulate!(STEPS, 2, sine_row) };
pub static LOGARITHMS: Table = Table { name: "logarithms", words: tabulate!(FIRST_LOGARITHM + 1, 3, logarithm_row) };
/// The step nearest to the root of one half.
pub const FIRST_LOGARITHM: usize = 91;

/// `2^(step / STEPS)`
const fn power_row(step: i128) -> [f64; 2] {
    const STEP: Fixed = ln(2, 1) / STEPS as i128;
    let (mut sum, mut term, mut n) = (0, ONE, 1);
    while term != 0 {
        (sum, term, n) = (sum + term, times(term, STEP * step) / n, n + 1);
    }
    split(sum, 52)
}

/// The sine of a step. Zeros and ones are exact.
const fn sine_row(step: i128) -> [f64; 2] {
    const HALF: i128 = STEPS as i128 / 2;
    let from_zero = HALF / 2 - (step % HALF - HALF / 2).abs();
    let x = PI / HALF * from_zero;
    let (mut sum, mut term, mut n) = (0, x, 2);
    while term != 0 {
        (sum, term, n) = (sum + term, -times(times(term, x), x) / (n * (n + 1)), n + 2);
    }
    let size = if from_zero == HALF / 2 { ONE } else { sum };
    split(if step < HALF { size } else { -size }, 53)
}

/// The reciprocal and the logarithm of a step.
const fn logarithm_row(row: i128) -> [f64; 3] {
    let step = FIRST_LOGARITHM as i128 + row;
    let [large, small] = split(ln(step, STEPS as i128), 42);
    [STEPS as f64 / step as f64, large, small]
}

/// `ln(p / q) = 2 artanh((p - q) / (p + q))`
const fn ln(p: i128, q: i128) -> Fixed {
    let (mut sum, mut power, mut n) = (0, ONE / (p + q) * (p - q), 1);
    while power != 0 {
        (sum, power, n) = (sum + power / n, power / (p + q).pow(2) * (p - q).pow(2), n + 2);
    }
    2 * sum
}

const fn times(a: Fixed, b: Fixed) -> Fixed {
    const HALF: u32 = POINT / 2;
    let (a_high, b_high) = (a / (1 << HALF), b / (1 << HALF));
    a_high * b_high + (a_high * (b % (1 << HALF)) + b_high * (a % (1 << HALF))) / (1 << HALF)
}

/// Of a number above one, by long division.
const fn reciprocal(x: Fixed) -> Fixed {
    let (mut quotient, mut rest, mut bit) = (0, ONE, 0);
    while bit < POINT {
        (quotient, rest, bit) = (2 * quotient + 2 * rest / x, 2 * rest % x, bit + 1);
    }
    quotient
}

/// Keeps this many bits after the point.
const fn cut(x: Fixed, bits: u32) -> Fixed {
    x - x % (1 << (POINT - bits))
}

const fn real(x: Fixed) -> f64 {
    x as f64 / ONE as f64
}

const fn split(x: Fixed, bits: u32) -> [f64; 2] {
    [real(cut(x, bits)), real(x - cut(x, bits))]
}
