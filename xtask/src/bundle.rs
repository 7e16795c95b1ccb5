//! Packs what a GPU host needs to check and time Cortado beside HotSpot, without Rust or Java of its own.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::{bench, build, files, fresh_folder, jdk, root, run, target};

const NAME: &str = "gpu-bundle";
const LARGEST_ARCHIVE: u64 = 48_000_000;
const SUITES: [(&str, &str); 3] =
    [("semantics", "tests/programs/gpu-semantics"), ("loops", "benches/gpu"), ("heap", "benches/heap")];

pub fn bundle(arguments: Vec<OsString>) -> Result<()> {
    let mut arguments = pico_args::Arguments::from_vec(arguments);
    let binary: Option<PathBuf> = arguments.opt_value_from_str("--binary")?;
    let unknown = arguments.finish();
    ensure!(unknown.is_empty(), "gpu-bundle does not know {unknown:?}");
    let (jdk, binary, folder) = (jdk::ensure()?, binary.map_or_else(build, Ok)?, fresh_folder(NAME)?);

    run(Command::new("strip").arg("--strip-debug").arg(binary).arg("-o").arg(folder.join("cortado")))?;
    let jlink_options = ["--add-modules=java.base", "--no-header-files", "--no-man-pages", "--output"];
    run(Command::new(jdk.tool("jlink")).args(jlink_options).arg(folder.join("jdk")))?;
    for (suite, sources) in SUITES {
        let (programs, classes) = (files(&root().join(sources), "java")?, folder.join(suite));
        bench::compile(&jdk, &programs, &classes)?;
        // The script reads each program's options and marked statements from its source.
        for program in &programs {
            fs::copy(program, classes.join(program.file_name().unwrap_or_default()))?;
        }
    }
    fs::write(folder.join("run"), include_str!("bundle.sh"))?;
    fs::set_permissions(folder.join("run"), fs::Permissions::from_mode(0o755))?;

    let archive = folder.with_extension("tar.gz");
    run(Command::new("tar").args(["--owner=0", "--group=0", "-czf"]).arg(&archive).arg("-C").arg(target()?).arg(NAME))?;
    let size = archive.metadata()?.len();
    ensure!(size <= LARGEST_ARCHIVE, "{} has {size} bytes, more than {LARGEST_ARCHIVE}", archive.display());
    println!("{} ({:.1} MB): unpack it on the GPU host and start {NAME}/run", archive.display(), size as f64 / 1e6);
    Ok(())
}
