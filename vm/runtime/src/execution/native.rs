//! Calling native methods.

use cortado_api::abi::MAX_ARGUMENTS;
use smallvec::SmallVec;

use crate::execution::entry::Action;
use crate::execution::{Anchor, unwind};
use crate::threads::monitor;
use crate::{Method, Mutator, Native, Obj, Throws, Value, foreign, vm};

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

/// Runs a native method that the VM supplies. One that JNI supplies comes here only to be bound to its adapter.
pub(super) extern "C" fn call_native(mut t: Mutator, base: usize, method: &'static Method) -> Action {
    t.local().anchor = Anchor::in_native(base);
    let outcome = t.scoped(|t| {
        let mut arguments = SmallVec::<[Value; 8]>::new();
        for (&kind, &bits) in method.signature().arguments.iter().zip(&t.state().arguments) {
            // SAFETY: the caller has just passed this argument.
            arguments.push(unsafe { Value::from_bits(t, kind, bits) });
        }
        run(t, method, &arguments)
    });
    outcome.unwrap_or_else(|thrown| unwind::throw_action(&mut t, thrown))
}

#[inline(always)]
fn run(t: &mut Mutator, method: &'static Method, arguments: &[Value]) -> Throws<Action> {
    t.check_stack()?;
    let native = match method.native() {
        Some(native) => native,
        None => vm().library.bind_native(t, method).inspect(|&native| method.set_native(Some(native)))?,
    };
    let Native::Vm(function) = native else {
        foreign::adapt_native(t, method)?;
        t.pass(arguments);
        return Ok(Action::DECLINE);
    };
    let subject = || match method.is_static() {
        true => method.class().mirror(),
        false => arguments[0].object().expect("the caller checked the receiver"),
    };
    let lock = method.is_synchronized().then(subject);
    lock.inspect(|&lock| monitor::enter(t, lock));
    let result = function(t, arguments);
    lock.inspect(|lock| _ = monitor::try_exit(t, lock.obj(t)));
    t.obey()?;
    Ok(Action::return_with(result?.to_bits(t)))
}
