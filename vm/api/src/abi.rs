//! What machine code may assume: the calling convention, the stubs, and the layout of threads, frames and classes.
//!
//! # Calling convention
//!
//! One convention serves every engine.
//!
//! - `r15` always holds the [`ThreadState`]. `rbx` holds the callee's [`MethodRef`](crate::MethodRef), whose first
//!   word is its current entry point: a call is `call [rbx]`, or a [`DirectCall`](crate::DirectCall). So compiled
//!   code cannot count on `rbx` when it is entered.
//! - Each argument, the receiver first, is one 64-bit word, whatever its type. The first six go in `rdi`, `rsi`, `rdx`,
//!   `rcx`, `r8` and `r9`. Argument `n >= 6` goes in `ThreadState::arguments[n]`, and the callee reads it before it
//!   calls anything. The result is in `rax`.
//! - Floating-point values travel as their bits. The upper half of a word that holds an `int` or a `float` is
//!   undefined. A callee narrows a `boolean`, `byte`, `char` or `short` result. A reference is a full address.
//! - A call clobbers every register but `rsp`, `rbp` and `r15`. `rsp` is 16-byte aligned before each call, of a stub
//!   too. Every frame begins with `push rbp; mov rbp, rsp`, and holds no address of the stack but that link.
//! - The caller checks the receiver for null, and sees to it that the class of a static callee is initialised.
//!   The callee takes the lock if it is `synchronized`.
//! - A call, or [`Stub::MonitorEnter`], may return on another OS thread: with the frame at another address, and with
//!   another `r15`.
//! - Every call that can collect, throw or walk the stack is a [`Site`](crate::Site).

use std::mem::offset_of;
use std::sync::atomic::AtomicUsize;

use crate::MathFunction;

pub const REGISTER_ARGUMENTS: usize = 6;
/// 255 from a descriptor, and an appendix.
pub const MAX_ARGUMENTS: usize = 256;
/// Compilers refuse a method that needs a larger frame, so that the stack check may follow the frame's set-up.
pub const MAX_COMPILED_FRAME: usize = 16 * 1024;

/// An access of an address below this faults.
pub const NULL_PAGE_BYTES: u32 = 4096;

/// The part of a thread that machine code reaches through `r15`.
#[repr(C)]
pub struct ThreadState {
    /// Code stops when `rsp <= stack_limit`, unsigned. The VM sets all its bits to ask for a safepoint or a sample.
    pub stack_limit: AtomicUsize,
    /// Zeroed memory to allocate from: take `[top, top + size)` if `top + size <= end`, and write the header.
    pub allocation_top: usize,
    pub allocation_end: usize,
    /// One past the newest entry of the lock stack. There is always a readable word below it.
    ///
    /// To lock: if `lock_top < lock_end` and a compare-and-swap takes the lock byte from 0 to `LOCKED`, push the
    /// object. To unlock: if the newest entry is the object and the byte swaps from `LOCKED` to 0, pop. An object
    /// locked again by its owner is pushed with [`REENTERED`] added. Every other case goes to a stub.
    pub lock_top: usize,
    pub lock_end: usize,
    /// The `java.lang.Thread` that `Thread.currentThread()` returns.
    pub current_thread: usize,
    /// The platform thread, which differs from that while it carries a virtual one.
    pub carrier_thread: usize,
    /// What `Thread.scopedValueCache()` returns.
    pub scoped_value_cache: usize,
    /// The arguments of a [`Stub`]. Its result replaces the first.
    pub stub_arguments: [u64; 4],
    pub arguments: [u64; MAX_ARGUMENTS],
}

/// Added to an entry of the lock stack when an older entry holds the same object.
pub const REENTERED: usize = 1;

/// Offsets from `r15`.
pub mod thread {
    use super::*;

