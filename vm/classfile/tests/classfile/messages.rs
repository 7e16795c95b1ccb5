use cortado_classfile::null_pointer_message;
use cortado_classfile::op::*;

use crate::assembler::{Class, plain};

#[test]
fn a_null_is_traced_to_its_source() {
    let members = || {
        let mut class = Class::default();
        let indices =
            [class.member("p/Node", "next", "Lp/Node;"), class.member("p/Node", "find", "(Ljava/lang/String;J)[I")];
        (class, indices)
    };
    let [next, find] = members().1;
    let cases: &[(&[u8], u32, Option<&str>)] = &[
        (&[ALOAD_2, ATHROW], 1, Some("Cannot throw exception because \"<parameter2>\" is null")),
        (&[ACONST_NULL, ASTORE_2, ALOAD_2, ATHROW], 3, Some("Cannot throw exception because \"<local2>\" is null")),
        (
            &[ALOAD_2, BIPUSH, 9, AALOAD, GETFIELD, 0, next, GETFIELD, 0, next, RETURN],
            7,
            Some("Cannot read field \"next\" because \"<parameter2>[9].next\" is null"),
        ),
        (
            &[ACONST_NULL, LCONST_0, INVOKESTATIC, 0, find, ICONST_0, ICONST_0, IASTORE, RETURN],
            7,
            Some("Cannot store to int array because the return value of \"p.Node.find(String, long)\" is null"),
        ),
        (&[ALOAD_2, DUP, IFNULL, 0, 5, POP, ALOAD_2, ATHROW], 7, Some("Cannot throw exception")),
        (&[RETURN], 0, None),
    ];
    for &(bytes, bci, expected) in cases {
        let class = members().0.function("(J[Lp/Node;)V", plain(bytes)).parse().unwrap();
        let method = &class.methods[0];
        assert_eq!(null_pointer_message(&class, method, &class.code(method).unwrap(), bci).as_deref(), expected);
    }
}
