//! Each operation where PTX and Java part ways, on every pair of awkward values.

use std::fmt::Debug;

use cortado_api::Outcome;
use cortado_graph::ir::Cell;
use cortado_graph::kernel::{Output, Row};
use cortado_math::Function;

use crate::host::array;
use crate::{Rig, kernel};

trait Number: Copy + Debug {
    const CELL: Cell;
    fn samples() -> Vec<Self>;
    fn from_bytes(bytes: &[u8]) -> Self;
}

macro_rules! numbers {
    ($($ty:ident $cell:ident $samples:ident $random:expr;)*) => {$(
        impl Number for $ty {
            const CELL: Cell = Cell::$cell;

            fn samples() -> Vec<Self> {
                let mut random = fastrand::Rng::with_seed(1);
                let edges = $samples.into_iter().flat_map(|edge| [edge as $ty, -edge as $ty]);
                edges.chain(std::iter::repeat_with(|| $random(&mut random)).take(12)).collect()
            }

            fn from_bytes(bytes: &[u8]) -> Self {
                Self::from_le_bytes(bytes.try_into().unwrap())
            }
        }
    )*};
}

/// The last rounds differently to `float` by way of `double`.
const INTEGERS: [i128; 14] =
    [0, 1, 7, 31, 32, 33, 64, 65, 128, 0x8000, 1 << 31, (1 << 63) - 1, 1 << 63, (1 << 60) + (1 << 36) + 1];
const REALS: [f64; 19] = [
    0.0,
    f64::NAN,
    f64::INFINITY,
    5e-324,
    3e-310,
    1e-45,
    1e-39,
    f64::MAX,
    3.4e38,
    0.1,
    0.5,
    1.0,
    2.0,
    2.5,
    3.0,
    709.5,
    3e9,
    1e17,
    1e19,
];

numbers! {
    i32 I32 INTEGERS |random: &mut fastrand::Rng| random.i32(..);
    i64 I64 INTEGERS |random: &mut fastrand::Rng| random.i64(..);
    f32 F32 REALS |random: &mut fastrand::Rng| f32::from_bits(random.u32(..));
    f64 F64 REALS |random: &mut fastrand::Rng| (random.f64() - 0.5) * f64::from(1 << random.u32(..30));
}

/// `nodes` go on from `%next` with `%a` and `%b`, and return. The second operand is one for which `expected` has a result.
fn check_nodes<A: Number, B: Number, R: Number>(nodes: &str, expected: impl Fn(A, B) -> Option<R>) {
    let pairs = A::samples().into_iter().flat_map(|a| B::samples().into_iter().map(move |b| (a, b)));
    let (a, b): (Vec<_>, Vec<_>) = pairs.filter(|&(a, b)| expected(a, b).is_some()).unzip();
    let load = |cell: Cell, from, next| {
        format!("Load {cell:?} 16 {} Element false ( {from} %i ) -> {next} : {:?}", cell.shift(), cell.ty())
    };
    let text = format!(
        "%as = Parameter 1 : Reference\n%bs = Parameter 2 : Reference\n%first = {}\n%b = {}\n{nodes}",
        load(A::CELL, "%as", "%b"),
        load(B::CELL, "%bs", "%next"),
    );
    let kernel = kernel(
        &text.replace("%a ", "%first ").replace(": R\n", &format!(": {:?}\n", R::CELL.ty())),
        Output::Collect(Row(vec![R::CELL])),
    );
    let outcome = Rig::default().run(&kernel, a.len(), &[array(&a), array(&b)]);
    let Ok(Outcome::Collected(bytes)) = outcome else { panic!("{nodes}: {outcome:?}") };
    assert_eq!(bytes.len(), a.len() * size_of::<R>());
    for ((a, b), actual) in a.into_iter().zip(b).zip(bytes.chunks(size_of::<R>()).map(R::from_bytes)) {
        // The text tells the zeros apart, but not one NaN from another.
        assert_eq!(format!("{:?}", Some(actual)), format!("{:?}", expected(a, b)), "{nodes} with {a:?} and {b:?}");
    }
}

fn check<A: Number, B: Number, R: Number>(expression: &str, expected: impl Fn(A, B) -> R) {
    check_nodes(&format!("%r = {expression} : R\n%next = Return ( %r )"), |a, b| Some(expected(a, b)));
}

fn binary<A: Number, B: Number>(op: &str, expected: impl Fn(A, B) -> A) {
    check(&format!("Binary {op} ( %a %b )"), expected);
}

fn unary<A: Number, R: Number>(op: &str, expected: impl Fn(A) -> R) {
    check(&format!("Unary {op} ( %a )"), |a, _: A| expected(a));
}

fn test<A: Number>(test: &str, expected: impl Fn(A, A) -> bool) {
    for holds in [true, false] {
        let select = format!("%r = Select {test} {holds} ( %a %b %yes %no ) : Int\n%next = Return ( %r )");
        let nodes = format!("%yes = Constant Int 1\n%no = Constant Int 0\n{select}");
        check_nodes(&nodes, |a, b| Some(i32::from(expected(a, b) == holds)));
    }
}

