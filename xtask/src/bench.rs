//! Times Cortado beside `java`. The runs alternate, so that a busy machine slows both alike.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use cortado_home::Jdk;

use crate::{build, files, jdk, root, run, target};

struct Run {
    output: Vec<u8>,
    /// The median of the later half of the program's rounds, or the whole run if it has none.
    milliseconds: f64,
}

pub fn bench(arguments: Vec<OsString>) -> Result<()> {
    let mut arguments = pico_args::Arguments::from_vec(arguments);
    let runs: usize = arguments.opt_value_from_str("--runs")?.unwrap_or(3);
    let flags: String = arguments.opt_value_from_str("--flags")?.unwrap_or_default();
    let both: String = arguments.opt_value_from_str("--both")?.unwrap_or_default();
    ensure!(runs > 0, "--runs must be at least 1");
    let suite: String = arguments.opt_value_from_str("--suite")?.unwrap_or_default();
    let folder = root().join("benches").join(suite);
    let programs = files(&folder, "java")?;
    let all: Vec<OsString> = programs.iter().filter_map(|file| Some(file.file_stem()?.into())).collect();
    let names = Some(arguments.finish()).filter(|names| !names.is_empty()).unwrap_or_else(|| all.clone());
    for name in &names {
        ensure!(all.contains(name), "there is no benchmark {name:?}; there are {all:?}");
    }

    let (jdk, cortado, classes) = (jdk::ensure()?, build()?, target()?.join("benches"));
    compile(&jdk, &programs, &classes)?;
    let measure = |vm: &Path, flags: &str, name| {
        let source = fs::read_to_string(folder.join(name).with_extension("java"))?;
        let own = source.lines().find_map(|line| line.strip_prefix("// vm: ")).unwrap_or("");
        let flags = [own, flags, &both].into_iter().flat_map(str::split_whitespace);
        time(Command::new(vm).env("JAVA_HOME", &jdk.home).args(flags).arg("-cp").arg(&classes).arg(name))
    };

    println!("{:<24}{:>12}{:>12}{:>8}", format!("JDK {}", jdk.release), "cortado ms", "java ms", "ratio");
    let mut logarithms = 0.0;
    for name in &names {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..runs {
            let pair = (measure(&cortado, &flags, name)?, measure(&jdk.tool("java"), "", name)?);
            ensure!(pair.0.output == pair.1.output, "{name:?} prints something else on cortado than on java");
            ours.push(pair.0.milliseconds);
            theirs.push(pair.1.milliseconds);
        }
        let (ours, theirs) = (median(&mut ours), median(&mut theirs));
        println!("{:<24}{ours:>12.1}{theirs:>12.1}{:>8.2}", name.to_string_lossy(), ours / theirs);
        logarithms += (ours / theirs).ln();
    }
    println!("{:<48}{:>8.2}", "geometric mean", (logarithms / names.len() as f64).exp());
    Ok(())
}

/// Compiles programs together with the benchmarks' library.
pub fn compile(jdk: &Jdk, programs: &[PathBuf], classes: &Path) -> Result<()> {
    let library = files(&root().join("benches/lib"), "java")?;
    run(Command::new(jdk.tool("javac")).args(["-encoding", "UTF-8", "-d"]).arg(classes).args(programs).args(library))
}

fn time(command: &mut Command) -> Result<Run> {
    let start = Instant::now();
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let whole = start.elapsed().as_secs_f64() * 1e3;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed ({}):\n{errors}", output.status);
    let round = |line: &str| Some(line.strip_prefix("round_ns ")?.parse::<f64>().ok()? / 1e6);
    let mut rounds: Vec<f64> = errors.lines().filter_map(round).collect();
    let warm = rounds.len() / 2;
    Ok(Run { output: output.stdout, milliseconds: if rounds.is_empty() { whole } else { median(&mut rounds[warm..]) } })
}

fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}
