//! The run from left to right: which engines ran, what interrupted them, and the heap.

use std::collections::BTreeMap;
use std::time::Duration;

use cortado_api::journal::{Entry, Happening, Records};
use cortado_api::{HeapUsage, Level};
use maud::{Markup, html};

use crate::words::{megabytes, milliseconds, time, version};

pub const HINT: &str = "Point at a mark to see what it is.";

const LEFT: f64 = 116.0;
const WIDTH: f64 = 1000.0;
const GAP: f64 = 8.0;
const CHART: f64 = 84.0;
const LANE: f64 = 16.0;
const LANES: [&str; 5] = ["Baseline compiler", "Optimiser", "Deoptimisations", "GC pauses", "Kernels"];
const THINNEST_MARK: f64 = 1.0;
/// The engines' chart has at most so many columns, and about so many samples in each at least.
const MAX_COLUMNS: usize = 125;
const SAMPLES_PER_COLUMN: usize = 5;

#[derive(Clone, Copy)]
struct Scale {
    length: f64,
}

impl Scale {
    fn width(self, duration: Duration) -> f64 {
        (WIDTH * milliseconds(duration) / self.length * 10.0).round() / 10.0
    }
}

pub fn draw(records: &Records) -> Markup {
    let scale = Scale { length: milliseconds(records.length).max(1.0) };
    let mut rows = vec![("Running in", CHART, engines(records, scale))];
    rows.extend(LANES.into_iter().zip(marks(records, scale)).map(|(name, marks)| (name, LANE, marks)));
    rows.push(("Heap", CHART, heap(records, scale)));
    let tops: Vec<f64> = rows.iter().scan(0.0, |top, row| Some(std::mem::replace(top, *top + row.1 + GAP))).collect();
    let bottom: f64 = rows.iter().map(|row| row.1 + GAP).sum();
    html! {
        svg role="img" aria-label="Timeline" viewBox={ (-LEFT) " 0 " (LEFT + WIDTH + 16.0) " " (bottom + 14.0) } {
            @for ((name, height, content), top) in rows.into_iter().zip(tops) {
                g transform={ "translate(0 " (top) ")" } {
                    text.row x=(-10) y=(height / 2.0 + 4.0) { (name) }
                    rect.track width=(WIDTH) height=(height) {}
                    (content)
                }
            }
            (axis(scale, bottom))
        }
    }
}

fn axis(scale: Scale, bottom: f64) -> Markup {
    let power = 10f64.powf((scale.length / 10.0).log10().floor());
    let step = [1.0, 2.0, 5.0].into_iter().find(|digit| scale.length / (digit * power) < 12.0).unwrap_or(10.0) * power;
    html! {
        @for at in (0..).map(|count| f64::from(count) * step).take_while(|&at| at <= scale.length) {
            @let x = (WIDTH * at / scale.length).round();
            line.grid x1=(x) x2=(x) y2=(bottom - 2.0) {}
            text.time x=(x) y=(bottom + 10.0) { (time(at)) }
        }
    }
}

/// Columns of samples, each divided among the levels.
fn engines(records: &Records, scale: Scale) -> Markup {
    let count = (records.samples.len() / SAMPLES_PER_COLUMN).clamp(1, MAX_COLUMNS);
    let (mut columns, width) = (vec![[0u32; Level::ALL.len()]; count], WIDTH / count as f64);
    for sample in &records.samples {
        let column = ((scale.width(sample.at) / width) as usize).min(count - 1);
        columns[column][records.stacks[sample.stack].frame.level as usize] += 1;
    }
    html! {
        @for (index, column) in columns.iter().enumerate() {
            @let total: u32 = column.iter().sum();
            @let height = |samples: u32| CHART * f64::from(samples) / f64::from(total);
            @for level in Level::ALL.into_iter().filter(|&level| column[level as usize] > 0) {
                @let (own, above) = (column[level as usize], column[..level as usize].iter().sum());
                rect class={ "column " (level.name()) } x=(format!("{:.2}", index as f64 * width))
                    y=(format!("{:.1}", height(above))) width=(format!("{width:.2}"))
                    height=(format!("{:.1}", height(own))) {
                    title { (level.name()) ": " (own) " of " (total) " samples" }
                }
            }
        }
    }
}

