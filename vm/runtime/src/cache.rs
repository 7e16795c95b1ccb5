//! This run's part in the start-up cache: opening it, giving classes their ids, and writing it back.

use std::hash::Hash;
use std::io::ErrorKind;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use cortado_api::{ClassId, Diagnostics, Topic};
use cortado_cache::{Bytes, ClassMemory, Fingerprint, Folder, Key, Memory, Verification};
use cortado_classfile::{ClassFile, Hierarchy, VerifyError};
use parking_lot::Mutex;

use crate::{Class, ClassRef, Mutator, vm};

/// The file is written again once the work that it would save is this share of the run.
const WORTH_WRITING: f64 = 0.02;

/// Which file holds what is known of the program.
pub struct CachePlace {
    pub folder: Folder,
    pub key: Key,
}

pub(crate) struct Cache {
    place: CachePlace,
    memory: Mutex<Memory>,
    start: Instant,
    /// The time spent on what the file lacks, in nanoseconds.
    new_work: AtomicU64,
}

impl Cache {
    pub fn open(place: CachePlace, diagnostics: &Diagnostics) -> Self {
        let contents = place.folder.read(place.key);
        diagnostics.explain(Topic::Cache, || {
            let file = place.folder.file(place.key);
            match &contents {
                Ok(contents) => format!("read {} bytes from {}", contents.len(), file.display()),
                Err(error) if error.kind() == ErrorKind::NotFound => format!("there is no {} yet", file.display()),
                Err(error) => format!("cannot use {}: {error}", file.display()),
            }
        });
        let memory = Mutex::new(Memory::new(contents.unwrap_or_default()));
        Cache { place, memory, start: Instant::now(), new_work: AtomicU64::new(0) }
    }

    /// The id that a class with these bytes and surroundings has in every run, unless the table is full.
    pub fn claim_id(&self, bytes: &[u8], surroundings: impl Hash) -> Option<ClassId> {
        let fingerprint = cortado_cache::fingerprint(bytes, surroundings);
        self.memory.lock().claim(fingerprint)
    }

    pub fn last_id(&self) -> u32 {
        self.memory.lock().last_id()
    }

    /// `body` must not reach a safepoint.
    pub fn with_class<R>(&self, class: &Class, body: impl FnOnce(&mut ClassMemory<'static>) -> Option<R>) -> Option<R> {
        body(self.memory.lock().class(class.id)?)
    }

    pub fn add_work(&self, time: Duration) {
        self.new_work.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    /// Verifies a class, unless an earlier run has and the other classes still are what they were then.
    pub fn verify<H: Hierarchy>(
        &self,
        class: &Class,
        file: &ClassFile,
        hierarchy: &mut H,
    ) -> Result<(), VerifyError<H::Error>> {
        if let Some(earlier) = self.with_class(class, |memory| memory.verification.clone())
            && earlier.still_holds(hierarchy).map_err(VerifyError::Lookup)?
        {
            vm().stats.cached_verifications.add(1);
            return Ok(());
        }
        let start = Instant::now();
        let verification = Verification::run(file, hierarchy)?;
        self.with_class(class, |memory| memory.verification.replace(verification));
        self.add_work(start.elapsed());
        Ok(())
    }
}

/// All that the class of a lambda is generated from.
#[derive(Clone, Copy)]
pub struct LambdaRecipe {
    pub caller: ClassRef,
    fingerprint: Fingerprint,
}

impl LambdaRecipe {
    /// `None` without a cache, or if it has no room for one of the classes.
    pub fn new(caller: ClassRef, classes: &[ClassRef], the_rest: impl Hash) -> Option<Self> {
        let (last_id, ids) = (vm().cache.as_ref()?.last_id(), Vec::from_iter(classes.iter().map(|class| class.id)));
        let fingerprint = cortado_cache::fingerprint(&[], (&ids, the_rest));
        ids.iter().all(|id| id.0 <= last_id).then_some(LambdaRecipe { caller, fingerprint })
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

impl Mutator {
    /// Writes the cache, if this run has learnt enough that is new.
    pub fn save_cache(&self) {
        let Some(cache) = &vm().cache else { return };
        let explain = |line: &dyn Fn() -> String| vm().diagnostics.explain(Topic::Cache, line);
        if Duration::from_nanos(cache.new_work.load(Relaxed)) < cache.start.elapsed().mul_f64(WORTH_WRITING) {
            return explain(&|| "too little is new to write it".into());
        }
        let start = Instant::now();
        vm().classes.all().into_iter().for_each(|class| cache.store_profiles(class));
        let contents = cache.memory.lock().encode();
        match cache.place.folder.write(cache.place.key, &contents) {
            Ok(()) => explain(&|| format!("wrote {} bytes in {:.1?}", contents.len(), start.elapsed())),
            Err(error) => explain(&|| format!("cannot write to {}: {error}", cache.place.folder.path.display())),
        }
    }
}
