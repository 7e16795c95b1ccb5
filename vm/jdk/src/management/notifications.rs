//! Telling listeners of each collection, and of a pool's passing a threshold. A thread does it, once anyone listens.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Once, OnceLock};
use std::time::{Duration, Instant};

use cortado_runtime::gc_log::{self, Collection};
use cortado_runtime::{Cause, HeapUsage};

use super::memory;
use crate::natives::system::since_epoch;
use crate::prelude::*;
use crate::threads;

const THREAD_NAME: &str = "Notification Thread";
const COLLECTOR: &str = "com/sun/management/internal/GarbageCollectorExtImpl";
/// How often the heap is measured between collections, while it has a threshold.
const WATCHFUL: Duration = Duration::from_millis(20);
const RELAXED: Duration = Duration::from_millis(500);

struct Threshold {
    /// Zero for none.
    bytes: AtomicUsize,
    sensor: OnceLock<Global>,
    is_exceeded: AtomicBool,
}

static HEAP_USAGE: Threshold = Threshold::new();
static CODE_USAGE: Threshold = Threshold::new();
/// For the heap after a collection.
static COLLECTION_USAGE: Threshold = Threshold::new();

fn usage_threshold(t: &Mutator, pool: Handle) -> &'static Threshold {
    if memory::is_heap(t, pool) { &HEAP_USAGE } else { &CODE_USAGE }
}

pub fn register(natives: &mut Natives) {
    // The library drops a notification that no one listens to.
    natives.class(COLLECTOR).native("setNotificationEnabled", |t, ()| start(t));
    natives
        .class("sun/management/MemoryPoolImpl")
        .native("setPoolUsageSensor", |t, (pool, sensor)| usage_threshold(t, pool).connect(t, sensor))
        .native("setPoolCollectionSensor", |t, (_, sensor): (Handle, _)| COLLECTION_USAGE.connect(t, sensor))
        .native("setUsageThreshold0", |t, (pool, _, bytes): (_, i64, _)| usage_threshold(t, pool).set(bytes))
        .native("setCollectionThreshold0", |_, (_, _, bytes): (Handle, i64, _)| COLLECTION_USAGE.set(bytes));
}

impl Threshold {
    const fn new() -> Self {
        Self { bytes: AtomicUsize::new(0), sensor: OnceLock::new(), is_exceeded: AtomicBool::new(false) }
    }

    fn set(&self, bytes: usize) -> Throws<()> {
        self.bytes.store(bytes, Relaxed);
        Ok(())
    }

    fn connect(&self, t: &mut Mutator, sensor: Handle) -> Throws<()> {
        self.sensor.get_or_init(|| Global::new(sensor.obj(t)));
        start(t)
    }

    /// Triggers the sensor on passing the threshold, or with `each_time` whenever the usage is above it.
    fn check(&self, t: &mut Mutator, usage: HeapUsage, each_time: bool) -> Throws<()> {
        const SENSOR: &str = "sun/management/Sensor";
        let Some(sensor) = self.sensor.get().map(|sensor| sensor.handle().into()) else { return Ok(()) };
        let is_exceeded = (1..=usage.used).contains(&self.bytes.load(Relaxed));
        let was_exceeded = self.is_exceeded.swap(is_exceeded, Relaxed);
        if is_exceeded && (each_time || !was_exceeded) {
            let arguments = [sensor, 1.into(), memory::to_java(t, usage)?.into()];
            t.call_named(SENSOR, "trigger", "(ILjava/lang/management/MemoryUsage;)V", &arguments)?;
        } else if was_exceeded && !is_exceeded {
            t.call_named(SENSOR, "clear", "()V", &[sensor])?;
        }
        Ok(())
    }
}

fn start(t: &mut Mutator) -> Throws<()> {
    static STARTED: Once = Once::new();
    let (now, mut outcome) = (Instant::now(), Ok(()));
    STARTED.call_once(|| outcome = cortado_runtime::threads::spawn(THREAD_NAME, 0, move || serve(now)).map(drop));
    outcome.map_err(|error| exceptions::out_of_memory(t, &format!("unable to create native thread: {error}")))
}

fn serve(mut seen: Instant) {
    let mut t = threads::attach();
    if threads::adopt(&mut t, Some(THREAD_NAME), None, true).is_err() {
        return threads::detach(t);
    }
    loop {
        let patience = if HEAP_USAGE.sensor.get().is_some() { WATCHFUL } else { RELAXED };
        let collections = t.blocking(|| gc_log::wait_for_more(seen, patience));
        seen = collections.last().map_or(seen, |last| last.end);
        // A listener that throws, or a full heap, costs one round of notifications.
        t.scoped(|t| {
            _ = collections.iter().try_for_each(|collection| report(t, collection));
            t.take_pending();
            _ = HEAP_USAGE.check(t, memory::usage_of(true), false);
            t.take_pending();
            _ = CODE_USAGE.check(t, memory::usage_of(false), false);
            t.take_pending();
        });
    }
}

fn report(t: &mut Mutator, collection: &Collection) -> Throws<()> {
    // Until a young collection the heap holds garbage that is about to go, so only what is left counts.
    HEAP_USAGE.check(t, collection.after, false)?;
    if collection.whole_heap {
        COLLECTION_USAGE.check(t, collection.after, true)?;
    }
    let collector = memory::collector(t, collection.whole_heap)?.filter(|bean| bean.class(t).is_named(COLLECTOR));
    let Some(collector) = collector.map(Value::from) else { return Ok(()) };
    let builder =
        t.call_named(COLLECTOR, "getGcInfoBuilder", "()Lcom/sun/management/internal/GcInfoBuilder;", &[collector])?;
    let action = if collection.whole_heap { "end of major GC" } else { "end of minor GC" };
    let cause = if collection.cause == Cause::Explicit { "System.gc()" } else { "Allocation Failure" };
    let arguments = [
        collector,
        Value::Long(since_epoch().saturating_sub(collection.end.elapsed()).as_millis() as i64),
        strings::new(t, memory::COLLECTORS[usize::from(collection.whole_heap)])?.into(),
        strings::new(t, action)?.into(),
        strings::new(t, cause)?.into(),
        memory::describe(t, builder.object().expect("the collector makes one"), collection)?.into(),
    ];
    let descriptor = "(JLjava/lang/String;Ljava/lang/String;Ljava/lang/String;Lcom/sun/management/GcInfo;)V";
    t.call_named(COLLECTOR, "createGCNotification", descriptor, &arguments).map(drop)
}
