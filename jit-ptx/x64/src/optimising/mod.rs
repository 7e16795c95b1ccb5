//! The back end of the graph compiler.
//!
//! A scheduled graph is lowered to [`lir`], given its [`uses`] and its copies for [`loops`], allocated by regalloc2,
//! followed by [`places`] to find what each site must report, put in order by [`layout`] and encoded by [`emit`].

mod dispatch;
mod emit;
mod layout;
mod lir;
mod loops;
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
    may_use_avx512: bool,
}

impl GraphCompiler {
    pub fn new(optimiser: Optimiser) -> Self {
        Self { optimiser, may_use_avx512: true }
    }

    /// Whether vector loops may use AVX-512 where the processor is good at it.
    pub fn allow_avx512(self, may_use_avx512: bool) -> Self {
        Self { may_use_avx512, ..self }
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
        let mut masm = assembler(vm.target(), self.may_use_avx512);
        masm.may_fault = vm.catches_null_accesses();
        masm.list_addresses();
        let may_be_compiled = |method| Some(vm.method(method)).is_some_and(|it| it.code.is_some() && !it.dont_inline);
        let (code, length) = generate(&optimised.graph, &optimised.schedule, masm, entry, &may_be_compiled)?;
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
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Entry {
    Call,
    /// A running frame jumps in.
    Loop,
    /// The code has no sites, and its parameters and results are in memory.
    Kernel,
}

/// The code for a graph, and how many of its bytes are instructions.
pub(crate) fn generate(
    graph: &Graph,
    schedule: &Schedule,
    mut masm: MacroAssembler,
    entry: Entry,
    may_be_compiled: &dyn Fn(MethodRef) -> bool,
) -> Result<(CompiledCode, usize), Bailout> {
    let mut lir = lower::lower(graph, schedule, entry, may_be_compiled, &mut masm);
    uses::remove_dead_instructions(&mut lir);
    loops::isolate_loops(&mut lir);
    uses::keep_states_alive(&mut lir);
    let allocation = registers::allocate(&lir)?;
    let placed = places::follow(graph, &lir, &allocation)?;
    emit::emit(masm, lir, &allocation, placed, entry)
}

pub(crate) fn assembler(target: Target, may_use_avx512: bool) -> MacroAssembler {
    let mut masm = MacroAssembler::new(target);
    if may_use_avx512 && has_fast_avx512() {
        masm.vector_bytes = 64;
    }
    masm
}

/// The processors from before VBMI2 lower their clock when they use 64-byte vectors.
fn has_fast_avx512() -> bool {
    is_x86_feature_detected!("avx512vbmi2")
        && is_x86_feature_detected!("avx512vpopcntdq")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl")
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

/// What compiled code depends on in the processor.
pub fn processor_features() -> [bool; 2] {
    [check_processor().is_ok(), has_fast_avx512()]
}
