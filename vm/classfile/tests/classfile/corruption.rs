use cortado_classfile::op::*;
use cortado_classfile::{Access, ClassFile, FrameMaps, ParseOptions, instructions, null_pointer_message, verify};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::assembler::{Body, Class, Classes, OBJECT, OPTIONS, plain};

fn specimen() -> Vec<u8> {
    let mut class = Class::default();
    let (field, constructor) = (class.member("Probe", "x", "[J"), class.member(OBJECT, "<init>", "()V"));
    let (object, throwable) = (class.class(OBJECT), class.class("java/lang/Throwable"));
    let bytes = [
        &[ALOAD_0, GETFIELD, 0, field, ICONST_0, LALOAD, DUP2, LSTORE_1, L2I][..],
        &[LOOKUPSWITCH, 0, 0, 0, 0, 0, 11, 0, 0, 0, 0],
        &[NEW, 0, object, DUP, INVOKESPECIAL, 0, constructor, IFNULL, 0xFF, 0xF9, RETURN, ATHROW],
    ];
    let frames: &[&[u8]] = &[&[252, 0, 20, 4], &[255, 0, 10, 0, 0, 0, 1, 7, 0, throwable]];
    class
        .field(Access::PRIVATE, "x", "[J")
        .method(Access::PUBLIC, "<init>", "()V", plain(&[ALOAD_0, INVOKESPECIAL, 0, constructor, RETURN]))
        .function("(LProbe;)V", Body { bytes: &bytes.concat(), handlers: &[[0, 9, 31, 0]], frames })
        .bytes()
}

/// Takes a class as far as it is accepted, and gives whether that was all the way.
fn is_accepted(bytes: &[u8]) -> bool {
    let trusting = ClassFile::parse(bytes.into(), ParseOptions { trusted: true, ..OPTIONS });
    let Ok(class) = ClassFile::parse(bytes.into(), OPTIONS) else { return false };
    assert!(trusting.is_ok(), "trust never rejects more");
    if verify(&class, &mut Classes::default()).is_err() {
        return false;
    }
    for (method, ref code) in class.methods.iter().filter_map(|method| Some((method, class.code(method)?))) {
        let maps = FrameMaps::new(
            code,
            &class.pool,
            class.pool.text(method.descriptor),
            method.access.contains(Access::STATIC),
        );
        for (bci, _) in
            instructions(&code.bytes).filter(|&(bci, _)| maps.flow.block(maps.flow.block_at(bci)).is_reachable)
        {
            let frame_size = u32::from(code.max_locals) + u32::from(code.max_stack);
            assert!(maps.references_at(code, &class.pool, bci).iter().all(|&slot| slot < frame_size));
            assert!(
                null_pointer_message(&class, method, code, bci).is_none_or(|message| message.starts_with("Cannot"))
            );
        }
    }
    true
}

#[test]
fn the_specimen_is_sound() {
    assert!(is_accepted(&specimen()));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 10_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    /// Damage is refused or harmless: what the verifier accepts, the analyses can handle.
    #[test]
    fn corruption_never_panics(damage in prop::collection::vec((any::<Index>(), prop_oneof![0..32u8, any::<u8>()]), 1..3)) {
        let mut bytes = specimen();
        for (at, value) in damage {
            *at.get_mut(&mut bytes) = value;
        }
        is_accepted(&bytes);
    }
}
