//! Runs the `cortado` binary and the JDK's tools.

use std::ffi::OsStr;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use cortado_home::{Jdk, Search};
use tempfile::TempDir;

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
pub fn counter(stats: &Path, name: &str) -> Option<u64> {
    let stats: serde_json::Value = serde_json::from_slice(&fs::read(stats).ok()?).ok()?;
    name.split('.').try_fold(&stats, |group, key| group.get(key))?.as_u64()
}

/// The seeds that a variable gives as `first..end`, or else the usual ones.
pub fn seeds(variable: &str, usual: Range<u64>) -> Range<u64> {
    let Ok(text) = env::var(variable) else { return usual };
    let range = text.split_once("..").and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    range.unwrap_or_else(|| panic!("{variable} must be first..end"))
}

/// A temporary folder, and the JDK for what runs in it.
pub struct Project {
    pub jdk: Jdk,
    pub folder: TempDir,
}

impl Project {
    pub fn new(jdk: Jdk) -> Project {
        Project { jdk, folder: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap() }
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, contents)).unwrap();
        path
    }

    /// A tool of the JDK or any other program, with the words of `line`, to run in the folder.
    pub fn command(&self, program: impl AsRef<OsStr>, line: &str) -> Command {
        let tool = self.jdk.home.join("bin").join(program.as_ref());
        let mut command = command(if tool.exists() { tool.as_os_str() } else { program.as_ref() }, &self.jdk);
        command.args(line.split_whitespace()).current_dir(&self.folder);
        command
    }
}
