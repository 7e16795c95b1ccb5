//! The transcendental functions of `java.lang.Math`, written once for every engine. Knows no VM and no processor.
//!
//! Each is generic over a [`Machine`]. [`Native`] computes a result; a compiler's machine writes the instructions that
//! will. Only operations that IEEE 754 defines exactly are used, so the bits are the same. Results are within 1 ulp.

mod circular;
mod exponential;
mod machine;
mod pair;
mod tables;

pub use circular::{cos, sin, tan};
pub use exponential::{exp, log, log10, pow};
pub use machine::{Machine, Native, Table};
