//! What the heap should hold. An object's identity hash is its index in the model.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering::Relaxed;

use cortado_api::{Cause, Collection, Root};
use cortado_heap::ReferenceStrength::{self, *};
use cortado_heap::layout::*;
use cortado_heap::{ClassId, ObjRef, Shape, ShapeKind, Slot, shapes};

use super::Roots;

pub type Id = u32;

const MIRROR_STATICS: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Kind {
    Empty,
    /// Two slots.
    Node,
    /// Two slots that are far enough apart to have different cards.
    Wide,
    Bytes(usize),
    Array(usize),
    /// The referent, and one strong slot.
    Reference(ReferenceStrength),
    /// So many static references.
    Mirror(usize),
    /// An instance that keeps alive the mirror given to [`Model::define_unloadable`].
    Unloadable,
}

impl Kind {
    fn class(self) -> (ClassId, Shape) {
        let (id, kind, size, references): (_, _, _, &[u32]) = match self {
            Self::Empty => (1, ShapeKind::Plain, 8, &[]),
            Self::Node => (2, ShapeKind::Plain, 24, &[8, 12]),
            Self::Wide => (3, ShapeKind::Plain, 704, &[8, 700]),
            Self::Bytes(_) => (4, ShapeKind::PrimitiveArray { element_shift: 0 }, 0, &[]),
            Self::Array(_) => (5, ShapeKind::ReferenceArray, 0, &[]),
            Self::Mirror(_) => (6, ShapeKind::Mirror, MIRROR_STATICS as u32, &[]),
            Self::Unloadable => (7, ShapeKind::Plain, 16, &[]),
            Self::Reference(strength) => (8 + strength as u32, ShapeKind::Reference(strength), 32, &[12]),
        };
        (ClassId(id), Shape { kind, size, references, keeps_alive: None })
    }

    pub fn size(self) -> usize {
        match self {
            Self::Bytes(length) => array_size(0, length),
            Self::Array(length) => array_size(2, length),
            Self::Mirror(statics) => (MIRROR_STATICS + 4 * statics).next_multiple_of(ALIGNMENT),
            _ => self.class().1.size as usize,
        }
    }

    pub fn slots(self) -> usize {
        match self {
            Self::Empty | Self::Bytes(_) | Self::Unloadable => 0,
            Self::Node | Self::Wide | Self::Reference(_) => 2,
            Self::Array(slots) | Self::Mirror(slots) => slots,
        }
    }

    fn slot_offset(self, index: usize) -> usize {
        assert!(index < self.slots());
        match self {
            Self::Array(_) => ARRAY_ELEMENTS + 4 * index,
            Self::Mirror(_) => MIRROR_STATICS + 4 * index,
            Self::Reference(_) => REFERENT + 4 * index,
            _ => self.class().1.references[index] as usize,
        }
    }

    /// The words that hold the object's id. For a soft reference that is its timestamp.
    fn payload(self) -> impl Iterator<Item = usize> {
        let range = match self {
            Self::Node => 16..24,
            Self::Wide => 16..696,
            Self::Bytes(_) => ARRAY_ELEMENTS..self.size(),
            Self::Reference(_) => 16..32,
            _ => 0..0,
        };
        sample(range)
    }
}

/// The offsets of the first and the last words of a range.
fn sample(range: std::ops::Range<usize>) -> impl Iterator<Item = usize> {
    let last = range.end.saturating_sub(64).max(range.start)..range.end;
    range.step_by(8).take(8).chain(last.step_by(8))
}

pub fn id_of(object: ObjRef) -> Id {
    object.hash_word().load(Relaxed)
}

pub fn has_expired(soft_reference: Id) -> bool {
    soft_reference.is_multiple_of(2)
}

fn lock_byte(id: Id) -> u8 {
    (id % 4) as u8
}

fn word(object: ObjRef, offset: usize) -> &'static mut u64 {
    // SAFETY: the offsets come from the object's kind, and the tests have one thread.
    unsafe { &mut *object.at(offset) }
}

