//! The beans of memory pools and collectors. The heap is one pool, and compiled code is another.

use std::sync::OnceLock;
use std::time::Instant;

use cortado_runtime::gc_log::{self, Collection};
use cortado_runtime::{Cause, HeapUsage};

use super::notifications;
use crate::prelude::*;
use crate::reflect::boxes;

known_fields! {
    "sun/management/MemoryPoolImpl" { IS_HEAP = "isHeap" }
    "sun/management/MemoryManagerImpl" { MANAGER_NAME = "name" }
}

const HELPER: &str = "sun/management/ManagementFactoryHelper";
/// Indexed by whether they collect the whole heap.
pub const COLLECTORS: [&str; 2] = ["Cortado Young", "Cortado Full"];

pub fn register(natives: &mut Natives) {
    natives
        .class("sun/management/MemoryImpl")
        .native("getMemoryPools0", |t, ()| pools(t, &[true, false]))
        .native("getMemoryManagers0", |t, ()| managers(t, &[true, false]))
        .native("getMemoryUsage0", |t, (_, is_heap): (Handle, bool)| to_java(t, usage_of(is_heap)));
    natives
        .class("sun/management/MemoryManagerImpl")
        .native("getMemoryPools0", |t, manager| pools(t, &[kind_of(t, manager).is_some()]));
    natives
        .class("sun/management/MemoryPoolImpl")
        .native("getMemoryManagers0", |t, pool| managers(t, &[is_heap(t, pool)]))
        .native("getUsage0", |t, pool| to_java(t, usage_of(is_heap(t, pool))))
        .native("resetPeakUsage0", |t, pool| Ok(_ = is_heap(t, pool).then(gc_log::reset_peak)))
        .native("getPeakUsage0", |t, pool| {
            // The room that compiled code has ever needed counts as committed.
            let now = usage_of(is_heap(t, pool));
            to_java(t, HeapUsage { used: if is_heap(t, pool) { gc_log::peak(now.used) } else { now.committed }, ..now })
        })
        .native("getCollectionUsage0", |t, pool| {
            let last = [false, true].into_iter().filter_map(|kind| gc_log::totals(kind).last).max_by_key(|it| it.end);
            let usage = last.map_or(HeapUsage { used: 0, committed: 0, ..usage_of(true) }, |last| last.after);
            is_heap(t, pool).then(|| to_java(t, usage)).transpose()
        });
    natives
        .class("sun/management/GarbageCollectorImpl")
        .native("getCollectionTime", |t, collector| Ok(totals(t, collector).time.as_millis() as i64))
        .native("getCollectionCount", |t, collector| Ok(totals(t, collector).count() as i64));
    natives
        .class("com/sun/management/internal/GcInfoBuilder")
        .leaf("getNumGcExtAttributes", leaf!(|_| 1i32))
        .native("fillGcAttributeInfo", describe_own_attribute)
        .native("getLastGcInfo0", |t, (builder, collector)| {
            totals(t, collector).last.map(|last| describe(t, builder, &last)).transpose()
        });
    notifications::register(natives);
}

pub fn is_heap(t: &Mutator, pool: Handle) -> bool {
    pool.get::<u8>(t, IS_HEAP.offset()) != 0
}

/// Whether a manager collects the whole heap. `None` if it is no collector.
fn kind_of(t: &Mutator, manager: Handle) -> Option<bool> {
    let name = strings::to_rust(manager.obj(t).object(MANAGER_NAME.offset())?);
    COLLECTORS.contains(&&*name).then(|| name == COLLECTORS[1])
}

fn totals(t: &Mutator, collector: Handle) -> gc_log::Totals {
    gc_log::totals(kind_of(t, collector) == Some(true))
}

pub fn usage_of(is_heap: bool) -> HeapUsage {
    if is_heap { vm().collector.usage() } else { vm().code_usage() }
}

/// A `MemoryUsage`, whose numbers must be in order.
pub fn to_java(t: &mut Mutator, HeapUsage { used, committed, maximum }: HeapUsage) -> Throws<Handle> {
    let [used, committed, maximum] = [used, committed.max(used), maximum].map(|bytes| bytes.min(maximum) as i64);
    let class = boot_class(t, "java/lang/management/MemoryUsage")?;
    t.construct(class, "(JJJJ)V", &[-1, used, committed, maximum].map(Value::Long))
}

pub fn uptime_at(moment: Instant) -> Value {
    Value::Long((moment - library().started).as_millis() as i64)
}

