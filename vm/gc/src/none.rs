//! The collector that never collects.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cortado_api::{
    Barrier, Cause, Collection, Collector, Constraints, Diagnostics, HeapOptions, HeapUsage, Mutators, Placement, Topic,
};
use cortado_heap::layout::ALIGNMENT;
use cortado_heap::{HEAP_START, reserve_heap};

use crate::{LARGEST_BUFFER, buffer_length};

/// Allocates by bumping until the heap is used up.
pub struct NoCollector {
    used: AtomicUsize,
    maximum: usize,
    diagnostics: Diagnostics,
}

impl NoCollector {
    /// Reserves the process's heap.
    pub fn new(options: HeapOptions, diagnostics: Diagnostics) -> io::Result<Self> {
        reserve_heap(options.maximum, 0)?;
        Ok(Self { used: AtomicUsize::new(0), maximum: options.maximum, diagnostics })
    }

    fn take(&self, bytes: usize) -> Option<Range<usize>> {
        let bump = |used: usize| used.checked_add(bytes).filter(|&end| end <= self.maximum);
        let start = HEAP_START + self.used.try_update(Relaxed, Relaxed, bump).ok()?;
        Some(start..start + bytes)
    }
}

// SAFETY: each part of the fresh mapping is handed out once, and nothing ever moves.
unsafe impl Collector for NoCollector {
    fn constraints(&self) -> Constraints {
        Constraints { barrier: Barrier::None, largest_buffered: LARGEST_BUFFER }
    }

    fn allocate_buffer(&self, at_least: usize, preferred: usize) -> Option<Range<usize>> {
        self.take(buffer_length(at_least, preferred)).or_else(|| self.take(buffer_length(at_least, 0)))
    }

    fn allocate(&self, bytes: usize, _: Placement, _: Option<Cause>) -> Option<usize> {
        Some(self.take(bytes.next_multiple_of(ALIGNMENT))?.start)
    }

    fn collect(&self, cause: Cause, _: &mut dyn Mutators) -> Collection {
        self.diagnostics.explain(Topic::Gc, || format!("none ({cause:?}): this collector frees nothing"));
        Collection::default()
    }

    fn usage(&self) -> HeapUsage {
        HeapUsage { used: self.used.load(Relaxed), committed: self.maximum, maximum: self.maximum }
    }
}
