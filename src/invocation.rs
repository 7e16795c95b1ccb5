//! The JNI invocation API: how the JDK's launchers, and other programs that load `libjvm.so`, make a VM.

use std::ffi::{CStr, OsStr, OsString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::{env, slice};

use cortado_api::Stream;
use cortado_home::{Jdk, Search};
use cortado_jdk::jni_status::{BAD_VERSION, ERROR, EXISTS, OK};
use cortado_jdk::{Hosted, is_jni_version};
use cortado_runtime::threads::os;

use crate::{Error, Jvm, Options};

/// Version 1.1 of JNI had arguments of another layout.
const JNI_1_2: i32 = 0x1_0002;

/// `JavaVMOption`.
#[repr(C)]
struct HostOption {
    text: *const c_char,
    hook: Option<extern "C" fn(i32)>,
}

/// `JavaVMInitArgs`.
#[repr(C)]
struct Arguments {
    version: i32,
    count: i32,
    options: *const HostOption,
    ignores_unrecognised: u8,
}

#[unsafe(no_mangle)]
extern "C" fn JNI_GetDefaultJavaVMInitArgs(version: &i32) -> i32 {
    if *version >= JNI_1_2 && is_jni_version(*version, u32::MAX) { OK } else { ERROR }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JNI_CreateJavaVM(vm: *mut *const c_void, env: *mut *mut c_void, arguments: &Arguments) -> i32 {
    if JNI_GetDefaultJavaVMInitArgs(&arguments.version) != OK {
        return BAD_VERSION;
    }
    let given = match usize::try_from(arguments.count) {
        // SAFETY: the host passes that many options.
        Ok(count @ 1..) => unsafe { slice::from_raw_parts(arguments.options, count) },
        _ => &[],
    };
    let (mut words, mut exit_hook) = (Vec::new(), None);
    for option in given {
        // SAFETY: an option's text is a C string.
        match unsafe { CStr::from_ptr(option.text) }.to_bytes() {
            b"exit" => exit_hook = option.hook,
            b"abort" | b"vfprintf" => log::info!("the abort and vfprintf hooks are never called"),
            word => words.push(OsStr::from_bytes(word).to_owned()),
        }
    }
    match create(words, arguments.ignores_unrecognised != 0, exit_hook) {
        Ok(hosted) => {
            // SAFETY: the host passes places for the answers.
            unsafe { (vm.write(hosted.vm), env.write(hosted.env)) };
            OK
        }
        Err(Error::SecondVm) => EXISTS,
        Err(error) => {
            Stream::Error.line(format_args!("Error: {error}"));
            ERROR
        }
    }
}

fn create(words: Vec<OsString>, is_lenient: bool, exit_hook: Option<extern "C" fn(i32)>) -> Result<Hosted, Error> {
    crate::command::start_log();
    let options = Options::from_host(words, is_lenient)?;
    let jdk = options.jdk.as_deref().map_or_else(host_jdk, Jdk::at)?;
    let vm = Jvm::new().start(jdk, options, move |status| exit_hook.into_iter().for_each(|hook| hook(status)))?;
    vm.host().map_err(Error::Start)
}

/// The made home that holds this library, unless the host is a launcher of some other JDK, as under `-XXaltjvm`.
fn host_jdk() -> Result<Jdk, cortado_home::Error> {
    let own = own_file().and_then(|library| Jdk::made_around(&library));
    let launchers = env::current_exe().ok().and_then(|program| Jdk::owner_of(&program).ok());
    match (own, launchers) {
        (Some(own), Some(launchers)) if own.origin() == launchers.origin() => Ok(own),
        (_, Some(jdk)) | (Some(jdk), None) => Ok(jdk),
        (None, None) => Search::new(None).find(),
    }
}

pub(crate) fn own_file() -> Option<PathBuf> {
    os::file_holding(own_file as *const () as usize).map(|(file, _)| file.into())
}
