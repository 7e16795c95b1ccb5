//! The controller that counts, with the thresholds of HotSpot 17.

use cortado_api::{
    Activity, CachedCode, CompileRequest, Controller, Counts, Diagnostics, Event, Level, MethodRef, Names, Plan,
    Policy, compiler_threads,
};
use hashbrown::HashMap;

use crate::agenda::Agenda;
use crate::outlet::Outlet;

/// How often the interpreter and baseline code look at the thresholds, in calls plus loop turns.
const INTERPRETER_INTERVAL: u32 = 100;
const BASELINE_INTERVAL: u32 = 1000;
/// So many waiting compilations for each compiler thread add the optimiser's thresholds once more.
const LOAD_FEEDBACK: f64 = 3.0;

struct Thresholds {
    calls: f64,
    /// With more calls than the first, the second is enough for calls and loop turns together.
    mixed: (f64, f64),
    loop_turns: f64,
}

const QUICK: Thresholds = Thresholds { calls: 200.0, mixed: (100.0, 2000.0), loop_turns: 60_000.0 };
const OPTIMISER: Thresholds = Thresholds { calls: 5000.0, mixed: (600.0, 15_000.0), loop_turns: 40_000.0 };

impl Thresholds {
    fn method_is_hot(&self, counts: Counts, scale: f64) -> bool {
        let (calls, steps) = (counts.calls as f64, counts.steps() as f64);
        calls > self.calls * scale || calls > self.mixed.0 * scale && steps > self.mixed.1 * scale
    }

    fn loop_is_hot(&self, counts: Counts, scale: f64) -> bool {
        counts.loop_turns as f64 > self.loop_turns * scale
    }
}

/// Compiles at the top level whatever has been called, or has looped, a fixed number of times.
pub struct Counters {
    top: Level,
    threads: usize,
    agenda: Agenda<(CompileRequest, Counts)>,
    /// A method whose code was dropped counts afresh, from its next report.
    origins: HashMap<MethodRef, Option<Counts>>,
}

impl Counters {
    pub fn new(top: Level, processors: usize) -> Self {
        let threads = compiler_threads(processors);
        Counters { top, threads, agenda: Agenda::new(threads), origins: HashMap::new() }
    }

    fn counted(&mut self, Activity { method, installed, loop_header, counts, .. }: Activity) {
        let origin = self.origins.get_mut(&method).map_or_else(Counts::default, |origin| *origin.get_or_insert(counts));
        let counts = Counts {
            calls: counts.calls.saturating_sub(origin.calls),
            loop_turns: counts.loop_turns.saturating_sub(origin.loop_turns),
        };
        let scale = 1.0 + self.agenda.waiting() as f64 / (LOAD_FEEDBACK * self.threads as f64);
        let whole = (installed < self.top && OPTIMISER.method_is_hot(counts, scale)).then_some(None);
        let running_loop = loop_header.filter(|_| OPTIMISER.loop_is_hot(counts, scale)).map(Some);
        for loop_entry in whole.into_iter().chain(running_loop) {
            let request = CompileRequest { method, level: self.top, loop_entry };
            self.agenda.wish((method, loop_entry), counts.steps() as f64, (request, counts));
        }
    }
}

impl Controller for Counters {
    fn policy(&self) -> Policy {
        let report_interval = (self.top > Level::Baseline).then_some(BASELINE_INTERVAL);
        Policy { baseline_threshold: INTERPRETER_INTERVAL, report_interval, tick: None, foreground: false }
    }

    fn wants_cached(&mut self, _: Activity, code: CachedCode) -> bool {
        self.agenda.is_open((code.request.method, code.request.loop_entry))
    }

    fn observe(&mut self, event: Event, plans: &mut Vec<Plan>, diagnostics: &Diagnostics, names: Names<'_>) {
        self.agenda.observe(event);
        match event {
            Event::Counted(activity) => self.counted(activity),
            Event::Invalidated(request) => _ = self.origins.insert(request.method, None),
            Event::Unloaded(method) => _ = self.origins.remove(&method),
            _ => {}
        }
        while let Some((request, counts)) = self.agenda.next() {
            self.agenda.start(request);
            let reason = || format!("{} calls and {} loop turns", counts.calls, counts.loop_turns);
            Outlet { plans, diagnostics, names }.send(Plan { request, benefit: 0.0 }, None, reason);
        }
    }

    /// The thread that wants baseline code compiles it, so the quick compiler has no queue to raise its thresholds.
    fn wants_baseline(&mut self, activity: Activity) -> bool {
        QUICK.method_is_hot(activity.counts, 1.0) || QUICK.loop_is_hot(activity.counts, 1.0)
    }
}
