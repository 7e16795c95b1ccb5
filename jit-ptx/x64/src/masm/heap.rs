//! Reading, writing, allocating and locking objects.

use cortado_api::abi::{REENTERED, Stub, thread};
use cortado_api::{Barrier, ClassId};
use cortado_classfile::Kind;
use cortado_heap::layout::{
    self, ALIGNMENT, ARRAY_ELEMENTS, ARRAY_LENGTH, CARD_SHIFT, CLASS_SHIFT, DIRTY_CARD, LOCKED,
};

use super::{MacroAssembler, OutOfLine, SCRATCH, THREAD, id};
use crate::asm::*;

/// The logarithm of the size of a field or an element.
fn size_shift(kind: Kind) -> u8 {
    kind.bytes().trailing_zeros() as u8
}

/// The address of an array element. The upper half of `index` is zero.
pub fn element(kind: Kind, array: Reg, index: Reg) -> Mem {
    array.at(ARRAY_ELEMENTS as i32).indexed(index, size_shift(kind))
}

impl MacroAssembler {
    /// Loads a value as the operand stack holds it. A floating-point value comes as its bits.
    pub fn load_value(&mut self, kind: Kind, to: Reg, from: impl Into<Rm>) {
        match kind {
            Kind::Boolean => self.emit(form!(movzx eax, BYTE [rax]).on_bytes(), to, from),
            Kind::Byte => self.emit(form!(movsx eax, BYTE [rax]).on_bytes(), to, from),
            Kind::Char => self.emit(form!(movzx eax, WORD [rax]), to, from),
            Kind::Short => self.emit(form!(movsx eax, WORD [rax]), to, from),
            _ => self.mov(kind.bytes() == 8, to, from),
        }
        if kind == Kind::Reference {
            self.expand(to);
        }
    }

    /// Turns a compressed reference into an address.
    pub fn expand(&mut self, reference: Reg) {
        let shift = self.target.reference_shift as u8;
        self.shift(Shift::Left, true, reference, shift);
    }

    /// Copies an address as a compressed reference.
    pub fn compress(&mut self, to: Reg, from: Reg) {
        let shift = self.target.reference_shift as u8;
        self.mov(true, to, from);
        self.shift(Shift::Unsigned, true, to, shift);
    }

    /// Stores a register, or an immediate, which for a reference is null. Emits no barrier.
    pub fn store_value(&mut self, kind: Kind, to: Mem, mut from: Source, volatile: bool) {
        if let Source::Rm(Rm::Register(register)) = from
            && kind == Kind::Reference
            && self.target.reference_shift != 0
        {
            self.compress(SCRATCH, Reg(register));
            from = SCRATCH.into();
        }
        if volatile {
            self.mov_source(true, SCRATCH, from);
            self.exchange(size_shift(kind), to, SCRATCH);
        } else {
            self.store_sized(size_shift(kind), to, from);
        }
    }

    /// Atomically swaps the low `1 << size_shift` bytes of a register with memory.
    pub fn exchange(&mut self, size_shift: u8, memory: Mem, register: Reg) {
        let form = match size_shift {
            0 => form!(xchg[rax], al).on_bytes(),
            1 => form!(xchg[rax], ax),
            _ => form!(xchg[rax], eax).wide(size_shift == 3),
        };
        self.emit(form, register, memory);
    }

    /// Atomically replaces the bytes if they equal those of `rax`, which otherwise receives them. Equal on success.
    pub fn compare_exchange(&mut self, size_shift: u8, memory: Mem, new: Reg) {
        let form = match size_shift {
            0 => form!(cmpxchg[rax], al).on_bytes(),
            1 => form!(cmpxchg[rax], ax),
            _ => form!(cmpxchg[rax], eax).wide(size_shift == 3),
        };
        self.lock_prefix();
        self.emit(form, new, memory);
    }

    /// Tells the collector that a reference has been stored in `slot`.
    pub fn write_barrier(&mut self, slot: Mem) {
        if let Barrier::Card { table } = self.target.collector.barrier {
            self.lea(true, SCRATCH, slot);
            self.shift(Shift::Unsigned, true, SCRATCH, CARD_SHIFT as u8);
            self.store_sized(0, SCRATCH.at(table as i32), i32::from(DIRTY_CARD));
        }
    }

    /// The barrier for each reference in so many `bytes` from `start`.
    pub fn write_barriers(&mut self, start: Reg, bytes: Reg, temporary: Reg) {
        let done = self.label();
        self.lea(true, temporary, bytes.at(-1));
        self.cmp(true, bytes, 0);
        self.jump_if(Condition::Equal, done);
        let again = self.here();
        self.write_barrier(start.at(0).indexed(temporary, 0));
        self.alu(Alu::Sub, true, temporary, 1 << CARD_SHIFT);
        self.jump_if(Condition::Greater, again);
        self.write_barrier(start.at(0));
        self.bind(done);
    }

