//! From the builder's graph to a function that a kernel may be.

use cortado_api::{
    Assumption, Bailout, CompileRequest, Diagnostics, InlineCandidate, InlineDecision, Inliner, Level, MethodRef,
    ObjectConstant, Refusal, VmView,
};

use super::{Function, never, not_now};
use crate::build::{BuiltGraph, build_kernel_method};
use crate::fold::constant_of;
use crate::ir::{COMPRESSION_THRESHOLD, Cell, Graph, Location, NodeId, Op, OpKind, Thoroughness};
use crate::passes::{
    Canonicalise, ConvertBranches, OptimiseLoops, RemoveAllocations, RemoveChecks, RemoveLoads, Unroll,
};
use crate::{Compilation, Pass, Schedule, method_name, source_line};

const MAX_NODES: usize = 20_000;
const TRANSCENDENTAL: [&str; 7] = ["sin", "cos", "tan", "exp", "log", "log10", "pow"];

fn is_transcendental(vm: &dyn VmView, method: MethodRef) -> bool {
    let info = vm.method(method);
    info.is_jdk && info.class_name == "java/lang/Math" && TRANSCENDENTAL.contains(&info.name)
}

struct InlineAll;

impl Inliner for InlineAll {
    fn decide(&self, vm: &dyn VmView, call: &InlineCandidate<'_>) -> InlineDecision {
        let is_recursive = call.callers.iter().filter(|&&(caller, _)| caller == call.callee).count() > 1;
        if is_recursive || call.graph_size > MAX_NODES || is_transcendental(vm, call.callee) {
            InlineDecision::Call("a kernel cannot hold it")
        } else {
            InlineDecision::Inline("a kernel makes no calls")
        }
    }
}

fn refuse<T>(bailout: Bailout) -> Result<T, Refusal> {
    never(bailout.0)
}

fn run(passes: &[&dyn Pass], graph: &mut Graph, vm: &dyn VmView) -> Result<(), Refusal> {
    for pass in passes {
        pass.run(graph, vm).or_else(refuse)?;
        if cfg!(debug_assertions) {
            let blame = |error| never(format!("the pass `{}` broke the graph: {error}", pass.name()));
            graph.verify(Thoroughness::Edges).or_else(blame)?;
        }
    }
    Ok(())
}

