//! Runs Java programs on Cortado under each combination of plugins. Standard output and the exit status must be
//! those of the JDK's own `java`.
//!
//! A new case is one file in a suite's folder. Lines such as `// vm: -Xmx64m`, `// args: a "b c"`,
//! `// release: 21` and `// status: 3` give its options, its arguments, the oldest JDK and its exit status.

mod marks;
#[path = "../support/mod.rs"]
#[expect(dead_code, reason = "the other suites use the rest")]
mod support;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::{Arc, OnceLock};

use cortado_home::Jdk;
use libtest_mimic::{Arguments, Failed, Trial};
use support::Outcome;

/// A combination of plugins.
struct Mode {
    name: &'static str,
    flags: &'static str,
    /// A counter that shows that the mode took effect, so that a fallback cannot pass for it.
    raises: &'static str,
}

const DEFAULT: Mode = Mode { name: "default", flags: "", raises: "classes.loaded" };
const INTERPRETED: Mode = Mode { name: "interpreted", flags: "--jit=off", raises: "classes.loaded" };
const BASELINE: Mode = Mode { name: "baseline", flags: "--jit=baseline", raises: "jit.baseline" };
const O0: Mode = Mode { name: "o0", flags: "--adaptive=eager --opt-level=0", raises: "jit.o0" };
const O1: Mode = Mode { name: "o1", flags: "--adaptive=eager --opt-level=1", raises: "jit.o1" };
const O2: Mode = Mode { name: "o2", flags: "--adaptive=eager", raises: "jit.o2" };
const NO_INLINER: Mode = Mode { name: "no_inliner", flags: "--adaptive=eager --inliner=none", raises: "jit.o2" };
const AVX2: Mode = Mode { name: "avx2", flags: "--adaptive=eager -XX:UseAVX=2", raises: "jit.o2" };
const DEOPT_STRESS: Mode =
    Mode { name: "deopt_stress", flags: "--adaptive=eager --deopt-stress=997", raises: "jit.deoptimizations" };
const NO_GC: Mode = Mode { name: "no_gc", flags: "--gc=none -Xmx4g", raises: "classes.loaded" };
const GC_STRESS: Mode =
    Mode { name: "gc_stress", flags: "--adaptive=eager --gc-stress=20000 --gc-verify", raises: "jit.o2" };
const ON_SIMULATOR: Mode =
    Mode { name: "simulator", flags: "--gpu=sim --offload=always --explain=gpu", raises: "gpu.launches" };
const ON_CORES: Mode =
    Mode { name: "cores", flags: "--gpu=off --offload=always --explain=gpu", raises: "classes.loaded" };
const THROUGH_GATES: Mode = Mode {
    name: "gates",
    flags: "--gpu=sim --offload=always --adaptive=eager --gc-stress=5000",
    raises: "gpu.launches",
};

/// Marks on the simulator, checked against the CPU, with more flags.
macro_rules! gpu_marking {
    ($name:literal, $flags:literal) => {
        Mode {
            name: $name,
            flags: concat!("--gc=gpu --gpu=sim --offload=marking --gc-verify ", $flags),
            raises: "gc.gpu_marked_objects",
        }
    };
}

struct Suite {
    name: &'static str,
    folder: &'static str,
    library: &'static str,
    /// Options for both VMs.
    options: &'static str,
    /// The modes for every JDK.
    modes: &'static [Mode],
    /// More modes, for the first JDK that can run the case.
    more_modes: &'static [Mode],
}

const SUITES: &[Suite] = &[
    Suite {
        name: "language",
        folder: "tests/programs/language",
        library: "tests/programs/lib",
        options: "",
        modes: &[DEFAULT, O2],
        more_modes: &[INTERPRETED, BASELINE, O0],
    },
    Suite {
        name: "optimiser",
        folder: "tests/programs/optimiser",
        library: "tests/programs/lib",
        options: "",
        modes: &[O2],
        more_modes: &[AVX2, DEOPT_STRESS, GC_STRESS],
    },
    Suite {
        name: "virtual_threads",
        folder: "tests/programs/virtual_threads",
        library: "tests/programs/lib",
        options: "",
        modes: &[DEFAULT],
        more_modes: &[INTERPRETED, BASELINE, GC_STRESS, gpu_marking!("gpu_marking", "")],
    },
    Suite {
        name: "stress",
        folder: "tests/programs/stress",
        library: "tests/programs/lib",
        options: "",
        modes: &[DEFAULT],
        more_modes: &[O2],
    },
    Suite {
        name: "races",
        folder: "tests/programs/races",
        library: "tests/programs/lib",
        options: "",
        modes: &[DEFAULT],
        more_modes: &[INTERPRETED, BASELINE, O0, O1, O2, DEOPT_STRESS, GC_STRESS],
    },
    Suite {
        name: "benches",
        folder: "benches",
        library: "benches/lib",
        options: "-Dscale=0.02 -Drounds=3",
        modes: &[O2],
        more_modes: &[O1, NO_INLINER, NO_GC, GC_STRESS],
    },
    Suite {
        name: "offloading",
        folder: "tests/programs/gpu-semantics",
        library: "tests/programs/lib",
        options: "",
        modes: &[ON_SIMULATOR],
        more_modes: &[DEFAULT, ON_CORES, THROUGH_GATES],
    },
    Suite {
        name: "gpu",
        folder: "benches/gpu",
        library: "benches/lib",
        options: "-Dscale=0.01 -Drounds=2",
        modes: &[],
        more_modes: &[ON_SIMULATOR],
    },
    Suite {
        name: "heap",
        folder: "benches/heap",
        library: "benches/lib",
        options: "-Dscale=0.02 -Drounds=3",
        modes: &[],
        more_modes: &[gpu_marking!("gpu_marking", "")],
    },
    Suite {
        name: "marking",
        folder: "tests/programs/marking",
        library: "tests/programs/lib",
        options: "",
        modes: &[gpu_marking!("o2", "--adaptive=eager")],
        more_modes: &[gpu_marking!("interpreted", "--jit=off"), gpu_marking!("baseline", "--jit=baseline")],
    },
];

