//! What loops and streams have in common: building a kernel, choosing where it runs, and running it there.

use std::time::{Duration, Instant};

use cortado_adaptive::{Demand, Supply, Venue, VenueModel};
use cortado_api::{Host, Lease, Outcome, Refusal, Topic};
use cortado_graph::kernel::{Kernel, Launch};
use cortado_ptx::{DeviceKernel, Error};

use crate::cores::CoreKernel;
use crate::{Mode, PROCESSORS, Shared};

/// A site gives up after so many kernels.
const MAX_BUILDS: u32 = 8;
/// A kernel that keeps being refused may have been built for objects of other classes.
const REFUSALS_TO_REBUILD: u64 = 3;
/// A shorter run is no reason to load the driver. In nanoseconds.
const WORTH_A_DRIVER: f64 = 200e3;

/// A loop or a stream, as the graph compiler turns it into a kernel.
pub trait Subject {
    type Built;
    /// Whether the program's own code uses every core.
    const IS_PARALLEL: bool;

    fn build(&self, host: &dyn Host) -> Result<Self::Built, Refusal>;
    fn kernel(built: &Self::Built) -> &Kernel;
    fn plan(&self, built: &Self::Built, host: &dyn Host) -> Result<Launch, Refusal>;
}

pub struct Site<B> {
    compiled: Option<Compiled<B>>,
    builds: u32,
    refused_plans: u64,
    model: VenueModel,
    /// The last verdict that was explained, which is not repeated.
    said: String,
}

/// A kernel, and its code for each venue that it has been sent to.
struct Compiled<B> {
    built: B,
    lease: Lease,
    on_cores: Option<Result<CoreKernel, String>>,
    on_device: Option<Result<DeviceKernel, Error>>,
}

impl<B> Default for Site<B> {
    fn default() -> Self {
        Self { compiled: None, builds: 0, refused_plans: 0, model: VenueModel::default(), said: String::new() }
    }
}

/// A run of all iterations.
pub struct Run<'a, B> {
    pub built: &'a B,
    pub launch: Launch,
    pub outcome: Outcome,
}

fn for_now(reason: impl ToString) -> Refusal {
    Refusal { reason: reason.to_string(), is_temporary: true }
}

