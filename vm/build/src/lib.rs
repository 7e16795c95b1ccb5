//! For the `build.rs` of a package that embeds Cortado: call [`link`] there. It has no dependencies.

/// The beginnings of the symbols that the JDK's native libraries import from `libjvm.so`.
pub const EXPORTS: [&str; 3] = ["JVM_*", "JNI_*", "jio_*"];

/// Links this package's binaries, examples and tests so that they stand in for `libjvm.so`.
pub fn link() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-arg=-Wl,-soname,libjvm.so");
    for pattern in EXPORTS {
        println!("cargo::rustc-link-arg=-Wl,--export-dynamic-symbol={pattern}");
    }
}