    pub const STACK_LIMIT: i32 = offset_of!(ThreadState, stack_limit) as i32;
    pub const ALLOCATION_TOP: i32 = offset_of!(ThreadState, allocation_top) as i32;
    pub const ALLOCATION_END: i32 = offset_of!(ThreadState, allocation_end) as i32;
    pub const LOCK_TOP: i32 = offset_of!(ThreadState, lock_top) as i32;
    pub const LOCK_END: i32 = offset_of!(ThreadState, lock_end) as i32;
    pub const CURRENT_THREAD: i32 = offset_of!(ThreadState, current_thread) as i32;
    pub const CARRIER_THREAD: i32 = offset_of!(ThreadState, carrier_thread) as i32;
    pub const SCOPED_VALUE_CACHE: i32 = offset_of!(ThreadState, scoped_value_cache) as i32;
    pub const STUB_ARGUMENTS: i32 = offset_of!(ThreadState, stub_arguments) as i32;
    pub const ARGUMENTS: i32 = offset_of!(ThreadState, arguments) as i32;
}

/// Offsets from `rbp` in the frame that the interpreter and the baseline compiler share.
///
/// Slots are the locals and then the operand stack, one word each. A `long` or `double` takes two slots, as in the
/// specification, and its value is in the lower-numbered one. `rsp` stays at `rbp - size(slots)`.
pub mod frame {
    /// The method. The runtime fills this in when it moves a baseline frame to the interpreter.
    pub const METHOD: i32 = -8;
    /// The interpreter's position.
    pub const POSITION: i32 = -16;
    /// In a `synchronized` method, zero until the lock is taken and then the locked object. Otherwise unused.
    pub const METHOD_LOCK: i32 = -24;

    #[inline]
    pub const fn slot(index: usize) -> i32 {
        -32 - 8 * index as i32
    }

    /// The size of a frame with `max_locals + max_stack` slots.
    pub const fn size(slots: usize) -> usize {
        (24 + 8 * slots).next_multiple_of(16)
    }

    /// The one word that an optimised frame leaves to the runtime, which keeps a return address there.
    pub const OPTIMISED_RESERVED: i32 = -8;
}

/// How many superclasses a [`Dispatch`] block lists.
pub const DISPLAY_DEPTH: usize = 12;

/// An interface that a class implements. An unused entry has `interface == 0`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct InterfaceEntry {
    pub interface: u32,
    /// Where the class's implementations of the interface's methods start, in bytes from its [`Dispatch`] block.
    pub methods: u32,
}

/// What machine code knows of a class. `Target::class_table` holds a pointer to one for each class index.
///
/// The virtual methods follow, a `MethodRef` each, and then the interface methods.
#[repr(C)]
pub struct Dispatch {
    /// The ids of the class's superclasses and then of itself, `Object` first; zero beyond.
    pub display: [u32; DISPLAY_DEPTH],
    /// The `java.lang.Class`, which never moves.
    pub mirror: usize,
    /// A perfect hash table: the class implements `id` exactly if `interfaces[id & interface_mask].interface == id`.
    pub interfaces: *const InterfaceEntry,
    pub interface_mask: u32,
    /// For an array of references, the id of the component class. Otherwise zero.
    pub component: u32,
    /// The runtime's own record of the class.
    pub class: usize,
}

/// Offsets into a [`Dispatch`] block.
pub mod dispatch {
    use super::*;

    pub const DISPLAY: i32 = offset_of!(Dispatch, display) as i32;
    pub const MIRROR: i32 = offset_of!(Dispatch, mirror) as i32;
    pub const INTERFACES: i32 = offset_of!(Dispatch, interfaces) as i32;
    pub const INTERFACE_MASK: i32 = offset_of!(Dispatch, interface_mask) as i32;
    pub const COMPONENT: i32 = offset_of!(Dispatch, component) as i32;
    pub const VIRTUAL_METHODS: i32 = size_of::<Dispatch>() as i32;
}

