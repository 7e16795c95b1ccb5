//! What is known about a value wherever it exists.

use cortado_api::{ClassId, VmView};
use cortado_classfile::Kind;

use super::words::spelled_enum;
use super::{Cell, Constant};

spelled_enum! {
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
    pub enum Type { Void, Int, Long, Float, Double, Reference, }
}

impl Type {
    pub fn of(kind: Kind) -> Self {
        match kind {
            Kind::Void => Self::Void,
            Kind::Long => Self::Long,
            Kind::Float => Self::Float,
            Kind::Double => Self::Double,
            Kind::Reference => Self::Reference,
            _ => Self::Int,
        }
    }

    #[inline]
    pub fn is_integer(self) -> bool {
        matches!(self, Self::Int | Self::Long)
    }

    pub fn is_wide(self) -> bool {
        matches!(self, Self::Long | Self::Double)
    }

    /// The bits in a value of a primitive type.
    pub fn width(self) -> u32 {
        if self.is_wide() { 64 } else { 32 }
    }
}

spelled_enum! {
    #[derive(Clone, Copy, PartialEq, Eq, Debug)]
    pub enum Stamp {
        Void,
        /// Both ends are included.
        Int { low: i32, high: i32 },
        Long { low: i64, high: i64 },
        Float,
        Double,
        Null,
        /// An instance of `class`, or with `exact` of no subtype of it; or null unless `non_null`.
        Object { class: Option<ClassId>, exact: bool, non_null: bool },
    }
}

impl Stamp {
    pub const BOOLEAN: Self = Self::Int { low: 0, high: 1 };
    pub const LENGTH: Self = Self::Int { low: 0, high: i32::MAX };
    pub const NON_NULL: Self = Self::Object { class: None, exact: false, non_null: true };

    /// Any value of a type.
    #[inline]
    pub fn any(ty: Type) -> Self {
        match ty {
            Type::Void => Self::Void,
            Type::Int => Self::Int { low: i32::MIN, high: i32::MAX },
            Type::Long => Self::Long { low: i64::MIN, high: i64::MAX },
            Type::Float => Self::Float,
            Type::Double => Self::Double,
            Type::Reference => Self::Object { class: None, exact: false, non_null: false },
        }
    }

    /// Any value that a load of a cell gives.
    pub fn of_cell(cell: Cell) -> Self {
        match cell {
            Cell::I8 => Self::Int { low: -128, high: 127 },
            Cell::U8 => Self::Int { low: 0, high: 255 },
            Cell::I16 => Self::Int { low: -32768, high: 32767 },
            Cell::U16 => Self::Int { low: 0, high: 65535 },
            _ => Self::any(cell.ty()),
        }
    }

    pub fn of_constant(constant: Constant) -> Self {
        match constant {
            Constant::Int { value } => Self::Int { low: value, high: value },
            Constant::Long { value } => Self::Long { low: value, high: value },
            Constant::Float { .. } => Self::Float,
            Constant::Double { .. } => Self::Double,
            Constant::Null => Self::Null,
            Constant::Object { .. } => Self::NON_NULL,
        }
    }

    /// An object of just this class.
    pub fn exactly(class: ClassId) -> Self {
        Self::Object { class: Some(class), exact: true, non_null: true }
    }

    /// The integers from `low` to `high`, or all of the type if some of them would wrap.
    pub fn between(ty: Type, low: i128, high: i128) -> Self {
        let fitted = match ty {
            Type::Int => low.try_into().and_then(|low| Ok(Self::Int { low, high: high.try_into()? })),
            _ => low.try_into().and_then(|low| Ok(Self::Long { low, high: high.try_into()? })),
        };
        fitted.unwrap_or(Self::any(ty))
    }

    #[inline]
    pub fn ty(self) -> Type {
        match self {
            Self::Void => Type::Void,
            Self::Int { .. } => Type::Int,
            Self::Long { .. } => Type::Long,
            Self::Float => Type::Float,
            Self::Double => Type::Double,
            Self::Null | Self::Object { .. } => Type::Reference,
        }
    }

