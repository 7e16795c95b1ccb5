//! Direct access to an object, between safepoints.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cortado_api::Barrier;
use cortado_classfile::Kind;
use cortado_heap::layout::{ARRAY_ELEMENTS, CARD_SHIFT, DIRTY_CARD, HASH_MASK};
use cortado_heap::{ObjRef, ShapeKind, Slot};

use crate::{Class, ClassRef, Mutator};

static CARD_TABLE: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn set_barrier(barrier: Barrier) {
    if let Barrier::Card { table } = barrier {
        CARD_TABLE.store(table as usize, Relaxed);
    }
}

/// The write barrier, for references that were stored at these heap addresses.
///
/// # Safety
/// The addresses must lie within one object.
#[inline]
pub unsafe fn dirty_cards(addresses: Range<usize>) {
    let table = CARD_TABLE.load(Relaxed) as *mut u8;
    if !table.is_null() && !addresses.is_empty() {
        for card in addresses.start >> CARD_SHIFT..((addresses.end - 1) >> CARD_SHIFT) + 1 {
            // SAFETY: the collector's table has a card for every address of the heap.
            unsafe { table.add(card).write_volatile(DIRTY_CARD) }
        }
    }
}

/// A Rust type with the size and meaning of a Java primitive. `u8` is `boolean` and `u16` is `char`.
pub trait Primitive: Copy + 'static {
    const KIND: Kind;
}

macro_rules! primitives {
    ($($rust:ty => $kind:ident),*) => { $(impl Primitive for $rust { const KIND: Kind = Kind::$kind; })* };
}
primitives!(u8 => Boolean, i8 => Byte, u16 => Char, i16 => Short, i32 => Int, i64 => Long, f32 => Float, f64 => Double);

/// An object that stays in place while the mutator is borrowed.
///
/// Offsets come from a [`Field`](crate::Field) of the object's class or from a checked array index. Debug builds
/// check that they lie within the object.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(transparent)]
pub struct Obj<'t>(ObjRef, PhantomData<&'t Mutator>);

impl<'t> Obj<'t> {
    /// # Safety
    /// `bits` must be zero or the address of an object, which stays there for `'t`.
    #[inline]
    pub unsafe fn from_bits(bits: u64) -> Option<Self> {
        // SAFETY: the caller vouches for the address.
        unsafe { ObjRef::from_address(bits as usize) }.map(Self::wrap)
    }

    #[inline]
    pub(crate) fn wrap(object: ObjRef) -> Self {
        Self(object, PhantomData)
    }

    /// The word that frames and registers hold for a reference.
    #[inline]
    pub fn to_bits(object: Option<Self>) -> u64 {
        object.map_or(0, |object| object.address() as u64)
    }

    #[inline]
    pub fn address(self) -> usize {
        self.0.address()
    }

    #[inline]
    pub fn untracked(self) -> ObjRef {
        self.0
    }

    #[inline]
    pub fn class(self) -> ClassRef {
        Class::by_id(self.0.class())
    }

    #[inline]
    pub fn is_instance_of(self, class: ClassRef) -> bool {
        self.class().is_subtype_of(class)
    }

    /// The length of an array.
    #[inline]
    pub fn length(self) -> usize {
        self.0.length()
    }

    #[inline]
    fn at<T>(self, offset: usize) -> *mut T {
        debug_assert!(offset + size_of::<T>() <= self.0.size(), "offset {offset} in a {}", self.class());
        self.0.at(offset)
    }

    #[inline]
    pub fn get<T: Primitive>(self, offset: usize) -> T {
        // SAFETY: the offset is a field's or an element's. Volatile, since Java threads may race on it.
        unsafe { self.at::<T>(offset).read_volatile() }
    }

    #[inline]
    pub fn set<T: Primitive>(self, offset: usize, value: T) {
        // SAFETY: as for `get`.
        unsafe { self.at::<T>(offset).write_volatile(value) }
    }

