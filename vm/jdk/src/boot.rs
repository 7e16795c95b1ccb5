//! Bringing the class library up, in the order that it expects.

use cortado_runtime::classes;

use crate::natives::stack_trace;
use crate::prelude::*;
use crate::{agents, boot_layer, launch, threads};

known_fields! {
    "jdk/internal/misc/UnsafeConstants" {
        ADDRESS_SIZE = "ADDRESS_SIZE0",
        PAGE_SIZE = "PAGE_SIZE",
        UNALIGNED_ACCESS = "UNALIGNED_ACCESS",
    }
}

/// Makes the current thread the main thread of a working Java system.
pub fn boot(t: &mut Mutator) -> Throws<()> {
    classes::bootstrap(t)?;
    if !is_loading_watched() {
        t.start_forerunner();
    }
    initialise(t, &["java/lang/String", "java/lang/System", "java/lang/Class"])?;
    threads::adopt_main_thread(t)?;
    initialise(t, &["java/lang/Module"])?;
    describe_machine(t)?;
    exceptions::prepare(t)?;
    initialise(t, &["java/lang/reflect/Method", "java/lang/ref/Finalizer"])?;
    t.call_named("java/lang/System", "initPhase1", "()V", &[])?;
    // Threads that raced to initialise these could deadlock.
    initialise(
        t,
        &["java/lang/invoke/MethodHandle", "java/lang/invoke/MemberName", "java/lang/invoke/MethodHandleNatives"],
    )?;
    boot_layer::start(t)?;
    t.call_named("java/lang/System", "initPhase3", "()V", &[])?;
    // The program sees the same hashes whether or not the archive has spared some.
    t.restart_hashes();
    if agents::start_all(t).is_err() {
        crate::jni::describe_exception(t, ())?;
        Stream::Error.line(format_args!("Error: processing of -javaagent failed"));
        launch::exit(t, 1);
    }
    crate::management::start_agent(t)
}

/// Whether something could tell when a boot class is loaded, or supply another.
fn is_loading_watched() -> bool {
    let (launch, has_patches) = (&library().launch, library().boot_classes.has_patches());
    !launch.agents.is_empty() || launch.switches.logs_classes || !launch.boot_class_path.is_empty() || has_patches
}

fn initialise(t: &mut Mutator, names: &[&str]) -> Throws<()> {
    names.iter().try_for_each(|name| boot_class(t, name).map(drop))
}

fn describe_machine(t: &mut Mutator) -> Throws<()> {
    let constants = boot_class(t, "jdk/internal/misc/UnsafeConstants")?.mirror_obj();
    constants.set(ADDRESS_SIZE.offset(), size_of::<usize>() as i32);
    // SAFETY: `sysconf` has no preconditions.
    constants.set(PAGE_SIZE.offset(), unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as i32);
    constants.set(UNALIGNED_ACCESS.offset(), 1u8);
    Ok(())
}

/// The pending exception and its causes, written out without running any Java code.
pub fn describe_failure(t: &Mutator) -> String {
    let cause = |&exception: &Handle| {
        exception.object(t, exceptions::CAUSE.offset()).filter(|cause| cause.obj(t) != exception.obj(t))
    };
    let describe = |exception: Handle| {
        let exception = exception.obj(t);
        let message = exceptions::message_of(exception).map_or_else(String::new, |message| format!(": {message}"));
        let frames = exception.object(exceptions::BACKTRACE.offset()).map(exceptions::backtrace_frames);
        format!("{}{message}{}", exception.class(), stack_trace::spell(&frames.unwrap_or_default()))
    };
    const LONGEST_CHAIN: usize = 16;
    let chain: Vec<_> = std::iter::successors(t.take_pending(), cause).take(LONGEST_CHAIN).map(describe).collect();
    chain.join("\nCaused by: ")
}
