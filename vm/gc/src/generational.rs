//! The default collector: where objects are allocated, and which collection is run.

use std::io;
use std::ops::Range;
use std::time::{Duration, Instant};

use cortado_api::{
    Barrier, Cause, Collection, Collector, Constraints, Diagnostics, Gang, HeapOptions, HeapUsage, Mutators, Placement,
    Topic,
};
use cortado_heap::layout::ALIGNMENT;
use cortado_heap::{MarkBits, ObjRef, REGION_BYTES, Region, RegionKind, RegionMap, reserve_heap};
use parking_lot::Mutex;

use crate::accelerator::{Acceleration, Accelerator, StoppedHeap};
use crate::fixed::Gaps;
use crate::policy::{FullReport, Policy, YoungReport};
use crate::space::{Claim, LARGEST_MOVABLE, Space};
use crate::tables::Tables;
use crate::{LARGEST_BUFFER, buffer_length, full, promote, verify, young};

/// Each collecting thread leaves regions partly filled, so a small heap gets few threads.
const REGIONS_PER_THREAD: usize = 32;
const MOST_THREADS: usize = 32;

/// A copying nursery in front of an old space that is marked, and compacted where it is sparse.
pub struct Generational {
    heap: Mutex<Heap>,
    gang: Gang,
    regions: RegionMap,
    card_table: u32,
    verifies: bool,
    diagnostics: Diagnostics,
}

/// Counts are of regions.
struct Heap {
    space: Space,
    policy: Policy,
    acceleration: Option<Acceleration>,
    gaps: Gaps,
    /// What is left of the region from which buffers are cut.
    eden: Claim,
    /// Taken for small objects since the last collection.
    eden_regions: usize,
    /// Taken for large objects since the last collection.
    large_regions: usize,
    /// How large either of those may grow.
    allowance: usize,
    survivor_regions: usize,
    survivor_bytes: usize,
    /// The bytes of old regions that the last full collection found to hold nothing live.
    slack_bytes: usize,
    /// How much of the heap the last full collection left free, in bytes.
    free_bytes: usize,
    resumed: Instant,
}

/// What a collection leaves to be done once the heap is unlocked.
struct Aftermath {
    collection: Collection,
    to_enqueue: Vec<ObjRef>,
    details: String,
}

impl Generational {
    /// Reserves the process's heap.
    pub fn new(options: HeapOptions, diagnostics: Diagnostics) -> io::Result<Self> {
        Self::with_accelerator(options, diagnostics, None)
    }

    /// Like [`Self::new`], for a collector that offers its whole-heap traces to `accelerator`.
    pub fn with_accelerator(
        options: HeapOptions,
        diagnostics: Diagnostics,
        accelerator: Option<Box<dyn Accelerator>>,
    ) -> io::Result<Self> {
        let policy = Policy::new(&options);
        let threads = (policy.maximum / REGIONS_PER_THREAD).clamp(1, MOST_THREADS);
        // Spare addresses cost nothing. They give copies room, and large arrays a place in a fragmented heap.
        let spare = young::copy_reserve(policy.maximum / 2, threads);
        let reserved = reserve_heap(policy.maximum.saturating_mul(REGION_BYTES), spare.saturating_mul(REGION_BYTES))?;
        let tables = Tables::reserve(reserved.len(), accelerator.is_some())?;
        let control_marks =
            (options.verify && accelerator.is_some()).then(|| MarkBits::reserve(reserved.len())).transpose()?;
        let heap = Heap {
            space: Space::new(tables, reserved.len() / REGION_BYTES),
            acceleration: accelerator.map(|accelerator| Acceleration { accelerator, control_marks }),
            gaps: Gaps::default(),
            eden: Claim { range: 0..0, zeroed: true },
            eden_regions: 0,
            large_regions: 0,
            allowance: policy.eden(0),
            survivor_regions: 0,
            survivor_bytes: 0,
            slack_bytes: 0,
            free_bytes: options.maximum,
            resumed: Instant::now(),
            policy,
        };
        let (regions, card_table, verifies) = (tables.regions, tables.cards.base(), options.verify);
        Ok(Self {
            heap: Mutex::new(heap),
            gang: Gang::new("Cortado gc", threads),
            regions,
            card_table,
            verifies,
            diagnostics,
        })
    }

    fn verify(&self, when: &str, mutators: &mut dyn Mutators) {
        if self.verifies
            && let Err(fault) = verify::verify(&self.heap.lock().space, mutators)
        {
            panic!("the heap is damaged {when} a collection: {fault}");
        }
    }
}

// SAFETY: `Space` hands each part of the heap out once between collections, and it is zeroed on the way. The
// collections keep what is reachable and update every reference to what they move.
unsafe impl Collector for Generational {
    fn constraints(&self) -> Constraints {
        Constraints { barrier: Barrier::Card { table: self.card_table }, largest_buffered: LARGEST_BUFFER }
    }

