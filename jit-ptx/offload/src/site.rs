//! What loops and streams have in common: building a kernel, choosing where it runs, and running it there.

use std::sync::Arc;
use std::time::{Duration, Instant};

use cortado_adaptive::{Demand, Supply, Venue, VenueModel, Verdict};
use cortado_api::{Host, Lease, Outcome, Refusal};
use cortado_gpu::Device;
use cortado_graph::kernel::{Checks, Effort, Kernel, Launch, Output};
use cortado_ptx::{DeviceKernel, Error};

use crate::cores::CoreKernel;
use crate::device::DeviceCode;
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
    pub model: VenueModel,
    /// What an iteration is thought to take at least, from watching the program's own code.
    pub least_iteration: Duration,
}

/// A kernel, and its code for each venue that it has been sent to.
struct Compiled<B> {
    built: B,
    lease: Lease,
    on_cores: Option<Result<CoreKernel, Refusal>>,
    on_device: DeviceCode,
}

impl<B> Default for Site<B> {
    fn default() -> Self {
        Self {
            compiled: None,
            builds: 0,
            refusals: 0,
            small_runs: 0,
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

/// One offer, and what has been found out about it so far.
struct Attempt<'a, S> {
    shared: &'a Shared,
    host: &'a mut dyn Host,
    subject: &'a S,
    device: Option<Arc<dyn Device>>,
    demand: Demand,
    verdict: Option<Verdict>,
    least_turns: Option<u64>,
}

type Done = (Venue, Launch, Outcome);

fn nanoseconds_since(start: Instant) -> f64 {
    start.elapsed().as_nanos() as f64
}

impl<S: Subject> Attempt<'_, S> {
    fn wait_for_device(&mut self) {
        self.host.blocking(&mut || self.device = self.shared.gpu.wait().ok());
    }

    fn supply(&self, idle_cores: usize) -> Supply {
        let multiprocessors = self.device.as_ref().map(|device| device.facts().multiprocessors);
        match S::IS_PARALLEL {
            true => Supply { own_cores: self.shared.gang.size(), idle_cores: 0, multiprocessors },
            false => Supply { own_cores: 1, idle_cores, multiprocessors },
        }
    }

    fn set_demand(&mut self, kernel: &Kernel, effort: Effort) {
        let Effort { work, breadth, references, bytes_read, bytes_written } = effort;
        let cells = if let Output::Collect(row) = &kernel.output { row.0.len() as u64 } else { 0 };
        let (iterations, bytes) = (self.demand.iterations, bytes_read.saturating_add(bytes_written.saturating_mul(2)));
        let terms = if S::IS_PARALLEL { 0 } else { cells * iterations };
        self.demand = Demand { iterations, operations: work, breadth, bytes, references, terms };
    }

    fn explain(&self, result: &Result<Done, Refusal>) {
        self.shared.explain(self.host, || {
            let kind = if S::IS_PARALLEL { "stream" } else { "loop" };
            let verdict = match result {
                Ok((Venue::Cores(cores), ..)) => format!("runs on {cores} cores"),
                Ok((_, Launch { lane_bits: 0, .. }, _)) => "runs on the GPU".into(),
                Ok(_) => "runs on the GPU, and so do the turns of an inner loop".into(),
                Err(refusal) => format!("stays as it is: {refusal}"),
            };
            let figures = self.verdict.map(|verdict| {
                let [expected, in_place] = [verdict.expected, verdict.in_place].map(|it| Duration::from_nanos(it as u64));
                let Demand { iterations, operations, .. } = self.demand;
                format!(" ({iterations} iterations of about {operations:.0} operations; {expected:.1?} expected, {in_place:.1?} as it is)")
            });
            (format!("the {kind} {verdict}"), figures.unwrap_or_default())
        });
    }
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
        self.compiled = Some(Compiled { built, lease, on_cores: None, on_device: DeviceCode::default() });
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
        if shared.mode == Mode::Auto && self.compiled.is_none() && shared.budget.is_spent() {
            return Err(for_now("too much time has gone into other kernels in vain"));
        }
        // A round that ends without a result has let the collector run, which ends its plan.
        loop {
            self.prepare(attempt.host, attempt.subject)?;
            let start = Instant::now();
            let Some(launch) = self.plan(attempt, idle_cores)? else { continue };
            let gang = shared.gang_owner.try_lock();
            let obstacle = self
                .obstacle_to_cores(attempt, &launch, idle_cores)
                .or(gang.is_none().then(|| for_now("another loop has the cores")));
            let mut supply = attempt.supply(if obstacle.is_some() { 0 } else { idle_cores });
            let mut venue = self.choose(attempt, supply);
            if let Some(device) = attempt.device.clone().filter(|_| venue == Venue::Gpu) {
                let without_gpu = Supply { multiprocessors: None, ..supply };
                let is_patient = shared.mode == Mode::Always
                    || self.model.foresee(attempt.demand, without_gpu).expected > WORTH_WAITING;
                let Compiled { built, on_device, .. } = self.compiled();
                let spread = S::kernel(built).spread(attempt.host, &launch).unwrap_or_else(|| launch.clone());
                let form = on_device.form(shared, attempt.host, &device, S::kernel(built), &spread)?;
                if is_patient || form.is_loaded() {
                    drop(gang);
                    match self.run_on_device(attempt, (&form, &device), &spread, start)? {
                        Some(outcome) => return Ok((venue, spread, outcome)),
                        None => continue,
                    }
                }
                supply = without_gpu;
                venue = self.choose(attempt, supply);
            }
            return match (venue, obstacle) {
                (Venue::Cores(cores), _) => self.run_on_cores(attempt, launch, cores, start),
                (_, Some(obstacle)) if attempt.device.is_none() && !launch.cannot_fail => {
                    Err(self.doubt(attempt.host, obstacle))
                }
                (_, Some(obstacle)) if attempt.device.is_none() => Err(obstacle),
                _ => Err(for_now("moving it would not pay")),
            };
        }
    }