    /// Takes an object from the allocation buffer, or jumps to `full`.
    pub fn allocate_instance(&mut self, object: Reg, class: ClassId, size: u32, full: Label) {
        self.allocate(object, id(class), size, full);
    }

    fn allocate(&mut self, object: Reg, class: Source, size: u32, full: Label) {
        self.mov(true, object, THREAD.at(thread::ALLOCATION_TOP));
        self.lea(true, SCRATCH, object.at(size as i32));
        self.claim(object, class, full);
    }

    /// Takes an array from the allocation buffer, or jumps to `full`, as it does for a negative length.
    /// `class` and `length` are immediates, or registers other than `array`.
    pub fn allocate_array(&mut self, array: Reg, class: Source, element: Kind, length: Source, full: Label) {
        let shift = size_shift(element);
        if let Source::Immediate(count) = length {
            let size = layout::array_size(shift, count as u32 as usize);
            if size > self.target.collector.largest_buffered {
                return self.jump(full);
            }
            self.allocate(array, class, size as u32, full);
        } else {
            self.mov_source(false, SCRATCH, length);
            self.mov(true, array, THREAD.at(thread::ALLOCATION_TOP));
            self.lea(true, SCRATCH, array.at((ARRAY_ELEMENTS + ALIGNMENT - 1) as i32).indexed(SCRATCH, shift));
            self.alu(Alu::And, true, SCRATCH, -(ALIGNMENT as i32));
            self.claim(array, class, full);
        }
        self.store(false, array.at(ARRAY_LENGTH as i32), length);
    }

    /// Claims the buffer from `object` up to [`SCRATCH`].
    fn claim(&mut self, object: Reg, class: Source, full: Label) {
        self.cmp(true, SCRATCH, THREAD.at(thread::ALLOCATION_END));
        self.jump_if(Condition::Above, full);
        self.store(true, THREAD.at(thread::ALLOCATION_TOP), SCRATCH);
        let header = match class {
            Source::Immediate(class) => (class << CLASS_SHIFT).into(),
            Source::Rm(class) => {
                self.mov(false, SCRATCH, class);
                self.shift(Shift::Left, false, SCRATCH, CLASS_SHIFT as u8);
                Source::from(SCRATCH)
            }
        };
        self.store(false, object.at(0), header);
    }

    /// Does the common cases of a monitor stub's work, or jumps to `slow`. Overwrites `rax`.
    pub fn lock_or_unlock(&mut self, stub: Stub, object: Reg, slow: Label) {
        if stub == Stub::MonitorEnter { self.lock(object, slow) } else { self.unlock(object, slow) }
    }

    /// Locks an object that is free or that the thread locked last.
    fn lock(&mut self, object: Reg, slow: Label) {
        let top = THREAD.at(thread::LOCK_TOP);
        self.mov(true, SCRATCH, top);
        self.cmp(true, SCRATCH, THREAD.at(thread::LOCK_END));
        self.jump_if(Condition::AboveOrEqual, slow);
        self.newest_lock_less(object);
        self.cmp(true, RAX, REENTERED as i32);
        self.with_slow_path(
            |masm, reenter| {
                masm.jump_if(Condition::BelowOrEqual, reenter);
                masm.zero(RAX);
                masm.mov_constant(SCRATCH, LOCKED.into());
                masm.compare_exchange(0, object.at(0), SCRATCH);
                masm.jump_if(Condition::NotEqual, slow);
                masm.mov(true, SCRATCH, top);
                masm.store(true, SCRATCH.at(0), object);
            },
            |masm| {
                masm.lea(true, RAX, object.at(REENTERED as i32));
                masm.store(true, SCRATCH.at(0), RAX);
            },
        );
        self.alu(Alu::Add, true, SCRATCH, 8);
        self.store(true, top, SCRATCH);
    }

    /// Unlocks the object that the thread locked last if nobody waits for it.
    fn unlock(&mut self, object: Reg, slow: Label) {
        let top = THREAD.at(thread::LOCK_TOP);
        self.mov(true, SCRATCH, top);
        self.newest_lock_less(object);
        self.with_slow_path(
            |masm, other| {
                masm.jump_if(Condition::NotEqual, other);
                masm.mov_constant(RAX, LOCKED.into());
                masm.zero(SCRATCH);
                masm.compare_exchange(0, object.at(0), SCRATCH);
                masm.jump_if(Condition::NotEqual, slow);
            },
            |masm| {
                masm.cmp(true, RAX, REENTERED as i32);
                masm.jump_if(Condition::NotEqual, slow);
            },
        );
        self.alu(Alu::Sub, true, top, 8);
    }

    /// Puts in `rax` the newest entry of the lock stack, whose top is in [`SCRATCH`], less the object's address.
    fn newest_lock_less(&mut self, object: Reg) {
        self.mov(true, RAX, SCRATCH.at(-8));
        self.alu(Alu::Sub, true, RAX, object);
    }
}
