//! Which code each method has, and moving methods and frames between engines.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use cortado_api::profile::{COUNTDOWN, Profile, ProfileLayout};
use cortado_api::{Activity, CompileRequest, Counts, Event, Level, TrapReason};
use cortado_classfile::op;
use hashbrown::HashSet;
use parking_lot::Mutex;

use crate::classes::pool::Resolved;
use crate::execution::{Frame, FrameKind, JavaFrame, Transfer, entry};
use crate::jit::code::Unresolved;
use crate::jit::compilation::note_bailout;
use crate::jit::offload::Loop;
use crate::jit::view::View;
use crate::jit::{Installed, Jit, place};
use crate::{Method, Mutator, Thread, vm};

/// How often baseline code looks whether its loop has optimised code, once one of the method's loops has.
/// Prime, so that it does not keep landing on the same one of several nested loops.
const LOOP_ENTRY_INTERVAL: u32 = 61;

/// After asking so many times, the interpreter's thread compiles baseline code itself.
const BASELINE_PATIENCE: u32 = 20;

/// A method's compiled life.
#[derive(Default)]
pub(crate) struct Tiers {
    pub(super) versions: Mutex<Versions>,
    profile: OnceLock<Option<ProfileMemory>>,
    /// The calls and loop turns that the interpreter had counted when it last asked for baseline code.
    interpreted_steps: AtomicU64,
    /// Those that baseline code will have counted when its countdown ends.
    steps_when_due: AtomicU64,
    traps: Mutex<HashSet<(u32, TrapReason)>>,
    /// Set while a thread compiles baseline code, and from then on if that fails.
    baseline_claimed: AtomicBool,
    /// How often the interpreter has found that the baseline code which it handed to a compiler thread is not there yet.
    baseline_waits: AtomicU32,
    /// Spares most methods the cache's lock.
    pub(super) lacks_stored_code: AtomicBool,
    /// How often cached code was ready to be tried since some was last installed.
    pub(super) restore_attempts: AtomicU32,
    pub(super) loops: OnceLock<Box<[Loop]>>,
    /// The offloader is offered each call.
    pub(super) is_watched: AtomicBool,
    pub(super) sequential_calls: AtomicU32,
}

#[derive(Default)]
pub(super) struct Versions {
    pub baseline: Option<&'static Installed>,
    pub optimised: Option<&'static Installed>,
    pub loops: Vec<&'static Installed>,
    pub deoptimisations: u32,
}

impl Versions {
    fn best(&self) -> Option<&'static Installed> {
        self.optimised.or(self.baseline)
    }

    pub fn has(&self, code: &Installed) -> bool {
        self.baseline.iter().chain(&self.optimised).chain(&self.loops).any(|other| std::ptr::eq(*other, code))
    }

    pub fn level(&self) -> Level {
        self.best().map_or(Level::Interpreter, |code| code.request.level)
    }
}

struct ProfileMemory {
    layout: ProfileLayout,
    cells: &'static [AtomicU32],
}

impl Drop for ProfileMemory {
    fn drop(&mut self) {
        vm().jit.data.release(self.cells.as_ptr() as usize, size_of_val(self.cells));
    }
}

impl Method {
    pub(super) fn tiers(&self) -> &Tiers {
        self.body().tiers.get_or_init(Box::default)
    }

    pub(super) fn profile(&self) -> Option<Profile<'_>> {
        let memory = self.existing_tiers()?.profile.get()?.as_ref()?;
        Some(Profile { layout: &memory.layout, cells: memory.cells })
    }

    pub(crate) fn record_trap(&self, bci: u32, reason: TrapReason) {
        self.tiers().traps.lock().insert((bci, reason));
    }

    pub(super) fn traps(&self) -> Vec<(u32, TrapReason)> {
        self.tiers().traps.lock().iter().copied().collect()
    }

    pub(crate) fn has_trapped(&self, bci: u32, reason: TrapReason) -> bool {
        self.existing_tiers().is_some_and(|tiers| tiers.traps.lock().contains(&(bci, reason)))
    }

    fn set_countdown(&self, count: u32) {
        let Some(profile) = self.profile() else { return };
        self.tiers().steps_when_due.store(self.baseline_steps(profile) + u64::from(count), Relaxed);
        profile.cells[COUNTDOWN].store(count, Relaxed);
    }

    fn baseline_steps(&self, profile: Profile<'_>) -> u64 {
        let left = profile.cells[COUNTDOWN].load(Relaxed).cast_signed();
        self.tiers().steps_when_due.load(Relaxed).saturating_sub_signed(left.into())
    }

    /// What to tell the controller of a frame of this method that is running at `level`.
    pub(super) fn activity(&self, level: Level, loop_header: Option<u32>) -> Activity {
        let (calls, steps) = match self.profile().filter(|_| level > Level::Interpreter) {
            Some(profile) => (profile.entries(), self.baseline_steps(profile)),
            None => (self.body().interpreted_calls.load(Relaxed), self.tiers().interpreted_steps.load(Relaxed)),
        };
        Activity {
            method: self.as_ref(),
            bytecode_bytes: self.bytecode().bytes.len(),
            level,
            installed: self.tiers().versions.lock().level(),
            loop_header,
            counts: Counts { calls: calls.into(), loop_turns: steps.saturating_sub(calls.into()) },
        }
    }
}

