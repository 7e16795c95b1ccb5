//! `ThreadMXBean`: processor time, allocation, what each thread is waiting for, and deadlocks.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hashbrown::HashMap;

use super::snapshot::{self, id_of};
use crate::natives::{stack_trace, thread};
use crate::prelude::*;
use crate::threads;
use crate::threads::contention::{self, IS_TIMED};
use crate::threads::status::{BLOCKED, PARKED};

/// The last bits of the id of a thread's clock, as Linux forms them.
const USER_CLOCK: i32 = 5;
const TOTAL_CLOCK: i32 = 6;

static MEASURES_TIME: AtomicBool = AtomicBool::new(true);
static MEASURES_ALLOCATION: AtomicBool = AtomicBool::new(true);

pub fn register(natives: &mut Natives) {
    natives
        .class("sun/management/VMManagementImpl")
        .leaf("isThreadCpuTimeEnabled", leaf!(|_| MEASURES_TIME.load(Relaxed)))
        .leaf("isThreadContentionMonitoringEnabled", leaf!(|_| IS_TIMED.load(Relaxed)))
        .leaf("isThreadAllocatedMemoryEnabled", leaf!(|_| MEASURES_ALLOCATION.load(Relaxed)))
        .leaf("getTotalThreadCount", leaf!(|_| threads::census().started as i64))
        .leaf("getLiveThreadCount", leaf!(|_| threads::census().alive as i32))
        .leaf("getPeakThreadCount", leaf!(|_| threads::census().peak as i32))
        .native("getDaemonThreadCount", |_, ()| {
            let census = threads::census();
            Ok((census.alive - census.non_daemons) as i32)
        });
    natives
        .class("sun/management/ThreadImpl")
        .leaf("resetPeakThreadCount0", leaf!(|_| threads::reset_peak()))
        .leaf("setThreadCpuTimeEnabled0", leaf!(|_, enabled: bool| MEASURES_TIME.store(enabled, Relaxed)))
        .leaf("getThreadTotalCpuTime0", leaf!(|t, id: i64| processor_time(t, id, TOTAL_CLOCK)))
        .leaf("getThreadUserCpuTime0", leaf!(|t, id: i64| processor_time(t, id, USER_CLOCK)))
        .leaf("getThreadTotalCpuTime1", leaf!(|t, ids: Obj, times: Obj| processor_times(t, ids, times, TOTAL_CLOCK)))
        .leaf("getThreadUserCpuTime1", leaf!(|t, ids: Obj, times: Obj| processor_times(t, ids, times, USER_CLOCK)))
        .leaf("setThreadContentionMonitoringEnabled0", leaf!(|_, enabled: bool| IS_TIMED.store(enabled, Relaxed)))
        .native("resetContentionTimes0", |t, ()| {
            let all = threads::platform_threads(t);
            all.iter().filter_map(|thread| threads::status::holder(thread.obj(t))).for_each(contention::reset_times);
            Ok(())
        })
        .leaf("setThreadAllocatedMemoryEnabled0", leaf!(|_, enabled: bool| MEASURES_ALLOCATION.store(enabled, Relaxed)))
        .native("getThreadAllocatedMemory0", |t, id: i64| {
            Ok(if id == 0 { t.allocated() as i64 } else { allocated(t, &[id])[0] })
        })
        .native("getThreadAllocatedMemory1", |t, (ids, sizes): (Handle, Handle)| {
            let ids = ids.obj(t).elements().to_vec();
            let bytes = allocated(t, &ids);
            // SAFETY: the library made the array for the answers.
            unsafe { sizes.obj(t).elements_mut() }.copy_from_slice(&bytes);
            Ok(())
        })
        .native("getTotalThreadAllocatedMemory", |t, ()| {
            Ok(t.stop_the_world(|_, world| {
                let by_living: u64 = world.threads().iter().map(|thread| world.allocated_by(thread)).sum();
                (threads::census().allocated + by_living) as i64
            }))
        })
        .native("getThreads", thread::all_threads)
        .native("findMonitorDeadlockedThreads0", |t, ()| deadlocked(t, BLOCKED))
        .native("findDeadlockedThreads0", |t, ()| deadlocked(t, BLOCKED | PARKED))
        .native("dumpThreads0", describe_all)
        .native("getThreadInfo1", |t, (ids, depth, results): (Handle, i32, Handle)| {
            let infos = describe_all(t, (Some(ids), false, false, depth))?;
            (0..infos.length(t)).for_each(|index| results.obj(t).set_element(index, infos.obj(t).element(index)));
            Ok(())
        });
}

