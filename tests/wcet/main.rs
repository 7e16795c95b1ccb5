//! `cortado-wcet` and `--inliner=wcet`, as a user meets them.

mod commands;
mod generator;
#[path = "../support/mod.rs"]
#[expect(dead_code, reason = "other tests use the rest")]
mod support;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use cortado_home::Jdk;
use serde_json::Value;
use support::{Project, succeed};

const WCET: &str = env!("CARGO_BIN_EXE_cortado-wcet");

static TASKS: LazyLock<Vec<Project>> = LazyLock::new(|| {
    let tasks = |jdk| compile(jdk, sources("tests/wcet/java/tasks"), "-g");
    support::jdks().into_iter().map(tasks).collect()
});

/// The texts of Java files, by their paths below a source folder.
type Sources = BTreeMap<PathBuf, String>;

fn repository(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn sources(folder: impl AsRef<Path>) -> Sources {
    let (root, mut found) = (repository(folder), Sources::new());
    let mut pending = vec![root.clone()];
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "java") {
            found.insert(path.strip_prefix(&root).unwrap().into(), fs::read_to_string(path).unwrap());
        }
    }
    found
}

fn class_of(path: &Path) -> String {
    path.with_extension("").to_string_lossy().replace('/', ".")
}

/// A folder with `sources`, their `classes`, and a class `Main` that runs each of their programs.
fn compile(jdk: Jdk, mut sources: Sources, debugging: &str) -> Project {
    let programs = sources.iter().filter(|(_, text)| text.contains("void main("));
    let calls: String = programs.map(|(path, _)| format!("{}.main(args);", class_of(path))).collect();
    sources
        .insert("Main.java".into(), format!("class Main {{ public static void main(String[] args) {{ {calls} }} }}"));
    let project = Project::new(jdk);
    let paths = sources.iter().map(|(path, text)| project.write(Path::new("sources").join(path), text));
    succeed(project.command("javac", &format!("-J-XX:TieredStopAtLevel=1 -Xlint {debugging} -d classes")).args(paths));
    project
}

impl Project {
    fn json(&self, verb: &str, line: &str) -> Value {
        serde_json::from_str(&succeed(&mut self.command(WCET, &format!("{verb} --json {line}"))).stdout).unwrap()
    }

    /// A `--target` for each method whose line ends in a comment with one of the marks.
    fn targets(&self, marks: &[&str]) -> String {
        let (mut options, sources) = (String::new(), sources(self.path("sources")));
        for (path, line) in sources.iter().flat_map(|(path, text)| text.lines().map(move |line| (path, line))) {
            if marks.iter().any(|mark| line.ends_with(&format!("{{ // {mark}"))) {
                let name = line.split('(').next().and_then(|head| head.rsplit(' ').next()).unwrap();
                options += &format!("--target {}.{name} ", class_of(path));
            }
        }
        options
    }

    /// The longest run and the bound of each target. `measure` itself fails on a run above its bound.
    fn measure(&self, line: &str) -> BTreeMap<String, (u64, u64)> {
        let found = self.json("measure", &format!("{line} Main"));
        let row =
            |it: &Value| (it["target"].as_str().unwrap().into(), (number(&it["longest_run"]), number(&it["bound"])));
        list(&found["targets"]).iter().map(row).collect()
    }

