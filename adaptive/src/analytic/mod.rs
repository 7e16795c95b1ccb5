//! The cost-benefit controller of Arnold, Fink, Grove, Hind and Sweeney (OOPSLA 2000).
//!
//! A method is expected to run as long again as it has so far. Each higher level is priced at its compile time
//! plus the shortened run, doing nothing is priced at the whole run, and the cheapest wins.

mod call_graph;
mod history;
mod model;
mod trials;

use std::time::Duration;

use cortado_api::journal::{Sums, Total};
use cortado_api::{
    Activity, CachedCode, CallEdge, CompileRequest, Controller, Diagnostics, Event, Level, MethodRef, Names, Plan,
    Policy, Topic, compiler_threads,
};
use hashbrown::HashMap;

use self::call_graph::CallGraph;
use self::history::{History, Optimised};
use self::model::Model;
pub(crate) use self::model::baseline_pays;
use self::trials::Trials;
use crate::Rates;
use crate::agenda::Agenda;
use crate::outlet::{Outlet, describe};

/// How often the interpreter asks whether baseline code would pay, in calls plus loop turns.
pub(crate) const INTERPRETER_INTERVAL: u32 = 10;
/// The milliseconds that any compilation costs the program: it wakes a thread, and then runs code that is in no cache.
const OVERHEAD: f64 = 0.1;
/// The milliseconds that the optimiser takes for the smallest of methods, with what it inlines.
const LEAST_COMPILE_TIME: f64 = 0.2;
const LOADED_BYTES_PER_MILLISECOND: f64 = 50e3;
const SAMPLES_PER_PROCESSOR: usize = 3;
const EDGES_PER_PROCESSOR: usize = 160;
/// The call graph is worth compiling with once it has this many samples.
const ENOUGH_EDGES: usize = 100;
const TICKS_PER_DECAY: u64 = 100;
/// What was seen at tick `t` weighs `(t + MEMORY) / (now + MEMORY)`. So a past phase fades, and yet a method that
/// keeps running gains without limit, however small its share.
const MEMORY: f64 = 500.0;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub rates: Rates,
    pub tick: Duration,
    pub processors: usize,
    /// The highest level to compile at.
    pub top: Level,
    /// Baseline code reports its counts after every so many calls and loop turns.
    pub report_interval: Option<u32>,
    /// What a millisecond of compiling counts for while a processor is idle.
    pub idle_price: f64,
    /// How many ticks to wait for a call graph. A program that makes few calls would never deliver one.
    pub patience: u64,
}

impl Settings {
    pub fn new(top: Level, processors: usize) -> Self {
        Settings {
            rates: Rates::default(),
            tick: Duration::from_millis(4),
            processors,
            top,
            report_interval: Some(1000),
            idle_price: 0.05,
            patience: 5,
        }
    }
}

pub struct Analytic {
    settings: Settings,
    model: Model,
    histories: HashMap<MethodRef, History>,
    /// The samples since the last round of decisions.
    batch: Vec<Activity>,
    calls: CallGraph,
    trials: Trials,
    /// The versions that are worth compiling. Their sums are done again when a compiler thread is free.
    agenda: Agenda<Activity>,
    ticks: u64,
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

impl Analytic {
    pub fn new(settings: Settings) -> Self {
        Analytic {
            settings,
            model: Model::new(&settings),
            histories: HashMap::new(),
            batch: Vec::new(),
            calls: CallGraph::new(EDGES_PER_PROCESSOR * settings.processors),
            trials: Trials::default(),
            agenda: Agenda::new(compiler_threads(settings.processors)),
            ticks: 0,
        }
    }

    fn tick(&mut self, busy: usize) {
        self.ticks += 1;
        self.model.learn_load(busy < self.settings.processors);
        if self.ticks.is_multiple_of(TICKS_PER_DECAY) {
            let factor = 1.0 - TICKS_PER_DECAY as f64 / (self.ticks as f64 + MEMORY);
            self.histories.values_mut().for_each(|history| history.decay(factor));
            self.agenda.scale_ranks(factor);
            self.calls.decay();
        }
    }

    /// Adds a frame's counts and so many samples to its method's history.
    fn credit(&mut self, activity: &Activity, samples: f64) {
        let history = self.histories.entry(activity.method).or_default();
        history.bytecode_bytes = activity.bytecode_bytes;
        history.samples[activity.level as usize] += samples;
        if activity.level == Level::Baseline {
            self.model.learn_step_time(samples * milliseconds(self.settings.tick), history.count(activity));
        }
    }

