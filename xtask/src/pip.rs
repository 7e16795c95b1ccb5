//! Installs what comes as a Python package, into the target folder.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, bail};

use crate::{run, target};

const INSTALLERS: &[&[&str]] = &[&["python3", "-m", "pip"], &["uv", "pip"]];

/// The path of `file` in `package`, which is installed in `folder` unless the file is there already.
pub fn ensure(package: &str, folder: &str, file: &str) -> Result<PathBuf> {
    let prefix = target()?.join(folder);
    let mut installers = INSTALLERS.iter();
    while !prefix.join(file).exists() {
        let Some([program, arguments @ ..]) = installers.next() else { bail!("installing {package} needs pip or uv") };
        let mut command = Command::new(program);
        command
            .args(arguments)
            .args(["install", "--quiet", "--no-deps", "--upgrade", package, "--target"])
            .arg(&prefix);
        eprintln!("xtask: {command:?}");
        run(&mut command).unwrap_or_else(|error| eprintln!("xtask: {error:#}"));
    }
    Ok(prefix.join(file))
}
