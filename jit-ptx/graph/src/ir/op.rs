//! The operations, and exactly what each means.
//!
//! *Fixed* nodes form the control flow: each names its successors. They include everything that touches memory or can
//! fail. *Floating* nodes are functions of their inputs alone, and the scheduler places them.
//!
//! In the notes below `(a, b)` lists a node's inputs. `state` is a [`Op::State`]: a node that has one is a site, and
//! its state is always the first input. A reference is a full address. An `Int` has 32 bits, and a back end may assume
//! nothing about the rest of its register.

use std::sync::Arc;

use cortado_api::abi::ImplicitException;
use cortado_api::{BoxCache, ClassId, MathFunction, MethodRef, ObjectConstant, SubtypeTest, Trap};
use cortado_classfile::Kind;
use cortado_heap::layout;

use super::words::{spelled_enum, spelled_struct};
use super::{Step, Type};

spelled_enum! {
    #[derive(Clone, PartialEq, Eq, Hash, Debug)]
    #[kinds(OpKind)]
    pub enum Op {
        // Heads of blocks.
        Start,
        /// The head of a successor of a split, taken with this probability.
        Begin { probability: Probability },
        /// `(end...)`: where forward edges join.
        Merge,
        /// `(entry end, back end...)`
        Loop,
        /// The second successor of a call that catches. Its value is the exception.
        Catch,

        // Ends of blocks.
        /// Jumps to the merge or loop that uses it.
        End,
        /// `(a, b)`: to the first successor if the condition holds, else to the second.
        If { condition: Condition },
        /// `(index)`: to the successor numbered `table[index]`; to the first if the unsigned index is past the table.
        Switch { table: Arc<[u32]> },
        /// `()` or `(value)`. The value is already narrowed and the method's lock released. A kernel may
        /// return several.
        Return,
        /// `(exception)`, not null: pops the frame and throws in the caller.
        Unwind,
        /// `(state)`: calls `Stub::Interpret`.
        Deoptimise { trap: Option<Trap> },

        // Fixed nodes with one successor.
        /// `(state, a, b)`: deoptimises unless the condition holds.
        Guard { condition: Condition, trap: Option<Trap> },
        /// `(state)`: the stack check on entry. Code that has no other site may leave it out.
        EntryCheck,
        /// `(state)`: calls `Stub::Poll` if `rsp <= stack_limit`.
        Poll,
        /// `(base, index)`
        Load { access: Access },
        /// `(base, index, value)`. With `barrier`, the collector's barrier follows.
        Store { access: Access, barrier: bool },
        /// `(base, index, value)`, or `(base, index, expected, value)` to compare. Sequentially consistent, on 32 or
        /// 64 bits of integer or on a compressed reference, which takes the barrier.
        Atomic { access: Access, update: Update },
        /// `(source, index, target, index, count)`: copies elements that are all in range, and may overlap. References
        /// take the barrier.
        Copy { cell: Cell },
        /// `(array, offset, bytes, ...)`: how many of so many bytes of a primitive array come before what is sought.
        /// The offset is from the array's address. It, the number of bytes and the result are `Long`s.
        Scan { sought: Sought },
        /// No access moves across it. Only a `full` one needs an instruction on x86-64.
        Fence { full: bool },
        /// `(a, b)`, `Int` or `Long`. `b` is not zero. The least value divided by -1 is itself, remainder zero.
        Divide { remainder: bool },
        /// `(state, argument...)`, or with no `method`, `(state, method reference, argument...)`. It resumes with
        /// `Resume::AfterCall`; every other site with `Resume::Execute`. If it catches, it ends its block, with a
        /// `Begin` and a `Catch` for successors, and its value exists only from the `Begin` on.
        Call { method: Option<MethodRef>, exceptions: Exceptions },
        /// `(state)`: a zeroed instance of `size` bytes, or always by the stub if there is no size.
        /// When the stub makes an object that has a `size_without_barriers`, the barrier follows for all of it.
        NewInstance { class: ClassId, size: Option<u32>, exceptions: Exceptions },
        /// `(state, array class id, length)`. The stub throws for a negative length.
        NewArray { element: Cell, exceptions: Exceptions },
        /// `(state, value)`: what `valueOf` gives, which is an element of the cache or else a new box.
        Box { class: ClassId, cell: Cell, cache: BoxCache, exceptions: Exceptions },
        /// `(state, length...)`
        NewMultiArray { class: ClassId, exceptions: Exceptions },
        /// `(state, a, b)`: calls `Stub::NewException`.
        NewException { exception: ImplicitException, exceptions: Exceptions },
        /// `(state)`: calls `Stub::InitialiseClass` if the byte at `flag` is zero.
        InitialiseClass { class: ClassId, flag: u64, exceptions: Exceptions },
        /// `(state, object)`, not null.
        MonitorEnter,
        /// `(state, object)`, not null.
        MonitorExit,
        /// `(count, array, first index, ..., scalar...)`, with an array and an index for each stream: makes the first
        /// turns of a loop of `count` side by side, and gives how many. Both are `Long`s. It may make none.
        /// If it `descends`, the turns are numbered backwards, and the one with the highest number comes first.
        VectorLoop { descends: bool, streams: u32, steps: Arc<[(Cell, Step)]> },
        /// `ThreadState::current_thread`.
        CurrentThread,
        /// The address of the `ThreadState`, as a `Long`. It is stale after the next site.
        ThreadState,
        /// `(object)`: no code, but the object is live until here.
        KeepAlive,
        /// A hint that the thread is spinning.
        Pause,

        // Floating nodes.
        /// Never scheduled: a back end makes it where it is used.
        Constant { value: Constant },
        /// An argument word. Code for a running loop has one, a `Long`: the address of the buffer.
        Parameter { index: u32 },
        /// `(merge or loop, value...)`, a value for each end.
        Phi,
        /// `(a)`
        Unary { op: UnaryOp },
        /// `(a, b)`. If just one operand of a commutative operation is constant, it is `b`.
        Binary { op: BinaryOp },
        /// `(a, b, c)`: `a * b + c`, rounded once.
        FusedMultiplyAdd,
        /// `(a)`, or for a power `(a, b)`: `Double`s, with the bits that `cortado-math` gives.
        Transcendental { function: MathFunction },
        /// `(a, b, x, y)`: `x` if the condition holds, else `y`. They are both `Int` or both `Long`.
        Select { condition: Condition },
        /// `(vector loop)`: the lanes of its [`Step::Carried`] with this number, combined.
        Reduced { step: u32 },

        // Descriptions for deoptimisation, never scheduled. Back ends read them through `Graph::describe_state`.
        /// `(caller's state, method lock, fields, slot...)`, any of them absent.
        State { method: MethodRef, bci: u32 },
        /// Stands in a state for an object that escape analysis removed. A box has its cache.
        Virtual { identity: u32, cache: Option<BoxCache> },
        /// `(virtual, more fields or absent, value...)`: what a removed object holds at one site.
        Fields { class: ClassId, length: Option<u32>, locks: u32, layout: Arc<[(u32, Cell)]> },
    }
}

