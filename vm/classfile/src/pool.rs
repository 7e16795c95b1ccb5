//! The constant pool: an index into the class file's own bytes.

mod write;

use std::borrow::Cow;

use bytemuck::{Pod, Zeroable};

use crate::text;

/// The tags of constant pool entries (JVMS 4.4).
pub mod tag {
    /// Index 0, the slot after a long or a double, and anything out of range.
    pub const UNUSABLE: u8 = 0;
    pub const TEXT: u8 = 1;
    pub const INTEGER: u8 = 3;
    pub const FLOAT: u8 = 4;
    pub const LONG: u8 = 5;
    pub const DOUBLE: u8 = 6;
    pub const CLASS: u8 = 7;
    pub const STRING: u8 = 8;
    pub const FIELD: u8 = 9;
    pub const METHOD: u8 = 10;
    pub const INTERFACE_METHOD: u8 = 11;
    pub const NAME_AND_TYPE: u8 = 12;
    pub const METHOD_HANDLE: u8 = 15;
    pub const METHOD_TYPE: u8 = 16;
    pub const DYNAMIC: u8 = 17;
    pub const INVOKE_DYNAMIC: u8 = 18;
    pub const MODULE: u8 = 19;
    pub const PACKAGE: u8 = 20;
}

/// The kinds of method handle (JVMS 5.4.3.5).
pub mod handle_kind {
    pub const GET_FIELD: u8 = 1;
    pub const GET_STATIC: u8 = 2;
    pub const PUT_FIELD: u8 = 3;
    pub const PUT_STATIC: u8 = 4;
    pub const INVOKE_VIRTUAL: u8 = 5;
    pub const INVOKE_STATIC: u8 = 6;
    pub const INVOKE_SPECIAL: u8 = 7;
    pub const NEW_INVOKE_SPECIAL: u8 = 8;
    pub const INVOKE_INTERFACE: u8 = 9;
}

/// A symbolic reference to a field or a method.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemberRef<'a> {
    pub class: u16,
    pub class_name: &'a str,
    pub name_and_type: u16,
    pub name: &'a str,
    pub descriptor: &'a str,
}

/// A dynamically computed constant or call site.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DynamicRef<'a> {
    /// An index into the class's bootstrap methods.
    pub bootstrap: u16,
    pub name: &'a str,
    pub descriptor: &'a str,
}

