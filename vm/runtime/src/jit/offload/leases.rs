//! What the offloader's kernels rely on. Like compiled code, a kernel keeps neither classes nor objects alive.

use cortado_api::{Assumption, ClassId, Lease, ObjectConstant, Root};
use hashbrown::HashMap;
use parking_lot::Mutex;

use crate::classes::hierarchy;
use crate::jit::{Jit, constant_cell};
use crate::{Mutator, Version};

pub(super) struct Terms {
    pub assumptions: Vec<Assumption>,
    pub constants: Vec<ObjectConstant>,
    /// Those that can be unloaded.
    pub versions: Vec<&'static Version>,
    /// The classes whose code may be part of the kernel. `None` once one of them has been redefined.
    pub code_owners: Option<Vec<ClassId>>,
}

/// The number of leases ever granted, and the terms of those that last.
#[derive(Default)]
pub(in crate::jit) struct Leases(Mutex<(u64, HashMap<Lease, Terms>)>);

impl Leases {
    pub(super) fn grant(&self, terms: Terms) -> Lease {
        let (granted, current) = &mut *self.0.lock();
        *granted += 1;
        current.insert(Lease(*granted), terms);
        Lease(*granted)
    }

    /// Whether the lease lasts and its assumptions hold. If so, local handles keep what it names alive.
    pub(super) fn renew(&self, t: &Mutator, lease: Lease) -> bool {
        let guard = self.0.lock();
        let Some(terms) = guard.1.get(&lease).filter(|terms| terms.code_owners.is_some()) else { return false };
        let constants = terms.constants.iter().filter_map(|&constant| constant_cell(constant).get(t));
        constants.chain(terms.versions.iter().map(|version| version.keeper())).for_each(|object| _ = t.handle(object));
        terms.assumptions.iter().all(|&assumption| hierarchy::freeze().holds(assumption))
    }

    /// Keeps the leases whose code owners are stale from being renewed. A kernel that is running keeps its constants.
    pub fn revoke(&self, is_stale: impl Fn(&[ClassId]) -> bool) {
        self.0.lock().1.values_mut().for_each(|terms| _ = terms.code_owners.take_if(|owners| is_stale(owners)));
    }

    pub fn visit_constants(&self, visit: &mut dyn FnMut(&mut Root)) {
        let guard = self.0.lock();
        guard.1.values().flat_map(|terms| &terms.constants).for_each(|&constant| constant_cell(constant).visit(visit));
    }
}

impl Jit {
    pub(super) fn end_lease(&self, lease: Lease) {
        let ended = self.leases.0.lock().1.remove(&lease);
        ended.into_iter().flat_map(|terms| terms.constants).for_each(|constant| self.release_constant(constant));
    }

    /// Ends the leases that name something dead.
    pub(in crate::jit) fn sweep_leases(&self) {
        let is_dead = |terms: &Terms| {
            terms.constants.iter().any(|&constant| constant_cell(constant).untracked().is_none())
                || terms.versions.iter().any(|version| version.is_unloaded())
        };
        let dead: Vec<_> = self.leases.0.lock().1.iter().filter(|entry| is_dead(entry.1)).map(|it| *it.0).collect();
        dead.into_iter().for_each(|lease| self.end_lease(lease));
    }
}
