//! The collectors that run on the CPU, as plugins. They know the VM only as [`cortado_api::Mutators`].

mod accelerator;
mod backlog;
mod claims;
mod compact;
mod evacuate;
mod fixed;
mod full;
mod generational;
mod mark;
mod marker;
mod none;
mod policy;
mod promote;
pub mod references;
mod space;
mod tables;
mod verify;
mod work;
mod young;

pub use accelerator::{Accelerator, Pending, StoppedHeap, Turn};
pub use generational::Generational;
pub use mark::Census;
pub use none::NoCollector;

/// The longest allocation buffer. It is zeroed just before it is used, and should still be in the cache then.
const LARGEST_BUFFER: usize = 64 << 10;

/// The length to give a buffer, where there is room.
fn buffer_length(at_least: usize, preferred: usize) -> usize {
    preferred.min(LARGEST_BUFFER).max(at_least).next_multiple_of(cortado_heap::layout::ALIGNMENT)
}
