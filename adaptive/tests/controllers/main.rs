//! The controllers on a virtual clock: time passes only as events.

mod advice;
mod analytic;
mod conformance;
mod counting;

use std::time::Duration;

use cortado_api::{Activity, CallEdge, CompileRequest, Controller, Counts, Diagnostics, Event, Level};
use cortado_api::{MethodName, MethodRef};

const HOT: MethodRef = MethodRef(1);
const OTHER: MethodRef = MethodRef(2);

fn running(method: MethodRef, level: Level) -> Activity {
    Activity { method, bytecode_bytes: 200, level, installed: level, loop_header: None, counts: Counts::default() }
}

fn counted(method: MethodRef, calls: u64, loop_turns: u64) -> Activity {
    Activity { counts: Counts { calls, loop_turns }, ..running(method, Level::Baseline) }
}

fn whole(level: Level) -> CompileRequest {
    CompileRequest { method: HOT, level, loop_entry: None }
}

fn other(level: Level) -> CompileRequest {
    CompileRequest { method: OTHER, ..whole(level) }
}

fn compiled(request: CompileRequest, milliseconds: u64) -> Event {
    Event::Compiled { request, bytecode_bytes: 200, time: Duration::from_millis(milliseconds) }
}

fn edge(bci: u32) -> CallEdge {
    CallEdge { caller: HOT, bci, callee: OTHER }
}

fn name(method: MethodRef) -> MethodName {
    let (class, descriptor) = ("app.Größe".into(), "()V".into());
    MethodName { class, name: format!("100% of #{}\n", method.0), descriptor, ..MethodName::default() }
}

/// Reports an event several times, and gives what was requested.
fn feed(controller: &mut dyn Controller, event: Event, times: usize) -> Vec<CompileRequest> {
    let mut plans = Vec::new();
    (0..times).for_each(|_| controller.observe(event, &mut plans, &Diagnostics::default(), &name));
    plans.iter().map(|plan| plan.request).collect()
}

fn count(controller: &mut dyn Controller, activity: Activity) -> Vec<CompileRequest> {
    feed(controller, Event::Counted(activity), 1)
}
