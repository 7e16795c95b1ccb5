//! One thread's part in a young collection: the copy loop.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use cortado_heap::layout::{AGE_SHIFT, CLASS_SHIFT, HEADER_BYTES};
use cortado_heap::{CARD_BYTES, ClassId, ObjRef, REGION_BYTES, Region, RegionKind, Shape, ShapeKind, Slot};
use parking_lot::Mutex;

use crate::promote;
use crate::space::Space;
use crate::tables::{CACHE_LINE, Tables, prefetch, prefetch_range, prefetch_to_write};
use crate::work::{self, CHUNK_SLOTS, Task, Work, Worker};

/// The header of an object that has been copied is the copy's address with this bit set.
const FORWARDED: u64 = 1 << 63;
/// The highest age that a header can hold.
pub const OLDEST: u64 = 3;
/// Objects that were allocated together tend to survive together, so the memory this far on either side is soon needed.
const AHEAD: usize = 256;
/// How many slots ahead of the copying their objects are asked for, where many are queued.
const SLOTS_AHEAD: usize = 12;
/// How many dirty cards ahead of the scan their memory is asked for.
const CARDS_AHEAD: usize = 6;

/// A part of the old space in which cards may be dirty.
pub struct CardedRange {
    pub range: Range<usize>,
    /// The large object that the range is a part of.
    pub owner: Option<ObjRef>,
    pub indexed: bool,
}

/// Where the copies go.
pub struct Destination<'a> {
    pub space: &'a mut Space,
    /// How many more regions survivors may take. After that they are promoted.
    pub survivor_regions: usize,
}

/// What the threads of one collection have in common.
pub struct Evacuation<'a> {
    pub tables: Tables,
    pub destination: Mutex<Destination<'a>>,
    pub carded: Vec<CardedRange>,
    /// Covers the starts of all condemned objects.
    pub condemned: Range<usize>,
    /// Objects that have survived this many collections are promoted.
    pub tenure_age: u64,
    /// Whether a `Reference` keeps its referent alive like any field.
    pub referents_are_strong: bool,
}

/// Bytes copied.
#[derive(Clone, Copy, Default)]
pub struct Copied {
    pub total: usize,
    /// Of objects that had survived a collection before.
    pub again: usize,
}

/// Aligned, so that no two threads write to one cache line.
#[repr(align(128))]
pub struct Evacuator<'a, 'space> {
    shared: &'a Evacuation<'space>,
    tables: Tables,
    tenure_age: u64,
    /// The tenure age of references. An old one would keep a young referent alive, so they are never promoted early.
    reference_age: u64,
    /// An address here is that of a slot which points to a young object.
    stack: Vec<Task>,
    survivor_buffer: Range<usize>,
    old_buffer: Range<usize>,
    dirty_cards: Vec<usize>,
    copied: Copied,
    pub discovered: Vec<ObjRef>,
}

/// Where `object` is after the collection, if that is known yet.
pub fn survivor(tables: &Tables, object: ObjRef) -> Option<ObjRef> {
    match tables.regions.kind_at(object.address()) {
        RegionKind::Condemned => forwardee(object.header().load(Relaxed)),
        RegionKind::CondemnedLarge => None,
        _ => Some(object),
    }
}

#[inline]
fn forwardee(header: u64) -> Option<ObjRef> {
    // SAFETY: only `copy` sets the bit, along with the address of the copy.
    (header & FORWARDED != 0).then(|| unsafe { ObjRef::new((header - FORWARDED) as usize) })
}

impl<'a, 'space> Evacuator<'a, 'space> {
    pub fn new(shared: &'a Evacuation<'space>) -> Self {
        Self {
            shared,
            tables: shared.tables,
            tenure_age: shared.tenure_age,
            reference_age: OLDEST,
            stack: Vec::new(),
            survivor_buffer: 0..0,
            old_buffer: 0..0,
            dirty_cards: Vec::new(),
            copied: Copied::default(),
            discovered: Vec::new(),
        }
    }

