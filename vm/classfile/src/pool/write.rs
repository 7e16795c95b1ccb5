//! Adding to a constant pool, and writing it out. Each addition gives `None` if the pool is full.

use super::{ConstantPool, Entry, tag};
use crate::text;

impl ConstantPool {
    /// The index of a text entry, which is added unless it is there.
    pub fn add_text(&mut self, text: &str) -> Option<u16> {
        self.add_raw_text(&text::encode(text))
    }

    pub fn add_class(&mut self, name: &str) -> Option<u16> {
        let first = self.add_text(name)?;
        self.add(Entry { tag: tag::CLASS, first, ..Entry::default() })
    }

    pub fn add_field(&mut self, class: &str, name: &str, descriptor: &str) -> Option<u16> {
        let (first, second) = (self.add_text(name)?, self.add_text(descriptor)?.into());
        let second = self.add(Entry { tag: tag::NAME_AND_TYPE, first, second, ..Entry::default() })?.into();
        let first = self.add_class(class)?;
        self.add(Entry { tag: tag::FIELD, first, second, ..Entry::default() })
    }

    /// Copies an entry of another pool, with those that it refers to.
    /// Gives `None` for an entry that means nothing outside its own class, such as a call site.
    pub fn import(&mut self, other: &ConstantPool, index: u16) -> Option<u16> {
        let mut entry = other.entry(index);
        match entry.tag {
            tag::TEXT => return self.add_raw_text(other.raw_text(index)),
            tag::INTEGER | tag::FLOAT => {}
            tag::LONG | tag::DOUBLE => {
                entry.second = self.file.len() as u32;
                self.file.to_mut().extend(other.wide_bytes(other.entry(index)));
            }
            tag::CLASS | tag::STRING => entry.first = self.import(other, entry.first)?,
            tag::FIELD..=tag::NAME_AND_TYPE => {
                entry.first = self.import(other, entry.first)?;
                entry.second = self.import(other, entry.second as u16)?.into();
            }
            _ => return None,
        }
        self.add(entry)
    }

    fn add_raw_text(&mut self, bytes: &[u8]) -> Option<u16> {
        let mut indices = 1..self.len() as u16;
        indices.find(|&index| self.tag(index) == tag::TEXT && self.raw_text(index) == bytes).or_else(|| {
            let index = self.next_index().filter(|_| bytes.len() <= u16::MAX.into())?;
            Self::push_text(self.entries.to_mut(), &mut self.decoded, bytes, self.file.len() as u32, 0).ok()?;
            self.file.to_mut().extend(bytes);
            Some(index)
        })
    }

    fn add(&mut self, entry: Entry) -> Option<u16> {
        let is_wide = matches!(entry.tag, tag::LONG | tag::DOUBLE);
        let is_equal = |&other: &Entry| match is_wide {
            true => other.tag == entry.tag && self.wide_bytes(other) == self.wide_bytes(entry),
            false => other == entry,
        };
        self.entries.iter().position(is_equal).map(|index| index as u16).or_else(|| {
            let index = self.next_index()?;
            self.entries.to_mut().extend(std::iter::once(entry).chain(is_wide.then(Entry::default)));
            Some(index)
        })
    }

    /// Leaves room for an entry of two slots.
    fn next_index(&self) -> Option<u16> {
        u16::try_from(self.len()).ok().filter(|&index| index < u16::MAX - 1)
    }

    fn wide_bytes(&self, entry: Entry) -> &[u8] {
        &self.file[entry.second as usize..][..8]
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        out.extend((self.len() as u16).to_be_bytes());
        for (index, &entry) in self.entries.iter().enumerate().filter(|(_, entry)| entry.tag != tag::UNUSABLE) {
            let (first, second) = (entry.first.to_be_bytes(), entry.second.to_be_bytes());
            let parts: [&[u8]; 2] = match entry.tag {
                tag::TEXT => [&first, self.raw_text(index as u16)],
                tag::INTEGER | tag::FLOAT => [&[], &second],
                tag::LONG | tag::DOUBLE => [&[], self.wide_bytes(entry)],
                tag::METHOD_HANDLE => [&first[1..], &second[2..]],
                tag::FIELD..=tag::NAME_AND_TYPE | tag::DYNAMIC | tag::INVOKE_DYNAMIC => [&first, &second[2..]],
                _ => [&first, &[]],
            };
            out.push(entry.tag);
            out.extend(parts.into_iter().flatten());
        }
    }
}
