//! The project's chores, as `cargo xtask`. It drives cargo and the built binary, and links no part of the VM.

mod bench;
mod bundle;
mod fuzz;
mod jdk;
mod jobs;
mod load;
mod outside;
mod pip;
mod ptxas;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, process};

use anyhow::{Context, Result, ensure};

const USAGE: &str = "\
Usage: cargo xtask <chore>

  run [ARGUMENTS]    build cortado and run it, as in `cargo xtask run demos/Hello.java`
  test [ARGUMENTS]   run all tests, and ptxas on their kernels; the arguments go to `cargo test`
  embedding          build and test demos/embedding, a package with plugins outside the workspace
  fuzz TARGET [FLAGS]  fuzz a parser of fuzz/src/bin; the flags go to libFuzzer, as -max_total_time=1200 does
      --binary FILE    make seeds with this cortado and not a fresh release build
      --check          only lint the targets, which needs no nightly compiler
  jobs [NAMES]       run Maven, Ant, Tomcat, Groovy, Scala and Spark on java and under a Cortado home
      --binary FILE    use this cortado and not a fresh release build
  bench [NAMES]      time the programs in benches/ on cortado and on java
      --runs N         pairs of runs for each program (3)
      --flags FLAGS    flags for cortado
      --both FLAGS     flags for both, as in --both '-Dscale=0.1 -Drounds=5'
      --against FLAGS  compare with cortado under these flags, and not with java
      --whole          time the whole process, and not a warm round
      --memory         compare resident memory
      --java-flags FLAGS  flags for java
      --suite NAME     those of a folder in benches/ instead, such as apps or startup
      --binary FILE    time this cortado and not a fresh release build
  soak               run a server that keeps redeploying, and check that its memory stays flat
      --minutes N      for so long (20)
      --binary FILE    use this cortado and not a fresh release build
  growth             measure time and memory on jobs of a usual size, and of ten times that
      --binary FILE    use this cortado and not a fresh release build
  gpu-bundle         pack the GPU checks and benchmarks for a host without Rust or Java
      --binary FILE    pack this cortado and not a fresh release build

Each uses the JDK that cortado would use, and installs one if there is none.";

fn main() -> Result<()> {
    let mut arguments = env::args_os().skip(1);
    let chore = arguments.next().unwrap_or_default();
    let arguments: Vec<OsString> = arguments.collect();
    match chore.to_str() {
        Some("run") => {
            let jdk = jdk::ensure()?;
            Err(Command::new(build()?).env("JAVA_HOME", jdk.home).args(arguments).exec().into())
        }
        Some("test") => {
            let jdk = jdk::ensure()?;
            let mut tests = cargo();
            tests.args(["test", "--workspace", "--profile", "quick"]).args(arguments).env("JAVA_HOME", jdk.home);
            ptxas::run_and_assemble(&mut tests)
        }
        Some("embedding") => outside::check_embedding(&jdk::ensure()?),
        Some("fuzz") => fuzz::fuzz(arguments),
        Some("jobs") => jobs::jobs(arguments),
        Some("soak") => load::soak(arguments),
        Some("growth") => load::growth(arguments),
        Some("gpu-bundle") => bundle::bundle(arguments),
        Some("bench") => bench::bench(arguments),
        _ => {
            eprintln!("{USAGE}");
            process::exit(2)
        }
    }
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the workspace")
}

/// Cargo's target folder, wherever it is configured to be: this program runs from `debug/examples/` inside it.
fn target() -> Result<PathBuf> {
    Ok(env::current_exe()?.ancestors().nth(3).context("run this program as `cargo xtask`")?.into())
}

/// An empty folder of that name in the target folder.
fn fresh_folder(name: &str) -> Result<PathBuf> {
    let folder = target()?.join(name);
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir(&folder)?;
    Ok(folder)
}

fn files(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|own| own == extension));
    files.sort();
    Ok(files)
}

fn cargo() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(root());
    cargo
}

/// Builds the release binary, and gives its path.
fn build() -> Result<PathBuf> {
    run(cargo().args(["build", "--release", "--bin", "cortado"]))?;
    Ok(target()?.join("release/cortado"))
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} failed ({status})");
    Ok(())
}
