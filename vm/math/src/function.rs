//! The functions by name, and their code for this processor.

use crate::circular::{cos, sin, tan};
use crate::exponential::{exp, log, log10, pow};
use crate::{Machine, Native};

/// Only [`Function::Pow`] looks at the second argument.
pub type NativeFunction = extern "C" fn(f64, f64) -> f64;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Function {
    Sin,
    Cos,
    Tan,
    Exp,
    Log,
    Log10,
    Pow,
}

impl Function {
    pub const ALL: [Self; 7] = [Self::Sin, Self::Cos, Self::Tan, Self::Exp, Self::Log, Self::Log10, Self::Pow];

    /// The function that a method of `Math` is.
    pub fn named(name: &str) -> Option<Self> {
        let index = ["sin", "cos", "tan", "exp", "log", "log10", "pow"].iter().position(|&known| known == name)?;
        Some(Self::ALL[index])
    }

    #[inline(always)]
    pub fn apply<M: Machine>(self, m: M, x: M::Real, y: M::Real) -> M::Real {
        match self {
            Self::Sin => sin(m, x),
            Self::Cos => cos(m, x),
            Self::Tan => tan(m, x),
            Self::Exp => exp(m, x),
            Self::Log => log(m, x),
            Self::Log10 => log10(m, x),
            Self::Pow => pow(m, x, y),
        }
    }

    /// The quickest code that this processor can run.
    pub fn native(self) -> NativeFunction {
        [native::<0>, native::<1>, native::<2>, native::<3>, native::<4>, native::<5>, native::<6>][self as usize]()
    }
}

/// Without an instruction for it, a fused multiply-add is a slow call that gives the same bits.
fn native<const INDEX: usize>() -> NativeFunction {
    extern "C" fn portable<const INDEX: usize>(x: f64, y: f64) -> f64 {
        Function::ALL[INDEX].apply(Native, x, y)
    }
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("fma") {
        #[target_feature(enable = "fma")]
        extern "C" fn fused<const INDEX: usize>(x: f64, y: f64) -> f64 {
            Function::ALL[INDEX].apply(Native, x, y)
        }
        // SAFETY: the processor has the feature, which is all that makes the function unsafe to call.
        return unsafe { std::mem::transmute::<unsafe extern "C" fn(f64, f64) -> f64, NativeFunction>(fused::<INDEX>) };
    }
    portable::<INDEX>
}
