//! The services of the operating system that native libraries get through the VM.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::NonNull;

use libc::{FILE, pthread_mutex_t};

use crate::binding::CText;
use crate::exports::{export, throw_from_native};
use crate::jni::abi::{VaList, variadic};
use crate::natives::system;
use crate::prelude::*;
use crate::shared_object::SharedObject;

unsafe extern "C" {
    fn vsnprintf(buffer: *mut c_char, size: usize, format: *const c_char, list: *mut VaList) -> c_int;
    fn vfprintf(file: *mut FILE, format: *const c_char, list: *mut VaList) -> c_int;
}

/// Unlike `vsnprintf`, it gives -1 for text that does not fit.
#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vsnprintf(
    buffer: *mut c_char,
    size: isize,
    format: *const c_char,
    list: *mut VaList,
) -> c_int {
    // SAFETY: the caller answers for the arguments, as it would to the C library.
    let length = (size > 0).then(|| unsafe { vsnprintf(buffer, size as usize, format, list) });
    length.filter(|&length| (length as isize) < size).unwrap_or(-1)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vfprintf(file: *mut FILE, format: *const c_char, list: *mut VaList) -> c_int {
    // SAFETY: the caller answers for the arguments, as it would to the C library.
    unsafe { vfprintf(file, format, list) }
}

variadic!(
    #[unsafe(no_mangle)]
    jio_snprintf,
    3,
    "rcx",
    jio_vsnprintf
);
variadic!(
    #[unsafe(no_mangle)]
    jio_fprintf,
    2,
    "rdx",
    jio_vfprintf
);

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_LoadLibrary(path: *const c_char, throws: u8) -> Option<SharedObject> {
    // SAFETY: the path is a C string.
    let path = Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(path) }.to_bytes()));
    let library = SharedObject::open(path);
    if let (Err(reason), 1..) = (&library, throws) {
        throw_from_native("UnsatisfiedLinkError", &format!("{}: {reason}", path.display()));
    }
    library.ok()
}

// The JDK's launchers find their helper class with this.
export!(JVM_FindClassFromBootLoader, |t, CText(name)| vm().boot_loader.try_load(t, &name));

#[unsafe(no_mangle)]
extern "C" fn JVM_LoadZipLibrary() -> Option<SharedObject> {
    SharedObject::of_jdk(&library().jdk, "zip").ok()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_UnloadLibrary(library: SharedObject) {
    // SAFETY: the library's class loader is gone.
    unsafe { library.close() }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_FindLibraryEntry(library: SharedObject, name: *const c_char) -> Option<NonNull<c_void>> {
    // SAFETY: the name is a C string.
    library.symbol(unsafe { CStr::from_ptr(name) })
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorCreate() -> Box<pthread_mutex_t> {
    Box::new(libc::PTHREAD_MUTEX_INITIALIZER)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorDestroy(_monitor: Box<pthread_mutex_t>) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_RawMonitorEnter(monitor: *mut pthread_mutex_t) -> c_int {
    // SAFETY: the monitor came from `JVM_RawMonitorCreate`.
    unsafe { libc::pthread_mutex_lock(monitor) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_RawMonitorExit(monitor: *mut pthread_mutex_t) {
    // SAFETY: the caller has entered the monitor.
    unsafe { libc::pthread_mutex_unlock(monitor) };
}

/// Exports functions whose answers are one expression.
macro_rules! answers {
    ($($name:ident($($parameter:ident: $type:ty),*) -> $result:ty = $answer:expr;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($parameter: $type),*) -> $result {
            $answer
        }
    )*};
}

answers! {
    JVM_NativePath(path: *mut c_char) -> *mut c_char = path;
    JVM_NanoTime() -> i64 = system::nano_time();
    JVM_CurrentTimeMillis() -> i64 = system::since_epoch().as_millis() as i64;
    JVM_ActiveProcessorCount() -> i32 = system::processor_count();
    JVM_IsSupportedJNIVersion(version: i32) -> bool = crate::jni::is_supported_version(version);
    JVM_MaxObjectInspectionAge() -> i64 = system::since_full_collection().as_millis() as i64;
    JVM_IsStaticallyLinked() -> bool = false;
    JVM_IsUseContainerSupport() -> bool = true;
    JVM_IsContainerized() -> bool = false;
}
