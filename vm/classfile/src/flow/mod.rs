//! Control flow, stack kinds and liveness of code that is verified and free of subroutines.
//!
//! Nothing here reads stack maps, so it serves old class files too.

mod liveness;
mod maps;
mod stack;
mod subroutines;

use std::ops::Range;

pub use liveness::{Liveness, Locals};
pub use maps::FrameMaps;
pub use subroutines::inline_subroutines;

use crate::{Code, ConstantPool, Instruction, Kind, instructions};

/// A block's position in [`Flow::blocks`].
pub type BlockId = u32;

/// Instructions that run in sequence under one set of handlers.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub start: u32,
    /// The bci after the last instruction.
    pub end: u32,
    /// The edges from reachable blocks, without exceptional ones and without the method's entry.
    pub predecessors: u32,
    pub is_reachable: bool,
    /// The block is the target of a row in the exception table.
    pub is_handler: bool,
    /// An edge comes here from a block that is no earlier in [`Flow::reverse_postorder`].
    pub is_loop_header: bool,
    /// A branch comes here from the same or a later bci.
    pub is_backward_target: bool,
    successors: Range<u32>,
    handlers: Range<u32>,
    stack: Range<u32>,
}

/// An exceptional edge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Catch {
    pub block: BlockId,
    /// A class entry, or 0 to catch everything.
    pub catch_type: u16,
}

/// A method's basic blocks, their edges, and the operand stack at the start of each.
#[derive(Clone, Debug, Default)]
pub struct Flow {
    blocks: Vec<Block>,
    successors: Vec<BlockId>,
    catches: Vec<Catch>,
    stacks: Vec<Kind>,
    order: Vec<BlockId>,
}

fn part<'a, T>(items: &'a [T], range: &Range<u32>) -> &'a [T] {
    &items[range.start as usize..range.end as usize]
}

impl Flow {
    pub fn new(code: &Code, pool: &ConstantPool) -> Flow {
        let mut flow = Flow::default();
        flow.find_blocks(code);
        flow.order_blocks();
        flow.find_stacks(code, pool);
        flow
    }