impl Op {
    #[inline]
    pub fn is_fixed(&self) -> bool {
        self.kind() < OpKind::Constant
    }

    #[inline]
    pub fn begins_block(&self) -> bool {
        self.kind() <= OpKind::Catch
    }

    #[inline]
    pub fn ends_block(&self) -> bool {
        (OpKind::End..=OpKind::Deoptimise).contains(&self.kind()) || self.exceptions() == Some(Exceptions::Catch)
    }

    /// Whether two nodes with this operation and the same inputs are interchangeable.
    #[inline]
    pub fn is_pure(&self) -> bool {
        !self.is_fixed() && !matches!(self, Self::Phi | Self::State { .. } | Self::Fields { .. })
    }

    #[inline]
    pub fn describes_state(&self) -> bool {
        self.kind() >= OpKind::State
    }

    /// Where an exception goes, for each operation that has a state.
    #[inline]
    pub fn exceptions(&self) -> Option<Exceptions> {
        match *self {
            Self::Call { exceptions, .. }
            | Self::NewInstance { exceptions, .. }
            | Self::NewArray { exceptions, .. }
            | Self::Box { exceptions, .. }
            | Self::NewMultiArray { exceptions, .. }
            | Self::NewException { exceptions, .. }
            | Self::InitialiseClass { exceptions, .. } => Some(exceptions),
            Self::Deoptimise { .. }
            | Self::Guard { .. }
            | Self::EntryCheck
            | Self::Poll
            | Self::MonitorEnter
            | Self::MonitorExit => Some(Exceptions::Deoptimise),
            _ => None,
        }
    }

    /// The object constant that the operation names.
    pub fn object(&self) -> Option<ObjectConstant> {
        match *self {
            Self::Constant { value: Constant::Object { object } } => Some(object),
            Self::Box { cache, .. } | Self::Virtual { cache: Some(cache), .. } => Some(cache.array),
            _ => None,
        }
    }

