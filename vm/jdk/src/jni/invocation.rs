//! `JavaVM`: how threads that native code started join the VM.

use std::ffi::c_void;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::binding::{Argument, CText};
use crate::jni::status::{BAD_VERSION, DETACHED, ERROR, OK};
use crate::prelude::*;
use crate::{Program, launch, threads};

/// The VM has been made, and not yet destroyed.
pub static EXISTS: AtomicBool = AtomicBool::new(false);

/// Each version of JNI, and the release that brought it.
const VERSIONS: [(i32, u32); 11] = [
    (0x1_0001, 1),
    (0x1_0002, 2),
    (0x1_0004, 4),
    (0x1_0006, 6),
    (0x1_0008, 8),
    (0x9_0000, 9),
    (0xa_0000, 10),
    (0x13_0000, 19),
    (0x14_0000, 20),
    (0x15_0000, 21),
    (0x18_0000, 24),
];

fn versions(release: u32) -> impl Iterator<Item = i32> {
    VERSIONS.into_iter().filter(move |&(_, since)| since <= release).map(|(version, _)| version)
}

pub fn version() -> i32 {
    versions(library().jdk.release).max().unwrap_or(ERROR)
}

/// Whether a release of the JDK knows that version of JNI.
pub fn is_jni_version(version: i32, release: u32) -> bool {
    versions(release).any(|known| known == version)
}

pub fn is_supported_version(version: i32) -> bool {
    is_jni_version(version, library().jdk.release)
}

/// `JavaVMAttachArgs`.
#[repr(C)]
struct Attachment {
    version: i32,
    name: u64,
    group: u64,
}

type Env = *mut c_void;
type Attach = extern "C" fn(&JavaVm, &mut Env, Option<&Attachment>) -> i32;

#[repr(C)]
struct Functions {
    reserved: [usize; 3],
    destroy: extern "C" fn() -> i32,
    attach: Attach,
    detach: extern "C" fn() -> i32,
    get_env: extern "C" fn(&JavaVm, &mut Env, i32) -> i32,
    attach_as_daemon: Attach,
}

#[repr(C)]
pub struct JavaVm(&'static Functions);

static JAVA_VM: JavaVm = JavaVm(&Functions {
    reserved: [0; 3],
    destroy,
    attach: attach::<false>,
    detach,
    get_env,
    attach_as_daemon: attach::<true>,
});

pub fn address() -> *const c_void {
    std::ptr::from_ref(&JAVA_VM).cast()
}

pub fn java_vm(_: &mut Mutator, place: *mut &'static JavaVm) -> Throws<i32> {
    // SAFETY: native code passes a place for the answer.
    unsafe { place.write(&JAVA_VM) };
    Ok(OK)
}

#[unsafe(no_mangle)]
extern "C" fn JNI_GetCreatedJavaVMs(first: Option<&mut *const JavaVm>, room: i32, count: Option<&mut i32>) -> i32 {
    let exists = EXISTS.load(SeqCst);
    if let Some(first) = first.filter(|_| exists && room > 0) {
        *first = &JAVA_VM;
    }
    if let Some(count) = count {
        *count = exists.into();
    }
    OK
}

/// A VM that runs a program of its own ends when that does.
extern "C" fn destroy() -> i32 {
    let may_end = library().launch.program == Program::Hosted && detach() == OK && EXISTS.load(SeqCst);
    if may_end && launch::destroy().is_ok() { OK } else { ERROR }
}

extern "C" fn get_env(_: &JavaVm, env: &mut Env, version: i32) -> i32 {
    *env = std::ptr::null_mut();
    match Thread::current().filter(|_| EXISTS.load(SeqCst)) {
        None => DETACHED,
        Some(_) if !is_supported_version(version) => BAD_VERSION,
        Some(thread) => {
            *env = thread.jni_env();
            OK
        }
    }
}

extern "C" fn attach<const IS_DAEMON: bool>(_: &JavaVm, env: &mut Env, attachment: Option<&Attachment>) -> i32 {
    if !EXISTS.load(SeqCst) {
        return ERROR;
    }
    if let Some(thread) = Thread::current() {
        *env = thread.jni_env();
        return OK;
    }
    let mut t = threads::attach();
    let (name, group) = match attachment.filter(|attachment| is_supported_version(attachment.version)) {
        // SAFETY: each is null, or a C string and a global reference.
        Some(given) => unsafe { (CText::from_word(&t, given.name), Handle::from_word(&t, given.group)) },
        None => (None, None),
    };
    if threads::adopt(&mut t, name.as_ref().map(|name| name.0.as_str()), group, IS_DAEMON).is_err() {
        threads::detach(t);
        return ERROR;
    }
    *env = t.into_native();
    OK
}

extern "C" fn detach() -> i32 {
    let Some(thread) = Thread::current().filter(|_| EXISTS.load(SeqCst)) else { return OK };
    let mut is_in_java = false;
    let look = |t: &mut Mutator| {
        t.walk_frames(|_| {
            is_in_java = true;
            ControlFlow::Break(())
        });
    };
    // SAFETY: native code is calling on this thread, and it is reclaimed only if it has no Java frames.
    unsafe {
        Mutator::from_native(thread.jni_env(), look);
        if is_in_java {
            return ERROR;
        }
        threads::detach(Mutator::reclaim(thread));
    }
    OK
}
