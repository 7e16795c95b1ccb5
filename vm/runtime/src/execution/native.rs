//! Calling native methods.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use cortado_api::abi::MAX_ARGUMENTS;
use cortado_classfile::Kind;
use smallvec::SmallVec;

use crate::execution::entry::{Action, CArguments};
use crate::execution::{Anchor, unwind};
use crate::threads::monitor;
use crate::{Handle, Method, Mutator, Native, Obj, Throws, Value, vm};

/// The words of a call, the receiver first.
#[repr(transparent)]
pub struct RawArguments([u64; MAX_ARGUMENTS]);

impl RawArguments {
    #[inline]
    pub(crate) fn of(t: &Mutator) -> &Self {
        // SAFETY: the type is a transparent wrapper.
        unsafe { &*(&raw const t.state().arguments).cast() }
    }

    #[inline]
    pub fn bits(&self, index: usize) -> u64 {
        self.0[index]
    }

    #[inline]
    pub fn int(&self, index: usize) -> i32 {
        self.0[index] as i32
    }

    #[inline]
    pub fn long(&self, index: usize) -> i64 {
        self.0[index] as i64
    }

    #[inline]
    pub fn float(&self, index: usize) -> f32 {
        f32::from_bits(self.0[index] as u32)
    }

    #[inline]
    pub fn double(&self, index: usize) -> f64 {
        f64::from_bits(self.0[index])
    }

    /// # Safety
    /// The argument must be a reference.
    #[inline]
    pub unsafe fn object(&self, index: usize) -> Option<Obj<'_>> {
        // SAFETY: the caller vouches for the type, and the arguments borrow the mutator.
        unsafe { Obj::from_bits(self.0[index]) }
    }
}

pub(super) extern "C" fn call_native(mut t: Mutator, base: usize, method: &'static Method) -> Action {
    t.local().anchor = Anchor::in_native(base);
    let outer_floor = t.local().handle_floor;
    let outcome = t.scoped(|t| {
        // As JNI passes them: a reference is a handle.
        let mut words = [MaybeUninit::<u64>::uninit(); MAX_ARGUMENTS];
        let kinds = method.signature.arguments.as_slice();
        for ((word, &kind), &bits) in words.iter_mut().zip(kinds).zip(&t.state().arguments) {
            // SAFETY: the caller has just passed this argument.
            let handle = || unsafe { Obj::from_bits(bits) }.map(|object| t.handle(object));
            word.write(if kind == Kind::Reference { Handle::into_raw(handle()) as u64 } else { bits });
        }
        // SAFETY: a word was written for each argument.
        let result = run(t, method, unsafe { words[..kinds.len()].assume_init_ref() })?;
        Ok(result.to_bits(t))
    });
    t.local().handle_floor = outer_floor;
    outcome.map(Action::return_with).unwrap_or_else(|thrown| unwind::throw_action(&mut t, thrown))
}

/// The value of a word that JNI passes or returns as `kind`.
#[inline(always)]
fn from_jni(t: &Mutator, kind: Kind, word: u64) -> Value {
    // SAFETY: in JNI a reference is a handle, and every other kind is a primitive.
    unsafe {
        if kind == Kind::Reference { Handle::from_raw(word as *mut ()).into() } else { Value::from_bits(t, kind, word) }
    }
}

#[inline(always)]
fn run(t: &mut Mutator, method: &'static Method, words: &[u64]) -> Throws<Value> {
    t.check_stack()?;
    let native = match method.native() {
        Some(native) => native,
        None => vm().library.bind_native(t, method).inspect(|&native| method.set_native(Some(native)))?,
    };
    // A handle of its own, as native code may delete those that it is given.
    let subject = || match method.is_static() {
        true => method.class().mirror(),
        false => t.handle(from_jni(t, Kind::Reference, words[0]).object().expect("the caller checked").obj(t)),
    };
    let lock = method.is_synchronized().then(subject);
    lock.inspect(|&lock| monitor::enter(t, lock));
    let result = match native {
        Native::Vm(function) => {
            let mut arguments = SmallVec::<[_; 8]>::new();
            for (&kind, &word) in method.signature.arguments.iter().zip(words) {
                arguments.push(from_jni(t, kind, word));
            }
            function(t, &arguments)
        }
        Native::Jni(function) => call_jni(t, function, method, words),
    };
    lock.inspect(|lock| _ = monitor::try_exit(t, lock.obj(t)));
    result
}

#[inline(always)]
fn call_jni(t: &mut Mutator, function: *const c_void, method: &Method, words: &[u64]) -> Throws<Value> {
    let is_float = |kind| matches!(kind, Kind::Float | Kind::Double);
    let mut arguments = CArguments::default();
    arguments.push(t.thread().jni_env() as u64, false);
    if method.is_static() {
        arguments.push(Handle::into_raw(Some(t.handle(method.class().mirror_obj()))) as u64, false);
    }
    for (&kind, &word) in method.signature.arguments.iter().zip(words) {
        arguments.push(word, is_float(kind));
    }
    t.local().handle_floor = t.handle_mark();
    // SAFETY: JNI gives the function this signature.
    let (result, kind) = (t.blocking(|| unsafe { arguments.call(function) }), method.signature.result);
    t.check_pending()?;
    Ok(from_jni(t, kind, if is_float(kind) { result.float } else { result.integer }))
}