/// One entry, with its names looked up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant<'a> {
    Unusable,
    Text(&'a str),
    Integer(i32),
    Float(f32),
    Long(i64),
    Double(f64),
    Class(&'a str),
    /// The index of the string's text.
    String(u16),
    Field(MemberRef<'a>),
    Method(MemberRef<'a>),
    InterfaceMethod(MemberRef<'a>),
    NameAndType(&'a str, &'a str),
    MethodHandle {
        kind: u8,
        member: u16,
    },
    MethodType(&'a str),
    Dynamic(DynamicRef<'a>),
    InvokeDynamic(DynamicRef<'a>),
    Module(&'a str),
    Package(&'a str),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Entry {
    tag: u8,
    /// 1 for text whose bytes in the file are not UTF-8, so that the string is in `ConstantPool::decoded`.
    is_decoded: u8,
    /// The length of text, or the first of the entry's indices.
    first: u16,
    /// The offset of text or of an eight-byte number, the bits of a four-byte one, or the second index.
    second: u32,
}

/// A class's constants. It owns the bytes of the whole file, which text entries and spans point into.
#[derive(Clone, Debug, Default)]
pub struct ConstantPool {
    /// The class file, and then the data of entries that were added.
    file: Cow<'static, [u8]>,
    entries: Cow<'static, [Entry]>,
    /// Sorted by index.
    decoded: Vec<(u16, Box<str>)>,
}

impl ConstantPool {
    /// `constant_pool_count`: one more than the last index.
    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there is no usable index.
    pub fn is_empty(&self) -> bool {
        self.entries.len() <= 1
    }

    /// The entry's [`tag`].
    #[inline]
    pub fn tag(&self, index: u16) -> u8 {
        self.entry(index).tag
    }

    pub fn get(&self, index: u16) -> Constant<'_> {
        let Entry { tag, first, second, .. } = self.entry(index);
        let wide = || self.file[second as usize..].first_chunk().map_or(0, |bytes| u64::from_be_bytes(*bytes));
        match tag {
            tag::TEXT => Constant::Text(self.text(index)),
            tag::INTEGER => Constant::Integer(second.cast_signed()),
            tag::FLOAT => Constant::Float(f32::from_bits(second)),
            tag::LONG => Constant::Long(wide().cast_signed()),
            tag::DOUBLE => Constant::Double(f64::from_bits(wide())),
            tag::CLASS => Constant::Class(self.text(first)),
            tag::STRING => Constant::String(first),
            tag::FIELD => Constant::Field(self.member(index)),
            tag::METHOD => Constant::Method(self.member(index)),
            tag::INTERFACE_METHOD => Constant::InterfaceMethod(self.member(index)),
            tag::NAME_AND_TYPE => Constant::NameAndType(self.text(first), self.text(second as u16)),
            tag::METHOD_HANDLE => Constant::MethodHandle { kind: first as u8, member: second as u16 },
            tag::METHOD_TYPE => Constant::MethodType(self.text(first)),
            tag::DYNAMIC => Constant::Dynamic(self.dynamic(index)),
            tag::INVOKE_DYNAMIC => Constant::InvokeDynamic(self.dynamic(index)),
            tag::MODULE => Constant::Module(self.text(first)),
            tag::PACKAGE => Constant::Package(self.text(first)),
            _ => Constant::Unusable,
        }
    }

    /// A text entry, or `""` for any other index.
    #[inline]
    pub fn text(&self, index: u16) -> &str {
        if self.entry(index).is_decoded != 0 {
            return self.decoded_text(index);
        }
        // SAFETY: only `push_text` makes text entries. It sets `is_decoded` unless it found these very bytes
        // to be UTF-8, and `file` only ever grows.
        unsafe { str::from_utf8_unchecked(self.raw_text(index)) }
    }

    /// A text entry as the file has it, in modified UTF-8.
    #[inline]
    pub fn raw_text(&self, index: u16) -> &[u8] {
        match self.entry(index) {
            Entry { tag: tag::TEXT, first, second, .. } => &self.file[second as usize..][..first.into()],
            _ => &[],
        }
    }

    /// The name in a class entry, or `""` for any other index.
    #[inline]
    pub fn class_name(&self, index: u16) -> &str {
        match self.entry(index) {
            Entry { tag: tag::CLASS, first, .. } => self.text(first),
            _ => "",
        }
    }

    /// A field, method or interface method entry. All names are `""` for any other index.
    #[inline]
    pub fn member(&self, index: u16) -> MemberRef<'_> {
        let Entry { tag: tag::FIELD..=tag::INTERFACE_METHOD, first: class, second, .. } = self.entry(index) else {
            return MemberRef::default();
        };
        let name_and_type = second as u16;
        let (name, descriptor) = self.name_and_type(name_and_type);
        MemberRef { class, class_name: self.class_name(class), name_and_type, name, descriptor }
    }

    /// A dynamic constant or call site entry. All names are `""` for any other index.
    pub fn dynamic(&self, index: u16) -> DynamicRef<'_> {
        let Entry { tag: tag::DYNAMIC | tag::INVOKE_DYNAMIC, first: bootstrap, second, .. } = self.entry(index) else {
            return DynamicRef::default();
        };
        let (name, descriptor) = self.name_and_type(second as u16);
        DynamicRef { bootstrap, name, descriptor }
    }

    /// The descriptor of a member or a dynamic entry, or `""` for any other index.
    #[inline]
    pub fn descriptor_of(&self, index: u16) -> &str {
        match self.entry(index) {
            Entry { tag: tag::FIELD..=tag::INTERFACE_METHOD | tag::DYNAMIC | tag::INVOKE_DYNAMIC, second, .. } => {
                self.text(self.operands(second as u16).1)
            }
            _ => "",
        }
    }

    /// The kind of value that `ldc` pushes for an entry.
    #[inline]
    pub fn kind_of(&self, index: u16) -> crate::Kind {
        use crate::Kind;
        match self.tag(index) {
            tag::INTEGER => Kind::Int,
            tag::FLOAT => Kind::Float,
            tag::LONG => Kind::Long,
            tag::DOUBLE => Kind::Double,
            tag::DYNAMIC => Kind::of(self.descriptor_of(index)).on_stack(),
            _ => Kind::Reference,
        }
    }

    #[inline]
    fn name_and_type(&self, index: u16) -> (&str, &str) {
        let (name, descriptor) = self.operands(index);
        (self.text(name), self.text(descriptor))
    }

    #[inline]
    fn entry(&self, index: u16) -> Entry {
        self.entries.get(usize::from(index)).copied().unwrap_or_default()
    }

    #[cold]
    fn decoded_text(&self, index: u16) -> &str {
        self.decoded.binary_search_by_key(&index, |entry| entry.0).map_or("", |found| &self.decoded[found].1)
    }

    /// The indices in an entry that refers to others.
    #[inline]
    pub(crate) fn operands(&self, index: u16) -> (u16, u16) {
        let entry = self.entry(index);
        (entry.first, entry.second as u16)
    }

    /// The whole class file.
    #[inline]
    pub fn file(&self) -> &[u8] {
        &self.file
    }

    /// The index and the [`tag`] of each entry.
    #[inline]
    pub fn tags(&self) -> impl Iterator<Item = (u16, u8)> {
        (0..=u16::MAX).zip(self.entries.iter().map(|entry| entry.tag))
    }

    /// The name of the class in a field, method or interface method entry.
    #[inline]
    pub fn member_class(&self, index: u16) -> &str {
        self.class_name(self.operands(index).0)
    }

    /// The entries, and whether any text had to be decoded.
    pub(crate) fn index(&self) -> (&[Entry], bool) {
        (&self.entries, !self.decoded.is_empty())
    }

    /// # Safety
    /// The second argument must be the [`Self::index`] of a pool with this very file.
    pub(crate) unsafe fn with_index(file: &'static [u8], (entries, has_decoded): (&'static [Entry], bool)) -> Self {
        let mut pool = ConstantPool { file: file.into(), entries: entries.into(), decoded: Vec::new() };
        if has_decoded {
            let indices = (0..=u16::MAX).zip(entries).filter(|(_, entry)| entry.is_decoded != 0);
            let decode = |(index, _)| (index, text::from_utf16(&text::decode_utf16(pool.raw_text(index))).into());
            pool.decoded = indices.map(decode).collect();
        }
        pool
    }

    /// Indexes the entries of `file`, and gives the offset of what follows them.
    pub(crate) fn read(file: Box<[u8]>, major: u16) -> Result<(ConstantPool, usize), PoolError> {
        let mut reader = crate::reader::Reader::new(&file);
        reader.take(8)?;
        let count = usize::from(reader.u16()?);
        let mut entries = Vec::with_capacity(count.min(reader.remaining()) + 1);
        let mut decoded = Vec::new();
        entries.push(Entry::default());
        while entries.len() < count {
            let tag = reader.u8()?;
            let (first, second) = match tag {
                tag::TEXT => {
                    let length = reader.u16()?;
                    let at = reader.position() as u32;
                    Self::push_text(&mut entries, &mut decoded, reader.take(length.into())?, at, major)?;
                    continue;
                }
                tag::INTEGER | tag::FLOAT => (0, reader.u32()?),
                tag::LONG | tag::DOUBLE => {
                    entries.push(Entry { tag, second: reader.position() as u32, ..Entry::default() });
                    entries.push(Entry::default());
                    reader.take(8)?;
                    continue;
                }
                tag::CLASS | tag::STRING | tag::METHOD_TYPE | tag::MODULE | tag::PACKAGE => (reader.u16()?, 0),
                tag::FIELD..=tag::NAME_AND_TYPE | tag::DYNAMIC | tag::INVOKE_DYNAMIC => {
                    (reader.u16()?, reader.u16()?.into())
                }
                tag::METHOD_HANDLE => (reader.u8()?.into(), reader.u16()?.into()),
                _ => return Err(PoolError::UnknownTag(tag)),
            };
            entries.push(Entry { tag, is_decoded: 0, first, second });
        }
        if entries.len() != count {
            return Err(PoolError::Size(count));
        }
        let end = reader.position();
        Ok((ConstantPool { file: file.into_vec().into(), entries: entries.into(), decoded }, end))
    }

    #[inline]
    fn push_text(
        entries: &mut Vec<Entry>,
        decoded: &mut Vec<(u16, Box<str>)>,
        bytes: &[u8],
        at: u32,
        major: u16,
    ) -> Result<(), PoolError> {
        let mut is_decoded = 0;
        if !text::is_plain_ascii(bytes)
            && let Cow::Owned(text) = text::decode_with(bytes, major <= 47).ok_or(PoolError::Text)?
        {
            decoded.push((entries.len() as u16, text.into()));
            is_decoded = 1;
        }
        entries.push(Entry { tag: tag::TEXT, is_decoded, first: bytes.len() as u16, second: at });
        Ok(())
    }
}

/// Why a pool could not be indexed.
pub(crate) enum PoolError {
    Truncated,
    UnknownTag(u8),
    Size(usize),
    Text,
}

impl From<crate::reader::Truncated> for PoolError {
    fn from(_: crate::reader::Truncated) -> Self {
        PoolError::Truncated
    }
}
