//! From the builder's graph to a function that a kernel may be.

use cortado_api::{
    Assumption, Bailout, CompileRequest, Diagnostics, InlineCandidate, InlineDecision, Inliner, Level, MethodRef,
    ObjectConstant, Refusal, TrapReason, VmView,
};

use super::variants::{return_on_failure, watch_alarm};
use super::{Function, never, not_now};
use crate::build::{BuiltGraph, UNKNOWN_CALLEE, build_kernel_method};
use crate::fold::constant_of;
use crate::ir::{COMPRESSION_THRESHOLD, Cell, Graph, Location, NodeId, Op, OpKind, Thoroughness};
use crate::passes::{
    Canonicalise, ConvertBranches, OptimiseLoops, Peel, RemoveAllocations, RemoveChecks, RemoveLoads, Unroll, Vectorise,
};
use crate::{Compilation, Pass, Schedule, method_name, source_line};

const MAX_NODES: usize = 8_000;

struct InlineAll;

impl Inliner for InlineAll {
    fn decide(&self, _: &dyn VmView, call: &InlineCandidate<'_>) -> InlineDecision {
        let is_recursive = call.callers.iter().filter(|&&(caller, _)| caller == call.callee).count() > 1;
        if is_recursive || call.graph_size > MAX_NODES {
            InlineDecision::Call("a kernel cannot hold it")
        } else {
            InlineDecision::Inline("a kernel makes no calls")
        }
    }
}

fn refuse<T>(bailout: Bailout) -> Result<T, Refusal> {
    never(bailout.0)
}

pub(super) fn run(passes: &[&dyn Pass], graph: &mut Graph, vm: &dyn VmView) -> Result<(), Refusal> {
    for pass in passes {
        pass.run(graph, vm).or_else(refuse)?;
        if cfg!(debug_assertions) {
            let blame = |error| never(format!("the pass `{}` broke the graph: {error}", pass.name()));
            graph.verify(Thoroughness::Edges).or_else(blame)?;
        }
    }
    Ok(())
}

pub(super) struct Prepared {
    pub graph: Graph,
    pub method: MethodRef,
    pub assumptions: Vec<Assumption>,
}

/// Builds a graph in `method`, simplifies it short of work on loops, and checks that a kernel may do what it does.
pub(super) fn prepare(
    vm: &dyn VmView,
    method: MethodRef,
    build: impl FnOnce(&Compilation<'_>) -> Result<BuiltGraph, Bailout>,
) -> Result<Prepared, Refusal> {
    let (request, diagnostics) =
        (CompileRequest { method, level: Level::O2, loop_entry: None }, &Diagnostics::default());
    let name = method_name(vm, method);
    let compilation = Compilation { vm, request, inliner: &InlineAll, highest_level: Level::O2, diagnostics, name };
    let BuiltGraph { mut graph, assumptions, .. } = build(&compilation).map_err(|Bailout(reason)| {
        // With other receivers at hand, the call may be known.
        Refusal { is_temporary: reason.ends_with(UNKNOWN_CALLEE), reason }
    })?;
    for node in graph.nodes() {
        if let Op::Deoptimise { trap: Some(trap) } | Op::Guard { trap: Some(trap), .. } = *graph.op(node)
            && trap.reason == TrapReason::Unresolved
        {
            vm.request_linking(trap.method, trap.bci);
        }
    }
    let checks = &RemoveChecks { level: Level::O2 };
    run(&[&Canonicalise, &RemoveLoads, &RemoveAllocations, checks], &mut graph, vm)?;
    // An object that an inner loop makes anew in each turn is removed only once a turn stands in front.
    if graph.nodes_of(OpKind::NewInstance).chain(graph.nodes_of(OpKind::NewArray)).next().is_some() {
        run(&[&Peel, &RemoveAllocations, &RemoveLoads, checks], &mut graph, vm)?;
    }
    if let Some((node, deed)) = graph.nodes().find_map(|node| Some((node, obstacle(&graph, node)?))) {
        let is_temporary = graph.kind(node) == OpKind::InitialiseClass;
        return Err(Refusal { reason: format!("{} {deed}", place_of(&graph, vm, node)), is_temporary });
    }
    if graph.nodes_of(OpKind::Return).next().is_none() {
        return not_now("it throws, or uses something that has not been resolved yet");
    }
    Ok(Prepared { graph, method, assumptions })
}

/// The innermost source line of a node that is outside the JDK.
pub(super) fn place_of(graph: &Graph, vm: &dyn VmView, node: NodeId) -> String {
    let innermost = graph.position_of(node).map(|id| graph.position(id));
    let mut positions = std::iter::successors(innermost, |position| position.caller.map(|id| graph.position(id)));
    let position = positions.find(|position| !vm.method(position.method).is_jdk).or(innermost);
    position.map_or("it".into(), |position| source_line(vm, position.method, position.bci))
}

/// What a node does that a kernel cannot.
fn obstacle(graph: &Graph, node: NodeId) -> Option<&'static str> {
    Some(match *graph.op(node) {
        Op::Store { access, .. } if access.cell == Cell::Compressed => "stores a reference",
        Op::Load { access } | Op::Store { access, .. } => match access.location {
            _ if access.volatile => "accesses a volatile variable",
            Location::Field { .. } | Location::Element | Location::Length => return None,
            Location::Header | Location::Immutable => "asks for a class",
            _ => "accesses raw memory",
        },
        Op::NewInstance { .. } | Op::NewArray { .. } | Op::NewMultiArray { .. } => "allocates an object that escapes",
        Op::MonitorEnter | Op::MonitorExit => "takes a lock",
        Op::InitialiseClass { .. } => "uses a class that is not initialised yet",
        Op::Atomic { .. } | Op::Fence { .. } | Op::Pause | Op::CurrentThread | Op::ThreadState => {
            "deals with other threads"
        }
        Op::Guard { .. } | Op::Divide { .. } | Op::Poll | Op::EntryCheck | Op::KeepAlive => {
            return None;
        }
        ref op if !op.is_fixed() || op.begins_block() || op.ends_block() => return None,
        _ => "does something that takes the VM",
    })
}

