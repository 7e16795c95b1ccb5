//! The system properties that come from the VM.

use std::ffi::CStr;
use std::path::Path;

use crate::library::OpenJdk;
use crate::prelude::*;
use crate::{Program, locale};

const MULTIARCH_LIBRARY_PATH: &str = "/usr/java/packages/lib:/usr/lib/x86_64-linux-gnu/jni:/lib/x86_64-linux-gnu:\
                                      /usr/lib/x86_64-linux-gnu:/usr/lib/jni:/lib:/usr/lib";
const PLAIN_LIBRARY_PATH: &str = "/usr/java/packages/lib:/usr/lib64:/lib64:/lib:/usr/lib";

/// Names and values. Of two with one name, the later counts.
pub fn all(OpenJdk { jdk, launch, .. }: &OpenJdk) -> Vec<(String, String)> {
    let home = jdk.home.display();
    let defaults = [
        ("java.home", home.to_string()),
        ("sun.boot.library.path", format!("{home}/lib")),
        ("java.library.path", library_path()),
        ("java.class.path", String::new()),
        ("java.vm.specification.name", "Java Virtual Machine Specification".into()),
        ("java.vm.specification.vendor", "Oracle Corporation".into()),
        ("java.vm.specification.version", jdk.release.to_string()),
        ("java.vm.name", "Cortado 64-Bit VM".into()),
        ("java.vm.vendor", "Cortado".into()),
        ("java.vm.version", format!("{}+cortado-{}", jdk.release, env!("CARGO_PKG_VERSION"))),
        ("java.vm.info", if vm().compiles() { "mixed mode" } else { "interpreted mode" }.into()),
        ("jdk.debug", "release".into()),
    ];
    let mut properties: Vec<_> = defaults.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
    properties.extend_from_slice(&launch.properties);
    let mut set = |name: &str, value: String| properties.push((name.into(), value));
    if vm().compiles() {
        set("sun.management.compiler", "Cortado Tiered Compilers".into());
    }
    if let Some(bytes) = launch.max_direct_memory {
        set("sun.nio.MaxDirectMemorySize", bytes.to_string());
    }
    if !launch.boot_class_path.is_empty() {
        let entries: Vec<_> =
            launch.boot_class_path.iter().map(|entry| locale::decode(entry.as_os_str().as_encoded_bytes())).collect();
        set("jdk.boot.class.path.append", entries.join(":"));
    }
    if let Some((_, target)) = launch.program.target(jdk) {
        let arguments = launch.main_arguments().map(|argument| locale::decode(argument.as_encoded_bytes()));
        set("sun.java.launcher", "SUN_STANDARD".into());
        set("sun.java.command", arguments.fold(target.to_owned(), |command, argument| command + " " + &argument));
    }
    if let Program::Module(main) = &launch.program {
        set("jdk.module.main", main.split('/').next().unwrap_or(main).into());
    }
    let for_source = matches!(launch.program, Program::Source(_)).then_some("ALL-DEFAULT");
    let for_jmx = crate::management::wants_agent(launch).then_some("jdk.management.agent");
    let for_agents = (!launch.agents.is_empty()).then_some("java.instrument");
    let earlier = launch.properties.iter().filter(|(name, _)| name.starts_with("jdk.module.addmods.")).count();
    for (number, modules) in (earlier..).zip(for_source.into_iter().chain(for_agents).chain(for_jmx)) {
        set(&format!("jdk.module.addmods.{number}"), modules.into());
    }
    properties
}

fn library_path() -> String {
    let is_multiarch = Path::new("/usr/lib/x86_64-linux-gnu").is_dir();
    let system = if is_multiarch { MULTIARCH_LIBRARY_PATH } else { PLAIN_LIBRARY_PATH };
    std::env::var("LD_LIBRARY_PATH").map_or_else(|_| system.into(), |own| format!("{own}:{system}"))
}

/// The text as the locale reads its bytes. In the C locale, those beyond ASCII mean nothing.
pub fn as_decoded(text: String) -> String {
    // SAFETY: the answer is a C string, and libjava has finished setting the locale.
    if text.is_ascii() || unsafe { CStr::from_ptr(libc::nl_langinfo(libc::CODESET)) } != c"ANSI_X3.4-1968" {
        return text;
    }
    text.bytes().map(|byte| if byte.is_ascii() { byte.into() } else { char::REPLACEMENT_CHARACTER }).collect()
}
