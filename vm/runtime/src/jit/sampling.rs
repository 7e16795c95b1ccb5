//! The timer, and the samples that threads give the controller at their next yield point.

use std::sync::Once;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use cortado_api::{CallEdge, Event};

use crate::execution::{Frame, FrameKind};
use crate::jit::{Jit, journal};
use crate::{Mutator, threads, vm};

/// After a tick, a thread stops at this many yield points and samples the call at every second one.
const CALL_WINDOW: u32 = 16;
/// While no thread runs the timer slows down, to one tick in this many, so that an idle program costs little.
const MAX_IDLE_TICKS: u32 = 100;
/// The period of a timer that runs for the journal alone.
const JOURNAL_TICK: Duration = Duration::from_millis(2);

impl Jit {
    /// The period with which the controller wants samples, if it does.
    fn tick(&self) -> Option<Duration> {
        self.policy.tick.filter(|_| self.optimiser.is_some())
    }

    pub(crate) fn start_timer(&self) {
        static STARTED: Once = Once::new();
        let journal = vm().diagnostics.journal.as_ref();
        let Some(period) = self.tick().or(journal.map(|_| JOURNAL_TICK)) else { return };
        let tick = move || {
            let mut idle_ticks = 0;
            loop {
                std::thread::sleep(period * (1 + idle_ticks));
                let busy = threads::request_samples();
                vm().jit.queue.busy_threads.store(busy, Relaxed);
                idle_ticks = if busy > 0 { 0 } else { MAX_IDLE_TICKS.min(idle_ticks + 1) };
                vm().jit.report_sampled(Event::Tick { busy });
                journal.inspect(|journal| journal.tick(period, || vm().collector.usage()));
            }
        };
        STARTED.call_once(|| {
            if let Err(error) = std::thread::Builder::new().name("Cortado timer".into()).spawn(tick) {
                log::warn!("cannot start the timer, so nothing will be optimised: {error}");
            }
        });
    }

    fn report_sampled(&self, event: Event) {
        if self.tick().is_some() {
            vm().stats.samples.add(matches!(event, Event::Sample(_)).into());
            self.report(event);
        }
    }

    /// The interpreter's samples are for the journal alone: the controller hears of its methods by their counts.
    pub fn sample_interpreter(&self, t: &Mutator) {
        if t.thread().sample_requested.swap(false, Relaxed) {
            journal::sample(t.frames());
        }
    }

    /// Whether this is the first yield point since a tick, and whether it is one at which to sample the call.
    fn take_requests(t: &Mutator) -> (bool, bool) {
        let (is_first, window) = (t.thread().sample_requested.swap(false, Relaxed), &mut t.local().calls_to_sample);
        *window = if is_first { CALL_WINDOW } else { window.saturating_sub(1) };
        if *window > 1 {
            t.thread().stack_limit().store(usize::MAX, SeqCst);
        }
        (is_first, *window > 0 && window.is_multiple_of(2))
    }

    /// At a method's entry, the time since the last yield point was the caller's.
    pub fn sample_entry(&self, t: &Mutator, callee: Frame) {
        let (is_first, samples_call) = Self::take_requests(t);
        if is_first {
            journal::sample(t.frames().skip(1));
        }
        let Some(caller) = (is_first || samples_call).then(|| callee.caller().frame()).flatten() else { return };
        if let Some(code) = caller.code().filter(|_| is_first) {
            self.sample_loops(caller);
            self.report_sampled(Event::Sample(code.method.activity(code.request.level, None)));
        }
        if let Some(at) = caller.activations().next().filter(|_| samples_call) {
            let edge = CallEdge { caller: at.method.as_ref(), bci: at.bci, callee: callee.method.as_ref() };
            self.report_sampled(Event::Call { edge, within: caller.code().map(|code| code.request) });
        }
    }

    /// At a back edge or a return. Says whether a sample was taken.
    pub fn sample_poll(&self, t: &Mutator, frame: Frame) -> bool {
        let (is_first, _) = Self::take_requests(t);
        let Some(code) = frame.code().filter(|_| is_first) else { return false };
        journal::sample(t.frames());
        self.sample_loops(frame);
        let header = match frame.kind {
            FrameKind::Shared(_, position, _) if position.depth == 0 => Some(position.bci.into()),
            _ => None,
        };
        let header = header.filter(|&bci| code.entry_at(bci).is_some());
        self.report_sampled(Event::Sample(code.method.activity(code.request.level, header)));
        true
    }
}
