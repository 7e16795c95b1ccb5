//! Offloading as its users meet it: the demo, `--explain=gpu`, `--emit-ptx`, and what stays on the device.

mod generate;
mod nests;
#[path = "../support/mod.rs"]
#[expect(dead_code, reason = "the other suites use the rest")]
mod support;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock};

use cortado_gpu::sim::{Config, Simulator};
use cortado_gpu::{Argument, Buffer, Device, Launch};
use support::{run, succeed};

static CLASSES: LazyLock<PathBuf> = LazyLock::new(|| {
    let (jdk, folder) = (&support::jdks()[0], Path::new(env!("CARGO_TARGET_TMPDIR")).join("offload"));
    let mut javac = support::command(jdk.tool("javac"), jdk);
    javac.current_dir(env!("CARGO_MANIFEST_DIR")).args(["-Xlint", "-Werror", "-d"]).arg(&folder);
    succeed(javac.args(["demos/Spheres.java", "tests/offload/Methods.java", "tests/offload/Choices.java"]));
    folder
});

fn cortado(arguments: &str) -> Command {
    let mut command = support::command(support::CORTADO, &support::jdks()[0]);
    command.current_dir(&*CLASSES).args(arguments.split(' '));
    command
}

#[test]
fn the_demo_draws_the_same_picture_everywhere() {
    let picture = succeed(&mut cortado("--offload=never Spheres")).stdout;
    assert!(picture.lines().count() == 28 && picture.contains("%%"), "{picture}");
    for (gpu, venue) in [("sim", "runs on the GPU"), ("off", " cores")] {
        let outcome = succeed(&mut cortado(&format!("--gpu={gpu} --offload=always --explain=gpu Spheres")));
        assert_eq!(outcome.stdout, picture);
        assert!(
            outcome.stderr.lines().any(|line| line.contains("Spheres.java:68") && line.contains(venue)),
            "{}",
            outcome.stderr
        );
    }
}

#[test]
fn each_loop_gets_a_verdict_by_its_line() {
    let log = succeed(&mut cortado("--gpu=sim --offload=always --explain=gpu Choices verdicts")).stderr;
    let verdicts = include_str!("Choices.java")
        .lines()
        .zip(1..)
        .filter_map(|(text, line)| Some((text.split_once("; // ")?.1, line)));
    for (verdict, line) in verdicts {
        let place = format!("Choices.java:{line}: the ");
        assert!(log.lines().any(|said| said.contains(&place) && said.contains(verdict)), "line {line} in\n{log}");
    }
}

#[test]
fn only_what_has_changed_and_is_needed_goes_to_the_device() {
    const ARRAY_BYTES: u64 = 4 << 16;
    let sent = |case: &str| {
        succeed(&mut cortado(&format!("--gpu=sim --offload=always --stats={case}.json Choices {case}")));
        let counter = |name| support::counter(&CLASSES.join(format!("{case}.json")), name).unwrap();
        assert_eq!(counter("gpu.launches"), 20);
        counter("gpu.bytes_to_device")
    };
    assert!(sent("steps") < 3 * ARRAY_BYTES);
    assert!(sent("slice") < ARRAY_BYTES / 4);
}

#[test]
fn a_machine_without_a_gpu_hears_nothing_of_it() {
    assert_eq!(succeed(cortado("Choices verdicts").env("CUDA_VISIBLE_DEVICES", "")).stderr, "");
}

#[test]
fn an_emitted_kernel_has_the_parameters_of_its_method_and_runs() {
    let device: Arc<dyn Device> = Arc::new(Simulator::new(Config::default()));
    let load = |name: &str| {
        let text = succeed(&mut cortado(&format!("--emit-ptx=Methods.{name}"))).stdout;
        device.load(&text, &format!("java_Methods_{}", name.split('(').next().unwrap())).unwrap()
    };
    let [status, results] = [(); 2].map(|()| Buffer::copy_of(&device, &[0xff; 8]).unwrap());
    let fixed = [Argument::U64(0), (&status).into(), Argument::U64(0), Argument::U64(1), (&results).into()];
    let own = [
        Argument::U32(3),
        Argument::U32(4),
        Argument::U32(7),
        Argument::U64(12),
        Argument::F32(0.5),
        Argument::F64(3.0),
    ];
    device.launch(load("mix"), Launch::linear(1, 32), &[&fixed[..], &own].concat()).unwrap();
    let mut bytes = [0; 8];
    results.download(0, &mut bytes).unwrap();
    assert_eq!(f64::from_le_bytes(bytes), 1.5 + 5.0 + 5.0 + 6.0 + 9.0);
    ["scale", "twice(J)J"].into_iter().for_each(|name| _ = load(name));
}

#[test]
fn a_method_that_cannot_be_emitted_says_why() {
    for (name, reason) in [
        ("Methods.print", "cannot be a kernel: Methods.java:"),
        ("Methods.twice", "is overloaded"),
        ("Methods.absent", "no static method absent"),
        ("Absent.method", "Absent"),
    ] {
        let outcome = run(&mut cortado(&format!("--emit-ptx={name}")));
        assert!(outcome.status == Some(1) && outcome.stderr.contains(reason), "{name}: {}", outcome.stderr);
    }
}
