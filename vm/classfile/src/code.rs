//! A method's `Code` attribute.

use crate::reader::{Reader, Truncated};
use crate::{ClassFile, Span};

/// One row of the exception table: `target` handles `start..end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Handler {
    pub start: u16,
    pub end: u16,
    pub target: u16,
    /// A class entry, or 0 to catch everything.
    pub catch_type: u16,
}

impl Handler {
    #[inline]
    pub fn covers(&self, bci: u32) -> bool {
        (u32::from(self.start)..u32::from(self.end)).contains(&bci)
    }
}

/// One row of a `LocalVariableTable`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalVariable {
    pub start: u16,
    pub length: u16,
    pub name: u16,
    pub descriptor: u16,
    pub slot: u16,
}

impl LocalVariable {
    pub(crate) fn read(reader: &mut Reader<'_>) -> Result<Self, Truncated> {
        let (start, length) = (reader.u16()?, reader.u16()?);
        Ok(LocalVariable { start, length, name: reader.u16()?, descriptor: reader.u16()?, slot: reader.u16()? })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Code {
    pub max_stack: u16,
    pub max_locals: u16,
    pub bytes: Box<[u8]>,
    pub handlers: Vec<Handler>,
    /// Pairs of a first bci and a line, in the order of the file.
    pub lines: Vec<(u16, u16)>,
    /// The nested attributes, with their count. They are read again on demand.
    pub(crate) attributes: Span,
}

impl Code {
    /// Code without debugging information or stack maps.
    pub fn new(max_stack: u16, max_locals: u16, bytes: impl Into<Box<[u8]>>, handlers: Vec<Handler>) -> Code {
        Code { max_stack, max_locals, bytes: bytes.into(), handlers, ..Code::default() }
    }

    /// The source line of `bci`: the first row that starts there, or else the last of the nearest rows before it.
    pub fn line_at(&self, bci: u32) -> Option<u16> {
        let exact = self.lines.iter().find(|row| u32::from(row.0) == bci);
        let nearest = || self.lines.iter().filter(|row| u32::from(row.0) < bci).max_by_key(|row| row.0);
        exact.or_else(nearest).map(|row| row.1)
    }

    /// The rows of every `LocalVariableTable`. `class` is the file that this code came from.
    pub fn local_variables<'a>(&self, class: &'a ClassFile) -> impl Iterator<Item = LocalVariable> + 'a {
        self.attributes_named(class, "LocalVariableTable").flat_map(|mut table| {
            let count = table.u16().unwrap_or(0);
            (0..count).map_while(move |_| LocalVariable::read(&mut table).ok())
        })
    }

    /// The body of a nested attribute. `class` is the file that this code came from.
    pub fn attribute<'a>(&self, class: &'a ClassFile, name: &'a str) -> Option<&'a [u8]> {
        self.attributes_named(class, name).next().and_then(|mut body| body.take(body.remaining()).ok())
    }

    pub(crate) fn attributes_named<'a>(
        &self,
        class: &'a ClassFile,
        name: &'a str,
    ) -> impl Iterator<Item = Reader<'a>> + use<'a> {
        let mut reader = Reader::new(class.bytes(self.attributes).unwrap_or(&[]));
        let count = reader.u16().unwrap_or(0);
        (0..count)
            .map_while(move |_| reader.attribute().ok())
            .filter_map(move |(index, body)| (class.pool.text(index) == name).then_some(body))
    }
}