    /// `None` if it had to wait for the device, and has to start again.
    fn plan<S: Subject<Built = B>>(
        &mut self,
        attempt: &mut Attempt<'_, S>,
        idle_cores: usize,
    ) -> Result<Option<Launch>, Refusal> {
        let (shared, Compiled { built, on_device, .. }) =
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
        attempt.set_demand(kernel, kernel.sketch(attempt.host, &arguments, count));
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
        if let Some(refusal) = on_device.refusal().filter(|_| attempt.device.take().is_some() && S::IS_PARALLEL) {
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
            false => kernel.plan(attempt.host, &arguments, count).map(Some),
        }
    }

    fn obstacle_to_cores<S: Subject<Built = B>>(
        &mut self,
        attempt: &Attempt<'_, S>,
        launch: &Launch,
        idle_cores: usize,
    ) -> Option<Refusal> {
        let is_quick = launch.is_bounded && self.model.iteration(attempt.demand) <= LONGEST_ITERATION;
        let Compiled { built, on_cores, .. } = self.compiled();
        let follows_references = S::kernel(built).follows_references();
        Some(for_now(match on_cores {
            _ if S::IS_PARALLEL => "the GPU is not ready",
            Some(Err(refusal)) => &refusal.reason,
            _ if !launch.cannot_fail => "it might throw, so it needs a GPU",
            _ if follows_references && !is_quick => "an iteration might hold up the collector, so it needs a GPU",
            _ if follows_references && idle_cores < attempt.shared.gang.size() => {
                "another thread might replace its objects"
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

    /// `None` if it is worth trying again with every check in its place.
    fn run_on_device<S: Subject>(
        &mut self,
        attempt: &mut Attempt<'_, S>,
        (form, device): (&DeviceKernel, &Arc<dyn Device>),
        launch: &Launch,
        start: Instant,
    ) -> Result<Option<Outcome>, Refusal> {
        let was_loaded = form.is_loaded();
        let outcome = attempt.shared.launcher.run(form, device, launch, attempt.host);
        if was_loaded && outcome != Err(Error::Busy) {
            self.model.ran_on_gpu(attempt.demand, device.facts().multiprocessors, nanoseconds_since(start));
        }
        let code = &mut self.compiled().on_device;
        match outcome {
            Err(error @ Error::Failed { iteration }) => {
                code.is_cautious = code.checks(launch) == Checks::Early;
                if code.is_cautious {
                    return Ok(None);
                }
                (attempt.demand.iterations, attempt.least_turns) = ((iteration >> launch.lane_bits) + 1, None);
                Err(self.doubt(attempt.host, for_now(error)))
            }
            outcome => outcome.map(Some).map_err(for_now),
        }
    }

    fn run_on_cores<S: Subject<Built = B>>(
        &mut self,
        attempt: &mut Attempt<'_, S>,
        launch: Launch,
        cores: usize,
        start: Instant,
    ) -> Result<Done, Refusal> {
        let iteration = self.model.iteration(attempt.demand);
        let Compiled { built, on_cores, .. } = self.compiled();
        let kernel = S::kernel(built);
        let code = on_cores.get_or_insert_with(|| {
            CoreKernel::compile(kernel, &launch, attempt.host.view(), attempt.shared.may_use_avx512)
        });
        let progress = code.as_ref().map_err(Refusal::clone)?.run(
            (kernel, &launch),
            attempt.host,
            (&attempt.shared.gang, cores),
            iteration,
        )?;
        let demand = Demand { iterations: progress.count, ..attempt.demand };
        self.model.ran_on_cores(demand, cores, nanoseconds_since(start), progress.iteration);
        Ok((Venue::Cores(cores), Launch { count: progress.count, ..launch }, progress.outcome))
    }
}
