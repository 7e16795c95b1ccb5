//! The counters behind `--stats`.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

macro_rules! stats {
    ($($field:ident $name:literal,)*) => {
        #[derive(Default)]
        pub struct Stats {
            $(pub $field: Counter,)*
            /// The `File.java:line` of each loop or stream whose results have come from the device.
            pub gpu_sites: Mutex<BTreeSet<String>>,
        }

        impl Stats {
            /// Each counter with its name, in which a dot is a level of nesting.
            pub fn named(&self) -> Vec<(&'static str, u64)> {
                vec![$(($name, self.$field.get()),)*]
            }
        }
    };
}

stats! {
    classes_loaded "classes.loaded",
    classes_unloaded "classes.unloaded",
    baseline "jit.baseline",
    baseline_bytes "jit.baseline_bytes",
    baseline_ns "jit.baseline_ns",
    o0 "jit.o0",
    o1 "jit.o1",
    o2 "jit.o2",
    optimised_bytes "jit.optimised_bytes",
    optimised_own_bytes "jit.optimised_own_bytes",
    optimised_ns "jit.optimised_ns",
    osr "jit.osr",
    deoptimisations "jit.deoptimizations",
    bailouts "jit.bailouts",
    samples "controller.samples",
    count_reports "controller.reports",
    foreground_waits "controller.waits",
    cached_classes "cache.classes",
    cached_foreruns "cache.foreruns",
    cached_objects "cache.objects",
    cached_verifications "cache.verifications",
    cached_lambdas "cache.lambdas",
    cached_profiles "cache.profiles",
    cached_methods "cache.methods",
    loops_on_cores "cores.loops",
    young_collections "gc.young",
    full_collections "gc.full",
    marked_objects "gc.marked_objects",
    gpu_marked_objects "gc.gpu_marked_objects",
    pause_ns "gc.pause_ns",
}
