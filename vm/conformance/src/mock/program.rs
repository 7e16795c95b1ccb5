//! Random programs, which do all that a VM can do to its heap.

use cortado_api::Cause;
use cortado_heap::ObjRef;
use cortado_heap::ReferenceStrength::*;
use fastrand::Rng;

use super::{Kind, ROOTS, Vm};

pub fn run(vm: &mut Vm, seed: u64, steps: usize) {
    let random = &mut Rng::with_seed(seed);
    let mirror = vm.build(0, Kind::Mirror(3), &[]).unwrap();
    vm.model.define_unloadable(mirror);
    vm.build(1, Kind::Unloadable, &[]).unwrap();
    // Nothing else keeps that mirror alive, and this root is never overwritten.
    vm.roots.strong.push(vm.roots.strong[1]);
    for _ in 0..steps {
        step(vm, random);
    }
}

fn step(vm: &mut Vm, random: &mut Rng) {
    let [root, left, right] = [(); 3].map(|()| random.usize(..ROOTS));
    match random.u32(..1000) {
        0..450 => {
            let kind = any_kind(random);
            if vm.build(root, kind, &[left, right]).is_none() {
                vm.roots.strong[..ROOTS].fill(None);
            }
        }
        450..700 => {
            let (holder, value) = (any_object(vm, random), any_object(vm, random));
            // A referent is set only when its reference is made.
            let first = holder.map_or(0, |it| usize::from(matches!(vm.model.kind(it), Kind::Reference(_))));
            if let Some(holder) = holder.filter(|&it| vm.model.kind(it).slots() > 0) {
                vm.store(holder, random.usize(first..vm.model.kind(holder).slots()), value);
            }
        }
        700..800 => vm.roots.strong[root] = any_object(vm, random),
        800..920 => vm.roots.strong[root] = None,
        920..960 => vm.roots.weak[root] = any_object(vm, random),
        960..970 => vm.roots.strong[root] = vm.roots.weak[left],
        970..974 => vm.roots.pinned.extend(any_object(vm, random)),
        974..980 => vm.roots.pinned.clear(),
        980..983 => fan_out(vm, random, root, left),
        983..996 => _ = vm.collect(Cause::Allocation),
        996..999 => _ = vm.collect(Cause::Explicit),
        _ => _ = vm.collect(Cause::LastResort),
    }
}

fn any_kind(random: &mut Rng) -> Kind {
    match random.u32(..100) {
        0..30 => Kind::Node,
        30..35 => Kind::Empty,
        35..42 => Kind::Wide,
        42..55 => Kind::Bytes(random.usize(..100)),
        55..60 => Kind::Bytes(random.usize(..200_000)),
        60..70 => Kind::Array(random.usize(..300)),
        70 => Kind::Array(random.usize(..80_000)),
        71..77 => Kind::Mirror(random.usize(..200)),
        77 if random.u8(..8) == 0 => Kind::Mirror(40_000),
        _ => Kind::Reference([Soft, Weak, Final, Phantom][random.usize(..4)]),
    }
}

fn any_object(vm: &Vm, random: &mut Rng) -> Option<ObjRef> {
    let mut object = vm.roots.strong[random.usize(..ROOTS)]?;
    while random.u8(..4) > 0 && vm.model.kind(object).slots() > 0 {
        let Some(next) = vm.load(object, random.usize(..vm.model.kind(object).slots())) else { break };
        object = next;
    }
    Some(object)
}

/// Builds an array of nodes that point to each other, which is enough work for several threads.
fn fan_out(vm: &mut Vm, random: &mut Rng, root: usize, scratch: usize) {
    let length = random.usize(1..20_000);
    if root == scratch || vm.build(root, Kind::Array(length), &[]).is_none() {
        return;
    }
    for index in 0..length {
        let Some(node) = vm.build(scratch, Kind::Node, &[]) else { return };
        let array = vm.roots.strong[root].unwrap();
        vm.store(node, 0, vm.load(array, random.usize(..=index)));
        vm.store(array, index, Some(node));
    }
}
