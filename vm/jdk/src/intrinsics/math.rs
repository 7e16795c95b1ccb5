//! `Math`. The transcendental functions come from one library, so that every engine gives the same bits.

use crate::prelude::*;

pub fn register(natives: &mut Natives) {
    let square_root = leaf!(|_, x: f64| x.sqrt());
    natives.class("java/lang/StrictMath").leaf("sqrt", square_root);
    natives
        .class("java/lang/Math")
        .leaf("sqrt", square_root)
        .leaf("sin", leaf!(|_, x: f64| libm::sin(x)))
        .leaf("cos", leaf!(|_, x: f64| libm::cos(x)))
        .leaf("tan", leaf!(|_, x: f64| libm::tan(x)))
        .leaf("exp", leaf!(|_, x: f64| libm::exp(x)))
        .leaf("log", leaf!(|_, x: f64| libm::log(x)))
        .leaf("log10", leaf!(|_, x: f64| libm::log10(x)))
        .leaf("pow", leaf!(|_, x: f64, y: f64| power(x, y)))
        .leaf("floor", leaf!(|_, x: f64| x.floor()))
        .leaf("ceil", leaf!(|_, x: f64| x.ceil()))
        .leaf("rint", leaf!(|_, x: f64| x.round_ties_even()))
        .leaf("fma(DDD)", leaf!(|_, a: f64, b: f64, c: f64| a.mul_add(b, c)))
        .leaf("fma(FFF)", leaf!(|_, a: f32, b: f32, c: f32| a.mul_add(b, c)));
}

fn power(x: f64, y: f64) -> f64 {
    match y {
        2.0 => x * x,
        // C makes these 1.
        _ if x.abs() == 1.0 && !y.is_finite() => f64::NAN,
        _ => libm::pow(x, y),
    }
}
