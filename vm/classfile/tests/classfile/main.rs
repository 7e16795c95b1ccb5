//! The crate through its public interface, on classes assembled by hand.

mod assembler;
mod corruption;
mod flow;
mod format;
mod messages;
mod text;
mod verifier;
