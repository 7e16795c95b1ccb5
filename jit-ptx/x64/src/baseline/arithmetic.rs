//! Arithmetic, conversions and three-way comparisons.

use cortado_classfile::{Arithmetic, Kind};

use super::Translator;
use super::stack::Item;
use crate::asm::*;
use crate::masm::MacroAssembler;

fn is_float(kind: Kind) -> bool {
    matches!(kind, Kind::Float | Kind::Double)
}

impl Translator<'_> {
    pub(super) fn arithmetic(&mut self, op: Arithmetic, kind: Kind) {
        match op {
            _ if is_float(kind) => self.float_arithmetic(op, kind),
            Arithmetic::Add => self.binary(Some(Alu::Add), kind),
            Arithmetic::Sub => self.binary(Some(Alu::Sub), kind),
            Arithmetic::And => self.binary(Some(Alu::And), kind),
            Arithmetic::Or => self.binary(Some(Alu::Or), kind),
            Arithmetic::Xor => self.binary(Some(Alu::Xor), kind),
            Arithmetic::Mul => self.binary(None, kind),
            Arithmetic::Div => self.divide(kind, RAX),
            Arithmetic::Rem => self.divide(kind, RDX),
            Arithmetic::Shl => self.shift(Shift::Left, kind),
            Arithmetic::Shr => self.shift(Shift::Signed, kind),
            Arithmetic::Ushr => self.shift(Shift::Unsigned, kind),
        }
    }

    /// `None` multiplies.
    fn binary(&mut self, op: Option<Alu>, kind: Kind) {
        let (right, left) = (self.stack.pop(kind), self.stack.pop(kind));
        let result = self.push_copy(kind, left, right.item);
        let right = self.source(right, RAX);
        match op {
            Some(op) => self.masm.alu(op, kind == Kind::Long, result, right),
            None => self.masm.multiply(kind == Kind::Long, result, right),
        }
    }

    fn divide(&mut self, kind: Kind, result: Reg) {
        let wide = kind == Kind::Long;
        let right = self.stack.peek(kind.slots());
        let divisor = self.register(right, RCX);
        if !matches!(right.item, Item::Constant(divisor) if divisor != 0) {
            self.masm.cmp(wide, divisor, 0);
            self.interpret_if(Condition::Equal);
        }
        self.load(wide, RAX, self.stack.peek(2 * kind.slots()));
        self.stack.drop(2 * kind.slots());
        self.masm.divide(wide, divisor, true);
        self.push_from(kind, result);
    }

    fn shift(&mut self, op: Shift, kind: Kind) {
        let (count, value) = (self.stack.pop(Kind::Int), self.stack.pop(kind));
        let result = self.push_copy(kind, value, count.item);
        if let Item::Constant(count) = count.item {
            self.masm.shift(op, kind == Kind::Long, result, count as u8);
        } else {
            self.load(false, RCX, count);
            self.masm.shift_by_cl(op, kind == Kind::Long, result);
        }
    }

    fn float_arithmetic(&mut self, op: Arithmetic, kind: Kind) {
        let double = kind == Kind::Double;
        let (right, left) = (self.stack.pop(kind), self.stack.pop(kind));
        let result = self.push_float_copy(kind, left, right.item);
        if op == Arithmetic::Rem {
            let right = self.float_register(right, Xmm(0));
            self.masm.float_remainder(double, result, result, right);
        } else {
            let right = self.float_source(right, Xmm(0));
            self.masm.emit(MacroAssembler::float_form(op, double), result, right);
        }
    }

    pub(super) fn negate(&mut self, kind: Kind) {
        let value = self.stack.pop(kind);
        if is_float(kind) {
            let result = self.push_float_copy(kind, value, Item::Unused);
            let sign = self.masm.sign_bit(kind == Kind::Double);
            self.masm.emit(form!(xorps xmm0, xmm0), result, sign);
        } else {
            let result = self.push_copy(kind, value, Item::Unused);
            self.masm.neg(kind == Kind::Long, result);
        }
    }

    pub(super) fn convert(&mut self, from: Kind, to: Kind) {
        let value = self.stack.pop(from);
        match (is_float(from), is_float(to)) {
            (false, false) => {
                let result = self.push_copy(to, value, Item::Unused);
                match to {
                    Kind::Long => self.masm.sign_extend(result, result),
                    _ => self.masm.narrow(to, result),
                }
            }
            (false, true) => {
                let (value, result) = (self.register(value, RAX), self.push_float_register(to));
                self.masm.integer_to_float(from == Kind::Long, to == Kind::Double, result, value.into());
            }
            (true, false) => {
                let (value, result) = (self.float_register(value, Xmm(0)), self.push_register(to));
                self.masm.float_to_integer(from == Kind::Double, to == Kind::Long, result, value);
            }
            (true, true) => {
                let result = self.push_float_copy(to, value, Item::Unused);
                self.masm.emit(form!(cvtss2sd xmm0, xmm0).double(from == Kind::Double), result, result);
            }
        }
    }

    pub(super) fn compare(&mut self, kind: Kind, unordered: i8) {
        let (right, left) = (self.stack.pop(kind), self.stack.pop(kind));
        if kind == Kind::Long {
            let (left, right) = (self.register(left, RAX), self.source(right, RCX));
            self.masm.cmp(true, left, right);
            let result = self.push_register(Kind::Int);
            self.masm.ordering(result, Condition::Greater);
        } else {
            let (left, right) = (self.float_register(left, Xmm(0)), self.float_register(right, Xmm(1)));
            let result = self.push_register(Kind::Int);
            self.masm.float_ordering(kind == Kind::Double, result, left, right, unordered);
        }
    }
}