struct Object {
    kind: Kind,
    slots: Vec<Option<Id>>,
    /// Where it was allocated.
    birthplace: usize,
}

pub struct Model {
    objects: Vec<Object>,
    unloadable_mirror: Option<Id>,
    pub largest_moved: usize,
}

/// The roots before a collection.
pub struct Snapshot {
    strong: Vec<Option<Id>>,
    weak: Vec<Option<Id>>,
    unfinalized: Vec<Id>,
}

fn strong_roots(roots: &Roots) -> impl Iterator<Item = Root> {
    roots.strong.iter().chain(&roots.unfinalized).copied().chain(roots.pinned.iter().copied().map(Some))
}

impl Model {
    pub fn new() -> Self {
        let references = [Soft, Weak, Final, Phantom].map(Kind::Reference);
        let others = [Kind::Empty, Kind::Node, Kind::Wide, Kind::Bytes(0), Kind::Array(0), Kind::Mirror(0)];
        for (class, shape) in references.into_iter().chain(others).map(Kind::class) {
            // SAFETY: the caller has the heap to itself.
            unsafe { shapes::define(class, shape) }
        }
        Self { objects: Vec::new(), unloadable_mirror: None, largest_moved: usize::MAX }
    }

    pub fn define_unloadable(&mut self, mirror: ObjRef) {
        let (class, shape) = Kind::Unloadable.class();
        // SAFETY: no collection is running.
        unsafe { shapes::define(class, Shape { keeps_alive: Some(mirror), ..shape }) }
        self.unloadable_mirror = Some(id_of(mirror));
    }

    pub fn create(&mut self, address: usize, kind: Kind) -> ObjRef {
        let id = self.objects.len() as Id;
        // SAFETY: the header is written below.
        let object = unsafe { ObjRef::new(address) };
        assert!(sample(0..kind.size()).all(|offset| *word(object, offset) == 0), "fresh memory is not zeroed");
        *word(object, 0) = u64::from(id) << 32 | u64::from(kind.class().0.0 << CLASS_SHIFT) | u64::from(lock_byte(id));
        match kind {
            Kind::Bytes(length) | Kind::Array(length) => *word(object, ARRAY_LENGTH) = length as u64,
            Kind::Mirror(statics) => {
                *word(object, MIRROR_CLASS) = (kind.size() as u64) << 32;
                *word(object, MIRROR_REFERENCES) = statics as u64;
            }
            _ => {}
        }
        kind.payload().for_each(|offset| *word(object, offset) = id.into());
        self.objects.push(Object { kind, slots: vec![None; kind.slots()], birthplace: address });
        object
    }

    pub fn kind(&self, object: ObjRef) -> Kind {
        self.objects[id_of(object) as usize].kind
    }

