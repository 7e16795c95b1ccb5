//! Bounds on a method's worst-case execution time, and inlining that lowers them.
//!
//! A bound is in cycles of a [`TimingModel`], not in time on the host. The crate works on class files: it knows no
//! runtime and no JDK release, and meets the VM only as a [`WcetInliner`] and a [`CycleCounter`].
//!
//! The method is that of JOP's analyser and of its optimiser JCopter (Hepp and Schoeberl, ISORC 2012).

mod analysis;
mod average;
mod class_path;
mod expression;
mod jar;
mod jit;
mod measure;
mod model;
mod program;
pub mod report;
mod resolve;
mod rewrite;
mod routines;
mod select;
mod source;

pub use analysis::{Analyser, CacheMode};
pub use jar::write_jar;
pub use jit::WcetInliner;
pub use measure::{CycleCounter, Measurement};
pub use model::{JOP, MethodCache, TableModel, TimingModel};
pub use program::{Library, MethodId, Program};
pub use routines::derive_rows;
pub use select::{KeptCall, Selection, Step, optimise};

/// Why there is no bound: the place, the reason and the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

impl From<Refusal> for String {
    fn from(refusal: Refusal) -> String {
        refusal.0
    }
}

type Bounded<T> = Result<T, Refusal>;
