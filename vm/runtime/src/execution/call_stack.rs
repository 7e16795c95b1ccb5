//! The frames of a whole thread: the current one, or one that is stopped.

use std::ops::ControlFlow;

use crate::continuations::Mount;
use crate::execution::{Anchor, Frame, FrameKind, JavaFrame};
use crate::threads::StoppedWorld;
use crate::{Method, Mutator, Obj, Thread};

impl Mutator {
    /// The frames on the thread's stack, innermost first.
    pub(crate) fn frames(&self) -> impl Iterator<Item = Frame> {
        let anchors = std::iter::once(self.local().anchor).chain(self.local().outer_anchors.iter().rev().copied());
        anchors.flat_map(|anchor| std::iter::successors(anchor.frame(), |frame| frame.caller().frame()))
    }

    /// Visits the frames of the current thread, virtual or not, frozen ones included. A mount that `is_last` ends them.
    #[inline]
    fn each_own_frame<B>(
        &self,
        is_last: impl Fn(&Mount) -> bool,
        mut visit: impl FnMut(&Frame) -> ControlFlow<B>,
    ) -> Option<B> {
        let mut mounts = self.local().mounts.iter().rev();
        let outcome = self.frames().try_for_each(|frame| {
            visit(&frame).map_break(Some)?;
            let Some(mount) = matches!(frame.kind, FrameKind::Mount).then(|| mounts.next()).flatten() else {
                return ControlFlow::Continue(());
            };
            mount.each_frozen(self, &mut visit).map_break(Some)?;
            if mount.is_virtual_thread || is_last(mount) { ControlFlow::Break(None) } else { ControlFlow::Continue(()) }
        });
        outcome.break_value().flatten()
    }

    /// The object in a local of the innermost activation of a method that `is_wanted`.
    ///
    /// # Safety
    /// The local must be a reference that the method goes on to pass to a native method.
    pub unsafe fn local_object(&self, is_wanted: impl Fn(&Method) -> bool, slot: usize) -> Option<Obj<'_>> {
        let read = |frame: &Frame| match frame.activations().any(|activation| is_wanted(activation.method)) {
            true => ControlFlow::Break(frame.local(self, &is_wanted, slot)),
            false => ControlFlow::Continue(()),
        };
        // SAFETY: such a local is live, and so a root.
        unsafe { Obj::from_bits(self.each_own_frame(|_| false, read)??) }
    }

    /// Visits the activations of the current thread, innermost first. Native and hidden ones are included.
    pub fn walk_frames(&self, visit: impl FnMut(JavaFrame) -> ControlFlow<()>) {
        self.walk_scope(None, visit);
    }

    /// The innermost method of the current thread that `accepts`, which is asked once about each activation.
    #[inline]
    pub fn find_method(&self, mut accepts: impl FnMut(&'static Method) -> bool) -> Option<&'static Method> {
        let (mut anchor, mut refused) = (self.local().anchor, 0);
        while let Some(method) = anchor.sole_method() {
            if accepts(method) {
                return Some(method);
            }
            // SAFETY: the frame is live.
            (anchor, refused) = (unsafe { Anchor::caller_of(anchor.base) }, refused + 1);
        }
        let mut frames = 0..;
        self.each_own_frame(
            |_| false,
            |frame| {
                let is_new = frames.next() >= Some(refused);
                let found = is_new.then(|| frame.activations().find(|at| accepts(at.method))).flatten();
                found.map_or(ControlFlow::Continue(()), |at| ControlFlow::Break(at.method))
            },
        )
    }

    /// Like [`Self::walk_frames`], and ends with the continuation that has this scope.
    pub fn walk_scope(&self, scope: Option<Obj<'_>>, mut visit: impl FnMut(JavaFrame) -> ControlFlow<()>) {
        let is_last = |mount: &Mount| mount.has_scope(self, scope);
        self.each_own_frame(is_last, |frame| frame.activations().try_for_each(&mut visit));
    }

    fn virtual_mount(&self) -> Option<&Mount> {
        self.local().mounts.iter().find(|mount| mount.is_virtual_thread)
    }

    fn own_activations(&self) -> Vec<JavaFrame> {
        let mut frames = Vec::new();
        self.walk_frames(|frame| {
            frames.push(frame);
            ControlFlow::Continue(())
        });
        frames
    }
}

impl StoppedWorld {
    /// Visits every frame of every thread.
    pub(crate) fn each_frame(&self, mut visit: impl FnMut(Frame)) {
        self.mutators().for_each(|t| t.frames().for_each(&mut visit));
    }

    /// Makes each thread that was stopped in optimised code read again whatever it had loaded from the heap.
    pub fn discard_loaded_values(&self) {
        self.mutators().filter_map(|t| t.frames().next()).for_each(|frame| frame.deoptimise_on_return());
    }

    /// Whether any thread, or a virtual thread that it carries, is in a method that `is_wanted`.
    pub fn is_running(&self, is_wanted: impl Fn(&Method) -> bool) -> bool {
        self.mutators().any(|t| t.frames().flat_map(|frame| frame.activations()).any(|at| is_wanted(at.method)))
    }

    /// A platform thread's activations, innermost first. None if the thread has ended.
    pub fn frames_of(&self, thread: &'static Thread) -> Vec<JavaFrame> {
        let Some(t) = self.mutator_of(thread) else { return Vec::new() };
        let Some(base) = t.virtual_mount().map(|mount| mount.base) else { return t.own_activations() };
        t.frames().skip_while(|frame| frame.anchor.base != base).flat_map(|frame| frame.activations()).collect()
    }

    /// The activations of the virtual thread that `carrier` is running, if it is past mounting one.
    pub fn carried_frames(&self, carrier: &'static Thread) -> Option<Vec<JavaFrame>> {
        self.mutator_of(carrier).filter(|t| t.virtual_mount().is_some()).map(|t| t.own_activations())
    }
}
