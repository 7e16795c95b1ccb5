//! Rust types for the arguments and results of leaves.

use crate::prelude::*;

/// Makes the body of a leaf from `|t, name: Type, ...| result`. It declines the call if an argument is
/// null and its type is no `Option`, or where the body uses `?`.
macro_rules! leaf {
    (|$t:tt $(, $name:tt: $type:ty)*| $body:expr) => {
        std::convert::identity(#[inline(always)] |$t: &cortado_runtime::Mutator, arguments: &cortado_runtime::execution::RawArguments| -> Option<u64> {
            let mut _words = (0..).map(|index| arguments.bits(index));
            // SAFETY: the types follow the method's descriptor, and no object moves while a leaf runs.
            $(let $name: $type = unsafe { $crate::binding::FromWord::from_word(_words.next()?) }?;)*
            let result = $body;
            Some($crate::binding::IntoWord::into_word(result))
        })
    };
}
pub(crate) use leaf;

pub trait FromWord: Sized {
    /// `None` for null.
    ///
    /// # Safety
    /// `word` must be an argument of this type, in the calling convention of Java code.
    unsafe fn from_word(word: u64) -> Option<Self>;
}

pub trait IntoWord {
    fn into_word(self) -> u64;
}

macro_rules! words {
    ($($type:ty: $from:expr, $into:expr;)*) => {$(
        impl FromWord for $type {
            #[inline]
            unsafe fn from_word(word: u64) -> Option<Self> {
                Some($from(word))
            }
        }

        impl IntoWord for $type {
            #[inline]
            fn into_word(self) -> u64 {
                $into(self)
            }
        }
    )*};
    ($($integer:ty),*) => { words!($($integer: |word| word as $integer, |value| value as u64;)*); };
}
words!(u8, i8, u16, i16, i32, i64);
words! {
    (): |_| (), |()| 0;
    bool: |word| word as u8 != 0, u64::from;
    f32: |word| f32::from_bits(word as u32), |value: f32| value.to_bits().into();
    f64: f64::from_bits, f64::to_bits;
}

impl FromWord for Obj<'_> {
    #[inline]
    unsafe fn from_word(word: u64) -> Option<Self> {
        // SAFETY: the caller vouches for the word.
        unsafe { Obj::from_bits(word) }
    }
}

impl FromWord for ClassRef {
    #[inline]
    unsafe fn from_word(word: u64) -> Option<Self> {
        // SAFETY: the caller vouches for the word.
        unsafe { Obj::from_bits(word) }.map(Class::of_mirror)
    }
}

impl<T: FromWord> FromWord for Option<T> {
    #[inline]
    unsafe fn from_word(word: u64) -> Option<Self> {
        // SAFETY: the caller vouches for the word.
        Some(unsafe { T::from_word(word) })
    }
}

impl IntoWord for Obj<'_> {
    #[inline]
    fn into_word(self) -> u64 {
        self.address() as u64
    }
}

impl IntoWord for ClassRef {
    #[inline]
    fn into_word(self) -> u64 {
        self.mirror_obj().into_word()
    }
}

impl<T: IntoWord> IntoWord for Option<T> {
    #[inline]
    fn into_word(self) -> u64 {
        self.map_or(0, T::into_word)
    }
}
