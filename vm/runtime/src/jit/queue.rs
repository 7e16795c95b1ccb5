//! The plans that wait for a compiler thread.

use cortado_api::{CompileRequest, Event, MethodRef, Plan, compiler_threads, processors};
use parking_lot::{Condvar, Mutex};

use crate::jit::Jit;
use crate::{Mutator, Thread, threads, vm};

const COMPILER_STACK: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Queue {
    state: Mutex<State>,
    added: Condvar,
    finished: Condvar,
}

#[derive(Default)]
struct State {
    plans: Vec<Plan>,
    threads: usize,
    compiling: usize,
    /// Unloaded classes wait for the compilations under way, so no other may begin.
    is_draining: bool,
}

impl Queue {
    pub fn add(&self, plan: Plan) {
        let mut state = self.state.lock();
        state.plans.push(plan);
        // Threads start when there is work for them.
        if state.threads < (state.compiling + state.plans.len()).min(compiler_threads(processors())) {
            match threads::spawn("Cortado compiler", COMPILER_STACK, || vm().jit.serve()) {
                Ok(_) => state.threads += 1,
                Err(error) => log::warn!("cannot start a compiler thread: {error}"),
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
                state.compiling += 1;
                return state.plans.remove(index).request;
            }
            self.added.wait(&mut state);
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

    fn finish(&self, _running: &mut Mutator) {
        let mut state = self.state.lock();
        state.compiling -= 1;
        self.free_if_drained(&mut state);
        self.finished.notify_all();
    }
}

impl Jit {
    fn serve(&self) {
        let thread = Thread::new();
        thread.is_compiler.store(true, std::sync::atomic::Ordering::Relaxed);
        thread.attach().into_native();
        loop {
            self.compile(thread, self.queue.take());
            // SAFETY: the thread is the current one, and counts as being in native code.
            unsafe { Mutator::from_native(thread.jni_env(), |t| self.queue.finish(t)) };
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
