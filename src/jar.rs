//! The jar that `-jar` names.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use crate::Error;

/// The `java` launcher opens the jar itself, and has its own words for a file that is missing or is no archive.
pub(crate) fn check(path: &str) -> Result<(), Error> {
    const END_RECORD: &[u8] = b"PK\x05\x06";
    /// That record with the longest comment.
    const LONGEST_TAIL: u64 = 22 + 0xffff;
    let refuse = |problem| Error::Start(format!("{problem} jarfile {path}"));
    let (mut file, mut tail) =
        (File::open(cortado_jdk::locale::path(path)).map_err(|_| refuse("Unable to access"))?, Vec::new());
    let start = file.metadata().map_or(0, |facts| facts.len().saturating_sub(LONGEST_TAIL));
    _ = file.seek(SeekFrom::Start(start)).and_then(|_| file.read_to_end(&mut tail));
    let is_archive = tail.windows(END_RECORD.len()).rev().any(|bytes| bytes == END_RECORD);
    if is_archive { Ok(()) } else { Err(refuse("Invalid or corrupt")) }
}
