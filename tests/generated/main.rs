//! Random Java methods must do the same on `java` and in every engine. One that does not is shrunk and printed.
//! So must the damaged classes of [`mutants`].
//!
//! `GENERATE_FROM` is the first seed, and `GENERATE_MINUTES` how long to go on with the next ones.

mod grammar;
mod mutants;
#[path = "../support/mod.rs"]
#[expect(dead_code, reason = "the other suites use the rest")]
mod support;
mod tree;

use std::env;
use std::ops::Range;
use std::time::{Duration, Instant};

use cortado_home::Jdk;
use grammar::Grammar;
use support::{CORTADO, Project, run, succeed};
use tree::Tree;

const METHODS_PER_PROGRAM: u64 = 60;

/// The flags of each engine, and a counter that shows that they took effect. One runs twice, to start warm.
const ENGINES: [(&str, &str); 9] = [
    ("--jit=off", "classes.loaded"),
    ("--jit=baseline", "jit.baseline"),
    ("--adaptive=analytic", "jit.baseline"),
    ("--adaptive=eager --opt-level=0", "jit.o0"),
    ("--adaptive=eager --opt-level=1", "jit.o1"),
    ("--adaptive=eager --cache=cache", "jit.o2"),
    ("--adaptive=eager --cache=cache", "cache.methods"),
    ("--adaptive=eager --deopt-stress=997", "jit.deoptimizations"),
    ("--adaptive=eager --gc-stress=4999", "gc.young"),
];

/// The variables that the grammar names, around a `#` for its statements.
const METHOD: &str = "(int n, int x, long y) {
int i0 = n, i1 = x, i2 = 1, i3 = x >> 8; long l0 = y, l1 = 3; float f0 = n, f1 = 0.25f; double d0 = x, d1 = -1.5;
byte b0 = (byte) x; short s0 = (short) y; char c0 = 'c'; boolean z = (x & 1) == 0; int[] ia = ints, ja = moreInts;
Box p = new Box(x), q = boxes[n & 7]; Shape shape = shapes[0]; Integer boxed = n; Object object = null;
#
return i0 + 3L * i1 + 5L * i2 + 7L * i3 + l0 + 3 * l1 + Float.floatToIntBits(f0) + Float.floatToIntBits(f1)
    + Double.doubleToLongBits(d0) + Double.doubleToLongBits(d1) + b0 + s0 + c0 + (z ? 1 : 0) + ia[9] + ja[70]
    + p.digest() + q.digest() + shape.area(2) + boxed + (object instanceof Box box ? box.i : 0);
}
";

/// Compiled methods, and what `java` prints for them: a line each.
struct Program {
    project: Project,
    expected: String,
}

impl Program {
    fn new(jdk: &Jdk, methods: &[Tree]) -> Self {
        let (before, after) = METHOD.split_once('#').unwrap();
        let mut source = String::from("import java.util.*; import java.util.stream.*; class Main extends Harness {\n");
        let mut calls = String::new();
        for (index, method) in methods.iter().enumerate() {
            source += &format!("static long m{index}{before}{method}{after}");
            calls += &format!("run(\"m{index}\", Main::m{index});\n");
        }
        source += &format!("public static void main(String[] arguments) throws Exception {{\n{calls}}}}}\n");

        let project = Project::new(jdk.clone());
        project.write("Main.java", source);
        project.write("Harness.java", include_str!("Harness.java"));
        succeed(
            &mut project
                .command("javac", "-J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -nowarn Main.java Harness.java"),
        );
        let expected = succeed(&mut project.command("java", "-XX:TieredStopAtLevel=1 Main")).stdout;
        Program { project, expected }
    }

    /// The first method that goes wrong with these flags, and Cortado's standard error.
    fn first_failure(&self, flags: &str) -> Option<(usize, String)> {
        let outcome = run(&mut self.project.command(CORTADO, &format!("{flags} --stats=stats.json Main")));
        let mut actual = outcome.stdout.lines();
        Some((self.expected.lines().position(|line| actual.next() != Some(line))?, outcome.stderr))
    }
}

/// Checks the methods of `first_seed` and the next seeds.
fn check(jdk: &Jdk, grammar: &Grammar, first_seed: u64) {
    let methods: Vec<_> = (first_seed..first_seed + METHODS_PER_PROGRAM).map(|seed| grammar.method(seed)).collect();
    let program = Program::new(jdk, &methods);
    for (flags, counter) in ENGINES {
        if let Some((index, errors)) = program.first_failure(flags) {
            let mut method = methods[index].clone();
            let mut fails =
                |method: &Tree| Program::new(jdk, std::slice::from_ref(method)).first_failure(flags).is_some();
            eprintln!("m{index} of GENERATE_FROM={first_seed} fails on JDK {} with {flags}\n{errors}", jdk.release);
            assert!(fails(&method), "only after the other methods in {}", program.project.folder.keep().display());
            method.shrink(&mut fails);
            panic!(
                "it shrinks to this, in {}:\n{method}",
                Program::new(jdk, &[method.clone()]).project.folder.keep().display()
            );
        }
        let count = support::counter(&program.project.path("stats.json"), counter);
        assert!(count > Some(0), "with {flags}, {counter} is {count:?}");
    }
}

/// Calls `check` with a JDK, the next `per_round` seeds and the number of seeds so far, once or until the time is up.
fn in_rounds(per_round: u64, mut check: impl FnMut(&Jdk, Range<u64>, u64)) {
    let setting = |name| env::var(name).map_or(0, |number| number.parse().expect("a number"));
    let (first_seed, duration) = (setting("GENERATE_FROM"), Duration::from_mins(setting("GENERATE_MINUTES")));
    let (jdks, start) = (support::jdks(), Instant::now());
    for (round, jdk) in (1..).zip(jdks.iter().cycle()) {
        let end = first_seed + round * per_round;
        check(jdk, end - per_round..end, round * per_round);
        if start.elapsed() >= duration {
            break;
        }
    }
}

#[test]
fn every_engine_agrees_with_java() {
    let grammar = Grammar::read();
    in_rounds(METHODS_PER_PROGRAM, |jdk, seeds, tried| {
        check(jdk, &grammar, seeds.start);
        println!("{tried} methods agree");
    });
}

#[test]
fn shrinking_keeps_only_what_the_failure_needs() {
    let grammar = Grammar::read();
    let mut fails = |method: &Tree| method.to_string().contains("synchronized");
    let mut method = Tree::sequence((0..20).map(|seed| grammar.method(seed)).collect());
    assert!(fails(&method));
    method.shrink(&mut fails);
    let shrunk = method.to_string();
    assert!(shrunk.matches("synchronized").count() == 1 && shrunk.len() < 400, "{shrunk}");
}
