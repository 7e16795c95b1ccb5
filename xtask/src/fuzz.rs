//! Makes seeds from the repository's own files, and runs a target of `fuzz/` on them.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use cortado_home::Jdk;

use crate::{bench, build, files, jdk, outside, root, run, target};

const TARGETS: &str = "advice, annotations, cache, classes, models, options, ptx and tasks";
const TASKS: &str = "tests/wcet/java/tasks";

pub fn fuzz(arguments: Vec<OsString>) -> Result<()> {
    let mut arguments = pico_args::Arguments::from_vec(arguments);
    let jdk = jdk::ensure()?;
    if arguments.contains("--check") {
        return outside::check_fuzz_targets(&jdk);
    }
    let binary = arguments.opt_value_from_str("--binary")?;
    let name: String = arguments.free_from_str().with_context(|| format!("the targets are {TARGETS}"))?;
    let folder = target()?.join("fuzz").join(&name);
    let seeder = Seeder { jdk: &jdk, binary, seeds: folder.join("seeds"), task: folder.join("task") };
    seeder.make(&name)?;
    fs::create_dir_all(folder.join("corpus"))?;

    let mut cargo = Command::new("rustup");
    // The parsers hold no raw pointers, so a sanitizer would only slow them. Debug assertions are on.
    cargo.args("run nightly cargo fuzz run --sanitizer=none --fuzz-dir".split(' ')).arg(outside::prepare("fuzz")?);
    cargo.arg("--target-dir").arg(target()?.join("fuzz/build")).args((name == "options").then_some("--features=vm"));
    cargo.args([&name, "corpus", "seeds", "--"]).args(arguments.finish()).current_dir(folder);
    run(&mut cargo).context("fuzzing needs `rustup toolchain install nightly` and `cargo install cargo-fuzz`")
}

struct Seeder<'a> {
    jdk: &'a Jdk,
    binary: Option<PathBuf>,
    seeds: PathBuf,
    /// The class path that some targets analyse.
    task: PathBuf,
}

impl Seeder<'_> {
    fn make(&self, name: &str) -> Result<()> {
        let seeds = self.seeds.display();
        match name {
            "advice" => {
                self.copy("adaptive/src", "rates")?;
                self.run_cortado(&[&format!("--record-advice={seeds}/advice")], "demos/Warmup.java")
            }
            "annotations" => self.copy(TASKS, "java").and_then(|()| self.compile_task()),
            "cache" => self.run_cortado(&[&format!("--cache={seeds}"), "--adaptive=eager"], "demos/Hello.java"),
            "classes" => self.compile(&["tests/programs/optimiser", "tests/programs/lib", "demos", TASKS]),
            "models" => self.copy("wcet-opt/models", "model").and_then(|()| self.compile_task()),
            "options" => {
                ["benches/apps", "benches/startup"].iter().try_for_each(|folder| self.copy(folder, "args"))?;
                // Each option that the tests or the help name, as a seed of its own.
                let texts = [include_str!("../../tests/command_line/as_java.txt"), include_str!("../../src/help.txt")];
                let options = texts.iter().flat_map(|text| text.split_whitespace()).filter(|it| it.starts_with('-'));
                Ok(options.zip(0..).try_for_each(|(word, number)| fs::write(format!("{seeds}/{number}"), word))?)
            }
            "ptx" => {
                self.run_cortado(&["--gpu=sim", "--offload=always"], "tests/programs/gpu-semantics/Reductions.java")?;
                let options = ["--gpu=sim", "--gc=gpu", "--offload=marking", "-Dscale=0.001", "-Drounds=2"];
                self.run_cortado(&options, "benches/heap/WideTree.java")
            }
            "tasks" => self.compile(&[TASKS, "wcet-opt/models/routines"]),
            _ => bail!("the targets are {TARGETS}"),
        }
    }

    fn copy(&self, folder: &str, extension: &str) -> Result<()> {
        fs::create_dir_all(&self.seeds)?;
        for file in files(&root().join(folder), extension)? {
            fs::copy(&file, self.seeds.join(file.file_name().unwrap_or_default()))?;
        }
        Ok(())
    }

    fn compile(&self, folders: &[&str]) -> Result<()> {
        let sources = folders.iter().map(|folder| files(&root().join(folder), "java")).collect::<Result<Vec<_>>>()?;
        self.javac(&sources.concat(), &self.seeds)
    }

    fn compile_task(&self) -> Result<()> {
        let source = root().join(TASKS).join("Annotated.java");
        self.javac(std::slice::from_ref(&source), &self.task)?;
        Ok(fs::copy(source, self.task.join("Annotated.java")).map(drop)?)
    }

    fn javac(&self, sources: &[PathBuf], classes: &Path) -> Result<()> {
        let mut javac = Command::new(self.jdk.tool("javac"));
        javac.args(["-g", "-nowarn", "-encoding", "UTF-8", "-sourcepath"]).arg(root().join(TASKS));
        run(javac.arg("-d").arg(classes).args(sources))
    }

    /// Runs a program for the files that Cortado writes on the way.
    fn run_cortado(&self, options: &[&str], program: &str) -> Result<()> {
        let program = root().join(program);
        fs::create_dir_all(&self.seeds)?;
        bench::compile(self.jdk, std::slice::from_ref(&program), &self.task)?;
        let mut cortado = Command::new(self.binary.clone().map_or_else(build, Ok)?);
        cortado.env("JAVA_HOME", &self.jdk.home).env("CORTADO_PTX_FOLDER", &self.seeds).stdout(Stdio::null());
        cortado.arg("--cache=off").args(options).arg("-cp").arg(&self.task);
        run(cortado.arg(program.file_stem().unwrap_or_default()))
    }
}
