//! The one device of a VM, opened when somebody first wants it.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Once, OnceLock};
use std::thread;

use crate::cuda::Cuda;
use crate::sim::{self, Simulator};
use crate::supervised::{Supervised, Traffic};
use crate::{Device, Error, Result, self_test};

/// Which device to use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Choice {
    /// A CUDA device if there is one.
    #[default]
    Auto,
    Off,
    /// A CUDA device, which the user expects to be there.
    Cuda,
    Sim,
}

impl Choice {
    fn open(self) -> Result<Arc<dyn Device>> {
        match self {
            Choice::Auto | Choice::Cuda => Ok(Arc::new(Cuda::open()?)),
            Choice::Off => Err(Error::Unavailable("the GPU is switched off".into())),
            Choice::Sim => Ok(Arc::new(Simulator::new(sim::Config::default()))),
        }
    }
}

type Opener = Box<dyn Fn() -> Result<Arc<dyn Device>> + Send + Sync>;

/// A shared handle on a device. Making one costs nothing: the driver is first looked for in [`poll`](Gpu::poll)
/// or [`wait`](Gpu::wait). Those hand out a device only after it has passed a self-test, and never after a fault.
#[derive(Clone)]
pub struct Gpu(Arc<Shared>);

struct Shared {
    choice: Choice,
    open: Opener,
    background_start: Once,
    is_wanted: AtomicBool,
    opened: OnceLock<Result<Arc<Supervised>>>,
}

impl Gpu {
    pub fn new(choice: Choice) -> Gpu {
        Gpu::with_opener(choice, Box::new(move || choice.open()))
    }

    /// A handle on a device of the caller's making, such as a small simulator.
    pub fn of(device: Arc<dyn Device>) -> Gpu {
        let choice = if device.facts().simulated { Choice::Sim } else { Choice::Cuda };
        Gpu::with_opener(choice, Box::new(move || Ok(Arc::clone(&device))))
    }

    fn with_opener(choice: Choice, open: Opener) -> Gpu {
        Gpu(Arc::new(Shared {
            choice,
            open,
            background_start: Once::new(),
            is_wanted: AtomicBool::new(false),
            opened: OnceLock::new(),
        }))
    }

    pub fn choice(&self) -> Choice {
        self.0.choice
    }

    /// What [`wait`](Gpu::wait) would return, or `None` while the device is being opened in the background.
    pub fn poll(&self) -> Option<Result<Arc<dyn Device>>> {
        if self.0.opened.get().is_some() || self.0.choice == Choice::Off {
            return Some(self.wait());
        }
        self.0.background_start.call_once(|| {
            let gpu = self.clone();
            if let Err(error) = thread::Builder::new().name("gpu-open".into()).spawn(move || drop(gpu.wait())) {
                self.0.opened.get_or_init(|| Err(Error::Unavailable(format!("no thread to open the GPU: {error}"))));
            }
        });
        None
    }

    /// The device, or why there is none. The first call can take seconds.
    pub fn wait(&self) -> Result<Arc<dyn Device>> {
        let opened = self.0.opened.get_or_init(|| {
            self.0.is_wanted.store(true, Relaxed);
            let device = (self.0.open)()?;
            self_test::run(&device).map_err(|error| {
                Error::Unavailable(format!("{} failed its self-test: {error}", device.facts().name))
            })?;
            Ok(Arc::new(Supervised::new(device)))
        });
        let device = opened.clone()?;
        device.check_health()?;
        Ok(device)
    }

    /// Whether a thread may be inside the driver, whose exit handlers are then not safe to run.
    pub fn is_busy(&self) -> bool {
        match self.0.opened.get() {
            Some(opened) => opened.as_ref().is_ok_and(|device| device.is_busy()),
            None => self.0.is_wanted.load(Relaxed),
        }
    }

    /// Does not open the device.
    pub fn traffic(&self) -> Traffic {
        self.0.opened.get().and_then(|opened| opened.as_ref().ok()).map(|device| device.traffic()).unwrap_or_default()
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Gpu").field(&self.0.choice).finish()
    }
}