/// Nanoseconds, or -1 if no such thread runs. Id 0 is the current thread.
fn processor_time(t: &Mutator, id: i64, clock: i32) -> i64 {
    let find = || threads::tasks(t).into_iter().find(|&(thread, _)| id_of(thread) == id).map(|(_, task)| task);
    time_of(if id == 0 { Some(0) } else { find() }, clock)
}

fn time_of(task: Option<libc::pid_t>, clock: i32) -> i64 {
    task.and_then(|task| crate::natives::system::read_clock(!task << 3 | clock)).unwrap_or(-1)
}

fn processor_times(t: &Mutator, ids: Obj<'_>, times: Obj<'_>, clock: i32) {
    // SAFETY: the library made the array for the answers.
    let times = unsafe { times.elements_mut() };
    let tasks: HashMap<_, _> = threads::tasks(t).into_iter().map(|(thread, task)| (id_of(thread), task)).collect();
    times.iter_mut().zip(ids.elements::<i64>()).for_each(|(time, id)| *time = time_of(tasks.get(id).copied(), clock));
}

/// The bytes that each thread has allocated, or -1 if no such thread runs.
fn allocated(t: &mut Mutator, ids: &[i64]) -> Vec<i64> {
    t.stop_the_world(|t, world| {
        let entry = |thread: Obj<'_>| Some((id_of(thread), world.allocated_by(threads::record_of(thread)?) as i64));
        let by_id: HashMap<_, _> = threads::platform_threads(t).iter().filter_map(|it| entry(it.obj(t))).collect();
        ids.iter().map(|id| by_id.get(id).copied().unwrap_or(-1)).collect()
    })
}

/// The threads on a cycle of waits of these kinds, or null.
fn deadlocked(t: &mut Mutator, kinds: i32) -> Throws<Option<Handle>> {
    let all = snapshot::take(t, false);
    let found: Vec<_> = snapshot::deadlocks(&all, kinds).concat().into_iter().map(|at| Some(all[at].thread)).collect();
    let class = boot_class(t, "java/lang/Thread")?;
    (!found.is_empty()).then(|| new_array_of(t, class, &found)).transpose()
}

/// A `ThreadInfo` or null for each id, or with no ids for every thread. A negative depth is no limit.
fn describe_all(
    t: &mut Mutator,
    (ids, monitors, synchronizers, depth): (Option<Handle>, bool, bool, i32),
) -> Throws<Handle> {
    let (class, all) = (boot_class(t, "java/lang/management/ThreadInfo")?, snapshot::take(t, synchronizers));
    let positions: HashMap<_, _> = all.iter().map(|snapshot| snapshot.id(t)).zip(0..).collect();
    let wanted: Vec<Option<usize>> = match ids {
        Some(ids) => ids.obj(t).elements::<i64>().iter().map(|id| positions.get(id).copied()).collect(),
        None => (0..all.len()).map(Some).collect(),
    };
    let depth = depth.try_into().unwrap_or(usize::MAX);
    let describe = |t: &mut Mutator, position: usize| {
        let snapshot = &all[position];
        let is_shown = |(_, taken_at): &&(Handle, Option<usize>)| monitors && taken_at.is_none_or(|at| at < depth);
        let held: Vec<_> = snapshot.monitors.iter().filter(is_shown).collect();
        let depths: Vec<_> = held.iter().map(|(_, taken_at)| taken_at.map_or(-1, |at| at as i32)).collect();
        let holder = snapshot.holder.map(|holder| all[holder].thread);
        let state = [snapshot.thread.into(), snapshot.status.into(), snapshot.awaited.into(), holder.into()];
        let figures =
            threads::status::holder(snapshot.thread.obj(t)).map(|it| contention::figures(it, snapshot.status));
        let stack = [
            stack_trace::to_elements(t, snapshot.frames.iter().copied().take(depth).collect())?,
            array_of(t, Class::object(), held, |_, &(monitor, _)| Ok(monitor))?,
            new_primitive_array(t, &depths)?,
            array_of(t, Class::object(), &snapshot.synchronizers, |_, &synchronizer| Ok(synchronizer))?,
        ];
        let descriptor = "(Ljava/lang/Thread;ILjava/lang/Object;Ljava/lang/Thread;JJJJ[Ljava/lang/StackTraceElement;\
                          [Ljava/lang/Object;[I[Ljava/lang/Object;)V";
        t.construct(
            class,
            descriptor,
            &[state, figures.unwrap_or_default().map(Value::Long), stack.map(Value::from)].concat(),
        )
    };
    array_of(t, class, wanted, |t, position| position.map(|position| describe(t, position)).transpose())
}
