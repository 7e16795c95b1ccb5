//! Entering and leaving the code, calls, and the operations that have a stub for a slow path.

use cortado_api::abi::{ImplicitException, REGISTER_ARGUMENTS, Stub};
use cortado_api::{BoxCache, ClassId, MethodRef, Trap};
use cortado_classfile::Kind;
use cortado_graph::ir::{Access, BOX_BYTES, Cell, Constant, Exceptions, NodeId, Op, OpKind, Type};
use cortado_graph::passes::size_without_barriers;
use regalloc2::{Operand, VReg};

use super::Lowering;
use crate::asm::*;
use crate::kernel::RESULTS;
use crate::masm::{
    ARGUMENT_REGISTERS, CALLEE, MacroAssembler, OutOfLine, SCRATCH, element, id, stub_argument, thread_argument,
};
use crate::optimising::Entry;
use crate::optimising::lir::{Context, Input, Site, SiteKind, Slot};
use crate::optimising::registers::{clobbered_by_calls, general};

/// How a value gets into the general register that the calling convention names.
#[derive(Clone, Copy)]
enum Passing {
    Allocated,
    Constant(Constant),
    Float(Slot),
}

impl Passing {
    fn emit(self, masm: &mut MacroAssembler, at: &Context, to: Reg) {
        match self {
            Self::Allocated => {}
            Self::Constant(constant) => masm.load_constant(to, constant),
            Self::Float(value) => masm.float_to_bits(true, to, at.xmm(value)),
        }
    }
}

/// Calls a stub that makes an object.
fn construct(masm: &mut MacroAssembler, at: &mut Context, stub: Stub, arguments: &[Source], result: Slot) {
    at.site(masm.call_stub(stub, arguments));
    masm.mov(true, at.reg(result), stub_argument(0));
}

/// The barrier for the stores that have none, into an object of this size that may be old already.
fn dirty_whole(masm: &mut MacroAssembler, object: Reg, size: Option<u32>) {
    if let Some(size) = size {
        masm.write_barrier(object.at(0));
        masm.write_barrier(object.at(size as i32 - 1));
    }
}

