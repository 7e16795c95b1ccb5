//! The command line: `java`'s own syntax, and Cortado's flags beside it.

mod cancellations;
mod hotspot;
mod java;
mod own;
mod words;

use std::env;
use std::ffi::OsString;
use std::num::NonZeroU64;
use std::path::PathBuf;

pub use cortado_api::Stream;
use cortado_api::{Diagnostics, Level};
use cortado_jdk::{Program, Switches};
use words::Words;

use crate::plugins::{Device, Jit, Offload};

/// A command line that cannot be followed. The text says why.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(String);

/// What to do in place of running a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Query {
    Help(Stream),
    Plugins,
    MakeHome(PathBuf),
}

/// Sizes in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sizes {
    pub maximum_heap: Option<usize>,
    /// The maximum heap as a percentage of the machine's memory, where no size is given.
    pub ram_percentage: Option<f64>,
    /// What to take for the machine's memory.
    pub ram: Option<usize>,
    pub initial_heap: Option<usize>,
    pub nursery: Option<usize>,
    pub stack: Option<usize>,
    pub direct_memory: Option<usize>,
}

/// Everything that a command line says. `None` stands for a flag that was not given.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub query: Option<Query>,
    pub program: Option<Program>,
    /// What takes the place of the program, such as `--list-modules` or the method of `--emit-ptx`.
    pub inspected: Option<Program>,
    /// The program's own arguments.
    pub arguments: Vec<OsString>,
    /// System properties. A later one overrides an earlier one.
    pub properties: Vec<(String, String)>,
    /// The options in `java`'s syntax, as the JDK expects to be told of them.
    pub vm_arguments: Vec<String>,
    pub show_version: Option<Stream>,
    /// Each `-ea` and `-da` in order, with the text after its colon.
    pub assertions: Vec<(String, bool)>,
    pub system_assertions: bool,
    pub boot_class_path: Vec<PathBuf>,
    /// What follows the colon of each `-javaagent`.
    pub agents: Vec<String>,
    pub enable_preview: bool,
    pub switches: Switches,
    /// A sentence for each option of HotSpot that is accepted and cannot be honoured.
    pub disclaimers: Vec<String>,
    pub sizes: Sizes,

    pub jdk: Option<PathBuf>,
    pub cache: crate::CacheChoice,
    pub clears_cache: bool,
    pub gc: Option<String>,
    pub gc_stress: Option<NonZeroU64>,
    pub deopt_stress: Option<NonZeroU64>,
    pub gc_verify: bool,
    pub gpu: Option<Device>,
    pub offload: Option<Offload>,
    pub jit: Option<Jit>,
    pub opt_level: Option<Level>,
    pub adaptive: Option<String>,
    pub rates: Option<PathBuf>,
    pub calibrate: Option<PathBuf>,
    pub advice: Option<PathBuf>,
    pub record_advice: Option<PathBuf>,
    pub inliner: Option<String>,
    pub wcet_targets: Vec<String>,
    pub source_path: Vec<PathBuf>,
    pub added_passes: Vec<String>,
    pub disabled_passes: Vec<String>,
    pub avoids_avx512: bool,
    pub perf_map: bool,
    pub diagnostics: Diagnostics,
    pub stats: Option<PathBuf>,
    pub report: Option<PathBuf>,
    /// `-XX:ErrorFile`.
    pub crash_file: Option<String>,
    /// Every option, without the values that may be secrets.
    pub flags: Vec<String>,
}

/// A variable that holds options, with the note that `java` prints when it reads it.
type Variable = (&'static str, Option<&'static str>);

const LAUNCHER_OPTIONS: Variable = ("JDK_JAVA_OPTIONS", Some("NOTE: Picked up"));
const TOOL_OPTIONS: Variable = ("JAVA_TOOL_OPTIONS", Some("Picked up"));
const OWN_OPTIONS: Variable = ("CORTADO_OPTIONS", None);
/// Unlike the others, it overrides the command line.
const LAST_OPTIONS: Variable = ("_JAVA_OPTIONS", Some("Picked up"));

