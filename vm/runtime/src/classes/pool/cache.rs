//! Where the results of resolution are kept. Those that are objects are in slots of [`Version::constants`].

use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use cortado_classfile::{ClassFile, Constant, op};
use parking_lot::Mutex;

use crate::classes::lookup;
use crate::classes::pool::Call;
use crate::exceptions::{self, CAUSE, message_of};
use crate::{Class, ClassRef, Field, Method, Mutator, Thrown, Throws, Version};

#[repr(u8)]
pub(crate) enum Resolved {
    Class(ClassRef),
    Field(&'static Field),
    Call(Call),
    /// The object at this offset in the mirror.
    Object(usize),
    /// A primitive's bits, or null.
    Bits(u64),
    Failed(Box<Failure>),
}

/// A `LinkageError` and perhaps its cause, each as a class and a message.
pub(crate) struct Failure(Vec<(ClassRef, Option<String>)>);

impl Failure {
    /// Only boot classes are remembered, as others can be unloaded.
    fn of_pending(t: &Mutator) -> Self {
        let error = t.pending();
        let cause = error.and_then(|error| error.object(CAUSE.offset())).filter(|&cause| Some(cause) != error);
        let boot_class = |class: ClassRef| class.ancestry().find(|class| class.loader.is_boot()).unwrap_or(class);
        Self(error.into_iter().chain(cause).map(|thrown| (boot_class(thrown.class()), message_of(thrown))).collect())
    }

    fn throw(&self, t: &mut Mutator) -> Thrown {
        let mut cause = None;
        for (class, message) in self.0.iter().rev() {
            t.take_pending();
            if let Ok(exception) = exceptions::new_exception(t, class, message.as_deref()) {
                cause.replace(exception).inspect(|&cause| exception.set_object(t, CAUSE.offset(), cause));
                t.throw(exception.obj(t));
            }
        }
        t.check_pending().expect_err("either the error or the failure to make it is pending")
    }
}

/// A result that is set once.
#[derive(Default)]
#[repr(transparent)]
pub(crate) struct Entry(AtomicPtr<Resolved>);

impl Entry {
    #[inline]
    pub fn get(&self) -> Option<&Resolved> {
        // SAFETY: it is null or a box that only `drop` frees.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    /// Sets the result unless another thread has. `make` runs only if it wins, so it may fill slots of the mirror.
    pub fn publish(&self, make: impl FnOnce() -> Resolved) -> &Resolved {
        static PUBLISHING: Mutex<()> = Mutex::new(());
        let _one_at_a_time = PUBLISHING.lock();
        if self.get().is_none() {
            self.0.store(Box::into_raw(Box::new(make())), Release);
        }
        self.get().expect("just set")
    }

    /// The result, from `attempt` if there is none yet. An attempt returns how to publish what it found.
    pub fn resolve<P: FnOnce(&Mutator) -> Resolved>(
        &self,
        t: &mut Mutator,
        attempt: impl FnOnce(&mut Mutator) -> Throws<P>,
    ) -> Throws<&Resolved> {
        let resolved = match self.get() {
            Some(resolved) => resolved,
            None => t.scoped(|t| match attempt(t) {
                Ok(publish) => Ok(self.publish(|| publish(t))),
                Err(thrown) if t.pending_is("java/lang/LinkageError") => {
                    let failure = Box::new(Failure::of_pending(t));
                    match self.publish(|| Resolved::Failed(failure)) {
                        Resolved::Failed(_) => Err(thrown),
                        earlier => Ok(earlier).inspect(|_| _ = t.take_pending()),
                    }
                }
                Err(thrown) => Err(thrown),
            })?,
        };
        if let Resolved::Failed(failure) = resolved { Err(failure.throw(t)) } else { Ok(resolved) }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        if !self.0.get_mut().is_null() {
            // SAFETY: `publish` made the box.
            drop(unsafe { Box::from_raw(*self.0.get_mut()) });
        }
    }
}

/// One `invokedynamic` instruction. Each links by itself, even where several share a constant.
pub(crate) struct CallSite {
    pub bci: u32,
    pub(super) first_slot: usize,
    pub entry: Entry,
}

/// The appendix of a call, and the mirror of the class that holds its invoker.
const SLOTS_PER_CALL: usize = 2;

#[derive(Default)]
pub(crate) struct PoolCache {
    entries: Box<[Entry]>,
    /// `(pool index, first slot)` for the entries that resolve to objects, ascending.
    slots: Box<[(u16, u32)]>,
    pub constant_slots: usize,
}

impl PoolCache {
    /// Also gives each of `methods` its call sites.
    pub fn new(file: &ClassFile, methods: &mut [Method]) -> Self {
        const TEXT_TAG: u8 = 1;
        let (mut slots, mut count, mut has_call_sites) = (Vec::new(), 0, false);
        for index in (1..file.pool.len() as u16).filter(|&index| file.pool.tag(index) != TEXT_TAG) {
            let needed = match file.pool.get(index) {
                Constant::String(_)
                | Constant::MethodType(_)
                | Constant::MethodHandle { .. }
                | Constant::Dynamic(_) => 1,
                Constant::Method(member) if lookup::has_polymorphic_methods(member.class_name) => SLOTS_PER_CALL,
                other => {
                    has_call_sites |= matches!(other, Constant::InvokeDynamic(_));
                    continue;
                }
            };
            slots.push((index, count as u32));
            count += needed;
        }
        for method in methods.iter_mut().filter(|_| has_call_sites) {
            // The code is not verified yet, so this looks for the bytes. A spare site is harmless.
            let candidates = method.code().map_or(&[][..], |code| &code.bytes).windows(5).enumerate();
            let sites =
                candidates.filter(|(_, bytes)| matches!(bytes, [op::INVOKEDYNAMIC, _, _, 0, 0])).map(|(bci, _)| {
                    count += SLOTS_PER_CALL;
                    CallSite { bci: bci as u32, first_slot: count - SLOTS_PER_CALL, entry: Entry::default() }
                });
            method.call_sites = sites.collect();
        }
        let entries = std::iter::repeat_with(Entry::default).take(file.pool.len()).collect();
        Self { entries, slots: slots.into(), constant_slots: count }
    }
}

pub(super) fn slot_offset(slot: usize) -> usize {
    Class::class().instance_size() + 4 * slot
}

impl Version {
    #[inline]
    pub(crate) fn resolved(&self, index: u16) -> &Entry {
        &self.cache.entries[usize::from(index)]
    }

    /// The offset in the mirror of the first slot for a pool entry that has one.
    pub(crate) fn constant_offset(&self, index: u16) -> usize {
        let slots = &self.cache.slots;
        slot_offset(slots[slots.partition_point(|slot| slot.0 < index)].1 as usize)
    }
}
