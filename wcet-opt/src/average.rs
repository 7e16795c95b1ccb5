//! Inlines for the average case in the methods that no target reaches, and that therefore cannot disturb a bound.

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::HashSet;

use crate::program::Origin;
use crate::rewrite::Purpose;
use crate::{Analyser, MethodId};

/// What a loop without a stated bound is taken to turn.
const USUAL_TURNS: u64 = 10;

impl Analyser {
    /// Adds at most `room` bytes, and only to classes whose sources are at hand. Gives the number of calls inlined.
    pub(crate) fn inline_outside(&mut self, task: &BTreeSet<MethodId>, targets: &[MethodId], mut room: usize) -> usize {
        let classes = Vec::from_iter(self.program.own_classes().filter(|&class| self.program.source(class).is_some()));
        let methods_of =
            |class| (0..self.program.class(class).methods.len()).map(move |index| MethodId { class, index });
        let mut inlined = 0;
        for caller in Vec::from_iter(classes.into_iter().flat_map(methods_of).filter(|method| !task.contains(method))) {
            let mut tried = HashSet::new();
            while let Some((bci, size)) = self.busiest_call(caller, targets, &mut tried) {
                if let Ok(body) = self.inlined(caller, bci, Purpose::Jar)
                    && let Some(left) = room.checked_sub(body.code.bytes.len().saturating_sub(size))
                {
                    self.replace(caller, Arc::new(body));
                    (room, inlined) = (left, inlined + 1);
                }
            }
        }
        inlined
    }

    /// The untried call in a loop with the most runs for each byte of its callee, and the caller's size.
    fn busiest_call(
        &mut self,
        caller: MethodId,
        targets: &[MethodId],
        tried: &mut HashSet<Origin>,
    ) -> Option<(u32, usize)> {
        let (outline, mut ratios) = (self.outline(caller).ok()?, Vec::new());
        // Out here the program may load classes that the class path does not show, so no call is devirtualised.
        for call in
            outline.calls.iter().filter(|call| call.is_fixed && !tried.contains(&outline.body.origin(caller, call.bci)))
        {
            let turns = outline.graph.loops_around(call.block).map(|a_loop| {
                let stated = outline.stated.iter().filter(|bound| bound.header == outline.graph.start(a_loop));
                stated.map(|bound| bound.turns).min().unwrap_or(USUAL_TURNS) as f64
            });
            if let (Some(count), [callee]) = (turns.reduce(|outer, inner| outer * inner), &call.receivers[..])
                && !targets.contains(callee)
                && let Ok(inner) = self.outline(*callee)
                && inner.calls.iter().all(|call| !call.receivers.contains(callee) && !call.receivers.contains(&caller))
            {
                ratios.push((count / inner.size() as f64, call.bci));
            }
        }
        let (_, bci) = ratios.into_iter().rev().max_by(|first, second| first.0.total_cmp(&second.0))?;
        tried.insert(outline.body.origin(caller, bci));
        Some((bci, outline.size()))
    }
}
