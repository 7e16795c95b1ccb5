//! Spells the data of nodes as words, and reads it back. The macros derive both from a type's definition.

use std::sync::Arc;

use cortado_api::abi::ImplicitException;
use cortado_api::{BoxCache, ClassId, MathFunction, MethodRef, ObjectConstant, SubtypeTest, Trap, TrapReason};

use super::Probability;

pub(crate) type Words<'a> = std::iter::Peekable<std::str::SplitWhitespace<'a>>;

pub(crate) trait Spelled: Sized {
    /// Appends words, each after a space.
    fn write(&self, out: &mut String);
    fn read(words: &mut Words<'_>) -> Option<Self>;
}

pub(crate) fn write_word(out: &mut String, word: &str) {
    out.push(' ');
    out.push_str(word);
}

macro_rules! spelled_enum {
    (#[derive $derives:tt] #[kinds($kinds:ident)] pub enum $name:ident {
        $($(#[$doc:meta])* $variant:ident $({ $($field:ident: $ty:ty),* })?,)*
    }) => {
        spelled_enum! { #[derive $derives] pub enum $name { $($(#[$doc])* $variant $({ $($field: $ty),* })?,)* } }

        /// An operation without its data.
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
        pub enum $kinds { $($variant),* }

        impl $kinds {
            pub const COUNT: usize = [$(Self::$variant),*].len();
        }

        impl $name {
            #[inline]
            pub fn kind(&self) -> $kinds {
                match self { $(Self::$variant { .. } => $kinds::$variant),* }
            }
        }
    };
    ($(#[$meta:meta])* pub enum $name:ident {
        $($(#[$doc:meta])* $variant:ident $({ $($field:ident: $ty:ty),* })?,)*
    }) => {
        $(#[$meta])*
        pub enum $name { $($(#[$doc])* $variant $({ $($field: $ty),* })?),* }

        impl $crate::ir::words::Spelled for $name {
            fn write(&self, out: &mut String) {
                match self {
                    $(Self::$variant $({ $($field),* })? => {
                        $crate::ir::words::write_word(out, stringify!($variant));
                        $($($field.write(out);)*)?
                    })*
                }
            }

            fn read(words: &mut $crate::ir::words::Words<'_>) -> Option<Self> {
                match words.next()? {
                    $(stringify!($variant) => Some(Self::$variant $({ $($field: <$ty>::read(words)?),* })?),)*
                    _ => None,
                }
            }
        }
    };
}

macro_rules! spelled_struct {
    ($(#[$meta:meta])* pub struct $name:ident { $($(#[$doc:meta])* pub $field:ident: $ty:ty,)* }) => {
        $(#[$meta])*
        pub struct $name { $($(#[$doc])* pub $field: $ty),* }

        impl $crate::ir::words::Spelled for $name {
            fn write(&self, out: &mut String) {
                $(self.$field.write(out);)*
            }

            fn read(words: &mut $crate::ir::words::Words<'_>) -> Option<Self> {
                Some(Self { $($field: <$ty>::read(words)?),* })
            }
        }
    };
}

pub(crate) use {spelled_enum, spelled_struct};

macro_rules! spelled_as_in_rust {
    ($($ty:ty),*) => {$(
        impl Spelled for $ty {
            fn write(&self, out: &mut String) {
                write_word(out, &self.to_string());
            }

            fn read(words: &mut Words<'_>) -> Option<Self> {
                words.next()?.parse().ok()
            }
        }
    )*};
}

spelled_as_in_rust!(bool, u8, u32, u64, i32, i64);

macro_rules! spelled_with_prefix {
    ($($ty:ident $prefix:literal),*) => {$(
        impl Spelled for $ty {
            fn write(&self, out: &mut String) {
                write_word(out, &format!("{}{}", $prefix, self.0));
            }

            fn read(words: &mut Words<'_>) -> Option<Self> {
                words.next()?.strip_prefix($prefix)?.parse().ok().map(Self)
            }
        }
    )*};
}

spelled_with_prefix!(ClassId "class", MethodRef "method", ObjectConstant "object", Probability "ppm");

macro_rules! spelled_by_name {
    ($($ty:ident: $all:expr;)*) => {$(
        impl Spelled for $ty {
            fn write(&self, out: &mut String) {
                write_word(out, &format!("{self:?}"));
            }

            fn read(words: &mut Words<'_>) -> Option<Self> {
                use $ty::*;
                let word = words.next()?;
                $all.into_iter().find(|value| format!("{value:?}") == word)
            }
        }
    )*};
}

spelled_by_name! {
    MathFunction: [Sin, Cos, Tan, Exp, Log, Log10, Pow];
    ImplicitException: [NullPointer, ArrayIndex, DivisionByZero, ClassCast, ArrayStore];
    SubtypeTest: [Exact, Interface, General].into_iter().chain((0..=u8::MAX).map(Display));
    TrapReason: [
        NullCheck, RangeCheck, DivisionByZero, ClassCheck, TypeProfile, Unreached, Unresolved, LoopPredicate, Intrinsic,
        Exception,
    ];
}

impl Spelled for Trap {
    fn write(&self, out: &mut String) {
        (self.reason, (self.method, self.bci)).write(out);
    }

    fn read(words: &mut Words<'_>) -> Option<Self> {
        let (reason, (method, bci)) = Spelled::read(words)?;
        Some(Self { reason, method, bci })
    }
}

impl Spelled for BoxCache {
    fn write(&self, out: &mut String) {
        (self.array, (self.least, self.length)).write(out);
    }

    fn read(words: &mut Words<'_>) -> Option<Self> {
        let (array, (least, length)) = Spelled::read(words)?;
        Some(Self { array, least, length })
    }
}

impl<A: Spelled, B: Spelled> Spelled for (A, B) {
    fn write(&self, out: &mut String) {
        self.0.write(out);
        self.1.write(out);
    }

    fn read(words: &mut Words<'_>) -> Option<Self> {
        Some((A::read(words)?, B::read(words)?))
    }
}

impl<T: Spelled> Spelled for Option<T> {
    fn write(&self, out: &mut String) {
        match self {
            Some(value) => value.write(out),
            None => write_word(out, "-"),
        }
    }

    fn read(words: &mut Words<'_>) -> Option<Self> {
        if words.next_if_eq(&"-").is_some() { Some(None) } else { T::read(words).map(Some) }
    }
}

impl<T: Spelled> Spelled for Arc<[T]> {
    fn write(&self, out: &mut String) {
        write_word(out, "[");
        self.iter().for_each(|item| item.write(out));
        write_word(out, "]");
    }

    fn read(words: &mut Words<'_>) -> Option<Self> {
        words.next_if_eq(&"[")?;
        std::iter::from_fn(|| words.next_if_eq(&"]").is_none().then(|| T::read(words))).collect()
    }
}
