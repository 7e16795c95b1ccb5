//! Crashes, limits, and an operating system that refuses.

use std::sync::LazyLock;

use crate::support::{CORTADO, Outcome, Project, counter, run, succeed};
use crate::{INSTALLATIONS, SOURCES};

static COMPILED: LazyLock<&Project> = LazyLock::new(|| {
    let installation = &INSTALLATIONS[0];
    let sources = ["Strained", "../programs/lib/Asm", "../programs/lib/Check"].map(|it| format!("{SOURCES}/{it}.java"));
    succeed(installation.command("javac", "-d strained").args(sources));
    installation
});

/// Runs a line of shell, in which `vm` is `cortado` with its class path.
fn shell(line: &str) -> Outcome {
    let script = format!("ulimit -c 0; vm() {{ \"$0\" -cp strained \"$@\"; }}; {line}");
    run(COMPILED.command("sh", "-c").arg(script).arg(CORTADO))
}

fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in\n{text}"));
}

#[test]
fn a_crash_is_reported_with_its_place_and_the_flags() {
    let cases: [(_, _, &[_]); _] = [
        (
            "cold-store",
            "--jit=off",
            &["SIGSEGV at address 0x2000", "Unsafe.putInt [intrinsic]", "Strained.store(Strained.java:"],
        ),
        (
            "hot-store",
            "--adaptive=eager",
            &["Instruction: o2 code of ", "Strained.strayStore [o2]", "Strained.main(Strained.java:"],
        ),
        ("panic", "--gc=none", &["not a primitive array", "Strained.corruptString(Strained.java:", "Native stack:"]),
    ];
    for (fault, flag, parts) in cases {
        let Outcome { status, stderr, .. } =
            shell(&format!("vm -XX:ErrorFile={fault}.log -Dkey=secret {flag} Strained {fault}"));
        let saved = COMPILED.read(&format!("{fault}.log"));
        assert!(status == Some(134) && stderr.starts_with(&saved) && !saved.contains("secret"), "{status:?} {stderr}");
        assert_has(&saved, parts);
        assert_has(&saved, &["Thread: \"main\"", "[interpreter]", "-Dkey=...", flag]);
    }
}

#[test]
fn little_address_space_is_enough_or_is_refused_with_the_cause() {
    for megabytes in [300, 800, 1000, 1100, 1300, 1700, 4000] {
        let Outcome { status, stdout, stderr } = shell(&format!("ulimit -v {}; vm Strained nothing", megabytes << 10));
        let is_refused = status == Some(1) && stderr.contains("`ulimit -v` is ");
        assert!(stdout == "ran\n" || is_refused && megabytes < 1300, "{megabytes} MB: {status:?} {stdout}{stderr}");
    }
}

#[test]
fn a_thread_that_cannot_start_is_an_error_that_the_program_survives() {
    let outcome = shell("ulimit -v 2500000; vm -Xmx64m Strained threads");
    assert_eq!(outcome.stdout, "unable to create native thread, which is NEW\ngoes on\n", "{}", outcome.stderr);
}

#[test]
fn closed_streams_and_a_full_disk_do_not_stop_the_program() {
    let talkative = "export JAVA_TOOL_OPTIONS=-Xcomp; vm -verbose:class -verbose:gc --stats=/dev/full";
    for redirection in [">&- 2>&-", ">/dev/full 2>/dev/full"] {
        for program in ["Strained nothing", "--full-version"] {
            assert_eq!(shell(&format!("{talkative} {program} {redirection}")).status, Some(0), "{redirection}");
        }
    }
    assert_has(&shell("vm --stats=/dev/full Strained nothing").stderr, &["cannot write /dev/full: No space left"]);
    // No file of the cache can be written whole.
    let outcome = shell("ulimit -f 1; for run in 1 2; do vm --cache=cramped Strained nothing || exit; done");
    assert_eq!((outcome.status, &*outcome.stdout, &*outcome.stderr), (Some(0), "ran\nran\n", ""));
}

#[test]
fn the_runtime_throws_where_it_runs_out_of_stack() {
    assert_eq!(shell("vm -Xss200k Strained hierarchy").stdout, "array: threw java.lang.StackOverflowError\n");
    assert_eq!(shell("vm --adaptive=eager Strained frame").stdout, "division: threw java.lang.ArithmeticException\n");
}

#[test]
fn large_classes_are_unloaded_for_their_size() {
    assert_eq!(shell("vm --stats=classes.json Strained classes").status, Some(0));
    assert!(counter(&COMPILED.path("classes.json"), "classes.unloaded") > Some(300));
}
