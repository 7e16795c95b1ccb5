//! The instruction sequences that both compilers emit: everything in `abi`, and Java's arithmetic.
//!
//! A sequence may overwrite the flags, [`SCRATCH`] and [`FLOAT_SCRATCH`], and other registers only where it says so.

mod arithmetic;
mod heap;
mod packed;
mod switch;
mod types;

use std::ops::{Deref, DerefMut};

use cortado_api::abi::{REGISTER_ARGUMENTS, Stub, Target, thread};
use cortado_api::{Bailout, ClassId, MethodRef};
use dynasmrt::dynasm;

pub use heap::element;
pub use packed::{ACTIVE, Packed};

use crate::asm::*;

pub const THREAD: Reg = R15;
pub const CALLEE: Reg = RBX;
pub const ARGUMENT_REGISTERS: [Reg; REGISTER_ARGUMENTS] = [RDI, RSI, RDX, RCX, R8, R9];
pub const SCRATCH: Reg = R11;
pub const FLOAT_SCRATCH: Xmm = Xmm(15);

pub fn id(class: ClassId) -> Source {
    Source::Immediate(class.0 as i32)
}

pub fn stub_argument(index: usize) -> Mem {
    THREAD.at(thread::STUB_ARGUMENTS + 8 * index as i32)
}

/// Where an argument goes if it has no register.
pub fn thread_argument(index: usize) -> Mem {
    THREAD.at(thread::ARGUMENTS + 8 * index as i32)
}

pub struct MacroAssembler {
    asm: Assembler,
    pub target: Target,
    /// The size of the vector registers to use: 32, or 64 with AVX-512.
    pub vector_bytes: u32,
    /// Whether code may leave it to a fault to find a null reference.
    pub may_fault: bool,
    /// The start and the end of each piece of such code, and where a fault leads.
    pub null_checks: Vec<[Label; 3]>,
    /// The callee of each direct call, the address after the call, and its detour.
    pub direct_calls: Vec<(MethodRef, Label, Label)>,
    /// Sixteen-byte constants, and jump tables, which follow the code.
    constants: Vec<(u128, Label)>,
    tables: Vec<(Label, Vec<Label>)>,
}

impl Deref for MacroAssembler {
    type Target = Assembler;

    fn deref(&self) -> &Assembler {
        &self.asm
    }
}

impl DerefMut for MacroAssembler {
    fn deref_mut(&mut self) -> &mut Assembler {
        &mut self.asm
    }
}

/// Something that emits code, and may put some of it out of line.
pub trait OutOfLine: Sized {
    fn assembler(&mut self) -> &mut Assembler;

    /// Emits code among the cold code, and returns its start.
    fn cold(&mut self, emit: impl FnOnce(&mut Self)) -> Label {
        self.assembler().enter_cold();
        let start = self.assembler().here();
        emit(self);
        self.assembler().leave_cold();
        start
    }

    /// Emits `fast` in line. It may jump to the label that it is given, which runs `slow` and continues after it.
    fn with_slow_path(&mut self, fast: impl FnOnce(&mut Self, Label), slow: impl FnOnce(&mut Self)) {
        let done = self.assembler().label();
        let slow = self.cold(|this| {
            slow(this);
            this.assembler().jump(done);
        });
        fast(self, slow);
        self.assembler().bind(done);
    }

    /// Runs `slow` out of line if the flags meet the condition.
    fn rarely(&mut self, condition: Condition, slow: impl FnOnce(&mut Self)) {
        self.with_slow_path(|this, slow| this.assembler().jump_if(condition, slow), slow);
    }
}

impl OutOfLine for MacroAssembler {
    fn assembler(&mut self) -> &mut Assembler {
        &mut self.asm
    }
}

impl MacroAssembler {
    pub fn new(target: Target) -> Self {
        let (asm, null_checks, direct_calls, constants, tables) = Default::default();
        Self { asm, target, vector_bytes: 32, may_fault: false, null_checks, direct_calls, constants, tables }
    }

    /// Emits code whose first access to memory faults if a reference is null, and then goes to `failed`.
    pub fn faulting_to<R>(&mut self, failed: Label, emit: impl FnOnce(&mut Self) -> R) -> R {
        let (start, result, end) = (self.here(), emit(self), self.here());
        self.null_checks.push([start, end, failed]);
        result
    }

