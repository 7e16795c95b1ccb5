//! The linker of JDK 17's `jdk.incubator.foreign`, which exchanges every register of a call through a buffer.

use cortado_runtime::foreign::{self, Call, Convention, Place};

use crate::prelude::*;

const UPCALLS: &str = "jdk/internal/foreign/abi/ProgrammableUpcallHandler";

/// The buffer, as `BufferLayout` arranges it for System V. A vector register takes two words.
#[derive(Default)]
#[repr(C, align(16))]
struct Buffer {
    function: usize,
    stack_bytes: usize,
    stack: usize,
    general: [u64; GENERAL.len()],
    vector: [[u64; 2]; 8],
    general_results: [u64; GENERAL_RESULTS.len()],
    vector_results: [[u64; 2]; 2],
    x87_results: [[u64; 2]; 2],
}

/// Hardware numbers, in the order of the buffer.
const GENERAL: [u8; 7] = [7, 6, 2, 1, 8, 9, 0];
const GENERAL_RESULTS: [u8; 2] = [0, 2];

/// Pairs the words of a buffer with their registers.
fn registers<'b>(
    numbers: &'static [u8],
    general: &'b mut [u64],
    vector: &'b mut [[u64; 2]],
) -> impl Iterator<Item = (Place, &'b mut u64)> {
    let vector = (0..).map(Place::Vector).zip(vector.iter_mut().map(|[low, _]| low));
    numbers.iter().copied().map(Place::General).zip(general).chain(vector)
}

impl Buffer {
    fn arguments(&mut self) -> impl Iterator<Item = (Place, &mut u64)> {
        registers(&GENERAL, &mut self.general, &mut self.vector)
    }

    fn results(&mut self) -> impl Iterator<Item = (Place, &mut u64)> {
        registers(&GENERAL_RESULTS, &mut self.general_results, &mut self.vector_results)
    }
}

pub fn register(natives: &mut Natives) {
    // Both serve only a compiler that would make the call without the buffer.
    natives.class("jdk/internal/invoke/NativeEntryPoint").inert(&["registerNatives", "vmStorageToVMReg"]);
    natives
        .class("jdk/internal/foreign/abi/ProgrammableInvoker")
        .inert(&["registerNatives", "generateAdapter"])
        .native("invokeNative", downcall);
    natives.class(UPCALLS).inert(&["registerNatives", "supportsOptimizedUpcalls"]).native(
        "allocateUpcallStub",
        |t, target: Handle| match foreign::new_upcall(t, target.obj(t), Convention::Through(upcall)) {
            Some(function) => Ok(function as i64),
            None => Err(exceptions::out_of_memory(t, "Failed to allocate upcall stub")),
        },
    );
}

fn downcall(t: &mut Mutator, (_, buffer): (i64, *mut Buffer)) -> Throws<()> {
    // SAFETY: the library has filled in such a buffer for this call.
    let (buffer, mut call) = (unsafe { &mut *buffer }, Call::default());
    call.stack = buffer.stack;
    buffer.arguments().for_each(|(place, word)| *call.register(place) = *word);
    // SAFETY: the program vouches for the function and its descriptor.
    t.blocking(|| unsafe { call.make(buffer.function, buffer.stack_bytes.div_ceil(size_of::<u64>())) });
    buffer.results().for_each(|(place, word)| *word = *call.register(place));
    t.check_pending()
}

fn upcall(t: &mut Mutator, target: Handle, call: &mut Call) -> Throws<()> {
    let mut buffer = Buffer { stack: call.stack, ..Buffer::default() };
    buffer.arguments().for_each(|(place, word)| *word = *call.register(place));
    buffer.general_results[0] = buffer.general[0];
    let arguments = [target.into(), Value::Long(&raw mut buffer as i64)];
    t.call_named(UPCALLS, "invoke", "(Ljava/lang/invoke/MethodHandle;J)V", &arguments)?;
    buffer.results().for_each(|(place, word)| *call.register(place) = *word);
    Ok(())
}
