//! Plans the next run of a kernel, and chooses where it goes.

use std::time::Instant;

use cortado_adaptive::{Supply, Venue};
use cortado_api::Refusal;
use cortado_graph::kernel::Launch;

use super::{Attempt, Compiled, Done, Site, Subject, needs_solitude};
use crate::{Mode, for_now};

/// In nanoseconds: a shorter run is no reason to load the driver, and a longer one than the second waits for it.
const WORTH_A_DRIVER: f64 = 200e3;
const WORTH_WAITING: f64 = 1.5e9;
/// A longer iteration of a kernel that follows references would hold up the collector.
const LONGEST_ITERATION: f64 = 20e6;
/// Even on demand, only the first few runs with fewer operations than this are offloaded.
const SMALL_RUN: f64 = 2_000.0;
const MAX_SMALL_RUNS: u32 = 16;

impl<B> Site<B> {
    /// `None` if it had to wait for the device, and has to start again.
    pub(super) fn plan<S: Subject<Built = B>>(
        &mut self,
        attempt: &mut Attempt<'_, S>,
        idle_cores: usize,
    ) -> Result<Option<Launch>, Refusal> {
        let (shared, Compiled { built, code, .. }) =
            (attempt.shared, self.compiled.as_deref().expect("it has been prepared"));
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
        if let Some(refusal) = &code.not_for_device {
            // A loop may still go to all cores, which a stream has already.
            let had_device = attempt.device.take().is_some();
            if had_device && S::IS_PARALLEL {
                return Err(refusal.clone());
            }
        }
        if shared.mode == Mode::Auto {
            attempt.least_turns = self.model.least_iterations(attempt.demand, attempt.supply(shared.gang.size()));
            attempt.verdict = Some(self.model.foresee(attempt.demand, attempt.supply(idle_cores)));
        }
        let is_too_short = attempt.least_turns.is_some_and(|least| count < least);
        if attempt.verdict.map_or(is_too_short, |verdict| verdict.venue == Venue::InPlace) {
            return Err(for_now("moving it would not pay"));
        }
        // What has just run alone is likely to again. Stopping the others now saves checking the plan afterwards.
        if self.has_just_run && needs_solitude(kernel) && attempt.device.is_none() && idle_cores >= shared.gang.size() {
            attempt.solitude = attempt.host.alone();
        }
        planned.map_or_else(|| kernel.plan(attempt.host, &arguments, count), Ok).map(Some)
    }

    /// `None` if it is worth trying again with every check in its place.
    pub(super) fn launch<S: Subject<Built = B>>(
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
}
