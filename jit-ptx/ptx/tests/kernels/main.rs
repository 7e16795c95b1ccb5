//! Runs hand-written graphs on the simulator, over a small heap and with no VM.

mod arithmetic;
mod host;
mod launches;

use std::sync::Arc;

use cortado_api::{Diagnostics, Outcome};
use cortado_gpu::sim::{Config, Simulator};
use cortado_gpu::{Device, Gpu};
use cortado_graph::Schedule;
use cortado_graph::ir::Graph;
use cortado_graph::kernel::{Effort, Function, Launch, Output};
use cortado_ptx::{DeviceKernel, Error, Launcher};
use host::TestHost;

/// `text` starts at `%first`.
fn function(text: &str) -> Function {
    let text = format!("%start = Start -> %first\n%state = State method0 0 ( _ _ _ )\n{text}");
    let graph = Graph::parse("test", &text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    Function { schedule: Schedule::of(&graph), graph: graph.freeze_permanently() }
}

/// `%number` is the iteration, and `%i` the same as an `Int`.
fn kernel(text: &str, output: Output) -> DeviceKernel {
    let checked = function(&format!("%number = Parameter 0 : Long\n%i = Unary Convert Int ( %number ) : Int\n{text}"));
    DeviceKernel::compile(&checked, &output, "Tést.kernel", &Diagnostics::default()).unwrap()
}

struct Rig {
    gpu: Gpu,
    device: Arc<dyn Device>,
    launcher: Launcher,
    host: TestHost,
}

impl Rig {
    fn new(config: Config) -> Self {
        let gpu = Gpu::of(Arc::new(Simulator::new(config)));
        Self { device: gpu.wait().unwrap(), gpu, launcher: Launcher::default(), host: TestHost::default() }
    }

    fn run(&mut self, kernel: &DeviceKernel, count: usize, arguments: &[u64]) -> Result<Outcome, Error> {
        let (count, arguments) = (count as u64, arguments.to_vec());
        let launch =
            Launch { count, arguments, effort: Effort { work: 1e5, ..Effort::default() }, ..Launch::default() };
        self.launcher.run(kernel, &self.device, &launch, &mut self.host)
    }
}

impl Default for Rig {
    fn default() -> Self {
        Self::new(Config::default())
    }
}