    #[inline]
    fn slot(self, offset: usize) -> &'t Slot {
        // SAFETY: the offset is a reference field's or element's.
        unsafe { &*self.at(offset) }
    }

    #[inline]
    pub fn object(self, offset: usize) -> Option<Obj<'t>> {
        self.slot(offset).load().map(Self::wrap)
    }

    #[inline]
    pub fn set_object(self, offset: usize, value: Option<Obj<'_>>) {
        let slot = self.slot(offset);
        slot.store(value.map(Obj::untracked));
        // SAFETY: the slot is in this object.
        unsafe { dirty_cards(slot.address()..slot.address() + 1) }
    }

    /// Stores `value` if the field holds `expected`, and returns what it held.
    pub fn compare_exchange_object(self, offset: usize, expected: Option<Self>, value: Option<Self>) -> Option<Self> {
        use std::sync::atomic::Ordering::SeqCst;
        let (slot, compress) = (self.slot(offset), |object: Option<Self>| Slot::compress(object.map(Obj::untracked)));
        let (Ok(found) | Err(found)) =
            slot.bits().compare_exchange(compress(expected), compress(value), SeqCst, SeqCst);
        // SAFETY: the slot is in this object, and `found` has just been read from it.
        unsafe {
            dirty_cards(slot.address()..slot.address() + 1);
            Slot::expand(found).map(Self::wrap)
        }
    }

    /// A field or element of any kind, as the word that a frame holds.
    #[inline]
    pub fn load(self, offset: usize, kind: Kind) -> u64 {
        match kind {
            Kind::Boolean => self.get::<u8>(offset).into(),
            Kind::Byte => self.get::<i8>(offset) as u64,
            Kind::Char => self.get::<u16>(offset).into(),
            Kind::Short => self.get::<i16>(offset) as u64,
            Kind::Int | Kind::Float => self.get::<i32>(offset) as u64,
            Kind::Long | Kind::Double => self.get::<i64>(offset) as u64,
            Kind::Reference | Kind::Void => Self::to_bits(self.object(offset)),
        }
    }

    /// # Safety
    /// If `kind` is a reference, `bits` must be null or an object's current address.
    #[inline]
    pub unsafe fn store(self, offset: usize, kind: Kind, bits: u64) {
        match kind {
            Kind::Boolean => self.set(offset, bits as u8 & 1),
            Kind::Byte => self.set(offset, bits as i8),
            Kind::Char | Kind::Short => self.set(offset, bits as u16),
            Kind::Int | Kind::Float => self.set(offset, bits as i32),
            Kind::Long | Kind::Double => self.set(offset, bits as i64),
            // SAFETY: the caller vouches for the address.
            Kind::Reference | Kind::Void => self.set_object(offset, unsafe { Obj::from_bits(bits) }),
        }
    }

    /// An element of an array of references.
    pub fn element(self, index: usize) -> Option<Obj<'t>> {
        assert!(index < self.length());
        self.object(ARRAY_ELEMENTS + 4 * index)
    }

    /// Stores into an array of references, with no type check.
    pub fn set_element(self, index: usize, value: Option<Obj<'_>>) {
        assert!(index < self.length());
        self.set_object(ARRAY_ELEMENTS + 4 * index, value);
    }

    /// The contents of a primitive array of any type, viewed as `T`s. Other Java threads may race on them.
    #[inline]
    pub fn elements<T: Primitive>(self) -> &'t [T] {
        // SAFETY: the elements are aligned for every primitive and stay in place for `'t`.
        unsafe { &*self.elements_ptr() }
    }

    /// # Safety
    /// No other slice of the array may be in use on this thread.
    #[inline]
    pub unsafe fn elements_mut<T: Primitive>(self) -> &'t mut [T] {
        // SAFETY: as for `elements`, and the caller excludes aliases.
        unsafe { &mut *self.elements_ptr() }
    }

    #[inline]
    fn elements_ptr<T>(self) -> *mut [T] {
        let ShapeKind::PrimitiveArray { element_shift } = self.0.shape().kind else { panic!("not a primitive array") };
        std::ptr::slice_from_raw_parts_mut(self.0.at(ARRAY_ELEMENTS), (self.length() << element_shift) / size_of::<T>())
    }

    pub fn identity_hash(self, t: &Mutator) -> i32 {
        self.identity_hash_or(|| t.next_hash()) as i32
    }

    #[inline]
    pub(crate) fn identity_hash_or(self, fresh: impl Fn() -> u32) -> u32 {
        let assign = |word: u32| (word & HASH_MASK == 0).then(|| word | fresh());
        _ = self.0.hash_word().fetch_update(Relaxed, Relaxed, assign);
        self.0.hash_word().load(Relaxed) & HASH_MASK
    }
}
