//! The methods with the most samples: what the controller expected of each, and what came of it.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use cortado_api::Level;
use cortado_api::journal::{Entry, Happening, Records, Subject, Sums};
use maud::{Markup, html};

use crate::words::{milliseconds, percent, short_name, time, version};

pub const HINT: &str = "A method's time includes what was inlined in it. A choice totals its run time plus its \
                        compile time times the price, which is low while a processor is idle.";
const METHODS: usize = 30;
/// So many are unfolded at first.
const OPEN: usize = 2;
/// The table of one method has at most so many rows.
const ROWS: usize = 24;

#[derive(Default)]
struct Life<'a> {
    samples: Vec<(Duration, Level)>,
    entries: Vec<&'a Entry>,
}

pub fn draw(records: &Records) -> Markup {
    let mut lives = HashMap::<Subject, Life>::new();
    for sample in &records.samples {
        let stacks =
            std::iter::successors(Some(records.stacks[sample.stack]), |stack| Some(records.stacks[stack.caller?]));
        if let Some(frame) = stacks.map(|stack| stack.frame).find(|frame| !frame.is_inlined) {
            lives.entry(frame.method).or_default().samples.push((sample.at, frame.level));
        }
    }
    for entry in &records.entries {
        if let Happening::Decided { method, .. }
        | Happening::Compiled { method, .. }
        | Happening::Deoptimised { method, .. } = entry.happening
        {
            lives.entry(method).and_modify(|life| life.entries.push(entry));
        }
    }
    let mut lives = Vec::from_iter(lives);
    lives.sort_by_key(|(method, life)| (Reverse(life.samples.len()), *method));
    let (most, tick) = (lives.first().map_or(0, |(_, life)| life.samples.len()), milliseconds(records.tick));
    html! {
        @for (rank, (method, life)) in lives.iter().take(METHODS).enumerate() {
            @let name = &records.names[method.0];
            details open[rank < OPEN] {
                summary {
                    span.name { (short_name(name)) " " small { (name.source) } }
                    span.bar {
                        @for level in Level::ALL {
                            @let samples = life.samples.iter().filter(|sample| sample.1 == level).count();
                            i class=(level.name()) style={ "width:" (percent(samples, most)) }
                                title={ (level.name()) ": " (time(samples as f64 * tick)) } {}
                        }
                    }
                    span.figure { (time(life.samples.len() as f64 * tick)) }
                    span.figure { (percent(life.samples.len(), records.samples.len())) }
                }
                div.life { code { (name.class) "." (name.name) (name.descriptor) } (life.table(tick)) }
            }
        }
    }
}

impl Life<'_> {
    fn table(&self, tick: f64) -> Markup {
        let rows: Vec<_> = (0..self.entries.len()).filter_map(|index| self.row(index, tick)).collect();
        html! {
            @if rows.is_empty() {
                p.hint { "It was never compiled." }
            } @else {
                table {
                    tr {
                        th.figure { "At" } th { "Event" } th { "Why" }
                        th.figure { "Compile time" small { "predicted / actual" } }
                        th.figure { "Run time" small { "predicted / actual" } }
                    }
                    @for row in rows.iter().take(ROWS) { (row) }
                }
                @if rows.len() > ROWS { p.hint { "and " (rows.len() - ROWS) " more" } }
            }
        }
    }

    /// A decision has no row of its own: it stands beside its compilation.
    fn row(&self, index: usize, tick: f64) -> Option<Markup> {
        let Entry { start, duration, happening } = self.entries[index];
        let cells = match happening {
            Happening::Deoptimised { level, reason, .. } => html! {
                td { i.trouble {} "dropped " (level.name()) } td colspan="3" { (reason) }
            },
            &Happening::Compiled { level, loop_entry, ref code_bytes, .. } => {
                let (reason, sums) = self.decision(index, (level, loop_entry)).unwrap_or(("its counts", None));
                let predicted = sums.and_then(|sums| sums.totals.iter().find(|total| total.level == level));
                let pair = |predicted: Option<f64>, actual| {
                    html! { (predicted.map_or("–".into(), time)) " / " b { (time(actual)) } }
                };
                let colour = if code_bytes.is_ok() { level.name() } else { "trouble" };
                let ran = self.samples_after(index, level) as f64 * tick;
                html! {
                    td { i class=(colour) {} (version(level, loop_entry)) }
                    td {
                        @if let Some(sums) = sums { (choices(sums, level)) }
                        (reason)
                        @if let Err(failure) = code_bytes { "; it failed: " (failure) }
                    }
                    td.figure { (pair(predicted.map(|total| total.compile), milliseconds(*duration))) }
                    td.figure { (pair(predicted.map(|total| total.run), ran)) }
                }
            }
            _ => return None,
        };
        Some(html! { tr { td.figure { (time(milliseconds(*start))) } (cells) } })
    }

    /// The decision that led to the compilation at `index`.
    fn decision(&self, index: usize, compiled: (Level, Option<u32>)) -> Option<(&str, Option<&Sums>)> {
        self.entries[..index].iter().rev().find_map(|entry| match &entry.happening {
            Happening::Decided { level, loop_entry, reason, sums, .. } if (*level, *loop_entry) == compiled => {
                Some((reason.as_str(), sums.as_ref()))
            }
            _ => None,
        })
    }

    /// The samples at `level` from the compilation at `index` to the next one at that level.
    fn samples_after(&self, index: usize, level: Level) -> usize {
        let is_next =
            |entry: &&&Entry| matches!(entry.happening, Happening::Compiled { level: next, .. } if next == level);
        let end = |entry: &Entry| entry.start + entry.duration;
        let span = end(self.entries[index])
            ..self.entries[index + 1..].iter().find(is_next).map_or(Duration::MAX, |it| end(it));
        self.samples.iter().filter(|(at, sampled)| *sampled == level && span.contains(at)).count()
    }
}

fn choices(sums: &Sums, chosen: Level) -> Markup {
    html! {
        ul.choices {
            li { "stay " (time(sums.forecast)) }
            @for &total in &sums.totals {
                li.chosen[total.level == chosen]
                    title={ (time(total.run)) " to run, " (time(total.compile)) " to compile" } {
                    (total.level.name()) " " (time(sums.charged(total)))
                }
            }
        }
        "at a price of " (format!("{:.2}", sums.price)) ", "
    }
}
