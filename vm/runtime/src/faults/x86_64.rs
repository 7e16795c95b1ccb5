//! The registers of a thread that a signal has interrupted, on x86-64.

use std::ffi::{c_int, c_void};

use iced_x86::{Decoder, DecoderOptions, Mnemonic, Register};
use libc::{REG_R15, REG_RBP, REG_RIP, REG_RSP};

use crate::Thread;
use crate::execution::entry;

/// Where the kernel keeps each general register, by hardware number.
const GENERAL: [c_int; 16] = {
    use libc::*;
    [
        REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI, REG_R8, REG_R9, REG_R10, REG_R11,
        REG_R12, REG_R13, REG_R14, REG_R15,
    ]
};

#[derive(Clone, Copy)]
pub(super) struct Place {
    pub instruction: usize,
    /// The base of the frame, if the instruction is in compiled code.
    pub base: usize,
}

pub(super) struct Interrupted<'a>(&'a mut [libc::greg_t; 23]);

impl Interrupted<'_> {
    /// # Safety
    /// `context` must be the last argument of a signal handler that is running.
    pub unsafe fn at(context: *mut c_void) -> Self {
        // SAFETY: the caller vouches for the context.
        Self(unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs })
    }

    fn set(&mut self, register: c_int, value: usize) {
        self.0[register as usize] = value as i64;
    }

    pub fn place(&self) -> Place {
        Place { instruction: self.0[REG_RIP as usize] as usize, base: self.0[REG_RBP as usize] as usize }
    }

    pub fn jump(&mut self, address: usize) {
        self.set(REG_RIP, address);
    }

    /// Drops the Rust frames of the leaf that was called at `base`, and throws in its caller.
    pub fn abandon_leaf(&mut self, thread: &Thread, base: usize) {
        self.set(REG_RSP, base);
        self.set(REG_R15, std::ptr::from_ref(thread) as usize);
        self.jump(entry::abandon_leaf());
    }

    /// Goes on after the instruction. A load gives zero, as the code may rely on the range of what it loads.
    ///
    /// # Safety
    /// The instruction must be in readable code that ends at `end`.
    pub unsafe fn skip_access(&mut self, end: usize) {
        let start = self.place().instruction;
        // SAFETY: the caller vouches for the range.
        let code = unsafe { std::slice::from_raw_parts(start as *const u8, end - start) };
        let instruction = Decoder::new(64, code, DecoderOptions::NONE).decode();
        let is_move = matches!(
            instruction.mnemonic(),
            Mnemonic::Mov | Mnemonic::Movzx | Mnemonic::Movsx | Mnemonic::Movsxd | Mnemonic::Movbe
        );
        let is_target =
            |&(first, number): &(Register, usize)| first as usize + number == instruction.op0_register() as usize;
        let registers = [Register::EAX, Register::RAX].into_iter().flat_map(|first| (0..16).map(move |it| (first, it)));
        registers
            .filter(|register| is_move && is_target(register))
            .for_each(|(_, number)| self.set(GENERAL[number], 0));
        self.jump(start + instruction.len());
    }
}
