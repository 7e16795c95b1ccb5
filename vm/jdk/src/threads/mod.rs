//! The life of a `java.lang.Thread`.

pub mod contention;
mod roll;
pub mod status;

use std::sync::OnceLock;

use cortado_runtime::threads::{monitor, spawn};
use cortado_runtime::{KnownField, ThreadStatus};

pub use self::roll::{census, platform_threads, reset_peak, tasks, wait_for_others};
use crate::prelude::*;

known_fields! {
    "java/lang/Thread" {
        RECORD = "eetop",
        NAME = "name",
        HOLDER = "holder",
        DAEMON = "daemon",
        STACK_SIZE = "stackSize",
        PRIORITY = "priority",
    }
    "java/lang/Thread$FieldHolder" {  HELD_DAEMON = "daemon", HELD_STACK_SIZE = "stackSize" }
}

const NORMAL_PRIORITY: i32 = 5;

static MAIN_GROUP: OnceLock<Global> = OnceLock::new();

/// An object, and the offset of a field in it.
type Place<'t> = (Obj<'t>, usize);

/// Finds a field that newer releases keep in the thread's holder.
fn locate<'t>(thread: Obj<'t>, own: &KnownField, held: &KnownField) -> Option<Place<'t>> {
    match HOLDER.try_offset() {
        Some(holder) => Some((thread.object(holder)?, held.offset())),
        None => Some((thread, own.offset())),
    }
}

pub fn is_daemon(thread: Obj<'_>) -> bool {
    locate(thread, &DAEMON, &HELD_DAEMON).is_some_and(|(holder, offset)| holder.get::<u8>(offset) != 0)
}

/// The VM's record of a thread that is alive.
pub fn record_of(thread: Obj<'_>) -> Option<&'static Thread> {
    // SAFETY: the field is zero or holds a record, and records are never freed.
    unsafe { (thread.get::<i64>(RECORD.offset()) as *const Thread).as_ref() }
}

fn set_record(thread: Obj<'_>, record: Option<&'static Thread>) {
    thread.set(RECORD.offset(), record.map_or(0, |record| std::ptr::from_ref(record) as i64));
}

pub fn is_virtual(object: Obj<'_>) -> bool {
    vm().boot_loader.find("java/lang/BaseVirtualThread").is_some_and(|class| object.is_instance_of(class))
}

/// Makes the calling OS thread one of the VM's, as yet without a `java.lang.Thread`.
pub fn attach() -> Mutator {
    Thread::new().attach()
}

/// Attaches the calling OS thread as a daemon, in native code, and detaches it when it ends.
#[cold]
pub fn attach_until_exit() -> Option<&'static Thread> {
    struct Farewell;
    impl Drop for Farewell {
        fn drop(&mut self) {
            // SAFETY: the thread is ending, so it is in native code and has no Java frames.
            Thread::current().inspect(|thread| detach(unsafe { Mutator::reclaim(thread) }));
        }
    }
    thread_local!(static FAREWELL: Farewell = const { Farewell });
    FAREWELL.try_with(|_| ()).ok()?;
    let mut t = attach();
    adopt(&mut t, None, None, true).ok()?;
    t.into_native();
    Thread::current()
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
    roll::claim(roll::enrol(thread.obj(t)).0);
    Ok(thread)
}

/// Implements `Thread.start0`.
pub fn start(t: &mut Mutator, thread: Handle) -> Throws<()> {
    let (object, record) = (thread.obj(t), Thread::new());
    let name = name_of(object);
    let stack_size =
        locate(object, &STACK_SIZE, &HELD_STACK_SIZE).map_or(0, |(holder, offset)| holder.get::<i64>(offset));
    set_record(object, Some(record));
    status::set(object, ThreadStatus::Runnable);
    let (key, global) = roll::enrol(object);
    let run = move || {
        let mut t = record.attach();
        roll::claim(key);
        t.set_thread_object(global.get(&t));
        // Detaching reports what was thrown.
        _ = t.call_named("java/lang/Thread", "run", "()V", &[global.handle().into()]);
        detach(t);
    };
    if t.blocking(|| spawn(&name, stack_size.try_into().unwrap_or(0), run)).is_ok() {
        return Ok(());
    }
    set_record(thread.obj(t), None);
    status::set_bits(thread.obj(t), status::NEW);
    roll::strike_off(t, key);
    record.recycle();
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
    roll::leave(&t);
    t.detach();
}

fn report_uncaught(t: &mut Mutator, thread: Handle) {
    let Some(exception) = t.take_pending() else { return };
    let arguments = [thread.into(), exception.into()];
    _ = t.call_named("java/lang/Thread", "dispatchUncaughtException", "(Ljava/lang/Throwable;)V", &arguments);
    if let Some(second) = t.take_pending() {
        let (class, name) = (second.class(t), name_of(thread.obj(t)));
        Stream::Error
            .line(format_args!("\nException: {class} thrown from the UncaughtExceptionHandler in thread \"{name}\""));
    }
}

pub fn name_of(thread: Obj<'_>) -> String {
    thread.object(NAME.offset()).map(strings::to_rust).unwrap_or_default()
}
