//! How large the generations may grow, and how long survivors stay young. Sizes are in regions.

use std::time::Duration;

use cortado_api::HeapOptions;
use cortado_heap::REGION_BYTES;

use crate::evacuate::{Copied, OLDEST};

const MEGABYTE: usize = (1 << 20) / REGION_BYTES;
/// Fits in the last-level cache of most processors.
const SMALLEST_NURSERY: usize = 8 * MEGABYTE;
const LARGEST_NURSERY: usize = 1024 * MEGABYTE;
/// The old space may always grow this much between full collections, as far as the maximum allows.
const LEAST_GROWTH: usize = 32 * MEGABYTE;
/// The share of the time that young collections may take before the smallest nursery doubles. It rises with the square
/// root of the size, because each doubling costs more memory.
const TOLERATED_OVERHEAD: f64 = 0.01;
/// After ageing has proved useless, this many collections promote every survivor before it is tried again.
const EAGER_COLLECTIONS: u32 = 8;

pub struct Policy {
    pub maximum: usize,
    initial: usize,
    /// How much is allocated between young collections, where the heap has room.
    nursery: usize,
    nursery_is_fixed: bool,
    /// What the last full collection left.
    live: usize,
    /// The next collection is a full one once the old space is larger.
    pub old_limit: usize,
    /// The share of the time that the last young collection took.
    overhead: f64,
    eager_collections_left: u32,
}

/// How a young collection went.
pub struct YoungReport {
    /// The processor time of the thread that collected. Unlike the clock's, it does not depend on the machine's load.
    pub pause: Duration,
    /// The time since the previous collection ended.
    pub running: Duration,
    /// The regions allocated in that time.
    pub allocated: usize,
    /// The bytes that had survived the previous collection and were still young.
    pub aged_bytes: usize,
    pub copied: Copied,
}

impl Policy {
    pub fn new(options: &HeapOptions) -> Self {
        let regions = |bytes: usize| bytes.div_ceil(REGION_BYTES).max(1);
        let mut policy = Self {
            maximum: regions(options.maximum),
            initial: options.initial.map_or(0, regions),
            nursery: 0,
            nursery_is_fixed: options.nursery.is_some(),
            live: 0,
            old_limit: 0,
            overhead: 0.0,
            eager_collections_left: 0,
        };
        policy.nursery = options.nursery.map_or(policy.smallest_nursery(), regions);
        policy.after_full(0);
        policy
    }

    fn smallest_nursery(&self) -> usize {
        (self.initial / 4).clamp(SMALLEST_NURSERY, LARGEST_NURSERY)
    }

    /// How much may be allocated before the next collection. As much again is left for the survivors.
    pub fn eden(&self, used: usize) -> usize {
        self.nursery.min(self.maximum.saturating_sub(used).div_ceil(2))
    }

    pub fn survivor_regions(&self, eden: usize) -> usize {
        eden.div_ceil(4)
    }

    pub fn tenure_age(&self) -> u64 {
        if self.eager_collections_left > 0 { 0 } else { OLDEST }
    }

    pub fn after_young(&mut self, report: &YoungReport) {
        self.eager_collections_left = self.eager_collections_left.saturating_sub(1);
        let Copied { total, again } = report.copied;
        if again > REGION_BYTES && again > total / 8 && again > report.aged_bytes / 4 * 3 {
            self.eager_collections_left = EAGER_COLLECTIONS;
        }

        // A collection that came early says nothing about the size. Nor does one in which most survived: the program
        // may be building data that it will keep, and then a larger nursery would only take more memory.
        if report.allocated < self.nursery / 2 || total - again > report.allocated * REGION_BYTES / 2 {
            return;
        }
        let share = report.pause.as_secs_f64() / (report.pause + report.running).as_secs_f64().max(f64::MIN_POSITIVE);
        let tolerated = TOLERATED_OVERHEAD * (self.nursery as f64 / SMALLEST_NURSERY as f64).sqrt();
        // One collection may be slow for touching fresh memory, so it takes two to change the size.
        let previous = std::mem::replace(&mut self.overhead, share);
        // With hardly anything to copy, a slow collection was held up by something that size does not cure.
        let has_work = self.nursery < 4 * SMALLEST_NURSERY || total > report.allocated * REGION_BYTES / 128;
        if has_work && share.min(previous) > tolerated {
            self.resize_nursery(2 * self.nursery);
        } else if share.max(previous) < tolerated / 4.0 {
            self.resize_nursery(self.nursery - self.nursery / 8);
        }
    }

