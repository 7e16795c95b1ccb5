//! Profiles and optimised code, on their way into and out of the start-up cache.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cortado_api::profile::{COUNTDOWN, Profile};
use cortado_api::{Activity, CachedCode, ClassId, CompileRequest, CompiledCode, Event, MethodRef, Topic, TrapReason};
use cortado_cache::{Identities, Need, Recorder, Refusal, StoredCode};

use crate::cache::Cache;
use crate::jit::view::View;
use crate::jit::{Installed, Jit, entry_place};
use crate::{Class, Method, Mutator, vm};

/// An earlier run's counts are scaled down to this, so that they neither overflow nor drown this run's.
const LARGEST_COUNT: u32 = 1 << 14;
/// The program does not wait for the optimiser, so its time is worth less than the same time spent on writing the cache.
const BACKGROUND_DISCOUNT: u32 = 5;

pub(super) struct Loaded;

impl Identities for Loaded {
    fn of_method(&self, method: MethodRef) -> (ClassId, u64) {
        // SAFETY: the compiler has it from the view, and no class is freed during a compilation.
        let method = unsafe { Method::from_ref(method) };
        let linker = method.linker.map_or(0, |linker| (1 + linker as u64) << 8 | u64::from(method.last_argument));
        (method.class().id, linker << 16 | u64::from(method.index))
    }

    fn is_boot(&self, class: ClassId) -> bool {
        Class::by_id(class).loader.is_boot()
    }
}

fn has_met(&(id, need): &(ClassId, Need)) -> bool {
    Class::loaded(id).is_some_and(|class| match need {
        Need::Loaded => true,
        Need::Linked => class.is_linked(),
        Need::Initialised => class.is_initialised(),
    })
}

fn explain(method: &'static Method, loop_entry: Option<u32>, what: impl FnOnce() -> String) {
    vm().diagnostics.explain(Topic::Cache, || format!("{}: {}", entry_place(method, loop_entry), what()));
}

impl Cache {
    pub(crate) fn store_profiles(&self, class: &Class) {
        for method in class.methods() {
            let Some(profile) = method.profile() else { continue };
            let mut cells = profile.scaled(method.bytecode(), LARGEST_COUNT);
            cells[COUNTDOWN] = 0;
            // In the next run, other constants will be unresolved.
            let traps: Vec<_> = method.traps().into_iter().filter(|trap| trap.1 != TrapReason::Unresolved).collect();
            self.with_class(class, |memory| {
                memory.method_or_new(method.index).set_profile(&cells, &traps);
                Some(())
            });
        }
    }

    pub(super) fn has_profile(&self, method: &Method) -> bool {
        self.with_class(method.class(), |memory| memory.method(method.index).map(drop)).is_some()
    }

    /// Fills a new profile with the counts of earlier runs.
    pub(super) fn restore_profile(&self, method: &Method, profile: Profile<'_>) {
        let earlier = self.with_class(method.class(), |memory| Some(memory.method(method.index)?.profile()));
        let Some((counts, traps)) = earlier.filter(|(counts, _)| counts.len() == profile.cells.len()) else { return };
        profile.cells.iter().zip(counts).for_each(|(cell, count)| cell.store(count, Relaxed));
        profile.purge(method.bytecode(), |class| class.0 != 0 && Class::loaded(class).is_none());
        traps.into_iter().for_each(|(bci, reason)| method.record_trap(bci, reason));
        vm().stats.cached_profiles.add(1);
    }

    /// Prepares code for the cache, while the compilation's constants are still in place.
    pub(super) fn pack(
        &self,
        recorder: &Recorder<'_>,
        request: CompileRequest,
        code: &CompiledCode,
        time: Duration,
    ) -> Result<StoredCode<'static>, Refusal> {
        let (stored, last_id) = (StoredCode::new(recorder, request, code, time)?, self.last_id());
        let is_lasting = stored.needs.iter().all(|need| need.0.0 <= last_id);
        if is_lasting { Ok(stored) } else { Err("it names a class that the cache has no room for".into()) }
    }

    /// Takes the place of what the cache had for that entry. Code that cannot be stored leaves the earlier version.
    pub(super) fn store_code(&self, code: &Installed, packed: Result<StoredCode<'static>, Refusal>) {
        let (method, loop_entry) = (code.method, code.request.loop_entry);
        match packed {
            Ok(stored) => {
                self.add_work(stored.compile_time / BACKGROUND_DISCOUNT);
                self.drop_code(code);
                self.with_class(method.class(), |memory| {
                    memory.method_or_new(method.index).code.push(stored);
                    Some(())
                });
            }
            Err(refusal) => explain(method, loop_entry, || format!("not stored: {refusal}")),
        }
    }

    /// Code that has proved wrong in this run would do so in the next.
    pub(super) fn drop_code(&self, Installed { method, request, .. }: &Installed) {
        let dropped = self.with_class(method.class(), |memory| {
            memory.method(method.index)?.code.extract_if(.., |code| code.loop_entry == request.loop_entry).last()
        });
        dropped.inspect(|dropped| self.add_work(dropped.compile_time / BACKGROUND_DISCOUNT));
    }
}

impl Jit {
    /// Installs an earlier run's code for a method, or for one of its loops, if that can be used by now.
    pub(super) fn restore(
        &self,
        t: &Mutator,
        method: &'static Method,
        activity: Activity,
        loop_entry: Option<u32>,
    ) -> bool {
        let tiers = method.tiers();
        let Some(cache) = self.cache().filter(|_| !tiers.lacks_stored_code.load(Relaxed)) else { return false };
        // A constant that is not resolved yet may never be, so attempts become rarer.
        let is_due = || (tiers.restore_attempts.fetch_add(1, Relaxed) + 1).is_power_of_two();
        let stored = cache.with_class(method.class(), |memory| {
            let versions = memory.method(method.index).map_or(&[][..], |method| &method.code);
            tiers.lacks_stored_code.store(versions.is_empty(), Relaxed);
            let code = versions.iter().find(|code| code.loop_entry == loop_entry)?;
            let is_better = loop_entry.is_some() || code.level > activity.installed;
            (is_better && code.needs.iter().all(has_met) && is_due()).then(|| code.clone())
        });
        let Some(stored) = stored else { return false };
        let request = CompileRequest { method: method.as_ref(), level: stored.level, loop_entry };
        let offer = CachedCode { request, bytes: stored.bytes(), compile_time: stored.compile_time };
        if !self.controller.lock().wants_cached(activity, offer) {
            return false;
        }

        let view = View::new(self, t.thread(), method);
        let installed = stored.restore(&Recorder::new(&view, &Loaded, request.method)).and_then(|code| {
            self.install(&view, method, request, code).map_err(|_| "an assumption no longer holds".into())
        });
        view.release_constants(installed.as_ref().map_or(&[], |code| &code.constants));
        match installed {
            Ok(code) => {
                explain(method, loop_entry, || format!("restored at {}", request.level.name()));
                vm().stats.cached_methods.add(1);
                tiers.restore_attempts.store(0, Relaxed);
                self.start_timer();
                self.report(Event::Compiled { request, bytecode_bytes: 0, time: Duration::ZERO });
                self.activate(code);
                true
            }
            Err(refusal) => {
                explain(method, loop_entry, || format!("not restored yet: {refusal}"));
                false
            }
        }
    }

    /// The cache, if code may go in and out of it. It knows each class only by its first version.
    pub(super) fn cache(&self) -> Option<&'static Cache> {
        vm().cache.as_ref().filter(|_| self.optimiser.is_some() && self.redefinitions.load(Relaxed) == 0)
    }
}
