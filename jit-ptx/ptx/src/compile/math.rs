//! `Math`'s transcendental functions: the writer as the machine that [`cortado_math`] runs on.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Not, Shl, Shr, Sub};

use cortado_math::{Function, Machine, Table};

use super::writer::{Class, Operand, Writer, compute, emit};

/// An operand that writes the arithmetic that is done on it.
#[derive(Clone, Copy)]
pub struct Value<'a>(&'a Writer, Operand);

/// Writes the body of a function.
pub fn apply(out: &Writer, function: Function, x: Operand, y: Operand) -> Operand {
    function.apply(out, Value(out, x), Value(out, y)).1
}

impl<'a> Machine for &'a Writer {
    type Real = Value<'a>;
    type Word = Value<'a>;
    type Flag = Value<'a>;

    fn real(self, value: f64) -> Value<'a> {
        Value(self, Operand::Immediate(Class::Double, value.to_bits()))
    }

    fn word(self, value: u64) -> Value<'a> {
        Value(self, Operand::Immediate(Class::Long, value))
    }

    fn bits(self, x: Value<'a>) -> Value<'a> {
        Value(self, self.reinterpret(x.1, Class::Long))
    }

    fn with_bits(self, bits: Value<'a>) -> Value<'a> {
        Value(self, self.reinterpret(bits.1, Class::Double))
    }

    fn convert(self, word: Value<'a>) -> Value<'a> {
        Value(self, self.cast(word.1, Class::Double))
    }

    fn fma(self, a: Value<'a>, b: Value<'a>, c: Value<'a>) -> Value<'a> {
        Value(self, compute!(self, Class::Double, "fma.rn.f64", a.1, b.1, c.1))
    }

    fn negate(self, x: Value<'a>) -> Value<'a> {
        Value(self, self.unary(cortado_graph::ir::UnaryOp::Negate, x.1))
    }

    fn abs(self, x: Value<'a>) -> Value<'a> {
        Value(self, compute!(self, Class::Double, "abs.f64", x.1))
    }

    fn floor(self, x: Value<'a>) -> Value<'a> {
        Value(self, compute!(self, Class::Double, "cvt.rmi.f64.f64", x.1))
    }

    fn sqrt(self, x: Value<'a>) -> Value<'a> {
        Value(self, compute!(self, Class::Double, "sqrt.rn.f64", x.1))
    }

    fn less(self, a: Value<'a>, b: Value<'a>) -> Value<'a> {
        Value(self, self.compare("lt", a.1, b.1))
    }

    fn equal(self, a: Value<'a>, b: Value<'a>) -> Value<'a> {
        Value(self, self.compare("eq", a.1, b.1))
    }

    fn multiply_high(self, a: Value<'a>, b: Value<'a>) -> Value<'a> {
        Value(self, compute!(self, Class::Long, "mul.hi.u64", a.1, b.1))
    }

    fn funnel(self, high: Value<'a>, low: Value<'a>, count: Value<'a>) -> Value<'a> {
        Value(self, self.funnel_left(high.1, low.1, self.cast(count.1, Class::Int)))
    }

    fn look_up<const N: usize>(self, table: &'static Table, index: Value<'a>) -> [Value<'a>; N] {
        let address = compute!(self, Class::Long, "mad.lo.s64", index.1, 8, self.table(table));
        let load = |step| compute!(self, Class::Long, "ld.global.u64", format_args!("[{address}+{}]", 8 * step));
        std::array::from_fn(|step| Value(self, load(step)))
    }

    fn select(self, flag: Value<'a>, yes: Value<'a>, no: Value<'a>) -> Value<'a> {
        Value(self, Writer::select(self, flag.1, yes.1, no.1))
    }

    fn branch<const N: usize>(
        self,
        flag: Value<'a>,
        yes: impl FnOnce() -> [Value<'a>; N],
        no: impl FnOnce() -> [Value<'a>; N],
    ) -> [Value<'a>; N] {
        let (otherwise, end) = (self.label(), self.label());
        emit!(self, "@!{} bra {otherwise}", flag.1);
        let results = yes().map(|value| Value(self, self.copy(value.1)));
        emit!(self, "bra {end}");
        self.bind(otherwise);
        results.iter().zip(no()).for_each(|(result, value)| self.assign(result.1, value.1));
        self.bind(end);
        results
    }
}

/// Implements each operator as the writer's Java operation.
macro_rules! operators {
    ($($operator:ident $method:ident $op:ident,)*) => {$(
        impl $operator for Value<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self(self.0, self.0.binary(cortado_graph::ir::BinaryOp::$op, self.1, other.1))
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide, BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor,);

impl Shl<usize> for Value<'_> {
    type Output = Self;

    fn shl(self, count: usize) -> Self {
        Self(self.0, compute!(self.0, Class::Long, "shl.b64", self.1, count))
    }
}

impl Shr<usize> for Value<'_> {
    type Output = Self;

    fn shr(self, count: usize) -> Self {
        Self(self.0, compute!(self.0, Class::Long, "shr.u64", self.1, count))
    }
}

impl Not for Value<'_> {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0, compute!(self.0, Class::Flag, "not.pred", self.1))
    }
}
