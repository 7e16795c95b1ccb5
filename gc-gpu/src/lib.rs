//! Marks the old space on a GPU. It knows the heap through [`cortado_gc::Accelerator`] and the GPU through
//! [`cortado_gpu::Device`], and nothing of the VM. Allocation, young collections and compaction stay with `cortado-gc`.

mod background;
mod cost;
mod marker;
mod mirror;
mod shapes;
mod trace;

pub use marker::{GpuMarker, When};
