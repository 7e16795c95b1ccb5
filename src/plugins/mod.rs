//! The plugins by name, and their wiring into a VM's [`Config`]. No other code knows both a plugin and the runtime.

mod choices;
mod own;

use std::collections::BTreeSet;

pub(crate) use choices::Choice;
use choices::lines;
pub use choices::{Device, Jit, Offload};
use cortado_api::{Collector, Compiler, Controller, Diagnostics, HeapOptions, Inliner, Level, Observer};
use cortado_gpu::Gpu;
use cortado_graph::{Optimiser, Pass};
use cortado_runtime::Config;
use cortado_x64::{BaselineCompiler, GraphCompiler};

use crate::options::UsageError;
use crate::{Error, Options};

/// Why a plugin could not be made. `?` turns any error, or a string, into one.
pub type PluginError = Box<dyn std::error::Error + Send + Sync>;

/// What a plugin is made from.
#[non_exhaustive]
pub struct Context<'a> {
    pub heap: HeapOptions,
    /// The highest level to which anything will be compiled.
    pub highest_level: Level,
    /// Where to explain decisions.
    pub diagnostics: &'a Diagnostics,
    /// The handle that all users of the device share.
    pub gpu: &'a Gpu,
    /// The whole command line. A plugin of one's own can take its settings from [`Options::property`].
    pub options: &'a Options,
}