    /// Hands back what is left of the buffers.
    pub fn finish(self) -> Copied {
        let space = &mut self.shared.destination.lock().space;
        retire(space, self.survivor_buffer);
        if let Some(region) = retire(space, self.old_buffer) {
            space.reopen(region);
        }
        self.copied
    }

    /// Makes `object` survive, and returns its new address.
    #[inline(always)]
    pub fn evacuate<const RACING: bool>(&mut self, object: ObjRef) -> ObjRef {
        let kind = self.tables.regions.kind_at(object.address());
        if kind == RegionKind::Condemned {
            let header = object.header().load(Relaxed);
            return forwardee(header).unwrap_or_else(|| self.copy::<RACING>(object, header));
        }
        if kind == RegionKind::CondemnedLarge {
            self.spare_large(object);
        }
        object
    }

    #[inline(always)]
    fn copy<const RACING: bool>(&mut self, object: ObjRef, header: u64) -> ObjRef {
        // SAFETY: the header was read before anybody forwarded the object, so it names a class.
        let shape = unsafe { self.tables.shapes.of(ClassId(header as u32 >> CLASS_SHIFT)) };
        let is_plain = matches!(shape.kind, ShapeKind::Plain);
        let size = if is_plain { shape.size as usize } else { object.size_with(shape) };
        let age = header >> AGE_SHIFT & OLDEST;
        let tenure_age =
            if matches!(shape.kind, ShapeKind::Reference(_)) { self.reference_age } else { self.tenure_age };
        let stays_young = age < tenure_age && (fits(&self.survivor_buffer, size) || self.refill_survivors());
        if !stays_young && !fits(&self.old_buffer, size) {
            self.refill_old(size);
        }
        let address = if stays_young { self.survivor_buffer.start } else { self.old_buffer.start };

        prefetch(address + AHEAD);
        prefetch(object.address() + AHEAD);
        prefetch(object.address() - AHEAD);

        // Whoever loses the race needs only the address, so the contents can follow.
        let forwarding = address as u64 | FORWARDED;
        if !RACING {
            object.header().store(forwarding, Relaxed);
        } else if let Err(winner) = object.header().compare_exchange(header, forwarding, Relaxed, Relaxed) {
            return forwardee(winner).expect("only forwarding changes a header during a collection");
        }
        // SAFETY: the buffer has room for the object and is this thread's own. The header is written next.
        let copy = unsafe { copy_object(object, address, size) };
        if stays_young {
            self.survivor_buffer.start = address + size;
            copy.header().store(header + (1 << AGE_SHIFT), Relaxed);
        } else {
            self.old_buffer.start = address + size;
            copy.header().store(header, Relaxed);
            self.tables.marks.mark(address);
        }
        self.copied.total += size;
        self.copied.again += if age > 0 { size } else { 0 };

        copy.fields(shape).rev().for_each(|slot| self.visit(slot));
        if !is_plain && !matches!(shape.kind, ShapeKind::PrimitiveArray { .. }) {
            self.visit_extra_slots(copy, shape);
        }
        copy
    }

    /// Queues `slot` if it points to a young object.
    #[inline(always)]
    pub fn visit(&mut self, slot: &Slot) {
        let target = self.tables.target(slot);
        if self.tables.regions.kind_at(target).is_young() {
            prefetch_to_write(target);
            self.stack.push(Task::address(slot.address()));
        }
    }

    #[inline(never)]
    fn visit_extra_slots(&mut self, object: ObjRef, shape: &Shape) {
        let slots = object.extra_slots(shape);
        let is_weak = matches!(shape.kind, ShapeKind::Reference(_)) && !self.shared.referents_are_strong;
        if is_weak && self.tables.regions.kind_at(self.tables.target(&slots[0])).is_condemned() {
            self.discovered.push(object);
        } else {
            self.visit_all(slots);
        }
    }

