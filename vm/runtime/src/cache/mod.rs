//! This run's part in the start-up cache: opening it, giving classes their ids, and writing it back.

mod boot_layer;
mod forerunner;
mod recipe;
mod subgraph;

use std::hash::Hash;
use std::io::{self, ErrorKind, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use cortado_api::{ClassId, Diagnostics, Topic};
use cortado_cache::{Archive, ArchiveKey, ClassMemory, Fingerprint, Folder, Key, Memory, Verification};
use cortado_classfile::{ClassFile, Hierarchy, VerifyError};
use parking_lot::Mutex;

pub use self::boot_layer::{BootLayer, StaticField};
use self::forerunner::Forerunner;
pub use self::recipe::Recipe;
use crate::{Class, ClassRef, Mutator, vm};

/// The program's file is written again once the work that it would save is this share of the run, and is more than
/// the writing.
const WORTH_WRITING: f64 = 0.02;
const ENCODED_BYTES_PER_SECOND: f64 = 1e8;

/// The boot archive grows only if that takes no longer than so many later runs would save.
const RUNS_TO_PAY_BACK: u32 = 20;
const WRITTEN_BYTES_PER_SECOND: f64 = 1e9;

/// Which files hold what is known of the JDK, and of the program.
pub struct CachePlace {
    pub folder: Folder,
    pub jdk: Key,
    pub program: Key,
}

pub(crate) struct Cache {
    place: CachePlace,
    pub archive: Archive,
    pub forerunner: Forerunner,
    /// The JDK's classes that the archive lacks, and how long they took to read.
    unarchived: Mutex<(Vec<(ArchiveKey, &'static ClassFile)>, Duration)>,
    memory: Mutex<Memory>,
    start: Instant,
    /// The time spent on what the file lacks, in nanoseconds.
    new_work: AtomicU64,
}

impl CachePlace {
    /// Nothing, if the file cannot be used.
    fn read(&self, key: Key, how: Reader, diagnostics: &Diagnostics) -> &'static [u8] {
        let contents = how(&self.folder, key);
        diagnostics.explain(Topic::Cache, || {
            let file = self.folder.file(key);
            match &contents {
                Ok(contents) => format!("read {} bytes from {}", contents.len(), file.display()),
                Err(error) if error.kind() == ErrorKind::NotFound => format!("there is no {} yet", file.display()),
                Err(error) => format!("cannot use {}: {error}", file.display()),
            }
        });
        contents.unwrap_or_default()
    }

    fn write(&self, key: Key, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        let (start, outcome) = (Instant::now(), self.folder.write(key, fill));
        vm().diagnostics.explain(Topic::Cache, || match &outcome {
            Ok(()) => format!("wrote {} in {:.1?}", self.folder.file(key).display(), start.elapsed()),
            Err(error) => format!("cannot write to {}: {error}", self.folder.path.display()),
        });
    }
}

type Reader = fn(&Folder, Key) -> io::Result<&'static [u8]>;

impl Cache {
    pub fn open(place: CachePlace, diagnostics: &Diagnostics) -> Self {
        let memory = Memory::new(place.read(place.program, Folder::read, diagnostics));
        Cache {
            forerunner: Forerunner::new(memory.script),
            archive: Archive::new(place.read(place.jdk, Folder::read_unchecked, diagnostics)),
            unarchived: Mutex::default(),
            memory: Mutex::new(memory),
            place,
            start: Instant::now(),
            new_work: AtomicU64::new(0),
        }
    }

    pub fn note_unarchived(&self, key: ArchiveKey, class: ClassRef, took: Duration) {
        let (classes, time) = &mut *self.unarchived.lock();
        classes.push((key, class.version().file()));
        *time += took;
    }

    pub fn is_well_formed(&self, digest: Fingerprint) -> bool {
        self.memory.lock().is_well_formed(digest)
    }

    pub fn note_well_formed(&self, digest: Fingerprint) {
        self.memory.lock().note_well_formed(digest);
    }

    /// The id that a class with this file and these surroundings has in every run, unless the table is full.
    pub fn claim_id(&self, digest: Fingerprint, surroundings: impl Hash) -> Option<ClassId> {
        let fingerprint = cortado_cache::fingerprint((digest, surroundings));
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

impl Mutator {
    /// Has the boot classes of the last run loaded in the background. [`bootstrap`](crate::classes::bootstrap) comes
    /// first.
    pub fn start_forerunner(&self) {
        vm().cache.as_ref().inspect(|cache| cache.forerunner.start());
    }

    /// Writes the cache, if this run has learnt enough that is new.
    pub fn save_cache(&self) {
        let Some(cache) = &vm().cache else { return };
        let (classes, time) = std::mem::take(&mut *cache.unarchived.lock());
        let copying = Duration::from_secs_f64(cache.archive.bytes() as f64 / WRITTEN_BYTES_PER_SECOND);
        if time > copying / RUNS_TO_PAY_BACK {
            cache.place.write(cache.place.jdk, |out| cache.archive.write(&classes, out));
        }
        let new_work = Duration::from_nanos(cache.new_work.load(Relaxed)) + cache.forerunner.staleness();
        let encoding = Duration::from_secs_f64(cache.memory.lock().bytes as f64 / ENCODED_BYTES_PER_SECOND);
        if new_work < cache.start.elapsed().mul_f64(WORTH_WRITING).max(encoding) {
            return vm().diagnostics.explain(Topic::Cache, || "too little of the program is new to write it");
        }
        cache.place.write(cache.place.program, |out| {
            vm().classes.all().into_iter().for_each(|class| cache.store_profiles(class));
            let script = Forerunner::new_script();
            cache.memory.lock().write(&script, out)
        });
    }
}
