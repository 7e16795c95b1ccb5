//! Whether a trace is expected to be quicker on the device. It starts from assumptions, and learns from every trace.

use std::time::Duration;

/// A smaller heap is marked on the CPU in a few milliseconds, and is not worth a mirror.
const SMALLEST_HEAP: usize = 256 << 20;
/// Launches, allocations and waits.
const FIXED_SECONDS: f64 = 2e-3;
/// The device is chosen only for a clear gain, since its figures are the less certain.
const MARGIN: f64 = 0.8;
/// A shorter upload is mostly overhead, and says little about the link.
const MEASURABLE_UPLOAD: usize = 16 << 20;

/// Seconds for each byte.
pub struct CostModel {
    cpu: f64,
    /// All of a trace but bringing the mirror up to date.
    device: f64,
    upload: f64,
}

impl Default for CostModel {
    fn default() -> Self {
        Self { cpu: 0.03e-9, device: 0.02e-9, upload: 0.2e-9 }
    }
}

impl CostModel {
    /// Why a heap of `used` bytes, `stale` of which the mirror lacks, should be marked on the CPU.
    pub fn objection(&self, used: usize, stale: usize) -> Option<String> {
        if used < SMALLEST_HEAP {
            return Some(format!("the heap is smaller than {} MB", SMALLEST_HEAP >> 20));
        }
        let (cpu, device) =
            (self.cpu * used as f64, FIXED_SECONDS + self.device * used as f64 + self.upload * stale as f64);
        (device > MARGIN * cpu)
            .then(|| format!("expected {:.0} ms against {:.0} ms on the device", cpu * 1e3, device * 1e3))
    }

    pub fn learn_cpu(&mut self, used: usize, took: Duration) {
        self.cpu = rate(took, used);
    }

    /// `took` includes the time to `refresh` the `stale` bytes.
    pub fn learn_device(&mut self, used: usize, took: Duration, stale: usize, refresh: Duration) {
        self.device = rate(took.saturating_sub(refresh), used);
        if stale >= MEASURABLE_UPLOAD {
            self.upload = rate(refresh, stale);
        }
    }
}

fn rate(took: Duration, bytes: usize) -> f64 {
    took.as_secs_f64() / bytes.max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAP: usize = 2 << 30;

    fn after_cpu_trace(milliseconds: u64) -> CostModel {
        let mut model = CostModel::default();
        model.learn_cpu(HEAP, Duration::from_millis(milliseconds));
        model
    }

    #[test]
    fn only_a_large_heap_that_the_cpu_is_slow_on_goes_to_the_device() {
        assert_eq!(after_cpu_trace(200).objection(HEAP, 0), None);
        assert!(after_cpu_trace(200).objection(100 << 20, 0).is_some());
        assert!(after_cpu_trace(20).objection(HEAP, 0).is_some());
    }

    #[test]
    fn a_stale_mirror_can_cost_more_than_it_saves() {
        assert_eq!(after_cpu_trace(200).objection(HEAP, HEAP / 10), None);
        assert!(after_cpu_trace(200).objection(HEAP, HEAP).is_some());
    }

    #[test]
    fn a_device_that_proved_slower_is_not_chosen_again() {
        let mut model = after_cpu_trace(200);
        model.learn_device(HEAP, Duration::from_millis(250), 0, Duration::ZERO);
        assert_eq!(model.objection(HEAP, 0).unwrap(), "expected 200 ms against 252 ms on the device");
    }
}
