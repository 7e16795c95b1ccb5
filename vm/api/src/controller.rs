//! The controller plugin: what to compile, and at which level.

use std::time::Duration;

use crate::{CompileRequest, Diagnostics, Level, MethodRef};

/// How the VM feeds a controller. Read once, at start-up.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// The interpreter hands a method to the baseline compiler after this many entries plus back edges.
    pub baseline_threshold: u32,
    /// Baseline code reports [`Event::Counted`] after every so many entries plus loop turns.
    pub report_interval: Option<u32>,
    /// The period of the timer that makes running threads report [`Event::Sample`].
    pub tick: Option<Duration>,
    /// The reporting thread compiles, and waits for it, where otherwise a background thread would.
    pub foreground: bool,
}

/// A compiled version of a method that was seen running.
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
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct CallEdge {
    pub caller: MethodRef,
    pub bci: u32,
    pub callee: MethodRef,
}

#[derive(Clone, Copy, Debug)]
pub enum Event {
    Tick,
    /// A tick's sample: the current frame at a back edge or a return, the caller's at an entry.
    Sample(Activity),
    /// One of the calls that a thread samples after a tick.
    Call(CallEdge),
    Counted(Activity),
    /// Code was installed. Baseline compilations, which no controller asks for, are reported too.
    Compiled {
        request: CompileRequest,
        bytecode_bytes: usize,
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

/// A pure function from what the program did to what should be compiled. It reads no clock and starts no thread.
/// The VM calls it under a lock, from any thread. Any plan is safe.
pub trait Controller: Send {
    fn policy(&self) -> Policy;

    /// Takes note of `event`, and adds to `plans`. `names` gives a method's name and place for `--explain=jit`.
    fn observe(
        &mut self,
        event: Event,
        plans: &mut Vec<Plan>,
        diagnostics: &Diagnostics,
        names: &dyn Fn(MethodRef) -> String,
    );

    fn is_hot_edge(&self, _edge: CallEdge) -> bool {
        false
    }
}