    /// Every block in bci order, unreachable ones included. Block 0 is the entry.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    pub fn block(&self, id: BlockId) -> &Block {
        &self.blocks[id as usize]
    }

    /// The block that contains `bci`.
    pub fn block_at(&self, bci: u32) -> BlockId {
        self.blocks.partition_point(|block| block.start <= bci) as BlockId - 1
    }

    /// The block's instructions with their bcis.
    pub fn instructions<'a>(
        &self,
        code: &'a Code,
        id: BlockId,
    ) -> impl Iterator<Item = (u32, Instruction<'a>)> + use<'a> {
        let Block { start, end, .. } = *self.block(id);
        crate::instruction::instructions_from(&code.bytes[..end as usize], start)
    }

    /// Where control goes without an exception, one entry for each edge: branch targets in the order of
    /// [`Instruction::for_each_target`], then the next block if control falls through.
    pub fn successors(&self, id: BlockId) -> &[BlockId] {
        part(&self.successors, &self.block(id).successors)
    }

    /// The handlers that can catch what the block throws, in the order in which they are tried.
    pub fn handlers(&self, id: BlockId) -> &[Catch] {
        part(&self.catches, &self.block(id).handlers)
    }

    /// The operand stack on entry to a reachable block, one kind for each slot.
    /// The upper slot of a long or a double is `Void`, and so is a slot on which the predecessors disagree.
    pub fn entry_stack(&self, id: BlockId) -> &[Kind] {
        part(&self.stacks, &self.block(id).stack)
    }

    /// The reachable blocks. Each comes before its successors and handlers, except for edges to a loop header.
    pub fn reverse_postorder(&self) -> &[BlockId] {
        &self.order
    }

    /// The block's `index`th edge: successors first, then handlers.
    fn edge(&self, id: BlockId, index: usize) -> Option<BlockId> {
        let successors = self.successors(id);
        successors.get(index).copied().or_else(|| Some(self.handlers(id).get(index - successors.len())?.block))
    }

    fn find_blocks(&mut self, code: &Code) {
        let length = code.bytes.len();
        // First 1 where a block starts, then the id of that block.
        let mut block_of = vec![0u16; length + 1];
        let mut branches = Vec::with_capacity(length / 8 + 1);
        block_of[0] = 1;
        let mut rest = instructions(&code.bytes);
        while let Some((_, instruction)) = rest.next() {
            if !instruction.falls_through() || matches!(instruction, Instruction::If(..)) {
                instruction.for_each_target(|target| block_of[target as usize] = 1);
                block_of[rest.bci() as usize] = 1;
                branches.push((rest.bci(), instruction));
            }
        }
        for handler in &code.handlers {
            for bci in [handler.start, handler.end, handler.target] {
                block_of[usize::from(bci)] = 1;
            }
        }
        self.blocks.reserve(2 * branches.len());
        self.successors.reserve(2 * branches.len());
        for (start, id) in block_of[..length].iter_mut().enumerate().filter(|(_, mark)| **mark != 0) {
            *id = self.blocks.len() as u16;
            if let Some(previous) = self.blocks.last_mut() {
                previous.end = start as u32;
            }
            self.blocks.push(Block { start: start as u32, end: length as u32, ..Block::default() });
        }
        let mut branches = branches.into_iter().peekable();
        for id in 0..self.blocks.len() {
            let (first, end) = (self.successors.len() as u32, self.blocks[id].end);
            let last = branches.next_if(|&(next, _)| next == end).map_or(Instruction::Nop, |(_, last)| last);
            last.for_each_target(|target| {
                let successor = block_of[target as usize];
                self.successors.push(successor.into());
                self.blocks[usize::from(successor)].is_backward_target |= target < end;
            });
            // Unreachable code in an old class file may run off the end.
            if last.falls_through() && id + 1 < self.blocks.len() {
                self.successors.push(id as BlockId + 1);
            }
            self.blocks[id].successors = first..self.successors.len() as u32;
        }
        self.find_handlers(code, &block_of);
    }

    fn find_handlers(&mut self, code: &Code, block_of: &[u16]) {
        let mut edges = Vec::new();
        for handler in &code.handlers {
            let [first, target] = [handler.start, handler.target].map(|bci| BlockId::from(block_of[usize::from(bci)]));
            self.blocks[target as usize].is_handler = true;
            let covered = self.blocks[first as usize..].iter().take_while(|block| handler.covers(block.start));
            edges.extend(
                (first..).zip(covered).map(|(id, _)| (id, Catch { block: target, catch_type: handler.catch_type })),
            );
        }
        // The sort is stable, so each block keeps the order of the exception table.
        edges.sort_by_key(|&(id, _)| id);
        for group in edges.chunk_by(|a, b| a.0 == b.0) {
            let tried = group.iter().position(|(_, catch)| catch.catch_type == 0).map_or(group.len(), |any| any + 1);
            let first = self.catches.len() as u32;
            self.catches.extend(group[..tried].iter().map(|&(_, catch)| catch));
            self.blocks[group[0].0 as usize].handlers = first..self.catches.len() as u32;
        }
    }

    fn order_blocks(&mut self) {
        let mut is_finished = vec![false; self.blocks.len()];
        let mut path = vec![(0, 0)];
        self.order.reserve(self.blocks.len());
        self.blocks[0].is_reachable = true;
        while let Some(&mut (id, ref mut next)) = path.last_mut() {
            let Some(target) = self.edge(id, *next) else {
                is_finished[id as usize] = true;
                self.order.push(id);
                path.pop();
                continue;
            };
            let is_normal = *next < self.successors(id).len();
            *next += 1;
            let block = &mut self.blocks[target as usize];
            block.predecessors += u32::from(is_normal);
            if block.is_reachable {
                block.is_loop_header |= !is_finished[target as usize];
            } else {
                block.is_reachable = true;
                path.push((target, 0));
            }
        }
        self.order.reverse();
    }
}
