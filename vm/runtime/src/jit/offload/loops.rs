//! The loops at which baseline code calls the offloader.
//!
//! Each has a countdown of its own, which baseline code decrements at the header. It starts once a sample falls in the
//! loop, so cold loops cost nothing. Optimised code has a [`Gate`], by which it leaves long runs to baseline code.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Instant;

use cortado_api::{CLOSED_GATE, FIRST_GATE, Gate, Interest, Level, LoopSite, VmView};
use parking_lot::Mutex;

use super::host::{Subject, ThreadHost};
use crate::execution::{Frame, FrameKind, JavaFrame};
use crate::jit::view::View;
use crate::jit::{Installed, Jit};
use crate::{Method, Mutator, vm};

const NEVER: u32 = i32::MAX as u32;
/// A gate that lets out every run with turns to share.
const OPEN_GATE: u32 = 2;
/// The turns between offers while another thread has the loop.
const WHILE_BUSY: u32 = 256;
/// A sample counts for the loops of so many frames, as a loop's time may go to its callees.
const SAMPLED_FRAMES: usize = 4;

/// The words that compiled code reads, below 2 GB.
struct Signals {
    countdown: &'static AtomicU32,
    gate: &'static AtomicU32,
}

impl Signals {
    fn new(jit: &Jit) -> Option<Self> {
        // SAFETY: the arena has just handed out this memory, and takes it back only when the signals are dropped.
        let [countdown, gate] = unsafe { &*(jit.data.allocate(size_of::<[AtomicU32; 2]>())? as *const [AtomicU32; 2]) };
        Some(Self { countdown, gate })
    }

    fn set(&self, countdown: u32, gate: u32) {
        self.countdown.store(countdown.min(NEVER), Relaxed);
        self.gate.store(gate.min(CLOSED_GATE), Relaxed);
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        vm().jit.data.release(self.countdown.as_ptr() as usize, size_of::<[AtomicU32; 2]>());
    }
}

/// The loops that want no offer for now, each with the end of its rest.
#[derive(Default)]
pub(in crate::jit) struct Resting(Mutex<Vec<(Instant, Arc<Signals>)>>);

pub(in crate::jit) struct Loop {
    /// From the header to the last branch back.
    extent: RangeInclusive<u32>,
    signals: Arc<Signals>,
    was_sampled: AtomicBool,
    /// Frames stay in baseline code until the next offer.
    is_watched: AtomicBool,
    has_moved: AtomicBool,
    is_given_up: AtomicBool,
    site: Mutex<Box<dyn LoopSite>>,
}

impl Loop {
    pub fn countdown_address(&self) -> u32 {
        self.signals.countdown.as_ptr() as u32
    }

    pub fn has_moved(&self) -> bool {
        self.has_moved.load(SeqCst)
    }

    pub fn gate(&self) -> Option<Gate> {
        let (gate, has_moved) = (self.signals.gate, self.has_moved());
        let is_needed = has_moved || gate.load(Relaxed) < FIRST_GATE;
        (!self.is_given_up.load(Relaxed)).then_some(Gate { address: gate.as_ptr() as u32, is_needed, has_moved })
    }

    /// Has the next visit of the header make an offer, unless none is wanted.
    fn offer_soon(&self) -> bool {
        let is_open = self.signals.gate.load(Relaxed) != CLOSED_GATE;
        if is_open && !self.is_watched.swap(true, Relaxed) {
            self.signals.countdown.store(1, Relaxed);
        }
        is_open
    }
}

impl Method {
    fn offered_loops(&self) -> &[Loop] {
        self.existing_tiers().and_then(|tiers| tiers.loops.get()).map_or(&[], |loops| loops)
    }

    pub(in crate::jit) fn offered_loop(&self, header: u32) -> Option<&Loop> {
        self.offered_loops().iter().find(|offered| *offered.extent.start() == header)
    }

    /// Whether a baseline frame at this header had better stay so, as an offer is near.
    pub(in crate::jit) fn awaits_offer(&self, header: u16) -> bool {
        self.offered_loop(header.into()).is_some_and(|offered| offered.is_watched.load(Relaxed))
    }

    /// Optimised code has been left at `header`. If a gate may be why, gives where baseline code offers the loop.
    pub(crate) fn offloaded_entry(&self, header: u32) -> Option<usize> {
        let offered = self.offered_loop(header).filter(|offered| offered.offer_soon())?;
        offered.signals.countdown.store(1, Relaxed);
        // At its very start a synchronized method may not have its lock yet, which only the interpreter sees to.
        self.tiers().versions.lock().baseline.filter(|_| header > 0 || !self.is_synchronized())?.entry_at(header)
    }
}

