//! Stopping every thread.
//!
//! A thread sets `running` and then reads `STOP_REQUESTED`; the stopper sets `STOP_REQUESTED` and then reads `running`.
//! With a fence between the two on each side, at least one of them sees the other.
//!
//! That fence is most of the cost of a short native call. So once a thread has paid for many, the stopper takes over:
//! it has the kernel put every running thread through a fence, and a thread looks only at [`CAUTION`].

use std::sync::Once;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, compiler_fence, fence};
use std::time::Duration;

use cortado_api::Solitude;
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::{Mutator, Thread, stress};

/// Held for the whole of a stop, and only ever waited for by stopped threads.
static STOPPER: Mutex<()> = Mutex::new(());
static THREADS: Mutex<Vec<&'static Thread>> = Mutex::new(Vec::new());
pub(crate) static STOP_REQUESTED: AtomicBool = AtomicBool::new(false);
/// Set when a thread of the program is waiting for a stop to end.
static IS_AWAITED: AtomicBool = AtomicBool::new(false);
/// Set during a stop, and for as long as each thread must fence for itself. It changes only under [`STOPPER`].
pub(crate) static CAUTION: AtomicBool = AtomicBool::new(true);
const FENCES_WORTH_SAVING: u32 = 20_000;
static GATE: (Mutex<()>, Condvar) = (Mutex::new(()), Condvar::new());

#[inline]
pub(super) fn suspend(thread: &Thread) {
    thread.frames_are_old.store(false, Relaxed);
    thread.running.store(false, Release);
}

#[inline]
pub(super) fn resume(thread: &Thread) {
    thread.running.store(true, Relaxed);
    compiler_fence(SeqCst);
    if CAUTION.load(Acquire) {
        resume_with_care(thread);
    }
}

#[inline(never)]
pub(crate) extern "C" fn resume_with_care(thread: &Thread) {
    fence(SeqCst);
    wait_for_restart(thread);
    let fences = thread.fences.load(Relaxed).wrapping_add(1);
    thread.fences.store(fences, Relaxed);
    if fences == FENCES_WORTH_SAVING {
        leave_fences_to_stopper();
    }
}

fn membarrier(command: i32) -> bool {
    // SAFETY: the call takes no memory.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

/// The kernel takes milliseconds to agree, and may refuse. Until it has agreed, threads keep to their own fences.
#[cold]
fn leave_fences_to_stopper() {
    static ASKED: Once = Once::new();
    let ask = || {
        if membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) {
            let _no_stop = STOPPER.lock();
            CAUTION.store(false, SeqCst);
        }
    };
    ASKED.call_once(|| _ = std::thread::Builder::new().name("Cortado fences".into()).spawn(ask));
}

#[inline]
fn wait_for_restart(thread: &Thread) {
    while STOP_REQUESTED.load(SeqCst) {
        suspend(thread);
        IS_AWAITED.fetch_or(!thread.is_compiler.load(Relaxed), Relaxed);
        GATE.1.wait_while(&mut GATE.0.lock(), |()| STOP_REQUESTED.load(SeqCst));
        thread.running.store(true, SeqCst);
    }
}

pub(super) fn join(thread: &'static Thread) {
    let _no_stop = wait_for_stopper();
    let mut threads = THREADS.lock();
    thread.position.store(threads.len(), Relaxed);
    threads.push(thread);
    drop(threads);
    resume(thread);
}

pub(super) fn leave(thread: &'static Thread) {
    suspend(thread);
    let _no_stop = STOPPER.lock();
    let (mut threads, position) = (THREADS.lock(), thread.position.load(Relaxed));
    threads.swap_remove(position);
    threads.get(position).inspect(|moved| moved.position.store(position, Relaxed));
}

/// The attached threads.
pub fn all_threads() -> Vec<&'static Thread> {
    THREADS.lock().clone()
}

