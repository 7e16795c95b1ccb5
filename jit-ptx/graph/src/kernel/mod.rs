//! Loops and parallel streams as kernels: one iteration as a graph, for a GPU or for all cores.
//!
//! A kernel is built for one site, with the values at hand. Before each run, a [`Launch`] is planned from the values of
//! that moment. Whatever is refused or fails, the program's own code does as if nothing had been tried.

mod bounds;
mod candidates;
mod dependence;
mod function;
mod interpreter;
mod lanes;
mod lifting;
mod loops;
mod pipeline;
mod plan;
mod reductions;
mod steps;
mod streams;
mod survey;
mod variants;

pub(crate) use candidates::plain_test;
pub use candidates::{Candidate, candidate_loops};
use cortado_api::{Assumption, MethodRef, ObjectConstant, Refusal};
pub use loops::LoopKernel;
pub use pipeline::{Pipeline, Shape};
pub(crate) use pipeline::{Source, Stage, Terminal};
pub use plan::{Effort, Extent, Launch};
pub use reductions::combine;
pub use streams::PipelineKernel;
pub use variants::Checks;

use crate::Schedule;
use crate::ir::{BinaryOp, Cell, Frozen, Graph, NodeId, Op, Stamp, Type};

/// A graph that runs on no frame of the VM.
///
/// Its only sites are `Guard` and `Deoptimise`, whose states are empty and which make the iteration fail. It stores no
/// reference, and has no access that is volatile. In the heap it accesses only fields, elements and lengths.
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
    /// They are all kept, in order.
    Collect(Row),
}

/// The cells for the values of one iteration. Each takes the room of the widest.
#[derive(Clone)]
pub struct Row(pub Vec<Cell>);

impl Row {
    pub fn of_types(types: impl IntoIterator<Item = Type>) -> Self {
        let cell = |ty| match ty {
            Type::Long => Cell::I64,
            Type::Float => Cell::F32,
            Type::Double => Cell::F64,
            _ => Cell::I32,
        };
        Self(types.into_iter().map(cell).collect())
    }

    pub fn stride(&self) -> usize {
        self.0.iter().map(|cell| 1 << cell.shift()).max().unwrap_or(0)
    }

    pub fn size(&self) -> usize {
        self.0.len() * self.stride()
    }

    /// The words in one cell of some rows that were made by [`Self::of_types`].
    pub fn column<'a>(&self, rows: &'a [u8], index: usize) -> impl Iterator<Item = u64> + use<'a> {
        let (offset, cell) = (index * self.stride(), self.0[index]);
        rows.chunks_exact(self.size()).map(move |row| match (cell, &row[offset..]) {
            (Cell::I32, &[a, b, c, d, ..]) => i32::from_le_bytes([a, b, c, d]) as u64,
            (Cell::F32, &[a, b, c, d, ..]) => u32::from_le_bytes([a, b, c, d]).into(),
            (_, bytes) => u64::from_le_bytes(*bytes.first_chunk().expect("a row holds its cells")),
        })
    }
}

/// What each iteration of a loop or a stream does.
pub struct Kernel {
    /// One iteration. Parameter 0 is its number, a `Long` that counts from zero, and the arguments follow: the site's
    /// own, the lifted ones, the bits of a lane's number, and two bounds for each length that is left to load.
    graph: Graph,
    /// Has the same graph, with what an inner loop does alike in every turn moved in front of it.
    surveyor: survey::Surveyor,
    lifted: Vec<lifting::Lifted>,
    lanes: Option<lanes::Lanes>,
    /// The method that it was built in.
    method: MethodRef,
    /// Whether the iterations have to be shown independent.
    needs_proof: bool,
    /// The types of the site's own arguments and of the lifted ones.
    pub arguments: Vec<Type>,
    pub output: Output,
    /// They must still hold at each launch.
    pub assumptions: Vec<Assumption>,
    /// They must be kept for as long as the kernel is.
    pub constants: Vec<ObjectConstant>,
}

fn parameter(graph: &mut Graph, index: usize, stamp: Stamp) -> NodeId {
    graph.unique(Op::Parameter { index: index as u32 }, &[], stamp)
}

fn iteration_number(graph: &mut Graph) -> NodeId {
    parameter(graph, 0, Stamp::between(Type::Long, 0, i64::MAX.into()))
}

fn never<T>(reason: impl Into<String>) -> Result<T, Refusal> {
    Err(Refusal { reason: reason.into(), is_temporary: false })
}

fn not_now<T>(reason: impl Into<String>) -> Result<T, Refusal> {
    Err(Refusal { reason: reason.into(), is_temporary: true })
}
