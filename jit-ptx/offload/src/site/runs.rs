//! Runs a planned launch on the device or on all cores, and tells the cost model how long that took.

use std::sync::Arc;
use std::time::Instant;

use cortado_adaptive::{Demand, Venue};
use cortado_api::Refusal;
use cortado_gpu::Device;
use cortado_graph::kernel::Launch;
use cortado_ptx::{DeviceKernel, Error};

use super::{Attempt, Compiled, Done, Site, Subject, needs_solitude};
use crate::cores::Shelter;
use crate::for_now;

fn nanoseconds_since(start: Instant) -> f64 {
    start.elapsed().as_nanos() as f64
}

impl<B> Site<B> {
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

    pub(super) fn run_on_device<S: Subject>(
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

    pub(super) fn run_on_cores<S: Subject<Built = B>>(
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
        let progress = if needs_solitude(kernel) {
            let plan_holds = || {
                let next = attempt.subject.next_run(built, attempt.host);
                let now = next.and_then(|(arguments, count)| kernel.plan(attempt.host, &arguments, count));
                now.is_ok_and(|now| now.cannot_fail && (&now.arguments, now.count) == (&launch.arguments, launch.count))
            };
            let solitude = attempt.solitude.take().or_else(|| attempt.host.alone().filter(|_| plan_holds()));
            let solitude = solitude.ok_or_else(|| for_now("another thread got in the way"))?;
            run(Shelter::Until(solitude.is_awaited()))
        } else if kernel.follows_references() {
            run(Shelter::Until(attempt.host.stop_request()))
        } else {
            run(Shelter::Pins(attempt.host))
        };
        let Some(progress) = progress else { return self.after_failure(attempt, &launch, launch.count - 1) };
        let demand = Demand { iterations: progress.count, ..attempt.demand };
        self.model.ran_on_cores(demand, cores, nanoseconds_since(start), progress.iteration);
        Ok(Some((Venue::Cores(cores), Launch { count: progress.count, ..launch }, progress.outcome)))
    }
}
