//! Remembers what was asked for, so that no controller asks twice.

use cortado_api::{CompileRequest, Event, Level, MethodRef};
use hashbrown::HashMap;

/// For each method, the entries (`None` for calls, or a loop header) that must not be requested now.
#[derive(Default)]
pub(crate) struct Ledger(HashMap<MethodRef, Vec<Option<u32>>>);

impl Ledger {
    /// Whether a compilation for this entry is neither under way nor failed, and a loop has no code yet.
    pub fn is_open(&self, method: MethodRef, loop_entry: Option<u32>) -> bool {
        self.0.get(&method).is_none_or(|closed| !closed.contains(&loop_entry))
    }

    pub fn close(&mut self, request: CompileRequest) {
        self.0.entry(request.method).or_default().push(request.loop_entry);
    }

    /// A failure reopens nothing, so it is not tried again.
    pub fn observe(&mut self, event: Event) {
        match event {
            Event::Compiled { request, .. } if request.level > Level::Baseline && request.loop_entry.is_none() => {
                self.reopen(request);
            }
            Event::Invalidated(request) => self.reopen(request),
            Event::Unloaded(method) => _ = self.0.remove(&method),
            _ => {}
        }
    }

    fn reopen(&mut self, request: CompileRequest) {
        if let Some(closed) = self.0.get_mut(&request.method) {
            closed.retain(|&entry| entry != request.loop_entry);
        }
    }
}
