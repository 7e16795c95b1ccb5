//! The low-level IR. An instruction is its demands on the register allocator, and a closure that encodes it.

use std::ops::Range;

use cortado_api::Trap;
use cortado_graph::ir::{Exceptions, NodeId, NodeMap};
use regalloc2::{Allocation, Operand, OperandKind, PRegSet, VReg};
use smallvec::SmallVec;

use super::registers::frame_slot;
use crate::asm::{Condition, Label, Mem, Reg, Rm, Source, Xmm};
use crate::masm::MacroAssembler;

pub struct Lir {
    /// In the schedule's order.
    pub blocks: Vec<Block>,
    pub instructions: Vec<Instruction>,
    /// For each virtual register, whether it holds a reference.
    pub is_reference: Vec<bool>,
    /// For each virtual register, the one that it is a copy of, or else itself.
    pub originals: Vec<VReg>,
    /// The virtual register of each node that has one.
    pub values: NodeMap<VReg>,
    /// Some instruction makes a call.
    pub needs_frame: bool,
}

pub struct Block {
    pub instructions: Range<usize>,
    pub parameters: Vec<VReg>,
    /// For the parameters of the only successor.
    pub arguments: Vec<VReg>,
    pub predecessors: Vec<regalloc2::Block>,
    pub successors: Vec<regalloc2::Block>,
    pub frequency: f64,
    pub in_loop: bool,
    /// For a loop's header, the index after the loop's last block. Otherwise zero.
    pub loop_end: usize,
    pub is_cold: bool,
    /// Its sites are all out of line, where a copy of its code can share them.
    pub may_be_copied: bool,
    /// It is better to save and restore registers here than to do without them in the blocks around.
    pub takes_spills: bool,
}

pub type Encoder = Box<dyn FnOnce(&mut MacroAssembler, &mut Context)>;

#[derive(Default)]
pub struct Instruction {
    pub operands: SmallVec<[Operand; 4]>,
    pub clobbers: PRegSet,
    /// It does nothing but define its results.
    pub is_pure: bool,
    /// It ends its block and names no successor: the code returns, throws or deoptimises.
    pub is_exit: bool,
    pub is_branch: bool,
    pub site: Option<Box<Site>>,
    /// With none, there is no code, or just the jump to the only successor.
    pub encoder: Option<Encoder>,
}

impl Instruction {
    pub fn registers(&self, kind: OperandKind) -> impl Iterator<Item = VReg> {
        self.operands.iter().filter(move |operand| operand.kind() == kind).map(|operand| operand.vreg())
    }
}

pub struct Site {
    pub kind: SiteKind,
    pub state: NodeId,
    /// What the state needs, each once.
    pub values: Vec<VReg>,
    pub exceptions: Exceptions,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SiteKind {
    /// Deoptimises, so only the state matters.
    Exit(Option<Trap>),
    /// Keeps the registers.
    Stub,
    Call,
}

/// An operand of the instruction, by position.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Slot(pub u16);

/// A [`Mem`] whose registers are not yet known.
#[derive(Clone, Copy)]
pub struct Address {
    pub base: Option<Slot>,
    pub index: Option<Slot>,
    pub shift: u8,
    pub offset: i32,
}

/// A [`Source`] whose registers are not yet known.
#[derive(Clone, Copy)]
pub enum Input {
    Slot(Slot),
    Memory(Address),
    Known(Source),
}

/// What an encoder learns once registers are allocated and blocks are in order.
pub struct Context<'a> {
    pub allocations: &'a [Allocation],
    pub successors: &'a [Label],
    /// The block that follows this one in the code.
    pub next: Option<Label>,
    pub has_frame: bool,
    /// The encoder of a site leaves the address after its call here.
    pub return_address: Option<Label>,
}

impl Context<'_> {
    pub fn reg(&self, slot: Slot) -> Reg {
        Reg(self.allocations[usize::from(slot.0)].as_reg().map_or(0, |register| register.hw_enc() as u8))
    }

    pub fn xmm(&self, slot: Slot) -> Xmm {
        Xmm(self.reg(slot).0)
    }

    pub fn mem(&self, address: Address) -> Mem {
        let Address { base, index, shift, offset } = address;
        Mem { base: base.map(|it| self.reg(it)), index: index.map(|it| self.reg(it)), shift, offset }
    }

    pub fn source(&self, input: Input) -> Source {
        match input {
            Input::Slot(slot) => match self.allocations[usize::from(slot.0)].as_stack() {
                Some(spilled) => frame_slot(spilled).into(),
                None => self.reg(slot).into(),
            },
            Input::Memory(address) => self.mem(address).into(),
            Input::Known(source) => source,
        }
    }

    /// An input that was made not to be an immediate.
    pub fn rm(&self, input: Input) -> Rm {
        match self.source(input) {
            Source::Rm(rm) => rm,
            Source::Immediate(_) => unreachable!("an immediate where there can be none"),
        }
    }

    pub fn site(&mut self, return_address: Label) {
        self.return_address = Some(return_address);
    }

    /// Goes to the first successor.
    pub fn jump(&self, masm: &mut MacroAssembler) {
        if self.next != Some(self.successors[0]) {
            masm.jump(self.successors[0]);
        }
    }

    /// Goes to the first successor if the condition holds, else to the second.
    pub fn branch(&self, masm: &mut MacroAssembler, condition: Condition, first_is_likelier: bool) {
        let mut edges = [(condition, self.successors[0]), (condition.negated(), self.successors[1])];
        if self.next == Some(edges[0].1) || self.next != Some(edges[1].1) && !first_is_likelier {
            edges.reverse();
        }
        masm.jump_if(edges[0].0, edges[0].1);
        if self.next != Some(edges[1].1) {
            masm.jump(edges[1].1);
        }
    }

    pub fn leave_frame(&self, masm: &mut MacroAssembler) {
        if self.has_frame {
            masm.leave_frame();
        }
    }
}
