//! The method cache: what each call can reach, and whether all of that fits at once.

use std::collections::BTreeSet;
use std::sync::Arc;

use cortado_classfile::op;

use super::Outline;
use super::graph::Loop;
use crate::{Analyser, Bounded, MethodId, Refusal};

/// A deeper chain of calls is refused, which keeps the analyser's own recursion within its stack.
const MAX_CALL_DEPTH: usize = 600;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheMode {
    /// Where all that a call or a loop reaches fits in the cache, each of those methods misses at most once in it.
    AllFit,
    /// Unsafe: it leaves the cache out.
    AlwaysHit,
    AlwaysMiss,
}

/// The methods that a call can reach, the called one included.
pub(crate) struct Region {
    pub methods: BTreeSet<MethodId>,
    /// If they all fit in the cache, the cycles for each of them to miss once.
    pub misses: Option<u64>,
    /// No loop bound in them depends on the call's arguments.
    pub is_settled: bool,
}

impl Analyser {
    /// What a miss on a method of `bytes` adds to an invoke or a return.
    pub(crate) fn miss_cycles(&self, opcode: u8, bytes: usize) -> u64 {
        // A method for which the model fails has a problem in its outline.
        self.known_miss_cycles(opcode, bytes).unwrap_or(0)
    }

    /// `None` if the model has cycles for a hit, and none or fewer for the miss.
    fn known_miss_cycles(&self, opcode: u8, bytes: usize) -> Option<u64> {
        let cycles = |missed| self.model.cycles(op::mnemonic(opcode)?, 0, self.model.load_time(missed)?);
        cycles(None).map_or(Some(0), |hit| cycles(Some(bytes))?.checked_sub(hit))
    }

    /// The most that one miss on a method adds. A leaf is only ever loaded by an invoke, any other perhaps by a return.
    pub(crate) fn dearest_miss(&self, bytes: usize, is_leaf: bool) -> Option<u64> {
        let returns = (op::IRETURN..=op::RETURN).filter(|_| !is_leaf);
        let mut opcodes = (op::INVOKEVIRTUAL..=op::INVOKEINTERFACE).chain(returns);
        opcodes.try_fold(0, |most, opcode| Some(self.known_miss_cycles(opcode, bytes)?.max(most)))
    }

    pub(crate) fn region(&mut self, method: MethodId) -> Bounded<Arc<Region>> {
        self.region_below(method, &mut Vec::new())
    }

    fn region_below(&mut self, method: MethodId, callers: &mut Vec<MethodId>) -> Bounded<Arc<Region>> {
        if let Some(region) = self.regions.get(&method) {
            return Ok(region.clone());
        }
        let outline = self.outline(method)?;
        if let Some((_, refusal)) = outline.problems.first() {
            return Err(refusal.clone());
        }
        let (mut methods, mut is_settled) = (vec![method], outline.is_settled);
        callers.push(method);
        for (bci, callee) in outline.calls.iter().flat_map(|call| call.receivers.iter().map(|&id| (call.bci, id))) {
            if let Some(first) = callers.iter().position(|&caller| caller == callee) {
                let cycle: Vec<_> = callers[first..].iter().chain([&callee]).map(|&id| self.program.name(id)).collect();
                let reason = format!("recursion: {}; write it as a loop with a bound", cycle.join(" calls "));
                return Err(self.program.refusal(method, bci, reason));
            } else if callers.len() > MAX_CALL_DEPTH {
                let reason = format!("the calls are more than {MAX_CALL_DEPTH} deep; flatten them");
                return Err(self.program.refusal(method, bci, reason));
            }
            let region = self.region_below(callee, callers).map_err(|it| self.traced(it, (method, bci), callee))?;
            methods.extend(&region.methods);
            is_settled &= region.is_settled;
        }
        callers.pop();
        let methods = BTreeSet::from_iter(methods);
        let region = Arc::new(Region { misses: self.misses(&methods), methods, is_settled });
        self.regions.insert(method, region.clone());
        Ok(region)
    }

    /// Adds the program's own line to a refusal from within the JDK, which alone would not say what to change.
    pub(super) fn traced(&self, refusal: Refusal, (caller, bci): (MethodId, u32), callee: MethodId) -> Refusal {
        if !self.program.is_own(caller.class) || self.program.is_own(callee.class) {
            return refusal;
        }
        let reason = format!("the call of {} has no bound\n  {refusal}", self.program.name(callee));
        self.program.refusal(caller, bci, reason)
    }

    /// If a method and all that one of its loops calls fit in the cache, the cycles for each of them to miss once.
    pub(super) fn loop_misses(&self, method: MethodId, outline: &Outline, a_loop: &Loop) -> Option<u64> {
        let calls = outline.calls.iter().filter(|call| a_loop.contains[call.block as usize]);
        let reached = calls.flat_map(|call| &call.receivers).flat_map(|callee| &self.regions[callee].methods);
        let methods: BTreeSet<_> = reached.copied().chain([method]).collect();
        self.misses(&methods).filter(|_| methods.len() > 1)
    }

    fn misses(&self, methods: &BTreeSet<MethodId>) -> Option<u64> {
        let (cache, outlines) = (self.model.cache(), methods.iter().map(|method| &self.outlines[method]));
        let blocks = || outlines.clone().map(|outline| cache.blocks_for(outline.size())).sum::<usize>();
        match self.mode {
            CacheMode::AlwaysHit => Some(0),
            CacheMode::AllFit if methods.len() <= cache.blocks && blocks() <= cache.blocks => {
                Some(outlines.clone().map(|outline| outline.dearest_miss).sum())
            }
            CacheMode::AllFit | CacheMode::AlwaysMiss => None,
        }
    }
}
