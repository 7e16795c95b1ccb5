//! A permit that one thread waits for.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::time::{Duration, Instant};

const EMPTY: u32 = 0;
const PERMIT: u32 = 1;
const ASLEEP: u32 = 2;

/// Longer than the kernel takes to wake a thread, so that two threads that take turns can stop sleeping altogether.
const SPIN: Duration = Duration::from_micros(50);
/// After each spin in vain, twice as many waits go straight to sleep, up to this many.
const MOST_SKIPPED: u32 = 256;

/// With one processor, whatever a thread spins for cannot happen meanwhile.
pub(super) fn spinning_helps() -> bool {
    cortado_api::processors() > 1
}

#[derive(Default)]
pub struct Parker {
    state: AtomicU32,
    /// How many waits are still to skip the spin, and how many did after the last one. Only the owner uses them.
    to_skip: AtomicU32,
    skipped: AtomicU32,
}

impl Parker {
    /// Takes the permit, waiting for it until `deadline`. Call it inside [`Mutator::blocking`](crate::Mutator).
    pub fn park(&self, deadline: Option<Instant>) {
        self.spin(deadline);
        _ = self.state.compare_exchange(EMPTY, ASLEEP, Relaxed, Relaxed);
        while self.state.load(Relaxed) == ASLEEP {
            match deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
                Some(Duration::ZERO) => break,
                timeout => self.futex(libc::FUTEX_WAIT, ASLEEP, timeout),
            }
        }
        self.state.swap(EMPTY, SeqCst);
    }

    /// Watches for the permit for a moment, if that has paid lately.
    fn spin(&self, deadline: Option<Instant>) {
        const LOOKS_PER_CLOCK_READING: usize = 32;
        if let Some(fewer) = self.to_skip.load(Relaxed).checked_sub(1) {
            return self.to_skip.store(fewer, Relaxed);
        }
        let skipped = self.skipped.load(Relaxed);
        // A thread that has hardly ever waited is not taking turns with another.
        if skipped > 0 && spinning_helps() {
            let end = deadline.into_iter().fold(Instant::now() + SPIN, Instant::min);
            while Instant::now() < end {
                for _ in 0..LOOKS_PER_CLOCK_READING {
                    if self.state.load(Relaxed) == PERMIT {
                        return self.skipped.store((skipped / 2).max(1), Relaxed);
                    }
                    std::hint::spin_loop();
                }
            }
        }
        let skipped = (2 * skipped).clamp(2, MOST_SKIPPED);
        self.skipped.store(skipped, Relaxed);
        self.to_skip.store(skipped, Relaxed);
    }

    /// Takes the permit if it is there.
    pub fn try_park(&self) -> bool {
        self.state.compare_exchange(PERMIT, EMPTY, Acquire, Relaxed).is_ok()
    }

    pub fn unpark(&self) {
        if self.state.swap(PERMIT, SeqCst) == ASLEEP {
            self.futex(libc::FUTEX_WAKE, 1, None);
        }
    }

    fn futex(&self, operation: i32, value: u32, timeout: Option<Duration>) {
        let timeout = timeout.map(|timeout| libc::timespec {
            tv_sec: timeout.as_secs().try_into().unwrap_or(i64::MAX),
            tv_nsec: timeout.subsec_nanos().into(),
        });
        let (operation, timeout) = (operation | libc::FUTEX_PRIVATE_FLAG, timeout.as_ref());
        // SAFETY: the word and the timeout, which may be null, outlive the call.
        unsafe { libc::syscall(libc::SYS_futex, self.state.as_ptr(), operation, value, timeout) };
    }
}
