//! An NVIDIA GPU, through the CUDA driver.
//!
//! This uses cudarc's thin layer: its safe one has typed buffers and no compiler log, and panics without a driver.

mod driver;
mod staging;

use std::ffi::{CStr, CString, c_void};
use std::{ptr, thread};

use cudarc::driver::result::{self, ctx, device, function, module, occupancy, primary_ctx, stream};
use cudarc::driver::sys::CUdevice_attribute::{self, *};
use cudarc::driver::sys::{self, CUcontext, CUdevice, CUfunction, CUfunction_attribute, CUjit_option, CUstream};
pub use driver::FUNCTIONS;
use parking_lot::{Mutex, RwLock};
use staging::Staging;

use crate::sim::Signature;
use crate::{Address, Argument, Device, Error, Facts, Kernel, Launch, Result};

/// The `.target` of [`PTX_HEADER`](crate::PTX_HEADER).
const OLDEST_CAPABILITY: (u32, u32) = (7, 5);

/// The driver's compiler runs on the calling thread, whose own stack may be small.
const COMPILER_STACK: usize = 16 << 20;

pub struct Cuda {
    facts: Facts,
    /// All work goes through it, which gives the order that [`Device`] promises.
    stream: CUstream,
    staging: Mutex<Staging>,
    kernels: RwLock<Vec<(CUfunction, Signature)>>,
    context: Context,
}

// SAFETY: the driver's handles may be used on any thread where their context is current, which `enter` sees to.
unsafe impl Send for Cuda {}
// SAFETY: the driver is thread-safe, and the pinned chunks are behind a lock.
unsafe impl Sync for Cuda {}

/// Releasing it frees everything that was made in it.
struct Context {
    device: CUdevice,
    handle: CUcontext,
}

impl Context {
    fn enter(&self) -> Result<()> {
        // SAFETY: the context is retained until `drop`.
        Ok(unsafe { ctx::set_current(self.handle) }?)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this gives up the reference that `Cuda::start` took, and nothing uses the context afterwards.
        _ = unsafe { primary_ctx::release(self.device) };
    }
}

fn attribute(device: CUdevice, attribute: CUdevice_attribute) -> Result<u32> {
    // SAFETY: the driver checks the device's number.
    Ok(unsafe { device::get_attribute(device, attribute) }?.cast_unsigned())
}

fn first_suitable_device() -> Result<CUdevice> {
    for ordinal in 0..device::get_count()? {
        let device = device::get(ordinal)?;
        let major = attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        if (major, attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?) >= OLDEST_CAPABILITY {
            return Ok(device);
        }
    }
    let (major, minor) = OLDEST_CAPABILITY;
    Err(Error::Unavailable(format!("no GPU has compute capability {major}.{minor} or later")))
}

