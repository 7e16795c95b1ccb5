//! Opcodes, which dynasm assembles while this crate is built, and the operands that go with them at run time.
//!
//! Given registers at run time, dynasm always takes the longest encoding: a REX prefix, a SIB byte and four bytes of
//! displacement. So it is asked for each instruction on register zero, and the shortest operands are put in here.

use super::{Assembler, Mem, Patch, Rm};

/// The [`Form`] of an instruction, written with `rax`, `xmm0` or `[rax]` for each operand and any immediate.
macro_rules! form {
    ($($instruction:tt)*) => {
        const {
            let mut form = $crate::asm::Form::EMPTY;
            dynasmrt::dynasm!(form ; .arch x64 ; $($instruction)*);
            form
        }
    };
}
pub(crate) use form;

/// An instruction that has a ModRM byte, less its operands.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Form {
    /// An index into [`PREFIXES`], as VEX numbers them.
    prefix: u8,
    /// The opcode map, as VEX numbers them.
    map: u8,
    opcode: u8,
    /// The part of the opcode that takes the place of a register.
    extension: u8,
    wide: bool,
    on_bytes: bool,
}

/// What an AVX-512 instruction does with the lanes that a mask register leaves out.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Masking {
    None,
    /// With the number of the mask register.
    Keep(u8),
    Clear(u8),
}

const PREFIXES: [u8; 4] = [0, 0x66, 0xf3, 0xf2];
const ESCAPES: [&[u8]; 4] = [&[], &[0x0f], &[0x0f, 0x38], &[0x0f, 0x3a]];

impl Form {
    pub const EMPTY: Self = Self { prefix: 0, map: 0, opcode: 0, extension: 0, wide: false, on_bytes: false };

    /// An instruction that dynasm does not know, by its mandatory prefix and the bytes after that.
    pub const fn of(prefix: u8, escape: Option<u8>, opcode: u8) -> Self {
        let mut form = Self::EMPTY;
        match escape {
            Some(escape) => form.extend(&[prefix, 0x0f, escape, opcode, 0]),
            None => form.extend(&[prefix, 0x0f, opcode, 0]),
        }
        form
    }

    /// Receives the instruction from dynasm.
    pub const fn extend(&mut self, mut bytes: &[u8]) {
        loop {
            bytes = match *bytes {
                [prefix @ (0x66 | 0xf3 | 0xf2), ref rest @ ..] => {
                    self.prefix = if prefix == 0x66 { 1 } else { 3 - (prefix & 1) };
                    rest
                }
                [rex @ 0x40..=0x4f, ref rest @ ..] => {
                    self.wide = rex & 8 != 0;
                    rest
                }
                _ => break,
            };
        }
        let (map, opcode, modrm) = match *bytes {
            [0xc4, first, second, opcode, modrm, ..] => {
                (self.prefix, self.wide) = (second & 3, second & 0x80 != 0);
                (first & 3, opcode, modrm)
            }
            [0xc5, first, opcode, modrm, ..] => {
                self.prefix = first & 3;
                (1, opcode, modrm)
            }
            [0x0f, 0x38, opcode, modrm, ..] => (2, opcode, modrm),
            [0x0f, 0x3a, opcode, modrm, ..] => (3, opcode, modrm),
            [0x0f, opcode, modrm, ..] => (1, opcode, modrm),
            [opcode, modrm, ..] => (0, opcode, modrm),
            _ => panic!("the instruction has no ModRM byte"),
        };
        (self.map, self.opcode, self.extension) = (map, opcode, modrm >> 3 & 7);
    }

    /// Receives an immediate from dynasm. The real one is emitted after the operands.
    pub const fn push_i8(&mut self, _: i8) {}
    pub const fn push_i16(&mut self, _: i16) {}
    pub const fn push_i32(&mut self, _: i32) {}

    /// The 64-bit instruction, if `wide`.
    pub const fn wide(self, wide: bool) -> Self {
        Self { wide, ..self }
    }

    /// Says that a register operand is a byte, which for `rsp` to `rdi` takes a REX prefix.
    pub const fn on_bytes(self) -> Self {
        Self { on_bytes: true, ..self }
    }

    /// Given a scalar instruction on floats, the one on doubles if `double`.
    pub const fn double(self, double: bool) -> Self {
        Self { prefix: self.prefix + double as u8, ..self }
    }

    /// Given a packed instruction on floats, the one on doubles if `double`.
    pub const fn packed_double(self, double: bool) -> Self {
        Self { prefix: self.prefix | double as u8, ..self }
    }

    /// Given an arithmetic instruction with a four-byte immediate, the one that extends a single byte.
    pub const fn short_immediate(self) -> Self {
        Self { opcode: self.opcode | 2, ..self }
    }

    /// The conditional instruction, given the one on overflow.
    pub const fn when(self, condition: super::Condition) -> Self {
        Self { opcode: self.opcode + condition as u8, ..self }
    }
}