    #[inline]
    pub fn has_state(&self) -> bool {
        self.exceptions().is_some()
    }
}

spelled_enum! {
    /// What happens to an exception at a site. Only calls catch.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
    pub enum Exceptions { Unwind, Deoptimise, Catch, }
}

spelled_enum! {
    /// Floating-point values are given by their bits.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
    pub enum Constant {
        Int { value: i32 },
        Long { value: i64 },
        Float { bits: u32 },
        Double { bits: u64 },
        Null,
        Object { object: ObjectConstant },
    }
}

impl Constant {
    pub fn zero(ty: Type) -> Self {
        match ty {
            Type::Float => Self::Float { bits: 0 },
            Type::Double => Self::Double { bits: 0 },
            Type::Reference => Self::Null,
            _ => Self::integer(ty, 0),
        }
    }

    /// A `Long`, or else an `Int` with the low half of `value`.
    pub fn integer(ty: Type, value: i64) -> Self {
        if ty == Type::Long { Self::Long { value } } else { Self::Int { value: value as i32 } }
    }

    /// The word that holds the value, an `Int` sign-extended. `None` for an object.
    pub fn bits(self) -> Option<u64> {
        match self {
            Self::Int { value } => Some(value as u64),
            Self::Long { value } => Some(value as u64),
            Self::Float { bits } => Some(bits.into()),
            Self::Double { bits } => Some(bits),
            Self::Null => Some(0),
            Self::Object { .. } => None,
        }
    }
}

spelled_enum! {
    /// Unless noted, the operands and the result have one type, and the meaning is Java's.
    #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
    pub enum BinaryOp {
        Add,
        Subtract,
        Multiply,
        /// Floating point only.
        Divide,
        /// Floating point only.
        Remainder,
        /// As `Math.min`, so NaN wins and -0.0 is below 0.0.
        Min,
        Max,
        /// The upper 64 bits of the signed product of two `Long`s.
        MultiplyHigh,
        And,
        Or,
        Xor,
        /// In shifts and rotations `b` is an `Int`, taken modulo the width.
        ShiftLeft,
        ShiftRight,
        ShiftRightUnsigned,
        RotateLeft,
    }
}

spelled_enum! {
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
    pub enum UnaryOp {
        Negate,
        /// Floating point only, as are the next four.
        Abs,
        SquareRoot,
        Floor,
        Ceiling,
        /// To the nearest integer, ties to even.
        Round,
        /// Java's cast between any two of `Int`, `Long`, `Float` and `Double`.
        Convert { to: Type },
        /// The same bits: between `Int` and `Float`, or `Long` and `Double`.
        Reinterpret { to: Type },
        /// From `Int` to `Long`.
        ZeroExtend,
        /// The low 8 bits of an `Int`, sign-extended.
        ExtendByte,
        ExtendShort,
        /// Of an `Int` or a `Long`, giving an `Int`, as do the next two.
        BitCount,
        LeadingZeros,
        TrailingZeros,
        ReverseBytes,
    }
}

spelled_struct! {
    /// A test of two operands of one type, or its opposite.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
    pub struct Condition { pub test: Test, pub holds: bool, }
}

impl Condition {
    pub fn negated(self) -> Self {
        Self { holds: !self.holds, ..self }
    }
}

spelled_enum! {
    /// Either operand may be constant. With a NaN, every test is false.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
    pub enum Test {
        /// Any type.
        Equal,
        /// Signed integers or floating point.
        Less,
        /// Floating point only.
        LessOrEqual,
        /// Unsigned integers.
        Below,
        /// `(object, constant class id)`. `SubtypeTest::Exact` compares ids even if the class has subtypes.
        InstanceOf { how: SubtypeTest, null: Null },
        /// `(class id, class id)`: whether they are equal or else `Stub::IsSubtype` says yes.
        Subtype,
    }
}

impl Test {
    pub fn is(self, holds: bool) -> Condition {
        Condition { test: self, holds }
    }
}

spelled_enum! {
    /// What a type test makes of null.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
    pub enum Null { Passes, Fails, Impossible, }
}

spelled_struct! {
    /// The cell at `base + offset + (index << shift)`.
    ///
    /// `base` is a `Reference` (null counts as zero) or a `Long`. `index` is absent, a `Long`, or an `Int` that is not
    /// negative. The cell may be unaligned if its location is `Raw` or `Any`.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
    pub struct Access {
        pub cell: Cell,
        pub offset: i32,
        pub shift: u8,
        pub location: Location,
        /// A volatile store is followed by a full fence. A volatile load needs no instruction of its own on x86-64.
        pub volatile: bool,
    }
}

