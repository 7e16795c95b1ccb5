//! Which locals may still be read, and as what.
//!
//! In verified code, all loads that one value of a local can reach agree on its kind. So a single backward
//! analysis gives liveness and kinds at once. Each local has four bits, which hold 0 if it is dead and otherwise
//! its kind, and joining two paths is a bitwise or.

use super::{BlockId, Flow};
use crate::{Code, Instruction, Kind};

const BITS: usize = 4;
const PER_WORD: usize = 64 / BITS;
const MASK: u64 = (1 << BITS) - 1;
const DEAD: u8 = 0;

/// The live locals at one point. A long or a double is live under the number of its first slot only.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Locals<Words = Vec<u64>>(Words);

impl<Words: AsRef<[u64]>> Locals<Words> {
    /// The kind that `local` will be read as, or `None` if it is dead.
    #[inline]
    pub fn kind(&self, local: u16) -> Option<Kind> {
        let local = usize::from(local);
        let bits = self.0.as_ref().get(local / PER_WORD)? >> (local % PER_WORD * BITS) & MASK;
        Kind::ALL.get(bits as usize).copied().filter(|_| bits != DEAD.into())
    }

    #[inline]
    pub fn is_live(&self, local: u16) -> bool {
        self.kind(local).is_some()
    }

    /// The live locals in ascending order.
    pub fn live(&self) -> impl Iterator<Item = (u16, Kind)> {
        (0..self.0.as_ref().len() * PER_WORD).filter_map(|local| Some((local as u16, self.kind(local as u16)?)))
    }
}

/// What one instruction says about a local just before it: a load gives its kind, and a store makes it dead.
#[derive(Clone, Copy, Debug)]
struct Access {
    bci: u16,
    local: u16,
    bits: u8,
}

#[derive(Clone, Debug)]
pub struct Liveness {
    /// How many words a set of locals takes.
    width: usize,
    /// The set at the start of each block.
    entries: Vec<u64>,
    /// In bci order.
    accesses: Vec<Access>,
    /// Each block's first access, and then the number of accesses.
    first_access: Vec<u32>,
}

impl Liveness {
    pub fn new(code: &Code, flow: &Flow) -> Liveness {
        let mut accesses = Vec::with_capacity(code.bytes.len() / 2);
        let mut first_access = Vec::with_capacity(flow.blocks.len() + 1);
        for id in 0..flow.blocks.len() as BlockId {
            first_access.push(accesses.len() as u32);
            for (bci, instruction) in flow.instructions(code, id) {
                let (local, bits) = match instruction {
                    Instruction::Load(kind, local) => (local, kind as u8),
                    Instruction::Increment(local, _) => (local, Kind::Int as u8),
                    Instruction::Store(_, local) => (local, DEAD),
                    _ => continue,
                };
                accesses.push(Access { bci: bci as u16, local, bits });
            }
        }
        first_access.push(accesses.len() as u32);
        let width = accesses.iter().map(|access| usize::from(access.local) / PER_WORD + 1).max().unwrap_or(0);
        let mut liveness = Liveness { width, entries: vec![0; width * flow.blocks.len()], accesses, first_access };
        liveness.solve(flow);
        liveness
    }

    /// The live locals at the start of a block.
    #[inline]
    pub fn at_entry(&self, id: BlockId) -> Locals<&[u64]> {
        Locals(&self.entries[id as usize * self.width..][..self.width])
    }

    /// The live locals just before the instruction at `bci`, counting what its handlers read.
    pub fn at(&self, flow: &Flow, bci: u32) -> Locals {
        let mut words = vec![0; self.width];
        self.compute(flow, flow.block_at(bci), bci, &mut words);
        Locals(words)
    }

    fn solve(&mut self, flow: &Flow) {
        let mut words = vec![0; self.width];
        let mut is_stable = false;
        while !is_stable {
            is_stable = true;
            for &id in flow.order.iter().rev() {
                self.compute(flow, id, 0, &mut words);
                let entry = &mut self.entries[id as usize * self.width..][..self.width];
                // Only a loop header has predecessors that this round has already passed.
                is_stable &= !flow.block(id).is_loop_header || *entry == *words;
                entry.copy_from_slice(&words);
            }
        }
    }

    /// Walks a block backwards from its end to `bci`.
    fn compute(&self, flow: &Flow, id: BlockId, bci: u32, words: &mut [u64]) {
        let join = |words: &mut [u64], other: BlockId| {
            words.iter_mut().zip(self.at_entry(other).0).for_each(|(word, other)| *word |= other);
        };
        words.fill(0);
        flow.successors(id).iter().for_each(|&successor| join(words, successor));
        let own = self.first_access[id as usize] as usize..self.first_access[id as usize + 1] as usize;
        for access in self.accesses[own].iter().rev().take_while(|access| u32::from(access.bci) >= bci) {
            let local = usize::from(access.local);
            let (word, shift) = (&mut words[local / PER_WORD], local % PER_WORD * BITS);
            *word = *word & !(MASK << shift) | u64::from(access.bits) << shift;
        }
        flow.handlers(id).iter().for_each(|catch| join(words, catch.block));
    }
}
