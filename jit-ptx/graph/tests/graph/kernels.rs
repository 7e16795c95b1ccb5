//! Kernels of loops, and the plans for their launches.

use cortado_api::*;
use cortado_classfile::Kind;
use cortado_classfile::op::*;
use cortado_graph::kernel::{Candidate, Launch, LoopKernel, Output, candidate_loops};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::vm::{INT_ARRAY, METHOD, Vm};

/// Every object is an `int[]` of this length, full of zeros.
const LENGTH: i32 = 64;
const A: u64 = 0x1000;
const B: u64 = 0x2000;

struct Arrays;

impl LiveHeap for Arrays {
    fn class_of(&self, _: u64) -> ClassId {
        INT_ARRAY
    }

    fn is_subtype(&self, class: ClassId, other: ClassId) -> bool {
        class == other
    }

    fn describe(&self, _: ClassId) -> (&str, Option<ClassId>) {
        ("[I", None)
    }

    fn length(&self, _: u64) -> Option<u32> {
        Some(LENGTH as u32)
    }

    fn read(&self, _: u64, _: u32, _: Kind) -> Option<u64> {
        Some(0)
    }

    fn fields(&self, _: u64) -> Vec<LiveField<'_>> {
        Vec::new()
    }

    fn address_of(&self, constant: ObjectConstant) -> u64 {
        constant.0.into()
    }

    fn find_method(&self, _: ClassId, _: &str, _: &str) -> Option<MethodRef> {
        None
    }
}

/// `for (; local[counter] < local[limit]; local[counter]++) body`
fn counted(counter: u8, limit: u8, body: &[u8]) -> Vec<u8> {
    let [exit, back] = [body.len() as i16 + 9, -(body.len() as i16 + 10)].map(i16::to_be_bytes);
    [&[ILOAD, counter, ILOAD, limit, IF_ICMPGE][..], &exit, body, &[IINC, counter, 1, GOTO], &back].concat()
}

/// The locals are two arrays, a counter, its limit and four more `int`s.
fn method(body: &[u8]) -> Vm {
    Vm::new("([I[IIIIIII)I", &[&counted(2, 3, body)[..], &[ILOAD, 4, IRETURN]].concat())
}

fn kernel(body: &[u8]) -> Result<LoopKernel, Refusal> {
    LoopKernel::build(&method(body), &Arrays, METHOD, 0, &[A, B, 0, 10, 0, 0, 0, 0])
}

fn plan(kernel: &LoopKernel, arrays: [u64; 2], ints: [i32; 6]) -> Result<Launch, Refusal> {
    let locals: Vec<u64> = arrays.into_iter().chain(ints.map(|int| int as u64)).collect();
    let (arguments, count) = kernel.next_run(&Arrays, &locals)?;
    kernel.kernel.plan(&Arrays, &arguments, count)
}

/// `a[i + local 4] = b[i]`
const SHIFTED_COPY: [u8; 9] = [ALOAD_0, ILOAD_2, ILOAD, 4, IADD, ALOAD_1, ILOAD_2, IALOAD, IASTORE];

#[test]
fn independence_is_decided_by_the_values_of_each_launch() {
    let candidates = candidate_loops(&method(&SHIFTED_COPY).method(METHOD));
    assert!(matches!(
        candidates[..],
        [Candidate { header: 0, obstacle: None, counter: Some((2, 1)), has_plain_test: true }]
    ));
    let kernel = kernel(&SHIFTED_COPY).unwrap();
    assert_eq!(plan(&kernel, [A, B], [2, 20, 1, 0, 0, 0]).unwrap().count, 18);
    assert!(plan(&kernel, [A, A], [0, 20, 0, 0, 0, 0]).is_ok());
    assert!(plan(&kernel, [A, A], [0, 20, 20, 0, 0, 0]).is_ok());
    assert!(plan(&kernel, [A, A], [0, 20, 19, 0, 0, 0]).unwrap_err().reason.ends_with("reads in another turn"));
}

#[test]
fn a_launch_that_stays_in_range_cannot_fail() {
    let kernel = kernel(&SHIFTED_COPY).unwrap();
    let cannot_fail = |shift| plan(&kernel, [A, B], [0, 20, shift, 0, 0, 0]).unwrap().cannot_fail;
    assert_eq!([-1, 0, LENGTH - 20, LENGTH - 19].map(cannot_fail), [false, true, true, false]);
}

#[test]
fn a_sum_is_a_reduction() {
    let kernel = kernel(&[ILOAD, 4, ALOAD_0, ILOAD_2, IALOAD, IADD, ISTORE, 4]).unwrap();
    assert!(matches!(&kernel.kernel.output, Output::Reduce(reductions) if reductions.len() == 1));
    let mut locals = [A, B, 1, 10, 100, 0, 0, 0];
    let (arguments, count) = kernel.next_run(&Arrays, &locals).unwrap();
    kernel.finish(&Arrays, &arguments, count, &Outcome::Reduced(vec![Some(23)]), &mut locals);
    assert_eq!(locals, [A, B, 10, 10, 123, 0, 0, 0]);
}

#[test]
fn a_running_total_that_is_stored_is_refused() {
    let refusal = kernel(&[ALOAD_0, ILOAD_2, ILOAD, 4, ILOAD_2, IADD, DUP, ISTORE, 4, IASTORE]).err().unwrap();
    assert_eq!(refusal.reason, "each turn needs what the one before left in local 4");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// `for (j = 0; j < width; j++) a[i * row + j * column + shift] = a[i * row + j * column]`
    #[test]
    fn plans_agree_with_running_the_nest(first in 0..3, turns in 2..7, width in 1..5u8, row in -6..9, column in -3..8, shift in -9..12) {
        let index = [ILOAD_2, ILOAD, 4, IMUL, ILOAD, 7, ILOAD, 5, IMUL, IADD];
        let copy = [&[ALOAD_0][..], &index, &[ILOAD, 6, IADD, ALOAD_0], &index, &[IALOAD, IASTORE]].concat();
        let body = [&[ICONST_0, ISTORE, 7, BIPUSH, width, ISTORE_1][..], &counted(7, 1, &copy)].concat();
        let kernel = kernel(&body).unwrap();
        let launch = plan(&kernel, [A, B], [first, first + turns, row, column, shift, 0]);

        let cells = |i: i32, shift: i32| (0..i32::from(width)).map(move |j| i * row + j * column + shift);
        let in_range = |cell: &i32| (0..LENGTH).contains(cell);
        let touched = |i| cells(i, 0).chain(cells(i, shift));
        let meet = |i, k| i != k && cells(i, shift).filter(in_range).any(|cell| touched(k).any(|other| other == cell));
        let all = || first..first + turns;
        let is_independent = all().all(|i| all().all(|k| !meet(i, k)));
        match launch {
            Ok(launch) => {
                let reach = |i: i32, j: i32| [0, shift].map(|shift| i * row + j * column + shift);
                let crosses = |i| (0..width.into()).any(|j| (0..width.into()).any(|k| j != k && in_range(&reach(i, j)[1]) && reach(i, k).contains(&reach(i, j)[1])));
                prop_assert!(kernel.kernel.spread(&Arrays, &launch).is_none() || !all().any(crosses));
                prop_assert!(is_independent);
                prop_assert_eq!(launch.cannot_fail, all().flat_map(touched).all(|cell| in_range(&cell)));
            }
            // Rows that lie apart must be seen to.
            Err(_) => prop_assert!(row.abs() <= i32::from(width) * column.abs() + shift.abs()),
        }
    }
}
