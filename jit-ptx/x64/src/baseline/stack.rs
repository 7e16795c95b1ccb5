//! The operand stack at compile time. Its top few values stay out of the frame until a site or the end of the block.
//!
//! Values live in [`POOL`] and [`FLOAT_POOL`]. Every other register is free for use within one instruction.

use cortado_api::abi::frame;
use cortado_classfile::{Kind, Shuffle};

use super::Translator;
use crate::asm::*;
use crate::masm::SCRATCH;

/// None of these carries an argument, so a call can load its arguments in any order.
const POOL: [Reg; 5] = [RBX, R10, R12, R13, R14];
const FLOAT_POOL: [Xmm; 6] = [Xmm(2), Xmm(3), Xmm(4), Xmm(5), Xmm(6), Xmm(7)];
/// How many slots may be out of the frame, which bounds the work for each instruction.
const WINDOW: usize = 8;

/// Where the value of a stack slot is.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Item {
    /// In its own slot.
    Frame,
    /// Nowhere: the second slot of a wide value.
    Unused,
    /// The bits, sign-extended if there are 32.
    Constant(i64),
    /// In a local that has not changed since it was pushed.
    Local(u16),
    /// Several slots may share a register.
    General(Reg),
    Float(Xmm),
}

impl Item {
    pub fn float(value: f32) -> Self {
        Self::Constant(value.to_bits().cast_signed().into())
    }

    pub fn double(value: f64) -> Self {
        Self::Constant(value.to_bits().cast_signed())
    }
}

/// A value on the stack, or just popped from it.
#[derive(Clone, Copy)]
pub struct Operand {
    pub item: Item,
    /// Its own slot.
    pub home: Mem,
}

impl Operand {
    pub fn memory(self) -> Option<Mem> {
        match self.item {
            Item::Frame => Some(self.home),
            Item::Local(index) => Some(local(index.into())),
            _ => None,
        }
    }
}

pub fn local(index: usize) -> Mem {
    RBP.at(frame::slot(index))
}

pub struct Stack {
    items: Vec<Item>,
    /// The slots below this one are in the frame.
    flushed: usize,
    max_locals: usize,
}

impl Stack {
    pub fn new(max_locals: u16) -> Self {
        Self { items: Vec::new(), flushed: 0, max_locals: max_locals.into() }
    }

    /// Starts a block, with everything in the frame.
    pub fn reset(&mut self, kinds: &[Kind]) {
        self.items.clear();
        self.items.extend(kinds.iter().map(|&kind| if kind == Kind::Void { Item::Unused } else { Item::Frame }));
        self.flushed = self.items.len();
    }

    pub fn depth(&self) -> usize {
        self.items.len()
    }

    pub fn at(&self, slot: usize) -> Operand {
        Operand { item: self.items[slot], home: local(self.max_locals + slot) }
    }

    /// The value that starts `slots` from the top.
    pub fn peek(&self, slots: usize) -> Operand {
        self.at(self.depth() - slots)
    }

    pub fn drop(&mut self, slots: usize) {
        self.items.truncate(self.depth() - slots);
        self.flushed = self.flushed.min(self.depth());
    }

    pub fn pop(&mut self, kind: Kind) -> Operand {
        let operand = self.peek(kind.slots());
        self.drop(kind.slots());
        operand
    }

    fn holds(&self, item: Item) -> bool {
        self.items[self.flushed..].contains(&item)
    }
}

