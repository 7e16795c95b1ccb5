//! The life of a `java.lang.Thread`.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use cortado_runtime::threads::{monitor, spawn};
use cortado_runtime::{KnownField, Thread, ThreadStatus};
use parking_lot::{Condvar, Mutex};

use crate::management::contention;
use crate::prelude::*;

known_fields! {
    "java/lang/Thread" {
        RECORD = "eetop",
        NAME = "name",
        HOLDER = "holder",
        STATUS = "threadStatus",
        DAEMON = "daemon",
        STACK_SIZE = "stackSize",
        PRIORITY = "priority",
    }
    "java/lang/Thread$FieldHolder" { HELD_STATUS = "threadStatus", HELD_DAEMON = "daemon", HELD_STACK_SIZE = "stackSize" }
}

const NORMAL_PRIORITY: i32 = 5;

struct Member {
    thread: Global,
    is_daemon: bool,
    /// The kernel's number for the thread, once it runs.
    task: Option<libc::pid_t>,
}

/// How many threads there are, and have been.
#[derive(Clone, Copy)]
pub struct Census {
    pub started: u64,
    pub alive: usize,
    pub non_daemons: usize,
    pub peak: usize,
    /// The bytes that the threads which have ended allocated.
    pub allocated: u64,
}

/// The threads that have started and not ended.
struct Roll {
    /// By order of starting.
    members: BTreeMap<u64, Member>,
    census: Census,
}

static ROLL: Mutex<Roll> = Mutex::new(Roll {
    members: BTreeMap::new(),
    census: Census { started: 0, alive: 0, non_daemons: 0, peak: 0, allocated: 0 },
});
static ENDED: Condvar = Condvar::new();
static MAIN_GROUP: OnceLock<Global> = OnceLock::new();

thread_local! {
    static CURRENT: Cell<Option<&'static Thread>> = const { Cell::new(None) };
    static ROLL_KEY: Cell<Option<u64>> = const { Cell::new(None) };
}

/// The object and offset of a field that newer releases keep in the thread's holder.
fn locate<'t>(thread: Obj<'t>, own: &KnownField, held: &KnownField) -> Option<(Obj<'t>, usize)> {
    match HOLDER.try_offset() {
        Some(holder) => Some((thread.object(holder)?, held.offset())),
        None => Some((thread, own.offset())),
    }
}

pub fn set_status(thread: Obj<'_>, status: ThreadStatus) {
    // The bits are JVMTI's.
    let bits: i32 = match status {
        ThreadStatus::Runnable => 0x005,
        ThreadStatus::Blocked => 0x401,
        ThreadStatus::Waiting { timed: false } => 0x191,
        ThreadStatus::Waiting { timed: true } => 0x1a1,
        ThreadStatus::Parked { timed: false } => 0x291,
        ThreadStatus::Parked { timed: true } => 0x2a1,
        ThreadStatus::Sleeping => 0x0e1,
        ThreadStatus::Terminated => 0x002,
    };
    if let Some((holder, offset)) = locate(thread, &STATUS, &HELD_STATUS) {
        contention::note_change(holder, holder.get(offset), bits);
        holder.set(offset, bits);
    }
}

