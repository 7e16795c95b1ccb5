//! What each arithmetic instruction computes, with PTX's results where they differ from Java's or the host's.

use std::cmp::Ordering;

use super::code::{Form, Formula, Instruction, Kind, LANES, Lanes, Row, Type, Update, each_lane};

#[inline(always)]
fn apply(rows: &mut [Row], instruction: &Instruction, form: Form, lanes: Lanes, value: impl Fn([u64; 4]) -> u64) {
    let Instruction { destination, sources: [a, b, c, d], .. } = *instruction;
    if lanes == Lanes::MAX {
        let (a, b, c, d) = (&rows[a], &rows[b], &rows[c], &rows[d]);
        let mut results = [0; LANES];
        for lane in 0..LANES {
            results[lane] = value([a[lane], b[lane], c[lane], d[lane]]) & form.mask;
        }
        rows[destination] = results;
    } else {
        for lane in each_lane(lanes) {
            rows[destination][lane] = value([rows[a][lane], rows[b][lane], rows[c][lane], rows[d][lane]]) & form.mask;
        }
    }
}

/// Makes a [`Formula`] from an expression for one lane, over the fields of the [`Form`] and the sources.
macro_rules! formula {
    ({$($fields:tt)*} |$($source:ident),*| $value:expr) => {
        |rows, instruction, form, lanes| {
            let Form { $($fields)* .. } = form;
            apply(rows, instruction, form, lanes, |[$($source,)* ..]| $value)
        }
    };
    (|$($source:ident),*| $value:expr) => { formula!({} |$($source),*| $value) };
}

pub const MOVE: Formula = formula!(|a| a);
pub const NOT: Formula = formula!(|a| !a);
pub const SELECT: Formula = formula!(|a, b, condition| if condition != 0 { a } else { b });
pub const PACK: Formula = formula!({ source, } |low, high| low | high << source.bits);
pub const HIGH_HALF: Formula = formula!({ result, } |a| a >> result.bits);

