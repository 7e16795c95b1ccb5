//! Floating-point arithmetic, with AVX's three operands.

use cortado_api::MathFunction;
use cortado_classfile::Arithmetic;
use cortado_graph::ir::{BinaryOp, NodeId, Type, UnaryOp};
use regalloc2::Operand;

use super::Lowering;
use crate::asm::*;
use crate::masm::{FLOAT_SCRATCH, MacroAssembler, OutOfLine};
use crate::optimising::registers::{clobbered_by_c, float};

impl Lowering<'_> {
    pub(super) fn float_binary(&mut self, node: NodeId, op: BinaryOp) {
        let double = self.is_wide(node);
        let (op, [a, b]) = match op {
            BinaryOp::Add => (Arithmetic::Add, self.commuted(node)),
            BinaryOp::Multiply => (Arithmetic::Mul, self.commuted(node)),
            BinaryOp::Subtract => (Arithmetic::Sub, self.graph.operands(node)),
            BinaryOp::Divide => (Arithmetic::Div, self.graph.operands(node)),
            BinaryOp::Remainder => return self.float_remainder(node),
            _ => {
                let [a, b] = self.graph.operands(node);
                let (a, b, result) = (self.reg(a), self.reg(b), self.result(node));
                return self.pure(move |masm, at| {
                    extreme(masm, op == BinaryOp::Min, double, [result, a, b].map(|slot| at.xmm(slot)))
                });
            }
        };
        let form = MacroAssembler::float_form(op, double);
        let (a, b, result) = (self.reg(a), self.rm(b), self.result(node));
        self.pure(move |masm, at| masm.emit_vex(form, at.xmm(result), at.xmm(a), at.rm(b)));
    }

    /// If the quotient is an exact integer, it is right or one too large, and either way the rest is not rounded.
    fn float_remainder(&mut self, node: NodeId) {
        let (double, [a, b]) = (self.is_wide(node), self.graph.operands(node));
        let [spare, divisor] = [(); 2].map(|()| self.temporary_of(Type::Double));
        let slots = [self.lasting(a), self.lasting(b), self.early_result(node), spare, divisor];
        self.pure(move |masm, at| {
            let ([a, b, rest, spare, divisor], quotient) = (slots.map(|slot| at.xmm(slot)), FLOAT_SCRATCH);
            let quickly = |masm: &mut MacroAssembler, slowly| {
                let (magnitude, sign, is_right) = (magnitude_bits(masm, double), masm.sign_bit(double), masm.label());
                masm.emit_vex(form!(andps xmm0, xmm0), rest, a, magnitude);
                masm.emit_vex(form!(andps xmm0, xmm0), divisor, b, magnitude);
                masm.emit_vex(MacroAssembler::float_form(Arithmetic::Div, double), quotient, rest, divisor);
                let exact = masm.constant(if double { 1e15_f64.to_bits().into() } else { 8e6_f32.to_bits().into() });
                masm.compare_floats(double, quotient, exact);
                masm.jump_if(Condition::AboveOrEqual, slowly);
                round(masm, double, quotient, quotient, 1);
                masm.emit_vex(form!(vfnmadd231ss xmm0, xmm0, xmm0).wide(double), rest, quotient, divisor);
                masm.zero_float(spare);
                masm.compare_floats(double, rest, spare.into());
                masm.jump_if(Condition::Unordered, slowly);
                masm.jump_if(Condition::AboveOrEqual, is_right);
                masm.emit_vex(MacroAssembler::float_form(Arithmetic::Add, double), rest, rest, divisor);
                masm.bind(is_right);
                masm.emit_vex(form!(andps xmm0, xmm0), spare, a, sign);
                masm.emit_vex(form!(orps xmm0, xmm0), rest, rest, spare);
            };
            masm.with_slow_path(quickly, |masm| masm.float_remainder(double, rest, a, b));
        });
    }

    pub(super) fn fused_multiply_add(&mut self, node: NodeId) {
        let form = form!(vfmadd231ss xmm0, xmm0, xmm0).wide(self.is_wide(node));
        let [a, b, c] = self.graph.operands(node);
        let (a, b, result) = (self.reg(a), self.rm(b), self.result_over(node, c));
        self.pure(move |masm, at| masm.emit_vex(form, at.xmm(result), at.xmm(a), at.rm(b)));
    }

    pub(super) fn transcendental(&mut self, node: NodeId, function: MathFunction) {
        for (number, &argument) in (0..).zip(self.graph.inputs(node)) {
            let value = self.value(argument);
            self.operand(Operand::reg_fixed_use(value, float(Xmm(number))));
        }
        let result = self.name(node);
        self.operand(Operand::reg_fixed_def(result, float(Xmm(0))));
        self.current.clobbers = clobbered_by_c();
        self.current.clobbers.remove(float(Xmm(0)));
        // The frame aligns the stack.
        self.lir.needs_frame = true;
        let address = Mem::absolute(self.masm.target.function(function));
        self.pure(move |masm, _| masm.call_indirect(address));
    }

    /// An operation whose operand or result is floating-point.
    pub(super) fn float_unary(&mut self, node: NodeId, op: UnaryOp) {
        let input = self.graph.input(node, 0);
        let (from_wide, to_wide) = (self.is_wide(input), self.is_wide(node));
        let from_integer = self.graph.ty(input).is_integer();
        if from_integer && matches!(op, UnaryOp::Convert { .. }) {
            let (value, result) = (self.rm(input), self.result(node));
            return self.pure(move |masm, at| masm.integer_to_float(from_wide, to_wide, at.xmm(result), at.rm(value)));
        }
        let (value, result) = (self.reg(input), self.result(node));
        self.pure(move |masm, at| {
            // Naming the operand twice keeps the result from depending on what its register held.
            let (to, from) = (at.xmm(result), at.xmm(value));
            match op {
                UnaryOp::Negate => {
                    let sign = masm.sign_bit(from_wide);
                    masm.emit_vex(form!(xorps xmm0, xmm0), to, from, sign);
                }
                UnaryOp::Abs => {
                    let magnitude = magnitude_bits(masm, from_wide);
                    masm.emit_vex(form!(andps xmm0, xmm0), to, from, magnitude);
                }
                UnaryOp::SquareRoot => masm.emit_vex(form!(sqrtss xmm0, xmm0).double(from_wide), to, from, from),
                UnaryOp::Round => round(masm, from_wide, to, from, 0),
                UnaryOp::Floor => round(masm, from_wide, to, from, 1),
                UnaryOp::Ceiling => round(masm, from_wide, to, from, 2),
                UnaryOp::Convert { to: Type::Float | Type::Double } => {
                    masm.emit_vex(form!(cvtss2sd xmm0, xmm0).double(from_wide), to, from, from);
                }
                UnaryOp::Convert { .. } => masm.float_to_integer(from_wide, to_wide, at.reg(result), from),
                UnaryOp::Reinterpret { .. } if from_integer => masm.bits_to_float(from_wide, to, at.reg(value)),
                UnaryOp::Reinterpret { .. } => masm.float_to_bits(from_wide, at.reg(result), from),
                _ => unreachable!("{op:?} is not an operation on floating-point values"),
            }
        });
    }
}

