//! A big-endian cursor over part of a class file.

use crate::Span;

/// The data ended in the middle of an item.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Truncated;

#[derive(Clone)]
pub(crate) struct Reader<'a> {
    rest: &'a [u8],
    /// The offset in the file at which `rest` ends.
    end: usize,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Reader { rest: bytes, end: bytes.len() }
    }

    /// A cursor over one attribute of `file`.
    pub fn within(file: &'a [u8], span: Span) -> Self {
        let end = span.end as usize;
        Reader { rest: file.get(span.start as usize..end).unwrap_or_default(), end }
    }

    pub fn position(&self) -> usize {
        self.end - self.rest.len()
    }

    pub fn remaining(&self) -> usize {
        self.rest.len()
    }

    /// Where the unread bytes lie in the file.
    pub fn span(&self) -> Span {
        Span { start: self.position() as u32, end: self.end as u32 }
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Truncated> {
        let (head, rest) = self.rest.split_first_chunk().ok_or(Truncated)?;
        self.rest = rest;
        Ok(*head)
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8, Truncated> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16, Truncated> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32, Truncated> {
        self.array().map(u32::from_be_bytes)
    }

    #[inline]
    pub fn take(&mut self, length: usize) -> Result<&'a [u8], Truncated> {
        self.rest.split_off(..length).ok_or(Truncated)
    }

    /// Reads one attribute: the index of its name, and a cursor over its body.
    #[inline]
    pub fn attribute(&mut self) -> Result<(u16, Reader<'a>), Truncated> {
        let (name, length) = (self.u16()?, self.u32()?);
        let rest = self.take(length as usize)?;
        Ok((name, Reader { rest, end: self.position() }))
    }
}
