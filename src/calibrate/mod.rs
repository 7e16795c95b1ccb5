//! `--calibrate`: runs a built-in program once at each level, each in a process of its own.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use cortado_adaptive::{Rate, Rates};
use cortado_api::Level;
use cortado_home::Jdk;
use serde_json::Value;

use crate::{Error, PluginError};

/// The flags of each of [`Level::ALL`].
const FLAGS: [&str; Level::ALL.len()] =
    ["--jit=off", "--jit=baseline", "--opt-level=0", "--opt-level=1", "--opt-level=2"];

/// Measures the rates, and writes them to `path`.
pub(crate) fn calibrate(path: &Path, jdk: &Jdk) -> Result<(), Error> {
    write_rates(path, jdk).map_err(|failure| Error::File(path.into(), failure))
}

fn write_rates(path: &Path, jdk: &Jdk) -> Result<(), PluginError> {
    // A bad path is refused at once, and a failure leaves an earlier file as it is.
    fs::File::options().append(true).create(true).open(path)?;
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("Workloads.java"), include_str!("Workloads.java"))?;
    run(jdk, folder.path(), &["-m", "jdk.compiler/com.sun.tools.javac.Main", "Workloads.java"])?;
    let mut rates = Rates::default();
    for level in Level::ALL {
        rates.0[level as usize] = measure(level, jdk, folder.path())?;
    }
    let baseline = rates[Level::Baseline].speedup;
    rates.0.iter_mut().for_each(|rate| rate.speedup /= baseline);
    Ok(fs::write(path, rates.to_string())?)
}

/// A level's compile rate, and the geometric mean of its speeds in rounds a nanosecond.
fn measure(level: Level, jdk: &Jdk, folder: &Path) -> Result<Rate, PluginError> {
    let flags =
        [FLAGS[level as usize], "--adaptive=eager", "--offload=never", "--stats=stats.json", "-cp", ".", "Workloads"];
    let times = run(jdk, folder, &flags)?.lines().map(str::parse).collect::<Result<Vec<f64>, _>>()?;
    let speedup = (-times.iter().map(|time| time.ln()).sum::<f64>() / times.len() as f64).exp();

    let stats: Value = serde_json::from_slice(&fs::read(folder.join("stats.json"))?)?;
    let counter = |name| stats["jit"][name].as_f64().filter(|&count| count > 0.0).ok_or("nothing was compiled");
    let bytes_per_ns = match level {
        Level::Interpreter => f64::INFINITY,
        Level::Baseline => counter("baseline_bytes")? / counter("baseline_ns")?,
        _ => counter("optimised_own_bytes")? / counter("optimised_ns")?,
    };
    Ok(Rate { bytes_per_ms: bytes_per_ns * 1e6, speedup })
}

/// Runs this executable in `folder`, and gives its output.
fn run(jdk: &Jdk, folder: &Path, arguments: &[&str]) -> Result<String, PluginError> {
    let mut command = Command::new(env::current_exe()?);
    // Options from the environment would change what is measured.
    command.env_clear().envs(env::vars_os().filter(|(name, _)| !name.as_encoded_bytes().ends_with(b"_OPTIONS")));
    command.arg("--cache=off");
    let output =
        command.env("JAVA_HOME", std::path::absolute(&jdk.home)?).args(arguments).current_dir(folder).output()?;
    if !output.status.success() {
        let (line, errors) = (arguments.join(" "), String::from_utf8_lossy(&output.stderr));
        return Err(format!("the run with `{line}` failed: {errors}").into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