impl Jit {
    /// The method's loops that the offloader cares for, which it is asked for just once.
    pub(in crate::jit) fn loops_of(&self, view: &View, method: &'static Method) -> &'static [Loop] {
        let Some(offloader) = self.offloader.as_ref().filter(|_| !super::is_of_jdk(method.class())) else { return &[] };
        method.tiers().loops.get_or_init(|| {
            let (sites, is_eager) = (offloader.loops(&view.method(method.as_ref())), offloader.is_eager());
            let mut ends = hashbrown::HashMap::new();
            for (bci, instruction) in
                cortado_classfile::instructions(&method.bytecode().bytes).take_while(|_| !sites.is_empty())
            {
                instruction.for_each_target(|target| _ = ends.insert(target, bci));
            }
            let offer = |(header, site)| {
                let signals = Arc::new(Signals::new(self)?);
                if is_eager {
                    signals.set(1, OPEN_GATE)
                } else {
                    signals.set(NEVER, FIRST_GATE)
                }
                Some(Loop {
                    extent: header..=ends.get(&header).map_or(header, |&end| end.max(header)),
                    signals,
                    was_sampled: is_eager.into(),
                    is_watched: is_eager.into(),
                    has_moved: false.into(),
                    is_given_up: false.into(),
                    site: Mutex::new(site),
                })
            };
            sites.into_iter().filter_map(offer).collect()
        })
    }

    /// A sample has fallen in this frame: asks for offers of the loops that it and its callers are in.
    pub(in crate::jit) fn sample_loops(&self, frame: Frame) {
        // An eager offloader hears of every loop anyway, and never lets one rest.
        if self.offloader.as_ref().is_none_or(|offloader| offloader.is_eager()) {
            return;
        }
        self.resting.0.lock().extract_if(.., |(end, _)| *end <= Instant::now()).for_each(|it| it.1.set(1, OPEN_GATE));
        for frame in std::iter::successors(Some(frame), |frame| frame.caller().frame()).take(SAMPLED_FRAMES) {
            // Optimised code may arrive before the first sample does, and is then asked just once.
            let is_news =
                |offered: &&Loop| matches!(frame.kind, FrameKind::Shared(..)) || !offered.was_sampled.load(Relaxed);
            let loops_around =
                |at: JavaFrame| at.method.offered_loops().iter().filter(move |it| it.extent.contains(&at.bci));
            for offered in frame.activations().flat_map(loops_around).filter(is_news) {
                // The frame may be in optimised code for an inner loop by the time that it comes to this header.
                if offered.offer_soon() && !offered.was_sampled.swap(true, Relaxed) {
                    offered.signals.gate.store(OPEN_GATE, Relaxed);
                }
            }
        }
    }

    /// Baseline code has counted a loop down.
    pub fn offer_loop(&self, t: &mut Mutator, frame: Frame) {
        let FrameKind::Shared(shared, position, _) = frame.kind else { return };
        let (method, header) = (frame.method, position.bci.into());
        let Some(offered) = method.offered_loop(header) else { return };
        offered.is_watched.store(false, Relaxed);
        // No thread ever waits for this lock, so it may be held across a safepoint.
        let Some(mut site) = offered.site.try_lock() else {
            return offered.signals.countdown.store(WHILE_BUSY, Relaxed);
        };
        if offered.is_given_up.load(Relaxed) {
            return offered.signals.set(NEVER, CLOSED_GATE);
        }
        let subject = Subject::Loop(JavaFrame { method, bci: header });
        let interest = ThreadHost::serve(self, t, shared, subject, |host| site.reached(host, method.as_ref()));
        offered.was_sampled.store(true, Relaxed);
        offered.is_watched.store(matches!(interest, Interest::Watch { .. }), Relaxed);
        match interest {
            Interest::Watch { after } => offered.signals.set(after, OPEN_GATE),
            Interest::Offer { after, gate, .. } => offered.signals.set(after, gate),
            Interest::Rest(time) => self.resting.0.lock().push((Instant::now() + time, Arc::clone(&offered.signals))),
            Interest::Never => offered.is_given_up.store(true, Relaxed),
        }
        if matches!(interest, Interest::Rest(_) | Interest::Never) {
            offered.signals.set(NEVER, CLOSED_GATE);
        }
        // The code so far may have no gate.
        if matches!(interest, Interest::Offer { has_moved: true, .. }) && !offered.has_moved.swap(true, SeqCst) {
            let is_affected = |code: &&Installed| code.request.level > Level::Baseline && code.contains(method);
            let affected: Vec<_> = self.code.all.lock().iter().copied().filter(is_affected).collect();
            for code in affected {
                self.cache().inspect(|cache| cache.drop_code(code));
                self.retire(code);
            }
        }
    }
}
