//! The files that are written when the program ends: `--stats`, `--record-advice`, `--report` and the crash report.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use cortado_adaptive::Recorder;
use cortado_api::journal::Journal;
use cortado_api::{Stream, processors};
use cortado_gpu::Gpu;
use cortado_home::Jdk;
use cortado_jdk::Program;
use cortado_runtime::Config;
use cortado_runtime::faults::CrashSettings;

use crate::{Error, Options, stats};

type Action = Box<dyn Fn() + Send + Sync>;

/// The journal that `--report` needs, which the plugins must be given.
pub(crate) fn open_journal(options: &mut Options) {
    options.diagnostics.journal = options.report.is_some().then(|| Journal::open().into());
}

/// Gives what to call at exit, and the configuration with the controller under a recorder if one is asked for.
pub(crate) fn prepare(
    options: &Options,
    jdk: &Jdk,
    gpu: Gpu,
    mut config: Config,
) -> Result<(Config, Vec<Action>), Error> {
    let mut actions = Vec::new();
    if let Some(path) = &options.stats {
        actions.push(writer(path, move || stats::to_json(&gpu))?);
    }
    if let Some(path) = &options.record_advice {
        let (recorder, advice) = Recorder::new(config.controller);
        config.controller = Box::new(recorder);
        actions.push(writer(path, move || advice().to_string())?);
    }
    if let Some((path, journal)) = options.report.as_ref().zip(config.diagnostics.journal.clone()) {
        let (program, setup) = (program_name(options), setup(jdk, &config));
        actions.push(writer(path, move || cortado_report::page(&program, &setup, &journal.records()))?);
    }
    Ok((config, actions))
}

pub(crate) fn crash_settings(options: &Options, jdk: &Jdk) -> CrashSettings {
    let (version, home, flags) = (env!("CARGO_PKG_VERSION"), jdk.home.display(), options.flags.join(" "));
    let about = format!(
        "Version: {version}\nJDK: {} in {home}\nFlags: {flags}\nProgram: {}",
        jdk.release,
        program_name(options)
    );
    CrashSettings { file: options.crash_file.clone(), about }
}

/// The file is made at once, so that a bad path is refused before the program runs.
fn writer(path: &Path, contents: impl Fn() -> String + Send + Sync + 'static) -> Result<Action, Error> {
    let (file, path) = (File::create(path).map_err(|error| Error::File(path.into(), error.into()))?, path.to_owned());
    Ok(Box::new(move || {
        if let Err(error) = (&file).write_all(contents().as_bytes()) {
            Stream::Error.line(format_args!("cortado: cannot write {}: {error}", path.display()));
        }
    }))
}

/// Arguments and properties stay out of a report: it is made to be passed on, and they may hold secrets.
fn program_name(options: &Options) -> String {
    match &options.program {
        Some(Program::Class(name) | Program::Jar(name) | Program::Module(name) | Program::Source(name)) => name.clone(),
        _ => "Cortado".into(),
    }
}

fn setup(jdk: &Jdk, config: &Config) -> String {
    let (version, level) = (env!("CARGO_PKG_VERSION"), config.highest_level.name());
    format!("Cortado {version} · JDK {} · processors: {} · highest level: {level}", jdk.release, processors())
}
