//! The graph IR: its operations, its container and its text form. Knows no bytecode and no pass.

mod control;
mod dot;
mod graph;
mod op;
mod stamp;
mod states;
mod tables;
mod text;
mod vector;
mod verify;
mod watch;
mod whole;
mod words;

pub use graph::*;
pub use op::*;
pub use stamp::*;
pub use states::*;
pub use tables::*;
pub use text::ParseError;
pub use vector::Step;
pub use verify::{Thoroughness, VerifyError};
pub use watch::*;
pub use whole::*;
