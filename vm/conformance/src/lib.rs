//! The conformance kit: checks for the tests of a plugin. Each panics with the rule that the plugin broke.
//! It knows the plugin traits and the heap, and neither the runtime nor any plugin.
//!
//! | Check | For | Runs |
//! |---|---|---|
//! | [`check_collector`] | a collector | random programs on a [`mock`] VM, against a model of the heap |
//! | [`check_controller`] | a controller | a simulated program on a virtual clock |
//! | [`check_command`] | any plugin | a Java program on the author's own binary, against the interpreter |

mod command;
mod controller;
pub mod mock;

pub use command::{Run, check_command};
pub use controller::check_controller;
use cortado_api::{Collector, HeapOptions};

/// Checks that a collector loses nothing, frees what is dead, respects pins and settles every kind of reference.
///
/// It reserves the process's one heap, so a test binary can check one collector, and can start no VM.
pub fn check_collector<C: Collector + 'static>(make: impl Fn(HeapOptions) -> C) {
    for seed in 0..4 {
        mock::program::run(&mut mock::Vm::of(|| make(mock::options(32 << 20))), seed, 1500);
    }
}
