//! What baseline code records about a method, in 32-bit cells that threads update without synchronising.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use cortado_classfile::{Code, op};

use crate::ClassId;

/// The cell that counts entries.
pub const ENTRIES: usize = 0;
/// The cell that baseline code decrements on entry and at each loop header. The runtime sets it.
pub const COUNTDOWN: usize = 1;
const HEADER_CELLS: usize = 2;

/// The cells of a conditional branch. A switch has one for its default and then one for each case, in order.
pub mod branch {
    pub const TAKEN: usize = 0;
    pub const NOT_TAKEN: usize = 1;
    pub const CELLS: usize = 2;
}

/// The cells of `invokevirtual`, `invokeinterface`, `checkcast`, `instanceof` and `aastore` (for the value).
///
/// A class is counted in the first row that holds it or is still zero, else in `OTHERS`. A call whose selection is
/// direct counts only in `OTHERS`. Every other invoke has a single cell, which counts its calls.
pub mod types {
    /// Rows of two cells: a class id and its count.
    pub const ROWS: usize = 2;
    pub const OTHERS: usize = 2 * ROWS;
    pub const NULLS: usize = OTHERS + 1;
    pub const CELLS: usize = NULLS + 1;
}

fn records_types(opcode: u8) -> bool {
    matches!(opcode, op::INVOKEVIRTUAL | op::INVOKEINTERFACE | op::CHECKCAST | op::INSTANCEOF | op::AASTORE)
}

/// Which cells belong to which instruction.
#[derive(Debug)]
pub struct ProfileLayout {
    /// `(bci, first cell)`, ascending.
    starts: Box<[(u32, u32)]>,
    cells: usize,
}

impl ProfileLayout {
    pub fn of(code: &Code) -> Self {
        let (mut starts, mut cells, mut bci) = (Vec::new(), HEADER_CELLS, 0);
        while bci < code.bytes.len() {
            let next = cortado_classfile::decode(&code.bytes, bci as u32).1 as usize;
            let operands = next - (bci + 1).next_multiple_of(4).min(next);
            let count = match code.bytes[bci] {
                op::IFEQ..=op::IF_ACMPNE | op::IFNULL | op::IFNONNULL => branch::CELLS,
                op::TABLESWITCH => 1 + (operands - 12) / 4,
                op::LOOKUPSWITCH => 1 + (operands - 8) / 8,
                op::INVOKESPECIAL | op::INVOKESTATIC | op::INVOKEDYNAMIC => 1,
                opcode if records_types(opcode) => types::CELLS,
                _ => 0,
            };
            if count > 0 {
                starts.push((bci as u32, cells as u32));
                cells += count;
            }
            bci = next;
        }
        Self { starts: starts.into(), cells }
    }

    pub fn cells(&self) -> usize {
        self.cells
    }
}

/// The classes seen at an instruction.
#[derive(Clone, Default, Debug)]
pub struct TypeProfile {
    /// The commonest first.
    pub classes: Vec<(ClassId, u32)>,
    pub others: u32,
    pub nulls: u32,
}

impl TypeProfile {
    /// How often the instruction saw an object.
    pub fn total(&self) -> u64 {
        self.classes.iter().map(|&(_, count)| u64::from(count)).sum::<u64>() + u64::from(self.others)
    }
}

/// A method's cells. In a running VM they lie below 2 GB.
#[derive(Clone, Copy)]
pub struct Profile<'a> {
    pub layout: &'a ProfileLayout,
    pub cells: &'a [AtomicU32],
}

impl<'a> Profile<'a> {
    /// The cells of the instruction at `bci`; none if it is not profiled.
    pub fn at(&self, bci: u32) -> &'a [AtomicU32] {
        let starts = &self.layout.starts;
        let Ok(index) = starts.binary_search_by_key(&bci, |start| start.0) else { return &[] };
        let end = starts.get(index + 1).map_or(self.layout.cells, |next| next.1 as usize);
        &self.cells[starts[index].1 as usize..end]
    }

    pub fn entries(&self) -> u32 {
        self.cells[ENTRIES].load(Relaxed)
    }

    /// The counts of a branch, a switch or an invoke that has a single cell.
    pub fn counts(&self, bci: u32) -> impl Iterator<Item = u32> + use<'a> {
        self.at(bci).iter().map(|cell| cell.load(Relaxed))
    }

    /// The classes seen by an instruction that records them.
    pub fn types(&self, bci: u32) -> TypeProfile {
        let cells: Vec<u32> = self.counts(bci).collect();
        if cells.len() != types::CELLS {
            return TypeProfile::default();
        }
        let rows = cells[..types::OTHERS].chunks(2).filter(|row| row[0] != 0);
        let mut classes: Vec<_> = rows.map(|row| (ClassId(row[0]), row[1])).collect();
        classes.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        TypeProfile { classes, others: cells[types::OTHERS], nulls: cells[types::NULLS] }
    }

    /// A copy of the cells, with the counts divided so that none is above `largest`. No count becomes zero.
    pub fn scaled(&self, code: &Code, largest: u32) -> Vec<u32> {
        let mut cells: Vec<u32> = self.cells.iter().map(|cell| cell.load(Relaxed)).collect();
        let mut is_count = vec![true; cells.len()];
        is_count[COUNTDOWN] = false;
        for &(_, first) in self.layout.starts.iter().filter(|start| records_types(code.bytes[start.0 as usize])) {
            (0..types::ROWS).for_each(|row| is_count[first as usize + 2 * row] = false);
        }
        let mut counts: Vec<_> = cells.iter_mut().zip(is_count).filter_map(|(cell, is)| is.then_some(cell)).collect();
        let divisor = counts.iter().map(|count| count.div_ceil(largest)).max().unwrap_or(0).max(1);
        counts.iter_mut().for_each(|count| **count = count.div_ceil(divisor));
        cells
    }

    /// Empties the rows of classes that have been unloaded.
    pub fn purge(&self, code: &Code, is_dead: impl Fn(ClassId) -> bool) {
        for &(bci, first) in &self.layout.starts {
            if records_types(code.bytes[bci as usize]) {
                for row in self.cells[first as usize..][..types::OTHERS].chunks(2) {
                    if is_dead(ClassId(row[0].load(Relaxed))) {
                        row.iter().for_each(|cell| cell.store(0, Relaxed));
                    }
                }
            }
        }
    }
}
