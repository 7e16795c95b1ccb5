//! References to objects, and the compressed slots that hold them.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, Ordering::Relaxed};

use crate::layout::*;
use crate::{ClassId, Shape, ShapeKind, shapes};

static SHIFT: AtomicU32 = AtomicU32::new(0);

/// How far an address is shifted right to fit a [`Slot`]: 0 or 3.
#[inline]
pub fn reference_shift() -> u32 {
    SHIFT.load(Relaxed)
}

/// Called once by whoever reserves the heap, before any object exists.
pub fn set_reference_shift(shift: u32) {
    SHIFT.store(shift, Relaxed);
}

/// The address of an object. It is stale after the next collection. `Option<ObjRef>` has zero for null.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
#[repr(transparent)]
pub struct ObjRef(NonZeroUsize);

impl ObjRef {
    /// # Safety
    /// `address` must be zero, or hold an object whose class has a shape for as long as the result is used.
    #[inline]
    pub unsafe fn from_address(address: usize) -> Option<Self> {
        NonZeroUsize::new(address).map(Self)
    }

    /// # Safety
    /// As for [`Self::from_address`], and `address` must not be zero.
    #[inline]
    pub unsafe fn new(address: usize) -> Self {
        // SAFETY: the caller excludes zero.
        Self(unsafe { NonZeroUsize::new_unchecked(address) })
    }

    #[inline]
    pub fn address(self) -> usize {
        self.0.get()
    }

    #[inline]
    pub fn at<T>(self, offset: usize) -> *mut T {
        (self.address() + offset) as *mut T
    }

    #[inline]
    fn word<'a>(self, offset: usize) -> &'a AtomicU32 {
        // SAFETY: callers pass offsets that the object's kind has, and objects are aligned.
        unsafe { &*self.at(offset) }
    }

    #[inline]
    pub fn class(self) -> ClassId {
        ClassId(self.word(0).load(Relaxed) >> CLASS_SHIFT)
    }

    #[inline]
    pub fn shape(self) -> &'static Shape {
        // SAFETY: the class of an `ObjRef` has a shape.
        unsafe { shapes::of(self.class()) }
    }

    /// Both words of the header, the first in the low half.
    #[inline]
    pub fn header<'a>(self) -> &'a AtomicU64 {
        // SAFETY: every object has a header, and is aligned.
        unsafe { &*self.at(0) }
    }

    #[inline]
    pub fn lock_byte<'a>(self) -> &'a AtomicU8 {
        // SAFETY: every object has a header.
        unsafe { &*self.at(0) }
    }

    #[inline]
    pub fn hash_word<'a>(self) -> &'a AtomicU32 {
        self.word(HASH_OFFSET)
    }

    /// The length of an array.
    #[inline]
    pub fn length(self) -> usize {
        self.word(ARRAY_LENGTH).load(Relaxed) as usize
    }

    #[inline]
    pub fn size(self) -> usize {
        self.size_with(self.shape())
    }

    /// The size, for a caller that already has the shape.
    #[inline]
    pub fn size_with(self, shape: &Shape) -> usize {
        match shape.kind {
            ShapeKind::Plain | ShapeKind::Reference(_) => shape.size as usize,
            ShapeKind::PrimitiveArray { element_shift } => array_size(element_shift, self.length()),
            ShapeKind::ReferenceArray => array_size(2, self.length()),
            ShapeKind::Mirror => self.word(MIRROR_SIZE).load(Relaxed) as usize,
        }
    }

    /// # Safety
    /// The object must have a reference field or element at `offset`.
    #[inline]
    pub unsafe fn slot<'a>(self, offset: usize) -> &'a Slot {
        // SAFETY: the caller vouches for the offset.
        unsafe { &*self.at(offset) }
    }

    /// The reference fields that the object's `shape` lists.
    #[inline]
    pub fn fields<'a>(self, shape: &Shape) -> impl DoubleEndedIterator<Item = &'a Slot> + use<'a> {
        // SAFETY: a shape lists only offsets of reference fields.
        shape.references.iter().map(move |&offset| unsafe { self.slot(offset as usize) })
    }

    /// The slots that are not among [`Self::fields`]: elements, static references, or a referent.
    #[inline]
    pub fn extra_slots<'a>(self, shape: &Shape) -> &'a [Slot] {
        let (offset, count) = match shape.kind {
            ShapeKind::Plain | ShapeKind::PrimitiveArray { .. } => (0, 0),
            ShapeKind::ReferenceArray => (ARRAY_ELEMENTS, self.length()),
            ShapeKind::Reference(_) => (REFERENT, 1),
            ShapeKind::Mirror => (shape.size as usize, self.word(MIRROR_REFERENCES).load(Relaxed) as usize),
        };
        // SAFETY: this is how each kind is laid out.
        unsafe { std::slice::from_raw_parts(self.at(offset), count) }
    }

    /// Whether `word`, which is not before the object, is one of its [`Self::slots`].
    #[inline]
    pub fn has_slot(self, shape: &Shape, word: *const Slot) -> bool {
        let is_field = |offset| shape.references.binary_search(&offset).is_ok();
        self.extra_slots(shape).as_ptr_range().contains(&word)
            || u32::try_from(word as usize - self.address()).is_ok_and(is_field)
    }

    /// Every slot of the object, whatever its strength.
    #[inline]
    pub fn slots<'a>(self, shape: &Shape) -> impl Iterator<Item = &'a Slot> + use<'a> {
        self.fields(shape).chain(self.extra_slots(shape))
    }
}

/// A reference field or array element. Its accesses have no barrier.
#[repr(transparent)]
pub struct Slot(AtomicU32);

impl Slot {
    #[inline]
    pub fn compress(object: Option<ObjRef>) -> u32 {
        (object.map_or(0, ObjRef::address) >> reference_shift()) as u32
    }

    /// # Safety
    /// `bits` must have been read from a slot since the last collection.
    #[inline]
    pub unsafe fn expand(bits: u32) -> Option<ObjRef> {
        // SAFETY: slots hold only null and compressed objects.
        unsafe { ObjRef::from_address((bits as usize) << reference_shift()) }
    }

    #[inline]
    pub fn load(&self) -> Option<ObjRef> {
        // SAFETY: the bits come straight from a slot.
        unsafe { Self::expand(self.0.load(Relaxed)) }
    }

    #[inline]
    pub fn store(&self, object: Option<ObjRef>) {
        self.0.store(Self::compress(object), Relaxed);
    }

    #[inline]
    pub fn bits(&self) -> &AtomicU32 {
        &self.0
    }

    #[inline]
    pub fn address(&self) -> usize {
        self as *const Self as usize
    }
}
