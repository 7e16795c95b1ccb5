//! Times Cortado beside `java`, or beside itself with other flags. The runs alternate, so that a busy machine slows
//! both alike.

mod case;
mod measure;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use self::case::Suite;
pub use self::case::compile;
use self::measure::{Figure, median};
use crate::{build, fresh_folder, jdk};

pub fn bench(arguments: Vec<OsString>) -> Result<()> {
    let mut arguments = pico_args::Arguments::from_vec(arguments);
    let runs: usize = arguments.opt_value_from_str("--runs")?.unwrap_or(3);
    let mut text = |name| arguments.opt_value_from_str::<_, String>(name);
    let (flags, both, against) = (text("--flags")?, text("--both")?, text("--against")?);
    let (java_flags, suite, binary) = (text("--java-flags")?, text("--suite")?, text("--binary")?);
    let figure = match (arguments.contains("--memory"), arguments.contains("--whole")) {
        (true, _) => Figure::Memory,
        (_, true) => Figure::WholeTime,
        _ => Figure::WarmTime,
    };
    let (is_first, has_aot_cache) = (arguments.contains("--first"), arguments.contains("--aot"));
    ensure!(runs > 0, "--runs must be at least 1");
    let jdk = jdk::ensure()?;
    let mut suite = Suite::prepare(&jdk, &suite.unwrap_or_default(), arguments.finish())?;
    if has_aot_cache {
        ensure!(jdk.release >= 25 && against.is_none(), "--aot needs the `java` of JDK 25 or later");
        suite.pack_classes()?;
    }
    let cortado = binary.map_or_else(build, |binary| Ok(PathBuf::from(binary).canonicalize()?))?;
    let (rival, rival_flags, label) = match against {
        Some(flags) => (cortado.clone(), Some(flags), "against"),
        None => (jdk.tool("java"), java_flags, "java"),
    };

    let (unit, cache) = (figure.unit(), fresh_folder("bench-cache")?);
    let [title, ours, theirs] = [format!("JDK {}", jdk.release), format!("cortado {unit}"), format!("{label} {unit}")];
    println!("{title:<24}{ours:>12}{theirs:>12}{:>8}", "ratio");
    let mut logarithms = 0.0;
    for case in &suite.cases {
        let run = |vm: &Path, flags: &Option<String>| {
            let mut command = Command::new(vm);
            command.env("JAVA_HOME", &jdk.home).env("XDG_CACHE_HOME", &cache);
            command.args([flags, &both].into_iter().flatten().flat_map(|flags| flags.split_whitespace()));
            suite.set_up(case, &mut command)?;
            figure.measure(&mut command, case.status())
        };
        // The first run fills the start-up cache.
        run(&cortado, &flags)?;
        let mut rival_flags = rival_flags.clone();
        if has_aot_cache {
            let (given, file) = (rival_flags.unwrap_or_default(), "../bench-cache/app.aot");
            run(&rival, &Some(format!("{given} -XX:AOTCacheOutput={file}")))?;
            rival_flags = Some(format!("{given} -XX:AOTCache={file} -XX:AOTMode=on"));
        }
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..runs {
            if is_first {
                fresh_folder("bench-cache/cortado")?;
            }
            let pair = (run(&cortado, &flags)?, run(&rival, &rival_flags)?);
            ensure!(pair.0.output == pair.1.output, "{} does not print the same in both runs", case.name);
            ours.push(pair.0.figure);
            theirs.push(pair.1.figure);
        }
        let (ours, theirs) = (median(&mut ours), median(&mut theirs));
        println!("{:<24}{ours:>12.1}{theirs:>12.1}{:>8.2}", case.name, ours / theirs);
        logarithms += (ours / theirs).ln();
    }
    println!("{:<48}{:>8.2}", "geometric mean", (logarithms / suite.cases.len() as f64).exp());
    Ok(())
}
