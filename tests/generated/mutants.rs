//! Damaged class files must be refused where `java` refuses them. The others must do the same in every engine.

use std::ops::Range;

use cortado_home::Jdk;

use crate::support::{self, CORTADO, Project, run, succeed};

const MUTANTS_PER_ROUND: u64 = 1400;

const SOURCES: [(&str, &str); 4] = [
    ("Asm.java", include_str!("../programs/lib/Asm.java")),
    ("Mutants.java", include_str!("Mutants.java")),
    ("Mutator.java", include_str!("Mutator.java")),
    ("Specimens.java", include_str!("Specimens.java")),
];

/// The flags of each engine, and a counter that shows that they took effect. The last starts warm.
const ENGINES: [(&str, &str); 4] = [
    ("--jit=off", "classes.loaded"),
    ("--adaptive=eager --jit=baseline", "jit.baseline"),
    ("--adaptive=eager --gc-stress=49999 --cache=cache", "jit.o2"),
    ("--adaptive=eager --gc-stress=49999 --cache=cache", "cache.verifications"),
];

/// Gives the number of mutants that were accepted and ran.
fn check(jdk: &Jdk, seeds: Range<u64>) -> usize {
    let project = Project::new(jdk.clone());
    let sources = SOURCES.map(|(name, text)| project.write(name, text));
    succeed(project.command("javac", "-J-XX:TieredStopAtLevel=1 -g -Xlint -Werror").args(sources));

    // `java` ends at each mutant that does not, and that one is left out from then on.
    let mut expected = Vec::<String>::new();
    while let first = seeds.start + expected.len() as u64
        && first < seeds.end
    {
        let flags = "-Xmx64m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Dwatch=true";
        let outcome = succeed(&mut project.command("java", &format!("{flags} Mutants {first} {}", seeds.end)));
        expected.extend(outcome.stdout.lines().map(String::from));
    }
    let unbounded = Vec::from_iter(expected.iter().filter_map(|line| line.strip_suffix(" is unbounded"))).join(" ");

    for (flags, counter) in ENGINES {
        let arguments = format!("{flags} -Xmx64m --stats=stats.json Mutants {} {} {unbounded}", seeds.start, seeds.end);
        let outcome = run(&mut project.command(CORTADO, &arguments));
        // Cortado does not enforce structured locking, so there the first engine sets what the others must do.
        let unbalanced = expected.iter_mut().zip(outcome.stdout.lines()).filter(|_| flags == ENGINES[0].0);
        unbalanced.filter(|(line, _)| line.contains("IllegalMonitorState")).for_each(|(line, own)| *line = own.into());
        let mut actual = outcome.stdout.lines();
        if let Some((theirs, ours)) =
            expected.iter().map(|line| (line, actual.next())).find(|(a, b)| Some(&a[..]) != *b)
        {
            let (release, errors, folder) = (jdk.release, outcome.stderr, project.folder.keep());
            panic!("on JDK {release}, mutant {theirs}, but with {flags}: {ours:?}\n{errors}\nSee {}", folder.display());
        }
        let count = support::counter(&project.path("stats.json"), counter);
        assert!(count > Some(0), "with {flags}, {counter} is {count:?}");
    }
    expected.iter().filter(|line| line.contains(" computes ")).count()
}

#[test]
fn damaged_classes_are_refused_or_run_as_on_java() {
    let mut ran = 0;
    crate::in_rounds(MUTANTS_PER_ROUND, |jdk, seeds, tried| {
        ran += check(jdk, seeds);
        assert!(ran > tried as usize / 20, "too few mutants are valid to say much about the engines");
        println!("{tried} mutants agree, of which {ran} ran");
    });
}
