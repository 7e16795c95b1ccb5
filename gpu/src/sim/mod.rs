//! A device that interprets PTX on the calling thread.
//!
//! It is stricter than a GPU: where PTX leaves a result unspecified it faults, and it refuses instructions that
//! approximate. Memory is sequentially consistent, so it finds races between warps but not a missing fence.

mod code;
mod decode;
mod formulas;
mod grid;
mod memory;
mod parser;
mod signature;
mod tokens;
mod warp;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{env, fs, io};

use code::{Entry, Module};
use grid::{Grid, Machine, volume};
use memory::Global;
use parking_lot::Mutex;
pub use signature::Signature;

use crate::{Address, Argument, Device, Error, Facts, Kernel, Launch, Result};

/// Names a folder into which each module that a simulator loads is written, for `ptxas` to check.
pub const PTX_FOLDER_VARIABLE: &str = "CORTADO_PTX_FOLDER";

/// The limits of every card that [`PTX_HEADER`](crate::PTX_HEADER) admits.
const THREADS_PER_BLOCK: u32 = 1024;
const LARGEST_BLOCK: [u32; 3] = [1024, 1024, 64];
const LARGEST_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];

const BLOCKS_PER_MULTIPROCESSOR: u32 = 2;

#[derive(Clone, Debug)]
pub struct Config {
    /// Decides the interleaving of warps.
    pub seed: u64,
    /// In bytes.
    pub memory: u64,
    pub multiprocessors: u32,
    /// Only reported in the [`Facts`]: no kernel is stopped.
    pub watchdog: bool,
    /// The number of a launch, counted from 0, that faults.
    pub fault_at_launch: Option<u64>,
}

impl Default for Config {
    fn default() -> Config {
        Config { seed: 0, memory: 4 << 30, multiprocessors: 2, watchdog: false, fault_at_launch: None }
    }
}

pub struct Simulator {
    facts: Facts,
    fault_at_launch: Option<u64>,
    state: Mutex<State>,
}

struct State {
    machine: Machine,
    kernels: Vec<(String, Module, Entry)>,
    /// As on a GPU, a kernel's fault is reported not by its launch but by every call after that.
    fault: Option<String>,
}

impl Simulator {
    pub fn new(config: Config) -> Simulator {
        let facts = Facts {
            name: "the PTX simulator".into(),
            memory: config.memory,
            multiprocessors: config.multiprocessors.max(1),
            threads_per_multiprocessor: THREADS_PER_BLOCK,
            watchdog: config.watchdog,
            cooperative: true,
            simulated: true,
        };
        let (global, random) = (Global::new(config.memory), fastrand::Rng::with_seed(config.seed));
        let machine = Machine { global, random, lane_instructions: 0, spare_rows: Vec::new() };
        let state = Mutex::new(State { machine, kernels: Vec::new(), fault: None });
        Simulator { facts, fault_at_launch: config.fault_at_launch, state }
    }

    /// The instructions executed so far, each counted once for each of its threads.
    pub fn lane_instructions(&self) -> u64 {
        self.state.lock().machine.lane_instructions
    }

    fn with<T>(&self, work: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        let mut state = self.state.lock();
        match &state.fault {
            Some(fault) => Err(Error::Fault(fault.clone())),
            None => work(&mut state),
        }
    }

    fn residents(&self, threads_per_block: u64) -> u32 {
        let fitting = u64::from(THREADS_PER_BLOCK).checked_div(threads_per_block).unwrap_or(0) as u32;
        self.facts.multiprocessors * fitting.min(BLOCKS_PER_MULTIPROCESSOR)
    }

