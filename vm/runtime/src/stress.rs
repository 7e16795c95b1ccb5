//! Making rare events common, to test what has to survive them.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::{Mutator, gc, vm};

/// One more than the yield points that compiled code has passed under stress. Zero until that starts.
static YIELD_POINTS: AtomicU64 = AtomicU64::new(0);

impl Mutator {
    /// From now on, collects and deoptimises as often as the configuration asks.
    pub fn start_stress(&mut self) {
        gc::start_stress(self);
        YIELD_POINTS.store(vm().deopt_stress.is_some().into(), Relaxed);
        self.poll();
    }
}

pub(crate) fn stops_at_every_poll() -> bool {
    YIELD_POINTS.load(Relaxed) > 0
}

/// Now and then deoptimises the thread's frames. Their code stays in use, so that other sites get their turn.
pub(crate) fn at_yield_point(t: &Mutator) {
    let Some(interval) = vm().deopt_stress.filter(|_| stops_at_every_poll()) else { return };
    if YIELD_POINTS.fetch_add(1, Relaxed) % interval == 0 {
        t.frames().for_each(|frame| frame.deoptimise_on_return());
    }
}
