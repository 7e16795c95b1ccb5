//! What the compiler needs from the VM to run a loop's iterations, or a stream's elements, side by side.

use cortado_classfile::Kind;

use crate::{ClassId, MethodRef, ObjectConstant};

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
