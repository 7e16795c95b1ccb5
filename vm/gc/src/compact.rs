//! Slides the marked objects of chosen regions together.
//!
//! New addresses are worked out beside the heap, so headers stay as they are. The objects that start in one card stay
//! together, and an object's offset among them is the number of live words before it.

use cortado_api::{Gang, Mutators, Root};
use cortado_heap::layout::ALIGNMENT;
use cortado_heap::{CARD_BYTES, ObjRef, REGION_BYTES, Region, RegionKind, Slot};

use crate::space::Space;
use crate::tables::Tables;
use crate::work::CHUNK_SLOTS;

const CARDS: usize = REGION_BYTES / CARD_BYTES;
/// Each group leaves one region partly filled, so smaller groups would waste too much.
const SMALLEST_GROUP: usize = 32;
/// A heap of fewer regions is not worth waking helpers for.
const SMALLEST_SHARED_HEAP: usize = 16;

#[derive(Clone, Copy, Default)]
struct CardPlan {
    /// A bit for each word of the card that belongs to a live object which starts in the card.
    live_words: u64,
    destination: usize,
}

type RegionPlan = Box<[CardPlan; CARDS]>;

/// Regions whose objects stay among them, so that one thread can move them without waiting for another.
struct Group<'a> {
    /// In ascending order.
    regions: &'a [Region],
    plans: Vec<RegionPlan>,
    /// Where the objects will end, in each region that will have any.
    tops: Vec<usize>,
}

impl Group<'_> {
    fn plan(&mut self, tables: &Tables) {
        let mut top = self.regions[0].start();
        for region in self.regions {
            let mut plan = Box::new([CardPlan::default(); CARDS]);
            for (card, entry) in region.range().step_by(CARD_BYTES).zip(plan.iter_mut()) {
                let mut bytes = 0;
                for object in tables.marks.objects_in_card(card) {
                    let size = object.size_with(tables.shape(object));
                    let words = u64::MAX >> (CARD_BYTES.saturating_sub(size) / ALIGNMENT);
                    entry.live_words |= words << ((object.address() - card) / ALIGNMENT);
                    bytes += size;
                }
                // Objects always fit in their own region, so this never runs ahead of them.
                if top + bytes > self.regions[self.tops.len()].end() {
                    self.tops.push(top);
                    top = self.regions[self.tops.len()].start();
                }
                entry.destination = top;
                top += bytes;
            }
            self.plans.push(plan);
        }
        self.tops.push(top);
    }

    fn slide(&self, tables: &Tables) {
        for (region, plan) in self.regions.iter().zip(&self.plans) {
            for (card, entry) in region.range().step_by(CARD_BYTES).zip(plan.iter()) {
                // Neighbours are moved in one go.
                let (mut from, mut to, mut bytes) = (0, entry.destination, 0);
                for object in tables.marks.take_card(card) {
                    if object.address() != from + bytes {
                        move_bytes(from, to, bytes);
                        (from, to, bytes) = (object.address(), to + bytes, 0);
                    }
                    tables.marks.mark(to + bytes);
                    bytes += object.size_with(tables.shape(object));
                }
                move_bytes(from, to, bytes);
            }
        }
    }
}

#[inline]
fn move_bytes(from: usize, to: usize, bytes: usize) {
    if bytes > 0 && from != to {
        // SAFETY: objects move down and in order, so whatever was at `to` is dead or has moved.
        unsafe { (to as *mut u8).copy_from(from as *const u8, bytes) }
    }
}

/// The plan of each region whose objects move.
struct Forwarding<'a> {
    tables: Tables,
    plans: Vec<Option<&'a [CardPlan; CARDS]>>,
}

