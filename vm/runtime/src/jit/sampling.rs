//! The timer, and the samples that threads give the controller at their next yield point.

use std::sync::Once;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use cortado_api::{Activity, CallEdge, Event};

use crate::execution::{Frame, FrameKind};
use crate::jit::{Installed, Jit};
use crate::{Mutator, threads, vm};

/// After a tick, a thread stops at this many yield points and samples the call at every second one.
const CALL_WINDOW: u32 = 16;
/// While no thread runs the timer slows down, to one tick in this many, so that an idle program costs little.
const MAX_IDLE_TICKS: u32 = 100;

impl Installed {
    pub(super) fn activity(&self, loop_header: Option<u32>) -> Activity {
        Activity {
            method: self.request.method,
            bytecode_bytes: self.method.bytecode().bytes.len(),
            level: self.request.level,
            installed: self.method.tiers().versions.lock().level(),
            loop_header,
        }
    }
}

impl Jit {
    pub(super) fn start_timer(&self) {
        static STARTED: Once = Once::new();
        let Some(period) = self.policy.tick.filter(|_| self.optimiser.is_some()) else { return };
        let tick = move || {
            let mut idle_ticks = 0;
            loop {
                std::thread::sleep(period * (1 + idle_ticks));
                idle_ticks = if threads::request_samples() { 0 } else { MAX_IDLE_TICKS.min(idle_ticks + 1) };
                vm().jit.report(Event::Tick);
            }
        };
        STARTED.call_once(|| {
            if let Err(error) = std::thread::Builder::new().name("Cortado timer".into()).spawn(tick) {
                log::warn!("cannot start the timer, so nothing will be optimised: {error}");
            }
        });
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
        let Some(caller) = callee.caller().frame() else { return };
        if let Some(code) = caller.code().filter(|_| is_first) {
            self.sample_loops(caller);
            self.report(Event::Sample(code.activity(None)));
        }
        if let Some(at) = caller.activations().next().filter(|_| samples_call) {
            self.report(Event::Call(CallEdge {
                caller: at.method.as_ref(),
                bci: at.bci,
                callee: callee.method.as_ref(),
            }));
        }
    }

    /// At a back edge or a return. Says whether a sample was taken.
    pub fn sample_poll(&self, t: &Mutator, frame: Frame) -> bool {
        let (is_first, _) = Self::take_requests(t);
        let Some(code) = frame.code().filter(|_| is_first) else { return false };
        self.sample_loops(frame);
        let header = match frame.kind {
            FrameKind::Shared(_, position, _) if position.depth == 0 => Some(position.bci.into()),
            _ => None,
        };
        self.report(Event::Sample(code.activity(header.filter(|&bci| code.entry_at(bci).is_some()))));
        true
    }
}