    /// The ends of an integer's range, in a type where sums and products of them cannot wrap.
    #[inline]
    pub fn range(self) -> (i128, i128) {
        match self {
            Self::Int { low, high } => (low.into(), high.into()),
            Self::Long { low, high } => (low.into(), high.into()),
            _ => (i64::MIN.into(), i64::MAX.into()),
        }
    }

    pub fn is_non_negative(self) -> bool {
        self.range().0 >= 0
    }

    #[inline]
    pub fn is_reference(self) -> bool {
        self.ty() == Type::Reference
    }

    #[inline]
    pub fn is_non_null(self) -> bool {
        matches!(self, Self::Object { non_null: true, .. })
    }

    pub fn class(self) -> Option<ClassId> {
        if let Self::Object { class, .. } = self { class } else { None }
    }

    pub fn exact_class(self) -> Option<ClassId> {
        if let Self::Object { class, exact: true, .. } = self { class } else { None }
    }

    /// The one value that has this stamp, if there is just one.
    #[inline]
    pub fn constant(self) -> Option<Constant> {
        match self {
            Self::Int { low, high } if low == high => Some(Constant::Int { value: low }),
            Self::Long { low, high } if low == high => Some(Constant::Long { value: low }),
            Self::Null => Some(Constant::Null),
            _ => None,
        }
    }

    /// A stamp for a value that has one of the two. Without `vm`, different classes have nothing in common.
    pub fn union(self, other: Self, vm: Option<&dyn VmView>) -> Self {
        match (self, other) {
            (Self::Null, Self::Object { class, exact, .. }) | (Self::Object { class, exact, .. }, Self::Null) => {
                Self::Object { class, exact, non_null: false }
            }
            (Self::Object { class: a, .. }, Self::Object { class: b, .. }) => Self::Object {
                class: if a == b { a } else { common_supertype(a, b, vm) },
                exact: self.exact_class().is_some() && self.exact_class() == other.exact_class(),
                non_null: self.is_non_null() && other.is_non_null(),
            },
            _ if self.ty().is_integer() => {
                let (a, b) = (self.range(), other.range());
                Self::between(self.ty(), a.0.min(b.0), a.1.max(b.1))
            }
            _ => self,
        }
    }

    /// A stamp for a value that has both. If none can, the code is unreachable and either will do.
    pub fn intersection(self, other: Self, vm: &dyn VmView) -> Self {
        match (self, other) {
            (Self::Object { non_null: false, .. }, Self::Null) => Self::Null,
            (Self::Object { class: a, exact, .. }, Self::Object { class: b, exact: other_exact, .. }) => {
                let narrower = |b| a.is_none_or(|a| a != b && !vm.is_subtype(a, b) && refines(vm, b, a));
                let (class, exact) =
                    if !exact && (other_exact || b.is_some_and(narrower)) { (b, other_exact) } else { (a, exact) };
                Self::Object { class, exact, non_null: self.is_non_null() || other.is_non_null() }
            }
            _ if self.ty().is_integer() => {
                let (a, b) = (self.range(), other.range());
                let (low, high) = (a.0.max(b.0), a.1.min(b.1));
                if low <= high { Self::between(self.ty(), low, high) } else { self }
            }
            _ => self,
        }
    }
}

/// Whether `new` says more than `old`. Of a class and an unrelated interface, the later finding is the more useful.
fn refines(vm: &dyn VmView, new: ClassId, old: ClassId) -> bool {
    vm.is_subtype(new, old) || vm.class(old).element.is_none()
}

fn common_supertype(a: Option<ClassId>, b: Option<ClassId>, vm: Option<&dyn VmView>) -> Option<ClassId> {
    let (a, b, vm) = (a?, b?, vm?);
    if vm.is_subtype(a, b) {
        return Some(b);
    }
    std::iter::successors(Some(a), |&class| vm.class(class).superclass).find(|&class| vm.is_subtype(b, class))
}
