//! Kernels that need nothing of the VM, as code that any thread may run, whether the VM knows it or not.

use std::arch::asm;

use cortado_api::abi::{MAX_ARGUMENTS, Target, ThreadState};
use cortado_api::{Bailout, SubtypeTest};
use cortado_graph::ir::{Op, Test};
use cortado_graph::kernel::Function;
use dynasmrt::mmap::{ExecutableBuffer, MutableBuffer};

use crate::optimising::{Entry, assembler, check_processor, generate};

/// Where in `ThreadState::arguments` a kernel leaves how many values it returns, and then the values.
pub(crate) const RESULTS: usize = MAX_ARGUMENTS / 2;

pub struct NativeKernel(ExecutableBuffer);

/// The memory through which one thread runs a kernel.
pub struct KernelFrame(Box<ThreadState>);

impl Default for KernelFrame {
    fn default() -> Self {
        // SAFETY: the state is all integers.
        Self(Box::new(unsafe { std::mem::zeroed() }))
    }
}

impl NativeKernel {
    /// Compiles a function that has so many `arguments`.
    pub fn compile(
        function: &Function,
        arguments: usize,
        (target, may_use_avx512): (Target, bool),
    ) -> Result<Self, Bailout> {
        check_processor()?;
        let graph = &function.graph;
        let needs_the_vm = |node| match *graph.op(node) {
            Op::If { condition } | Op::Select { condition } => {
                matches!(condition.test, Test::Subtype | Test::InstanceOf { how: SubtypeTest::General, .. })
            }
            Op::Return => graph.inputs(node).len() >= RESULTS,
            Op::Unwind | Op::CurrentThread | Op::ThreadState => true,
            ref op => op.has_state(),
        };
        if arguments > RESULTS || graph.nodes().any(needs_the_vm) {
            return Err(Bailout("the kernel needs the VM".into()));
        }
        let (code, _) =
            generate(graph, &function.schedule, assembler(target, may_use_avx512), Entry::Kernel, &|_| false)?;
        let install = || {
            let mut buffer = MutableBuffer::new(code.bytes.len())?;
            buffer.set_len(code.bytes.len());
            buffer.copy_from_slice(&code.bytes);
            buffer.make_exec()
        };
        install().map(Self).map_err(|error| Bailout(format!("no memory for the kernel: {error}")))
    }

    /// Calls the function, and gives the values that it returns.
    ///
    /// # Safety
    /// The function must stay within its objects with these arguments, and none of them may move meanwhile.
    pub unsafe fn run<'a>(&self, frame: &'a mut KernelFrame, arguments: &[u64]) -> &'a [u64] {
        let state = &mut *frame.0;
        state.arguments[..arguments.len()].copy_from_slice(arguments);
        // SAFETY: this is the calling convention of `abi`, and the caller vouches for what the code touches.
        unsafe {
            asm!(
                "push rbx", "push rbx", "call rax", "pop rbx", "pop rbx",
                inout("rax") self.0.as_ptr() => _,
                in("r15") &raw mut *state,
                out("r12") _, out("r13") _, out("r14") _,
                clobber_abi("C"),
            );
        }
        &state.arguments[RESULTS + 1..][..state.arguments[RESULTS] as usize]
    }
}
