//! Verification types and their subtyping (JVMS 4.10.1.2).

use std::fmt;

use super::{Checked, Context, Hierarchy, VerifyError};
use crate::{Kind, descriptor};

pub(super) const OBJECT: Reference<'static> = Reference::class("java/lang/Object");

/// A class or an array type, taken apart so that an array of any type can be named without allocating.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Reference<'a> {
    pub dimensions: u8,
    /// The kind of the innermost element.
    element: Kind,
    /// The class, or the innermost element's. Empty for arrays of primitives.
    name: &'a str,
}

impl<'a> Reference<'a> {
    const fn class(name: &'a str) -> Self {
        Reference { dimensions: 0, element: Kind::Reference, name }
    }

    /// The type of a class entry's name.
    pub fn named(name: &'a str) -> Self {
        if name.starts_with('[') { Self::of(name) } else { Self::class(name) }
    }

    fn of(field: &'a str) -> Self {
        let dimensions = descriptor::dimensions(field);
        let element = Kind::of(&field[dimensions..]);
        let name = if element == Kind::Reference { descriptor::class_name(&field[dimensions..]) } else { "" };
        Reference { dimensions: dimensions as u8, element, name }
    }

    pub fn primitive_array(element: Kind) -> Self {
        Reference { dimensions: 1, element, name: "" }
    }

    /// An array of this type, unless that has too many dimensions.
    pub fn array(self) -> Option<Self> {
        Some(Reference { dimensions: self.dimensions.checked_add(1)?, ..self })
    }

    /// The kind of an array's components; `Void` for a class.
    pub fn component_kind(self) -> Kind {
        match self.dimensions {
            0 => Kind::Void,
            1 => self.element,
            _ => Kind::Reference,
        }
    }

    /// The component of an array of references.
    pub fn component(self) -> Self {
        Reference { dimensions: self.dimensions - 1, ..self }
    }
}

/// What one local or stack slot holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type<'a> {
    Top,
    /// An `int`, a `float`, or the first slot of a `long` or a `double`.
    Number(Kind),
    /// The second slot of a `long` or a `double`.
    Upper,
    Null,
    UninitializedThis,
    /// An object that the `new` at this bci made.
    Uninitialized(u16),
    Object(Reference<'a>),
}

impl<'a> Type<'a> {
    pub const INT: Self = Type::Number(Kind::Int);

    pub const fn class(name: &'a str) -> Self {
        Type::Object(Reference::class(name))
    }

    pub fn named(name: &'a str) -> Self {
        Type::Object(Reference::named(name))
    }

    pub fn number(kind: Kind) -> Self {
        Type::Number(kind.on_stack())
    }

    /// The type of a field descriptor.
    pub fn of(field: &'a str) -> Self {
        match Kind::of(field) {
            Kind::Reference => Type::Object(Reference::of(field)),
            primitive => Type::number(primitive),
        }
    }

    pub fn is_wide(self) -> bool {
        matches!(self, Type::Number(Kind::Long | Kind::Double))
    }

    pub fn is_reference(self) -> bool {
        !matches!(self, Type::Top | Type::Number(_) | Type::Upper)
    }

    /// The slots that a value of this type fills.
    pub fn slots(self) -> impl Iterator<Item = Self> {
        std::iter::once(self).chain(self.is_wide().then_some(Type::Upper))
    }
}

impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Type::Top => f.write_str("top"),
            Type::Number(Kind::Int) => f.write_str("integer"),
            Type::Number(kind) => f.write_str(kind.name()),
            Type::Upper => f.write_str("half of a long or double"),
            Type::Null => f.write_str("null"),
            Type::UninitializedThis => f.write_str("uninitializedThis"),
            Type::Uninitialized(bci) => write!(f, "uninitialized {bci}"),
            Type::Object(Reference { dimensions: 0, name, .. }) => write!(f, "'{name}'"),
            Type::Object(Reference { dimensions, element, name }) => {
                let end = if name.is_empty() { "" } else { ";" };
                write!(f, "'{}{}{name}{end}'", "[".repeat(dimensions.into()), element.letter())
            }
        }
    }
}

impl<'a, H: Hierarchy> Context<'a, H> {
    #[inline]
    pub(super) fn is_assignable(&mut self, from: Type<'a>, to: Type<'a>) -> Checked<bool, H> {
        match (from, to) {
            (_, Type::Top) | (Type::Null, Type::Object(_)) => Ok(true),
            (Type::Object(from), Type::Object(to)) => self.is_subtype(from, to).map_err(VerifyError::Lookup),
            _ => Ok(from == to),
        }
    }

    /// Any class counts as implementing any interface: `invokeinterface` checks at run time.
    fn is_subtype(&mut self, mut from: Reference<'a>, mut to: Reference<'a>) -> Result<bool, H::Error> {
        while from.component_kind() == Kind::Reference && to.component_kind() == Kind::Reference {
            (from, to) = (from.component(), to.component());
        }
        if from == to || to == OBJECT {
            return Ok(true);
        }
        if to.dimensions != 0 {
            return Ok(false);
        }
        let is_interface = self.hierarchy.is_interface(to.name)?;
        if from.dimensions != 0 {
            return Ok(matches!(to.name, "java/lang/Cloneable" | "java/io/Serializable"));
        }
        Ok(is_interface || self.hierarchy.extends(from.name, to.name)?)
    }
}
