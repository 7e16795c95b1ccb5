//! A kernel's code for the device, in each of the forms that its launches have called for.

use std::sync::Arc;
use std::thread;

use cortado_api::{Host, Refusal};
use cortado_gpu::Device;
use cortado_graph::kernel::{Checks, Kernel, Launch};
use cortado_ptx::DeviceKernel;
use hashbrown::HashMap;

use crate::{Shared, for_now};

#[derive(Default)]
pub struct DeviceCode {
    /// By their checks, and whether they are for lanes.
    forms: HashMap<(Checks, bool), Result<Arc<DeviceKernel>, Refusal>>,
    /// Checking early has made an iteration fail that did not have to.
    pub is_cautious: bool,
}

impl DeviceCode {
    pub fn checks(&self, launch: &Launch) -> Checks {
        match (launch.cannot_fail, self.is_cautious) {
            (true, _) => Checks::Few,
            (false, false) => Checks::Early,
            (false, true) => Checks::All,
        }
    }

    /// Why the device cannot have the kernel, if that has been found.
    pub fn refusal(&self) -> Option<&Refusal> {
        self.forms.values().find_map(|form| form.as_ref().err())
    }

    /// The form for a launch. The driver starts to compile a new one in the background.
    pub fn form(
        &mut self,
        shared: &Shared,
        host: &dyn Host,
        device: &Arc<dyn Device>,
        kernel: &Kernel,
        launch: &Launch,
    ) -> Result<Arc<DeviceKernel>, Refusal> {
        let (checks, in_lanes, vm) = (self.checks(launch), launch.lane_bits > 0, host.view());
        let compile = || {
            let iteration = kernel.iteration(vm, checks, in_lanes)?;
            let form = DeviceKernel::compile(&iteration, &kernel.output, &host.place(), vm, &shared.diagnostics);
            let form = Arc::new(form.map_err(for_now)?);
            let (loaded, device) = (Arc::clone(&form), Arc::clone(device));
            if thread::Builder::new().name("gpu-load".into()).spawn(move || loaded.load(&device)).is_err() {
                return Err(for_now("there is no thread to compile it on"));
            }
            Ok(form)
        };
        self.forms.entry((checks, in_lanes)).or_insert_with(compile).clone()
    }
}
