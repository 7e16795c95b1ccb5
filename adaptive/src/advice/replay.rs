//! The controller that follows advice. It reads counts and no timer, and compiles in the foreground, so runs repeat.

use cortado_api::{
    Activity, CallEdge, CompileRequest, Controller, Diagnostics, Event, Level, MethodRef, Names, Plan, Policy,
};
use hashbrown::HashMap;

use super::{Advice, Signature, Signatures};
use crate::Rates;
use crate::agenda::{Agenda, Entry};
use crate::analytic::{INTERPRETER_INTERVAL, baseline_pays};
use crate::outlet::Outlet;

const REPORT_INTERVAL: u32 = 500;

/// Compiles a method once it has run as often as it had when the advice was recorded.
///
/// A method stops counting when its callers inline it, which may be a little sooner than in the recorded run. So a
/// compilation also brings on all that stand before it in the advice.
pub struct Replay {
    advice: Advice,
    top: Level,
    rates: Rates,
    /// Where each method stands in the advice, and its loops.
    positions: HashMap<Signature, Vec<usize>>,
    /// For each position, the first method that has had its signature.
    owners: Vec<Option<MethodRef>>,
    /// Everything before this position has been brought on.
    reached: usize,
    signatures: Signatures,
    advised: HashMap<MethodRef, Vec<usize>>,
    states: HashMap<Entry, State>,
    agenda: Agenda<CompileRequest>,
}

#[derive(Clone, Copy)]
enum State {
    Requested,
    /// The code was dropped, and the method has not reported since.
    Dropped,
    /// It is counting afresh, from so many steps.
    Counting(u64),
}

impl Replay {
    /// Levels above `top` are lowered to it.
    pub fn new(advice: Advice, top: Level) -> Self {
        let mut positions = HashMap::<_, Vec<_>>::new();
        for (position, compilation) in advice.compilations.iter().enumerate() {
            positions.entry(compilation.method.clone()).or_default().push(position);
        }
        let (owners, (rates, signatures, advised, states)) =
            (vec![None; advice.compilations.len()], Default::default());
        Replay {
            advice,
            top,
            rates,
            positions,
            owners,
            reached: 0,
            signatures,
            advised,
            states,
            agenda: Agenda::new(1),
        }
    }

    fn meet(&mut self, method: MethodRef) {
        if let Some(positions) = self.positions.get(&self.signatures.0[&method]) {
            positions.iter().for_each(|&position| _ = self.owners[position].get_or_insert(method));
            self.advised.insert(method, positions.clone());
        }
    }

    fn request(&mut self, method: MethodRef, position: usize) {
        let (level, loop_entry) =
            (self.advice.compilations[position].level, self.advice.compilations[position].loop_entry);
        self.states.insert((method, loop_entry), State::Requested);
        let request = CompileRequest { method, level: level.min(self.top), loop_entry };
        self.agenda.wish((method, loop_entry), -(position as f64), request);
    }

    fn counted(&mut self, Activity { method, counts, loop_header, .. }: Activity) {
        for position in self.advised.get(&method).cloned().unwrap_or_default() {
            let advised = &self.advice.compilations[position];
            let state = self.states.entry((method, advised.loop_entry)).or_insert(State::Counting(0));
            match *state {
                State::Dropped => *state = State::Counting(counts.steps()),
                // Only a frame that is stopped there shows that the advice names a loop of this very method.
                State::Counting(_) if advised.loop_entry.is_some_and(|header| Some(header) != loop_header) => {}
                State::Counting(0) if position < self.reached && self.owners[position] == Some(method) => {
                    self.request(method, position);
                }
                State::Counting(origin) if counts.steps() >= origin.saturating_add(advised.steps) => {
                    self.request(method, position);
                    if self.owners[position] == Some(method) {
                        self.bring_on(position);
                    }
                }
                _ => {}
            }
        }
    }

    fn bring_on(&mut self, end: usize) {
        for position in self.reached..end {
            if let Some(method) = self.owners[position]
                && self.advice.compilations[position].loop_entry.is_none()
                && matches!(self.states.get(&(method, None)), None | Some(State::Counting(0)))
            {
                self.request(method, position);
            }
        }
        self.reached = self.reached.max(end);
    }

    fn forget(&mut self, method: MethodRef) {
        for position in self.advised.remove(&method).unwrap_or_default() {
            self.owners[position].take_if(|owner| *owner == method);
            self.states.remove(&(method, self.advice.compilations[position].loop_entry));
        }
    }
}

impl Controller for Replay {
    fn policy(&self) -> Policy {
        let report_interval = (self.top > Level::Baseline).then_some(REPORT_INTERVAL);
        Policy { baseline_threshold: INTERPRETER_INTERVAL, report_interval, tick: None, foreground: true }
    }

    fn observe(&mut self, event: Event, plans: &mut Vec<Plan>, diagnostics: &Diagnostics, names: Names<'_>) {
        self.agenda.observe(event);
        if let Some(method) = self.signatures.observe(event, names) {
            self.meet(method);
        }
        match event {
            Event::Counted(activity) => self.counted(activity),
            Event::Invalidated(request) => _ = self.states.insert((request.method, request.loop_entry), State::Dropped),
            Event::Unloaded(method) => self.forget(method),
            _ => {}
        }
        if let Some(request) = self.agenda.next() {
            self.agenda.start(request);
            let reason = || "the advice says so".into();
            Outlet { plans, diagnostics, names }.send(Plan { request, benefit: 0.0 }, None, reason);
        }
    }

    fn wants_baseline(&mut self, activity: Activity) -> bool {
        baseline_pays(&self.rates, &activity, 1.0)
    }

    fn is_hot_edge(&mut self, edge: CallEdge) -> bool {
        self.signatures.of_edge(edge).is_some_and(|edge| self.advice.hot_edges.contains(&edge))
    }
}
