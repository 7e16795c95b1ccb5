//! The frame that the interpreter and baseline code share.

use cortado_api::abi::frame;
use cortado_api::{MethodRef, Root};
use cortado_classfile::{FrameMaps, Kind, descriptor};
use hashbrown::HashMap;
use parking_lot::Mutex;

use crate::execution::{Transfer, entry};
use crate::threads::monitor;
use crate::{Method, Mutator, Obj};

/// Where an interpreted frame is.
#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
pub(crate) struct Position {
    pub bci: u16,
    /// The operand slots in use. During a call, the arguments are not among them.
    pub depth: u16,
    /// During a call, where to go on and how many slots the result takes.
    pub next_bci: u16,
    pub result_slots: u16,
}

impl Position {
    pub fn at(bci: u16, depth: u16) -> Self {
        Self { bci, depth, ..Self::default() }
    }

    /// Waiting for the invoke at `bci` to return.
    pub fn in_call(method: &Method, bci: u16, depth: u16) -> Self {
        let next_bci = cortado_classfile::decode(&method.bytecode().bytes, bci.into()).1 as u16;
        Self { bci, depth, next_bci, result_slots: call_result(method, bci).slots() as u16 }
    }
}

/// The kind that the invoke at `bci` leaves on the operand stack.
pub(super) fn call_result(method: &Method, bci: u16) -> Kind {
    Kind::of(descriptor::result(method.version().pool().descriptor_of(method.pool_index_at(bci.into()))))
}

impl Method {
    /// The two-byte pool index of the instruction at `bci`.
    pub(crate) fn pool_index_at(&self, bci: u32) -> u16 {
        let operands = &self.bytecode().bytes[bci as usize + 1..];
        u16::from_be_bytes([operands[0], operands[1]])
    }
}

/// A frame laid out as `abi::frame` says, by its base address. It is live, or being built in a buffer.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct SharedFrame(usize);

impl SharedFrame {
    /// # Safety
    /// `base` must be that of such a frame for as long as the result is used, and the frame's thread must be the
    /// current one or stopped.
    #[inline]
    pub unsafe fn at(base: usize) -> Self {
        Self(base)
    }

    #[inline]
    pub fn base(self) -> usize {
        self.0
    }

    #[inline]
    #[expect(clippy::mut_from_ref)]
    fn field<T>(&self, offset: i32) -> &mut T {
        // SAFETY: callers pass the offset of one of the frame's words.
        unsafe { &mut *(self.0.wrapping_add_signed(offset as isize) as *mut T) }
    }

    /// The method of an interpreted or native frame.
    #[inline]
    pub fn method(self) -> &'static Method {
        // SAFETY: the frame keeps its method's class loaded.
        unsafe { Method::from_ref(*self.field::<MethodRef>(frame::METHOD)) }
    }

    #[inline]
    pub fn set_method(self, method: &Method) {
        *self.field(frame::METHOD) = method.as_ref();
    }

    #[inline]
    pub fn position(self) -> Position {
        *self.field(frame::POSITION)
    }

    #[inline]
    pub fn set_position(self, position: Position) {
        *self.field(frame::POSITION) = position;
    }

    /// What a synchronized method has locked.
    #[inline]
    pub fn lock(self, _running: &Mutator) -> Option<Obj<'_>> {
        // SAFETY: in a synchronized method the word is null or a root.
        unsafe { Obj::from_bits(*self.field(frame::METHOD_LOCK)) }
    }

    #[inline]
    pub fn set_lock(self, bits: u64) {
        *self.field(frame::METHOD_LOCK) = bits;
    }

    /// Whether the method is synchronized and has yet to take its lock.
    #[inline]
    pub fn awaits_lock(self, method: &Method, position: Position) -> bool {
        method.is_synchronized() && position.bci == 0 && *self.field::<u64>(frame::METHOD_LOCK) == 0
    }

    /// A jump to the interpreter, past the method's entry or the `monitorenter` that has now locked `object`.
    pub fn after_locking(self, object: Obj<'_>) -> Transfer {
        let (method, position) = (self.method(), self.position());
        if self.awaits_lock(method, position) {
            self.set_lock(object.address() as u64);
            return self.interpret_from(method, position);
        }
        self.interpret_from(method, Position::at(position.bci + 1, position.depth - 1))
    }

    /// Releases the lock of a synchronized method, if it was taken. False if the thread no longer holds it.
    #[inline]
    pub fn unlock(self, t: &Mutator, method: &Method) -> bool {
        !method.is_synchronized()
            || self.lock(t).inspect(|_| self.set_lock(0)).is_none_or(|lock| monitor::try_exit(t, lock))
    }

    /// The address of a slot. Later slots lie below it.
    #[inline]
    pub fn slot(self, index: usize) -> *mut u64 {
        self.0.wrapping_add_signed(frame::slot(index) as isize) as *mut u64
    }

    /// `index` must be below `max_locals + max_stack`.
    #[inline]
    pub fn get(self, index: usize) -> u64 {
        *self.field(frame::slot(index))
    }

    #[inline]
    pub fn set(self, index: usize, bits: u64) {
        *self.field(frame::slot(index)) = bits;
    }

    /// A jump to `target` in this frame.
    pub fn transfer_to(self, method: &Method, target: usize) -> Transfer {
        let stack_pointer = self.0 - method.frame_size();
        Transfer { stack_pointer, base: self.0, target, ..Transfer::default() }
    }

    /// A jump to the interpreter, to go on at `position`.
    pub fn interpret_from(self, method: &Method, position: Position) -> Transfer {
        self.set_method(method);
        self.set_position(position);
        self.transfer_to(method, entry::resume_interpreter())
    }

    pub fn visit_roots(self, method: &Method, position: Position, visit: &mut dyn FnMut(&mut Root)) {
        if method.is_synchronized() {
            // Until the lock is taken the receiver is needed, whether or not the code uses it.
            let awaits_lock = self.awaits_lock(method, position) && !method.is_static();
            visit(self.field(if awaits_lock { frame::slot(0) } else { frame::METHOD_LOCK }));
        }
        let (code, pool, maps) = (method.bytecode(), method.version().pool(), ReferenceMaps::of(method));
        let mut known = maps.known.lock();
        let compute = || maps.analysis.references_at(code, pool, position.bci.into()).into();
        let in_use = usize::from(code.max_locals) + usize::from(position.depth);
        for slot in known.entry(position.bci).or_insert_with(compute).iter().map(|&slot| slot as usize) {
            if slot < in_use {
                visit(self.field(frame::slot(slot)));
            }
        }
    }
}

/// The slots of a method that hold references, for each bci at which a collection has met it.
pub(crate) struct ReferenceMaps {
    analysis: FrameMaps,
    known: Mutex<HashMap<u16, Box<[u32]>>>,
}

impl ReferenceMaps {
    fn of(method: &Method) -> &Self {
        method.body().reference_maps.get_or_init(|| {
            let (code, pool) = (method.bytecode(), method.version().pool());
            let analysis = FrameMaps::new(code, pool, method.descriptor, method.is_static());
            Box::new(Self { analysis, known: Mutex::default() })
        })
    }
}