/// A formula and its operands, result first: `t` stands for the instruction's type, `w` for one twice as wide,
/// `u` for `u32` and `p` for a predicate.
pub type Operation = (Formula, &'static str);

/// `name` is the whole mnemonic but for the type, as in `mul.lo`.
pub fn operation(name: &str, ty: Type) -> Option<Operation> {
    match (ty.kind, ty.bits) {
        (_, 8) => None,
        (Kind::Float, 32) => single::operation(name),
        (Kind::Float, _) => double::operation(name),
        (Kind::Predicate, _) => logic(name),
        (Kind::Bits, _) => logic(name).or_else(|| bitwise(name, ty)),
        (Kind::Signed | Kind::Unsigned, _) => integer(name, ty),
    }
}

fn logic(name: &str) -> Option<Operation> {
    Some(match name {
        "and" => (formula!(|a, b| a & b), "ttt"),
        "or" => (formula!(|a, b| a | b), "ttt"),
        "xor" => (formula!(|a, b| a ^ b), "ttt"),
        "not" => (NOT, "tt"),
        _ => return None,
    })
}

fn low_bits(count: u64) -> u64 {
    !u64::MAX.unbounded_shl(count as u32)
}

/// Counts are clamped, not wrapped.
fn shift_right(ty: Type, value: u64, count: u64) -> u64 {
    let sign = (ty.extend(value & ty.sign).cast_signed() >> 63).cast_unsigned();
    (ty.extend(value) ^ sign).unbounded_shr(count as u32) ^ sign
}

fn bitwise(name: &str, ty: Type) -> Option<Operation> {
    Some(match (name, ty.bits) {
        ("shl", _) => (formula!(|a, count| a.unbounded_shl(count as u32)), "ttu"),
        ("shr", _) => (formula!(|a, count| a.unbounded_shr(count as u32)), "ttu"),
        (_, 16) => return None,
        ("popc", _) => (formula!(|a| a.count_ones().into()), "ut"),
        ("clz", _) => (formula!({ source, } |a| (a.leading_zeros() + source.bits - 64).into()), "ut"),
        ("brev", _) => (formula!({ source, } |a| a.reverse_bits() >> (64 - source.bits)), "tt"),
        ("bfi", _) => (formula!(|field, into, start, length| insert_field(field, into, start, length)), "tttuu"),
        ("prmt", 32) => (formula!(|low, high, selector| permute_bytes(high << 32 | low, selector)), "tttt"),
        ("shf.l.wrap", 32) => (formula!(|low, high, count| (high << 32 | low) << (count & 31) >> 32), "tttu"),
        ("shf.l.clamp", 32) => (formula!(|low, high, count| (high << 32 | low) << count.min(32) >> 32), "tttu"),
        ("shf.r.wrap", 32) => (formula!(|low, high, count| (high << 32 | low) >> (count & 31)), "tttu"),
        ("shf.r.clamp", 32) => (formula!(|low, high, count| (high << 32 | low) >> count.min(32)), "tttu"),
        _ => return None,
    })
}

/// Each half-byte of `selector` picks a byte, or with its top bit that byte's sign.
fn permute_bytes(bytes: u64, selector: u64) -> u64 {
    (0..4).fold(0, |result, place| {
        let choice = selector >> (place * 4);
        let byte = bytes >> ((choice & 7) * 8) & 0xff;
        result | if choice & 8 == 0 { byte } else { (byte >> 7) * 0xff } << (place * 8)
    })
}

fn insert_field(field: u64, into: u64, start: u64, length: u64) -> u64 {
    let place = |bits: u64| (bits & low_bits(length & 0xff)).unbounded_shl(start as u32 & 0xff);
    into & !place(u64::MAX) | place(field)
}

fn extract_field(ty: Type, value: u64, start: u64, length: u64) -> u64 {
    let (shifted, length) = (shift_right(ty, value, start & 0xff), (length & 0xff).min(64) as u32);
    if length == 0 { 0 } else { Type::new(ty.kind, length).extend(shifted) }
}

/// The position of the highest bit that differs from the sign, or all ones.
fn find_bit(ty: Type, value: u64) -> u64 {
    let magnitude = value ^ shift_right(ty, value, 64) & ty.mask;
    magnitude.checked_ilog2().unwrap_or(u32::MAX).into()
}

fn wide_product(ty: Type, a: u64, b: u64) -> u64 {
    ty.extend(a).wrapping_mul(ty.extend(b))
}

fn high_product(ty: Type, a: u64, b: u64) -> u64 {
    (ty.number(a).wrapping_mul(ty.number(b)) >> ty.bits) as u64
}

fn minimum(ty: Type, a: u64, b: u64) -> u64 {
    if ty.rank(a) < ty.rank(b) { a } else { b }
}

fn maximum(ty: Type, a: u64, b: u64) -> u64 {
    if ty.rank(a) < ty.rank(b) { b } else { a }
}

/// Why PTX leaves this quotient or remainder unspecified, if it does.
pub fn division_problem(ty: Type, is_remainder: bool, a: u64, b: u64) -> Option<&'static str> {
    if b == 0 {
        Some("division by zero")
    } else if is_remainder {
        ((a | b) & ty.sign != 0).then_some("remainder with a negative operand")
    } else {
        (ty.sign != 0 && a == ty.sign && b == ty.mask).then_some("division of the lowest integer by -1")
    }
}

fn integer(name: &str, ty: Type) -> Option<Operation> {
    let is_signed = ty.kind == Kind::Signed;
    Some(match name {
        "add" => (formula!(|a, b| a.wrapping_add(b)), "ttt"),
        "sub" => (formula!(|a, b| a.wrapping_sub(b)), "ttt"),
        "mul.lo" => (formula!(|a, b| a.wrapping_mul(b)), "ttt"),
        "mad.lo" => (formula!(|a, b, c| a.wrapping_mul(b).wrapping_add(c)), "tttt"),
        "mul.hi" => (formula!({ source, } |a, b| high_product(source, a, b)), "ttt"),
        "mad.hi" => (formula!({ source, } |a, b, c| high_product(source, a, b).wrapping_add(c)), "tttt"),
        "mul.wide" if ty.bits < 64 => (formula!({ source, } |a, b| wide_product(source, a, b)), "wtt"),
        "mad.wide" if ty.bits < 64 => {
            (formula!({ source, } |a, b, c| wide_product(source, a, b).wrapping_add(c)), "wttw")
        }
        "div" if is_signed => {
            (formula!({ source, } |a, b| (source.extend(a) as i64 / source.extend(b) as i64) as u64), "ttt")
        }
        "div" => (formula!(|a, b| a / b), "ttt"),
        "rem" => (formula!(|a, b| a % b), "ttt"),
        "neg" if is_signed => (formula!(|a| a.wrapping_neg()), "tt"),
        "abs" if is_signed => (formula!({ source, } |a| source.extend(a).cast_signed().unsigned_abs()), "tt"),
        "min" => (formula!({ source, } |a, b| minimum(source, a, b)), "ttt"),
        "max" => (formula!({ source, } |a, b| maximum(source, a, b)), "ttt"),
        "shr" => (formula!({ source, } |a, count| shift_right(source, a, count)), "ttu"),
        "bfind" if ty.bits > 16 => (formula!({ source, } |a| find_bit(source, a)), "ut"),
        "bfe" if ty.bits > 16 => {
            (formula!({ source, } |a, start, length| extract_field(source, a, start, length)), "ttuu")
        }
        _ => return None,
    })
}

