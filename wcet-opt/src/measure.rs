//! Counts the cycles of real runs under the timing model, and checks the stated loop bounds against them.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::thread::{self, ThreadId};

use cortado_api::{Observer, Position};
use cortado_classfile::op;
use hashbrown::HashMap;
use parking_lot::Mutex;

use crate::analysis::Outline;
use crate::{Analyser, Bounded, CacheMode, MethodId};

/// The calls of one target.
#[derive(Clone, Debug, Default)]
pub struct Measurement {
    pub name: String,
    /// Those that returned with nothing thrown.
    pub runs: u64,
    /// The others, which no bound covers.
    pub thrown: u64,
    pub longest_run: u64,
    pub shortest_run: u64,
    /// What the analysis gives, if anything.
    pub bound: Option<u64>,
    /// Exceeded annotations, and what could not be counted.
    pub problems: BTreeSet<String>,
}

struct Activation {
    method: MethodId,
    outline: Arc<Outline>,
    frame: usize,
    previous: Option<u32>,
    /// The call in `outline.calls` that has begun, but whose callee has not.
    awaited: Option<usize>,
    /// The back edges so far, for each stated bound.
    turns: Vec<u64>,
}

/// One call of a target.
#[derive(Default)]
struct Run {
    target: usize,
    cycles: u64,
    stack: Vec<Activation>,
    /// The methods in the cache with their blocks, oldest first.
    cache: VecDeque<(MethodId, usize)>,
    /// The frame of code that the VM runs for its own purposes, such as a class loader or an initialiser.
    foreign: usize,
}

enum Progress {
    Running,
    Returned,
    Threw,
}

struct Counter {
    analyser: Analyser,
    targets: Vec<(MethodId, Measurement)>,
    runs: HashMap<ThreadId, Vec<Run>>,
}

/// The observer behind `cortado-wcet measure`.
pub struct CycleCounter(Mutex<Counter>);

impl CycleCounter {
    pub fn new(mut analyser: Analyser, targets: &[MethodId]) -> Self {
        let fresh = |&id| {
            let (name, bound) = (analyser.program.name(id), analyser.bound(id).ok());
            (id, Measurement { name, bound, ..Measurement::default() })
        };
        let targets = targets.iter().map(fresh).collect();
        CycleCounter(Mutex::new(Counter { targets, analyser, runs: HashMap::new() }))
    }

    /// What has been seen so far, for each target.
    pub fn measurements(&self) -> Vec<Measurement> {
        self.0.lock().targets.iter().map(|(_, measurement)| measurement.clone()).collect()
    }
}

impl Observer for CycleCounter {
    fn step(&self, at: &Position<'_>) {
        let Counter { analyser, targets, runs } = &mut *self.0.lock();
        let starts = |method: MethodId| at.bci == 0 && analyser.program.names(method) == at.method;
        if runs.is_empty() && !targets.iter().any(|&(method, _)| starts(method)) {
            return;
        }
        let thread = thread::current().id();
        let own = runs.entry(thread).or_default();
        for (target, &(method, _)) in targets.iter().enumerate() {
            if starts(method) && own.iter().all(|run| run.target != target) {
                own.push(Run { target, ..Run::default() });
            }
        }
        own.retain_mut(|run| {
            let (method, measurement) = &mut targets[run.target];
            match run.step(analyser, *method, at, &mut measurement.problems) {
                Ok(Progress::Running) => return true,
                Ok(Progress::Returned) => {
                    measurement.shortest_run =
                        if measurement.runs == 0 { run.cycles } else { measurement.shortest_run.min(run.cycles) };
                    measurement.longest_run = measurement.longest_run.max(run.cycles);
                    measurement.runs += 1;
                }
                Ok(Progress::Threw) => measurement.thrown += 1,
                Err(refusal) => _ = measurement.problems.insert(refusal.0),
            }
            false
        });
        if own.is_empty() {
            runs.remove(&thread);
        }
    }
}