    #[inline]
    fn visit_all(&mut self, slots: &[Slot]) {
        if slots.len() > CHUNK_SLOTS {
            self.stack.extend(Task::chunks(slots));
        } else {
            slots.iter().rev().for_each(|slot| self.visit(slot));
        }
    }

    #[inline(always)]
    fn update<const RACING: bool>(&mut self, slot: &Slot) {
        // SAFETY: only slots that point to objects are queued.
        let moved = self.evacuate::<RACING>(unsafe { ObjRef::new(self.tables.target(slot)) });
        self.tables.store(slot, moved);
        let regions = self.tables.regions;
        if !regions.kind_at(slot.address()).is_young() && regions.kind_at(moved.address()).is_young() {
            self.tables.cards.dirty(slot.address());
        }
    }

    /// A large array of primitives costs nothing to keep, so it grows as old as it can before it is promoted.
    #[cold]
    fn spare_large(&mut self, object: ObjRef) {
        let (region, shape) = (Region::containing(object.address()), self.tables.shape(object));
        let header = object.header().load(Relaxed);
        let stays_young = matches!(shape.kind, ShapeKind::PrimitiveArray { .. })
            && header >> AGE_SHIFT & OLDEST < OLDEST
            && !self.shared.referents_are_strong;
        let kind = if stays_young { RegionKind::YoungLarge } else { RegionKind::Large };
        if !self.tables.regions.change(region, RegionKind::CondemnedLarge, kind) {
            return;
        }
        if stays_young {
            return object.header().store(header + (1 << AGE_SHIFT), Relaxed);
        }
        self.tables.marks.mark(object.address());
        self.tables.note_large_object(object);
        self.tables.cards.clean(object.address()..object.address() + object.size().next_multiple_of(CARD_BYTES));
        object.fields(shape).for_each(|slot| self.visit(slot));
        self.visit_extra_slots(object, shape);
    }

    #[cold]
    fn refill_survivors(&mut self) -> bool {
        let mut destination = self.shared.destination.lock();
        if destination.survivor_regions == 0 {
            (self.tenure_age, self.reference_age) = (0, 0);
            return false;
        }
        destination.survivor_regions -= 1;
        let fresh = destination.space.claim(RegionKind::Young, REGION_BYTES).expect(ROOM).range;
        retire(destination.space, std::mem::replace(&mut self.survivor_buffer, fresh));
        true
    }

    #[cold]
    fn refill_old(&mut self, bytes: usize) {
        let space = &mut self.shared.destination.lock().space;
        let fresh = space.promotion_buffer(bytes).expect(ROOM);
        self.tables.note_changes(fresh.clone());
        retire(space, std::mem::replace(&mut self.old_buffer, fresh));
    }

    /// Cleans the dirty cards of a range and queues their slots that point to young objects. Returns how many cards.
    ///
    /// Few words of a card look like such a slot, so only for those is it worked out whether they are one.
    /// The referent of an old reference counts as a slot.
    #[inline(never)]
    fn scan_cards(&mut self, carded: &CardedRange) -> usize {
        let (tables, mut dirty) = (self.tables, std::mem::take(&mut self.dirty_cards));
        dirty.clear();
        tables.cards.take_dirty(carded.range.clone(), &mut dirty);
        dirty.iter().take(CARDS_AHEAD).for_each(|&card| prefetch_range(card..card + CARD_BYTES));
        if !carded.indexed && !dirty.is_empty() {
            promote::index(&tables, carded.range.clone());
            self.shared.destination.lock().space.set_indexed(Region::containing(carded.range.start), true);
        }
        let Range { start, end } = self.shared.condemned;
        let (lowest, span) = (tables.compress(start), tables.compress(end - start));
        let mut holder = carded.owner;
        for (index, &card) in dirty.iter().enumerate() {
            tables.note_change(card);
            let ahead = *dirty.get(index + CARDS_AHEAD).unwrap_or(&card);
            for offset in (0..CARD_BYTES).step_by(CACHE_LINE) {
                prefetch(ahead + offset);
                // SAFETY: the card is in the heap, and nobody writes to it before its slots have been queued.
                let words = unsafe { ((card + offset) as *const [u32; WORDS]).read() };
                if !words.iter().fold(false, |any, word| any | (word.wrapping_sub(lowest) < span)) {
                    continue;
                }
                // SAFETY: any bits may be read as a slot's.
                for word in unsafe { &*((card + offset) as *const [Slot; WORDS]) } {
                    if tables.regions.kind_at(tables.target(word)).is_young() {
                        self.visit_if_slot(word, &mut holder);
                    }
                }
            }
        }
        self.dirty_cards = dirty;
        self.dirty_cards.len()
    }