    /// Checks that bounds hold before and after inlining, that none rises, and that the program prints the same.
    fn check_inlining(&self, name: &str, options: &str) -> Value {
        let options = format!("{options} {}", self.targets(&["target", "exact", "no calls"]));
        let classes = format!("-cp classes --source-path sources {options}");
        let claimed = self.json("optimize", &format!("{classes} -o {name}.jar"));
        // The jar needs no sources.
        let (before, after) = (self.measure(&classes), self.measure(&format!("-cp {name}.jar {options}")));
        for target in list(&claimed["targets"]) {
            let [old, new] = [&before, &after].map(|all| all[target["target"].as_str().unwrap()]);
            assert!(
                0 < old.0 && old.0 <= old.1 && 0 < new.0 && new.0 <= new.1,
                "{}: {old:?} {new:?}",
                target["target"]
            );
            assert!(new.1 == number(&target["bound"]) && new.1 <= old.1, "{}: {old:?} {new:?}", target["target"]);
        }
        let output = |path: &str| succeed(&mut self.command("java", &format!("-Xint -cp {path} Main"))).stdout;
        assert_eq!(output("classes"), output(&format!("{name}.jar")));
        claimed
    }
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is no number"))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// Each vector is the longest run and the loosest acceptable bound, with no cache misses.
#[test]
fn runs_and_bounds_are_those_of_the_test_vectors() {
    let vectors = [
        ("FirFilter", 63411, 63411),
        ("InsertionSort", 99395, 103340),
        ("LiftController", 6063, 6377),
        ("MotorPid", 14418, 14418),
        ("PacketCheck", 71063, 71092),
        ("RareAlarm", 10445, 10445),
    ];
    let is_vector = |path: &Path| vectors.iter().any(|vector| vector.0 == class_of(path));
    let sources = sources("tests/wcet/java/tasks").into_iter().filter(|(path, _)| is_vector(path)).collect();
    let project = compile(support::jdks().remove(0), sources, "--release 17");
    let task = format!("--source-path sources {}", project.targets(&["target"]));
    let found = project.measure(&format!("-cp classes {task} --method-cache always-hit"));
    project.json("optimize", &format!("-cp classes {task} -o out.jar"));
    let [before, after] = ["classes", "out.jar"].map(|path| project.measure(&format!("-cp {path} {task}")));
    for (class, run, loosest) in vectors {
        let target = format!("{class}.task");
        assert!(found[&target].0 == run && found[&target].1 <= loosest, "{class}: {:?}", found[&target]);
        assert!(10 * before[&target].1 <= 11 * before[&target].0, "{class}: {:?}", before[&target]);
        assert!(2 * after[&target].1 <= before[&target].1, "{class}: {:?} {:?}", before[&target], after[&target]);
    }
}

#[test]
fn inferred_and_annotated_bounds_are_exact() {
    for project in TASKS.iter() {
        let found = project.measure(&format!(
            "-cp classes --source-path sources --method-cache always-hit {}",
            project.targets(&["exact"])
        ));
        assert!(found.len() > 8 && found.values().all(|(run, bound)| run == bound), "{found:?}");
    }
}

#[test]
fn inlining_keeps_behaviour_and_bounds() {
    for project in TASKS.iter() {
        let claimed = project.check_inlining("out", "");
        let kept = Vec::from_iter(
            list(&claimed["kept_calls"]).iter().map(|call| format!("{} {}", call["place"], call["reason"])),
        );
        assert!(!kept.iter().any(|call| call.contains("Behaviour")), "{kept:#?}");
        for reason in ["it is synchronized", "no access to plant.io.Bus.frame", "3 possible receivers"] {
            assert!(kept.iter().any(|call| call.contains(reason)), "{reason}: {kept:#?}");
        }
        assert!(number(&claimed["inlined_elsewhere"]) > 0);
    }
}

/// `WCET_SEEDS=100..200` tries others.
#[test]
fn generated_tasks_keep_their_bounds_and_behaviour_in_each_safe_cache_mode() {
    let seeds = support::seeds("WCET_SEEDS", 0..10);
    let program = |seed: u64| (format!("G{seed}.java").into(), generator::program(&format!("G{seed}"), seed));
    let project = compile(support::jdks().remove(0), seeds.clone().map(program).collect(), "-g");
    // Here guards are cheap, and little fits in the cache.
    let jop = succeed(&mut project.command(WCET, "model")).stdout;
    project.write("small.model", format!("{jop}cache_blocks=8\ninstanceof,5\ncheckcast,5\n"));
    for (name, options) in [("fit", ""), ("miss", "--method-cache always-miss"), ("small", "--model small.model")] {
        let claimed = project.check_inlining(name, options);
        assert!(list(&claimed["steps"]).len() as u64 > 4 * (seeds.end - seeds.start));
    }
}

#[test]
fn the_routines_are_right_and_the_model_has_their_bounds() {
    let mut all = sources("wcet-opt/models");
    all.extend(sources("tests/wcet/java").into_iter().filter(|(path, _)| path.starts_with("routines")));
    let project = compile(support::jdks().remove(0), all, "--release 17");
    succeed(&mut project.command("java", "-cp classes Main"));
    fs::remove_file(project.path("classes/routines/Check.class")).unwrap();
    let mut derive = project.command(WCET, "routines -cp classes --source-path sources --model");
    let rows = succeed(derive.arg(repository("wcet-opt/models/jop.model"))).stdout;
    let shipped = fs::read_to_string(repository("wcet-opt/models/routines.model")).unwrap();
    assert_eq!(Vec::from_iter(rows.lines()), Vec::from_iter(shipped.lines().filter(|line| !line.starts_with('#'))));
    // A bound covers no path that throws.
    let hardware = fs::read_to_string(repository("wcet-opt/models/jop.model")).unwrap();
    let software = hardware.lines().filter_map(|line| line.strip_suffix("java"));
    assert_eq!(Vec::from_iter(software.filter(|&name| !rows.lines().any(|row| row.starts_with(name)))), ["athrow,"]);
}
