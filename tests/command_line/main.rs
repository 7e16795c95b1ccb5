//! The `cortado` command as a user meets it: ways to name a program, and what happens when something is wrong.

mod as_java;
mod cache;
mod control;
mod home;
mod insight;
mod matrix;
#[path = "../support/mod.rs"]
#[expect(dead_code, reason = "the other suites use the rest")]
mod support;

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use cortado_home::Jdk;
use support::{Outcome, Project, counter, run, succeed};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/command_line");

const MAIN: &str = r#"package app;
public class Main {
    public static void main(String[] args) {
        assert args.length > 0 : "no arguments";
        System.out.println(System.getProperty("word", "plain") + " " + String.join("|", args));
        if (Boolean.getBoolean("halts")) Runtime.getRuntime().halt(7);
    }
}
class Mainless {}
"#;

/// A folder with the program above as `app/Main.java`, under `classes`, and as the modular jar `lib/app.jar`.
fn application(jdk: Jdk) -> Project {
    let project = Project::new(jdk);
    project.write("app/Main.java", MAIN);
    project.write("module-info.java", "module app {}");
    project.write("options", "-Dword='a b'\n-cp classes");
    fs::create_dir(project.path("lib")).unwrap();
    succeed(&mut project.command("javac", "-d classes module-info.java app/Main.java"));
    succeed(&mut project.command("jar", "-c -f lib/app.jar -e app.Main -C classes ."));
    project
}

static PROJECTS: LazyLock<Vec<Project>> = LazyLock::new(|| support::jdks().into_iter().map(application).collect());

fn cortado(line: &str) -> Command {
    PROJECTS[0].command(support::CORTADO, line)
}

#[test]
fn wrong_options_are_refused_with_the_cause() {
    let cases = [
        ("", "Usage: cortado"),
        ("--gc=fast Main", "--gc=fast is not valid: expected one of generational, gpu, none"),
        ("--opt-level=3 Main", "expected one of 2, 1, 0"),
        ("--explain=jit,all Main", "--explain=all is not valid: expected one of jit, inline, gc"),
        ("--disable-pass=all Main", "--disable-pass=all is not valid: expected one of "),
        ("--gc-stress=0 Main", "expected a number from 1 up"),
        ("--gc-verify=yes Main", "--gc-verify takes no value"),
        ("--stats Main", "--stats needs a value, as in --stats=FILE"),
        ("--stats=missing/stats.json Main", "missing/stats.json: No such file"),
        ("--rates=options Main", "options: this is no rates file"),
        ("--advice=options Main", "options: this is no advice file"),
        ("--calibrate=missing/own.rates", "missing/own.rates: No such file"),
        ("--report=missing/report.html Main", "missing/report.html: No such file"),
        ("--jdk=lib Main", "lib is not a JDK"),
        ("--bogus Main", "Unrecognized option: --bogus"),
        ("-cp", "-cp requires class path specification"),
        ("-jar", "-jar requires jar file specification"),
        ("@missing", "could not open `missing'"),
        ("-XX:VMOptionsFile=endless Main", "-XX:VMOptionsFile may be given only once"),
        ("-Xmxlots Main", "Invalid maximum heap size: -Xmxlots"),
        ("-Xmx99999999999t Main", "Invalid maximum heap size"),
        ("-Xmx1k Main", "Too small maximum heap"),
        ("-Xms2g -Xmx1g Main", "Initial heap size set to a larger value"),
        ("-agentlib:jdwp=server=y Main", "there is no debugger agent"),
        ("-Xss1k Main", "Invalid thread stack size"),
    ];
    PROJECTS[0].write("endless", "-XX:VMOptionsFile=endless");
    for (line, cause) in cases {
        let Outcome { status, stdout, stderr } = run(&mut cortado(line));
        assert_eq!((status, &*stdout), (Some(1), ""), "{line}");
        assert!(stderr.contains(cause), "{line}: {stderr}");
    }
}

#[test]
fn a_cancelled_flag_is_pointed_out() {
    let outcome = succeed(&mut cortado("--jit=off --inliner=none -jar lib/app.jar"));
    assert_eq!(outcome.stderr, "cortado: --inliner has no effect with --jit=off\n");
}

