//! The compiler plugin.

use crate::{CompiledCode, Diagnostics, MethodRef, VmView};

/// An engine, slowest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, serde::Serialize, serde::Deserialize)]
#[repr(u8)]
pub enum Level {
    Interpreter,
    /// One pass, the interpreter's frame layout; records profiles.
    Baseline,
    /// The graph compiler; inlines trivial methods only.
    O0,
    /// Adds profile-guided inlining and speculation.
    O1,
    /// Adds escape analysis and loop work.
    O2,
}

impl Level {
    pub const ALL: [Self; 5] = [Self::Interpreter, Self::Baseline, Self::O0, Self::O1, Self::O2];

    pub fn name(self) -> &'static str {
        ["interpreter", "baseline", "o0", "o1", "o2"][self as usize]
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct CompileRequest {
    pub method: MethodRef,
    pub level: Level,
    /// The loop header at which a running frame will enter the code. Its operand stack is empty there.
    /// Never set for baseline code, which can be entered at every loop.
    pub loop_entry: Option<u32>,
}

/// Why a compiler left a method in a lower tier.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Bailout(pub String);

/// Turns a method into machine code. Called from several threads at once.
///
/// # Safety
/// The code must follow [`abi`](crate::abi) and do what the bytecode does, and its tables must be exact.
/// Optimised code must reach a site in bounded time: it checks `stack_limit` on entry, unless it has no other site,
/// and in every loop that could run for long. Code below the highest level also polls before it returns, so that the
/// controller gets samples of it.
pub unsafe trait Compiler: Send + Sync {
    /// # Errors
    /// The VM counts the bailout and does not ask for the method at that level again.
    fn compile(
        &self,
        vm: &dyn VmView,
        request: CompileRequest,
        diagnostics: &Diagnostics,
    ) -> Result<CompiledCode, Bailout>;
}
