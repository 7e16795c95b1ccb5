//! Compares the functions with an independent library, and with the cases that Java specifies.

use std::f64::consts::{FRAC_PI_2, LN_2, PI};

use cortado_math::Function::{self, *};
use cortado_math::Native;

type Reference = fn(f64) -> f64;

const FUNCTIONS: [(Function, Reference); 6] =
    [(Sin, libm::sin), (Cos, libm::cos), (Tan, libm::tan), (Exp, libm::exp), (Log, libm::log), (Log10, libm::log10)];

/// Also checks that the code for this processor gives the bits of the portable code.
fn of_two(function: Function, x: f64, y: f64) -> f64 {
    let (quick, portable) = (function.native()(x, y), function.apply(Native, x, y));
    assert!(quick.to_bits() == portable.to_bits() || quick.is_nan() && portable.is_nan(), "{function:?}({x:e}, {y:e})");
    quick
}

fn of(function: Function, x: f64) -> f64 {
    of_two(function, x, 0.0)
}

fn pow(x: f64, y: f64) -> f64 {
    of_two(Pow, x, y)
}

fn edges() -> impl Iterator<Item = f64> + Clone {
    let small = [0.0, 5e-324, f64::MIN_POSITIVE, 0.5, 1.0, 2.0, 2.5, 3.0, FRAC_PI_2, PI, 709.7, 709.8, 745.1, 745.2];
    // The first is the double nearest to a multiple of pi / 2.
    let large = [6_381_956_970_095_103.0 * 2_f64.powi(797), 1_048_576.0, 9e15 + 1.0, 1e22, f64::MAX, f64::INFINITY];
    small.into_iter().chain(large).chain([f64::NAN]).flat_map(|x| [x, -x])
}

fn samples(seed: u64) -> impl Iterator<Item = f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..40_000).map(move |index| match index % 5 {
        0 => f64::from_bits(random.u64(..)),
        1 => (random.f64() - 0.5) * 1500.0,
        2 => 1.0 + (random.f64() - 0.5) / f64::from(1 << random.u32(..30)),
        3 => f64::from(random.u32(..2_000_000)) * FRAC_PI_2,
        _ => (random.f64() - 0.5) * 8.0,
    })
}

/// Two results within an ulp of the truth are equal or neighbours. Zeros and infinities must be equal.
fn agree(a: f64, b: f64) -> bool {
    let slack = u64::from(b.is_finite() && b != 0.0);
    a.is_nan() && b.is_nan() || a.to_bits().abs_diff(b.to_bits()) <= slack
}

#[test]
fn functions_of_one_argument_agree_with_libm() {
    for (function, reference) in FUNCTIONS {
        for x in edges().chain(samples(1)) {
            let (ours, theirs) = (of(function, x), reference(x));
            assert!(agree(ours, theirs), "{function:?}({x:e}) is {ours:e}, not {theirs:e}");
        }
    }
}

#[test]
fn pow_agrees_with_libm() {
    let edges = edges().flat_map(|x| edges().map(move |y| (x, y)));
    // libm loses digits once the exponent is above 2^31.
    let nearly_overflowing = samples(4).map(|x| (x.abs(), 700.0 / x.abs().ln())).filter(|(_, y)| y.abs() < 2e9);
    for (x, y) in edges.chain(samples(2).zip(samples(3).skip(2))).chain(nearly_overflowing) {
        // C makes these 1.
        let expected = if x.abs() == 1.0 && !y.is_finite() { f64::NAN } else { libm::pow(x, y) };
        assert!(agree(pow(x, y), expected), "pow({x:e}, {y:e}) is {:e}, not {expected:e}", pow(x, y));
    }
}

#[test]
fn representable_results_are_exact() {
    (0..=22).for_each(|n| assert_eq!(of(Log10, 10_u128.pow(n) as f64), f64::from(n)));
    samples(5).filter(|&x| x > 0.0).for_each(|x| assert_eq!(pow(x, 0.5), x.sqrt()));
    samples(5).filter(|x| !x.is_nan()).for_each(|x| assert_eq!(pow(x, 1.0), x));
    for base in -300_i64..300 {
        for n in (0..53).filter(|&n| base.checked_pow(n).is_some_and(|power| power.unsigned_abs() < 1 << 53)) {
            assert_eq!(pow(base as f64, n.into()), base.pow(n) as f64, "{base} ^ {n}");
        }
    }
}

#[test]
fn functions_are_monotonic_where_the_table_row_changes() {
    let check = |function: Function, middle: f64| {
        let start = (0..50).fold(middle, |x, _| x.next_down());
        assert!(
            std::iter::successors(Some(start), |x| Some(x.next_up())).take(100).map(|x| of(function, x)).is_sorted(),
            "{middle}"
        );
    };
    let halves = |range: std::ops::Range<i32>| range.map(|step| f64::from(step) + 0.5);
    halves(-300..300).for_each(|step| check(Exp, step * LN_2 / 128.0));
    halves(64..256).for_each(|step| check(Log, step / 128.0));
    halves(-32..32).for_each(|step| check(Sin, step * PI / 64.0));
    halves(-32..32).for_each(|step| check(Tan, step * PI / 64.0));
    halves(-64..0).for_each(|step| check(Cos, step * PI / 64.0));
}
