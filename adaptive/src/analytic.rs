//! The cost-benefit controller of Arnold, Fink, Grove, Hind and Sweeney (OOPSLA 2000).
//!
//! A method is expected to run as long again as it has so far. Each higher level is priced at its compile time
//! plus the shortened run, doing nothing is priced at the whole run, and the cheapest wins.

use std::fmt::Write;
use std::time::Duration;

use cortado_api::{
    Activity, CallEdge, CompileRequest, Controller, Diagnostics, Event, Level, MethodRef, Plan, Policy, Topic,
};
use hashbrown::HashMap;

use crate::Rates;
use crate::call_graph::CallGraph;
use crate::ledger::Ledger;
use crate::rates::{COMPILED, position};

const SAMPLES_PER_PROCESSOR: usize = 3;
const EDGES_PER_PROCESSOR: usize = 160;
/// The call graph is worth compiling with once it has this many samples.
const ENOUGH_EDGES: usize = 100;
const TICKS_PER_DECAY: u64 = 100;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub rates: Rates,
    pub tick: Duration,
    pub processors: usize,
    /// The highest level to compile at.
    pub top: Level,
    /// Entries plus back edges after which the interpreter hands a method to the baseline compiler.
    pub baseline_threshold: u32,
    /// How many ticks to wait for a call graph. A program that makes few calls would never deliver one.
    pub patience: u64,
}

impl Settings {
    pub fn new(top: Level, processors: usize) -> Self {
        let tick = Duration::from_micros(500);
        Settings { rates: Rates::default(), tick, processors, top, baseline_threshold: 20, patience: 50 }
    }
}

/// A higher level, as seen from a lower one.
#[derive(Clone, Copy)]
struct Choice {
    level: Level,
    /// Its compile time, as a multiple of the baseline compiler's.
    cost: f64,
    /// Its run time, as a fraction of the lower level's.
    run: f64,
}

#[derive(Default)]
struct History {
    /// The samples of the method's version at each compiled level.
    samples: [f64; COMPILED.len()],
    /// The latest optimising compilation of the whole method.
    optimised: Option<Optimised>,
}

struct Optimised {
    level: Level,
    milliseconds: f64,
    /// A baseline frame has been reported since.
    has_straggler: bool,
}

pub struct Analytic {
    settings: Settings,
    /// For each compiled level, the higher ones that are faster.
    choices: [Vec<Choice>; COMPILED.len()],
    histories: HashMap<MethodRef, History>,
    /// The samples since the last round of decisions.
    batch: Vec<Activity>,
    calls: CallGraph,
    ledger: Ledger,
    ticks: u64,
    /// The sum of the logarithms of the baseline compiler's rates, and their number.
    baseline_rates: (f64, f64),
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

impl Analytic {
    pub fn new(settings: Settings) -> Self {
        let rates = settings.rates;
        let choices = COMPILED.map(|from| {
            let choice = |level| Choice {
                level,
                cost: rates[Level::Baseline].bytes_per_ms / rates[level].bytes_per_ms,
                run: rates[from].speedup / rates[level].speedup,
            };
            let higher = COMPILED.into_iter().filter(|&level| from < level && level <= settings.top);
            higher.map(choice).filter(|choice| choice.run < 1.0).collect()
        });
        Analytic {
            settings,
            choices,
            histories: HashMap::new(),
            batch: Vec::new(),
            calls: CallGraph::new(EDGES_PER_PROCESSOR * settings.processors),
            ledger: Ledger::default(),
            ticks: 0,
            baseline_rates: (0.0, 0.0),
        }
    }

    /// The geometric mean of this run's baseline compile rates, in bytes a millisecond.
    fn measured_rate(&self) -> f64 {
        let (logarithms, count) = self.baseline_rates;
        if count == 0.0 { self.settings.rates[Level::Baseline].bytes_per_ms } else { (logarithms / count).exp() }
    }

    fn samples(&self, activity: &Activity) -> f64 {
        self.histories.get(&activity.method).map_or(0.0, |history| history.samples[position(activity.level)])
    }

    /// How many more milliseconds this version is expected to run.
    fn forecast(&self, activity: &Activity) -> f64 {
        self.samples(activity) * milliseconds(self.settings.tick)
    }

    /// Counts a sample. At the end of a batch, gives the versions in it, hottest first.
    fn sample(&mut self, activity: Activity) -> Vec<Activity> {
        self.histories.entry(activity.method).or_default().samples[position(activity.level)] += 1.0;
        self.batch.push(activity);
        if self.batch.len() < SAMPLES_PER_PROCESSOR * self.settings.processors {
            return Vec::new();
        }
        let mut versions: Vec<Activity> = Vec::new();
        for newer in self.batch.drain(..).filter(|activity| activity.level < self.settings.top) {
            match versions.iter_mut().find(|older| (older.method, older.level) == (newer.method, newer.level)) {
                Some(older) => *older = Activity { loop_header: newer.loop_header.or(older.loop_header), ..newer },
                None => versions.push(newer),
            }
        }
        versions.sort_by(|a, b| self.samples(b).total_cmp(&self.samples(a)));
        versions
    }

    /// Each choice with its total of compile time and run time.
    fn totals(&self, activity: &Activity) -> impl Iterator<Item = (Level, f64)> {
        let is_early = self.calls.delivered < ENOUGH_EDGES && self.ticks < self.settings.patience;
        let (forecast, baseline_time) =
            (self.forecast(activity), activity.bytecode_bytes as f64 / self.measured_rate());
        let choices = self.choices[position(activity.level)].iter();
        choices
            .filter(move |choice| !is_early || choice.level == Level::O0)
            .map(move |choice| (choice.level, baseline_time * choice.cost + forecast * choice.run))
    }