/// Asks each thread that is running Java for a sample at its next yield point. Gives their number.
pub(crate) fn request_samples() -> usize {
    let mut asked = 0;
    for thread in THREADS.lock().iter().filter(|it| it.running.load(Relaxed) && !it.is_compiler.load(Relaxed)) {
        asked += 1;
        thread.sample_requested.store(true, SeqCst);
        thread.stack_limit().store(usize::MAX, SeqCst);
    }
    asked
}

/// Proof that every other thread is stopped.
pub struct StoppedWorld {
    threads: Vec<&'static Thread>,
}

impl StoppedWorld {
    /// Every thread, the current one included.
    pub fn threads(&self) -> &[&'static Thread] {
        &self.threads
    }

    /// `None` if the thread has not attached yet, or has ended.
    pub(crate) fn mutator_of(&self, thread: &'static Thread) -> Option<Mutator> {
        let found = self.threads.get(thread.position.load(Relaxed)).filter(|found| std::ptr::eq(**found, thread))?;
        // SAFETY: it is stopped, or is the current one.
        Some(unsafe { Mutator::from_thread(found) })
    }

    /// Each thread, to be read or updated on its behalf.
    pub(crate) fn mutators(&self) -> impl Iterator<Item = Mutator> {
        // SAFETY: each thread is stopped, or is the current one.
        self.threads.iter().map(|thread| unsafe { Mutator::from_thread(thread) })
    }
}

impl Mutator {
    /// Stops here if another thread has asked for that.
    pub fn poll(&mut self) {
        let limit = if stress::stops_at_every_poll() { usize::MAX } else { self.local().stack_floor };
        self.thread().stack_limit().store(limit, SeqCst);
        wait_for_restart(self.thread());
    }

    /// Runs `operation` while every other thread is stopped. It must not stop the world again, nor call Java.
    pub fn stop_the_world<R>(&mut self, operation: impl FnOnce(&mut Self, &StoppedWorld) -> R) -> R {
        let stop = Stop::begin(self.blocking(wait_for_stopper), self.thread());
        operation(self, &stop.world)
    }

    /// Stops every other thread until the result is dropped. Reaches no safepoint, and so fails if another thread is
    /// stopping the world.
    pub(crate) fn try_stop_others(&self) -> Option<Stop> {
        Some(Stop::begin(STOPPER.try_lock()?, self.thread()))
    }
}

fn wait_for_stopper() -> MutexGuard<'static, ()> {
    STOPPER.try_lock().unwrap_or_else(|| {
        IS_AWAITED.store(true, Relaxed);
        STOPPER.lock()
    })
}

pub(crate) struct Stop {
    world: StoppedWorld,
    threads_fence: bool,
    _stopper: MutexGuard<'static, ()>,
}

impl Stop {
    fn begin(stopper: MutexGuard<'static, ()>, current: &Thread) -> Self {
        STOP_REQUESTED.store(true, SeqCst);
        let threads_fence = CAUTION.swap(true, SeqCst);
        assert!(threads_fence || membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED), "the kernel refuses a fence");
        let world = StoppedWorld { threads: all_threads() };
        let others = || world.threads.iter().filter(|thread| !std::ptr::eq(**thread, current));
        for thread in others().filter(|thread| thread.running.load(SeqCst)) {
            thread.stack_limit().store(usize::MAX, SeqCst);
        }
        others().for_each(|thread| wait_until_stopped(thread));
        Stop { world, threads_fence, _stopper: stopper }
    }
}

impl Solitude for Stop {
    fn is_awaited(&self) -> &'static AtomicBool {
        &IS_AWAITED
    }
}

impl Drop for Stop {
    fn drop(&mut self) {
        let gate = GATE.0.lock();
        STOP_REQUESTED.store(false, SeqCst);
        IS_AWAITED.store(false, Relaxed);
        CAUTION.store(self.threads_fence, SeqCst);
        drop(gate);
        GATE.1.notify_all();
    }
}

fn wait_until_stopped(thread: &Thread) {
    for attempt in 0u64.. {
        match attempt {
            _ if !thread.running.load(SeqCst) => return,
            ..200 => std::hint::spin_loop(),
            200..250 => std::thread::yield_now(),
            _ => std::thread::sleep(Duration::from_micros(20)),
        }
    }
}
