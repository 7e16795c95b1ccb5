//! Java's arithmetic in PTX, which differs from it in most corners.

use cortado_graph::ir::{BinaryOp, UnaryOp};

use super::writer::Class::{self, Double, Flag, Float, Int, Long};
use super::writer::{Operand, Writer, compute, emit};

fn nan(class: Class) -> Operand {
    Operand::Immediate(class, if class == Float { f32::NAN.to_bits().into() } else { f64::NAN.to_bits() })
}

fn double(value: f64) -> Operand {
    Operand::Immediate(Double, value.to_bits())
}

impl Writer {
    pub fn binary(&self, op: BinaryOp, a: Operand, b: Operand) -> Operand {
        let (class, width) = (a.class(), a.class().width());
        // Without a rounding mode, the assembler may fuse a product with a sum.
        let rounding = if class.is_float() { ".rn" } else { "" };
        let bitwise = |name| match class {
            Flag => compute!(self, class, "{name}.pred", a, b),
            _ => compute!(self, class, "{name}.b{width}", a, b),
        };
        // PTX clamps a count where Java wraps it.
        let count = || match b {
            Operand::Immediate(_, count) => Operand::Immediate(Int, count % u64::from(width)),
            _ => compute!(self, Int, "and.b32", b, width - 1),
        };
        match op {
            BinaryOp::Add => compute!(self, class, "add{rounding}.{class}", a, b),
            BinaryOp::Subtract => compute!(self, class, "sub{rounding}.{class}", a, b),
            BinaryOp::Multiply if class.is_float() => compute!(self, class, "mul.rn.{class}", a, b),
            BinaryOp::Multiply => compute!(self, class, "mul.lo.{class}", a, b),
            BinaryOp::MultiplyHigh => compute!(self, class, "mul.hi.{class}", a, b),
            BinaryOp::Divide => compute!(self, class, "div.rn.{class}", a, b),
            BinaryOp::Remainder => self.cast(self.remainder(self.cast(a, Double), self.cast(b, Double)), class),
            BinaryOp::Min => self.extreme("min", a, b),
            BinaryOp::Max => self.extreme("max", a, b),
            BinaryOp::And => bitwise("and"),
            BinaryOp::Or => bitwise("or"),
            BinaryOp::Xor => bitwise("xor"),
            BinaryOp::ShiftLeft => compute!(self, class, "shl.b{width}", a, count()),
            BinaryOp::ShiftRight => compute!(self, class, "shr.s{width}", a, count()),
            BinaryOp::ShiftRightUnsigned => compute!(self, class, "shr.u{width}", a, count()),
            BinaryOp::RotateLeft if class == Int => compute!(self, class, "shf.l.wrap.b32", a, a, b),
            BinaryOp::RotateLeft => self.funnel_left(a, a, count()),
        }
    }

    /// The upper `Long` of `high:low` shifted left by `count`, which is below 64.
    pub fn funnel_left(&self, high: Operand, low: Operand, count: Operand) -> Operand {
        let from_low = compute!(self, Long, "shr.u64", low, compute!(self, Int, "sub.s32", 64, count));
        compute!(self, Long, "or.b64", compute!(self, Long, "shl.b64", high, count), from_low)
    }

    /// PTX prefers a number to NaN. It ranks the zeros as Java does.
    fn extreme(&self, name: &str, a: Operand, b: Operand) -> Operand {
        let class = a.class();
        let ordered = compute!(self, class, "{name}.{class}", a, b);
        if class.is_float() { self.select(self.compare("nan", a, b), nan(class), ordered) } else { ordered }
    }

    /// `b` is not zero. PTX defines neither the least value divided by -1 nor the remainder of a negative number.
    pub fn divide(&self, a: Operand, b: Operand, remainder: bool) -> Operand {
        let class = a.class();
        let quotient = if matches!(b, Operand::Immediate(_, bits) if bits.cast_signed() > 0) {
            compute!(self, class, "div.{class}", a, b)
        } else {
            let negates = self.compare("eq", b, -1);
            let ordinary = compute!(self, class, "div.{class}", a, self.select(negates, Operand::integer(class, 1), b));
            self.select(negates, self.unary(UnaryOp::Negate, a), ordinary)
        };
        if remainder {
            self.binary(BinaryOp::Subtract, a, self.binary(BinaryOp::Multiply, quotient, b))
        } else {
            quotient
        }
    }

