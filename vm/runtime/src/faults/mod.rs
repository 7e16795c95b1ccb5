//! Signals that the processor raises. Two kinds become Java exceptions, and the rest end in a crash report.
//!
//! Optimised code reads through a reference untested, and a fault leads to the failed null check. An access of a mapped
//! file that has been truncated becomes an `InternalError`.

#[path = "x86_64.rs"]
mod machine;
mod report;

use std::ffi::{c_int, c_void};
use std::mem;
use std::sync::{LazyLock, OnceLock};

use cortado_api::abi::NULL_PAGE_BYTES;
use libc::{SIG_DFL, SIG_IGN, SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, sigaction, sighandler_t, siginfo_t};

use self::machine::Interrupted;
pub(crate) use self::report::while_compiling;
pub use self::report::{CrashSettings, crash};
use crate::{Mutator, Thread, vm};

const SIGNALS: [(c_int, &str); 5] =
    [(SIGSEGV, "SIGSEGV"), (SIGBUS, "SIGBUS"), (SIGILL, "SIGILL"), (SIGFPE, "SIGFPE"), (SIGABRT, "SIGABRT")];

/// A handler is installed at the start, and a second if a native library has replaced that before any null check.
const AT_START: usize = 0;
const FOR_NULL_CHECKS: usize = 1;

/// What each of the two replaced, for the faults that are not ours. By the number of the signal.
static PREVIOUS: [[OnceLock<sigaction>; 32]; 2] = [const { [const { OnceLock::new() }; 32] }; 2];

/// From now on, a fault or a panic in the VM writes a report and ends the process. The VM must have been started.
pub fn report_crashes(settings: CrashSettings) {
    report::prepare(settings);
    SIGNALS.iter().for_each(|&(signal, _)| _ = install::<AT_START>(signal));
}

/// Whether code may leave its null checks to the handler.
pub(crate) fn catch_null_accesses() -> bool {
    static IS_INSTALLED: LazyLock<bool> = LazyLock::new(|| {
        action_of(SIGSEGV).sa_sigaction == handler::<AT_START>() || install::<FOR_NULL_CHECKS>(SIGSEGV)
    });
    *IS_INSTALLED
}

/// A thread that came from elsewhere may block the signals, and a fault would then end the process.
pub(crate) fn receive_faults() {
    unblock(SIGNALS.map(|(signal, _)| signal));
}

/// What is done when `signal` arrives.
pub fn action_of(signal: c_int) -> sigaction {
    // SAFETY: this only reads the current action, and all zeroes are a valid one.
    unsafe {
        let mut action = mem::zeroed();
        sigaction(signal, std::ptr::null(), &mut action);
        action
    }
}

fn unblock(signals: impl IntoIterator<Item = c_int>) {
    // SAFETY: all zeroes are an empty set, and only this thread's mask changes.
    unsafe {
        let mut set = mem::zeroed();
        signals.into_iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal));
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, std::ptr::null_mut());
    }
}

fn handler<const LAYER: usize>() -> sighandler_t {
    handle::<LAYER> as *const () as sighandler_t
}

fn install<const LAYER: usize>(signal: c_int) -> bool {
    // SAFETY: all zeroes are a valid action, and the handler has the signature that its flags say.
    unsafe {
        let (mut action, mut previous): (sigaction, sigaction) = mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (handler::<LAYER>(), libc::SA_SIGINFO | libc::SA_ONSTACK);
        sigaction(signal, &action, &mut previous) == 0 && PREVIOUS[LAYER][signal as usize].set(previous).is_ok()
    }
}

unsafe extern "C" fn handle<const LAYER: usize>(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the details of the signal, and the registers of the thread that it interrupted.
    let (code, address, mut thread) =
        unsafe { ((*info).si_code, (*info).si_addr() as usize, Interrupted::at(context)) };
    let is_fault = code > 0;
    if !report::is_under_way() {
        let is_recovered = match signal {
            SIGSEGV if is_fault && address < NULL_PAGE_BYTES as usize => fail_null_check(&mut thread).is_some(),
            SIGBUS if code == libc::BUS_ADRERR => fail_mapped_access(&mut thread).is_some(),
            _ => false,
        };
        let is_ours = is_fault && Thread::current().is_some_and(Thread::is_running);
        // SAFETY: these are the kernel's arguments.
        if is_recovered || !is_ours && unsafe { pass_on::<LAYER>(signal, info, context) } {
            return;
        }
    }
    let name = SIGNALS.iter().find(|known| known.0 == signal).map_or("a signal", |known| known.1);
    match is_fault {
        true => report::report(format_args!("{name} at address {address:#x}"), Some(thread.place())),
        false => report::report(format_args!("{name}"), Some(thread.place())),
    }
}

/// Calls the handler that was there before. False if there is none, or it has given up by restoring the default action.
///
/// # Safety
/// The arguments must be those that the kernel passed.
unsafe fn pass_on<const LAYER: usize>(signal: c_int, info: *mut siginfo_t, context: *mut c_void) -> bool {
    type Detailed = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);
    let previous = PREVIOUS[LAYER][signal as usize].get();
    let Some(action) = previous.filter(|action| ![SIG_DFL, SIG_IGN].contains(&action.sa_sigaction)) else {
        return false;
    };
    // SAFETY: a handler is called with the signature that its flags say.
    unsafe {
        match action.sa_flags & libc::SA_SIGINFO {
            0 => mem::transmute::<sighandler_t, extern "C" fn(c_int)>(action.sa_sigaction)(signal),
            _ => mem::transmute::<sighandler_t, Detailed>(action.sa_sigaction)(signal, info, context),
        }
    }
    action_of(signal).sa_sigaction != SIG_DFL
}

fn fail_null_check(thread: &mut Interrupted<'_>) -> Option<()> {
    let address = thread.place().instruction;
    vm().jit.code_at(address)?.failed_null_check(address).map(|failed| thread.jump(failed))
}

/// A leaf throws at once. Optimised code has no frame state at the access, so it goes on to its next poll.
fn fail_mapped_access(thread: &mut Interrupted<'_>) -> Option<()> {
    // SAFETY: the thread is the current one, and neither a leaf nor compiled code is borrowing its record.
    let t = unsafe { Mutator::from_thread(Thread::current().filter(|thread| thread.is_running())?) };
    match t.local().leaf.base {
        0 => {
            let code = vm().jit.code_at(thread.place().instruction)?;
            // SAFETY: the code is installed, and the instruction is one of its own.
            unsafe { thread.skip_access(code.start + code.size) };
            t.owe_access_error();
        }
        base => thread.abandon_leaf(t.thread(), base),
    }
    Some(())
}
