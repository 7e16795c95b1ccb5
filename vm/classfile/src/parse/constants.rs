//! Checks that constant pool entries refer to the right kinds of entry and carry legal names (JVMS 4.4).

use super::{FormatError, Parsed, Parser, malformed, require, version};
use crate::{descriptor, handle_kind, tag};

impl Parser<'_> {
    pub(super) fn check_constants(&self) -> Parsed<()> {
        let indices = 1..self.pool.len() as u16;
        indices.clone().try_for_each(|index| self.check_links(index))?;
        indices.clone().try_for_each(|index| self.check_names(index))
    }

    fn check_links(&self, index: u16) -> Parsed<()> {
        let (first, second) = self.pool.operands(index);
        let link = |index, expected| self.index(index, expected, "constant pool").map(drop);
        let tag = self.pool.tag(index);
        let since = match tag {
            tag::METHOD_HANDLE | tag::METHOD_TYPE | tag::INVOKE_DYNAMIC => version::JAVA_7,
            tag::DYNAMIC => version::JAVA_11,
            _ => 0,
        };
        require!(self, self.major >= since, "Class file version does not support constant tag {tag}");
        match tag {
            tag::CLASS | tag::STRING | tag::METHOD_TYPE => link(first, tag::TEXT),
            tag::FIELD..=tag::INTERFACE_METHOD => link(first, tag::CLASS).and(link(second, tag::NAME_AND_TYPE)),
            tag::NAME_AND_TYPE => link(first, tag::TEXT).and(link(second, tag::TEXT)),
            tag::DYNAMIC | tag::INVOKE_DYNAMIC => link(second, tag::NAME_AND_TYPE),
            tag::METHOD_HANDLE => match first as u8 {
                handle_kind::GET_FIELD..=handle_kind::PUT_STATIC => link(second, tag::FIELD),
                handle_kind::INVOKE_STATIC | handle_kind::INVOKE_SPECIAL if self.major >= version::JAVA_8 => {
                    link(second, tag::METHOD).or_else(|_| link(second, tag::INTERFACE_METHOD))
                }
                handle_kind::INVOKE_VIRTUAL..=handle_kind::NEW_INVOKE_SPECIAL => link(second, tag::METHOD),
                handle_kind::INVOKE_INTERFACE => link(second, tag::INTERFACE_METHOD),
                _ => Err(malformed(format_args!("Bad method handle kind at constant pool index {index}"), self.name)),
            },
            tag::MODULE | tag::PACKAGE => Err(malformed(format_args!("Unknown constant tag {tag}"), self.name)),
            _ => Ok(()),
        }
    }

    fn check_names(&self, index: u16) -> Parsed<()> {
        let pool = self.pool;
        let (first, second) = pool.operands(index);
        match pool.tag(index) {
            tag::CLASS => {
                let name = pool.text(first);
                require!(self, descriptor::is_class_name(name), "Illegal class name \"{name}\"");
            }
            tag::NAME_AND_TYPE => match (pool.text(first), pool.text(second)) {
                (name, descriptor) if descriptor.starts_with('(') => self.check_method(name, descriptor)?,
                (name, descriptor) => self.check_field(name, descriptor)?,
            },
            // The name and type is checked as an entry of its own, so only its sort is left to check here.
            tag @ (tag::FIELD..=tag::INTERFACE_METHOD | tag::DYNAMIC | tag::INVOKE_DYNAMIC) => {
                let (name, descriptor) = pool.operands(second);
                let (name, descriptor) = (pool.text(name), pool.text(descriptor));
                let wants_field = matches!(tag, tag::FIELD | tag::DYNAMIC);
                if wants_field == descriptor.starts_with('(') {
                    return Err(self.illegal_signature(if wants_field { "Field" } else { "Method" }, name, descriptor));
                }
                require!(
                    self,
                    tag != tag::METHOD || name != "<clinit>",
                    "Bad method name at constant pool index {index}"
                );
            }
            tag::METHOD_TYPE if !descriptor::is_method_descriptor(pool.text(first)) => {
                return Err(self.illegal_signature("Method", "", pool.text(first)));
            }
            tag::METHOD_HANDLE if (handle_kind::INVOKE_VIRTUAL..).contains(&(first as u8)) => {
                let constructs = first as u8 == handle_kind::NEW_INVOKE_SPECIAL;
                let is_named_right = constructs == (pool.member(second).name == "<init>");
                require!(self, is_named_right, "Bad method name at constant pool index {second}");
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn check_field(&self, name: &str, descriptor: &str) -> Parsed<()> {
        if !descriptor::is_field_name(name) {
            return Err(FormatError::Malformed(format!("Illegal field name \"{name}\" in class {}", self.name)));
        }
        if !descriptor::is_field_descriptor(descriptor) {
            return Err(self.illegal_signature("Field", name, descriptor));
        }
        Ok(())
    }

    pub(super) fn check_method(&self, name: &str, descriptor: &str) -> Parsed<()> {
        if !descriptor::is_method_name(name) {
            return Err(FormatError::Malformed(format!("Illegal method name \"{name}\" in class {}", self.name)));
        }
        let fits_name = match name {
            "<clinit>" if self.major >= version::JAVA_7 => descriptor == "()V",
            "<init>" | "<clinit>" => descriptor.ends_with(")V"),
            _ => true,
        };
        if !fits_name || !descriptor::is_method_descriptor(descriptor) {
            return Err(self.illegal_signature("Method", name, descriptor));
        }
        Ok(())
    }

    #[cold]
    fn illegal_signature(&self, sort: &str, name: &str, descriptor: &str) -> FormatError {
        let class = self.name;
        FormatError::Malformed(format!("{sort} \"{name}\" in class {class} has illegal signature \"{descriptor}\""))
    }
}
