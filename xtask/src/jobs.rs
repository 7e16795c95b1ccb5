//! Runs the real applications in `tests/jobs`, under the JDK and then under a Cortado home.

use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use cortado_home::Jdk;

use crate::{bench, build, fresh_folder, jdk, pip, root, run};

const JOBS: [&str; 7] = ["maven", "ant", "tomcat", "groovy", "scala", "spark-local", "spark-cluster"];
const SPARK: &str = "pyspark==4.0.1";
const TIME_LIMIT: &str = "15m";

struct Outcome {
    printed: String,
    /// The name and the main class of each JVM, sorted.
    jvms: Vec<(String, String)>,
    seconds: f64,
}

pub fn jobs(arguments: Vec<OsString>) -> Result<()> {
    let mut arguments = pico_args::Arguments::from_vec(arguments);
    let binary: Option<PathBuf> = arguments.opt_value_from_str("--binary")?;
    let names = arguments.finish();
    ensure!(names.iter().all(|name| JOBS.iter().any(|job| name == job)), "the jobs are {}", JOBS.join(", "));
    let (jdk, binary, folder) = (jdk::ensure()?.origin(), binary.map_or_else(build, Ok)?, fresh_folder("jobs")?);
    let home = folder.join("home");
    run(Command::new(binary).arg(format!("--make-home={}", home.display())).env("JAVA_HOME", &jdk.home))?;
    let witness = make_witness(&jdk, &folder)?;

    println!("{:<16}{:>6}{:>12}{:>12}", format!("JDK {}", jdk.release), "JVMs", "cortado s", "java s");
    for job in JOBS.into_iter().filter(|job| names.is_empty() || names.iter().any(|name| name == job)) {
        let theirs = perform(job, &jdk.home, &witness, &folder.join(format!("{job}-java")))?;
        let ours = perform(job, &home, &witness, &folder.join(format!("{job}-cortado")))?;
        ensure!(ours.printed == theirs.printed, "{job} prints\n{}but on java\n{}", ours.printed, theirs.printed);
        ensure!(ours.jvms.iter().all(|(name, _)| name.starts_with("Cortado")), "{job} ran {:?}", ours.jvms);
        let is_same = ours.jvms.iter().map(|jvm| &jvm.1).eq(theirs.jvms.iter().map(|jvm| &jvm.1));
        ensure!(is_same, "{job} ran {:?}, but on java {:?}", ours.jvms, theirs.jvms);
        println!("{job:<16}{:>6}{:>12.1}{:>12.1}", ours.jvms.len(), ours.seconds, theirs.seconds);
    }
    Ok(())
}

fn make_witness(jdk: &Jdk, folder: &Path) -> Result<PathBuf> {
    let classes = folder.join("witness");
    bench::compile(jdk, &[root().join("tests/jobs/Witness.java")], &classes)?;
    fs::write(folder.join("manifest"), "Premain-Class: Witness\n")?;
    run(Command::new(jdk.tool("jar"))
        .args("-c -f witness.jar -m manifest -C witness .".split(' '))
        .current_dir(folder))?;
    Ok(folder.join("witness.jar"))
}

fn perform(job: &str, java_home: &Path, witness: &Path, folder: &Path) -> Result<Outcome> {
    run(Command::new("cp").arg("-R").arg(root().join("tests/jobs")).arg(folder))?;
    let (log, jvms) = (folder.join("stderr"), folder.join("jvms"));
    let path = format!("{}:{}", java_home.join("bin").display(), env::var("PATH")?);
    let free_port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
    let mut shell = Command::new("timeout");
    shell.args([TIME_LIMIT, "bash", "-c", &format!(". prelude.sh; . {job}.sh")]).current_dir(folder);
    shell.env("JAVA_HOME", java_home).env("PATH", path).env("PORT", free_port.to_string());
    shell.env("JAVA_TOOL_OPTIONS", format!("'-javaagent:{}={}'", witness.display(), jvms.display()));
    if job.starts_with("spark") {
        shell.env("SPARK_HOME", pip::ensure(SPARK, "spark", "pyspark")?);
    }

    let start = Instant::now();
    let output = shell.stderr(fs::File::create(&log)?).output()?;
    let seconds = start.elapsed().as_secs_f64();
    let advice = format!("see {}, and the packages that tests/jobs/{job}.sh needs", log.display());
    ensure!(output.status.success() && !output.stdout.is_empty(), "{job} failed ({}): {advice}", output.status);
    let lines = fs::read_to_string(jvms).with_context(|| format!("{job} started no JVM"))?;
    let pairs = lines.lines().filter_map(|line| line.split_once(": "));
    // A main jar may have a temporary name.
    let main_of = |main: &str| if main.ends_with(".jar") { "a jar" } else { main }.to_owned();
    let mut jvms: Vec<_> = pairs.map(|(name, main)| (name.to_owned(), main_of(main))).collect();
    jvms.sort();
    Ok(Outcome { printed: String::from_utf8_lossy(&output.stdout).into(), jvms, seconds })
}