/// The operation of an `atom` or `red`.
pub fn update(name: &str, ty: Type) -> Option<Update> {
    Some(match (name, ty.kind, ty.bits) {
        (_, _, ..32) | ("add", Kind::Signed, 64) => return None,
        ("and", Kind::Bits, _) => |_, old, b, _| old & b,
        ("or", Kind::Bits, _) => |_, old, b, _| old | b,
        ("xor", Kind::Bits, _) => |_, old, b, _| old ^ b,
        ("exch", Kind::Bits, _) => |_, _, b, _| b,
        ("cas", Kind::Bits, _) => |_, old, expected, new| if old == expected { new } else { old },
        ("add", Kind::Signed | Kind::Unsigned, _) => |_, old, b, _| old.wrapping_add(b),
        ("min", Kind::Signed | Kind::Unsigned, _) => |ty, old, b, _| minimum(ty, old, b),
        ("max", Kind::Signed | Kind::Unsigned, _) => |ty, old, b, _| maximum(ty, old, b),
        ("inc", Kind::Unsigned, 32) => |_, old, limit, _| if old >= limit { 0 } else { old + 1 },
        ("dec", Kind::Unsigned, 32) => |_, old, limit, _| if old == 0 || old > limit { limit } else { old - 1 },
        _ => return None,
    })
}

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

fn holds(relation: u8, outcome: Option<Ordering>) -> u64 {
    let outcome = outcome.map_or(UNORDERED, |ordering| 1 << (ordering as i8 + 1));
    u64::from(relation & outcome != 0)
}

/// The formula of a `setp`, and its [`Form::relation`].
pub fn comparison(name: &str, ty: Type) -> Option<(Formula, u8)> {
    let ordered = |name| match (name, ty.kind) {
        ("eq", _) => Some(EQUAL),
        ("ne", _) => Some(LESS | GREATER),
        (_, Kind::Bits) => None,
        ("lt", _) | ("lo", Kind::Unsigned) => Some(LESS),
        ("le", _) | ("ls", Kind::Unsigned) => Some(LESS | EQUAL),
        ("gt", _) | ("hi", Kind::Unsigned) => Some(GREATER),
        ("ge", _) | ("hs", Kind::Unsigned) => Some(GREATER | EQUAL),
        _ => None,
    };
    if ty.kind != Kind::Float {
        let formula: Formula =
            formula!({ source, relation, } |a, b| holds(relation, Some(source.rank(a).cmp(&source.rank(b)))));
        return Some((formula, ordered(name).filter(|_| ty.bits > 8)?));
    }
    let relation = match (name, name.strip_suffix('u')) {
        ("num", _) => LESS | EQUAL | GREATER,
        ("nan", _) => UNORDERED,
        (_, Some(name)) => ordered(name)? | UNORDERED,
        (_, None) => ordered(name)?,
    };
    Some((if ty.bits == 32 { single::COMPARE } else { double::COMPARE }, relation))
}

/// The formula of a `cvt`. `rounding` is all that stands between `cvt` and the types.
pub fn conversion(rounding: &str, result: Type, source: Type) -> Option<Formula> {
    use Kind::{Float, Signed, Unsigned};
    Some(match (result.kind, source.kind, rounding) {
        (Signed | Unsigned, Signed | Unsigned, "") => formula!({ source, result, } |a| result.extend(source.extend(a))),
        (Signed | Unsigned, Signed | Unsigned, "sat") => {
            formula!({ source, result, } |a| result.saturate(source.number(a)))
        }
        (Float, Signed | Unsigned, "rn") if result.bits == 32 => single::FROM_INTEGER,
        (Float, Signed | Unsigned, "rn") => double::FROM_INTEGER,
        (Float, Float, "") if result.bits > source.bits => formula!(|a| double::bits(single::value(a).into())),
        (Float, Float, "rn") if result.bits < source.bits => formula!(|a| single::bits(double::value(a) as f32)),
        (Signed | Unsigned, Float, _) => rounding_of(rounding.strip_suffix(".sat").unwrap_or(rounding), source)?.1,
        (Float, Float, _) if result.bits == source.bits => rounding_of(rounding, source)?.0,
        _ => return None,
    })
}

