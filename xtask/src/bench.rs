//! Times Cortado beside `java`, or beside itself with other flags. The runs alternate, so that a busy machine slows both alike.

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
    /// The median of the later half of the program's rounds, or the whole run if it has none or that is asked for.
    milliseconds: f64,
}

pub fn bench(arguments: Vec<OsString>) -> Result<()> {
    let mut arguments = pico_args::Arguments::from_vec(arguments);
    let runs: usize = arguments.opt_value_from_str("--runs")?.unwrap_or(3);
    let flags: String = arguments.opt_value_from_str("--flags")?.unwrap_or_default();
    let both: String = arguments.opt_value_from_str("--both")?.unwrap_or_default();
    let against: Option<String> = arguments.opt_value_from_str("--against")?;
    let is_whole = arguments.contains("--whole");
    ensure!(runs > 0, "--runs must be at least 1");
    let suite: String = arguments.opt_value_from_str("--suite")?.unwrap_or_default();
    let folder = root().join("benches").join(suite);
    let jdk = jdk::ensure()?;
    let mut programs = files(&folder, "java")?;
    programs.retain(|file| header(file, "release").parse().unwrap_or(0) <= jdk.release);
    let all: Vec<OsString> = programs.iter().filter_map(|file| Some(file.file_stem()?.into())).collect();
    let names = Some(arguments.finish()).filter(|names| !names.is_empty()).unwrap_or_else(|| all.clone());
    for name in &names {
        ensure!(all.contains(name), "there is no benchmark {name:?} for JDK {}; there are {all:?}", jdk.release);
    }

    let (cortado, classes) = (build()?, target()?.join("benches"));
    compile(&jdk, &programs, &classes)?;
    let library_path = build_libraries(&jdk, &folder, &classes)?;
    let measure = |vm: &Path, flags: &str, name| {
        let own = header(&folder.join(name).with_extension("java"), "vm");
        let flags = [&own, flags, &both].into_iter().flat_map(str::split_whitespace);
        let mut command = Command::new(vm);
        time(
            command.env("JAVA_HOME", &jdk.home).args(flags).args(&library_path).arg("-cp").arg(&classes).arg(name),
            is_whole,
        )
    };
    let (rival, rival_flags, label) = match &against {
        Some(flags) => (cortado.clone(), flags.as_str(), "against"),
        None => (jdk.tool("java"), "", "java"),
    };

    println!("{:<24}{:>12}{:>12}{:>8}", format!("JDK {}", jdk.release), "cortado ms", format!("{label} ms"), "ratio");
    let mut logarithms = 0.0;
    for name in &names {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..runs {
            let pair = (measure(&cortado, &flags, name)?, measure(&rival, rival_flags, name)?);
            ensure!(pair.0.output == pair.1.output, "{name:?} does not print the same in both runs");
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

/// What a line such as `// vm: -Xmx1g` says in a program.
fn header(program: &Path, key: &str) -> String {
    let (source, prefix) = (fs::read_to_string(program).unwrap_or_default(), format!("// {key}: "));
    source.lines().find_map(|line| line.strip_prefix(&prefix)).unwrap_or("").to_owned()
}

/// Makes a library of each C file in `folder`, and returns the option that finds them, if there are any.
fn build_libraries(jdk: &Jdk, folder: &Path, output: &Path) -> Result<Option<String>> {
    let sources = files(folder, "c")?;
    for source in &sources {
        let library = output.join(format!("lib{}.so", source.file_stem().unwrap_or_default().display()));
        let mut cc = Command::new("cc");
        cc.arg("-I").arg(jdk.home.join("include")).arg("-I").arg(jdk.home.join("include/linux"));
        run(cc.args(["-O2", "-shared", "-fPIC", "-o"]).arg(library).arg(source))?;
    }
    Ok((!sources.is_empty()).then(|| format!("-Djava.library.path={}", output.display())))
}

/// Compiles programs together with the benchmarks' library.
pub fn compile(jdk: &Jdk, programs: &[PathBuf], classes: &Path) -> Result<()> {
    let library = files(&root().join("benches/lib"), "java")?;
    run(Command::new(jdk.tool("javac")).args(["-encoding", "UTF-8", "-d"]).arg(classes).args(programs).args(library))
}

fn time(command: &mut Command, is_whole: bool) -> Result<Run> {
    let start = Instant::now();
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let whole = start.elapsed().as_secs_f64() * 1e3;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed ({}):\n{errors}", output.status);
    let round = |line: &str| Some(line.strip_prefix("round_ns ")?.parse::<f64>().ok()? / 1e6);
    let mut rounds: Vec<f64> = errors.lines().filter_map(round).collect();
    let warm = rounds.len() / 2;
    Ok(Run {
        output: output.stdout,
        milliseconds: if is_whole || rounds.is_empty() { whole } else { median(&mut rounds[warm..]) },
    })
}

fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}