/// One program on one JDK. The modes share its classes and the outcome on `java`.
struct Case {
    suite: &'static Suite,
    jdk: Jdk,
    source: PathBuf,
    text: String,
    expected: OnceLock<Outcome>,
}

impl Case {
    fn name(&self) -> &str {
        self.source.file_stem().and_then(|stem| stem.to_str()).expect("a class name")
    }

    fn header(&self, key: &str) -> Option<&str> {
        self.text.lines().find_map(|line| line.strip_prefix("// ")?.strip_prefix(key)?.strip_prefix(": "))
    }

    fn number(&self, key: &str) -> i32 {
        self.header(key).map_or(0, |number| number.parse().expect("a number in the header"))
    }

    fn classes(&self) -> PathBuf {
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{}-{}/{}", self.suite.name, self.jdk.release, self.name()))
    }

    /// Runs the program in a folder of its own.
    fn run(&self, mut vm: Command) -> Outcome {
        let words = |key| shlex::split(self.header(key).unwrap_or("")).expect("balanced quotes in the header");
        let folder = tempfile::tempdir().unwrap();
        vm.args(self.suite.options.split_whitespace()).args(words("vm")).arg("-cp").arg(self.classes());
        support::run(vm.arg(self.name()).args(words("args")).current_dir(&folder))
    }

    fn expected(&self) -> &Outcome {
        self.expected.get_or_init(|| {
            let mut javac = support::command(self.jdk.tool("javac"), &self.jdk);
            javac.args(["-g", "-nowarn", "-proc:none", "-encoding", "UTF-8", "-J-XX:TieredStopAtLevel=1", "-d"]);
            support::succeed(javac.arg(self.classes()).arg(&self.source).args(java_files(self.suite.library)));
            let outcome = self.run(support::command(self.jdk.tool("java"), &self.jdk));
            assert_eq!(outcome.status, Some(self.number("status")), "it fails on java:\n{}", outcome.stderr);
            outcome
        })
    }

    fn check(&self, mode: &Mode) -> Result<(), Failed> {
        let (expected, stats) = (self.expected(), tempfile::NamedTempFile::new()?);
        let mut cortado = support::command(support::CORTADO, &self.jdk);
        cortado.args(mode.flags.split_whitespace()).arg(format!("--stats={}", stats.path().display()));
        let actual = self.run(cortado);
        let is_zero = |counter| support::counter(stats.path(), counter).unwrap_or(0) == 0;
        // Shrunk, the benchmarks of steady churn need no full collection.
        let had_nothing_to_mark = mode.raises == "gc.gpu_marked_objects" && is_zero("gc.full");
        let problem = if actual.status != expected.status {
            format!("the status is {:?}, but {:?} on java", actual.status, expected.status)
        } else if actual.stdout != expected.stdout {
            let lines =
                |outcome: &Outcome| outcome.stdout.split('\n').chain(["<end>"]).map(String::from).collect::<Vec<_>>();
            let mut pairs = (1..).zip(lines(&actual).into_iter().zip(lines(expected)));
            let (number, (ours, theirs)) = pairs.find(|(_, (ours, theirs))| ours != theirs).unwrap_or_default();
            format!("line {number} differs\ncortado: {ours}\njava:    {theirs}")
        } else if is_zero(mode.raises) && !had_nothing_to_mark {
            format!("{} is 0", mode.raises)
        } else if let Some(line) = marks::first_unmet(self.name(), &self.text, mode.flags, &actual.stderr) {
            format!("line {line} was not offloaded")
        } else {
            return Ok(());
        };
        Err(format!("{problem}\n{}", actual.stderr).into())
    }
}

fn java_files(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "java"));
    files.sort();
    files
}

fn main() -> ExitCode {
    let mut trials = Vec::new();
    let jdks = support::jdks();
    for (position, jdk) in jdks.iter().enumerate() {
        for (suite, source) in
            SUITES.iter().flat_map(|suite| java_files(suite.folder).into_iter().map(move |file| (suite, file)))
        {
            let text = fs::read_to_string(&source).unwrap();
            let case = Arc::new(Case { suite, jdk: jdk.clone(), source, text, expected: OnceLock::new() });
            let can_run = |jdk: &Jdk| case.number("release") <= jdk.release.cast_signed();
            if !can_run(jdk) {
                continue;
            }
            let is_first = !jdks[..position].iter().any(can_run);
            for mode in suite.modes.iter().chain(if is_first { suite.more_modes } else { &[] }) {
                let (name, case) =
                    (format!("jdk{}::{}::{}::{}", jdk.release, suite.name, case.name(), mode.name), case.clone());
                trials.push(Trial::test(name, move || case.check(mode)));
            }
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
