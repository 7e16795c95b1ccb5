//! Tidies the LIR for the register allocator, by who uses what.

use regalloc2::{Operand, OperandConstraint, OperandKind, OperandPos, VReg};

use super::lir::{Instruction, Lir, SiteKind};

/// Removes what lowering folded into every user.
pub fn remove_dead_instructions(lir: &mut Lir) {
    let mut is_used = vec![false; lir.is_reference.len()];
    lir.blocks.iter().flat_map(|block| &block.arguments).for_each(|value| is_used[value.vreg()] = true);
    // Every other use comes after its definition.
    let mut is_kept = vec![false; lir.instructions.len()];
    for (instruction, is_kept) in lir.instructions.iter().zip(&mut is_kept).rev() {
        *is_kept = !instruction.is_pure || instruction.registers(OperandKind::Def).any(|value| is_used[value.vreg()]);
        if *is_kept {
            let state = instruction.site.iter().flat_map(|site| site.values.iter().copied());
            instruction.registers(OperandKind::Use).chain(state).for_each(|value| is_used[value.vreg()] = true);
        }
    }
    let mut start = 0;
    for block in &mut lir.blocks {
        let end = start + is_kept[block.instructions.clone()].iter().filter(|&&kept| kept).count();
        block.instructions = std::mem::replace(&mut start, end)..end;
    }
    let mut is_kept = is_kept.into_iter();
    lir.instructions.retain(|_| is_kept.next().unwrap_or(true));
}

/// Makes the values of each site's state live there.
///
/// The allocator weighs a use by a state almost like a real one, and is slow with many. So a value becomes an operand
/// only of the sites after which nothing else is known to need it.
pub fn keep_states_alive(lir: &mut Lir) {
    let mut live_in = vec![Values::new(lir.is_reference.len()); lir.blocks.len()];
    // Each sweep finds only values that are indeed live. The first tells the second what goes round each loop.
    for add_states in [false, true] {
        for (index, block) in lir.blocks.iter().enumerate().rev() {
            let mut live = Values::new(lir.is_reference.len());
            block.successors.iter().for_each(|successor| live.add_all(&live_in[successor.index()]));
            block.arguments.iter().for_each(|&value| _ = live.insert(value));
            for instruction in lir.instructions[block.instructions.clone()].iter_mut().rev() {
                if add_states {
                    add_state_operands(instruction, &mut live);
                }
                instruction.registers(OperandKind::Def).for_each(|value| live.remove(value));
                instruction.registers(OperandKind::Use).for_each(|value| _ = live.insert(value));
            }
            block.parameters.iter().for_each(|&value| live.remove(value));
            live_in[index] = live;
        }
    }
}

fn add_state_operands(instruction: &mut Instruction, live: &mut Values) {
    let Some(site) = &instruction.site else { return };
    let mut position = OperandPos::Late;
    if let SiteKind::Exit(_) = site.kind {
        position = OperandPos::Early;
        instruction.registers(OperandKind::Use).for_each(|value| _ = live.insert(value));
    }
    for &value in &site.values {
        if live.insert(value) {
            instruction.operands.push(Operand::new(value, OperandConstraint::Any, OperandKind::Use, position));
        }
    }
}

/// A set of virtual registers.
#[derive(Clone)]
struct Values(Vec<u64>);

impl Values {
    fn new(count: usize) -> Self {
        Self(vec![0; count.div_ceil(64)])
    }

    /// Returns whether the value is new.
    fn insert(&mut self, value: VReg) -> bool {
        let (word, bit) = (&mut self.0[value.vreg() / 64], 1 << (value.vreg() % 64));
        std::mem::replace(word, *word | bit) & bit == 0
    }

    fn remove(&mut self, value: VReg) {
        self.0[value.vreg() / 64] &= !(1 << (value.vreg() % 64));
    }

    fn add_all(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word |= other);
    }
}
