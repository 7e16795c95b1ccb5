//! Builds C libraries with the system's compiler. Their programs must print the same on Cortado as on `java`.

#[path = "../support/mod.rs"]
#[expect(dead_code, reason = "the other suites use the rest")]
mod support;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/jni");

#[test]
fn native_code_sees_what_it_sees_on_java() {
    support::jdks().iter().for_each(|jdk| compare(jdk, "Natives", "natives.c", &[], &[]));
}

#[test]
fn foreign_functions_are_called_as_on_java() {
    for jdk in support::jdks().iter().filter(|jdk| jdk.release >= 21) {
        let preview: &[_] = if jdk.release == 21 { &["--enable-preview", "--release=21"] } else { &[] };
        compare(jdk, "Foreign", "foreign.c", preview, &["--enable-preview", "--enable-native-access=ALL-UNNAMED"]);
    }
}

#[test]
fn the_incubating_linker_works_as_on_java() {
    let module = &["--add-modules=jdk.incubator.foreign"];
    for jdk in support::jdks().iter().filter(|jdk| jdk.release == 17) {
        compare(jdk, "Incubator", "foreign.c", module, &[module[0], "--enable-native-access=ALL-UNNAMED"]);
    }
}

/// Runs a program with the path of the library that is built from `source`.
fn compare(jdk: &cortado_home::Jdk, program: &str, source: &str, javac_options: &[&str], vm_options: &[&str]) {
    let built = tempfile::tempdir().unwrap();
    let library = built.path().join("libnatives.so");
    let mut cc = support::command("cc", jdk);
    cc.arg("-I").arg(jdk.home.join("include")).arg("-I").arg(jdk.home.join("include/linux"));
    support::succeed(cc.args(["-shared", "-fPIC", "-pthread", source, "-o"]).arg(&library).current_dir(FOLDER));
    let mut javac = support::command(jdk.tool("javac"), jdk);
    javac.args(javac_options).arg(format!("{program}.java"));
    support::succeed(javac.arg("-d").arg(built.path()).current_dir(FOLDER));

    let run = |mut vm: std::process::Command, options: &[&str]| {
        support::succeed(vm.args(options).args(vm_options).arg("-cp").arg(built.path()).arg(program).arg(&library))
            .stdout
    };
    let expected = run(support::command(jdk.tool("java"), jdk), &[]);
    let marking = ["--gc=gpu", "--gpu=sim", "--offload=marking", "--gc-verify"];
    for options in [&["--jit=off"][..], &["--adaptive=eager", "--gc-stress=5000", "--gc-verify"], &marking] {
        assert_eq!(run(support::command(support::CORTADO, jdk), options), expected, "{options:?} on {}", jdk.release);
    }
}
