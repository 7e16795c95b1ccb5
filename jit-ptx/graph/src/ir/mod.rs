//! The graph IR: its operations, its container and its text form. Knows no bytecode and no pass.

mod graph;
mod op;
mod stamp;
mod states;
mod tables;
mod watch;
mod whole;
mod words;

pub use graph::*;
pub use op::*;
pub use stamp::*;
pub use states::*;
pub use tables::*;
pub use watch::*;
pub use whole::*;
