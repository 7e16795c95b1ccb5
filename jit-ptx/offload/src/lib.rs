//! The offloader: runs the loops and parallel streams that the VM offers on a GPU or on all cores, where that pays.
//!
//! It joins the graph's kernels, the two back ends and the cost model. It sees the VM through [`Host`] alone.

mod budget;
mod code;
mod cores;
mod loops;
mod probe;
mod site;
mod streams;

use std::path::Path;
use std::sync::{Arc, LazyLock};

use budget::Budget;
use cortado_api::{Answer, Diagnostics, Gang, Host, LoopSite, MethodInfo, MethodRef, Offloader, Refusal, Topic};
use cortado_gpu::{Choice, Gpu};
use cortado_graph::kernel::{Candidate, Pipeline, candidate_loops};
use cortado_ptx::Launcher;
use hashbrown::HashSet;
use parking_lot::Mutex;

/// When to offload.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Mode {
    /// Hot loops, where the cost model expects a gain.
    Auto,
    /// Whatever can be, from its first execution: to the device, or to all cores if there is none.
    Always,
}

pub struct Offload {
    shared: Arc<Shared>,
    streams: streams::Streams,
}

struct Shared {
    mode: Mode,
    gpu: Gpu,
    may_use_avx512: bool,
    launcher: Launcher,
    diagnostics: Diagnostics,
    gang: Gang,
    /// Held by the one loop that has the gang.
    gang_owner: Mutex<()>,
    budget: Budget,
    /// The verdicts that have been explained, which are not repeated.
    said: Mutex<HashSet<String>>,
}

impl Offload {
    pub fn new(mode: Mode, gpu: Gpu, may_use_avx512: bool, diagnostics: Diagnostics) -> Self {
        let (gang, (launcher, gang_owner, said)) = (Gang::new("Cortado loop", usize::MAX), Default::default());
        let shared =
            Shared { mode, gpu, may_use_avx512, launcher, diagnostics, gang, gang_owner, budget: Budget::new(), said };
        Self { shared: Arc::new(shared), streams: Default::default() }
    }
}

impl Shared {
    /// Answers without loading a driver.
    fn may_have_gpu(&self) -> bool {
        /// NVIDIA's kernel module and its control device, and what stands in for them under Windows.
        const SIGNS: [&str; 3] = ["/proc/driver/nvidia", "/dev/nvidiactl", "/dev/dxg"];
        static HAS_DRIVER: LazyLock<bool> = LazyLock::new(|| SIGNS.iter().any(|sign| Path::new(sign).exists()));
        match self.gpu.choice() {
            Choice::Auto => *HAS_DRIVER,
            choice => choice != Choice::Off,
        }
    }

    fn explains(&self) -> bool {
        self.diagnostics.topics.contains(&Topic::Gpu)
    }

    /// `verdict` gives the verdict on a loop or a stream, and figures that may differ from run to run.
    fn explain(&self, host: &dyn Host, verdict: impl FnOnce() -> (String, String)) {
        if self.explains() {
            let (verdict, figures) = verdict();
            let line = format!("{}: {verdict}", host.place());
            if self.said.lock().insert(line.clone()) {
                self.diagnostics.explain(Topic::Gpu, || line + &figures);
            }
        }
    }

    fn explain_refusal(&self, host: &dyn Host, kind: &str, reason: &str) {
        self.explain(host, || (format!("the {kind} stays as it is: {reason}"), String::new()));
    }
}

fn for_now(reason: impl ToString) -> Refusal {
    Refusal { reason: reason.to_string(), is_temporary: true }
}

// SAFETY: a kernel runs only as planned from the values of that moment. On the device one that fails has no effect,
// and the cores get only those that cannot fail or store nothing.
unsafe impl Offloader for Offload {
    fn is_eager(&self) -> bool {
        self.shared.mode == Mode::Always
    }

    fn loops(&self, method: &MethodInfo) -> Vec<(u32, Box<dyn LoopSite>)> {
        let site = |it: Candidate| (it.header, Box::new(loops::Loop::new(Arc::clone(&self.shared), it)) as _);
        candidate_loops(method)
            .into_iter()
            .filter(|it| it.obstacle.is_none() || self.shared.explains())
            .map(site)
            .collect()
    }

    fn watches(&self, method: &MethodInfo) -> bool {
        // A parallel stream already uses every core.
        Pipeline::is_terminal(method) && (self.shared.may_have_gpu() || self.shared.explains())
    }

    fn run_stream(&self, host: &mut dyn Host, terminal: MethodRef) -> Option<Answer> {
        self.streams.run(&self.shared, host, terminal)
    }
}
