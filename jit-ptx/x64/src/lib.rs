//! The x86-64 compilers: a one-pass baseline compiler, and a back end for the graph IR.
//!
//! Both see the VM only through `cortado-api`. The crate knows no runtime, no JDK and no collector.

mod asm;
mod baseline;
mod kernel;
mod listing;
mod masm;
mod optimising;

pub use baseline::BaselineCompiler;
pub use kernel::{KernelFrame, NativeKernel};
pub use optimising::{GraphCompiler, processor_features};
