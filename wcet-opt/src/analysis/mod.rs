//! The bound of a method: its callees' bounds, the method cache, loop bounds, and an integer program.

mod annotations;
mod cache;
mod counted;
mod facts;
mod graph;
mod ipet;
mod loop_bound;
mod outline;
mod path;
mod range;
pub(crate) mod values;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use cache::CacheMode;
use cache::Region;
use cortado_classfile::{Instruction, op};
use counted::{Counting, MAX_VAGUE_COUNT};
use facts::{CALL_DEPTH, Facts, Question};
use hashbrown::HashMap;
use ipet::Ipet;
pub(crate) use loop_bound::{ATTRIBUTE, LoopBound};
pub(crate) use outline::{Call, Outline};
pub(crate) use range::Range;
use values::{State, Values};

use crate::program::Body;
use crate::{Bounded, MethodId, Program, TimingModel};

/// How many different sets of arguments a method is analysed for. Further calls count as having any arguments.
const MAX_CONTEXTS: usize = 256;
/// Sums saturate, and this is far below where they do.
const MAX_CYCLES: u64 = 1 << 53;

/// The worst case of one method for one set of arguments.
pub(crate) struct Solution {
    pub method: MethodId,
    pub outline: Arc<Outline>,
    pub cycles: u64,
    /// How often each block runs.
    pub counts: Vec<u64>,
    /// The most turns of each loop for one entry.
    pub turns: Vec<u64>,
    /// What the cache or the size of an operand adds to the instructions at some bcis.
    pub extras: HashMap<u32, u64>,
    /// The dearest receiver of the call at each bci.
    pub callees: HashMap<u32, Arc<Solution>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Context {
    /// The ranges of the first slots.
    arguments: Vec<Range>,
    /// A caller has paid for the cache misses.
    is_paid: bool,
}

pub struct Analyser {
    pub program: Program,
    pub(crate) model: Arc<dyn TimingModel>,
    pub(crate) mode: CacheMode,
    facts: Facts,
    outlines: HashMap<MethodId, Arc<Outline>>,
    regions: HashMap<MethodId, Arc<Region>>,
    /// `None` where the method cannot return.
    solutions: HashMap<MethodId, HashMap<Context, Option<Arc<Solution>>>>,
}

impl Analyser {
    pub fn new(program: Program, model: Arc<dyn TimingModel>, mode: CacheMode) -> Analyser {
        let (facts, outlines, regions, solutions) = Default::default();
        Analyser { program, model, mode, facts, outlines, regions, solutions }
    }

    /// The most cycles that one call of `target` can take, with its return but without its invoke.
    pub fn bound(&mut self, target: MethodId) -> Bounded<u64> {
        self.solve_target(target, Vec::new()).map(|(solution, misses)| solution.cycles + misses)
    }

    /// The bytes of code that the targets can reach.
    pub fn code_bytes(&mut self, targets: &[MethodId]) -> Bounded<usize> {
        Ok(self.task(targets)?.iter().map(|method| self.outlines[method].size()).sum())
    }

    /// The methods that the targets can reach.
    pub(crate) fn task(&mut self, targets: &[MethodId]) -> Bounded<BTreeSet<MethodId>> {
        let regions = targets.iter().map(|&target| self.region(target)).collect::<Bounded<Vec<_>>>()?;
        Ok(regions.iter().flat_map(|region| &region.methods).copied().collect())
    }

    /// Gives a method other code, and forgets what followed from the old.
    pub(crate) fn replace(&mut self, method: MethodId, body: Arc<Body>) {
        self.program.bodies.insert(method, body);
        self.outlines.remove(&method);
        for (caller, _) in self.regions.extract_if(|_, region| region.methods.contains(&method)) {
            self.solutions.remove(&caller);
        }
    }

    /// The cycles of an instruction whose cost is fixed, when the cache hits.
    pub(crate) fn opcode_cycles(&self, opcode: u8) -> Option<u64> {
        self.model.cycles(op::mnemonic(opcode)?, 0, self.model.load_time(None)?)
    }

    /// The target's solution, and the misses that are paid once for the whole call.
    pub(crate) fn solve_target(&mut self, target: MethodId, arguments: Vec<Range>) -> Bounded<(Arc<Solution>, u64)> {
        let region = self.region(target)?;
        // The target is in the cache when it starts, but its callees may push it out.
        let misses = region.misses.map(|misses| if region.methods.len() == 1 { 0 } else { misses });
        let solution = self.solve(target, Context { arguments, is_paid: misses.is_some() })?;
        let never = || self.program.refusal(target, 0, "every path throws, and a bound covers only those that return");
        Ok((solution.ok_or_else(never)?, misses.unwrap_or(0)))
    }

    fn solve(&mut self, method: MethodId, mut context: Context) -> Bounded<Option<Arc<Solution>>> {
        let known = self.solutions.entry(method).or_default();
        if self.regions[&method].is_settled || (known.len() >= MAX_CONTEXTS && !known.contains_key(&context)) {
            context.arguments.clear();
        }
        if let Some(solution) = known.get(&context) {
            return Ok(solution.clone());
        }
        let solution = self.solve_afresh(method, &context)?.map(Arc::new);
        self.solutions.entry(method).or_default().insert(context, solution.clone());
        Ok(solution)
    }

