//! Finds out whether a hot loop makes long runs or just many short ones, before any time is spent on a kernel.

use std::time::{Duration, Instant};

/// A run that lasts this long in baseline code may be worth moving.
const LONG_RUN: Duration = Duration::from_micros(300);
/// Each look at the loop comes this many times later than the last.
const GROWTH: u32 = 4;

/// One run, as it is being timed.
pub struct Probe {
    start: Instant,
    counter: i32,
    /// The turns so far, and those until the next look.
    turns: u32,
    pub after: u32,
}

pub enum Finding {
    Undecided,
    /// It ended after at least so many turns.
    Short {
        turns: u32,
    },
    Long {
        turn: Duration,
    },
}

impl Probe {
    pub fn new(counter: i32) -> Self {
        Self { start: Instant::now(), counter, turns: 0, after: 1 }
    }

    /// Takes the counter's value at the next offer, and what a turn adds to it.
    pub fn look(&mut self, counter: i32, step: i32) -> Finding {
        let moved = counter.wrapping_sub(std::mem::replace(&mut self.counter, counter));
        // A frame that comes back through a gate is offered at once.
        let Some(turns) = [self.after, 1].into_iter().find(|&turns| moved == step.wrapping_mul(turns as i32)) else {
            return Finding::Short { turns: self.turns };
        };
        (self.turns, self.after) = (self.turns.saturating_add(turns), self.after.saturating_mul(GROWTH));
        match self.start.elapsed() {
            time if time >= LONG_RUN => Finding::Long { turn: time / self.turns },
            _ => Finding::Undecided,
        }
    }
}
