//! The largest heap there is. Its references are shifted, and it has no spare addresses to copy into.

use cortado_api::{Cause, Diagnostics};
use cortado_conformance::mock::{self, Kind, Vm};
use cortado_gc::Generational;
use cortado_heap::MAX_HEAP;

fn collector() -> Generational {
    Generational::new(mock::options(MAX_HEAP), Diagnostics::default()).unwrap()
}

/// Takes all but `left` bytes with arrays whose memory is hardly touched.
fn ballast(vm: &mut Vm, left: usize) {
    while let room @ 1.. = MAX_HEAP - left - vm.collector.usage().used {
        let array = vm.allocate(Kind::Bytes(room.min(1 << 30) - 16));
        vm.roots.strong.push(array);
    }
}

#[test]
fn random_programs_agree_with_the_model() {
    let mut vm = Vm::of_generational(collector);
    assert_eq!(cortado_heap::reference_shift(), 3);
    mock::program::run(&mut vm, 100, 2000);

    // With no room for copies, the nursery is collected where it is.
    drop(vm);
    let mut vm = Vm::of_generational(collector);
    ballast(&mut vm, 4 << 20);
    let mut nodes = 0;
    while vm.build(1, Kind::Bytes(50_000), &[]).is_some() && vm.build(0, Kind::Node, &[0, 1]).is_some() {
        nodes += 1;
    }
    assert!(nodes >= 70, "{nodes}");
    assert!(vm.collect(Cause::Allocation).whole_heap);
}
