//! The command line: `java`'s own syntax, and Cortado's flags beside it.

mod java;
mod own;
mod words;

use std::env;
use std::ffi::OsString;
use std::num::NonZeroU64;
use std::path::PathBuf;

use cortado_api::{Diagnostics, Level};
use cortado_jdk::Program;
use words::Words;

use crate::plugins::{Adaptive, Device, Gc, Inline, Jit, Offload};

/// A command line that cannot be followed. The text says why.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(String);

/// Where help or a version goes: `-help` and `-version` use standard error, and their `--` forms standard output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Output,
    Error,
}

/// What to do in place of running a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query {
    Help(Stream),
    Plugins,
}

/// Sizes in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sizes {
    pub maximum_heap: Option<usize>,
    /// The maximum heap as a percentage of the machine's memory, where no size is given.
    pub ram_percentage: Option<f64>,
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
    /// The method of `--emit-ptx`, which takes the place of the program.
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
    pub enable_preview: bool,
    pub sizes: Sizes,

    pub jdk: Option<PathBuf>,
    pub gc: Option<Gc>,
    pub gc_stress: Option<NonZeroU64>,
    pub deopt_stress: Option<NonZeroU64>,
    pub gc_verify: bool,
    pub gpu: Option<Device>,
    pub offload: Option<Offload>,
    pub jit: Option<Jit>,
    pub opt_level: Option<Level>,
    pub adaptive: Option<Adaptive>,
    pub rates: Option<PathBuf>,
    pub inliner: Option<Inline>,
    pub disabled_passes: Vec<String>,
    pub perf_map: bool,
    pub diagnostics: Diagnostics,
    pub stats: Option<PathBuf>,
}

/// Variables whose words come before the command line, with the note that `java` prints when it reads them.
const VARIABLES: [(&str, Option<&str>); 3] = [
    ("JAVA_TOOL_OPTIONS", Some("Picked up")),
    ("JDK_JAVA_OPTIONS", Some("NOTE: Picked up")),
    ("CORTADO_OPTIONS", None),
];

impl Options {
    /// Parses arguments, without the program's name and without regard to the environment.
    pub fn parse(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Options, UsageError> {
        Parser::default().finish(Words::new(arguments))
    }

    /// Parses this process's arguments, after the defaults in its environment.
    pub fn from_environment() -> Result<Options, UsageError> {
        let mut parser = Parser { class_path: env::var("CLASSPATH").ok(), ..Parser::default() };
        for (variable, note) in VARIABLES {
            let Ok(text) = env::var(variable) else { continue };
            if let Some(note) = note {
                eprintln!("{note} {variable}: {text}");
            }
            parser.read(&mut Words::new(words::split(&text)))?;
            if parser.options.program.is_some() {
                return Err(UsageError(format!("{variable} may hold only options, but it says what to run")));
            }
        }
        parser.finish(Words::new(env::args_os().skip(1)))
    }
}

#[derive(Default)]
struct Parser {
    options: Options,
    class_path: Option<String>,
    /// `--source` was given, so the program is a source file whatever its name.
    is_source: bool,
}

impl Parser {
    /// Reads options up to the program, or up to a query.
    fn read(&mut self, words: &mut Words) -> Result<(), UsageError> {
        while self.options.program.is_none()
            && self.options.query.is_none()
            && let Some(word) = words.next()?
        {
            if !word.starts_with('-') {
                self.options.program = Some(self.program(word));
            } else if !own::apply(&mut self.options, &word)? {
                self.java_option(word, words)?;
            }
        }
        Ok(())
    }

    fn finish(mut self, mut words: Words) -> Result<Options, UsageError> {
        self.read(&mut words)?;
        self.options.arguments = words.finish();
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

    fn property<'a>(options: &'a Options, key: &str) -> Option<&'a str> {
        options.properties.iter().rfind(|property| property.0 == key).map(|property| &*property.1)
    }

    #[test]
    fn everything_after_the_program_is_the_programs() {
        let options = parse("-cp a:b -Dempty -Dx=y=z --gc=none -Xmx2g Main --gc=other @file");
        assert_eq!(options.program, Some(Program::Class("Main".into())));
        assert_eq!(options.arguments, ["--gc=other", "@file"]);
        assert_eq!((options.gc, options.sizes.maximum_heap), (Some(Gc::None), Some(2 << 30)));
        let values = ["java.class.path", "empty", "x"].map(|key| property(&options, key).unwrap());
        assert_eq!(values, ["a:b", "", "y=z"]);
    }

    #[test]
    fn a_jar_is_the_whole_class_path() {
        assert_eq!(property(&parse("-cp a -jar b.jar"), "java.class.path"), Some("b.jar"));
    }

    #[test]
    fn module_options_become_numbered_properties() {
        let options = parse("--add-opens a/b=c --add-opens=d/e=f -p mods -m app/app.Main");
        let keys = ["addopens.0", "addopens.1", "path"].map(|key| format!("jdk.module.{key}"));
        assert_eq!(keys.map(|key| property(&options, &key).unwrap()), ["a/b=c", "d/e=f", "mods"]);
        assert_eq!(options.vm_arguments, ["--add-opens=a/b=c", "--add-opens=d/e=f", "--module-path=mods"]);
    }

    #[test]
    fn assertions_name_classes_and_packages() {
        let options = parse("-ea -da:a.b... -enableassertions:a.b.C -esa");
        assert_eq!(options.assertions, [("".into(), true), ("a.b...".into(), false), ("a.b.C".into(), true)]);
        assert!(options.system_assertions);
    }
}