impl Jit {
    /// The baseline code of a hot method, compiled now if there is none and the controller agrees.
    pub fn baseline_of(&self, t: &Mutator, method: &'static Method) -> Option<&'static Installed> {
        let existing = method.tiers().versions.lock().baseline;
        let compile = || {
            method.tiers().interpreted_steps.fetch_add(u64::from(method.body().heat.load(Relaxed)) + 1, Relaxed);
            let activity = method.activity(Level::Interpreter, None);
            if self.restore(t, method, activity, None) {
                return None;
            }
            let was_hot = || self.cache().is_some_and(|cache| cache.has_profile(method));
            let is_wanted = method.profile().is_some() || was_hot() || self.controller.lock().wants_baseline(activity);
            (is_wanted && !self.compiles_in_background(method)).then(|| self.first_baseline(t.thread(), method))?
        };
        existing.or_else(compile).or_else(|| {
            method.body().heat.store(0, Relaxed);
            None
        })
    }

    /// Whether a compiler thread has the job of giving the method baseline code, or takes it now.
    fn compiles_in_background(&self, method: &Method) -> bool {
        let waits = &method.tiers().baseline_waits;
        // An eager offloader is to have a loop from its first run, and only baseline code offers it.
        let must_wait = || self.policy.foreground || self.offloader.as_ref().is_some_and(|it| it.is_eager());
        let may_offer = || !must_wait() && !vm().cache.as_ref().is_some_and(|it| it.forerunner.is_busy());
        let is_taken = match waits.load(Relaxed) {
            0 => may_offer() && self.queue.offer(method.as_ref()),
            waits => waits < BASELINE_PATIENCE,
        };
        waits.fetch_add(is_taken.into(), Relaxed);
        is_taken
    }

    pub(super) fn first_baseline(
        &self,
        thread: &'static Thread,
        method: &'static Method,
    ) -> Option<&'static Installed> {
        let existing = method.tiers().versions.lock().baseline;
        existing.or_else(|| self.compile_baseline(thread, method))
    }

