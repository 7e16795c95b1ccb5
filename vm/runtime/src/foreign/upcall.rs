//! C functions that call a method handle.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use cortado_api::Linker;
use parking_lot::Mutex;

use crate::execution::linkers;
use crate::foreign::machine::{self, Call};
use crate::foreign::{Place, code_arena, install};
use crate::{Global, Handle, Mutator, Obj, Throws, exceptions, faults, vm};

/// How a call from C becomes one of the method handle.
pub enum Convention {
    /// The handle takes and returns only primitives, which are in these places.
    Direct { parameters: Vec<Place>, results: [Option<Place>; 2] },
    /// This function makes the call, given the handle.
    Through(fn(&mut Mutator, Handle, &mut Call) -> Throws<()>),
}

pub(super) struct Upcall {
    target: Global,
    convention: Convention,
}

/// By the address of the function, with the size of its code.
static UPCALLS: Mutex<BTreeMap<usize, (Box<Upcall>, usize)>> = Mutex::new(BTreeMap::new());

/// The address of a new C function, or `None` if there is no room for one.
pub fn new_upcall(t: &Mutator, target: Obj<'_>, convention: Convention) -> Option<usize> {
    let upcall = Box::new(Upcall { target: Global::new(target), convention });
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
    faults::crash(format_args!("an upcall failed: {reason}"))
}

impl Upcall {
    #[inline]
    fn serve(&self, t: &mut Mutator, call: &mut Call) -> Throws<()> {
        // The places of the results are copied, since the call may free the upcall.
        let (parameters, results) = match self.convention {
            Convention::Direct { ref parameters, results } => (parameters, results),
            Convention::Through(function) => return function(t, self.target.handle(), call),
        };
        let (handle, mut buffer) = (self.target.handle().obj(t), [0u64; 4]);
        let method = linkers::target(Linker::InvokeBasic, handle).expect("a method handle has code");
        t.state().arguments[0] = handle.address() as u64;
        for (index, &place) in parameters.iter().enumerate() {
            t.state().arguments[1 + index] = match place {
                Place::Results => buffer.as_mut_ptr() as u64,
                // SAFETY: the function's descriptor says that C passes an argument there.
                Place::Stack(offset) => unsafe { ((call.stack + offset as usize) as *const u64).read() },
                register => *call.register(register),
            };
        }
        // SAFETY: the arguments have just been put in place.
        let result = unsafe { t.call_passed(method) }?;
        match results {
            [Some(first), Some(second)] => {
                *call.register(first) = buffer[0];
                *call.register(second) = buffer[first.buffered_bytes() / size_of::<u64>()];
            }
            [Some(only), None] => *call.register(only) = result,
            [None, _] => {}
        }
        Ok(())
    }
}
