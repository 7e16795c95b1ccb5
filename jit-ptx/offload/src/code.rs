//! A kernel's code for the cores and for the device, in each of the forms that its launches have called for.

use std::sync::Arc;
use std::thread;

use cortado_api::{Host, Refusal};
use cortado_gpu::Device;
use cortado_graph::kernel::{Checks, Kernel, Launch};
use cortado_ptx::DeviceKernel;
use hashbrown::HashMap;

use crate::cores::CoreKernel;
use crate::{Shared, for_now};

#[derive(Default)]
pub struct Code {
    on_cores: HashMap<Checks, CoreKernel>,
    /// By their checks, and whether they are for lanes.
    on_device: HashMap<(Checks, bool), Arc<DeviceKernel>>,
    /// Why a back end cannot have the kernel, once that has been found.
    pub not_for_cores: Option<Refusal>,
    pub not_for_device: Option<Refusal>,
    /// Checking early has made an iteration fail that did not have to.
    is_cautious: bool,
}

impl Code {
    fn checks(&self, launch: &Launch) -> Checks {
        match (launch.cannot_fail, self.is_cautious) {
            (true, _) => Checks::Few,
            (false, false) => Checks::Early,
            (false, true) => Checks::All,
        }
    }

    /// An iteration of a launch has failed. Says whether the next form might get through.
    pub fn has_more_careful_form(&mut self, launch: &Launch) -> bool {
        self.is_cautious = self.checks(launch) == Checks::Early;
        self.is_cautious
    }

    pub fn for_cores(
        &mut self,
        shared: &Shared,
        host: &dyn Host,
        kernel: &Kernel,
        launch: &Launch,
    ) -> Result<&CoreKernel, Refusal> {
        let checks = self.checks(launch);
        if !self.on_cores.contains_key(&checks) {
            let form = CoreKernel::compile(kernel, launch, checks, host.view(), shared.may_use_avx512);
            self.on_cores.insert(checks, form.inspect_err(|refusal| self.not_for_cores = Some(refusal.clone()))?);
        }
        Ok(&self.on_cores[&checks])
    }

    /// The driver starts to compile a new form in the background.
    pub fn for_device(
        &mut self,
        shared: &Shared,
        host: &dyn Host,
        device: &Arc<dyn Device>,
        kernel: &Kernel,
        launch: &Launch,
    ) -> Result<Arc<DeviceKernel>, Refusal> {
        let key @ (checks, in_lanes) = (self.checks(launch), launch.lane_bits > 0);
        let compile = || {
            let iteration = kernel.iteration(host.view(), checks, in_lanes)?;
            let form = DeviceKernel::compile(&iteration, &kernel.output, &host.place(), &shared.diagnostics);
            let form = Arc::new(form.map_err(for_now)?);
            let (loaded, device) = (Arc::clone(&form), Arc::clone(device));
            thread::Builder::new().name("gpu-load".into()).spawn(move || loaded.load(&device)).map_err(for_now)?;
            Ok(form)
        };
        if !self.on_device.contains_key(&key) {
            self.on_device
                .insert(key, compile().inspect_err(|refusal: &Refusal| self.not_for_device = Some(refusal.clone()))?);
        }
        Ok(Arc::clone(&self.on_device[&key]))
    }
}
