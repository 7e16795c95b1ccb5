//! The machine and the LIR as regalloc2 sees them.

use cortado_api::abi::frame::OPTIMISED_RESERVED;
use cortado_api::{Bailout, Location};
use regalloc2::{
    Allocation, Block, Function, Inst, InstRange, MachineEnv, Operand, Output, PReg, PRegSet, RegClass,
    RegallocOptions, SpillSlot, VReg,
};

use super::lir::Lir;
use crate::asm::*;
use crate::masm::{FLOAT_SCRATCH, SCRATCH};

const GENERAL: [Reg; 12] = [RAX, RCX, RDX, RBX, RSI, RDI, R8, R9, R10, R12, R13, R14];

pub const fn general(register: Reg) -> PReg {
    PReg::new(register.0 as usize, RegClass::Int)
}

pub const fn float(register: Xmm) -> PReg {
    PReg::new(register.0 as usize, RegClass::Float)
}

pub const SCRATCHES: [PReg; 2] = [general(SCRATCH), float(FLOAT_SCRATCH)];

fn allocatable(class: RegClass) -> PRegSet {
    let mut set = PRegSet::empty();
    match class {
        RegClass::Int => GENERAL.into_iter().for_each(|register| set.add(general(register))),
        _ => (0..FLOAT_SCRATCH.0).for_each(|number| set.add(float(Xmm(number)))),
    }
    set
}

pub fn clobbered_by_calls() -> PRegSet {
    let mut set = allocatable(RegClass::Int);
    set.union_from(allocatable(RegClass::Float));
    set
}

/// What a function in the C convention may overwrite.
pub fn clobbered_by_c() -> PRegSet {
    let mut set = clobbered_by_calls();
    [RBX, R12, R13, R14].into_iter().for_each(|kept| set.remove(general(kept)));
    set
}

pub fn frame_slot(slot: SpillSlot) -> Mem {
    RBP.at(OPTIMISED_RESERVED - 8 - 8 * slot.index() as i32)
}

pub fn frame_size(slots: usize) -> usize {
    (OPTIMISED_RESERVED.unsigned_abs() as usize + 8 * slots).next_multiple_of(16)
}

pub fn location(allocation: Allocation) -> Location {
    match allocation.as_reg() {
        Some(register) if register.class() == RegClass::Int => Location::General(register.hw_enc() as u8),
        Some(register) => Location::Vector(register.hw_enc() as u8),
        None => Location::Frame(frame_slot(SpillSlot::new(allocation.index())).offset),
    }
}

/// Allocates registers. The output's `debug_locations` tell where each virtual register lives, by its number.
pub fn allocate(lir: &Lir) -> Result<Output, Bailout> {
    let machine = MachineEnv {
        preferred_regs_by_class: [allocatable(RegClass::Int), allocatable(RegClass::Float), PRegSet::empty()],
        non_preferred_regs_by_class: [PRegSet::empty(); 3],
        scratch_by_class: [Some(SCRATCHES[0]), Some(SCRATCHES[1]), None],
        fixed_stack_slots: Vec::new(),
    };
    let (first, end) = (Inst::new(0), Inst::new(lir.instructions.len()));
    let labels = (0..lir.is_reference.len()).map(|n| (VReg::new(n, RegClass::Int), first, end, n as u32)).collect();
    let function = Allocatable { lir, labels };
    let options = RegallocOptions { validate_ssa: cfg!(debug_assertions), ..RegallocOptions::default() };
    regalloc2::run(&function, &machine, &options).map_err(|error| Bailout(format!("register allocation: {error}")))
}

struct Allocatable<'a> {
    lir: &'a Lir,
    labels: Vec<(VReg, Inst, Inst, u32)>,
}

impl Function for Allocatable<'_> {
    fn num_insts(&self) -> usize {
        self.lir.instructions.len()
    }

    fn num_blocks(&self) -> usize {
        self.lir.blocks.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        let range = &self.lir.blocks[block.index()].instructions;
        InstRange::new(Inst::new(range.start), Inst::new(range.end))
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.lir.blocks[block.index()].successors
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.lir.blocks[block.index()].predecessors
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.lir.blocks[block.index()].parameters
    }

    fn is_ret(&self, instruction: Inst) -> bool {
        self.lir.instructions[instruction.index()].is_exit
    }

    fn is_branch(&self, instruction: Inst) -> bool {
        self.lir.instructions[instruction.index()].is_branch
    }

    fn branch_blockparams(&self, block: Block, _: Inst, _: usize) -> &[VReg] {
        &self.lir.blocks[block.index()].arguments
    }

    fn inst_operands(&self, instruction: Inst) -> &[Operand] {
        &self.lir.instructions[instruction.index()].operands
    }

    fn inst_clobbers(&self, instruction: Inst) -> PRegSet {
        self.lir.instructions[instruction.index()].clobbers
    }

    fn num_vregs(&self) -> usize {
        self.lir.is_reference.len()
    }

    fn debug_value_labels(&self) -> &[(VReg, Inst, Inst, u32)] {
        &self.labels
    }

    fn spillslot_size(&self, _: RegClass) -> usize {
        1
    }

    fn is_block_cold(&self, block: Block) -> bool {
        self.lir.blocks[block.index()].takes_spills
    }
}
