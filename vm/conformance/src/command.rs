//! A Java program on an embedder's own binary.

use std::fs;
use std::path::Path;
use std::process::Command;

use cortado_home::Search;
use serde_json::Value;

const WORKLOAD: &str = include_str!("Workload.java");

/// What the VM said about a run, from which a test can see that its plugin did its work.
pub struct Run {
    /// Standard error, where `--explain` prints.
    pub log: String,
    stats: Value,
}

impl Run {
    /// A counter of `--stats`, such as `gc.full`.
    pub fn counter(&self, name: &str) -> u64 {
        let count = name.split('.').try_fold(&self.stats, |group, key| group.get(key)).and_then(Value::as_u64);
        count.unwrap_or_else(|| panic!("--stats has no counter {name}"))
    }
}

/// Runs a Java program on `program`, a binary that calls `Jvm::main`, with the `flags` that choose a plugin.
///
/// The output must be the interpreter's, optimised code must have been made, and no compilation may fail: with debug
/// assertions, that includes every pass leaving a sound graph. The controller is `eager` unless a flag names another.
pub fn check_command(program: impl AsRef<Path>, flags: &[&str]) -> Run {
    let jdk = Search::new(None).find().unwrap_or_else(|error| panic!("{error}"));
    let folder = tempfile::tempdir().expect("a temporary folder");
    let succeed = |command: &mut Command| {
        let command = command.current_dir(&folder).env_remove("CORTADO_OPTIONS").env("JAVA_HOME", &jdk.home);
        let output = command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let [out, log] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert!(output.status.success(), "{command:?} failed ({})\n{log}", output.status);
        (out, log)
    };
    fs::write(folder.path().join("Workload.java"), WORKLOAD).expect("room for the program");
    succeed(Command::new(jdk.tool("javac")).args(["-Xlint", "Workload.java"]));

    let program = program.as_ref().canonicalize().expect("the binary exists");
    let run = |flags: &[&str]| succeed(Command::new(&program).args(flags).args(["-Xmx48m", "-cp", ".", "Workload"]));
    let (expected, _) = run(&["--jit=off", "--gc=generational"]);
    let (printed, log) = run(&[&["--adaptive=eager"], flags, &["--stats=stats.json"]].concat());
    assert_eq!(printed, expected, "the program's output under {flags:?} is not the interpreter's");

    let stats = fs::read(folder.path().join("stats.json")).expect("the VM writes its counters");
    let run = Run { log, stats: serde_json::from_slice(&stats).expect("the counters are JSON") };
    let optimised: u64 = ["jit.o0", "jit.o1", "jit.o2"].iter().map(|level| run.counter(level)).sum();
    assert!(optimised > 0, "nothing was optimised under {flags:?}");
    assert_eq!(run.counter("jit.bailouts"), 0, "compilations failed under {flags:?}; --explain=jit says why");
    run
}
