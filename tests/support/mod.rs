//! Runs the `cortado` binary and the JDK's tools.

use std::ffi::OsStr;
use std::process::Command;

use cortado_home::{Jdk, Search};

pub const CORTADO: &str = env!("CARGO_BIN_EXE_cortado");

/// A run that takes this long has hung.
const TIME_LIMIT: &str = "10m";

pub struct Outcome {
    /// `None` if a signal ended the process.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// The JDK that `cortado` would use, and then one of each other supported release that is installed.
pub fn jdks() -> Vec<Jdk> {
    let search = Search::new(None);
    let mut jdks = vec![search.find().unwrap_or_else(|error| panic!("{error}\n`cargo xtask test` installs one."))];
    for jdk in search.installed() {
        if jdk.tool("javac").exists() && jdks.iter().all(|known| known.release != jdk.release) {
            jdks.push(jdk);
        }
    }
    jdks
}

/// A command that the user's settings cannot reach.
pub fn command(program: impl AsRef<OsStr>, jdk: &Jdk) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--foreground", "--signal=KILL", TIME_LIMIT]).arg(program);
    for variable in
        ["CLASSPATH", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "CORTADO_OPTIONS", "CORTADO_LOG"]
    {
        command.env_remove(variable);
    }
    command.env("JAVA_HOME", &jdk.home).env("LC_ALL", "C.UTF-8").env("TZ", "UTC");
    // No folder can be made there, so every run is a first one.
    command.env("XDG_CACHE_HOME", "/dev/null");
    command
}

pub fn run(command: &mut Command) -> Outcome {
    let output = command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Outcome { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

/// Runs a command that must succeed.
pub fn succeed(command: &mut Command) -> Outcome {
    let outcome = run(command);
    assert_eq!(outcome.status, Some(0), "{command:?}\n{}", outcome.stderr);
    outcome
}

/// A counter, such as `jit.o2`, from the file that `--stats` wrote.
pub fn counter(stats: &std::path::Path, name: &str) -> Option<u64> {
    let stats: serde_json::Value = serde_json::from_slice(&std::fs::read(stats).ok()?).ok()?;
    name.split('.').try_fold(&stats, |group, key| group.get(key))?.as_u64()
}
