//! Random loop nests must give the same bits in the interpreter, in native code, on all cores and on the simulator.
//!
//! `LOOP_NESTS=first..end` tries other seeds.

use crate::generate;
use crate::support::{self, CORTADO, Project, succeed};

const NESTS: usize = 60;

/// The flags of each engine, with a counter that shows that it ran, and how far that must rise.
const ENGINES: [(&str, &str, u64); 4] = [
    ("--adaptive=eager --offload=never", "jit.o2", 1),
    ("--gpu=off --offload=always --gc-stress=3000", "cores.loops", NESTS as u64 / 2),
    ("--gpu=off --offload=always --adaptive=eager", "cores.loops", NESTS as u64 / 2),
    ("--gpu=sim --offload=always", "gpu.launches", NESTS as u64),
];

#[test]
fn every_engine_agrees_with_the_interpreter() {
    for seed in support::seeds("LOOP_NESTS", 0..1) {
        let mut project = Project::new(support::jdks().remove(0));
        // What fails stays to be looked at.
        project.folder.disable_cleanup(true);
        let (source, stats) = (project.write("Nests.java", generate::program(seed, NESTS)), project.path("stats.json"));
        succeed(&mut project.command("javac", "-J-XX:TieredStopAtLevel=1 Nests.java"));
        let run =
            |flags: &str| succeed(&mut project.command(CORTADO, &format!("{flags} --stats=stats.json Nests"))).stdout;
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
        project.folder.close().unwrap();
    }
}
