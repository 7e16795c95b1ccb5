//! The flags whose values are fixed.

/// The value of such a flag.
pub(crate) trait Choice: Copy + 'static {
    const FLAG: &str;
    /// Each value with its name and a line about it. The default comes first.
    const ALL: &[(Self, &str, &str)];

    fn lines() -> String {
        lines(Self::FLAG, true, Self::ALL.iter().map(|&(_, name, about)| (name, about)))
    }
}

/// A line of `--plugins` for each name.
pub(super) fn lines<'a>(flag: &str, has_default: bool, entries: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let line = |(position, (name, about))| {
        let mark = if has_default && position == 0 { " (default)" } else { "" };
        format!("{:<21} {about}{mark}\n", format!("{flag}={name}"))
    };
    entries.enumerate().map(line).collect()
}

macro_rules! choices {
    ($($(#[$doc:meta])* $kind:ident $flag:literal { $($variant:ident $name:literal $about:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $kind {
            $(#[doc = $about] $variant,)*
        }

        impl Choice for $kind {
            const FLAG: &str = $flag;
            const ALL: &[(Self, &str, &str)] = &[$((Self::$variant, $name, $about),)*];
        }

        impl Default for $kind {
            fn default() -> Self {
                Self::ALL[0].0
            }
        }
    )*};
}

choices! {
    /// The highest engine.
    Jit "--jit" {
        Graph "graph" "the optimising compiler, above the other two engines",
        Baseline "baseline" "the one-pass compiler, above the interpreter",
        Off "off" "the interpreter alone",
    }
    /// The device that runs kernels.
    Device "--gpu" {
        Auto "auto" "an NVIDIA GPU if there is one",
        Off "off" "no device",
        Cuda "cuda" "an NVIDIA GPU, and an error if there is none",
        Sim "sim" "the PTX simulator, for tests: it is exact, and slower than the CPU",
    }
    /// What is sent to the device, or to all cores.
    Offload "--offload" {
        Auto "auto" "what is expected to be quicker there",
        Always "always" "all that can go there, for tests",
        Marking "marking" "every full mark of --gc=gpu, and no loop",
        Never "never" "nothing",
    }
}
