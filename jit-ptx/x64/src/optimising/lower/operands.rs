//! The operands of the current instruction: registers, immediates, addresses and folded loads.

use cortado_graph::ir::{Access, BinaryOp, Cell, Constant, NodeId, Op, Type};
use regalloc2::{Operand, VReg};

use super::Lowering;
use crate::asm::{Mem, Reg, Source};
use crate::optimising::lir::{Address, Input, Slot};
use crate::optimising::registers::general;

/// A load is folded into a user this many instructions later at most, as its address stays live until then.
const FOLDING_DISTANCE: usize = 8;

impl Lowering<'_> {
    pub(super) fn operand(&mut self, operand: Operand) -> Slot {
        self.current.operands.push(operand);
        Slot(self.current.operands.len() as u16 - 1)
    }

    /// A node's virtual register. A constant gets a new one each time.
    pub(super) fn value(&mut self, node: NodeId) -> VReg {
        let Some(constant) = self.graph.constant(node) else { return self.lir.values[node] };
        let value = self.new_register(self.graph.ty(node));
        self.aside(|this| {
            let result = this.operand(Operand::reg_def(value));
            match constant {
                Constant::Float { bits: 0 } | Constant::Double { bits: 0 } => {
                    this.pure(move |masm, at| masm.zero_float(at.xmm(result)));
                }
                Constant::Float { .. } | Constant::Double { .. } => {
                    let bits = this.rm(node);
                    this.pure(move |masm, at| masm.load_float(true, at.xmm(result), at.rm(bits)));
                }
                _ => this.pure(move |masm, at| masm.load_constant(at.reg(result), constant)),
            }
        });
        value
    }

    /// A register that is read before any result is written.
    pub(super) fn reg(&mut self, node: NodeId) -> Slot {
        let value = self.value(node);
        self.operand(Operand::reg_use(value))
    }

    /// A register that keeps its value through the whole instruction.
    pub(super) fn lasting(&mut self, node: NodeId) -> Slot {
        let value = self.value(node);
        self.operand(Operand::reg_use_at_end(value))
    }

    pub(super) fn fixed(&mut self, node: NodeId, register: Reg) {
        let value = self.value(node);
        self.operand(Operand::reg_fixed_use(value, general(register)));
    }

    /// The value of an integer constant that fits an instruction, or zero for null.
    pub(super) fn immediate(&self, node: NodeId) -> Option<i32> {
        match self.graph.constant(node)? {
            Constant::Null => Some(0),
            _ => self.graph.integer(node)?.try_into().ok(),
        }
    }

    pub(super) fn reg_or_immediate(&mut self, node: NodeId) -> Input {
        self.immediate(node).map_or_else(|| Input::Slot(self.reg(node)), |value| Input::Known(value.into()))
    }

    /// A register, memory or an immediate.
    pub(super) fn source(&mut self, node: NodeId) -> Input {
        self.immediate(node).map_or_else(|| self.rm(node), |value| Input::Known(value.into()))
    }

    /// A register or memory.
    pub(super) fn rm(&mut self, node: NodeId) -> Input {
        if let Some(constant) = self.graph.constant(node) {
            return Input::Known(match constant {
                Constant::Object { object } => Mem::absolute(object.0).into(),
                _ => Source::Rm(self.masm.constant(constant.bits().unwrap_or(0).into())),
            });
        }
        match self.foldable(node).filter(|access| access.cell.shift() >= 2 && access.cell != Cell::Compressed) {
            Some(access) => Input::Memory(self.address(node, access)),
            None => Input::Slot(self.operand(Operand::any_use(self.lir.values[node]))),
        }
    }

    /// What a load reads, if its one user may read that instead.
    pub(super) fn foldable(&self, node: NodeId) -> Option<Access> {
        let Op::Load { access } = *self.graph.op(node) else { return None };
        let since = self.lowered_at[node];
        let is_recent = since > self.last_effect && self.lir.instructions.len() - since <= FOLDING_DISTANCE;
        (is_recent && self.graph.usages(node).len() == 1).then_some(access)
    }

    /// The operands of an operation that has no other user.
    pub(super) fn only_use_of(&self, node: NodeId, op: BinaryOp) -> Option<[NodeId; 2]> {
        let is_recent = self.lir.instructions.len() - self.lowered_at[node] <= FOLDING_DISTANCE;
        let in_block = self.lowered_at[node] > self.lir.blocks.last().map_or(0, |block| block.instructions.end);
        let matches = *self.graph.op(node) == Op::Binary { op } && self.graph.usages(node).len() == 1;
        (matches && is_recent && in_block).then(|| self.graph.operands(node))
    }

    /// The address that a load, a store or an atomic update names.
    pub(super) fn address(&mut self, node: NodeId, access: Access) -> Address {
        let [base, index] = self.graph.operands(node);
        let (mut offset, mut index) = (access.offset, index.present());
        let mut absorb = |bytes: i32, shift: u8| {
            i32::try_from(i64::from(offset) + (i64::from(bytes) << shift)).map(|sum| offset = sum).is_ok()
        };
        let base = Some(base).filter(|&base| !self.immediate(base).is_some_and(|address| absorb(address, 0)));
        if let Some(whole) = index {
            let (rest, constant) = self.split_index(whole);
            if constant.is_some_and(|constant| absorb(constant, access.shift)) {
                index = rest;
            }
        }
        // A raw address is often a sum, and needs no index register of its own if it is not.
        let (base, index) = match (base, index) {
            (None, Some(whole)) if access.shift == 0 && self.graph.ty(whole) == Type::Long => {
                self.only_use_of(whole, BinaryOp::Add).map_or((index, None), |[a, b]| (Some(a), Some(b)))
            }
            parts => parts,
        };
        let (base, index) = (base.map(|base| self.reg(base)), index.map(|index| self.reg(index)));
        Address { base, index, shift: access.shift, offset }
    }

    /// An index as a variable and a constant part.
    fn split_index(&self, index: NodeId) -> (Option<NodeId>, Option<i32>) {
        if *self.graph.op(index) == (Op::Binary { op: BinaryOp::Add }) {
            let [variable, constant] = self.graph.operands(index);
            // The address is summed in 64 bits, from a variable that is zero-extended.
            let is_exact = self.graph.ty(index) == Type::Long
                || self.graph.stamp(variable).is_non_negative() && self.is_zero_extended(variable);
            if is_exact && let Some(constant) = self.immediate(constant) {
                return (Some(variable), Some(constant));
            }
        }
        self.immediate(index).map_or((Some(index), None), |constant| (None, Some(constant)))
    }

    /// Whether the upper half of an `Int` is sure to be zero.
    pub(super) fn is_zero_extended(&self, node: NodeId) -> bool {
        use cortado_graph::ir::UnaryOp::Convert;
        let from_a_word = match *self.graph.op(node) {
            Op::Parameter { .. } | Op::Call { .. } => true,
            Op::Unary { op: Convert { .. } } => self.graph.ty(self.graph.input(node, 0)) == Type::Long,
            _ => false,
        };
        let needs_it = |&user: &NodeId| match self.graph.op(user) {
            Op::Load { .. } | Op::Store { .. } | Op::Atomic { .. } => self.graph.input(user, 1) == node,
            op => *op == Op::Phi,
        };
        !from_a_word || self.graph.usages(node).iter().any(needs_it)
    }

    /// The register of a node's value, written after the operands are read.
    pub(super) fn result(&mut self, node: NodeId) -> Slot {
        let value = self.name(node);
        self.operand(Operand::reg_def(value))
    }

    /// A result that shares no register with an operand.
    pub(super) fn early_result(&mut self, node: NodeId) -> Slot {
        let value = self.name(node);
        self.operand(Operand::reg_def_at_start(value))
    }

    pub(super) fn fixed_result(&mut self, node: NodeId, register: Reg) {
        let value = self.name(node);
        self.operand(Operand::reg_fixed_def(value, general(register)));
    }

    /// A result whose register starts with the value of `input`.
    pub(super) fn result_over(&mut self, node: NodeId, input: NodeId) -> Slot {
        let input = self.reg(input);
        let value = self.name(node);
        self.operand(Operand::reg_reuse_def(value, input.0.into()))
    }

    pub(super) fn temporary(&mut self) -> Slot {
        self.temporary_of(Type::Long)
    }

    pub(super) fn temporary_of(&mut self, ty: Type) -> Slot {
        let value = self.new_register(ty);
        self.operand(Operand::reg_temp(value))
    }

    pub(super) fn clobber(&mut self, register: Reg) {
        self.current.clobbers.add(general(register));
    }

    /// The operands of a commutative operation, first the one that is better overwritten.
    pub(super) fn commuted(&self, node: NodeId) -> [NodeId; 2] {
        let graph = self.graph;
        let preference = |input: NodeId| match graph.op(input) {
            Op::Constant { .. } => 0,
            _ if self.foldable(input).is_some() => 1,
            Op::Phi if graph.inputs(input).contains(&node) => 4,
            _ if graph.usages(input).len() == 1 && self.lowered_at[input] > self.last_effect => 3,
            _ => 2,
        };
        let [a, b] = graph.operands(node);
        if preference(b) > preference(a) { [b, a] } else { [a, b] }
    }
}

impl crate::masm::MacroAssembler {
    /// Puts a constant's word in a general register. An `Int` is zero-extended.
    pub(super) fn load_constant(&mut self, to: Reg, constant: Constant) {
        match (constant, constant.bits()) {
            (Constant::Object { object }, _) => self.mov(true, to, Mem::absolute(object.0)),
            (_, None | Some(0)) => self.zero(to),
            (Constant::Int { value }, _) => self.mov_source(false, to, value.into()),
            (_, Some(bits)) => self.mov_constant(to, bits),
        }
    }
}
