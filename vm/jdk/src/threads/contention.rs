//! How often and how long each thread has been blocked or waiting. The figures lie beside the thread's status.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::status::{BLOCKED, WAITING};
use crate::natives::system::nano_time;
use crate::prelude::*;

/// What is added to the class that has `threadStatus`. The fields lie in this order.
pub const FIELDS: &[(&str, &str)] =
    &[("<blocks>", "J"), ("<blocked time>", "J"), ("<waits>", "J"), ("<waiting time>", "J"), ("<since>", "J")];

known_fields! {
    "java/lang/Thread" { OWN_FIGURES = "<blocks>" }
    "java/lang/Thread$FieldHolder" { HELD_FIGURES = "<blocks>" }
}

const WORD: usize = size_of::<i64>();
const SINCE: usize = 4 * WORD;
const NANOSECONDS_PER_MILLISECOND: i64 = 1_000_000;

pub static IS_TIMED: AtomicBool = AtomicBool::new(false);

fn start() -> usize {
    OWN_FIGURES.try_offset().unwrap_or_else(|| HELD_FIGURES.offset())
}

/// Where the count for a status is, after the start. Its time follows.
fn place_of(status: i32) -> Option<usize> {
    match status & (BLOCKED | WAITING) {
        0 => None,
        WAITING => Some(2 * WORD),
        _ => Some(0),
    }
}

/// The nanoseconds that the current wait has been timed for.
fn elapsed(holder: Obj<'_>) -> i64 {
    Some(holder.get::<i64>(start() + SINCE)).filter(|&since| since != 0).map_or(0, |since| nano_time() - since)
}

pub fn note_change(holder: Obj<'_>, old: i32, new: i32) {
    let (old, new, start) = (place_of(old), place_of(new), start());
    if old != new {
        let add = |offset: usize, amount: i64| holder.set(start + offset, holder.get::<i64>(start + offset) + amount);
        old.inspect(|&place| add(place + WORD, elapsed(holder)));
        new.inspect(|&place| add(place, 1));
        holder.set(start + SINCE, if new.is_some() && IS_TIMED.load(Relaxed) { nano_time() } else { 0 });
    }
}

pub fn reset_times(holder: Obj<'_>) {
    [WORD, 3 * WORD].into_iter().for_each(|place| holder.set(start() + place, 0i64));
}

/// The number of blocks, their milliseconds or -1, and then the same for waits.
pub fn figures(holder: Obj<'_>, status: i32) -> [i64; 4] {
    let time = |place: usize| {
        let running = if place_of(status) == Some(place) { elapsed(holder) } else { 0 };
        let total = holder.get::<i64>(start() + place + WORD) + running;
        if IS_TIMED.load(Relaxed) { total / NANOSECONDS_PER_MILLISECOND } else { -1 }
    };
    [holder.get(start()), time(0), holder.get(start() + 2 * WORD), time(2 * WORD)]
}
