//! How large the generations may grow, and how long survivors stay young. Sizes are in regions.

use std::time::Duration;

use cortado_api::HeapOptions;
use cortado_heap::REGION_BYTES;

use crate::evacuate::{Copied, OLDEST};

const MEGABYTE: usize = (1 << 20) / REGION_BYTES;
/// Fits in the last-level cache of most processors.
const SMALLEST_NURSERY: usize = 8 * MEGABYTE;
const LARGEST_NURSERY: usize = 1024 * MEGABYTE;
/// However little is live, the nursery may grow this large for each core that can fill it.
const NURSERY_PER_THREAD: usize = 16 * MEGABYTE;
/// However little is live, the old space may grow this much between full collections if they would be frequent.
const SMALL_HEAP_GROWTH: usize = 32 * MEGABYTE;
/// The share of the time that young collections may take before the smallest nursery doubles. It rises with the square
/// root of the size, because each doubling costs more memory.
const YOUNG_OVERHEAD: f64 = 0.01;
/// What touching a region for the first time may cost, as in a virtual machine. The nursery grows only once its
/// collections have cost as much as that would, so a short run never pays for it.
const FIRST_TOUCH: Duration = Duration::from_micros(1000);
/// The share of the time that full collections may take for the sake of a smaller heap.
const FULL_OVERHEAD: f64 = 0.02;
/// After ageing has proved useless, this many collections promote every survivor before it is tried again.
const EAGER_COLLECTIONS: u32 = 8;

pub struct Policy {
    pub maximum: usize,
    initial: usize,
    /// How much is allocated between young collections, where the heap has room.
    nursery: usize,
    nursery_is_fixed: bool,
    /// How large the nursery may grow whatever is live.
    modest_nursery: usize,
    /// What the last full collection left.
    live: usize,
    /// Whether it found that most of what had been promoted was dead.
    promoted_objects_die: bool,
    /// How long the program has run since then.
    running: Duration,
    /// The next collection is a full one once the old space is larger.
    pub old_limit: usize,
    /// The share of the time that the last young collection took.
    overhead: f64,
    /// What young collections have cost while they took too much of the time, since the nursery's size changed.
    excess: Duration,
    eager_collections_left: u32,
    phase: Phase,
}

/// While a program builds data that it keeps, copying finds no garbage. So once a whole nursery has mostly survived,
/// stretches of allocation are promoted unseen, each followed by a small sample that is collected as usual.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Phase {
    Copying,
    /// After `left` regions, a whole nursery is collected again: a sample misses what lives a little longer than it.
    Unseen {
        left: usize,
    },
    Sampling {
        left: usize,
    },
}

/// How a young collection went.
pub struct YoungReport {
    /// The processor time of the thread that collected. Unlike the clock's, it does not depend on the machine's load.
    pub pause: Duration,
    /// The time since the previous collection ended.
    pub running: Duration,
    /// The regions allocated in that time.
    pub allocated: usize,
    /// The regions in use afterwards.
    pub used: usize,
    /// How many threads can run at once.
    pub threads: usize,
    /// The bytes that had survived the previous collection and were still young.
    pub aged_bytes: usize,
    pub copied: Copied,
}

/// How a full collection went. The times are as for a young one.
pub struct FullReport {
    pub pause: Duration,
    pub running: Duration,
    /// The size of the old space before and after.
    pub old: usize,
    pub live: usize,
}

fn share(pause: Duration, running: Duration) -> f64 {
    pause.as_secs_f64() / (pause + running).as_secs_f64().max(f64::MIN_POSITIVE)
}

impl Policy {
    pub fn new(options: &HeapOptions) -> Self {
        let regions = |bytes: usize| bytes.div_ceil(REGION_BYTES).max(1);
        let mut policy = Self {
            maximum: regions(options.maximum),
            initial: options.initial.map_or(0, regions),
            nursery: 0,
            nursery_is_fixed: options.nursery.is_some(),
            modest_nursery: 2 * NURSERY_PER_THREAD,
            live: 0,
            promoted_objects_die: false,
            running: Duration::ZERO,
            old_limit: 0,
            overhead: 0.0,
            excess: Duration::ZERO,
            eager_collections_left: 0,
            phase: Phase::Copying,
        };
        policy.nursery = options.nursery.map_or(policy.smallest_nursery(), regions);
        policy.allow_growth(SMALL_HEAP_GROWTH);
        policy
    }

    fn smallest_nursery(&self) -> usize {
        (self.initial / 4).clamp(SMALLEST_NURSERY, LARGEST_NURSERY)
    }

