//! A module as it is after decoding: every operand is a register, and every instruction has one action.

use crate::WARP_SIZE;

pub const LANES: usize = WARP_SIZE as usize;

/// A register's value in each lane of a warp, extended with zeros. A predicate is 0 or 1.
pub type Row = [u64; LANES];

/// A set of lanes, a bit for each.
pub type Lanes = u32;

pub fn each_lane(mut lanes: Lanes) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (lanes != 0).then_some(lanes.trailing_zeros() as usize % LANES);
        lanes &= lanes.wrapping_sub(1);
        lane
    })
}

pub fn lanes_where(row: &Row, test: impl Fn(u64) -> bool) -> Lanes {
    row.iter().rev().fold(0, |lanes, &value| lanes << 1 | Lanes::from(test(value)))
}

/// An index into the rows of a warp.
pub type Register = usize;

/// The constant that stands in for the operands that an instruction does not have.
pub const ZERO: Register = 0;

/// Receives what nobody reads.
pub const SINK: Register = 1;

/// An index into [`Module::labels`].
pub type Label = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bits,
    Unsigned,
    Signed,
    Float,
    Predicate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub kind: Kind,
    pub bits: u32,
    pub mask: u64,
    /// The sign bit of a signed integer, and 0 for any other type.
    pub sign: u64,
}

impl Type {
    pub const PREDICATE: Type = Type::new(Kind::Predicate, 1);
    pub const U32: Type = Type::new(Kind::Unsigned, 32);
    pub const U64: Type = Type::new(Kind::Unsigned, 64);

    pub const fn new(kind: Kind, bits: u32) -> Type {
        let sign = if matches!(kind, Kind::Signed) { 1 << (bits - 1) } else { 0 };
        Type { kind, bits, mask: u64::MAX >> (64 - bits), sign }
    }

    /// `name` has no leading dot.
    pub fn named(name: &str) -> Option<Type> {
        let (kind, bits) = match name.split_at_checked(1)? {
            ("p", "red") => return Some(Type::PREDICATE),
            ("f", bits @ ("32" | "64")) => (Kind::Float, bits),
            ("b", bits) => (Kind::Bits, bits),
            ("u", bits) => (Kind::Unsigned, bits),
            ("s", bits) => (Kind::Signed, bits),
            _ => return None,
        };
        bits.parse().ok().filter(|bits| matches!(bits, 8 | 16 | 32 | 64)).map(|bits| Type::new(kind, bits))
    }

    pub fn bytes(self) -> u64 {
        u64::from(self.bits / 8)
    }

    /// The low bits of `value`, extended to 64 as this type's signedness asks.
    pub fn extend(self, value: u64) -> u64 {
        ((value & self.mask) ^ self.sign).wrapping_sub(self.sign)
    }

    /// The number that the low bits of `value` stand for.
    pub fn number(self, value: u64) -> i128 {
        i128::from((value & self.mask) ^ self.sign) - i128::from(self.sign)
    }

    /// The nearest number to `number` that this type can hold.
    pub fn saturate(self, number: i128) -> u64 {
        number.clamp(-i128::from(self.sign), i128::from(self.mask - self.sign)) as u64
    }

    /// Maps values to ones whose unsigned order is this type's order.
    pub fn rank(self, value: u64) -> u64 {
        value ^ self.sign
    }
}

/// What a [`Formula`] needs to know beside its operands.
#[derive(Clone, Copy)]
pub struct Form {
    pub source: Type,
    pub result: Type,
    /// Of the destination register, which may be wider than the result.
    pub mask: u64,
    /// The outcomes for which a comparison holds.
    pub relation: u8,
}

/// Computes an instruction's destination from its sources, in some lanes.
pub type Formula = fn(&mut [Row], &Instruction, Form, Lanes);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Global,
    Constant,
    Shared,
    Local,
}

/// A memory access at the first source plus `offset`.
#[derive(Clone, Copy)]
pub struct Access {
    pub space: Space,
    pub ty: Type,
    pub offset: u64,
    pub alignment: u64,
}

/// Gives the value to store from the old value and two operands.
pub type Update = fn(Type, u64, u64, u64) -> u64;

#[derive(Clone, Copy)]
pub enum Tally {
    All,
    Any,
    Uniform,
    Ballot,
    Count,
}

#[derive(Clone, Copy)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

/// What the lanes that the first source names do once they have all arrived.
#[derive(Clone, Copy)]
pub enum Exchange {
    Nothing,
    Vote(Tally),
    /// The value is not among the sources, since it has to be defined only in the lanes that are read.
    Shuffle {
        mode: Shuffle,
        value: Register,
        in_range: Register,
    },
}

pub enum Action {
    Compute(Formula, Form),
    /// Faults where PTX does not specify the quotient or the remainder of the sources.
    CheckDivision {
        ty: Type,
        is_remainder: bool,
    },
    Load {
        access: Access,
        mask: u64,
        non_coherent: bool,
    },
    Store(Access),
    Atomic(Access, Update),
    ActiveMask,
    Jump(Label),
    Switch(Vec<Label>),
    /// Goes to the position in the first source.
    Return,
    Exit,
    Trap,
    Yield,
    Meet(Exchange),
    /// `aligned` promises that all threads of a warp wait at the same instruction.
    Barrier {
        tally: Option<Tally>,
        aligned: bool,
    },
}

#[derive(Clone, Copy)]
pub struct Guard {
    pub predicate: Register,
    pub negated: bool,
}

pub struct Instruction {
    pub action: Action,
    pub guard: Option<Guard>,
    pub destination: Register,
    pub sources: [Register; 4],
    pub line: u32,
}

/// A register that tells a thread where it is. The number is the axis.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Special {
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Lane,
    /// The lanes below, equal to and above the thread's own.
    LaneMask([bool; 3]),
}

pub struct Entry {
    pub start: usize,
    pub parameters: Vec<(Register, Type)>,
}

#[derive(Default)]
pub struct Module {
    pub code: Vec<Instruction>,
    /// The position in `code` of each label.
    pub labels: Vec<usize>,
    /// The name of each register. Functions cannot recurse, so theirs need no stack.
    pub registers: Vec<String>,
    pub constants: Vec<(Register, u64)>,
    pub specials: Vec<(Register, Special)>,
    /// The size of each variable.
    pub shared: Vec<u64>,
    pub local: Vec<u64>,
}
