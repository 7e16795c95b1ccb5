//! The options of `java`, and the system properties through which the JDK learns of them.

use std::fs;
use std::path::Path;

use cortado_api::Topic;
use cortado_jdk::Program;

use super::words::Words;
use super::{Parser, Query, Stream, UsageError};
use crate::plugins::Jit;

/// Options that take a value, each with its property. One that ends in a dot is numbered, so the option may repeat.
const PROPERTY_OPTIONS: &[(&str, &str)] = &[
    ("--module-path", "jdk.module.path"),
    ("--upgrade-module-path", "jdk.module.upgrade.path"),
    ("--add-modules", "jdk.module.addmods."),
    ("--limit-modules", "jdk.module.limitmods"),
    ("--add-reads", "jdk.module.addreads."),
    ("--add-exports", "jdk.module.addexports."),
    ("--add-opens", "jdk.module.addopens."),
    ("--patch-module", "jdk.module.patch."),
    ("--enable-native-access", "jdk.module.enable.native.access."),
    ("--illegal-native-access", "jdk.module.illegal.native.access"),
    ("--sun-misc-unsafe-memory-access", "sun.misc.unsafe.memory.access"),
];

/// How the JDK's launchers pass on what the user did not give as an option of the VM.
const LAUNCHER_PROPERTIES: [&str; 3] = ["-Djava.class.path=", "-Dsun.java.command=", "-Dsun.java.launcher"];

/// Beginnings of options that tune or trace HotSpot. Scripts are full of them, and no program's meaning needs them.
const IGNORED: &[&str] = &[
    "-server",
    "-client",
    "-XX:",
    "-Xshare:",
    "-Xmixed",
    "-Xbatch",
    "-Xcomp",
    "-Xcheck:jni",
    "-Xlog",
    "-verbose",
    "-Xverify",
    "-noverify",
    "--illegal-access=",
];

impl Parser {
    pub(super) fn program(&self, word: String) -> Program {
        if self.is_source || word.ends_with(".java") && Path::new(&word).exists() {
            Program::Source(word)
        } else {
            Program::Class(word)
        }
    }

    pub(super) fn java_option(&mut self, word: String, words: &mut Words) -> Result<(), UsageError> {
        let (name, attached) = match word.split_once('=') {
            Some((name, value)) if name.starts_with("--") => (name, Some(value.to_owned())),
            _ => (&*word, None),
        };
        let value = |what: &str| {
            let value = if attached.is_some() { attached } else { words.next()? };
            value.ok_or_else(|| UsageError(format!("{name} requires {what}")))
        };
        let stream = if name.starts_with("--") { Stream::Output } else { Stream::Error };
        let options = &mut self.options;
        match name {
            "-cp" | "-classpath" | "--class-path" => self.class_path = Some(value("class path specification")?),
            "-jar" => options.program = Some(Program::Jar(value("jar file specification")?)),
            "-m" | "--module" => options.program = Some(Program::Module(value("module id")?)),
            "-p" => self.property_option("--module-path", &value("module path specification")?),
            _ if PROPERTY_OPTIONS.iter().any(|option| option.0 == name) => {
                self.property_option(name, &value("a value")?)
            }
            "--source" => {
                self.is_source = true;
                options.properties.push(("jdk.internal.javac.source".into(), value("source version")?));
            }
            "-?" | "-h" | "-help" | "--help" => options.query = Some(Query::Help(stream)),
            "-version" | "--version" => {
                options.program = Some(Program::Version { to_stdout: stream == Stream::Output })
            }
            "-showversion" | "--show-version" => options.show_version = Some(stream),
            "--disable-@files" => words.expands_files = false,
            _ => {
                self.vm_option(&word)?;
                if !LAUNCHER_PROPERTIES.iter().any(|prefix| word.starts_with(prefix)) {
                    self.options.vm_arguments.push(word);
                }
            }
        }
        Ok(())
    }

