//! The controller for tests: it sends as much code as it can through the compilers, at repeatable moments.

use cortado_api::{CompileRequest, Controller, Diagnostics, Event, Level, MethodRef, Plan, Policy, Topic};

use crate::ledger::Ledger;

const BASELINE_THRESHOLD: u32 = 10;
/// Short enough to reach most code of a test, and long enough to leave a profile to speculate on.
const REPORT_INTERVAL: u32 = 500;

/// Compiles a method at the top level at its first report, and a running loop at the next one.
pub struct Eager {
    top: Level,
    ledger: Ledger,
}

impl Eager {
    pub fn new(top: Level) -> Self {
        Eager { top, ledger: Ledger::default() }
    }
}

impl Controller for Eager {
    fn policy(&self) -> Policy {
        let report_interval = (self.top > Level::Baseline).then_some(REPORT_INTERVAL);
        Policy { baseline_threshold: BASELINE_THRESHOLD, report_interval, tick: None, foreground: true }
    }

    fn observe(
        &mut self,
        event: Event,
        plans: &mut Vec<Plan>,
        diagnostics: &Diagnostics,
        names: &dyn Fn(MethodRef) -> String,
    ) {
        self.ledger.observe(event);
        let Event::Counted(activity) = event else { return };
        let loop_entry = match activity.loop_header {
            _ if activity.installed < self.top => None,
            Some(header) => Some(header),
            None => return,
        };
        if self.ledger.is_open(activity.method, loop_entry) {
            let request = CompileRequest { method: activity.method, level: self.top, loop_entry };
            diagnostics.explain(Topic::Jit, || {
                format!("{}: {} after {REPORT_INTERVAL} calls and loop turns", names(request.method), self.top.name())
            });
            self.ledger.close(request);
            plans.push(Plan { request, benefit: 0.0 });
        }
    }
}
