use cortado_classfile::op::*;
use cortado_classfile::{Access, VerifyError, verify};

use crate::assembler::{Body, Class, Classes, OBJECT, plain};

/// `ok`, or the first line of the complaint.
fn verdict(class: Class) -> String {
    match verify(&class.parse().unwrap(), &mut Classes::default()) {
        Ok(()) => "ok".into(),
        Err(VerifyError::Rejected(message) | VerifyError::Malformed(message)) => message.lines().next().unwrap().into(),
        Err(VerifyError::Lookup(())) => "lookup".into(),
    }
}

#[track_caller]
fn check(class: Class, expected: &str) {
    let verdict = verdict(class);
    assert!(verdict.starts_with(expected), "expected {expected}, got {verdict}");
}

#[test]
fn straight_code_is_type_checked() {
    let cases: &[(&str, &[u8], &str)] = &[
        ("()V", &[POP, RETURN], "Operand stack underflow"),
        ("()V", &[LCONST_0, DUP2, DUP2, RETURN], "Operand stack overflow"),
        ("()V", &[LCONST_0, DUP, RETURN], "Bad type on operand stack"),
        ("()V", &[LCONST_0, ICONST_0, DUP_X1, RETURN], "Bad type on operand stack"),
        ("()V", &[LCONST_0, ICONST_0, DUP_X2, RETURN], "ok"),
        ("()V", &[LCONST_0, LSTORE_3, RETURN], "Illegal local variable number"),
        ("()I", &[ILOAD_0, IRETURN], "Bad local variable type"),
        ("(J)J", &[ICONST_0, ISTORE_1, LLOAD_0, LRETURN], "Bad local variable type"),
        ("()I", &[RETURN], "Method expects a return value"),
        ("([B)I", &[ALOAD_0, ICONST_0, IALOAD, IRETURN], "Bad type on operand stack"),
        ("([Z)I", &[ALOAD_0, ICONST_0, BALOAD, IRETURN], "ok"),
        ("()I", &[ACONST_NULL, ICONST_0, IALOAD, IRETURN], "ok"),
        ("(LBase;)V", &[ALOAD_0, ATHROW], "Bad type on operand stack"),
        ("()V", &[NOP], "Control flow falls through code end"),
        ("()V", &[RETURN, RETURN], "Expecting a stack map frame"),
        ("()V", &[0xCB], "Bad instruction"),
        ("()V", &[GOTO, 0xFF, 0], "Expecting a stackmap frame at branch target -256"),
    ];
    for &(descriptor, bytes, expected) in cases {
        check(Class::default().function(descriptor, plain(bytes)), expected);
    }
}

#[test]
fn subtyping_loads_only_what_it_needs() {
    let cases: &[(&str, bool, &[&str])] = &[
        ("(LBase;)LBase;", true, &[]),
        ("(LBase;)Ljava/lang/Object;", true, &[]),
        ("([[I)[Ljava/lang/Object;", true, &[]),
        ("([I)[Ljava/lang/Object;", false, &[]),
        ("(LBase;)LTask;", true, &["Task"]),
        ("([I)LTask;", false, &["Task"]),
        ("([LDerived;)[LBase;", true, &["Base", "Derived"]),
        ("(LBase;)LDerived;", false, &["Derived", "Base"]),
        ("(LBase;)LMissing;", false, &["Missing"]),
    ];
    for &(descriptor, is_accepted, loaded) in cases {
        let class = Class::default().function(descriptor, plain(&[ALOAD_0, ARETURN])).parse().unwrap();
        let mut classes = Classes::default();
        assert_eq!(verify(&class, &mut classes).is_ok(), is_accepted, "{descriptor}");
        assert_eq!(classes.loaded, loaded, "{descriptor}");
    }
}

#[test]
fn branches_and_handlers_must_fit_their_frames() {
    let branch = |frames| Body { bytes: &[ILOAD_0, IFEQ, 0, 3, RETURN], frames, handlers: &[] };
    check(Class::default().function("(I)V", branch(&[&[4]])), "ok");
    check(Class::default().function("(I)V", branch(&[&[255, 0, 4, 0, 1, 2, 0, 0]])), "Inconsistent stackmap frames");
    check(Class::default().function("(I)V", branch(&[&[3]])), "StackMapTable error: bad offset");
    check(Class::default().function("(I)V", branch(&[&[200]])), "StackMapTable format error");
    for (store, expected) in [([ICONST_0, ISTORE_0], "ok"), ([FCONST_0, FSTORE_0], "Stack map does not match")] {
        let mut class = Class::default();
        let frame = [64 + 3, 7, 0, class.class("java/lang/Throwable")];
        let body = Body { bytes: &[store[0], store[1], RETURN, ATHROW], handlers: &[[0, 3, 3, 0]], frames: &[&frame] };
        check(class.function("(I)V", body), expected);
    }
}

#[test]
fn objects_are_initialised_before_use() {
    for (owner, expected) in [("Base", "ok"), (OBJECT, "Call to wrong <init> method")] {
        let mut class = Class::default();
        let (base, constructor) = (class.class("Base"), class.member(owner, "<init>", "()V"));
        check(
            class.function("()LBase;", plain(&[NEW, 0, base, DUP, INVOKESPECIAL, 0, constructor, ARETURN])),
            expected,
        );
    }
    let mut class = Class::default();
    let base = class.class("Base");
    check(class.function("()LBase;", plain(&[NEW, 0, base, ARETURN])), "Bad return type");
    check(Class::default().method(Access::PUBLIC, "<init>", "()V", plain(&[RETURN])), "Constructor must call super()");
}

#[test]
fn protected_members_serve_own_instances_only() {
    for (descriptor, expected) in [("(LProbe;)V", "ok"), ("([I)V", "ok"), ("(LBase;)V", "Bad access to protected data")]
    {
        let mut class = Class::default();
        let clone = class.member(OBJECT, "clone", "()Ljava/lang/Object;");
        check(class.function(descriptor, plain(&[ALOAD_0, INVOKEVIRTUAL, 0, clone, RETURN])), expected);
    }
}
