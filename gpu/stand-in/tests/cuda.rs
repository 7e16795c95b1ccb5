//! Drives the CUDA device, and cudarc under it, against the stand-in.
//!
//! A process loads one driver for good, so each test runs its scenario in copies of this program.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{env, fs, thread};

use cortado_gpu::{Argument, Buffer, Choice, Device, Error, Gpu, Launch, PTX_HEADER, Result, cuda};

const FAILURE: &str = "STAND_IN_FAILURE";

const SCALE: &str = "
.visible .entry scale(.param .u64 values, .param .u32 factor) {
    .reg .b32 %r<3>;
    .reg .b64 %rd;
    mov.u32 %r0, %tid.x;
    ld.param.u64 %rd, [values];
    ld.param.u32 %r1, [factor];
    mad.wide.u32 %rd, %r0, 1, %rd;
    ld.global.u8 %r2, [%rd];
    mul.lo.u32 %r2, %r2, %r1;
    st.global.u8 [%rd], %r2;
}";

fn stand_in() -> PathBuf {
    env::current_exe().unwrap().with_file_name("libcortado_stand_in_driver.so")
}

/// Runs `scenario` once for each failure, with `library` as the driver. `test` is the caller's name.
fn with_driver(test: &str, library: &Path, failures: &[impl AsRef<str>], scenario: impl FnOnce(Gpu)) {
    if env::var_os(FAILURE).is_some() {
        return scenario(Gpu::new(Choice::Auto));
    }
    let folder = tempfile::tempdir().unwrap();
    symlink(library, folder.path().join("libcuda.so")).unwrap();
    for failure in failures.iter().map(AsRef::as_ref) {
        let mut copy = Command::new(env::current_exe().unwrap());
        copy.args(["--exact", test]).env("LD_LIBRARY_PATH", folder.path()).env(FAILURE, failure);
        let output = String::from_utf8(copy.output().unwrap().stdout).unwrap();
        assert!(output.contains("ok. 1 passed"), "with {failure:?}: {output}");
    }
}

fn scale(device: &Arc<dyn Device>, shape: Launch) -> Result<[u8; 4]> {
    let (values, mut result) = (Buffer::copy_of(device, &[1, 2, 3, 4])?, [0; 4]);
    let kernel = device.load(&format!("{PTX_HEADER}{SCALE}"), "scale")?;
    device.launch(kernel, shape, &[(&values).into(), Argument::U32(3)])?;
    values.download(0, &mut result).map(|()| result)
}

#[test]
fn kernels_run_from_any_thread() {
    with_driver("kernels_run_from_any_thread", &stand_in(), &[""], |gpu| {
        assert!(gpu.poll().is_none());
        let device = gpu.wait().unwrap();
        assert_eq!(device.facts().to_string(), "Stand-in, 2 multiprocessors, 4096 MiB");
        thread::scope(|scope| {
            scope.spawn(|| assert_eq!(scale(&device, Launch::linear(1, 4)), Ok([3, 6, 9, 12])));
            scope.spawn(|| assert_eq!(scale(&device, Launch::cooperative(1, 3)), Ok([3, 6, 9, 4])));
        });
        assert_eq!(device.free_memory(), Ok(device.facts().memory));
        assert_eq!(gpu.traffic().launches, 2);
    });
}

#[test]
fn copies_larger_than_the_pinned_ring_arrive_whole() {
    with_driver("copies_larger_than_the_pinned_ring_arrive_whole", &stand_in(), &[""], |gpu| {
        let device = gpu.wait().unwrap();
        let (mut sent, mut received) = (vec![0; (37 << 20) + 11], vec![0; (37 << 20) + 14]);
        fastrand::Rng::with_seed(1).fill(&mut sent);
        let buffer = Buffer::new(&device, received.len() as u64).unwrap();
        buffer.upload(3, &sent).unwrap();
        buffer.fill(0, 3, 9).unwrap();
        buffer.download(0, &mut received).unwrap();
        assert!(received[..3] == [9; 3] && received[3..] == sent);
        assert_eq!(Buffer::zeroed(&device, 0).unwrap().download(0, &mut []), Ok(()));
    });
}

#[test]
fn refusals_leave_the_device_usable() {
    with_driver("refusals_leave_the_device_usable", &stand_in(), &["cuLaunchKernel:1:701"], |gpu| {
        let device = gpu.wait().unwrap();
        let refusal = |text: &str| Some(Error::Rejected(text.into()));
        assert_eq!(scale(&device, Launch::linear(1, 4)).err(), refusal("CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"));
        assert_eq!(Buffer::new(&device, 1 << 40).err(), Some(Error::OutOfMemory));
        assert_eq!(device.load(SCALE, "scale").err(), refusal("CUDA_ERROR_INVALID_PTX: unknown .version"));
        let kernel = device.load(&format!("{PTX_HEADER}{SCALE}"), "scale").unwrap();
        assert!(matches!(device.launch(kernel, Launch::linear(1, 1), &[]), Err(Error::Rejected(_))));
        assert_eq!([256, 2048].map(|threads| device.resident_blocks(kernel, threads)), [Ok(4), Ok(0)]);
        assert_eq!(scale(&gpu.wait().unwrap(), Launch::linear(1, 4)), Ok([3, 6, 9, 12]));
    });
}

#[test]
fn a_fault_switches_the_gpu_off() {
    with_driver("a_fault_switches_the_gpu_off", &stand_in(), &[""], |gpu| {
        let fault = Some(Error::Fault("CUDA_ERROR_ILLEGAL_ADDRESS".into()));
        assert_eq!(scale(&gpu.wait().unwrap(), Launch::linear(1, 5)).err(), fault);
        assert_eq!(gpu.wait().err(), fault);
    });
}

#[test]
fn a_driver_without_a_gpu_is_no_device() {
    with_driver("a_driver_without_a_gpu_is_no_device", &stand_in(), &["cuInit:0:100"], |gpu| {
        assert_eq!(gpu.wait().err(), Some(Error::Unavailable("the CUDA driver finds no GPU".into())));
    });
}

#[test]
fn a_library_without_the_functions_is_no_device() {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let libc = maps.split_whitespace().find(|word| word.contains("/libc.so")).unwrap();
    with_driver("a_library_without_the_functions_is_no_device", libc.as_ref(), &[""], |gpu| {
        assert_eq!(gpu.wait().err(), Some(Error::Unavailable("the CUDA driver lacks cuCtxSetCurrent".into())));
    });
}

#[test]
fn a_failure_of_any_function_is_reported() {
    let reached = cuda::FUNCTIONS.iter().filter(|&&function| function != "cuDevicePrimaryCtxRelease_v2");
    let failures: Vec<String> = reached.map(|function| format!("{function}:0:700")).collect();
    with_driver("a_failure_of_any_function_is_reported", &stand_in(), &failures, |gpu| {
        let outcome = gpu.wait().and_then(|device| {
            device.resident_blocks(device.load(&format!("{PTX_HEADER}{SCALE}"), "scale")?, 32)?;
            scale(&device, Launch::cooperative(1, 4)).and_then(|_| device.free_memory())
        });
        assert!(outcome.unwrap_err().to_string().contains("CUDA_ERROR_ILLEGAL_ADDRESS"));
        assert!(gpu.wait().is_err());
    });
}
