//! Writing down what a controller has had compiled.

use std::sync::Arc;

use cortado_api::{
    Activity, CallEdge, CompileRequest, Controller, Diagnostics, Event, Level, MethodRef, Names, Plan, Policy,
};
use hashbrown::HashMap;
use parking_lot::Mutex;

use super::{Advice, Compilation, Signature, Signatures};

/// Passes everything on to another controller, and keeps advice up to date.
pub struct Recorder {
    controller: Box<dyn Controller>,
    advice: Arc<Mutex<Advice>>,
    signatures: Signatures,
    steps: HashMap<MethodRef, u64>,
    /// Where each method or loop stands in the advice.
    positions: HashMap<(Signature, Option<u32>), usize>,
}

impl Recorder {
    /// Also gives a function that returns the advice so far.
    pub fn new(controller: Box<dyn Controller>) -> (Self, impl Fn() -> Advice + Send + Sync) {
        let advice = Arc::<Mutex<Advice>>::default();
        let (signatures, steps, positions) = Default::default();
        (Recorder { controller, advice: advice.clone(), signatures, steps, positions }, move || advice.lock().clone())
    }

    /// A method is written down once: at the moment of its first compilation, and at the level of its last.
    fn compiled(&mut self, CompileRequest { method, level, loop_entry }: CompileRequest) {
        let (steps, method) = (self.steps.get(&method).copied().unwrap_or(0), self.signatures.0[&method].clone());
        let compilations = &mut self.advice.lock().compilations;
        let position = *self.positions.entry((method.clone(), loop_entry)).or_insert(compilations.len());
        match compilations.get_mut(position) {
            Some(earlier) => earlier.level = level,
            None => compilations.push(Compilation { method, level, steps, loop_entry }),
        }
    }
}

impl Controller for Recorder {
    fn policy(&self) -> Policy {
        self.controller.policy()
    }

    fn observe(&mut self, event: Event, plans: &mut Vec<Plan>, diagnostics: &Diagnostics, names: Names<'_>) {
        self.signatures.observe(event, names);
        match event {
            Event::Sample(seen) | Event::Counted(seen) => _ = self.steps.insert(seen.method, seen.counts.steps()),
            Event::Compiled { request, .. } if request.level > Level::Baseline => self.compiled(request),
            Event::Unloaded(method) => _ = self.steps.remove(&method),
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
            self.advice.lock().hot_edges.extend(self.signatures.of_edge(edge));
        }
        is_hot
    }
}
