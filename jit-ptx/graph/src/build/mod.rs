//! Turns bytecode into a graph by abstract interpretation. It folds, drops redundant checks and inlines as it goes,
//! which is what makes a chain of method handles collapse.

mod budget;
mod calls;
mod control;
mod exceptions;
mod gates;
mod inlining;
mod instructions;
mod intrinsics;
mod kernels;
mod method;
mod objects;
mod path;
mod switches;
mod threading;
mod types;

use std::cell::OnceCell;
use std::rc::Rc;

use budget::Spending;
use cortado_api::profile::Profile;
use cortado_api::{Assumption, Bailout, Level, MethodInfo, MethodRef, TrapReason, VmView};
use cortado_classfile::{Access, Code, Kind, descriptor};
use hashbrown::HashMap;
pub(crate) use kernels::{
    CARRIED, Samples, UNKNOWN_CALLEE, build_iteration, build_kernel_method, build_operator, build_stages,
};
pub(crate) use method::Outline;
use path::Path;

use crate::Compilation;
use crate::analysis::{Facts, Scope};
use crate::ir::{Cell, Graph, Location, NodeId, Op, Position, PositionId, Stamp, Type};

/// A larger graph would take too long to compile, and need too large a frame.
const MAX_NODES: usize = 200_000;

/// Why the current path goes no further.
enum Stop {
    /// It jumped, threw or deoptimised.
    Ended,
    Bailout(String),
}

type Built<T = ()> = Result<T, Stop>;

/// Lets the end of one path pass, so that the next can be built.
fn carry_on<T>(result: Built<T>) -> Built<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Stop::Ended) => Ok(None),
        Err(bailout) => Err(bailout),
    }
}

/// One method being parsed: the one compiled, or an inlined one.
struct Activation<'a> {
    method: MethodRef,
    info: MethodInfo<'a>,
    code: &'a Code,
    outline: Rc<Outline>,
    profile: Option<Profile<'a>>,
    /// How often the method runs for each entry of the compiled code.
    frequency: f64,
    /// It is the compiled method, entered at a loop that is running.
    is_running_loop: bool,
    /// How often each call runs, with the rank of its block and its bci, ascending.
    call_frequencies: OnceCell<Vec<((usize, u32), f64)>>,
    /// A branch here or in a callee has gone where the profile never saw it go, so low counts say little.
    is_surprised: bool,
    /// The state of the frame that waits for this one.
    caller: NodeId,
    call_position: Option<PositionId>,
    /// What a `synchronized` method has locked.
    lock: NodeId,
    /// The current instruction, its block, the operand stack before it, and its state once that is needed.
    bci: u32,
    block: u32,
    stack_before: Vec<NodeId>,
    state_before: NodeId,
    /// The paths that have reached each block not yet parsed.
    arrivals: Vec<Vec<Path>>,
    /// The loop node of each header that has been parsed, and for each slot its phi.
    loops: HashMap<u32, (NodeId, Vec<NodeId>)>,
    /// The paths that leave the method. Their slots hold only the result or the exception.
    returns: Vec<Path>,
    throws: Vec<Path>,
}

struct Builder<'a> {
    compilation: &'a Compilation<'a>,
    vm: &'a dyn VmView,
    /// Set while building a kernel, which has no frames and fails where other code would throw.
    kernel: Option<Samples<'a>>,
    graph: Graph,
    facts: Facts<'a>,
    path: Path,
    /// The innermost activation, and those that called it.
    top: Activation<'a>,
    callers: Vec<Activation<'a>>,
    outlines: HashMap<MethodRef, Rc<Outline>>,
    /// Constant arrays whose elements never change once they are set, and to how many dimensions that goes.
    stable_arrays: HashMap<NodeId, usize>,
    spending: Spending,
    assumptions: Vec<Assumption>,
    bytecode_bytes: usize,
}

pub(crate) struct BuiltGraph {
    pub graph: Graph,
    pub assumptions: Vec<Assumption>,
    pub bytecode_bytes: usize,
}

pub(crate) fn build(compilation: &Compilation<'_>) -> Result<BuiltGraph, Bailout> {
    build_with(compilation, None, |builder| match compilation.request.loop_entry {
        Some(bci) => builder.enter_running_loop(bci),
        None => builder.enter_method(),
    })
}

fn build_with<'a>(
    compilation: &'a Compilation<'a>,
    kernel: Option<Samples<'a>>,
    enter: impl FnOnce(&mut Builder<'a>) -> Built,
) -> Result<BuiltGraph, Bailout> {
    let (vm, method) = (compilation.vm, compilation.request.method);
    let outline = Rc::new(Outline::of(&vm.method(method)).map_err(|reason| Bailout(reason.into()))?);
    let mut graph = Graph::new(compilation.name.clone());
    let start = graph.add(Op::Start, &[], Stamp::Void);
    let is_running_loop = compilation.request.loop_entry.is_some();
    let top = Activation { is_running_loop, ..Activation::new(vm, method, outline, 1.0) };
    let mut builder = Builder {
        compilation,
        vm,
        kernel,
        graph,
        facts: Facts::new(vm),
        path: Path { last: start, scope: Scope::default(), slots: Vec::new() },
        bytecode_bytes: top.code.bytes.len(),
        top,
        callers: Vec::new(),
        outlines: HashMap::new(),
        stable_arrays: HashMap::new(),
        spending: Spending::default(),
        assumptions: Vec::new(),
    };
    if let Err(Stop::Bailout(reason)) = enter(&mut builder) {
        return Err(Bailout(reason));
    }
    let Builder { mut graph, assumptions, bytecode_bytes, .. } = builder;
    graph.swap_position(None);
    Ok(BuiltGraph { graph, assumptions, bytecode_bytes })
}

