//! Running Java: the ways in and out of Java frames, the interpreter, and what compiled code calls.

mod call;
mod call_stack;
mod copy;
mod deoptimise;
#[path = "x86_64.rs"]
pub(crate) mod entry;
mod frame;
mod interpreter;
mod leaf;
pub mod linkers;
mod native;
mod stubs;
mod unwind;
mod walk;

pub use call::Value;
pub(crate) use entry::{Registers, Transfer};
pub(crate) use frame::{ReferenceMaps, SharedFrame};
pub(crate) use leaf::LeafCall;
pub use leaf::{Leaf, LeafBody, conjure};
pub use native::RawArguments;
pub(crate) use unwind::{throw_action, unwind};
pub use walk::JavaFrame;
pub(crate) use walk::{Anchor, Frame, FrameKind, Stop};