    /// The exact remainder of two doubles, by long division of their mantissas.
    fn remainder(&self, a: Operand, b: Operand) -> Operand {
        let (next_digits, end) = (self.label(), self.label());
        let [a_size, b_size] = [a, b].map(|x| compute!(self, Double, "abs.f64", x));
        let (is_finite, divides) =
            (self.compare("lt", a_size, double(f64::INFINITY)), self.compare("gt", b_size, double(0.0)));
        let is_defined = self.binary(BinaryOp::And, is_finite, divides);
        let result = self.select(is_defined, a, nan(Double));
        let is_needed = self.binary(BinaryOp::And, is_defined, self.compare("ge", a_size, b_size));
        emit!(self, "@!{is_needed} bra {end}");
        let [[rest, a_exponent], [divisor, b_exponent]] = [a_size, b_size].map(|x| self.mantissa_and_exponent(x));
        let places = self.cast(self.binary(BinaryOp::Subtract, a_exponent, b_exponent), Int);
        self.bind(next_digits);
        // A mantissa leaves room for eleven more bits.
        let step = compute!(self, Int, "min.s32", places, 11);
        emit!(self, "rem.u64 {rest}, {}, {divisor}", compute!(self, Long, "shl.b64", rest, step));
        emit!(self, "sub.s32 {places}, {places}, {step}");
        emit!(self, "@{} bra {next_digits}", self.compare("gt", places, 0));
        let fraction = self.binary(BinaryOp::Multiply, self.cast(rest, Double), double(f64::EPSILON));
        let unit = self.reinterpret(compute!(self, Long, "shl.b64", b_exponent, 52), Double);
        emit!(self, "copysign.f64 {result}, {a}, {}", self.binary(BinaryOp::Multiply, fraction, unit));
        self.bind(end);
        result
    }

    /// Of a finite double without a sign. A subnormal one has the exponent of the least normal one.
    fn mantissa_and_exponent(&self, x: Operand) -> [Operand; 2] {
        let bits = self.reinterpret(x, Long);
        let exponent = compute!(self, Long, "max.s64", compute!(self, Long, "shr.u64", bits, 52), 1);
        let above_mantissa = compute!(self, Long, "shl.b64", compute!(self, Long, "sub.s64", exponent, 1), 52);
        [self.binary(BinaryOp::Subtract, bits, above_mantissa), exponent]
    }

    pub fn unary(&self, op: UnaryOp, a: Operand) -> Operand {
        let (class, width) = (a.class(), a.class().width());
        match op {
            UnaryOp::Negate => compute!(self, class, "neg.{class}", a),
            UnaryOp::Abs => compute!(self, class, "abs.{class}", a),
            UnaryOp::SquareRoot => compute!(self, class, "sqrt.rn.{class}", a),
            UnaryOp::Floor => compute!(self, class, "cvt.rmi.{class}.{class}", a),
            UnaryOp::Ceiling => compute!(self, class, "cvt.rpi.{class}.{class}", a),
            UnaryOp::Round => compute!(self, class, "cvt.rni.{class}.{class}", a),
            UnaryOp::Convert { to } => self.cast(a, Class::of(to)),
            UnaryOp::Reinterpret { to } => self.reinterpret(a, Class::of(to)),
            UnaryOp::ZeroExtend => compute!(self, Long, "cvt.u64.u32", a),
            UnaryOp::ExtendByte => compute!(self, Int, "bfe.s32", a, 0, 8),
            UnaryOp::ExtendShort => compute!(self, Int, "bfe.s32", a, 0, 16),
            UnaryOp::BitCount => compute!(self, Int, "popc.b{width}", a),
            UnaryOp::LeadingZeros => compute!(self, Int, "clz.b{width}", a),
            UnaryOp::TrailingZeros => compute!(self, Int, "clz.b{width}", compute!(self, class, "brev.b{width}", a)),
            UnaryOp::ReverseBytes if class == Int => compute!(self, Int, "prmt.b32", a, 0, "0x0123"),
            UnaryOp::ReverseBytes => {
                let halves = [a, compute!(self, Long, "shr.u64", a, 32)];
                let [high, low] = halves.map(|half| self.unary(op, self.cast(half, Int)));
                compute!(self, Long, "mov.b64", format_args!("{{{low}, {high}}}"))
            }
        }
    }

    /// Java's cast, which rounds once.
    pub fn cast(&self, a: Operand, to: Class) -> Operand {
        match (a.class(), to) {
            (from, _) if from == to => a,
            (from @ (Int | Long), Int | Long) | (from @ Float, Double) => compute!(self, to, "cvt.{to}.{from}", a),
            (from, Float | Double) => compute!(self, to, "cvt.rn.{to}.{from}", a),
            // PTX saturates as Java does, but does not always make NaN zero.
            (from, _) => {
                let truncated = compute!(self, to, "cvt.rzi.{to}.{from}", a);
                self.select(self.compare("nan", a, a), Operand::integer(to, 0), truncated)
            }
        }
    }

    pub fn reinterpret(&self, a: Operand, to: Class) -> Operand {
        let width = to.width();
        match a {
            Operand::Immediate(_, bits) => Operand::Immediate(to, bits),
            Operand::Register(..) => compute!(self, to, "mov.b{width}", a),
        }
    }
}