impl<'a> Activation<'a> {
    fn new(vm: &'a dyn VmView, method: MethodRef, outline: Rc<Outline>, frequency: f64) -> Self {
        let info = vm.method(method);
        Self {
            method,
            info,
            code: info.code.expect("a method with an outline has code"),
            profile: vm.profile(method),
            frequency,
            is_running_loop: false,
            call_frequencies: OnceCell::new(),
            is_surprised: false,
            caller: NodeId::ABSENT,
            call_position: None,
            lock: NodeId::ABSENT,
            bci: 0,
            block: 0,
            stack_before: Vec::new(),
            state_before: NodeId::ABSENT,
            arrivals: outline.flow.blocks().iter().map(|_| Vec::new()).collect(),
            outline,
            loops: HashMap::new(),
            returns: Vec::new(),
            throws: Vec::new(),
        }
    }

    fn locals(&self) -> usize {
        self.code.max_locals.into()
    }

    /// The share of its runs in which any path is taken to run, whatever the profile says.
    fn least_share(&self) -> f64 {
        if self.is_surprised { 0.01 } else { 0.0 }
    }

    fn is_static(&self) -> bool {
        self.info.access.contains(Access::STATIC)
    }
}

impl<'a> Builder<'a> {
    fn enter_method(&mut self) -> Built {
        let MethodInfo { class, descriptor, .. } = self.top.info;
        let receiver =
            (!self.top.is_static()).then(|| self.verified_stamp(Some(class)).intersection(Stamp::NON_NULL, self.vm));
        let parameters = descriptor::parameters(descriptor).map(|parameter| match Kind::of(parameter) {
            Kind::Reference => self.verified_stamp(self.vm.class_of_descriptor(self.top.method, parameter)),
            kind => Stamp::any(Type::of(kind)),
        });
        let stamps: Vec<Stamp> = receiver.into_iter().chain(parameters).collect();
        let arguments: Vec<NodeId> =
            (0..).zip(stamps).map(|(index, stamp)| self.graph.unique(Op::Parameter { index }, &[], stamp)).collect();
        self.bind_arguments(&arguments);
        let state = self.state_before();
        self.append(Op::EntryCheck, &[state], Stamp::Void);
        self.parse_from_start(&arguments)
    }

    fn enter_running_loop(&mut self, bci: u32) -> Built {
        let outline = self.top.outline.clone();
        let (block, locals) = (outline.flow.block_at(bci), self.top.locals());
        let buffer = self.graph.unique(Op::Parameter { index: 0 }, &[], Stamp::any(Type::Long));
        let read = |builder: &mut Self, slot: usize, kind: Kind| {
            let cell = if kind == Kind::Reference { Cell::Address } else { Cell::of(kind) };
            builder.load_at(buffer, 8 * slot as i32, cell, Location::Any, Stamp::any(cell.ty()))
        };
        self.path.slots = vec![NodeId::ABSENT; locals];
        for (local, kind) in outline.liveness.at_entry(block).live() {
            self.path.slots[usize::from(local)] = read(self, local.into(), kind);
        }
        if self.top.info.access.contains(Access::SYNCHRONIZED) {
            self.top.lock = read(self, locals, Kind::Reference);
        }
        self.begin_instruction(bci, block);
        let state = self.state_before();
        self.append(Op::Poll, &[state], Stamp::Void);
        self.parse_from(block)
    }

    fn bind_arguments(&mut self, arguments: &[NodeId]) {
        self.path.slots.clear();
        arguments.iter().for_each(|&argument| self.push(argument));
        self.path.slots.resize(self.top.locals(), NodeId::ABSENT);
        self.begin_instruction(0, 0);
    }

    fn parse_from_start(&mut self, arguments: &[NodeId]) -> Built {
        if self.top.info.access.contains(Access::SYNCHRONIZED) {
            self.top.lock = if self.top.is_static() { self.mirror(self.top.info.class) } else { arguments[0] };
            let state = self.state_at(0, true);
            self.append(Op::MonitorEnter, &[state, self.top.lock], Stamp::Void);
        }
        self.parse_from(0)
    }

    fn begin_instruction(&mut self, bci: u32, block: u32) {
        let top = &mut self.top;
        (top.bci, top.block, top.state_before) = (bci, block, NodeId::ABSENT);
        top.stack_before.clear();
        top.stack_before.extend_from_slice(&self.path.slots[top.code.max_locals.into()..]);
        self.set_position();
    }

    fn set_position(&mut self) {
        let position = Position { method: self.top.method, bci: self.top.bci, caller: self.top.call_position };
        let position = self.graph.add_position(position);
        self.graph.swap_position(Some(position));
    }

    /// The outermost first.
    fn activations(&self) -> impl Iterator<Item = &Activation<'a>> {
        self.callers.iter().chain([&self.top])
    }

    fn speculates(&self) -> bool {
        self.compilation.request.level >= Level::O1
    }

    fn has_trapped(&self, reason: TrapReason) -> bool {
        self.kernel.is_none() && self.vm.has_trapped(self.top.method, self.top.bci, reason)
    }

    fn assume(&mut self, assumption: Assumption) {
        if !self.assumptions.contains(&assumption) {
            self.assumptions.push(assumption);
        }
    }
}
