//! The life of the process, as the `java` launcher leads it.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use cortado_home::Jdk;
use cortado_runtime::{Config, Vm};
use parking_lot::Mutex;

use crate::library::OpenJdk;
use crate::prelude::*;
use crate::{Inspector, boot, inspect, signals, threads};

const HELPER: &str = "sun/launcher/LauncherHelper";

known_fields! { "sun/launcher/LauncherHelper" { IS_STATIC_MAIN = "isStaticMain", NO_ARGUMENT_MAIN = "noArgMain" } }

/// What to run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Program {
    Class(String),
    Jar(String),
    /// `module` or `module/class`.
    Module(String),
    /// A source file, which the JDK compiles in memory.
    Source(String),
    /// Nothing: show a static method to [`Launch::inspector`].
    Inspect {
        class: String,
        method: String,
    },
    /// Nothing: print the version.
    Version {
        to_stdout: bool,
    },
}

impl Program {
    /// The launch mode and the name that `LauncherHelper` takes.
    pub(crate) fn target(&self, jdk: &Jdk) -> Option<(i32, &str)> {
        Some(match self {
            Self::Class(name) => (1, name),
            Self::Jar(path) => (2, path),
            Self::Module(name) => (3, name),
            Self::Source(_) if jdk.release < 22 => (4, "jdk.compiler/com.sun.tools.javac.launcher.Main"),
            Self::Source(_) => (4, "jdk.compiler/com.sun.tools.javac.launcher.SourceLauncher"),
            Self::Inspect { .. } | Self::Version { .. } => return None,
        })
    }
}

/// A program, and the settings that its class library starts with.
pub struct Launch {
    /// System properties, of which the later count. The class path and the module options are among them.
    pub properties: Vec<(String, String)>,
    /// The options as the program may ask to see them.
    pub vm_arguments: Vec<String>,
    /// What follows the colon of each `-ea` (true) and `-da` (false), in order.
    pub assertions: Vec<(String, bool)>,
    pub system_assertions: bool,
    /// Folders and jars that the boot loader searches after the runtime image.
    pub boot_class_path: Vec<PathBuf>,
    pub max_direct_memory: Option<u64>,
    /// Print the version first: on standard output if true, and on standard error if false.
    pub show_version: Option<bool>,
    pub program: Program,
    pub arguments: Vec<OsString>,
    pub inspector: Inspector,
    /// Runs once, just before the process ends.
    pub on_exit: Box<dyn Fn() + Send + Sync>,
}

impl Launch {
    pub(crate) fn main_arguments(&self) -> impl Iterator<Item = &OsStr> {
        let source = if let Program::Source(file) = &self.program { Some(OsStr::new(file)) } else { None };
        source.into_iter().chain(self.arguments.iter().map(OsString::as_os_str))
    }
}

/// Runs a program and ends the process with its status. The calling thread stays behind to dispatch signals.
pub fn launch(jdk: Jdk, config: Config, launch: Launch) -> ! {
    if let Program::Jar(path) = &launch.program
        && let Err(problem) = check_jar(path)
    {
        eprintln!("Error: {problem} jarfile {path}");
        std::process::exit(1);
    }
    let library = OpenJdk::open(jdk, launch).unwrap_or_else(|reason| fail_to_start(&reason));
    signals::prepare();
    if let Err(error) = Vm::start(config, library).and_then(|_| cortado_runtime::threads::spawn("main", 0, main_thread))
    {
        fail_to_start(&error.to_string());
    }
    signals::dispatch_forever()
}

/// The `java` launcher opens the jar itself, and has its own words for a file that is missing or is no archive.
fn check_jar(path: &str) -> Result<(), &'static str> {
    const END_RECORD: &[u8] = b"PK\x05\x06";
    /// That record with the longest comment.
    const LONGEST_TAIL: u64 = 22 + 0xffff;
    let (mut file, mut tail) = (File::open(path).map_err(|_| "Unable to access")?, Vec::new());
    let start = file.metadata().map_or(0, |facts| facts.len().saturating_sub(LONGEST_TAIL));
    _ = file.seek(SeekFrom::Start(start)).and_then(|_| file.read_to_end(&mut tail));
    memchr::memmem::rfind(&tail, END_RECORD).map(drop).ok_or("Invalid or corrupt")
}

