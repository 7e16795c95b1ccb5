//! One `for` loop: runs its next iterations, and says when it wants to be offered again.

use std::sync::Arc;
use std::time::Duration;

use cortado_api::{CLOSED_GATE, FIRST_GATE, Host, Interest, LoopSite, MethodRef, Refusal};
use cortado_graph::kernel::{Candidate, Kernel, LoopKernel};

use crate::probe::{Finding, Probe};
use crate::site::{Miss, Site, Subject};
use crate::{Mode, Shared};

/// Each miss in a row multiplies the turns until the next offer by this, or the length of a rest.
const BACK_OFF: u32 = 4;
/// After so many misses in a row a loop rests, and after the second number it is given up.
const MISSES_TO_REST: u32 = 3;
const MISSES_TO_GIVE_UP: u32 = 12;
const FIRST_REST: Duration = Duration::from_millis(10);
/// A loop that has been found short so often is given up.
const MAX_PROBES: u32 = 64;
/// An iteration may take this many times longer in baseline code than in a kernel.
const BASELINE_SLOWDOWN: u32 = 12;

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

    fn next_run(&self, built: &LoopKernel, host: &dyn Host) -> Result<(Vec<u64>, u64), Refusal> {
        built.next_run(host, &host.values())
    }
}

pub struct Loop {
    shared: Arc<Shared>,
    candidate: Candidate,
    site: Site<LoopKernel>,
    probe: Option<Probe>,
    short_probes: u32,
    is_long: bool,
    misses: u32,
    gate: u32,
    has_moved: bool,
}

impl Loop {
    pub fn new(shared: Arc<Shared>, candidate: Candidate) -> Self {
        let (site, is_long) = (Site::default(), shared.mode == Mode::Always);
        Self {
            shared,
            candidate,
            site,
            probe: None,
            short_probes: 0,
            is_long,
            misses: 0,
            gate: FIRST_GATE,
            has_moved: false,
        }
    }

    /// Has optimised code hand over the runs with at least so many turns, if it can tell.
    fn set_gate(&mut self, turns: u64) {
        let step = self.candidate.counter.map_or(1, |(_, step)| step.unsigned_abs().max(1));
        self.gate = turns.saturating_mul(step.into()).clamp(2, u64::from(CLOSED_GATE) - 1) as u32;
    }

    fn offer_after(&self, turns: u64) -> Interest {
        let is_blind = !self.candidate.has_plain_test && (self.misses >= MISSES_TO_REST || !self.is_long);
        let gate = if is_blind { CLOSED_GATE } else { self.gate };
        Interest::Offer { after: turns.try_into().unwrap_or(u32::MAX), gate, has_moved: self.has_moved }
    }

    /// Gives what to answer, unless the loop has been seen to make a long run.
    fn wait_for_long_run(&mut self, host: &dyn Host) -> Option<Interest> {
        let (local, step) = self.candidate.counter.filter(|_| !self.is_long)?;
        let counter = host.values()[usize::from(local)] as i32;
        match self.probe.as_mut().map_or(Finding::Undecided, |probe| probe.look(counter, step.into())) {
            Finding::Undecided => {
                Some(Interest::Watch { after: self.probe.get_or_insert_with(|| Probe::new(counter)).after })
            }
            Finding::Long { turn } => {
                self.site.least_iteration = turn / BASELINE_SLOWDOWN;
                None
            }
            Finding::Short { turns } => {
                self.shared.explain_refusal(host, "loop", "its runs are too short");
                (self.probe, self.short_probes) = (None, self.short_probes + 1);
                self.set_gate(8 * u64::from(turns));
                self.gate = self.gate.max(FIRST_GATE);
                Some(if self.short_probes < MAX_PROBES { self.offer_after(u64::MAX) } else { Interest::Never })
            }
        }
    }

    fn after_miss(&mut self, Miss { refusal, turns, least_turns }: Miss) -> Interest {
        self.misses += 1;
        self.set_gate(least_turns.unwrap_or(2));
        let is_sorted_out_by_gate = least_turns.is_some() && self.candidate.has_plain_test;
        if !refusal.is_temporary {
            Interest::Never
        } else if self.shared.mode == Mode::Always {
            self.offer_after(turns + u64::from(BACK_OFF.pow(self.misses.min(MISSES_TO_REST) - 1)))
        } else if self.misses < MISSES_TO_REST || is_sorted_out_by_gate {
            self.misses = self.misses.min(MISSES_TO_REST);
            self.offer_after(turns + u64::from(BACK_OFF.pow(3 * self.misses - 3)))
        } else if self.misses < MISSES_TO_GIVE_UP {
            self.site.model.forgive();
            Interest::Rest(FIRST_REST * BACK_OFF.pow(self.misses - MISSES_TO_REST))
        } else {
            Interest::Never
        }
    }
}

impl LoopSite for Loop {
    fn reached(&mut self, host: &mut dyn Host, method: MethodRef) -> Interest {
        if let Some(obstacle) = self.candidate.obstacle {
            self.shared.explain_refusal(host, "loop", obstacle);
            return Interest::Never;
        } else if let Some(interest) = self.wait_for_long_run(host) {
            return interest;
        }
        self.is_long = true;
        let interest = match self.site.attempt(&self.shared, host, &Header { method, bci: self.candidate.header }) {
            Ok(run) => {
                let (mut locals, least_turns) = (host.values(), run.least_turns);
                run.built.finish(host, &run.arguments, run.count, &run.outcome, &mut locals);
                host.set_locals(&locals);
                (self.misses, self.has_moved) = (0, true);
                self.set_gate(least_turns);
                self.offer_after(1)
            }
            Err(miss) => self.after_miss(miss),
        };
        if interest == Interest::Never {
            self.site.discard(host);
        }
        interest
    }
}