/// Builds a graph in `method`, simplifies it short of work on loops, and checks that a kernel may do what it does.
pub(super) fn prepare(
    vm: &dyn VmView,
    method: MethodRef,
    build: impl FnOnce(&Compilation<'_>) -> Result<BuiltGraph, Bailout>,
) -> Result<(Graph, Vec<Assumption>), Refusal> {
    let (request, diagnostics) =
        (CompileRequest { method, level: Level::O2, loop_entry: None }, &Diagnostics::default());
    let name = method_name(vm, method);
    let compilation = Compilation { vm, request, inliner: &InlineAll, highest_level: Level::O2, diagnostics, name };
    let BuiltGraph { mut graph, assumptions, .. } = build(&compilation).or_else(refuse)?;
    let checks = &RemoveChecks { level: Level::O2 };
    run(&[&Canonicalise, &RemoveLoads, &RemoveAllocations, checks, &ConvertBranches], &mut graph, vm)?;
    if let Some((node, deed)) = graph.nodes().find_map(|node| Some((node, obstacle(&graph, vm, node)?))) {
        // Other receivers at hand, or a class that has since been initialised, may make the difference.
        let is_temporary = matches!(graph.op(node), Op::Call { method: None, .. } | Op::InitialiseClass { .. });
        return Err(Refusal { reason: format!("{} {deed}", place_of(&graph, vm, node)), is_temporary });
    }
    if graph.nodes_of(OpKind::Return).next().is_none() {
        return not_now("it throws, or uses something that has not been resolved yet");
    }
    Ok((graph, assumptions))
}

/// The innermost source line of a node that is outside the JDK.
pub(super) fn place_of(graph: &Graph, vm: &dyn VmView, node: NodeId) -> String {
    let innermost = graph.position_of(node).map(|id| graph.position(id));
    let mut positions = std::iter::successors(innermost, |position| position.caller.map(|id| graph.position(id)));
    let position = positions.find(|position| !vm.method(position.method).is_jdk).or(innermost);
    position.map_or("it".into(), |position| source_line(vm, position.method, position.bci))
}

/// What a node does that a kernel cannot.
fn obstacle(graph: &Graph, vm: &dyn VmView, node: NodeId) -> Option<String> {
    let deed = match *graph.op(node) {
        Op::Call { method: Some(method), .. } if is_transcendental(vm, method) => return None,
        Op::Call { method: Some(method), .. } => return Some(format!("calls {}", method_name(vm, method))),
        Op::Call { .. } => "makes a call whose target is unknown",
        Op::NewInstance { .. } | Op::NewArray { .. } | Op::NewMultiArray { .. } => "allocates an object that escapes",
        Op::MonitorEnter | Op::MonitorExit => "takes a lock",
        Op::InitialiseClass { .. } => "uses a class that is not initialised yet",
        Op::Store { access, .. } if access.cell == Cell::Compressed => "stores a reference",
        Op::Load { access } | Op::Store { access, .. } if access.volatile => "accesses a volatile variable",
        Op::Atomic { .. } | Op::Fence { .. } | Op::Pause | Op::CurrentThread => "deals with other threads",
        // The load that selects a method is blamed through its call.
        Op::Load { .. }
            if graph.usages(node).iter().all(|&user| matches!(graph.op(user), Op::Call { method: None, .. })) =>
        {
            return None;
        }
        Op::Load { access } | Op::Store { access, .. } if matches!(access.location, Location::Any) => {
            "accesses raw memory"
        }
        Op::Load { access } if matches!(access.location, Location::Header | Location::Immutable) => {
            return graph.nodes_of(OpKind::Call).next().is_none().then(|| "asks for a class".into());
        }
        _ => return None,
    };
    Some(deed.into())
}

pub(super) fn constants_of(graph: &Graph) -> Vec<ObjectConstant> {
    graph.nodes_of(OpKind::Constant).filter_map(|node| constant_of(graph, node)).collect()
}

fn remove_all(graph: &mut Graph, kind: OpKind) {
    graph.nodes_of(kind).collect::<Vec<_>>().into_iter().for_each(|node| graph.remove(node));
}

impl Function {
    /// A static method, with its own parameters and result.
    pub fn of_method(vm: &dyn VmView, method: MethodRef) -> Result<Self, Refusal> {
        Self::checked(prepare(vm, method, build_kernel_method)?.0, vm)
    }

    pub(super) fn checked(graph: Graph, vm: &dyn VmView) -> Result<Self, Refusal> {
        Self::finish(graph, vm, true)
    }

    /// `None` if the graph can fail other than by a guard or directly after a branch.
    pub(super) fn unchecked(mut graph: Graph, vm: &dyn VmView) -> Option<Self> {
        remove_all(&mut graph, OpKind::Guard);
        for failure in graph.nodes_of(OpKind::Deoptimise).collect::<Vec<_>>() {
            if graph.is_live(failure) {
                let begin = graph.predecessor(failure)?;
                let branch = graph.predecessor(begin).filter(|&branch| graph.kind(branch) == OpKind::If)?;
                graph.resolve_split(branch, usize::from(graph.next(branch) == begin));
            }
        }
        Self::finish(graph, vm, false)
            .ok()
            .filter(|function| function.graph.nodes_of(OpKind::Deoptimise).next().is_none())
    }

    fn finish(mut graph: Graph, vm: &dyn VmView, speculates: bool) -> Result<Self, Refusal> {
        let loops = &OptimiseLoops { speculates, keeps_polls: false };
        // Unrolling a loop wholly may leave the one around it small enough for the same.
        run(&[&Canonicalise, loops, loops, &RemoveLoads, &RemoveChecks { level: Level::O2 }, &Unroll], &mut graph, vm)?;
        [OpKind::Poll, OpKind::EntryCheck, OpKind::KeepAlive].into_iter().for_each(|kind| remove_all(&mut graph, kind));
        run(&[&Canonicalise], &mut graph, vm)?;
        graph.compress(COMPRESSION_THRESHOLD);
        Ok(Self { schedule: Schedule::of(&graph), graph: graph.freeze_permanently() })
    }
}
