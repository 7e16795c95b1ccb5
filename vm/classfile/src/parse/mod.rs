//! Reads a class file and applies the format checks of JVMS 4.8, with HotSpot's leniencies.

mod attributes;
mod constants;
mod image;
mod later;
mod members;
mod modifiers;

use std::borrow::Cow;
use std::fmt::Display;

use crate::pool::PoolError;
use crate::reader::{Reader, Truncated};
use crate::{Access, ClassFile, ConstantPool, Method, tag};

const MAGIC: u32 = 0xCAFE_BABE;
const OBJECT: &str = "java/lang/Object";
const PREVIEW_MINOR: u16 = u16::MAX;

/// The major versions from which the format's rules change.
pub(crate) mod version {
    pub const JAVA_1: u16 = 45;
    pub const JAVA_5: u16 = 49;
    pub const JAVA_6: u16 = 50;
    pub const JAVA_7: u16 = 51;
    pub const JAVA_8: u16 = 52;
    pub const JAVA_9: u16 = 53;
    pub const JAVA_11: u16 = 55;
    pub const JAVA_12: u16 = 56;
    pub const JAVA_16: u16 = 60;
    pub const JAVA_17: u16 = 61;
}

#[derive(Clone, Copy, Debug)]
pub struct ParseOptions {
    /// Skips the checks that can only reject a class, as for the JDK's own.
    pub trusted: bool,
    /// The newest class file version that the JDK in use knows.
    pub max_major: u16,
    /// Whether preview features are enabled.
    pub preview: bool,
}

impl ParseOptions {
    /// Why a version is refused, as the message of an `UnsupportedClassVersionError`; `None` if it is accepted.
    pub fn refusal(&self, name: &str, major: u16, minor: u16) -> Option<String> {
        let max = self.max_major;
        let this = format_args!("(class file version {major}.{minor})");
        Some(if major < version::JAVA_1 {
            format!("{name} {this} was compiled with an invalid major version")
        } else if major > max {
            format!(
                "{name} has been compiled by a more recent version of the Java Runtime {this}, \
                 this version of the Java Runtime only recognizes class file versions up to {max}.0"
            )
        } else if major < version::JAVA_12 || minor == 0 {
            return None;
        } else if minor != PREVIEW_MINOR {
            format!("{name} {this} was compiled with an invalid non-zero minor version")
        } else if major != max {
            format!(
                "{name} {this} was compiled with preview features that are unsupported. This version of the \
                 Java Runtime only recognizes preview features for class file version {max}.{minor}"
            )
        } else if !self.preview {
            format!("Preview features are not enabled for {name} {this}. Try running with '--enable-preview'")
        } else {
            return None;
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    /// The message of a `ClassFormatError`.
    #[error("{0}")]
    Malformed(String),
    /// An `UnsupportedClassVersionError`, whose message [`ParseOptions::refusal`] gives.
    #[error("{name} has the unsupported class file version {major}.{minor}")]
    UnsupportedVersion { name: String, major: u16, minor: u16 },
    /// The message of a `NoClassDefFoundError`: the file is a `module-info`.
    #[error("{0}")]
    IsModule(String),
}

impl From<Truncated> for FormatError {
    fn from(_: Truncated) -> Self {
        FormatError::Malformed("Truncated class file".into())
    }
}

type Parsed<T> = Result<T, FormatError>;

#[cold]
fn malformed(problem: impl Display, class: &str) -> FormatError {
    FormatError::Malformed(format!("{problem} in class file {class}"))
}

/// Rejects the class unless the condition holds or the class is trusted.
macro_rules! require {
    ($parser:expr, $condition:expr, $($message:tt)+) => {
        if $parser.strict && !$condition {
            return Err($crate::parse::malformed(format_args!($($message)+), $parser.name));
        }
    };
}
use require;

/// What the parts of a class file are checked against.
struct Parser<'a> {
    pool: &'a ConstantPool,
    name: &'a str,
    major: u16,
    strict: bool,
    is_interface: bool,
}

impl ClassFile {
    /// Parses and checks a class file.
    pub fn parse(bytes: Box<[u8]>, options: ParseOptions) -> Result<ClassFile, FormatError> {
        Self::parse_named(bytes, options, None)
    }

    /// Like [`ClassFile::parse`]. Errors call the class `requested`, as the file's own name may be unreadable.
    pub fn parse_named(bytes: Box<[u8]>, options: ParseOptions, requested: Option<&str>) -> Parsed<ClassFile> {
        let fallback = requested.unwrap_or("<Unknown>");
        let mut header = Reader::new(&bytes);
        let (magic, minor, major) = (header.u32()?, header.u16()?, header.u16()?);
        if magic != MAGIC {
            return Err(malformed(format_args!("Incompatible magic value {magic}"), fallback));
        }
        if u32::try_from(bytes.len()).is_err() {
            return Err(malformed("More than 4 GB", fallback));
        }
        let indexed = ConstantPool::read(bytes, major);
        if options.refusal("", major, minor).is_some() {
            let own = indexed.as_ref().ok().and_then(|(pool, end)| declared_name(pool, *end));
            let name = requested.or(own).unwrap_or(fallback).to_owned();
            return Err(FormatError::UnsupportedVersion { name, major, minor });
        }
        let (pool, end) = indexed.map_err(|error| match error {
            PoolError::Truncated => Truncated.into(),
            PoolError::UnknownTag(tag) => malformed(format_args!("Unknown constant tag {tag}"), fallback),
            PoolError::Size(size) => malformed(format_args!("Illegal constant pool size {size}"), fallback),
            PoolError::Text => malformed("Illegal UTF8 string in constant pool", fallback),
        })?;
        let name = requested.or(declared_name(&pool, end)).unwrap_or(fallback);
        let mut reader = Reader::new(pool.file());
        reader.take(end)?;
        let parser = Parser { pool: &pool, name, major, strict: !options.trusted, is_interface: false };
        let (body, class) = (reader.span(), parser.class(&mut reader, minor, None)?);
        Ok(ClassFile { pool, body, ..class })
    }
}

fn declared_name(pool: &ConstantPool, pool_end: usize) -> Option<&str> {
    let index = u16::from_be_bytes(*pool.file().get(pool_end + 2..)?.first_chunk()?);
    Some(pool.class_name(index)).filter(|name| !name.is_empty())
}

/// Reads a two-byte count and then that many items.
#[inline]
fn list<'a, T>(reader: &mut Reader<'a>, mut item: impl FnMut(&mut Reader<'a>) -> Parsed<T>) -> Parsed<Vec<T>> {
    let count = usize::from(reader.u16()?);
    let mut items = Vec::with_capacity(count.min(reader.remaining()));
    for _ in 0..count {
        items.push(item(reader)?);
    }
    Ok(items)
}

/// A key that occurs more than once.
fn duplicate<T: Ord + Copy>(keys: impl ExactSizeIterator<Item = T>) -> Option<T> {
    if keys.len() < 2 {
        return None;
    }
    let mut keys: Vec<T> = keys.collect();
    keys.sort_unstable();
    keys.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0])
}

