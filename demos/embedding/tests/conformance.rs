//! The conformance kit, on each plugin.

use cortado_conformance::{check_collector, check_command, check_controller};
use my_java::collector::MarkSweep;
use my_java::controller::ThirdReport;

const MY_JAVA: &str = env!("CARGO_BIN_EXE_my-java");

#[test]
fn the_controller_conforms() {
    check_controller(ThirdReport::new);
    let run = check_command(MY_JAVA, &["--adaptive=third-report", "--explain=jit"]);
    assert!(run.log.contains("third report of Workload.arithmetic"));
}

#[test]
fn the_inliner_conforms() {
    let run = check_command(MY_JAVA, &["--inliner=small", "-Dinline.bytes=50", "--explain=inline"]);
    assert!(run.log.contains("within inline.bytes") && run.log.contains("beyond inline.bytes"));
}

#[test]
fn the_pass_conforms() {
    assert!(check_command(MY_JAVA, &["--pass=doubling", "--explain=jit"]).log.contains("doubling by addition"));
}

#[test]
fn the_collector_conforms() {
    check_collector(|heap| MarkSweep::new(heap).unwrap());
    let run = check_command(MY_JAVA, &["--gc=mark-sweep"]);
    assert!(run.counter("gc.full") > 1 && run.counter("gc.young") == 0);
}
