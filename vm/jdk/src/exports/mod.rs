//! The symbols that the JDK's native libraries import from `libjvm.so`, which the executable stands in for.

pub mod old_verifier;
mod system;
pub mod unknown;
mod unused;

use crate::prelude::*;

/// Exports a function whose first parameter is a `JNIEnv*`. The body's parameters are the others.
macro_rules! export {
    ($name:ident, $body:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            env: *mut std::ffi::c_void,
            a: u64,
            b: u64,
            c: u64,
            d: u64,
        ) -> $crate::jni::abi::Returned {
            #[inline]
            fn typed<A, R, F: FnOnce(&mut Mutator, A) -> Throws<R>>(body: F) -> F {
                body
            }
            let body = typed($body);
            // SAFETY: the body's parameters are those in the JDK's `jvm.h`.
            unsafe { $crate::jni::abi::enter(env, [a, b, c, d], body) }
        }
    };
}
pub(crate) use export;

/// The body of an entry point that Cortado lacks.
fn refuse(name: &str) -> usize {
    throw_from_native("UnsupportedOperationException", &format!("Cortado does not support {name}"));
    0
}

/// Throws from a function that has no `JNIEnv*`.
fn throw_from_native(class: &str, message: &str) {
    let Some(thread) = Thread::current() else { return Stream::Error.line(format_args!("{class}: {message}")) };
    // SAFETY: native code is calling on this thread.
    unsafe { Mutator::from_native(thread.jni_env(), |t| exceptions::throw_new(t, class, Some(message))) };
}
