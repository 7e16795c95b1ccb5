//! Cortado, a Java virtual machine that runs on the class library of an installed JDK.
//!
//! This crate turns options into a wired VM and starts it. [`Jvm`] is the way in:
//!
//! ```no_run
//! let status = cortado::Jvm::new().class_path(["app.jar"]).option("-Xmx1g").run("com.example.Main", ["hello"])?;
//! # Ok::<(), cortado::Error>(())
//! ```
//!
//! The JDK's native libraries look for the VM's functions in the executable, so the `build.rs` of a package that
//! embeds Cortado calls `cortado_build::link()`.
//!
//! A plugin implements a trait of [`api`], or [`graph::Pass`], and is registered with [`Jvm`] under a name.

#![deny(clippy::print_stdout, clippy::print_stderr, reason = "they panic on a closed stream")]

mod cache;
mod calibrate;
mod command;
mod emit_ptx;
mod invocation;
mod jar;
mod jvm;
mod memory;
pub mod options;
mod outputs;
pub mod plugins;
mod stats;
mod wcet;

use std::io;
use std::path::PathBuf;

pub use cache::CacheChoice;
#[doc(hidden)]
pub use command::command;
pub use cortado_gc::references;
pub use cortado_jdk::Program;
pub use jvm::Jvm;
pub use options::Options;
pub use plugins::{Context, PluginError};
pub use {cortado_api as api, cortado_graph as graph, cortado_heap as heap};

/// Why the VM did not start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Usage(#[from] options::UsageError),
    #[error("no program was named")]
    NoProgram,
    #[error(transparent)]
    NoJdk(#[from] cortado_home::Error),
    #[error("--gpu=cuda: {0}")]
    NoGpu(cortado_gpu::Error),
    #[error("{0}")]
    Size(&'static str),
    #[error("Could not reserve enough space for object heap: {0}")]
    Heap(io::Error),
    #[error(transparent)]
    Plugin(#[from] PluginError),
    #[error("{0}: {1}")]
    File(PathBuf, Box<dyn std::error::Error + Send + Sync>),
    #[error("a process can hold only one VM")]
    SecondVm,
    #[error("{0}")]
    Start(String),
}
