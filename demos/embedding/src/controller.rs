use std::collections::HashMap;

use cortado::api::{CompileRequest, Controller, Diagnostics, Event, Level, MethodRef, Names, Plan, Policy, Topic};

/// Optimises a method, or a loop that is still running, when its baseline code reports for the third time.
pub struct ThirdReport {
    level: Level,
    reports: HashMap<(MethodRef, Option<u32>), u32>,
}

impl ThirdReport {
    pub fn new(level: Level) -> Self {
        Self { level, reports: HashMap::new() }
    }
}

impl Controller for ThirdReport {
    fn policy(&self) -> Policy {
        let report_interval = (self.level > Level::Baseline).then_some(2000);
        Policy { baseline_threshold: 100, report_interval, tick: None, foreground: false }
    }

    fn observe(&mut self, event: Event, plans: &mut Vec<Plan>, diagnostics: &Diagnostics, names: Names<'_>) {
        match event {
            Event::Counted(activity) => {
                // Once new calls get optimised code, only a frame that stays in its loop still reports.
                let (method, is_optimised) = (activity.method, activity.installed == self.level);
                let loop_entry = activity.loop_header.filter(|_| is_optimised);
                let reports = self.reports.entry((method, loop_entry)).or_default();
                *reports = reports.saturating_add(1);
                if *reports == 3 {
                    diagnostics.explain(Topic::Jit, || format!("third report of {}", names(method)));
                    plans
                        .push(Plan { request: CompileRequest { method, level: self.level, loop_entry }, benefit: 1.0 });
                }
            }
            Event::Invalidated(request) => _ = self.reports.remove(&(request.method, request.loop_entry)),
            Event::Unloaded(method) => self.reports.retain(|key, _| key.0 != method),
            _ => {}
        }
    }
}