    /// How much may be allocated before the next collection. As much again is left for the survivors.
    pub fn eden(&self, used: usize) -> usize {
        let stretch = self.nursery.min(SMALLEST_NURSERY.max(used / 16));
        let wanted = match self.phase {
            Phase::Copying => self.nursery,
            Phase::Unseen { .. } => stretch,
            Phase::Sampling { .. } => stretch.div_ceil(8),
        };
        wanted.min(self.maximum.saturating_sub(used).div_ceil(2))
    }

    pub fn survivor_regions(&self, eden: usize) -> usize {
        eden.div_ceil(4)
    }

    pub fn tenure_age(&self) -> u64 {
        if self.eager_collections_left > 0 { 0 } else { OLDEST }
    }

    /// Whether what is young now should be promoted where it is.
    pub fn expects_survivors(&self) -> bool {
        matches!(self.phase, Phase::Unseen { .. })
    }

    pub fn after_unseen(&mut self, allocated: usize, running: Duration) {
        self.running += running;
        self.phase = match self.phase {
            Phase::Unseen { left } if left > allocated => Phase::Sampling { left: left - allocated },
            _ => Phase::Copying,
        };
    }

    pub fn after_young(&mut self, report: &YoungReport) {
        self.running += report.running;
        self.modest_nursery = self.modest_nursery.max(report.threads * NURSERY_PER_THREAD);
        self.eager_collections_left = self.eager_collections_left.saturating_sub(1);
        let Copied { total, again } = report.copied;
        if again > REGION_BYTES && again > total / 8 && again > report.aged_bytes / 4 * 3 {
            self.eager_collections_left = EAGER_COLLECTIONS;
        }

        let survived = (total - again) as f64 / (report.allocated.max(1) * REGION_BYTES) as f64;
        // A collection that came early says little.
        let is_whole = report.allocated >= self.nursery / 2;
        // A little more garbage matters less to an old space that has to be compacted anyway.
        let most = if self.promoted_objects_die { 0.7 } else { 0.9 };
        self.phase = match self.phase {
            _ if survived < most => Phase::Copying,
            Phase::Unseen { left } | Phase::Sampling { left } => Phase::Unseen { left },
            Phase::Copying if is_whole => Phase::Unseen { left: SMALL_HEAP_GROWTH.max(report.used / 2) },
            Phase::Copying => Phase::Copying,
        };
        // If the program is building data that it will keep, a larger nursery would only take more memory.
        if is_whole && survived <= 0.5 {
            self.follow_overhead(report);
        }
    }

    fn follow_overhead(&mut self, report: &YoungReport) {
        let share = share(report.pause, report.running);
        let tolerated = YOUNG_OVERHEAD * (self.nursery as f64 / SMALLEST_NURSERY as f64).sqrt();
        // One collection may be slow for touching fresh memory, so it takes two to change the size.
        let previous = std::mem::replace(&mut self.overhead, share);
        if share.min(previous) > tolerated {
            self.excess += (report.pause + report.running).mul_f64(share.min(previous));
            if self.excess > FIRST_TOUCH * self.nursery as u32 {
                self.grow_nursery(self.live);
            }
        } else if share.max(previous) < tolerated / 4.0 && !self.nursery_is_fixed {
            self.nursery = (self.nursery - self.nursery / 8).max(self.smallest_nursery());
            self.excess = Duration::ZERO;
        }
    }

    /// Doubles the nursery, but beyond a modest size only up to `limit`.
    fn grow_nursery(&mut self, limit: usize) {
        if !self.nursery_is_fixed {
            let limit = limit.max(self.modest_nursery).min(LARGEST_NURSERY).min(self.maximum / 3);
            self.nursery = (2 * self.nursery).min(limit).max(self.nursery);
            (self.overhead, self.excess) = (0.0, Duration::ZERO);
        }
    }

    pub fn after_full(&mut self, report: &FullReport) {
        let share = share(report.pause, std::mem::take(&mut self.running) + report.running);
        let promoted = report.old.saturating_sub(self.live);
        self.promoted_objects_die = report.old > self.old_limit && report.live < self.live + promoted / 2;
        if self.promoted_objects_die && share > FULL_OVERHEAD {
            self.grow_nursery(report.live / 2);
        }
        self.live = report.live;
        let most = self.live.max(SMALL_HEAP_GROWTH);
        self.allow_growth(((promoted as f64 * share / FULL_OVERHEAD) as usize).clamp(most / 3, most));
    }

