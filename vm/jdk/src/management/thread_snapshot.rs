//! `jdk.internal.vm.ThreadSnapshot`, from which `HotSpotDiagnosticMXBean.dumpThreads` writes its file.

use super::snapshot::Snapshot;
use crate::natives::stack_trace;
use crate::prelude::*;
use crate::threads;
use crate::threads::status::{BLOCKED, OF_STATE, PARKED};

known_fields! {
    "jdk/internal/vm/ThreadSnapshot" {
        NAME = "name",
        STATUS = "threadStatus",
        STACK = "stackTrace",
        LOCKS = "locks",
        BLOCKER_KIND = "blockerTypeOrdinal",
        BLOCKER = "blockerObject",
    }
    "jdk/internal/vm/ThreadSnapshot$ThreadLock" { DEPTH = "depth", OBJECT = "obj" }
    "java/lang/Enum" { ORDINAL = "ordinal" }
}

const SNAPSHOT: &str = "jdk/internal/vm/ThreadSnapshot";
const THREAD: &str = "java/lang/Thread";

pub fn register(natives: &mut Natives) {
    natives.class(SNAPSHOT).native("create", |t, thread: Handle| {
        let result = boot_class(t, SNAPSHOT).and_then(|class| new_instance(t, class))?;
        let name = t.call_named(THREAD, "getName", "()Ljava/lang/String;", &[thread.into()])?;
        result.set_object(t, NAME.offset(), name.object());
        let describe = if threads::is_virtual(thread.obj(t)) { describe_virtual } else { describe_platform };
        Ok(describe(t, thread, result)?.then_some(result))
    });
}

/// False if the thread is not alive.
fn describe_platform(t: &mut Mutator, thread: Handle, result: Handle) -> Throws<bool> {
    let Some(snapshot) = t.stop_the_world(|t, world| Snapshot::of(t, world, thread)) else { return Ok(false) };
    let lock_class = boot_class(t, "jdk/internal/vm/ThreadSnapshot$ThreadLock")?;
    let locks = array_of(t, lock_class, snapshot.monitors, |t, (monitor, depth)| {
        let lock = new_instance(t, lock_class)?;
        lock.set(t, DEPTH.offset(), depth.map_or(-1, |depth| depth as i32));
        lock.set_object(t, OBJECT.offset(), monitor);
        Ok(lock)
    })?;
    let stack = stack_trace::to_elements(t, snapshot.frames)?;
    let blocker_kind = [PARKED, BLOCKED].iter().position(|bit| snapshot.status & bit != 0).unwrap_or(2);
    result.set(t, STATUS.offset(), snapshot.status);
    result.set(t, BLOCKER_KIND.offset(), blocker_kind as i32);
    result.set_object(t, BLOCKER.offset(), snapshot.awaited);
    result.set_object(t, LOCKS.offset(), locks);
    result.set_object(t, STACK.offset(), stack);
    Ok(true)
}

/// The library knows how to get at the stack of a virtual thread, wherever it is. Its locks are left out.
fn describe_virtual(t: &mut Mutator, thread: Handle, result: Handle) -> Throws<bool> {
    let stack = t.call_named(THREAD, "getStackTrace", "()[Ljava/lang/StackTraceElement;", &[thread.into()])?;
    let state = t.call_named(THREAD, "getState", "()Ljava/lang/Thread$State;", &[thread.into()])?.object();
    let status = state.map_or(0, |state| OF_STATE[state.get::<i32>(t, ORDINAL.offset()) as usize]);
    result.set(t, STATUS.offset(), status);
    result.set_object(t, STACK.offset(), stack.object());
    Ok(status != 0)
}