    fn compile_baseline(&self, thread: &'static Thread, method: &'static Method) -> Option<&'static Installed> {
        let tiers = method.tiers();
        if tiers.baseline_claimed.swap(true, Relaxed) {
            return None;
        }
        // An earlier run's profile names classes, which must not be unloaded meanwhile.
        if View::new(self, thread, method).running(|_| self.profile_of(method)).is_none() {
            note_bailout(|| format!("{} at baseline", place(JavaFrame { method, bci: 0 })), "the profiles are full");
            return None;
        }
        self.start_timer();
        let code =
            self.compile(thread, CompileRequest { method: method.as_ref(), level: Level::Baseline, loop_entry: None })?;
        tiers.baseline_claimed.store(false, Relaxed);
        Some(code)
    }

    /// Lets a compilation that has failed be asked for once more.
    pub(super) fn allow_again(&self, request: CompileRequest) {
        if request.level > Level::Baseline {
            self.report(Event::Invalidated(request));
        } else {
            // SAFETY: the caller has dropped the requests of unloaded methods.
            unsafe { Method::from_ref(request.method) }.tiers().baseline_claimed.store(false, Relaxed);
        }
    }

    /// The method's profile, made now if it has none. `None` if there is no room.
    pub(super) fn profile_of<'m>(&self, method: &'m Method) -> Option<Profile<'m>> {
        method.tiers().profile.get_or_init(|| self.new_profile(method));
        method.profile()
    }

    fn new_profile(&self, method: &Method) -> Option<ProfileMemory> {
        let layout = ProfileLayout::of(method.bytecode());
        let address = self.data.allocate(layout.cells() * size_of::<u32>())?;
        // SAFETY: the arena has just handed out this memory, and takes it back only when the profile is dropped.
        let cells: &[AtomicU32] = unsafe { std::slice::from_raw_parts(address as *const _, layout.cells()) };
        cells.iter().for_each(|cell| cell.store(0, Relaxed));
        self.cache().inspect(|cache| cache.restore_profile(method, Profile { layout: &layout, cells }));
        cells[COUNTDOWN].store(self.report_interval(), Relaxed);
        method.tiers().steps_when_due.store(self.report_interval().into(), Relaxed);
        Some(ProfileMemory { layout, cells })
    }

    fn report_interval(&self) -> u32 {
        self.policy.report_interval.unwrap_or(i32::MAX as u32)
    }

    /// Baseline code is handing the instruction at `bci` to the interpreter. Once that has happened often enough for a
    /// constant that has been resolved since, the method is compiled again.
    pub fn left_baseline(&self, t: &Mutator, code: &'static Installed, bci: u32) {
        const BYTES_PER_EXIT: usize = 32;
        let (method, bytes) = (code.method, &code.method.bytecode().bytes);
        let (constant, entry) = match bytes[bci as usize] {
            op::INVOKEDYNAMIC => (Unresolved::CallSite { bci }, &method.call_site(bci).entry),
            opcode => {
                let index = match opcode {
                    op::LDC => bytes[bci as usize + 1].into(),
                    op::LDC_W | op::LDC2_W | op::GETSTATIC..=op::NEW | op::ANEWARRAY => method.pool_index_at(bci),
                    op::CHECKCAST | op::INSTANCEOF | op::MULTIANEWARRAY => method.pool_index_at(bci),
                    _ => return,
                };
                (Unresolved::Entry(index), method.version().resolved(index))
            }
        };
        let is_resolved = entry.get().is_some_and(|resolved| !matches!(resolved, Resolved::Failed(_)));
        let is_stale = is_resolved && code.unresolved.contains(&constant) && !code.is_retired();
        if is_stale && code.exits.fetch_add(1, Relaxed) as usize >= 2 + bytes.len() / BYTES_PER_EXIT {
            self.compile_baseline(t.thread(), method);
        }
    }

    /// Baseline code has counted down, at a loop header or on entry. Returns a jump into optimised code, if any.
    pub fn counted(&self, t: &mut Mutator, frame: Frame, at_loop: bool) -> Option<Transfer> {
        let FrameKind::Shared(shared, position, Some(_)) = frame.kind else { return None };
        let (method, header) = (frame.method, (at_loop && position.depth == 0).then_some(position.bci.into()));
        let loop_code = || {
            let versions = method.tiers().versions.lock();
            method.set_countdown(if versions.loops.is_empty() { self.report_interval() } else { LOOP_ENTRY_INTERVAL });
            versions.loops.iter().copied().find(|code| code.request.loop_entry == header)
        };
        let optimised = loop_code().or_else(|| {
            self.policy.report_interval?;
            let activity = method.activity(Level::Baseline, header);
            let restore = |loop_entry| self.restore(t, method, activity, loop_entry);
            if !(restore(None) | (header.is_some() && restore(header))) {
                self.report_and_wait(t, Event::Counted(activity));
            }
            loop_code()
        })?;
        if method.awaits_offer(position.bci) {
            return None;
        }
        let locals = (0..method.bytecode().max_locals.into()).map(|index| shared.get(index));
        let lock = method.is_synchronized().then(|| crate::Obj::to_bits(shared.lock(t)));
        let buffer = &mut t.local().staging;
        buffer.clear();
        buffer.extend(locals.chain([lock.unwrap_or(0)]));
        Some(Transfer { buffer: buffer.as_ptr() as usize, ..shared.transfer_to(method, optimised.start) })
    }

    /// Sends new calls, or the frames that reach its loop, to `code`.
    pub(super) fn activate(&self, code: &'static Installed) {
        let (method, request) = (code.method, code.request);
        let mut versions = method.tiers().versions.lock();
        // Another thread may have retired it since it was installed. It would then be freed with the method still using it.
        if code.is_retired() {
            drop(versions);
            return self.report_end(code);
        }
        let replaced = match request {
            CompileRequest { level: Level::Baseline, .. } => versions.baseline.replace(code),
            CompileRequest { loop_entry: None, .. } => versions.optimised.replace(code),
            _ => {
                method.set_countdown(1);
                let earlier =
                    versions.loops.extract_if(.., |other| other.request.loop_entry == request.loop_entry).last();
                versions.loops.push(code);
                earlier
            }
        };
        replaced.inspect(|replaced| replaced.retired.store(true, Relaxed));
        method.set_entry(versions.best().map_or(entry::interpreted(), |best| best.start));
        let overtaken: Vec<_> =
            versions.loops.iter().copied().filter(|other| other.request.level < request.level).collect();
        drop(versions);
        overtaken.into_iter().for_each(|code| self.retire(code));
    }

    /// Stops anything from entering `code`. Its frames run on.
    pub(super) fn retire(&self, code: &'static Installed) {
        let mut guard = code.method.tiers().versions.lock();
        if code.retired.swap(true, Relaxed) {
            return;
        }
        let (versions, is_this) = (&mut *guard, |other: &mut &Installed| std::ptr::eq(*other, code));
        versions.baseline.take_if(is_this);
        versions.optimised.take_if(is_this);
        versions.loops.retain_mut(|other| !is_this(other));
        code.method.set_entry(versions.best().map_or(entry::interpreted(), |best| best.start));
        drop(guard);
        self.report_end(code);
    }

    fn report_end(&self, code: &Installed) {
        if code.request.level > Level::Baseline && !code.method.version().is_unloaded() {
            self.report(Event::Invalidated(code.request));
        }
    }

    /// Retires code whose speculation has failed.
    pub fn retire_after_trap(&self, code: &'static Installed, at: JavaFrame, reason: TrapReason) {
        if !code.is_retired() {
            code.explain_end("deoptimised", || format!("{reason:?} at {}", place(at)));
            code.method.tiers().versions.lock().deoptimisations += 1;
            self.cache().inspect(|cache| cache.drop_code(code));
            self.retire(code);
        }
    }
}
