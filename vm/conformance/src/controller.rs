//! A simulated program, on a virtual clock, that a controller watches.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use cortado_api::{
    Activity, CallEdge, CompileRequest, Controller, Counts, Diagnostics, Event, Level, MethodName, MethodRef, Plan,
};

const STEPS: u64 = 6000;
const BYTECODE_BYTES: usize = 200;
const LOOP_HEADER: u32 = 12;

/// Every method is hot, and each has its own fate.
const STEADY: MethodRef = MethodRef(1);
/// It is entered once, and stays in its loop.
const LOOPING: MethodRef = MethodRef(2);
const UNCOMPILABLE: MethodRef = MethodRef(3);
/// Its first optimised code is dropped.
const DEOPTIMISING: MethodRef = MethodRef(4);
/// Its class goes half way through the run.
const UNLOADED: MethodRef = MethodRef(5);
const METHODS: [MethodRef; 5] = [STEADY, LOOPING, UNCOMPILABLE, DEOPTIMISING, UNLOADED];

/// Checks a controller that is made for the given highest level.
///
/// It must optimise a hot method, again after a deoptimisation, and a loop that never returns. It must not ask for a
/// level out of range, for an unknown method or loop, for what is being compiled, or for what has failed. The same
/// events must give the same plans.
pub fn check_controller<C: Controller>(make: impl Fn(Level) -> C) {
    for top in [Level::O0, Level::O2] {
        let [first, second] = [(); 2].map(|()| Simulation::new(make(top), top).run());
        assert_eq!(first, second, "the same events gave other plans the second time");
    }
}

struct Simulation<C> {
    controller: C,
    top: Level,
    queue: VecDeque<CompileRequest>,
    installed: Vec<CompileRequest>,
    failed: Vec<CompileRequest>,
    loaded: HashSet<MethodRef>,
    history: Vec<Plan>,
}

impl<C: Controller> Simulation<C> {
    fn new(controller: C, top: Level) -> Self {
        let (queue, installed, failed, history) = Default::default();
        Self { controller, top, queue, installed, failed, loaded: METHODS.into(), history }
    }

    fn run(mut self) -> Vec<Plan> {
        for method in METHODS {
            self.finish(CompileRequest { method, level: Level::Baseline, loop_entry: None });
        }
        for step in 1..=STEPS {
            let method = METHODS[step as usize % METHODS.len()];
            if self.loaded.contains(&method) {
                self.execute(method, step);
            }
            // The compiler is slow enough for more reports to arrive meanwhile.
            if let Some(request) = self.queue.pop_front_if(|_| step % 16 == 0) {
                self.finish(request);
            }
            if step == STEPS / 2 {
                self.upset();
            }
        }
        let hot = [(STEADY, None, "a hot method"), (DEOPTIMISING, None, "a method that deoptimised once")];
        for (method, loop_entry, what) in hot.into_iter().chain([(LOOPING, Some(LOOP_HEADER), "a running loop")]) {
            assert!(self.level(method, loop_entry) > Level::Baseline, "{what} is left unoptimised");
        }
        self.history
    }

    fn level(&self, method: MethodRef, loop_entry: Option<u32>) -> Level {
        let versions = self.installed.iter().filter(|code| (code.method, code.loop_entry) == (method, loop_entry));
        versions.map(|code| code.level).max().unwrap_or(Level::Baseline)
    }

    /// Reports what the controller's policy asks to hear of one stretch of a method's work.
    fn execute(&mut self, method: MethodRef, step: u64) {
        let policy = self.controller.policy();
        let header = (method == LOOPING).then_some(LOOP_HEADER);
        let (level, work) = (self.level(method, header), step * u64::from(policy.report_interval.unwrap_or(1000)));
        let activity = Activity {
            method,
            bytecode_bytes: BYTECODE_BYTES,
            level,
            installed: self.level(method, None),
            loop_header: header.filter(|_| level == Level::Baseline),
            counts: header.map_or(Counts { calls: work, loop_turns: 0 }, |_| Counts { calls: 1, loop_turns: work }),
        };
        if policy.report_interval.is_some() && level == Level::Baseline {
            self.tell(Event::Counted(activity));
        }
        if policy.tick.is_some() {
            self.tell(Event::Tick { busy: 1 });
            self.tell(Event::Sample(activity));
            self.tell(Event::Call { edge: CallEdge { caller: method, bci: 3, callee: STEADY }, within: None });
        }
    }

    fn finish(&mut self, request: CompileRequest) {
        if request.method == UNCOMPILABLE && request.level > Level::Baseline {
            self.failed.push(request);
            return self.tell(Event::Failed(request));
        }
        self.installed.push(request);
        let time = Duration::from_micros(if request.level == Level::Baseline { 20 } else { 2000 });
        self.tell(Event::Compiled { request, bytecode_bytes: BYTECODE_BYTES, time });
    }

    fn upset(&mut self) {
        let dropped = self.installed.extract_if(.., |code| code.method == DEOPTIMISING).max_by_key(|code| code.level);
        if let Some(request) = dropped.filter(|code| code.level > Level::Baseline) {
            self.tell(Event::Invalidated(request));
        }
        self.queue.retain(|request| request.method != UNLOADED);
        self.loaded.remove(&UNLOADED);
        self.tell(Event::Unloaded(UNLOADED));
    }

    fn tell(&mut self, event: Event) {
        let mut plans = Vec::new();
        let names = |method| {
            assert!(self.loaded.contains(&method), "the name of an unknown or unloaded method is asked for");
            MethodName::default()
        };
        self.controller.observe(event, &mut plans, &Diagnostics::default(), &names);
        for plan @ Plan { request, benefit } in plans {
            let is_known_loop = |header| (request.method, header) == (LOOPING, LOOP_HEADER);
            let rules = [
                (self.loaded.contains(&request.method), "names an unknown or unloaded method"),
                ((Level::O0..=self.top).contains(&request.level), "is not for a level from O0 to the highest"),
                (request.loop_entry.is_none_or(is_known_loop), "names a loop that was not reported"),
                (!self.queue.contains(&request), "repeats a compilation that is under way"),
                (!self.failed.contains(&request), "repeats a compilation that failed"),
                (benefit.is_finite(), "has a benefit that is not a finite number"),
            ];
            for (holds, breach) in rules {
                assert!(holds, "after {event:?}, {plan:?} {breach}");
            }
            self.queue.push_back(request);
            self.history.push(plan);
        }
    }
}
