//! Devices that run PTX: an NVIDIA GPU through the CUDA driver, or a simulator that executes the same text.
//!
//! This is the only crate that touches the driver. It knows nothing of Java, the heap or the compilers.
//! The VM makes one [`Gpu`], and whoever has work for a device asks that handle for the [`Device`].

pub mod cuda;
mod device;
mod handle;
mod self_test;
pub mod sim;
mod supervised;

pub use device::{Address, Argument, Buffer, Device, Error, Facts, Kernel, Launch, PTX_HEADER, Result, WARP_SIZE};
pub use handle::{Choice, Gpu};
pub use supervised::Traffic;