    /// `holder` is the last old object that was found at or before a lower word.
    #[inline(never)]
    fn visit_if_slot(&mut self, word: &Slot, holder: &mut Option<ObjRef>) {
        if holder.is_none_or(|object| object.address() + object.size() <= word.address()) {
            *holder = self.tables.marks.object_up_to(word.address());
        }
        if holder.is_some_and(|object| object.has_slot(self.tables.shape(object), word)) {
            self.visit(word);
        }
    }
}

const WORDS: usize = CACHE_LINE / size_of::<Slot>();
const ROOM: &str = "a young collection starts only when there is room for every copy";

impl Worker for Evacuator<'_, '_> {
    fn stack(&mut self) -> &mut Vec<Task> {
        &mut self.stack
    }

    #[inline(never)]
    fn work<const RACING: bool>(&mut self, mut steps: usize) {
        while steps > 0
            && let Some(task) = self.stack.pop()
        {
            steps -= 1;
            if let Some(Work::Address(slot)) =
                self.stack.get(self.stack.len().wrapping_sub(SLOTS_AHEAD)).map(|it| it.work())
            {
                // SAFETY: an address on the stack is that of a slot, which `visit` queued.
                let target = self.tables.target(unsafe { &*(slot as *const Slot) });
                prefetch_to_write(target);
                prefetch(target + CACHE_LINE);
            }
            match task.work() {
                // SAFETY: `visit` queued the address of a slot in an object that does not move again.
                Work::Address(slot) => self.update::<RACING>(unsafe { &*(slot as *const Slot) }),
                Work::Slots(slots) => {
                    work::prefetch_next_chunk(slots);
                    self.visit_all(slots);
                    steps = steps.saturating_sub(slots.len() / 16);
                }
                Work::Numbered(index) => steps = steps.saturating_sub(8 * self.scan_cards(&self.shared.carded[index])),
            }
        }
    }
}

#[inline]
fn fits(buffer: &Range<usize>, bytes: usize) -> bool {
    buffer.start + bytes <= buffer.end
}

/// Records how much of a buffer's region was used, and returns the region.
fn retire(space: &mut Space, buffer: Range<usize>) -> Option<Region> {
    let region = Region::containing(buffer.end.checked_sub(1)?);
    space.fill_to(region, buffer.start);
    Some(region)
}

/// Copies all of an object but its header. Most are short, and take two overlapping moves and no call.
///
/// # Safety
/// The object must have `size` bytes, and as many at `address` must be the caller's to write.
#[inline(always)]
unsafe fn copy_object(object: ObjRef, address: usize, size: usize) -> ObjRef {
    let (from, to) = (object.at::<u8>(HEADER_BYTES), (address + HEADER_BYTES) as *mut u8);
    let bytes = size - HEADER_BYTES;
    // SAFETY: each move lies within the `bytes` that follow the two headers.
    unsafe {
        let both_ends = |length: usize| {
            to.copy_from_nonoverlapping(from, length);
            to.add(bytes - length).copy_from_nonoverlapping(from.add(bytes - length), length);
        };
        match bytes {
            8..=16 => both_ends(8),
            17..=32 => both_ends(16),
            33..=64 => both_ends(32),
            _ => to.copy_from_nonoverlapping(from, bytes),
        }
        ObjRef::new(address)
    }
}