fn fail_to_start(reason: &str) -> ! {
    println!("Error occurred during initialization of VM\n{reason}");
    std::process::exit(1)
}

fn main_thread() {
    let mut t = threads::attach();
    if t.scoped(boot::boot).is_err() {
        fail_to_start(&boot::describe_failure(&t));
    }
    let status = t.scoped(run_program).map_or(1, |()| 0);
    threads::detach(t);
    let mut t = threads::attach();
    let adopted = threads::adopt(&mut t, Some("DestroyJavaVM"), None, false);
    t.blocking(|| threads::wait_for_others(adopted.is_ok()));
    // Without a thread object, for want of memory, the hooks cannot run. The status is the program's either way.
    _ = adopted.and_then(|()| t.call_named("java/lang/Shutdown", "shutdown", "()V", &[]));
    exit(&mut t, status)
}

fn run_program(t: &mut Mutator) -> Throws<()> {
    let OpenJdk { jdk, launch, .. } = library();
    if let (&Program::Version { to_stdout }, _) | (_, Some(to_stdout)) = (&launch.program, launch.show_version) {
        t.call_named("java/lang/VersionProps", "print", "(Z)V", &[(!to_stdout).into()])?;
    }
    if let Program::Inspect { class, method } = &launch.program
        && let Err(problem) = inspect::run(t, class, method, launch.inspector)
    {
        eprintln!("Error: {problem}");
        exit(t, 1);
    }
    let Some((mode, target)) = launch.program.target(jdk) else { return Ok(()) };
    let arguments = [true.into(), mode.into(), strings::new(t, target)?.into()];
    let mirror = t.call_named(HELPER, "checkAndLoadMain", "(ZILjava/lang/String;)Ljava/lang/Class;", &arguments)?;
    let class = Class::of_mirror(mirror.object().expect("the helper exits if it finds no class").obj(t));

    let helper = boot_class(t, HELPER)?.mirror_obj();
    let flag = |offset: usize| helper.get::<u8>(offset) != 0;
    let is_static = IS_STATIC_MAIN.try_offset().is_none_or(flag);
    let takes_arguments = !NO_ARGUMENT_MAIN.try_offset().is_some_and(flag);
    let main =
        lookup::method_or_throw(t, class, "main", if takes_arguments { "([Ljava/lang/String;)V" } else { "()V" })?;
    class.initialise(t)?;
    let mut arguments = Vec::new();
    if !is_static {
        arguments.push(t.construct(class, "()V", &[])?.into());
    }
    if takes_arguments {
        arguments.push(array_of(t, Class::string(), launch.main_arguments(), platform_string)?.into());
    }
    t.start_stress();
    t.call_virtual(main, &arguments).map(drop)
}

fn platform_string(t: &mut Mutator, text: &OsStr) -> Throws<Value> {
    let bytes: Vec<i8> = text.as_bytes().iter().map(|byte| byte.cast_signed()).collect();
    let arguments = [true.into(), new_primitive_array(t, &bytes)?.into()];
    t.call_named(HELPER, "makePlatformString", "(Z[B)Ljava/lang/String;", &arguments)
}

/// Ends the process. Of several threads that get here, the first decides the status.
pub(crate) fn exit(t: &mut Mutator, status: i32) -> ! {
    static EXITING: Mutex<()> = Mutex::new(());
    let _first = t.blocking(|| EXITING.lock());
    t.blocking(&library().launch.on_exit);
    // Daemon threads must not run on while the C library shuts down.
    t.stop_the_world(|_, _| std::process::exit(status))
}
