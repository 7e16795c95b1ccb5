use cortado_classfile::op::{self, *};
use cortado_classfile::{
    Code, ConstantPool, Flow, FrameMaps, Handler, Instruction, Kind, decode, inline_subroutines, instructions,
    try_decode,
};

fn code(bytes: &[u8], handlers: &[[u16; 3]]) -> Code {
    Code::new(
        4,
        4,
        bytes,
        handlers.iter().map(|&[start, end, target]| Handler { start, end, target, catch_type: 0 }).collect(),
    )
}

fn references(code: &Code, descriptor: &str, bci: u32) -> Vec<u32> {
    let pool = ConstantPool::default();
    FrameMaps::new(code, &pool, descriptor, true).references_at(code, &pool, bci)
}

#[test]
fn the_decoder_agrees_with_the_opcode_table() {
    for opcode in (0..=u8::MAX).filter(|opcode| ![TABLESWITCH, LOOKUPSWITCH, WIDE].contains(opcode)) {
        let length = try_decode(&[opcode, 4, 0, 0, 0], 0).map(|(_, next)| next as usize);
        assert_eq!(length, op::mnemonic(opcode).map(|_| op::length(opcode)));
    }
    assert_eq!(decode(&[WIDE, IINC, 1, 0, 0xFF, 0xFE], 0), (Instruction::Increment(256, -2), 6));
    assert_eq!(decode(&[F2D], 0).0, Instruction::Convert(Kind::Float, Kind::Double));
    let table = [&[NOP, TABLESWITCH, 0, 0][..], [30, -1, 0, 10, 20].map(i32::to_be_bytes).as_flattened()].concat();
    let (Instruction::Switch(switch), 24) = decode(&table, 1) else { panic!("not a switch of 23 bytes") };
    assert_eq!((switch.cases().collect::<Vec<_>>(), switch.default), (vec![(-1, 11), (0, 21)], 31));
}

#[test]
fn a_loop_keeps_its_references() {
    let code = code(&[LCONST_0, ALOAD_0, IFNULL, 0, 6, GOTO, 0xFF, 0xFC, ALOAD_1, ARETURN], &[]);
    let flow = Flow::new(&code, &ConstantPool::default());
    let blocks: Vec<_> =
        flow.blocks().iter().map(|block| (block.start, block.is_loop_header, block.predecessors)).collect();
    assert_eq!(blocks, [(0, false, 0), (1, true, 2), (5, false, 1), (8, false, 1)]);
    assert_eq!(flow.successors(1), [3, 2]);
    assert_eq!(flow.entry_stack(3), [Kind::Long, Kind::Void]);
    assert_eq!(references(&code, "([I[I)[I", 5), [0, 1]);
    assert_eq!(references(&code, "([I[I)[I", 8), [0, 1]);
    assert_eq!(references(&code, "([I[I)[I", 9), [0, 1, 6]);
}

#[test]
fn a_handler_has_the_references_that_its_whole_range_has() {
    let code = code(&[ICONST_0, ISTORE_1, ACONST_NULL, ARETURN, ALOAD_0, ARETURN], &[[0, 3, 4]]);
    assert_eq!([1, 2, 4].map(|bci| references(&code, "([I[I)[I", bci)), [vec![0, 1], vec![0], vec![0, 4]]);
}

#[test]
fn monitors_are_counted_through_their_handlers() {
    let block = [ALOAD_0, MONITORENTER, ALOAD_0, MONITOREXIT, RETURN, ALOAD_0, MONITOREXIT, ATHROW, RETURN];
    let code = code(&block, &[[2, 4, 5], [5, 7, 5], [0, 8, 8]]);
    assert_eq!((0..9).map(|bci| code.monitors_at(bci)).collect::<Vec<_>>(), [0, 0, 1, 1, 0, 1, 1, 0, 0]);
}

#[test]
fn a_slot_on_which_paths_disagree_is_no_reference() {
    let code = code(&[ACONST_NULL, ILOAD_0, IFEQ, 0, 5, POP, ICONST_0, RETURN], &[]);
    assert_eq!([5, 7].map(|bci| references(&code, "(I)V", bci)), [vec![4], vec![]]);
}

#[test]
fn each_call_of_a_subroutine_gets_its_own_copy() {
    use Instruction::*;
    assert!(inline_subroutines(&code(&[RETURN], &[])).unwrap().is_none());
    let original = code(&[JSR, 0, 8, JSR, 0, 5, RETURN, ATHROW, ASTORE_0, RET, 0], &[[8, 9, 7]]);
    let inlined = inline_subroutines(&original).unwrap().unwrap();
    let store = Store(Kind::Reference, 0);
    let main = [Null, Goto(14), Null, Goto(21), Return(Kind::Void)];
    let expected = [&main[..], &[Throw, store, Goto(6)], &[Throw, store, Goto(12)]].concat();
    assert_eq!(instructions(&inlined.bytes).map(|(_, instruction)| instruction).collect::<Vec<_>>(), expected);
    assert_eq!(
        inlined.handlers.iter().map(|it| [it.start, it.end, it.target]).collect::<Vec<_>>(),
        [[14, 15, 13], [21, 22, 20]]
    );
}

#[test]
fn exponential_growth_is_refused() {
    let calls_next_twice = (0..40).flat_map(|local| [ASTORE, local, JSR, 0, 8, JSR, 0, 5, RET, local]);
    let bytes: Vec<u8> = [JSR, 0, 4, RETURN].into_iter().chain(calls_next_twice).chain([ASTORE, 40, RET, 40]).collect();
    assert!(inline_subroutines(&code(&bytes, &[])).unwrap_err().contains("too large"));
}