/// The runtime's entry points, called as `call [Target::stub(stub)]`.
///
/// Unless it says otherwise, a stub takes its arguments and leaves its result in `ThreadState::stub_arguments`,
/// keeps every general register and the low 64 bits of every vector register, clobbers the flags, and is a site at
/// which objects may move, an exception may be thrown and the frame may be deoptimised. The upper half of an `int`
/// argument or class id is ignored. A class is given by its id.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[repr(u8)]
pub enum Stub {
    /// The check on entry found `rsp <= stack_limit`. The arguments are in the frame or the site's state and no lock
    /// has been taken. On overflow the runtime pops the frame and throws in the caller, whatever the site says.
    EntryCheck,
    /// A check at a back edge or before a return found `rsp <= stack_limit`. Never throws.
    Poll,
    /// `(class) -> object`. Initialises nothing.
    NewInstance,
    /// `(array class, length) -> array`. Throws for a negative length.
    NewArray,
    /// `(array class, dimensions) -> array`, with the lengths in `ThreadState::arguments`.
    NewMultiArray,
    /// `(object)`, not null. The site's state is the one with the lock held. Never throws.
    MonitorEnter,
    /// `(object)`, not null. Throws if the thread does not hold the lock; deoptimises only to do so.
    MonitorExit,
    /// `(class)`. Returns once the class is initialised, or at once if this thread is initialising it.
    InitialiseClass,
    /// `(class, other) -> 0 or 1`: whether `class` is `other` or a subtype of it. Not a site.
    IsSubtype,
    /// Copies `rdx` bytes from `rsi` to `rdi`, which may overlap, and splits no aligned element. Overwrites those
    /// three, `rax`, `r11` and `xmm12` to `xmm15`. Not a site.
    Copy,
    /// `(ImplicitException, a, b) -> exception`, with the site's stack trace.
    NewException,
    /// Throws the exception in `rax`, which is not null, and keeps no register. Called, it throws at its site.
    /// Jumped to after `leave`, it throws in the caller.
    Throw,
    /// Continues this frame in the interpreter, and never returns. A baseline frame executes the site's instruction
    /// there: this is how baseline code resolves constants and raises exceptions. An optimised frame is deoptimised.
    Interpret,
    /// Baseline code counted its profile's `COUNTDOWN` to zero at a loop header. The runtime may replace the frame.
    HotLoop,
    /// Baseline code counted a loop's own countdown to zero at its header. The frame's locals may change.
    Offload,
    /// Baseline code counted its profile's `COUNTDOWN` to zero on entry, in the state of [`Stub::EntryCheck`].
    HotMethod,
}

impl Stub {
    pub const COUNT: usize = Self::HotMethod as usize + 1;
}

/// The first argument of [`Stub::NewException`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[repr(u8)]
pub enum ImplicitException {
    NullPointer,
    /// `(index, length)`
    ArrayIndex,
    DivisionByZero,
    /// `(class of the object, target class)`
    ClassCast,
    /// `(class of the value)`
    ArrayStore,
}

impl ImplicitException {
    pub const ALL: [Self; 5] =
        [Self::NullPointer, Self::ArrayIndex, Self::DivisionByZero, Self::ClassCast, Self::ArrayStore];
}

/// The addresses and choices of one running VM that code is compiled for. Each `u32` is an address below 2 GB.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub stubs: u32,
    /// An array of pointers to [`Dispatch`] blocks, by class id.
    pub class_table: u32,
    pub reference_shift: u32,
    pub collector: crate::Constraints,
}

impl Target {
    /// The address of the word that holds the stub's address.
    pub fn stub(&self, stub: Stub) -> u32 {
        self.stubs + 8 * stub as u32
    }

    /// The address of the word that holds the address of a function in the C convention. Its call is no site.
    pub fn function(&self, function: MathFunction) -> u32 {
        self.stubs + 8 * (Stub::COUNT as u32 + function as u32)
    }

    /// The words of the stubs, and then those of the functions.
    pub fn stub_table(&self) -> std::ops::Range<u32> {
        self.stubs..self.stubs + 8 * (Stub::COUNT + MathFunction::ALL.len()) as u32
    }
}
