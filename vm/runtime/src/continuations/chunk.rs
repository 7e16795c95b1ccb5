//! Frozen frames in the heap.
//!
//! A `StackChunk` is shaped like a mirror: its fields, a run of references, and then plain words. So every collector
//! traces and moves it without knowing about frames. It never changes once it is filled.
//!
//! ```text
//! references   held locks | the awaited object | for each frame: its keeper, its references
//! words        the awaited object's token      | for each frame: its layout, its primitives
//! ```
//!
//! Frames are innermost first. Only the innermost chunk of a continuation has locks or awaits an object.

use std::ops::ControlFlow;

use cortado_api::abi::REENTERED;
use cortado_heap::Slot;
use cortado_heap::layout::{MIRROR_CLASS, MIRROR_REFERENCES};

use crate::continuations::Layout;
use crate::execution::{Anchor, Frame, Registers, Stop, entry};
use crate::objects::new_extended;
use crate::{ClassRef, Handle, Mutator, Obj, Throws, known_fields};

known_fields! { "jdk/internal/vm/StackChunk" { PARENT = "parent", STACK_BYTES = "size", FRAMES = "bottom" } }

/// Twice the number of held locks, plus one if an object is awaited.
const MONITORS: usize = MIRROR_CLASS;
const SLOT: usize = size_of::<Slot>();
const WORD: usize = size_of::<u64>();
/// The saved base and the return address.
const LINK: usize = 2 * WORD;
/// What lies below the stack pointer of the innermost frame.
const HEADROOM: usize = size_of::<Registers>();

/// The base of a frame on the stack, and its layout.
pub(crate) type Surveyed = (usize, &'static Layout);

/// The monitor that a thread left its carrier for, and what it must remember about its wait.
#[derive(Clone, Copy)]
pub(crate) struct Awaited {
    pub object: Handle,
    pub token: u64,
}

/// What the innermost chunk holds beside frames.
#[derive(Clone, Copy)]
pub(super) struct Monitors {
    /// How many of the newest entries of the lock stack.
    pub held: usize,
    pub awaited: Option<Awaited>,
}

impl Monitors {
    pub const NONE: Self = Self { held: 0, awaited: None };
}

#[derive(Clone, Copy)]
pub(super) struct Chunk<'t>(pub Obj<'t>);

/// A position in both runs of a chunk. Its users read exactly what was written, in the same order.
struct Cursor {
    slot: *mut u32,
    word: *mut u64,
    shift: u32,
}

impl Cursor {
    #[inline]
    fn new(chunk: Obj<'_>) -> Self {
        let (object, slots) = (chunk.untracked(), chunk.get::<i32>(MIRROR_REFERENCES) as usize);
        let start = object.shape().size as usize;
        let words = (start + slots * SLOT).next_multiple_of(WORD);
        Self { slot: object.at(start), word: object.at(words), shift: cortado_heap::reference_shift() }
    }

    #[inline]
    fn put_reference(&mut self, address: u64) {
        // SAFETY: the chunk was sized for it. The caller applies the barrier.
        unsafe { self.slot.write((address >> self.shift) as u32) };
        self.slot = self.slot.wrapping_add(1);
    }

    #[inline]
    fn put_word(&mut self, word: u64) {
        // SAFETY: the chunk was sized for it.
        unsafe { self.word.write(word) };
        self.word = self.word.wrapping_add(1);
    }

    #[inline]
    fn reference(&mut self) -> u64 {
        self.slot = self.slot.wrapping_add(1);
        // SAFETY: it was put there.
        u64::from(unsafe { self.slot.sub(1).read() }) << self.shift
    }

    #[inline]
    fn word(&mut self) -> u64 {
        self.word = self.word.wrapping_add(1);
        // SAFETY: it was put there.
        unsafe { self.word.sub(1).read() }
    }
}

#[inline]
fn word_at(base: usize, offset: i32) -> *mut u64 {
    base.wrapping_add_signed(offset as isize) as *mut u64
}

