//! The offloader: runs the loops and parallel streams that the VM offers on a GPU or on all cores, where that pays.
//!
//! It joins the graph's kernels, the two back ends and the cost model. It sees the VM through [`Host`] alone.

mod cores;
mod loops;
mod site;
mod streams;

use std::num::NonZero;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use cortado_api::{Answer, Diagnostics, Host, LoopSite, MethodInfo, MethodRef, Offloader};
use cortado_gpu::{Choice, Gpu};
use cortado_graph::kernel::{Pipeline, candidate_loops};
use cortado_ptx::Launcher;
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
    launcher: Launcher,
    diagnostics: Diagnostics,
    /// Held by the one loop that has the cores.
    cores: Mutex<()>,
}

static PROCESSORS: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));

impl Offload {
    pub fn new(mode: Mode, gpu: Gpu, diagnostics: Diagnostics) -> Self {
        let shared = Shared { mode, gpu, launcher: Launcher::default(), diagnostics, cores: Mutex::new(()) };
        Self { shared: Arc::new(shared), streams: Default::default() }
    }
}

impl Shared {
    /// Answers without loading a driver.
    fn may_have_gpu(&self) -> bool {
        /// NVIDIA's control device, and what stands in for it under Windows.
        static HAS_DRIVER: LazyLock<bool> =
            LazyLock::new(|| ["/dev/nvidiactl", "/dev/dxg"].iter().any(|device| Path::new(device).exists()));
        match self.gpu.choice() {
            Choice::Auto => *HAS_DRIVER,
            choice => choice != Choice::Off,
        }
    }
}

// SAFETY: a kernel runs only as planned from the values of that moment. On the device one that fails has no effect,
// and the cores get only those that cannot fail.
unsafe impl Offloader for Offload {
    fn is_eager(&self) -> bool {
        self.shared.mode == Mode::Always
    }

    fn loops(&self, method: &MethodInfo) -> Vec<(u32, Box<dyn LoopSite>)> {
        let site = |header| (header, Box::new(loops::Loop::new(Arc::clone(&self.shared))) as _);
        candidate_loops(method).into_iter().map(site).collect()
    }

    fn watches(&self, method: &MethodInfo) -> bool {
        // A parallel stream already uses every core.
        Pipeline::is_terminal(method) && self.shared.may_have_gpu()
    }

    fn run_stream(&self, host: &mut dyn Host, terminal: MethodRef) -> Option<Answer> {
        self.streams.run(&self.shared, host, terminal)
    }
}
