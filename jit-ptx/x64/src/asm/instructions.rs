//! The common integer instructions, each in its shortest encoding. `wide` chooses 64 bits over 32.

use super::{Assembler, Condition, Form, Mem, Reg, Rm, Source, Xmm, form};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Alu {
    Add,
    Sub,
    And,
    Or,
    Xor,
    Cmp,
}

impl Alu {
    /// Into a register, into memory, and with an immediate.
    fn forms(self) -> [Form; 3] {
        macro_rules! forms {
            ($op:ident) => {
                [
                    form!($op eax, [rax]),
                    form!($op [rax], eax),
form!($op DWORD [rax], DWORD 0x100),
                ]
            };
        }
        match self {
            Self::Add => forms!(add),
            Self::Sub => forms!(sub),
            Self::And => forms!(and),
            Self::Or => forms!(or),
            Self::Xor => forms!(xor),
            Self::Cmp => forms!(cmp),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Shift {
    Left,
    Signed,
    Unsigned,
    RotateLeft,
}

impl Shift {
    /// By an immediate and by `cl`.
    fn forms(self) -> [Form; 2] {
        macro_rules! forms {
            ($op:ident) => {
                [form!($op DWORD [rax], BYTE 0), form!($op DWORD [rax], cl)]
            };
        }
        match self {
            Self::Left => forms!(shl),
            Self::Signed => forms!(sar),
            Self::Unsigned => forms!(shr),
            Self::RotateLeft => forms!(rol),
        }
    }
}

impl Assembler {
    /// A 32-bit move is always made, as it clears the upper half.
    pub fn mov(&mut self, wide: bool, to: Reg, from: impl Into<Rm>) {
        let from = from.into();
        if !wide || from != to.into() {
            self.emit(form!(mov eax, [rax]).wide(wide), to, from);
        }
    }

    /// Keeps the flags.
    pub fn mov_constant(&mut self, to: Reg, value: u64) {
        if let Ok(value) = u32::try_from(value) {
            if to.0 >= 8 {
                self.push(0x41);
            }
            self.push(0xb8 | to.0 & 7);
            self.push_i32(value as i32);
        } else if let Ok(value) = i32::try_from(value as i64) {
            self.store(true, to, value);
        } else {
            self.extend(&[0x48 | to.0 >> 3, 0xb8 | to.0 & 7]);
            self.note_address(true);
            self.extend(&value.to_le_bytes());
        }
    }

    /// Keeps the flags.
    pub fn mov_source(&mut self, wide: bool, to: Reg, from: Source) {
        match from {
            Source::Rm(from) => self.mov(wide, to, from),
            Source::Immediate(value) if wide => self.mov_constant(to, value as u64),
            Source::Immediate(value) => self.mov_constant(to, u64::from(value as u32)),
        }
    }

    pub fn zero(&mut self, register: Reg) {
        self.alu(Alu::Xor, false, register, register);
    }

    /// `from` is a register or an immediate.
    pub fn store(&mut self, wide: bool, to: impl Into<Rm>, from: impl Into<Source>) {
        match from.into() {
            Source::Rm(from) => self.emit(form!(mov[rax], eax).wide(wide), register_of(from), to),
            Source::Immediate(value) => {
                self.emit_unary(form!(mov DWORD [rax], DWORD 0).wide(wide), to);
                self.push_i32(value);
            }
        }
    }

    /// Stores the low `1 << size_shift` bytes of a register or an immediate.
    pub fn store_sized(&mut self, size_shift: u8, to: Mem, from: impl Into<Source>) {
        match (size_shift, from.into()) {
            (0, Source::Rm(from)) => self.emit(form!(mov[rax], al).on_bytes(), register_of(from), to),
            (1, Source::Rm(from)) => self.emit(form!(mov[rax], ax), register_of(from), to),
            (0, Source::Immediate(value)) => {
                self.emit_unary(form!(mov BYTE [rax], 0), to);
                self.push(value as u8);
            }
            (1, Source::Immediate(value)) => {
                self.emit_unary(form!(mov WORD [rax], 0), to);
                self.extend(&(value as u16).to_le_bytes());
            }
            (_, from) => self.store(size_shift == 3, to, from),
        }
    }

    pub fn lea(&mut self, wide: bool, to: Reg, address: impl Into<Rm>) {
        self.emit(form!(lea eax, [rax]).wide(wide), to, address);
    }

    /// At most one operand is in memory.
    pub fn alu(&mut self, op: Alu, wide: bool, left: impl Into<Rm>, right: impl Into<Source>) {
        let [to_register, to_memory, immediate] = op.forms();
        match (left.into(), right.into()) {
            (Rm::Register(left), Source::Rm(right)) => self.emit(to_register.wide(wide), left, right),
            (left, Source::Rm(right)) => self.emit(to_memory.wide(wide), register_of(right), left),
            (left, Source::Immediate(value)) => self.with_immediate(immediate, wide, 0, left, value),
        }
    }

    pub fn cmp(&mut self, wide: bool, left: impl Into<Rm>, right: impl Into<Source>) {
        match (left.into(), right.into()) {
            (Rm::Register(left), Source::Immediate(0)) => self.test(wide, Reg(left), Reg(left)),
            (left, right) => self.alu(Alu::Cmp, wide, left, right),
        }
    }

    /// `right` is a register or an immediate.
    pub fn test(&mut self, wide: bool, left: impl Into<Rm>, right: impl Into<Source>) {
        match right.into() {
            Source::Rm(right) => self.emit(form!(test[rax], eax).wide(wide), register_of(right), left),
            Source::Immediate(value) => {
                self.emit_unary(form!(test DWORD [rax], DWORD 0).wide(wide), left);
                self.push_i32(value);
            }
        }
    }

    pub fn cmp_byte(&mut self, left: Mem, right: u8) {
        self.emit_unary(form!(cmp BYTE [rax], 0), left);
        self.push(right);
    }

    pub fn multiply(&mut self, wide: bool, left: Reg, right: impl Into<Source>) {
        match right.into() {
            Source::Rm(right) => self.emit(form!(imul eax, [rax]).wide(wide), left, right),
            Source::Immediate(value) => self.multiply_into(wide, left, left.into(), value),
        }
    }

    pub fn multiply_into(&mut self, wide: bool, to: Reg, left: Rm, right: i32) {
        self.with_immediate(form!(imul eax, [rax], DWORD 0x100), wide, to.0, left, right);
    }

    fn with_immediate(&mut self, form: Form, wide: bool, register: u8, rm: Rm, value: i32) {
        if i8::try_from(value).is_ok() {
            self.emit(form.short_immediate().wide(wide), register, rm);
            self.push(value as u8);
        } else {
            self.emit(form.wide(wide), register, rm);
            self.push_i32(value);
        }
    }

    pub fn neg(&mut self, wide: bool, register: Reg) {
        self.emit_unary(form!(neg DWORD [rax]).wide(wide), register);
    }

    pub fn reverse_bytes(&mut self, wide: bool, register: Reg) {
        self.extend(&[0x40 | u8::from(wide) << 3 | register.0 >> 3, 0x0f, 0xc8 | register.0 & 7]);
    }

    pub fn shift(&mut self, op: Shift, wide: bool, register: Reg, count: u8) {
        let count = count & if wide { 63 } else { 31 };
        if count != 0 {
            self.emit_unary(op.forms()[0].wide(wide), register);
            self.push(count);
        }
    }

    pub fn shift_by_cl(&mut self, op: Shift, wide: bool, register: Reg) {
        self.emit_unary(op.forms()[1].wide(wide), register);
    }

    pub fn sign_extend(&mut self, to: Reg, from: impl Into<Rm>) {
        self.emit(form!(movsxd rax, DWORD [rax]), to, from);
    }

    pub fn cmov(&mut self, condition: Condition, wide: bool, to: Reg, from: impl Into<Rm>) {
        self.emit(form!(cmovo eax, [rax]).when(condition).wide(wide), to, from);
    }

    /// Writes the low byte only.
    pub fn set_byte(&mut self, condition: Condition, to: Reg) {
        self.emit_unary(form!(seto BYTE [rax]).when(condition).on_bytes(), to);
    }

    /// Sets the register to 1 or 0.
    pub fn set(&mut self, condition: Condition, to: Reg) {
        self.set_byte(condition, to);
        self.emit(form!(movzx eax, BYTE [rax]).on_bytes(), to, to);
    }

    pub fn call_indirect(&mut self, target: impl Into<Rm>) {
        self.emit_unary(form!(call QWORD [rax]), target);
    }

    pub fn jump_indirect(&mut self, target: impl Into<Rm>) {
        self.emit_unary(form!(jmp QWORD [rax]), target);
    }

    /// Makes the next instruction atomic.
    pub fn lock_prefix(&mut self) {
        self.push(0xf0);
    }

    pub fn copy_float(&mut self, to: Xmm, from: Xmm) {
        if to != from {
            self.emit(form!(movaps xmm0, [rax]), to, from);
        }
    }

    pub fn load_float(&mut self, double: bool, to: Xmm, from: impl Into<Rm>) {
        self.emit(form!(movss xmm0, DWORD [rax]).double(double), to, from);
    }

    pub fn store_float(&mut self, double: bool, to: Mem, from: Xmm) {
        self.emit(form!(movss DWORD [rax], xmm0).double(double), from, to);
    }

    pub fn bits_to_float(&mut self, double: bool, to: Xmm, from: Reg) {
        self.emit(form!(movd xmm0, eax).wide(double), to, from);
    }

    pub fn float_to_bits(&mut self, double: bool, to: Reg, from: Xmm) {
        self.emit(form!(movd eax, xmm0).wide(double), from, to);
    }
}

fn register_of(operand: Rm) -> u8 {
    match operand {
        Rm::Register(number) => number,
        _ => unreachable!("an instruction has at most one operand in memory"),
    }
}