impl Rm {
    /// The X and B bits of a REX prefix.
    fn high_bits(self) -> u8 {
        match self {
            Self::Register(number) => number >> 3,
            Self::Memory(mem) => mem.index.map_or(0, |it| it.0 >> 3 << 1) | mem.base.map_or(0, |it| it.0 >> 3),
            Self::Label(_) => 0,
        }
    }
}

impl Assembler {
    /// Emits an instruction with a register and a register or memory operand.
    #[inline]
    pub fn emit(&mut self, form: Form, register: impl Into<u8>, rm: impl Into<Rm>) {
        self.encode(form, register.into(), rm.into());
    }

    /// Emits an instruction with one operand.
    #[inline]
    pub fn emit_unary(&mut self, form: Form, rm: impl Into<Rm>) {
        self.encode(form, 0, rm.into());
    }

    /// Emits a VEX instruction, or the three-operand version of an SSE one. An unused `second` is zero.
    pub fn emit_vex(&mut self, form: Form, register: impl Into<u8>, second: impl Into<u8>, rm: impl Into<Rm>) {
        self.emit_vex_on(16, form, register.into(), second.into(), rm.into());
    }

    /// Emits a VEX instruction on 32 `bytes`, or else on 16.
    pub fn emit_vex_on(&mut self, bytes: u32, form: Form, register: u8, second: u8, rm: Rm) {
        let high = register >> 3 << 2 | rm.high_bits();
        let tail = (!second & 15) << 3 | u8::from(bytes == 32) << 2 | form.prefix;
        if form.map == 1 && !form.wide && high & 3 == 0 {
            self.extend(&[0xc5, !high << 5 & 0x80 | tail, form.opcode]);
        } else {
            self.extend(&[0xc4, !high << 5 | form.map, u8::from(form.wide) << 7 | tail, form.opcode]);
        }
        self.operands(register | form.extension, rm, true);
    }

    /// Emits an AVX-512 instruction on 64 or 32 `bytes`, or else on 16.
    pub fn emit_evex_on(&mut self, bytes: u32, form: Form, register: u8, second: u8, rm: Rm, masking: Masking) {
        let high = register >> 3 << 2 | rm.high_bits();
        let first = !high << 5 | 0x10 | form.map;
        let second = u8::from(form.wide) << 7 | (!second & 15) << 3 | 4 | form.prefix;
        let masking = match masking {
            Masking::None => 0,
            Masking::Keep(mask) => mask,
            Masking::Clear(mask) => 0x80 | mask,
        };
        self.extend(&[0x62, first, second, masking | ((bytes / 32) as u8) << 5 | 8, form.opcode]);
        // A displacement of one byte would be scaled by the size of the operand.
        self.operands(register | form.extension, rm, false);
    }

    /// Inlined, as the form is nearly always a constant.
    #[inline(always)]
    fn encode(&mut self, form: Form, register: u8, rm: Rm) {
        if form.prefix != 0 {
            self.push(PREFIXES[usize::from(form.prefix)]);
        }
        let rex = u8::from(form.wide) << 3 | register >> 3 << 2 | rm.high_bits();
        if rex != 0 || form.on_bytes && (register >= 4 || matches!(rm, Rm::Register(4..))) {
            self.push(0x40 | rex);
        }
        for &escape in ESCAPES[usize::from(form.map)] {
            self.push(escape);
        }
        self.push(form.opcode);
        self.operands(register | form.extension, rm, true);
    }

    fn operands(&mut self, register: u8, rm: Rm, may_be_short: bool) {
        const SIB: u8 = 4;
        const NO_BASE: u8 = 5;
        let register = (register & 7) << 3;
        let Mem { base, index, shift, offset } = match rm {
            Rm::Register(number) => return self.push(0xc0 | register | number & 7),
            Rm::Label(label) => {
                self.push(register | NO_BASE);
                return self.patch(Patch::Relative(label));
            }
            Rm::Memory(mem) => mem,
        };
        let scaled = index.map_or(SIB << 3, |index| shift << 6 | (index.0 & 7) << 3);
        let Some(base) = base.map(|base| base.0 & 7) else {
            self.extend(&[register | SIB, scaled | NO_BASE]);
            // Only tables at fixed addresses are indexed.
            if index.is_none() {
                self.note_address(false);
            }
            return self.push_i32(offset);
        };
        let mode = match i8::try_from(offset) {
            Ok(0) if base != NO_BASE => 0,
            Ok(_) if may_be_short => 0x40,
            _ => 0x80,
        };
        if index.is_some() || base == SIB {
            self.extend(&[mode | register | SIB, scaled | base]);
        } else {
            self.push(mode | register | base);
        }
        match mode {
            0 => {}
            0x40 => self.push(offset as u8),
            _ => self.push_i32(offset),
        }
    }
}
