//! The classes that the JDK generates for call sites, known by what they are made from.

use std::hash::Hash;
use std::time::Duration;

use cortado_cache::{Bytes, Fingerprint};

use crate::{ClassRef, vm};

/// All that the class of a lambda, or of a lambda form, is generated from.
#[derive(Clone, Copy)]
pub struct Recipe {
    /// The class with whose record it is kept.
    pub caller: ClassRef,
    fingerprint: Fingerprint,
}

impl Recipe {
    /// `None` without a cache, or if it has no room for one of the classes.
    pub fn new(caller: ClassRef, classes: &[ClassRef], the_rest: impl Hash) -> Option<Self> {
        let (last_id, ids) = (vm().cache.as_ref()?.last_id(), Vec::from_iter(classes.iter().map(|class| class.id)));
        let fingerprint = cortado_cache::fingerprint((&ids, the_rest));
        ids.iter().all(|id| id.0 <= last_id).then_some(Recipe { caller, fingerprint })
    }

    /// The class file that came of it before.
    pub fn recall(self) -> Option<Box<[u8]>> {
        let bytes = vm().cache.as_ref()?.with_class(self.caller, |memory| {
            memory.lambdas.iter().find(|known| known.0 == self.fingerprint).map(|(_, Bytes(bytes))| bytes[..].into())
        });
        bytes.inspect(|_| vm().stats.cached_lambdas.add(1))
    }

    pub fn remember(self, bytes: &[u8], took: Duration) {
        let Some(cache) = &vm().cache else { return };
        cache.add_work(took);
        cache.with_class(self.caller, |memory| {
            memory.lambdas.push((self.fingerprint, Bytes(bytes.to_vec().into())));
            Some(())
        });
    }
}
