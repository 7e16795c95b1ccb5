//! The Java Native Interface.
//!
//! A `jobject` is a handle, a `jmethodID` the address of a `Method`, and a `jfieldID` that of a `Field`.

pub mod abi;
mod arrays;
mod classes;
pub mod invocation;
mod members;
mod references;
mod text;

use std::ffi::c_void;
use std::sync::LazyLock;

pub use abi::from_word;
use abi::function;
pub use arrays::{direct_buffer, new_direct_buffer, region};
use cortado_runtime::Native;
use cortado_runtime::threads::monitor;
pub use invocation::is_supported_version;
use status::{ERROR, OK};
pub use text::to_c_string;

use crate::binding::CText;
use crate::prelude::*;
use crate::reflect::{self, class::superclass_of};

/// What JNI's functions return.
pub mod status {
    pub const OK: i32 = 0;
    pub const ERROR: i32 = -1;
    pub const DETACHED: i32 = -2;
    pub const BAD_VERSION: i32 = -3;
    pub const EXISTS: i32 = -5;
}

/// How many types a family of functions covers: the primitives, then `Object`, then `void`.
const PRIMITIVES: usize = 8;
const FIELD_TYPES: usize = 9;
const RESULT_TYPES: usize = 10;

/// The table that a `JNIEnv*` points to.
pub fn functions() -> *const c_void {
    static TABLE: LazyLock<Vec<usize>> = LazyLock::new(table);
    TABLE.as_ptr().cast()
}

/// The status code of a function that also leaves its exception pending.
fn status(outcome: Throws<()>) -> Throws<i32> {
    Ok(outcome.map_or(ERROR, |()| OK))
}

/// The functions in the order of `jni.h`.
fn table() -> Vec<usize> {
    let families = [
        vec![0; 4],
        vec![
            function(|_, ()| Ok(invocation::version())),
            function(classes::define),
            function(classes::find),
            function(|t, method: Handle| Ok(std::ptr::from_ref(reflect::members::method_of(method.obj(t))))),
            function(|t, field: Handle| Ok(std::ptr::from_ref(reflect::members::field_of(field.obj(t))))),
            function(|t, (_, method): (ClassRef, _)| reflect::members::reflect_method(t, method)),
            function(|_, class| Ok(superclass_of(class))),
            function(|_, (class, other): (ClassRef, ClassRef)| Ok(class.is_subtype_of(other))),
            function(|t, (_, field): (ClassRef, _)| reflect::members::reflect_field(t, field)),
            function(|t, exception: Handle| Err::<(), _>(t.throw(exception.obj(t)))),
            function(throw_new),
            function(|t, ()| Ok(t.pending().map(|exception| t.handle(exception)))),
            function(describe_exception),
            function(|t, ()| Ok(_ = t.take_pending())),
            function(|_, CText(message)| fatal_error(&message)),
            function(references::push_frame),
            function(references::pop_frame),
            function(references::new_global),
            function(references::delete_global),
            function(references::delete_local),
            function(|t, (a, b): (Option<Handle>, Option<Handle>)| Ok(a.map(|a| a.obj(t)) == b.map(|b| b.obj(t)))),
            function(|_, object: Option<Handle>| Ok(object)),
            function(|_, capacity: i32| Ok(if capacity < 0 { ERROR } else { OK })),
            function(reflect::allocate),
        ],
        members::new_object().into(),
        vec![
            function(|t, object: Handle| Ok(object.class(t))),
            function(|t, (it, class): (Option<Handle>, _)| Ok(it.is_none_or(|it| it.obj(t).is_instance_of(class)))),
            function(|t, wanted| members::method_id(t, wanted, false)),
        ],
        members::call_virtual().repeat(RESULT_TYPES),
        members::call_nonvirtual().repeat(RESULT_TYPES),
        vec![function(|t, wanted| members::field_id(t, wanted, false))],
        members::field_accessors(),
        vec![function(|t, wanted| members::method_id(t, wanted, true))],
        members::call_static().repeat(RESULT_TYPES),
        vec![function(|t, wanted| members::field_id(t, wanted, true))],
        members::field_accessors(),
        vec![
            function(text::from_utf16),
            function(text::length),
            function(text::copy_utf16),
            function(text::release),
            function(|_, text: Option<CText>| Ok(text.map(|text| text.0))),
            function(text::utf8_length),
            function(text::copy_utf8),
            function(text::release),
            function(|t, array: Handle| Ok(array.length(t) as i32)),
            function(arrays::new_of_objects),
            function(arrays::element),
            function(arrays::set_element),
        ],
        arrays::constructors().into(),
        vec![function(arrays::copy_elements); PRIMITIVES],
        vec![function(arrays::release_elements); PRIMITIVES],
        vec![function(arrays::read_region); PRIMITIVES],
        vec![function(arrays::write_region); PRIMITIVES],
        vec![
            function(|t, natives| status(classes::register_natives(t, natives))),
            function(|_, class: ClassRef| {
                let bound_by_jni =
                    class.methods().iter().filter(|method| matches!(method.native(), Some(Native::Jni(_))));
                bound_by_jni.for_each(|method| method.set_native(None));
                Ok(OK)
            }),
            function(|t, object| {
                monitor::enter(t, object);
                Ok(OK)
            }),
            function(|t, object| status(monitor::exit(t, object))),
            function(invocation::java_vm),
            function(text::utf16_region),
            function(text::utf8_region),
            function(arrays::pin),
            function(arrays::unpin),
            function(text::copy_utf16),
            function(text::release),
            function(references::new_weak),
            function(references::delete_global),
            function(|t, ()| Ok(t.pending().is_some())),
            function(new_direct_buffer),
            function(|t, buffer| Ok(direct_buffer(t, buffer)?.map(|(address, _)| address))),
            function(|t, buffer: Option<Handle>| {
                let memory = buffer.map_or(Ok(None), |buffer| direct_buffer(t, buffer))?;
                Ok(memory.map_or(-1, |(_, capacity)| capacity as i64))
            }),
            function(references::kind),
            function(|t, class: ClassRef| Ok(class.module.object(t).map(|module| t.handle(module)))),
            function(|t, it: Option<Handle>| Ok(it.is_some_and(|it| crate::threads::is_virtual(it.obj(t))))),
            function(text::utf8_length),
        ],
    ];
    families.concat()
}

fn throw_new(t: &mut Mutator, (class, message): (ClassRef, Option<CText>)) -> Throws<i32> {
    t.take_pending();
    let exception = exceptions::new_exception(t, class, message.as_ref().map(|message| message.0.as_str()));
    status(exception.map(|exception| _ = t.throw(exception.obj(t))))
}

pub fn describe_exception(t: &mut Mutator, (): ()) -> Throws<()> {
    if let Some(exception) = t.take_pending() {
        let thread = t.current_thread().map(crate::threads::name_of).unwrap_or_default();
        Stream::Error.write(&format!("Exception in thread \"{thread}\" "));
        _ = t.call_named("java/lang/Throwable", "printStackTrace", "()V", &[exception.into()]);
        t.take_pending();
    }
    Ok(())
}

fn fatal_error(message: &str) -> Throws<()> {
    Stream::Output.line(format_args!("FATAL ERROR in native method: {message}"));
    cortado_runtime::faults::crash(format_args!("native code has called FatalError"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_table_has_every_slot_of_jni_24() {
        assert_eq!(super::table().len(), 236);
    }
}
