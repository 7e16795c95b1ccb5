//! One offer of a loop or a stream, and its verdict.

use std::sync::Arc;
use std::time::Duration;

use cortado_adaptive::{Demand, Supply, Venue, Verdict};
use cortado_api::{Host, Outcome, Refusal, Solitude};
use cortado_gpu::Device;
use cortado_graph::kernel::{Effort, Kernel, Launch, Output};

use super::Subject;
use crate::Shared;

/// What has been found out so far.
pub struct Attempt<'a, S> {
    pub shared: &'a Shared,
    pub host: &'a mut dyn Host,
    pub subject: &'a S,
    pub device: Option<Arc<dyn Device>>,
    pub demand: Demand,
    pub verdict: Option<Verdict>,
    pub least_turns: Option<u64>,
    /// The other threads have been stopped since before the plan was made.
    pub solitude: Option<Box<dyn Solitude>>,
}

pub type Done = (Venue, Launch, Outcome);

impl<S: Subject> Attempt<'_, S> {
    pub fn wait_for_device(&mut self) {
        self.host.blocking(&mut || self.device = self.shared.gpu.wait().ok());
    }

    pub fn supply(&self, idle_cores: usize) -> Supply {
        let multiprocessors = self.device.as_ref().map(|device| device.facts().multiprocessors);
        match S::IS_PARALLEL {
            true => Supply { own_cores: self.shared.gang.size(), idle_cores: 0, multiprocessors },
            false => Supply { own_cores: 1, idle_cores, multiprocessors },
        }
    }

    pub fn set_demand(&mut self, kernel: &Kernel, effort: Effort) {
        let Effort { work, breadth, references, bytes_read, bytes_written } = effort;
        let cells = if let Output::Collect(row) = &kernel.output { row.0.len() as u64 } else { 0 };
        let (iterations, bytes) = (self.demand.iterations, bytes_read.saturating_add(bytes_written.saturating_mul(2)));
        let terms = if S::IS_PARALLEL { 0 } else { cells * iterations };
        self.demand = Demand { iterations, operations: work, breadth, bytes, references, terms };
    }

    pub fn explain(&self, result: &Result<Done, Refusal>) {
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
