//! Builds a JNI library with the system's C compiler. Its program must print the same on Cortado as on `java`.

#[path = "../support/mod.rs"]
#[expect(dead_code, reason = "the other suites use the rest")]
mod support;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/jni");

#[test]
fn native_code_sees_what_it_sees_on_java() {
    for jdk in support::jdks() {
        let built = tempfile::tempdir().unwrap();
        let library = built.path().join("libnatives.so");
        let mut cc = support::command("cc", &jdk);
        cc.arg("-I").arg(jdk.home.join("include")).arg("-I").arg(jdk.home.join("include/linux"));
        support::succeed(
            cc.args(["-shared", "-fPIC", "-pthread", "natives.c", "-o"]).arg(&library).current_dir(FOLDER),
        );
        let mut javac = support::command(jdk.tool("javac"), &jdk);
        support::succeed(javac.args(["Natives.java", "-d"]).arg(built.path()).current_dir(FOLDER));

        let run = |mut vm: std::process::Command, options: &[&str]| {
            let outcome = support::run(vm.args(options).arg("-cp").arg(built.path()).arg("Natives").arg(&library));
            assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
            outcome.stdout
        };
        let expected = run(support::command(jdk.tool("java"), &jdk), &[]);
        for options in [&["--jit=off"][..], &["--adaptive=eager", "--gc-stress=5000", "--gc-verify"]] {
            assert_eq!(
                run(support::command(support::CORTADO, &jdk), options),
                expected,
                "{options:?} on {}",
                jdk.release
            );
        }
    }
}
