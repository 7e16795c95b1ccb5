//! The transcendental functions of `java.lang.Math`, written once for every engine. Knows no VM.
//!
//! Each is generic over a [`Machine`]. [`Native`] computes a result; a compiler's machine writes the instructions that
//! will. Only operations that IEEE 754 defines exactly are used, so the bits are the same. Results are within 1 ulp.

mod circular;
mod exponential;
mod function;
mod machine;
mod pair;
mod tables;

pub use function::{Function, NativeFunction};
pub use machine::{Machine, Native, Table};
