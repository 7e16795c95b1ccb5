//! Writes a class file again, with new code for some of its methods.

use crate::reader::Reader;
use crate::{ClassFile, Code};

/// New code for a method. Nested attributes that the code brought from the file are kept, unless they are given here.
pub struct Replacement<'a> {
    /// The method's position in the class.
    pub method: usize,
    pub code: &'a Code,
    /// The names and bodies of nested attributes, such as `StackMapTable`.
    pub attributes: Vec<(&'a str, Vec<u8>)>,
}

fn words(values: impl IntoIterator<Item = u16>) -> Vec<u8> {
    values.into_iter().flat_map(u16::to_be_bytes).collect()
}

fn put_attribute(out: &mut Vec<u8>, name: u16, body: &[u8]) {
    out.extend(name.to_be_bytes().iter().chain(&(body.len() as u32).to_be_bytes()).chain(body));
}

impl ClassFile {
    /// The class with its present constant pool and the given code. All else is copied as it was read.
    /// Gives `None` if the pool has no room for the attributes' names.
    pub fn write(&mut self, replacements: &[Replacement<'_>]) -> Option<Vec<u8>> {
        let mut codes = vec![None; self.methods.len()];
        for replacement in replacements {
            codes[replacement.method] = Some(self.code_attribute(replacement)?);
        }
        let mut out = self.pool.file()[..8].to_vec();
        self.pool.write(&mut out);

        let body = self.bytes(self.body)?;
        let (mut reader, mut copied) = (Reader::new(body), 0);
        reader.take(8 + 2 * self.interfaces.len()).ok()?;
        for codes in [&[][..], &codes] {
            for member in 0..reader.u16().ok()?.into() {
                reader.take(6).ok()?;
                for _ in 0..reader.u16().ok()? {
                    let (start, (name, _)) = (reader.position(), reader.attribute().ok()?);
                    if let Some(Some(code)) = codes.get::<usize>(member).filter(|_| self.pool.text(name) == "Code") {
                        out.extend(&body[copied..start]);
                        put_attribute(&mut out, name, code);
                        copied = reader.position();
                    }
                }
            }
        }
        out.extend(&body[copied..]);
        Some(out)
    }

    fn code_attribute(&mut self, Replacement { code, attributes, .. }: &Replacement<'_>) -> Option<Vec<u8>> {
        let lines = code.lines.iter().flat_map(|&(bci, line)| [bci, line]);
        let lines = ("LineNumberTable", words(std::iter::once(code.lines.len() as u16).chain(lines)));
        let mut nested = Vec::new();
        for (name, body) in attributes.iter().chain([&lines]) {
            nested.push((self.pool.add_text(name)?, &body[..]));
        }
        let (given, mut old) = (nested.len(), Reader::new(self.bytes(code.attributes).unwrap_or(&[0, 0])));
        for _ in 0..old.u16().ok()? {
            let (name, mut body) = old.attribute().ok()?;
            if nested[..given].iter().all(|new| self.pool.text(new.0) != self.pool.text(name)) {
                nested.push((name, body.take(body.remaining()).ok()?));
            }
        }
        let mut out = words([code.max_stack, code.max_locals, 0, code.bytes.len() as u16]);
        out.extend(&code.bytes);
        out.extend(words([code.handlers.len() as u16]));
        out.extend(words(code.handlers.iter().flat_map(|row| [row.start, row.end, row.target, row.catch_type])));
        out.extend(words([nested.len() as u16]));
        nested.into_iter().for_each(|(name, body)| put_attribute(&mut out, name, body));
        Some(out)
    }
}
