//! `Thread`, and parking.

use std::sync::atomic::AtomicI64;
use std::time::{Duration, Instant};

use cortado_runtime::ThreadStatus;
use cortado_runtime::threads::{INTERRUPTED, Order, monitor, os};

use crate::natives::system::since_epoch;
use crate::prelude::*;
use crate::threads;

/// The library takes thread ids from here. It reserves the lower ones for the main thread.
static NEXT_ID: AtomicI64 = AtomicI64::new(4);

pub fn register(natives: &mut Natives) {
    natives
        .class("java/lang/Thread")
        // Linux ignores the priorities of ordinary threads. The bindings of scoped values are never dropped from the
        // thread, so there are none to find on the stack.
        .inert(&["registerNatives", "setPriority0", "clearInterruptEvent"])
        .inert(&["findScopedValueBindings", "ensureMaterializedForStackWalk"])
        .leaf("currentThread", leaf!(|t| t.current_thread()))
        .leaf("setCurrentThread", leaf!(|t, _: Obj, thread: Obj| t.set_current_thread(Some(thread))))
        .leaf("currentCarrierThread", leaf!(|t| t.thread().object(t)))
        .leaf("scopedValueCache", leaf!(|t| t.scoped_value_cache()))
        .leaf("setScopedValueCache", leaf!(|t, cache: Option<Obj>| t.set_scoped_value_cache(cache)))
        .leaf("holdsLock", leaf!(|t, object: Obj| monitor::holds(t, object)))
        .leaf("getNextThreadIdOffset", leaf!(|_| NEXT_ID.as_ptr() as i64))
        .leaf("interrupt0", leaf!(|_, this: Obj| _ = threads::record_of(this).inspect(|record| record.interrupt())))
        .leaf("isAlive", leaf!(|_, this: Obj| threads::record_of(this).is_some()))
        .native("start0", threads::start)
        .native("yield", yield_now)
        .native("yield0", yield_now)
        .native("sleep", |t, milliseconds: i64| sleep_nanoseconds(t, milliseconds.saturating_mul(1_000_000)))
        .native("sleep0", sleep_nanoseconds)
        .native("sleepNanos0", sleep_nanoseconds)
        .native("getThreads", all_threads)
        .native("getAllThreads", all_threads)
        .native("setNativeName", set_native_name)
        .native("stop0", stop)
        .native("suspend0", |t, thread| give(t, thread, |_| Order::Suspend))
        .native("resume0", |t, thread| give(t, thread, |_| Order::Resume));
    natives
        .class("jdk/internal/misc/Unsafe")
        .leaf(
            "unpark",
            leaf!(|_, _: Obj, thread: Option<Obj>| {
                thread.and_then(threads::record_of).inspect(|record| record.parker.unpark());
            }),
        )
        .native("park", park);
}

/// Gives an order to a thread, unless it is not alive.
fn give(t: &mut Mutator, thread: Handle, order: impl Fn(&Mutator) -> Order<'_>) -> Throws<()> {
    // A thread that has just been started may not have attached yet.
    while t.stop_the_world(|t, world| threads::record_of(thread.obj(t)).is_some_and(|it| !world.give(it, order(t)))) {
        yield_now(t, ())?;
    }
    Ok(())
}

/// As in HotSpot, an interrupt gets the thread out of any wait.
fn stop(t: &mut Mutator, (thread, exception): (Handle, Handle)) -> Throws<()> {
    give(t, thread, |t| Order::Throw(exception.obj(t)))?;
    if let Some(record) = threads::record_of(thread.obj(t)).filter(|&record| !std::ptr::eq(record, t.thread())) {
        thread.set(t, INTERRUPTED.offset(), 1u8);
        record.interrupt();
    }
    Ok(())
}

pub fn all_threads(t: &mut Mutator, (): ()) -> Throws<Handle> {
    let (class, all) = (boot_class(t, "java/lang/Thread")?, threads::platform_threads(t));
    array_of(t, class, all, |_, thread| Ok(thread))
}

fn yield_now(t: &mut Mutator, (): ()) -> Throws<()> {
    t.blocking(std::thread::yield_now);
    Ok(())
}

fn set_native_name(t: &mut Mutator, (thread, name): (Handle, String)) -> Throws<()> {
    if t.thread().object(t) == Some(thread.obj(t)) {
        os::set_name(&name);
    }
    Ok(())
}

fn sleep_nanoseconds(t: &mut Mutator, nanoseconds: i64) -> Throws<()> {
    let Ok(nanoseconds) = u64::try_from(nanoseconds) else {
        return throw!(t, "IllegalArgumentException", "timeout value is negative");
    };
    let (thread, deadline) = (t.thread(), Instant::now() + Duration::from_nanos(nanoseconds));
    if nanoseconds == 0 {
        t.blocking(std::thread::yield_now);
    }
    while !t.take_interrupt() {
        if Instant::now() >= deadline {
            return Ok(());
        }
        t.blocking_as(ThreadStatus::Sleeping, || thread.wakeup.park(Some(deadline)));
    }
    throw!(t, "InterruptedException", "sleep interrupted")
}

/// `time` is milliseconds since the epoch if it is absolute, and otherwise nanoseconds from now, or zero for ever.
fn park(t: &mut Mutator, (_, is_absolute, time): (Handle, bool, i64)) -> Throws<()> {
    let thread = t.thread();
    if thread.parker.try_park() || t.is_interrupted() || time < 0 {
        return Ok(());
    }
    let timeout = match is_absolute {
        true => Some(Duration::from_millis(time as u64).saturating_sub(since_epoch())),
        false => (time != 0).then(|| Duration::from_nanos(time as u64)),
    };
    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    t.blocking_as(ThreadStatus::Parked { timed: timeout.is_some() }, || thread.parker.park(deadline));
    Ok(())
}
