//! The two packages outside the workspace: `demos/embedding` and `fuzz`.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use cortado_home::Jdk;

use crate::{cargo, root, run, target};

/// Gives a package its `Cargo.toml`, and the workspace's versions of the crates from the registry.
pub fn prepare(package: &str) -> Result<PathBuf> {
    let folder = root().join(package);
    fs::copy(folder.join("manifest.toml"), folder.join("Cargo.toml"))?;
    fs::copy(root().join("Cargo.lock"), folder.join("Cargo.lock"))?;
    Ok(folder)
}

pub fn check_embedding(jdk: &Jdk) -> Result<()> {
    check("demos/embedding", "test --profile quick", jdk)
}

/// Without its default features the package needs neither a nightly compiler nor libFuzzer.
pub fn check_fuzz_targets(jdk: &Jdk) -> Result<()> {
    check("fuzz", "clippy --no-default-features --features vm -- -D warnings", jdk)
}

fn check(package: &str, command: &str, jdk: &Jdk) -> Result<()> {
    let folder = prepare(package)?;
    for arguments in ["fmt --check", command] {
        let mut cargo = cargo();
        // In the workspace's target folder, most crates have been built already.
        cargo.current_dir(&folder).env("CARGO_TARGET_DIR", target()?).env("JAVA_HOME", &jdk.home);
        run(cargo.args(arguments.split(' ')))?;
    }
    Ok(())
}
