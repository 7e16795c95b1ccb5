//! What the stand-in remembers between calls, and the failures that it is told to inject.

use std::cell::Cell;
use std::collections::VecDeque;
use std::env;
use std::ops::Range;
use std::sync::LazyLock;

use cortado_gpu::sim::{Config, Signature, Simulator};
use cortado_gpu::{Device, Error, Kernel};
use parking_lot::Mutex;

/// A `CUresult`.
pub type Code = u32;

const SUCCESS: Code = 0;
pub const INVALID_VALUE: Code = 1;
const OUT_OF_MEMORY: Code = 2;
const INVALID_CONTEXT: Code = 201;
pub const INVALID_PTX: Code = 218;
/// This one spoils the context.
const ILLEGAL_ADDRESS: Code = 700;

thread_local! {
    pub static HAS_CONTEXT: Cell<bool> = const { Cell::new(false) };
}

pub fn code(error: Error) -> Code {
    match error {
        Error::OutOfMemory => OUT_OF_MEMORY,
        Error::Rejected(_) | Error::Unavailable(_) => INVALID_VALUE,
        Error::Fault(_) => ILLEGAL_ADDRESS,
    }
}

type Task = Box<dyn FnOnce(&Simulator) -> cortado_gpu::Result<()> + Send>;

pub enum Work {
    Task(Task),
    Event(usize),
}

struct Failure {
    function: String,
    /// How many calls succeed before it.
    countdown: i64,
    code: Code,
}

impl Failure {
    fn from_environment() -> Option<Failure> {
        let text = env::var("STAND_IN_FAILURE").ok()?;
        let [function, countdown, code] = text.split(':').collect::<Vec<_>>()[..] else { return None };
        Some(Failure { function: function.into(), countdown: countdown.parse().ok()?, code: code.parse().ok()? })
    }

    fn strikes(&mut self, function: &str) -> Option<Code> {
        self.countdown -= i64::from(self.function == function);
        (self.function == function && self.countdown == -1).then_some(self.code)
    }
}

pub struct Driver {
    pub device: Simulator,
    pub queue: VecDeque<Work>,
    pub events: usize,
    pub pinned: Vec<Range<usize>>,
    pub modules: Vec<String>,
    pub functions: Vec<(Kernel, Signature)>,
    failure: Option<Failure>,
    is_spoilt: bool,
}

static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(|| {
    Mutex::new(Driver {
        device: Simulator::new(Config::default()),
        queue: VecDeque::new(),
        events: 0,
        pinned: Vec::new(),
        modules: Vec::new(),
        functions: Vec::new(),
        failure: Failure::from_environment(),
        is_spoilt: false,
    })
});

impl Driver {
    pub fn call(function: &str, needs_context: bool, body: impl FnOnce(&mut Driver) -> Result<(), Code>) -> Code {
        let driver = &mut *DRIVER.lock();
        let code = match driver.failure.as_mut().and_then(|failure| failure.strikes(function)) {
            Some(code) => code,
            None if needs_context && !HAS_CONTEXT.get() => INVALID_CONTEXT,
            None if needs_context && driver.is_spoilt => ILLEGAL_ADDRESS,
            None => body(driver).err().unwrap_or(SUCCESS),
        };
        driver.is_spoilt |= code == ILLEGAL_ADDRESS;
        code
    }

    pub fn enqueue(&mut self, task: impl FnOnce(&Simulator) -> cortado_gpu::Result<()> + Send + 'static) {
        self.queue.push_back(Work::Task(Box::new(task)));
    }

    pub fn work_while(&mut self, is_waiting: impl Fn(&VecDeque<Work>) -> bool) -> Result<(), Code> {
        while is_waiting(&self.queue)
            && let Some(work) = self.queue.pop_front()
        {
            if let Work::Task(task) = work {
                task(&self.device).map_err(code)?;
            }
        }
        self.device.synchronize().map_err(code)
    }

    pub fn check_pinned(&self, start: usize, bytes: usize) -> Result<(), Code> {
        let is_pinned = self.pinned.iter().any(|pinned| pinned.start <= start && start + bytes <= pinned.end);
        if is_pinned { Ok(()) } else { Err(INVALID_VALUE) }
    }
}
