//! The boot archive's classes: those of one JDK, parsed, and used where they lie in the mapped file.
//!
//! The file is a count, that many rows in the order of their keys, and then each class's record. A run needs few of
//! the records, so each has a checksum of its own. A damaged row can only lead to a record that fails it.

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
            let (count, rest) = contents.split_first_chunk()?;
            let (rows, records) = rest.split_at_checked(usize::from_le_bytes(*count).checked_mul(size_of::<Row>())?)?;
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
        // SAFETY: the checksum shows that `with` wrote these bytes, and the file's key that it did so in this build.
        Some((unsafe { ClassFile::from_image(image) }?, digest))
    }

    /// The contents of a file that has `more` classes. They keep their order, so what is loaded together lies together.
    pub fn with(&self, more: &[(ArchiveKey, &ClassFile)]) -> [Vec<u8>; 2] {
        let (mut rows, mut records) = (Vec::new(), Vec::with_capacity(self.bytes()));
        let mut add = |key: ArchiveKey, parts: &[&[u8]]| {
            let start = records.len().next_multiple_of(ClassFile::IMAGE_ALIGNMENT);
            records.resize(start, 0);
            parts.iter().for_each(|part| records.extend_from_slice(part));
            let record = &records[start..];
            rows.push(Row { key, checksum: key.checksum(record), start: start as u32, length: record.len() as u32 });
        };
        let mut earlier = self.rows.to_vec();
        earlier.sort_unstable_by_key(|row| row.start);
        earlier.iter().for_each(|row| _ = self.record(row).inspect(|record| add(row.key, &[record])));
        more.iter().for_each(|&(key, file)| add(key, &[&digest(file.pool.file()), &file.to_image()]));
        rows.sort_unstable_by_key(|row| row.key);
        rows.dedup_by_key(|row| row.key);
        [[bytes_of(&rows.len()), cast_slice(&rows)].concat(), records]
    }
}
