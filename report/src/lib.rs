//! The page of `--report`. It has no script and loads nothing, and its template escapes every name.
//!
//! It is drawn from a journal alone, and knows no runtime and no plugin.

mod flames;
mod methods;
mod timeline;
mod words;

use std::time::Duration;

use cortado_api::Level;
use cortado_api::journal::{CAPACITY, Entry, Happening, Records};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::words::{milliseconds, percent, time};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

/// The page about a run of `program`. `setup` is a line about the VM.
pub fn page(program: &str, setup: &str, records: &Records) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (program) " on Cortado" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header { h1 { (program) } p { (setup) } }
                (summary(records))
                @if records.dropped > 0 {
                    p.warning {
                        "A report holds " (CAPACITY) " events and as many samples. The last " (records.dropped)
                        " of this run are missing."
                    }
                }
                (section("timeline", "Timeline", timeline::HINT, timeline::draw(records)))
                (section("flames", "Flame graph", flames::HINT, flames::draw(records)))
                (section("methods", "Hot methods", methods::HINT, methods::draw(records)))
            }
        }
    };
    page.into_string()
}

fn section(id: &str, title: &str, hint: &str, content: Markup) -> Markup {
    html! {
        section id=(id) {
            div.heading {
                h2 { (title) }
                ul.legend { @for level in Level::ALL { li { i class=(level.name()) {} (level.name()) } } }
            }
            p.hint { (hint) }
            (content)
        }
    }
}

fn summary(records: &Records) -> Markup {
    let total = |is_counted: fn(&Happening) -> bool| {
        let entries = records.entries.iter().filter(|entry| is_counted(&entry.happening));
        entries.fold((0, Duration::ZERO), |(count, sum), Entry { duration, .. }| (count + 1, sum + *duration))
    };
    let baseline = total(|it| matches!(it, Happening::Compiled { level: Level::Baseline, .. }));
    let optimised = total(|it| matches!(it, Happening::Compiled { level, .. } if *level > Level::Baseline));
    let dropped = total(|it| matches!(it, Happening::Deoptimised { .. }));
    let pauses = total(|it| matches!(it, Happening::Collected { .. }));
    let kernels = total(|it| matches!(it, Happening::Kernel { .. }));
    let samples = records.samples.len();
    let fast = records.samples.iter().filter(|sample| records.stacks[sample.stack].frame.level > Level::Baseline);
    let spent = |(count, sum): (usize, Duration), what: &str| (time(milliseconds(sum)), format!("{what}: {count}"));
    let tiles = [
        ("Run", (time(milliseconds(records.length)), format!("samples: {samples}"))),
        ("In optimised code", (percent(fast.count(), samples), format!("deoptimisations: {}", dropped.0))),
        ("Baseline compiler", spent(baseline, "compilations")),
        ("Optimiser", spent(optimised, "compilations")),
        ("GC pauses", spent(pauses, "collections")),
        ("Kernels", spent(kernels, "runs")),
    ];
    html! {
        dl.tiles { @for (name, (figure, detail)) in tiles { div { dt { (name) } dd { b { (figure) } (detail) } } } }
    }
}
