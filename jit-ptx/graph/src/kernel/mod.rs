//! Loops and parallel streams as kernels: one iteration as a function, for a GPU or for all cores.
//!
//! A kernel is built for one site, with the values at hand. Before each run, a [`Launch`] is planned from the values of
//! that moment. Whatever is refused or fails, the program's own code does as if nothing had been tried.

mod bounds;
mod dependence;
mod function;
mod loops;
mod pipeline;
mod reductions;
mod streams;
mod survey;

use cortado_api::{Assumption, ObjectConstant, Refusal};
pub use loops::{LoopKernel, candidate_loops};
pub use pipeline::{Pipeline, Shape};
pub(crate) use pipeline::{Source, Stage, Terminal};
pub use reductions::combine;
pub use streams::PipelineKernel;

use crate::Schedule;
use crate::ir::{BinaryOp, Cell, Frozen, Type};

/// A graph that runs on no frame of the VM.
///
/// It has no site but these, whose states are empty: `Guard` and `Deoptimise`, which make the iteration fail, and
/// direct `Call`s of `Math`'s transcendental functions, which have no effect. It stores no reference, and has no access
/// that is volatile or of `Location::Any`.
pub struct Function {
    pub graph: Frozen,
    pub schedule: Schedule,
}

/// How two results become one. The order of the operands must be kept.
pub enum Operator {
    Binary(BinaryOp),
    /// Its parameters 0 and 1 are the operands, and the kernel's arguments follow.
    Function(Box<Function>),
}

pub struct Reduction {
    pub ty: Type,
    pub operator: Operator,
}

/// What becomes of the values that the iterations return. An iteration that returns none is left out.
pub enum Output {
    Nothing,
    /// A value for each reduction.
    Reduce(Vec<Reduction>),
    /// One value, for the next element of an array.
    Collect(Cell),
}

pub struct Kernel {
    /// One iteration. Parameter 0 is its number, a `Long` that counts from zero, and the arguments follow.
    pub checked: Function,
    /// The same without guards, for launches that cannot fail. Only the kernel of a loop has it.
    pub unchecked: Option<Function>,
    /// The types of the arguments. A function need not use them all.
    pub arguments: Vec<Type>,
    pub output: Output,
    /// They must still hold at each launch.
    pub assumptions: Vec<Assumption>,
    /// They must be kept for as long as the kernel is.
    pub constants: Vec<ObjectConstant>,
}

/// One run of a kernel, whose iterations are independent. It is valid until the heap changes.
#[derive(Clone, Debug)]
pub struct Launch {
    /// At least one.
    pub count: u64,
    /// A word for each of [`Kernel::arguments`]; a reference is a full address.
    pub arguments: Vec<u64>,
    /// No iteration can fail, whatever it reads, and each comes to an end.
    pub cannot_fail: bool,
    /// An estimate of the operations in one iteration.
    pub work: f64,
    /// Estimates of the bytes in the objects that it reads, and in those that it writes.
    pub bytes_read: u64,
    pub bytes_written: u64,
}

fn never<T>(reason: impl Into<String>) -> Result<T, Refusal> {
    Err(Refusal { reason: reason.into(), is_temporary: false })
}

fn not_now<T>(reason: impl Into<String>) -> Result<T, Refusal> {
    Err(Refusal { reason: reason.into(), is_temporary: true })
}
