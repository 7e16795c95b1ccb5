//! The `cortado` command, which is also `libjvm.so`: see `build.rs`.
//!
//! Rust compiles this crate for an executable, where thread-locals have fixed places that a library cannot have. So
//! all the work is in the library crate.

/// The dynamic linker, which a shared object must name for itself if it is to be run.
#[used]
#[unsafe(link_section = ".interp")]
static INTERPRETER: [u8; 28] = *b"/lib64/ld-linux-x86-64.so.2\0";

/// Loading and compiling make many small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cortado::command()
}
