//! Native methods of `java.base` that run inside the VM.
//!
//! libjava has a wrapper for many of them, which would only call back into the VM. Binding them here spares each call
//! two transitions, and lets the descriptor tell the releases apart.

pub mod access_control;
mod array_copy;
mod assertions;
pub mod continuation;
mod foreign;
mod incubating_foreign;
mod loading;
mod object;
pub mod stack_trace;
mod stack_walker;
pub mod system;
pub mod thread;
pub mod unsafe_access;

use crate::prelude::*;

pub fn register(natives: &mut Natives) {
    access_control::register(natives);
    array_copy::register(natives);
    assertions::register(natives);
    continuation::register(natives);
    foreign::register(natives);
    incubating_foreign::register(natives);
    loading::register(natives);
    object::register(natives);
    stack_trace::register(natives);
    stack_walker::register(natives);
    system::register(natives);
    thread::register(natives);
    unsafe_access::register(natives);
}
