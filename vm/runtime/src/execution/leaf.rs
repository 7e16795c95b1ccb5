//! Leaves: quick ways to run a method, with no frame and no safepoint.

use crate::execution::entry::{self, Action};
use crate::execution::{Anchor, RawArguments, unwind};
use crate::{Method, Mutator, exceptions};

/// The address of a function that the `leaf` entry point calls.
#[derive(Clone, Copy)]
pub struct Leaf(pub(crate) usize);

/// Gives the result as the calling convention has it, or `None`, having changed nothing, to let the method itself run.
/// It must capture nothing. While it touches memory that may be a mapped file it must hold no lock, since a fault there
/// abandons it.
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

/// The leaf that a thread is in, as the machine code notes it for the handler of faults.
#[derive(Clone, Copy, Default)]
pub(crate) struct LeafCall {
    /// The address of the link to its caller. Zero outside a leaf.
    pub base: usize,
    pub method: Option<&'static Method>,
}

/// Throws in the caller of a leaf that has faulted in a mapped file.
pub(super) extern "C" fn abandon(mut t: Mutator, base: usize) {
    t.local().leaf.base = 0;
    // SAFETY: the link to the caller is still there.
    t.local().anchor = unsafe { Anchor::caller_of(base) };
    let thrown = exceptions::failed_access(&mut t);
    unwind::throw_action(&mut t, thrown);
}

/// The only value of a closure type that captures nothing. This lets a generic function stand for the closure.
#[inline]
pub fn conjure<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0, "the closure must capture nothing") };
    // SAFETY: the type has no bytes, and the function that asks was instantiated from a value of it.
    unsafe { std::mem::zeroed() }
}