#[test]
fn a_flag_that_cannot_be_honoured_says_so() {
    let outcome = succeed(&mut cortado("-XX:+HeapDumpOnOutOfMemoryError -XX:+UseG1GC -jar lib/app.jar"));
    assert_eq!(outcome.stderr, "cortado: -XX:+HeapDumpOnOutOfMemoryError has no effect: there are no heap dumps\n");
}

#[test]
fn an_argument_file_may_start_with_a_byte_order_mark() {
    PROJECTS[0].write("marked", "\u{feff}-Dword=marked");
    assert_eq!(succeed(&mut cortado("@marked -jar lib/app.jar")).stdout, "marked \n");
}

#[test]
fn the_environment_gives_defaults() {
    let with_defaults =
        |line| succeed(cortado(line).env("CORTADO_OPTIONS", "-Dword='a b'").env("CLASSPATH", "classes"));
    assert_eq!(with_defaults("app.Main").stdout, "a b \n");
    assert_eq!(with_defaults("-Dword=own app.Main").stdout, "own \n");
    assert!(run(cortado("app.Main").env("CORTADO_OPTIONS", "Other")).stderr.contains("may hold only options"));
}

#[test]
fn the_help_names_every_plugin() {
    let (help, plugins) = (succeed(&mut cortado("--help")).stdout, succeed(&mut cortado("--plugins")).stdout);
    assert!(plugins.contains("--gc=generational"));
    for (flag, name) in plugins.lines().filter_map(|line| line.split(' ').next()?.split_once('=')) {
        assert!(help.lines().any(|line| line.contains(&format!("{flag}=")) && line.contains(name)), "{flag}={name}");
    }
}

#[test]
fn a_missing_gpu_is_an_error_only_on_request() {
    let without_gpu = |line| run(cortado(line).env("CUDA_VISIBLE_DEVICES", ""));
    assert!(without_gpu("--plugins").stdout.contains("Device: none ("));
    assert!(without_gpu("--gpu=sim --plugins").stdout.contains("Device: the PTX simulator"));
    let refused = without_gpu("--gpu=cuda -jar lib/app.jar");
    assert!(refused.status == Some(1) && refused.stderr.starts_with("Error: --gpu=cuda: "), "{}", refused.stderr);
}

#[test]
fn the_version_goes_where_java_sends_it() {
    assert!(succeed(&mut cortado("-version")).stderr.contains("Cortado"));
    assert!(succeed(&mut cortado("--version")).stdout.contains("Cortado"));
}

#[test]
fn stats_are_written_even_on_halt() {
    assert_eq!(run(&mut cortado("--stats=halted.json -Dhalts=true -jar lib/app.jar")).status, Some(7));
    assert!(counter(&PROJECTS[0].path("halted.json"), "classes.loaded") > Some(100));
}

#[test]
fn decisions_are_explained_and_code_is_dumped() {
    let line = "--adaptive=eager --explain=jit --dump=dump --dump-only=java.lang.String -jar lib/app.jar";
    assert!(succeed(&mut cortado(line)).stderr.starts_with("[jit] "));
    assert!(fs::read_dir(PROJECTS[0].path("dump")).unwrap().next().is_some());
}

#[test]
fn the_marking_demo_logs_the_phases_on_the_device_or_the_lack_of_one() {
    let demo = |gpu: &str| {
        let arguments = format!("--gc=gpu --gpu={gpu} --offload=marking -verbose:gc demos/Marking.java 5000");
        let outcome = succeed(cortado(&arguments).current_dir(env!("CARGO_MANIFEST_DIR")));
        assert!(outcome.stdout.contains("collection 3"));
        outcome.stderr
    };
    let log = demo("sim");
    assert!(["[gc] full (Explicit)", "upload", "mark", "download"].iter().all(|word| log.contains(word)), "{log}");
    assert_eq!(demo("off").matches("cortado: --gc=gpu marks on the CPU").count(), 1);
}

#[test]
fn the_demos_run() {
    for (demo, sign) in
        [("Hello", "Hello from Cortado"), ("Warmup", "drawing 256"), ("Garbage", "round 5"), ("WordCount", "cortado")]
    {
        let outcome = succeed(cortado(&format!("demos/{demo}.java")).current_dir(env!("CARGO_MANIFEST_DIR")));
        assert!(outcome.stdout.contains(sign), "{demo}: {}", outcome.stdout);
    }
}