    fn plan_method(&self, activity: &Activity) -> Option<Plan> {
        // `min_by` keeps the first of equals, which is the lower level.
        let (level, total) = self.totals(activity).min_by(|a, b| a.1.total_cmp(&b.1))?;
        let request = CompileRequest { method: activity.method, level, loop_entry: None };
        Some(Plan { request, benefit: self.forecast(activity) - total })
    }

    /// Considers a baseline frame that keeps running although its method is optimised.
    fn plan_loop(&mut self, activity: &Activity) -> Option<Plan> {
        let forecast = self.forecast(activity);
        let history = self.histories.get_mut(&activity.method)?;
        let optimised = history.optimised.as_mut()?;
        if !std::mem::replace(&mut optimised.has_straggler, true) {
            history.samples[position(Level::Baseline)] = 0.0;
            return None;
        }
        let rates = &self.settings.rates;
        let speedup = rates[optimised.level].speedup / rates[Level::Baseline].speedup;
        // An optimised frame is never replaced, so a long loop has this one chance to reach the top level.
        let request = CompileRequest {
            method: activity.method,
            level: self.settings.top,
            loop_entry: Some(activity.loop_header?),
        };
        Some(Plan { request, benefit: forecast - (forecast / speedup + optimised.milliseconds) })
    }

    fn decide(&mut self, activity: &Activity) -> Option<Plan> {
        let optimised = self.histories.get(&activity.method).and_then(|history| history.optimised.as_ref());
        let installed = optimised.map_or(activity.installed, |optimised| optimised.level);
        let plan = match activity.level {
            level if level == installed => self.plan_method(activity),
            Level::Baseline => self.plan_loop(activity),
            _ => None,
        };
        plan.filter(|plan| plan.benefit > 0.0 && self.ledger.is_open(activity.method, plan.request.loop_entry))
    }

    fn explanation(&self, activity: &Activity, plan: Option<Plan>) -> String {
        let mut line = format!("staying at {} costs {:.1} ms", activity.level.name(), self.forecast(activity));
        for (level, total) in self.totals(activity) {
            _ = write!(line, ", {} {total:.1} ms", level.name());
        }
        match plan.map(|plan| plan.request) {
            Some(CompileRequest { level, loop_entry: None, .. }) => format!("{line}: compile at {}", level.name()),
            Some(CompileRequest { level, .. }) => format!("{line}: replace the running loop at {}", level.name()),
            None if self.ledger.is_open(activity.method, None) => format!("{line}: stay"),
            None => format!("{line}: a compilation is under way or has failed"),
        }
    }

    fn compiled(&mut self, request: CompileRequest, bytecode_bytes: usize, milliseconds: f64) {
        if request.level == Level::Baseline {
            let logarithm = (bytecode_bytes as f64 / milliseconds).ln();
            if logarithm.is_finite() {
                self.baseline_rates.0 += logarithm;
                self.baseline_rates.1 += 1.0;
            }
        } else if request.loop_entry.is_none() {
            let history = self.histories.entry(request.method).or_default();
            let optimised = Optimised { level: request.level, milliseconds, has_straggler: false };
            let old = history.optimised.replace(optimised).map_or(Level::Baseline, |old| old.level);
            let speedup = self.settings.rates[request.level].speedup / self.settings.rates[old].speedup;
            history.samples[position(request.level)] += std::mem::take(&mut history.samples[position(old)]) / speedup;
        }
    }
}

impl Controller for Analytic {
    fn policy(&self) -> Policy {
        let Settings { baseline_threshold, tick, top, .. } = self.settings;
        Policy {
            baseline_threshold,
            report_interval: None,
            tick: (top > Level::Baseline).then_some(tick),
            foreground: false,
        }
    }

    fn observe(
        &mut self,
        event: Event,
        plans: &mut Vec<Plan>,
        diagnostics: &Diagnostics,
        names: &dyn Fn(MethodRef) -> String,
    ) {
        self.ledger.observe(event);
        match event {
            Event::Tick => {
                self.ticks += 1;
                if self.ticks.is_multiple_of(TICKS_PER_DECAY) {
                    self.calls.decay();
                }
            }
            Event::Sample(activity) if activity.level >= Level::Baseline => {
                for version in self.sample(activity) {
                    let plan = self.decide(&version);
                    diagnostics.explain(Topic::Jit, || {
                        format!("{}: {}", names(version.method), self.explanation(&version, plan))
                    });
                    plans.extend(plan.inspect(|plan| self.ledger.close(plan.request)));
                }
            }
            Event::Call(edge) => self.calls.sample(edge),
            Event::Compiled { request, bytecode_bytes, time } => {
                self.compiled(request, bytecode_bytes, milliseconds(time))
            }
            // The method starts afresh, which gives its profile time to record what the compiler had not seen.
            Event::Invalidated(CompileRequest { method, loop_entry: None, .. }) | Event::Unloaded(method) => {
                self.histories.remove(&method);
                self.batch.retain(|activity| activity.method != method);
            }
            Event::Sample(_) | Event::Counted(_) | Event::Failed(_) | Event::Invalidated(_) => {}
        }
    }

    fn is_hot_edge(&self, edge: CallEdge) -> bool {
        self.calls.is_hot(edge)
    }
}
