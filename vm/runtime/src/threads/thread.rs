//! The VM's record of a thread.

use std::cell::{Cell, UnsafeCell};
use std::ffi::c_void;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use cortado_api::abi::{MAX_ARGUMENTS, ThreadState};
use cortado_heap::ObjRef;
use parking_lot::Mutex;

use crate::continuations::{Mount, Surveyed};
use crate::execution::{Anchor, LeafCall, Transfer};
use crate::objects::{HandleStack, RootCell};
use crate::threads::stack::RESERVED_STACK;
use crate::threads::{Parker, os, safepoint};
use crate::{Handle, Loader, Mutator, Obj, vm};

/// A thread, as `r15` and other threads see it. Records are reused but never freed, so a late wake-up is harmless.
#[repr(C)]
pub struct Thread {
    pub(crate) state: UnsafeCell<ThreadState>,
    pub(crate) transfer: UnsafeCell<Transfer>,
    /// A `JNIEnv*` points here.
    pub(crate) jni_functions: *const c_void,
    /// False while the thread is in native code or blocked, and so counts as stopped.
    /// Whoever clears it must clear `frames_are_old` first.
    pub(crate) running: AtomicBool,
    /// A collection found no young object in the thread's frames, and the thread has not run since.
    pub(crate) frames_are_old: AtomicBool,
    /// How often it has come back from there the slow way.
    pub(crate) fences: AtomicU32,
    pub(crate) sample_requested: AtomicBool,
    /// Its position among the attached threads, while it is one.
    pub(super) position: AtomicUsize,
    /// It runs no Java code.
    pub(crate) is_compiler: AtomicBool,
    /// For `LockSupport`.
    pub parker: Parker,
    /// For monitors and `Thread.sleep`.
    pub wakeup: Parker,
    pub(crate) local: UnsafeCell<Local>,
}

// SAFETY: the cells are used by the thread itself, and by others only while it is stopped.
unsafe impl Sync for Thread {}
// SAFETY: as above.
unsafe impl Send for Thread {}

/// What only the thread itself and a stopped world touch.
#[derive(Default)]
pub(crate) struct Local {
    pub anchor: Anchor,
    pub leaf: LeafCall,
    /// The anchor to go on from at each call into Java, oldest first.
    pub outer_anchors: Vec<Anchor>,
    pub handles: HandleStack,
    /// How many handles belong to callers of the innermost native method.
    pub handle_floor: usize,
    pub pending: RootCell,
    pub orders: super::orders::Orders,
    /// The continuations that are running, oldest first.
    pub mounts: Vec<Mount>,
    /// Kept for its capacity.
    pub frames_to_freeze: Vec<Surveyed>,
    /// The monitor for which the thread is parked.
    pub awaited: Option<Handle>,
    /// The memory of the lock stack. Its first word is never an entry.
    pub lock_memory: Vec<usize>,
    pub pinned: Vec<ObjRef>,
    /// The classes whose supertypes this thread is loading.
    pub defining: Vec<(*const Loader, Box<str>)>,
    /// The value of `stack_limit` when nothing is asked of the thread.
    pub stack_floor: usize,
    pub emergency_floor: Option<usize>,
    /// The heat at which the interpreter asks for baseline code.
    pub hot_at: u32,
    /// The interpreter reports to an observer.
    pub is_observed: bool,
    pub hash_seed: u32,
    pub buffer_size: usize,
    /// The bytes that it has allocated, and those left in its buffer.
    pub granted: u64,
    /// Set while an `OutOfMemoryError` is being made, when a failed allocation must not collect again.
    pub short_of_memory: bool,
    /// How many more yield points belong to this tick's sample of calls.
    pub calls_to_sample: u32,
    /// Frames or locals on their way to the stack.
    pub staging: Vec<u64>,
}

static SPARE: Mutex<Vec<&'static Thread>> = Mutex::new(Vec::new());

thread_local! {
static CURRENT: Cell<Option<&'static Thread>> = const { Cell::new(None) };
}

impl Thread {
    /// The record of the calling OS thread, if it is attached.
    #[inline]
    pub fn current() -> Option<&'static Thread> {
        CURRENT.get()
    }

    pub(crate) fn is_running(&self) -> bool {
        self.running.load(Relaxed)
    }

    /// A record for a thread that is about to [`attach`](Self::attach).
    pub fn new() -> &'static Thread {
        SPARE.lock().pop().unwrap_or_else(|| {
            Box::leak(Box::new(Thread {
                state: UnsafeCell::new(ThreadState {
                    stack_limit: AtomicUsize::new(0),
                    allocation_top: 0,
                    allocation_end: 0,
                    lock_top: 0,
                    lock_end: 0,
                    current_thread: 0,
                    carrier_thread: 0,
                    scoped_value_cache: 0,
                    stub_arguments: [0; 4],
                    arguments: [0; MAX_ARGUMENTS],
                }),
                transfer: UnsafeCell::default(),
                jni_functions: vm().library.jni_functions(),
                running: AtomicBool::new(false),
                frames_are_old: AtomicBool::new(false),
                fences: AtomicU32::new(0),
                sample_requested: AtomicBool::new(false),
                position: AtomicUsize::new(0),
                is_compiler: AtomicBool::new(false),
                parker: Parker::default(),
                wakeup: Parker::default(),
                local: UnsafeCell::default(),
            }))
        })
    }

    /// Makes the calling OS thread this thread, running. End with [`Mutator::detach`].
    pub fn attach(&'static self) -> Mutator {
        static SEEDS: AtomicUsize = AtomicUsize::new(1);
        // SAFETY: the record belongs to no other thread, and the world cannot see it yet.
        let t = unsafe { Mutator::from_thread(self) };
        *t.local() = Local {
            stack_floor: os::stack_bottom() + RESERVED_STACK,
            hash_seed: (SEEDS.fetch_add(1, SeqCst) as u32).wrapping_mul(0x9E37_79B9) | 1,
            lock_memory: vec![0; 16],
            hot_at: vm().jit.baseline_threshold(),
            is_observed: vm().observer.is_some(),
            ..Local::default()
        };
        t.set_lock_depth(0);
        CURRENT.set(Some(self));
        crate::faults::receive_faults();
        self.stack_limit().store(t.local().stack_floor, SeqCst);
        safepoint::join(self);
        t
    }

    /// Undoes [`Self::attach`].
    pub(super) fn leave(&'static self) {
        safepoint::leave(self);
        CURRENT.set(None);
        self.recycle();
    }

    /// Gives back a record that no thread is attached as.
    pub fn recycle(&'static self) {
        self.is_compiler.store(false, Relaxed);
        SPARE.lock().push(self);
    }

    pub(crate) fn stack_limit(&self) -> &AtomicUsize {
        // SAFETY: the field is atomic, and nothing borrows the whole state mutably.
        unsafe { &(*self.state.get()).stack_limit }
    }

    /// The thread's own `java.lang.Thread`, never a virtual one that it carries. The VM's own threads have none.
    #[inline]
    pub fn object<'t>(&self, _running: &'t Mutator) -> Option<Obj<'t>> {
        // SAFETY: the word is a root, and no collection runs while the mutator is borrowed.
        unsafe { Obj::from_bits((&raw const (*self.state.get()).carrier_thread).read_volatile() as u64) }
    }

    /// The pointer that native methods on this thread receive.
    #[inline]
    pub fn jni_env(&self) -> *mut c_void {
        (&raw const self.jni_functions).cast_mut().cast()
    }

    /// Makes the thread leave any wait, to look at its interrupt status.
    pub fn interrupt(&self) {
        self.wakeup.unpark();
        self.parker.unpark();
    }
}