impl Translator<'_> {
    pub(super) fn push(&mut self, kind: Kind, item: Item) {
        self.stack.items.push(item);
        if kind.slots() == 2 {
            self.stack.items.push(Item::Unused);
        }
        self.flush_to(self.stack.depth().saturating_sub(WINDOW));
    }

    /// Puts the whole stack in the frame. Keeps the flags and every register but [`SCRATCH`].
    pub(super) fn flush(&mut self) {
        self.flush_to(self.stack.depth());
    }

    /// Puts the lowest `depth` slots in the frame.
    pub(super) fn flush_to(&mut self, depth: usize) {
        while self.stack.flushed < depth {
            let slot = self.stack.flushed;
            self.copy_to_frame(slot);
            if self.stack.items[slot] != Item::Unused {
                self.stack.items[slot] = Item::Frame;
            }
            self.stack.flushed += 1;
        }
    }

    /// Like [`Self::flush`], for a path that the main one does not take.
    pub(super) fn copy_stack_to_frame(&mut self) {
        (self.stack.flushed..self.stack.depth()).for_each(|slot| self.copy_to_frame(slot));
    }

    fn copy_to_frame(&mut self, slot: usize) {
        let operand = self.stack.at(slot);
        if !matches!(operand.item, Item::Frame | Item::Unused) {
            self.write_word(operand.home, operand);
        }
    }

    /// Writes all 64 bits, as a load that is wider than the last store would stall.
    pub(super) fn write_word(&mut self, to: Mem, operand: Operand) {
        if let Item::Float(register) = operand.item {
            return self.masm.store_float(true, to, register);
        }
        let value = self.register_or_immediate(operand, SCRATCH);
        self.masm.store(true, to, value);
    }

    /// The operand as an instruction can take it, by way of `temporary` if need be.
    pub(super) fn source(&mut self, operand: Operand, temporary: Reg) -> Source {
        match operand.item {
            Item::General(register) => return register.into(),
            Item::Float(register) => self.masm.float_to_bits(true, temporary, register),
            Item::Constant(bits) => match i32::try_from(bits) {
                Ok(immediate) => return immediate.into(),
                Err(_) => self.masm.mov_constant(temporary, bits as u64),
            },
            _ => return operand.memory().unwrap_or(operand.home).into(),
        }
        temporary.into()
    }

    pub(super) fn register_or_immediate(&mut self, operand: Operand, temporary: Reg) -> Source {
        match operand.memory() {
            Some(_) => self.register(operand, temporary).into(),
            None => self.source(operand, temporary),
        }
    }

    pub(super) fn load(&mut self, wide: bool, to: Reg, operand: Operand) {
        let source = self.source(operand, to);
        self.masm.mov_source(wide, to, source);
    }

    /// A register to read the operand from.
    pub(super) fn register(&mut self, operand: Operand, temporary: Reg) -> Reg {
        if let Item::General(register) = operand.item {
            return register;
        }
        self.load(true, temporary, operand);
        temporary
    }

    pub(super) fn float_source(&mut self, operand: Operand, temporary: Xmm) -> Rm {
        operand.memory().map_or_else(|| self.float_register(operand, temporary).into(), Rm::Memory)
    }

    pub(super) fn float_register(&mut self, operand: Operand, temporary: Xmm) -> Xmm {
        match (operand.item, operand.memory()) {
            (Item::Float(register), _) => return register,
            (_, Some(memory)) => self.masm.load_float(true, temporary, memory),
            _ => {
                let bits = self.register(operand, SCRATCH);
                self.masm.bits_to_float(true, temporary, bits);
            }
        }
        temporary
    }

    /// A register of the pool that holds nothing on the stack and is not `busy`. Frees one if it has to.
    fn free<R: Copy>(&mut self, pool: &[R], item: fn(R) -> Item, busy: Item) -> R {
        loop {
            if let Some(&register) = pool.iter().find(|&&it| item(it) != busy && !self.stack.holds(item(it))) {
                return register;
            }
            self.flush_to(self.stack.flushed + 1);
        }
    }

    /// Pushes a value that the caller goes on to put in the register. It may be that of an operand just popped.
    pub(super) fn push_register(&mut self, kind: Kind) -> Reg {
        let register = self.free(&POOL, Item::General, Item::Unused);
        self.push(kind, Item::General(register));
        register
    }

    pub(super) fn push_float_register(&mut self, kind: Kind) -> Xmm {
        let register = self.free(&FLOAT_POOL, Item::Float, Item::Unused);
        self.push(kind, Item::Float(register));
        register
    }

    pub(super) fn push_from(&mut self, kind: Kind, from: impl Into<Rm>) {
        let register = self.push_register(kind);
        self.masm.mov(true, register, from);
    }

    /// Pushes a popped operand in a register of its own, for the caller to change. `keep` stays where it is.
    pub(super) fn push_copy(&mut self, kind: Kind, operand: Operand, keep: Item) -> Reg {
        let register = match operand.item {
            Item::General(register) if !self.stack.holds(operand.item) => register,
            _ => self.free(&POOL, Item::General, keep),
        };
        self.load(true, register, operand);
        self.push(kind, Item::General(register));
        register
    }

    pub(super) fn push_float_copy(&mut self, kind: Kind, operand: Operand, keep: Item) -> Xmm {
        let register = match operand.item {
            Item::Float(register) if !self.stack.holds(operand.item) => register,
            _ => self.free(&FLOAT_POOL, Item::Float, keep),
        };
        let value = self.float_register(operand, register);
        self.masm.copy_float(register, value);
        self.push(kind, Item::Float(register));
        register
    }

    pub(super) fn shuffle(&mut self, shuffle: Shuffle) {
        let (popped, pushed) = shuffle.pattern();
        if pushed.is_empty() {
            return self.stack.drop(popped);
        }
        let base = self.stack.depth() - popped;
        self.stack.flushed = self.stack.flushed.min(base);
        // The pool is larger than any shuffle, so freeing a register only ever flushes slots below it.
        for slot in base..base + popped {
            let operand = self.stack.at(slot);
            if operand.item == Item::Frame {
                let register = self.free(&POOL, Item::General, Item::Unused);
                self.load(true, register, operand);
                self.stack.items[slot] = Item::General(register);
            }
        }
        shuffle.apply(&mut self.stack.items);
        self.flush_to(self.stack.depth().saturating_sub(WINDOW));
    }

    /// Makes the stack independent of a local that is about to change.
    fn detach(&mut self, index: u16) {
        let window = &self.stack.items[self.stack.flushed..];
        if let Some(last) = window.iter().rposition(|&item| item == Item::Local(index)) {
            self.flush_to(self.stack.flushed + last + 1);
        }
    }

    pub(super) fn store_local(&mut self, kind: Kind, index: u16) {
        let value = self.stack.pop(kind);
        self.detach(index);
        self.write_word(local(index.into()), value);
    }

    pub(super) fn increment(&mut self, index: u16, step: i16) {
        self.detach(index);
        self.masm.alu(Alu::Add, true, local(index.into()), i32::from(step));
    }
}
