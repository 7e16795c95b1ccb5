//! The cache's files. Each is written whole under another name and then renamed, so that runs never disturb each other.

use std::fs::{self, DirBuilder, File, Metadata};
use std::hash::Hash;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::SystemTime;

use memmap2::Mmap;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

const EXTENSION: &str = ".cortado-cache";
const DEFAULT_BYTES: u64 = 512 << 20;
const WRITE_BUFFER: usize = 256 << 10;

type Checksum = [u8; 16];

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

    fn checksum(self, hash_of_contents: u128) -> Checksum {
        (hash_of_contents ^ self.0).to_le_bytes()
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
        let (contents, checksum) = self.open(key)?;
        if key.checksum(xxh3_128(contents)) == *checksum { Ok(contents) } else { Err(damage()) }
    }

    /// Like [`Self::read`], for contents whose parts have checksums of their own.
    pub fn read_unchecked(&self, key: Key) -> io::Result<&'static [u8]> {
        Ok(self.open(key)?.0)
    }

    fn open(&self, key: Key) -> io::Result<(&'static [u8], &'static Checksum)> {
        require_private(&fs::metadata(&self.path)?, "the folder")?;
        let file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(self.file(key))?;
        require_private(&file.metadata()?, "the file")?;
        // SAFETY: only this user can write the file, and Cortado never changes one in place.
        let map = unsafe { Mmap::map(&file) }?;
        // On a read-only disk nothing is evicted either.
        _ = file.set_modified(SystemTime::now());
        Box::leak(Box::new(map)).split_last_chunk().ok_or_else(damage)
    }

    /// Writes what `fill` gives, as it comes.
    pub fn write(&self, key: Key, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.path)?;
        require_private(&fs::metadata(&self.path)?, "the folder")?;
        // What a killed run leaves behind has the extension too, and is evicted in its turn.
        let file = tempfile::Builder::new().prefix("partial-").suffix(EXTENSION).tempfile_in(&self.path)?;
        let sink = Sink { file: file.as_file(), hasher: Xxh3Default::new(), room: self.most_bytes / 2 };
        let mut buffer = BufWriter::with_capacity(WRITE_BUFFER, sink);
        fill(&mut buffer)?;
        let Sink { file: mut end, hasher, .. } = buffer.into_inner().map_err(io::IntoInnerError::into_error)?;
        end.write_all(&key.checksum(hasher.digest128()))?;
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

/// Hashes what goes into a file, and stops it from growing too large.
struct Sink<'a> {
    file: &'a File,
    hasher: Xxh3Default,
    room: u64,
}

impl Write for Sink<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.room = self.room.checked_sub(bytes.len() as u64).ok_or(io::ErrorKind::FileTooLarge)?;
        self.hasher.update(bytes);
        self.file.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn damage() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the file is damaged")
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
