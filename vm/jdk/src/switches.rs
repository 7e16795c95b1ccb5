//! The options of `java` that change what the VM does while a program runs.

use std::num::NonZeroU32;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::launch;
use crate::prelude::*;

known_fields! {
    "java/security/ProtectionDomain" { CODE_SOURCE = "codesource" }
    "java/security/CodeSource" { LOCATION = "location" }
    "java/net/URL" { PROTOCOL = "protocol", FILE = "file" }
}

const OUT_OF_MEMORY_STATUS: i32 = 3;

#[derive(Clone, Debug, Default)]
pub struct Switches {
    /// `-Xrs`: install no handler for the signals that end a process, or for `SIGQUIT`.
    pub leaves_signals: bool,
    /// `-verbose:class`
    pub logs_classes: bool,
    /// The whole word of `-XshowSettings`.
    pub show_settings: Option<String>,
    /// `--dry-run`: load the main class, and do not run it.
    pub is_dry_run: bool,
    /// `-XX:ActiveProcessorCount`
    pub processors: Option<NonZeroU32>,
    /// `-XX:+DisableAttachMechanism`
    pub refuses_attach: bool,
    /// `-XX:+EnableDynamicAgentLoading` or its opposite. With neither, such an agent comes with a warning.
    pub allows_late_agents: Option<bool>,
    /// `-XX:+DisableExplicitGC`
    pub ignores_explicit_gc: bool,
    /// `-XX:-ShowCodeDetailsInExceptionMessages`
    pub omits_null_details: bool,
    /// `-XX:OnOutOfMemoryError`: shell commands, in which `%p` stands for this process.
    pub on_out_of_memory: Vec<String>,
    /// `-XX:+ExitOnOutOfMemoryError`
    pub exits_on_out_of_memory: bool,
    /// `-XX:+CrashOnOutOfMemoryError`
    pub aborts_on_out_of_memory: bool,
}

pub fn log_class(t: &Mutator, class: ClassRef, protection_domain: Option<Handle>) {
    if !library().launch.switches.logs_classes {
        return;
    }
    let code_source = || {
        let url = protection_domain?.obj(t).object(CODE_SOURCE.offset())?.object(LOCATION.offset())?;
        let [protocol, file] = [&PROTOCOL, &FILE].map(|part| url.object(part.offset()).map(strings::to_rust));
        Some(format!("{}:{}", protocol?, file?))
    };
    let source = match class.loader.is_boot() {
        // Until the module system is up, every class is of the base module.
        true => library().boot_classes.location_of(class.package()).unwrap_or_else(|| "jrt:/java.base".into()),
        false => code_source().unwrap_or_else(|| "__JVM_DefineClass__".into()),
    };
    Stream::Output.line(format_args!(
        "[{:.3}s][info][class,load] {class} source: {source}",
        library().started.elapsed().as_secs_f64()
    ));
}

/// Does what was asked for the first time that the heap cannot hold an object.
pub fn react_to_full_heap(t: &mut Mutator, message: &str) {
    static HAS_REACTED: AtomicBool = AtomicBool::new(false);
    if HAS_REACTED.swap(true, SeqCst) {
        return;
    }
    let switches = &library().launch.switches;
    for command in &switches.on_out_of_memory {
        let filled = command.replace("%p", &std::process::id().to_string());
        Stream::Output
            .line(format_args!("#\n# java.lang.OutOfMemoryError: {message}\n# -XX:OnOutOfMemoryError=\"{command}\""));
        Stream::Output.line(format_args!("#   Executing /bin/sh -c \"{filled}\"..."));
        if let Err(error) = t.blocking(|| Command::new("/bin/sh").args(["-c", &filled]).status()) {
            Stream::Error.line(format_args!("cortado: cannot run /bin/sh: {error}"));
        }
    }
    if switches.aborts_on_out_of_memory {
        Stream::Output.line(format_args!("Aborting due to java.lang.OutOfMemoryError: {message}"));
        cortado_runtime::faults::crash(format_args!("the heap is full, under -XX:+CrashOnOutOfMemoryError"));
    }
    if switches.exits_on_out_of_memory {
        Stream::Output.line(format_args!("Terminating due to java.lang.OutOfMemoryError: {message}"));
        launch::exit(t, OUT_OF_MEMORY_STATUS);
    }
}
