//! Multi-way branches: a binary search whose leaves are jump tables or a few comparisons.

use super::{MacroAssembler, SCRATCH};
use crate::asm::*;

/// Up to this many cases are compared one by one.
const FEW_CASES: usize = 3;
/// A table may have this many entries for each case.
const TABLE_SPARSENESS: usize = 4;

impl MacroAssembler {
    /// Jumps by the low half of `key`. The cases are in ascending order.
    pub fn switch(&mut self, key: Reg, cases: &[(i32, Label)], default: Label, temporary: Reg) {
        if cases.len() <= FEW_CASES {
            for &(value, target) in cases {
                self.cmp(false, key, value);
                self.jump_if(Condition::Equal, target);
            }
            return self.jump(default);
        }
        let low = cases[0].0;
        let entries = cases[cases.len() - 1].0.abs_diff(low) as usize + 1;
        if entries > cases.len() * TABLE_SPARSENESS {
            let (below, rest) = cases.split_at(cases.len() / 2);
            let upper_half = self.label();
            self.cmp(false, key, rest[0].0);
            self.jump_if(Condition::GreaterOrEqual, upper_half);
            self.switch(key, below, default, temporary);
            self.bind(upper_half);
            return self.switch(key, rest, default, temporary);
        }
        let mut targets = vec![default; entries];
        for &(value, target) in cases {
            targets[value.abs_diff(low) as usize] = target;
        }
        let table = self.label();
        self.tables.push((table, targets));
        match low {
            0 => self.mov(false, SCRATCH, key),
            _ => self.lea(false, SCRATCH, key.at(low.wrapping_neg())),
        }
        self.cmp(false, SCRATCH, entries as i32);
        self.jump_if(Condition::AboveOrEqual, default);
        self.lea(true, temporary, Rm::Label(table));
        self.sign_extend(SCRATCH, temporary.at(0).indexed(SCRATCH, 2));
        self.alu(Alu::Add, true, SCRATCH, temporary);
        self.jump_indirect(SCRATCH);
    }
}
