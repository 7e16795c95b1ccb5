//! The process's standard streams. They may be closed or full, which is no reason to panic as `println!` would.

use std::fmt::Display;
use std::io::{self, Write};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Output,
    Error,
}

impl Stream {
    /// Writes `text` in one piece, if the stream takes it.
    pub fn write(self, text: &str) {
        _ = match self {
            Self::Output => io::stdout().write_all(text.as_bytes()),
            Self::Error => io::stderr().write_all(text.as_bytes()),
        };
    }

    pub fn line(self, text: impl Display) {
        self.write(&format!("{text}\n"));
    }
}
