//! Where the results of resolution are kept. Those that are objects are in slots of [`Version::keeper`].

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use cortado_classfile::{ClassFile, op, tag};
use memchr::memchr_iter;
use parking_lot::Mutex;

use crate::classes::lookup;
use crate::classes::pool::Call;
use crate::exceptions::{self, CAUSE, message_of};
use crate::{Class, ClassRef, Field, Mutator, Thrown, Throws, Version};

#[derive(Clone, Copy)]
pub(crate) enum Resolved {
    Class(ClassRef),
    Field(&'static Field),
    /// It belongs to the entry, as a failure does.
    Call(&'static Call),
    /// The object at this offset in the mirror.
    Object(usize),
    /// A primitive's bits, or null.
    Bits(u64),
    Failed(&'static Failure),
}

impl From<Call> for Resolved {
    fn from(call: Call) -> Self {
        Self::Call(Box::leak(Box::new(call)))
    }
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

/// A result that is set once: zero, or an address or offset with one of the tags below in its low bits.
#[derive(Default)]
#[repr(transparent)]
pub(crate) struct Entry(AtomicUsize);

const CLASS: usize = 1;
const FIELD: usize = 2;
const CALL: usize = 3;
const OBJECT: usize = 4;
const BITS: usize = 5;
const FAILED: usize = 6;
const TAG_BITS: u32 = 3;
const TAG_MASK: usize = (1 << TAG_BITS) - 1;

impl Entry {
    #[inline(always)]
    pub fn get(&self) -> Option<Resolved> {
        let word = self.0.load(Acquire);
        // SAFETY: `publish` tagged an address of that type, and what it points to lasts as long as the entry.
        unsafe {
            Some(match word & TAG_MASK {
                CLASS => Resolved::Class(&*((word - CLASS) as *const _)),
                FIELD => Resolved::Field(&*((word - FIELD) as *const _)),
                CALL => Resolved::Call(&*((word - CALL) as *const _)),
                OBJECT => Resolved::Object(word >> TAG_BITS),
                BITS => Resolved::Bits(*((word - BITS) as *const _)),
                FAILED => Resolved::Failed(&*((word - FAILED) as *const _)),
                _ => return None,
            })
        }
    }

    /// Sets the result unless another thread has. `make` runs only if it wins, so it may fill slots of the mirror.
    pub fn publish(&self, make: impl FnOnce() -> Resolved) -> Resolved {
        static PUBLISHING: Mutex<()> = Mutex::new(());
        fn address<T>(target: &T) -> usize {
            const { assert!(align_of::<T>() > TAG_MASK) };
            std::ptr::from_ref(target) as usize
        }
        let _one_at_a_time = PUBLISHING.lock();
        self.get().unwrap_or_else(|| {
            let resolved = make();
            let word = match resolved {
                Resolved::Class(class) => address(class) | CLASS,
                Resolved::Field(field) => address(field) | FIELD,
                Resolved::Call(call) => address(call) | CALL,
                Resolved::Object(offset) => offset << TAG_BITS | OBJECT,
                Resolved::Bits(bits) => address(Box::leak(Box::new(bits))) | BITS,
                Resolved::Failed(failure) => address(failure) | FAILED,
            };
            self.0.store(word, Release);
            resolved
        })
    }

    /// The result, from `attempt` if there is none yet. An attempt returns how to publish what it found.
    pub fn resolve<P: FnOnce(&Mutator) -> Resolved>(
        &self,
        t: &mut Mutator,
        attempt: impl FnOnce(&mut Mutator) -> Throws<P>,
    ) -> Throws<Resolved> {
        let resolved = match self.get() {
            Some(resolved) => resolved,
            None => t.scoped(|t| match attempt(t) {
                Ok(publish) => Ok(self.publish(|| publish(t))),
                Err(thrown) if t.pending_is("java/lang/LinkageError") => {
                    let failure = Failure::of_pending(t);
                    match self.publish(|| Resolved::Failed(Box::leak(Box::new(failure)))) {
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
        let (tag, address) = (*self.0.get_mut() & TAG_MASK, *self.0.get_mut() & !TAG_MASK);
        // SAFETY: what has one of these tags is a box of that type, which belongs to the entry.
        unsafe {
            match tag {
                CALL => drop(Box::from_raw(address as *mut Call)),
                BITS => drop(Box::from_raw(address as *mut u64)),
                FAILED => drop(Box::from_raw(address as *mut Failure)),
                _ => {}
            }
        }
    }
}

/// One `invokedynamic` instruction. Each links by itself, even where several share a constant.
pub(crate) struct CallSite {
    method: u16,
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
    /// Ascending by method and bci.
    call_sites: Box<[CallSite]>,
    pub constant_slots: usize,
}

impl PoolCache {
    pub fn new(file: &ClassFile) -> Self {
        let (mut slots, mut count, mut has_call_sites) = (Vec::new(), 0, false);
        for (index, tag) in file.pool.tags() {
            let needed = match tag {
                tag::STRING | tag::METHOD_TYPE | tag::METHOD_HANDLE | tag::DYNAMIC => 1,
                tag::METHOD if lookup::has_polymorphic_methods(file.pool.member_class(index)) => SLOTS_PER_CALL,
                _ => {
                    has_call_sites |= tag == tag::INVOKE_DYNAMIC;
                    continue;
                }
            };
            slots.push((index, count as u32));
            count += needed;
        }
        let mut call_sites = Vec::new();
        for (method, declared) in (0..=u16::MAX).zip(file.methods.iter()).filter(|_| has_call_sites) {
            // The code is not verified yet, so this looks for the bytes. A spare site is harmless.
            let (_, bytes) = file.frame_and_instructions(declared).unwrap_or_default();
            for bci in memchr_iter(op::INVOKEDYNAMIC, bytes).filter(|&bci| matches!(bytes[bci..], [_, _, _, 0, 0, ..]))
            {
                call_sites.push(CallSite { method, bci: bci as u32, first_slot: count, entry: Entry::default() });
                count += SLOTS_PER_CALL;
            }
        }
        let entries = std::iter::repeat_with(Entry::default).take(file.pool.len()).collect();
        Self { entries, slots: slots.into(), call_sites: call_sites.into(), constant_slots: count }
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

    pub(crate) fn call_sites_of(&self, method: u16) -> &[CallSite] {
        let sites = &self.cache.call_sites[self.cache.call_sites.partition_point(|site| site.method < method)..];
        &sites[..sites.partition_point(|site| site.method == method)]
    }

    /// The offset in the mirror of the first slot for a pool entry that has one.
    pub(crate) fn constant_offset(&self, index: u16) -> usize {
        let slots = &self.cache.slots;
        slot_offset(slots[slots.partition_point(|slot| slot.0 < index)].1 as usize)
    }
}
