//! The results as text, as JSON and as a web page.

mod bounds;
mod html;

use std::fmt::Write;

pub use bounds::Bounds;
use bounds::{Line, Target, Visited};
use serde_json::{Value, json};

use crate::{KeptCall, Measurement, Selection, Step};

/// How many of the calls that were not inlined are printed.
const MAX_KEPT_CALLS: usize = 10;

/// What one command found.
pub enum Report {
    Analysed(Bounds),
    Optimised { before: Bounds, selection: Selection, after: Bounds },
    Measured(Vec<Measurement>),
}

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

impl Report {
    pub fn json(&self) -> Value {
        match self {
            Report::Analysed(found) => bounds_json(found),
            Report::Optimised { before, selection, after } => {
                let step = |it: &Step| {
                    json!({
                        "place": it.place, "caller": it.caller, "callee": it.callee, "gain": it.gain,
                        "growth": it.growth, "bound": it.bound, "code_bytes": it.code_bytes,
                    })
                };
                let kept = |it: &KeptCall| {
                    let KeptCall { place, callee, cycles, reason } = it;
                    json!({"place": place, "callee": callee, "cycles": cycles, "reason": reason})
                };
                let mut object = bounds_json(after);
                object["bound_before"] = before.bound().into();
                object["code_bytes_before"] = before.code_bytes.into();
                object["steps"] = selection.steps.iter().map(step).collect();
                object["kept_calls"] = selection.kept.iter().map(kept).collect();
                object["inlined_elsewhere"] = selection.elsewhere.into();
                object
            }
            Report::Measured(all) => {
                let target = |it: &Measurement| {
                    json!({
                        "target": it.name, "runs": it.runs, "thrown": it.thrown, "longest_run": it.longest_run,
                        "shortest_run": it.shortest_run, "bound": it.bound, "problems": Vec::from_iter(&it.problems),
                    })
                };
                let targets: Value = all.iter().map(target).collect();
                json!({"longest_run": all.iter().map(|it| it.longest_run).max(), "targets": targets})
            }
        }
    }

    /// What should fail a build: a missed deadline, an exceeded annotation, or a target that was not measured.
    pub fn failures(&self, deadline: Option<u64>) -> Vec<String> {
        let past = |name: &str, cycles: u64, what: &str, limit: Option<u64>| {
            let limit = limit.filter(|&limit| cycles > limit)?;
            Some(format!("{name} exceeds {what} of {limit} cycles by {}", cycles - limit))
        };
        match self {
            Report::Analysed(found) | Report::Optimised { after: found, .. } => {
                found.targets.iter().filter_map(|it| past(&it.name, it.bound, "the deadline", deadline)).collect()
            }
            Report::Measured(all) => {
                let failures = |it: &Measurement| {
                    let unseen = (it.runs == 0).then(|| format!("no call of {} was measured", it.name));
                    let limits = [("its bound", it.bound), ("the deadline", deadline)].into_iter();
                    let late = limits.filter_map(|(what, limit)| past(&it.name, it.longest_run, what, limit));
                    Vec::from_iter(it.problems.iter().cloned().chain(unseen).chain(late))
                };
                all.iter().flat_map(failures).collect()
            }
        }
    }

    /// A sentence for each target.
    fn summary(&self) -> Vec<String> {
        let caveat = |found: &Bounds| if found.is_safe { "" } else { " if the method cache never misses" };
        match self {
            Report::Analysed(found) => found
                .targets
                .iter()
                .map(|it| format!("{}: at most {} cycles{}", it.name, it.bound, caveat(found)))
                .collect(),
            Report::Optimised { before, after, .. } => {
                let change = |(old, new): (&Target, &Target)| {
                    let (share, caveat) = (percent(new.bound, old.bound), caveat(after));
                    format!(
                        "{}: at most {} cycles{caveat}, {share:.0}% of the {} before",
                        new.name, new.bound, old.bound
                    )
                };
                let size = format!("The task has {} bytes of code, and had {}", after.code_bytes, before.code_bytes);
                before.targets.iter().zip(&after.targets).map(change).chain([size]).collect()
            }
            Report::Measured(all) => all.iter().map(measurement_text).collect(),
        }
    }

