//! The controller plugin: what to compile, and at which level.

use std::fmt;
use std::time::Duration;

use crate::{CompileRequest, Diagnostics, Level, MethodRef};

/// How the VM feeds a controller. Read once, at start-up.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// The interpreter asks [`Controller::wants_baseline`] after every so many entries plus back edges.
    pub baseline_threshold: u32,
    /// Baseline code reports [`Event::Counted`] after every so many entries plus loop turns.
    pub report_interval: Option<u32>,
    /// The period of the timer that makes running threads report [`Event::Sample`].
    pub tick: Option<Duration>,
    /// The reporting thread compiles, and waits for it, where otherwise a background thread would.
    pub foreground: bool,
}

/// How many compiler threads the VM runs at most. They leave at least half of the processors to the program.
pub fn compiler_threads(processors: usize) -> usize {
    (processors / 2).clamp(1, 4)
}

/// What one engine has counted of a method so far. Threads count without synchronising, so some steps are lost.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub struct Counts {
    pub calls: u64,
    pub loop_turns: u64,
}

impl Counts {
    /// Calls plus loop turns.
    pub fn steps(self) -> u64 {
        self.calls + self.loop_turns
    }
}

/// A version of a method that was seen running.
#[derive(Clone, Copy, Debug)]
pub struct Activity {
    pub method: MethodRef,
    pub bytecode_bytes: usize,
    /// The level of the frame's code.
    pub level: Level,
    /// The level of the code that new calls get, which may be higher.
    pub installed: Level,
    /// The loop header at which a frame is stopped, if it is a baseline frame that can be replaced there.
    pub loop_header: Option<u32>,
    /// The interpreter's counts for an interpreted frame, and otherwise the baseline code's. Optimised code has none
    /// of its own.
    pub counts: Counts,
}

/// What a method is called. It prints as `package.Class.method (File.java:line)`.
#[derive(Clone, Default, PartialEq, Eq, Hash, Debug)]
pub struct MethodName {
    /// With dots. A hidden class goes without the address that tells it from its namesakes.
    pub class: String,
    pub name: String,
    pub descriptor: String,
    /// `File.java:line`
    pub source: String,
}

impl fmt::Display for MethodName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{} ({})", self.class, self.name, self.source)
    }
}

/// Names a method that the controller has heard of and that has not been [unloaded](Event::Unloaded) since.
pub type Names<'a> = &'a dyn Fn(MethodRef) -> MethodName;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct CallEdge {
    pub caller: MethodRef,
    pub bci: u32,
    pub callee: MethodRef,
}

#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// The timer has fired, and so many threads are running Java code.
    Tick {
        busy: usize,
    },
    /// A tick's sample: the current frame at a back edge or a return, the caller's at an entry.
    Sample(Activity),
    /// One of the calls that a thread samples after a tick.
    Call {
        edge: CallEdge,
        /// The code that made the call, unless the interpreter did. The edge's caller may be inlined in it.
        within: Option<CompileRequest>,
    },
    Counted(Activity),
    /// Code was installed. Baseline compilations, which no controller asks for, are reported too.
    Compiled {
        request: CompileRequest,
        /// Inlined methods included.
        bytecode_bytes: usize,
        /// Zero for code from the start-up cache.
        time: Duration,
    },
    /// The compiler gave up.
    Failed(CompileRequest),
    /// Optimised code was dropped, perhaps before it was installed, and the method or loop is back at baseline.
    Invalidated(CompileRequest),
    /// The method's class is gone, and its `MethodRef` may be reused.
    Unloaded(MethodRef),
}

/// A compilation to run. The VM answers each with `Compiled`, `Failed` or `Invalidated`.
///
/// Once code for a loop is installed, each baseline or interpreted frame that reaches the loop enters it.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Plan {
    pub request: CompileRequest,
    /// The milliseconds that it is expected to save. The largest goes first.
    pub benefit: f64,
}

/// Optimised code in the start-up cache.
#[derive(Clone, Copy, Debug)]
pub struct CachedCode {
    pub request: CompileRequest,
    /// Its size there, which the time to load it follows.
    pub bytes: usize,
    /// What an earlier run was willing to spend on it.
    pub compile_time: Duration,
}

/// A pure function from what the program did to what should be compiled. It reads no clock and starts no thread.
/// The VM calls it under a lock, from any thread. Any plan is safe.
pub trait Controller: Send {
    fn policy(&self) -> Policy;

    /// Takes note of `event`, and adds to `plans`.
    fn observe(&mut self, event: Event, plans: &mut Vec<Plan>, diagnostics: &Diagnostics, names: Names<'_>);

    /// Whether the thread that is interpreting a method is to give it baseline code now.
    fn wants_baseline(&mut self, _activity: Activity) -> bool {
        true
    }

    /// Whether to install code from an earlier run now. If that succeeds it is reported as [`Event::Compiled`].
    fn wants_cached(&mut self, _activity: Activity, _code: CachedCode) -> bool {
        false
    }

    /// An inliner's question, asked only where the answer decides whether the call is inlined.
    fn is_hot_edge(&mut self, _edge: CallEdge) -> bool {
        false
    }
}