impl<B> Site<B> {
    /// Runs the iterations, or else leaves the heap as it was.
    pub fn attempt<S: Subject<Built = B>>(
        &mut self,
        shared: &Shared,
        host: &mut dyn Host,
        subject: &S,
    ) -> Result<Run<'_, B>, Refusal> {
        let mut figures = String::new();
        let result = self.run(shared, host, subject, &mut figures);
        if shared.diagnostics.topics.contains(&Topic::Gpu) {
            let verdict = match &result {
                Ok((Venue::Cores(cores), ..)) => format!("runs on {cores} cores"),
                Ok(_) => "runs on the GPU".into(),
                Err(refusal) => format!("stays as it is: {refusal}"),
            };
            if verdict != self.said {
                let kind = if S::IS_PARALLEL { "stream" } else { "loop" };
                shared.diagnostics.explain(Topic::Gpu, || format!("{}: the {kind} {verdict}{figures}", host.place()));
                self.said = verdict;
            }
        }
        if result.as_ref().is_err_and(|refusal| !refusal.is_temporary) {
            self.discard(host);
        }
        let (venue, launch, outcome) = result?;
        host.record_run(venue == Venue::Gpu);
        Ok(Run { built: &self.compiled.as_ref().expect("it has just run").built, launch, outcome })
    }

    pub fn discard(&mut self, host: &mut dyn Host) {
        self.compiled.take().into_iter().for_each(|compiled| host.end_lease(compiled.lease));
    }

    fn prepare<S: Subject<Built = B>>(&mut self, host: &mut dyn Host, subject: &S) -> Result<(), Refusal> {
        if self.compiled.as_ref().is_some_and(|compiled| host.renew(compiled.lease)) {
            return Ok(());
        }
        self.discard(host);
        self.builds += 1;
        let may_retry = self.builds < MAX_BUILDS;
        let built = subject.build(host);
        let built = built.map_err(|refusal| Refusal { is_temporary: refusal.is_temporary && may_retry, ..refusal })?;
        let lease = host.lease(&S::kernel(&built).assumptions, &S::kernel(&built).constants);
        self.compiled = Some(Compiled { built, lease, on_cores: None, on_device: None });
        if host.renew(lease) { Ok(()) } else { Err(for_now("classes changed meanwhile")) }
    }

    fn run<S: Subject<Built = B>>(
        &mut self,
        shared: &Shared,
        host: &mut dyn Host,
        subject: &S,
        figures: &mut String,
    ) -> Result<(Venue, Launch, Outcome), Refusal> {
        let mut device = None;
        if shared.mode == Mode::Always && shared.may_have_gpu() {
            host.blocking(&mut || device = shared.gpu.wait().ok());
        }
        self.prepare(host, subject)?;
        let compiled = self.compiled.as_mut().expect("it has just been prepared");
        let launch = match subject.plan(&compiled.built, host) {
            Ok(launch) => launch,
            Err(refusal) => {
                self.refused_plans += 1;
                if self.refused_plans.is_multiple_of(REFUSALS_TO_REBUILD) && self.builds < MAX_BUILDS {
                    self.discard(host);
                }
                return Err(refusal);
            }
        };
        let bytes = launch.bytes_read + 2 * launch.bytes_written;
        let demand = Demand { iterations: launch.count, operations: launch.work, bytes };
        if shared.mode == Mode::Auto && self.model.sequential(demand) >= WORTH_A_DRIVER && shared.may_have_gpu() {
            device = shared.gpu.poll().and_then(Result::ok);
        }
        let device = device.filter(|_| !matches!(compiled.on_device, Some(Err(_))));
        let multiprocessors = device.as_ref().map(|device| device.facts().multiprocessors);
        let may_use_cores = !S::IS_PARALLEL && launch.cannot_fail && !matches!(compiled.on_cores, Some(Err(_)));
        let cores = may_use_cores.then(|| shared.cores.try_lock()).flatten();

        let venue = match shared.mode {
            Mode::Always if device.is_some() => Venue::Gpu,
            Mode::Always if cores.is_some() => Venue::Cores(PROCESSORS.max(2)),
            Mode::Always => Venue::InPlace,
            Mode::Auto => {
                let idle_cores = cores.as_ref().map_or(0, |_| PROCESSORS.saturating_sub(host.busy_threads()));
                let own_cores = if S::IS_PARALLEL { *PROCESSORS } else { 1 };
                let verdict = self.model.choose(demand, Supply { own_cores, idle_cores, multiprocessors });
                if shared.diagnostics.topics.contains(&Topic::Gpu) {
                    let [expected, in_place] =
                        [verdict.expected, verdict.in_place].map(|it| Duration::from_nanos(it as u64));
                    *figures = format!(
                        " ({} iterations of about {:.0} operations; {expected:.1?} expected, {in_place:.1?} as it is)",
                        launch.count, launch.work
                    );
                }
                verdict.venue
            }
        };
        let kernel = S::kernel(&compiled.built);
        let outcome = match (venue, device) {
            (Venue::Cores(cores), _) => {
                let native = compiled.on_cores.get_or_insert_with(|| CoreKernel::compile(kernel, host.view()));
                let (native, start) = (native.as_ref().map_err(for_now)?, Instant::now());
                let (outcome, busy) = native.run(kernel, &launch, host, cores, self.model.iteration(demand));
                self.model.ran_on_cores(demand, cores, start.elapsed().as_nanos() as f64, busy.as_nanos() as f64);
                outcome
            }
            (Venue::Gpu, Some(device)) => {
                drop(cores);
                let start = Instant::now();
                let compile = || DeviceKernel::compile(kernel, &host.place(), host.view(), &shared.diagnostics);
                let code = compiled.on_device.get_or_insert_with(compile).as_ref().map_err(for_now)?;
                let outcome = shared.launcher.run(code, &device, &launch, host);
                self.model.ran_on_gpu(demand, device.facts().multiprocessors, start.elapsed().as_nanos() as f64);
                if matches!(outcome, Err(Error::Failed { .. })) && self.builds < MAX_BUILDS {
                    // The kernel may have guessed a class wrongly, or met a constant that has been resolved since.
                    self.discard(host);
                }
                outcome.map_err(for_now)?
            }
            _ if !may_use_cores && multiprocessors.is_none() => {
                let cause = if launch.cannot_fail { "it needs a GPU" } else { "it might throw, so it needs a GPU" };
                return Err(for_now(cause));
            }
            _ => return Err(for_now("moving it would not pay")),
        };
        Ok((venue, launch, outcome))
    }
}
