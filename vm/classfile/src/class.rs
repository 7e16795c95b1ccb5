//! A parsed class file. Names are indices into its constant pool, and index 0 means that there is none.

use std::borrow::Cow;

use bytemuck::{Pod, Zeroable};

use crate::ConstantPool;
use crate::reader::Reader;

bitflags::bitflags! {
    /// The access flags of a class, a field or a method. Some bits have a different name for each.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
    #[repr(transparent)]
    pub struct Access: u16 {
        const PUBLIC = 0x0001;
        const PRIVATE = 0x0002;
        const PROTECTED = 0x0004;
        const STATIC = 0x0008;
        const FINAL = 0x0010;
        const SUPER = 0x0020;
        const SYNCHRONIZED = 0x0020;
        const VOLATILE = 0x0040;
        const BRIDGE = 0x0040;
        const TRANSIENT = 0x0080;
        const VARARGS = 0x0080;
        const NATIVE = 0x0100;
        const INTERFACE = 0x0200;
        const ABSTRACT = 0x0400;
        const STRICT = 0x0800;
        const SYNTHETIC = 0x1000;
        const ANNOTATION = 0x2000;
        const ENUM = 0x4000;
        const MODULE = 0x8000;
    }
}

/// Where an attribute's body lies in the file. The default is an absent attribute.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Span {
    pub(crate) start: u32,
    pub(crate) end: u32,
}

impl Span {
    /// Whether the file has the attribute.
    #[inline]
    pub fn is_present(self) -> bool {
        self.start != 0
    }
}

#[derive(Clone, Debug, Default)]
pub struct ClassFile {
    pub major: u16,
    pub minor: u16,
    pub pool: ConstantPool,
    pub access: Access,
    pub this_class: u16,
    pub super_class: u16,
    pub interfaces: Vec<u16>,
    pub fields: Vec<Field>,
    pub methods: Cow<'static, [Method]>,
    pub source_file: u16,
    pub signature: u16,
    pub bootstrap_methods: Vec<BootstrapMethod>,
    pub inner_classes: Vec<InnerClass>,
    /// The enclosing class, and the name and type of the method if there is one.
    pub enclosing_method: Option<(u16, u16)>,
    pub nest_host: u16,
    pub nest_members: Vec<u16>,
    pub permitted_subclasses: Option<Vec<u16>>,
    pub record: Option<Vec<RecordComponent>>,
    pub annotations: Span,
    pub type_annotations: Span,
    /// Everything after the constant pool.
    pub(crate) body: Span,
}

#[derive(Clone, Debug, Default)]
pub struct Field {
    pub access: Access,
    pub name: u16,
    pub descriptor: u16,
    pub signature: u16,
    /// Set for static fields only, as the attribute means nothing on others.
    pub constant_value: u16,
    pub annotations: Span,
    pub type_annotations: Span,
}

/// Most methods never run, so [`ClassFile::code`] and [`ClassFile::details`] read the rest only when it is wanted.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Method {
    pub access: Access,
    pub name: u16,
    pub descriptor: u16,
    pub signature: u16,
    pub code: Span,
    pub annotations: Span,
    /// All of the attributes, with their count.
    pub(crate) attributes: Span,
}

/// The attributes of a method that only reflection needs.
#[derive(Clone, Debug, Default)]
pub struct MethodDetails {
    /// The classes in the `throws` clause.
    pub exceptions: Vec<u16>,
    /// The names and flags in `MethodParameters`. Reflection checks them; the parser does not.
    pub parameters: Option<Vec<(u16, u16)>>,
    pub parameter_annotations: Span,
    pub type_annotations: Span,
    pub annotation_default: Span,
}

#[derive(Clone, Debug, Default)]
pub struct BootstrapMethod {
    pub handle: u16,
    pub arguments: Vec<u16>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct InnerClass {
    pub inner: u16,
    pub outer: u16,
    pub name: u16,
    pub access: Access,
}

#[derive(Clone, Debug, Default)]
pub struct RecordComponent {
    pub name: u16,
    pub descriptor: u16,
    pub signature: u16,
    pub annotations: Span,
    pub type_annotations: Span,
}

impl ClassFile {
    /// The class's name in internal form, such as `java/lang/String`.
    #[inline]
    pub fn name(&self) -> &str {
        self.pool.class_name(self.this_class)
    }

    /// The superclass's name. Only `java/lang/Object` has none.
    pub fn super_name(&self) -> Option<&str> {
        (self.super_class != 0).then(|| self.pool.class_name(self.super_class))
    }

    /// The method that the class itself declares with this name and descriptor.
    pub fn method(&self, name: &str, descriptor: &str) -> Option<&Method> {
        self.methods.iter().find(|m| self.pool.text(m.name) == name && self.pool.text(m.descriptor) == descriptor)
    }

    /// The body of an attribute, or `None` if it is absent.
    #[inline]
    pub fn bytes(&self, span: Span) -> Option<&[u8]> {
        self.pool.file().get(span.start as usize..span.end as usize).filter(|_| span.is_present())
    }

    /// The slots for a method's locals and operands, and its instructions, with no need for its whole [`Self::code`].
    #[inline]
    pub fn frame_and_instructions(&self, method: &Method) -> Option<(usize, &[u8])> {
        let mut reader = Reader::new(self.bytes(method.code)?);
        let (max_stack, max_locals, length) = (reader.u16().ok()?, reader.u16().ok()?, reader.u32().ok()?);
        Some((usize::from(max_stack) + usize::from(max_locals), reader.take(length as usize).ok()?))
    }
}