fn magnitude_bits(masm: &mut MacroAssembler, double: bool) -> Rm {
    masm.constant(if double { i64::MAX as u128 } else { i32::MAX as u128 })
}

/// `mode` is the processor's number for the direction.
fn round(masm: &mut MacroAssembler, double: bool, to: Xmm, from: Xmm, mode: u8) {
    let form = if double { form!(roundsd xmm0, xmm0, 0) } else { form!(roundss xmm0, xmm0, 0) };
    masm.emit_vex(form, to, from, from);
    masm.push(mode);
}

/// `Math.min` or `Math.max`, which differ from the processor's for zeros and NaN.
fn extreme(masm: &mut MacroAssembler, least: bool, double: bool, [to, a, b]: [Xmm; 3]) {
    let (ordinary, of_equals) = match least {
        true => (form!(minss xmm0, xmm0), form!(orps xmm0, xmm0)),
        false => (form!(maxss xmm0, xmm0), form!(andps xmm0, xmm0)),
    };
    masm.compare_floats(double, a, b.into());
    masm.with_slow_path(
        |masm, equal_or_unordered| {
            masm.jump_if(Condition::Equal, equal_or_unordered);
            masm.emit_vex(ordinary.double(double), to, a, b);
        },
        |masm| {
            masm.with_slow_path(
                |masm, unordered| {
                    masm.jump_if(Condition::Unordered, unordered);
                    masm.emit_vex(of_equals, to, a, b);
                },
                |masm| masm.emit_vex(MacroAssembler::float_form(Arithmetic::Add, double), to, a, b),
            );
        },
    );
}
