//! Getting rid of code: when it has become wrong, and when nothing can reach it.

use std::sync::atomic::Ordering::Relaxed;

use cortado_api::{ClassId, Event, ObjectConstant, Root};
use hashbrown::HashSet;

use crate::classes::{Unloaded, hierarchy};
use crate::jit::{Installed, Jit, constant_cell};
use crate::threads::StoppedWorld;
use crate::{Method, vm};

impl Jit {
    /// Retires the code that has been condemned, and deoptimises its frames.
    pub fn invalidate_condemned(&self, world: &StoppedWorld, why: &str) {
        let is_condemned = |code: &Installed| code.condemned.load(Relaxed) && !code.is_invalid();
        world.each_frame(|frame| {
            if frame.code().is_some_and(is_condemned) {
                frame.deoptimise_on_return();
            }
        });
        for &code in self.code.all.lock().iter().filter(|code| is_condemned(code)) {
            code.explain_end("invalidated", || why.into());
            code.invalid.store(true, Relaxed);
            self.cache().filter(|_| !code.is_retired()).inspect(|cache| cache.drop_code(code));
            self.retire(code);
        }
    }

    /// Drops the code and the kernels that may have inlined a method of the `redefined` classes.
    pub fn after_redefinition(&self, world: &StoppedWorld, redefined: &[ClassId]) {
        let is_stale = |owners: &[ClassId]| owners.iter().any(|class| redefined.contains(class));
        self.redefinitions.fetch_add(u32::from(!redefined.is_empty()), Relaxed);
        self.leases.revoke(is_stale);
        self.code.all.lock().iter().filter(|code| is_stale(&code.inlines_from)).for_each(|code| code.condemn());
        self.invalidate_condemned(world, "a class was redefined");
    }

    /// Visits the constants of installed code.
    pub fn visit_code_constants(&self, visit: &mut dyn FnMut(&mut Root)) {
        self.leases.visit_constants(visit);
        let all = self.code.all.lock();
        all.iter().flat_map(|code| &code.constants).for_each(|&constant| constant_cell(constant).visit(visit));
        all.iter().filter(|code| code.keeper.untracked().is_some()).for_each(|code| code.keeper.visit(visit));
    }

    /// Visits the constants of compilations under way.
    pub fn visit_compiler_constants(&self, visit: &mut dyn FnMut(&mut Root)) {
        self.compiler_constants.lock().iter().for_each(|&constant| constant_cell(constant).visit(visit));
    }

    pub(super) fn release_constant(&self, constant: ObjectConstant) {
        self.data.release(constant.0 as usize, size_of::<Root>());
    }

    /// Frees the code that has no frames and is retired or names something dead, and forgets what is `unloaded`.
    pub fn after_full_collection(&self, world: &StoppedWorld, unloaded: &Unloaded) {
        self.sweep_leases();
        let mut running = HashSet::new();
        world.each_frame(|frame| running.extend(frame.code().map(|code| code.start)));
        let is_dead = |code: &Installed| {
            let has_dead_constant =
                code.constants.iter().any(|&constant| constant_cell(constant).untracked().is_none());
            code.is_retired() || has_dead_constant || code.versions.iter().any(|version| version.is_unloaded())
        };
        let has_frames = |code: &Installed| running.contains(&code.start) || code.keeper.untracked().is_some();
        let dead: Vec<_> = self.code.all.lock().extract_if(.., |code| is_dead(code) && !has_frames(code)).collect();
        for code in dead {
            self.retire(code);
            debug_assert!(!code.method.tiers().versions.lock().has(code), "the code of {} is in use", code.method);
            code.assumptions.iter().for_each(|&assumption| hierarchy::forget_dependant(assumption, code));
            code.constants.iter().for_each(|&constant| self.release_constant(constant));
            // SAFETY: no frame, method or class refers to the code any more.
            unsafe { self.code.free(code) };
        }
        if !unloaded.classes.is_empty() {
            purge_profiles(&unloaded.classes);
        }
        unloaded.methods.iter().for_each(|&method| _ = self.report(Event::Unloaded(method)));
        // SAFETY: the method of a plan or a refusal is in memory until this takes that out.
        let is_unloaded = |method| unsafe { Method::from_ref(method) }.version().is_unloaded();
        self.lacking_room.lock().retain(|request| !is_unloaded(request.method));
        let usage = self.code_usage();
        if usage.used < usage.maximum / 8 * 7 {
            std::mem::take(&mut *self.lacking_room.lock()).into_iter().for_each(|request| self.allow_again(request));
        }
        self.queue.forget(is_unloaded);
    }
}

fn purge_profiles(unloaded: &[ClassId]) {
    let ids: HashSet<_> = unloaded.iter().collect();
    vm().classes.each_method(|method| {
        method.profile().inspect(|profile| profile.purge(method.bytecode(), |id| ids.contains(&id)));
    });
}