impl Forwarding<'_> {
    /// The new address of a marked object, if it is in a region that is compacted.
    #[inline]
    fn moved(&self, object: ObjRef) -> Option<ObjRef> {
        let address = object.address();
        let card = &self.plans[Region::containing(address).index()]?[address / CARD_BYTES % CARDS];
        let before = card.live_words & !(u64::MAX << (address % CARD_BYTES / ALIGNMENT));
        // SAFETY: the object will be there before the result is used.
        Some(unsafe { ObjRef::new(card.destination + before.count_ones() as usize * ALIGNMENT) })
    }

    #[inline]
    fn update(&self, slot: &Slot) {
        if let Some(moved) = self.tables.load(slot).and_then(|object| self.moved(object)) {
            self.tables.store(slot, moved);
            self.tables.note_change(slot.address());
        }
    }

    fn update_heap(&self, space: &Space, gang: &Gang) {
        let worth_sharing = space.used() >= SMALLEST_SHARED_HEAP;
        let small = space.regions().filter(|(_, kind)| matches!(kind, RegionKind::Old | RegionKind::Fixed));
        gang.for_each(worth_sharing, small, |(region, _)| {
            for card in region.range().step_by(CARD_BYTES) {
                for object in self.tables.marks.objects_in_card(card) {
                    object.slots(self.tables.shape(object)).for_each(|slot| self.update(slot));
                }
            }
        });
        let large = || space.regions_of(RegionKind::Large).map(|region| space.large_object(region));
        large().flat_map(|object| object.fields(object.shape())).for_each(|slot| self.update(slot));
        let pieces = large().flat_map(|object| object.extra_slots(object.shape()).chunks(CHUNK_SLOTS * CARDS));
        let pieces: Vec<_> = pieces.collect();
        gang.for_each(pieces.len() > 2, pieces.into_iter(), |slots| slots.iter().for_each(|slot| self.update(slot)));
    }

    /// A root may be visited twice and must move once, so all are read before any is written.
    fn update_roots(&self, mutators: &mut dyn Mutators) {
        let mut updates: Vec<(*mut Root, ObjRef)> = Vec::new();
        let mut note = |root: &mut Root| {
            if let Some(moved) = root.and_then(|object| self.moved(object)) {
                updates.push((root, moved));
            }
        };
        mutators.strong_roots(true, &mut note);
        mutators.weak_roots(true, &mut note);
        for (root, moved) in updates {
            // SAFETY: roots stay at their addresses until the collection ends.
            unsafe { root.write(Some(moved)) }
        }
    }
}

/// Compacts old `regions`, given in ascending order, and frees those that end up empty.
/// Every reference in a marked object, in a root or in `held` follows its object.
///
/// With `tightly`, one thread does the moving and leaves only one region partly filled.
pub fn compact(
    space: &mut Space,
    gang: &Gang,
    mutators: &mut dyn Mutators,
    regions: &[Region],
    held: &mut [ObjRef],
    tightly: bool,
) {
    let tables = space.tables;
    let count = if tightly { 1 } else { (regions.len() / SMALLEST_GROUP).clamp(1, gang.size()) };
    // Dealing the regions out gives each group a like share of the live objects, and empties the highest regions.
    let hands: Vec<Vec<_>> =
        (0..count).map(|first| regions[first..].iter().copied().step_by(count).collect()).collect();
    let mut groups: Vec<_> =
        hands.iter().map(|regions| Group { regions, plans: Vec::new(), tops: Vec::new() }).collect();
    gang.for_each(count > 1, groups.iter_mut(), |group| group.plan(&tables));

    let mut forwarding = Forwarding { tables, plans: vec![None; space.extent()] };
    for (region, plan) in groups.iter().flat_map(|group| group.regions.iter().zip(&group.plans)) {
        forwarding.plans[region.index()] = Some(plan);
    }
    forwarding.update_roots(mutators);
    forwarding.update_heap(space, gang);
    held.iter_mut().for_each(|object| *object = forwarding.moved(*object).unwrap_or(*object));

    gang.for_each(count > 1, groups.iter(), |group| group.slide(&tables));
    for group in groups {
        for (index, &region) in group.regions.iter().enumerate() {
            match group.tops.get(index) {
                Some(&top) if top > region.start() => {
                    space.fill_to(region, top);
                    tables.note_changes(region.start()..top);
                }
                _ => space.free(region),
            }
        }
    }
}
