//! Threads, and the ways they stop and wait for each other.

mod inspection;
pub mod monitor;
mod mutator;
mod orders;
pub mod os;
mod parker;
mod safepoint;
mod stack;
mod thread;

pub use mutator::{INTERRUPTED, Mutator};
pub use orders::Order;
pub use os::spawn;
pub use parker::Parker;
pub(crate) use safepoint::{CAUTION, STOP_REQUESTED, request_samples, resume_with_care};
pub use safepoint::{StoppedWorld, all_threads};
pub(crate) use thread::Local;
pub use thread::Thread;