/// The lane of an entry and its colour.
fn lane(happening: &Happening) -> Option<(usize, &'static str)> {
    Some(match happening {
        Happening::Compiled { level, code_bytes, .. } => {
            (usize::from(*level > Level::Baseline), if code_bytes.is_ok() { level.name() } else { "trouble" })
        }
        Happening::Deoptimised { .. } => (2, "trouble"),
        Happening::Collected { collection, .. } => (3, if collection.whole_heap { "full" } else { "young" }),
        Happening::Kernel { .. } => (4, "kernel"),
        Happening::Decided { .. } | Happening::Heap(_) => return None,
    })
}

fn describe(happening: &Happening, records: &Records) -> String {
    match happening {
        Happening::Compiled { method, level, loop_entry, bytecode_bytes, code_bytes } => {
            let outcome =
                code_bytes.as_ref().map_or_else(String::clone, |bytes| format!("{bytecode_bytes} bytes to {bytes}"));
            format!("{} at {}: {outcome}", records.names[method.0], version(*level, *loop_entry))
        }
        Happening::Deoptimised { method, reason, .. } => format!("{}: {reason}", records.names[method.0]),
        Happening::Collected { cause, collection, before, after } => {
            let kind = if collection.whole_heap { "full" } else { "young" };
            let device = if collection.gpu_marked_objects > 0 { ", marked on the device" } else { "" };
            format!("{kind} ({cause:?}): {} to {}{device}", megabytes(before.used), megabytes(after.used))
        }
        Happening::Kernel { place, on_device } => {
            format!("{place} on {}", if *on_device { "the device" } else { "all cores" })
        }
        Happening::Decided { .. } | Happening::Heap(_) => String::new(),
    }
}

/// The marks of each lane. Of the entries that start in one pixel only the longest is drawn, which bounds the page.
fn marks(records: &Records, scale: Scale) -> [Markup; LANES.len()] {
    let mut pixels: [BTreeMap<u32, (&Entry, &str, usize)>; LANES.len()] = Default::default();
    for entry in &records.entries {
        let Some((lane, colour)) = lane(&entry.happening) else { continue };
        let mark = pixels[lane].entry(scale.width(entry.start) as u32).or_insert((entry, colour, 0));
        *mark =
            if entry.duration > mark.0.duration { (entry, colour, mark.2 + 1) } else { (mark.0, mark.1, mark.2 + 1) };
    }
    pixels.map(|pixels| {
        html! {
            @for (entry, colour, count) in pixels.into_values() {
                rect class={ "mark " (colour) } x=(scale.width(entry.start))
                    width=(scale.width(entry.duration).max(THINNEST_MARK)) height=(LANE) {
                    title {
                        (describe(&entry.happening, records)) "\nat " (time(milliseconds(entry.start)))
                        @if !entry.duration.is_zero() { ", for " (time(milliseconds(entry.duration))) }
                        @if count > 1 { "\nand " (count - 1) " more here" }
                    }
                }
            }
        }
    })
}

/// The least and the most that was in use in each pixel, and what was committed.
fn heap(records: &Records, scale: Scale) -> Markup {
    let mut pixels = BTreeMap::<u32, Vec<HeapUsage>>::new();
    for Entry { start, duration, happening } in &records.entries {
        let readings = match *happening {
            Happening::Heap(usage) => vec![(*start, usage)],
            Happening::Collected { before, after, .. } => vec![(*start, before), (*start + *duration, after)],
            _ => continue,
        };
        readings.into_iter().for_each(|(at, usage)| pixels.entry(scale.width(at) as u32).or_default().push(usage));
    }
    let most = |figure: fn(&HeapUsage) -> usize| pixels.values().flatten().map(figure).max().unwrap_or(0);
    let (used, committed) = (most(|usage| usage.used), most(|usage| usage.committed));
    let area = |figure: fn(&HeapUsage) -> usize| {
        let point =
            |x, bytes| format!("{x},{:.1} ", CHART * (1.0 - 0.8 * bytes as f64 / used.max(committed).max(1) as f64));
        let ends = |usages: &[HeapUsage]| [usages.iter().map(figure).max(), usages.iter().map(figure).min()];
        let points =
            pixels.iter().flat_map(|(&x, usages)| ends(usages).into_iter().flatten().map(move |bytes| point(x, bytes)));
        let last = pixels.values().flatten().last().map_or(0, figure);
        point(0, 0) + &points.collect::<String>() + &point(WIDTH as u32, last) + &point(WIDTH as u32, 0)
    };
    html! {
        polygon.committed points=(area(|usage| usage.committed)) {}
        polygon.used points=(area(|usage| usage.used)) {}
        text.note x="6" y="12" {
            "at most " (megabytes(used)) " in use (dark), " (megabytes(committed)) " committed (light)"
        }
    }
}
