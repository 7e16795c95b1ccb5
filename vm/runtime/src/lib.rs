//! Loading and linking, threads, monitors, frames, the interpreter, and the management of compiled code.
//!
//! Names no plugin and knows no JDK release: those arrive through [`Config`] and [`Library`].
//!
//! Java objects move. Whatever can collect takes `&mut` [`Mutator`], and a raw [`Obj`] borrows the mutator, so keeping
//! one across a safepoint does not compile. Keep a [`Handle`] instead. Never hold a Rust lock across a safepoint.

#![deny(clippy::print_stdout, clippy::print_stderr, reason = "they panic on a closed stream")]

mod cache;
pub mod classes;
pub mod continuations;
pub mod exceptions;
pub mod execution;
pub mod faults;
pub mod foreign;
pub mod gc;
pub mod gc_log;
mod jit;
mod library;
pub mod objects;
mod stats;
mod stress;
pub mod threads;
mod vm;

pub use cache::{BootLayer, CachePlace, Recipe, StaticField};
pub use classes::{Class, ClassRef, Field, Loader, Method, Module, Version};
pub use cortado_api::{Cause, HeapUsage};
pub use exceptions::{Thrown, Throws};
pub use execution::{Leaf, Value};
pub use jit::call_sites;
pub use library::*;
pub use objects::{Global, Handle, KnownField, Obj};
pub use stats::{Counter, Stats};
pub use threads::{Mutator, Thread};
pub use vm::{Config, Vm, vm};
