//! The commands in `as_java.txt`, on `cortado` and on `java`.

use std::ffi::OsStr;

use crate::support::{CORTADO, Outcome, run, succeed};
use crate::{PROJECTS, Project, SOURCES};

impl Project {
    fn shell(&self, java: &OsStr, script: &str) -> std::process::Command {
        let mut shell = self.command("sh", "-c");
        shell.arg(script).env("JAVA", java).env("SOURCES", SOURCES);
        shell
    }
}

#[test]
fn programs_start_and_fail_as_on_java() {
    for project in PROJECTS.iter() {
        succeed(&mut project.shell(CORTADO.as_ref(), include_str!("prepare.sh")));
    }
    let lines = include_str!("as_java.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mut differences = Vec::new();
    // The releases take turns.
    for (line, turn) in lines.zip(PROJECTS.iter().cycle()) {
        let (project, line) =
            match line.split_once(": ").and_then(|(start, rest)| Some((start.parse::<u32>().ok()?, rest))) {
                Some((release, rest)) => (PROJECTS.iter().find(|project| project.jdk.release == release), rest),
                None => (Some(turn), line),
            };
        let Some(project) = project else { continue };
        let [ours, theirs] = [CORTADO.as_ref(), project.jdk.tool("java").as_os_str()].map(|java| {
            let Outcome { status, stdout, stderr } = run(&mut project.shell(java, line));
            format!("status {status:?}\n{stdout}{stderr}")
        });
        if ours != theirs {
            differences.push(format!("JDK {}: {line}\n--- cortado: {ours}--- java: {theirs}", project.jdk.release));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
