//! Checks with NVIDIA's assembler, which needs no GPU, that the kernels of the tests are valid PTX.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, thread};

use anyhow::{Context, Result};

use crate::{files, fresh_folder, pip, run};

/// The simulator writes each module that it loads into the folder that this names.
const FOLDER_VARIABLE: &str = "CORTADO_PTX_FOLDER";

/// Proprietary, so it is fetched and never committed.
const WHEEL: &str = "nvidia-cuda-nvcc==13.0.88";

/// Runs `tests`, and then assembles every module that they gave to a simulator.
pub fn run_and_assemble(tests: &mut Command) -> Result<()> {
    let folder = fresh_folder("ptx")?;
    run(tests.env(FOLDER_VARIABLE, &folder))?;
    let modules = files(&folder, "ptx")?;
    if modules.is_empty() {
        return Ok(());
    }
    let (ptxas, threads) =
        (pip::ensure(WHEEL, "ptxas", "nvidia/cu13/bin/ptxas")?, thread::available_parallelism()?.get());
    thread::scope(|scope| {
        let shares = modules.chunks(modules.len().div_ceil(threads));
        let work = |share: &[PathBuf]| share.iter().try_for_each(|module| assemble(&ptxas, module));
        let workers: Vec<_> = shares.map(|share| scope.spawn(move || work(share))).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("assembling does not panic"))
    })?;
    eprintln!("xtask: ptxas accepts all {} modules in {}", modules.len(), folder.display());
    Ok(())
}

fn assemble(ptxas: &Path, module: &Path) -> Result<()> {
    let binary = module.with_extension("cubin");
    // Optimising takes most of the time and finds no errors.
    run(Command::new(ptxas).args(["--gpu-name=sm_75", "--opt-level=0", "--output-file"]).arg(&binary).arg(module))?;
    fs::remove_file(&binary).with_context(|| format!("ptxas did not write {}", binary.display()))
}
