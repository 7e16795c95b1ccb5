//! What is copied, what comes back, and what happens when something goes wrong.

use cortado_api::Outcome;
use cortado_gpu::sim::Config;
use cortado_graph::ir::{BinaryOp, Cell, Type};
use cortado_graph::kernel::{Operator, Output, Reduction, Row};
use cortado_ptx::{DeviceKernel, Error};

use crate::host::*;
use crate::{Rig, function, kernel};

const N: usize = 5000;

/// `to[i] = from[i] + 1; return from[i]`, failing if `from[i]` is negative.
fn increment() -> DeviceKernel {
    let text = "
        %from = Parameter 1 : Reference
        %to = Parameter 2 : Reference
        %one = Constant Int 1
        %zero = Constant Int 0
        %first = Load I32 16 2 Element false ( %from %i ) -> %store : Int
        %sum = Binary Add ( %first %one ) : Int
        %store = Store I32 16 2 Element false false ( %to %i %sum ) -> %guard
        %guard = Guard Less false - ( %state %first %zero ) -> %again
        %again = Load I32 16 2 Element false ( %from %i ) -> %return : Int
        %return = Return ( %again )";
    kernel(text, Output::Collect(Row(vec![Cell::I32])))
}

fn ramp(start: i32) -> Vec<i32> {
    (start..).take(N).collect()
}

fn collected(values: impl IntoIterator<Item = i32>) -> Result<Outcome, Error> {
    Ok(Outcome::Collected(values.into_iter().flat_map(i32::to_le_bytes).collect()))
}

#[test]
fn two_names_of_an_array_share_its_copy() {
    let (mut rig, kernel, a, b) = (Rig::default(), increment(), array(&ramp(0)), array(&[0; N]));
    assert_eq!(rig.run(&kernel, N, &[a, b]), collected(ramp(0)));
    assert_eq!(rig.run(&kernel, N, &[b, b]), collected(ramp(2)));
    assert_eq!(elements::<i32>(b), ramp(2));
}

#[test]
fn arrays_stay_on_the_device_until_the_host_changes_them() {
    let (mut rig, kernel, a, b) = (Rig::default(), increment(), array(&ramp(0)), array(&[0; N]));
    let mut sent = |arguments: [u64; 2]| {
        let before = rig.gpu.traffic().bytes_to_device;
        rig.run(&kernel, N, &arguments).unwrap();
        rig.gpu.traffic().bytes_to_device - before
    };
    assert!(sent([a, b]) >= 8 * N as u64);
    assert!(sent([b, a]) < 100);
    elements(a)[N / 2] = 7;
    assert!((4096..5000).contains(&sent([a, b])));
    assert_eq!(elements::<i32>(b)[N / 2 - 1..][..2], [N as i32 / 2 + 2, 8]);
}

#[test]
fn stores_of_other_threads_survive_and_objects_may_move() {
    let (mut rig, a, b) = (Rig::default(), array(&ramp(0)), array(&[0; N]));
    let new_b = moved(b);
    rig.host.meanwhile = Some(Box::new(move |kept| {
        assert_eq!(kept, [b]);
        (kept[0], elements(new_b)[3]) = (new_b, 99);
    }));
    rig.run(&increment(), 3, &[a, b]).unwrap();
    assert_eq!(elements::<i32>(new_b)[..5], [1, 2, 3, 99, 0]);
    assert_eq!(elements::<i32>(b), [0; N]);
}

#[test]
fn a_failed_iteration_leaves_the_heap_and_the_next_kernel_alone() {
    let (mut rig, kernel, a, b) = (Rig::default(), increment(), array(&ramp(0)), array(&[0; N]));
    [4000, 1234].into_iter().for_each(|index| elements(a)[index] = -5);
    assert_eq!(rig.run(&kernel, N, &[a, b]), Err(Error::Failed { iteration: 1234 }));
    assert_eq!(elements::<i32>(b), [0; N]);
    assert_eq!(rig.run(&kernel, N, &[b, a]), collected([0; N]));
}

#[test]
fn a_failure_stops_later_iterations_that_would_never_end() {
    let text = "
        %zero = Constant Int 0
        %first = Guard Equal false - ( %state %i %zero ) -> %enter
        %enter = End
        %loop = Loop ( %enter %back ) -> %back
        %back = End";
    for seed in 0..8 {
        let outcome = Rig::new(Config { seed, ..Config::default() }).run(&kernel(text, Output::Nothing), 2000, &[]);
        assert_eq!(outcome, Err(Error::Failed { iteration: 0 }));
    }
}

#[test]
fn a_full_device_refuses_and_then_takes_less() {
    let (mut rig, kernel) = (Rig::new(Config { memory: 1 << 20, ..Config::default() }), increment());
    let (large, small) = (array(&vec![0; 1 << 18]), array(&ramp(0)));
    assert_eq!(rig.run(&kernel, N, &[large, large]), Err(Error::Device(cortado_gpu::Error::OutOfMemory)));
    assert_eq!(rig.run(&kernel, N, &[small, small]), collected(ramp(1)));
}

