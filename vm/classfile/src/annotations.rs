//! The attributes that hold annotations (JVMS 4.7.16 to 4.7.22). Their format is never checked, as in HotSpot.

use crate::reader::{Reader, Truncated};
use crate::{ClassFile, Span};

#[derive(Clone, Copy)]
pub enum AnnotationAttribute {
    Plain,
    Parameters,
    Types,
    Default,
}

impl ClassFile {
    /// The descriptors of the annotations in `RuntimeVisibleAnnotations`, up to the first malformed one.
    pub fn annotation_types(&self, span: Span) -> impl Iterator<Item = &str> {
        let mut walk = Walk { reader: Reader::new(self.bytes(span).unwrap_or(&[])), visit: |_, _| {} };
        let count = walk.reader.u16().unwrap_or(0);
        (0..count).map_while(move |_| Some(self.pool.text(walk.annotation().ok()?)))
    }
}

impl AnnotationAttribute {
    /// A copy of such an attribute's body with each index of the pool renumbered, as far as it is well formed.
    pub fn renumbered(self, body: &[u8], mut renumber: impl FnMut(u16) -> u16) -> Vec<u8> {
        let mut copy = body.to_vec();
        let visit = |at: usize, index| copy[at..at + 2].copy_from_slice(&renumber(index).to_be_bytes());
        _ = Walk { reader: Reader::new(body), visit }.attribute(self);
        copy
    }
}

/// `visit` is given the position and the value of each index.
struct Walk<'a, F> {
    reader: Reader<'a>,
    visit: F,
}

impl<F: FnMut(usize, u16)> Walk<'_, F> {
    fn attribute(&mut self, attribute: AnnotationAttribute) -> Result<(), Truncated> {
        use AnnotationAttribute::*;
        match attribute {
            Plain => (0..self.reader.u16()?).try_for_each(|_| self.annotation().map(drop)),
            Parameters => (0..self.reader.u8()?).try_for_each(|_| self.attribute(Plain)),
            Types => (0..self.reader.u16()?).try_for_each(|_| self.target().and_then(|()| self.annotation().map(drop))),
            Default => self.values(1, false),
        }
    }

    fn index(&mut self) -> Result<u16, Truncated> {
        let at = self.reader.position();
        self.reader.u16().inspect(|&index| (self.visit)(at, index))
    }

    /// Passes what says which type an annotation is on.
    fn target(&mut self) -> Result<(), Truncated> {
        let length = match self.reader.u8()? {
            0x13..=0x15 => 0,
            0x00 | 0x01 | 0x16 => 1,
            0x40 | 0x41 => 6 * usize::from(self.reader.u16()?),
            0x47..=0x4b => 3,
            _ => 2,
        };
        self.reader.take(length)?;
        let steps = self.reader.u8()?;
        self.reader.take(2 * usize::from(steps)).map(drop)
    }

    /// Gives the index of its type.
    fn annotation(&mut self) -> Result<u16, Truncated> {
        let (index, count) = (self.index()?, self.reader.u16()?);
        self.values(count, true).map(|()| index)
    }

    /// Values nest without limit, hence the explicit stack.
    fn values(&mut self, mut left: u16, mut named: bool) -> Result<(), Truncated> {
        let mut outer = Vec::new();
        loop {
            while left == 0 {
                let Some(enclosing) = outer.pop() else { return Ok(()) };
                (left, named) = enclosing;
            }
            left -= 1;
            if named {
                self.index()?;
            }
            match self.reader.u8()? {
                b'e' => _ = (self.index()?, self.index()?),
                nested @ (b'@' | b'[') => {
                    outer.push((left, named));
                    named = nested == b'@';
                    if named {
                        self.index()?;
                    }
                    left = self.reader.u16()?;
                }
                _ => _ = self.index()?,
            }
        }
    }
}
