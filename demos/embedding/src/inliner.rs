use cortado::api::{InlineCandidate, InlineDecision, Inliner, VmView};

const MAX_DEPTH: usize = 6;

/// Inlines by size alone.
pub struct Small {
    pub bytes: usize,
}

impl Inliner for Small {
    fn decide(&self, vm: &dyn VmView, call: &InlineCandidate<'_>) -> InlineDecision {
        match vm.method(call.callee).code {
            _ if call.callers.len() > MAX_DEPTH => InlineDecision::Call("deep enough already"),
            Some(code) if code.bytes.len() <= self.bytes => InlineDecision::Inline("within inline.bytes"),
            _ => InlineDecision::Call("beyond inline.bytes"),
        }
    }
}
