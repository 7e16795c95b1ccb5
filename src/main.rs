//! The `cortado` command, which is also `libjvm.so`: see `build.rs`.
//!
//! Rust compiles this crate for an executable, where thread-locals have fixed places that a library cannot have. So
//! all the work is in the library crate.

use std::ffi::{c_int, c_long};

/// The dynamic linker, which a shared object must name for itself if it is to be run.
#[used]
#[unsafe(link_section = ".interp")]
static INTERPRETER: [u8; 28] = *b"/lib64/ld-linux-x86-64.so.2\0";

/// Loading and compiling make many small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

unsafe extern "C" {
    safe fn mi_option_set(option: c_int, value: c_long);
}

/// mimalloc keeps freed pages for a second, which is most of a short run. The compilers free many.
fn return_memory_sooner() {
    const PURGE_DELAY: c_int = 15;
    const MILLISECONDS: c_long = 100;
    mi_option_set(PURGE_DELAY, MILLISECONDS);
}

/// Rust allocates before `main`, so this runs as the file is loaded.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = save_address_space;

/// mimalloc reserves addresses by the gigabyte, and the C library 64 MB for each of many threads. Under `ulimit -v`
/// that would leave none for the heap.
extern "C" fn save_address_space() {
    const ARENA_RESERVE: c_int = 23;
    const KILOBYTES: c_long = 64 << 10;
    if cortado::heap::address_space_limit().is_some() {
        mi_option_set(ARENA_RESERVE, KILOBYTES);
        // SAFETY: `mallopt` has no preconditions.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}

fn main() -> std::process::ExitCode {
    return_memory_sooner();
    cortado::command()
}
