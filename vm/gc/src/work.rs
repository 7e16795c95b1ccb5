//! Spreads a trace over the gang.
//!
//! Each worker keeps its tasks on a private stack, which costs no synchronisation, and publishes a part of it only when
//! another worker has run dry.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use cortado_api::Gang;
use cortado_heap::Slot;
use crossbeam_deque::{Injector, Steal};
use parking_lot::{Condvar, Mutex};

use crate::tables::prefetch_range;

/// How many steps a worker takes before it looks whether others need work.
pub const QUANTUM: usize = 512;
/// A trace that is shorter than this many steps is not worth waking helpers for.
const SOLO_STEPS: usize = 32 * 1024;
/// How long an idle worker looks for tasks before it sleeps.
const PATIENCE: Duration = Duration::from_micros(100);
/// Long arrays are traced in pieces of this many slots.
pub const CHUNK_SLOTS: usize = 128;

/// One word of work: an address whose meaning is the worker's, a piece of an array, or a number.
#[derive(Clone, Copy)]
pub struct Task(usize);

pub enum Work<'a> {
    Address(usize),
    Slots(&'a [Slot]),
    Numbered(usize),
}

impl Task {
    const COUNT_SHIFT: u32 = 40;
    const NUMBERED: usize = 1 << 63;

    #[inline]
    pub fn address(address: usize) -> Self {
        Self(address)
    }

    /// Tasks that cover `slots`, ordered so that a stack yields the first piece first.
    pub fn chunks(slots: &[Slot]) -> impl Iterator<Item = Self> {
        slots.chunks(CHUNK_SLOTS).rev().map(|chunk| Self(chunk.as_ptr() as usize | chunk.len() << Self::COUNT_SHIFT))
    }

    pub fn numbered(number: usize) -> Self {
        Self(number | Self::NUMBERED)
    }

    #[inline]
    pub fn work<'a>(self) -> Work<'a> {
        match self.0 >> Self::COUNT_SHIFT {
            0 => Work::Address(self.0),
            _ if self.0 >= Self::NUMBERED => Work::Numbered(self.0 - Self::NUMBERED),
            count => {
                let start = (self.0 % (1 << Self::COUNT_SHIFT)) as *const Slot;
                // SAFETY: `chunks` packed this slice, and its object stays in place until the trace ends.
                Work::Slots(unsafe { std::slice::from_raw_parts(start, count) })
            }
        }
    }
}

/// Asks for the piece of an array that a stack yields after `chunk`.
#[inline]
pub fn prefetch_next_chunk(chunk: &[Slot]) {
    let next = chunk.as_ptr_range().end as usize;
    prefetch_range(next..next + size_of_val(chunk));
}

pub trait Worker: Send {
    fn stack(&mut self) -> &mut Vec<Task>;

    /// Does tasks until the stack is empty or about `steps` have been taken. With `RACING`, other workers run too.
    fn work<const RACING: bool>(&mut self, steps: usize);
}

/// Does the tasks of the first worker, and all that follow from them.
pub fn drain<W: Worker>(gang: &Gang, workers: &mut [W]) {
    let [first, others @ ..] = workers else { return };
    first.work::<false>(SOLO_STEPS);
    // There is nothing to share in a long list.
    while first.stack().len() < 2 || others.is_empty() {
        if first.stack().is_empty() {
            return;
        }
        first.work::<false>(QUANTUM);
    }
    let exchange = Exchange { unfinished: AtomicUsize::new(1), ..Exchange::default() };
    let others = Mutex::new(others.iter_mut());
    let help = || {
        let Some(worker) = others.lock().next() else { return };
        exchange.serve(worker);
    };
    let own = || {
        exchange.finish_stack(first);
        exchange.serve(first);
    };
    gang.run(own, &help);
}

#[derive(Default)]
struct Exchange {
    packets: Injector<Vec<Task>>,
    /// Packets that are waiting, and stacks that are being worked on. The trace ends at zero.
    unfinished: AtomicUsize,
    idle: AtomicUsize,
    bed: Mutex<()>,
    changed: Condvar,
}

impl Exchange {
    fn serve(&self, worker: &mut impl Worker) {
        while let Some(packet) = self.next_packet() {
            worker.stack().extend(packet);
            self.finish_stack(worker);
        }
    }

    fn finish_stack(&self, worker: &mut impl Worker) {
        while !worker.stack().is_empty() {
            if worker.stack().len() > 1 && self.idle.load(SeqCst) > self.packets.len() {
                self.unfinished.fetch_add(1, SeqCst);
                self.packets.push(split(worker.stack()));
                let _bed = self.bed.lock();
                self.changed.notify_one();
            }
            worker.work::<true>(QUANTUM);
        }
        if self.unfinished.fetch_sub(1, SeqCst) == 1 {
            let _bed = self.bed.lock();
            self.changed.notify_all();
        }
    }

    fn next_packet(&self) -> Option<Vec<Task>> {
        self.idle.fetch_add(1, SeqCst);
        let since = Instant::now();
        while self.unfinished.load(SeqCst) > 0 {
            if let Steal::Success(packet) = self.packets.steal() {
                self.idle.fetch_sub(1, SeqCst);
                return Some(packet);
            }
            if since.elapsed() < PATIENCE {
                std::hint::spin_loop();
            } else {
                let nothing_to_do = |_: &mut ()| self.packets.is_empty() && self.unfinished.load(SeqCst) > 0;
                self.changed.wait_while(&mut self.bed.lock(), nothing_to_do);
            }
        }
        None
    }
}

/// Takes half of the tasks. Those low in a short stack stand for far more work than those above, so it is dealt out.
/// A long one is cut, which keeps neighbours in memory with one worker.
fn split(stack: &mut Vec<Task>) -> Vec<Task> {
    if stack.len() > 256 {
        return stack.drain(..stack.len() / 2).collect();
    }
    let mut taken = false;
    let every_other = |_: &mut Task| {
        taken = !taken;
        taken
    };
    stack.extract_if(.., every_other).collect()
}
