//! Instruction selection: from a scheduled graph to LIR.
//!
//! Every node gets its own instruction. A user may look through a node and fold it into an addressing mode or a memory
//! operand; the node's instruction is then removed if nothing else needs it.
//!
//! The upper half of a register that holds an `Int` is zero wherever an address or a phi uses it.

mod calls;
mod conditions;
mod floats;
mod integers;
mod memory;
mod null_checks;
mod operands;
mod scans;
mod vectors;

use cortado_api::MethodRef;
use cortado_graph::ir::{Graph, NodeId, NodeMap, Op, OpKind, Type};
use cortado_graph::{Schedule, ScheduledBlock};
use dynasmrt::dynasm;
use regalloc2::{RegClass, VReg};

use super::Entry;
use super::lir::{Block, Context, Instruction, Lir};
use crate::masm::MacroAssembler;

/// The share of its loop's turns below which a block with a call saves the registers itself.
const SELDOM: f64 = 0.4;

pub fn lower(
    graph: &Graph,
    schedule: &Schedule,
    entry: Entry,
    may_be_compiled: &dyn Fn(MethodRef) -> bool,
    masm: &mut MacroAssembler,
) -> Lir {
    let nodes = || schedule.blocks.iter().flat_map(|block| &block.nodes).map(|&node| graph.op(node));
    let has_sites = nodes().any(|op| op.has_state() && op.kind() != OpKind::EntryCheck);
    let values = graph.side_table(VReg::invalid());
    let mut lowering = Lowering {
        graph,
        entry,
        may_be_compiled,
        masm,
        lir: Lir {
            blocks: Vec::new(),
            instructions: Vec::new(),
            is_reference: Vec::new(),
            originals: Vec::new(),
            values,
            needs_frame: false,
        },
        current: Instruction::default(),
        has_sites,
        lowered_at: graph.side_table(0),
        last_effect: 0,
        last_listed: Vec::new(),
    };
    for block in schedule.blocks.iter().filter(|block| block.predecessors.len() > 1) {
        block.phis.iter().for_each(|&phi| _ = lowering.name(phi));
    }
    for id in 0..schedule.blocks.len() {
        lowering.block(schedule, id);
    }
    lowering.lir
}

struct Lowering<'a> {
    graph: &'a Graph,
    entry: Entry,
    /// Whether a method's entry point can be compiled code, so that a direct call would have no detour to make.
    may_be_compiled: &'a dyn Fn(MethodRef) -> bool,
    masm: &'a mut MacroAssembler,
    lir: Lir,
    /// The instruction whose operands are being gathered.
    current: Instruction,
    has_sites: bool,
    /// How many instructions there were after each node was lowered.
    lowered_at: NodeMap<usize>,
    /// How many there were after the last one that a load may not move across.
    last_effect: usize,
    /// For each virtual register, the last site that listed it, by its number plus one.
    last_listed: Vec<usize>,
}

