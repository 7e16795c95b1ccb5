//! The interpreter's place in a frame. All of its unchecked accesses are here, and rest on the verifier.

use cortado_classfile::Kind;

use crate::execution::SharedFrame;
use crate::execution::frame::Position;
use crate::{Method, Mutator, Obj};

/// A value that a frame's slots can hold.
pub(super) trait Operand: Copy {
    const SLOTS: usize;
    fn from_bits(bits: u64) -> Self;
    fn to_bits(self) -> u64;
}

macro_rules! operands {
    ($($rust:ty, $slots:literal, |$bits:ident| $from:expr, |$value:ident| $to:expr;)*) => {$(
        impl Operand for $rust {
            const SLOTS: usize = $slots;

            #[inline(always)]
            fn from_bits($bits: u64) -> Self {
                $from
            }

            #[inline(always)]
            fn to_bits(self) -> u64 {
                let $value = self;
                $to
            }
        }
    )*};
}

// `u64` is one slot of any type.
operands! {
    u64, 1, |bits| bits, |value| value;
    i32, 1, |bits| bits as i32, |value| u64::from(value as u32);
    i64, 2, |bits| bits as i64, |value| value as u64;
    f32, 1, |bits| f32::from_bits(bits as u32), |value| f32::to_bits(value).into();
    f64, 2, |bits| f64::from_bits(bits), |value| f64::to_bits(value);
}

#[derive(Clone, Copy)]
pub(super) struct Cursor {
    pub frame: SharedFrame,
    /// The current instruction.
    instruction: *const u8,
    /// The first free slot. Later slots lie below.
    free: *mut u64,
}

impl Cursor {
    #[inline(always)]
    pub fn new(frame: SharedFrame, method: &Method, bci: u16, depth: u16) -> Self {
        let code = method.bytecode();
        let free = frame.slot(usize::from(code.max_locals) + usize::from(depth));
        Self { frame, instruction: code.bytes.as_ptr().wrapping_add(bci.into()), free }
    }

    /// The cursor as two words, which a call passes in registers where it would pass the whole in memory.
    #[inline(always)]
    pub fn registers(self) -> (*const u8, *mut u64) {
        (self.instruction, self.free)
    }

    #[inline(always)]
    pub fn from_registers(frame: SharedFrame, (instruction, free): (*const u8, *mut u64)) -> Self {
        Self { frame, instruction, free }
    }

    #[inline(always)]
    pub fn method(&self) -> &'static Method {
        self.frame.method()
    }

    #[inline(always)]
    pub fn position(&self) -> Position {
        let code = self.method().bytecode();
        let bci = self.instruction as usize - code.bytes.as_ptr() as usize;
        let depth = (self.frame.slot(code.max_locals.into()) as usize - self.free as usize) / 8;
        Position::at(bci as u16, depth as u16)
    }

    /// Makes the frame fit to be walked. It must not have been changed since the instruction began, but by popping.
    #[inline(always)]
    pub fn save(&self) -> Position {
        let position = self.position();
        self.frame.set_position(position);
        position
    }

    #[inline(always)]
    fn bytes<const N: usize>(&self, offset: usize) -> [u8; N] {
        // SAFETY: verified code has whole instructions, and control never leaves it.
        unsafe { self.instruction.add(offset).cast::<[u8; N]>().read() }
    }

    #[inline(always)]
    pub fn u8(&self, offset: usize) -> u8 {
        self.bytes::<1>(offset)[0]
    }

    #[inline(always)]
    pub fn u16(&self, offset: usize) -> u16 {
        u16::from_be_bytes(self.bytes(offset))
    }

    #[inline(always)]
    pub fn i32(&self, offset: usize) -> i32 {
        i32::from_be_bytes(self.bytes(offset))
    }

    #[inline(always)]
    pub fn advance(&mut self, bytes: isize) {
        self.instruction = self.instruction.wrapping_offset(bytes);
    }

    #[inline(always)]
    pub fn push<T: Operand>(&mut self, value: T) {
        // SAFETY: verified code stays within `max_stack`.
        unsafe { self.free.write(value.to_bits()) };
        self.free = self.free.wrapping_sub(T::SLOTS);
    }

    #[inline(always)]
    pub fn pop<T: Operand>(&mut self) -> T {
        self.drop_slots(T::SLOTS);
        // SAFETY: verified code pops only what it pushed.
        T::from_bits(unsafe { self.free.read() })
    }

    #[inline(always)]
    pub fn drop_slots(&mut self, count: usize) {
        self.free = self.free.wrapping_add(count);
    }

    /// The slot that is `depth` below the free one: 1 is the top.
    #[inline(always)]
    pub fn peek(&self, depth: usize) -> u64 {
        // SAFETY: verified code reads only what it pushed.
        unsafe { self.free.add(depth).read() }
    }

    /// Like [`Self::peek`], for a slot that the verifier knows to be a reference.
    #[inline(always)]
    pub fn peek_object<'t>(&self, _running: &'t Mutator, depth: usize) -> Option<Obj<'t>> {
        // SAFETY: the collector keeps the frame's references up to date.
        unsafe { Obj::from_bits(self.peek(depth)) }
    }

    #[inline(always)]
    pub fn push_as(&mut self, kind: Kind, bits: u64) {
        self.push(bits);
        self.free = self.free.wrapping_sub(usize::from(matches!(kind, Kind::Long | Kind::Double)));
    }

    /// Copies the top `COUNT` slots to beneath the `UNDER` slots that follow them: the `dup` family.
    #[inline(always)]
    pub fn duplicate<const COUNT: usize, const UNDER: usize>(&mut self) {
        self.free = self.free.wrapping_sub(COUNT);
        // SAFETY: verified code has pushed these slots, and stays within `max_stack`.
        unsafe {
            let top = self.free.add(1);
            // Slot by slot: a wide load of slots that have just been stored would stall the processor.
            (0..COUNT + UNDER).for_each(|index| top.add(index).write_volatile(top.add(index + COUNT).read_volatile()));
            if UNDER > 0 {
                (0..COUNT)
                    .for_each(|index| top.add(index + COUNT + UNDER).write_volatile(top.add(index).read_volatile()));
            }
        }
    }
}
