//! Runs the programs in `tests/load`: a long soak, and jobs at ten times their usual size and past the limits.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use cortado_home::Jdk;

use crate::{bench, build, files, fresh_folder, jdk, root, run};

const SOAK_MINUTES: u32 = 20;
/// Each half of a soak must see classes pile up and be unloaded.
const SHORTEST_SOAK: u32 = 4;

/// Each job with its usual size, and its flags, in which `SIZE` is that of the run.
const JOBS: [(&str, u32, &str); 15] = [
    ("objects", 2_000_000, "-Xmx1g"),
    ("exhaustion", 100, "-XmxSIZEm"),
    ("strings", 200_000, "-Xmx1g"),
    ("classes", 10_000, "-Xmx1g"),
    ("loaders", 5_000, "-Xmx1g"),
    ("hot-methods", 2_000, "-Xmx1g"),
    ("dead-classes", 200, "-Xmx1g"),
    ("superclasses", 100, "-Xmx1g"),
    ("interfaces", 100, "-Xmx1g"),
    ("methods", 1_000, "-Xmx1g"),
    ("bytecode", 6_000, "-Xmx1g"),
    ("code", 160, "-Xmx1g --jit=baseline --adaptive=eager"),
    ("nest", 20, "-Xmx1g --adaptive=eager"),
    ("threads", 1_000, "-Xmx1g -Xss256k"),
    ("frames", 100_000, "-Xmx1g -Xss256m"),
];
/// Jobs that go past a limit, each with its size, its flags, and what standard error must then say.
const EXCESSES: [(&str, u32, &str, &str); 4] = [
    ("nest", 1_000, "-Xmx1g --adaptive=eager --explain=jit", "the graph is too large"),
    ("profiles", 250, "-Xmx1g --jit=baseline --adaptive=eager --explain=jit", "the profiles are full"),
    ("code-again", 1_600, "-Xmx1g --jit=baseline --adaptive=eager --explain=jit", "compiled Late.applyAsInt"),
    ("class-ids", 4_300_000, "-Xmx2g", "OutOfMemoryError: Metaspace"),
];
/// A job has so much address space and time.
const CAPS: &str = "prlimit --as=10737418240 timeout --signal=KILL 60";

struct Setup {
    jdk: Jdk,
    binary: PathBuf,
    classes: PathBuf,
}

impl Setup {
    fn new(mut arguments: pico_args::Arguments) -> Result<Self> {
        let binary: Option<PathBuf> = arguments.opt_value_from_str("--binary")?;
        let rest = arguments.finish();
        ensure!(rest.is_empty(), "unexpected arguments: {rest:?}");
        let (jdk, classes) = (jdk::ensure()?, fresh_folder("load")?);
        let sources = [files(&root().join("tests/load"), "java")?, files(&root().join("tests/programs/lib"), "java")?];
        bench::compile(&jdk, &sources.concat(), &classes)?;
        Ok(Self { jdk, binary: binary.map_or_else(build, Ok)?, classes })
    }

    fn cortado(&self, caps: &str, line: &str) -> Command {
        let mut command = Command::new("env");
        command.args(caps.split_whitespace()).arg(&self.binary).args(["--cache=off", "-cp"]).arg(&self.classes);
        command.args(line.split(' ')).env("JAVA_HOME", &self.jdk.home);
        command
    }
}

pub fn soak(arguments: Vec<OsString>) -> Result<()> {
    let mut arguments = pico_args::Arguments::from_vec(arguments);
    let minutes = arguments.opt_value_from_str("--minutes")?.unwrap_or(SOAK_MINUTES);
    ensure!(minutes >= SHORTEST_SOAK, "a soak takes at least {SHORTEST_SOAK} minutes");
    run(&mut Setup::new(arguments)?.cortado("", &format!("-Xmx256m Soak {minutes}")))
}

pub fn growth(arguments: Vec<OsString>) -> Result<()> {
    let setup = Setup::new(pico_args::Arguments::from_vec(arguments))?;
    println!("{:<14}{:>10}{:>8}{:>8}{:>10}{:>8}", "job", "size", "s", "MB", "10x: s", "MB");
    let measure = |job: &str, size: u32, flags: &str, expected: &str| {
        let mut command = setup.cortado(CAPS, &format!("{flags} Growth {job} SIZE").replace("SIZE", &size.to_string()));
        let output = command.output()?;
        let errors = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success() && errors.contains(expected), "{command:?} failed: {errors}");
        Ok(String::from_utf8(output.stdout)?)
    };
    for (job, size, flags) in JOBS {
        println!("{job:<14}{size:>10}{}  {}", measure(job, size, flags, "")?, measure(job, 10 * size, flags, "")?);
    }
    println!("past a limit");
    for (job, size, flags, expected) in EXCESSES {
        println!("{job:<14}{size:>10}{}  {expected}", measure(job, size, flags, expected)?);
    }
    Ok(())
}
