//! How far down a thread's stack may go.

use std::sync::atomic::Ordering::SeqCst;

use crate::{Mutator, Throws, exceptions};

/// The stack kept below the limit of Java frames, for the runtime, the baseline compiler and native methods.
pub(super) const RESERVED_STACK: usize = 192 * 1024;
/// The part of that which Java code may use while the runtime is dealing with an overflow.
const EMERGENCY_STACK: usize = 64 * 1024;
/// The part that the JDK's locks may use to finish what they have begun.
const CRITICAL_STACK: usize = 16 * 1024;

impl Mutator {
    /// Throws `StackOverflowError` if the caller is past the limit of Java frames.
    #[inline]
    pub(crate) fn check_stack(&mut self) -> Throws<()> {
        let marker = 0u8;
        if self.exhausts_stack_at(&raw const marker as usize) { Err(exceptions::stack_overflow(self)) } else { Ok(()) }
    }

    /// Whether a frame that reaches down to `address` would overflow the stack.
    #[inline]
    pub(crate) fn overflows_at(&self, address: usize) -> bool {
        address <= self.local().stack_floor
    }

    /// Like [`Self::overflows_at`], but a `@ReservedStackAccess` method and its callees may go a little further.
    /// The thread's frames must be fit to be walked.
    #[inline]
    pub(crate) fn exhausts_stack_at(&self, address: usize) -> bool {
        self.overflows_at(address) && (self.overflows_at(address + CRITICAL_STACK) || !self.is_in_critical_section())
    }

    /// Whether a frame that is already running may grow down to `address`, as it does when it is deoptimised.
    pub(crate) fn may_grow_to(&self, address: usize) -> bool {
        !self.overflows_at(address + 2 * CRITICAL_STACK)
    }

    #[cold]
    fn is_in_critical_section(&self) -> bool {
        /// Such methods make only shallow calls.
        const FRAMES: usize = 32;
        self.frames().take(FRAMES).flat_map(|frame| frame.activations()).any(|at| at.method.traits.reserved_stack)
    }

    /// Runs `body` with more stack, so that Java code can run where the stack has just overflowed.
    pub(crate) fn with_emergency_stack<R>(&mut self, body: impl FnOnce(&mut Self) -> R) -> R {
        let floor = self.local().stack_floor;
        let lowered = *self.local().emergency_floor.get_or_insert(floor - EMERGENCY_STACK);
        let move_floor = |t: &Self, to: usize| {
            let from = std::mem::replace(&mut t.local().stack_floor, to);
            _ = t.thread().stack_limit().compare_exchange(from, to, SeqCst, SeqCst);
        };
        move_floor(self, lowered);
        let result = body(self);
        move_floor(self, floor);
        result
    }
}
