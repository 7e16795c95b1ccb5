//! Putting a VM together, and starting it.

use std::convert::Infallible;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc;
use std::{env, thread};

use cortado_api::{Collector, Controller, Inliner, Observer};
use cortado_graph::Pass;
use cortado_home::{Jdk, Search};
use cortado_jdk::{Launch, Program, Ready};
use cortado_runtime::{Config, faults};

use crate::options::Stream;
use crate::plugins::{Context, PluginError, Plugins};
use crate::{Error, Options, cache, emit_ptx, jar, outputs};

static HAS_VM: AtomicBool = AtomicBool::new(false);

/// A VM that is yet to start: Cortado's plugins, one's own, and options. A process can start only one.
///
/// ```no_run
/// use cortado::api::{InlineCandidate, InlineDecision, Inliner, VmView};
///
/// struct Shallow;
///
/// impl Inliner for Shallow {
///     fn decide(&self, _: &dyn VmView, call: &InlineCandidate<'_>) -> InlineDecision {
///         if call.callers.len() < 3 { InlineDecision::Inline("shallow") } else { InlineDecision::Call("deep") }
///     }
/// }
///
/// fn main() -> std::process::ExitCode {
///     cortado::Jvm::new().inliner("shallow", "inlines two levels of calls", |_| Ok(Shallow)).main()
/// }
/// ```
#[derive(Default)]
#[must_use = "nothing starts until `run` or `main` is called"]
pub struct Jvm {
    pub(crate) plugins: Plugins,
    pub(crate) defaults: Vec<OsString>,
    on_exit: Vec<Box<dyn Fn() + Send + Sync>>,
}

/// Defines the method that registers one kind of plugin.
macro_rules! registers {
    ($($(#[$doc:meta])* $method:ident: $plugin:ident in $slot:ident;)*) => {$(
        $(#[$doc])*
        ///
        /// `--plugins` prints `about`. `make` is called once, and only if the plugin is chosen.
        pub fn $method<P: $plugin + 'static>(
            mut self,
            name: &'static str,
            about: &'static str,
            make: impl Fn(&Context<'_>) -> Result<P, PluginError> + 'static,
        ) -> Self {
            self.plugins.$slot.add(name, about, move |context| Ok(Box::new(make(context)?)));
            self
        }
    )*};
}

impl Jvm {
    /// A VM with Cortado's own plugins, and no options.
    pub fn new() -> Self {
        Self::default()
    }

    registers! {
        /// Registers a collector, which `--gc=NAME` chooses.
        collector: Collector in collectors;
        /// Registers a controller, which `--adaptive=NAME` chooses.
        controller: Controller in controllers;
        /// Registers an inliner, which `--inliner=NAME` chooses.
        inliner: Inliner in inliners;
        /// Registers a graph pass, which `--pass=NAME` adds to the standard ones.
        pass: Pass in passes;
    }

    /// Sets what watches the interpreter. It sees the whole program only under `-Xint`.
    pub fn observer(mut self, observer: &'static dyn Observer) -> Self {
        self.plugins.observer = Some(observer);
        self
    }

    /// Adds one word of the command line, such as `-Xmx1g`. Under [`Self::main`], the user's own words override it.
    pub fn option(self, word: impl Into<OsString>) -> Self {
        self.options([word])
    }

    /// Adds words of the command line.
    pub fn options(mut self, words: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.defaults.extend(words.into_iter().map(Into::into));
        self
    }

    /// Sets a system property.
    pub fn property(self, name: &str, value: &str) -> Self {
        self.option(format!("-D{name}={value}"))
    }

    /// Sets the folders and jars that hold the program.
    pub fn class_path(self, entries: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let entries: Vec<OsString> = entries.into_iter().map(|entry| entry.as_ref().into()).collect();
        self.option("--class-path").option(entries.join(OsStr::new(":")))
    }

    /// Adds something to do when the program has ended, however it ends.
    pub fn on_exit(mut self, action: impl Fn() + Send + Sync + 'static) -> Self {
        self.on_exit.push(Box::new(action));
        self
    }

    /// Runs a main class or a source file, and returns its exit status. The environment's options do not apply.
    ///
    /// It returns after `System.exit` too. Every Java thread is then stopped for good, and the VM's memory stays
    /// taken.
    pub fn run(self, main: &str, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Result<i32, Error> {
        let jvm = self.option(main).options(arguments);
        let options = Options::parse(&jvm.defaults)?;
        let (jdk, (sender, status)) = (find_jdk(&options)?, mpsc::channel());
        let vm = jvm.start(jdk, options, move |code| {
            _ = sender.send(code);
            loop {
                thread::park();
            }
        })?;
        thread::Builder::new().spawn(|| vm.run()).map_err(|error| Error::Start(error.to_string()))?;
        Ok(status.recv().expect("the VM keeps the sender"))
    }

    /// Runs the program that `options` name, and ends the process with its exit status. The words given to
    /// [`Self::option`] do not apply.
    pub fn launch(self, options: Options) -> Result<Infallible, Error> {
        self.start(find_jdk(&options)?, options, |_| {})?.run()
    }

    /// `at_end` is given the exit status. If it returns, the process exits.
    pub(crate) fn start(
        mut self,
        jdk: Jdk,
        mut options: Options,
        at_end: impl Fn(i32) + Send + Sync + 'static,
    ) -> Result<Ready, Error> {
        let program = options.inspected.clone().or(options.program.clone()).ok_or(Error::NoProgram)?;
        if HAS_VM.load(SeqCst) {
            return Err(Error::SecondVm);
        }
        options.cancellations().iter().for_each(|sentence| Stream::Error.line(format_args!("cortado: {sentence}")));
        outputs::open_journal(&mut options);
        let gpu = options.gpu();
        let config = Config { cache: cache::place(&options, &jdk, &program), ..self.plugins.config(&options, &gpu)? };
        HAS_VM.store(true, SeqCst);
        let device = gpu.clone();
        let at_end = move |status| {
            at_end(status);
            if device.is_busy() {
                // SAFETY: this flushes C's streams and ends the process, as `exit` would but for its handlers.
                unsafe {
                    libc::fflush(std::ptr::null_mut());
                    libc::_exit(status);
                }
            }
        };
        let (config, outputs) = outputs::prepare(&options, &jdk, gpu, config)?;
        self.on_exit.splice(..0, outputs);
        let crash_settings = outputs::crash_settings(&options, &jdk);
        let launch = Launch {
            on_exit: self.on_exit,
            at_end: Box::new(at_end),
            properties: options.properties,
            vm_arguments: options.vm_arguments,
            assertions: options.assertions,
            system_assertions: options.system_assertions,
            boot_class_path: options.boot_class_path,
            agents: options.agents,
            max_direct_memory: options.sizes.direct_memory.map(|bytes| bytes as u64),
            switches: options.switches,
            show_version: options.show_version,
            program,
            inspector: emit_ptx::inspector,
            arguments: options.arguments,
        };
        if let Program::Jar(path) = &launch.program {
            jar::check(path)?;
        }
        let vm = Ready::new(jdk, config, launch).map_err(Error::Start)?;
        faults::report_crashes(crash_settings);
        Ok(vm)
    }
}

/// The `java` of a made home runs on that home, whatever the environment says.
pub(crate) fn find_jdk(options: &Options) -> Result<Jdk, Error> {
    let own = env::current_exe().ok().filter(|_| options.jdk.is_none()).and_then(|vm| Jdk::made_around(&vm));
    Ok(own.map_or_else(|| Search::new(options.jdk.clone()).find(), Ok)?)
}
