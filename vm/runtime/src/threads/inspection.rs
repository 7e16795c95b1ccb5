//! What monitoring tools may learn of a thread.

use cortado_api::abi::REENTERED;

use crate::execution::{Frame, FrameKind, JavaFrame};
use crate::threads::StoppedWorld;
use crate::{Handle, Mutator, Obj, Thread};

impl Frame {
    /// How many entries of the lock stack belong to each activation, innermost first.
    pub(crate) fn lock_counts(&self) -> Vec<usize> {
        let mut elided: usize = match self.kind {
            FrameKind::Optimised { site, .. } => site.objects.iter().map(|object| object.locks as usize).sum(),
            _ => 0,
        };
        let count = |JavaFrame { method, bci }: JavaFrame| {
            let taken = usize::from(method.is_synchronized()) + method.code().map_or(0, |code| code.monitors_at(bci));
            let absent = taken.min(elided);
            elided -= absent;
            taken - absent
        };
        self.activations().map(count).collect()
    }
}

impl StoppedWorld {
    /// What a thread is waiting to lock, or to be notified through, in a handle of the current thread.
    pub fn awaited_by(&self, t: &Mutator, thread: &'static Thread) -> Option<Handle> {
        self.mutator_of(thread)?.local().awaited.map(|object| t.handle(object.obj(t)))
    }

    /// The monitors that a thread has entered, innermost first, in handles of the current thread. With each is the
    /// position among [`Self::frames_of`] of the activation that entered it, unless native code or a virtual thread did.
    pub fn monitors_of(&self, t: &Mutator, thread: &'static Thread) -> Vec<(Handle, Option<usize>)> {
        let Some(owner) = self.mutator_of(thread).filter(|owner| !owner.locks().is_empty()) else { return Vec::new() };
        let mut counts: Vec<_> = owner.frames().flat_map(|frame| frame.lock_counts()).collect();
        counts.drain(..counts.len().saturating_sub(self.frames_of(thread).len()));
        // From the outside in, since the innermost activation may still be waiting for its lock.
        let mut positions = counts.iter().enumerate().rev().flat_map(|(at, &count)| std::iter::repeat_n(at, count));
        // SAFETY: an entry is an object's address, and its thread is stopped.
        let objects = owner.locks().iter().filter_map(|&entry| unsafe { Obj::from_bits((entry & !REENTERED) as u64) });
        let mut monitors: Vec<_> = objects.map(|object| (t.handle(object), positions.next())).collect();
        monitors.reverse();
        monitors
    }

    pub fn allocated_by(&self, thread: &'static Thread) -> u64 {
        self.mutator_of(thread).map_or(0, |owner| owner.allocated())
    }
}

impl Mutator {
    /// The bytes of the objects that the thread has allocated.
    pub fn allocated(&self) -> u64 {
        self.local().granted - (self.state().allocation_end - self.state().allocation_top) as u64
    }
}
