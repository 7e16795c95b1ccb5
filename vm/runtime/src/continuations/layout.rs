//! Which words of a frame are saved when it is frozen. Worked out once for each place where a frame can stop.

use std::sync::OnceLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use cortado_api::abi::frame;
use hashbrown::HashMap;
use parking_lot::Mutex;

use crate::execution::{Anchor, Frame, FrameKind, Registers, SharedFrame, Stop, entry};
use crate::jit::Installed;
use crate::{Mutator, Obj, Version, vm};

const WORD: usize = size_of::<u64>();

/// It lasts as long as the frame's code or class, which a chunk keeps through [`Self::keeper`].
pub(crate) struct Layout {
    /// Tells it from the others of its code or method.
    key: u64,
    pub stop: Stop,
    /// Where the frame goes on.
    pub return_address: usize,
    /// From the frame's stack pointer to its base.
    pub bytes: usize,
    /// Offsets from the base.
    pub references: Box<[i32]>,
    pub primitives: Box<[i32]>,
    pub code: Option<&'static Installed>,
    version: &'static Version,
}

const RECENT_BITS: u32 = 4;

/// The layouts of one piece of code, or of one method in the interpreter.
#[derive(Default)]
pub(crate) struct Layouts {
    /// By a hash of the key, so that carriers seldom take the lock.
    recent: [AtomicPtr<Layout>; 1 << RECENT_BITS],
    all: Mutex<HashMap<u64, Box<Layout>>>,
}

impl Layouts {
    #[inline]
    fn get(&self, key: u64, anchor: &Anchor) -> &'static Layout {
        let recent = &self.recent[(key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - RECENT_BITS)) as usize];
        // SAFETY: it is null or one of `all`, which last as long as any frame that asks.
        let known = unsafe { recent.load(Acquire).as_ref() }.filter(|layout| layout.key == key);
        known.unwrap_or_else(|| self.find(key, anchor, recent))
    }

    #[cold]
    fn find(&self, key: u64, anchor: &Anchor, recent: &AtomicPtr<Layout>) -> &'static Layout {
        let layout = &raw mut **self.all.lock().entry(key).or_insert_with(|| Box::new(Layout::of(key, *anchor)));
        recent.store(layout, Release);
        // SAFETY: as in `get`.
        unsafe { &*layout }
    }
}

impl Layout {
    /// The layout of a frame of the current thread.
    #[inline]
    pub fn at(anchor: &Anchor) -> &'static Self {
        // `Object.wait` is the only native method that can be frozen.
        static WAITING: OnceLock<Layout> = OnceLock::new();
        let address = anchor.return_address();
        if let Some(code) = vm().jit.code_at(address) {
            return code.layouts.get_or_init(Box::default).get(address as u64, anchor);
        }
        let stop = anchor.stop();
        if stop == Stop::InNative {
            return WAITING.get_or_init(|| Self::of(0, *anchor));
        }
        // SAFETY: any other frame is interpreted.
        let frame = unsafe { SharedFrame::at(anchor.base) };
        let (method, position) = (frame.method(), frame.position());
        let standing = [position.bci, position.depth, stop as u16, frame.awaits_lock(method, position).into()];
        let key = standing.into_iter().fold(0, |key, part| key << u16::BITS | u64::from(part));
        method.body().layouts.get_or_init(Box::default).get(key, anchor)
    }

    #[cold]
    fn of(key: u64, anchor: Anchor) -> Self {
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
            key,
            stop: anchor.stop(),
            return_address: anchor.return_address(),
            bytes,
            references: references.into(),
            primitives: primitives.into(),
            code: frame.code(),
            version: frame.method.version(),
        }
    }

    /// The object that keeps the frame's code and classes in memory.
    #[inline]
    pub fn keeper<'t>(&self, t: &'t Mutator) -> Option<Obj<'t>> {
        match self.code {
            Some(code) => code.keeper.get(t),
            None => Some(self.version.keeper()),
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
