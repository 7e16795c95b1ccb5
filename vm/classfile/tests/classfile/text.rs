use cortado_classfile::{Kind, descriptor, text};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_java_string_survives_the_round_trip(
        units in prop::collection::vec(prop_oneof![0..0x100u16, 0xDBFC..0xDC04u16, any::<u16>()], 0..12)
    ) {
        let bytes = text::encode_utf16(&units);
        let decoded = text::decode(&bytes).unwrap();
        prop_assert_eq!(&text::decode_utf16(&bytes), &units);
        prop_assert_eq!(&text::to_utf16(&decoded), &units);
        prop_assert_eq!(&*text::encode(&decoded), &bytes[..]);
    }
}

#[test]
fn modified_utf8_differs_from_utf8() {
    assert_eq!(*text::encode("\0😀"), [0xC0, 0x80, 0xED, 0xA0, 0xBD, 0xED, 0xB8, 0x80]);
    for malformed in [&[0][..], "😀".as_bytes(), &[0xC1, 0x81], &[0xE2, 0x82]] {
        assert_eq!(text::decode(malformed), None);
    }
}

#[test]
fn descriptors_come_apart() {
    let method = "(J[[ILa)b;)[Ljava/lang/String;";
    assert_eq!(descriptor::parameters(method).collect::<Vec<_>>(), ["J", "[[I", "La)b;"]);
    assert_eq!(descriptor::shape(method), (4, Kind::Reference));
    assert_eq!(descriptor::java_name(descriptor::result(method)), "java.lang.String[]");
    assert!(descriptor::is_method_descriptor(method));
    for illegal in ["", "()", "(V)V", "(L;)V", "(La//b;)V", "(La)V", "()II", "()[V", "(é)V"] {
        assert!(!descriptor::is_method_descriptor(illegal), "{illegal}");
    }
}
