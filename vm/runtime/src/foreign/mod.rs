//! Calls between Java and C: native methods through JNI, and the downcalls and upcalls of `java.lang.foreign`.
//!
//! A [`Plan`] says how a call's words get to where C wants them. Each distinct plan is turned into machine code once,
//! an adapter, which stays for the life of the VM.

#[path = "x86_64.rs"]
mod machine;
mod upcall;

use std::sync::LazyLock;

use cortado_classfile::Kind;
use cortado_heap::low_memory;
use hashbrown::HashMap;
use parking_lot::Mutex;

pub use self::machine::Call;
pub use self::upcall::{Convention, free_upcall, new_upcall};
use crate::execution::entry::Action;
use crate::execution::{SharedFrame, throw_action};
use crate::jit::Arena;
use crate::threads::monitor;
use crate::{Handle, Method, Mutator, Throws, exceptions};

const CODE_BYTES: usize = 32 << 20;
const CODE_ALIGNMENT: usize = 32;

/// Where a value is at a call of a C function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Place {
    /// A register, by hardware number.
    General(u8),
    Vector(u8),
    /// The word at this offset among the arguments on the stack.
    Stack(u32),
    /// The address to call.
    Function,
    /// The address of the buffer for a result that takes several registers.
    Results,
    /// The address at which to store `errno` after the call.
    Errno,
}

impl Place {
    /// The room that a register takes in the buffer of [`Self::Results`].
    #[inline]
    pub fn buffered_bytes(self) -> usize {
        if let Self::Vector(_) = self { 16 } else { 8 }
    }
}

/// What is passed. Numbers are positions among the Java arguments.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Source {
    Word(usize),
    /// The address of an object, or zero, plus the next argument. Only for critical calls.
    Interior(usize),
    /// A JNI reference to an argument, or to the method's class.
    Handle(usize),
    Class,
    Env,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Plan {
    /// If none goes to [`Place::Function`], the function is that of the native method which is being called.
    pub moves: Vec<(Source, Place)>,
    pub results: Vec<Place>,
    /// What a single result is made into. A reference comes from C as a JNI reference.
    pub result_kind: Kind,
    /// The thread keeps running as Java, so no collection can start. The function must not call back.
    pub is_critical: bool,
    /// The first reference is locked meanwhile.
    pub is_synchronized: bool,
}

impl Plan {
    fn of_native(method: &Method) -> Self {
        let argument = |(index, &kind): (usize, &Kind)| match kind {
            Kind::Reference => (Source::Handle(index), kind),
            _ => (Source::Word(index), kind),
        };
        let hidden = [Source::Env].into_iter().chain(method.is_static().then_some(Source::Class));
        let arguments = method.signature().arguments.iter().enumerate().map(argument);
        let mut next_place = machine::argument_places();
        let moves = hidden.map(|source| (source, Kind::Reference)).chain(arguments);
        Self {
            moves: moves.map(|(source, kind)| (source, next_place(kind))).collect(),
            results: vec![machine::result_place(method.signature().result)],
            result_kind: method.signature().result,
            is_critical: false,
            is_synchronized: method.is_synchronized(),
        }
    }

    /// The entry point, in the calling convention of Java code, of the adapter that carries out the plan.
    pub fn adapter(self, t: &mut Mutator) -> Throws<usize> {
        static ADAPTERS: LazyLock<Mutex<HashMap<Plan, usize>>> = LazyLock::new(Mutex::default);
        let mut adapters = ADAPTERS.lock();
        let known = adapters.get(&self).copied();
        let adapter =
            known.or_else(|| install(&machine::adapter(&self)).inspect(|&new| _ = adapters.insert(self, new)));
        drop(adapters);
        adapter.ok_or_else(|| exceptions::out_of_memory(t, "no room for the adapter of a native call"))
    }
}

/// Sends the calls of a native method that is bound to a JNI function straight to its adapter.
pub(crate) fn adapt_native(t: &mut Mutator, method: &Method) -> Throws<()> {
    Plan::of_native(method).adapter(t).map(|adapter| method.set_entry(adapter))
}

fn code_arena() -> &'static Arena {
    static ARENA: LazyLock<Arena> = LazyLock::new(|| match low_memory::reserve_executable(CODE_BYTES) {
        Ok(start) => Arena::new(start, CODE_BYTES, CODE_ALIGNMENT),
        Err(_) => Arena::new(0, 0, CODE_ALIGNMENT),
    });
    &ARENA
}

fn install(code: &[u8]) -> Option<usize> {
    let start = code_arena().allocate(code.len())?;
    // SAFETY: the arena has just handed out this memory.
    unsafe { std::ptr::copy_nonoverlapping(code.as_ptr(), start as *mut u8, code.len()) };
    Some(start)
}

// What adapters call for their rare cases, with the frame fit to be walked.

extern "C" fn check_stack(mut t: Mutator) -> Action {
    t.check_stack().map_or_else(|thrown| throw_action(&mut t, thrown), |()| Action::DECLINE)
}

extern "C" fn rethrow(mut t: Mutator) {
    _ = t.check_pending().map_err(|thrown| throw_action(&mut t, thrown));
}

fn subject(frame: SharedFrame) -> Handle {
    // SAFETY: the first slot of a native method's frame is the handle of its receiver or its class.
    unsafe { Handle::from_raw(frame.slot(0).cast()) }.expect("a slot has an address")
}

extern "C" fn lock(mut t: Mutator, frame: SharedFrame) {
    monitor::enter(&mut t, subject(frame));
}

extern "C" fn unlock(t: Mutator, frame: SharedFrame) {
    monitor::try_exit(&t, subject(frame).obj(&t));
}