    /// Counts a sample. At the end of a batch, gives the versions in it that could be improved.
    fn sample(&mut self, activity: Activity) -> Vec<Activity> {
        self.credit(&activity, 1.0);
        let (samples, promised) = self.trials.sample(activity.method);
        self.model.learn_run_time(samples, promised);
        self.batch.push(activity);
        let mut versions: Vec<Activity> = Vec::new();
        if self.batch.len() >= SAMPLES_PER_PROCESSOR * self.settings.processors {
            for newer in self.batch.drain(..) {
                match versions.iter_mut().find(|older| (older.method, older.level) == (newer.method, newer.level)) {
                    Some(older) => *older = Activity { loop_header: newer.loop_header.or(older.loop_header), ..newer },
                    None => versions.push(newer),
                }
            }
        }
        versions
    }

    /// The choices for a version, and the loop that they are for. `None` if it has none.
    fn sums(&self, activity: &Activity) -> Option<(Sums, Option<u32>)> {
        let (history, tick) = (self.histories.get(&activity.method)?, milliseconds(self.settings.tick));
        let forecast = history.time(activity.level, &self.model, tick) * tick;
        let (totals, loop_entry): (Vec<_>, _) = match history.optimised {
            // The frame keeps running although its method is optimised. An optimised frame is never replaced, so a
            // long loop has this one chance to reach the top level.
            Some(optimised) if activity.level == Level::Baseline => {
                let run = forecast * self.model.corrected(self.model.nominal_run(Level::Baseline, optimised.level));
                let total = Total { level: self.settings.top, compile: optimised.milliseconds, run };
                (vec![total], Some(activity.loop_header?))
            }
            optimised if optimised.map_or(activity.installed, |optimised| optimised.level) == activity.level => {
                let is_early = self.calls.delivered < ENOUGH_EDGES && self.ticks < self.settings.patience;
                let has_new_edge = optimised.is_some_and(|optimised| optimised.has_new_edge);
                let totals = self.model.totals(activity, forecast, has_new_edge);
                // Optimised code neither counts nor profiles, so an idle processor skips the levels on the way.
                let only = if self.model.has_idle_processor() {
                    Some(self.settings.top)
                } else {
                    is_early.then_some(Level::O0)
                };
                (totals.filter(|total| only.is_none_or(|only| total.level == only)).collect(), None)
            }
            _ => return None,
        };
        let (price, overhead) = (self.model.price() * history.back_off(), OVERHEAD);
        let sums = Sums { level: activity.level, forecast, price, overhead, totals };
        (!sums.totals.is_empty() && self.agenda.is_open((activity.method, loop_entry))).then_some((sums, loop_entry))
    }

    /// Puts a version on the agenda if compiling would pay. If it would not, gives the sums.
    fn consider(&mut self, activity: Activity) -> Option<Sums> {
        let history = self.histories.get_mut(&activity.method)?;
        if activity.level == Level::Baseline
            && let Some(optimised) = &mut history.optimised
            && !std::mem::replace(&mut optimised.has_straggler, true)
        {
            history.clear(Level::Baseline);
            return None;
        }
        let (sums, loop_entry) = self.sums(&activity)?;
        let Some(plan) = best_plan(activity.method, &sums, loop_entry) else { return Some(sums) };
        // Where compiling is cheap, what runs short is the compiler's time, so the saving for each millisecond decides.
        let effort = sums.totals.last().filter(|_| self.model.has_idle_processor());
        let rank = plan.benefit / effort.map_or(1.0, |total| LEAST_COMPILE_TIME + total.compile);
        self.agenda.wish((activity.method, loop_entry), rank, activity);
        None
    }

    fn call(&mut self, edge: CallEdge, within: Option<CompileRequest>) {
        self.calls.sample(edge);
        if let Some(CompileRequest { method, level, loop_entry: None }) = within
            && let Some(optimised) = self.histories.get_mut(&method).and_then(|history| history.optimised.as_mut())
            && level == optimised.level.max(Level::O1)
            && self.calls.has_turned_hot(edge)
        {
            optimised.has_new_edge = true;
        }
    }