#[test]
fn a_fault_of_the_device_leaves_the_heap_alone() {
    // The self-test and the first slice succeed.
    let mut rig = Rig::new(Config { fault_at_launch: Some(2), watchdog: true, ..Config::default() });
    let a = array(&ramp(0));
    assert!(matches!(rig.run(&increment(), N, &[a, a]), Err(Error::Device(cortado_gpu::Error::Fault(_)))));
    assert_eq!(elements::<i32>(a), ramp(0));
}

/// Gives the iteration's number, if its second bit is clear.
const FILTER: &str = "
    %two = Constant Int 2
    %zero = Constant Int 0
    %bit = Binary And ( %i %two ) : Int
    %first = If Equal true ( %bit %zero ) -> %yes %no
    %yes = Begin ppm500000 -> %some
    %some = Return ( %i )
    %no = Begin ppm500000 -> %none
    %none = Return";

#[test]
fn a_watchdog_cuts_the_range_and_the_order_stays() {
    for watchdog in [false, true] {
        let mut rig = Rig::new(Config { watchdog, ..Config::default() });
        let outcome = rig.run(&kernel(FILTER, Output::Collect(Row(vec![Cell::I32]))), N, &[]);
        assert_eq!(outcome, collected(ramp(0).into_iter().filter(|i| i & 2 == 0)));
        assert_eq!(rig.gpu.traffic().launches > 1, watchdog);
    }
}

#[test]
fn reductions_keep_the_order_of_operands() {
    for (operand, expected) in [(0, 0), (1, 40_001)] {
        let operator = function(&format!("%kept = Parameter {operand} : Int\n%first = Return ( %kept )"));
        let output = Output::Reduce(vec![Reduction { ty: Type::Int, operator: Operator::Function(operator.into()) }]);
        assert_eq!(
            Rig::default().run(&kernel(FILTER, output), 40_003, &[]),
            Ok(Outcome::Reduced(vec![Some(expected)]))
        );
    }
}

#[test]
fn reductions_of_several_values_and_of_none() {
    let output = || {
        let operators = [(Type::Int, BinaryOp::Max), (Type::Long, BinaryOp::Add)];
        Output::Reduce(operators.map(|(ty, op)| Reduction { ty, operator: Operator::Binary(op) }).into())
    };
    let (mut rig, both) = (Rig::default(), kernel("%first = Return ( %i %number )", output()));
    for count in [1, 31, 32, 1023, 1024, 33_000] {
        let expected = vec![Some(count - 1), Some(count * (count - 1) / 2)];
        assert_eq!(rig.run(&both, count as usize, &[]), Ok(Outcome::Reduced(expected)));
    }
    assert_eq!(rig.run(&kernel("%first = Return", output()), N, &[]), Ok(Outcome::Reduced(vec![None, None])));
}

#[test]
fn only_what_a_kernel_can_reach_is_copied() {
    // if (objects[i] instanceof Link link) link.value = i
    let text = "
        %objects = Parameter 1 : Reference
        %link = Constant Int 6
        %first = Load Compressed 16 2 Element false ( %objects %i ) -> %if : Reference
        %if = If InstanceOf Display(1) Fails true ( %first %link ) -> %yes %no
        %yes = Begin ppm500000 -> %store
        %store = Store I32 8 0 Field class6 false false ( %first _ %i ) -> %stored
        %stored = Return
        %no = Begin ppm500000 -> %skipped
        %skipped = Return";
    let (mut rig, large) = (Rig::default(), array(&vec![9; 1 << 18]));
    let [link, sub_link] = [LINK, SUB_LINK].map(|class| object(class, &[0, large as u32]));
    let objects = array_of(OBJECTS, &[0, large, link, sub_link].map(|object| object as u32));
    rig.run(&kernel(text, Output::Nothing), 4, &[objects]).unwrap();
    assert_eq!(
        [link, sub_link].map(|object| cells::<u32>(object, 8, 2).to_vec()),
        [2, 3].map(|i| vec![i, large as u32])
    );
    assert!(rig.gpu.traffic().bytes_to_device < 10_000);
}

#[test]
fn a_list_is_followed_to_its_end() {
    let text = "
        %head = Parameter 1 : Reference
        %null = Constant Null
        %first = End
        %loop = Loop ( %first %back ) -> %if
        %link = Phi ( %loop %head %next ) : Reference
        %sum = Phi ( %loop %i %more ) : Int
        %if = If Equal true ( %link %null ) -> %done %on
        %done = Begin ppm100000 -> %return
        %return = Return ( %sum )
        %on = Begin ppm900000 -> %value
        %value = Load I32 8 0 Field class6 false ( %link _ ) -> %next : Int
        %more = Binary Add ( %sum %value ) : Int
        %next = Load Compressed 12 0 Field class6 false ( %link _ ) -> %back : Reference
        %back = End";
    let head = (1..=100).fold(0, |next, value| object(LINK, &[value, next as u32]));
    assert_eq!(
        Rig::default().run(&kernel(text, Output::Collect(Row(vec![Cell::I32]))), 2, &[head]),
        collected([5050, 5051])
    );
}
