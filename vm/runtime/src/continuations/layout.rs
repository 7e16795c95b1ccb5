//! Which words of a frame are saved when it is frozen. Worked out once for each place where a frame can stop.

use std::sync::OnceLock;

use cortado_api::abi::frame;

use crate::execution::{Anchor, Frame, FrameKind, Registers, Stop, entry};
use crate::jit::Installed;
use crate::{ClassRef, Mutator, Obj, vm};

const WORD: usize = size_of::<u64>();

/// It lasts as long as the frame's code or class, which a chunk keeps through [`Self::keeper`].
pub(crate) struct Layout {
    pub stop: Stop,
    /// Where the frame goes on.
    pub return_address: usize,
    /// From the frame's stack pointer to its base.
    pub bytes: usize,
    /// Offsets from the base.
    pub references: Box<[i32]>,
    pub primitives: Box<[i32]>,
    pub code: Option<&'static Installed>,
    class: ClassRef,
}

impl Layout {
    /// The layout of a frame of the current thread.
    #[inline]
    pub fn at(anchor: Anchor) -> &'static Self {
        let (address, describe) = (anchor.return_address(), || Box::new(Self::of(anchor)));
        match vm().jit.code_at(address) {
            Some(code) => code.layout_at(address).get_or_init(describe),
            None => Self::of_uncompiled(anchor, describe),
        }
    }

    fn of_uncompiled(anchor: Anchor, describe: impl FnOnce() -> Box<Self>) -> &'static Self {
        // `Object.wait` is the only native method that can be frozen.
        static WAITING: OnceLock<Box<Layout>> = OnceLock::new();
        match anchor.frame().map(|frame| frame.kind) {
            Some(FrameKind::Shared(shared, ..)) => shared.interpreted_layout(anchor.stop(), describe),
            _ => WAITING.get_or_init(describe),
        }
    }

    #[cold]
    fn of(anchor: Anchor) -> Self {
        let frame = anchor.frame().expect("a continuation holds only Java frames");
        let mut references = Vec::new();
        frame.visit_roots(&mut |root| references.push((&raw mut *root as usize).wrapping_sub(anchor.base) as i32));
        references.sort_unstable();
        references.dedup();
        let (bytes, mut primitives) = used_words(&frame);
        if anchor.stop() == Stop::InStub {
            let registers = -((bytes + size_of::<Registers>()) as i32);
            primitives.extend((registers..).step_by(WORD).take(Registers::SAVED));
        }
        primitives.retain(|offset| references.binary_search(offset).is_err());
        Self {
            stop: anchor.stop(),
            return_address: anchor.return_address(),
            bytes,
            references: references.into(),
            primitives: primitives.into(),
            code: frame.code(),
            class: frame.method.class(),
        }
    }

    /// The object that keeps the frame's code and classes in memory.
    #[inline]
    pub fn keeper<'t>(&self, t: &'t Mutator) -> Option<Obj<'t>> {
        match self.code {
            Some(code) => code.keeper.get(t),
            None => Some(self.class.mirror_obj()),
        }
    }
}

/// The size of a frame, and the offsets of the words that may be in use.
fn used_words(frame: &Frame) -> (usize, Vec<i32>) {
    match frame.kind {
        FrameKind::Shared(_, position, code) => {
            let slots = usize::from(frame.method.bytecode().max_locals) + usize::from(position.depth);
            let mut words: Vec<_> = (0..slots).map(frame::slot).collect();
            words.extend(code.is_none().then_some([frame::METHOD, frame::POSITION]).into_iter().flatten());
            words.extend(frame.method.is_synchronized().then_some(frame::METHOD_LOCK));
            (frame.method.frame_size(), words)
        }
        FrameKind::Optimised { .. } => {
            let bytes = frame.anchor.base - frame.anchor.stack_pointer();
            (bytes, (-(bytes as i32)..frame::OPTIMISED_RESERVED).step_by(WORD).collect())
        }
        FrameKind::Native | FrameKind::Mount => (entry::NATIVE_FRAME, vec![frame::METHOD, entry::NATIVE_HANDLES]),
    }
}
