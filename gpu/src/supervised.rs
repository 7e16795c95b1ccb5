//! Stands between a device and its users: counts the traffic, and switches the device off at its first fault.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crate::{Address, Argument, Device, Error, Facts, Kernel, Launch, Result};

/// What a device has been asked to do since its self-test.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub launches: u64,
    pub bytes_to_device: u64,
    pub bytes_from_device: u64,
}

pub struct Supervised {
    device: Arc<dyn Device>,
    fault: OnceLock<Error>,
    /// Those that are under way.
    requests: AtomicU64,
    launches: AtomicU64,
    bytes_to_device: AtomicU64,
    bytes_from_device: AtomicU64,
}

impl Supervised {
    pub fn new(device: Arc<dyn Device>) -> Supervised {
        let [requests, launches, bytes_to_device, bytes_from_device] = Default::default();
        Supervised { device, fault: OnceLock::new(), requests, launches, bytes_to_device, bytes_from_device }
    }

    pub fn traffic(&self) -> Traffic {
        Traffic {
            launches: self.launches.load(Relaxed),
            bytes_to_device: self.bytes_to_device.load(Relaxed),
            bytes_from_device: self.bytes_from_device.load(Relaxed),
        }
    }

    pub fn is_busy(&self) -> bool {
        self.requests.load(Relaxed) > 0
    }

    pub fn check_health(&self) -> Result<()> {
        self.fault.get().map_or(Ok(()), |fault| Err(fault.clone()))
    }

    fn ask<T>(&self, request: impl FnOnce(&dyn Device) -> Result<T>) -> Result<T> {
        self.check_health()?;
        self.requests.fetch_add(1, Relaxed);
        let answer = request(&*self.device);
        self.requests.fetch_sub(1, Relaxed);
        answer.inspect_err(|error| {
            if matches!(error, Error::Fault(_)) {
                self.fault.get_or_init(|| error.clone());
            }
        })
    }
}

fn count(counter: &AtomicU64, amount: usize) {
    counter.fetch_add(amount as u64, Relaxed);
}

impl Device for Supervised {
    fn facts(&self) -> &Facts {
        self.device.facts()
    }

    fn free_memory(&self) -> Result<u64> {
        self.ask(|device| device.free_memory())
    }

    fn allocate(&self, bytes: u64) -> Result<Address> {
        self.ask(|device| device.allocate(bytes))
    }

    fn free(&self, allocation: Address) {
        self.device.free(allocation);
    }

    fn upload(&self, to: Address, from: &[u8]) -> Result<()> {
        self.ask(|device| device.upload(to, from)).map(|()| count(&self.bytes_to_device, from.len()))
    }

    fn download(&self, from: Address, to: &mut [u8]) -> Result<()> {
        self.ask(|device| device.download(from, to)).map(|()| count(&self.bytes_from_device, to.len()))
    }

    fn fill(&self, to: Address, bytes: u64, value: u8) -> Result<()> {
        self.ask(|device| device.fill(to, bytes, value))
    }

    fn load(&self, ptx: &str, entry: &str) -> Result<Kernel> {
        self.ask(|device| device.load(ptx, entry))
    }

    fn resident_blocks(&self, kernel: Kernel, threads_per_block: u32) -> Result<u32> {
        self.ask(|device| device.resident_blocks(kernel, threads_per_block))
    }

    fn launch(&self, kernel: Kernel, shape: Launch, arguments: &[Argument]) -> Result<()> {
        self.ask(|device| device.launch(kernel, shape, arguments)).map(|()| count(&self.launches, 1))
    }

    fn synchronize(&self) -> Result<()> {
        self.ask(|device| device.synchronize())
    }
}