fn facts(device: CUdevice) -> Result<Facts> {
    Ok(Facts {
        name: device::get_name(device)?,
        // SAFETY: the driver checks the device's number.
        memory: unsafe { device::total_mem(device) }? as u64,
        multiprocessors: attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        threads_per_multiprocessor: attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
        watchdog: attribute(device, CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)? != 0,
        cooperative: attribute(device, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? != 0,
        simulated: false,
    })
}

impl Cuda {
    /// Opens the first GPU that is recent enough. Any error is [`Error::Unavailable`].
    pub fn open() -> Result<Cuda> {
        Cuda::start().map_err(|error| match error {
            Error::Unavailable(_) => error,
            _ => Error::Unavailable(format!("CUDA does not start: {error}")),
        })
    }

    fn start() -> Result<Cuda> {
        driver::load()?;
        let device = first_suitable_device()?;
        // SAFETY: the device is one that the driver named.
        let context = Context { device, handle: unsafe { primary_ctx::retain(device) }? };
        context.enter()?;
        let stream = stream::create(stream::StreamKind::NonBlocking)?;
        let staging = Mutex::new(Staging::new(stream)?);
        Ok(Cuda { facts: facts(device)?, stream, staging, kernels: RwLock::default(), context })
    }

    fn compile(&self, ptx: &str, entry: &str) -> Result<Kernel> {
        let signature = Signature::of(ptx, entry)?;
        let text = |text| CString::new(text).map_err(|error| Error::Rejected(error.to_string()));
        let (ptx, entry) = (text(ptx)?, text(entry)?);
        let (mut loaded, mut log) = (ptr::null_mut(), [0u8; 4096]);
        let mut options = [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast::<c_void>(), ptr::without_provenance_mut(log.len() - 1)];
        self.context.enter()?;
        // SAFETY: the text ends in a zero, there are two options with their values, and the log is as large as they say.
        let outcome = unsafe {
            sys::cuModuleLoadDataEx(&mut loaded, ptx.as_ptr().cast(), 2, options.as_mut_ptr(), values.as_mut_ptr())
        };
        outcome.result().map_err(|error| match (Error::from(error), CStr::from_bytes_until_nul(&log)) {
            (Error::Rejected(code), Ok(log)) => Error::Rejected(format!("{code}: {}", log.to_string_lossy())),
            (error, _) => error,
        })?;
        // SAFETY: the module has just been loaded, and stays so.
        let function = unsafe { module::get_function(loaded, entry) }?;
        let mut kernels = self.kernels.write();
        kernels.push((function, signature));
        Ok(Kernel(kernels.len() as u32 - 1))
    }

    fn function(&self, kernel: Kernel) -> Result<(CUfunction, Signature)> {
        self.kernels.read().get(kernel.0 as usize).cloned().ok_or_else(|| kernel.unknown())
    }
}

impl Device for Cuda {
    fn facts(&self) -> &Facts {
        &self.facts
    }

    fn free_memory(&self) -> Result<u64> {
        self.context.enter()?;
        Ok(result::mem_get_info()?.0 as u64)
    }

    fn allocate(&self, bytes: u64) -> Result<Address> {
        self.context.enter()?;
        // SAFETY: device memory is only ever copied as bytes. The driver refuses a size of 0.
        Ok(Address(unsafe { result::malloc_sync(bytes.max(1) as usize) }?))
    }

    fn free(&self, allocation: Address) {
        // A fault is not lost here: the driver repeats it to every later call.
        if self.synchronize().is_ok() {
            // SAFETY: the driver checks the address, and no work that could use it is left.
            _ = unsafe { result::free_sync(allocation.0) };
        }
    }

    fn upload(&self, to: Address, from: &[u8]) -> Result<()> {
        self.context.enter()?;
        self.staging.lock().upload(to, from)
    }

    fn download(&self, from: Address, to: &mut [u8]) -> Result<()> {
        if to.is_empty() {
            return self.synchronize();
        }
        self.context.enter()?;
        self.staging.lock().download(from, to)
    }

    fn fill(&self, to: Address, bytes: u64, value: u8) -> Result<()> {
        self.context.enter()?;
        if bytes != 0 {
            // SAFETY: the driver checks the range.
            unsafe { result::memset_d8_async(to.0, value, bytes as usize, self.stream) }?;
        }
        Ok(())
    }

    fn load(&self, ptx: &str, entry: &str) -> Result<Kernel> {
        thread::scope(|scope| {
            let builder = thread::Builder::new().name("gpu-compile".into()).stack_size(COMPILER_STACK);
            let compiler = builder.spawn_scoped(scope, || self.compile(ptx, entry));
            let compiler = compiler.map_err(|error| Error::Rejected(format!("no thread to compile on: {error}")))?;
            compiler.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn resident_blocks(&self, kernel: Kernel, threads_per_block: u32) -> Result<u32> {
        let (function, _) = self.function(kernel)?;
        self.context.enter()?;
        let limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
        // SAFETY: the function's module is never unloaded.
        let limit = unsafe { function::get_function_attribute(function, limit) }?;
        if !(1..=limit.cast_unsigned()).contains(&threads_per_block) {
            return Ok(0);
        }
        // SAFETY: the function's module is never unloaded.
        let blocks = unsafe { occupancy::max_active_block_per_multiprocessor(function, threads_per_block as i32, 0) }?;
        Ok(blocks.cast_unsigned() * self.facts.multiprocessors)
    }

    fn launch(&self, kernel: Kernel, shape: Launch, arguments: &[Argument]) -> Result<()> {
        let (function, signature) = self.function(kernel)?;
        signature.check(arguments)?;
        let mut values: Vec<u64> = arguments.iter().map(|argument| argument.bits().0.to_le()).collect();
        let mut pointers: Vec<*mut c_void> = values.iter_mut().map(|value| ptr::from_mut(value).cast()).collect();
        let launch = if shape.cooperative { result::launch_cooperative_kernel } else { result::launch_kernel };
        self.context.enter()?;
        // SAFETY: by the signature each parameter has a pointer to a value of its size, which the driver copies now.
        Ok(unsafe { launch(function, shape.grid.into(), shape.block.into(), 0, self.stream, &mut pointers) }?)
    }

    fn synchronize(&self) -> Result<()> {
        self.context.enter()?;
        // SAFETY: the stream lives as long as the context.
        Ok(unsafe { stream::synchronize(self.stream) }?)
    }
}