/// A `GcInfo` has no cause, but it has room for a collector's own attributes.
fn describe_own_attribute(
    t: &mut Mutator,
    (_, _, _, names, types, descriptions): (Handle, Handle, i32, Handle, Handle, Handle),
) -> Throws<()> {
    for (texts, text) in [(names, "Explicit"), (descriptions, "Whether the collection was asked for")] {
        let text = strings::new(t, text)?;
        texts.set_element(t, 0, text);
    }
    types.set(t, cortado_heap::layout::ARRAY_ELEMENTS, u16::from(b'Z'));
    Ok(())
}

/// A `GcInfo`.
pub fn describe(t: &mut Mutator, builder: Handle, collection: &Collection) -> Throws<Handle> {
    let usage = boot_class(t, "java/lang/management/MemoryUsage")?;
    let is_explicit = boxes::wrap(t, Kind::Boolean, (collection.cause == Cause::Explicit).into())?;
    let arguments = [
        builder.into(),
        Value::Long(collection.number as i64),
        uptime_at(collection.start),
        uptime_at(collection.end),
        array_of(t, usage, [collection.before, usage_of(false)], to_java)?.into(),
        array_of(t, usage, [collection.after, usage_of(false)], to_java)?.into(),
        new_array_of(t, Class::object(), &[is_explicit])?.into(),
    ];
    let descriptor = "(Lcom/sun/management/internal/GcInfoBuilder;JJJ[Ljava/lang/management/MemoryUsage;\
                      [Ljava/lang/management/MemoryUsage;[Ljava/lang/Object;)V";
    let class = boot_class(t, "com/sun/management/GcInfo")?;
    t.construct(class, descriptor, &arguments)
}

/// The bean that a factory of `class` makes, the first time, from a name and `arguments`.
fn bean(
    t: &mut Mutator,
    kept: &OnceLock<Global>,
    (class, factory): (&str, &str),
    name: &str,
    arguments: &[Value],
) -> Throws<Option<Handle>> {
    if kept.get().is_none() {
        let mut methods = boot_class(t, class)?.methods().iter();
        let factory = methods.find(|method| method.name == factory).expect("every JDK has the factory");
        let name = strings::new(t, name)?;
        let made = t.call(factory, &[&[name.into()], arguments].concat())?.object();
        made.inspect(|made| _ = kept.get_or_init(|| Global::new(made.obj(t))));
    }
    Ok(kept.get().map(|bean| bean.handle()))
}

/// The pools that are the heap, or are not.
fn pools(t: &mut Mutator, wanted: &[bool]) -> Throws<Handle> {
    static POOLS: [OnceLock<Global>; 2] = [const { OnceLock::new() }; 2];
    let component = boot_class(t, "java/lang/management/MemoryPoolMXBean")?;
    array_of(t, component, wanted, |t, &is_heap| {
        // A negative threshold is one that the pool does not have.
        let (name, collection_threshold) =
            if is_heap { ("Heap", Value::Long(0)) } else { ("Code Cache", Value::Long(-1)) };
        let arguments = [is_heap.into(), Value::Long(0), collection_threshold];
        bean(t, &POOLS[usize::from(is_heap)], (HELPER, "createMemoryPool"), name, &arguments)
    })
}

pub fn collector(t: &mut Mutator, whole_heap: bool) -> Throws<Option<Handle>> {
    const EXTENDED: &str = "com/sun/management/internal/GarbageCollectorExtImpl";
    static BEANS: [OnceLock<Global>; 2] = [const { OnceLock::new() }; 2];
    // A trimmed runtime may lack the module `jdk.management`.
    let class = if vm().boot_loader.try_load(t, EXTENDED)?.is_some() { EXTENDED } else { HELPER };
    let index = usize::from(whole_heap);
    bean(t, &BEANS[index], (class, "createGarbageCollector"), COLLECTORS[index], &[Value::Object(None)])
}

/// The managers of such pools.
fn managers(t: &mut Mutator, wanted: &[bool]) -> Throws<Handle> {
    static CODE_MANAGER: OnceLock<Global> = OnceLock::new();
    let mut beans = Vec::new();
    if wanted.contains(&true) {
        beans.extend([collector(t, false)?, collector(t, true)?]);
    }
    if wanted.contains(&false) {
        beans.push(bean(t, &CODE_MANAGER, (HELPER, "createMemoryManager"), "CodeCacheManager", &[])?);
    }
    let component = boot_class(t, "java/lang/management/MemoryManagerMXBean")?;
    new_array_of(t, component, &beans)
}
