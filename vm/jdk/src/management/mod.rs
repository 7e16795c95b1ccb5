//! `java.lang.management`. The VM binds the natives of the beans itself.

pub mod dump;
mod memory;
mod notifications;
mod options;
mod snapshot;
mod thread_snapshot;
mod threading;

use std::sync::LazyLock;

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
        CONTENTION = "threadContentionMonitoringSupport",
        ALLOCATED_MEMORY = "threadAllocatedMemorySupport",
        GC_NOTIFICATION = "gcNotificationSupport",
    }
}

pub const JMX_AGENT: &str = "jdk/internal/agent/Agent";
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

/// Whether a property asks for the JDK's JMX agent.
pub fn wants_agent(launch: &crate::Launch) -> bool {
    launch.properties.iter().any(|(name, _)| name.starts_with("com.sun.management"))
}

pub fn start_agent(t: &mut Mutator) -> Throws<()> {
    if !wants_agent(&library().launch) {
        return Ok(());
    }
    t.call_named(JMX_AGENT, "startAgent", "()V", &[]).map(drop)
}

pub fn register(natives: &mut Natives) {
    memory::register(natives);
    options::register(natives);
    thread_snapshot::register(natives);
    threading::register(natives);
    natives
        .class("sun/management/VMManagementImpl")
        .inert(&["getVerboseGC"])
        .leaf("getVerboseClass", leaf!(|_| library().launch.switches.logs_classes))
        .native("initOptionalSupportFields", |t, ()| {
            let statics = vm().boot_loader.load(t, "sun/management/VMManagementImpl")?.mirror_obj();
            let supported = [&COMPILATION_TIME, &OWN_CPU_TIME, &OTHER_CPU_TIME, &MONITOR_USAGE, &SYNCHRONIZER_USAGE];
            let supported = supported.into_iter().chain([&CONTENTION, &ALLOCATED_MEMORY, &GC_NOTIFICATION]);
            supported.for_each(|flag| statics.set(flag.offset(), 1u8));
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
}