impl<'a> Parser<'a> {
    /// For a file that has been parsed before.
    fn trusting(pool: &'a ConstantPool, major: u16) -> Self {
        Parser { pool, name: "", major, strict: false, is_interface: false }
    }

    /// Everything after the constant pool. The methods are skipped if they are `known`.
    fn class(mut self, reader: &mut Reader<'a>, minor: u16, known: Option<&'static [Method]>) -> Parsed<ClassFile> {
        let access = self.class_access(reader.u16()?)?;
        self.is_interface = access.contains(Access::INTERFACE);
        if self.strict {
            self.check_constants()?;
        }
        let this_class = self.instance_class(reader.u16()?, "this class")?;
        let super_class = self.super_class(reader.u16()?, this_class)?;
        let interfaces = list(reader, |reader| self.instance_class(reader.u16()?, "interface"))?;
        if self.strict
            && let Some(name) = duplicate(interfaces.iter().map(|&index| self.pool.class_name(index)))
        {
            return Err(malformed(format_args!("Duplicate interface name \"{name}\""), self.name));
        }
        let fields = list(reader, |reader| self.field(reader))?;
        self.check_distinct("field", fields.iter().map(|field| (field.name, field.descriptor)))?;
        let methods: Cow<'_, [Method]> = match known {
            Some(methods @ [.., last]) => {
                reader.take(last.attributes.end as usize - reader.position()).map(|_| methods)?.into()
            }
            _ => list(reader, |reader| self.method(reader))?.into(),
        };
        self.check_distinct("method", methods.iter().map(|method| (method.name, method.descriptor)))?;
        let major = self.major;
        let mut class = ClassFile {
            major,
            minor,
            access,
            this_class,
            super_class,
            interfaces,
            fields,
            methods,
            ..ClassFile::default()
        };
        self.class_attributes(reader, &mut class)?;
        if reader.remaining() != 0 {
            return Err(FormatError::Malformed(format!("Extra bytes at the end of class file {}", self.name)));
        }
        Ok(class)
    }

    fn super_class(&self, index: u16, this_class: u16) -> Parsed<u16> {
        if index == 0 && self.pool.class_name(this_class) == OBJECT {
            return Ok(0);
        }
        self.instance_class(index, "superclass")?;
        let is_object = self.pool.class_name(index) == OBJECT;
        require!(self, is_object || !self.is_interface, "Interfaces must have java.lang.Object as superclass");
        Ok(index)
    }

    fn instance_class(&self, index: u16, role: &str) -> Parsed<u16> {
        self.index(index, tag::CLASS, role)?;
        require!(self, !self.pool.class_name(index).starts_with('['), "Bad {role} name");
        Ok(index)
    }

    /// Passes `index` on if its entry has the expected tag.
    #[inline]
    fn index(&self, index: u16, expected: u8, role: &str) -> Parsed<u16> {
        require!(self, self.pool.tag(index) == expected, "Invalid {role} index {index}");
        Ok(index)
    }

    #[inline]
    fn optional_index(&self, index: u16, expected: u8, role: &str) -> Parsed<u16> {
        if index == 0 { Ok(0) } else { self.index(index, expected, role) }
    }

    fn check_distinct(&self, role: &str, members: impl ExactSizeIterator<Item = (u16, u16)>) -> Parsed<()> {
        let texts = members.map(|(name, descriptor)| (self.pool.text(name), self.pool.text(descriptor)));
        if self.strict
            && let Some((name, descriptor)) = duplicate(texts)
        {
            let problem = format_args!("Duplicate {role} name \"{name}\" with signature \"{descriptor}\"");
            return Err(malformed(problem, self.name));
        }
        Ok(())
    }
}