/// The object that has the thread's status.
pub fn status_holder(thread: Obj<'_>) -> Option<Obj<'_>> {
    locate(thread, &STATUS, &HELD_STATUS).map(|(holder, _)| holder)
}

pub fn is_daemon(thread: Obj<'_>) -> bool {
    locate(thread, &DAEMON, &HELD_DAEMON).is_some_and(|(holder, offset)| holder.get::<u8>(offset) != 0)
}

/// The bits that [`set_status`] wrote.
pub fn status_bits(thread: Obj<'_>) -> i32 {
    locate(thread, &STATUS, &HELD_STATUS).map_or(0, |(holder, offset)| holder.get(offset))
}

/// The VM's record of a thread that is alive.
pub fn record_of(thread: Obj<'_>) -> Option<&'static Thread> {
    // SAFETY: the field is zero or holds a record, and records are never freed.
    unsafe { (thread.get::<i64>(RECORD.offset()) as *const Thread).as_ref() }
}

fn set_record(thread: Obj<'_>, record: Option<&'static Thread>) {
    thread.set(RECORD.offset(), record.map_or(0, |record| std::ptr::from_ref(record) as i64));
}

/// The record of the calling OS thread, if it is attached.
pub fn current() -> Option<&'static Thread> {
    CURRENT.get()
}

pub fn is_virtual(object: Obj<'_>) -> bool {
    vm().boot_loader.find("java/lang/BaseVirtualThread").is_some_and(|class| object.is_instance_of(class))
}

/// Every live `java.lang.Thread` but the virtual ones.
pub fn platform_threads(t: &Mutator) -> Vec<Handle> {
    let all: Vec<_> = ROLL.lock().members.values().filter_map(|member| member.thread.get(t)).collect();
    all.into_iter().filter(|&thread| !is_virtual(thread)).map(|thread| t.handle(thread)).collect()
}

pub fn census() -> Census {
    ROLL.lock().census
}

pub fn reset_peak() {
    let census = &mut ROLL.lock().census;
    census.peak = census.alive;
}

/// The kernel's number for the first running thread that `is_wanted`.
pub fn task_of(t: &Mutator, is_wanted: impl Fn(Obj<'_>) -> bool) -> Option<libc::pid_t> {
    ROLL.lock().members.values().find(|member| member.thread.get(t).is_some_and(&is_wanted))?.task
}

fn enrol(thread: Obj<'_>) -> (u64, Global) {
    let is_daemon = is_daemon(thread);
    let (Roll { members, census }, thread) = (&mut *ROLL.lock(), Global::new(thread));
    census.started += 1;
    census.alive += 1;
    census.non_daemons += usize::from(!is_daemon);
    census.peak = census.peak.max(census.alive);
    members.insert(census.started, Member { thread, is_daemon, task: None });
    (census.started, thread)
}

/// Makes an entry of the roll the calling thread's.
fn claim(key: u64) {
    ROLL_KEY.set(Some(key));
    // SAFETY: `gettid` has no preconditions.
    let task = unsafe { libc::gettid() };
    ROLL.lock().members.entry(key).and_modify(|member| member.task = Some(task));
}

fn strike_off(t: &Mutator, key: u64) {
    let Roll { members, census } = &mut *ROLL.lock();
    if let Some(member) = members.remove(&key) {
        member.thread.release(t);
        census.alive -= 1;
        census.non_daemons -= usize::from(!member.is_daemon);
        if census.non_daemons <= 1 {
            ENDED.notify_all();
        }
    }
}

/// Waits until no other thread keeps the VM alive.
pub fn wait_for_others(counts_itself: bool) {
    ENDED.wait_while(&mut ROLL.lock(), |roll| roll.census.non_daemons > usize::from(counts_itself));
}

/// Makes the calling OS thread one of the VM's, as yet without a `java.lang.Thread`.
pub fn attach() -> Mutator {
    attach_as(Thread::new())
}

/// Attaches the calling OS thread as a daemon, in native code, and detaches it when it ends.
#[cold]
pub fn attach_until_exit() -> Option<&'static Thread> {
    struct Farewell;
    impl Drop for Farewell {
        fn drop(&mut self) {
            // SAFETY: the thread is ending, so it is in native code and has no Java frames.
            current().inspect(|thread| detach(unsafe { Mutator::reclaim(thread) }));
        }
    }
    thread_local!(static FAREWELL: Farewell = const { Farewell });
    FAREWELL.try_with(|_| ()).ok()?;
    let mut t = attach();
    adopt(&mut t, None, None, true).ok()?;
    t.into_native();
    current()
}

fn attach_as(record: &'static Thread) -> Mutator {
    CURRENT.set(Some(record));
    record.attach()
}

/// Makes the first thread groups and the first thread.
pub fn adopt_main_thread(t: &mut Mutator) -> Throws<()> {
    let class = boot_class(t, "java/lang/ThreadGroup")?;
    let arguments = [t.construct(class, "()V", &[])?.into(), strings::new(t, "main")?.into()];
    let group = t.construct(class, "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V", &arguments)?;
    MAIN_GROUP.get_or_init(|| Global::new(group.obj(t)));
    construct_current(t, Some("main"), group, false).map(drop)
}

/// Gives an attached thread its `java.lang.Thread`, by default in the main group.
pub fn adopt(t: &mut Mutator, name: Option<&str>, group: Option<Handle>, is_daemon: bool) -> Throws<()> {
    let group = group.or(MAIN_GROUP.get().map(|group| group.handle())).expect("the main thread comes first");
    t.scoped(|t| {
        let thread = construct_current(t, name, group, is_daemon).inspect_err(|_| t.set_thread_object(None))?;
        // Older groups list their members.
        let add = boot_class(t, "java/lang/ThreadGroup")?.declared_method("add", "(Ljava/lang/Thread;)V");
        add.map_or(Ok(()), |add| t.call(add, &[group.into(), thread.into()]).map(drop))
    })
}

fn construct_current(t: &mut Mutator, name: Option<&str>, group: Handle, is_daemon: bool) -> Throws<Handle> {
    let class = boot_class(t, "java/lang/Thread")?;
    let thread = new_instance(t, class)?;
    // The constructor takes the current thread, which is this one, for the parent.
    set_record(thread.obj(t), Some(t.thread()));
    t.set_thread_object(Some(thread.obj(t)));
    PRIORITY.try_offset().inspect(|&offset| thread.set(t, offset, NORMAL_PRIORITY));
    let (descriptor, second) = match name {
        Some(name) => ("(Ljava/lang/ThreadGroup;Ljava/lang/String;)V", Some(strings::new(t, name)?)),
        None => ("(Ljava/lang/ThreadGroup;Ljava/lang/Runnable;)V", None),
    };
    let constructor = lookup::method_or_throw(t, class, "<init>", descriptor)?;
    t.call(constructor, &[thread.into(), group.into(), second.into()])?;
    locate(thread.obj(t), &DAEMON, &HELD_DAEMON).inspect(|(holder, offset)| holder.set(*offset, u8::from(is_daemon)));
    t.set_status(ThreadStatus::Runnable);
    claim(enrol(thread.obj(t)).0);
    Ok(thread)
}

/// Implements `Thread.start0`.
pub fn start(t: &mut Mutator, thread: Handle) -> Throws<()> {
    let (object, record) = (thread.obj(t), Thread::new());
    let name = name_of(object);
    let stack_size =
        locate(object, &STACK_SIZE, &HELD_STACK_SIZE).map_or(0, |(holder, offset)| holder.get::<i64>(offset));
    set_record(object, Some(record));
    set_status(object, ThreadStatus::Runnable);
    let (key, global) = enrol(object);
    let run = move || {
        let mut t = attach_as(record);
        claim(key);
        t.set_thread_object(global.get(&t));
        // Detaching reports what was thrown.
        _ = t.call_named("java/lang/Thread", "run", "()V", &[global.handle().into()]);
        detach(t);
    };
    if t.blocking(|| spawn(&name, stack_size.try_into().unwrap_or(0), run)).is_ok() {
        return Ok(());
    }
    set_record(thread.obj(t), None);
    set_status(thread.obj(t), ThreadStatus::Terminated);
    strike_off(t, key);
    let reason = "unable to create native thread: possibly out of memory or process/resource limits reached";
    Err(exceptions::out_of_memory(t, reason))
}

/// Ends the current thread: reports its pending exception, and wakes those that join it.
pub fn detach(mut t: Mutator) {
    if let Some(thread) = t.thread().object(&t).map(|thread| t.handle(thread)) {
        report_uncaught(&mut t, thread);
        _ = t.call_named("java/lang/Thread", "exit", "()V", &[thread.into()]);
        t.take_pending();
        monitor::enter(&mut t, thread);
        t.set_status(ThreadStatus::Terminated);
        set_record(thread.obj(&t), None);
        monitor::try_notify(&t, thread.obj(&t), true);
        monitor::try_exit(&t, thread.obj(&t));
    }
    ROLL_KEY.take().inspect(|&key| strike_off(&t, key));
    ROLL.lock().census.allocated += t.allocated();
    CURRENT.set(None);
    t.detach();
}

fn report_uncaught(t: &mut Mutator, thread: Handle) {
    let Some(exception) = t.take_pending() else { return };
    let arguments = [thread.into(), exception.into()];
    _ = t.call_named("java/lang/Thread", "dispatchUncaughtException", "(Ljava/lang/Throwable;)V", &arguments);
    if let Some(second) = t.take_pending() {
        let (class, name) = (second.class(t), name_of(thread.obj(t)));
        eprintln!("\nException: {class} thrown from the UncaughtExceptionHandler in thread \"{name}\"");
    }
}

pub fn name_of(thread: Obj<'_>) -> String {
    thread.object(NAME.offset()).map(strings::to_rust).unwrap_or_default()
}
