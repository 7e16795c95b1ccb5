//! Cortado, a Java virtual machine that runs on the class library of an installed JDK.
//!
//! This crate turns options into a wired VM and starts it, and does nothing else.
//!
//! ```no_run
//! let options = cortado::Options::parse(["--gc=none", "-jar", "app.jar"])?;
//! cortado::run(options)?;
//! # Ok::<(), cortado::Error>(())
//! ```
//!
//! The JDK's native libraries look for the VM's functions in the executable, so a program that embeds Cortado
//! needs the link arguments in this package's `build.rs`.

mod emit_ptx;
mod memory;
pub mod options;
pub mod plugins;
mod stats;

use std::convert::Infallible;
use std::io;
use std::path::PathBuf;

use cortado_home::Search;
use cortado_jdk::Launch;
pub use cortado_jdk::Program;
pub use options::Options;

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
    #[error("--disable-pass={0} is not valid: expected one of {1}")]
    Pass(String, String),
    #[error("Could not reserve enough space for object heap: {0}")]
    Heap(io::Error),
    #[error("{0}: {1}")]
    File(PathBuf, Box<dyn std::error::Error + Send + Sync>),
}

/// Runs the program, and ends the process with its exit status. Call it on the main thread.
pub fn run(options: Options) -> Result<Infallible, Error> {
    let program = options.inspected.clone().or(options.program.clone()).ok_or(Error::NoProgram)?;
    let jdk = Search::new(options.jdk.clone()).find()?;
    let gpu = options.gpu();
    let config = options.config(&gpu)?;
    let launch = Launch {
        on_exit: stats::writer(options.stats, gpu)?,
        properties: options.properties,
        vm_arguments: options.vm_arguments,
        assertions: options.assertions,
        system_assertions: options.system_assertions,
        boot_class_path: options.boot_class_path,
        max_direct_memory: options.sizes.direct_memory.map(|bytes| bytes as u64),
        show_version: options.show_version.map(|stream| stream == options::Stream::Output),
        program,
        inspector: emit_ptx::inspector,
        arguments: options.arguments,
    };
    cortado_jdk::launch(jdk, config, launch)
}
