//! Chooses the calls to inline: greedily, by gain for each byte of growth, along the worst-case path.

use std::cmp::Reverse;
use std::sync::Arc;

use cortado_classfile::{decode, op};
use hashbrown::HashMap;

use crate::analysis::{Call, Outline};
use crate::program::Origin;
use crate::rewrite::Purpose;
use crate::{Analyser, Bounded, MethodId, Refusal};

/// A longer callee is no accessor or wrapper.
const MAX_ACCESSOR_BYTES: usize = 12;

/// One call that was inlined.
#[derive(Clone, Debug)]
pub struct Step {
    /// `File.java:line`
    pub place: String,
    pub caller: String,
    pub callee: String,
    /// The cycles by which the targets' bounds fell, in all.
    pub gain: u64,
    /// The bytes by which the task's code grew.
    pub growth: i64,
    /// The largest of the targets' bounds afterwards.
    pub bound: u64,
    pub code_bytes: usize,
    pub(crate) origin: Origin,
}

/// A call that is left on a worst-case path.
#[derive(Clone, Debug)]
pub struct KeptCall {
    pub place: String,
    pub callee: String,
    /// What the invokes and returns take in all.
    pub cycles: u64,
    pub reason: String,
}

#[derive(Debug, Default)]
pub struct Selection {
    pub steps: Vec<Step>,
    /// Dearest first.
    pub kept: Vec<KeptCall>,
    /// How many calls were inlined in methods that no target reaches.
    pub elsewhere: usize,
}

/// Inlines to lower the bounds of `targets`, none of which ever rises, and then for the average case elsewhere.
/// The code may grow by `max_growth` percent of the task's.
pub fn optimise(analyser: &mut Analyser, targets: &[MethodId], max_growth: Option<f64>) -> Bounded<Selection> {
    let (task, code_bytes) = (analyser.task(targets)?, analyser.code_bytes(targets)?);
    let budget = max_growth.map_or(usize::MAX, |percent| (code_bytes as f64 * (1.0 + percent / 100.0)) as usize);
    // Code often grows on the way and shrinks again, so the budget limits single steps only if the result breaks it.
    let originals = Vec::from_iter(task.iter().map(|method| (*method, analyser.program.bodies[method].clone())));
    let mut selection = Selector::run(analyser, targets, usize::MAX, Purpose::Jar)?;
    if analyser.code_bytes(targets)? > budget {
        originals.into_iter().for_each(|(method, body)| analyser.replace(method, body));
        selection = Selector::run(analyser, targets, budget, Purpose::Jar)?;
    }
    let room = budget.saturating_sub(analyser.code_bytes(targets)?);
    Ok(Selection { elsewhere: analyser.inline_outside(&task, targets, room), ..selection })
}

/// A call on the worst-case paths.
struct Candidate {
    caller: MethodId,
    outline: Arc<Outline>,
    /// Its position in the outline's calls.
    position: usize,
    count: u64,
    /// What its invokes and returns take in all, with their cache misses.
    cycles: u64,
}

impl Candidate {
    fn call(&self) -> &Call {
        &self.outline.calls[self.position]
    }

    fn key(&self) -> (MethodId, Origin) {
        (self.caller, self.outline.body.origin(self.caller, self.call().bci))
    }
}

pub(crate) struct Selector<'a> {
    analyser: &'a mut Analyser,
    targets: &'a [MethodId],
    purpose: Purpose,
    bounds: Vec<u64>,
    code_bytes: usize,
    budget: usize,
    /// The calls that broke a limit or raised a bound, each by its caller and its origin, and why.
    dropped: HashMap<(MethodId, Origin), String>,
    steps: Vec<Step>,
}

impl<'a> Selector<'a> {
    pub fn run(
        analyser: &'a mut Analyser,
        targets: &'a [MethodId],
        budget: usize,
        purpose: Purpose,
    ) -> Bounded<Selection> {
        let (bounds, code_bytes) = analyser.assess(targets)?;
        let (dropped, steps) = (HashMap::new(), Vec::new());
        let mut selector = Selector { analyser, targets, purpose, bounds, code_bytes, budget, dropped, steps };
        for method in selector.analyser.task(targets)? {
            while let Some(candidate) = selector.next_accessor(method)? {
                selector.attempt(&candidate, false);
            }
        }
        selector.dropped.clear();
        while let Some(candidate) = selector.best_candidate()? {
            selector.attempt(&candidate, true);
        }
        Ok(Selection { kept: selector.kept_calls()?, steps: selector.steps, elsewhere: 0 })
    }

