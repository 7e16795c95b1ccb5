//! Writing down what a controller has had compiled.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cortado_api::{
    Activity, CallEdge, CompileRequest, Controller, Diagnostics, Event, Level, MethodRef, Names, Plan, Policy,
};
use hashbrown::HashMap;
use parking_lot::Mutex;

use super::{Advice, Compilation, Edge, Signature, Signatures};

/// Passes everything on to another controller, and takes notes for advice.
pub struct Recorder {
    controller: Box<dyn Controller>,
    notes: Arc<Mutex<Notes>>,
    signatures: Signatures,
    /// For each method, the number of the event that last gave its counts, and the steps.
    latest: HashMap<MethodRef, (u64, u64)>,
    events: u64,
}

#[derive(Default)]
struct Notes {
    /// Each with the number of the event at which its method had that many steps.
    compilations: BTreeMap<(Signature, Option<u32>), (u64, Compilation)>,
    hot_edges: BTreeSet<Edge>,
}

impl Notes {
    /// The order is that in which a replay will reach the counts, whatever time the plans spent waiting.
    fn advice(&self) -> Advice {
        let mut compilations = Vec::from_iter(self.compilations.values());
        compilations.sort_by_key(|(event, _)| event);
        let compilations = compilations.into_iter().map(|(_, compilation)| compilation.clone()).collect();
        Advice { compilations, hot_edges: self.hot_edges.clone() }
    }
}

impl Recorder {
    /// Also gives a function that returns the advice so far.
    pub fn new(controller: Box<dyn Controller>) -> (Self, impl Fn() -> Advice + Send + Sync) {
        let (notes, signatures, latest): (Arc<Mutex<Notes>>, _, _) = Default::default();
        (Recorder { controller, notes: notes.clone(), signatures, latest, events: 0 }, move || notes.lock().advice())
    }

    /// A method is written down once: with the count of its first compilation, and the level of its last.
    fn compiled(&mut self, CompileRequest { method, level, loop_entry }: CompileRequest) {
        let (event, steps) = self.latest.get(&method).copied().unwrap_or((self.events, 0));
        let first = Compilation { method: self.signatures.0[&method].clone(), level, steps, loop_entry };
        let compilations = &mut self.notes.lock().compilations;
        compilations.entry((first.method.clone(), loop_entry)).or_insert((event, first)).1.level = level;
    }
}

impl Controller for Recorder {
    fn policy(&self) -> Policy {
        self.controller.policy()
    }

    fn observe(&mut self, event: Event, plans: &mut Vec<Plan>, diagnostics: &Diagnostics, names: Names<'_>) {
        self.signatures.observe(event, names);
        self.events += 1;
        match event {
            Event::Sample(seen) | Event::Counted(seen) => {
                _ = self.latest.insert(seen.method, (self.events, seen.counts.steps()))
            }
            Event::Compiled { request, .. } if request.level > Level::Baseline => self.compiled(request),
            Event::Unloaded(method) => _ = self.latest.remove(&method),
            _ => {}
        }
        self.controller.observe(event, plans, diagnostics, names);
    }

    fn wants_baseline(&mut self, activity: Activity) -> bool {
        self.controller.wants_baseline(activity)
    }

    fn is_hot_edge(&mut self, edge: CallEdge) -> bool {
        let is_hot = self.controller.is_hot_edge(edge);
        if is_hot {
            self.notes.lock().hot_edges.extend(self.signatures.of_edge(edge));
        }
        is_hot
    }
}
