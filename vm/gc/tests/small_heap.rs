//! A heap that is often full, with unshifted references.

use std::collections::HashSet;

use cortado_api::{Cause, Diagnostics};
use cortado_conformance::mock::{self, Kind, Vm};
use cortado_gc::Generational;
use cortado_heap::ReferenceStrength::*;

const MAXIMUM: usize = 16 << 20;

fn collector() -> Generational {
    Generational::new(mock::options(MAXIMUM), Diagnostics::default()).unwrap()
}

#[test]
fn random_programs_agree_with_the_model() {
    for seed in 0..4 {
        let mut vm = Vm::of_generational(collector);
        mock::program::run(&mut vm, seed, 2000);
        assert!(vm.collections.iter().any(|collection| !collection.whole_heap));
    }
    assert_eq!(cortado_heap::reference_shift(), 0);
}

#[test]
fn nearly_all_of_the_heap_can_be_filled_and_used_again() {
    let mut vm = Vm::of_generational(collector);
    for length in [1000, 30_000, 3_000_000] {
        let mut filled = 0;
        while vm.build(1, Kind::Bytes(length), &[]).is_some() && vm.build(0, Kind::Node, &[0, 1]).is_some() {
            filled += length;
            vm.allocate(Kind::Bytes(length / 3));
        }
        assert!(filled > MAXIMUM / 100 * 85, "{filled} bytes in arrays of {length}");
        vm.roots.strong.fill(None);
    }
    assert!(vm.allocate(Kind::Bytes(MAXIMUM - 16)).is_some());
    assert!(vm.allocate(Kind::Bytes(MAXIMUM)).is_none());
}

#[test]
fn short_lived_objects_need_no_full_collection() {
    let mut vm = Vm::of_generational(collector);
    for length in [10_000, 300_000].repeat(300) {
        vm.build(0, Kind::Bytes(length), &[]).unwrap();
    }
    assert!(vm.collections.len() > 10);
    assert!(vm.collections.iter().all(|collection| !collection.whole_heap));
}

#[test]
fn the_room_of_dead_mirrors_is_reused_between_live_ones() {
    let mut vm = Vm::of_generational(collector);
    for index in 0..20_000 {
        let root = usize::from(index % 20 != 0);
        vm.build(root, Kind::Mirror(200 + index % 300), &[0]).unwrap();
    }
    vm.collect(Cause::Explicit);
    assert!(vm.collector.usage().used < MAXIMUM / 8);
}

#[test]
fn a_pinned_object_stays_and_moves_again_once_it_is_released() {
    let mut vm = Vm::of_generational(collector);
    vm.build(1, Kind::Wide, &[]);
    let pinned = vm.build(0, Kind::Node, &[]).unwrap();
    vm.roots.strong[1] = None;
    vm.roots.pinned.push(pinned);
    for cause in [Cause::Allocation, Cause::Explicit, Cause::LastResort] {
        vm.collect(cause);
        assert_eq!(vm.roots.strong[0], Some(pinned));
    }
    vm.roots.pinned.clear();
    vm.collect(Cause::LastResort);
    assert_ne!(vm.roots.strong[0], Some(pinned));
}

#[test]
fn a_finalizable_object_loses_its_weak_references_first_and_its_phantom_ones_last() {
    for cause in [Cause::Allocation, Cause::Explicit] {
        let mut vm = Vm::of_generational(collector);
        vm.build(0, Kind::Node, &[]);
        for (root, strength) in [(1, Weak), (2, Final), (3, Phantom)] {
            vm.build(root, Kind::Reference(strength), &[0]);
        }
        let mut drop_and_expect = |dropped: usize, enqueued: &[usize]| {
            vm.roots.strong[dropped] = None;
            vm.collect(cause);
            let expected: HashSet<_> = enqueued.iter().filter_map(|&root| vm.roots.strong[root]).collect();
            assert_eq!(HashSet::from_iter(vm.roots.enqueued.iter().copied()), expected);
        };
        drop_and_expect(0, &[1, 2]);
        drop_and_expect(0, &[]);
        drop_and_expect(2, &[3]);
    }
}

#[test]
fn a_long_list_needs_no_deep_stack() {
    let mut vm = Vm::of_generational(collector);
    for _ in 0..200_000 {
        vm.build(0, Kind::Node, &[0]).unwrap();
    }
    assert_eq!(vm.collect(Cause::Explicit).marked_objects, 200_000);
}

#[test]
fn data_that_is_kept_is_promoted_where_it_is_and_can_then_hold_young_objects() {
    let mut vm = Vm::of_generational(collector);
    let mut promoted_in_place = 0;
    while vm.collections.len() < 4 {
        let (newest, collections) = (vm.roots.strong[0], vm.collections.len());
        let node = vm.build(0, Kind::Wide, &[0]).unwrap();
        if vm.collections.len() > collections && vm.load(node, 0) == newest {
            promoted_in_place += 1;
            let young = vm.allocate(Kind::Node);
            vm.store(newest.unwrap(), 1, young);
        }
    }
    assert!(promoted_in_place > 0);
}

#[test]
fn a_scattered_graph_with_popular_objects_is_counted_once() {
    let (mut vm, mut random) = (Vm::of_generational(collector), fastrand::Rng::with_seed(1));
    const NODES: usize = 100_000;
    vm.build(0, Kind::Array(NODES), &[]);
    for index in 0..NODES {
        let node = vm.allocate(Kind::Node);
        vm.store(vm.roots.strong[0].unwrap(), index, node);
    }
    let all = vm.roots.strong[0].take().unwrap();
    for (index, field) in (0..NODES).flat_map(|index| [(index, 0), (index, 1)]) {
        let target = if random.u8(..8) == 0 { 7 } else { random.usize(..NODES) };
        vm.store(vm.load(all, index).unwrap(), field, vm.load(all, target));
    }
    (0..20).for_each(|root| vm.roots.strong[root] = vm.load(all, root));
    assert!(vm.collect(Cause::Explicit).marked_objects > NODES as u64 / 2);
}

#[test]
#[should_panic = "which is young, from a clean card"]
fn verification_finds_a_store_without_its_barrier() {
    let mut vm = Vm::of_generational(collector);
    let mirror = vm.build(0, Kind::Mirror(1), &[]).unwrap();
    vm.collect(Cause::Allocation);
    mirror.extra_slots(mirror.shape())[0].store(vm.allocate(Kind::Node));
    vm.collect(Cause::Allocation);
}
