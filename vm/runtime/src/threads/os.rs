//! The operating system's side of a thread.

use std::ffi::{CStr, OsStr, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::threads::stack::RESERVED_STACK;
use crate::vm;

const SMALLEST_STACK: usize = 128 * 1024;
/// The lowest part of the reserved stack. Signal handlers run there, so that an overflow in native code is reported.
const SIGNAL_STACK: usize = 64 * 1024;
/// Under `ulimit -v`, the address space that threads must leave for the VM to go on.
const HEADROOM: usize = 32 << 20;
/// What Linux keeps of a thread's name, with the terminator.
const NAME_BYTES: usize = 16;

/// Starts an OS thread with `stack_size` bytes for Java frames, or the VM's default if that is zero.
///
/// Rust's own threads map a signal stack once they run, and panic if they cannot.
pub fn spawn<F: FnOnce() + Send + 'static>(name: &str, stack_size: usize, body: F) -> io::Result<()> {
    extern "C" fn run<F: FnOnce()>(start: *mut c_void) -> *mut c_void {
        // SAFETY: `spawn` has given up this box.
        let (name, body) = *unsafe { Box::from_raw(start.cast::<(String, F)>()) };
        set_name(&name);
        let stack = libc::stack_t { ss_sp: stack_bottom() as *mut c_void, ss_flags: 0, ss_size: SIGNAL_STACK };
        // SAFETY: the memory is this thread's, and lies far below the frames of any code that survives a signal.
        unsafe { libc::sigaltstack(&stack, std::ptr::null_mut()) };
        body();
        std::ptr::null_mut()
    }

    let for_java = if stack_size == 0 { vm().stack_size } else { stack_size.max(SMALLEST_STACK) };
    let bytes = for_java.saturating_add(RESERVED_STACK);
    if cortado_heap::free_address_space().is_some_and(|free| free.saturating_sub(HEADROOM) < bytes) {
        return Err(io::ErrorKind::OutOfMemory.into());
    }
    let (start, mut attributes) = (Box::into_raw(Box::new((name.to_owned(), body))), MaybeUninit::uninit());
    // SAFETY: the attributes are initialised first. The box goes to the new thread, or is taken back if there is none.
    unsafe {
        let attributes = attributes.as_mut_ptr();
        libc::pthread_attr_init(attributes);
        libc::pthread_attr_setdetachstate(attributes, libc::PTHREAD_CREATE_DETACHED);
        libc::pthread_attr_setstacksize(attributes, bytes);
        let error = libc::pthread_create(&mut 0, attributes, run::<F>, start.cast());
        libc::pthread_attr_destroy(attributes);
        if error != 0 {
            drop(Box::from_raw(start));
            return Err(io::Error::from_raw_os_error(error));
        }
    }
    Ok(())
}

/// The lowest usable address of the calling thread's stack.
pub(super) fn stack_bottom() -> usize {
    let (mut attributes, mut bottom, mut size) = (MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: `pthread_getattr_np` initialises the attributes, which are used only if it succeeds.
    unsafe {
        assert_eq!(libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()), 0, "no stack bounds");
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut bottom, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    bottom as usize
}

/// The kernel's number for the calling thread.
pub fn task() -> libc::pid_t {
    // SAFETY: `gettid` has no preconditions.
    unsafe { libc::gettid() }
}

/// Names the calling thread, for `top` and debuggers.
pub fn set_name(name: &str) {
    let mut bytes = [0; NAME_BYTES];
    bytes[..NAME_BYTES - 1].iter_mut().zip(name.bytes()).for_each(|(cell, byte)| *cell = byte);
    // SAFETY: the name is a C string.
    unsafe { libc::prctl(libc::PR_SET_NAME, bytes.as_ptr()) };
}

/// The calling thread's name, padded with zeroes.
pub(crate) fn name() -> [u8; NAME_BYTES] {
    let mut bytes = [0; NAME_BYTES];
    // SAFETY: the kernel writes no more than that.
    unsafe { libc::prctl(libc::PR_GET_NAME, bytes.as_mut_ptr()) };
    bytes
}

/// The executable or library in which `address` lies, and where that starts. The name lasts until it is unloaded.
pub fn file_holding(address: usize) -> Option<(&'static Path, usize)> {
    let mut facts = MaybeUninit::uninit();
    // SAFETY: `dladdr` fills in the facts if it succeeds, and the file's name is a C string.
    unsafe {
        let facts = (libc::dladdr(address as *const c_void, facts.as_mut_ptr()) != 0).then(|| facts.assume_init())?;
        Some((OsStr::from_bytes(CStr::from_ptr(facts.dli_fname).to_bytes()).as_ref(), facts.dli_fbase as usize))
    }
}