    fn obstacle(&self, candidate: &Candidate) -> Option<&str> {
        let calls_target = candidate.call().receivers.iter().any(|callee| self.targets.contains(callee));
        calls_target.then_some("it is a target").or_else(|| self.dropped.get(&candidate.key()).map(String::as_str))
    }

    fn next_accessor(&mut self, caller: MethodId) -> Bounded<Option<Candidate>> {
        let outline = self.analyser.outline(caller)?;
        for (position, call) in outline.calls.iter().enumerate() {
            let candidate = Candidate { caller, outline: outline.clone(), position, count: 0, cycles: 0 };
            if let [callee] = call.receivers[..]
                && self.obstacle(&candidate).is_none()
                && self.analyser.outline(callee)?.size() <= MAX_ACCESSOR_BYTES
            {
                return Ok(Some(candidate));
            }
        }
        Ok(None)
    }

    /// The calls on the worst-case paths, callers first.
    fn candidates(&mut self) -> Bounded<Vec<Candidate>> {
        let returns = Vec::from_iter((op::IRETURN..=op::RETURN).map(|opcode| self.analyser.opcode_cycles(opcode)));
        let (mut candidates, mut firsts) = (Vec::new(), HashMap::new());
        for &target in self.targets {
            for (solution, runs) in self.analyser.solve_target(target, Vec::new())?.0.path() {
                let (caller, outline) = (solution.method, &solution.outline);
                let first = *firsts.entry(caller).or_insert_with(|| {
                    let fresh =
                        |position| Candidate { caller, outline: outline.clone(), position, count: 0, cycles: 0 };
                    candidates.extend((0..outline.calls.len()).map(fresh));
                    candidates.len() - outline.calls.len()
                });
                for (call, count, callee) in solution.calls() {
                    let position = outline.calls.element_offset(call).unwrap_or_default();
                    let returning = returns[usize::from(callee.outline.return_opcode - op::IRETURN)].unwrap_or(0);
                    candidates[first + position].count += runs * count;
                    candidates[first + position].cycles += runs * count * (solution.cycles_at(call.bci) + returning);
                }
            }
        }
        candidates.retain(|candidate| candidate.count > 0);
        Ok(candidates)
    }

    /// The call on a worst-case path with the highest rebate ratio, and the first such on a tie.
    fn best_candidate(&mut self) -> Bounded<Option<Candidate>> {
        let mut call_sites = HashMap::<MethodId, usize>::new();
        for method in self.analyser.task(self.targets)? {
            let outline = self.analyser.outline(method)?;
            outline
                .calls
                .iter()
                .flat_map(|call| &call.receivers)
                .for_each(|&callee| *call_sites.entry(callee).or_default() += 1);
        }
        // A method is loaded when it is called, and again when its own calls return, unless they leave it in the cache.
        let (candidates, mut loads) = (self.candidates()?, HashMap::<MethodId, u64>::new());
        for candidate in &candidates {
            if self.analyser.region(candidate.caller)?.misses.is_none() {
                *loads.entry(candidate.caller).or_default() += candidate.count;
            }
        }
        let [jump, store] =
            [op::GOTO, op::ISTORE].map(|opcode| self.analyser.opcode_cycles(opcode).unwrap_or(0) as f64);
        let cache = self.analyser.model.cache();
        let load_per_block = self.analyser.dearest_miss(cache.block_bytes, false).unwrap_or(0);
        let load_per_byte = load_per_block as f64 / cache.block_bytes as f64;
        let (mut best, mut best_ratio) = (None, 0.0);
        for candidate in candidates {
            if self.obstacle(&candidate).is_some() {
                continue;
            }
            let (call, class) = (candidate.call(), self.analyser.program.class(candidate.caller.class));
            let arguments = decode(&candidate.outline.body.code.bytes, call.bci).0.effect(&class.pool).0 as f64;
            let (mut added, mut freed) = (2.0 * arguments - op::length(op::INVOKESTATIC) as f64, 0.0);
            for callee in &call.receivers {
                let size = self.analyser.outline(*callee)?.size() as f64;
                added += size;
                freed += if call_sites[callee] == 1 { size } else { 0.0 };
            }
            let other_loads = loads.get(&candidate.caller).map_or(0, |all| all - candidate.count) + 1;
            let cache_cost = other_loads as f64 * load_per_byte * added;
            let gain = candidate.cycles as f64 - candidate.count as f64 * (jump + store * arguments) - cache_cost;
            let ratio = gain / (added - freed).max(1.0);
            if ratio > best_ratio {
                (best, best_ratio) = (Some(candidate), ratio);
            }
        }
        Ok(best)
    }

