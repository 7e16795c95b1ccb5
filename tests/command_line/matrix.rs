//! Every pair of plugins that can combine, in as few runs as a greedy choice finds. `--stats` must show that each of a
//! run's plugins did its work.

use std::collections::BTreeSet;

use super::*;

type Choice = (String, String);

/// A value for each flag that has an effect beside the others.
#[derive(Clone, Debug, Default)]
struct Run(Vec<Choice>);

impl Run {
    fn is(&self, flag: &str, values: &[&str]) -> bool {
        self.0.iter().any(|(own, value)| own == flag && values.contains(&value.as_str()))
    }

    fn pairs(&self) -> impl Iterator<Item = (&Choice, &Choice)> {
        self.0
            .iter()
            .enumerate()
            .flat_map(|(index, first)| self.0[index + 1..].iter().map(move |second| (first, second)))
    }

    /// Whether a flag, or its value, still has an effect after the choices so far.
    fn admits(&self, (flag, value): &Choice) -> bool {
        match (flag.as_str(), value.as_str()) {
            ("--opt-level" | "--inliner", _) => self.is("--jit", &["graph"]),
            ("--adaptive", _) => !self.is("--jit", &["off"]),
            // It needs a GPU.
            ("--gpu", "cuda") => false,
            _ => true,
        }
    }
}

/// Every combination of what `--plugins` lists, so a new plugin cannot be left out.
fn combinations() -> Vec<Run> {
    let plugins = succeed(&mut cortado("--plugins")).stdout + "--opt-level=0\n--opt-level=1\n--opt-level=2";
    let choice = |line: &str| line.split(' ').next()?.split_once('=').map(|(flag, value)| (flag.into(), value.into()));
    let choices: Vec<Choice> = plugins.lines().filter_map(choice).collect();
    choices.chunk_by(|a, b| a.0 == b.0).fold(vec![Run::default()], |runs, values| {
        let extend = |run: Run| {
            let with = |choice: &Choice| Run([&run.0[..], std::slice::from_ref(choice)].concat());
            let longer = Vec::from_iter(values.iter().filter(|choice| run.admits(choice)).map(with));
            if longer.is_empty() { vec![run] } else { longer }
        };
        runs.into_iter().flat_map(extend).collect()
    })
}

fn cover(all: &[Run]) -> Vec<&Run> {
    let (mut left, mut runs) = (BTreeSet::from_iter(all.iter().flat_map(Run::pairs)), Vec::new());
    while !left.is_empty() {
        let best = all.iter().max_by_key(|run| run.pairs().filter(|pair| left.contains(pair)).count()).unwrap();
        best.pairs().for_each(|pair| _ = left.remove(&pair));
        runs.push(best);
    }
    runs
}

fn did_its_work(run: &Run, (flag, value): &Choice, count: &dyn Fn(&str) -> u64) -> bool {
    let optimised = ["jit.o0", "jit.o1", "jit.o2"].map(count);
    let inlined = count("jit.optimised_bytes") - count("jit.optimised_own_bytes");
    let (samples, reports, waits) =
        (count("controller.samples"), count("controller.reports"), count("controller.waits"));
    let marks_on_device =
        run.is("--gc", &["gpu"]) && run.is("--gpu", &["sim"]) && run.is("--offload", &["always", "marking"]);
    let loops_on_device = run.is("--gpu", &["sim"]) && run.is("--offload", &["always"]) && run.is("--jit", &["graph"]);
    let (marked, launches, on_cores) = (count("gc.gpu_marked_objects"), count("gpu.launches"), count("cores.loops"));
    match (flag.as_str(), value.as_str()) {
        ("--gc", "generational") => count("gc.young") > 0 && count("gc.full") > 0 && marked == 0,
        ("--gc", "gpu") => count("gc.young") > 0 && count("gc.full") > 0 && (marked > 0 || !marks_on_device),
        ("--gc", "none") => count("gc.young") + count("gc.full") == 0,
        ("--jit", "graph") => count("jit.baseline") > 0 && optimised != [0; 3],
        ("--jit", "baseline") => count("jit.baseline") > 0 && optimised == [0; 3],
        ("--jit", "off") => count("jit.baseline") == 0,
        ("--opt-level", level) => optimised.iter().rposition(|&count| count > 0) == level.parse().ok(),
        // Below the graph compiler a controller only chooses when to leave the interpreter.
        ("--adaptive", _) if run.is("--jit", &["baseline"]) => count("jit.baseline") > 0 && samples + reports == 0,
        ("--adaptive", "analytic") => samples > 0 && waits == 0,
        ("--adaptive", "counters") => samples == 0 && reports > 0 && waits == 0,
        ("--adaptive", "eager") => samples == 0 && waits > 0,
        ("--inliner", "profile" | "wcet") => inlined > 0,
        ("--inliner", "none") => inlined == 0,
        ("--gpu", "sim") => launches > 0 || !(marks_on_device || loops_on_device),
        ("--gpu", "off") => launches == 0,
        // Kernels come from the graph compiler.
        ("--offload", "always") => launches + on_cores > 0 || !run.is("--jit", &["graph"]),
        ("--offload", "marking") => on_cores == 0 && (launches > 0) == (marked > 0),
        ("--offload", "never") => launches + on_cores == 0,
        // Whether there is a GPU or not, work this small is quicker where it is.
        ("--gpu", "auto") => launches == 0 || run.is("--offload", &["always", "marking"]),
        ("--offload", "auto") => launches == 0,
        _ => panic!("nothing says what {flag}={value} must do"),
    }
}

#[test]
fn every_pair_of_plugins_works_together() {
    let project = &PROJECTS[0];
    project.write("Everything.java", include_str!("Everything.java"));
    succeed(&mut project.command("javac", "-g -d everything Everything.java"));
    let expected = succeed(&mut project.command("java", "-cp everything Everything")).stdout;
    let (stats, all, mut problems) = (project.path("matrix.json"), combinations(), Vec::new());
    for run in cover(&all) {
        let mut flags = String::from_iter(run.0.iter().map(|(flag, value)| format!("{flag}={value} ")));
        flags += if run.is("--inliner", &["wcet"]) { "--wcet-target=Everything.task " } else { "" };
        flags += if run.is("--gc", &["none"]) { "" } else { "-Xmn4m " };
        let outcome = succeed(&mut cortado(&format!("{flags} --stats=matrix.json -cp everything Everything")));
        assert_eq!(outcome.stdout, expected, "{flags}");
        for (flag, value) in run.0.iter().filter(|it| !did_its_work(run, it, &|name| counter(&stats, name).unwrap())) {
            let counters = String::from_iter(fs::read_to_string(&stats).unwrap().split_whitespace());
            problems.push(format!("{flag}={value} in `{flags}`: {counters}"));
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}
