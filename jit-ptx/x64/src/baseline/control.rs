//! Entering and leaving the method, branches and locks.

use cortado_api::abi::{Stub, frame};
use cortado_api::profile::branch;
use cortado_classfile::{self as classfile, Access, Comparison, Kind, Switch, descriptor};

use super::Translator;
use super::stack::local;
use crate::asm::*;
use crate::masm::{ARGUMENT_REGISTERS, OutOfLine, SCRATCH, thread_argument};

const METHOD_LOCK: Mem = RBP.at(frame::METHOD_LOCK);

impl Translator<'_> {
    fn is_synchronized(&self) -> bool {
        self.info.access.contains(Access::SYNCHRONIZED)
    }

    pub(super) fn enter(&mut self, frame_size: usize) {
        self.masm.enter_frame(frame_size);
        let is_static = self.info.access.contains(Access::STATIC);
        let receiver = (!is_static).then_some(Kind::Reference);
        let mut slot = 0;
        for (index, kind) in
            receiver.into_iter().chain(descriptor::parameters(self.info.descriptor).map(Kind::of)).enumerate()
        {
            let register = ARGUMENT_REGISTERS.get(index).copied().unwrap_or_else(|| {
                self.masm.mov(true, SCRATCH, thread_argument(index));
                SCRATCH
            });
            self.masm.store(true, local(slot), register);
            slot += kind.slots();
        }
        if self.is_synchronized() {
            self.masm.store(true, METHOD_LOCK, 0);
        }
        self.check_stack_limit(Stub::EntryCheck);
        self.count_entry();
        if self.is_synchronized() {
            match is_static {
                true => self.masm.mov_constant(RSI, self.vm.class(self.info.class).mirror),
                false => self.masm.mov(true, RSI, local(0)),
            }
            self.masm.store(true, METHOD_LOCK, RSI);
            self.lock_or_unlock(Stub::MonitorEnter, RSI);
        }
    }

    fn check_stack_limit(&mut self, stub: Stub) {
        let stop = self.masm.test_stack_limit();
        self.rarely(stop, |this| this.call_stub(stub, &[]));
    }

    pub(super) fn loop_header(&mut self) {
        self.check_stack_limit(Stub::Poll);
        if let Some(countdown) = self.vm.offload_countdown(self.method, self.bci).filter(|_| self.stack.depth() == 0) {
            self.count_down(Mem::absolute(countdown), Stub::Offload);
        }
        self.count_down(self.countdown(), Stub::HotLoop);
    }

    pub(super) fn leave(&mut self, kind: Kind) {
        if self.is_synchronized() {
            self.flush();
            self.check_stack_limit(Stub::Poll);
            self.masm.mov(true, RSI, METHOD_LOCK);
            self.lock_or_unlock(Stub::MonitorExit, RSI);
        }
        let result = (kind != Kind::Void).then(|| self.stack.peek(kind.slots()));
        if let Some(result) = result {
            self.load(true, RAX, result);
        }
        if !self.is_synchronized() {
            let stop = self.masm.test_stack_limit();
            self.rarely(stop, |this| {
                this.copy_stack_to_frame();
                this.call_stub(Stub::Poll, &[]);
                if let Some(result) = result {
                    this.masm.mov(true, RAX, result.home);
                }
            });
        }
        if kind == Kind::Int {
            self.masm.narrow(Kind::of(descriptor::result(self.info.descriptor)), RAX);
        }
        self.masm.leave_frame();
        self.masm.ret();
    }

    pub(super) fn throw(&mut self) {
        let exception = self.non_null(1, RAX);
        self.masm.mov(true, RAX, exception);
        let return_address = self.masm.call_stub(Stub::Throw, &[]);
        self.site(return_address, 0);
    }

    pub(super) fn monitor(&mut self, stub: Stub) {
        let object = self.non_null(1, RSI);
        self.flush();
        self.lock_or_unlock(stub, object);
        self.stack.drop(1);
    }

    fn lock_or_unlock(&mut self, stub: Stub, object: Reg) {
        self.with_slow_path(
            |this, slow| this.masm.lock_or_unlock(stub, object, slow),
            |this| this.call_stub(stub, &[object.into()]),
        );
    }

    fn block_at(&self, bci: u32) -> Label {
        self.blocks[self.flow.block_at(bci) as usize]
    }

    pub(super) fn goto(&mut self, target: u32) {
        self.flush();
        let target = self.block_at(target);
        self.masm.jump(target);
    }

    pub(super) fn branch(&mut self, comparison: Comparison, condition: classfile::Condition, target: u32) {
        let right = (comparison.operands() == 2).then(|| self.stack.pop(Kind::Int));
        let left = self.stack.pop(Kind::Int);
        self.flush();
        let left = self.register(left, RAX);
        let right = right.map_or(0.into(), |right| self.source(right, RCX));
        self.masm.cmp(matches!(comparison, Comparison::Null | Comparison::References), left, right);
        let (cells, not_taken) = (self.cells(), self.masm.label());
        self.masm.jump_if(Condition::signed(condition).negated(), not_taken);
        cells.count(&mut self.masm, branch::TAKEN);
        self.goto(target);
        self.masm.bind(not_taken);
        cells.count(&mut self.masm, branch::NOT_TAKEN);
    }

    pub(super) fn switch(&mut self, switch: Switch) {
        let key = self.stack.pop(Kind::Int);
        self.flush();
        let key = self.register(key, RAX);
        let default = self.masm.label();
        let cases: Vec<_> = switch.cases().map(|(value, _)| (value, self.masm.label())).collect();
        self.masm.switch(key, &cases, default, RCX);
        let cells = self.cells();
        let edges = cases.iter().map(|case| case.1).zip(switch.targets());
        for (cell, (label, target)) in [(default, switch.default)].into_iter().chain(edges).enumerate() {
            self.masm.bind(label);
            cells.count(&mut self.masm, cell);
            self.goto(target);
        }
    }
}
