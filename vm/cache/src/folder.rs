//! The cache's files. Each is written whole under another name and then renamed, so that runs never disturb each other.

use std::fs::{self, DirBuilder, File, Metadata};
use std::hash::Hash;
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::SystemTime;

use memmap2::Mmap;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

const EXTENSION: &str = ".cortado-cache";
const DEFAULT_BYTES: u64 = 512 << 20;

/// Everything that a file's contents depend on.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Debug)]
pub struct Key(u128);

impl Key {
    pub fn with(self, more: impl Hash) -> Key {
        let mut hasher = Xxh3Default::new();
        (self, more).hash(&mut hasher);
        Key(hasher.digest128())
    }

    /// Adds a file that is too large to read at every start. No write leaves its time of change as it was.
    pub fn with_file(self, file: &Metadata) -> Key {
        self.with((file.dev(), file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
    }

    pub(crate) fn to_bytes(self) -> [u8; 16] {
        self.0.to_le_bytes()
    }

    fn checksum(self, contents: &[u8]) -> [u8; 16] {
        (xxh3_128(contents) ^ self.0).to_le_bytes()
    }
}

#[derive(Clone, Debug)]
pub struct Folder {
    pub path: PathBuf,
    /// Above this total, the files that were used longest ago are removed.
    pub most_bytes: u64,
}

impl Folder {
    pub fn new(path: PathBuf) -> Self {
        Folder { path, most_bytes: DEFAULT_BYTES }
    }

    pub fn file(&self, key: Key) -> PathBuf {
        self.path.join(format!("{:032x}{EXTENSION}", key.0))
    }

    /// Maps a file for the life of the process, and checks all of it.
    pub fn read(&self, key: Key) -> io::Result<&'static [u8]> {
        let whole =
            self.map(key)?.split_last_chunk().filter(|(contents, checksum)| key.checksum(contents) == **checksum);
        Ok(whole.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, "the file is damaged"))?.0)
    }

    pub fn write(&self, key: Key, contents: &[u8]) -> io::Result<()> {
        self.write_parts(key, &[contents, &key.checksum(contents)])
    }

    /// Like [`Self::read`], for contents that have checksums of their own.
    pub fn map(&self, key: Key) -> io::Result<&'static [u8]> {
        require_private(&fs::metadata(&self.path)?, "the folder")?;
        let file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(self.file(key))?;
        require_private(&file.metadata()?, "the file")?;
        // SAFETY: only this user can write the file, and Cortado never changes one in place.
        let map = unsafe { Mmap::map(&file) }?;
        // On a read-only disk nothing is evicted either.
        _ = file.set_modified(SystemTime::now());
        Ok(Box::leak(Box::new(map)))
    }

    /// Writes what [`Self::map`] gives back.
    pub fn write_parts(&self, key: Key, parts: &[impl AsRef<[u8]>]) -> io::Result<()> {
        if parts.iter().map(|part| part.as_ref().len() as u64).sum::<u64>() > self.most_bytes / 2 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&self.path)?;
        require_private(&fs::metadata(&self.path)?, "the folder")?;
        // What a killed run leaves behind has the extension too, and is evicted in its turn.
        let mut file = tempfile::Builder::new().prefix("partial-").suffix(EXTENSION).tempfile_in(&self.path)?;
        parts.iter().try_for_each(|part| file.write_all(part.as_ref()))?;
        file.persist(self.file(key))?;
        self.shrink_to(self.most_bytes)
    }

    /// Removes the cache's files, and no others.
    pub fn clear(&self) -> io::Result<()> {
        self.shrink_to(0).or_else(unless_missing)
    }

    fn shrink_to(&self, bytes: u64) -> io::Result<()> {
        let entries = fs::read_dir(&self.path)?.flatten();
        let own = entries.filter(|entry| entry.file_name().as_encoded_bytes().ends_with(EXTENSION.as_bytes()));
        let mut files: Vec<_> = own.filter_map(|entry| Some((entry.metadata().ok()?, entry.path()))).collect();
        files.sort_by_key(|(facts, _)| std::cmp::Reverse(facts.modified().ok()));
        let mut total = 0;
        files.iter().try_for_each(|(facts, path)| {
            total += facts.len().max(1);
            if total > bytes { fs::remove_file(path).or_else(unless_missing) } else { Ok(()) }
        })
    }
}

/// Another run may have removed it first.
fn unless_missing(error: io::Error) -> io::Result<()> {
    if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) }
}

/// The cache holds machine code, so whoever can write it can run anything as this user.
fn require_private(facts: &Metadata, what: &str) -> io::Result<()> {
    // SAFETY: `geteuid` has no preconditions.
    let problem = match (facts.uid() == unsafe { libc::geteuid() }, facts.mode() & 0o022) {
        (false, _) => "belongs to another user",
        (true, 1..) => "can be written by other users",
        (true, 0) => return Ok(()),
    };
    Err(io::Error::new(io::ErrorKind::PermissionDenied, format!("{what} {problem}")))
}
