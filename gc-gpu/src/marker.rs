//! Decides which traces go to the device, and falls back to the CPU whatever goes wrong.

use std::sync::Arc;
use std::time::Duration;

use cortado_gc::{Accelerator, Pending, StoppedHeap, Turn};
use cortado_gpu::{Device, Error, Gpu, Kernel, Result};
use cortado_heap::CARD_BYTES;

use crate::background::Background;
use crate::cost::CostModel;
use crate::mirror::Mirror;
use crate::shapes::Shapes;
use crate::trace::{Account, Tracer, timed};

/// Which whole-heap traces go to the device.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum When {
    /// Those that are expected to be quicker there.
    Worthwhile,
    Always,
}

/// The accelerator behind `--gc=gpu`.
pub struct GpuMarker {
    gpu: Gpu,
    when: When,
    model: CostModel,
    kernels: Option<Kernels>,
    background: Background,
    /// The size of a heap for which the device had no room. The heap's extent never shrinks.
    too_large: usize,
    trace: TraceState,
}

struct Kernels {
    device: Arc<dyn Device>,
    tracer: Tracer,
    scatter: Kernel,
}

/// The device's part in the current trace.
#[derive(Default)]
struct TraceState {
    shapes: Option<Shapes>,
    stale_bytes: usize,
    refresh: Duration,
    account: Account,
    /// Why the CPU did the trace, or the rest of it.
    excuse: Option<String>,
}

impl GpuMarker {
    pub fn new(gpu: Gpu, when: When) -> Self {
        Self {
            gpu,
            when,
            model: CostModel::default(),
            kernels: None,
            background: Background::default(),
            too_large: usize::MAX,
            trace: TraceState::default(),
        }
    }

    /// Why the device should be left alone, if `stale` bytes would have to be copied to it first.
    fn objection(&self, heap: StoppedHeap<'_>, stale: usize) -> Option<String> {
        if heap.extent().len() >= self.too_large {
            return Some(Error::OutOfMemory.to_string());
        }
        if self.when == When::Always {
            return None;
        }
        self.model.objection(heap.used_bytes(), stale).or_else(|| match self.gpu.poll() {
            None => Some("the device is still being opened".into()),
            Some(Err(error)) => Some(error.to_string()),
            Some(Ok(device)) => device.facts().simulated.then(|| "the simulator is never quicker".into()),
        })
    }

    /// Sees to it that there are kernels, and a mirror with room for the heap.
    fn provide_mirror(&mut self, heap: StoppedHeap<'_>) -> Result<&Kernels> {
        let device = self.gpu.wait()?;
        let kernels = match &mut self.kernels {
            Some(kernels) => kernels,
            empty => {
                empty.insert(Kernels { tracer: Tracer::new(&device)?, scatter: Mirror::load_kernel(&*device)?, device })
            }
        };
        let (mirror, needed) = (&mut self.background.stop().mirror, heap.extent().len());
        if mirror.as_ref().is_none_or(|mirror| (mirror.buffer().size() as usize) < needed) {
            *mirror = None;
            // A new mirror has to be filled from nothing, so it gets room to grow if the device has plenty.
            let roomy = kernels.device.free_memory()? / 4 > needed as u64;
            *mirror = Some(Mirror::new(&kernels.device, kernels.scatter, if roomy { 2 * needed } else { needed })?);
            heap.note_everything();
        }
        Ok(kernels)
    }

    fn prepare(&mut self, heap: StoppedHeap<'_>) -> Result<()> {
        let device = Arc::clone(&self.provide_mirror(heap)?.device);
        let mut extent = heap.extent();
        while let Some(mirror) = &mut self.background.stop().mirror
            && !extent.is_empty()
        {
            self.trace.stale_bytes += mirror.refresh(heap.changes(), &mut extent)?;
        }
        // SAFETY: a `StoppedHeap` exists only while the VM is stopped.
        self.trace.shapes = Some(unsafe { Shapes::upload(&device) }?);
        device.synchronize()
    }

    /// Gives up what is on the device, since it may have missed changes.
    fn fall_back(&mut self, heap: StoppedHeap<'_>, error: &Error) {
        self.background.stop().mirror = None;
        self.kernels.iter_mut().for_each(|kernels| kernels.tracer.release());
        self.trace.excuse = Some(error.to_string());
        if *error == Error::OutOfMemory {
            self.too_large = heap.extent().len();
        }
    }

    fn stale_bytes(&self, heap: StoppedHeap<'_>) -> usize {
        match &self.background.stop().mirror {
            Some(mirror) if mirror.buffer().size() as usize >= heap.extent().len() => {
                heap.changes().count_dirty(heap.extent()) * CARD_BYTES
            }
            _ => heap.used_bytes(),
        }
    }
}

// SAFETY: `begin` brings the mirror up to date or refuses, and the kernel traces it as the CPU traces the heap.
unsafe impl Accelerator for GpuMarker {
    fn pause(&mut self) {
        drop(self.background.stop());
    }

    fn begin(&mut self, heap: StoppedHeap<'_>) -> bool {
        self.trace = TraceState { excuse: self.objection(heap, self.stale_bytes(heap)), ..TraceState::default() };
        if self.trace.excuse.is_none() {
            let mut refresh = Duration::ZERO;
            if let Err(error) = timed(&mut refresh, || self.prepare(heap)) {
                self.fall_back(heap, &error);
            }
            self.trace.refresh = refresh;
        }
        self.trace.excuse.is_none()
    }

    fn mark(&mut self, heap: StoppedHeap<'_>, frontier: &[Pending]) -> Option<Turn> {
        let state = self.background.stop();
        let copy = (state.mirror.as_ref()?.buffer(), self.trace.shapes.as_ref()?);
        let turn = self.kernels.as_mut()?.tracer.turn(heap, copy, frontier, &mut self.trace.account);
        drop(state);
        turn.inspect_err(|error| self.fall_back(heap, error)).ok()
    }

    fn end(&mut self, heap: StoppedHeap<'_>, took: Duration) -> String {
        let TraceState { stale_bytes, refresh, account, excuse, .. } = std::mem::take(&mut self.trace);
        let Account { upload, mark, download, objects, turns, overflows } = account;
        match (&excuse, turns) {
            (Some(excuse), 0) => {
                self.model.learn_cpu(heap.used_bytes(), took.saturating_sub(refresh));
                return format!("on the CPU: {excuse}");
            }
            (None, _) => self.model.learn_device(heap.used_bytes(), took, stale_bytes, refresh),
            _ => {}
        }
        format!(
            "{objects} on the device: turns {turns}, overflows {overflows}, {} kB changed, upload {:.2?}, mark {mark:.2?}, \
             download {download:.2?}{}",
            stale_bytes >> 10,
            refresh + upload,
            excuse.map(|excuse| format!("; then {excuse}")).unwrap_or_default(),
        )
    }

    fn resume(&mut self, heap: StoppedHeap<'_>) {
        if self.objection(heap, 0).is_none() && matches!(self.gpu.poll(), Some(Ok(_))) {
            match self.provide_mirror(heap) {
                Ok(_) => self.background.start(heap.changes(), heap.extent()),
                Err(error) => self.fall_back(heap, &error),
            }
        }
    }
}
