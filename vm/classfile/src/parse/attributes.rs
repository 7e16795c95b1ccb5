//! Which attributes count where (JVMS 4.7), and the attributes of a class.

use super::{Parsed, Parser, duplicate, list, require, version};
use crate::reader::Reader;
use crate::{Access, BootstrapMethod, ClassFile, InnerClass, RecordComponent, tag};

/// What an attribute table belongs to.
#[derive(Clone, Copy)]
pub(super) enum Holder {
    Class,
    StaticField,
    /// An instance field or a record component.
    Variable,
    Method,
    Code,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Attribute {
    BootstrapMethods,
    Code,
    ConstantValue,
    EnclosingMethod,
    Exceptions,
    InnerClasses,
    MethodParameters,
    NestHost,
    NestMembers,
    PermittedSubclasses,
    Record,
    Signature,
    SourceFile,
    // The rest are kept as bytes, or ignored.
    AnnotationDefault,
    Annotations,
    InvisibleAnnotations,
    InvisibleParameterAnnotations,
    InvisibleTypeAnnotations,
    ParameterAnnotations,
    SourceDebugExtension,
    StackMapTable,
    TypeAnnotations,
    // The rest may occur more than once.
    LineNumberTable,
    LocalVariableTable,
    LocalVariableTypeTable,
    Marker,
}

impl Attribute {
    /// The attribute of this name, if it means something in this place and version.
    #[inline]
    fn recognise(name: &str, holder: Holder, major: u16) -> Option<Attribute> {
        use Attribute::*;
        use version::*;
        let (attribute, since) = match (holder, name) {
            (Holder::Code, "LineNumberTable") => (LineNumberTable, JAVA_1),
            (Holder::Code, "LocalVariableTable") => (LocalVariableTable, JAVA_1),
            (Holder::Code, "LocalVariableTypeTable") => (LocalVariableTypeTable, JAVA_5),
            (Holder::Code, "StackMapTable") => (StackMapTable, JAVA_6),
            (Holder::Code, _) => return None,
            (Holder::Method, "Code") => (Code, JAVA_1),
            (Holder::Method, "Exceptions") => (Exceptions, JAVA_1),
            (Holder::Method, "MethodParameters") => (MethodParameters, JAVA_1),
            (Holder::Method, "AnnotationDefault") => (AnnotationDefault, JAVA_5),
            (Holder::Method, "RuntimeVisibleParameterAnnotations") => (ParameterAnnotations, JAVA_5),
            (Holder::Method, "RuntimeInvisibleParameterAnnotations") => (InvisibleParameterAnnotations, JAVA_5),
            (Holder::StaticField, "ConstantValue") => (ConstantValue, JAVA_1),
            (Holder::Class, "SourceFile") => (SourceFile, JAVA_1),
            (Holder::Class, "SourceDebugExtension") => (SourceDebugExtension, JAVA_1),
            (Holder::Class, "InnerClasses") => (InnerClasses, JAVA_1),
            (Holder::Class, "EnclosingMethod") => (EnclosingMethod, JAVA_5),
            (Holder::Class, "BootstrapMethods") => (BootstrapMethods, JAVA_7),
            (Holder::Class, "NestHost") => (NestHost, JAVA_11),
            (Holder::Class, "NestMembers") => (NestMembers, JAVA_11),
            (Holder::Class, "Record") => (Record, JAVA_16),
            (Holder::Class, "PermittedSubclasses") => (PermittedSubclasses, JAVA_17),
            (_, "Synthetic" | "Deprecated") => (Marker, JAVA_1),
            (_, "Signature") => (Signature, JAVA_5),
            (_, "RuntimeVisibleAnnotations") => (Annotations, JAVA_5),
            (_, "RuntimeInvisibleAnnotations") => (InvisibleAnnotations, JAVA_5),
            (_, "RuntimeVisibleTypeAnnotations") => (TypeAnnotations, JAVA_5),
            (_, "RuntimeInvisibleTypeAnnotations") => (InvisibleTypeAnnotations, JAVA_5),
            _ => return None,
        };
        (major >= since).then_some(attribute)
    }

    fn may_repeat(self) -> bool {
        self as u8 >= Attribute::LineNumberTable as u8
    }

