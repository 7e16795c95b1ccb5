//! A field of a loaded class.

use cortado_classfile::{self as classfile, Access, Kind};

use crate::ClassRef;
use crate::classes::method::Owner;

pub struct Field {
    pub(super) owner: Owner,
    pub name: &'static str,
    pub descriptor: &'static str,
    pub access: Access,
    pub kind: Kind,
    /// The size in bytes.
    pub width: u8,
    /// From the start of the object, or for a static field of the mirror.
    pub offset: usize,
    /// The position among the class's fields.
    pub index: u16,
    pub is_stable: bool,
}

impl Field {
    #[inline]
    pub fn class(&self) -> ClassRef {
        self.owner.get()
    }

    #[inline]
    pub fn is_static(&self) -> bool {
        self.access.contains(Access::STATIC)
    }

    /// The field as the class file has it. An injected field has no such entry.
    pub fn declaration(&self) -> Option<&'static classfile::Field> {
        self.class().file.as_ref()?.fields.get(usize::from(self.index))
    }

    /// Whether not even reflection may change it.
    pub fn is_trusted_final(&self) -> bool {
        let class = self.class();
        let is_record = class.file.as_ref().is_some_and(|file| file.record.is_some());
        self.access.contains(Access::FINAL) && (self.is_static() || class.is_hidden || is_record)
    }
}
