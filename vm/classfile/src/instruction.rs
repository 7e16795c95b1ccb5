//! Bytecode as a normalised enum: short, wide and typed forms are folded in, and branch targets are absolute.

use crate::{Kind, op};

/// The operation of an [`Instruction::Arithmetic`]. A shift takes its distance as an `int`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    Ushr,
    And,
    Or,
    Xor,
}

impl Arithmetic {
    pub const fn is_shift(self) -> bool {
        matches!(self, Arithmetic::Shl | Arithmetic::Shr | Arithmetic::Ushr)
    }
}

/// When a branch is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Eq,
    Ne,
    Lt,
    Ge,
    Gt,
    Le,
}

impl Condition {
    const ALL: [Condition; 6] = [Self::Eq, Self::Ne, Self::Lt, Self::Ge, Self::Gt, Self::Le];

    /// The condition that holds exactly when this one does not.
    pub const fn negated(self) -> Condition {
        Self::ALL[self as usize ^ 1]
    }
}

/// What a branch compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    /// An `int` with zero.
    Zero,
    /// Two `int`s.
    Ints,
    /// A reference with null.
    Null,
    /// Two references.
    References,
}

impl Comparison {
    /// How many slots the branch pops.
    pub const fn operands(self) -> usize {
        match self {
            Comparison::Zero | Comparison::Null => 1,
            Comparison::Ints | Comparison::References => 2,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InvokeKind {
    Virtual,
    Special,
    Static,
    Interface,
}

/// An instruction that only rearranges stack slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shuffle {
    Pop,
    Pop2,
    Dup,
    DupX1,
    DupX2,
    Dup2,
    Dup2X1,
    Dup2X2,
    Swap,
}

impl Shuffle {
    /// How many slots are popped, and which of them are pushed back, in order. Slot 0 is the deepest one popped.
    pub const fn pattern(self) -> (usize, &'static [usize]) {
        match self {
            Shuffle::Pop => (1, &[]),
            Shuffle::Pop2 => (2, &[]),
            Shuffle::Dup => (1, &[0, 0]),
            Shuffle::DupX1 => (2, &[1, 0, 1]),
            Shuffle::DupX2 => (3, &[2, 0, 1, 2]),
            Shuffle::Dup2 => (2, &[0, 1, 0, 1]),
            Shuffle::Dup2X1 => (3, &[1, 2, 0, 1, 2]),
            Shuffle::Dup2X2 => (4, &[2, 3, 0, 1, 2, 3]),
            Shuffle::Swap => (2, &[1, 0]),
        }
    }

    /// Applies the shuffle to a stack with one element for each slot.
    ///
    /// # Panics
    /// If the stack is too shallow, which verified code rules out.
    #[inline]
    pub fn apply<T: Clone>(self, stack: &mut Vec<T>) {
        let (popped, pushed) = self.pattern();
        let base = stack.len() - popped;
        for &slot in pushed {
            stack.push(stack[base + slot].clone());
        }
        stack.drain(base..base + popped);
    }
}

/// A `tableswitch` or a `lookupswitch`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Switch<'a> {
    pub default: u32,
    /// The first key of a `tableswitch`, whose keys are consecutive.
    pub low: Option<i32>,
    bci: u32,
    words: &'a [[u8; 4]],
}

impl<'a> Switch<'a> {
    /// Each key with its target. Verified code has the keys in ascending order.
    pub fn cases(self) -> impl ExactSizeIterator<Item = (i32, u32)> + DoubleEndedIterator + Clone + 'a {
        let word = move |index: usize| i32::from_be_bytes(self.words[index]);
        let count = if self.low.is_some() { self.words.len() } else { self.words.len() / 2 };
        (0..count).map(move |case| match self.low {
            Some(low) => (low + case as i32, self.bci.wrapping_add_signed(word(case))),
            None => (word(2 * case), self.bci.wrapping_add_signed(word(2 * case + 1))),
        })
    }

    /// The target of every case, and then the default.
    pub fn targets(self) -> impl Iterator<Item = u32> + Clone + 'a {
        self.cases().map(|(_, target)| target).chain([self.default])
    }
}

