//! The one frame walker. Collections, exceptions, stack traces and deoptimisation all use it.

use std::fmt;

use cortado_api::abi::frame;
use cortado_api::{FrameState, Level, Location, OptimisedSite, Root, SiteFrame};

use crate::execution::frame::Position;
use crate::execution::{Registers, SharedFrame, Transfer, entry};
use crate::jit::Installed;
use crate::{Method, Mutator, vm};

/// Stand-ins for the return address of a frame whose Rust code is running.
static INTERPRETING: usize = 1;
static IN_NATIVE: usize = 2;

/// What a frame that is not running is waiting for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stop {
    InCall,
    InStub,
    /// The runtime, on behalf of the interpreter or of a native method.
    Interpreting,
    InNative,
}

/// A frame, before it is known what kind it is. The default is no frame.
#[derive(Clone, Copy, Default)]
pub(crate) struct Anchor {
    pub base: usize,
    /// The address of the word that holds where the frame goes on.
    pub return_slot: usize,
    /// The address of the frame's [`Registers`], if a stub has saved them.
    pub registers: usize,
}

impl Anchor {
    #[inline]
    pub fn interpreting(frame: SharedFrame) -> Self {
        Self { base: frame.base(), return_slot: &raw const INTERPRETING as usize, registers: 0 }
    }

    #[inline]
    pub fn in_native(base: usize) -> Self {
        Self { base, return_slot: &raw const IN_NATIVE as usize, registers: 0 }
    }

    pub fn in_stub(registers: *mut Registers, base: usize) -> Self {
        let return_slot = registers as usize + std::mem::offset_of!(Registers, return_address);
        Self { base, return_slot, registers: registers as usize }
    }

    /// The caller of the frame at `base`.
    ///
    /// # Safety
    /// `base` must be that of a live frame, of Java code or a stub.
    #[inline]
    pub unsafe fn caller_of(base: usize) -> Self {
        // SAFETY: every frame starts with the caller's base, below the return address.
        Self { base: unsafe { *(base as *const usize) }, return_slot: base + 8, registers: 0 }
    }

    /// The frame's stack pointer, if it is waiting for a call.
    #[inline]
    pub fn stack_pointer(self) -> usize {
        self.return_slot + 8
    }

    /// Writes the return address, and the saved base, that a callee or a stub would have below `stack_pointer`.
    ///
    /// # Safety
    /// That memory must be free, and the frame at `base` must be complete.
    #[inline]
    pub unsafe fn link(stack_pointer: usize, base: usize, return_address: usize, stop: Stop) -> Self {
        let return_slot = stack_pointer - 8;
        let registers = if stop == Stop::InStub { stack_pointer - size_of::<Registers>() } else { 0 };
        // SAFETY: the caller vouches for the memory.
        unsafe {
            (return_slot as *mut usize).write(return_address);
            match (registers as *mut Registers).as_mut() {
                Some(registers) => registers.relocate(base),
                None => (return_slot as *mut usize).sub(1).write(base),
            }
        }
        Self { base, return_slot, registers }
    }

    /// What the word that says where the frame goes on holds now.
    #[inline]
    fn return_word(self) -> usize {
        // SAFETY: an anchor is made only for a live frame, and dropped before that ends.
        unsafe { *(self.return_slot as *const usize) }
    }

    /// Where the frame would go on if it had not been deoptimised.
    #[inline]
    pub fn return_address(self) -> usize {
        let word = self.return_word();
        let is_deoptimised = word == entry::return_to_deoptimised() || word == entry::deoptimising();
        // SAFETY: `deoptimise_on_return` put the true address there.
        if is_deoptimised { unsafe { *self.word(frame::OPTIMISED_RESERVED) as usize } } else { word }
    }

    #[inline]
    pub fn stop(self) -> Stop {
        match self.return_word() {
            _ if self.registers != 0 => Stop::InStub,
            word if word == INTERPRETING => Stop::Interpreting,
            word if word == IN_NATIVE => Stop::InNative,
            _ => Stop::InCall,
        }
    }

