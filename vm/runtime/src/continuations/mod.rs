//! Continuations, which virtual threads are made of: frames that leave the stack for the heap, and come back on any
//! thread.
//!
//! `Continuation.enterSpecial` has a frame of its own, the mount. Yielding freezes every frame above it into a chain of
//! small chunks. Continuing thaws only the innermost chunk, and the next one each time that a frame returns to the
//! mount. So a switch costs the same however deep the stack is.

mod chunk;
mod layout;

use std::ops::ControlFlow;
use std::sync::OnceLock;

pub(crate) use self::chunk::Awaited;
pub(crate) use self::chunk::Surveyed;
use self::chunk::{Chunk, Monitors};
pub(crate) use self::layout::{Layout, Layouts};
use crate::execution::entry::{self, Action};
use crate::execution::{Anchor, Frame, JavaFrame, RawArguments, SharedFrame, Stop, Transfer, throw_action, unwind};
use crate::objects::RootCell;
use crate::threads::monitor;
use crate::{ClassRef, Handle, Method, Mutator, Obj, Thrown, Throws, exceptions, known_fields, vm};

known_fields! { "jdk/internal/vm/Continuation" { TAIL = "tail", SCOPE = "scope", PARENT = "parent" } }

/// Fewer would make a shallow stack several objects, and more would make each switch copy more.
const FRAMES_PER_CHUNK: usize = 8;
/// A thread that has stayed within one chunk is probably in a loop, and will not need its outer frames soon.
const FRAMES_OF_A_LOOP: usize = 4;

/// Why a continuation cannot yield. The numbers are those of `Continuation.pinnedReason`.
#[derive(Clone, Copy)]
pub enum Pinned {
    CriticalSection = 2,
    Native = 3,
    Monitor = 4,
}

/// A continuation that is running on a thread.
pub(crate) struct Mount {
    pub continuation: RootCell,
    pub is_virtual_thread: bool,
    pub base: usize,
    /// How deep the lock stack, and the calls from Rust into Java, were when it was entered.
    lock_depth: usize,
    call_depth: usize,
    /// Calls of `Continuation.pin` that have not been undone.
    pins: u32,
    chunks_thawed: usize,
}

impl Mount {
    fn object<'t>(&self, t: &'t Mutator) -> Obj<'t> {
        self.continuation.get(t).expect("a mount has a continuation")
    }

    pub fn has_scope(&self, t: &Mutator, scope: Option<Obj<'_>>) -> bool {
        self.object(t).object(SCOPE.offset()) == scope
    }

    /// The innermost chunk that has not been thawed.
    #[inline]
    fn tail<'t>(&self, t: &'t Mutator) -> Option<Chunk<'t>> {
        self.object(t).object(TAIL.offset()).map(Chunk)
    }

    /// Visits the frames that have not been thawed, innermost first.
    pub fn each_frozen<B>(&self, t: &Mutator, visit: &mut impl FnMut(&Frame) -> ControlFlow<B>) -> ControlFlow<B> {
        self.tail(t).map_or(ControlFlow::Continue(()), |tail| tail.each_frame(visit))
    }

    #[inline]
    fn pinned(&self, t: &Mutator) -> Option<Pinned> {
        if self.pins > 0 {
            Some(Pinned::CriticalSection)
        } else if t.locks().len() > self.lock_depth && vm().library.monitors_pin() {
            Some(Pinned::Monitor)
        } else {
            (t.local().outer_anchors.len() > self.call_depth).then_some(Pinned::Native)
        }
    }
}

#[inline]
fn innermost(t: &Mutator) -> &Mount {
    t.local().mounts.last().expect("the library yields only in a continuation")
}

/// The entry point of a native method of a boot class, if it is one of those that switch continuations.
pub(crate) fn entry_of(method: &Method) -> Option<usize> {
    match (&*method.class().name, method.name) {
        ("jdk/internal/vm/Continuation", "enterSpecial") => Some(entry::enter_continuation()),
        ("jdk/internal/vm/Continuation", "doYield") => Some(entry::yield_continuation()),
        _ => None,
    }
}