    /// A third of what is free is left to the nursery.
    fn allow_growth(&mut self, regions: usize) {
        let growth = regions.max(self.initial.saturating_sub(self.live));
        self.old_limit = self.live + growth.min(self.maximum.saturating_sub(self.live) * 2 / 3);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RUNNING: Duration = Duration::from_millis(10);

    fn policy(nursery: Option<usize>) -> Policy {
        Policy::new(&HeapOptions { maximum: 3 << 30, initial: None, nursery, verify: false })
    }

    fn collect(policy: &mut Policy, times: usize, pause_micros: u64, copied: Copied) {
        for _ in 0..times {
            let (pause, allocated, aged_bytes) = (Duration::from_micros(pause_micros), policy.eden(0), copied.again);
            policy.after_young(&YoungReport {
                pause,
                running: RUNNING,
                allocated,
                used: 0,
                threads: 2,
                aged_bytes,
                copied,
            });
        }
    }

    fn overflow(policy: &mut Policy, pause_micros: u64, live: usize) {
        let (pause, old) = (Duration::from_micros(pause_micros), live.max(policy.old_limit + 1));
        policy.after_full(&FullReport { pause, running: RUNNING, old, live });
    }

    fn fresh(megabytes: usize) -> Copied {
        Copied { total: megabytes << 20, again: 0 }
    }

    #[test]
    fn the_nursery_follows_the_cost_of_collections_unless_it_is_fixed() {
        let (mut free, mut fixed) = (policy(None), policy(Some(20 << 20)));
        collect(&mut free, 3, 5000, fresh(1));
        assert_eq!(free.eden(0), SMALLEST_NURSERY);
        collect(&mut free, 20, 5000, fresh(1));
        collect(&mut fixed, 20, 5000, fresh(1));
        assert_eq!((free.eden(0), fixed.eden(0)), (32 * MEGABYTE, 20 * MEGABYTE));
        overflow(&mut free, 5000, 100 * MEGABYTE);
        collect(&mut free, 120, 5000, fresh(1));
        assert_eq!(free.eden(0), 100 * MEGABYTE);
        collect(&mut free, 200, 1, Copied::default());
        assert_eq!(free.eden(0), SMALLEST_NURSERY);
    }

    #[test]
    fn the_nursery_grows_for_survivors_only_once_they_turn_out_to_die_and_to_cost() {
        let mut policy = policy(None);
        collect(&mut policy, 5, 5000, fresh(5));
        overflow(&mut policy, 5000, 32 * MEGABYTE);
        overflow(&mut policy, 1, 32 * MEGABYTE);
        assert_eq!(policy.eden(0), SMALLEST_NURSERY);
        (0..10).for_each(|_| overflow(&mut policy, 5000, 32 * MEGABYTE));
        assert_eq!(policy.eden(0), 32 * MEGABYTE);
    }

    #[test]
    fn the_old_space_grows_less_where_full_collections_are_cheap() {
        let mut policy = policy(None);
        for (pause_micros, limit) in [(5000, 600), (1, 400), (5000, 600)] {
            overflow(&mut policy, pause_micros, 300 * MEGABYTE);
            assert_eq!(policy.old_limit, limit * MEGABYTE);
        }
    }

    #[test]
    fn promoting_unseen_ends_with_a_sample_that_dies_or_when_its_credit_is_spent() {
        let mut policy = policy(None);
        for (sample, stretches) in [(fresh(0), 1), (fresh(1), 4)] {
            collect(&mut policy, 1, 100, fresh(8));
            for _ in 0..stretches {
                assert!(policy.expects_survivors());
                policy.after_unseen(policy.eden(0), RUNNING);
                collect(&mut policy, 1, 100, sample);
            }
            assert_eq!(policy.phase, Phase::Copying);
        }
    }

    #[test]
    fn survivors_that_do_not_die_are_promoted_at_once_for_a_while() {
        let mut policy = policy(None);
        collect(&mut policy, 1, 100, Copied { total: 4 << 20, again: 2 << 20 });
        assert_eq!(policy.tenure_age(), 0);
        collect(&mut policy, EAGER_COLLECTIONS as usize, 100, fresh(2));
        assert_eq!(policy.tenure_age(), OLDEST);
    }

    #[test]
    fn a_nearly_full_heap_keeps_room_for_young_collections() {
        let mut policy = policy(None);
        let live = policy.maximum - 12;
        overflow(&mut policy, 5000, live);
        assert_eq!(policy.eden(policy.old_limit), 2);
    }
}