    fn optimised(&mut self, CompileRequest { method, level, loop_entry }: CompileRequest, took: f64) {
        let history = self.histories.entry(method).or_default();
        if history.bytecode_bytes > 0 && took > 0.0 {
            self.model.learn_compile_time(level, history.bytecode_bytes, took);
        }
        if loop_entry.is_none() {
            let optimised = Optimised { level, milliseconds: took, has_straggler: false, has_new_edge: false };
            let old = history.optimised.replace(optimised).map_or(Level::Baseline, |old| old.level);
            let (time, run) =
                (history.time(old, &self.model, milliseconds(self.settings.tick)), self.model.nominal_run(old, level));
            history.clear(old);
            history.samples[level as usize] += time * self.model.corrected(run);
            self.trials.open(method, run);
        }
    }

    fn forget_samples(&mut self, method: MethodRef) {
        self.batch.retain(|activity| activity.method != method);
        self.trials.cancel(method);
    }

    fn send_plans(&mut self, outlet: &mut Outlet) {
        while let Some(activity) = self.agenda.next() {
            let Some((sums, loop_entry)) = self.sums(&activity) else { continue };
            let Some(plan) = best_plan(activity.method, &sums, loop_entry) else { continue };
            self.agenda.start(plan.request);
            let cause = if plan.request.level == activity.level { "a call has turned hot, and " } else { "" };
            outlet.send(plan, Some(sums), || format!("{cause}it should save {:.2} ms", plan.benefit));
        }
    }
}

/// The choice with the least total, if that is less than doing nothing.
fn best_plan(method: MethodRef, sums: &Sums, loop_entry: Option<u32>) -> Option<Plan> {
    let charged = sums.totals.iter().map(|&total| (total.level, sums.charged(total)));
    // `min_by` keeps the first of equals, which is the lower level.
    let (level, total) = charged.min_by(|a, b| a.1.total_cmp(&b.1))?;
    let request = CompileRequest { method, level, loop_entry };
    (total < sums.forecast).then_some(Plan { request, benefit: sums.forecast - total })
}

impl Controller for Analytic {
    fn policy(&self) -> Policy {
        let optimises = self.settings.top > Level::Baseline;
        Policy {
            baseline_threshold: INTERPRETER_INTERVAL,
            report_interval: self.settings.report_interval.filter(|_| optimises),
            tick: optimises.then_some(self.settings.tick),
            foreground: false,
        }
    }

    fn observe(&mut self, event: Event, plans: &mut Vec<Plan>, diagnostics: &Diagnostics, names: Names<'_>) {
        self.agenda.observe(event);
        match event {
            Event::Tick { busy } => self.tick(busy),
            Event::Sample(activity) if activity.level >= Level::Baseline => {
                for version in self.sample(activity) {
                    if let Some(sums) = self.consider(version) {
                        let line = || format!("{}: {}: stay", names(version.method), describe(&sums));
                        diagnostics.explain(Topic::Jit, line);
                    }
                }
            }
            Event::Counted(activity) => {
                self.credit(&activity, 0.0);
                self.consider(activity);
            }
            Event::Call { edge, within } => self.call(edge, within),
            Event::Compiled { request, bytecode_bytes, time } => match request.level {
                Level::Baseline => self.model.learn_compile_time(Level::Baseline, bytecode_bytes, milliseconds(time)),
                _ => self.optimised(request, milliseconds(time)),
            },
            Event::Invalidated(CompileRequest { method, loop_entry, .. }) => {
                self.histories.entry(method).or_default().strike(loop_entry.is_none());
                self.forget_samples(method);
            }
            Event::Unloaded(method) => {
                self.histories.remove(&method);
                self.forget_samples(method);
            }
            Event::Sample(_) | Event::Failed(_) => {}
        }
        self.send_plans(&mut Outlet { plans, diagnostics, names });
    }

    fn wants_baseline(&mut self, activity: Activity) -> bool {
        // The first baseline code comes before the first tick, while the program still has one thread.
        let is_starting = self.ticks == 0 && self.settings.processors > 1;
        let price = if is_starting { self.settings.idle_price } else { self.model.price() };
        baseline_pays(&self.settings.rates, &activity, price)
    }

    /// An earlier run expected the code to save more than it took to compile, and this one is expected to be alike.
    fn wants_cached(&mut self, _: Activity, code: CachedCode) -> bool {
        let load = code.bytes as f64 / LOADED_BYTES_PER_MILLISECOND;
        load < milliseconds(code.compile_time) && self.agenda.is_open((code.request.method, code.request.loop_entry))
    }

    fn is_hot_edge(&mut self, edge: CallEdge) -> bool {
        self.calls.answer(edge)
    }
}