    pub fn text(&self) -> String {
        let mut out = self.summary().join("\n") + "\n";
        match self {
            Report::Analysed(found) => found.targets.iter().for_each(|target| write_path(&mut out, target)),
            Report::Optimised { selection, .. } => write_selection(&mut out, selection),
            Report::Measured(_) => {}
        }
        out
    }
}

fn bounds_json(bounds: &Bounds) -> Value {
    let line = |(number, line): (&u16, &Line)| {
        let turns = line.turns.map(|(turns, _)| turns);
        json!({"line": number, "count": line.count, "cycles": line.cycles, "loop_bound": turns})
    };
    let method = |it: &Visited| {
        let lines: Value = it.lines.iter().map(line).collect();
        json!({"method": it.name, "file": it.file, "calls": it.calls, "cycles": it.cycles(), "lines": lines})
    };
    let target = |it: &Target| {
        let path: Value = it.path.iter().map(method).collect();
        json!({"target": it.name, "bound": it.bound, "cache_loads": it.first_misses, "path": path})
    };
    let targets: Value = bounds.targets.iter().map(target).collect();
    json!({"bound": bounds.bound(), "code_bytes": bounds.code_bytes, "targets": targets})
}

fn measurement_text(Measurement { name, runs, thrown, longest_run, shortest_run, bound, .. }: &Measurement) -> String {
    let mut text = match runs {
        0 => format!("{name}: no runs"),
        1 => format!("{name}: one run of {longest_run} cycles"),
        _ => format!("{name}: {runs} runs of {shortest_run} to {longest_run} cycles"),
    };
    if let (Some(bound), 1..) = (*bound, runs) {
        _ = write!(text, ", which is {:.1}% of the bound of {bound}", percent(*longest_run, bound));
    }
    if *thrown > 0 {
        _ = write!(text, "; left out because something was thrown: {thrown}");
    }
    text
}

fn write_selection(out: &mut String, Selection { steps, kept, elsewhere }: &Selection) {
    if !steps.is_empty() {
        _ = writeln!(out, "\n{:>10} {:>6} {:>10}  inlined call", "gain", "bytes", "bound");
    }
    for Step { gain, growth, bound, place, callee, caller, .. } in steps {
        _ = writeln!(out, "{gain:>10} {growth:>+6} {bound:>10}  {place}: {callee} into {caller}");
    }
    if !kept.is_empty() {
        _ = writeln!(out, "\n{:>10}  call that is left on the worst-case path", "cycles");
    }
    for KeptCall { place, callee, cycles, reason } in kept.iter().take(MAX_KEPT_CALLS) {
        _ = writeln!(out, "{cycles:>10}  {place}: {callee}: {reason}");
    }
    if kept.len() > MAX_KEPT_CALLS {
        _ = writeln!(out, "{:>10}  and {} more, which --json and --report list", "", kept.len() - MAX_KEPT_CALLS);
    }
    if *elsewhere > 0 {
        _ = writeln!(out, "\nCalls inlined outside the task, for the average case: {elsewhere}");
    }
}

fn write_path(out: &mut String, target: &Target) {
    let share = |cycles: u64| format!("{cycles:>10} {:>5.1}%", percent(cycles, target.bound));
    _ = writeln!(out, "\n{:>10} {:>6} {:>8}  the worst-case path of {}", "cycles", "share", "count", target.name);
    for method in &target.path {
        _ = writeln!(out, "{} {:>8}  {}", share(method.cycles()), method.calls, method.name);
        for (&number, line) in method.lines.iter().filter(|(number, _)| **number != 0) {
            let remark = line.remark().map_or(String::new(), |remark| format!("  [{remark}]"));
            let text = format!("{}:{number}  {}{remark}", method.file, method.text(number).trim());
            _ = writeln!(out, "{} {:>8}      {}", share(line.cycles), line.count, text.trim_end());
        }
    }
    if target.first_misses > 0 {
        _ = writeln!(out, "{} {:>8}  loading the task into the method cache", share(target.first_misses), 1);
    }
}
