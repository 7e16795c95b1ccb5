//! `ThreadMXBean`: processor time, what each thread is waiting for, and deadlocks.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cortado_runtime::execution::JavaFrame;
use cortado_runtime::threads::monitor;
use hashbrown::HashMap;

use crate::natives::{stack_trace, thread};
use crate::prelude::*;
use crate::threads;

known_fields! {
    "java/lang/Thread" { ID = "tid", BLOCKER = "parkBlocker" }
    "java/util/concurrent/locks/AbstractOwnableSynchronizer" { OWNER = "exclusiveOwnerThread" }
}

/// Bits of a thread's status.
const PARKED: i32 = 0x200;
const BLOCKED: i32 = 0x400;

/// The last bits of the id of a thread's clock, as Linux forms them.
const USER_CLOCK: i32 = 5;
const TOTAL_CLOCK: i32 = 6;

static MEASURES_TIME: AtomicBool = AtomicBool::new(true);

pub fn register(natives: &mut Natives) {
    natives
        .class("sun/management/VMManagementImpl")
        .leaf("isThreadCpuTimeEnabled", leaf!(|_| MEASURES_TIME.load(Relaxed)))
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
    let task = if id == 0 { Some(0) } else { threads::task_of(t, |thread| thread.get::<i64>(ID.offset()) == id) };
    task.and_then(|task| crate::natives::system::read_clock(!task << 3 | clock)).unwrap_or(-1)
}

fn processor_times(t: &Mutator, ids: Obj<'_>, times: Obj<'_>, clock: i32) {
    // SAFETY: the library made the array for the answers.
    let times = unsafe { times.elements_mut() };
    times.iter_mut().zip(ids.elements()).for_each(|(time, &id)| *time = processor_time(t, id, clock));
}

/// One thread at one moment.
struct Snapshot {
    thread: Handle,
    status: i32,
    frames: Vec<JavaFrame>,
    monitors: Vec<Handle>,
    /// The monitor or the synchronizer that it is waiting for.
    awaited: Option<Handle>,
    /// The position of the snapshot of the thread that holds that.
    holder: Option<usize>,
}

fn snapshots(t: &mut Mutator) -> Vec<Snapshot> {
    t.stop_the_world(|t, world| {
        let take = |thread: Handle| {
            let status = threads::status_bits(thread.obj(t));
            let frames = stack_trace::visible_frames(t, world, thread.obj(t))?;
            let usage = monitor::usage(t, world, threads::record_of(thread.obj(t))?);
            let awaited = if status & PARKED == 0 { usage.awaited } else { thread.object(t, BLOCKER.offset()) };
            Some(Snapshot { thread, status, frames, monitors: usage.held, awaited, holder: None })
        };
        let mut all: Vec<_> = threads::platform_threads(t).into_iter().filter_map(take).collect();
        let (mut by_thread, mut by_monitor) = (HashMap::new(), HashMap::new());
        for (position, snapshot) in all.iter().enumerate() {
            by_thread.insert(snapshot.thread.obj(t).address(), position);
            by_monitor.extend(snapshot.monitors.iter().map(|monitor| (monitor.obj(t).address(), position)));
        }
        let ownable = vm().boot_loader.find("java/util/concurrent/locks/AbstractOwnableSynchronizer");
        for snapshot in &mut all {
            snapshot.holder = snapshot.awaited.map(|awaited| awaited.obj(t)).and_then(|awaited| {
                if snapshot.status & PARKED == 0 {
                    return by_monitor.get(&awaited.address()).copied();
                }
                let owner = awaited.is_instance_of(ownable?).then(|| awaited.object(OWNER.offset()))??;
                by_thread.get(&owner.address()).copied()
            });
        }
        all
    })
}

/// The threads on a cycle of waits of these kinds, or null.
fn deadlocked(t: &mut Mutator, kinds: i32) -> Throws<Option<Handle>> {
    let all = snapshots(t);
    let next = |&position: &usize| all[position].holder.filter(|_| all[position].status & kinds != 0);
    let (mut first_walk, mut found) = (vec![None; all.len()], Vec::new());
    for start in 0..all.len() {
        let mut path = std::iter::successors(Some(start), next);
        let end =
            path.find(|&position| first_walk[position].is_some() || first_walk[position].replace(start).is_some());
        if let Some(entry) = end.filter(|&position| first_walk[position] == Some(start)) {
            let others = std::iter::successors(next(&entry), next).take_while(|&position| position != entry);
            found.extend(std::iter::once(entry).chain(others).map(|position| Some(all[position].thread)));
        }
    }
    let class = boot_class(t, "java/lang/Thread")?;
    (!found.is_empty()).then(|| new_array_of(t, class, &found)).transpose()
}

/// A `ThreadInfo` or null for each id, or with no ids for every thread. A negative depth is no limit.
fn describe_all(
    t: &mut Mutator,
    (ids, monitors, synchronizers, depth): (Option<Handle>, bool, bool, i32),
) -> Throws<Handle> {
    let (class, all) = (boot_class(t, "java/lang/management/ThreadInfo")?, snapshots(t));
    let id_of = |snapshot: &Snapshot| snapshot.thread.get::<i64>(t, ID.offset());
    let positions: HashMap<_, _> = all.iter().map(id_of).zip(0..).collect();
    let wanted: Vec<Option<usize>> = match ids {
        Some(ids) => ids.obj(t).elements::<i64>().iter().map(|id| positions.get(id).copied()).collect(),
        None => (0..all.len()).map(Some).collect(),
    };
    // Without a walk of the heap, a synchronizer is known only if some thread is waiting for it.
    let mut contended = vec![Vec::<Handle>::new(); all.len()];
    for waiter in all.iter().filter(|waiter| synchronizers && waiter.status & PARKED != 0) {
        if let Some((held, awaited)) = waiter.holder.map(|holder| &mut contended[holder]).zip(waiter.awaited) {
            held.extend(held.iter().all(|known| known.obj(t) != awaited.obj(t)).then_some(awaited));
        }
    }
    let describe = |t: &mut Mutator, position: usize| {
        let snapshot = &all[position];
        let held = if monitors { &snapshot.monitors[..] } else { &[] };
        let frames = snapshot.frames.iter().copied().take(depth.try_into().unwrap_or(usize::MAX)).collect();
        let holder = snapshot.holder.map(|holder| all[holder].thread);
        let state = [snapshot.thread.into(), snapshot.status.into(), snapshot.awaited.into(), holder.into()];
        // The VM neither counts nor times waits, and does not note which frame took a monitor.
        let contention = [0, -1, 0, -1].map(Value::Long);
        let stack = [
            stack_trace::to_elements(t, frames)?,
            array_of(t, Class::object(), held, |_, &monitor| Ok(monitor))?,
            new_primitive_array(t, &vec![-1i32; held.len()])?,
            array_of(t, Class::object(), &contended[position], |_, &synchronizer| Ok(synchronizer))?,
        ];
        let descriptor = "(Ljava/lang/Thread;ILjava/lang/Object;Ljava/lang/Thread;JJJJ[Ljava/lang/StackTraceElement;\
                          [Ljava/lang/Object;[I[Ljava/lang/Object;)V";
        t.construct(class, descriptor, &[state, contention, stack.map(Value::from)].concat())
    };
    array_of(t, class, wanted, |t, position| position.map(|position| describe(t, position)).transpose())
}