/// Implements `Continuation.enterSpecial`, whose frame is at `base`.
pub(crate) extern "C" fn enter(mut t: Mutator, base: usize, method: &'static Method) -> Action {
    static FIRST_FRAME: OnceLock<&'static Method> = OnceLock::new();
    let arguments = RawArguments::of(&t);
    // SAFETY: the arguments are the continuation and two booleans.
    let continuation = RootCell::holding(unsafe { arguments.object(0) });
    let (is_started, is_virtual_thread) = (arguments.int(1) != 0, arguments.int(2) != 0);
    let (lock_depth, call_depth) = (t.locks().len(), t.local().outer_anchors.len());
    t.local().mounts.push(Mount {
        continuation,
        is_virtual_thread,
        base,
        lock_depth,
        call_depth,
        pins: 0,
        chunks_thawed: 0,
    });
    if is_started {
        return next_step(&mut t);
    }
    let find = || method.class().declared_method("enter", "(Ljdk/internal/vm/Continuation;Z)V");
    Action::call(FIRST_FRAME.get_or_init(|| find().expect("every JDK has it")).as_ref().0 as usize)
}

/// The outermost thawed frame has returned to the mount, or thrown there.
pub(crate) extern "C" fn returned(mut t: Mutator) -> Action {
    next_step(&mut t)
}

#[inline]
fn next_step(t: &mut Mutator) -> Action {
    let (base, room) = (innermost(t).base, innermost(t).tail(t).map(Chunk::stack_bytes));
    if let Some(room) = room.filter(|&room| !t.overflows_at(base.saturating_sub(room))) {
        return Action::thaw(room);
    }
    t.local().mounts.pop();
    // SAFETY: the mount's frame is live.
    t.local().anchor = unsafe { Anchor::caller_of(base) };
    let outcome = if room.is_some() { Err(exceptions::stack_overflow(t)) } else { t.check_pending() };
    outcome.map_or_else(|thrown| throw_action(t, thrown), |()| Action::return_with(0))
}

/// Moves the next chunk to the room that has been made below the mount at `base`, and goes on in its innermost frame.
/// That receives `result`, or the pending exception.
pub(crate) extern "C" fn thaw(mut t: Mutator, base: usize, result: u64) {
    t.local().mounts.last_mut().expect("it has returned to one").chunks_thawed += 1;
    let transfer = t.scoped(|t| {
        let chunk = innermost(t).tail(t).expect("room was made for it");
        innermost(t).object(t).set_object(TAIL.offset(), chunk.parent());
        // SAFETY: the machine code has lowered the stack pointer by the chunk's size.
        let (top, stop) = unsafe { chunk.expand(base - entry::NATIVE_FRAME, base, entry::return_to_mount()) };
        t.local().anchor = top;
        let outcome = match chunk.restore_monitors(t) {
            Some(awaited) => monitor::resume(t, awaited).map(|()| after_monitor(t, top, stop, awaited.object)),
            None => t.check_pending().map(|()| top.return_with(result)),
        };
        outcome.unwrap_or_else(|_| unwind(t))
    });
    t.set_transfer(transfer);
}

/// Where a frame goes on now that it has the monitor for which it was frozen.
fn after_monitor(t: &Mutator, top: Anchor, stop: Stop, object: Handle) -> Transfer {
    match stop {
        Stop::InStub => top.leave_stub(),
        // SAFETY: the frame is an interpreted one, and live.
        Stop::Interpreting => unsafe { SharedFrame::at(top.base) }.after_locking(object.obj(t)),
        // SAFETY: the frame of `Object.wait` is live.
        Stop::InNative | Stop::InCall => unsafe { Anchor::caller_of(top.base) }.return_with(0),
    }
}

/// Implements `Continuation.doYield`, whose frame is at `base`. The caller gets zero when it is continued.
pub(crate) extern "C" fn suspend(mut t: Mutator, base: usize) -> Action {
    if let Some(reason) = innermost(&t).pinned(&t) {
        return Action::return_with(reason as u64);
    }
    // SAFETY: the frame is live.
    t.local().anchor = unsafe { Anchor::caller_of(base) };
    match t.scoped(|t| freeze(t, None).map(|frozen| frozen.commit(t))) {
        Ok(_) => {
            t.set_transfer(leave(&t));
            Action::TRANSFER
        }
        Err(thrown) => throw_action(&mut t, thrown),
    }
}

/// A copy of the innermost continuation's frames. Dropping it lets them run on.
pub(crate) struct Frozen(Handle);

impl Frozen {
    /// Gives the frames and their locks to the continuation. The thread must now leave it, with no safepoint on the
    /// way. It does so as if it were throwing, but with no exception pending.
    #[inline]
    pub fn commit(self, t: &Mutator) -> Thrown {
        innermost(t).object(t).set_object(TAIL.offset(), Some(self.0.obj(t)));
        t.set_lock_depth(innermost(t).lock_depth.min(t.locks().len()));
        exceptions::unmounting()
    }
}