impl Lowering<'_> {
    fn block(&mut self, schedule: &Schedule, id: usize) {
        let block = &schedule.blocks[id];
        let start = self.lir.instructions.len();
        self.last_effect = start;
        let mut parameters = Vec::new();
        if block.predecessors.len() > 1 {
            parameters.extend(block.phis.iter().map(|&phi| self.lir.values[phi]));
            // With no operands at its start, the live values of a merge are exactly where their ranges say.
            self.finish();
        } else {
            for &phi in &block.phis {
                self.lir.values[phi] = self.value(self.graph.input(phi, 1));
            }
        }
        let mut arguments = Vec::new();
        for &node in &block.nodes {
            if self.graph.kind(node) == OpKind::End {
                arguments = self.phi_arguments(&schedule.blocks[block.successors[0]], id);
            }
            self.node(node, block);
            self.lowered_at[node] = self.lir.instructions.len();
        }
        if let Some(last) = self.lir.instructions.last_mut() {
            (last.is_exit, last.is_branch) = (block.successors.is_empty(), !block.successors.is_empty());
        }
        let ids = |blocks: &[usize]| blocks.iter().map(|&id| regalloc2::Block::new(id)).collect();
        self.lir.blocks.push(Block {
            instructions: start..self.lir.instructions.len(),
            parameters,
            arguments,
            predecessors: ids(&block.predecessors),
            successors: ids(&block.successors),
            frequency: block.frequency,
            in_loop: block.loop_depth > 0,
            loop_end: block.loop_end,
            is_cold: block.is_cold,
            may_be_copied: block.nodes.iter().all(|&node| {
                !self.graph.op(node).has_state() || matches!(self.graph.kind(node), OpKind::Guard | OpKind::Poll)
            }),
            takes_spills: block.is_cold
                || block.share < SELDOM && block.nodes.iter().any(|&node| self.graph.kind(node) == OpKind::Call),
        });
    }

    fn phi_arguments(&mut self, merge: &ScheduledBlock, from: usize) -> Vec<VReg> {
        let edge = merge.predecessors.iter().position(|&id| id == from).filter(|_| merge.predecessors.len() > 1);
        let Some(edge) = edge else { return Vec::new() };
        merge.phis.iter().map(|&phi| self.value(self.graph.input(phi, 1 + edge))).collect()
    }

    fn node(&mut self, node: NodeId, block: &ScheduledBlock) {
        let graph = self.graph;
        let is_float = |node| matches!(graph.ty(node), Type::Float | Type::Double);
        match *graph.op(node) {
            Op::Start => self.parameters(&block.nodes),
            Op::Catch => self.catch(node),
            Op::End => self.finish(),
            Op::If { condition } => self.branch(node, condition),
            Op::Switch { ref table } => self.switch(node, table.clone()),
            Op::Return => self.leave(node),
            Op::Unwind => self.unwind(node),
            Op::Deoptimise { trap } => self.deoptimise(node, trap),
            Op::Guard { .. } if self.is_implicit(node) => {}
            Op::Guard { condition, trap } => self.guard(node, condition, trap),
            Op::EntryCheck | Op::Poll => self.check_stack_limit(node),
            Op::Load { access } => self.load(node, access),
            Op::Store { access, barrier } => self.store(node, access, barrier),
            Op::Atomic { access, update } => self.atomic(node, access, update),
            Op::Copy { cell } => self.copy(node, cell),
            Op::Scan { sought } => self.scan(node, sought),
            Op::Fence { full } => self.fence(full),
            Op::Divide { remainder } => self.divide(node, remainder),
            Op::Call { method, .. } => self.call(node, method),
            Op::NewInstance { class, size, .. } => self.new_instance(node, class, size),
            Op::NewArray { element, .. } => self.new_array(node, element.kind()),
            Op::Box { class, cell, cache, .. } => self.boxed(node, class, cell, cache),
            Op::NewMultiArray { class, .. } => self.new_multi_array(node, class),
            Op::NewException { exception, .. } => self.new_exception(node, exception),
            Op::InitialiseClass { class, flag, .. } => self.initialise(node, class, flag),
            Op::MonitorEnter | Op::MonitorExit => self.monitor(node),
            Op::VectorLoop { descends, streams, ref steps } => {
                self.vector_loop(node, descends, streams as usize, steps.clone())
            }
            Op::CurrentThread => self.current_thread(node),
            Op::ThreadState => self.thread_state(node),
            Op::KeepAlive => self.keep_alive(node),
            Op::Pause => self.effect(|masm, _| dynasm!(masm ; .arch x64 ; pause)),
            Op::Unary { op } if is_float(node) || is_float(graph.input(node, 0)) => self.float_unary(node, op),
            Op::Unary { op } => self.integer_unary(node, op),
            Op::Binary { op } if is_float(node) => self.float_binary(node, op),
            Op::Binary { op } => self.integer_binary(node, op),
            Op::FusedMultiplyAdd => self.fused_multiply_add(node),
            Op::Transcendental { function } => self.transcendental(node, function),
            Op::Select { condition } => self.select(node, condition),
            Op::Begin { .. } => graph.predecessor(node).into_iter().for_each(|split| self.take_result(split)),
            Op::Merge | Op::Loop | Op::Parameter { .. } | Op::Phi | Op::Constant { .. } | Op::Reduced { .. } => {}
            Op::State { .. } | Op::Virtual { .. } | Op::Fields { .. } => {}
        }
        if matches!(graph.kind(node), OpKind::Load | OpKind::Store) && self.checks_null(node) {
            self.fail_on_fault(node);
        }
    }

    fn new_register(&mut self, ty: Type) -> VReg {
        let class = if matches!(ty, Type::Float | Type::Double) { RegClass::Float } else { RegClass::Int };
        let value = VReg::new(self.lir.is_reference.len(), class);
        self.lir.is_reference.push(ty == Type::Reference);
        self.lir.originals.push(value);
        self.last_listed.push(0);
        value
    }

    /// Gives a node its virtual register.
    fn name(&mut self, node: NodeId) -> VReg {
        self.lir.values[node] = self.new_register(self.graph.ty(node));
        self.lir.values[node]
    }

    fn is_wide(&self, node: NodeId) -> bool {
        !matches!(self.graph.ty(node), Type::Int | Type::Float)
    }

    /// Completes the current instruction.
    fn finish(&mut self) {
        self.lir.instructions.push(std::mem::take(&mut self.current));
    }

    /// Completes an instruction that must run but changes nothing that a load could see.
    fn check(&mut self, encoder: impl FnOnce(&mut MacroAssembler, &mut Context) + 'static) {
        self.current.encoder = Some(Box::new(encoder));
        self.finish();
    }

    fn pure(&mut self, encoder: impl FnOnce(&mut MacroAssembler, &mut Context) + 'static) {
        self.current.is_pure = true;
        self.check(encoder);
    }

    fn effect(&mut self, encoder: impl FnOnce(&mut MacroAssembler, &mut Context) + 'static) {
        self.check(encoder);
        self.last_effect = self.lir.instructions.len();
    }

    /// Completes other instructions, which come before the current one.
    fn aside<R>(&mut self, build: impl FnOnce(&mut Self) -> R) -> R {
        let current = std::mem::take(&mut self.current);
        let result = build(self);
        self.current = current;
        result
    }
}
