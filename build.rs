//! Links `cortado` as a shared object with an entry point, so that one file is both the command and `libjvm.so`.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    cortado_build::link();

    let script = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it")).join("exports.map");
    fs::write(&script, format!("{{ global: {}; local: *; }};", cortado_build::EXPORTS.join("; ")))?;
    let exports = format!("--version-script={}", script.display());
    // `Scrt1.o` is the C library's entry point, which the compiler driver adds only to executables.
    for argument in ["-shared", "-l:Scrt1.o", "-Wl,--entry=_start,-Bsymbolic,-z,defs", "-Xlinker", &exports] {
        println!("cargo::rustc-link-arg-bin=cortado={argument}");
    }
    Ok(())
}