    fn plan<'a>(
        &self,
        module: &'a Module,
        entry: &'a Entry,
        shape: Launch,
        arguments: &[Argument],
    ) -> Result<Grid<'a>> {
        let within = |sides: [u32; 3], limits: [u32; 3]| (0..3).all(|axis| (1..=limits[axis]).contains(&sides[axis]));
        let residents = u64::from(self.residents(volume(shape.block)));
        if !within(shape.grid, LARGEST_GRID) || !within(shape.block, LARGEST_BLOCK) || residents == 0 {
            return Err(Error::Rejected(format!("{shape:?} is not a valid shape")));
        }
        if shape.cooperative && volume(shape.grid) > residents {
            return Err(Error::Rejected(format!("{shape:?} has more than the {residents} blocks that run at once")));
        }
        Signature { sizes: entry.parameters.iter().map(|(_, ty)| ty.bytes() as usize).collect() }.check(arguments)?;
        let arguments = arguments.iter().map(|argument| argument.bits().0).collect();
        Ok(Grid { module, entry, shape, arguments, residents })
    }
}

fn keep_copy(folder: &Path, ptx: &str) -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    ptx.hash(&mut hasher);
    fs::write(folder.join(format!("{:016x}.ptx", hasher.finish())), ptx)
}

impl Device for Simulator {
    fn facts(&self) -> &Facts {
        &self.facts
    }

    fn free_memory(&self) -> Result<u64> {
        self.with(|state| Ok(state.machine.global.free))
    }

    fn allocate(&self, bytes: u64) -> Result<Address> {
        self.with(|state| state.machine.global.allocate(bytes, false))
    }

    fn free(&self, allocation: Address) {
        self.state.lock().machine.global.release(allocation);
    }

    fn upload(&self, to: Address, from: &[u8]) -> Result<()> {
        self.with(|state| {
            let part = state.machine.global.part(to, from.len() as u64);
            part.map(|(storage, range)| storage.overwrite(range).copy_from_slice(from))
        })
    }

    fn download(&self, from: Address, to: &mut [u8]) -> Result<()> {
        self.with(|state| {
            state.machine.global.part(from, to.len() as u64).map(|(storage, range)| storage.read(range, to))
        })
    }

    fn fill(&self, to: Address, bytes: u64, value: u8) -> Result<()> {
        self.with(|state| {
            state.machine.global.part(to, bytes).map(|(storage, range)| storage.overwrite(range).fill(value))
        })
    }

    fn load(&self, ptx: &str, name: &str) -> Result<Kernel> {
        self.with(|state| {
            // Callers fall back to the CPU without a word, which would hide the bug in their kernel.
            let (module, entry) = parser::parse(ptx, name, &mut state.machine.global)
                .inspect_err(|error| log::warn!("cannot simulate {name}: {error}"))?;
            if let Some(folder) = env::var_os(PTX_FOLDER_VARIABLE) {
                keep_copy(folder.as_ref(), ptx)
                    .map_err(|error| Error::Rejected(format!("{PTX_FOLDER_VARIABLE}: {error}")))?;
            }
            state.kernels.push((name.into(), module, entry));
            Ok(Kernel(state.kernels.len() as u32 - 1))
        })
    }

    fn resident_blocks(&self, _: Kernel, threads_per_block: u32) -> Result<u32> {
        self.with(|_| Ok(self.residents(threads_per_block.into())))
    }

    fn launch(&self, kernel: Kernel, shape: Launch, arguments: &[Argument]) -> Result<()> {
        self.with(|State { machine, kernels, fault }| {
            let (name, module, entry) = kernels.get(kernel.0 as usize).ok_or_else(|| kernel.unknown())?;
            let grid = self.plan(module, entry, shape, arguments)?;
            if self.fault_at_launch == Some(machine.global.launches) {
                *fault = Some(format!("{name}: an injected fault"));
            } else if let Err(problem) = grid.run(machine) {
                log::warn!("the simulated kernel {name} faulted at {problem}");
                *fault = Some(format!("{name}, {problem}"));
            }
            machine.global.launches += 1;
            Ok(())
        })
    }

    fn synchronize(&self) -> Result<()> {
        self.with(|_| Ok(()))
    }
}
