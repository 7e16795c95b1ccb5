//! Finding the driver, and reading its errors.

use cudarc::driver::result::DriverError;
use cudarc::driver::sys::{self, CUresult};

use crate::{Error, Result};

/// Every function that this crate reaches. cudarc panics at the first call of one that is missing.
pub const FUNCTIONS: &[&str] = &[
    "cuCtxSetCurrent",
    "cuDeviceGet",
    "cuDeviceGetAttribute",
    "cuDeviceGetCount",
    "cuDeviceGetName",
    "cuDevicePrimaryCtxRelease_v2",
    "cuDevicePrimaryCtxRetain",
    "cuDeviceTotalMem_v2",
    "cuEventCreate",
    "cuEventRecord",
    "cuEventSynchronize",
    "cuFuncGetAttribute",
    "cuInit",
    "cuLaunchCooperativeKernel",
    "cuLaunchKernel",
    "cuMemAlloc_v2",
    "cuMemFree_v2",
    "cuMemGetInfo_v2",
    "cuMemHostAlloc",
    "cuMemcpyDtoHAsync_v2",
    "cuMemcpyHtoDAsync_v2",
    "cuMemsetD8Async",
    "cuModuleGetFunction",
    "cuModuleLoadDataEx",
    "cuOccupancyMaxActiveBlocksPerMultiprocessor",
    "cuStreamCreate",
    "cuStreamSynchronize",
];

/// Must succeed before any other use of cudarc, which panics without a driver.
pub fn load() -> Result<()> {
    // SAFETY: this runs the initialisers of the library that the system offers as the CUDA driver.
    let Some(library) = (unsafe { sys::is_culib_present().then(|| sys::culib()) }) else {
        return Err(Error::Unavailable("no CUDA driver is installed".into()));
    };
    // SAFETY: the symbols are only looked up, not called.
    match FUNCTIONS.iter().find(|name| unsafe { library.get::<*const ()>(name.as_bytes()) }.is_err()) {
        Some(name) => Err(Error::Unavailable(format!("the CUDA driver lacks {name}"))),
        None => Ok(cudarc::driver::result::init()?),
    }
}

impl From<DriverError> for Error {
    /// An error that is not known to be harmless counts as a fault.
    fn from(DriverError(code): DriverError) -> Error {
        match code {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => Error::OutOfMemory,
            CUresult::CUDA_ERROR_NO_DEVICE => Error::Unavailable("the CUDA driver finds no GPU".into()),
            CUresult::CUDA_ERROR_INVALID_VALUE
            | CUresult::CUDA_ERROR_INVALID_PTX
            | CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION
            | CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU
            | CUresult::CUDA_ERROR_NOT_FOUND
            | CUresult::CUDA_ERROR_NOT_SUPPORTED
            | CUresult::CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
            | CUresult::CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE => Error::Rejected(format!("{code:?}")),
            _ => Error::Fault(format!("{code:?}")),
        }
    }
}
