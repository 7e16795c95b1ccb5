//! One `for` loop: runs its remaining iterations, and says how soon it wants to be offered again.

use std::sync::Arc;

use cortado_api::{Host, Interest, LoopSite, MethodRef, Refusal};
use cortado_graph::kernel::{Kernel, Launch, LoopKernel};

use crate::Shared;
use crate::site::{Site, Subject};

/// Each miss in a row multiplies the turns until the next offer by this.
const BACK_OFF: u32 = 6;
/// After so many misses in a row, optimised code gets the loop back.
const MISSES_TO_LEAVE: u32 = 3;
/// Each change costs a compilation, so a loop that has been given back so often is not taken again.
const MAX_RETURNS: u32 = 3;
/// Runs with fewer operations than this are offloaded only on demand, and only the first few of them.
const SMALL_RUN: f64 = 2_000.0;
const MAX_SMALL_RUNS: u32 = 16;

struct Header {
    method: MethodRef,
    bci: u32,
}

impl Subject for Header {
    type Built = LoopKernel;
    const IS_PARALLEL: bool = false;

    fn build(&self, host: &dyn Host) -> Result<LoopKernel, Refusal> {
        LoopKernel::build(host.view(), host, self.method, self.bci, &host.values())
    }

    fn kernel(built: &LoopKernel) -> &Kernel {
        &built.kernel
    }

    fn plan(&self, built: &LoopKernel, host: &dyn Host) -> Result<Launch, Refusal> {
        built.plan(host, &host.values())
    }
}

pub struct Loop {
    shared: Arc<Shared>,
    site: Site<LoopKernel>,
    misses: u32,
    small_runs: u32,
    returns: u32,
    is_offloaded: bool,
}

impl Loop {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self { shared, site: Site::default(), misses: 0, small_runs: 0, returns: 0, is_offloaded: false }
    }
}

impl LoopSite for Loop {
    fn reached(&mut self, host: &mut dyn Host, method: MethodRef, header: u32) -> Interest {
        match self.site.attempt(&self.shared, host, &Header { method, bci: header }) {
            Ok(run) => {
                let mut locals = host.values();
                run.built.finish(run.launch.count, &run.outcome, &mut locals);
                host.set_locals(&locals);
                let is_small = run.launch.count as f64 * run.launch.work < SMALL_RUN;
                self.small_runs += u32::from(is_small);
                self.misses = if is_small && self.small_runs > MAX_SMALL_RUNS { self.misses + 1 } else { 0 };
            }
            Err(refusal) if refusal.is_temporary => self.misses += 1,
            Err(_) => self.misses = u32::MAX,
        }
        let was_offloaded = self.is_offloaded;
        self.is_offloaded = match self.misses {
            0 => self.returns < MAX_RETURNS,
            misses => was_offloaded && misses <= MISSES_TO_LEAVE,
        };
        self.returns += u32::from(was_offloaded && !self.is_offloaded);
        let after = BACK_OFF.checked_pow(self.misses);
        if after.is_none() {
            self.site.discard(host);
        }
        Interest { after, is_offloaded: self.is_offloaded }
    }
}
