//! An allocator for a fixed range of low memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use cortado_api::HeapUsage;
use parking_lot::Mutex;

pub(crate) struct Arena {
    pub range: Range<usize>,
    granule: usize,
    free: Mutex<FreeRanges>,
}

#[derive(Default)]
struct FreeRanges {
    /// Start to size. No two touch.
    by_start: BTreeMap<usize, usize>,
    by_size: BTreeSet<(usize, usize)>,
    /// The end of what has ever been handed out.
    high_water: usize,
}

impl FreeRanges {
    fn insert(&mut self, start: usize, size: usize) {
        if size > 0 {
            self.by_start.insert(start, size);
            self.by_size.insert((size, start));
        }
    }

    fn remove(&mut self, start: usize) -> usize {
        self.by_start.remove(&start).inspect(|&size| _ = self.by_size.remove(&(size, start))).unwrap_or(0)
    }
}

impl Arena {
    /// Hands out `size` bytes from `start` on, in multiples of `granule`.
    pub fn new(start: usize, size: usize, granule: usize) -> Self {
        let mut free = FreeRanges::default();
        free.insert(start, size);
        Self { range: start..start + size, granule, free: Mutex::new(free) }
    }

    /// The address of the best fit. The memory may have been used before.
    pub fn allocate(&self, bytes: usize) -> Option<usize> {
        let bytes = bytes.next_multiple_of(self.granule);
        let mut free = self.free.lock();
        let &(size, start) = free.by_size.range((bytes, 0)..).next()?;
        free.remove(start);
        free.insert(start + bytes, size - bytes);
        free.high_water = free.high_water.max(start + bytes);
        Some(start)
    }

    pub fn usage(&self) -> HeapUsage {
        let (free, maximum) = (self.free.lock(), self.range.len());
        let used = maximum - free.by_start.values().sum::<usize>();
        HeapUsage { used, committed: free.high_water.saturating_sub(self.range.start), maximum }
    }

    pub fn release(&self, mut start: usize, bytes: usize) {
        let mut free = self.free.lock();
        let mut end = start + bytes.next_multiple_of(self.granule);
        end += free.remove(end);
        if let Some((&before, _)) = free.by_start.range(..start).next_back().filter(|(at, size)| *at + *size == start) {
            free.remove(before);
            start = before;
        }
        free.insert(start, end - start);
    }
}

#[cfg(test)]
mod tests {
    use super::Arena;

    #[test]
    fn released_neighbours_merge_in_any_order() {
        for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
            let arena = Arena::new(1024, 48, 16);
            let blocks = [9, 16, 1].map(|bytes| (arena.allocate(bytes).unwrap(), bytes));
            assert_eq!(blocks.map(|block| block.0), [1024, 1040, 1056]);
            assert_eq!(arena.allocate(1), None);
            order.into_iter().for_each(|index| arena.release(blocks[index].0, blocks[index].1));
            assert_eq!(arena.allocate(48), Some(1024));
        }
    }
}
