//! A thread that goes ahead of the program, on a processor that start-up leaves idle. It loads the boot classes that
//! the last run used, and resolves their constants. It runs no Java code, and does nothing that a program could notice.

use std::hash::BuildHasher;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cortado_cache::{decode, encode};
use cortado_classfile::tag;
use hashbrown::DefaultHashBuilder;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::classes::pool;
use crate::{ClassRef, Mutator, Thread, threads, vm};

/// In a smaller heap, classes that this run does not need could take room that it does.
const SMALLEST_HEAP: usize = 64 << 20;
/// About what loading a class early saves.
const TIME_PER_CLASS: Duration = Duration::from_micros(20);

/// What a run did with one class.
#[derive(Serialize, Deserialize)]
struct Step<'a> {
    name: &'a str,
    /// The indices of the methods that it called, and of the constants that it resolved, encoded.
    used: &'a [u8],
}

pub(crate) struct Forerunner {
    /// How many steps there are, and then the steps.
    script: &'static [u8],
    is_busy: AtomicBool,
    is_loading: AtomicBool,
    /// A hash of the name of each boot class that is being defined meanwhile, with the thread that is defining it.
    turns: Mutex<Vec<(u64, usize)>>,
    hasher: DefaultHashBuilder,
}

/// The right to define a boot class.
pub(crate) struct Turn(&'static Forerunner, u64);

impl Drop for Turn {
    fn drop(&mut self) {
        self.0.turns.lock().retain(|turn| turn.0 != self.1);
    }
}

/// The forerunner links nothing, so a class that is linked is one that the program has used.
fn used_classes() -> Vec<ClassRef> {
    let mut classes = vm().classes.all();
    classes.retain(|class| class.loader.is_boot() && class.is_in_image && class.is_linked());
    classes
}

impl Forerunner {
    pub(super) fn new(script: &'static [u8]) -> Self {
        let (is_busy, is_loading, turns, hasher) = Default::default();
        Self { script, is_busy, is_loading, turns, hasher }
    }

    /// Whether it is taking up a processor.
    pub fn is_busy(&self) -> bool {
        self.is_busy.load(Relaxed)
    }

    pub(super) fn start(&'static self) {
        if self.script.is_empty() || cortado_api::processors() == 1 || vm().collector.usage().maximum < SMALLEST_HEAP {
            return;
        }
        self.is_loading.store(true, Relaxed);
        let run = || {
            let thread = Thread::new();
            thread.is_compiler.store(true, Relaxed);
            let mut t = thread.attach();
            self.is_busy.store(true, Relaxed);
            self.run(&mut t);
            self.is_busy.store(false, Relaxed);
            t.detach();
        };
        // Without the thread, the program does the work when it gets there.
        _ = threads::spawn("Cortado forerunner", 0, run);
    }

    fn run(&self, t: &mut Mutator) {
        let mut loaded = Vec::new();
        for Step { name, used } in decode::<Vec<Step<'_>>>(self.script) {
            let Ok(class) = vm().boot_loader.try_load(t, name) else { break };
            loaded.extend(class.filter(|class| class.is_in_image).map(|class| (class, used)));
            vm().stats.cached_foreruns.add(1);
            t.poll();
        }
        self.is_loading.store(false, Relaxed);
        for (class, used) in loaded {
            let ((methods, constants), version): ((Vec<u16>, Vec<u16>), _) = (decode(used), class.version());
            methods.into_iter().for_each(|index| _ = class.methods()[usize::from(index)].body());
            for index in constants {
                match version.pool().tag(index) {
                    tag::CLASS => _ = pool::quiet_class(t, version, index),
                    tag::FIELD => _ = pool::quiet_field(t, version, index),
                    tag::METHOD | tag::INTERFACE_METHOD => _ = pool::quiet_call(t, version, index),
                    _ => {}
                }
            }
            t.poll();
        }
    }

    /// Waits while another thread defines the class. Both would succeed, but the winner might not get its lasting id.
    pub fn take_turn(&'static self, t: &mut Mutator, name: &str) -> Option<Turn> {
        let (hash, own) = (self.hasher.hash_one(name), std::ptr::from_ref(t.thread()) as usize);
        while self.is_loading.load(Relaxed) {
            let mut turns = self.turns.lock();
            if turns.iter().all(|&(other, thread)| other != hash || thread == own) {
                turns.push((hash, own));
                return Some(Turn(self, hash));
            }
            drop(turns);
            // A turn lasts microseconds, which is less than going to sleep would take.
            t.poll();
            std::thread::yield_now();
        }
        None
    }

    /// The time that the next run would gain from a new script.
    pub(super) fn staleness(&self) -> Duration {
        TIME_PER_CLASS * used_classes().len().abs_diff(decode(self.script)) as u32
    }

    /// What this run has done.
    pub(super) fn new_script() -> Vec<u8> {
        let used = |class: &ClassRef| {
            let methods = class.methods().iter().filter(|method| method.has_been_interpreted());
            let constants =
                (1..class.pool().len() as u16).filter(|&index| class.version().resolved(index).get().is_some());
            encode(&(Vec::from_iter(methods.map(|method| method.index)), Vec::from_iter(constants)))
        };
        let classes = used_classes();
        let used: Vec<_> = classes.iter().map(used).collect();
        encode(&Vec::from_iter(classes.iter().zip(&used).map(|(class, used)| Step { name: &class.name, used })))
    }
}
