//! Where plugins explain their decisions and dump their work.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use crate::Stream;
use crate::journal::Journal;

/// A subject of `--explain`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Topic {
    Jit,
    Inline,
    Gc,
    Gpu,
    Cache,
}

impl Topic {
    pub const ALL: [Self; 5] = [Self::Jit, Self::Inline, Self::Gc, Self::Gpu, Self::Cache];

    pub fn name(self) -> &'static str {
        ["jit", "inline", "gc", "gpu", "cache"][self as usize]
    }
}

#[derive(Clone, Default, Debug)]
pub struct Diagnostics {
    pub topics: Vec<Topic>,
    pub dump_folder: Option<PathBuf>,
    /// Dump only the methods whose `package.Class.method` contains this.
    pub dump_only: String,
    /// Kept only for `--report`.
    pub journal: Option<Arc<Journal>>,
}

impl Diagnostics {
    /// Prints a line on standard error if `topic` was asked for.
    pub fn explain<D: Display>(&self, topic: Topic, line: impl FnOnce() -> D) {
        if self.topics.contains(&topic) {
            Stream::Error.line(format_args!("[{}] {}", topic.name(), line()));
        }
    }

    pub fn dumps(&self, method: &str) -> bool {
        self.dump_folder.is_some() && method.contains(&self.dump_only)
    }

    /// Writes a file in the dump folder. Characters that file names should not have are replaced.
    pub fn dump(&self, name: &str, contents: &str) {
        let Some(folder) = &self.dump_folder else { return };
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-$".contains(c), "_");
        // File names are limited to 255 bytes, and the end tells the dumps of one method apart.
        let path = folder.join(&name[name.len().saturating_sub(200)..]);
        if let Err(error) = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, contents)) {
            Stream::Error.line(format_args!("cortado: cannot write {}: {error}", path.display()));
        }
    }
}
