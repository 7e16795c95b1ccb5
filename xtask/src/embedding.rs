//! Checks `demos/embedding`, a package outside the workspace.

use std::fs;

use anyhow::Result;
use cortado_home::Jdk;

use crate::{cargo, root, run, target};

pub fn check(jdk: &Jdk) -> Result<()> {
    let package = root().join("demos/embedding");
    fs::copy(package.join("manifest.toml"), package.join("Cargo.toml"))?;
    // With the workspace's versions, profile and target folder, the crates from the registry are not built again.
    fs::copy(root().join("Cargo.lock"), package.join("Cargo.lock"))?;
    for arguments in ["fmt --check", "test --profile quick"] {
        let mut cargo = cargo();
        cargo.current_dir(&package).env("CARGO_TARGET_DIR", target()?).env("JAVA_HOME", &jdk.home);
        run(cargo.args(arguments.split(' ')))?;
    }
    Ok(())
}