/// The size of what [`Op::Box`] makes.
pub const BOX_BYTES: u32 = 16;

impl Access {
    pub const LENGTH: Self = Self::at(layout::ARRAY_LENGTH as i32, Cell::I32, Location::Length);

    pub const fn at(offset: i32, cell: Cell, location: Location) -> Self {
        Self { cell, offset, shift: 0, location, volatile: false }
    }

    /// The one field of an [`Op::Box`].
    pub fn boxed(class: ClassId, cell: Cell) -> Self {
        Self::at(layout::HEADER_BYTES as i32, cell, Location::Field { class })
    }

    pub fn element(cell: Cell) -> Self {
        Self { shift: cell.shift(), ..Self::at(layout::ARRAY_ELEMENTS as i32, cell, Location::Element) }
    }
}

spelled_enum! {
    /// What memory holds. Loads of narrow cells extend to an `Int`, and stores truncate.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
    pub enum Cell {
        I8, U8, I16, U16, I32, I64, F32, F64,
        /// A reference in 32 bits, shifted by `Target::reference_shift`.
        Compressed,
        /// A reference in 64 bits, outside the heap.
        Address,
    }
}

impl Cell {
    pub fn of(kind: Kind) -> Self {
        match kind {
            Kind::Boolean => Self::U8,
            Kind::Byte => Self::I8,
            Kind::Char => Self::U16,
            Kind::Short => Self::I16,
            Kind::Long => Self::I64,
            Kind::Float => Self::F32,
            Kind::Double => Self::F64,
            Kind::Reference => Self::Compressed,
            _ => Self::I32,
        }
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::U8 => Kind::Boolean,
            Self::I8 => Kind::Byte,
            Self::U16 => Kind::Char,
            Self::I16 => Kind::Short,
            Self::I32 => Kind::Int,
            Self::I64 => Kind::Long,
            Self::F32 => Kind::Float,
            Self::F64 => Kind::Double,
            Self::Compressed | Self::Address => Kind::Reference,
        }
    }

    pub fn ty(self) -> Type {
        Type::of(self.kind())
    }

    /// The size is `1 << shift` bytes.
    pub fn shift(self) -> u8 {
        match self {
            Self::I8 | Self::U8 => 0,
            Self::I16 | Self::U16 => 1,
            Self::I32 | Self::F32 | Self::Compressed => 2,
            Self::I64 | Self::F64 | Self::Address => 3,
        }
    }
}

spelled_enum! {
    /// Which accesses may overlap. This is for the passes: a back end need not look.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
    pub enum Location {
        /// Fields overlap if they have the same declaring class and offset.
        Field { class: ClassId },
        /// Array elements overlap if their cells are alike.
        Element,
        /// The length of an array.
        Length,
        /// The first word of an object, of which only the class id is used.
        Header,
        /// Anything else that never changes.
        Immutable,
        /// Overlaps the elements of every primitive array and memory outside the heap, and is never moved or merged.
        Raw,
        /// Overlaps everything, and is never moved or merged.
        Any,
    }
}

impl Location {
    /// Whether the passes know which cell it is.
    pub fn is_exact(self) -> bool {
        !matches!(self, Self::Raw | Self::Any)
    }

    pub fn is_immutable(self) -> bool {
        matches!(self, Self::Length | Self::Header | Self::Immutable)
    }
}

spelled_enum! {
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
    pub enum Update {
        /// Gives the old value, as do the next two.
        Add,
        Swap,
        CompareAndExchange,
        /// Gives 1 if it stored, else 0.
        CompareAndSet,
    }
}

spelled_enum! {
    /// What ends an [`Op::Scan`], with the inputs that it adds.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
    pub enum Sought {
        /// `(other array, offset)`: a byte that differs.
        Difference,
        /// `(value)`: an element of one or two bytes that equals the low bits of an `Int`.
        Element { cell: Cell },
        /// A byte that is negative.
        Sign,
    }
}

/// A probability in millionths.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Probability(pub u32);

impl Probability {
    /// Never quite zero, so that the blocks of a cold path still compare.
    pub fn new(value: f64) -> Self {
        Self(((value * 1e6) as u32).clamp(1, 1_000_000))
    }

    pub fn value(self) -> f64 {
        f64::from(self.0) / 1e6
    }
}