impl Lowering<'_> {
    /// Makes the current instruction the site of a node.
    pub(super) fn site(&mut self, node: NodeId, kind: SiteKind) {
        self.lir.needs_frame = true;
        if self.entry == Entry::Kernel {
            return;
        }
        let (state, mark) = (self.graph.input(node, 0), self.lir.instructions.len() + 1);
        let values = self.graph.state_values(state).map(|value| self.lir.values[value]);
        let values = values.filter(|value| std::mem::replace(&mut self.last_listed[value.vreg()], mark) != mark);
        let exceptions = self.graph.op(node).exceptions().unwrap_or(Exceptions::Deoptimise);
        self.current.site = Some(Box::new(Site { kind, state, values: values.collect(), exceptions }));
    }

    /// Defines the word in which the calling convention delivers a node's value.
    fn word_in(&mut self, node: NodeId, register: Reg) -> VReg {
        let ty = if self.graph.ty(node) == Type::Reference { Type::Reference } else { Type::Long };
        let word = self.new_register(ty);
        self.operand(Operand::reg_fixed_def(word, general(register)));
        word
    }

    /// Gives a node the value that a word holds.
    fn unpack(&mut self, node: NodeId, word: VReg) {
        let ty = self.graph.ty(node);
        if matches!(ty, Type::Long | Type::Reference) || ty == Type::Int && !self.is_zero_extended(node) {
            self.lir.values[node] = word;
            return;
        }
        let (word, result) = (self.operand(Operand::reg_use(word)), self.result(node));
        self.pure(move |masm, at| match ty {
            Type::Int => masm.mov(false, at.reg(result), at.reg(word)),
            _ => masm.bits_to_float(true, at.xmm(result), at.reg(word)),
        });
    }

    pub(super) fn parameters(&mut self, entry_block: &[NodeId]) {
        let graph = self.graph;
        let parameters = entry_block.iter().filter_map(|&node| match *graph.op(node) {
            Op::Parameter { index } => Some((node, index as usize)),
            _ => None,
        });
        let registers = if self.entry == Entry::Kernel { 0 } else { REGISTER_ARGUMENTS };
        let (in_registers, in_memory): (Vec<_>, Vec<_>) = parameters.partition(|it| it.1 < registers);
        let words: Vec<_> =
            in_registers.iter().map(|&(node, index)| (node, self.word_in(node, ARGUMENT_REGISTERS[index]))).collect();
        self.finish();
        words.into_iter().for_each(|(node, word)| self.unpack(node, word));
        for (node, index) in in_memory {
            self.read_word(node, thread_argument(index));
        }
    }

    fn read_word(&mut self, node: NodeId, word: Mem) {
        let (ty, wide, result) = (self.graph.ty(node), self.is_wide(node), self.result(node));
        self.pure(move |masm, at| match ty {
            Type::Float | Type::Double => masm.load_float(wide, at.xmm(result), word),
            _ => masm.mov(wide, at.reg(result), word),
        });
    }

    fn write_word(&mut self, word: Mem, node: NodeId) {
        let is_float = matches!(self.graph.ty(node), Type::Float | Type::Double);
        let value = self.reg_or_immediate(node);
        self.effect(move |masm, at| match value {
            Input::Slot(value) if is_float => masm.store_float(true, word, at.xmm(value)),
            _ => masm.store(true, word, at.source(value)),
        });
    }

    /// For an instruction after which `register` need not be kept.
    fn pass(&mut self, node: NodeId, register: Reg) -> Passing {
        match self.graph.constant(node) {
            Some(constant) => Passing::Constant(constant),
            None if matches!(self.graph.ty(node), Type::Float | Type::Double) => Passing::Float(self.reg(node)),
            None => {
                self.fixed(node, register);
                Passing::Allocated
            }
        }
    }

    pub(super) fn leave(&mut self, node: NodeId) {
        let mut values = self.graph.present_inputs(node);
        if self.entry == Entry::Kernel {
            let count =
                values.by_ref().zip(RESULTS + 1..).map(|(it, at)| self.write_word(thread_argument(at), it)).count();
            self.effect(move |masm, _| masm.store(true, thread_argument(RESULTS), count as i32));
        }
        let result = values.next().map(|value| self.pass(value, RAX));
        self.effect(move |masm, at| {
            result.into_iter().for_each(|result| result.emit(masm, at, RAX));
            at.leave_frame(masm);
            masm.ret();
        });
    }

    pub(super) fn unwind(&mut self, node: NodeId) {
        self.fixed(self.graph.input(node, 0), RAX);
        self.effect(|masm, at| {
            at.leave_frame(masm);
            let throw = masm.stub_address(Stub::Throw);
            masm.jump_indirect(throw);
        });
    }

    pub(super) fn deoptimise(&mut self, node: NodeId, trap: Option<Trap>) {
        self.site(node, SiteKind::Exit(trap));
        self.effect(|masm, at| at.site(masm.call_stub(Stub::Interpret, &[])));
    }

    pub(super) fn call(&mut self, node: NodeId, method: Option<MethodRef>) {
        let graph = self.graph;
        let arguments = &graph.inputs(node)[if method.is_some() { 1 } else { 2 }..];
        for (index, &argument) in arguments.iter().enumerate().skip(REGISTER_ARGUMENTS) {
            self.write_word(thread_argument(index), argument);
        }
        let mut passed: Vec<_> =
            arguments.iter().zip(ARGUMENT_REGISTERS).map(|(&value, to)| (self.pass(value, to), to)).collect();
        let direct = method.filter(|&method| (self.may_be_compiled)(method));
        match method {
            Some(_) if direct.is_some() => {}
            Some(method) => passed.push((Passing::Constant(Constant::Long { value: method.0 as i64 }), CALLEE)),
            None => passed.push((self.pass(graph.input(node, 1), CALLEE), CALLEE)),
        }
        self.current.clobbers = clobbered_by_calls();
        if graph.ty(node) != Type::Void {
            self.current.clobbers.remove(general(RAX));
            self.lir.values[node] = self.word_in(node, RAX);
        }
        self.site(node, SiteKind::Call);
        let catches = graph.op(node).ends_block();
        self.effect(move |masm, at| {
            passed.into_iter().for_each(|(value, to)| value.emit(masm, at, to));
            at.site(match direct {
                Some(method) => masm.call_directly(method),
                None => masm.call_method(),
            });
            if catches {
                at.jump(masm);
            }
        });
        if !catches {
            self.take_result(node);
        }
    }

    /// Follows a call, or starts its normal successor.
    pub(super) fn take_result(&mut self, call: NodeId) {
        if self.graph.kind(call) == OpKind::Call && self.graph.ty(call) != Type::Void {
            self.unpack(call, self.lir.values[call]);
        }
    }

    /// The allocator's moves may have overwritten `rax` by now.
    pub(super) fn catch(&mut self, node: NodeId) {
        self.read_word(node, stub_argument(0));
    }

    pub(super) fn check_stack_limit(&mut self, node: NodeId) {
        let stub = match self.graph.kind(node) {
            OpKind::EntryCheck if !self.has_sites => return,
            OpKind::EntryCheck => Stub::EntryCheck,
            _ => Stub::Poll,
        };
        self.site(node, SiteKind::Stub);
        self.effect(move |masm, at| {
            let stop = masm.test_stack_limit();
            masm.rarely(stop, |masm| at.site(masm.call_stub(stub, &[])));
        });
    }

    pub(super) fn initialise(&mut self, node: NodeId, class: ClassId, flag: u64) {
        self.site(node, SiteKind::Stub);
        self.effect(move |masm, at| {
            let pending = masm.test_initialised(flag);
            masm.rarely(pending, |masm| at.site(masm.call_stub(Stub::InitialiseClass, &[id(class)])));
        });
    }

    pub(super) fn new_instance(&mut self, node: NodeId, class: ClassId, size: Option<u32>) {
        let (result, unguarded) = (self.early_result(node), size_without_barriers(self.graph, node));
        self.site(node, SiteKind::Stub);
        self.effect(move |masm, at| {
            let object = at.reg(result);
            let Some(size) = size else { return construct(masm, at, Stub::NewInstance, &[id(class)], result) };
            masm.with_slow_path(
                |masm, full| masm.allocate_instance(object, class, size, full),
                |masm| {
                    construct(masm, at, Stub::NewInstance, &[id(class)], result);
                    dirty_whole(masm, object, unguarded);
                },
            );
        });
    }

    pub(super) fn boxed(&mut self, node: NodeId, class: ClassId, cell: Cell, cache: BoxCache) {
        let (value, result) = (self.lasting(self.graph.input(node, 1)), self.early_result(node));
        self.site(node, SiteKind::Stub);
        self.effect(move |masm, at| {
            let (value, object, wide) = (at.reg(value), at.reg(result), cell == Cell::I64);
            let (uncached, done) = (masm.label(), masm.label());
            masm.lea(wide, SCRATCH, value.at(-cache.least));
            masm.cmp(wide, SCRATCH, cache.length as i32);
            masm.jump_if(Condition::AboveOrEqual, uncached);
            masm.mov(true, object, Mem::absolute(cache.array.0));
            masm.load_value(Kind::Reference, object, element(Kind::Reference, object, SCRATCH));
            masm.jump(done);
            masm.bind(uncached);
            masm.with_slow_path(
                |masm, full| masm.allocate_instance(object, class, BOX_BYTES, full),
                |masm| construct(masm, at, Stub::NewInstance, &[id(class)], result),
            );
            masm.store_sized(cell.shift(), object.at(Access::boxed(class, cell).offset), value);
            masm.bind(done);
        });
    }

    pub(super) fn new_array(&mut self, node: NodeId, kind: Kind) {
        let [_, class, length] = self.graph.operands(node);
        let (class, length) = (self.reg_or_immediate(class), self.reg_or_immediate(length));
        let (result, unguarded) = (self.early_result(node), size_without_barriers(self.graph, node));
        self.site(node, SiteKind::Stub);
        self.effect(move |masm, at| {
            let (array, class, length) = (at.reg(result), at.source(class), at.source(length));
            masm.with_slow_path(
                |masm, full| masm.allocate_array(array, class, kind, length, full),
                |masm| {
                    construct(masm, at, Stub::NewArray, &[class, length], result);
                    dirty_whole(masm, array, unguarded);
                },
            );
        });
    }

    pub(super) fn new_multi_array(&mut self, node: NodeId, class: ClassId) {
        let lengths = &self.graph.inputs(node)[1..];
        for (index, &length) in lengths.iter().enumerate() {
            self.write_word(thread_argument(index), length);
        }
        let (arguments, result) = ([id(class), (lengths.len() as i32).into()], self.result(node));
        self.site(node, SiteKind::Stub);
        self.effect(move |masm, at| construct(masm, at, Stub::NewMultiArray, &arguments, result));
    }

    pub(super) fn new_exception(&mut self, node: NodeId, exception: ImplicitException) {
        for (index, &detail) in self.graph.inputs(node).iter().enumerate().skip(1) {
            detail.present().into_iter().for_each(|detail| self.write_word(stub_argument(index), detail));
        }
        let result = self.result(node);
        self.site(node, SiteKind::Stub);
        self.effect(move |masm, at| construct(masm, at, Stub::NewException, &[(exception as i32).into()], result));
    }

    pub(super) fn monitor(&mut self, node: NodeId) {
        let stub = if self.graph.kind(node) == OpKind::MonitorEnter { Stub::MonitorEnter } else { Stub::MonitorExit };
        let object = self.lasting(self.graph.input(node, 1));
        self.clobber(RAX);
        self.site(node, SiteKind::Stub);
        self.effect(move |masm, at| {
            let object = at.reg(object);
            masm.with_slow_path(
                |masm, slow| masm.lock_or_unlock(stub, object, slow),
                |masm| at.site(masm.call_stub(stub, &[object.into()])),
            );
        });
    }
}
