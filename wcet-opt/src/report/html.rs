//! One self-contained page. It has no script and loads nothing, and its template escapes every name.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Bounds, Report, Visited, percent};
use crate::{Selection, Step};

/// Lines that are off the path are shown between lines on it that are at most this far apart.
const MAX_GAP: usize = 6;

impl Report {
    pub fn html(&self, deadline: Option<u64>) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width";
                    title { "Worst-case time" }
                    style { (PreEscaped(include_str!("style.css"))) }
                }
                body {
                    h1 { "Worst-case time" }
                    p.off { "In cycles of the timing model, not in time on any host." }
                    @for line in self.summary() { p { b { (line) } } }
                    @for line in self.failures(deadline) { p.failure { (line) } }
                    @match self {
                        Report::Analysed(found) => (paths(found, "", true)),
                        Report::Optimised { before, selection, after } => {
                            (plot(before, &selection.steps))
                            (choices(selection))
                            (paths(after, " after inlining", true))
                            (paths(before, " before inlining", false))
                        }
                        Report::Measured(_) => {}
                    }
                }
            }
        };
        page.into_string()
    }
}

/// An axis with round ticks.
struct Axis {
    ticks: Vec<u64>,
    /// The coordinates of the first and the last tick.
    ends: [f64; 2],
}

impl Axis {
    fn new(least: u64, most: u64, ends: [f64; 2]) -> Axis {
        let mut steps = (0..18).flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)));
        let step = steps.find(|step| step * 6 >= most - least).unwrap_or(most);
        Axis { ticks: (least / step..=most / step + 1).map(|tick| tick * step).collect(), ends }
    }

    fn place(&self, value: u64) -> f64 {
        let (first, last) = (self.ticks[0], self.ticks[self.ticks.len() - 1]);
        (self.ends[0] + (self.ends[1] - self.ends[0]) * (value - first) as f64 / (last - first) as f64).round()
    }
}

fn plot(before: &Bounds, steps: &[Step]) -> Markup {
    let later = steps.iter().map(|step| (step.code_bytes as u64, step.bound));
    let points: Vec<_> = [(before.code_bytes as u64, before.bound())].into_iter().chain(later).collect();
    let sizes = || points.iter().map(|point| point.0);
    let across = Axis::new(sizes().fold(u64::MAX, u64::min), sizes().fold(0, u64::max), [90.0, 610.0]);
    let up = Axis::new(0, before.bound(), [250.0, 30.0]);
    let places: Vec<_> = points.iter().map(|&(bytes, bound)| (across.place(bytes), up.place(bound))).collect();
    html! {
        h2 { "Bound against code size" }
        svg viewBox="0 0 640 296" role="img" aria-label="The bound after each step" {
            text.end x="82" y="12" { "cycles" }
            text x="350" y="290" { "bytes of code" }
            @for &tick in &up.ticks {
                path d={ "M90 " (up.place(tick)) "H610" } {}
                text.end x="82" y=(up.place(tick)) dy="4" { (tick) }
            }
            @for &tick in &across.ticks {
                path d={ "M" (across.place(tick)) " 30V255" } {}
                text x=(across.place(tick)) y="269" { (tick) }
            }
            polyline points={ @for (x, y) in &places { (x) "," (y) " " } } {}
            @for (step, ((x, y), (bytes, bound))) in places.iter().zip(&points).enumerate() {
                circle cx=(x) cy=(y) r="3" { title { "step " (step) ": " (bound) " cycles, " (bytes) " bytes" } }
            }
            @for (label, (x, y), dy) in [("before", places[0], -8), ("after", places[steps.len()], 18)] {
                text x=(x) y=(y) dy=(dy) { (label) }
            }
        }
    }
}

fn choices(Selection { steps, kept, .. }: &Selection) -> Markup {
    html! {
        details open {
            summary { h2 { "Inlining steps" } }
            table {
                tr { th.n { "Gain" } th.n { "Bytes" } th.n { "Bound" } th { "Place" } th { "Call" } }
                @for step in steps {
                    tr {
                        td.n { (step.gain) } td.n { (format!("{:+}", step.growth)) } td.n { (step.bound) }
                        td { (step.place) } td { (step.callee) span.off { " into " } (step.caller) }
                    }
                }
            }
        }
        @if !kept.is_empty() {
            details open {
                summary { h2 { "Calls that are left on the path" } }
                table {
                    tr { th.n { "Cycles" } th { "Place" } th { "Call" } th { "Why" } }
                    @for call in kept {
                        tr { td.n { (call.cycles) } td { (call.place) } td { (call.callee) } td { (call.reason) } }
                    }
                }
            }
        }
    }
}

fn paths(bounds: &Bounds, when: &str, is_open: bool) -> Markup {
    html! {
        @for target in &bounds.targets {
            details open[is_open] {
                summary { h2 { "The worst-case path of " (target.name) (when) } }
                @if target.first_misses > 0 {
                    p { "Loading the task into the method cache takes " (target.first_misses) " cycles besides." }
                }
                @let lines = target.path.iter().flat_map(|method| method.lines.values());
                @let dearest = lines.map(|line| line.cycles).fold(1, u64::max);
                @for method in &target.path { (source(method, target.bound, dearest)) }
            }
        }
    }
}

/// A method's lines, shaded by their cycles against those of the `dearest` line.
fn source(method: &Visited, bound: u64, dearest: u64) -> Markup {
    let share = format!("{:.1}%", percent(method.cycles(), bound));
    let gap_above = |number: u16| method.lines.range(..number).last().map_or(0..0, |(above, _)| above + 1..number);
    html! {
        h3 {
            (method.name) " "
            small { (method.file) " · " (method.cycles()) " cycles · " (share) " · called " (method.calls) "×" }
        }
        table {
            tr { th.n { "Cycles" } th.n { "Count" } th.n { "Line" } th { "Source" } }
            @for (&number, line) in &method.lines {
                @if gap_above(number).len() >= MAX_GAP {
                    tr.off { td {} td {} td.n { "⋮" } td {} }
                } @else {
                    @for skipped in gap_above(number) {
                        tr.off { td {} td {} td.n { (skipped) } td.code { (method.text(skipped)) } }
                    }
                }
                tr style=(format!("background:rgba(245,158,11,{:.2})", 0.05 + percent(line.cycles, dearest) / 200.0)) {
                    td.n { (line.cycles) } td.n { (line.count) } td.n { (number) }
                    td.code { (method.text(number)) @if let Some(text) = line.remark() { " " span.remark { (text) } } }
                }
            }
        }
    }
}
