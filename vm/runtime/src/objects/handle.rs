//! References that survive collections.

use std::cell::UnsafeCell;
use std::ptr::NonNull;

use cortado_api::Root;

use crate::objects::Primitive;
use crate::{ClassRef, Mutator, Obj};

/// A root at a fixed address. Only running threads and the collector touch it, and never at once.
#[derive(Default)]
#[repr(transparent)]
pub(crate) struct RootCell(UnsafeCell<Root>);

// SAFETY: safepoints order the collector's accesses with those of running threads, and a word does not tear.
unsafe impl Sync for RootCell {}

impl RootCell {
    pub const fn new() -> Self {
        Self(UnsafeCell::new(None))
    }

    #[inline]
    pub fn holding(object: Option<Obj<'_>>) -> Self {
        Self(UnsafeCell::new(object.map(Obj::untracked)))
    }

    #[inline]
    pub fn get<'t>(&self, _: &'t Mutator) -> Option<Obj<'t>> {
        self.untracked().map(Obj::wrap)
    }

    #[inline]
    pub fn untracked(&self) -> Root {
        // SAFETY: see `Sync`.
        unsafe { self.0.get().read_volatile() }
    }

    #[inline]
    pub fn set(&self, object: Option<Obj<'_>>) {
        // SAFETY: see `Sync`.
        unsafe { self.0.get().write_volatile(object.map(Obj::untracked)) }
    }

    /// A handle for a cell that is not null.
    #[inline]
    pub fn handle(&self) -> Handle {
        Handle(NonNull::from(self))
    }

    pub fn visit(&self, visit: &mut dyn FnMut(&mut Root)) {
        // SAFETY: roots are visited only while the world is stopped.
        visit(unsafe { &mut *self.0.get() });
    }
}

/// An object, through a root. A local handle lasts until the enclosing [`Mutator::scoped`] or native method ends.
/// `Option<Handle>` has the representation of a JNI `jobject`.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Handle(NonNull<RootCell>);

// SAFETY: a handle is only an address, and following it takes the running thread's `Mutator`.
unsafe impl Send for Handle {}

impl Handle {
    /// # Safety
    /// `pointer` must be null or come from [`Self::into_raw`] on a handle that still lasts.
    #[inline]
    pub unsafe fn from_raw(pointer: *mut ()) -> Option<Self> {
        NonNull::new(pointer.cast()).map(Self)
    }

    #[inline]
    pub fn into_raw(handle: Option<Self>) -> *mut () {
        handle.map_or(std::ptr::null_mut(), |handle| handle.0.as_ptr().cast())
    }

    #[inline]
    fn cell<'a>(self) -> &'a RootCell {
        // SAFETY: cells are not freed while a handle to them lasts.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub fn obj(self, t: &Mutator) -> Obj<'_> {
        self.try_obj(t).expect("a handle was used after its end")
    }

    /// The object, unless this is a weak handle that has been cleared.
    #[inline]
    pub fn try_obj(self, t: &Mutator) -> Option<Obj<'_>> {
        self.cell().get(t)
    }

    #[inline]
    pub fn class(self, t: &Mutator) -> ClassRef {
        self.obj(t).class()
    }

    #[inline]
    pub fn length(self, t: &Mutator) -> usize {
        self.obj(t).length()
    }

    pub fn get<T: Primitive>(self, t: &Mutator, offset: usize) -> T {
        self.obj(t).get(offset)
    }

    pub fn set<T: Primitive>(self, t: &Mutator, offset: usize, value: T) {
        self.obj(t).set(offset, value);
    }

    pub fn object(self, t: &Mutator, offset: usize) -> Option<Handle> {
        self.obj(t).object(offset).map(|object| t.handle(object))
    }

    pub fn set_object(self, t: &Mutator, offset: usize, value: impl Into<Option<Handle>>) {
        self.obj(t).set_object(offset, value.into().map(|value| value.obj(t)));
    }

    pub fn element(self, t: &Mutator, index: usize) -> Option<Handle> {
        self.obj(t).element(index).map(|object| t.handle(object))
    }

    pub fn set_element(self, t: &Mutator, index: usize, value: impl Into<Option<Handle>>) {
        self.obj(t).set_element(index, value.into().map(|value| value.obj(t)));
    }
}

const CHUNK: usize = 128;

/// A thread's local handles.
#[derive(Default)]
pub(crate) struct HandleStack {
    /// Boxed, so that cells stay in place as the stack grows.
    #[expect(clippy::vec_box)]
    chunks: Vec<Box<[RootCell; CHUNK]>>,
    pub len: usize,
}

impl HandleStack {
    #[inline]
    fn cell(&self, index: usize) -> &RootCell {
        &self.chunks[index / CHUNK][index % CHUNK]
    }

    #[inline]
    pub fn push(&mut self, object: Obj<'_>) -> Handle {
        if self.len == self.chunks.len() * CHUNK {
            self.chunks.push(Box::new([const { RootCell::new() }; CHUNK]));
        }
        self.len += 1;
        let cell = self.cell(self.len - 1);
        cell.set(Some(object));
        cell.handle()
    }

    pub fn contains(&self, handle: Handle) -> bool {
        // Most handles that are asked about are recent.
        self.chunks[..self.len.div_ceil(CHUNK)]
            .iter()
            .rev()
            .any(|chunk| chunk.as_ptr_range().contains(&handle.0.as_ptr().cast_const()))
    }

    /// Clears a handle, and takes back the cleared ones that are on top, down to `floor`.
    pub fn delete(&mut self, handle: Handle, floor: usize) {
        if self.contains(handle) {
            handle.cell().set(None);
        }
        while self.len > floor && self.cell(self.len - 1).untracked().is_none() {
            self.len -= 1;
        }
    }

    pub fn visit(&self, visit: &mut dyn FnMut(&mut Root)) {
        (0..self.len).for_each(|index| self.cell(index).visit(visit));
    }
}