    fn is_opaque(self) -> bool {
        self as u8 >= Attribute::AnnotationDefault as u8 && !self.may_repeat()
    }
}

impl<'a> Parser<'a> {
    /// Reads an attribute table. `read` gets each recognised attribute, and must consume it unless it is opaque.
    #[inline]
    pub(super) fn attributes(
        &self,
        reader: &mut Reader<'a>,
        holder: Holder,
        mut read: impl FnMut(Attribute, &mut Reader<'a>) -> Parsed<()>,
    ) -> Parsed<()> {
        let mut seen = 0u32;
        for _ in 0..reader.u16()? {
            let (name, mut body) = reader.attribute()?;
            let name = self.pool.text(self.index(name, tag::TEXT, "attribute name")?);
            let Some(attribute) = Attribute::recognise(name, holder, self.major) else { continue };
            let bit = 1 << attribute as u8;
            require!(self, seen & bit == 0 || attribute.may_repeat(), "Multiple '{name}' attributes");
            seen |= bit;
            let length = body.remaining();
            read(attribute, &mut body)?;
            let is_consumed = body.remaining() == 0 || attribute.is_opaque();
            let is_excused = attribute == Attribute::InnerClasses && self.major < version::JAVA_5;
            require!(self, is_consumed || is_excused, "Wrong {name} attribute length {length}");
        }
        Ok(())
    }

    pub(super) fn signature(&self, body: &mut Reader<'a>) -> Parsed<u16> {
        self.index(body.u16()?, tag::TEXT, "Signature attribute")
    }

    pub(super) fn classes(&self, body: &mut Reader<'a>, role: &str) -> Parsed<Vec<u16>> {
        list(body, |body| self.index(body.u16()?, tag::CLASS, role))
    }

    pub(super) fn class_attributes(&self, reader: &mut Reader<'a>, class: &mut ClassFile) -> Parsed<()> {
        let mut has_nest_members = false;
        self.attributes(reader, Holder::Class, |attribute, body| {
            match attribute {
                Attribute::SourceFile => class.source_file = self.index(body.u16()?, tag::TEXT, "SourceFile")?,
                Attribute::Signature => class.signature = self.signature(body)?,
                Attribute::Annotations => class.annotations = body.span(),
                Attribute::TypeAnnotations => class.type_annotations = body.span(),
                Attribute::InnerClasses => class.inner_classes = self.inner_classes(body)?,
                Attribute::EnclosingMethod => {
                    let outer = self.index(body.u16()?, tag::CLASS, "enclosing class")?;
                    let method = self.optional_index(body.u16()?, tag::NAME_AND_TYPE, "enclosing method")?;
                    class.enclosing_method = Some((outer, method));
                }
                Attribute::BootstrapMethods => class.bootstrap_methods = list(body, |body| self.bootstrap(body))?,
                Attribute::NestHost => class.nest_host = self.index(body.u16()?, tag::CLASS, "nest host")?,
                Attribute::NestMembers => {
                    class.nest_members = self.classes(body, "nest member")?;
                    has_nest_members = true;
                }
                Attribute::PermittedSubclasses => {
                    require!(
                        self,
                        !class.access.contains(Access::FINAL),
                        "PermittedSubclasses attribute in final class"
                    );
                    class.permitted_subclasses = Some(self.classes(body, "permitted subclass")?);
                }
                Attribute::Record => class.record = Some(list(body, |body| self.record_component(body))?),
                _ => {}
            }
            Ok(())
        })?;
        require!(self, class.nest_host == 0 || !has_nest_members, "Conflicting NestHost and NestMembers attributes");
        let has_bootstrap = |index| {
            !matches!(self.pool.tag(index), tag::DYNAMIC | tag::INVOKE_DYNAMIC)
                || usize::from(self.pool.operands(index).0) < class.bootstrap_methods.len()
        };
        require!(self, (1..self.pool.len() as u16).all(has_bootstrap), "Missing entry in BootstrapMethods attribute");
        Ok(())
    }

    fn inner_classes(&self, body: &mut Reader<'a>) -> Parsed<Vec<InnerClass>> {
        let rows = list(body, |row| {
            let inner = self.index(row.u16()?, tag::CLASS, "inner class")?;
            let outer = self.optional_index(row.u16()?, tag::CLASS, "outer class")?;
            let name = self.optional_index(row.u16()?, tag::TEXT, "inner class name")?;
            require!(self, inner != outer, "Class is both outer and inner class");
            require!(self, !self.pool.class_name(outer).starts_with('['), "Outer class is an array class");
            Ok(InnerClass { inner, outer, name, access: self.inner_class_access(row.u16()?)? })
        })?;
        let keys = rows.iter().map(|row| (row.inner, row.outer, row.name, row.access.bits()));
        require!(self, self.major < version::JAVA_5 || duplicate(keys).is_none(), "Duplicate entry in InnerClasses");
        Ok(rows)
    }

    fn bootstrap(&self, body: &mut Reader<'a>) -> Parsed<BootstrapMethod> {
        let handle = self.index(body.u16()?, tag::METHOD_HANDLE, "bootstrap method")?;
        let arguments = list(body, |body| {
            let index = body.u16()?;
            let is_loadable =
                matches!(self.pool.tag(index), tag::INTEGER..=tag::STRING | tag::METHOD_HANDLE..=tag::DYNAMIC);
            require!(self, is_loadable, "Invalid bootstrap argument index {index}");
            Ok(index)
        })?;
        Ok(BootstrapMethod { handle, arguments })
    }

    fn record_component(&self, reader: &mut Reader<'a>) -> Parsed<RecordComponent> {
        let (name, descriptor) = self.field_name_and_type(reader)?;
        let mut component = RecordComponent { name, descriptor, ..RecordComponent::default() };
        self.attributes(reader, Holder::Variable, |attribute, body| {
            match attribute {
                Attribute::Signature => component.signature = self.signature(body)?,
                Attribute::Annotations => component.annotations = body.span(),
                Attribute::TypeAnnotations => component.type_annotations = body.span(),
                _ => {}
            }
            Ok(())
        })?;
        Ok(component)
    }
}
