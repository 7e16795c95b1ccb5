//! The loops at which baseline code calls the offloader.
//!
//! Each has a countdown of its own, which baseline code decrements at the header. It starts once a sample falls in the
//! loop, so cold loops cost nothing. Optimised code leaves an offloaded loop to baseline code.

use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};

use cortado_api::{Level, LoopSite, VmView};
use parking_lot::Mutex;

use super::host::{Subject, ThreadHost};
use crate::execution::{Frame, FrameKind, JavaFrame};
use crate::jit::view::View;
use crate::jit::{Installed, Jit};
use crate::{Method, Mutator, vm};

const NEVER: u32 = i32::MAX as u32;
/// The turns between offers while another thread has the loop.
const WHILE_BUSY: u32 = 256;
/// A sample counts for the loops of so many frames, as a loop's time may go to its callees.
const SAMPLED_FRAMES: usize = 4;
/// How often a frame passes up optimised code for an inner loop, to reach a header where it is awaited.
const PATIENCE: u32 = 1 << 16;

pub(in crate::jit) struct Loop {
    /// From the header to the last branch back.
    extent: RangeInclusive<u32>,
    /// Below 2 GB.
    countdown: &'static AtomicU32,
    was_sampled: AtomicBool,
    /// What is left of [`PATIENCE`]; zero unless the first call is awaited.
    patience: AtomicU32,
    is_offloaded: AtomicBool,
    site: Mutex<Box<dyn LoopSite>>,
}

impl Loop {
    pub fn countdown_address(&self) -> u32 {
        self.countdown.as_ptr() as u32
    }

    pub fn is_offloaded(&self) -> bool {
        self.is_offloaded.load(SeqCst)
    }
}

impl Drop for Loop {
    fn drop(&mut self) {
        vm().jit.data.release(self.countdown.as_ptr() as usize, size_of::<AtomicU32>());
    }
}

impl Method {
    fn offered_loops(&self) -> &[Loop] {
        self.tiers.get().and_then(|tiers| tiers.loops.get()).map_or(&[], |loops| loops)
    }

    pub(in crate::jit) fn offered_loop(&self, header: u32) -> Option<&Loop> {
        self.offered_loops().iter().find(|offered| *offered.extent.start() == header)
    }

    fn loops_around(&self, bci: u16) -> impl Iterator<Item = &Loop> {
        self.offered_loops().iter().filter(move |offered| offered.extent.contains(&bci.into()))
    }

    /// Whether a baseline frame at `bci` had better stay so, as it is on its way to a loop's first offer.
    pub(in crate::jit) fn awaits_offer(&self, bci: u16) -> bool {
        let wait = |offered: &Loop| offered.patience.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok();
        self.loops_around(bci).any(wait)
    }

    /// Where baseline code would offer the loop at `header`, if that is offloaded.
    pub(crate) fn offloaded_entry(&self, header: u32) -> Option<usize> {
        // At its very start a synchronized method may not have its lock yet, which only the interpreter sees to.
        self.offered_loop(header)
            .filter(|offered| offered.is_offloaded() && (header > 0 || !self.is_synchronized()))?;
        self.tiers().versions.lock().baseline?.entry_at(header)
    }
}

impl Jit {
    /// The method's loops that the offloader cares for, which it is asked for just once.
    pub(in crate::jit) fn loops_of(&self, view: &View, method: &'static Method) -> &'static [Loop] {
        let Some(offloader) = self.offloader.as_ref().filter(|_| !method.class().loader.is_jdk) else { return &[] };
        method.tiers().loops.get_or_init(|| {
            let sites = offloader.loops(&view.method(method.as_ref()));
            let mut ends = hashbrown::HashMap::new();
            for (bci, instruction) in
                cortado_classfile::instructions(&method.bytecode().bytes).filter(|_| !sites.is_empty())
            {
                instruction.for_each_target(|target| _ = ends.insert(target, bci));
            }
            let offer = |(header, site)| {
                // SAFETY: the arena has just handed out this memory, and takes it back only when the loop is dropped.
                let countdown = unsafe { AtomicU32::from_ptr(self.data.allocate(size_of::<AtomicU32>())? as *mut _) };
                countdown.store(if offloader.is_eager() { 1 } else { NEVER }, Relaxed);
                Some(Loop {
                    extent: header..=ends.get(&header).map_or(header, |&end| end.max(header)),
                    countdown,
                    was_sampled: offloader.is_eager().into(),
                    patience: if offloader.is_eager() { PATIENCE } else { 0 }.into(),
                    is_offloaded: false.into(),
                    site: Mutex::new(site),
                })
            };
            sites.into_iter().filter_map(offer).collect()
        })
    }

    /// A sample has fallen in this frame: starts the countdowns of the loops that it and its callers are in.
    pub(in crate::jit) fn sample_loops(&self, frame: Frame) {
        let frames = std::iter::successors(Some(frame), |frame| frame.caller().frame());
        for frame in frames.take(SAMPLED_FRAMES * usize::from(self.offloader.is_some())) {
            let FrameKind::Shared(_, position, _) = frame.kind else { continue };
            for offered in frame.method.loops_around(position.bci).filter(|it| !it.was_sampled.swap(true, Relaxed)) {
                offered.patience.store(PATIENCE, Relaxed);
                offered.countdown.store(1, Relaxed);
            }
        }
    }

    /// Baseline code has counted a loop down.
    pub fn offer_loop(&self, t: &mut Mutator, frame: Frame) {
        let FrameKind::Shared(shared, position, _) = frame.kind else { return };
        let (method, header) = (frame.method, position.bci.into());
        let Some(offered) = method.offered_loop(header) else { return };
        // No thread ever waits for this lock, so it may be held across a safepoint.
        let Some(mut site) = offered.site.try_lock() else {
            return offered.countdown.store(WHILE_BUSY, Relaxed);
        };
        offered.patience.store(0, Relaxed);
        let subject = Subject::Loop(JavaFrame { method, bci: header });
        let interest = ThreadHost::serve(self, t, shared, subject, |host| site.reached(host, method.as_ref(), header));
        let has_changed = offered.is_offloaded.swap(interest.is_offloaded, SeqCst) != interest.is_offloaded;
        drop(site);
        offered.countdown.store(interest.after.map_or(NEVER, |turns| turns.min(NEVER)), Relaxed);
        if has_changed {
            let is_affected = |code: &&Installed| code.request.level > Level::Baseline && code.contains(method);
            let affected: Vec<_> = self.code.all.lock().iter().copied().filter(is_affected).collect();
            affected.into_iter().for_each(|code| self.retire(code));
        }
    }
}
