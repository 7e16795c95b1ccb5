//! `java.lang.management`. The heap is one pool with one collector, and the VM has no diagnostic options or commands.

mod threading;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, OnceLock};

use crate::jni::abi::function;
use crate::natives::system;
use crate::prelude::*;

known_fields! {
    "sun/management/VMManagementImpl" {
        COMPILATION_TIME = "compTimeMonitoringSupport",
        OWN_CPU_TIME = "currentThreadCpuTimeSupport",
        OTHER_CPU_TIME = "otherThreadCpuTimeSupport",
        MONITOR_USAGE = "objectMonitorUsageSupport",
        SYNCHRONIZER_USAGE = "synchronizerUsageSupport",
    }
}

const HELPER: &str = "sun/management/ManagementFactoryHelper";
const NANOSECONDS_PER_MILLISECOND: u64 = 1_000_000;

/// The table through which libmanagement calls the VM. It asks for the version, which is third. Any other call comes
/// from a native method that is not bound here.
#[unsafe(no_mangle)]
extern "C" fn JVM_GetManagement() -> *const usize {
    static TABLE: LazyLock<[usize; 64]> = LazyLock::new(|| {
        let refuse = |t: &mut Mutator, ()| -> Throws<()> {
            throw!(t, "UnsupportedOperationException", "Cortado does not support this management operation")
        };
        let mut table = [function(refuse); _];
        table[2] = function(|_, ()| Ok(0x2003_0000));
        table
    });
    TABLE.as_ptr()
}

pub fn register(natives: &mut Natives) {
    threading::register(natives);
    natives
        .class("sun/management/VMManagementImpl")
        .inert(&["getVerboseClass", "getVerboseGC"])
        .inert(&["isThreadContentionMonitoringEnabled", "isThreadAllocatedMemoryEnabled"])
        .native("initOptionalSupportFields", |t, ()| {
            let statics = vm().boot_loader.load(t, "sun/management/VMManagementImpl")?.mirror_obj();
            let supported = [&COMPILATION_TIME, &OWN_CPU_TIME, &OTHER_CPU_TIME, &MONITOR_USAGE, &SYNCHRONIZER_USAGE];
            supported.iter().for_each(|flag| statics.set(flag.offset(), 1u8));
            Ok(())
        })
        .native("getVmArguments0", system::vm_arguments)
        .native("getProcessId", |_, ()| Ok(std::process::id() as i32))
        .native("getUptime0", |_, ()| Ok(library().started.elapsed().as_millis() as i64))
        .native("getStartupTime", |_, ()| {
            Ok(system::since_epoch().saturating_sub(library().started.elapsed()).as_millis() as i64)
        })
        .native("getTotalClassCount", |_, ()| Ok(vm().stats.classes_loaded.get() as i64))
        .native("getUnloadedClassCount", |_, ()| Ok(vm().stats.classes_unloaded.get() as i64))
        .native("getTotalCompileTime", |_, ()| {
            Ok(((vm().stats.baseline_ns.get() + vm().stats.optimised_ns.get()) / NANOSECONDS_PER_MILLISECOND) as i64)
        });
    natives.class("com/sun/management/internal/Flag").inert(&["getFlags([Ljava/lang/String;[", "getInternalFlagCount"]);
    register_memory(natives);
}

fn register_memory(natives: &mut Natives) {
    /// The most that the heap has been seen to hold.
    static PEAK: AtomicUsize = AtomicUsize::new(0);
    fn heap_usage(t: &mut Mutator, (): ()) -> Throws<Handle> {
        let heap = vm().collector.usage();
        PEAK.fetch_max(heap.used, Relaxed);
        usage(t, heap.used, heap.committed, heap.maximum as i64)
    }
    natives
        .class("sun/management/MemoryImpl")
        .native("getMemoryPools0", pools)
        .native("getMemoryManagers0", collectors)
        .native(
            "getMemoryUsage0",
            |t, (_, is_heap): (Handle, bool)| {
                if is_heap { heap_usage(t, ()) } else { usage(t, 0, 0, -1) }
            },
        );
    natives.class("sun/management/MemoryManagerImpl").native("getMemoryPools0", pools);
    natives
        .class("sun/management/MemoryPoolImpl")
        .inert(&["getCollectionUsage0"])
        .native("getMemoryManagers0", collectors)
        .native("getUsage0", heap_usage)
        .leaf("resetPeakUsage0", leaf!(|_| PEAK.store(0, Relaxed)))
        .native("getPeakUsage0", |t, ()| {
            let heap = vm().collector.usage();
            usage(t, PEAK.fetch_max(heap.used, Relaxed).max(heap.used), heap.committed, heap.maximum as i64)
        });
    natives
        .class("sun/management/GarbageCollectorImpl")
        .native("getCollectionTime", |_, ()| Ok((vm().stats.pause_ns.get() / NANOSECONDS_PER_MILLISECOND) as i64))
        .native("getCollectionCount", |_, ()| {
            Ok((vm().stats.young_collections.get() + vm().stats.full_collections.get()) as i64)
        });
}

/// A `MemoryUsage`, whose numbers must be in order. A `maximum` of -1 means that there is none.
fn usage(t: &mut Mutator, used: usize, committed: usize, maximum: i64) -> Throws<Handle> {
    let [used, committed] = [used, committed.max(used)].map(|bytes| (bytes as u64).min(maximum as u64) as i64);
    let class = boot_class(t, "java/lang/management/MemoryUsage")?;
    t.construct(class, "(JJJJ)V", &[-1, used, committed, maximum].map(Value::Long))
}

/// An array of the one bean that the helper's `factory` makes, the first time, from a name and `arguments`.
fn only_bean(
    t: &mut Mutator,
    bean: &OnceLock<Global>,
    factory: &str,
    name: &str,
    arguments: &[Value],
) -> Throws<Handle> {
    let mut methods = boot_class(t, HELPER)?.methods().iter();
    let factory = methods.find(|method| method.name == factory).expect("every JDK has the factory");
    if bean.get().is_none() {
        let name = strings::new(t, name)?;
        let made = t.call(factory, &[&[name.into()], arguments].concat())?.object();
        made.inspect(|made| _ = bean.get_or_init(|| Global::new(made.obj(t))));
    }
    let component = vm().boot_loader.load_descriptor(t, descriptor::result(factory.descriptor))?;
    new_array_of(t, component, &[bean.get().map(|bean| bean.handle())])
}

fn pools(t: &mut Mutator, (): ()) -> Throws<Handle> {
    static POOL: OnceLock<Global> = OnceLock::new();
    let no_threshold = Value::Long(-1);
    only_bean(t, &POOL, "createMemoryPool", "Heap", &[true.into(), no_threshold, no_threshold])
}

fn collectors(t: &mut Mutator, (): ()) -> Throws<Handle> {
    static COLLECTOR: OnceLock<Global> = OnceLock::new();
    only_bean(t, &COLLECTOR, "createGarbageCollector", "Collector", &[Value::Object(None)])
}