    pub fn slot(&self, object: ObjRef, index: usize) -> &'static Slot {
        // SAFETY: the offset comes from the object's kind.
        unsafe { object.slot(self.kind(object).slot_offset(index)) }
    }

    /// Returns the slot's address.
    pub fn store(&mut self, object: ObjRef, index: usize, value: Root) -> usize {
        self.objects[id_of(object) as usize].slots[index] = value.map(id_of);
        let slot = self.slot(object, index);
        slot.store(value);
        slot.address()
    }

    pub fn snapshot(&self, roots: &Roots) -> Snapshot {
        Snapshot {
            strong: strong_roots(roots).map(|root| root.map(id_of)).collect(),
            weak: roots.weak.iter().map(|root| root.map(id_of)).collect(),
            unfinalized: roots.unfinalized.iter().flatten().copied().map(id_of).collect(),
        }
    }

    fn reachable(&self, mut stack: Vec<Id>, holds_on: &impl Fn(Id, ReferenceStrength) -> bool) -> Vec<bool> {
        let mut reached = vec![false; self.objects.len()];
        while let Some(id) = stack.pop() {
            if !std::mem::replace(&mut reached[id as usize], true) {
                let Object { kind, slots, .. } = &self.objects[id as usize];
                let skips_referent = matches!(*kind, Kind::Reference(strength) if !holds_on(id, strength));
                stack.extend(slots.iter().skip(skips_referent.into()).flatten());
                stack.extend(self.unloadable_mirror.filter(|_| *kind == Kind::Unloadable));
            }
        }
        reached
    }

    /// No collection may lose what is reachable, and a full one has to find all that is not.
    pub fn check(&mut self, before: &Snapshot, roots: &Roots, cause: Cause, collection: Collection) {
        let holds_on = |id, strength| match strength {
            Soft => cause != Cause::LastResort && !has_expired(id),
            Final => roots.finalized.contains(&id),
            Weak | Phantom => false,
        };
        let mut starts: Vec<Id> = before.strong.iter().flatten().copied().collect();
        let strong = self.reachable(starts.clone(), &holds_on);
        starts.extend(before.unfinalized.iter().filter_map(|&id| self.objects[id as usize].slots[0]));
        let alive = self.reachable(starts, &holds_on);
        if collection.whole_heap {
            let count = alive.iter().filter(|&&alive| alive).count() as u64;
            assert_eq!(collection.marked_objects, count, "`marked_objects` is not the number of live objects");
        }

        let enqueued: HashSet<Id> = roots.enqueued.iter().copied().map(id_of).collect();
        assert_eq!(enqueued.len(), roots.enqueued.len(), "a reference is enqueued twice");
        for (id, object) in (0..).zip(&mut self.objects) {
            let (Kind::Reference(strength), Some(&Some(referent))) = (object.kind, object.slots.first()) else {
                continue;
            };
            let is_dead =
                !holds_on(id, strength) && !if strength == Phantom { &alive } else { &strong }[referent as usize];
            if enqueued.contains(&id) {
                assert!(is_dead, "{strength:?} reference {id} is enqueued too early");
                object.slots[0] = Some(referent).filter(|_| strength == Final);
            } else {
                assert!(
                    !(is_dead && collection.whole_heap && strong[id as usize]),
                    "{strength:?} {id} is not enqueued"
                );
            }
        }

        let mut expected: Vec<_> = strong_roots(roots).zip(before.strong.iter().copied()).collect();
        expected.extend(roots.enqueued.iter().map(|&reference| (Some(reference), Some(id_of(reference)))));
        for (&root, &id) in roots.weak.iter().zip(&before.weak) {
            let is_alive = id.is_some_and(|id| alive[id as usize]);
            let is_kept = is_alive || (root.is_some() && !collection.whole_heap);
            expected.push((root, id.filter(|_| is_kept)));
        }
        self.compare(expected);
    }

    fn compare(&self, mut expected: Vec<(Root, Option<Id>)>) {
        let mut places = HashMap::new();
        while let Some((object, id)) = expected.pop() {
            assert_eq!(object.map(id_of), id, "a root or a slot no longer holds its object");
            let Some((object, id)) = object.zip(id) else { continue };
            if let Some(earlier) = places.insert(id, object) {
                assert_eq!(earlier, object, "an object has two copies");
                continue;
            }
            let Object { kind, ref slots, birthplace } = self.objects[id as usize];
            assert_eq!((object.class(), object.size()), (kind.class().0, kind.size()));
            assert_eq!(object.lock_byte().load(Relaxed), lock_byte(id));
            assert!(
                kind.payload().all(|offset| *word(object, offset) == u64::from(id)),
                "the data of {kind:?} changed"
            );
            if matches!(kind, Kind::Mirror(_)) || kind.size() > self.largest_moved {
                assert_eq!(object.address(), birthplace, "{kind:?} moved");
            }
            expected.extend(slots.iter().enumerate().map(|(index, &id)| (self.slot(object, index).load(), id)));
        }
    }
}
