//! Rust types for the arguments and results of native methods and JNI functions.

use std::ffi::{CStr, c_char};

use cortado_classfile::text;

use crate::prelude::*;

/// A value as C code holds it, in which an object is a `jobject`.
#[inline]
pub fn to_word(value: Value) -> u64 {
    value.to_word(|handle| Handle::into_raw(handle) as u64)
}

/// A parameter. Null is refused with a `NullPointerException`, unless the type is an `Option`.
pub trait Argument: Sized {
    /// `None` for null.
    ///
    /// # Safety
    /// `word` must be what C code would pass for this type.
    unsafe fn from_word(t: &Mutator, word: u64) -> Option<Self>;
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Argument for $type {
            #[inline]
            unsafe fn from_word(_: &Mutator, word: u64) -> Option<Self> {
                Some(word as Self)
            }
        }
    )*};
}
numbers!(u8, i32, i64, usize);

impl Argument for bool {
    unsafe fn from_word(_: &Mutator, word: u64) -> Option<Self> {
        Some(word as u8 != 0)
    }
}

impl<T> Argument for *mut T {
    unsafe fn from_word(_: &Mutator, word: u64) -> Option<Self> {
        Some(word as Self)
    }
}

impl<T: Argument> Argument for Option<T> {
    #[inline]
    unsafe fn from_word(t: &Mutator, word: u64) -> Option<Self> {
        // SAFETY: the caller vouches for the word.
        Some(unsafe { T::from_word(t, word) })
    }
}

impl Argument for Handle {
    #[inline]
    unsafe fn from_word(t: &Mutator, word: u64) -> Option<Self> {
        // SAFETY: the word is a `jobject`.
        unsafe { Handle::from_raw(word as *mut ()) }.filter(|handle| handle.try_obj(t).is_some())
    }
}

impl Argument for ClassRef {
    #[inline]
    unsafe fn from_word(t: &Mutator, word: u64) -> Option<Self> {
        // SAFETY: the word is a `jclass`.
        unsafe { Handle::from_word(t, word) }.map(|mirror| Class::of_mirror(mirror.obj(t)))
    }
}

impl Argument for String {
    unsafe fn from_word(t: &Mutator, word: u64) -> Option<Self> {
        // SAFETY: the word is a `jstring`.
        unsafe { Handle::from_word(t, word) }.map(|string| strings::to_rust(string.obj(t)))
    }
}

/// A `ClassLoader`, in which null means the boot loader.
impl Argument for &'static Loader {
    unsafe fn from_word(t: &Mutator, word: u64) -> Option<Self> {
        // SAFETY: the word is a `jobject`.
        Some(Loader::of(unsafe { Handle::from_word(t, word) }.map(|loader| loader.obj(t))))
    }
}

impl Argument for &'static Method {
    unsafe fn from_word(_: &Mutator, word: u64) -> Option<Self> {
        // SAFETY: the word is a `jmethodID`, which is the method's address.
        unsafe { (word as *const Method).as_ref() }
    }
}

impl Argument for &'static Field {
    unsafe fn from_word(_: &Mutator, word: u64) -> Option<Self> {
        // SAFETY: the word is a `jfieldID`, which is the field's address.
        unsafe { (word as *const Field).as_ref() }
    }
}

/// A C string in modified UTF-8.
pub struct CText(pub String);

impl Argument for CText {
    unsafe fn from_word(_: &Mutator, word: u64) -> Option<Self> {
        // SAFETY: the word is a C string.
        let bytes = (word != 0).then(|| unsafe { CStr::from_ptr(word as *const c_char) })?.to_bytes();
        Some(Self(text::decode(bytes).map_or_else(|| text::from_utf16(&text::decode_utf16(bytes)), Into::into)))
    }
}

/// One parameter, or a tuple of them. Arguments beyond those named are ignored.
pub trait Arguments: Sized {
    /// # Safety
    /// As for [`Argument::from_word`], for each word.
    unsafe fn from_words(t: &Mutator, word: impl Fn(usize) -> u64) -> Option<Self>;
}

impl Arguments for () {
    unsafe fn from_words(_: &Mutator, _: impl Fn(usize) -> u64) -> Option<Self> {
        Some(())
    }
}

impl<A: Argument> Arguments for A {
    #[inline]
    unsafe fn from_words(t: &Mutator, word: impl Fn(usize) -> u64) -> Option<Self> {
        // SAFETY: the caller vouches for the word.
        unsafe { A::from_word(t, word(0)) }
    }
}

macro_rules! tuples {
    ([$($known:ident $index:tt)*]) => {};
    ([$($known:ident $index:tt)*] $next:ident $next_index:tt $($rest:tt)*) => {
        impl<$($known: Argument,)* $next: Argument> Arguments for ($($known,)* $next,) {
            #[inline]
            unsafe fn from_words(t: &Mutator, word: impl Fn(usize) -> u64) -> Option<Self> {
                // SAFETY: the caller vouches for the words.
                unsafe { Some(($($known::from_word(t, word($index))?,)* $next::from_word(t, word($next_index))?,)) }
            }
        }
        tuples!([$($known $index)* $next $next_index] $($rest)*);
    };
}
tuples!([A 0] B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9);

/// A result. Text becomes a `String`, and `None` becomes null.
pub trait Outcome {
    fn into_value(self, t: &mut Mutator) -> Throws<Value>;
}

macro_rules! outcomes {
    ($($type:ty),*) => {$(
        impl Outcome for $type {
            #[inline]
            fn into_value(self, _: &mut Mutator) -> Throws<Value> {
                Ok(self.into())
            }
        }
    )*};
}
outcomes!((), bool, i32, i64, f32, f64, Handle, ClassRef, Value);

impl Outcome for &str {
    fn into_value(self, t: &mut Mutator) -> Throws<Value> {
        strings::new(t, self).map(Value::from)
    }
}

impl Outcome for String {
    fn into_value(self, t: &mut Mutator) -> Throws<Value> {
        self.as_str().into_value(t)
    }
}

impl<T> Outcome for *const T {
    fn into_value(self, _: &mut Mutator) -> Throws<Value> {
        Ok(Value::Long(self as i64))
    }
}

impl<T: Outcome> Outcome for Option<T> {
    fn into_value(self, t: &mut Mutator) -> Throws<Value> {
        self.map_or(Ok(Value::Object(None)), |outcome| outcome.into_value(t))
    }
}
