//! Where a class file comes from, and how much of the work of parsing it can be spared.

use std::time::Instant;

use cortado_cache::{ArchiveKey, Fingerprint};
use cortado_classfile::{ClassFile, FormatError, ParseOptions};

use crate::{Loader, Mutator, Throws, throw, vm};

pub struct Source(Form);

enum Form {
    Bytes(Box<[u8]>),
    /// From the JDK's runtime image. Reading it began at that moment.
    InImage(Box<[u8]>, ArchiveKey, Instant),
    Archived(Box<ClassFile>, Fingerprint),
}

pub(super) struct Parsed {
    pub file: Box<ClassFile>,
    /// Of the bytes, if there is a cache.
    pub digest: Fingerprint,
    pub is_in_image: bool,
    /// Where the boot archive would have it.
    pub missed: Option<(ArchiveKey, Instant)>,
}

impl From<Box<[u8]>> for Source {
    fn from(bytes: Box<[u8]>) -> Self {
        Self(Form::Bytes(bytes))
    }
}

impl Source {
    /// A class of the JDK's runtime image. `read` is called unless the boot archive has it.
    pub fn in_image(module: &str, name: &str, read: impl FnOnce() -> Option<Box<[u8]>>) -> Option<Self> {
        let key = ArchiveKey::of(module, name);
        if let Some((file, digest)) = vm().cache.as_ref().and_then(|cache| cache.archive.find(key)) {
            vm().stats.cached_classes.add(1);
            return Some(Self(Form::Archived(Box::new(file), digest)));
        }
        let start = Instant::now();
        Some(Self(Form::InImage(read()?, key, start)))
    }

    pub fn bytes(&self) -> &[u8] {
        match &self.0 {
            Form::Bytes(bytes) | Form::InImage(bytes, ..) => bytes,
            Form::Archived(file, _) => file.pool.file(),
        }
    }

    pub(super) fn parse(self, t: &mut Mutator, name: Option<&str>, loader: &Loader) -> Throws<Parsed> {
        let (bytes, missed) = match self.0 {
            Form::Bytes(bytes) => (bytes, None),
            Form::InImage(bytes, key, start) => (bytes, Some((key, start))),
            Form::Archived(file, digest) => return Ok(Parsed { file, digest, is_in_image: true, missed: None }),
        };
        let cache = vm().cache.as_ref();
        let digest = cache.map_or_else(Fingerprint::default, |_| cortado_cache::digest(&bytes));
        let is_trusted = loader.is_boot() || missed.is_some() || cache.is_some_and(|it| it.is_well_formed(digest));
        let file = Box::new(parse(t, bytes, name, loader, is_trusted)?);
        cache.filter(|_| !is_trusted).inspect(|cache| cache.note_well_formed(digest));
        Ok(Parsed { file, digest, is_in_image: missed.is_some(), missed })
    }
}

pub(super) fn parse(
    t: &mut Mutator,
    bytes: Box<[u8]>,
    name: Option<&str>,
    loader: &Loader,
    trusted: bool,
) -> Throws<ClassFile> {
    let newest = vm().library.class_file_version();
    let options = ParseOptions { trusted, max_major: newest, preview: vm().enable_preview || loader.is_boot() };
    ClassFile::parse_named(bytes, options, name).or_else(|error| match error {
        FormatError::Malformed(reason) => throw!(t, "ClassFormatError", "{reason}"),
        FormatError::IsModule(reason) => throw!(t, "NoClassDefFoundError", "{reason}"),
        FormatError::UnsupportedVersion { name, major, minor } => {
            throw!(t, "UnsupportedClassVersionError", "{}", options.refusal(&name, major, minor).unwrap_or_default())
        }
    })
}
