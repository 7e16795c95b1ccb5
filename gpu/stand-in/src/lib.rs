//! A library that passes for `libcuda.so`, so that the CUDA device can be tested without a GPU.
//!
//! It runs kernels on the simulator. To expose a missing wait it puts all work off until somebody waits for it, and it
//! insists on a current context and on pinned memory. It knows the driver's C interface and nothing of cudarc.
//!
//! `STAND_IN_FAILURE=function:n:code` makes call `n` of a function, counted from 0, return an error code.

mod state;

use std::ffi::{CStr, c_char, c_void};
use std::slice;

use cortado_gpu::sim::Signature;
use cortado_gpu::{Address, Argument, Device, Launch, PTX_HEADER};
use state::{Code, Driver, HAS_CONTEXT, INVALID_PTX, INVALID_VALUE, Work, code};

/// Defines functions whose bodies see the [`Driver`] and give a `Result<(), Code>`.
macro_rules! export {
    ($driver:ident, needs_context: $needs_context:literal, $(fn $name:ident($($argument:ident: $ty:ty),*) $body:block)*) => {$(
        /// # Safety
        /// The arguments must be as the CUDA driver's manual asks.
        #[unsafe(no_mangle)]
        #[allow(unused_variables, unused_unsafe, clippy::macro_metavars_in_unsafe)]
        pub unsafe extern "C" fn $name($($argument: $ty),*) -> Code {
            Driver::call(stringify!($name), $needs_context, |$driver| {
                // SAFETY: the bodies use pointers only as the manual says the driver does.
                unsafe { $body };
                Ok(())
            })
        }
    )*};
}

/// Of the context and of the stream.
const HANDLE: usize = 1;

export! {
    driver, needs_context: false,

    fn cuInit(flags: u32) {}
    fn cuDeviceGetCount(count: *mut i32) { *count = 1 }
    fn cuDeviceGet(device: *mut i32, ordinal: i32) { *device = ordinal }
    fn cuDeviceTotalMem_v2(bytes: *mut u64, device: i32) { *bytes = driver.device.facts().memory }
    fn cuDeviceGetName(name: *mut u8, length: i32, device: i32) {
        let own = c"Stand-in".to_bytes_with_nul();
        slice::from_raw_parts_mut(name, length as usize).get_mut(..own.len()).ok_or(INVALID_VALUE)?.copy_from_slice(own)
    }
    fn cuDeviceGetAttribute(value: *mut u32, attribute: u32, device: i32) {
        let facts = driver.device.facts();
        *value = match attribute {
            16 => facts.multiprocessors,
            17 => facts.watchdog.into(),
            39 => facts.threads_per_multiprocessor,
            75 => 7,
            76 => 5,
            95 => facts.cooperative.into(),
            _ => return Err(INVALID_VALUE),
        }
    }
    fn cuDevicePrimaryCtxRetain(context: *mut usize, device: i32) { *context = HANDLE }
    fn cuDevicePrimaryCtxRelease_v2(device: i32) {}
    fn cuCtxSetCurrent(context: usize) { HAS_CONTEXT.set(context == HANDLE) }
}

