//! Where a controller's decisions go: to the VM, to `--explain=jit` and to the journal.

use std::fmt::Write;
use std::time::Duration;

use cortado_api::journal::{Happening, Sums};
use cortado_api::{CompileRequest, Diagnostics, Names, Plan, Topic};

pub(crate) struct Outlet<'a> {
    pub plans: &'a mut Vec<Plan>,
    pub diagnostics: &'a Diagnostics,
    pub names: Names<'a>,
}

impl Outlet<'_> {
    pub fn send(&mut self, plan: Plan, sums: Option<Sums>, reason: impl Fn() -> String) {
        let CompileRequest { method, level, loop_entry } = plan.request;
        self.diagnostics.explain(Topic::Jit, || {
            let action = if loop_entry.is_some() { "replace the running loop" } else { "compile" };
            let sums = sums.as_ref().map(|sums| format!("; {}", describe(sums))).unwrap_or_default();
            format!("{}: {}{sums}: {action} at {}", (self.names)(method), reason(), level.name())
        });
        if let Some(journal) = &self.diagnostics.journal {
            let method = journal.subject(method, || (self.names)(method));
            journal.record(Duration::ZERO, Happening::Decided { method, level, loop_entry, reason: reason(), sums });
        }
        self.plans.push(plan);
    }
}

pub(crate) fn describe(sums: &Sums) -> String {
    let mut text = format!("staying at {} costs {:.2} ms", sums.level.name(), sums.forecast);
    for &total in &sums.totals {
        _ = write!(text, ", {} {:.2} ms", total.level.name(), sums.charged(total));
    }
    format!("{text} at a price of {:.2}", sums.price)
}
