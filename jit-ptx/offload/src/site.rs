//! What loops and streams have in common: building a kernel, choosing where it runs, and running it there.

use std::sync::Arc;
use std::time::{Duration, Instant};

use cortado_adaptive::{Demand, Supply, Venue, VenueModel};
use cortado_api::{Host, Lease, Outcome, Refusal};
use cortado_gpu::Device;
use cortado_graph::kernel::{Kernel, Launch};
use cortado_ptx::{DeviceKernel, Error};

use crate::attempt::{Attempt, Done};
use crate::code::Code;
use crate::cores::Shelter;
use crate::{Mode, Shared, for_now};

/// A site gives up after so many kernels.
const MAX_BUILDS: u32 = 8;
/// How often one kernel is built anew because more has been linked for it.
const MAX_LINKING_ROUNDS: u32 = 32;
/// A kernel that keeps being refused may have been built for other classes, or before some were initialised.
const REFUSALS_TO_REBUILD: u64 = 3;
/// In nanoseconds: a shorter run is no reason to load the driver, and a longer one than the second waits for it.
const WORTH_A_DRIVER: f64 = 200e3;
const WORTH_WAITING: f64 = 1.5e9;
/// A longer iteration of a kernel that follows references would hold up the collector.
const LONGEST_ITERATION: f64 = 20e6;
/// Even on demand, only the first few runs with fewer operations than this are offloaded.
const SMALL_RUN: f64 = 2_000.0;
const MAX_SMALL_RUNS: u32 = 16;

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
    compiled: Option<Compiled<B>>,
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