macro_rules! for_integers {
    ($($module:ident $ty:ident,)*) => {$(mod $module {
        use super::*;

        #[test]
        fn division_and_remainder() {
            let nodes = |remainder| format!("%next = Divide {remainder} ( %a %b ) -> %return : R\n%return = Return ( %next )");
            check_nodes(&nodes(false), |a: $ty, b| (b != 0).then(|| a.wrapping_div(b)));
            check_nodes(&nodes(true), |a: $ty, b| (b != 0).then(|| a.wrapping_rem(b)));
        }

        #[test]
        fn shift_counts_wrap() {
            binary("ShiftLeft", |a: $ty, b: i32| a.wrapping_shl(b as u32));
            binary("ShiftRight", |a: $ty, b: i32| a.wrapping_shr(b as u32));
            binary("ShiftRightUnsigned", |a: $ty, b: i32| a.cast_unsigned().wrapping_shr(b as u32).cast_signed());
            binary("RotateLeft", |a: $ty, b: i32| a.rotate_left(b as u32));
        }

        #[test]
        fn arithmetic_wraps() {
            binary("Add", $ty::wrapping_add);
            binary("Subtract", $ty::wrapping_sub);
            binary("Multiply", $ty::wrapping_mul);
            binary("Min", $ty::min);
            binary("Max", $ty::max);
            unary("Negate", $ty::wrapping_neg);
        }

        #[test]
        fn bits() {
            unary("BitCount", |a: $ty| a.count_ones() as i32);
            unary("LeadingZeros", |a: $ty| a.leading_zeros() as i32);
            unary("TrailingZeros", |a: $ty| a.trailing_zeros() as i32);
            unary("ReverseBytes", $ty::swap_bytes);
        }

        #[test]
        fn casts_round_once() {
            unary("Convert Float", |a: $ty| a as f32);
            unary("Convert Double", |a: $ty| a as f64);
        }

        #[test]
        fn comparisons() {
            test("Equal", |a: $ty, b| a == b);
            test("Less", |a: $ty, b| a < b);
            test("Below", |a: $ty, b| a.cast_unsigned() < b.cast_unsigned());
        }
    })*};
}

macro_rules! for_reals {
    ($($module:ident $ty:ident,)*) => {$(mod $module {
        use super::*;

        #[test]
        fn arithmetic_keeps_subnormals() {
            binary("Add", |a: $ty, b: $ty| a + b);
            binary("Subtract", |a: $ty, b: $ty| a - b);
            binary("Multiply", |a: $ty, b: $ty| a * b);
            binary("Divide", |a: $ty, b: $ty| a / b);
            unary("SquareRoot", $ty::sqrt);
            unary("Negate", |a: $ty| -a);
            unary("Abs", $ty::abs);
        }

        #[test]
        fn only_fma_fuses() {
            let nodes = "%p = Binary Multiply ( %a %b ) : R\n%r = Binary Add ( %p %b ) : R\n%next = Return ( %r )";
            check_nodes(nodes, |a: $ty, b: $ty| Some(a * b + b));
            check("FusedMultiplyAdd ( %a %b %b )", |a: $ty, b| a.mul_add(b, b));
        }

        #[test]
        fn remainder_is_exact() {
            binary("Remainder", |a: $ty, b: $ty| a % b);
        }

        #[test]
        fn nan_wins_min_and_max() {
            binary("Min", |a: $ty, b: $ty| if a.is_nan() || b.is_nan() { $ty::NAN } else { std::cmp::min_by(a, b, $ty::total_cmp) });
            binary("Max", |a: $ty, b: $ty| if a.is_nan() || b.is_nan() { $ty::NAN } else { std::cmp::max_by(a, b, $ty::total_cmp) });
        }

        #[test]
        fn casts_saturate_and_make_nan_zero() {
            unary("Convert Int", |a: $ty| a as i32);
            unary("Convert Long", |a: $ty| a as i64);
        }

        #[test]
        fn rounding() {
            unary("Floor", $ty::floor);
            unary("Ceiling", $ty::ceil);
            unary("Round", $ty::round_ties_even);
        }

        #[test]
        fn opposite_comparisons_hold_for_nan() {
            test("Equal", |a: $ty, b| a == b);
            test("Less", |a: $ty, b| a < b);
            test("LessOrEqual", |a: $ty, b| a <= b);
        }
    })*};
}

for_integers!(int i32, long i64,);
for_reals!(float f32, double f64,);

#[test]
fn changes_of_width() {
    unary("ExtendByte", |a: i32| i32::from(a as i8));
    unary("ExtendShort", |a: i32| i32::from(a as i16));
    unary("ZeroExtend", |a: i32| i64::from(a as u32));
    unary("Convert Long", |a: i32| i64::from(a));
    unary("Convert Int", |a: i64| a as i32);
    unary("Convert Double", |a: f32| f64::from(a));
    unary("Convert Float", |a: f64| a as f32);
    binary("MultiplyHigh", |a: i64, b: i64| ((i128::from(a) * i128::from(b)) >> 64) as i64);
}

#[test]
fn math_gives_the_bits_of_the_cpu() {
    for function in Function::ALL {
        let (arguments, native) = (if function == Function::Pow { "%a %b" } else { "%x" }, function.native());
        let nodes = format!(
            "%x = Binary Multiply ( %a %b ) : R\n%y = Transcendental {function:?} ( {arguments} ) : R\n%next = Return ( %y )"
        );
        check_nodes(&nodes, |a: f64, b: f64| Some(native(if function == Function::Pow { a } else { a * b }, b)));
    }
}
