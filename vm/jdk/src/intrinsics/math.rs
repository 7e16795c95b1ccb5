//! `Math`. The transcendental functions are those that GPU kernels use too, so that every engine gives the same bits.

use cortado_math::Function;

use crate::prelude::*;

pub fn register(natives: &mut Natives) {
    let square_root = leaf!(|_, x: f64| x.sqrt());
    natives.class("java/lang/StrictMath").leaf("sqrt", square_root);
    natives
        .class("java/lang/Math")
        .leaf("sqrt", square_root)
        .leaf("sin", leaf!(|_, x: f64| Function::Sin.native()(x, x)))
        .leaf("cos", leaf!(|_, x: f64| Function::Cos.native()(x, x)))
        .leaf("tan", leaf!(|_, x: f64| Function::Tan.native()(x, x)))
        .leaf("exp", leaf!(|_, x: f64| Function::Exp.native()(x, x)))
        .leaf("log", leaf!(|_, x: f64| Function::Log.native()(x, x)))
        .leaf("log10", leaf!(|_, x: f64| Function::Log10.native()(x, x)))
        .leaf("pow", leaf!(|_, x: f64, y: f64| Function::Pow.native()(x, y)))
        .leaf("floor", leaf!(|_, x: f64| x.floor()))
        .leaf("ceil", leaf!(|_, x: f64| x.ceil()))
        .leaf("rint", leaf!(|_, x: f64| x.round_ties_even()))
        .leaf("fma(DDD)", leaf!(|_, a: f64, b: f64, c: f64| a.mul_add(b, c)))
        .leaf("fma(FFF)", leaf!(|_, a: f32, b: f32, c: f32| a.mul_add(b, c)));
}