fn rounding_of(name: &str, source: Type) -> Option<(Formula, Formula)> {
    if source.bits == 32 { single::rounding(name) } else { double::rounding(name) }
}

/// Saturates. NaN gives 0 only where neither type has 64 bits.
fn to_integer(source: Type, result: Type, value: f64) -> u64 {
    match value.is_nan() {
        true if source.bits < 64 && result.bits < 64 => 0,
        true => result.extend(1 << (result.bits - 1)),
        false => result.saturate(value as i128),
    }
}

macro_rules! floating_point {
    ($module:ident, $float:ty, $nan:expr) => {
        mod $module {
            use super::*;

    pub const COMPARE: Formula =
                formula!({ relation, } |a, b| holds(relation, value(a).partial_cmp(&value(b))));
            pub const FROM_INTEGER: Formula = formula!({ source, } |a| bits(match source.sign {
                0 => source.extend(a) as $float,
                _ => source.extend(a).cast_signed() as $float,
            }));

            pub fn value(bits: u64) -> $float {
                <$float>::from_bits(bits as _)
            }

            /// A computed NaN has the device's own bits, which are not Java's.
            pub fn bits(value: $float) -> u64 {
                if value.is_nan() { $nan } else { value.to_bits().into() }
            }

            /// Ignores a NaN, and ranks -0 below +0.
            fn extreme(a: $float, b: $float, wanted: Ordering) -> u64 {
                bits(if b.is_nan() || !a.is_nan() && a.total_cmp(&b) == wanted { a } else { b })
            }

            /// Without `.rn` the assembler may fuse a product and a sum, so those forms are left out.
            pub fn operation(name: &str) -> Option<Operation> {
                Some(match name {
                    "add.rn" => (formula!(|a, b| bits(value(a) + value(b))), "ttt"),
                    "sub.rn" => (formula!(|a, b| bits(value(a) - value(b))), "ttt"),
                    "mul.rn" => (formula!(|a, b| bits(value(a) * value(b))), "ttt"),
                    "div.rn" => (formula!(|a, b| bits(value(a) / value(b))), "ttt"),
                    "fma.rn" => (formula!(|a, b, c| bits(value(a).mul_add(value(b), value(c)))), "tttt"),
                    "sqrt.rn" => (formula!(|a| bits(value(a).sqrt())), "tt"),
                    "rcp.rn" => (formula!(|a| bits(value(a).recip())), "tt"),
                    "neg" => (formula!(|a| bits(-value(a))), "tt"),
                    "abs" => (formula!(|a| bits(value(a).abs())), "tt"),
                    "min" => (formula!(|a, b| extreme(value(a), value(b), Ordering::Less)), "ttt"),
                    "max" => (formula!(|a, b| extreme(value(a), value(b), Ordering::Greater)), "ttt"),
                    "copysign" => (formula!(|sign, b| value(b).copysign(value(sign)).to_bits().into()), "ttt"),
                    "testp.finite" => (formula!(|a| value(a).is_finite().into()), "pt"),
                    "testp.infinite" => (formula!(|a| value(a).is_infinite().into()), "pt"),
                    "testp.number" => (formula!(|a| (!value(a).is_nan()).into()), "pt"),
                    "testp.notanumber" => (formula!(|a| value(a).is_nan().into()), "pt"),
                    "testp.subnormal" => (formula!(|a| value(a).is_subnormal().into()), "pt"),
                    _ => return None,
                })
            }

            /// Rounding to a whole number of this type, and to an integer.
            pub fn rounding(name: &str) -> Option<(Formula, Formula)> {
                macro_rules! both {
                            ($round:ident) => {(
                                formula!(|a| bits(value(a).$round())),
                                formula!({ source, result, } |a| to_integer(source, result, value(a).$round().into())),
                            )};
                        }
                Some(match name {
                    "rzi" => both!(trunc),
                    "rni" => both!(round_ties_even),
                    "rmi" => both!(floor),
                    "rpi" => both!(ceil),
                    _ => return None,
                })
            }
        }
    };
}

floating_point!(single, f32, 0x7fff_ffff);
floating_point!(double, f64, 0xfff8_0000_0000_0000);
