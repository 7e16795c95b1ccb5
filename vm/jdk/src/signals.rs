//! `jdk.internal.misc.Signal`: handlers written in Java.

use std::cell::UnsafeCell;
use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use cortado_runtime::faults::action_of;
use libc::{SIG_IGN, sighandler_t};

use crate::agents::attach;
use crate::management::dump;
use crate::prelude::*;
use crate::threads;

/// The handler that means "call `Signal.dispatch`".
const JAVA_HANDLER: sighandler_t = 2;

/// Linux's signals, from number 1 up.
const NAMES: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP \
                     TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";

/// The signals that a user sends to end a process, and their actions before the VM took them.
const ENDING: [c_int; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM, libc::SIGQUIT];
static FOUND: OnceLock<[libc::sigaction; 4]> = OnceLock::new();

static PENDING: [AtomicU32; 65] = [const { AtomicU32::new(0) }; 65];

/// A POSIX semaphore, since a signal handler may post to one.
struct Semaphore(UnsafeCell<MaybeUninit<libc::sem_t>>);

// SAFETY: only the C library's thread-safe functions touch it.
unsafe impl Sync for Semaphore {}

static ARRIVALS: Semaphore = Semaphore(UnsafeCell::new(MaybeUninit::uninit()));

fn arrivals() -> *mut libc::sem_t {
    ARRIVALS.0.get().cast()
}

extern "C" fn note(signal: c_int) {
    PENDING[signal as usize].fetch_add(1, SeqCst);
    // SAFETY: `prepare` made the semaphore before any handler was installed.
    unsafe { libc::sem_post(arrivals()) };
}

extern "C" fn disregard(_: c_int) {}

pub fn prepare() {
    // SAFETY: nothing uses the semaphore yet, and the handlers are safe in a signal.
    unsafe {
        libc::sem_init(arrivals(), 0, 0);
        if !library().launch.switches.leaves_signals {
            FOUND.get_or_init(|| ENDING.map(action_of));
            libc::signal(libc::SIGQUIT, note as *const () as sighandler_t);
        }
        // Child processes would inherit `SIG_IGN`, but not a handler.
        for signal in [libc::SIGPIPE, libc::SIGXFSZ] {
            libc::signal(signal, disregard as *const () as sighandler_t);
        }
    }
}

/// Leaves the signals that end a process as the VM found them, since the process may outlive it.
pub fn give_back() {
    for (signal, action) in ENDING.into_iter().zip(FOUND.get().into_iter().flatten()) {
        // SAFETY: the action was the signal's before.
        unsafe { libc::sigaction(signal, action, std::ptr::null_mut()) };
    }
}

/// Runs the Java handler of each signal that arrives. The thread joins the VM only while it does.
pub fn dispatch_forever() -> ! {
    loop {
        // SAFETY: `prepare` made the semaphore.
        unsafe { libc::sem_wait(arrivals()) };
        for (signal, pending) in PENDING.iter().enumerate() {
            for _ in 0..pending.swap(0, SeqCst) {
                let mut t = threads::attach();
                // Detaching reports what was thrown.
                _ = dispatch(&mut t, signal as c_int);
                threads::detach(t);
            }
        }
    }
}

fn dispatch(t: &mut Mutator, signal: c_int) -> Throws<()> {
    if signal == libc::SIGQUIT {
        let dump = if attach::answer_signal() { String::new() } else { dump::thread_dump(t) };
        t.blocking(|| Stream::Output.write(&dump));
        return Ok(());
    }
    threads::adopt(t, Some("Signal Dispatcher"), None, true)?;
    t.call_named("jdk/internal/misc/Signal", "dispatch", "(I)V", &[signal.into()]).map(drop)
}

/// Whether the process was started deaf to a signal that would end it, as under `nohup`.
fn stays_ignored(signal: c_int) -> bool {
    ENDING.contains(&signal) && action_of(signal).sa_sigaction == SIG_IGN
}

/// Returns the previous handler, or -1 if the signal cannot be handled.
fn install(signal: c_int, handler: sighandler_t) -> i64 {
    let own = note as *const () as sighandler_t;
    match signal {
        libc::SIGFPE | libc::SIGILL | libc::SIGSEGV | libc::SIGQUIT => -1,
        _ if ENDING.contains(&signal) && library().launch.switches.leaves_signals => -1,
        _ if stays_ignored(signal) => SIG_IGN as i64,
        // SAFETY: the handler is `note`, a disposition, or one that an earlier call returned.
        _ => match unsafe { libc::signal(signal, if handler == JAVA_HANDLER { own } else { handler }) } {
            previous if previous == own => JAVA_HANDLER as i64,
            previous => previous as i64,
        },
    }
}

pub fn register(natives: &mut Natives) {
    natives
        .class("jdk/internal/misc/Signal")
        .native("findSignal0", |_, name: String| {
            Ok(NAMES.split(' ').position(|known| known == name).map_or(-1, |index| index as i32 + 1))
        })
        .native("handle0", |_, (signal, handler): (i32, usize)| Ok(install(signal, handler)))
        .native("raise0", |t, signal: i32| {
            // SAFETY: `raise` has no preconditions.
            if stays_ignored(signal) || unsafe { libc::raise(signal) } != 0 {
                return throw!(t, "IllegalArgumentException", "Unhandled signal: {signal}");
            }
            Ok(())
        });
}
