//! The programs of a suite. Each is a Java file, or a file of arguments for `java` that names an application.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cortado_home::Jdk;

use crate::{files, fresh_folder, root, run};

pub struct Case {
    pub name: String,
    file: PathBuf,
    text: String,
}

impl Case {
    fn read(file: PathBuf) -> Result<Self> {
        let name = file.file_stem().unwrap_or_default().display().to_string();
        Ok(Case { name, text: fs::read_to_string(&file)?, file })
    }

    /// What a line such as `// vm: -Xmx1g` or `# status: 1` says.
    fn header(&self, key: &str) -> Option<&str> {
        let comments = self.text.lines().filter_map(|line| line.strip_prefix("// ").or(line.strip_prefix("# ")));
        comments.filter_map(|comment| comment.split_once(": ")).find(|header| header.0 == key).map(|header| header.1)
    }

    fn number(&self, key: &str) -> i32 {
        self.header(key).and_then(|number| number.parse().ok()).unwrap_or(0)
    }

    pub fn status(&self) -> i32 {
        self.number("status")
    }

    fn is_java(&self) -> bool {
        self.file.extension().is_some_and(|extension| extension == "java")
    }

    fn jars(&self) -> impl Iterator<Item = &str> {
        self.text.split([' ', ':', '\n']).filter(|word| word.starts_with('/') && word.ends_with(".jar"))
    }
}

pub struct Suite<'a> {
    jdk: &'a Jdk,
    folder: PathBuf,
    classes: PathBuf,
    has_libraries: bool,
    pub cases: Vec<Case>,
}

impl<'a> Suite<'a> {
    /// Compiles the cases with these names, or all that the JDK can run.
    pub fn prepare(jdk: &'a Jdk, suite: &str, names: Vec<OsString>) -> Result<Self> {
        let (folder, classes) = (root().join("benches").join(suite), fresh_folder("benches")?);
        let found = [files(&folder, "java")?, files(&folder, "args")?].concat();
        let mut cases = found.into_iter().map(Case::read).collect::<Result<Vec<_>>>()?;
        cases.retain(|case| case.number("release") <= jdk.release.cast_signed());
        let all: Vec<OsString> = cases.iter().map(|case| case.name.clone().into()).collect();
        for name in &names {
            ensure!(all.contains(name), "there is no benchmark {name:?} for JDK {}; there are {all:?}", jdk.release);
        }
        cases.retain(|case| names.is_empty() || names.contains(&case.name.clone().into()));

        let programs: Vec<_> = cases.iter().filter(|case| case.is_java()).map(|case| case.file.clone()).collect();
        compile(jdk, &programs, &classes)?;
        for case in cases.iter().filter(|case| !case.is_java()) {
            let packages = case.header("packages").unwrap_or_default();
            ensure!(case.jars().all(|jar| Path::new(jar).exists()), "{} needs Debian's {packages}", case.name);
            let Some(driver) = case.header("driver").map(|driver| folder.join(driver)) else { continue };
            let mut javac = Command::new(jdk.tool("javac"));
            javac.args(["-encoding", "UTF-8", "-nowarn", "-proc:none", "-cp", &Vec::from_iter(case.jars()).join(":")]);
            run(javac.arg("-sourcepath").arg(folder.join("drivers")).arg("-d").arg(&classes).arg(driver))?;
        }
        let has_libraries = build_libraries(jdk, &folder, &classes)?;
        Ok(Suite { jdk, folder, classes, has_libraries, cases })
    }

    /// Puts a jar in the place of the folder of classes. HotSpot's AOT cache refuses a folder.
    pub fn pack_classes(&mut self) -> Result<()> {
        let jar = self.classes.with_extension("jar");
        run(Command::new(self.jdk.tool("jar")).arg("-cf").arg(&jar).arg("-C").arg(&self.classes).arg("."))?;
        self.classes = jar;
        Ok(())
    }

    /// Adds the case's arguments, and gives it an empty folder with the links `classes`, `suite` and `jdk`.
    pub fn set_up(&self, case: &Case, command: &mut Command) -> Result<()> {
        let place = fresh_folder("bench-run")?;
        for (name, target) in [("classes", &self.classes), ("suite", &self.folder), ("jdk", &self.jdk.home)] {
            symlink(target, place.join(name))?;
        }
        command.current_dir(place).args(self.has_libraries.then_some("-Djava.library.path=classes"));
        if let Some(input) = case.header("input") {
            command.stdin(File::open(self.folder.join(input)).with_context(|| format!("cannot open {input}"))?);
        }
        match case.is_java() {
            true => {
                command.args(case.header("vm").unwrap_or("").split_whitespace()).args(["-cp", "classes", &case.name])
            }
            false => command.arg(format!("@suite/{}.args", case.name)),
        };
        Ok(())
    }
}

/// Makes a library of each C file in `folder`, and says whether there are any.
fn build_libraries(jdk: &Jdk, folder: &Path, output: &Path) -> Result<bool> {
    let sources = files(folder, "c")?;
    for source in &sources {
        let library = output.join(format!("lib{}.so", source.file_stem().unwrap_or_default().display()));
        let mut cc = Command::new("cc");
        cc.arg("-I").arg(jdk.home.join("include")).arg("-I").arg(jdk.home.join("include/linux"));
        run(cc.args(["-O2", "-shared", "-fPIC", "-o"]).arg(library).arg(source))?;
    }
    Ok(!sources.is_empty())
}

/// Compiles programs together with the benchmarks' library.
pub fn compile(jdk: &Jdk, programs: &[PathBuf], classes: &Path) -> Result<()> {
    let library = files(&root().join("benches/lib"), "java")?;
    run(Command::new(jdk.tool("javac")).args(["-encoding", "UTF-8", "-d"]).arg(classes).args(programs).args(library))
}