/// One instruction. A bare `u16` is a local's number or a constant pool index, and a `u32` is a bci.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Instruction<'a> {
    Nop,
    Null,
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    /// Any form of `ldc`.
    Constant(u16),
    Load(Kind, u16),
    Store(Kind, u16),
    Increment(u16, i16),
    /// `Kind::Byte` also serves arrays of `boolean`.
    ArrayLoad(Kind),
    ArrayStore(Kind),
    Shuffle(Shuffle),
    Arithmetic(Arithmetic, Kind),
    Negate(Kind),
    /// From the first kind to the second, which is narrower than `int` for `i2b`, `i2c` and `i2s`.
    Convert(Kind, Kind),
    /// Pushes -1, 0 or 1; `unordered` is the result if an operand is NaN.
    Compare {
        kind: Kind,
        unordered: i8,
    },
    If(Comparison, Condition, u32),
    Goto(u32),
    Jsr(u32),
    Ret(u16),
    Switch(Switch<'a>),
    Return(Kind),
    GetStatic(u16),
    PutStatic(u16),
    GetField(u16),
    PutField(u16),
    Invoke(InvokeKind, u16),
    /// `reserved` is the last two bytes, which are zero in verified code.
    InvokeDynamic {
        index: u16,
        reserved: u16,
    },
    New(u16),
    NewArray(Kind),
    /// `anewarray`, with the element class.
    NewReferenceArray(u16),
    /// The array class, and how many dimensions are on the stack.
    NewMultiArray(u16, u8),
    ArrayLength,
    Throw,
    CheckCast(u16),
    InstanceOf(u16),
    MonitorEnter,
    MonitorExit,
}

impl Instruction<'_> {
    /// Whether the next instruction can run directly after this one.
    #[inline]
    pub const fn falls_through(&self) -> bool {
        use Instruction::*;
        !matches!(self, Goto(_) | Jsr(_) | Ret(_) | Switch(_) | Return(_) | Throw)
    }

    /// Calls `visit` with each explicit branch target.
    #[inline]
    pub fn for_each_target(&self, mut visit: impl FnMut(u32)) {
        match *self {
            Instruction::If(_, _, target) | Instruction::Goto(target) | Instruction::Jsr(target) => visit(target),
            Instruction::Switch(switch) => switch.targets().for_each(visit),
            _ => {}
        }
    }
}

/// The instruction at `bci`, and the bci after it.
///
/// # Panics
/// If no instruction is there, which verified code rules out.
#[inline]
pub fn decode(bytes: &[u8], bci: u32) -> (Instruction<'_>, u32) {
    try_decode(bytes, bci).expect("verified code decodes")
}

/// Every instruction with its bci, in order. It ends early at bytes that are no instruction.
#[inline]
pub fn instructions(bytes: &[u8]) -> Instructions<'_> {
    instructions_from(bytes, 0)
}

pub(crate) fn instructions_from(bytes: &[u8], bci: u32) -> Instructions<'_> {
    Instructions { bytes, bci }
}

/// The iterator that [`instructions`] gives.
#[derive(Clone, Debug)]
pub struct Instructions<'a> {
    bytes: &'a [u8],
    bci: u32,
}

impl Instructions<'_> {
    /// The bci of the instruction that comes next.
    pub fn bci(&self) -> u32 {
        self.bci
    }
}

impl<'a> Iterator for Instructions<'a> {
    type Item = (u32, Instruction<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (instruction, next) = try_decode(self.bytes, self.bci)?;
        Some((std::mem::replace(&mut self.bci, next), instruction))
    }
}

/// The kinds in the order in which typed opcodes list them.
const TYPED: [Kind; 8] = {
    use Kind::*;
    [Int, Long, Float, Double, Reference, Byte, Char, Short]
};

