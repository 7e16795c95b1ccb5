//! The one VM of the process.

use std::io;
use std::num::NonZeroU64;
use std::sync::OnceLock;

use cortado_api::{Collector, Compiler, Constraints, Controller, Diagnostics, HeapUsage, Level, Observer, Offloader};

use crate::cache::{Cache, CachePlace};
use crate::classes::{Loader, Registry};
use crate::jit::Jit;
use crate::{Library, Stats};

/// The plugins and settings that a VM starts with.
pub struct Config {
    pub collector: Box<dyn Collector>,
    /// Without it, everything is interpreted.
    pub baseline: Option<Box<dyn Compiler>>,
    pub optimiser: Option<Box<dyn Compiler>>,
    /// Plans above this level are lowered to it.
    pub highest_level: Level,
    pub controller: Box<dyn Controller>,
    /// It needs the baseline compiler.
    pub offloader: Option<Box<dyn Offloader>>,
    /// It sees interpreted code only.
    pub observer: Option<&'static dyn Observer>,
    pub diagnostics: Diagnostics,
    pub cache: Option<CachePlace>,
    /// The stack of a thread that asks for no size, in bytes.
    pub stack_size: usize,
    /// Collect after every so many allocations, once [`Mutator::start_stress`](crate::Mutator::start_stress) is called.
    pub gc_stress: Option<NonZeroU64>,
    /// Deoptimise at every so many yield points, once [`Mutator::start_stress`](crate::Mutator::start_stress) is called.
    pub deopt_stress: Option<NonZeroU64>,
    /// Accept the class files of this release's preview features.
    pub enable_preview: bool,
    /// Name compiled code for Linux `perf`.
    pub perf_map: bool,
}

pub struct Vm {
    pub collector: Box<dyn Collector>,
    pub(crate) constraints: Constraints,
    pub library: &'static dyn Library,
    pub diagnostics: Diagnostics,
    pub stats: Stats,
    pub(crate) observer: Option<&'static dyn Observer>,
    pub boot_loader: Loader,
    pub classes: Registry,
    pub stack_size: usize,
    pub enable_preview: bool,
    pub(crate) gc_stress: Option<NonZeroU64>,
    pub(crate) deopt_stress: Option<NonZeroU64>,
    pub(crate) jit: Jit,
    pub(crate) cache: Option<Cache>,
}

static VM: OnceLock<Vm> = OnceLock::new();

/// The running VM.
#[inline]
pub fn vm() -> &'static Vm {
    VM.get().expect("the VM has not been started")
}

impl Vm {
    /// Makes the VM. Next, attach a thread and call [`classes::bootstrap`](crate::classes::bootstrap).
    pub fn start(config: Config, library: &'static dyn Library) -> io::Result<&'static Vm> {
        let constraints = config.collector.constraints();
        crate::objects::set_barrier(constraints.barrier);
        let classes = Registry::new()?;
        let plugins = (config.baseline, config.optimiser, config.controller, config.offloader);
        let jit = Jit::new(plugins, config.highest_level, config.perf_map, constraints, classes.table_address())?;
        let cache = config.cache.map(|place| {
            let program = place.program.with(format!("{:?}", jit.target()));
            Cache::open(CachePlace { program, ..place }, &config.diagnostics)
        });
        let started = Vm {
            collector: config.collector,
            constraints,
            library,
            diagnostics: config.diagnostics,
            stats: Stats::default(),
            observer: config.observer,
            boot_loader: Loader::boot(),
            classes,
            stack_size: config.stack_size,
            enable_preview: config.enable_preview,
            gc_stress: config.gc_stress,
            deopt_stress: config.deopt_stress,
            jit,
            cache,
        };
        VM.set(started).map_err(|_| io::Error::other("a process can hold only one VM"))?;
        if vm().diagnostics.journal.is_some() {
            vm().jit.start_timer();
        }
        Ok(vm())
    }

    /// Shows `body` the VM as a compiler of `method` would see it.
    pub fn with_view<R>(
        &self,
        t: &crate::Mutator,
        method: &crate::Method,
        body: impl FnOnce(&dyn cortado_api::VmView) -> R,
    ) -> R {
        self.jit.with_view(t, method, body)
    }

    /// How full the code cache is. The most that it has needed counts as committed.
    pub fn code_usage(&self) -> HeapUsage {
        self.jit.code_usage()
    }

    pub fn has_cache(&self) -> bool {
        self.cache.is_some()
    }

    /// Whether any code is compiled.
    pub fn compiles(&self) -> bool {
        self.jit.is_enabled()
    }
}
