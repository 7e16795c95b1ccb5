//! The boot archive's classes: those of one JDK, parsed, and used where they lie in the mapped file.
//!
//! The file is each class's record, a row for each in the order of their keys, and the count. A run needs few of the
//! records, so each has a checksum of its own. A damaged row can only lead to a record that fails it.

use std::io::{self, Write};

use bytemuck::{Pod, Zeroable, bytes_of, cast_slice, try_cast_slice};
use cortado_classfile::ClassFile;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::{Fingerprint, digest};

/// Stands for the module and the name of a class.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct ArchiveKey(u64);

impl ArchiveKey {
    pub fn of(module: &str, name: &str) -> Self {
        Self(xxh3_64_with_seed(name.as_bytes(), xxh3_64(module.as_bytes())))
    }

    fn checksum(self, record: &[u8]) -> u64 {
        xxh3_64(record) ^ self.0
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Row {
    key: ArchiveKey,
    checksum: u64,
    start: u32,
    length: u32,
}

#[derive(Default)]
pub struct Archive {
    rows: &'static [Row],
    /// Each is the digest of a class file, and then its image.
    records: &'static [u8],
}

impl Archive {
    /// An archive with no classes, if `contents` cannot be one.
    pub fn new(contents: &'static [u8]) -> Self {
        let split = || {
            let (rest, &count) = contents.split_last_chunk()?;
            let (records, rows) =
                rest.split_at(rest.len().checked_sub(usize::from_ne_bytes(count).checked_mul(size_of::<Row>())?)?);
            Some(Archive { rows: try_cast_slice(rows).ok()?, records })
        };
        split().unwrap_or_default()
    }

    pub fn bytes(&self) -> usize {
        self.records.len()
    }

    fn record(&self, row: &Row) -> Option<&'static [u8]> {
        let record = self.records.get(row.start as usize..)?.get(..row.length as usize)?;
        (row.key.checksum(record) == row.checksum).then_some(record)
    }

    /// A class, and the [`digest`] of its file.
    pub fn find(&self, key: ArchiveKey) -> Option<(ClassFile, Fingerprint)> {
        let row = &self.rows[self.rows.binary_search_by_key(&key, |row| row.key).ok()?];
        let (&digest, image) = self.record(row)?.split_first_chunk()?;
        // SAFETY: the checksum shows that `write` wrote these bytes, and the file's key that it did so in this build.
        Some((unsafe { ClassFile::from_image(image) }?, digest))
    }

    /// Writes the archive with `more` classes. They keep their order, so what is loaded together lies together.
    pub fn write(&self, more: &[(ArchiveKey, &ClassFile)], out: &mut dyn Write) -> io::Result<()> {
        const ALIGNMENT: usize = align_of::<Row>();
        const _: () = assert!(ALIGNMENT >= ClassFile::IMAGE_ALIGNMENT);
        let (mut rows, mut start) = (Vec::new(), 0);
        let mut add = |key: ArchiveKey, checksum: u64, record: &[u8]| {
            let padded = record.len().next_multiple_of(ALIGNMENT);
            rows.push(Row { key, checksum, start, length: record.len() as u32 });
            start += padded as u32;
            out.write_all(record).and_then(|()| out.write_all(&[0; ALIGNMENT][..padded - record.len()]))
        };
        let mut earlier = self.rows.to_vec();
        earlier.sort_unstable_by_key(|row| row.start);
        earlier
            .iter()
            .try_for_each(|row| self.record(row).map_or(Ok(()), |record| add(row.key, row.checksum, record)))?;
        for &(key, file) in more {
            let record = [&digest(file.pool.file())[..], &file.to_image()].concat();
            add(key, key.checksum(&record), &record)?;
        }
        rows.sort_unstable_by_key(|row| row.key);
        rows.dedup_by_key(|row| row.key);
        out.write_all(cast_slice(&rows)).and_then(|()| out.write_all(bytes_of(&rows.len())))
    }
}
