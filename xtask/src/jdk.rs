//! Finds a JDK with a compiler, or installs one.

use std::env;
use std::io::{IsTerminal, stdin};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail};
use cortado_home::{Error, Jdk, Search};

use crate::{run, target};

/// For each system package manager, the commands that install a JDK.
const SYSTEM_INSTALLERS: &[(&str, &[&str])] = &[
    ("apt-get", &["update", "install -y openjdk-17-jdk-headless"]),
    ("apt-get", &["install -y openjdk-25-jdk-headless"]),
    ("dnf", &["install -y java-17-openjdk-devel"]),
    ("dnf", &["install -y java-25-openjdk-devel"]),
    ("pacman", &["-S --noconfirm jdk17-openjdk"]),
];

pub fn ensure() -> Result<Jdk> {
    let search = Search::new(None);
    if search.named.is_some() {
        // The user chose this JDK, so a wrong one is theirs to correct.
        return Ok(search.find()?);
    }
    let prefix = target()?.join("jdk");
    let find = || {
        let usual = search.find().into_iter().chain(search.installed());
        usual.chain(Jdk::at(&prefix.join("lib/jvm"))).find(|jdk| jdk.tool("javac").exists())
    };
    if let Some(jdk) = find() {
        return Ok(jdk);
    }
    eprintln!("xtask: found no JDK 17, 21 or 25 with a compiler, so one will be installed");
    for mut commands in installers(&prefix) {
        let announce_and_run = |command: &mut Command| {
            eprintln!("xtask: {command:?}");
            run(command.stdout(std::io::stderr()))
        };
        if let Err(error) = commands.iter_mut().try_for_each(announce_and_run) {
            eprintln!("xtask: {error:#}");
        } else if let Some(jdk) = find() {
            return Ok(jdk);
        }
    }
    bail!(Error::NotFound)
}

/// The ways to install a JDK on this machine. Conda comes first, as it changes nothing outside `prefix`.
fn installers(prefix: &Path) -> impl Iterator<Item = Vec<Command>> {
    let conda = ["micromamba", "conda"].into_iter().filter(|program| is_on_path(program)).map(move |program| {
        let mut command = Command::new(program);
        command.args(["create", "-y", "--override-channels", "-c", "conda-forge", "openjdk=17", "-p"]).arg(prefix);
        vec![command]
    });
    let system = SYSTEM_INSTALLERS.iter().filter(|(program, _)| is_on_path(program));
    conda.chain(system.map(|(program, steps)| steps.iter().map(|step| as_root(program, step)).collect()))
}

fn as_root(program: &str, arguments: &str) -> Command {
    let is_root = Path::new("/proc/self").metadata().is_ok_and(|own| own.uid() == 0);
    let mut command = Command::new(if is_root { program } else { "sudo" });
    if !is_root {
        // Without a terminal nobody could answer a request for a password.
        command.args((!stdin().is_terminal()).then_some("--non-interactive")).arg(program);
    }
    command.args(arguments.split(' '));
    command
}

fn is_on_path(program: &str) -> bool {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(program).is_file())
}
