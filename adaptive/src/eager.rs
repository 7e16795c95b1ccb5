//! The controller for tests: it sends as much code as it can through the compilers, at repeatable moments.

use cortado_api::{Activity, CachedCode, CompileRequest, Controller, Diagnostics, Event, Level, Names, Plan, Policy};

use crate::agenda::Agenda;
use crate::outlet::Outlet;

const BASELINE_THRESHOLD: u32 = 10;
/// Short enough to reach most code of a test, and long enough to leave a profile to speculate on.
const REPORT_INTERVAL: u32 = 500;

/// Compiles a method at the top level at its first report, and a running loop at the next one.
pub struct Eager {
    top: Level,
    agenda: Agenda<()>,
}

impl Eager {
    pub fn new(top: Level) -> Self {
        Eager { top, agenda: Agenda::new(usize::MAX) }
    }
}

impl Controller for Eager {
    fn policy(&self) -> Policy {
        let report_interval = (self.top > Level::Baseline).then_some(REPORT_INTERVAL);
        Policy { baseline_threshold: BASELINE_THRESHOLD, report_interval, tick: None, foreground: true }
    }

    fn wants_cached(&mut self, _: Activity, code: CachedCode) -> bool {
        self.agenda.is_open((code.request.method, code.request.loop_entry))
    }

    fn observe(&mut self, event: Event, plans: &mut Vec<Plan>, diagnostics: &Diagnostics, names: Names<'_>) {
        self.agenda.observe(event);
        let Event::Counted(activity) = event else { return };
        let loop_entry = match activity.loop_header {
            _ if activity.installed < self.top => None,
            Some(header) => Some(header),
            None => return,
        };
        if self.agenda.is_open((activity.method, loop_entry)) {
            let request = CompileRequest { method: activity.method, level: self.top, loop_entry };
            self.agenda.start(request);
            let reason = || format!("{REPORT_INTERVAL} more calls and loop turns");
            Outlet { plans, diagnostics, names }.send(Plan { request, benefit: 0.0 }, None, reason);
        }
    }
}
