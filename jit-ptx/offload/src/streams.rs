//! Parallel streams. Those with the same stages and lambdas share a kernel, wherever they are made.

use std::sync::Arc;

use cortado_api::{Answer, Host, MethodRef, Refusal};
use cortado_graph::kernel::{Kernel, Pipeline, PipelineKernel, Shape};
use hashbrown::HashMap;
use parking_lot::Mutex;

use crate::Shared;
use crate::site::{Site, Subject};

/// A program that keeps making new kinds of stream gets no kernel for the later ones.
const MAX_SHAPES: usize = 4096;
/// After each miss in a row twice as many calls are let pass, up to this power of two.
const MAX_BACK_OFF: u32 = 10;
/// The misses in a row before any call is let pass.
const FREE_MISSES: u32 = 8;

struct Terminal(MethodRef);

impl Terminal {
    fn recognise(&self, host: &dyn Host) -> Result<Pipeline, Refusal> {
        Pipeline::recognise(host, &host.view().method(self.0), &host.values())
    }
}

impl Subject for Terminal {
    type Built = PipelineKernel;
    const IS_PARALLEL: bool = true;

    // The stream is read afresh each time, as its objects may have moved.
    fn build(&self, host: &dyn Host) -> Result<PipelineKernel, Refusal> {
        PipelineKernel::build(host.view(), host, self.0, &self.recognise(host)?)
    }

    fn kernel(built: &PipelineKernel) -> &Kernel {
        &built.kernel
    }

    fn next_run(&self, built: &PipelineKernel, host: &dyn Host) -> Result<(Vec<u64>, u64), Refusal> {
        Ok(built.next_run(host, &self.recognise(host)?))
    }
}

#[derive(Default)]
struct Stream {
    site: Site<PipelineKernel>,
    misses: u32,
    calls_to_pass: u64,
}

#[derive(Default)]
pub struct Streams(Mutex<HashMap<Shape, Arc<Mutex<Stream>>>>);

impl Streams {
    pub fn run(&self, shared: &Shared, host: &mut dyn Host, terminal: MethodRef) -> Option<Answer> {
        let terminal = Terminal(terminal);
        let pipeline =
            terminal.recognise(host).inspect_err(|it| shared.explain_refusal(host, "stream", &it.reason)).ok()?;
        let stream = {
            let mut known = self.0.lock();
            if known.len() >= MAX_SHAPES && !known.contains_key(&pipeline.shape) {
                return None;
            }
            Arc::clone(known.entry(pipeline.shape.clone()).or_default())
        };
        // No thread ever waits for this lock, so it may be held while the collector runs.
        let stream = &mut *stream.try_lock()?;
        if stream.calls_to_pass > 0 {
            stream.calls_to_pass -= 1;
            return None;
        }
        match stream.site.attempt(shared, host, &terminal) {
            Ok(run) => {
                stream.misses = 0;
                return Some(pipeline.answer(run.outcome));
            }
            Err(miss) if miss.refusal.is_temporary => {
                stream.misses = (stream.misses + 1).min(FREE_MISSES + MAX_BACK_OFF);
                stream.calls_to_pass = (1 << stream.misses.saturating_sub(FREE_MISSES)) - 1;
            }
            Err(_) => stream.calls_to_pass = u64::MAX,
        }
        None
    }
}