/// Returns from `enterSpecial`, after [`Frozen::commit`].
#[inline]
pub(crate) fn leave(t: &Mutator) -> Transfer {
    let mount = t.local().mounts.pop().expect("a continuation has been frozen");
    // SAFETY: the mount's frame is live.
    unsafe { Anchor::caller_of(mount.base) }.return_with(0)
}

/// Freezes the current virtual thread so that it can wait for a monitor, unless it must wait on its carrier.
pub(crate) fn try_freeze(t: &mut Mutator, awaited: Awaited) -> Option<Frozen> {
    t.local().mounts.last().filter(|mount| mount.is_virtual_thread && mount.pinned(t).is_none())?;
    t.current_thread().filter(|&thread| vm().library.may_unmount_for_monitor(thread))?;
    freeze(t, Some(awaited)).inspect_err(|_| _ = t.take_pending()).ok()
}

#[inline]
fn freeze(t: &mut Mutator, awaited: Option<Awaited>) -> Throws<Frozen> {
    let mut frames = std::mem::take(&mut t.local().frames_to_freeze);
    let frozen = survey(t, &mut frames).and_then(|()| copy_out(t, &frames, awaited));
    frames.clear();
    t.local().frames_to_freeze = frames;
    frozen
}

/// Lists the frames above the mount, innermost first.
#[inline]
fn survey(t: &mut Mutator, frames: &mut Vec<Surveyed>) -> Throws<()> {
    let (mut anchor, end) = (t.local().anchor, innermost(t).base);
    while anchor.base != end {
        let layout = Layout::at(&anchor);
        layout.code.map_or(Ok(()), |code| code.ensure_keeper(t))?;
        frames.push((anchor.base, layout));
        // SAFETY: the frame is live.
        anchor = unsafe { Anchor::caller_of(anchor.base) };
    }
    Ok(())
}

#[inline]
fn copy_out(t: &mut Mutator, frames: &[Surveyed], awaited: Option<Awaited>) -> Throws<Frozen> {
    static CLASS: OnceLock<ClassRef> = OnceLock::new();
    let find = || vm().boot_loader.find("jdk/internal/vm/StackChunk").expect("Continuation initialises it");
    let (class, held) = (*CLASS.get_or_init(find), t.locks().len().saturating_sub(innermost(t).lock_depth));
    let mut parent = innermost(t).tail(t).map(|tail| t.handle(tail.0));
    let most = if innermost(t).chunks_thawed == 1 { FRAMES_OF_A_LOOP } else { FRAMES_PER_CHUNK };
    let (inner, outer) = frames.split_at(frames.len().min(most));
    for frames in outer.chunks(FRAMES_PER_CHUNK).rev() {
        parent = Some(Chunk::fill(t, class, frames, Monitors::NONE, parent)?);
    }
    Chunk::fill(t, class, inner, Monitors { held, awaited }, parent).map(Frozen)
}

/// Implements `Continuation.pin`, and with a negative `change`, `unpin`. False if the count would leave its range.
#[inline]
pub fn change_pins(t: &Mutator, change: i32) -> bool {
    let change = |mount: &mut Mount| mount.pins.checked_add_signed(change).map(|pins| mount.pins = pins).is_some();
    t.local().mounts.last_mut().is_none_or(change)
}

/// What would keep the thread from yielding to `scope`.
pub fn pinned(t: &Mutator, scope: Option<Obj<'_>>) -> Option<Pinned> {
    let mounts = &t.local().mounts;
    let outermost = mounts.iter().rposition(|mount| mount.has_scope(t, scope)).unwrap_or(0);
    mounts[outermost..].iter().rev().find_map(|mount| mount.pinned(t))
}

/// The activations of a continuation that is not running, and of its parents up to that of `scope`, innermost first.
pub fn frames_of(continuation: Obj<'_>, scope: Option<Obj<'_>>) -> Vec<JavaFrame> {
    let mut frames = Vec::new();
    let mut collect = |frame: &Frame| {
        frames.extend(frame.activations());
        ControlFlow::<()>::Continue(())
    };
    let chain = std::iter::successors(Some(continuation), |inner| {
        inner.object(PARENT.offset()).filter(|_| inner.object(SCOPE.offset()) != scope)
    });
    chain.filter_map(|link| link.object(TAIL.offset())).for_each(|tail| _ = Chunk(tail).each_frame(&mut collect));
    frames
}
