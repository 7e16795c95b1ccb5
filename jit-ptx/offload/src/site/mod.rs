//! What loops and streams have in common: building a kernel, choosing where it runs, and running it there.

mod attempt;
mod choice;
mod runs;

use std::time::{Duration, Instant};

use attempt::{Attempt, Done};
use cortado_adaptive::{Demand, Venue, VenueModel};
use cortado_api::{Host, Lease, Outcome, Refusal};
use cortado_graph::kernel::{Kernel, Launch};

use crate::code::Code;
use crate::{Mode, Shared, for_now};

/// A site gives up after so many kernels.
const MAX_BUILDS: u32 = 8;
/// How often one kernel is built anew because more has been linked for it.
const MAX_LINKING_ROUNDS: u32 = 32;
/// A kernel that keeps being refused may have been built for other classes, or before some were initialised.
const REFUSALS_TO_REBUILD: u64 = 3;

/// A loop or a stream, as the graph compiler turns it into a kernel.
pub trait Subject {
    type Built;
    /// Whether the program's own code uses every core.
    const IS_PARALLEL: bool;

    fn build(&self, host: &dyn Host) -> Result<Self::Built, Refusal>;
    fn kernel(built: &Self::Built) -> &Kernel;
    /// The arguments and the number of iterations.
    fn next_run(&self, built: &Self::Built, host: &dyn Host) -> Result<(Vec<u64>, u64), Refusal>;
}

pub struct Site<B> {
    /// Boxed, as it is large and most loops never get that far.
    compiled: Option<Box<Compiled<B>>>,
    builds: u32,
    refusals: u64,
    small_runs: u32,
    has_just_run: bool,
    pub model: VenueModel,
    /// What an iteration is thought to take at least, from watching the program's own code.
    pub least_iteration: Duration,
}

struct Compiled<B> {
    built: B,
    lease: Lease,
    code: Code,
}

impl<B> Default for Site<B> {
    fn default() -> Self {
        Self {
            compiled: None,
            builds: 0,
            refusals: 0,
            small_runs: 0,
            has_just_run: false,
            model: VenueModel::default(),
            least_iteration: Duration::ZERO,
        }
    }
}

/// Iterations that have been run: all of a stream's, or the next of a loop's.
pub struct Run<'a, B> {
    pub built: &'a B,
    /// Only the primitives among them still mean something.
    pub arguments: Vec<u64>,
    pub count: u64,
    pub outcome: Outcome,
    /// A shorter run would not have been worth it.
    pub least_turns: u64,
}

/// An offer that was turned down.
pub struct Miss {
    pub refusal: Refusal,
    /// How many iterations it was for, as far as is known.
    pub turns: u64,
    /// How many it should have had, if that was all that was wrong.
    pub least_turns: Option<u64>,
}

/// Stores cannot be taken back, so no other thread may replace an object between the proof and the end of the run.
fn needs_solitude(kernel: &Kernel) -> bool {
    kernel.follows_references() && !kernel.only_reads()
}

impl<B> Site<B> {
    /// Runs iterations, or else leaves the heap as it was.
    pub fn attempt<S: Subject<Built = B>>(
        &mut self,
        shared: &Shared,
        host: &mut dyn Host,
        subject: &S,
    ) -> Result<Run<'_, B>, Miss> {
        let mut attempt = Attempt {
            shared,
            host,
            subject,
            device: None,
            demand: Demand::default(),
            verdict: None,
            least_turns: None,
            solitude: None,
        };
        let start = Instant::now();
        let result = self.run(&mut attempt);
        attempt.solitude = None;
        attempt.explain(&result);
        self.has_just_run = result.is_ok();
        let Attempt { host, demand, least_turns, .. } = attempt;
        match result {
            Ok((venue, Launch { arguments, count, lane_bits, .. }, outcome)) => {
                host.record_run(venue == Venue::Gpu);
                let built = &self.compiled.as_ref().expect("it has just run").built;
                Ok(Run { built, arguments, count: count >> lane_bits, outcome, least_turns: least_turns.unwrap_or(2) })
            }
            Err(refusal) => {
                shared.budget.charge(start.elapsed());
                let least_turns = least_turns.filter(|&least| least > demand.iterations);
                if !refusal.is_temporary {
                    self.discard(host);
                }
                Err(Miss { refusal, turns: demand.iterations, least_turns })
            }
        }
    }

    pub fn discard(&mut self, host: &mut dyn Host) {
        self.compiled.take().into_iter().for_each(|compiled| host.end_lease(compiled.lease));
    }

    /// Counts a refusal that another kernel might not meet.
    fn doubt(&mut self, host: &mut dyn Host, refusal: Refusal) -> Refusal {
        if self.refusals.is_multiple_of(REFUSALS_TO_REBUILD) && self.builds < MAX_BUILDS {
            self.discard(host);
        }
        self.refusals += 1;
        refusal
    }

    fn compiled(&mut self) -> &mut Compiled<B> {
        self.compiled.as_mut().expect("it has been prepared")
    }

    fn prepare<S: Subject<Built = B>>(&mut self, host: &mut dyn Host, subject: &S) -> Result<(), Refusal> {
        if self.compiled.as_ref().is_some_and(|compiled| host.renew(compiled.lease)) {
            return Ok(());
        }
        self.discard(host);
        self.builds += 1;
        let mut built = subject.build(host);
        for _ in 0..MAX_LINKING_ROUNDS {
            if built.as_ref().is_err_and(|refusal| !refusal.is_temporary) || !host.link_ahead() {
                break;
            }
            built = subject.build(host);
        }
        let built = built.map_err(|it| Refusal { is_temporary: it.is_temporary && self.builds < MAX_BUILDS, ..it })?;
        let lease = host.lease(&S::kernel(&built).assumptions, &S::kernel(&built).constants);
        self.compiled = Some(Box::new(Compiled { built, lease, code: Code::default() }));
        if host.renew(lease) { Ok(()) } else { Err(for_now("classes changed meanwhile")) }
    }

    fn run<S: Subject<Built = B>>(&mut self, attempt: &mut Attempt<'_, S>) -> Result<Done, Refusal> {
        let shared = attempt.shared;
        if shared.mode == Mode::Always && shared.may_have_gpu() {
            attempt.wait_for_device();
        }
        let idle_cores = match shared.mode {
            Mode::Auto => shared.gang.size().saturating_sub(attempt.host.busy_threads()),
            Mode::Always => shared.gang.size().max(2),
        };
        if !shared.may_have_gpu() && attempt.supply(idle_cores).idle_cores < 2 {
            let reason = if S::IS_PARALLEL { "there is no GPU" } else { "there is no GPU, and no other core is idle" };
            return Err(Refusal { reason: reason.into(), is_temporary: !S::IS_PARALLEL && shared.gang.size() > 1 });
        }
        if shared.mode == Mode::Auto && !self.has_just_run && shared.budget.is_spent() {
            return Err(for_now("too much time has gone into other kernels in vain"));
        }
        // A round that ends without a result has let the collector run, which ends its plan.
        loop {
            attempt.solitude = None;
            self.prepare(attempt.host, attempt.subject)?;
            let start = Instant::now();
            let Some(launch) = self.plan(attempt, idle_cores)? else { continue };
            if let Some(done) = self.launch(attempt, launch, idle_cores, start)? {
                return Ok(done);
            }
        }
    }
}