    /// A return from the call that the frame is waiting for.
    #[inline]
    pub fn return_with(self, result: u64) -> Transfer {
        let (stack_pointer, target) = (self.stack_pointer(), self.return_word());
        Transfer { stack_pointer, base: self.base, target, result, ..Transfer::default() }
    }

    /// A return from the stub that the frame is waiting for.
    pub fn leave_stub(self) -> Transfer {
        Transfer { stack_pointer: self.registers, base: self.base, target: entry::leave_stub(), ..Transfer::default() }
    }

    /// The frame here. `None` if there is none, or it is the Rust code that called Java.
    #[inline]
    pub fn frame(self) -> Option<Frame> {
        if self.return_slot == 0 {
            return None;
        }
        // SAFETY: an anchor is made only for a live frame, and dropped before that ends.
        let (shared, address) = (unsafe { SharedFrame::at(self.base) }, self.return_address());
        let is_deoptimised = address != self.return_word();
        let (method, kind) = if let Some(code) = vm().jit.code_at(address) {
            let kind = match &code.site_at(address).frame {
                SiteFrame::Baseline { bci, depth } => FrameKind::Shared(shared, Position::at(*bci, *depth), Some(code)),
                SiteFrame::Optimised(site) => FrameKind::Optimised { code, site, is_deoptimised },
            };
            (code.method, kind)
        } else if address == INTERPRETING || address == entry::return_to_interpreter() {
            (shared.method(), FrameKind::Shared(shared, shared.position(), None))
        } else if address == IN_NATIVE {
            (shared.method(), FrameKind::Native)
        } else if address == entry::return_to_mount() {
            (shared.method(), FrameKind::Mount)
        } else {
            assert_eq!(address, entry::return_to_rust(), "a frame of unknown code");
            return None;
        };
        Some(Frame { anchor: self, method, kind })
    }

    /// The method of a frame that inlines nothing, which is much quicker to find than where in it the frame is.
    #[inline]
    pub(super) fn sole_method(self) -> Option<&'static Method> {
        let address = (self.return_slot != 0).then(|| self.return_word())?;
        if let Some(code) = vm().jit.code_at(address) {
            return (code.request.level == Level::Baseline).then_some(code.method);
        }
        let is_uncompiled = [IN_NATIVE, INTERPRETING, entry::return_to_interpreter()].contains(&address);
        // SAFETY: such a frame holds its method.
        is_uncompiled.then(|| unsafe { SharedFrame::at(self.base) }.method())
    }

    #[inline]
    fn word(self, offset: i32) -> *mut u64 {
        self.base.wrapping_add_signed(offset as isize) as *mut u64
    }
}

#[derive(Clone, Copy)]
pub(crate) enum FrameKind {
    /// Interpreted, or running this baseline code.
    Shared(SharedFrame, Position, Option<&'static Installed>),
    Optimised {
        code: &'static Installed,
        site: &'static OptimisedSite,
        is_deoptimised: bool,
    },
    Native,
    /// Where a continuation was entered. Those of its frames that have not been thawed belong just above.
    Mount,
}

/// A frame on the stack. It may stand for several inlined methods.
#[derive(Clone, Copy)]
pub(crate) struct Frame {
    pub anchor: Anchor,
    pub method: &'static Method,
    pub kind: FrameKind,
}

/// An activation of a method, inlined or not. A native method is at bci 0.
#[derive(Clone, Copy)]
pub struct JavaFrame {
    pub method: &'static Method,
    pub bci: u32,
}

/// As in a stack trace.
impl fmt::Display for JavaFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { method, bci } = *self;
        write!(f, "{}.{}", method.class(), method.name)?;
        match (method.version().source_file(), method.line_at(bci)) {
            _ if method.is_native() => write!(f, "(Native Method)"),
            (Some(file), Some(line)) => write!(f, "({file}:{line})"),
            (file, _) => write!(f, "({})", file.unwrap_or("Unknown Source")),
        }
    }
}