fn nanoseconds_since(start: Instant) -> f64 {
    start.elapsed().as_nanos() as f64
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
        };
        let start = Instant::now();
        let result = self.run(&mut attempt);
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
        self.compiled = Some(Compiled { built, lease, code: Code::default() });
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
            self.prepare(attempt.host, attempt.subject)?;
            let start = Instant::now();
            let Some(launch) = self.plan(attempt, idle_cores)? else { continue };
            if let Some(done) = self.launch(attempt, launch, idle_cores, start)? {
                return Ok(done);
            }
        }
    }

    /// `None` if it is worth trying again with every check in its place.
    fn launch<S: Subject<Built = B>>(
        &mut self,
        attempt: &mut Attempt<'_, S>,
        launch: Launch,
        idle_cores: usize,
        start: Instant,
    ) -> Result<Option<Done>, Refusal> {
        let (shared, obstacle) = (attempt.shared, self.obstacle_to_cores(attempt, &launch, idle_cores));
        let gang = shared.gang_owner.try_lock();
        let obstacle = obstacle.or(gang.is_none().then(|| for_now("another loop has the cores")));
        let supply = attempt.supply(if obstacle.is_some() { 0 } else { idle_cores });
        let mut venue = self.choose(attempt, supply);
        if let Some(device) = attempt.device.clone().filter(|_| venue == Venue::Gpu) {
            let without_gpu = Supply { multiprocessors: None, ..supply };
            let is_patient =
                shared.mode == Mode::Always || self.model.foresee(attempt.demand, without_gpu).expected > WORTH_WAITING;
            let Compiled { built, code, .. } = self.compiled();
            let spread = S::kernel(built).spread(attempt.host, &launch).unwrap_or_else(|| launch.clone());
            let form = code.for_device(shared, attempt.host, &device, S::kernel(built), &spread)?;
            if is_patient || form.is_loaded() {
                drop(gang);
                return self.run_on_device(attempt, (&form, &device), spread, start);
            }
            venue = self.choose(attempt, without_gpu);
        }
        match (venue, obstacle.filter(|_| attempt.device.is_none())) {
            (Venue::Cores(cores), _) => self.run_on_cores(attempt, launch, cores, start),
            (_, Some(obstacle)) if !launch.cannot_fail => Err(self.doubt(attempt.host, obstacle)),
            (_, obstacle) => Err(obstacle.unwrap_or_else(|| for_now("moving it would not pay"))),
        }
    }

    /// `None` if it had to wait for the device, and has to start again.
    fn plan<S: Subject<Built = B>>(
        &mut self,
        attempt: &mut Attempt<'_, S>,
        idle_cores: usize,
    ) -> Result<Option<Launch>, Refusal> {
        let (shared, Compiled { built, code, .. }) =
            (attempt.shared, self.compiled.as_ref().expect("it has been prepared"));
        let (kernel, (arguments, count)) = match attempt.subject.next_run(built, attempt.host) {
            Ok(run) => (S::kernel(built), run),
            Err(refusal) => return Err(self.doubt(attempt.host, refusal)),
        };
        attempt.demand.iterations = count;
        if count < if S::IS_PARALLEL { 1 } else { 2 } {
            attempt.least_turns = Some(2);
            return Err(for_now("its runs are too short"));
        }
        // Without references to follow, a plan costs no more than a sketch.
        let planned =
            (!kernel.follows_references()).then(|| kernel.plan(attempt.host, &arguments, count)).transpose()?;
        let sketch = || kernel.sketch(attempt.host, &arguments, count);
        attempt.set_demand(kernel, planned.as_ref().map_or_else(sketch, |launch| launch.effort));
        if shared.mode == Mode::Always {
            let least_turns = (SMALL_RUN / attempt.demand.operations) as u64;
            self.small_runs += u32::from(count < least_turns);
            attempt.least_turns = (self.small_runs > MAX_SMALL_RUNS).then_some(least_turns);
        } else {
            self.model.expect_at_least(attempt.demand, self.least_iteration.as_nanos() as f64);
            let on_cpu = self.model.foresee(attempt.demand, attempt.supply(idle_cores));
            if attempt.device.is_none() && on_cpu.in_place >= WORTH_A_DRIVER && shared.may_have_gpu() {
                match shared.gpu.poll() {
                    None if on_cpu.expected > WORTH_WAITING => {
                        attempt.wait_for_device();
                        return Ok(None);
                    }
                    opened => attempt.device = opened.and_then(Result::ok),
                }
            }
        }
        if let Some(refusal) =
            code.not_for_device.as_ref().filter(|_| attempt.device.take().is_some() && S::IS_PARALLEL)
        {
            return Err(refusal.clone());
        }
        if shared.mode == Mode::Auto {
            attempt.least_turns = self.model.least_iterations(attempt.demand, attempt.supply(shared.gang.size()));
            attempt.verdict = Some(self.model.foresee(attempt.demand, attempt.supply(idle_cores)));
        }
        match attempt
            .verdict
            .map_or(attempt.least_turns.is_some_and(|least| count < least), |it| it.venue == Venue::InPlace)
        {
            true => Err(for_now("moving it would not pay")),
            false => planned.map_or_else(|| kernel.plan(attempt.host, &arguments, count), Ok).map(Some),
        }
    }

    fn obstacle_to_cores<S: Subject<Built = B>>(
        &mut self,
        attempt: &Attempt<'_, S>,
        launch: &Launch,
        idle_cores: usize,
    ) -> Option<Refusal> {
        let is_quick = launch.is_bounded && self.model.iteration(attempt.demand) <= LONGEST_ITERATION;
        let Compiled { built, code, .. } = self.compiled();
        let follows_references = S::kernel(built).follows_references();
        Some(for_now(match &code.not_for_cores {
            _ if S::IS_PARALLEL => "the GPU is not ready",
            Some(refusal) => &refusal.reason,
            _ if !launch.cannot_fail && !S::kernel(built).only_reads() => "it might throw, so it needs a GPU",
            _ if follows_references && !is_quick => "an iteration might hold up the collector, so it needs a GPU",
            _ if follows_references && launch.cannot_fail && idle_cores < attempt.shared.gang.size() => {
                "it would hold up another thread"
            }
            _ => return None,
        }))
    }

    fn choose<S: Subject>(&mut self, attempt: &mut Attempt<'_, S>, supply: Supply) -> Venue {
        match attempt.shared.mode {
            Mode::Always if supply.multiprocessors.is_some() => Venue::Gpu,
            Mode::Always if supply.idle_cores > 0 => Venue::Cores(supply.idle_cores),
            Mode::Always => Venue::InPlace,
            Mode::Auto => attempt.verdict.insert(self.model.choose(attempt.demand, supply)).venue,
        }
    }

    /// Iteration `failed` needs the VM, or an earlier one does.
    fn after_failure<S: Subject>(
        &mut self,
        attempt: &mut Attempt<'_, S>,
        launch: &Launch,
        failed: u64,
    ) -> Result<Option<Done>, Refusal> {
        if self.compiled().code.has_more_careful_form(launch) {
            return Ok(None);
        }
        (attempt.demand.iterations, attempt.least_turns) = ((failed >> launch.lane_bits) + 1, None);
        Err(self.doubt(attempt.host, for_now("an iteration throws, or does something else that takes the VM")))
    }

    fn run_on_device<S: Subject>(
        &mut self,
        attempt: &mut Attempt<'_, S>,
        (form, device): (&DeviceKernel, &Arc<dyn Device>),
        launch: Launch,
        start: Instant,
    ) -> Result<Option<Done>, Refusal> {
        let was_loaded = form.is_loaded();
        let outcome = attempt.shared.launcher.run(form, device, &launch, attempt.host);
        if was_loaded && outcome != Err(Error::Busy) {
            self.model.ran_on_gpu(attempt.demand, device.facts().multiprocessors, nanoseconds_since(start));
        }
        match outcome {
            Ok(outcome) => Ok(Some((Venue::Gpu, launch, outcome))),
            Err(Error::Failed { iteration }) => self.after_failure(attempt, &launch, iteration),
            Err(error) => Err(for_now(error)),
        }
    }

    fn run_on_cores<S: Subject<Built = B>>(
        &mut self,
        attempt: &mut Attempt<'_, S>,
        launch: Launch,
        cores: usize,
        start: Instant,
    ) -> Result<Option<Done>, Refusal> {
        let iteration = self.model.iteration(attempt.demand);
        let Compiled { built, code, .. } = self.compiled();
        let form = code.for_cores(attempt.shared, attempt.host, S::kernel(built), &launch)?;
        let (kernel, gang) = (S::kernel(built), &attempt.shared.gang);
        let run = |shelter: Shelter<'_>| form.run((kernel, &launch), shelter, (gang, cores), iteration);
        let progress = if !kernel.follows_references() {
            run(Shelter::Pins(attempt.host))
        } else if kernel.only_reads() {
            run(Shelter::Until(attempt.host.stop_request()))
        } else {
            // Stores cannot be taken back, so no other thread may replace an object between the proof and the end.
            let mut outcome = None;
            attempt.host.alone(&mut |is_awaited| {
                let next = attempt.subject.next_run(built, attempt.host);
                let now = next.and_then(|(arguments, count)| kernel.plan(attempt.host, &arguments, count));
                let holds = now.is_ok_and(|now| {
                    now.cannot_fail && (&now.arguments, now.count) == (&launch.arguments, launch.count)
                });
                outcome = holds.then(|| run(Shelter::Until(is_awaited)));
            });
            outcome.ok_or_else(|| for_now("another thread got in the way"))?
        };
        let Some(progress) = progress else { return self.after_failure(attempt, &launch, launch.count - 1) };
        let demand = Demand { iterations: progress.count, ..attempt.demand };
        self.model.ran_on_cores(demand, cores, nanoseconds_since(start), progress.iteration);
        Ok(Some((Venue::Cores(cores), Launch { count: progress.count, ..launch }, progress.outcome)))
    }
}
