//! What a device is asked to do, and how it fails.

use std::fmt;
use std::ops::Add;
use std::sync::Arc;

/// How every module starts. Drivers load this dialect from CUDA 10 on, for any card since Turing.
pub const PTX_HEADER: &str = ".version 6.3\n.target sm_75\n.address_size 64\n";

/// The threads that execute an instruction together.
pub const WARP_SIZE: u32 = 32;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// There is no device to use.
    #[error("{0}")]
    Unavailable(String),
    /// The device is full. It stays usable, and a smaller request may succeed.
    #[error("the device is out of memory")]
    OutOfMemory,
    /// The device refused a module, a launch or a copy, and did nothing. It stays usable.
    #[error("the device refused: {0}")]
    Rejected(String),
    /// The device failed. Everything on it is lost, and it is of no further use.
    #[error("the device failed: {0}")]
    Fault(String),
}

/// What stays the same about a device while it is open.
#[derive(Clone, Debug)]
pub struct Facts {
    pub name: String,
    /// In bytes.
    pub memory: u64,
    pub multiprocessors: u32,
    pub threads_per_multiprocessor: u32,
    /// Whether the system kills a kernel that runs for seconds, as it does where the card drives a display.
    pub watchdog: bool,
    /// Whether [`Launch::cooperative`] is supported.
    pub cooperative: bool,
    /// The simulator gives right answers, but its speed says nothing about a GPU.
    pub simulated: bool,
}

impl fmt::Display for Facts {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}, {} multiprocessors, {} MiB", self.name, self.multiprocessors, self.memory >> 20)
    }
}

/// A place in the global memory of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub u64);

impl Add<u64> for Address {
    type Output = Address;

    fn add(self, bytes: u64) -> Address {
        Address(self.0 + bytes)
    }
}

/// An entry of a loaded module. It is valid on the device that loaded it, for as long as that is open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kernel(pub u32);

impl Kernel {
    pub(crate) fn unknown(self) -> Error {
        Error::Rejected(format!("{self:?} was not loaded here"))
    }
}

/// The value of a kernel's `.param`, which must have the same size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Argument {
    U32(u32),
    U64(u64),
    I32(i32),
    I64(i64),
    F32(f32),
    F64(f64),
    Address(Address),
}

impl Argument {
    /// The value, extended with zeros, and its size in bytes.
    pub fn bits(self) -> (u64, usize) {
        match self {
            Argument::U32(value) => (value.into(), 4),
            Argument::I32(value) => (value.cast_unsigned().into(), 4),
            Argument::F32(value) => (value.to_bits().into(), 4),
            Argument::U64(value) | Argument::Address(Address(value)) => (value, 8),
            Argument::I64(value) => (value.cast_unsigned(), 8),
            Argument::F64(value) => (value.to_bits(), 8),
        }
    }
}

/// The shape of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch {
    /// Blocks in x, y and z.
    pub grid: [u32; 3],
    /// Threads of a block in x, y and z.
    pub block: [u32; 3],
    /// All blocks run at once, so they may wait for each other. There can be at most [`Device::resident_blocks`].
    pub cooperative: bool,
}

impl Launch {
    pub fn linear(blocks: u32, threads_per_block: u32) -> Launch {
        Launch { grid: [blocks, 1, 1], block: [threads_per_block, 1, 1], cooperative: false }
    }

    pub fn cooperative(blocks: u32, threads_per_block: u32) -> Launch {
        Launch { cooperative: true, ..Launch::linear(blocks, threads_per_block) }
    }
}

/// Something that runs PTX. Any thread may call it.
///
/// Copies, fills and launches take effect in the order of the calls. Only [`download`](Device::download) and
/// [`synchronize`](Device::synchronize) wait for the work before them, so the [`Error::Fault`] of a kernel may come
/// from any later call. Results count only once one of those two has succeeded.
pub trait Device: Send + Sync {
    fn facts(&self) -> &Facts;

    /// The bytes that are not allocated, by this process or another.
    fn free_memory(&self) -> Result<u64>;

    /// Uninitialised memory, aligned to 256 bytes. [`Buffer`] pairs this with [`free`](Device::free).
    fn allocate(&self, bytes: u64) -> Result<Address>;

    /// Gives an allocation back, once the work that was asked for before is done.
    fn free(&self, allocation: Address);

    /// Copies into any part of one allocation. `from` has been read on return, while the transfer may still go on.
    fn upload(&self, to: Address, from: &[u8]) -> Result<()>;

    /// Copies out of any part of one allocation. After an error, `to` may be partly overwritten.
    fn download(&self, from: Address, to: &mut [u8]) -> Result<()>;

    /// Sets `bytes` bytes of one allocation to `value`.
    fn fill(&self, to: Address, bytes: u64, value: u8) -> Result<()>;

    /// Compiles a module that starts with [`PTX_HEADER`], and finds the `.entry` of that name in it.
    fn load(&self, ptx: &str, entry: &str) -> Result<Kernel>;

    /// How many blocks of this size the whole device runs at once: 0 if the kernel cannot have so many threads.
    fn resident_blocks(&self, kernel: Kernel, threads_per_block: u32) -> Result<u32>;

    fn launch(&self, kernel: Kernel, shape: Launch, arguments: &[Argument]) -> Result<()>;

    fn synchronize(&self) -> Result<()>;
}

/// Device memory that is freed on drop.
pub struct Buffer {
    device: Arc<dyn Device>,
    address: Address,
    size: u64,
}

impl Buffer {
    /// Uninitialised memory. `size` may be 0.
    pub fn new(device: &Arc<dyn Device>, size: u64) -> Result<Buffer> {
        Ok(Buffer { device: Arc::clone(device), address: device.allocate(size)?, size })
    }

    pub fn zeroed(device: &Arc<dyn Device>, size: u64) -> Result<Buffer> {
        let buffer = Buffer::new(device, size)?;
        device.fill(buffer.address, size, 0)?;
        Ok(buffer)
    }

    pub fn copy_of(device: &Arc<dyn Device>, contents: &[u8]) -> Result<Buffer> {
        let buffer = Buffer::new(device, contents.len() as u64)?;
        buffer.upload(0, contents)?;
        Ok(buffer)
    }

    pub fn address(&self) -> Address {
        self.address
    }

    /// In bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn upload(&self, offset: u64, from: &[u8]) -> Result<()> {
        self.device.upload(self.part(offset, from.len() as u64)?, from)
    }

    pub fn download(&self, offset: u64, to: &mut [u8]) -> Result<()> {
        self.device.download(self.part(offset, to.len() as u64)?, to)
    }

    pub fn fill(&self, offset: u64, bytes: u64, value: u8) -> Result<()> {
        self.device.fill(self.part(offset, bytes)?, bytes, value)
    }

    fn part(&self, offset: u64, bytes: u64) -> Result<Address> {
        match offset.checked_add(bytes) {
            Some(end) if end <= self.size => Ok(self.address + offset),
            _ => Err(Error::Rejected(format!("{bytes} bytes at offset {offset} of a buffer of {}", self.size))),
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.device.free(self.address);
    }
}

impl From<&Buffer> for Argument {
    fn from(buffer: &Buffer) -> Argument {
        Argument::Address(buffer.address)
    }
}
