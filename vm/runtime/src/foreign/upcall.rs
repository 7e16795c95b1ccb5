//! C functions that call a method handle.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use cortado_api::Linker;
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::execution::linkers;
use crate::foreign::machine::{self, Call};
use crate::foreign::{Place, code_arena, install};
use crate::{Global, Mutator, Obj, Throws, Value, exceptions, vm};

pub(super) struct Upcall {
    /// A method handle that takes and returns only primitives.
    target: Global,
    parameters: Vec<Place>,
    results: Vec<Place>,
}

/// By the address of the function, with the size of its code.
static UPCALLS: Mutex<BTreeMap<usize, (Box<Upcall>, usize)>> = Mutex::new(BTreeMap::new());

/// The address of a new C function, or `None` if there is no room for one.
pub fn new_upcall(t: &Mutator, target: Obj<'_>, parameters: Vec<Place>, results: Vec<Place>) -> Option<usize> {
    let upcall = Box::new(Upcall { target: Global::new(target), parameters, results });
    let code = machine::trampoline(&upcall);
    let Some(function) = install(&code) else {
        upcall.target.release(t);
        return None;
    };
    UPCALLS.lock().insert(function, (upcall, code.len()));
    Some(function)
}

/// False if `function` is no upcall.
pub fn free_upcall(t: &Mutator, function: usize) -> bool {
    let Some((upcall, bytes)) = UPCALLS.lock().remove(&function) else { return false };
    upcall.target.release(t);
    code_arena().release(function, bytes);
    true
}

/// # Safety
/// Only the machine code may call it.
pub(super) unsafe extern "C" fn run(upcall: &Upcall, call: &mut Call) {
    let thread = vm().library.attach_for_upcall().unwrap_or_else(|| fail("its thread cannot join the VM"));
    if thread.running.load(Relaxed) {
        fail("it comes from a function that was linked as critical");
    }
    let serve = |t: &mut Mutator| {
        if t.scoped(|t| upcall.serve(t, call)).is_err() {
            let exception = t.pending().expect("the call threw");
            fail(&format!("{}: {}", exception.class(), exceptions::message_of(exception).unwrap_or_default()));
        }
    };
    // SAFETY: the thread is the current one, and in native code.
    unsafe { Mutator::from_native(thread.jni_env(), serve) }
}

/// C has no exceptions, so the program cannot go on.
fn fail(reason: &str) -> ! {
    eprintln!("cortado: an upcall failed: {reason}");
    std::process::abort()
}

impl Upcall {
    fn serve(&self, t: &mut Mutator, call: &mut Call) -> Throws<()> {
        let (handle, mut buffer) = (self.target.handle(), [0u64; 4]);
        let method = linkers::target(Linker::InvokeBasic, handle.obj(t)).expect("a method handle has code");
        let mut arguments = SmallVec::<[Value; 8]>::new();
        arguments.push(handle.into());
        for (&place, &kind) in self.parameters.iter().zip(&method.signature.arguments[1..]) {
            let word = if place == Place::Results { buffer.as_mut_ptr() as u64 } else { call.argument(place) };
            // SAFETY: every parameter is a primitive.
            arguments.push(unsafe { Value::from_bits(t, kind, word) });
        }
        // The call may free the upcall.
        let results = SmallVec::<[Place; 2]>::from_slice(&self.results);
        let result = t.call(method, &arguments)?;
        if results.len() == 1 {
            buffer[0] = result.to_bits(t);
        }
        let mut offset = 0;
        for place in results {
            call.set_result(place, buffer[offset / size_of::<u64>()]);
            offset += place.buffered_bytes();
        }
        Ok(())
    }
}