    /// The code, and how many of its bytes are instructions.
    pub fn finish(self) -> Result<(Assembled, usize), Bailout> {
        let Self { mut asm, constants, tables, .. } = self;
        asm.enter_coldest();
        // A call that never returns may come last, and its return address must lie within the code.
        dynasm!(asm ; .arch x64 ; int3);
        let end = asm.here();
        if !constants.is_empty() || !tables.is_empty() {
            asm.align(16, 15);
        }
        for (bits, label) in constants {
            asm.bind(label);
            asm.extend(&bits.to_le_bytes());
        }
        for (table, targets) in tables {
            asm.bind(table);
            targets.into_iter().for_each(|target| asm.distance(table, target));
        }
        let code = asm.finish().ok_or_else(|| Bailout("a jump has no target".into()))?;
        let length = code.offset(end) as usize;
        Ok((code, length))
    }

    /// An aligned 16-byte constant.
    pub fn constant(&mut self, bits: u128) -> Rm {
        const RECENT: usize = 32;
        let known = self.constants.iter().rev().take(RECENT).find(|constant| constant.0 == bits);
        Rm::Label(known.map(|constant| constant.1).unwrap_or_else(|| {
            let label = self.asm.label();
            self.constants.push((bits, label));
            label
        }))
    }

    /// The memory at a fixed address, reached through `temporary` if it is too high to be encoded.
    pub fn fixed(&mut self, address: u64, temporary: Reg) -> Mem {
        if i32::try_from(address).is_ok() {
            return Mem::absolute(address as u32);
        }
        self.mov_constant(temporary, address);
        temporary.at(0)
    }

    pub fn enter_frame(&mut self, size: usize) {
        dynasm!(self ; .arch x64 ; push rbp ; mov rbp, rsp);
        if size != 0 {
            self.alu(Alu::Sub, true, RSP, size as i32);
        }
    }

    pub fn leave_frame(&mut self) {
        dynasm!(self ; .arch x64 ; leave);
    }

    pub fn ret(&mut self) {
        dynasm!(self ; .arch x64 ; ret);
    }

    /// The condition on which the VM wants the thread to stop.
    pub fn test_stack_limit(&mut self) -> Condition {
        self.cmp(true, RSP, THREAD.at(thread::STACK_LIMIT));
        Condition::BelowOrEqual
    }

    /// The condition on which the class with this flag is not yet initialised.
    pub fn test_initialised(&mut self, flag: u64) -> Condition {
        let flag = self.fixed(flag, SCRATCH);
        self.cmp_byte(flag, 0);
        Condition::Equal
    }

    pub fn stub_address(&self, stub: Stub) -> Mem {
        Mem::absolute(self.target.stub(stub))
    }

    /// Calls a stub with registers and immediates as its arguments, and returns the address after the call.
    pub fn call_stub(&mut self, stub: Stub, arguments: &[Source]) -> Label {
        for (index, &argument) in arguments.iter().enumerate() {
            self.store(true, stub_argument(index), argument);
        }
        let address = self.stub_address(stub);
        self.call_indirect(address);
        self.here()
    }

    pub fn load_method(&mut self, method: MethodRef) {
        self.mov_constant(CALLEE, method.0);
    }

    /// Makes a [`DirectCall`](cortado_api::DirectCall), and returns the address after it.
    pub fn call_directly(&mut self, method: MethodRef) -> Label {
        const CALL_BYTES: u8 = 5;
        let shared = self.direct_calls.iter().rfind(|call| call.0 == method).map(|call| call.2);
        let detour = shared.unwrap_or_else(|| {
            self.cold(|masm| {
                masm.load_method(method);
                masm.jump_indirect(CALLEE.at(0));
            })
        });
        self.align(16, CALL_BYTES - 1);
        self.call(detour);
        let after = self.here();
        self.direct_calls.push((method, after, detour));
        after
    }

    /// Calls the method in [`CALLEE`], and returns the address after the call.
    pub fn call_method(&mut self) -> Label {
        self.call_indirect(CALLEE.at(0));
        self.here()
    }
}
