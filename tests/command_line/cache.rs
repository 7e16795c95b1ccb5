//! The start-up cache must be used, and must never change a result.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use cortado_home::Jdk;
use tempfile::TempDir;

use crate::support::{self, counter, run, succeed};

const USUAL_OPTIONS: [&str; 5] = ["--cache=cache", "--adaptive=eager", "--stats=stats", "-cp", "classes"];

struct Scene {
    jdk: Jdk,
    folder: TempDir,
}

impl Scene {
    fn new(jdk: Jdk) -> Self {
        let scene = Scene { jdk, folder: tempfile::tempdir().unwrap() };
        scene.compile(include_str!("Remembered.java"), "classes");
        scene
    }

    fn usual() -> Self {
        Self::new(support::jdks().remove(0))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn compile(&self, source: &str, output: &str) {
        fs::write(self.path("Remembered.java"), source).unwrap();
        fs::write(self.path("Fresh.java"), include_str!("Fresh.java")).unwrap();
        let mut javac = support::command(self.jdk.tool("javac"), &self.jdk);
        succeed(
            javac
                .args(["-J-XX:TieredStopAtLevel=1", "-d", output, "Remembered.java", "Fresh.java"])
                .current_dir(&self.folder),
        );
    }

    fn command(&self, options: &str) -> Command {
        let mut cortado = support::command(support::CORTADO, &self.jdk);
        cortado.args(USUAL_OPTIONS).args(options.split_whitespace()).arg("Remembered").current_dir(&self.folder);
        cortado
    }

    /// A command for `Fresh`, which must have been compiled.
    fn fresh(&self, options: &str) -> Command {
        let mut cortado = support::command(support::CORTADO, &self.jdk);
        let places =
            [format!("--cache={}", self.path("cache").display()), format!("--stats={}", self.path("stats").display())];
        cortado.args(places).arg("-cp").arg(self.path("classes")).args(options.split_whitespace());
        cortado.arg("Fresh").stdin(File::open(self.path("Remembered.java")).unwrap());
        cortado
    }

    /// Runs with the cache and without, and gives how many methods came from it.
    fn check(&self, options: &str) -> u64 {
        let (cold, warm) = (run(&mut self.command(&format!("{options} --cache=off"))), run(&mut self.command(options)));
        assert_eq!((warm.status, warm.stdout, warm.stderr), (cold.status, cold.stdout, cold.stderr), "{options}");
        self.counter("cache.methods")
    }

    fn counter(&self, name: &str) -> u64 {
        counter(&self.path("stats"), name).unwrap()
    }

    fn files(&self) -> Vec<PathBuf> {
        fs::read_dir(self.path("cache")).into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
    }

    fn has_partial_file(&self) -> bool {
        self.files().iter().any(|file| file.file_name().unwrap().to_string_lossy().starts_with("partial-"))
    }
}

#[test]
fn a_second_run_starts_warm_whatever_its_properties() {
    for scene in support::jdks().into_iter().map(Scene::new) {
        scene.check("");
        assert_eq!(scene.counter("cache.verifications"), 0);
        assert!(scene.check("") > 0);
        for name in ["classes", "objects", "verifications", "profiles", "lambdas"].map(|it| format!("cache.{it}")) {
            assert!(scene.counter(&name) > 0, "{name}");
        }
        for options in ["-Dnumber=7", "-Dword=another", "-Dflag=true", "-Dbase=Remembered$Sub", "-Xmx64m", ""] {
            scene.check(options);
        }
    }
}

#[test]
fn what_belongs_to_one_process_is_always_fresh() {
    for scene in support::jdks().into_iter().map(Scene::new) {
        succeed(scene.fresh("-Dword=first").env("FRESH", "first"));
        let circumstances = [
            ("", &[][..], "/"),
            ("-Dword=second -Xmx100m -XX:ActiveProcessorCount=3", &[("FRESH", "second")], "/usr"),
            ("-Duser.language=tr -Dfile.encoding=ISO-8859-1", &[("TZ", "Asia/Tokyo"), ("LC_ALL", "C.UTF-8")], "/"),
            ("-ea --gc=none", &[("LC_ALL", "C")], "/"),
            ("-Xmx8g --gc-stress=2000", &[], "/"),
        ];
        for (options, variables, folder) in circumstances {
            let output = |cache| {
                let mut cortado = scene.fresh(&format!("{options} {cache}"));
                cortado.envs(variables.iter().copied()).current_dir(folder).output().unwrap()
            };
            let (cold, warm) = (output("--cache=off"), output(""));
            assert!(cold.status.success() && scene.counter("cache.objects") > 0, "{options}");
            assert_eq!(warm, cold, "{options}");
        }
        let salted = || succeed(scene.fresh("").arg("salt")).stdout;
        let first = salted();
        let differs = |line| (0..20).any(|_| salted().lines().nth(line) != first.lines().nth(line));
        assert!(differs(0) && differs(1));
    }
}

#[test]
fn module_options_get_the_layer_that_they_ask_for() {
    for scene in support::jdks().into_iter().map(Scene::new) {
        succeed(&mut scene.fresh(""));
        for (options, is_archived) in [
            ("--add-modules=ALL-DEFAULT,jdk.jcmd", true),
            ("--add-modules=jdk.incubator.vector", false),
            ("--add-exports=java.base/jdk.internal.misc=ALL-UNNAMED", false),
            ("--limit-modules=java.sql", false),
            ("-Xbootclasspath/a:nowhere", false),
        ] {
            let cold = succeed(&mut scene.fresh(&format!("{options} --cache=off")));
            for warm in [(); 2].map(|()| succeed(&mut scene.fresh(options))) {
                assert_eq!((&warm.stdout, &warm.stderr), (&cold.stdout, &cold.stderr), "{options}");
            }
            assert_eq!(scene.counter("cache.objects") > 0, is_archived, "{options}");
        }
    }
}

#[test]
fn it_holds_no_property() {
    let (scene, number) = (Scene::usual(), 0x1234_5678_9abc_def1_i64);
    let options = format!("-Dnumber={number} -Dword=confidential");
    scene.check(&options);
    assert!(scene.check(&options) > 0);
    let contents: Vec<_> = scene.files().iter().flat_map(|file| fs::read(file).unwrap()).collect();
    let hash = "confidential".bytes().fold(0_i32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    let folder = scene.folder.path().to_str().unwrap().as_bytes();
    for secret in [&number.to_le_bytes()[..], b"confidential", &hash.to_le_bytes(), folder] {
        assert!(!contents.windows(secret.len()).any(|bytes| bytes == secret));
    }
}

#[test]
fn a_class_that_keeps_its_size_and_time_is_still_noticed() {
    let (scene, source) = (Scene::usual(), include_str!("Remembered.java"));
    let replace = |class: &str, source: String| {
        scene.compile(&source, "edited");
        let (edited, path) = (scene.path("edited").join(class), scene.path("classes").join(class));
        let time = fs::metadata(&path).unwrap().modified().unwrap();
        fs::copy(edited, &path).unwrap();
        File::open(path).unwrap().set_modified(time).unwrap();
    };
    let before = succeed(&mut scene.command("")).stdout;
    replace("Library.class", source.replace("return 1000", "return 2000"));
    scene.check("");
    assert_ne!(succeed(&mut scene.command("")).stdout, before);

    // `Library` is as it was when it passed the verifier, but is no longer valid.
    replace(
        "Library$Inner.class",
        source.replace("Inner extends Outer", "Inner").replace("return inner", "return null"),
    );
    scene.check("");
    assert!(run(&mut scene.command("")).stderr.contains("VerifyError"));
}

#[test]
fn so_is_a_jar() {
    let (scene, source) = (Scene::usual(), include_str!("Remembered.java"));
    let pack = |classes: &str| {
        let mut jar = support::command(scene.jdk.tool("jar"), &scene.jdk);
        succeed(jar.args(["-c0Mf", "packed.jar", "-C", classes, "."]).current_dir(&scene.folder));
        fs::read(scene.path("packed.jar")).unwrap()
    };
    scene.compile(&source.replace("return 1000", "return 2000"), "edited");
    let (original, edited, path) = (pack("classes"), pack("edited"), scene.path("app.jar"));
    assert_eq!(original.len(), edited.len());
    fs::write(&path, original).unwrap();
    let (before, time) = (succeed(&mut scene.command("-cp app.jar")), fs::metadata(&path).unwrap().modified().unwrap());
    fs::write(&path, edited).unwrap();
    File::open(path).unwrap().set_modified(time).unwrap();
    scene.check("-cp app.jar");
    assert_ne!(succeed(&mut scene.command("-cp app.jar")).stdout, before.stdout);
}

#[test]
fn a_run_may_be_killed_while_it_writes() {
    let scene = Scene::usual();
    let is_caught = |_| {
        _ = fs::remove_dir_all(scene.path("cache"));
        // With no wrapper, so that the signal reaches the VM.
        let mut cortado = Command::new(support::CORTADO);
        cortado.env("JAVA_HOME", &scene.jdk.home).args(USUAL_OPTIONS).arg("Remembered").current_dir(&scene.folder);
        let mut child = cortado.stdout(Stdio::null()).spawn().unwrap();
        while !scene.has_partial_file() && child.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        child.kill().and_then(|()| child.wait()).unwrap();
        scene.has_partial_file()
    };
    assert!((0..200).any(is_caught));
    scene.check("");
    assert!(scene.check("") > 0);
}

#[test]
fn a_full_disk_means_a_cold_run() {
    let scene = Scene::usual();
    let expected = succeed(&mut scene.command("--cache=off")).stdout;
    let mut limited = support::command("sh", &scene.jdk);
    limited.args(["-c", "ulimit -f 16 && exec \"$@\"", "sh", support::CORTADO]).args(USUAL_OPTIONS).arg("Remembered");
    assert_eq!(succeed(limited.current_dir(&scene.folder)).stdout, expected);
    assert!(!scene.has_partial_file());
}

#[test]
fn trouble_with_its_files_means_a_cold_run() {
    let (scene, mut random) = (Scene::usual(), fastrand::Rng::with_seed(9));
    scene.check("");
    for round in 0..4 {
        for file in scene.files() {
            let mut contents = fs::read(&file).unwrap();
            // The boot archive ends with its directory.
            let reach = if round == 1 { contents.len().saturating_sub(4096) } else { 0 }..contents.len();
            match round {
                0 => contents.truncate(reach.end / 2),
                _ => (0..100).for_each(|_| contents[random.usize(reach.clone())] ^= random.u8(1..)),
            }
            fs::write(file, contents).unwrap();
        }
        assert_eq!(scene.check(""), 0);
        assert!(scene.check("") > 0);
    }
    scene.check("--cache=Remembered.java");

    fs::write(scene.path("cache/notes.txt"), "mine").unwrap();
    succeed(
        support::command(support::CORTADO, &scene.jdk)
            .args(["--cache=cache", "--clear-cache"])
            .current_dir(&scene.folder),
    );
    assert_eq!(scene.files(), [scene.path("cache/notes.txt")]);
}

#[test]
fn first_runs_may_race() {
    let scene = Scene::usual();
    let expected = succeed(&mut scene.command("--cache=off")).stdout;
    std::thread::scope(|scope| {
        (0..16).for_each(|_| _ = scope.spawn(|| assert_eq!(succeed(&mut scene.command("")).stdout, expected)));
    });
    // The JDK's classes, its boot layer, and the program.
    assert_eq!(scene.files().len(), 3);
    assert!(scene.check("") > 0);
}