impl<'t> Chunk<'t> {
    /// Copies frames of the current thread, whose code has its keepers, to a new chunk.
    #[inline]
    pub fn fill(
        t: &mut Mutator,
        class: ClassRef,
        frames: &[Surveyed],
        monitors: Monitors,
        parent: Option<Handle>,
    ) -> Throws<Handle> {
        let awaits = usize::from(monitors.awaited.is_some());
        let (mut slots, mut words, mut stack_bytes) = (monitors.held + awaits, awaits, HEADROOM);
        for (_, layout) in frames {
            slots += 1 + layout.references.len();
            words += 1 + layout.primitives.len();
            stack_bytes += layout.bytes + LINK;
        }
        new_extended(t, class, slots, words * WORD, |t, chunk| {
            chunk.set_object(PARENT.offset(), parent.map(|parent| parent.obj(t)));
            chunk.set(STACK_BYTES.offset(), stack_bytes as i32);
            chunk.set(FRAMES.offset(), frames.len() as i32);
            chunk.set(MONITORS, (2 * monitors.held + awaits) as i32);
            let (mut cursor, locks) = (Cursor::new(chunk), t.locks());
            for &entry in &locks[locks.len() - monitors.held..] {
                cursor.put_reference((entry & !REENTERED) as u64);
            }
            if let Some(Awaited { object, token }) = monitors.awaited {
                cursor.put_reference(object.obj(t).address() as u64);
                cursor.put_word(token);
            }
            for &(base, layout) in frames {
                // SAFETY: the layout names only words of its frame, which is live.
                let read = |offset| unsafe { word_at(base, offset).read() };
                cursor.put_reference(Obj::to_bits(layout.keeper(t)));
                cursor.put_word(std::ptr::from_ref(layout) as u64);
                layout.references.iter().for_each(|&offset| cursor.put_reference(read(offset)));
                layout.primitives.iter().for_each(|&offset| cursor.put_word(read(offset)));
            }
        })
    }

    #[inline]
    pub fn parent(self) -> Option<Obj<'t>> {
        self.0.object(PARENT.offset())
    }

    /// The room that [`Self::expand`] needs: a multiple of 16.
    #[inline]
    pub fn stack_bytes(self) -> usize {
        self.0.get::<i32>(STACK_BYTES.offset()) as usize
    }

    /// How many locks are held, and how many objects awaited.
    #[inline]
    fn monitor_counts(self) -> (usize, usize) {
        let packed = self.0.get::<i32>(MONITORS) as usize;
        (packed / 2, packed % 2)
    }

    /// Puts the held locks on the thread's lock stack, and returns what is awaited.
    #[inline]
    pub fn restore_monitors(self, t: &Mutator) -> Option<Awaited> {
        let (held, awaits) = Some(self.monitor_counts()).filter(|&counts| counts != (0, 0))?;
        let (mut cursor, depth) = (Cursor::new(self.0), t.locks().len());
        t.set_lock_depth(depth + held);
        t.locks()[depth..].fill_with(|| cursor.reference() as usize);
        t.restore_lock_marks();
        // SAFETY: it comes straight from a slot.
        let object = (awaits > 0).then(|| unsafe { Obj::from_bits(cursor.reference()) })??;
        Some(Awaited { object: t.handle(object), token: cursor.word() })
    }

    /// Rebuilds the frames below `end`, as callees of the frame at `caller`, and returns the innermost.
    ///
    /// # Safety
    /// The [`Self::stack_bytes`] below `end` must be free to be written.
    #[inline]
    pub unsafe fn expand(self, end: usize, caller: usize, return_address: usize) -> (Anchor, Stop) {
        let (mut cursor, (held, awaits)) = (Cursor::new(self.0), self.monitor_counts());
        (cursor.slot, cursor.word) = (cursor.slot.wrapping_add(held + awaits), cursor.word.wrapping_add(awaits));
        let mut stack_pointer = end - self.stack_bytes() + HEADROOM;
        let mut innermost = None;
        while stack_pointer < end {
            // SAFETY: `fill` put a layout here, and the keeper, which is skipped, has kept it in memory.
            let (layout, _) = (unsafe { &*(cursor.word() as *const Layout) }, cursor.reference());
            let base = stack_pointer + layout.bytes;
            // SAFETY: these words are within the room that the caller vouches for.
            let anchor = unsafe {
                layout.references.iter().for_each(|&offset| word_at(base, offset).write(cursor.reference()));
                layout.primitives.iter().for_each(|&offset| word_at(base, offset).write(cursor.word()));
                Anchor::link(stack_pointer, base, layout.return_address, layout.stop)
            };
            if layout.code.is_some_and(|code| code.is_invalid()) {
                anchor.frame().inspect(|frame| frame.deoptimise_on_return());
            }
            innermost.get_or_insert((anchor, layout.stop));
            stack_pointer = base + LINK;
        }
        // SAFETY: this is the link of the outermost frame.
        unsafe { Anchor::link(end, caller, return_address, Stop::InCall) };
        innermost.expect("a chunk has a frame")
    }

    /// Visits the frames of this chunk and of its parents, innermost first, in a copy that the walker can read.
    pub fn each_frame<B>(self, visit: &mut impl FnMut(&Frame) -> ControlFlow<B>) -> ControlFlow<B> {
        let mut copy = Vec::new();
        std::iter::successors(Some(self), |chunk| chunk.parent().map(Chunk)).try_for_each(|chunk| {
            copy.resize(chunk.stack_bytes() / WORD, 0u64);
            // SAFETY: the copy has just been given that size.
            let (top, _) = unsafe { chunk.expand(copy.as_mut_ptr_range().end as usize, 0, entry::return_to_rust()) };
            std::iter::successors(top.frame(), |frame| frame.caller().frame()).try_for_each(|frame| visit(&frame))
        })
    }
}
