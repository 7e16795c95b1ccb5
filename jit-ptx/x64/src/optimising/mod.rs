//! The back end of the graph compiler.
//!
//! A scheduled graph is lowered to [`lir`], given its [`uses`], allocated by regalloc2, followed by [`places`] to find
//! what each site must report, put in order by [`layout`] and encoded by [`emit`].

mod emit;
mod layout;
mod lir;
mod lower;
mod places;
mod registers;
mod sites;
mod uses;

use cortado_api::abi::Target;
use cortado_api::{Bailout, CompileRequest, CompiledCode, Compiler, Diagnostics, MethodRef, VmView};
use cortado_graph::{Optimiser, Schedule, ir::Graph};

use crate::listing;
use crate::masm::MacroAssembler;

/// Compiles at every level above the baseline, on processors that have AVX2 and its companions.
pub struct GraphCompiler {
    optimiser: Optimiser,
}

impl GraphCompiler {
    pub fn new(optimiser: Optimiser) -> Self {
        Self { optimiser }
    }
}

// SAFETY: the code follows `abi`, the graph has the polls, and `places` reports every copy of each live reference.
unsafe impl Compiler for GraphCompiler {
    fn compile(
        &self,
        vm: &dyn VmView,
        request: CompileRequest,
        diagnostics: &Diagnostics,
    ) -> Result<CompiledCode, Bailout> {
        check_processor()?;
        let optimised = self.optimiser.optimise(vm, request, diagnostics)?;
        let entry = if request.loop_entry.is_some() { Entry::Loop } else { Entry::Call };
        let (code, length) = generate(&optimised.graph, &optimised.schedule, vm.target(), entry)?;
        let code = CompiledCode {
            assumptions: optimised.assumptions,
            constants: optimised.constants,
            bytecode_bytes: optimised.bytecode_bytes,
            ..code
        };
        listing::dump(vm, request, &code, length, diagnostics);
        Ok(code)
    }
}

/// How control reaches the code.
#[derive(Clone, Copy)]
pub(crate) enum Entry<'a> {
    Call,
    /// A running frame jumps in.
    Loop,
    /// The code has no sites, and its parameters and results are in memory. This gives the record to call for a method.
    Kernel(&'a dyn Fn(MethodRef) -> u64),
}

/// The code for a graph, and how many of its bytes are instructions.
pub(crate) fn generate(
    graph: &Graph,
    schedule: &Schedule,
    target: Target,
    entry: Entry,
) -> Result<(CompiledCode, usize), Bailout> {
    let mut masm = MacroAssembler::new(target);
    let mut lir = lower::lower(graph, schedule, entry, &mut masm);
    uses::remove_dead_instructions(&mut lir);
    uses::keep_states_alive(&mut lir);
    let allocation = registers::allocate(&lir)?;
    let placed = places::follow(graph, &lir, &allocation)?;
    emit::emit(masm, lir, &allocation, placed, entry)
}

pub(crate) fn check_processor() -> Result<(), Bailout> {
    macro_rules! require {
        ($($feature:tt)*) => {$(
            if !is_x86_feature_detected!($feature) {
                return Err(Bailout(concat!("the processor lacks ", $feature).into()));
            }
        )*};
    }
    require!("avx2" "bmi1" "bmi2" "fma" "lzcnt" "popcnt");
    Ok(())
}
