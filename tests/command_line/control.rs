//! The controllers from outside: advice, calibration and the demo.

use std::collections::BTreeSet;

use cortado_adaptive::Rates;
use cortado_api::Level;

use super::*;

/// Runs a demo from its classes, so that `javac` is no part of the run.
fn demo(name: &str, flags: &str) -> Outcome {
    static COMPILED: LazyLock<Outcome> = LazyLock::new(|| {
        let sources = ["Controllers", "Warmup"].map(|name| format!("{}/demos/{name}.java", env!("CARGO_MANIFEST_DIR")));
        succeed(PROJECTS[0].command("javac", "-d demos").args(sources))
    });
    LazyLock::force(&COMPILED);
    succeed(&mut cortado(&format!("{flags} -cp demos {name}")))
}

#[test]
fn the_controllers_disagree_in_the_demo() {
    let optimises = |controller| {
        let log = demo("Controllers", &format!("--adaptive={controller} --explain=jit")).stderr;
        log.lines().any(|line| line.starts_with("[jit] compiled Controllers.stir ") && line.contains(" at o"))
    };
    assert_eq!(["analytic", "counters"].map(optimises), [true, false]);
}

#[test]
fn replays_compile_what_was_recorded() {
    let compilations = |name: &str, flag: &str| {
        demo("Warmup", &format!("{flag} --record-advice={name}"));
        let text = PROJECTS[0].read(name);
        let lines = text.lines().filter_map(|line| line.strip_prefix("compile "));
        BTreeSet::from_iter(lines.map(|line| Vec::from_iter(line.split(' ').take(4)).join(" ")))
    };
    let recorded = compilations("recorded.advice", "");
    let [first, second] = ["first.advice", "second.advice"].map(|name| compilations(name, "--advice=recorded.advice"));
    assert_eq!(first, second);
    assert!(first.is_subset(&recorded) && first.iter().any(|line| line.starts_with("Warmup shade ")), "{first:#?}");
}

#[test]
fn calibration_writes_rates_that_a_run_can_use() {
    assert_eq!(succeed(&mut cortado("--calibrate=own.rates")).stdout, "");
    let rates: Rates = PROJECTS[0].read("own.rates").parse().unwrap();
    assert_eq!(rates[Level::Baseline].speedup, 1.0);
    assert_ne!(rates, Rates::default());
    assert_eq!(succeed(&mut cortado("--rates=own.rates -jar lib/app.jar")).stdout, "plain \n");
}