/// Like [`decode`], but gives `None` for an undefined opcode or an instruction that is malformed or cut short.
#[inline(always)]
pub fn try_decode(bytes: &[u8], bci: u32) -> Option<(Instruction<'_>, u32)> {
    use Instruction as I;
    let (&opcode, operands) = bytes.get(bci as usize..)?.split_first()?;
    let byte = |at: usize| operands.get(at).copied();
    let index = || operands.first_chunk().map(|pair| u16::from_be_bytes(*pair));
    let near = || index().map(|offset| bci.wrapping_add_signed(offset.cast_signed().into()));
    let far = || operands.first_chunk().map(|word| bci.wrapping_add_signed(i32::from_be_bytes(*word)));
    let from = |first: u8| usize::from(opcode - first);
    let instruction = match opcode {
        op::NOP => I::Nop,
        op::ACONST_NULL => I::Null,
        op::ICONST_M1..=op::ICONST_5 => I::Int(i32::from(opcode) - i32::from(op::ICONST_0)),
        op::LCONST_0..=op::LCONST_1 => I::Long((opcode - op::LCONST_0).into()),
        op::FCONST_0..=op::FCONST_2 => I::Float((opcode - op::FCONST_0).into()),
        op::DCONST_0..=op::DCONST_1 => I::Double((opcode - op::DCONST_0).into()),
        op::BIPUSH => I::Int(byte(0)?.cast_signed().into()),
        op::SIPUSH => I::Int(index()?.cast_signed().into()),
        op::LDC => I::Constant(byte(0)?.into()),
        op::LDC_W | op::LDC2_W => I::Constant(index()?),
        op::ILOAD..=op::ALOAD => I::Load(TYPED[from(op::ILOAD)], byte(0)?.into()),
        op::ILOAD_0..=op::ALOAD_3 => I::Load(TYPED[from(op::ILOAD_0) / 4], from(op::ILOAD_0) as u16 % 4),
        op::IALOAD..=op::SALOAD => I::ArrayLoad(TYPED[from(op::IALOAD)]),
        op::ISTORE..=op::ASTORE => I::Store(TYPED[from(op::ISTORE)], byte(0)?.into()),
        op::ISTORE_0..=op::ASTORE_3 => I::Store(TYPED[from(op::ISTORE_0) / 4], from(op::ISTORE_0) as u16 % 4),
        op::IASTORE..=op::SASTORE => I::ArrayStore(TYPED[from(op::IASTORE)]),
        op::POP..=op::SWAP => {
            use Shuffle::*;
            I::Shuffle([Pop, Pop2, Dup, DupX1, DupX2, Dup2, Dup2X1, Dup2X2, Swap][from(op::POP)])
        }
        op::IADD..=op::DREM => {
            use Arithmetic::*;
            I::Arithmetic([Add, Sub, Mul, Div, Rem][from(op::IADD) / 4], TYPED[from(op::IADD) % 4])
        }
        op::INEG..=op::DNEG => I::Negate(TYPED[from(op::INEG)]),
        op::ISHL..=op::LXOR => {
            use Arithmetic::*;
            I::Arithmetic([Shl, Shr, Ushr, And, Or, Xor][from(op::ISHL) / 2], TYPED[from(op::ISHL) % 2])
        }
        op::IINC => I::Increment(byte(0)?.into(), byte(1)?.cast_signed().into()),
        op::I2L..=op::D2F => {
            // Each of the four kinds converts to the other three, in order.
            let (source, other) = (from(op::I2L) / 3, from(op::I2L) % 3);
            I::Convert(TYPED[source], TYPED[other + usize::from(other >= source)])
        }
        op::I2B..=op::I2S => I::Convert(Kind::Int, [Kind::Byte, Kind::Char, Kind::Short][from(op::I2B)]),
        op::LCMP => I::Compare { kind: Kind::Long, unordered: 0 },
        op::FCMPL | op::FCMPG => I::Compare { kind: Kind::Float, unordered: [-1, 1][from(op::FCMPL)] },
        op::DCMPL | op::DCMPG => I::Compare { kind: Kind::Double, unordered: [-1, 1][from(op::DCMPL)] },
        op::IFEQ..=op::IFLE => I::If(Comparison::Zero, Condition::ALL[from(op::IFEQ)], near()?),
        op::IF_ICMPEQ..=op::IF_ICMPLE => I::If(Comparison::Ints, Condition::ALL[from(op::IF_ICMPEQ)], near()?),
        op::IF_ACMPEQ | op::IF_ACMPNE => I::If(Comparison::References, Condition::ALL[from(op::IF_ACMPEQ)], near()?),
        op::IFNULL | op::IFNONNULL => I::If(Comparison::Null, Condition::ALL[from(op::IFNULL)], near()?),
        op::GOTO => I::Goto(near()?),
        op::GOTO_W => I::Goto(far()?),
        op::JSR => I::Jsr(near()?),
        op::JSR_W => I::Jsr(far()?),
        op::RET => I::Ret(byte(0)?.into()),
        op::TABLESWITCH | op::LOOKUPSWITCH => return decode_switch(bytes, bci, opcode),
        op::IRETURN..=op::ARETURN => I::Return(TYPED[from(op::IRETURN)]),
        op::RETURN => I::Return(Kind::Void),
        op::GETSTATIC => I::GetStatic(index()?),
        op::PUTSTATIC => I::PutStatic(index()?),
        op::GETFIELD => I::GetField(index()?),
        op::PUTFIELD => I::PutField(index()?),
        op::INVOKEVIRTUAL => I::Invoke(InvokeKind::Virtual, index()?),
        op::INVOKESPECIAL => I::Invoke(InvokeKind::Special, index()?),
        op::INVOKESTATIC => I::Invoke(InvokeKind::Static, index()?),
        op::INVOKEINTERFACE => I::Invoke(InvokeKind::Interface, byte(3).and(index())?),
        op::INVOKEDYNAMIC => I::InvokeDynamic { index: index()?, reserved: u16::from_be_bytes([byte(2)?, byte(3)?]) },
        op::NEW => I::New(index()?),
        op::NEWARRAY => I::NewArray(Kind::from_array_type(byte(0)?)?),
        op::ANEWARRAY => I::NewReferenceArray(index()?),
        op::MULTIANEWARRAY => I::NewMultiArray(index()?, byte(2)?),
        op::ARRAYLENGTH => I::ArrayLength,
        op::ATHROW => I::Throw,
        op::CHECKCAST => I::CheckCast(index()?),
        op::INSTANCEOF => I::InstanceOf(index()?),
        op::MONITORENTER => I::MonitorEnter,
        op::MONITOREXIT => I::MonitorExit,
        op::WIDE => return decode_wide(operands, bci),
        _ => return None,
    };
    Some((instruction, bci + op::length(opcode) as u32))
}

