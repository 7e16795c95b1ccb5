//! The sizes of the heap and of stacks: what was asked for, checked and completed with defaults.

use std::fs;

use cortado_api::HeapOptions;
use cortado_heap::MAX_HEAP;

use crate::Error;
use crate::options::Sizes;

const MIN_HEAP: usize = 2 << 20;
const DEFAULT_RAM_PERCENTAGE: f64 = 25.0;
const DEFAULT_STACK: usize = 1 << 20;
const STACK_RANGE: std::ops::RangeInclusive<usize> = 144 << 10..=1 << 30;

/// Where a container states its memory limit, under cgroups version 2 and version 1.
const CONTAINER_LIMITS: [&str; 2] = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];

impl Sizes {
    pub(crate) fn heap(&self, verify: bool) -> Result<HeapOptions, Error> {
        let initial = self.initial_heap.filter(|&bytes| bytes != 0);
        let share = || {
            self.ram.unwrap_or_else(machine_memory) as f64 * self.ram_percentage.unwrap_or(DEFAULT_RAM_PERCENTAGE)
                / 100.0
        };
        let wanted = self.maximum_heap.unwrap_or_else(|| (share() as usize).min(MAX_HEAP).max(initial.unwrap_or(0)));
        if wanted < MIN_HEAP {
            return Err(Error::Size("Too small maximum heap"));
        }
        if initial > Some(wanted) {
            return Err(Error::Size("Initial heap size set to a larger value than the maximum heap size"));
        }
        if wanted > MAX_HEAP {
            eprintln!("cortado: references have 32 bits, so the heap is limited to {} GB", MAX_HEAP >> 30);
        }
        let maximum = wanted.min(MAX_HEAP);
        Ok(HeapOptions { maximum, initial: initial.map(|bytes| bytes.min(maximum)), nursery: self.nursery, verify })
    }

    pub(crate) fn stack(&self) -> Result<usize, Error> {
        match self.stack {
            None | Some(0) => Ok(DEFAULT_STACK),
            Some(bytes) if STACK_RANGE.contains(&bytes) => Ok(bytes),
            Some(_) => Err(Error::Size("Invalid thread stack size: specify at least 144k and at most 1g")),
        }
    }
}

/// The bytes of memory that this process may use.
fn machine_memory() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    let installed = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE) };
    let limits = CONTAINER_LIMITS.iter().filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok());
    limits.fold(installed as usize, usize::min)
}

/// Saves most of the page faults of loading classes. Huge pages for all of the allocator's memory would be wasted on
/// the pages that each thread claims and barely uses.
pub(crate) fn speed_up_first_allocations() {
    const BYTES: usize = 32 << 20;
    let probe = std::hint::black_box(Box::new(0_u8));
    let start = &raw const *probe as usize;
    cortado_heap::prefer_huge_pages(start..start + BYTES);
}