export! {
    driver, needs_context: true,

    fn cuStreamCreate(stream: *mut usize, flags: u32) { *stream = HANDLE }
    fn cuStreamSynchronize(stream: usize) { driver.work_while(|_| true)? }
    fn cuEventCreate(event: *mut usize, flags: u32) {
        driver.events += 1;
        *event = driver.events
    }
    fn cuEventRecord(event: usize, stream: usize) { driver.queue.push_back(Work::Event(event)) }
    fn cuEventSynchronize(event: usize) {
        driver.work_while(|queue| queue.iter().any(|work| matches!(work, Work::Event(other) if *other == event)))?
    }

    fn cuMemGetInfo_v2(free: *mut u64, total: *mut u64) {
        (*free, *total) = (driver.device.free_memory().map_err(code)?, driver.device.facts().memory)
    }
    fn cuMemAlloc_v2(address: *mut u64, bytes: u64) {
        *address = if bytes == 0 { return Err(INVALID_VALUE) } else { driver.device.allocate(bytes).map_err(code)?.0 }
    }
    fn cuMemFree_v2(address: u64) { driver.device.free(Address(address)) }
    fn cuMemHostAlloc(memory: *mut *mut u8, bytes: usize, flags: u32) {
        *memory = vec![0; bytes].leak().as_mut_ptr();
        driver.pinned.push((*memory).addr()..(*memory).addr() + bytes)
    }
    fn cuMemsetD8Async(to: u64, value: u8, bytes: u64, stream: usize) {
        driver.enqueue(move |device| device.fill(Address(to), bytes, value))
    }
    fn cuMemcpyHtoDAsync_v2(to: u64, from: usize, bytes: usize, stream: usize) {
        driver.check_pinned(from, bytes)?;
        driver.enqueue(move |device| device.upload(Address(to), slice::from_raw_parts(from as *const u8, bytes)))
    }
    fn cuMemcpyDtoHAsync_v2(to: usize, from: u64, bytes: usize, stream: usize) {
        driver.check_pinned(to, bytes)?;
        driver.enqueue(move |device| device.download(Address(from), slice::from_raw_parts_mut(to as *mut u8, bytes)))
    }

    fn cuModuleLoadDataEx(module: *mut usize, text: *const c_char, count: u32, options: *const u32, values: *const usize) {
        let text = CStr::from_ptr(text).to_string_lossy();
        if !text.starts_with(PTX_HEADER) {
            const ERROR_LOG: u32 = 5;
            const ERROR_LOG_SIZE: u32 = 6;
            let option = |wanted| (0..count as usize).find(|&at| *options.add(at) == wanted).map(|at| *values.add(at));
            if let (Some(log), Some(size)) = (option(ERROR_LOG), option(ERROR_LOG_SIZE)) {
                let message = c"unknown .version".to_bytes_with_nul();
                (log as *mut u8).copy_from(message.as_ptr(), message.len().min(size));
            }
            return Err(INVALID_PTX);
        }
        *module = driver.modules.len();
        driver.modules.push(text.into())
    }
    fn cuModuleGetFunction(function: *mut usize, module: usize, name: *const c_char) {
        let (text, name) = (driver.modules.get(module).ok_or(INVALID_VALUE)?, CStr::from_ptr(name).to_string_lossy());
        let loaded = (driver.device.load(text, &name).map_err(|_| INVALID_PTX)?, Signature::of(text, &name).map_err(code)?);
        *function = driver.functions.len();
        driver.functions.push(loaded)
    }
    fn cuFuncGetAttribute(value: *mut u32, attribute: u32, function: usize) {
        const MOST_THREADS: u32 = 0;
        *value = if attribute == MOST_THREADS { 1024 } else { return Err(INVALID_VALUE) }
    }
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: *mut u32, function: usize, threads: u32, shared: usize) {
        let (kernel, _) = driver.functions.get(function).ok_or(INVALID_VALUE)?;
        *blocks = driver.device.resident_blocks(*kernel, threads).map_err(code)? / driver.device.facts().multiprocessors
    }
    fn cuLaunchKernel(
        function: usize, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared: u32, stream: usize, arguments: *const *const c_void, extra: usize
    ) {
        let shape = Launch { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z], cooperative: false };
        launch(driver, function, shape, arguments)?
    }
    fn cuLaunchCooperativeKernel(
        function: usize, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared: u32, stream: usize, arguments: *const *const c_void
    ) {
        let shape = Launch { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z], cooperative: true };
        launch(driver, function, shape, arguments)?
    }
}

/// # Safety
/// `pointers` must lead to a value for each of the function's parameters.
unsafe fn launch(
    driver: &mut Driver,
    function: usize,
    shape: Launch,
    pointers: *const *const c_void,
) -> Result<(), Code> {
    let (kernel, signature) = driver.functions.get(function).ok_or(INVALID_VALUE)?.clone();
    // SAFETY: the caller has a pointer for each parameter, to a value of the size that the signature gives.
    let read = |(index, size)| unsafe {
        let pointer = *pointers.add(index);
        if size == 4 { Argument::U32(*pointer.cast()) } else { Argument::U64(*pointer.cast()) }
    };
    let arguments: Vec<Argument> = signature.sizes.into_iter().enumerate().map(read).collect();
    driver.enqueue(move |device| device.launch(kernel, shape, &arguments));
    Ok(())
}
