//! Just enough of a class file writer, and of a class hierarchy, for the tests.

use cortado_classfile::{Access, ClassFile, FormatError, Hierarchy, ParseOptions, tag};

pub const OPTIONS: ParseOptions = ParseOptions { trusted: false, max_major: 61, preview: false };
pub const OBJECT: &str = "java/lang/Object";

fn words(values: &[u16]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_be_bytes()).collect()
}

/// A method's code. It has room for four operands and four locals.
#[derive(Default)]
pub struct Body<'a> {
    pub bytes: &'a [u8],
    /// The start, end, target and catch type of each.
    pub handlers: &'a [[u16; 4]],
    /// Encoded stack map frames.
    pub frames: &'a [&'a [u8]],
}

pub fn plain(bytes: &[u8]) -> Body<'_> {
    Body { bytes, ..Body::default() }
}

/// A class named `Probe`. Its pool stays small, so indices are bytes.
#[derive(Default)]
pub struct Class {
    pool: Vec<Vec<u8>>,
    fields: Vec<Vec<u8>>,
    methods: Vec<Vec<u8>>,
}

impl Class {
    fn entry(&mut self, tag: u8, body: &[u8]) -> u8 {
        self.pool.push([&[tag], body].concat());
        self.pool.len() as u8
    }

    pub fn text(&mut self, text: &str) -> u8 {
        let bytes = cortado_classfile::text::encode(text);
        self.entry(tag::TEXT, &[&words(&[bytes.len() as u16]), &*bytes].concat())
    }

    pub fn class(&mut self, name: &str) -> u8 {
        let name = self.text(name);
        self.entry(tag::CLASS, &[0, name])
    }

    pub fn member(&mut self, class: &str, name: &str, descriptor: &str) -> u8 {
        let tag = if descriptor.starts_with('(') { tag::METHOD } else { tag::FIELD };
        let (class, name, descriptor) = (self.class(class), self.text(name), self.text(descriptor));
        let name_and_type = self.entry(tag::NAME_AND_TYPE, &[0, name, 0, descriptor]);
        self.entry(tag, &[0, class, 0, name_and_type])
    }

    fn attribute(&mut self, name: &str, body: &[u8]) -> Vec<u8> {
        [&[0, self.text(name)][..], &(body.len() as u32).to_be_bytes(), body].concat()
    }

    fn declaration(&mut self, access: Access, name: &str, descriptor: &str, attributes: &[Vec<u8>]) -> Vec<u8> {
        [words(&[access.bits(), self.text(name).into(), self.text(descriptor).into()]), table(attributes)].concat()
    }

    pub fn field(mut self, access: Access, name: &str, descriptor: &str) -> Self {
        let field = self.declaration(access, name, descriptor, &[]);
        self.fields.push(field);
        self
    }

    pub fn method(mut self, access: Access, name: &str, descriptor: &str, body: Body<'_>) -> Self {
        let handlers: Vec<_> = body.handlers.iter().map(|row| words(row)).collect();
        let stack_map = self.attribute("StackMapTable", &table(body.frames));
        let lines = self.attribute("LineNumberTable", &words(&[1, 0, 7]));
        let header = words(&[4, 4, 0, body.bytes.len() as u16]);
        let code =
            self.attribute("Code", &[&header, body.bytes, &table(&handlers), &table(&[stack_map, lines])].concat());
        let method = self.declaration(access, name, descriptor, &[code]);
        self.methods.push(method);
        self
    }

    /// Adds the static method `f`.
    pub fn function(self, descriptor: &str, body: Body<'_>) -> Self {
        self.method(Access::STATIC, "f", descriptor, body)
    }

    pub fn bytes(mut self) -> Vec<u8> {
        let names = words(&[Access::SUPER.bits(), self.class("Probe").into(), self.class(OBJECT).into(), 0]);
        let header = words(&[0xCAFE, 0xBABE, 0, 61, self.pool.len() as u16 + 1]);
        [header, self.pool.concat(), names, table(&self.fields), table(&self.methods), words(&[0])].concat()
    }

    pub fn parse(self) -> Result<ClassFile, FormatError> {
        ClassFile::parse(self.bytes().into(), OPTIONS)
    }
}

fn table(rows: &[impl AsRef<[u8]>]) -> Vec<u8> {
    words(&[rows.len() as u16]).into_iter().chain(rows.iter().flat_map(|row| row.as_ref().iter().copied())).collect()
}

/// `Derived` extends `Base`, `Task` is an interface, and all else extends `Object`, whose `clone` is protected.
#[derive(Default)]
pub struct Classes {
    pub loaded: Vec<String>,
}

impl Hierarchy for Classes {
    type Error = ();

    fn is_interface(&mut self, name: &str) -> Result<bool, ()> {
        self.loaded.push(name.into());
        if name == "Missing" { Err(()) } else { Ok(name == "Task") }
    }

    fn extends(&mut self, class: &str, ancestor: &str) -> Result<bool, ()> {
        self.loaded.push(class.into());
        Ok((class, ancestor) == ("Derived", "Base"))
    }

    fn foreign_protected(&mut self, class: &str, name: &str, _: &str, _: bool) -> Result<Option<String>, ()> {
        Ok(((class, name) == (OBJECT, "clone")).then(|| OBJECT.into()))
    }
}
