//! Random loop nests must give the same bits in the interpreter, in native code, on all cores and on the simulator.
//!
//! `LOOP_NESTS=first..end` tries other seeds.

use std::fs;
use std::ops::Range;
use std::path::Path;

use crate::{generate, support};

const NESTS: usize = 60;

/// The flags of each engine, with a counter that shows that it ran, and how far that must rise.
const ENGINES: [(&str, &str, u64); 4] = [
    ("--adaptive=eager --offload=never", "jit.o2", 1),
    ("--gpu=off --offload=always --gc-stress=3000", "cores.loops", NESTS as u64 / 2),
    ("--gpu=off --offload=always --adaptive=eager", "cores.loops", NESTS as u64 / 2),
    ("--gpu=sim --offload=always", "gpu.launches", NESTS as u64),
];

fn seeds() -> Range<u64> {
    let range = std::env::var("LOOP_NESTS").unwrap_or_else(|_| "0..1".into());
    let (first, end) = range.split_once("..").expect("LOOP_NESTS is first..end");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn every_engine_agrees_with_the_interpreter() {
    let jdk = &support::jdks()[0];
    for seed in seeds() {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("loop-nests-{seed}"));
        let (source, stats) = (folder.join("Nests.java"), folder.join("stats.json"));
        fs::create_dir_all(&folder).unwrap();
        fs::write(&source, generate::program(seed, NESTS)).unwrap();
        support::succeed(support::command(jdk.tool("javac"), jdk).arg("-J-XX:TieredStopAtLevel=1").arg(&source));
        let run = |flags: &str| {
            let mut cortado = support::command(support::CORTADO, jdk);
            cortado.args(flags.split(' ')).arg(format!("--stats={}", stats.display()));
            support::succeed(cortado.arg("-cp").arg(&folder).arg("Nests")).stdout
        };
        let expected = run("--jit=off");
        for (flags, counter, least) in ENGINES {
            let actual = run(flags);
            for (actual, expected) in actual.lines().zip(expected.lines()) {
                assert_eq!(actual, expected, "with {flags}, in {}", source.display());
            }
            assert_eq!(actual.len(), expected.len());
            let count = support::counter(&stats, counter).unwrap_or(0);
            assert!(count >= least, "with {flags}, {counter} is only {count} in {}", source.display());
        }
    }
}
