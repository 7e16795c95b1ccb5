//! Intervals of `int` values, and arithmetic on them.

use cortado_classfile::{Arithmetic, Condition, Kind};

/// The values that an `int` or an array's length can have. Any other value has [`Range::ANY`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Range {
    pub low: i64,
    pub high: i64,
}

impl Range {
    pub const ANY: Range = Range { low: i32::MIN as i64, high: i32::MAX as i64 };

    /// A range that does not fit in an `int` has wrapped around, and so says nothing.
    pub fn new(low: i64, high: i64) -> Range {
        if low < Self::ANY.low || high > Self::ANY.high { Self::ANY } else { Range { low, high } }
    }

    pub fn exactly(value: impl Into<i64> + Copy) -> Range {
        Range::new(value.into(), value.into())
    }

    pub fn constant(self) -> Option<i32> {
        (self.low == self.high).then_some(self.low as i32)
    }

    pub fn contains(self, value: i32) -> bool {
        (self.low..=self.high).contains(&value.into())
    }

    pub fn join(self, other: Range) -> Range {
        Range { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// What is left after a value is narrowed to `kind`.
    pub fn as_kind(self, kind: Kind) -> Range {
        let whole = Range::of_kind(kind);
        if self.join(whole) == whole { self } else { whole }
    }

    pub fn of_kind(kind: Kind) -> Range {
        match kind {
            Kind::Boolean => Range::new(0, 1),
            Kind::Byte => Range::new(i8::MIN.into(), i8::MAX.into()),
            Kind::Char => Range::new(0, u16::MAX.into()),
            Kind::Short => Range::new(i16::MIN.into(), i16::MAX.into()),
            _ => Range::ANY,
        }
    }

    /// The part for which `self condition other` can hold.
    pub fn narrow(self, condition: Condition, other: Range) -> Option<Range> {
        let excluded = |end: i64| i64::from(other == Range { low: end, high: end });
        let (low, high) = match condition {
            Condition::Eq => (other.low, other.high),
            Condition::Ne => (self.low + excluded(self.low), self.high - excluded(self.high)),
            Condition::Lt => (self.low, other.high - 1),
            Condition::Le => (self.low, other.high),
            Condition::Gt => (other.low + 1, self.high),
            Condition::Ge => (other.low, self.high),
        };
        Some(Range { low: low.max(self.low), high: high.min(self.high) }).filter(|range| range.low <= range.high)
    }

    pub fn apply(self, operation: Arithmetic, other: Range) -> Range {
        let (a, b) = (self, other);
        let corners = |f: &dyn Fn(i64, i64) -> i64| {
            let mut all = [f(a.low, b.low), f(a.low, b.high), f(a.high, b.low), f(a.high, b.high)];
            all.sort_unstable();
            Range::new(all[0], all[3])
        };
        let (distance, both) = (b.constant().map(|distance| distance & 31), a.constant().zip(b.constant()));
        match (operation, distance, both) {
            (Arithmetic::Add, ..) => corners(&|a, b| a + b),
            (Arithmetic::Sub, ..) => corners(&|a, b| a - b),
            (Arithmetic::Mul, ..) => corners(&|a, b| a * b),
            (Arithmetic::Div, ..) if b.low > 0 => corners(&|a, b| a / b),
            (Arithmetic::Rem, ..) if b.low > 0 => {
                Range::new(a.low.min(0).max(1 - b.high), a.high.max(0).min(b.high - 1))
            }
            (Arithmetic::Shl, Some(distance), _) => corners(&|a, _| a << distance),
            (Arithmetic::Shl, ..) if b.low >= 0 && b.high < 32 => corners(&|a, b| a << b),
            (Arithmetic::Shr, Some(distance), _) => corners(&|a, _| a >> distance),
            (Arithmetic::Ushr, Some(distance), _) if a.low >= 0 => corners(&|a, _| a >> distance),
            (Arithmetic::Ushr, Some(distance), _) => Range::new(0, (u32::MAX >> distance).into()),
            (Arithmetic::And, _, Some((a, b))) => Range::exactly(a & b),
            (Arithmetic::Or, _, Some((a, b))) => Range::exactly(a | b),
            (Arithmetic::Xor, _, Some((a, b))) => Range::exactly(a ^ b),
            (Arithmetic::Or | Arithmetic::Xor, ..) if a.low >= 0 && b.low >= 0 => {
                Range::new(0, (a.high.max(b.high).unsigned_abs() + 1).next_power_of_two() as i64 - 1)
            }
            (Arithmetic::And, ..) => {
                let masks = [a, b].into_iter().filter(|range| range.low >= 0);
                masks.map(|mask| mask.high).min().map_or(Range::ANY, |high| Range::new(0, high))
            }
            _ => Range::ANY,
        }
    }
}

/// The condition with its operands exchanged.
pub(crate) fn mirrored(condition: Condition) -> Condition {
    match condition {
        Condition::Lt => Condition::Gt,
        Condition::Gt => Condition::Lt,
        Condition::Le => Condition::Ge,
        Condition::Ge => Condition::Le,
        symmetric => symmetric,
    }
}

#[cfg(test)]
mod tests {
    use Arithmetic::*;

    use super::*;

    /// A value, and a range around it.
    fn sample(random: &mut fastrand::Rng) -> (i32, Range) {
        let width = random.u32(0..32);
        let mut values = [(); 3].map(|()| random.i32(..) >> width);
        values.sort_unstable();
        let [low, value, high] = if random.bool() { values } else { [values[1]; 3] };
        (value, Range::new(low.into(), high.into()))
    }

    #[test]
    fn a_range_holds_whatever_its_values_can_give() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let ((a, left), (b, right)) = (sample(&mut random), sample(&mut random));
            let distance = b.cast_unsigned();
            let results = [
                (Add, Some(a.wrapping_add(b))),
                (Sub, Some(a.wrapping_sub(b))),
                (Mul, Some(a.wrapping_mul(b))),
                (Div, (b != 0).then(|| a.wrapping_div(b))),
                (Rem, (b != 0).then(|| a.wrapping_rem(b))),
                (Shl, Some(a.wrapping_shl(distance))),
                (Shr, Some(a.wrapping_shr(distance))),
                (Ushr, Some(a.cast_unsigned().wrapping_shr(distance).cast_signed())),
                (And, Some(a & b)),
                (Or, Some(a | b)),
                (Xor, Some(a ^ b)),
            ];
            for (operation, result) in results {
                let range = left.apply(operation, right);
                assert!(result.is_none_or(|it| range.contains(it)), "{left:?} {operation:?} {right:?} of {a}, {b}");
            }
            for (condition, holds) in [(Condition::Eq, a == b), (Condition::Lt, a < b), (Condition::Gt, a > b)] {
                let narrowed = left.narrow(if holds { condition } else { condition.negated() }, right);
                assert!(narrowed.is_some_and(|range| range.contains(a)), "{left:?} {condition:?} {right:?}");
            }
        }
    }
}
