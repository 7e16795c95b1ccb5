//! Java inside a Rust program, which goes on afterwards.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use cortado::{Error, Jvm};

#[test]
fn a_program_gives_back_its_status() {
    static HAS_ENDED: AtomicBool = AtomicBool::new(false);
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/Status.java");
    let run = |jvm: Jvm| jvm.property("base", "40").run(source.to_str().unwrap(), ["one", "two"]);

    let refusal = run(my_java::jvm().option("--gc=other")).unwrap_err().to_string();
    assert!(refusal.ends_with(", mark-sweep"), "{refusal}");
    let jvm = my_java::jvm().options(["--gc=mark-sweep", "-Xmx64m"]).on_exit(|| HAS_ENDED.store(true, SeqCst));
    assert_eq!(run(jvm).unwrap(), 42);
    assert!(HAS_ENDED.load(SeqCst));
    assert!(matches!(run(Jvm::new()), Err(Error::SecondVm)));
}
