//! Files of options, in the syntax of `@FILE` and in that of `-XX:VMOptionsFile` and the environment's variables.

#![no_main]

use cortado::Options;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Options name further files, which without a slash lie in the target's own folder.
    let text = Vec::from_iter(bytes.iter().map(|&byte| if byte == b'/' { b'_' } else { byte }));
    cortado_fuzz::write("a", &text);
    for argument in ["@a", "-XX:VMOptionsFile=a"] {
        _ = Options::parse([argument]);
    }
});
