//! The options of `java`, and the system properties through which the JDK learns of them.

use std::fs;
use std::path::Path;

use cortado_jdk::{Program, locale};

use super::words::Words;
use super::{Parser, Query, Stream, UsageError};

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

/// What an option has said of the word that will name the program.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Jar,
    Source,
}

impl Parser {
    pub(super) fn program(&self, word: String) -> Program {
        match self.mode {
            Some(Mode::Jar) => Program::Jar(word),
            Some(Mode::Source) => Program::Source(word),
            None if word.ends_with(".java") && locale::path(&word).exists() => Program::Source(word),
            None => Program::Class(word),
        }
    }

    fn set_mode(&mut self, mode: Mode) -> Result<(), UsageError> {
        match self.mode.replace(mode) {
            Some(earlier) if earlier != mode => Err(UsageError("option -jar is not allowed with --source".into())),
            _ => Ok(()),
        }
    }

    pub(super) fn java_option(&mut self, word: String, words: &mut Words) -> Result<(), UsageError> {
        let (name, attached) = match word.split_once('=') {
            Some((name, value)) if name.starts_with("--") && !name.contains(' ') => (name, Some(value.to_owned())),
            // The first line of a script passes all its options as one word.
            _ if word.starts_with("--source ") => {
                words.put_back(word.split_whitespace().map(Into::into).collect());
                return Ok(());
            }
            _ => (&*word, None),
        };
        let value = |what: &str| {
            let value = match attached {
                Some(_) => attached,
                None => words.next()?.filter(|value| !value.starts_with('-')),
            };
            value.ok_or_else(|| UsageError(format!("{name} requires {what}")))
        };
        let stream = if name.starts_with("--") { Stream::Output } else { Stream::Error };
        let options = &mut self.options;
        match name {
            "-cp" | "-classpath" | "--class-path" => {
                self.class_path = Some(expand_wildcards(&value("class path specification")?))
            }
            "-jar" => self.set_mode(Mode::Jar)?,
            "-m" | "--module" => options.program = Some(Program::Module(value("module id")?)),
            "-p" => self.property_option("--module-path", &value("module path specification")?),
            _ if PROPERTY_OPTIONS.iter().any(|option| option.0 == name) => {
                self.property_option(name, &value("a value")?)
            }
            "--source" => {
                options.properties.push(("jdk.internal.javac.source".into(), value("source version")?));
                self.set_mode(Mode::Source)?;
            }
            "-?" | "-h" | "-help" | "--help" | "-X" | "--help-extra" => options.query = Some(Query::Help(stream)),
            "-version" | "--version" => options.program = Some(Program::Version(stream)),
            "-fullversion" | "--full-version" => options.program = Some(Program::FullVersion(stream)),
            "--list-modules" => options.inspected = Some(Program::ListModules),
            "-d" | "--describe-module" => options.inspected = Some(Program::DescribeModule(value("module name")?)),
            "--validate-modules" => {
                options.properties.push(("jdk.module.validation".into(), "true".into()));
                options.inspected = Some(Program::Nothing);
            }
            "--show-module-resolution" => {
                options.properties.push(("jdk.module.showModuleResolution".into(), "true".into()))
            }
            "--dry-run" => options.switches.is_dry_run = true,
            _ if name.starts_with("-XshowSettings") => options.switches.show_settings = Some(word),
            _ if let Some(path) = name.strip_prefix("-XX:VMOptionsFile=") => words.include_options_file(path)?,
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
        let after = |prefixes: &[&str]| prefixes.iter().find_map(|prefix| word.strip_prefix(prefix));
        if let Some(definition) = after(&["-D"]) {
            let (key, value) = definition.split_once('=').unwrap_or((definition, ""));
            match key {
                "java.class.path" => self.class_path = Some(value.into()),
                _ => options.properties.push((key.into(), value.into())),
            }
        } else if let Some(path) = after(&["-Xbootclasspath/a:"]) {
            options.boot_class_path.extend(std::env::split_paths(&locale::encode(path)));
        } else if let Some(agent) = after(&["-javaagent:"]) {
            options.agents.push(agent.into());
        } else if word == "--enable-preview" {
            options.enable_preview = true;
        } else if !self.assertion_option(word) && !self.hotspot_option(word)? {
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
            Some(Program::Class(_) | Program::Source(_)) if self.mode.is_none() => {
                self.class_path.clone().unwrap_or_else(|| ".".into())
            }
            _ => self.class_path.clone().unwrap_or_default(),
        };
        self.options.properties.push(("java.class.path".into(), class_path));
    }
}

/// Replaces each `folder/*` by the jars in that folder, in the folder's own order, as `java` does.
pub(super) fn expand_wildcards(class_path: &str) -> String {
    let expand = |entry: &str| {
        let folder = entry.strip_suffix('*').filter(|folder| folder.is_empty() || folder.ends_with('/'))?;
        let files = fs::read_dir(Path::new(".").join(locale::path(folder))).ok()?;
        let names = files.flatten().map(|file| locale::decode(file.file_name().as_encoded_bytes()));
        let jars = names.filter(|name| (name.ends_with(".jar") || name.ends_with(".JAR")) && !name.contains(':'));
        let paths: Vec<_> = jars.map(|name| format!("{folder}{name}")).collect();
        (!paths.is_empty()).then(|| paths.join(":"))
    };
    class_path.split(':').map(|entry| expand(entry).unwrap_or_else(|| entry.into())).collect::<Vec<_>>().join(":")
}
