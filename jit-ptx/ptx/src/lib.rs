//! The PTX back end: turns a kernel's graphs into PTX with Java's semantics, and runs them on a device.
//!
//! It knows no runtime, no bytecode and no driver, and does not decide what is worth offloading.

mod compile;
mod footprint;
mod run;

pub use compile::{DeviceKernel, method_to_ptx};
pub use run::Launcher;

/// Why a kernel gave no result. The heap is as it was, so the program's own code can take over.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Unsupported(String),
    /// It would throw, or do something else that takes the VM. An earlier one may have been stopped before it could.
    #[error("iteration {iteration} needs the CPU")]
    Failed { iteration: u64 },
    #[error("another thread is using the device")]
    Busy,
    #[error(transparent)]
    Device(#[from] cortado_gpu::Error),
}
