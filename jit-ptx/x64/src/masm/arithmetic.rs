//! The arithmetic on which Java and the processor differ. It needs no more than SSE2.

use cortado_classfile::{Arithmetic, Kind};
use dynasmrt::dynasm;

use super::{MacroAssembler, OutOfLine, SCRATCH, stub_argument};
use crate::asm::*;

impl MacroAssembler {
    /// Divides `rax` by a register that is not zero, `rax` or `rdx`. The quotient is in `rax`, the remainder in `rdx`.
    pub fn divide(&mut self, wide: bool, divisor: Reg, may_overflow: bool) {
        let divide = |masm: &mut Self| {
            match wide {
                true => dynasm!(masm ; .arch x64 ; cqo),
                false => dynasm!(masm ; .arch x64 ; cdq),
            }
            masm.emit_unary(form!(idiv DWORD [rax]).wide(wide), divisor);
        };
        if !may_overflow {
            return divide(self);
        }
        // The processor traps on the smallest value divided by -1.
        self.cmp(wide, divisor, -1);
        self.with_slow_path(
            |masm, minus_one| {
                masm.jump_if(Condition::Equal, minus_one);
                divide(masm);
            },
            |masm| {
                masm.neg(wide, RAX);
                masm.zero(RDX);
            },
        );
    }

    /// The scalar SSE instruction for an operation other than the remainder.
    pub fn float_form(op: Arithmetic, double: bool) -> Form {
        let form = match op {
            Arithmetic::Add => form!(addss xmm0, xmm0),
            Arithmetic::Sub => form!(subss xmm0, xmm0),
            Arithmetic::Mul => form!(mulss xmm0, xmm0),
            _ => form!(divss xmm0, xmm0),
        };
        form.double(double)
    }

    pub fn float_remainder(&mut self, double: bool, to: Xmm, left: Xmm, right: Xmm) {
        const INCOMPLETE: i32 = 1 << 10;
        let (load, store) = match double {
            true => (form!(fld QWORD [rax]), form!(fstp QWORD [rax])),
            false => (form!(fld DWORD [rax]), form!(fstp DWORD [rax])),
        };
        let memory = stub_argument(0);
        for operand in [right, left] {
            self.store_float(double, memory, operand);
            self.emit_unary(load, memory);
        }
        let again = self.here();
        dynasm!(self ; .arch x64 ; fprem);
        self.emit_unary(form!(fnstsw[rax]), memory);
        self.test(false, memory, INCOMPLETE);
        self.jump_if(Condition::NotEqual, again);
        self.emit_unary(store, memory);
        dynasm!(self ; .arch x64 ; fstp st0);
        self.load_float(double, to, memory);
    }

    /// The constant that holds just the sign bit.
    pub fn sign_bit(&mut self, double: bool) -> Rm {
        self.constant(if double { 1 << 63 } else { 1 << 31 })
    }

    pub fn zero_float(&mut self, register: Xmm) {
        self.emit(form!(xorps xmm0, xmm0), register, register);
    }

    /// Converts towards zero. NaN gives zero, and what is out of range the nearest value.
    pub fn float_to_integer(&mut self, double: bool, wide: bool, to: Reg, from: Xmm) {
        self.emit(form!(cvttss2si eax, xmm0).double(double).wide(wide), to, from);
        // The processor gives the smallest value for all three, and only that overflows here.
        self.cmp(wide, to, 1);
        self.rarely(Condition::Overflow, |masm| {
            masm.float_to_bits(double, SCRATCH, from);
            masm.shift(Shift::Signed, double, SCRATCH, 63);
            masm.sign_extend(SCRATCH, SCRATCH);
            masm.alu(Alu::Xor, wide, to, -1);
            masm.alu(Alu::Xor, wide, to, SCRATCH);
            masm.zero(SCRATCH);
            masm.compare_floats(double, from, from.into());
            masm.cmov(Condition::Unordered, wide, to, SCRATCH);
        });
    }

    pub fn integer_to_float(&mut self, wide: bool, double: bool, to: Xmm, from: Rm) {
        // The conversion merges into its destination, and would wait for whatever wrote it last.
        self.zero_float(to);
        self.emit(form!(cvtsi2ss xmm0, eax).double(double).wide(wide), to, from);
    }

    /// Sets the flags as for unsigned integers. NaN sets those for below, equal and unordered.
    pub fn compare_floats(&mut self, double: bool, left: Xmm, right: Rm) {
        self.emit(if double { form!(ucomisd xmm0, xmm0) } else { form!(ucomiss xmm0, xmm0) }, left, right);
    }

    /// Gives -1, 0 or 1 as `fcmpl` and its kin do.
    pub fn float_ordering(&mut self, double: bool, to: Reg, left: Xmm, right: Xmm, unordered: i8) {
        let (left, right) = if unordered < 0 { (left, right) } else { (right, left) };
        self.compare_floats(double, left, right.into());
        self.set(Condition::Above, to);
        self.emit_unary(form!(sbb DWORD [rax], DWORD 0x100).short_immediate(), to);
        self.push(0);
        if unordered >= 0 {
            self.neg(false, to);
        }
    }

    /// Turns the flags of a comparison into -1, 0 or 1. `greater` is the signed or the unsigned condition.
    pub fn ordering(&mut self, to: Reg, greater: Condition) {
        self.set_byte(greater, to);
        self.set_byte(greater.mirrored(), SCRATCH);
        self.emit(form!(sub al, [rax]).on_bytes(), to, SCRATCH);
        self.load_value(Kind::Byte, to, to);
    }

    /// Narrows an `int` to the range of `kind`.
    pub fn narrow(&mut self, kind: Kind, register: Reg) {
        match kind {
            Kind::Boolean => self.alu(Alu::And, false, register, 1),
            Kind::Byte | Kind::Char | Kind::Short => self.load_value(kind, register, register),
            _ => {}
        }
    }
}

impl Condition {
    pub fn signed(condition: cortado_classfile::Condition) -> Self {
        use cortado_classfile::Condition::*;
        match condition {
            Eq => Self::Equal,
            Ne => Self::NotEqual,
            Lt => Self::Less,
            Ge => Self::GreaterOrEqual,
            Gt => Self::Greater,
            Le => Self::LessOrEqual,
        }
    }
}
