//! What an integer can be in the iterations of one launch.

use crate::ir::{BinaryOp, Graph, NodeId, Op, Stamp};

/// In iteration `k` the value is `stride * k + rest`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) struct Bounds {
    pub stride: i128,
    /// The least and the greatest `rest`.
    pub rest: (i128, i128),
    /// `rest` is `residue` plus a multiple of `modulus`, which may be zero.
    pub modulus: i128,
    pub residue: i128,
    /// The least and the greatest value in any iteration.
    pub all: (i128, i128),
}

pub(super) fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

fn overlap(a: (i128, i128), b: (i128, i128)) -> Option<(i128, i128)> {
    Some((a.0.max(b.0), a.1.min(b.1))).filter(|(low, high)| low <= high)
}

fn scaled((low, high): (i128, i128), factor: i128) -> (i128, i128) {
    if factor < 0 { (high * factor, low * factor) } else { (low * factor, high * factor) }
}

/// The `k` for which `stride * k` lies in a range. `stride` is not zero.
pub(super) fn multiples_within(stride: i128, range: (i128, i128)) -> (i128, i128) {
    let (low, high) = scaled(range, stride.signum());
    (-(-low).div_euclid(stride.abs()), high.div_euclid(stride.abs()))
}

impl Bounds {
    pub fn exactly(value: i128) -> Self {
        Self::within((value, value))
    }

    pub fn within(all: (i128, i128)) -> Self {
        Self { stride: 0, rest: all, modulus: (all.0 != all.1).into(), residue: all.0, all }
    }

    pub fn iteration_number(count: u64) -> Self {
        Self { stride: 1, all: (0, i128::from(count) - 1), ..Self::exactly(0) }
    }

    pub fn constant(self) -> Option<i128> {
        (self.all.0 == self.all.1).then_some(self.all.0)
    }

    /// The least and the greatest value in some of the iterations.
    pub fn during(self, iterations: (i128, i128)) -> (i128, i128) {
        let moved = scaled(iterations, self.stride);
        ((moved.0 + self.rest.0).max(self.all.0), (moved.1 + self.rest.1).min(self.all.1))
    }

    pub fn plus(self, other: Self) -> Self {
        let sum = |a: (i128, i128), b: (i128, i128)| (a.0 + b.0, a.1 + b.1);
        let (stride, rest) = (self.stride + other.stride, sum(self.rest, other.rest));
        let all = if stride == 0 {
            overlap(rest, sum(self.all, other.all)).unwrap_or(rest)
        } else {
            sum(self.all, other.all)
        };
        Self { stride, rest, modulus: gcd(self.modulus, other.modulus), residue: self.residue + other.residue, all }
    }

    pub fn times(self, factor: i128) -> Self {
        let (stride, modulus, residue) = (self.stride * factor, self.modulus * factor.abs(), self.residue * factor);
        Self { stride, rest: scaled(self.rest, factor), modulus, residue, all: scaled(self.all, factor) }
    }

    pub fn union(self, other: Self) -> Self {
        let hull = |a: (i128, i128), b: (i128, i128)| (a.0.min(b.0), a.1.max(b.1));
        if self.stride != other.stride {
            return Self::within(hull(self.all, other.all));
        }
        let modulus = gcd(gcd(self.modulus, other.modulus), self.residue - other.residue);
        Self { rest: hull(self.rest, other.rest), modulus, all: hull(self.all, other.all), ..self }
    }

    /// The values that are at most `limit`, or for a negative `direction` at least. If none is, all stay.
    pub fn up_to(self, limit: Self, direction: i128) -> Self {
        let cut = |own, limit: (i128, i128)| {
            overlap(own, if direction > 0 { (i128::MIN, limit.1) } else { (limit.0, i128::MAX) }).unwrap_or(own)
        };
        let all = cut(self.all, limit.all);
        let rest = match self.stride {
            0 => all,
            stride if stride == limit.stride => cut(self.rest, limit.rest),
            _ => self.rest,
        };
        Self { rest, all, ..self }
    }

    /// A counter that starts at these values and moves by `step` for as long as it does not pass `last`.
    pub fn counting_to(self, last: Self, step: i128) -> Self {
        let reach = if self.stride == last.stride { last } else { Self::within(last.all) };
        let span = Self { modulus: gcd(self.modulus, step), ..self };
        let open = |own: (i128, i128), to: (i128, i128)| {
            if step > 0 { (own.0, to.1.max(own.0)) } else { (to.0.min(own.1), own.1) }
        };
        if self.stride == reach.stride {
            Self { rest: open(self.rest, reach.rest), all: open(self.all, reach.all), ..span }
        } else {
            Self::within(open(self.all, reach.all))
        }
    }

    /// The result, if it is known without regard to wrapping.
    fn apply(op: BinaryOp, a: Self, b: Self, width: u32) -> Option<Self> {
        match op {
            BinaryOp::Add => Some(a.plus(b)),
            BinaryOp::Subtract => Some(a.plus(b.times(-1))),
            BinaryOp::Multiply => b.constant().map(|b| a.times(b)).or_else(|| Some(b.times(a.constant()?))),
            BinaryOp::ShiftLeft => Some(a.times(1 << (b.constant()? as u32 % width))),
            _ => None,
        }
    }

    /// The bounds if they are values of `stamp`'s type, so that nothing wrapped. They then stay small enough to multiply.
    pub fn fitting(self, stamp: Stamp) -> Option<Self> {
        let (least, most) = Stamp::any(stamp.ty()).range();
        let is_small =
            [self.stride, self.rest.0, self.rest.1, self.modulus, self.residue].iter().all(|part| part.abs() < 1 << 62);
        (least <= self.all.0 && self.all.1 <= most).then(|| if is_small { self } else { Self::within(self.all) })
    }

    /// The bounds of a binary operation on integers.
    pub fn of_binary(graph: &Graph, node: NodeId, op: BinaryOp, a: Self, b: Self) -> Self {
        let (stamp, ty) = (graph.stamp(node), graph.ty(node));
        Self::apply(op, a, b, ty.width()).and_then(|result| result.fitting(stamp)).unwrap_or_else(|| {
            let [a, b] = [(a, 0), (b, 1)]
                .map(|(bounds, index)| Stamp::between(graph.ty(graph.input(node, index)), bounds.all.0, bounds.all.1));
            let value = a.constant().zip(b.constant()).and_then(|(a, b)| crate::fold::evaluate(op, a, b));
            let range = value.map_or_else(|| crate::fold::binary_stamp(op, a, b), Stamp::of_constant).range();
            Self::within(overlap(range, stamp.range()).unwrap_or(range))
        })
    }

    /// `divisor` is positive.
    pub fn remainder(self, divisor: Self) -> Self {
        Self::within(match (self.constant(), divisor.constant()) {
            (Some(a), Some(b)) => (a % b, a % b),
            _ => (self.all.0.clamp(1 - divisor.all.1, 0), self.all.1.clamp(0, divisor.all.1 - 1)),
        })
    }

    /// The bounds of a quotient or remainder.
    pub fn of_division(graph: &Graph, node: NodeId, a: Self, b: Self) -> Self {
        if b.all.0 <= 0 {
            Self::within(graph.stamp(node).range())
        } else if *graph.op(node) == (Op::Divide { remainder: true }) {
            a.remainder(b)
        } else {
            Self::within(((a.all.0 / b.all.0).min(a.all.0 / b.all.1), (a.all.1 / b.all.0).max(a.all.1 / b.all.1)))
        }
    }
}