impl Options {
    /// Parses arguments, without the program's name and without regard to the environment.
    pub fn parse(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Options, UsageError> {
        let mut parser = Parser::default();
        parser.read_command(Words::new(arguments))?;
        parser.finish()
    }

    /// Parses this process's arguments, after `defaults` and the options in its environment.
    pub fn from_environment(defaults: &[OsString]) -> Result<Options, UsageError> {
        let mut parser = Parser::in_environment();
        parser.read_options("the embedder's defaults", Words::new(defaults))?;
        let [launcher, tool, own, last] = [LAUNCHER_OPTIONS, TOOL_OPTIONS, OWN_OPTIONS, LAST_OPTIONS].map(pick_up);
        for (variable, words) in [tool?, launcher?, own?] {
            parser.read_options(variable, words)?;
        }
        parser.read_command(Words::new(env::args_os().skip(1)))?;
        last.and_then(|(variable, words)| parser.read_options(variable, words))?;
        parser.finish()
    }

    /// Parses the options of a program that creates the VM through JNI, and those in its environment.
    pub(crate) fn from_host(words: Vec<OsString>, ignores_unrecognised: bool) -> Result<Options, UsageError> {
        let mut parser = Parser { ignores_unrecognised, ..Parser::in_environment() };
        let given = ("JNI_CreateJavaVM's arguments", Words::new(words));
        for (source, words) in [pick_up(TOOL_OPTIONS)?, pick_up(OWN_OPTIONS)?, given, pick_up(LAST_OPTIONS)?] {
            parser.read_options(source, words)?;
        }
        parser.options.program = Some(Program::Hosted);
        parser.finish()
    }

    /// The value of a system property that the command line sets.
    pub fn property(&self, name: &str) -> Option<&str> {
        self.properties.iter().rfind(|property| property.0 == name).map(|property| &*property.1)
    }
}

fn without_secret(flag: &str) -> String {
    let may_hold_one = ["-D", "-javaagent:", "-XX:On"].iter().any(|start| flag.starts_with(start));
    flag.split_once('=').filter(|_| may_hold_one).map_or_else(|| flag.into(), |(name, _)| format!("{name}=..."))
}

fn pick_up((variable, note): Variable) -> Result<(&'static str, Words), UsageError> {
    let text = env::var_os(variable).map(|text| cortado_jdk::locale::decode(text.as_encoded_bytes()));
    let text = text.filter(|text| !text.is_empty() || variable == LAUNCHER_OPTIONS.0);
    if let (Some(note), Some(text)) = (note, &text) {
        Stream::Error.line(format_args!("{note} {variable}: {text}"));
    }
    Ok((variable, Words::new(words::split_options(&text.unwrap_or_default(), variable)?)))
}

#[derive(Default)]
struct Parser {
    options: Options,
    class_path: Option<String>,
    mode: Option<java::Mode>,
    /// The first option that means nothing here. A later one may say to ignore it.
    unrecognised: Option<String>,
    ignores_unrecognised: bool,
}

impl Parser {
    fn in_environment() -> Parser {
        Parser { class_path: env::var("CLASSPATH").ok().map(|path| java::expand_wildcards(&path)), ..Parser::default() }
    }

    /// Reads options up to the program, or up to a call for help.
    fn read(&mut self, words: &mut Words) -> Result<(), UsageError> {
        while self.options.program.is_none()
            && !matches!(self.options.query, Some(Query::Help(_)))
            && let Some(word) = words.next()?
        {
            if !word.starts_with('-') {
                self.options.program = Some(self.program(word));
                break;
            }
            self.options.flags.push(without_secret(&word));
            if !own::apply(&mut self.options, &word)? {
                self.java_option(word, words)?;
            }
        }
        Ok(())
    }

    fn read_options(&mut self, source: &str, mut words: Words) -> Result<(), UsageError> {
        let program = self.options.program.take();
        self.read(&mut words)?;
        match std::mem::replace(&mut self.options.program, program) {
            None => Ok(()),
            Some(_) => Err(UsageError(format!("{source} may hold only options, but it says what to run"))),
        }
    }

    fn read_command(&mut self, mut words: Words) -> Result<(), UsageError> {
        self.read(&mut words)?;
        self.options.arguments = words.finish();
        Ok(())
    }

    fn finish(mut self) -> Result<Options, UsageError> {
        if let Some(word) = self.unrecognised.as_ref().filter(|_| !self.ignores_unrecognised) {
            return Err(UsageError(format!("Unrecognized option: {word} (cortado --help lists the options)")));
        }
        if self.mode == Some(java::Mode::Jar) && self.options.program.is_none() {
            return Err(UsageError("-jar requires jar file specification".into()));
        }
        self.define_class_path();
        Ok(self.options)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Options {
        Options::parse(line.split(' ')).unwrap()
    }

    #[test]
    fn everything_after_the_program_is_the_programs() {
        let options = parse("-cp a:b -Dempty -Dx=y=z --gc=none -Xmx2g Main --gc=other @file");
        assert_eq!(options.program, Some(Program::Class("Main".into())));
        assert_eq!(options.arguments, ["--gc=other", "@file"]);
        assert_eq!((options.gc.as_deref(), options.sizes.maximum_heap), (Some("none"), Some(2 << 30)));
        let values = ["java.class.path", "empty", "x"].map(|key| options.property(key).unwrap());
        assert_eq!(values, ["a:b", "", "y=z"]);
    }

    #[test]
    fn a_jar_is_the_whole_class_path() {
        assert_eq!(parse("-cp a -jar b.jar").property("java.class.path"), Some("b.jar"));
    }

    #[test]
    fn module_options_become_numbered_properties() {
        let options = parse("--add-opens a/b=c --add-opens=d/e=f -p mods -m app/app.Main");
        let keys = ["addopens.0", "addopens.1", "path"].map(|key| format!("jdk.module.{key}"));
        assert_eq!(keys.map(|key| options.property(&key).unwrap()), ["a/b=c", "d/e=f", "mods"]);
        assert_eq!(options.vm_arguments, ["--add-opens=a/b=c", "--add-opens=d/e=f", "--module-path=mods"]);
    }

    #[test]
    fn assertions_name_classes_and_packages() {
        let options = parse("-ea -da:a.b... -enableassertions:a.b.C -esa");
        assert_eq!(options.assertions, [("".into(), true), ("a.b...".into(), false), ("a.b.C".into(), true)]);
        assert!(options.system_assertions);
    }
}
