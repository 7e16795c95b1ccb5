//! The optimising compiler up to the back end: the graph IR, its builder, its passes and its scheduler.
//!
//! Knows no target and no runtime: it sees the VM through [`VmView`] alone.

pub mod analysis;
mod build;
pub mod fold;
mod inliner;
pub mod ir;
pub mod kernel;
pub mod passes;
mod schedule;

use cortado_api::{
    Assumption, Bailout, CompileRequest, Diagnostics, Inliner, Level, MethodRef, ObjectConstant, VmView,
};
pub use inliner::{NoInliner, ProfileInliner};
use ir::{Graph, OpKind, Thoroughness};
pub use passes::Pass;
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
    pub passes: Vec<Box<dyn Pass>>,
    /// Code below this level polls before it returns.
    pub highest_level: Level,
}

/// What stays the same throughout one compilation.
struct Compilation<'a> {
    vm: &'a dyn VmView,
    request: CompileRequest,
    inliner: &'a dyn Inliner,
    highest_level: Level,
    diagnostics: &'a Diagnostics,
    name: String,
}

/// `package.Class.method`
fn method_name(vm: &dyn VmView, method: MethodRef) -> String {
    let info = vm.method(method);
    format!("{}.{}", info.class_name.replace('/', "."), info.name)
}

/// `File.java:line`
fn source_line(vm: &dyn VmView, method: MethodRef, bci: u32) -> String {
    let info = vm.method(method);
    let (file, line) = (info.source_file.unwrap_or("?"), info.code.and_then(|code| code.line_at(bci)));
    line.map_or(file.to_owned(), |line| format!("{file}:{line}"))
}

impl Optimiser {
    /// An optimiser with the standard passes.
    pub fn new(inliner: Box<dyn Inliner>, highest_level: Level) -> Self {
        Self { inliner, passes: passes::standard(), highest_level }
    }

    pub fn optimise(
        &self,
        vm: &dyn VmView,
        request: CompileRequest,
        diagnostics: &Diagnostics,
    ) -> Result<Optimised, Bailout> {
        let (inliner, highest_level, name) = (&*self.inliner, self.highest_level, method_name(vm, request.method));
        let compilation = Compilation { vm, request, inliner, highest_level, diagnostics, name };
        let build::BuiltGraph { mut graph, assumptions, bytecode_bytes } = build::build(&compilation)?;
        compilation.inspect(&graph, 0, "build")?;
        for (step, pass) in (1..).zip(self.passes.iter().filter(|pass| pass.level() <= request.level)) {
            pass.run(&mut graph, vm).map_err(|error| Bailout(format!("{error}, says the pass `{}`", pass.name())))?;
            compilation.inspect(&graph, step, pass.name())?;
        }
        graph.compress(ir::COMPRESSION_THRESHOLD);
        let schedule = Schedule::of(&graph);
        compilation.dump(self.passes.len() + 1, "schedule", "cir", || schedule.to_text(&graph));
        let naming = [OpKind::Constant, OpKind::Box, OpKind::Virtual].into_iter().flat_map(|kind| graph.nodes_of(kind));
        let assumed = assumptions.iter().flat_map(|assumption| assumption.objects());
        let constants = naming.filter_map(|node| graph.op(node).object()).chain(assumed).collect();
        Ok(Optimised { graph: graph.freeze_permanently(), schedule, assumptions, constants, bytecode_bytes })
    }
}

impl Compilation<'_> {
    /// Dumps the graph that a step left, and in debug builds verifies it.
    fn inspect(&self, graph: &Graph, step: usize, step_name: &str) -> Result<(), Bailout> {
        self.dump(step, step_name, "cir", || graph.to_text());
        self.dump(step, step_name, "dot", || graph.to_dot());
        if cfg!(debug_assertions) {
            let blame = |error| Bailout(format!("the pass `{step_name}` broke the graph: {error}"));
            graph.verify(Thoroughness::Edges).map_err(blame)?;
        }
        Ok(())
    }

    fn dump(&self, step: usize, step_name: &str, extension: &str, text: impl FnOnce() -> String) {
        if self.diagnostics.dumps(&self.name) {
            let CompileRequest { method, level, loop_entry } = self.request;
            let (descriptor, entry) = (self.vm.method(method).descriptor, loop_entry.map(|bci| format!("-at{bci}")));
            let (level, entry) = (level.name(), entry.unwrap_or_default());
            let file = format!("{}{descriptor}.{level}{entry}.{step:02}-{step_name}.{extension}", self.name);
            self.diagnostics.dump(&file, &text());
        }
    }
}
