//! Every thread at one moment: where it is, what it holds and what it is waiting for.

use cortado_runtime::execution::JavaFrame;
use cortado_runtime::gc;
use cortado_runtime::threads::StoppedWorld;
use hashbrown::HashMap;

use crate::natives::stack_trace;
use crate::prelude::*;
use crate::threads;
use crate::threads::status::PARKED;

known_fields! {
    "java/lang/Thread" { ID = "tid", BLOCKER = "parkBlocker" }
    "java/util/concurrent/locks/AbstractOwnableSynchronizer" { OWNER = "exclusiveOwnerThread" }
}

pub struct Snapshot {
    pub thread: Handle,
    pub status: i32,
    pub frames: Vec<JavaFrame>,
    /// Each with the position of the frame that entered it.
    pub monitors: Vec<(Handle, Option<usize>)>,
    /// The locks of `java.util.concurrent` that it holds, if they were asked for.
    pub synchronizers: Vec<Handle>,
    /// The monitor or the synchronizer that it is waiting for.
    pub awaited: Option<Handle>,
    /// The position of the snapshot of the thread that holds that.
    pub holder: Option<usize>,
}

pub fn id_of(thread: Obj<'_>) -> i64 {
    thread.get(ID.offset())
}

impl Snapshot {
    /// `None` unless it is a platform thread that is alive.
    pub fn of(t: &Mutator, world: &StoppedWorld, thread: Handle) -> Option<Self> {
        let (status, record) = (threads::status::bits(thread.obj(t)), threads::record_of(thread.obj(t))?);
        let frames = stack_trace::visible_frames(t, world, thread.obj(t))?;
        let awaited = match status & PARKED {
            0 => world.awaited_by(t, record),
            _ => thread.object(t, BLOCKER.offset()),
        };
        let mut monitors = world.monitors_of(t, record);
        monitors.retain(|(monitor, _)| status & PARKED != 0 || awaited.is_none_or(|it| it.obj(t) != monitor.obj(t)));
        let all_frames = if monitors.is_empty() { Vec::new() } else { world.frames_of(record) };
        for (_, position) in &mut monitors {
            let visible = |at: usize| all_frames.iter().take(at).filter(|frame| !frame.method.traits.hidden).count();
            *position = position.map(visible).filter(|&visible| visible < frames.len());
        }
        Some(Self { thread, status, frames, monitors, synchronizers: Vec::new(), awaited, holder: None })
    }

    pub fn id(&self, t: &Mutator) -> i64 {
        id_of(self.thread.obj(t))
    }
}

/// The platform threads. Finding their synchronizers takes a search of the whole heap.
pub fn take(t: &mut Mutator, with_synchronizers: bool) -> Vec<Snapshot> {
    t.stop_the_world(|t, world| {
        let t = &*t;
        let mut all: Vec<_> =
            threads::platform_threads(t).into_iter().filter_map(|it| Snapshot::of(t, world, it)).collect();
        let (mut by_thread, mut by_monitor) = (HashMap::new(), HashMap::new());
        for (position, snapshot) in all.iter().enumerate() {
            by_thread.insert(snapshot.thread.obj(t).address(), position);
            by_monitor.extend(snapshot.monitors.iter().map(|(monitor, _)| (monitor.obj(t).address(), position)));
        }
        let ownable = vm().boot_loader.find("java/util/concurrent/locks/AbstractOwnableSynchronizer");
        let owner_of = |object: Obj<'_>| {
            let owner = object.is_instance_of(ownable?).then(|| object.object(OWNER.offset()))??;
            by_thread.get(&owner.address()).copied()
        };
        for snapshot in &mut all {
            snapshot.holder = snapshot.awaited.and_then(|awaited| match snapshot.status & PARKED {
                0 => by_monitor.get(&awaited.obj(t).address()).copied(),
                _ => owner_of(awaited.obj(t)),
            });
        }
        if with_synchronizers {
            gc::each_reachable(t, world, |object| {
                owner_of(object).inspect(|&owner| all[owner].synchronizers.push(t.handle(object)));
            });
        }
        all
    })
}

/// The cycles of waits of these kinds. Each thread waits for the next.
pub fn deadlocks(all: &[Snapshot], kinds: i32) -> Vec<Vec<usize>> {
    let next = |&position: &usize| all[position].holder.filter(|_| all[position].status & kinds != 0);
    let (mut first_walk, mut cycles) = (vec![None; all.len()], Vec::new());
    for start in 0..all.len() {
        let mut path = std::iter::successors(Some(start), next);
        let end =
            path.find(|&position| first_walk[position].is_some() || first_walk[position].replace(start).is_some());
        if let Some(entry) = end.filter(|&position| first_walk[position] == Some(start)) {
            let others = std::iter::successors(next(&entry), next).take_while(|&position| position != entry);
            cycles.push(std::iter::once(entry).chain(others).collect());
        }
    }
    cycles
}
