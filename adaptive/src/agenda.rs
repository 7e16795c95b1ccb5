//! What a controller wants compiled, and what it has asked for, so that it never asks twice.
//!
//! A wish becomes a request only when a compiler thread is free. Until then it can rise in rank as its method runs on.

use std::collections::BTreeMap;

use cortado_api::{CompileRequest, Event, Level, MethodRef};
use hashbrown::HashMap;

/// A method with `None` for its calls, or with a loop header.
pub(crate) type Entry = (MethodRef, Option<u32>);

pub(crate) struct Agenda<Wish> {
    threads: usize,
    waiting: BTreeMap<Entry, (f64, Wish)>,
    under_way: Vec<CompileRequest>,
    /// For each method, the entries that must not be requested now.
    closed: HashMap<MethodRef, Vec<Option<u32>>>,
}

impl<Wish> Agenda<Wish> {
    pub fn new(threads: usize) -> Self {
        Agenda { threads, waiting: BTreeMap::new(), under_way: Vec::new(), closed: HashMap::new() }
    }

    /// Whether a compilation for this entry is neither under way nor failed, and a loop has no code yet.
    pub fn is_open(&self, (method, loop_entry): Entry) -> bool {
        self.closed.get(&method).is_none_or(|closed| !closed.contains(&loop_entry))
    }

    pub fn waiting(&self) -> usize {
        self.waiting.len()
    }

    /// Adds a wish if its entry is open, in place of an earlier one.
    pub fn wish(&mut self, entry: Entry, rank: f64, wish: Wish) {
        if self.is_open(entry) {
            self.waiting.insert(entry, (rank, wish));
        }
    }

    pub fn scale_ranks(&mut self, factor: f64) {
        self.waiting.values_mut().for_each(|(rank, _)| *rank *= factor);
    }

    /// Takes out the wish of the highest rank, if a compiler thread is free.
    pub fn next(&mut self) -> Option<Wish> {
        if self.under_way.len() >= self.threads {
            return None;
        }
        let (&entry, _) = self.waiting.iter().max_by(|a, b| a.1.0.total_cmp(&b.1.0))?;
        self.waiting.remove(&entry).map(|(_, wish)| wish)
    }

    pub fn start(&mut self, request: CompileRequest) {
        self.closed.entry(request.method).or_default().push(request.loop_entry);
        self.under_way.push(request);
    }

    /// A failure reopens nothing, so it is not tried again.
    pub fn observe(&mut self, event: Event) {
        match event {
            Event::Compiled { request, .. } | Event::Failed(request) | Event::Invalidated(request)
                if request.level > Level::Baseline =>
            {
                self.under_way.retain(|&other| other != request);
                self.waiting.remove(&(request.method, request.loop_entry));
                let reopens = match event {
                    Event::Compiled { .. } => request.loop_entry.is_none(),
                    _ => matches!(event, Event::Invalidated(_)),
                };
                let is_this =
                    |other: &CompileRequest| (other.method, other.loop_entry) == (request.method, request.loop_entry);
                if reopens && !self.under_way.iter().any(is_this) {
                    self.closed.entry(request.method).or_default().retain(|&entry| entry != request.loop_entry);
                }
            }
            Event::Unloaded(method) => {
                self.closed.remove(&method);
                self.under_way.retain(|request| request.method != method);
                self.waiting.extract_if((method, None)..=(method, Some(u32::MAX)), |_, _| true).for_each(drop);
            }
            _ => {}
        }
    }
}
