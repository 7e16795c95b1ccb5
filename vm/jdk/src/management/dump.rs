//! The thread dump that `SIGQUIT` and `jstack` get, laid out as tools that read HotSpot's expect it.

use std::fmt::Write;

use super::snapshot::{self, Snapshot};
use crate::natives::stack_trace;
use crate::prelude::*;
use crate::threads;
use crate::threads::status::{BLOCKED, IN_WAIT, PARKED, SLEEPING, TIMED};

/// Made without running Java code or allocating an object, so it works in a VM that is stuck or out of memory.
pub fn thread_dump(t: &mut Mutator) -> String {
    let (all, t) = (snapshot::take(t, false), &*t);
    let name = |position: usize| threads::name_of(all[position].thread.obj(t));
    let mut dump = format!("Full thread dump Cortado 64-Bit VM ({}):\n", env!("CARGO_PKG_VERSION"));
    for (position, thread) in all.iter().enumerate() {
        let daemon = if threads::is_daemon(thread.thread.obj(t)) { " daemon" } else { "" };
        _ = write!(dump, "\n\"{}\" #{}{daemon}\n", name(position), thread.id(t));
        _ = writeln!(dump, "   java.lang.Thread.State: {}{}", state(thread.status), stack(t, thread));
    }
    let cycles = snapshot::deadlocks(&all, BLOCKED | PARKED);
    for cycle in &cycles {
        dump += "\nFound one Java-level deadlock:\n=============================\n";
        for (&position, &holder) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
            let wish = if all[position].status & PARKED == 0 { "to lock monitor" } else { "for ownable synchronizer" };
            let awaited = all[position].awaited.map(|awaited| lock(t, awaited)).unwrap_or_default();
            let (waiter, holder) = (name(position), name(holder));
            _ = write!(dump, "\"{waiter}\":\n  waiting {wish} {awaited},\n  which is held by \"{holder}\"\n\n");
        }
        dump += "Java stack information for the threads listed above:\n===================================================\n";
        cycle.iter().for_each(|&position| _ = writeln!(dump, "\"{}\":{}", name(position), stack(t, &all[position])));
    }
    match cycles.len() {
        0 => dump,
        1 => dump + "\nFound 1 deadlock.\n",
        count => format!("{dump}\nFound {count} deadlocks.\n"),
    }
}

fn state(status: i32) -> String {
    let waiting = if status & TIMED == 0 { "WAITING" } else { "TIMED_WAITING" };
    match status & (BLOCKED | PARKED | SLEEPING | IN_WAIT) {
        BLOCKED => "BLOCKED (on object monitor)".into(),
        PARKED => format!("{waiting} (parking)"),
        SLEEPING => format!("{waiting} (sleeping)"),
        IN_WAIT => format!("{waiting} (on object monitor)"),
        _ => "RUNNABLE".into(),
    }
}

/// Objects move, so the number is the identity hash, which stays the same from one dump to the next.
fn lock(t: &Mutator, object: Handle) -> String {
    format!("<{:#018x}> (a {})", object.obj(t).identity_hash(t), object.class(t))
}

fn stack(t: &Mutator, thread: &Snapshot) -> String {
    let mut text = String::new();
    for (depth, frame) in thread.frames.iter().enumerate() {
        text += &stack_trace::spell(&[*frame]);
        if let Some(awaited) = thread.awaited.filter(|_| depth == 0) {
            let wish = match thread.status & (BLOCKED | PARKED) {
                BLOCKED => "waiting to lock",
                PARKED => "parking to wait for ",
                _ => "waiting on",
            };
            _ = write!(text, "\n\t- {wish} {}", lock(t, awaited));
        }
        for (monitor, _) in thread.monitors.iter().filter(|(_, taken_at)| *taken_at == Some(depth)) {
            _ = write!(text, "\n\t- locked {}", lock(t, *monitor));
        }
    }
    text
}
