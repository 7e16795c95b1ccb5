//! Implicit null checks: optimised code reads through a reference untested, and a fault leads to the failed check.

use std::ffi::{c_int, c_void};
use std::mem;
use std::sync::OnceLock;

use cortado_api::abi::NULL_PAGE_BYTES;
use libc::{SA_ONSTACK, SA_SIGINFO, SIG_DFL, SIG_IGN, SIGSEGV, sigaction, siginfo_t, ucontext_t};

use crate::vm;

/// What was there before, for the faults that are not ours. `None` if the handler could not be installed.
static PREVIOUS: OnceLock<Option<sigaction>> = OnceLock::new();

/// Installs the handler at the first call. Returns whether it is there.
pub(super) fn catch_null_accesses() -> bool {
    let install = || {
        // SAFETY: all zeroes are a valid action, and the handler has the signature that its flags say.
        unsafe {
            let (mut action, mut previous): (sigaction, sigaction) = mem::zeroed();
            (action.sa_sigaction, action.sa_flags) = (handle as *const () as usize, SA_SIGINFO | SA_ONSTACK);
            (sigaction(SIGSEGV, &action, &mut previous) == 0).then_some(previous)
        }
    };
    PREVIOUS.get_or_init(install).is_some()
}

/// A thread that came from elsewhere may block the signal, and a fault would then end the process.
pub(crate) fn receive_faults() {
    // SAFETY: all zeroes are an empty set, and only this thread's mask changes.
    unsafe {
        let mut signals = mem::zeroed();
        libc::sigaddset(&mut signals, SIGSEGV);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &signals, std::ptr::null_mut());
    }
}

unsafe extern "C" fn handle(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the details of the signal, and the registers of the thread that it interrupted.
    let (is_fault, address, registers) =
        unsafe { ((*info).si_code > 0, (*info).si_addr(), &mut (*context.cast::<ucontext_t>()).uc_mcontext.gregs) };
    let next = &mut registers[libc::REG_RIP as usize];
    if is_fault
        && (address as usize) < NULL_PAGE_BYTES as usize
        && let Some(failed) = vm().jit.code.find(*next as usize).and_then(|code| code.failed_null_check(*next as usize))
    {
        *next = failed as i64;
        return;
    }
    let previous =
        PREVIOUS.get().copied().flatten().map_or((SIG_DFL, 0), |action| (action.sa_sigaction, action.sa_flags));
    // SAFETY: a handler is called with the signature that its flags say. The default action ends the process.
    unsafe {
        match previous {
            (SIG_DFL | SIG_IGN, _) => {
                libc::signal(signal, SIG_DFL);
                libc::raise(signal);
            }
            (handler, flags) if flags & SA_SIGINFO != 0 => {
                mem::transmute::<usize, extern "C" fn(c_int, *mut siginfo_t, *mut c_void)>(handler)(
                    signal, info, context,
                );
            }
            (handler, _) => mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}