type Make<P> = Box<dyn Fn(&Context<'_>) -> Result<Box<P>, PluginError>>;

struct Entry<P: ?Sized> {
    name: &'static str,
    about: &'static str,
    make: Make<P>,
}

/// A place in the VM, and the plugins that can fill it.
pub(crate) struct Slot<P: ?Sized> {
    flag: &'static str,
    /// The default comes first.
    entries: Vec<Entry<P>>,
}

impl<P: ?Sized> Slot<P> {
    fn new(flag: &'static str) -> Self {
        Self { flag, entries: Vec::new() }
    }

    /// Adds a plugin, in the place of any other of that name.
    pub fn add(
        &mut self,
        name: &'static str,
        about: &'static str,
        make: impl Fn(&Context<'_>) -> Result<Box<P>, PluginError> + 'static,
    ) -> &mut Self {
        let entry = Entry { name, about, make: Box::new(make) };
        match self.entries.iter_mut().find(|known| known.name == name) {
            Some(known) => *known = entry,
            None => self.entries.push(entry),
        }
        self
    }

    fn find(&self, name: Option<&str>) -> Result<&Entry<P>, UsageError> {
        let found = self.entries.iter().find(|entry| name.is_none_or(|name| name == entry.name));
        found.ok_or_else(|| UsageError::not_among(self.flag, name, self.entries.iter().map(|entry| entry.name)))
    }

    fn make(&self, name: Option<&str>, context: &Context<'_>) -> Result<Box<P>, Error> {
        Ok((self.find(name)?.make)(context)?)
    }

    fn lines(&self, has_default: bool) -> String {
        lines(self.flag, has_default, self.entries.iter().map(|entry| (entry.name, entry.about)))
    }
}

/// Every plugin that a flag can name.
pub(crate) struct Plugins {
    pub collectors: Slot<dyn Collector>,
    pub controllers: Slot<dyn Controller>,
    pub inliners: Slot<dyn Inliner>,
    /// The passes that run only when `--pass` names them.
    pub passes: Slot<dyn Pass>,
    pub observer: Option<&'static dyn Observer>,
}

impl Default for Plugins {
    fn default() -> Self {
        let mut plugins = Plugins {
            collectors: Slot::new("--gc"),
            controllers: Slot::new("--adaptive"),
            inliners: Slot::new("--inliner"),
            passes: Slot::new("--pass"),
            observer: None,
        };
        own::register(&mut plugins);
        plugins
    }
}

impl Plugins {
    /// The text of `--plugins`: a line for each, and one for the device, which this opens.
    pub fn describe(&self, options: &Options) -> String {
        let device = match options.gpu().wait() {
            Ok(device) => format!("Device: {}\n", device.facts()),
            Err(reason) => format!("Device: none ({reason})\n"),
        };
        let paragraphs = [
            self.collectors.lines(true),
            Jit::lines(),
            self.controllers.lines(true),
            self.inliners.lines(true),
            self.passes.lines(false),
            Device::lines(),
            Offload::lines(),
            device,
        ];
        Vec::from_iter(paragraphs.into_iter().filter(|paragraph| !paragraph.is_empty())).join("\n")
    }

    /// Makes the chosen plugins. This reserves the heap, which a process can do only once.
    pub fn config(&self, options: &Options, gpu: &Gpu) -> Result<Config, Error> {
        if options.gpu == Some(Device::Cuda) {
            gpu.wait().map_err(Error::NoGpu)?;
        }
        // A wrong name is refused even where no such plugin will be made.
        self.controllers.find(options.adaptive.as_deref())?;
        self.inliners.find(options.inliner.as_deref())?;
        let jit = options.jit.unwrap_or_default();
        let highest_level = match jit {
            Jit::Graph => options.opt_level.unwrap_or(Level::O2),
            Jit::Baseline => Level::Baseline,
            Jit::Off => Level::Interpreter,
        };
        let heap = options.sizes.heap(options.gc_verify)?;
        let context = &Context { heap, highest_level, diagnostics: &options.diagnostics, gpu, options };
        Ok(Config {
            stack_size: options.sizes.stack()?,
            baseline: (jit != Jit::Off).then(|| Box::new(BaselineCompiler) as _),
            optimiser: (jit == Jit::Graph).then(|| self.optimiser(context)).transpose()?,
            highest_level,
            controller: match &options.advice {
                Some(advice) => own::replay(advice, context)?,
                None => self.controllers.make(options.adaptive.as_deref(), context)?,
            },
            offloader: own::offloader(context).filter(|_| jit == Jit::Graph),
            observer: self.observer,
            collector: self.collectors.make(options.gc.as_deref(), context)?,
            diagnostics: options.diagnostics.clone(),
            cache: None,
            gc_stress: options.gc_stress,
            deopt_stress: options.deopt_stress,
            enable_preview: options.enable_preview,
            perf_map: options.perf_map,
        })
    }

    fn optimiser(&self, context: &Context<'_>) -> Result<Box<dyn Compiler>, Error> {
        let Options { inliner, added_passes, disabled_passes, .. } = context.options;
        let mut optimiser = Optimiser::new(self.inliners.make(inliner.as_deref(), context)?, context.highest_level);
        let passes = &mut optimiser.passes;
        // Passes that follow the same one end up in the order of their flags.
        for name in added_passes.iter().rev() {
            let pass = self.passes.make(Some(name), context)?;
            let earlier = passes.iter().position(|earlier| earlier.name() == pass.follows());
            let unknown = || format!("--pass={name} follows `{}`, but there is no such pass", pass.follows());
            passes.insert(earlier.ok_or_else(|| Error::Plugin(unknown().into()))? + 1, pass);
        }
        let known: BTreeSet<&str> = passes.iter().map(|pass| pass.name()).collect();
        if let Some(unknown) = disabled_passes.iter().find(|name| !known.contains(name.as_str())) {
            return Err(UsageError::not_among("--disable-pass", Some(unknown), known).into());
        }
        passes.retain(|pass| disabled_passes.iter().all(|name| name != pass.name()));
        Ok(Box::new(GraphCompiler::new(optimiser).allow_avx512(!context.options.avoids_avx512)))
    }
}

impl Options {
    /// The handle that all users of the device share. The driver is not looked for until one of them asks.
    pub(crate) fn gpu(&self) -> Gpu {
        Gpu::new(match self.gpu.unwrap_or_default() {
            Device::Auto => cortado_gpu::Choice::Auto,
            Device::Off => cortado_gpu::Choice::Off,
            Device::Cuda => cortado_gpu::Choice::Cuda,
            Device::Sim => cortado_gpu::Choice::Sim,
        })
    }
}
