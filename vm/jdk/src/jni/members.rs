//! Calling methods and accessing fields.

use std::ffi::c_void;

use smallvec::SmallVec;

use crate::binding::CText;
use crate::jni::FIELD_TYPES;
use crate::jni::abi::{Returned, VaList, enter, from_word, function, variadic};
use crate::prelude::*;
use crate::reflect;

type MethodId = &'static Method;
/// A class, a name and a descriptor.
type Wanted = (ClassRef, CText, CText);

pub fn method_id(
    t: &mut Mutator,
    (class, CText(name), CText(descriptor)): Wanted,
    is_static: bool,
) -> Throws<*const Method> {
    class.initialise(t)?;
    let method = match name.starts_with('<') {
        true => class.declared_method(&name, &descriptor),
        false => lookup::method(class, &name, &descriptor),
    };
    match method.filter(|method| method.is_static() == is_static) {
        Some(method) => Ok(method),
        None => throw!(t, "NoSuchMethodError", "{name}"),
    }
}

pub fn field_id(
    t: &mut Mutator,
    (class, CText(name), CText(descriptor)): Wanted,
    is_static: bool,
) -> Throws<*const Field> {
    class.initialise(t)?;
    match lookup::field(class, &name, &descriptor).filter(|field| field.is_static() == is_static) {
        Some(field) => Ok(field),
        None => throw!(t, "NoSuchFieldError", "{name}"),
    }
}

/// The `Get` and then the `Set` functions, for instance and static fields alike.
pub fn field_accessors() -> Vec<usize> {
    fn holder(object: Handle, field: &Field) -> Handle {
        if field.is_static() { field.class().mirror() } else { object }
    }
    unsafe extern "C" fn set(env: *mut c_void, object: u64, field: u64, integer: u64, float: f64) -> Returned {
        // SAFETY: these are the types in the JNI specification, and the value has the field's.
        unsafe {
            enter(env, [object, field, 0, 0], |t, (object, field): (Handle, &'static Field)| {
                let word = if matches!(field.kind, Kind::Float | Kind::Double) { float.to_bits() } else { integer };
                holder(object, field).store(t, field.offset, field.kind, from_word(t, field.kind, word));
                Ok(())
            })
        }
    }
    let get = function(|t, (object, field): (Handle, &'static Field)| {
        Ok(holder(object, field).load(t, field.offset, field.kind))
    });
    [[get; FIELD_TYPES], [set as *const () as usize; FIELD_TYPES]].concat()
}

/// Where the arguments of a call are.
trait Source {
    /// # Safety
    /// There must be another argument, of this kind.
    unsafe fn next(&mut self, kind: Kind) -> u64;
}

impl Source for *mut VaList {
    unsafe fn next(&mut self, kind: Kind) -> u64 {
        // SAFETY: the caller vouches for the list.
        unsafe { (**self).next(kind) }
    }
}

/// An array of `jvalue`.
impl Source for *mut u64 {
    unsafe fn next(&mut self, _: Kind) -> u64 {
        // SAFETY: the caller vouches for the array.
        unsafe { std::mem::replace(self, self.add(1)).read() }
    }
}

#[inline(always)]
fn collect(t: &Mutator, receiver: Option<Handle>, method: &Method, mut source: impl Source) -> SmallVec<[Value; 8]> {
    let mut arguments = SmallVec::new();
    receiver.inspect(|&receiver| arguments.push(receiver.into()));
    for &kind in &method.signature().arguments[usize::from(!method.is_static())..] {
        // SAFETY: native code passes what the descriptor asks for.
        arguments.push(unsafe { from_word(t, kind, source.next(kind)) });
    }
    arguments
}

fn construct<S: Source>(t: &mut Mutator, (class, constructor, source): (ClassRef, MethodId, S)) -> Throws<Handle> {
    let object = reflect::allocate(t, class)?;
    t.call(constructor, &collect(t, Some(object), constructor, source)).map(|_| object)
}

fn dispatch<S: Source>(t: &mut Mutator, (receiver, method, source): (Handle, MethodId, S)) -> Throws<Value> {
    t.call_virtual(method, &collect(t, Some(receiver), method, source))
}

fn call_exactly<S: Source>(
    t: &mut Mutator,
    (receiver, _, method, source): (Handle, usize, MethodId, S),
) -> Throws<Value> {
    t.call(method, &collect(t, Some(receiver), method, source))
}

fn call_unbound<S: Source>(t: &mut Mutator, (_, method, source): (usize, MethodId, S)) -> Throws<Value> {
    t.call(method, &collect(t, None, method, source))
}

/// Defines `$name`, which gives the variadic, the `V` and the `A` form of `$body`.
macro_rules! three_forms {
    ($name:ident, $body:ident, $fixed:literal, $register:literal) => {
        pub fn $name() -> [usize; 3] {
            unsafe extern "C" fn with_list(env: *mut c_void, a: u64, b: u64, c: u64, d: u64) -> Returned {
                // SAFETY: the JNI specification gives the types.
                unsafe { enter(env, [a, b, c, d], $body::<*mut VaList>) }
            }
            variadic!(with_dots, $fixed, $register, with_list);
            [with_dots as *const () as usize, with_list as *const () as usize, function($body::<*mut u64>)]
        }
    };
}
three_forms!(new_object, construct, 3, "rcx");
three_forms!(call_virtual, dispatch, 3, "rcx");
three_forms!(call_nonvirtual, call_exactly, 4, "r8");
three_forms!(call_static, call_unbound, 3, "rcx");
