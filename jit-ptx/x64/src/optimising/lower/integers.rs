//! Integer arithmetic.

use cortado_classfile::Kind;
use cortado_graph::ir::{BinaryOp, NodeId, Type, UnaryOp};

use super::Lowering;
use crate::asm::*;
use crate::optimising::lir::{Address, Input};

impl Lowering<'_> {
    pub(super) fn integer_binary(&mut self, node: NodeId, op: BinaryOp) {
        match op {
            BinaryOp::Add => self.add(node),
            BinaryOp::Subtract => self.alu(node, Alu::Sub, self.graph.operands(node)),
            BinaryOp::And => self.and(node),
            BinaryOp::Or => self.alu(node, Alu::Or, self.commuted(node)),
            BinaryOp::Xor => self.alu(node, Alu::Xor, self.commuted(node)),
            BinaryOp::Multiply => self.multiply(node),
            BinaryOp::MultiplyHigh => self.multiply_high(node),
            BinaryOp::Min => self.replace_if(node, Condition::Greater),
            BinaryOp::Max => self.replace_if(node, Condition::Less),
            BinaryOp::ShiftLeft => self.shift(node, Shift::Left),
            BinaryOp::ShiftRight => self.shift(node, Shift::Signed),
            BinaryOp::ShiftRightUnsigned => self.shift(node, Shift::Unsigned),
            BinaryOp::RotateLeft => self.shift(node, Shift::RotateLeft),
            BinaryOp::Divide | BinaryOp::Remainder => unreachable!("integers have a division node of their own"),
        }
    }

    fn alu(&mut self, node: NodeId, op: Alu, [left, right]: [NodeId; 2]) {
        let wide = self.is_wide(node);
        let (right, result) = (self.source(right), self.result_over(node, left));
        self.pure(move |masm, at| masm.alu(op, wide, at.reg(result), at.source(right)));
    }

    /// The operand and the distance of a shift that an address can make.
    fn scaled(&self, node: NodeId) -> Option<(NodeId, u8)> {
        let [value, distance] = self.only_use_of(node, BinaryOp::ShiftLeft)?;
        self.immediate(distance).filter(|distance| (1..=3).contains(distance)).map(|distance| (value, distance as u8))
    }

    fn sum(&mut self, node: NodeId, base: Option<NodeId>, (index, shift): (NodeId, u8), offset: i32) {
        let wide = self.is_wide(node);
        let sum = Address { base: base.map(|base| self.reg(base)), index: Some(self.reg(index)), shift, offset };
        let result = self.result(node);
        self.pure(move |masm, at| masm.lea(wide, at.reg(result), at.mem(sum)));
    }

    fn add(&mut self, node: NodeId) {
        let wide = self.is_wide(node);
        let [a, b] = self.commuted(node);
        for (other, term) in [(a, b), (b, a)] {
            if let Some(scaled) = self.scaled(term) {
                return match self.immediate(other) {
                    Some(offset) => self.sum(node, None, scaled, offset),
                    None => self.sum(node, Some(other), scaled, 0),
                };
            }
        }
        let right = self.source(b);
        if let Input::Memory(_) = right {
            let result = self.result_over(node, a);
            return self.pure(move |masm, at| masm.alu(Alu::Add, wide, at.reg(result), at.source(right)));
        }
        let (left, result) = (self.reg(a), self.result(node));
        self.pure(move |masm, at| {
            let (result, left) = (at.reg(result), at.reg(left));
            match at.source(right) {
                right if result == left => masm.alu(Alu::Add, wide, result, right),
                Source::Immediate(right) => masm.lea(wide, result, left.at(right)),
                Source::Rm(Rm::Register(right)) if right != result.0 => {
                    masm.lea(wide, result, left.at(0).indexed(Reg(right), 0));
                }
                Source::Rm(right) => {
                    if right != result.into() {
                        masm.mov(wide, result, right);
                    }
                    masm.alu(Alu::Add, wide, result, left);
                }
            }
        });
    }

    fn and(&mut self, node: NodeId) {
        let wide = self.is_wide(node);
        let [a, b] = self.commuted(node);
        match self.graph.integer(b) {
            Some(0xff) => return self.extend(node, a, Kind::Boolean),
            Some(0xffff) => return self.extend(node, a, Kind::Char),
            Some(0xffff_ffff) => return self.extend(node, a, Kind::Int),
            _ => {}
        }
        for (inverse, other) in [(a, b), (b, a)] {
            if let Some([value, mask]) = self.only_use_of(inverse, BinaryOp::Xor)
                && self.immediate(mask) == Some(-1)
            {
                let (value, other, result) = (self.reg(value), self.rm(other), self.result(node));
                let andn = form!(andn eax, eax, eax).wide(wide);
                return self.pure(move |masm, at| masm.emit_vex(andn, at.reg(result), at.reg(value), at.rm(other)));
            }
        }
        self.alu(node, Alu::And, [a, b]);
    }

    /// Extends the low bytes of a value as a load of `kind` does.
    fn extend(&mut self, node: NodeId, value: NodeId, kind: Kind) {
        let value = match self.foldable(value).filter(|access| 1 << access.cell.shift() >= kind.bytes()) {
            Some(access) => Input::Memory(self.address(value, access)),
            None => self.rm(value),
        };
        let result = self.result(node);
        self.pure(move |masm, at| masm.load_value(kind, at.reg(result), at.rm(value)));
    }

    fn multiply(&mut self, node: NodeId) {
        let wide = self.is_wide(node);
        let [a, b] = self.commuted(node);
        match self.immediate(b) {
            Some(factor @ (3 | 5 | 9)) => self.sum(node, Some(a), (a, (factor - 1).trailing_zeros() as u8), 0),
            Some(factor) => {
                let (value, result) = (self.rm(a), self.result(node));
                self.pure(move |masm, at| masm.multiply_into(wide, at.reg(result), at.rm(value), factor));
            }
            None => {
                let (right, result) = (self.rm(b), self.result_over(node, a));
                self.pure(move |masm, at| masm.multiply(wide, at.reg(result), at.source(right)));
            }
        }
    }

    fn multiply_high(&mut self, node: NodeId) {
        let [a, b] = self.commuted(node);
        // A constant is best put in the register that is lost.
        let [a, b] = if self.graph.constant(b).is_some() { [b, a] } else { [a, b] };
        self.fixed(a, RAX);
        let right = self.rm(b);
        self.fixed_result(node, RDX);
        self.clobber(RAX);
        self.pure(move |masm, at| masm.emit_unary(form!(imul QWORD [rax]), at.rm(right)));
    }

    pub(super) fn divide(&mut self, node: NodeId, remainder: bool) {
        let wide = self.is_wide(node);
        let [dividend, divisor] = self.graph.operands(node);
        let (low, high) = self.graph.stamp(divisor).range();
        let may_overflow = (low..=high).contains(&-1) && !self.graph.stamp(dividend).is_non_negative();
        self.fixed(dividend, RAX);
        let divisor = self.lasting(divisor);
        let (result, other) = if remainder { (RDX, RAX) } else { (RAX, RDX) };
        self.fixed_result(node, result);
        self.clobber(other);
        self.pure(move |masm, at| masm.divide(wide, at.reg(divisor), may_overflow));
    }

    /// The first operand, or the second if they compare so.
    fn replace_if(&mut self, node: NodeId, condition: Condition) {
        let wide = self.is_wide(node);
        let [a, b] = self.commuted(node);
        let (other, result) = (self.reg(b), self.result_over(node, a));
        self.pure(move |masm, at| {
            masm.cmp(wide, at.reg(result), at.reg(other));
            masm.cmov(condition, wide, at.reg(result), at.reg(other));
        });
    }

    fn shift(&mut self, node: NodeId, op: Shift) {
        let wide = self.is_wide(node);
        let [value, distance] = self.graph.operands(node);
        let width = self.graph.ty(node).width() as i32;
        let form = match (self.immediate(distance).map(|distance| distance.rem_euclid(width)), op) {
            (Some(distance), Shift::RotateLeft) => {
                let (value, result) = (self.rm(value), self.result(node));
                return self.pure(move |masm, at| {
                    masm.emit_vex(form!(rorx eax, eax, 0).wide(wide), at.reg(result), 0, at.rm(value));
                    masm.push(((width - distance) % width) as u8);
                });
            }
            (Some(0), _) if !wide => return self.extend(node, value, Kind::Int),
            (Some(distance), _) => {
                let result = self.result_over(node, value);
                return self.pure(move |masm, at| masm.shift(op, wide, at.reg(result), distance as u8));
            }
            (None, Shift::RotateLeft) => {
                self.fixed(distance, RCX);
                let result = self.result_over(node, value);
                return self.pure(move |masm, at| masm.shift_by_cl(op, wide, at.reg(result)));
            }
            (None, Shift::Left) => form!(shlx eax, eax, eax),
            (None, Shift::Signed) => form!(sarx eax, eax, eax),
            (None, Shift::Unsigned) => form!(shrx eax, eax, eax),
        };
        let (value, distance, result) = (self.rm(value), self.reg(distance), self.result(node));
        self.pure(move |masm, at| masm.emit_vex(form.wide(wide), at.reg(result), at.reg(distance), at.rm(value)));
    }

    pub(super) fn integer_unary(&mut self, node: NodeId, op: UnaryOp) {
        let value = self.graph.input(node, 0);
        let wide = self.is_wide(value);
        let form = match op {
            UnaryOp::Negate => {
                let result = self.result_over(node, value);
                return self.pure(move |masm, at| masm.neg(wide, at.reg(result)));
            }
            UnaryOp::ReverseBytes => {
                let result = self.result_over(node, value);
                return self.pure(move |masm, at| masm.reverse_bytes(wide, at.reg(result)));
            }
            UnaryOp::Convert { to: Type::Int } if self.is_zero_extended(node) => {
                return self.extend(node, value, Kind::Int);
            }
            UnaryOp::Convert { to: Type::Int } => return self.alias(node, value),
            UnaryOp::Convert { .. } if !self.graph.stamp(value).is_non_negative() => form!(movsxd rax, DWORD [rax]),
            UnaryOp::Convert { .. } | UnaryOp::ZeroExtend if self.is_zero_extended(value) => {
                return self.alias(node, value);
            }
            UnaryOp::Convert { .. } | UnaryOp::ZeroExtend => return self.extend(node, value, Kind::Int),
            UnaryOp::ExtendByte => return self.extend(node, value, Kind::Byte),
            UnaryOp::ExtendShort => return self.extend(node, value, Kind::Short),
            UnaryOp::BitCount => form!(popcnt eax, eax).wide(wide),
            UnaryOp::LeadingZeros => form!(lzcnt eax, eax).wide(wide),
            UnaryOp::TrailingZeros => form!(tzcnt eax, eax).wide(wide),
            _ => unreachable!("{op:?} is not an operation on integers"),
        };
        let (value, result) = (self.rm(value), self.result(node));
        self.pure(move |masm, at| masm.emit(form, at.reg(result), at.rm(value)));
    }

    fn alias(&mut self, node: NodeId, same: NodeId) {
        self.lir.values[node] = self.value(same);
    }
}
