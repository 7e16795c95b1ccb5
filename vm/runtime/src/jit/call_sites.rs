//! Call sites whose targets compiled code takes for constants.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, fence};

use crate::classes::hierarchy;
use crate::{Handle, Mutator, Obj, vm};

/// A site that has cost so many rounds of code is left variable.
const MAX_CHANGES: u8 = 4;

/// How often each site has invalidated code, by its identity hash. Sites that collide only give up sooner.
static CHANGES: [AtomicU8; 4096] = [const { AtomicU8::new(0) }; 4096];

fn changes(t: &Mutator, site: Obj<'_>) -> &'static AtomicU8 {
    &CHANGES[site.identity_hash(t) as usize % CHANGES.len()]
}

pub(super) fn is_steady(t: &Mutator, site: Obj<'_>) -> bool {
    changes(t, site).load(Relaxed) < MAX_CHANGES
}

/// Stores the target, at `offset` in the site, and deoptimises the code that relied on the old one.
pub fn set_target(t: &mut Mutator, site: Handle, offset: usize, target: Handle) {
    let frozen = hierarchy::freeze();
    site.obj(t).set_object(offset, Some(target.obj(t)));
    fence(SeqCst);
    let is_relied_on = frozen.condemn_dependants(t, site.obj(t));
    drop(frozen);
    if is_relied_on {
        _ = changes(t, site.obj(t)).try_update(Relaxed, Relaxed, |count| count.checked_add(1));
        t.stop_the_world(|_, world| vm().jit.invalidate_condemned(world, "a call site has a new target"));
    }
}
