//! Runs the files of `tests/ir`. Their comments say `run: pass...`, and then `all: n words` or `in loops: n words` for
//! how many nodes must have these words in their line afterwards.

use cortado_graph::ir::{Graph, Thoroughness};
use cortado_graph::passes;

use crate::count;
use crate::vm::Vm;

fn check(name: &str, text: &str) {
    let mut graph = Graph::parse(name, text).unwrap_or_else(|error| panic!("{name}: {error}"));
    graph.verify(Thoroughness::Edges).unwrap();
    assert_eq!(Graph::parse(name, &graph.to_text()).unwrap().to_text(), graph.to_text());
    let mut expectations = 0;
    for (directive, rest) in text.lines().filter_map(|line| line.strip_prefix("# ")?.split_once(": ")) {
        if directive == "run" {
            for wanted in rest.split(' ') {
                let pass = passes::standard().into_iter().find(|pass| pass.name() == wanted).expect(wanted);
                pass.run(&mut graph, &Vm::new("()V", &[])).unwrap();
                graph.verify(Thoroughness::Edges).unwrap();
            }
        } else if let ("all" | "in loops", Some((expected, words))) = (directive, rest.split_once(' ')) {
            let found = count(&graph, words, directive == "in loops");
            assert_eq!(found.to_string(), expected, "{name}, {directive}: {words}\n{}", graph.to_text());
            expectations += 1;
        }
    }
    assert!(expectations > 0, "{name} expects nothing");
}

#[test]
fn every_file_meets_its_expectations() {
    let files: Vec<_> = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/ir")).unwrap().collect();
    assert!(!files.is_empty());
    for path in files.into_iter().map(|entry| entry.unwrap().path()) {
        check(&path.display().to_string(), &std::fs::read_to_string(&path).unwrap());
    }
}