    /// Inlines a call and solves again. The step is undone if a bound rises, as it may through the cache.
    fn attempt(&mut self, candidate: &Candidate, may_grow: bool) {
        let (caller, old) = (candidate.caller, &candidate.outline);
        let place = self.analyser.program.place(caller, candidate.call().bci);
        let outcome = self.analyser.inlined(caller, candidate.call().bci, self.purpose).and_then(|body| {
            if !may_grow && body.code.bytes.len() > old.size() {
                return Err("the caller would grow".into());
            }
            self.analyser.replace(caller, Arc::new(body));
            self.judge().inspect_err(|_| self.analyser.replace(caller, old.body.clone()))
        });
        match outcome {
            Err(reason) => _ = self.dropped.insert(candidate.key(), reason),
            Ok((bounds, code_bytes)) => {
                self.steps.push(Step {
                    place,
                    caller: self.analyser.program.name(caller),
                    callee: self.callee_names(candidate),
                    gain: self.bounds.iter().sum::<u64>() - bounds.iter().sum::<u64>(),
                    growth: code_bytes as i64 - self.code_bytes as i64,
                    bound: bounds.iter().copied().fold(0, u64::max),
                    code_bytes,
                    origin: candidate.key().1,
                });
                (self.bounds, self.code_bytes) = (bounds, code_bytes);
            }
        }
    }

    /// The bounds and the size of the present code, if it is to be kept.
    fn judge(&mut self) -> Result<(Vec<u64>, usize), String> {
        let (bounds, code_bytes) =
            self.analyser.assess(self.targets).map_err(|Refusal(why)| format!("afterwards, {why}"))?;
        match bounds.iter().zip(&self.bounds).map(|(new, old)| new.saturating_sub(*old)).fold(0, u64::max) {
            _ if code_bytes > self.budget => Err("the code would grow past --max-growth".into()),
            0 => Ok((bounds, code_bytes)),
            rise => Err(format!("it would raise the bound by {rise}")),
        }
    }

    fn callee_names(&self, candidate: &Candidate) -> String {
        Vec::from_iter(candidate.call().receivers.iter().map(|&callee| self.analyser.program.name(callee))).join(" or ")
    }

    fn kept_calls(&mut self) -> Bounded<Vec<KeptCall>> {
        let mut candidates = self.candidates()?;
        candidates.retain(|candidate| self.analyser.program.is_own(candidate.caller.class));
        candidates.sort_by_key(|candidate| Reverse(candidate.cycles));
        let kept = |candidate: &Candidate| KeptCall {
            place: self.analyser.program.place(candidate.caller, candidate.call().bci),
            callee: self.callee_names(candidate),
            cycles: candidate.cycles,
            reason: self.obstacle(candidate).unwrap_or("loading the larger caller would cost more").into(),
        };
        Ok(candidates.iter().map(kept).collect())
    }
}

impl Analyser {
    /// The bound of each target, and the size of the task.
    fn assess(&mut self, targets: &[MethodId]) -> Bounded<(Vec<u64>, usize)> {
        Ok((targets.iter().map(|&target| self.bound(target)).collect::<Bounded<_>>()?, self.code_bytes(targets)?))
    }
}
