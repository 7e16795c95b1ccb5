//! The current thread's right to touch the heap.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::offset_of;

use cortado_api::Root;
use cortado_api::abi::{REENTERED, ThreadState};
use cortado_heap::layout::HASH_MASK;

use crate::execution::Transfer;
use crate::threads::{Local, Thread, safepoint};
use crate::{Handle, Obj, ThreadStatus, Throws, known_fields, vm};

known_fields! { "java/lang/Thread" { pub INTERRUPTED = "interrupted" } }

/// The current thread while it is running. A function that takes `&mut Mutator` may stop for a collection.
#[repr(transparent)]
pub struct Mutator(&'static Thread, PhantomData<*mut ()>);

impl Mutator {
    /// # Safety
    /// `thread` must be the current thread, or stopped.
    #[inline]
    pub(crate) unsafe fn from_thread(thread: &'static Thread) -> Self {
        Self(thread, PhantomData)
    }

    /// Runs `body` as the VM, on behalf of native code.
    ///
    /// # Safety
    /// `env` must be the current thread's [`Thread::jni_env`], and the thread must be in [`Self::blocking`].
    #[inline]
    pub unsafe fn from_native<R>(env: *mut c_void, body: impl FnOnce(&mut Mutator) -> R) -> R {
        // SAFETY: `env` points into the current thread's record.
        let mut t = unsafe { Self::from_thread(&*env.byte_sub(offset_of!(Thread, jni_functions)).cast()) };
        safepoint::resume(t.0);
        let result = body(&mut t);
        safepoint::suspend(t.0);
        result
    }

    #[inline]
    pub fn thread(&self) -> &'static Thread {
        self.0
    }

    /// Callers keep the borrow within one expression or block that calls nothing else on the mutator.
    #[inline]
    #[expect(clippy::mut_from_ref)]
    pub(crate) fn local(&self) -> &mut Local {
        // SAFETY: only this thread uses the cell while it runs, and borrows are brief.
        unsafe { &mut *self.0.local.get() }
    }

    /// As for [`Self::local`]. Other threads write only `stack_limit`, which is atomic.
    #[inline]
    #[expect(clippy::mut_from_ref)]
    pub(crate) fn state(&self) -> &mut ThreadState {
        // SAFETY: as for `local`.
        unsafe { &mut *self.0.state.get() }
    }

    /// Runs `body`, which must not touch the heap, as a stopped thread.
    #[inline]
    pub fn blocking<R>(&mut self, body: impl FnOnce() -> R) -> R {
        safepoint::suspend(self.0);
        let result = body();
        safepoint::resume(self.0);
        result
    }

    /// Like [`Self::blocking`], and shows `status` in the `java.lang.Thread` meanwhile.
    pub fn blocking_as<R>(&mut self, status: ThreadStatus, body: impl FnOnce() -> R) -> R {
        self.set_status(status);
        let result = self.blocking(body);
        self.set_status(ThreadStatus::Runnable);
        result
    }

    pub fn set_status(&self, status: ThreadStatus) {
        if let Some(thread) = self.0.object(self) {
            vm().library.set_thread_status(thread, status);
        }
    }

    /// Hands the thread back to native code for good, as a thread that attached through JNI. Returns its `JNIEnv*`.
    pub fn into_native(self) -> *mut c_void {
        safepoint::suspend(self.0);
        self.0.jni_env()
    }

    /// Undoes [`Self::into_native`].
    ///
    /// # Safety
    /// `thread` must be the current thread, in native code and with no Java frames.
    pub unsafe fn reclaim(thread: &'static Thread) -> Self {
        safepoint::resume(thread);
        Self(thread, PhantomData)
    }

    /// Ends the thread's membership of the VM, releasing any lock that it still holds.
    pub fn detach(self) {
        super::monitor::release_all(&self);
        self.set_thread_object(None);
        self.set_scoped_value_cache(None);
        self.set_buffer(0..0);
        self.0.leave();
    }

    pub fn set_thread_object(&self, object: Option<Obj<'_>>) {
        self.state().carrier_thread = Obj::to_bits(object) as usize;
        self.set_current_thread(object);
    }

    /// The virtual thread that is mounted, or else [`Thread::object`].
    #[inline]
    pub fn current_thread(&self) -> Option<Obj<'_>> {
        // SAFETY: the word is a root.
        unsafe { Obj::from_bits(self.state().current_thread as u64) }
    }

    pub fn set_current_thread(&self, object: Option<Obj<'_>>) {
        self.state().current_thread = Obj::to_bits(object) as usize;
    }

    pub fn scoped_value_cache(&self) -> Option<Obj<'_>> {
        // SAFETY: the word is a root.
        unsafe { Obj::from_bits(self.state().scoped_value_cache as u64) }
    }

    pub fn set_scoped_value_cache(&self, cache: Option<Obj<'_>>) {
        self.state().scoped_value_cache = Obj::to_bits(cache) as usize;
    }

    /// The library keeps a carrier's status in step with that of its virtual thread.
    pub fn is_interrupted(&self) -> bool {
        self.0.object(self).is_some_and(|thread| thread.get::<u8>(INTERRUPTED.offset()) != 0)
    }

    /// Reads and clears the interrupt status.
    pub fn take_interrupt(&self) -> bool {
        let interrupted = self.0.object(self).filter(|_| self.is_interrupted());
        interrupted.inspect(|thread| thread.set(INTERRUPTED.offset(), 0u8)).is_some()
    }

    /// A local handle.
    #[inline]
    pub fn handle(&self, object: Obj<'_>) -> Handle {
        self.local().handles.push(object)
    }

    /// Runs `body`, and then ends the local handles that it made.
    #[inline]
    pub fn scoped<R>(&mut self, body: impl FnOnce(&mut Self) -> R) -> R {
        let mark = self.handle_mark();
        let result = body(self);
        self.local().handles.len = mark;
        result
    }

    /// Like [`Self::scoped`], and gives the result a handle in the outer scope.
    pub fn escaping(&mut self, body: impl FnOnce(&mut Self) -> Throws<Handle>) -> Throws<Handle> {
        let object = self.scoped(|t| body(t).map(|handle| handle.obj(t).untracked()))?;
        Ok(self.handle(Obj::wrap(object)))
    }

    /// The position that [`Self::release_handles`] goes back to.
    #[inline]
    pub fn handle_mark(&self) -> usize {
        self.local().handles.len
    }

    #[inline]
    pub fn release_handles(&self, mark: usize) {
        self.local().handles.len = mark.min(self.handle_mark());
    }

    /// Ends one local handle early. Any other handle is left alone.
    pub fn delete_handle(&self, handle: Handle) {
        let floor = self.local().handle_floor;
        self.local().handles.delete(handle, floor);
    }

    pub fn is_local_handle(&self, handle: Handle) -> bool {
        self.local().handles.contains(handle)
    }

    /// Keeps an object alive and in place until [`Self::unpin`].
    #[inline]
    pub fn pin(&self, object: Obj<'_>) {
        self.local().pinned.push(object.untracked());
    }

    #[inline]
    pub fn unpin(&self, object: Obj<'_>) {
        let pinned = &mut self.local().pinned;
        if let Some(index) = pinned.iter().rposition(|&other| other == object.untracked()) {
            pinned.swap_remove(index);
        }
    }

    /// Takes `bytes` from the allocation buffer.
    #[inline]
    pub(crate) fn bump(&self, bytes: usize) -> Option<usize> {
        let state = self.state();
        let address = state.allocation_top;
        (bytes <= state.allocation_end - address).then(|| {
            state.allocation_top += bytes;
            address
        })
    }

    pub(crate) fn set_buffer(&self, buffer: std::ops::Range<usize>) {
        self.local().granted = self.allocated() + buffer.len() as u64;
        (self.state().allocation_top, self.state().allocation_end) = (buffer.start, buffer.end);
    }

    /// Makes the identity hashes from here on independent of how many the thread has given out so far.
    pub fn restart_hashes(&self) {
        self.local().hash_seed = 0x2545_F491;
    }

    /// A new identity hash, never zero, from the thread's xorshift generator.
    pub(crate) fn next_hash(&self) -> u32 {
        let seed = &mut self.local().hash_seed;
        *seed ^= *seed << 13;
        *seed ^= *seed >> 17;
        *seed ^= *seed << 5;
        (*seed & HASH_MASK).max(1)
    }

    /// Visits every root but those in frames. Follow it with [`Self::restore_lock_marks`].
    pub(crate) fn visit_roots(&self, visit: &mut dyn FnMut(&mut Root)) {
        let local = self.local();
        local.handles.visit(visit);
        local.pending.visit(visit);
        local.orders.exception.visit(visit);
        local.mounts.iter().for_each(|mount| mount.continuation.visit(visit));
        let ThreadState { current_thread, carrier_thread, scoped_value_cache, .. } = self.state();
        for word in self.locks().iter_mut().chain([current_thread, carrier_thread, scoped_value_cache]) {
            *word &= !REENTERED;
            // SAFETY: without the mark, each of these words is null or an object's address.
            visit(unsafe { &mut *std::ptr::from_mut(word).cast() });
        }
    }

    /// Sets where the thread goes on when the runtime returns.
    #[inline]
    pub(crate) fn set_transfer(&self, transfer: Transfer) {
        // SAFETY: only this thread uses the cell.
        unsafe { self.0.transfer.get().write(transfer) }
    }
}