    /// An option that is a single word.
    fn vm_option(&mut self, word: &str) -> Result<(), UsageError> {
        let options = &mut self.options;
        let invalid = |what: &str| UsageError(format!("Invalid {what}: {word}"));
        let size = |text, what| parse_size(text).ok_or_else(|| invalid(what));
        let after = |prefixes: &[&str]| prefixes.iter().find_map(|prefix| word.strip_prefix(prefix));
        if let Some(definition) = after(&["-D"]) {
            let (key, value) = definition.split_once('=').unwrap_or((definition, ""));
            match key {
                "java.class.path" => self.class_path = Some(value.into()),
                _ => options.properties.push((key.into(), value.into())),
            }
        } else if let Some(text) = after(&["-Xmx", "-XX:MaxHeapSize="]) {
            options.sizes.maximum_heap = Some(size(text, "maximum heap size")?);
        } else if let Some(text) = after(&["-Xms", "-XX:InitialHeapSize="]) {
            options.sizes.initial_heap = Some(size(text, "initial heap size")?);
        } else if let Some(text) = after(&["-Xmn"]) {
            options.sizes.nursery = Some(size(text, "young generation size")?);
        } else if let Some(text) = after(&["-Xss"]) {
            options.sizes.stack = Some(size(text, "thread stack size")?);
        } else if let Some(text) = after(&["-XX:MaxRAMPercentage="]) {
            let percentage = text.parse().ok().filter(|percentage| (0.0..=100.0).contains(percentage));
            options.sizes.ram_percentage = Some(percentage.ok_or_else(|| invalid("percentage"))?);
        } else if let Some(text) = after(&["-XX:MaxDirectMemorySize="]) {
            options.sizes.direct_memory = Some(size(text, "maximum direct memory size")?);
        } else if let Some(text) = after(&["-XX:UseAVX="]) {
            options.avoids_avx512 = text.parse::<u8>().map_err(|_| invalid("AVX level"))? < 3;
        } else if let Some(path) = after(&["-Xbootclasspath/a:"]) {
            options.boot_class_path.extend(std::env::split_paths(path));
        } else if matches!(word, "-verbose:gc" | "-Xlog:gc" | "-Xlog:gc*" | "-XX:+PrintGC") {
            options.diagnostics.topics.push(Topic::Gc);
        } else if word == "-Xint" {
            options.jit = Some(Jit::Off);
        } else if matches!(word, "-Xrs" | "-XX:+ReduceSignalUsage") {
            options.leaves_signals = true;
        } else if word == "-XX:+IgnoreUnrecognizedVMOptions" {
            self.ignores_unrecognised = true;
        } else if word == "--enable-preview" {
            options.enable_preview = true;
        } else if after(IGNORED).is_some() {
            log::info!("ignoring {word}");
        } else if !self.assertion_option(word) {
            self.unrecognised.get_or_insert_with(|| word.into());
        }
        Ok(())
    }

    fn assertion_option(&mut self, word: &str) -> bool {
        let options = &mut self.options;
        let (name, scope) = word.split_once(':').unwrap_or((word, ""));
        let enables = name.starts_with("-e");
        match name {
            "-esa" | "-dsa" | "-enablesystemassertions" | "-disablesystemassertions" => {
                options.system_assertions = enables
            }
            "-ea" | "-da" | "-enableassertions" | "-disableassertions" => {
                options.assertions.push((scope.into(), enables))
            }
            _ => return false,
        }
        true
    }

    fn property_option(&mut self, name: &str, value: &str) {
        let properties = &mut self.options.properties;
        for &(_, key) in PROPERTY_OPTIONS.iter().filter(|option| option.0 == name) {
            let earlier = properties.iter().filter(|property| property.0.starts_with(key)).count();
            properties.push((if key.ends_with('.') { format!("{key}{earlier}") } else { key.into() }, value.into()));
        }
        self.options.vm_arguments.push(format!("{name}={value}"));
    }

    pub(super) fn define_class_path(&mut self) {
        let class_path = match &self.options.program {
            Some(Program::Jar(jar)) => jar.clone(),
            _ => self.class_path.as_deref().map(expand_wildcards).unwrap_or_default(),
        };
        self.options.properties.push(("java.class.path".into(), class_path));
    }
}

/// A number of bytes, perhaps followed by `k`, `m`, `g` or `t`.
fn parse_size(text: &str) -> Option<usize> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let power = ["", "k", "m", "g", "t"].iter().position(|known| unit.eq_ignore_ascii_case(known))?;
    digits.parse::<usize>().ok()?.checked_mul(1 << (10 * power))
}

/// Replaces each `folder/*` by the jars in that folder, sorted so that the order is the same everywhere.
fn expand_wildcards(class_path: &str) -> String {
    let expand = |entry: &str| {
        let folder = entry.strip_suffix('*').filter(|folder| folder.is_empty() || folder.ends_with('/'))?;
        let files = fs::read_dir(Path::new(".").join(folder)).ok()?;
        let names = files.flatten().filter_map(|file| file.file_name().into_string().ok());
        let jars = names.filter(|name| (name.ends_with(".jar") || name.ends_with(".JAR")) && !name.contains(':'));
        let mut paths: Vec<_> = jars.map(|name| format!("{folder}{name}")).collect();
        paths.sort();
        (!paths.is_empty()).then(|| paths.join(":"))
    };
    class_path.split(':').map(|entry| expand(entry).unwrap_or_else(|| entry.into())).collect::<Vec<_>>().join(":")
}