    fn solve_afresh(&mut self, method: MethodId, context: &Context) -> Bounded<Option<Solution>> {
        let (outline, class) = (self.outline(method)?, self.program.class(method.class));
        let (graph, code, flow) = (&outline.graph, &outline.body.code, &outline.graph.flow);
        let entry = &State::on_entry(code, context.arguments.iter().map(|&range| range.into()));
        let depth = if self.regions[&method].is_settled { 0 } else { CALL_DEPTH };
        let (known, states) =
            self.evaluate(Question { class: method.class, code, flow, entry, depth, is_early: false });
        let values = Values { code, pool: &class.pool, flow, known: &known };
        let mut bounds = Counting::new(graph, values, entry, &outline.stated).bounds(&states);
        bounds.extend(&outline.stated);
        if let Some(a_loop) = graph.loops.iter().find(|it| bounds.iter().all(|bound| bound.header != graph.start(it))) {
            return Err(self.unbounded(method, &outline, a_loop));
        }

        let (mut costs, mut edges, mut passed) = (vec![None; states.len()], Vec::new(), HashMap::new());
        for &block in &graph.blocks {
            values.walk(&states, block, |bci, instruction, state| {
                *costs[block as usize].get_or_insert(0) += outline.cycles[bci as usize].unwrap_or_default();
                if let Instruction::Invoke(..) = instruction {
                    passed
                        .insert(bci, Vec::from_iter(state.inputs(instruction, &class.pool).iter().map(|it| it.range)));
                }
            });
            let taken = values.outflow(&states, block).into_iter().map(|(to, _)| to);
            edges.extend(taken.filter(|to| flow.successors(block).contains(to)).map(|to| (block, to)));
        }
        let (mut extras, mut callees) = (HashMap::<u32, u64>::new(), HashMap::new());
        for (bci, native) in &outline.sized_calls {
            let Some(size) = passed.get(bci).and_then(|arguments| arguments.last()) else { continue };
            let cycles =
                self.model.cycles(native, size.high.max(0) as usize, 0).filter(|_| size.high < MAX_VAGUE_COUNT);
            let unknown = format!("unknown cost: the length given to {native} has no bound; limit it with Math.min");
            extras.insert(*bci, cycles.ok_or_else(|| self.program.refusal(method, *bci, unknown))?);
        }
        let paid_loops = if context.is_paid { Vec::new() } else { self.pay_for_loops(method, &outline, &mut extras) };
        for call in &outline.calls {
            let Some(arguments) = passed.remove(&call.bci) else { continue };
            let is_paid = context.is_paid || paid_loops.iter().any(|a_loop| a_loop.contains[call.block as usize]);
            let cost = &mut costs[call.block as usize];
            match self.solve_call(method, &outline, call, Context { arguments, is_paid })? {
                Some((misses, callee)) => {
                    *cost = cost.map(|cost| cost.saturating_add(callee.cycles));
                    *extras.entry(call.bci).or_default() += misses;
                    callees.insert(call.bci, callee);
                }
                None => *cost = None,
            }
        }
        for (&bci, &extra) in &extras {
            costs[flow.block_at(bci) as usize].iter_mut().for_each(|cost| *cost = cost.saturating_add(extra));
        }

        let ipet = Ipet { graph, costs: &costs, edges: &edges, bounds: &bounds };
        let Some((cycles, counts)) = ipet.solve() else { return Ok(None) };
        if cycles > MAX_CYCLES {
            return Err(self.program.refusal(method, 0, "the bound is above 2^53 cycles; state smaller loop bounds"));
        }
        let turns = graph.loops.iter().map(|a_loop| ipet.turns(a_loop)).collect();
        Ok(Some(Solution { method, outline: outline.clone(), cycles, counts: counts.blocks, turns, extras, callees }))
    }

    /// Finds the outermost loops that fit in the cache, and charges their misses to the ways into them.
    fn pay_for_loops<'a>(
        &self,
        method: MethodId,
        outline: &'a Outline,
        extras: &mut HashMap<u32, u64>,
    ) -> Vec<&'a graph::Loop> {
        let (graph, mut paid) = (&outline.graph, Vec::<&graph::Loop>::new());
        for a_loop in graph.loops.iter().filter(|a_loop| a_loop.header != 0) {
            let runs_once = |&entry| graph.loops_around(entry).count() == a_loop.depth;
            if a_loop.entries.iter().all(runs_once)
                && paid.iter().all(|outer| !outer.contains[a_loop.header as usize])
                && let Some(misses) = self.loop_misses(method, outline, a_loop)
            {
                let ends = a_loop
                    .entries
                    .iter()
                    .filter_map(|&entry| graph.flow.instructions(&outline.body.code, entry).last());
                ends.for_each(|(bci, _)| *extras.entry(bci).or_default() += misses);
                paid.push(a_loop);
            }
        }
        paid
    }

    /// What the cache adds to a call, and the solution of its dearest receiver. `None` if no receiver returns.
    fn solve_call(
        &mut self,
        method: MethodId,
        caller: &Outline,
        call: &Call,
        context: Context,
    ) -> Bounded<Option<(u64, Arc<Solution>)>> {
        let mut choices = Vec::new();
        for &callee in &call.receivers {
            let (region, outline) = (self.region(callee)?, self.outline(callee)?);
            let entering = || self.miss_cycles(caller.body.code.bytes[call.bci as usize], outline.size());
            let misses = match context.is_paid {
                true => 0,
                false => {
                    region.misses.unwrap_or_else(entering) + self.miss_cycles(outline.return_opcode, caller.size())
                }
            };
            let context = Context { is_paid: context.is_paid || region.misses.is_some(), ..context.clone() };
            let solution = self.solve(callee, context).map_err(|it| self.traced(it, (method, call.bci), callee))?;
            choices.extend(solution.map(|solution| (misses, solution)));
        }
        Ok(choices.into_iter().max_by_key(|(misses, callee)| misses + callee.cycles))
    }
}
