//! Calling native methods and leaves.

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
    pub(super) fn of(t: &Mutator) -> &Self {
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

pub(super) extern "C" fn call_leaf(t: Mutator, method: &Method) -> Action {
    method.leaf.get().and_then(|leaf| leaf(&t, RawArguments::of(&t))).map_or(Action::DECLINE, Action::return_with)
}

pub(super) extern "C" fn call_native(mut t: Mutator, base: usize, method: &'static Method) -> Action {
    t.local().anchor = Anchor::in_native(base);
    let outer_floor = t.local().handle_floor;
    let outcome = t.scoped(|t| {
        let kinds = method.signature.arguments.iter().enumerate();
        // SAFETY: the caller has just passed these arguments.
        let read = |(index, &kind)| unsafe { Value::from_bits(t, kind, RawArguments::of(t).bits(index)) };
        let arguments: SmallVec<[_; 8]> = kinds.map(read).collect();
        run(t, method, &arguments).map(|result| result.to_bits(t))
    });
    t.local().handle_floor = outer_floor;
    outcome.map(Action::return_with).unwrap_or_else(|thrown| unwind::throw_action(&mut t, thrown))
}

fn run(t: &mut Mutator, method: &'static Method, arguments: &[Value]) -> Throws<Value> {
    t.check_stack()?;
    let native = match method.native() {
        Some(native) => native,
        None => vm().library.bind_native(t, method).inspect(|&native| method.set_native(Some(native)))?,
    };
    // Native code may delete the handles that it is given.
    let subject = || {
        t.handle(if method.is_static() {
            method.class().mirror_obj()
        } else {
            arguments[0].object().expect("checked").obj(t)
        })
    };
    let lock = method.is_synchronized().then(subject);
    lock.inspect(|&lock| monitor::enter(t, lock));
    let result = match native {
        Native::Vm(function) => function(t, arguments),
        Native::Jni(function) => call_jni(t, function, method, arguments),
    };
    lock.inspect(|lock| _ = monitor::try_exit(t, lock.obj(t)));
    result
}

fn call_jni(t: &mut Mutator, function: *const std::ffi::c_void, method: &Method, arguments: &[Value]) -> Throws<Value> {
    let mut c_arguments = CArguments::default();
    c_arguments.push(t.thread().jni_env() as u64, false);
    let class = method.is_static().then(|| Value::from(t.handle(method.class().mirror_obj())));
    for &argument in class.iter().chain(arguments) {
        match argument {
            Value::Object(handle) => c_arguments.push(Handle::into_raw(handle) as u64, false),
            _ => c_arguments.push(argument.to_bits(t), matches!(argument, Value::Float(_) | Value::Double(_))),
        }
    }
    t.local().handle_floor = t.handle_mark();
    // SAFETY: JNI gives the function this signature.
    let result = t.blocking(|| unsafe { c_arguments.call(function) });
    t.check_pending()?;
    // SAFETY: a JNI function returns a handle for a reference, and otherwise a primitive.
    Ok(unsafe {
        match method.signature.result {
            Kind::Reference => Handle::from_raw(result.integer as *mut ()).into(),
            kind @ (Kind::Float | Kind::Double) => Value::from_bits(t, kind, result.float),
            kind => Value::from_bits(t, kind, result.integer),
        }
    })
}
