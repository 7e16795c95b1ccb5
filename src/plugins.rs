//! The plugins by name, and their wiring into a VM's [`Config`]. No other code knows both a plugin and the runtime.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::{fs, thread};

use cortado_adaptive::{Analytic, Eager, Settings};
use cortado_api::{Collector, Compiler, Controller, Inliner, Level, Offloader};
use cortado_gc::{Accelerator, Generational, NoCollector};
use cortado_gc_gpu::{GpuMarker, When};
use cortado_gpu::{Choice, Gpu};
use cortado_graph::{NoInliner, Optimiser, ProfileInliner};
use cortado_offload::Mode;
use cortado_runtime::Config;
use cortado_x64::{BaselineCompiler, GraphCompiler};

use crate::{Error, Options};

pub(crate) struct Entry<P> {
    pub plugin: P,
    pub name: &'static str,
    about: &'static str,
}

/// A place in the VM that one of several plugins can fill.
pub(crate) trait Plugin: Copy + 'static {
    const FLAG: &str;
    /// The default comes first.
    const ALL: &[Entry<Self>];
}

macro_rules! plugins {
    ($($(#[$doc:meta])* $kind:ident $flag:literal { $($variant:ident $name:literal $about:literal,)* })*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub enum $kind {
                $(#[doc = $about] $variant,)*
            }

            impl Plugin for $kind {
                const FLAG: &str = $flag;
                const ALL: &[Entry<Self>] = &[$(Entry { plugin: Self::$variant, name: $name, about: $about },)*];
            }

            impl Default for $kind {
                fn default() -> Self {
                    Self::ALL[0].plugin
                }
            }
        )*

        /// The text of `--plugins`: a line for each.
        pub fn describe() -> String {
            [$(lines::<$kind>(),)*].join("\n")
        }
    };
}

plugins! {
    /// The collector.
    Gc "--gc" {
        Generational "generational" "a copying nursery and a compacting old space, traced in parallel",
        Gpu "gpu" "like generational, but full collections of large heaps mark on the device",
        None "none" "never collects, so a full heap is an OutOfMemoryError",
    }
    /// The highest engine.
    Jit "--jit" {
        Graph "graph" "the optimising compiler, above the other two engines",
        Baseline "baseline" "the one-pass compiler, above the interpreter",
        Off "off" "the interpreter alone",
    }
    /// The controller.
    Adaptive "--adaptive" {
        Analytic "analytic" "compiles in the background when that is expected to save time",
        Eager "eager" "compiles early and in the foreground, for tests",
    }
    /// The inliner.
    Inline "--inliner" {
        Profile "profile" "inlines the calls that the profile shows to be worth it",
        None "none" "leaves calls as they are",
    }
    /// The device that runs kernels.
    Device "--gpu" {
        Auto "auto" "an NVIDIA GPU if there is one",
        Off "off" "no device",
        Cuda "cuda" "an NVIDIA GPU, and an error if there is none",
        Sim "sim" "the PTX simulator, for tests: it is exact, and slower than the CPU",
    }
    /// What is sent to the device, or to all cores.
    Offload "--offload" {
        Auto "auto" "what is expected to be quicker there",
        Always "always" "all that can go there, for tests",
        Marking "marking" "every full mark of --gc=gpu, and no loop",
        Never "never" "nothing",
    }
}

fn lines<P: Plugin>() -> String {
    let mut text = String::new();
    for (position, Entry { name, about, .. }) in P::ALL.iter().enumerate() {
        let (flag, mark) = (format!("{}={name}", P::FLAG), if position == 0 { " (default)" } else { "" });
        _ = writeln!(text, "{flag:<22}{about}{mark}");
    }
    text
}

impl Options {
    /// The handle that all users of the device share. The driver is not looked for until one of them asks.
    pub fn gpu(&self) -> Gpu {
        Gpu::new(match self.gpu.unwrap_or_default() {
            Device::Auto => Choice::Auto,
            Device::Off => Choice::Off,
            Device::Cuda => Choice::Cuda,
            Device::Sim => Choice::Sim,
        })
    }

    /// The last line of `--plugins`. This opens the device.
    pub fn describe_device(&self) -> String {
        match self.gpu().wait() {
            Ok(device) => format!("Device: {}\n", device.facts()),
            Err(reason) => format!("Device: none ({reason})\n"),
        }
    }

    /// Makes the chosen plugins. This reserves the heap, which a process can do only once.
    pub fn config(&self, gpu: &Gpu) -> Result<Config, Error> {
        if gpu.choice() == Choice::Cuda {
            gpu.wait().map_err(Error::NoGpu)?;
        }
        let jit = self.jit.unwrap_or_default();
        let highest_level = match jit {
            Jit::Graph => self.opt_level.unwrap_or(Level::O2),
            Jit::Baseline => Level::Baseline,
            Jit::Off => Level::Interpreter,
        };
        Ok(Config {
            stack_size: self.sizes.stack()?,
            baseline: (jit != Jit::Off).then(|| Box::new(BaselineCompiler) as _),
            optimiser: (jit == Jit::Graph).then(|| self.optimiser(highest_level)).transpose()?,
            highest_level,
            controller: self.controller(highest_level)?,
            offloader: self.offloader(gpu).filter(|_| jit == Jit::Graph),
            collector: self.collector(gpu)?,
            diagnostics: self.diagnostics.clone(),
            gc_stress: self.gc_stress,
            deopt_stress: self.deopt_stress,
            enable_preview: self.enable_preview,
            perf_map: self.perf_map,
        })
    }

    /// A sentence for each flag that another one cancels.
    pub fn cancellations(&self) -> Vec<String> {
        let has_passes = !self.disabled_passes.is_empty();
        let graph_flags = [
            ("--opt-level", self.opt_level.is_some()),
            ("--inliner", self.inliner.is_some()),
            ("--disable-pass", has_passes),
            ("--rates", self.rates.is_some()),
        ];
        let jit_flags = [
            ("--adaptive", self.adaptive.is_some()),
            ("--dump", self.diagnostics.dump_folder.is_some()),
            ("--perf-map", self.perf_map),
        ];
        let gc_flags = [
            ("--gc-stress", self.gc_stress.is_some()),
            ("--gc-verify", self.gc_verify),
            ("-Xmn", self.sizes.nursery.is_some()),
        ];
        let causes: [(_, _, &[_]); 5] = [
            ("--jit=off", self.jit == Some(Jit::Off), &graph_flags),
            ("--jit=off", self.jit == Some(Jit::Off), &jit_flags),
            ("--jit=baseline", self.jit == Some(Jit::Baseline), &graph_flags),
            ("--adaptive=eager", self.adaptive == Some(Adaptive::Eager), &[("--rates", self.rates.is_some())]),
            ("--gc=none", self.gc == Some(Gc::None), &gc_flags),
        ];
        let mut sentences = Vec::new();
        for (cause, _, flags) in causes.into_iter().filter(|&(_, holds, _)| holds) {
            let given = flags.iter().filter(|&&(_, is_given)| is_given);
            sentences.extend(given.map(|(flag, _)| format!("{flag} has no effect with {cause}")));
        }
        sentences
    }

    fn collector(&self, gpu: &Gpu) -> Result<Box<dyn Collector>, Error> {
        let (heap, diagnostics) = (self.sizes.heap(self.gc_verify)?, self.diagnostics.clone());
        Ok(match self.gc.unwrap_or_default() {
            Gc::Generational => Box::new(Generational::new(heap, diagnostics).map_err(Error::Heap)?),
            Gc::Gpu => {
                Box::new(Generational::with_accelerator(heap, diagnostics, self.marker(gpu)).map_err(Error::Heap)?)
            }
            Gc::None => Box::new(NoCollector::new(heap, diagnostics).map_err(Error::Heap)?),
        })
    }

    fn marker(&self, gpu: &Gpu) -> Option<Box<dyn Accelerator>> {
        let when = match self.offload.unwrap_or_default() {
            Offload::Auto => When::Worthwhile,
            Offload::Always | Offload::Marking => When::Always,
            Offload::Never => return None,
        };
        // Opening a device can take seconds, and the program need not wait for that.
        let opened = gpu.clone();
        _ = thread::Builder::new().name("gpu-open".into()).spawn(move || {
            _ = opened.wait().inspect_err(|reason| eprintln!("cortado: --gc=gpu marks on the CPU: {reason}"));
        });
        Some(Box::new(GpuMarker::new(gpu.clone(), when)))
    }

    fn optimiser(&self, highest_level: Level) -> Result<Box<dyn Compiler>, Error> {
        let inliner: Box<dyn Inliner> = match self.inliner.unwrap_or_default() {
            Inline::Profile => Box::new(ProfileInliner),
            Inline::None => Box::new(NoInliner),
        };
        let mut optimiser = Optimiser::new(inliner, highest_level);
        let known: BTreeSet<&str> = optimiser.passes.iter().map(|pass| pass.name()).collect();
        if let Some(unknown) = self.disabled_passes.iter().find(|name| !known.contains(name.as_str())) {
            return Err(Error::Pass(unknown.clone(), Vec::from_iter(known).join(", ")));
        }
        optimiser.passes.retain(|pass| self.disabled_passes.iter().all(|name| name != pass.name()));
        Ok(Box::new(GraphCompiler::new(optimiser)))
    }

    fn offloader(&self, gpu: &Gpu) -> Option<Box<dyn Offloader>> {
        let mode = match self.offload.unwrap_or_default() {
            Offload::Auto => Mode::Auto,
            Offload::Always => Mode::Always,
            Offload::Marking | Offload::Never => return None,
        };
        Some(Box::new(cortado_offload::Offload::new(mode, gpu.clone(), self.diagnostics.clone())))
    }

    fn controller(&self, highest_level: Level) -> Result<Box<dyn Controller>, Error> {
        if self.adaptive == Some(Adaptive::Eager) {
            return Ok(Box::new(Eager::new(highest_level)));
        }
        let mut settings = Settings::new(highest_level, thread::available_parallelism().map_or(1, usize::from));
        if let Some(path) = &self.rates {
            let text = fs::read_to_string(path).map_err(|error| Error::File(path.clone(), error.into()))?;
            settings.rates = text.parse().map_err(|error| Error::File(path.clone(), Box::new(error)))?;
        }
        Ok(Box::new(Analytic::new(settings)))
    }
}
