//! The start-up cache must be used, and must never change a result.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use cortado_home::Jdk;
use tempfile::TempDir;

use crate::support::{self, counter, run, succeed};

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
        let mut javac = support::command(self.jdk.tool("javac"), &self.jdk);
        succeed(javac.args(["-J-XX:TieredStopAtLevel=1", "-d", output, "Remembered.java"]).current_dir(&self.folder));
    }

    fn command(&self, options: &str) -> Command {
        let mut cortado = support::command(support::CORTADO, &self.jdk);
        cortado.args(["--cache=cache", "--adaptive=eager", "--stats=stats", "-cp", "classes"]);
        cortado.args(options.split_whitespace()).arg("Remembered").current_dir(&self.folder);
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
        fs::read_dir(self.path("cache")).unwrap().map(|entry| entry.unwrap().path()).collect()
    }
}

#[test]
fn a_second_run_starts_warm_whatever_its_properties() {
    for scene in support::jdks().into_iter().map(Scene::new) {
        scene.check("");
        assert_eq!(scene.counter("cache.verifications"), 0);
        assert!(scene.check("") > 0);
        for name in ["cache.verifications", "cache.profiles", "cache.lambdas"] {
            assert!(scene.counter(name) > 0, "{name}");
        }
        for options in ["-Dnumber=7", "-Dword=another", "-Dflag=true", "-Dbase=Remembered$Sub", "-Xmx64m", ""] {
            scene.check(options);
        }
    }
}

#[test]
fn it_holds_no_property() {
    let (scene, number) = (Scene::usual(), 0x1234_5678_9abc_def1_i64);
    let options = format!("-Dnumber={number} -Dword=confidential");
    scene.check(&options);
    assert!(scene.check(&options) > 0);
    let contents = fs::read(&scene.files()[0]).unwrap();
    let hash = "confidential".bytes().fold(0_i32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    for secret in [&number.to_le_bytes()[..], b"confidential", &hash.to_le_bytes()] {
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
fn trouble_with_its_files_means_a_cold_run() {
    let scene = Scene::usual();
    scene.check("");
    let (file, whole) = (&scene.files()[0], fs::read(&scene.files()[0]).unwrap());
    // What a run that is killed while it writes leaves behind.
    fs::write(scene.path("cache/partial-abc.cortado-cache"), &whole[..whole.len() / 2]).unwrap();
    assert!(scene.check("") > 0);
    fs::write(file, &whole[..whole.len() / 2]).unwrap();
    assert!(succeed(&mut scene.command("--explain=cache")).stderr.contains("the file is damaged"));
    assert!(scene.check("") > 0);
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
    assert_eq!(scene.files().len(), 1);
    assert!(scene.check("") > 0);
}