pub(super) fn constants_of(graph: &Graph) -> impl Iterator<Item = ObjectConstant> {
    graph.nodes_of(OpKind::Constant).filter_map(|node| constant_of(graph, node))
}

/// What runs a function.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Destination {
    Device,
    /// The parameter that has the address of its alarm, if it needs one.
    Core {
        alarm: Option<usize>,
    },
}

/// Does the work on loops that [`prepare`] leaves, and removes what only a frame of the VM needs.
pub(super) fn optimise(
    graph: &mut Graph,
    vm: &dyn VmView,
    destination: Destination,
    speculates: bool,
) -> Result<(), Refusal> {
    let (loops, checks) = (&OptimiseLoops { speculates, keeps_polls: false }, &RemoveChecks { level: Level::O2 });
    // Unrolling a loop wholly may leave the one around it small enough for the same.
    run(&[&Canonicalise, &RemoveLoads, checks, &ConvertBranches, loops, loops, &RemoveLoads, checks], graph, vm)?;
    if let Destination::Core { alarm: Some(address) } = destination {
        watch_alarm(graph, address);
    }
    let is_for_frames =
        |&node: &NodeId| matches!(graph.kind(node), OpKind::Poll | OpKind::EntryCheck | OpKind::KeepAlive);
    graph.nodes().filter(is_for_frames).collect::<Vec<_>>().into_iter().for_each(|node| graph.remove(node));
    // The driver unrolls for the device.
    if destination != Destination::Device {
        run(&[&Canonicalise, &Vectorise, &Unroll], graph, vm)?;
        return_on_failure(graph);
    }
    run(&[&Canonicalise], graph, vm)
}

impl Function {
    pub(super) fn new(mut graph: Graph) -> Self {
        graph.compress(COMPRESSION_THRESHOLD);
        Self { schedule: Schedule::of(&graph), graph: graph.freeze_permanently() }
    }

    /// A function for a device that fails only where the program would throw.
    pub(super) fn exact(mut graph: Graph, vm: &dyn VmView) -> Result<Self, Refusal> {
        optimise(&mut graph, vm, Destination::Device, false).map(|()| Self::new(graph))
    }

    /// A static method, with its own parameters and result.
    pub fn of_method(vm: &dyn VmView, method: MethodRef) -> Result<Self, Refusal> {
        Self::exact(prepare(vm, method, build_kernel_method)?.graph, vm)
    }
}
