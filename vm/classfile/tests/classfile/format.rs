use cortado_classfile::{Access, ClassFile, FormatError, ParseOptions, op};

use crate::assembler::{Class, OPTIONS, plain};

fn good() -> Class {
    Class::default().field(Access::PRIVATE, "x\0", "I").function("()V", plain(&[op::RETURN]))
}

fn patched(at: usize, value: u8) -> Result<ClassFile, FormatError> {
    let mut bytes = good().bytes();
    bytes[at] = value;
    ClassFile::parse(bytes.into(), OPTIONS)
}

#[test]
fn a_good_class_is_read() {
    let class = good().parse().unwrap();
    assert_eq!((class.name(), class.super_name()), ("Probe", Some("java/lang/Object")));
    assert_eq!(class.pool.text(class.fields[0].name), "x\0");
    assert_eq!(class.code(class.method("f", "()V").unwrap()).unwrap().line_at(0), Some(7));
}

#[test]
fn every_truncation_is_refused() {
    let bytes = good().bytes();
    for length in 0..bytes.len() {
        assert_eq!(ClassFile::parse(bytes[..length].into(), OPTIONS).unwrap_err().to_string(), "Truncated class file");
    }
}

#[test]
fn malformed_classes_are_refused_with_the_cause() {
    let body = || plain(&[op::RETURN]);
    let cases = [
        (patched(0, 0), "Incompatible magic value 16693950"),
        (patched(10, 2), "Unknown constant tag 2"),
        (patched(13, 0), "Illegal UTF8 string"),
        (ClassFile::parse([good().bytes(), vec![0]].concat().into(), OPTIONS), "Extra bytes"),
        (good().field(Access::PUBLIC, "x\0", "I").parse(), "Duplicate field name"),
        (good().function("()V", body()).parse(), "Duplicate method name \"f\""),
        (good().field(Access::PUBLIC, "y", "La").parse(), "Field \"y\" in class Probe has illegal signature \"La\""),
        (good().field(Access::PUBLIC, "a.b", "I").parse(), "Illegal field name"),
        (
            good().field(Access::PUBLIC | Access::PRIVATE, "y", "I").parse(),
            "Illegal field modifiers in class Probe: 0x3",
        ),
        (good().method(Access::STATIC, "<init>", "()V", body()).parse(), "Method <init> in class Probe has illegal"),
        (good().method(Access::NATIVE, "g", "()V", body()).parse(), "Code attribute in native"),
        (good().function("(JJI)V", body()).parse(), "Arguments can't fit into locals"),
    ];
    for (outcome, cause) in cases {
        let error = outcome.unwrap_err();
        assert!(matches!(&error, FormatError::Malformed(message) if message.starts_with(cause)), "{error}");
    }
}

#[test]
fn versions_are_checked() {
    let unsupported = FormatError::UnsupportedVersion { name: "Probe".into(), major: 62, minor: 0 };
    assert_eq!(patched(7, 62).unwrap_err(), unsupported);
    assert!(OPTIONS.refusal("Probe", 61, u16::MAX).unwrap().contains("--enable-preview"));
    assert_eq!(ParseOptions { preview: true, ..OPTIONS }.refusal("Probe", 61, u16::MAX), None);
    assert_eq!(OPTIONS.refusal("Probe", 45, 3), None);
}
