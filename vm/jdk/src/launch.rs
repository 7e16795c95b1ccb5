//! The life of the VM, as the `java` launcher or a host program leads it.

use std::ffi::{OsString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc;

use cortado_home::Jdk;
use cortado_runtime::{Config, Vm};
use parking_lot::Mutex;

use crate::library::OpenJdk;
use crate::prelude::*;
use crate::{Inspector, Switches, agents, boot, inspect, jni, locale, queries, signals, threads};

pub(crate) const HELPER: &str = "sun/launcher/LauncherHelper";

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
    Version(Stream),
    /// Nothing: print the version in one line.
    FullVersion(Stream),
    ListModules,
    DescribeModule(String),
    /// Nothing at all: the class library only starts.
    Nothing,
    /// Whatever the program that creates the VM through JNI goes on to call.
    Hosted,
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
            _ => return None,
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
    /// What follows the colon of each `-javaagent`.
    pub agents: Vec<String>,
    pub max_direct_memory: Option<u64>,
    pub switches: Switches,
    /// Where to print the version first.
    pub show_version: Option<Stream>,
    pub program: Program,
    pub arguments: Vec<OsString>,
    pub inspector: Inspector,
    /// Each runs once, when the program has ended.
    pub on_exit: Vec<Box<dyn Fn() + Send + Sync>>,
    /// Is given the exit status while every Java thread is stopped. If it returns, the process exits.
    pub at_end: Box<dyn Fn(i32) + Send + Sync>,
}

impl Launch {
    pub(crate) fn main_arguments(&self) -> impl Iterator<Item = OsString> {
        let source = if let Program::Source(file) = &self.program { Some(locale::encode(file)) } else { None };
        source.into_iter().chain(self.arguments.iter().cloned())
    }
}

/// A VM that has its plugins and its class library, and has run no Java code yet.
pub struct Ready(());

/// What a program that has created the VM through JNI is given.
pub struct Hosted {
    /// The `JavaVM*`.
    pub vm: *const c_void,
    /// The `JNIEnv*` of the creating thread.
    pub env: *mut c_void,
}

impl Ready {
    pub fn new(jdk: Jdk, config: Config, launch: Launch) -> Result<Ready, String> {
        Vm::start(config, OpenJdk::open(jdk, launch)?)
            .map_err(|error| format!("Could not reserve enough space for classes and code: {error}"))?;
        signals::prepare();
        jni::invocation::EXISTS.store(true, SeqCst);
        Ok(Ready(()))
    }

    /// Runs the program to its end. The calling thread stays behind to dispatch signals.
    pub fn run(self) -> ! {
        let main_thread = || {
            let mut t = boot_here();
            let status = t.scoped(run_program).map_or(1, |()| 0);
            threads::detach(t);
            exit(&mut wind_down(), status)
        };
        if let Err(error) = cortado_runtime::threads::spawn("main", 0, main_thread) {
            fail_to_start(&error.to_string());
        }
        signals::dispatch_forever()
    }

    /// Makes the calling thread the main thread, and hands it back to its native code.
    pub fn host(self) -> Result<Hosted, String> {
        let dispatcher = cortado_runtime::threads::spawn("signals", 0, || signals::dispatch_forever());
        dispatcher.map_err(|error| error.to_string())?;
        let mut t = boot_here();
        t.start_stress();
        Ok(Hosted { vm: jni::invocation::address(), env: t.into_native() })
    }
}

fn boot_here() -> Mutator {
    let mut t = threads::attach();
    if t.scoped(boot::boot).is_err() {
        fail_to_start(&boot::describe_failure(&t));
    }
    t
}

pub(crate) fn fail_to_start(reason: &str) -> ! {
    exceptions::announce_failed_start(reason);
    end(1)
}

/// Attaches the calling thread, waits until no other keeps the VM alive, and runs the shutdown hooks.
fn wind_down() -> Mutator {
    let mut t = threads::attach();
    let adopted = threads::adopt(&mut t, Some("DestroyJavaVM"), None, false);
    t.blocking(|| threads::wait_for_others(adopted.is_ok()));
    // Without a thread object, for want of memory, the hooks cannot run. The status is the program's either way.
    _ = adopted.and_then(|()| t.call_named("java/lang/Shutdown", "shutdown", "()V", &[]));
    t
}

fn run_program(t: &mut Mutator) -> Throws<()> {
    let OpenJdk { jdk, launch, .. } = library();
    queries::answer(t)?;
    if let Program::Inspect { class, method } = &launch.program
        && let Err(problem) = inspect::run(t, class, method, launch.inspector)
    {
        Stream::Error.line(format_args!("Error: {problem}"));
        exit(t, 1);
    }
    let Some((mode, target)) = launch.program.target(jdk) else { return Ok(()) };
    let arguments = [true.into(), mode.into(), platform_string(t, locale::encode(target))?];
    let mirror = t.call_named(HELPER, "checkAndLoadMain", "(ZILjava/lang/String;)Ljava/lang/Class;", &arguments)?;
    let class = Class::of_mirror(mirror.object().expect("the helper exits if it finds no class").obj(t));
    if launch.switches.is_dry_run {
        return Ok(());
    }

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

fn platform_string(t: &mut Mutator, text: OsString) -> Throws<Value> {
    let arguments = [true.into(), new_byte_array(t, text.as_bytes())?.into()];
    t.call_named(HELPER, "makePlatformString", "(Z[B)Ljava/lang/String;", &arguments)
}

/// Ends the program. Of several threads that get here, the first decides the status.
pub(crate) fn exit(t: &mut Mutator, status: i32) -> ! {
    halt(t, || end(status))
}

/// Implements `DestroyJavaVM` for a thread that is not attached: the VM ends, and the process goes on.
pub(crate) fn destroy() -> std::io::Result<()> {
    let (sender, stopped) = mpsc::channel();
    cortado_runtime::threads::spawn("DestroyJavaVM", 0, move || halt(&mut wind_down(), || _ = sender.send(())))?;
    stopped.recv().map_err(std::io::Error::other)
}

/// Stops every other thread for good, so that none runs on while the C library shuts down, and then does `last`.
fn halt(t: &mut Mutator, last: impl FnOnce()) -> ! {
    static HALTING: Mutex<()> = Mutex::new(());
    let _first = t.blocking(|| HALTING.lock());
    t.save_cache();
    t.blocking(|| library().launch.on_exit.iter().for_each(|action| action()));
    agents::attach::close();
    t.stop_the_world(|_, _| {
        jni::invocation::EXISTS.store(false, SeqCst);
        signals::give_back();
        last();
        loop {
            std::thread::park();
        }
    })
}

fn end(status: i32) -> ! {
    (library().launch.at_end)(status);
    std::process::exit(status)
}