fn decode_wide(operands: &[u8], bci: u32) -> Option<(Instruction<'static>, u32)> {
    let (&[opcode, high, low], rest) = operands.split_first_chunk()?;
    let local = u16::from_be_bytes([high, low]);
    let instruction = match opcode {
        op::ILOAD..=op::ALOAD => Instruction::Load(TYPED[usize::from(opcode - op::ILOAD)], local),
        op::ISTORE..=op::ASTORE => Instruction::Store(TYPED[usize::from(opcode - op::ISTORE)], local),
        op::RET => Instruction::Ret(local),
        op::IINC => return Some((Instruction::Increment(local, i16::from_be_bytes(*rest.first_chunk()?)), bci + 6)),
        _ => return None,
    };
    Some((instruction, bci + 4))
}

fn decode_switch(bytes: &[u8], bci: u32, opcode: u8) -> Option<(Instruction<'_>, u32)> {
    let start = (bci as usize + 1).next_multiple_of(4);
    let words = bytes.get(start..)?.as_chunks().0;
    let word = |index: usize| words.get(index).map(|word| i32::from_be_bytes(*word));
    let (low, header, length) = if opcode == op::TABLESWITCH {
        (Some(word(1)?), 3, usize::try_from(word(2)?.checked_sub(word(1)?)?).ok()? + 1)
    } else {
        (None, 2, usize::try_from(word(1)?).ok()? * 2)
    };
    let switch =
        Switch { default: bci.wrapping_add_signed(word(0)?), low, bci, words: words.get(header..header + length)? };
    Some((Instruction::Switch(switch), (start + 4 * (header + length)) as u32))
}
