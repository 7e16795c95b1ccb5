//! The clocks, the process, and what the VM says about itself.

use std::time::{Duration, Instant, SystemTime};

use cortado_runtime::gc;
use parking_lot::Mutex;

use crate::prelude::*;
use crate::{jni, launch, properties};

/// In nanoseconds.
pub fn read_clock(clock: libc::clockid_t) -> Option<i64> {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is a place for the result.
    (unsafe { libc::clock_gettime(clock, &mut now) } == 0).then(|| now.tv_sec * 1_000_000_000 + now.tv_nsec)
}

/// `System.nanoTime`, which native code may compare with the system's monotonic clock.
pub fn nano_time() -> i64 {
    read_clock(libc::CLOCK_MONOTONIC).unwrap_or(0)
}

pub fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// How long ago a call of this function first saw the latest collection of the whole heap.
pub fn since_full_collection() -> Duration {
    static SEEN: Mutex<Option<(u64, Instant)>> = Mutex::new(None);
    let (count, mut seen) = (vm().stats.full_collections.get(), SEEN.lock());
    seen.take_if(|(earlier, _)| *earlier != count);
    seen.get_or_insert_with(|| (count, Instant::now())).1.elapsed()
}

pub fn processor_count() -> i32 {
    library().launch.switches.processors.map_or_else(|| cortado_api::processors() as i32, |count| count.get() as i32)
}

/// Nanoseconds since `seconds` after the epoch, or -1 if that is too far away.
fn nano_time_adjustment(seconds: i64) -> i64 {
    let now = since_epoch();
    let difference = (now.as_secs() as i64).checked_sub(seconds).filter(|seconds| seconds.unsigned_abs() < 1 << 32);
    difference.map_or(-1, |seconds| seconds * 1_000_000_000 + i64::from(now.subsec_nanos()))
}

pub fn vm_arguments(t: &mut Mutator, (): ()) -> Throws<Handle> {
    array_of(t, Class::string(), &library().launch.vm_arguments, |_, argument| Ok(argument.as_str()))
}

/// The memory of a performance counter, which lasts as long as the process. No tool can see it.
fn counter(t: &mut Mutator, contents: Vec<u8>) -> Throws<Handle> {
    let contents = contents.leak();
    jni::new_direct_buffer(t, (contents.as_mut_ptr(), contents.len() as i64))
}

pub fn register(natives: &mut Natives) {
    natives
        .class("java/lang/System")
        .inert(&["registerNatives"])
        .leaf("nanoTime", leaf!(|_| nano_time()))
        .leaf("currentTimeMillis", leaf!(|_| since_epoch().as_millis() as i64))
        .leaf("identityHashCode", leaf!(|t, object: Option<Obj>| object.map(|object| object.identity_hash(t))));
    natives
        .class("java/lang/Runtime")
        .native("availableProcessors", |_, ()| Ok(processor_count()))
        .native("totalMemory", |_, ()| Ok(vm().collector.usage().committed as i64))
        .native("maxMemory", |_, ()| Ok(vm().collector.usage().maximum as i64))
        .native("freeMemory", |_, ()| {
            let usage = vm().collector.usage();
            Ok(usage.committed.saturating_sub(usage.used) as i64)
        })
        .native("gc", |t, ()| {
            if !library().launch.switches.ignores_explicit_gc {
                gc::collect(t);
            }
            Ok(())
        });
    natives
        .class("java/lang/Shutdown")
        .inert(&["beforeHalt"])
        .native("halt0", |t, status: i32| -> Throws<()> { launch::exit(t, status) });
    natives.class("jdk/internal/util/SystemProps$Raw").native("vmProperties", |t, ()| {
        let names_and_values = properties::all(library()).into_iter().flat_map(<[String; 2]>::from);
        array_of(t, Class::string(), names_and_values, |_, text| Ok(properties::as_decoded(text)))
    });
    natives
        .class("jdk/internal/misc/VM")
        .inert(&["initialize"])
        .leaf("getNanoTimeAdjustment", leaf!(|_, seconds: i64| nano_time_adjustment(seconds)))
        .native("getRuntimeArguments", vm_arguments);
    natives
        .class("jdk/internal/vm/VMSupport")
        .native("getVMTemporaryDirectory", |_, ()| Ok("/tmp"))
        .native("initAgentProperties", |_, properties: Handle| Ok(properties));
    natives
        .class("jdk/internal/perf/Perf")
        .inert(&["registerNatives"])
        .leaf("highResCounter", leaf!(|_| nano_time()))
        .leaf("highResFrequency", leaf!(|_| 1_000_000_000i64))
        .native("createLong", |t, (_, _, _, _, value): (Handle, Handle, i32, i32, i64)| {
            counter(t, value.to_ne_bytes().into())
        })
        .native("createByteArray", |t, (_, _, _, _, value, length): (Handle, Handle, i32, i32, Handle, i32)| {
            let mut contents = value.obj(t).elements::<u8>().to_vec();
            contents.resize(length.max(0) as usize, 0);
            counter(t, contents)
        });
    register_features(natives);
}

/// The answers that make the library choose its portable paths: there is no vector intrinsic, and what the boot archive
/// has is in place before the library asks for it.
fn register_features(natives: &mut Natives) {
    natives.class("jdk/internal/misc/PreviewFeatures").leaf("isPreviewEnabled", leaf!(|_| vm().enable_preview));
    natives.class("java/util/concurrent/atomic/AtomicLong").leaf("VMSupportsCS8", leaf!(|_| true));
    natives.class("jdk/internal/misc/CDS").inert(&[
        "isDumpingClassList0",
        "isDumpingArchive0",
        "getRandomSeedForDumping",
        "initializeFromArchive",
        "defineArchivedModules",
        "needsClassInitBarrier0",
    ]);
    natives
        .class("jdk/internal/vm/vector/VectorSupport")
        .inert(&["registerNatives"])
        .leaf("getMaxLaneCount", leaf!(|_| -1i32))
        .native("getCPUFeatures", |_, ()| Ok(""));
}
