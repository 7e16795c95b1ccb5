use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, Register};

use super::*;

fn decode(emit: impl FnOnce(&mut Assembler)) -> Instruction {
    let mut asm = Assembler::default();
    emit(&mut asm);
    let bytes = asm.finish().unwrap().bytes;
    let instruction = Decoder::new(64, &bytes, DecoderOptions::NONE).decode();
    assert_eq!(instruction.len(), bytes.len());
    instruction
}

fn named(register: Option<Reg>) -> Register {
    register.map_or(Register::None, |register| Register::RAX + u32::from(register.0))
}

#[test]
fn every_address_decodes_as_itself() {
    let registers = || (0..16).map(|number| Some(Reg(number))).chain([None]);
    for (base, index) in registers().flat_map(|base| registers().map(move |index| (base, index))) {
        for (shift, offset) in
            [(0, 0), (1, -128), (2, 128), (3, 0x1234_5678)].into_iter().filter(|_| index != Some(RSP))
        {
            let address = Mem { base, index, shift, offset };
            let legacy = decode(|asm| asm.mov(true, R9, address));
            let vex = decode(|asm| asm.emit_vex(form!(addsd xmm0, xmm0), Xmm(3), Xmm(12), address));
            assert_eq!((legacy.mnemonic(), legacy.op0_register()), (Mnemonic::Mov, Register::R9));
            assert_eq!((vex.mnemonic(), vex.op1_register()), (Mnemonic::Vaddsd, Register::XMM12));
            for decoded in [legacy, vex] {
                assert_eq!((decoded.memory_base(), decoded.memory_index()), (named(base), named(index)));
                assert_eq!(decoded.memory_displacement64() as i32, offset);
                assert_eq!(decoded.memory_index_scale(), index.map_or(1, |_| 1 << shift));
            }
        }
    }
}

#[test]
fn encodings_are_short() {
    assert_eq!(decode(|asm| asm.mov(false, RAX, RDI.at(12))).len(), 3);
    assert_eq!(decode(|asm| asm.alu(Alu::Add, false, RCX, 1)).len(), 3);
}

#[test]
fn the_low_byte_of_rsi_is_not_dh() {
    assert_eq!(decode(|asm| asm.store_sized(0, RAX.at(0), RSI)).op1_register(), Register::SIL);
    assert_eq!(decode(|asm| asm.set_byte(Condition::Less, RSI)).op0_register(), Register::SIL);
}

#[test]
fn repeated_code_keeps_its_targets_and_lists_its_addresses() {
    let mut asm = Assembler::default();
    asm.list_addresses();
    let start = asm.here();
    asm.jump_if(Condition::Less, start);
    asm.mov(false, RAX, Mem::absolute(0x1234));
    let end = asm.here();
    asm.repeat([start, end]);
    let code = asm.finish().unwrap();
    let decoded: Vec<_> = Decoder::new(64, &code.bytes, DecoderOptions::NONE).into_iter().collect();
    assert_eq!((decoded[2].near_branch_target(), decoded[3]), (0, decoded[1]));
    assert_eq!(code.addresses.unwrap(), [(5, false), (14, false)]);
}

#[test]
fn jumps_reach_their_labels() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let mut asm = Assembler::default();
        let labels: Vec<_> = (0..60).map(|_| asm.label()).collect();
        let mut jumps = Vec::new();
        for &label in &labels {
            let is_cold = random.u8(..4) == 0;
            if is_cold {
                asm.enter_cold();
            }
            asm.align(16, random.u8(..8));
            asm.bind(label);
            asm.extend(&vec![0x90; random.usize(..12)]);
            let target = labels[random.usize(..labels.len())];
            jumps.push((asm.here(), target));
            if random.bool() {
                asm.jump(target)
            } else {
                asm.jump_if(Condition::Less, target)
            }
            if is_cold {
                asm.leave_cold();
            }
        }
        let code = asm.finish().unwrap();
        for (jump, target) in jumps {
            let at = code.offset(jump);
            let jump = Decoder::with_ip(64, &code.bytes[at as usize..], at.into(), DecoderOptions::NONE).decode();
            assert_eq!(jump.near_branch_target(), code.offset(target).into());
        }
    }
}