impl From<&FrameState> for JavaFrame {
    fn from(state: &FrameState) -> Self {
        // SAFETY: code is dropped before the classes that it names are.
        Self { method: unsafe { Method::from_ref(state.method) }, bci: state.bci }
    }
}

impl Frame {
    pub fn caller(&self) -> Anchor {
        // SAFETY: the frame is live.
        unsafe { Anchor::caller_of(self.anchor.base) }
    }

    pub fn code(&self) -> Option<&'static Installed> {
        match self.kind {
            FrameKind::Shared(_, _, code) => code,
            FrameKind::Optimised { code, .. } => Some(code),
            FrameKind::Native | FrameKind::Mount => None,
        }
    }

    /// The activations in the frame, innermost first.
    #[inline]
    pub fn activations(&self) -> impl Iterator<Item = JavaFrame> + use<> {
        let (own, inlined) = match self.kind {
            FrameKind::Shared(_, position, _) => (Some(position.bci), None),
            FrameKind::Optimised { code, site, .. } => (None, Some(code.states_of(site))),
            FrameKind::Native => (Some(0), None),
            FrameKind::Mount => (None, None),
        };
        let own = own.map(|bci| JavaFrame { method: self.method, bci: bci.into() });
        own.into_iter().chain(inlined.into_iter().flatten().map(JavaFrame::from))
    }

    /// The word in a local of the innermost activation of a method that `is_wanted`, unless it was optimised away.
    pub(super) fn local(&self, t: &Mutator, is_wanted: impl Fn(&Method) -> bool, slot: usize) -> Option<u64> {
        match self.kind {
            FrameKind::Shared(frame, ..) => Some(frame.get(slot)),
            FrameKind::Optimised { code, site, .. } => {
                let source = code.states_of(site).find(|&state| is_wanted(JavaFrame::from(state).method))?.slots[slot];
                Some(super::deoptimise::read(t, self, &[], source))
            }
            FrameKind::Native | FrameKind::Mount => None,
        }
    }

    /// Where the frame keeps a value.
    pub fn locate(&self, location: Location) -> *mut u64 {
        let register = |index: u8| {
            assert_ne!(self.anchor.registers, 0, "a site of {} names a register that was not saved", self.method);
            (self.anchor.registers as *mut u64).wrapping_add(index.into())
        };
        match location {
            Location::General(number) => register(number),
            Location::Vector(number) => register(16 + number),
            Location::Frame(offset) => self.anchor.word(offset),
        }
    }

    /// Makes an optimised frame go to the interpreter as soon as it is returned to.
    pub fn deoptimise_on_return(&self) {
        if let FrameKind::Optimised { is_deoptimised: false, .. } = self.kind {
            // SAFETY: the frame is waiting for a call, and leaves this word to the runtime.
            unsafe {
                let address = (self.anchor.return_slot as *mut usize).replace(entry::return_to_deoptimised());
                self.anchor.word(frame::OPTIMISED_RESERVED).write(address as u64);
            }
        }
    }

    pub fn visit_roots(&self, visit: &mut dyn FnMut(&mut Root)) {
        match self.kind {
            FrameKind::Shared(frame, position, _) => frame.visit_roots(self.method, position, visit),
            FrameKind::Optimised { site, .. } => {
                // SAFETY: the site says that these words are references, and the frame's thread is stopped.
                site.references.iter().for_each(|&location| visit(unsafe { &mut *self.locate(location).cast() }));
            }
            FrameKind::Native => {
                // SAFETY: the frame says how many of its slots are the handles of arguments.
                let (frame, count) =
                    unsafe { (SharedFrame::at(self.anchor.base), *self.anchor.word(entry::NATIVE_HANDLES)) };
                // SAFETY: as above.
                (0..count as usize).for_each(|index| visit(unsafe { &mut *frame.slot(index).cast() }));
            }
            FrameKind::Mount => {}
        }
    }
}