    fn resize_nursery(&mut self, regions: usize) {
        if !self.nursery_is_fixed {
            self.nursery = regions.min(LARGEST_NURSERY).min(self.maximum / 3).max(self.smallest_nursery());
        }
    }

    /// The old space had reached its limit, and a full collection left `live` of it.
    /// If most of what was promoted has died already, a larger nursery would have spared the effort.
    pub fn after_overflow(&mut self, live: usize) {
        if live < self.live.midpoint(self.old_limit) {
            self.resize_nursery(2 * self.nursery);
        }
    }

    /// Lets the old space double, but leaves a third of what is free to the nursery.
    pub fn after_full(&mut self, live: usize) {
        self.live = live;
        let growth = live.max(LEAST_GROWTH).max(self.initial.saturating_sub(live));
        self.old_limit = live + growth.min(self.maximum.saturating_sub(live) * 2 / 3);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy(nursery: Option<usize>) -> Policy {
        Policy::new(&HeapOptions { maximum: 3 << 30, initial: None, nursery, verify: false })
    }

    fn collect(policy: &mut Policy, times: usize, pause_micros: u64, copied: Copied) {
        for _ in 0..times {
            let (pause, running) = (Duration::from_micros(pause_micros), Duration::from_millis(10));
            let allocated = policy.eden(0);
            policy.after_young(&YoungReport { pause, running, allocated, aged_bytes: copied.again, copied });
        }
    }

    #[test]
    fn the_nursery_follows_the_cost_of_collections_unless_it_is_fixed() {
        let (mut free, mut fixed) = (policy(None), policy(Some(20 << 20)));
        collect(&mut free, 20, 5000, Copied { total: 1 << 20, again: 0 });
        collect(&mut fixed, 20, 5000, Copied { total: 1 << 20, again: 0 });
        assert_eq!((free.eden(0), fixed.eden(0)), (128 * MEGABYTE, 20 * MEGABYTE));
        collect(&mut free, 200, 1, Copied::default());
        assert_eq!(free.eden(0), SMALLEST_NURSERY);
    }

    #[test]
    fn the_nursery_grows_for_survivors_only_once_they_turn_out_to_die() {
        let mut policy = policy(None);
        collect(&mut policy, 5, 5000, Copied { total: 7 << 20, again: 0 });
        policy.after_overflow(LEAST_GROWTH);
        assert_eq!(policy.eden(0), SMALLEST_NURSERY);
        policy.after_overflow(LEAST_GROWTH / 4);
        assert_eq!(policy.eden(0), 2 * SMALLEST_NURSERY);
    }

    #[test]
    fn survivors_that_do_not_die_are_promoted_at_once_for_a_while() {
        let mut policy = policy(None);
        collect(&mut policy, 1, 100, Copied { total: 4 << 20, again: 2 << 20 });
        assert_eq!(policy.tenure_age(), 0);
        collect(&mut policy, EAGER_COLLECTIONS as usize, 100, Copied { total: 2 << 20, again: 0 });
        assert_eq!(policy.tenure_age(), OLDEST);
    }

    #[test]
    fn a_nearly_full_heap_keeps_room_for_young_collections() {
        let mut policy = policy(None);
        policy.after_full(policy.maximum - 12);
        assert_eq!(policy.eden(policy.old_limit), 2);
    }
}