    fn allocate_buffer(&self, at_least: usize, preferred: usize) -> Option<Range<usize>> {
        let claim = self.heap.lock().take_young(at_least, buffer_length(at_least, preferred), false)?;
        Some(claim.into_zeroed())
    }

    fn allocate(&self, bytes: usize, placement: Placement, after: Option<Cause>) -> Option<usize> {
        let (bytes, insist) = (bytes.checked_next_multiple_of(ALIGNMENT)?, after.is_some());
        let mut heap = self.heap.lock();
        let claim = match placement {
            Placement::Anywhere if bytes > LARGEST_MOVABLE => heap.take_large(bytes, insist),
            Placement::Anywhere => heap.take_young(bytes, bytes, insist),
            Placement::Fixed => heap.take_fixed(bytes, insist),
        };
        drop(heap);
        Some(claim?.into_zeroed().start)
    }

    fn collect(&self, cause: Cause, mutators: &mut dyn Mutators) -> Collection {
        let (started, before) = (Instant::now(), self.usage().used);
        self.verify("before", mutators);
        let Aftermath { collection, to_enqueue, details } = self.heap.lock().collect(cause, &self.gang, mutators);
        if !to_enqueue.is_empty() {
            mutators.enqueue(&to_enqueue);
        }
        self.verify("after", mutators);
        self.diagnostics.explain(Topic::Gc, || {
            let (after, nursery) = (self.usage(), self.heap.lock().allowance * REGION_BYTES);
            format!(
                "{} ({cause:?}): {} -> {} of {} in {:.2?}, {details}, next after {}",
                if collection.whole_heap { "full" } else { "young" },
                megabytes(before),
                megabytes(after.used),
                megabytes(after.committed),
                started.elapsed(),
                megabytes(nursery),
            )
        });
        collection
    }

    fn is_young(&self, object: ObjRef) -> bool {
        self.regions.kind_at(object.address()).is_young()
    }

    fn usage(&self) -> HeapUsage {
        let heap = self.heap.lock();
        let maximum = heap.policy.maximum * REGION_BYTES;
        let unfilled = heap.eden.range.len() + heap.survivor_regions * REGION_BYTES - heap.survivor_bytes;
        let used = (heap.space.used() * REGION_BYTES - unfilled - heap.slack_bytes).min(maximum);
        let planned = heap.space.used() + heap.allowance.saturating_sub(heap.eden_regions);
        HeapUsage { used, committed: (planned * REGION_BYTES).min(maximum), maximum }
    }
}

/// The processor time that this thread has used.
fn thread_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable. If the call fails it stays zero.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn megabytes(bytes: usize) -> String {
    format!("{:.1} MB", bytes as f64 / f64::from(1 << 20))
}

/// Allocation. To `insist` is to go past the point at which a collection is due, up to the heap's maximum.
impl Heap {
    fn claim(&mut self, kind: RegionKind, bytes: usize) -> Option<Claim> {
        if self.space.used() + bytes.div_ceil(REGION_BYTES) > self.policy.maximum {
            return None;
        }
        self.space.claim(kind, bytes)
    }

    fn take_young(&mut self, at_least: usize, at_most: usize, insist: bool) -> Option<Claim> {
        if self.eden.range.len() < at_least.max(1) {
            if self.eden_regions >= self.allowance && !insist {
                return None;
            }
            self.eden = self.claim(RegionKind::Young, REGION_BYTES)?;
            self.eden_regions += 1;
        }
        let start = self.eden.range.start;
        let end = self.eden.range.end.min(start + at_most);
        self.eden.range.start = end;
        self.space.fill_to(Region::containing(start), end);
        Some(Claim { range: start..end, zeroed: self.eden.zeroed })
    }

    fn take_large(&mut self, bytes: usize, insist: bool) -> Option<Claim> {
        if self.large_regions >= self.allowance && !insist {
            return None;
        }
        let claim = self.claim(RegionKind::YoungLarge, bytes)?;
        self.large_regions += bytes.div_ceil(REGION_BYTES);
        Some(claim)
    }

    fn take_fixed(&mut self, bytes: usize, insist: bool) -> Option<Claim> {
        let range = match self.gaps.take(bytes) {
            Some(range) => range,
            None if self.old_space_is_full() && !insist => return None,
            None if bytes > LARGEST_MOVABLE => self.claim(RegionKind::Large, bytes)?.range,
            None => {
                let region = self.claim(RegionKind::Fixed, REGION_BYTES)?.range;
                self.gaps.add(region);
                self.gaps.take(bytes)?
            }
        };
        self.space.tables.marks.mark(range.start);
        // An accelerator must not hear of the object before it has its header, so the news waits in the cards.
        self.space.tables.cards.dirty_all(range.clone());
        Some(Claim { range, zeroed: false })
    }

    fn old_space_is_full(&self) -> bool {
        self.old_regions() > self.policy.old_limit
    }

    fn old_regions(&self) -> usize {
        self.space.used() - self.eden_regions - self.large_regions - self.survivor_regions
    }
}

