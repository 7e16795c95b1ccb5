//! What the compiler needs from the VM to run a loop's iterations, or a stream's elements, side by side.

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use cortado_classfile::Kind;

use crate::{Assumption, ClassId, MethodInfo, MethodRef, ObjectConstant, VmView};

/// A field of an object, with its value as a word.
#[derive(Clone, Copy, Debug)]
pub struct LiveField<'a> {
    pub name: &'a str,
    pub descriptor: &'a str,
    pub value: u64,
}

/// The heap as a running thread sees it between two safepoints, so that no object moves.
///
/// Objects are full addresses. Every one that is passed in is not null, and came from the caller's own values or from
/// this heap. A primitive is its bits, a narrow one extended to an `int` as a load would.
pub trait LiveHeap {
    fn class_of(&self, object: u64) -> ClassId;
    fn is_subtype(&self, class: ClassId, other: ClassId) -> bool;
    /// The internal name of a class, and its superclass.
    fn describe(&self, class: ClassId) -> (&str, Option<ClassId>);
    /// `None` if the object is no array.
    fn length(&self, object: u64) -> Option<u32>;
    /// A field, an element or, in a mirror, a static field. `None` if the object has no such member.
    fn read(&self, object: u64, offset: u32, kind: Kind) -> Option<u64>;
    /// The instance fields of an object, inherited ones included.
    fn fields(&self, object: u64) -> Vec<LiveField<'_>>;
    /// Where the object of a constant is now.
    fn address_of(&self, constant: ObjectConstant) -> u64;
    /// What a virtual call with this name and descriptor runs on exactly `class`.
    fn find_method(&self, class: ClassId, name: &str, descriptor: &str) -> Option<MethodRef>;
}

/// What a run of all iterations of a kernel gives.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Outcome {
    Nothing,
    /// The bits of each reduction's result; `None` if no iteration gave a term.
    Reduced(Vec<Option<u64>>),
    /// The elements in the order of their iterations, as an array holds them.
    Collected(Vec<u8>),
}

/// Why something cannot run side by side.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{reason}")]
pub struct Refusal {
    pub reason: String,
    /// The answer may change with other values, or once the code has run further.
    pub is_temporary: bool,
}

/// An object that a [`Host`] follows until the call of the plugin ends.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Kept(pub usize);

/// What a kernel was built on: its classes, constants and assumptions.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Lease(pub u64);

/// The running thread that has reached a loop or a stream. No object moves but where a method says that the collector may run.
pub trait Host: LiveHeap {
    /// One view serves the whole call of the plugin. It knows of no offloaded loop.
    fn view(&self) -> &dyn VmView;
    /// `File.java:line` of the loop, or of the program's call of the stream.
    fn place(&self) -> String;
    /// The frame's locals, or the arguments of the stream's terminal operation, as they are now.
    fn values(&self) -> Vec<u64>;
    /// Replaces the frame's locals with what [`Self::values`] has just given, with primitives changed.
    fn set_locals(&mut self, locals: &[u64]);

    fn keep(&mut self, object: u64) -> Kept;
    /// Where a kept object is now.
    fn address(&self, kept: Kept) -> u64;
    /// Runs `body`, which must not touch the heap, and lets the collector run meanwhile.
    fn blocking(&mut self, body: &mut dyn FnMut());
    /// Like [`Self::blocking`], but these objects stay where they are, and `body` may use their primitives.
    fn pinning(&mut self, objects: &[u64], body: &mut dyn FnMut());
    /// Links what [`VmView::request_linking`] was told of, where no program could tell, and says whether there was any.
    /// The collector may run.
    fn link_ahead(&mut self) -> bool;
    /// Set while another thread waits for this one to call [`Self::blocking`].
    fn stop_request(&self) -> &'static AtomicBool;
    /// Keeps every other thread from the heap until the result is dropped, if that takes no wait for the collector.
    /// Nothing that lets the collector run may be called meanwhile.
    fn alone(&self) -> Option<Box<dyn Solitude>>;
    /// How many other threads are running Java code.
    fn busy_threads(&self) -> usize;

    /// Keeps up the constants of a kernel that was built with [`Self::view`], for as long as its lease lasts.
    fn lease(&mut self, assumptions: &[Assumption], constants: &[ObjectConstant]) -> Lease;
    /// Whether the kernel is still right. If so, it stays right until the call of the plugin ends.
    fn renew(&mut self, lease: Lease) -> bool;
    fn end_lease(&mut self, lease: Lease);
    /// Notes that results came from the device, or else from all cores.
    fn record_run(&mut self, on_device: bool);
}

/// A gate that lets no run out.
pub const CLOSED_GATE: u32 = i32::MAX as u32;
/// The gate of a loop of which nothing is known.
pub const FIRST_GATE: u32 = 1 << 17;

/// A test in front of a loop in optimised code. If the counter has at least as far to go as the gate says, the code
/// deoptimises without a trap, and baseline code offers the loop. A distance that is unknown passes any open gate.
#[derive(Clone, Copy, Debug)]
pub struct Gate {
    /// That of a `u32`, below 2 GB.
    pub address: u32,
    /// Otherwise the code may do without the test.
    pub is_needed: bool,
    /// The loop has been offloaded.
    pub has_moved: bool,
}

/// When a [`LoopSite`] wants its next offer.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Interest {
    /// After so many more visits of the header, for which the frame should stay in baseline code.
    Watch {
        after: u32,
    },
    /// After so many visits in baseline code, or once a run passes this gate.
    Offer {
        after: u32,
        gate: u32,
        has_moved: bool,
    },
    /// Not before this time is up.
    Rest(Duration),
    Never,
}

/// One loop, and what has been learnt of it.
pub trait LoopSite: Send {
    /// A frame is at the loop's header. The site may run the next iterations and update the locals to match.
    fn reached(&mut self, host: &mut dyn Host, method: MethodRef) -> Interest;
}

/// What the terminal operation of a stream returns.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Answer {
    Void,
    Value(u64),
    /// An `OptionalInt`, `OptionalLong` or `OptionalDouble`.
    Optional(Kind, Option<u64>),
    /// A new array, with the bytes of its elements.
    Array(Kind, Vec<u8>),
}

/// Runs loops and parallel streams on a GPU or on all cores. What it leaves undone, the program's own code does.
///
/// # Safety
/// Whatever it runs must have exactly the effect that the program's own code would have had.
pub unsafe trait Offloader: Send + Sync {
    /// Every loop is to be offered from its first execution, not just those that samples show to be hot.
    fn is_eager(&self) -> bool;
    /// The loops of a method outside the JDK that may be worth offering, by their headers.
    fn loops(&self, method: &MethodInfo) -> Vec<(u32, Box<dyn LoopSite>)>;
    /// Whether the calls of this method of `java.util.stream` are to be offered.
    fn watches(&self, method: &MethodInfo) -> bool;
    /// Runs the stream on which a watched method has been called, or else leaves it untouched.
    fn run_stream(&self, host: &mut dyn Host, terminal: MethodRef) -> Option<Answer>;
}

/// The other threads are stopped while this lasts.
pub trait Solitude {
    /// Set once one of them wants to go on. It should then end soon.
    fn is_awaited(&self) -> &'static AtomicBool;
}
