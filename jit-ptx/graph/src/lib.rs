//! The optimising compiler up to the back end: the graph IR, its builder, its passes and its scheduler.
//!
//! Knows no target and no runtime: it sees the VM through [`VmView`] alone.

pub mod analysis;
pub mod fold;
pub mod ir;
mod schedule;

use cortado_api::{Assumption, Bailout, CompileRequest, Diagnostics, Inliner, Level, ObjectConstant, VmView};
pub use schedule::{Schedule, ScheduledBlock};

/// A method, ready for a back end.
pub struct Optimised {
    pub graph: ir::Frozen,
    pub schedule: Schedule,
    pub assumptions: Vec<Assumption>,
    /// Every object constant in the graph.
    pub constants: Vec<ObjectConstant>,
    /// Bytes of bytecode compiled, inlined methods included.
    pub bytecode_bytes: usize,
}

pub struct Optimiser {
    pub inliner: Box<dyn Inliner>,
    /// Code below this level polls before it returns.
    pub highest_level: Level,
}

impl Optimiser {
    pub fn new(inliner: Box<dyn Inliner>, highest_level: Level) -> Self {
        Self { inliner, highest_level }
    }

    pub fn optimise(&self, _: &dyn VmView, _: CompileRequest, _: &Diagnostics) -> Result<Optimised, Bailout> {
        Err(Bailout("there is no graph builder".into()))
    }
}