impl Run {
    fn step(
        &mut self,
        analyser: &mut Analyser,
        target: MethodId,
        at: &Position<'_>,
        problems: &mut BTreeSet<String>,
    ) -> Bounded<Progress> {
        match self.stack.last_mut() {
            None => self.enter(analyser, target, at.frame, None)?,
            Some(top) if at.frame > top.frame => return Ok(Progress::Threw),
            Some(_) if at.frame <= self.foreign => return Ok(Progress::Running),
            Some(top) if at.frame < top.frame => {
                let call = top.awaited.map(|call| &top.outline.calls[call]);
                let callee =
                    call.and_then(|call| call.receivers.iter().find(|&&id| analyser.program.names(id) == at.method));
                let Some((&callee, call)) = callee.zip(call) else {
                    self.foreign = at.frame;
                    return Ok(Progress::Running);
                };
                let opcode = top.outline.body.code.bytes[call.bci as usize];
                top.awaited = None;
                self.enter(analyser, callee, at.frame, Some(opcode))?;
            }
            Some(_) => {}
        }
        self.foreign = 0;
        let top = self.stack.last_mut().expect("the target has been entered");
        let (outline, flow) = (top.outline.clone(), &top.outline.graph.flow);
        if let Some((_, refusal)) = outline.problems.iter().find(|problem| problem.0 == at.bci) {
            return Err(refusal.clone());
        }
        let is_handler = flow.block(flow.block_at(at.bci)).is_handler;
        let Some(&Some(cycles)) = outline.cycles.get(at.bci as usize).filter(|_| !is_handler) else {
            return Ok(Progress::Threw);
        };
        if let Some(call) = top.awaited {
            let reason = "the call ran a method that is not on the class path";
            return Err(analyser.program.refusal(top.method, outline.calls[call].bci, reason));
        }
        for turns in top.count_turns(at.bci) {
            let reason = format!("the loop exceeds its annotation of {turns} turns");
            problems.insert(analyser.program.refusal(top.method, at.bci, reason).0);
        }
        top.awaited = outline.calls.iter().position(|call| call.bci == at.bci);
        let sized = outline.sized_calls.iter().find(|call| call.0 == at.bci);
        self.cycles += cycles
            + sized.and_then(|(_, native)| analyser.model.cycles(native, at.top.max(0) as usize, 0)).unwrap_or(0);
        if outline.body.code.bytes[at.bci as usize] == outline.return_opcode {
            self.stack.pop();
            if self.stack.is_empty() {
                return Ok(Progress::Returned);
            }
            self.load_top(analyser, Some(outline.return_opcode));
        }
        Ok(Progress::Running)
    }

    fn enter(&mut self, analyser: &mut Analyser, method: MethodId, frame: usize, invoke: Option<u8>) -> Bounded<()> {
        let outline = analyser.outline(method)?;
        let turns = vec![0; outline.stated.len()];
        self.stack.push(Activation { method, outline, frame, previous: None, awaited: None, turns });
        self.load_top(analyser, invoke);
        Ok(())
    }

    /// Brings the running method into the cache. A miss is charged to `opcode`, if there is one.
    fn load_top(&mut self, analyser: &Analyser, opcode: Option<u8>) {
        let (Some(top), cache) = (self.stack.last(), analyser.model.cache()) else { return };
        let hits = match analyser.mode {
            CacheMode::AllFit => self.cache.iter().any(|&(method, _)| method == top.method),
            mode => mode == CacheMode::AlwaysHit,
        };
        if !hits {
            self.cycles += analyser.miss_cycles(opcode.unwrap_or(op::NOP), top.outline.size());
            self.cache.push_back((top.method, cache.blocks_for(top.outline.size())));
            while self.cache.iter().map(|&(_, blocks)| blocks).sum::<usize>() > cache.blocks {
                self.cache.pop_front();
            }
        }
    }
}

impl Activation {
    /// Notes that control has reached `bci`, and gives the stated bounds that this exceeds.
    fn count_turns(&mut self, bci: u32) -> Vec<u64> {
        let (graph, previous) = (&self.outline.graph, self.previous.replace(bci));
        let is_back_edge = || {
            let from = previous.map(|previous| graph.flow.block_at(previous) as usize);
            graph.loop_at(bci).zip(from).is_some_and(|(a_loop, from)| a_loop.contains[from])
        };
        let mut exceeded = Vec::new();
        for (bound, turns) in self.outline.stated.iter().zip(&mut self.turns) {
            if bound.scope == bci && !is_back_edge() {
                *turns = 0;
            } else if bound.header == bci && is_back_edge() {
                *turns += 1;
                exceeded.extend((*turns > bound.turns).then_some(bound.turns));
            }
        }
        exceeded
    }
}
