//! What operators do to a VM from outside: agents, signals, the JDK's tools, limits, and updates of the JDK.

mod strain;
#[path = "../support/mod.rs"]
#[expect(dead_code, reason = "the other suites use the rest")]
mod support;

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::sync::LazyLock;

use cortado_home::Jdk;
use support::{CORTADO, Project, run, succeed};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/operations");
const MANIFEST: &str = "Premain-Class: Agent\nLauncher-Agent-Class: Agent\nMain-Class: Service\n\
                        Can-Retransform-Classes: TRUE\nBoot-Class-Path: missing.jar boot%20classes/\n";

/// The JMX agent looks the machine's name up, which must not reach a name server.
const LOOPBACK: &str = "-Djdk.net.hosts.file=hosts -Djava.rmi.server.hostname=127.0.0.1";

/// A folder with `agent.jar`, which holds the agent and the service, and a class for the boot loader beside it.
fn install(jdk: Jdk) -> Project {
    let project = Project::new(jdk);
    let sources = ["Agent", "Service"].map(|name| format!("{SOURCES}/{name}.java"));
    succeed(project.command("javac", "-d classes").args(sources));
    fs::create_dir(project.path("boot classes")).unwrap();
    fs::rename(project.path("classes/OnBootPath.class"), project.path("boot classes/OnBootPath.class")).unwrap();
    let machine = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    project.write("hosts", format!("127.0.0.1 {machine}"));
    project.write("manifest", MANIFEST);
    succeed(&mut project.command("jar", "-c -f agent.jar -m manifest -C classes ."));
    project
}

static INSTALLATIONS: LazyLock<Vec<Project>> = LazyLock::new(|| support::jdks().into_iter().map(install).collect());

impl Project {
    /// Starts the deadlocked service, lets `visit` have its process id, and sends it `signal`.
    /// Returns its status and output.
    fn serve(&self, signal: i32, visit: impl FnOnce(i32)) -> (Option<i32>, String) {
        let mut command = self.command(CORTADO, &format!("{LOOPBACK} -cp classes Service serve"));
        // SAFETY: `signal` is safe between `fork` and `exec`. A shell starts background jobs deaf to `SIGINT`.
        unsafe { command.pre_exec(|| Ok(_ = libc::signal(libc::SIGINT, libc::SIG_DFL))) };
        let mut service = command.stdout(Stdio::piped()).spawn().unwrap();
        let (mut stdout, mut output) = (BufReader::new(service.stdout.take().unwrap()), String::new());
        stdout.read_line(&mut output).unwrap();
        let process = output.trim().parse().expect("the service prints its id");
        visit(process);
        send(process, signal);
        stdout.read_to_string(&mut output).unwrap();
        (service.wait().unwrap().code(), output)
    }
}

fn send(process: i32, signal: i32) {
    // SAFETY: `kill` has no preconditions.
    assert_eq!(unsafe { libc::kill(process, signal) }, 0);
}

#[test]
fn agents_start_and_transform_as_on_java() {
    for installation in INSTALLATIONS.iter() {
        for (line, ending) in [
            ("-javaagent:agent.jar=cold=warm -javaagent:agent.jar=warm=mint Service", "mint tea\n"),
            ("-jar agent.jar", "launched with ''\ncold tea\n"),
        ] {
            let [ours, theirs] = [CORTADO.into(), installation.jdk.tool("java")]
                .map(|vm| succeed(&mut installation.command(vm, line)).stdout);
            assert!(ours == theirs && ours.ends_with(ending), "{line}\n{ours}\n{theirs}");
        }
    }
}

#[test]
fn an_agent_that_fails_keeps_the_program_from_starting() {
    for (line, cause) in [
        ("-javaagent:missing.jar -cp classes Service", "Error opening zip file or JAR manifest missing : missing.jar"),
        ("-javaagent:agent.jar Service", "NullPointerException"),
    ] {
        let outcome = run(&mut INSTALLATIONS[0].command(CORTADO, line));
        let output = outcome.stdout + &outcome.stderr;
        assert!(outcome.status == Some(1) && output.contains(cause) && !output.contains("cold tea"), "{output}");
    }
}

fn assert_shows_the_deadlock(dump: &str) {
    for part in ["- waiting to lock <", "- locked <", "(a [I),\n  which is held by \"east\"", "Found 1 deadlock."] {
        assert!(dump.contains(part), "no {part:?} in\n{dump}");
    }
}

#[test]
fn signals_dump_threads_and_run_hooks() {
    let (status, output) = INSTALLATIONS[0].serve(libc::SIGINT, |_| ());
    assert!(status == Some(130) && output.ends_with("hook ran\n"), "{status:?} {output}");
    let (status, output) = INSTALLATIONS[0].serve(libc::SIGTERM, |process| send(process, libc::SIGQUIT));
    assert!(status == Some(143) && output.ends_with("hook ran\n"), "{status:?} {output}");
    assert_shows_the_deadlock(&output);
}

#[test]
fn jcmd_gets_answers_or_the_reason_for_none() {
    for installation in INSTALLATIONS.iter() {
        let (mut replies, mut socket) = (Vec::new(), String::new());
        installation.serve(libc::SIGTERM, |process| {
            let ask = |command| run(&mut installation.command("jcmd", &format!("{process} {command}")));
            replies.extend(["Thread.print", "JFR.start", "ManagementAgent.start_local"].map(ask));
            socket = format!("/tmp/.java_pid{process}");
        });
        assert_shows_the_deadlock(&replies[0].stdout);
        assert!(replies[1].stderr.contains("Cortado does not support JFR.start"), "{}", replies[1].stderr);
        assert!(replies[2].stdout.contains("executed successfully"), "{}", replies[2].stderr);
        assert!(!fs::exists(socket).unwrap());
    }
}

#[test]
fn properties_start_the_jmx_agent() {
    let installation = &INSTALLATIONS[0];
    let settings = ["port=0", "host=127.0.0.1", "authenticate=false", "ssl=false"];
    let mut command = installation.command(CORTADO, LOOPBACK);
    command.args(settings.map(|setting| format!("-Dcom.sun.management.jmxremote.{setting}")));
    command.args([
        "--add-opens=jdk.management.agent/jdk.internal.agent=ALL-UNNAMED",
        "-cp",
        "classes",
        "Service",
        "connect",
    ]);
    assert_eq!(succeed(&mut command).stdout, "Cortado 64-Bit VM\n");
}

#[test]
fn an_unknown_entry_point_fails_only_when_it_is_called() {
    let installation = &INSTALLATIONS[0];
    succeed(installation.command("cc", "-shared -fPIC -Wl,-z,now -o libupdate.so").arg(format!("{SOURCES}/update.c")));
    let outcome = run(installation.command(CORTADO, "-cp classes Service").arg(installation.path("libupdate.so")));
    assert_eq!(outcome.stdout, "loaded\n", "{}", outcome.stderr);
    assert!(outcome.stderr.contains("Cortado does not support JVM_SecondNovelty"), "{}", outcome.stderr);
}
