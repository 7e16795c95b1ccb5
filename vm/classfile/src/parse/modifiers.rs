//! Which access flags may go together (JVMS 4.1, 4.5 and 4.6). Flags without a meaning are dropped.

use super::{FormatError, Parsed, Parser, malformed, version};
use crate::Access;

const VISIBILITY: Access = Access::PUBLIC.union(Access::PRIVATE).union(Access::PROTECTED);
const CLASS_FLAGS: u16 = 0x7631;
const FIELD_FLAGS: u16 = 0x50DF;
const METHOD_FLAGS: u16 = 0x1DFF;

fn has_one_visibility(access: Access) -> bool {
    (access & VISIBILITY).bits().count_ones() <= 1
}

impl Parser<'_> {
    pub(super) fn class_access(&self, bits: u16) -> Parsed<Access> {
        self.checked_class_access(bits, CLASS_FLAGS)
    }

    pub(super) fn inner_class_access(&self, bits: u16) -> Parsed<Access> {
        self.checked_class_access(bits, CLASS_FLAGS | (VISIBILITY | Access::STATIC).bits())
    }

    /// `flags` if the class is of `major` or later, and otherwise none.
    fn since(&self, major: u16, flags: Access) -> Access {
        if self.major >= major { flags } else { Access::empty() }
    }

    fn checked_class_access(&self, bits: u16, known: u16) -> Parsed<Access> {
        if bits & self.since(version::JAVA_9, Access::MODULE).bits() != 0 {
            let message = format!("{} is not a class because access_flag ACC_MODULE is set", self.name);
            return Err(FormatError::IsModule(message));
        }
        let mut access = Access::from_bits_retain(bits & known);
        let is_interface = access.contains(Access::INTERFACE);
        if is_interface && self.major < version::JAVA_6 {
            access |= Access::ABSTRACT;
        }
        let is_legal = !access.contains(Access::ABSTRACT | Access::FINAL)
            && if is_interface {
                access.contains(Access::ABSTRACT)
                    && !access.intersects(self.since(version::JAVA_5, Access::SUPER | Access::ENUM))
            } else {
                !access.intersects(self.since(version::JAVA_5, Access::ANNOTATION))
            };
        self.accept(access, is_legal, format_args!("Illegal class modifiers in class {}:", self.name))
    }

    pub(super) fn field_access(&self, bits: u16) -> Parsed<Access> {
        let access = Access::from_bits_retain(bits & FIELD_FLAGS);
        let is_legal = has_one_visibility(access)
            && !access.contains(Access::FINAL | Access::VOLATILE)
            && (!self.is_interface
                || access.contains(Access::PUBLIC | Access::STATIC | Access::FINAL)
                    && !access.intersects(Access::TRANSIENT | self.since(version::JAVA_5, Access::ENUM)));
        self.accept(access, is_legal, format_args!("Illegal field modifiers in class {}:", self.name))
    }

    pub(super) fn method_access(&self, bits: u16, name: &str) -> Parsed<Access> {
        let access = Access::from_bits_retain(bits & METHOD_FLAGS);
        let strictfp = Access::STRICT - self.since(version::JAVA_17, Access::STRICT);
        if name == "<clinit>" {
            if self.major < version::JAVA_7 {
                return Ok(Access::STATIC);
            }
            if !access.contains(Access::STATIC) {
                return Err(malformed("Method <clinit> is not static", self.name));
            }
            return Ok(access & (Access::STATIC | strictfp));
        }
        let never_abstract = Access::FINAL | Access::NATIVE | Access::PRIVATE | Access::STATIC;
        let never_abstract = never_abstract | self.since(version::JAVA_5, Access::SYNCHRONIZED | strictfp);
        let is_abstract = access.contains(Access::ABSTRACT);
        let is_legal = if self.is_interface && self.major < version::JAVA_5 {
            access.contains(Access::PUBLIC | Access::ABSTRACT) && !access.intersects(never_abstract - Access::PRIVATE)
        } else if !has_one_visibility(access) || is_abstract && access.intersects(never_abstract) {
            false
        } else if self.is_interface {
            access.intersects(Access::PUBLIC | Access::PRIVATE)
                && !access.intersects(Access::NATIVE | Access::FINAL | Access::SYNCHRONIZED)
                && (is_abstract || self.major >= version::JAVA_8)
        } else {
            let unfit = Access::STATIC | Access::FINAL | Access::SYNCHRONIZED | Access::NATIVE | Access::ABSTRACT;
            name != "<init>" || !access.intersects(unfit | self.since(version::JAVA_5, Access::BRIDGE))
        };
        self.accept(access, is_legal, format_args!("Method {name} in class {} has illegal modifiers:", self.name))
    }

    #[inline]
    fn accept(&self, access: Access, is_legal: bool, complaint: std::fmt::Arguments<'_>) -> Parsed<Access> {
        if self.strict && !is_legal {
            return Err(FormatError::Malformed(format!("{complaint} 0x{:X}", access.bits())));
        }
        Ok(access)
    }
}
