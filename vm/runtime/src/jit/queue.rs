//! The plans that wait for a compiler thread.

use std::sync::Once;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use cortado_api::{CompileRequest, Event, Level, MethodRef, Plan, compiler_threads, processors};
use parking_lot::{Condvar, Mutex};

use crate::jit::Jit;
use crate::{Method, Mutator, Thread, threads, vm};

const COMPILER_STACK: usize = 16 << 20;
/// While a program starts, baseline code is wanted so often that waking the thread each time would cost as much as
/// compiling. So it stays awake for this long after each such request.
const VIGIL: Duration = Duration::from_micros(300);

#[derive(Default)]
pub(super) struct Queue {
    state: Mutex<State>,
    added: Condvar,
    finished: Condvar,
    has_plans: AtomicBool,
    /// How many threads were running Java at the last tick.
    pub busy_threads: AtomicUsize,
}

#[derive(Default)]
struct State {
    plans: Vec<Plan>,
    threads: usize,
    compiling: usize,
    /// Those of them that are optimising.
    optimising: usize,
    /// Unloaded classes wait for the compilations under way, so no other may begin.
    is_draining: bool,
}

impl Queue {
    pub fn add(&self, plan: Plan) {
        self.add_to(&mut self.state.lock(), plan);
    }

    /// Takes a request for baseline code if a processor has nothing else to do, so that the caller can run on.
    pub fn offer(&self, method: MethodRef) -> bool {
        let state = &mut *self.state.lock();
        let is_idle = state.optimising < compiler_threads(processors())
            && self.busy_threads.load(Relaxed).max(1) + state.optimising < processors();
        if is_idle {
            let request = CompileRequest { method, level: Level::Baseline, loop_entry: None };
            self.add_to(state, Plan { request, benefit: f64::INFINITY });
        }
        is_idle
    }

    fn add_to(&self, state: &mut State, plan: Plan) {
        static WARNED: Once = Once::new();
        state.plans.push(plan);
        self.has_plans.store(true, Relaxed);
        // Threads start when there is work for them. One is enough for baseline code.
        let optimised = state.plans.iter().filter(|plan| plan.request.level > Level::Baseline).count();
        if state.threads < (state.optimising + optimised).max(1).min(compiler_threads(processors())) {
            match threads::spawn("Cortado compiler", COMPILER_STACK, || vm().jit.serve()) {
                Ok(_) => state.threads += 1,
                Err(error) => WARNED.call_once(|| log::warn!("cannot start a compiler thread: {error}")),
            }
        }
        self.added.notify_one();
    }

    /// Waits for the plan with the largest benefit, the oldest of equals.
    fn take(&self) -> CompileRequest {
        let mut state = self.state.lock();
        loop {
            let best = state.plans.iter().enumerate().rev().max_by(|a, b| a.1.benefit.total_cmp(&b.1.benefit));
            if let Some((index, _)) = best.filter(|_| !state.is_draining) {
                let request = state.plans.remove(index).request;
                state.compiling += 1;
                state.optimising += usize::from(request.level > Level::Baseline);
                self.has_plans.store(!state.plans.is_empty(), Relaxed);
                return request;
            }
            self.added.wait(&mut state);
        }
    }

    fn stay_awake(&self) {
        let start = Instant::now();
        while !self.has_plans.load(Relaxed) && start.elapsed() < VIGIL {
            std::hint::spin_loop();
        }
    }

    /// Drops the plans for these methods, and frees the unloaded classes once no compilation can read them.
    pub fn forget(&self, is_unloaded: impl Fn(MethodRef) -> bool) {
        let mut state = self.state.lock();
        state.plans.retain(|plan| !is_unloaded(plan.request.method));
        self.finished.notify_all();
        state.is_draining = true;
        self.free_if_drained(&mut state);
    }

    /// The calling thread must be running, so that no collection is half way through forgetting classes.
    fn free_if_drained(&self, state: &mut State) {
        if state.is_draining && state.compiling == 0 {
            // SAFETY: code, profiles and the controller have forgotten the classes, and no compilation is under way.
            unsafe { vm().classes.free_unloaded() };
            state.is_draining = false;
            self.added.notify_all();
        }
    }

    fn finish(&self, _running: &mut Mutator, request: CompileRequest) {
        let mut state = self.state.lock();
        state.compiling -= 1;
        state.optimising -= usize::from(request.level > Level::Baseline);
        self.free_if_drained(&mut state);
        self.finished.notify_all();
    }
}

impl Jit {
    fn serve(&self) {
        let thread = Thread::new();
        thread.is_compiler.store(true, Relaxed);
        thread.attach().into_native();
        loop {
            let request = self.queue.take();
            if request.level > Level::Baseline {
                self.compile(thread, request);
            } else {
                // SAFETY: the requests of unloaded methods leave the queue, and no class is freed until this finishes.
                self.first_baseline(thread, unsafe { Method::from_ref(request.method) });
            }
            // SAFETY: the thread is the current one, and counts as being in native code.
            unsafe { Mutator::from_native(thread.jni_env(), |t| self.queue.finish(t, request)) };
            if request.level == Level::Baseline {
                self.queue.stay_awake();
            }
        }
    }

    /// Tells the controller and, if it wants compilation in the foreground, waits for what it plans.
    pub(super) fn report_and_wait(&self, t: &mut Mutator, event: Event) {
        vm().stats.count_reports.add(1);
        if self.report(event) && self.policy.foreground {
            vm().stats.foreground_waits.add(1);
            let is_busy = |state: &mut State| state.threads > 0 && state.compiling + state.plans.len() > 0;
            t.blocking(|| self.queue.finished.wait_while(&mut self.queue.state.lock(), is_busy));
        }
    }
}
