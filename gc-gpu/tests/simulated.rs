//! Generated heaps, marked on the simulator. The mock VM checks each collection against its model, and the collector
//! checks the device's marks against the CPU's.

use std::sync::Arc;
use std::time::Duration;

use cortado_api::{Cause, Collection, Diagnostics};
use cortado_conformance::mock::{self, Kind, Vm};
use cortado_gc::{Accelerator, Generational, Pending, StoppedHeap, Turn};
use cortado_gc_gpu::{GpuMarker, When};
use cortado_gpu::sim::{Config, Simulator};
use cortado_gpu::{Choice, Gpu};
use parking_lot::Mutex;

/// The process's one collector uses whichever marker is here.
static MARKER: Mutex<Option<GpuMarker>> = Mutex::new(None);
static ACCOUNT: Mutex<String> = Mutex::new(String::new());

struct Current;

// SAFETY: it only passes the calls on, and a marker is replaced only between collections.
unsafe impl Accelerator for Current {
    fn pause(&mut self) {
        MARKER.lock().as_mut().map(GpuMarker::pause);
    }

    fn begin(&mut self, heap: StoppedHeap<'_>) -> bool {
        MARKER.lock().as_mut().is_some_and(|marker| marker.begin(heap))
    }

    fn mark(&mut self, heap: StoppedHeap<'_>, frontier: &[Pending]) -> Option<Turn> {
        MARKER.lock().as_mut()?.mark(heap, frontier)
    }

    fn end(&mut self, heap: StoppedHeap<'_>, took: Duration) -> String {
        *ACCOUNT.lock() = MARKER.lock().as_mut().map(|marker| marker.end(heap, took)).unwrap_or_default();
        String::new()
    }

    fn resume(&mut self, heap: StoppedHeap<'_>) {
        MARKER.lock().iter_mut().for_each(|marker| marker.resume(heap));
    }
}

fn vm_with(gpu: Gpu, when: When) -> Vm {
    let collector = || {
        Generational::with_accelerator(mock::options(4 << 30), Diagnostics::default(), Some(Box::new(Current))).unwrap()
    };
    let vm = Vm::of_generational(collector);
    *MARKER.lock() = Some(GpuMarker::new(gpu, when));
    vm
}

fn vm(config: Config) -> Vm {
    vm_with(Gpu::of(Arc::new(Simulator::new(config))), When::Always)
}

fn collect(vm: &mut Vm) -> (Collection, String) {
    (vm.collect(Cause::Explicit), ACCOUNT.lock().clone())
}

/// Puts an array of `length` nodes in root 0.
fn build_array(vm: &mut Vm, length: usize) {
    vm.build(0, Kind::Array(length), &[]);
    for index in 0..length {
        let node = vm.allocate(Kind::Node);
        vm.store(vm.roots.strong[0].unwrap(), index, node);
    }
}

/// Puts a list in front of what root 0 holds.
fn build_list(vm: &mut Vm, length: usize) {
    (0..length).for_each(|_| _ = vm.build(0, Kind::Node, &[0]));
}

#[test]
fn random_programs_agree_with_the_cpu_under_shuffled_schedules() {
    for seed in 0..4 {
        let mut vm = vm(Config { seed, multiprocessors: 1 + seed as u32 % 2, ..Config::default() });
        mock::program::run(&mut vm, seed, 1200);
        collect(&mut vm);
        assert!(vm.collections.iter().all(|collection| collection.whole_heap == (collection.gpu_marked_objects > 0)));
    }
}

#[test]
fn only_what_changed_is_copied_again() {
    let mut vm = vm(Config::default());
    build_array(&mut vm, 40_000);
    // Among what other tests left in the heap, the first collection may move the nodes.
    collect(&mut vm);
    assert_eq!(collect(&mut vm).0.gpu_marked_objects, 40_001);
    vm.store(vm.roots.strong[0].unwrap(), 777, None);
    let (collection, account) = collect(&mut vm);
    assert_eq!(collection.gpu_marked_objects, 40_000);
    assert!(account.contains(" 0 kB changed"), "{account}");
}

#[test]
fn a_list_goes_to_the_cpu_and_what_lies_behind_it_comes_back() {
    let mut vm = vm(Config::default());
    build_array(&mut vm, 30_000);
    build_list(&mut vm, 30_000);
    let (collection, account) = collect(&mut vm);
    assert!(account.contains("turns 2"), "{account}");
    assert!((25_000..31_000).contains(&collection.gpu_marked_objects), "{account}");
}

#[test]
fn many_lists_side_by_side_are_left_to_the_cpu_after_one_more_try() {
    let mut vm = vm(Config::default());
    for _ in 0..1000 {
        (0..60).for_each(|root| _ = vm.build(root, Kind::Node, &[root]));
    }
    let (collection, account) = collect(&mut vm);
    assert_eq!(collection.marked_objects, 60_000);
    assert!(account.contains("turns 2") && collection.gpu_marked_objects < 5000, "{account}");
}

#[test]
fn a_queue_that_overflows_is_enlarged() {
    let mut vm = vm(Config::default());
    build_array(&mut vm, 32 * 32 * 16);
    let (collection, account) = collect(&mut vm);
    assert_eq!(collection.gpu_marked_objects, collection.marked_objects);
    assert!(!account.contains("overflows 0"), "{account}");
}

#[test]
fn a_fault_at_any_launch_loses_nothing() {
    let mut faults_after_a_turn = 0;
    for launch in 1..6 {
        let mut vm = vm(Config { fault_at_launch: Some(launch), ..Config::default() });
        build_array(&mut vm, 10_000);
        build_list(&mut vm, 20_000);
        for _ in 0..3 {
            let (collection, account) = collect(&mut vm);
            assert_eq!(collection.marked_objects, 30_001);
            faults_after_a_turn += usize::from(account.contains("then the device failed"));
        }
        assert!(ACCOUNT.lock().contains("the device failed"));
    }
    assert!(faults_after_a_turn > 0);
}

#[test]
fn the_cpu_marks_where_the_device_is_too_small_absent_or_not_worth_it() {
    let small = Gpu::of(Arc::new(Simulator::new(Config { memory: 1 << 20, ..Config::default() })));
    for (gpu, when, reason) in [
        (small, When::Always, "on the CPU: the device is out of memory"),
        (Gpu::new(Choice::Off), When::Always, "on the CPU: the GPU is switched off"),
        (Gpu::new(Choice::Sim), When::Worthwhile, "on the CPU: the heap is smaller"),
    ] {
        let mut vm = vm_with(gpu, when);
        build_array(&mut vm, 1000);
        let (collection, account) = collect(&mut vm);
        assert_eq!((collection.marked_objects, collection.gpu_marked_objects), (1001, 0));
        assert!(account.contains(reason), "{account}");
    }
}

#[test]
#[should_panic = "the device and the CPU disagree"]
fn verification_finds_a_change_that_the_mirror_missed() {
    let mut vm = vm(Config::default());
    build_array(&mut vm, 100);
    collect(&mut vm);
    let array = vm.roots.strong[0].unwrap();
    array.extra_slots(array.shape())[50].store(None);
    collect(&mut vm);
}
