//! Loads, stores and atomic updates.

use cortado_api::abi::{Stub, thread};
use cortado_graph::ir::{Access, Cell, Constant, NodeId, Type, Update};
use cortado_heap::layout::ARRAY_ELEMENTS;
use regalloc2::{Operand, VReg};

use super::Lowering;
use crate::asm::*;
use crate::masm::{FLOAT_SCRATCH, MacroAssembler, SCRATCH, THREAD};
use crate::optimising::lir::{Context, Input};
use crate::optimising::registers::{float, general};

impl Lowering<'_> {
    pub(super) fn load(&mut self, node: NodeId, access: Access) {
        let (address, result) = (self.address(node, access), self.result(node));
        let load = move |masm: &mut MacroAssembler, at: &mut Context| match access.cell {
            Cell::F32 | Cell::F64 => masm.load_float(access.cell == Cell::F64, at.xmm(result), at.mem(address)),
            Cell::Address => masm.mov(true, at.reg(result), at.mem(address)),
            cell => masm.load_value(cell.kind(), at.reg(result), at.mem(address)),
        };
        if access.volatile { self.effect(load) } else { self.pure(load) }
    }

    pub(super) fn store(&mut self, node: NodeId, access: Access, barrier: bool) {
        let Access { cell, volatile, .. } = access;
        let (address, value) = (self.address(node, access), self.graph.input(node, 2));
        let value = match self.graph.constant(value) {
            Some(Constant::Float { bits }) => Input::Known(bits.cast_signed().into()),
            Some(Constant::Double { bits: 0 }) => Input::Known(0.into()),
            _ => self.reg_or_immediate(value),
        };
        self.effect(move |masm, at| {
            let address = at.mem(address);
            match (value, cell) {
                (Input::Slot(value), Cell::F32 | Cell::F64) if volatile => {
                    masm.float_to_bits(cell == Cell::F64, SCRATCH, at.xmm(value));
                    masm.store_value(cell.kind(), address, SCRATCH.into(), true);
                }
                (Input::Slot(value), Cell::F32 | Cell::F64) => {
                    masm.store_float(cell == Cell::F64, address, at.xmm(value));
                }
                (_, Cell::Address) => masm.store(true, address, at.source(value)),
                _ => masm.store_value(cell.kind(), address, at.source(value), volatile),
            }
            if barrier {
                masm.write_barrier(address);
            }
        });
    }

    pub(super) fn atomic(&mut self, node: NodeId, access: Access, update: Update) {
        let (address, size) = (self.address(node, access), access.cell.shift());
        let is_reference = access.cell == Cell::Compressed;
        let first = self.reg(self.graph.input(node, 2));
        let new = self.graph.inputs(node).get(3).map(|&new| self.reg(new));
        let old = match new {
            Some(_) => Operand::reg_fixed_def_at_start(self.name(node), general(RAX)),
            None => Operand::reg_def_at_start(self.name(node)),
        };
        let old = self.operand(old);
        self.effect(move |masm, at| {
            let (address, old) = (at.mem(address), at.reg(old));
            let copy = |masm: &mut MacroAssembler, to, from| match is_reference {
                true => masm.compress(to, from),
                false => masm.mov(size == 3, to, from),
            };
            copy(masm, old, at.reg(first));
            if let Some(new) = new {
                copy(masm, SCRATCH, at.reg(new));
                masm.compare_exchange(size, address, SCRATCH);
            } else if update == Update::Add {
                masm.lock_prefix();
                masm.emit(form!(xadd[rax], eax).wide(size == 3), old, address);
            } else {
                masm.exchange(size, address, old);
            }
            if update == Update::CompareAndSet {
                masm.set(Condition::Equal, old);
            } else if is_reference {
                masm.expand(old);
            }
            if is_reference {
                masm.write_barrier(address);
            }
        });
    }

    pub(super) fn copy(&mut self, node: NodeId, cell: Cell) {
        let [source, from, target, to, count] = self.graph.operands(node);
        let pointers =
            [(source, from), (target, to)].map(|(array, index)| self.element_pointer(array, index, cell.shift()));
        for (pointer, register) in pointers.into_iter().zip([RSI, RDI]) {
            self.operand(Operand::reg_fixed_use(pointer, general(register)));
        }
        self.fixed(count, RDX);
        [RSI, RDI, RDX, RAX].into_iter().for_each(|register| self.clobber(register));
        (12..FLOAT_SCRATCH.0).for_each(|number| self.current.clobbers.add(float(Xmm(number))));
        self.lir.needs_frame = true;
        self.effect(move |masm, _| {
            masm.mov(false, RDX, RDX);
            masm.shift(Shift::Left, true, RDX, cell.shift());
            // No collection can come between, so the barrier may come first.
            if cell == Cell::Compressed {
                masm.write_barriers(RDI, RDX, RAX);
            }
            masm.call_stub(Stub::Copy, &[]);
        });
    }

    /// The address of an element, or of where one before the first would be. It must be used up before the next site.
    pub(super) fn element_pointer(&mut self, array: NodeId, index: NodeId, shift: u8) -> VReg {
        self.aside(|this| {
            let offset = this
                .immediate(index)
                .and_then(|index| index.checked_mul(1 << shift)?.checked_add(ARRAY_ELEMENTS as i32));
            let (array, index) = (this.reg(array), offset.ok_or_else(|| this.reg(index)));
            let pointer = this.new_register(Type::Long);
            let result = this.operand(Operand::reg_def(pointer));
            this.pure(move |masm, at| {
                let element = index.map(|offset| at.reg(array).at(offset)).unwrap_or_else(|index| {
                    masm.sign_extend(SCRATCH, at.reg(index));
                    at.reg(array).at(ARRAY_ELEMENTS as i32).indexed(SCRATCH, shift)
                });
                masm.lea(true, at.reg(result), element);
            });
            pointer
        })
    }

    pub(super) fn fence(&mut self, full: bool) {
        if full {
            // Much quicker than `mfence`. The word lies below the stack, away from anything about to be read.
            self.effect(|masm, _| {
                masm.lock_prefix();
                masm.alu(Alu::Add, false, RSP.at(-64), 0);
            });
        }
        self.last_effect = self.lir.instructions.len();
    }

    pub(super) fn current_thread(&mut self, node: NodeId) {
        let result = self.result(node);
        self.pure(move |masm, at| masm.mov(true, at.reg(result), THREAD.at(thread::CURRENT_THREAD)));
    }

    pub(super) fn thread_state(&mut self, node: NodeId) {
        let result = self.result(node);
        self.pure(move |masm, at| masm.mov(true, at.reg(result), THREAD));
    }

    pub(super) fn keep_alive(&mut self, node: NodeId) {
        let object = self.value(self.graph.input(node, 0));
        self.operand(Operand::any_use(object));
        self.finish();
    }
}
