//! The plugin traits and everything that crosses them. Knows no runtime, no JDK and no plugin.
//!
//! This crate is an API boundary: the runtime and the plugins both depend on it, and never on each other.

#![deny(clippy::print_stdout, clippy::print_stderr, reason = "they panic on a closed stream")]

pub mod abi;
mod code;
mod collector;
mod compiler;
mod controller;
mod diagnostics;
mod gang;
mod inliner;
pub mod journal;
mod observer;
mod offload;
pub mod profile;
mod stream;
mod view;

pub use code::*;
pub use collector::*;
pub use compiler::*;
pub use controller::*;
pub use cortado_heap::ClassId;
pub use cortado_math::Function as MathFunction;
pub use diagnostics::*;
pub use gang::{Gang, processors};
pub use inliner::*;
pub use observer::*;
pub use offload::*;
pub use stream::Stream;
pub use view::*;
