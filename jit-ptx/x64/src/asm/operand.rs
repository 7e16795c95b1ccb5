//! Registers, addresses and conditions.

use super::Label;

/// A general register, by hardware number.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Reg(pub u8);

pub const RAX: Reg = Reg(0);
pub const RCX: Reg = Reg(1);
pub const RDX: Reg = Reg(2);
pub const RBX: Reg = Reg(3);
pub const RSP: Reg = Reg(4);
pub const RBP: Reg = Reg(5);
pub const RSI: Reg = Reg(6);
pub const RDI: Reg = Reg(7);
pub const R8: Reg = Reg(8);
pub const R9: Reg = Reg(9);
pub const R10: Reg = Reg(10);
pub const R11: Reg = Reg(11);
pub const R12: Reg = Reg(12);
pub const R13: Reg = Reg(13);
pub const R14: Reg = Reg(14);
pub const R15: Reg = Reg(15);

/// A vector register, by hardware number.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Xmm(pub u8);

/// The address `base + (index << shift) + offset`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Mem {
    pub base: Option<Reg>,
    pub index: Option<Reg>,
    pub shift: u8,
    pub offset: i32,
}

impl Reg {
    pub const fn at(self, offset: i32) -> Mem {
        Mem { base: Some(self), index: None, shift: 0, offset }
    }
}

impl Mem {
    /// An address below 2 GB.
    pub const fn absolute(address: u32) -> Self {
        Self { base: None, index: None, shift: 0, offset: address as i32 }
    }

    pub const fn indexed(self, index: Reg, shift: u8) -> Self {
        Self { index: Some(index), shift, ..self }
    }

    pub const fn plus(self, bytes: i32) -> Self {
        Self { offset: self.offset + bytes, ..self }
    }
}

/// The operand that may be in memory.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Rm {
    Register(u8),
    Memory(Mem),
    /// Relative to the instruction, which must have no immediate.
    Label(Label),
}

impl From<Reg> for u8 {
    fn from(register: Reg) -> Self {
        register.0
    }
}

impl From<Xmm> for u8 {
    fn from(register: Xmm) -> Self {
        register.0
    }
}

impl From<Reg> for Rm {
    fn from(register: Reg) -> Self {
        Self::Register(register.0)
    }
}

impl From<Xmm> for Rm {
    fn from(register: Xmm) -> Self {
        Self::Register(register.0)
    }
}

impl From<Mem> for Rm {
    fn from(mem: Mem) -> Self {
        Self::Memory(mem)
    }
}

/// The second operand of an arithmetic instruction.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Source {
    Rm(Rm),
    Immediate(i32),
}

impl<T: Into<Rm>> From<T> for Source {
    fn from(rm: T) -> Self {
        Self::Rm(rm.into())
    }
}

impl From<i32> for Source {
    fn from(immediate: i32) -> Self {
        Self::Immediate(immediate)
    }
}

/// A test of the flags, by hardware number.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Condition {
    Overflow,
    NoOverflow,
    Below,
    AboveOrEqual,
    Equal,
    NotEqual,
    BelowOrEqual,
    Above,
    Negative,
    NotNegative,
    Unordered,
    Ordered,
    Less,
    GreaterOrEqual,
    LessOrEqual,
    Greater,
}

impl Condition {
    pub fn negated(self) -> Self {
        use Condition::*;
        let pairs = [
            [Overflow, NoOverflow],
            [Below, AboveOrEqual],
            [Equal, NotEqual],
            [BelowOrEqual, Above],
            [Negative, NotNegative],
            [Unordered, Ordered],
            [Less, GreaterOrEqual],
            [LessOrEqual, Greater],
        ];
        pairs[self as usize / 2][1 - self as usize % 2]
    }

    /// The same test with the compared operands exchanged.
    pub fn mirrored(self) -> Self {
        use Condition::*;
        match self {
            Below => Above,
            Above => Below,
            BelowOrEqual => AboveOrEqual,
            AboveOrEqual => BelowOrEqual,
            Less => Greater,
            Greater => Less,
            LessOrEqual => GreaterOrEqual,
            GreaterOrEqual => LessOrEqual,
            symmetric => symmetric,
        }
    }
}