/// Collection.
impl Heap {
    fn collect(&mut self, cause: Cause, gang: &Gang, mutators: &mut dyn Mutators) -> Aftermath {
        if let Some(acceleration) = &mut self.acceleration {
            acceleration.accelerator.pause();
        }
        let can_copy =
            self.space.spare() >= young::copy_reserve(self.eden_regions + self.survivor_regions, gang.size());
        let (running, started) = (self.resumed.elapsed(), thread_time());
        let is_mostly_small_objects = self.eden_regions >= self.allowance.max(4 * self.large_regions);
        let skips_copying = self.policy.expects_survivors() && is_mostly_small_objects;
        let aftermath = if cause != Cause::Allocation || !can_copy || self.old_space_is_full() {
            let old = self.old_regions();
            // Copying the few young survivors out usually saves a compaction, which has to visit the whole heap.
            if can_copy && !skips_copying {
                young::collect(&mut self.space, gang, mutators, young::Plan::PromoteAll);
            }
            let aftermath = self.collect_all(cause, gang, mutators);
            let (pause, live) = (thread_time() - started, self.space.used());
            self.policy.after_full(&FullReport { pause, running, old, live });
            aftermath
        } else if skips_copying {
            self.promote_unseen(running)
        } else {
            self.collect_young(gang, mutators, running)
        };

        (self.eden.range, self.eden_regions, self.large_regions) = (0..0, 0, 0);
        // Each region of eden takes one, and adds two to the reserve.
        let copyable = self.space.spare().saturating_sub(young::copy_reserve(self.survivor_regions, gang.size())) / 3;
        self.allowance = self.policy.eden(self.space.used()).min(copyable.max(1));
        if aftermath.collection.whole_heap {
            // Touching memory anew is slow, so twice as much is kept as the next cycle should need.
            self.space.release_beyond(2 * (self.policy.old_limit - self.space.used() + self.allowance));
        }
        if let Some(acceleration) = &mut self.acceleration {
            acceleration.accelerator.resume(StoppedHeap(&self.space));
        }
        self.resumed = Instant::now();
        aftermath
    }

    fn promote_unseen(&mut self, running: Duration) -> Aftermath {
        promote::everything(&mut self.space);
        self.policy.after_unseen(self.eden_regions, running);
        (self.survivor_regions, self.survivor_bytes) = (0, 0);
        Aftermath { collection: Collection::default(), to_enqueue: Vec::new(), details: "promoted all in place".into() }
    }

    fn collect_young(&mut self, gang: &Gang, mutators: &mut dyn Mutators, running: Duration) -> Aftermath {
        let started = thread_time();
        let plan = young::Plan::Age {
            tenure_age: self.policy.tenure_age(),
            survivor_regions: self.policy.survivor_regions(self.allowance),
            free_bytes: self.free_bytes,
        };
        let young::Outcome { copied, to_enqueue } = young::collect(&mut self.space, gang, mutators, plan);
        self.policy.after_young(&YoungReport {
            pause: thread_time() - started,
            running,
            allocated: self.eden_regions.max(self.large_regions),
            used: self.space.used(),
            threads: gang.size(),
            aged_bytes: self.survivor_bytes,
            copied,
        });
        let survivors = self.space.regions_of(RegionKind::Young).map(|region| self.space.filled(region).len());
        (self.survivor_regions, self.survivor_bytes) = survivors.fold((0, 0), |(n, sum), bytes| (n + 1, sum + bytes));
        let details =
            format!("copied {}, promoted {}", megabytes(copied.total), megabytes(copied.total - self.survivor_bytes));
        Aftermath { collection: Collection::default(), to_enqueue, details }
    }

    fn collect_all(&mut self, cause: Cause, gang: &Gang, mutators: &mut dyn Mutators) -> Aftermath {
        let maximum = self.policy.maximum;
        let plan = full::Plan { maximum, free_bytes: self.free_bytes, last_resort: cause == Cause::LastResort };
        let outcome = full::collect(&mut self.space, gang, mutators, self.acceleration.as_mut(), plan);
        let full::Traced { census, accelerated_objects, took, account, to_enqueue } = outcome.traced;
        self.gaps = Gaps::find(&self.space);
        (self.survivor_regions, self.survivor_bytes) = (0, 0);
        self.slack_bytes = self.space.used() * REGION_BYTES - census.live_bytes.iter().sum::<usize>();
        self.free_bytes = maximum.saturating_sub(self.space.used()) * REGION_BYTES;
        let details = format!(
            "marked {} objects in {took:.2?}{}, compacted {} in {:.2?}",
            census.objects,
            account.map(|account| format!(" ({account})")).unwrap_or_default(),
            megabytes(outcome.compacted_regions * REGION_BYTES),
            outcome.compaction_took,
        );
        let collection =
            Collection { whole_heap: true, marked_objects: census.objects, gpu_marked_objects: accelerated_objects };
        Aftermath { collection, to_enqueue, details }
    }
}
