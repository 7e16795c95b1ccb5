//! Leaves: quick ways to run a method, with no frame and no safepoint.

use crate::Mutator;
use crate::execution::RawArguments;
use crate::execution::entry::{self, Action};

/// The address of a function that the `leaf` entry point calls.
#[derive(Clone, Copy)]
pub struct Leaf(pub(crate) usize);

/// Gives the result as the calling convention has it, or `None`, having changed nothing, to let the method itself run.
/// It must capture nothing.
pub trait LeafBody: Fn(&Mutator, &RawArguments) -> Option<u64> + Copy {}

impl<F: Fn(&Mutator, &RawArguments) -> Option<u64> + Copy> LeafBody for F {}

impl Leaf {
    pub fn new<F: LeafBody>(_body: F) -> Self {
        Leaf(entry::for_this_processor::<F>())
    }
}

#[inline(always)]
pub(super) fn run<F: LeafBody>(t: Mutator) -> Action {
    conjure::<F>()(&t, RawArguments::of(&t)).map_or(Action::DECLINE, Action::return_with)
}

/// The only value of a closure type that captures nothing. This lets a generic function stand for the closure.
#[inline]
pub fn conjure<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0, "the closure must capture nothing") };
    // SAFETY: the type has no bytes, and the function that asks was instantiated from a value of it.
    unsafe { std::mem::zeroed() }
}
