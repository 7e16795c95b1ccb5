//! The runtime's machine code for x86-64: every way into and out of a Java frame. `cortado_api::abi` has the rules.

use std::arch::{asm, global_asm};
use std::ffi::c_void;
use std::mem::offset_of;

use cortado_api::abi::{Stub, frame, thread};

use crate::execution::{LeafBody, LeafCall, interpreter, leaf, linkers, native, stubs};
use crate::threads::Local;
use crate::{Method, Mutator, Thread, continuations};

/// Where to go on, abandoning the Rust frames and perhaps some Java frames.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Transfer {
    pub stack_pointer: usize,
    pub base: usize,
    pub target: usize,
    /// Goes in `rax`.
    pub result: u64,
    /// Goes in `rdi`. With `image_words`, also the words to copy to the stack, from `stack_pointer` up.
    pub buffer: usize,
    pub image_words: usize,
}

/// What a stub saves, lowest address first.
#[repr(C)]
pub(crate) struct Registers {
    pub general: [u64; 16],
    pub vector: [u64; 16],
    pub stub: u64,
    pub return_address: usize,
}

impl Registers {
    /// How many words, from the first, are registers.
    pub const SAVED: usize = 32;

    pub fn relocate(&mut self, base: usize) {
        self.general[5] = base as u64;
    }

    pub fn result(&self) -> u64 {
        self.general[0]
    }

    pub fn base(&self) -> usize {
        self.general[5] as usize
    }
}

/// What the interpreter asks of its machine code. It travels in `rax` and `rdx`.
#[repr(C)]
pub(crate) struct Action(u64, u64);

impl Action {
    /// Follow the thread's [`Transfer`].
    pub const TRANSFER: Self = Self(2, 0);

    /// Call this method or table entry with the thread's arguments.
    #[inline]
    pub fn call(callee: usize) -> Self {
        Self(0, callee as u64)
    }

    #[inline]
    pub fn return_with(bits: u64) -> Self {
        Self(1, bits)
    }

    /// From a mount: make this much room on the stack, and thaw frames into it.
    #[inline]
    pub fn thaw(bytes: usize) -> Self {
        Self(3, bytes as u64)
    }

    /// From a leaf or a native method's first call: go to the method's own entry, with the thread's arguments.
    pub const DECLINE: Self = Self(0, 0);
}

/// The number of the stub that a deoptimised frame calls when it is returned to.
pub(crate) const RETURN_TO_DEOPTIMISED: u64 = Stub::COUNT as u64;
/// The size of a mount's frame, and of a native method's without its handles.
pub(crate) const NATIVE_FRAME: usize = 16;
/// The word of a native method's frame that says how many of its slots are handles.
pub(crate) const NATIVE_HANDLES: i32 = frame::POSITION;
const STUB_BYTES: usize = 16;
const TRANSFER: usize = offset_of!(Thread, transfer);
const LEAF: usize = offset_of!(Thread, local) + offset_of!(Local, leaf);

global_asm!(
    r#"
.macro cortado_function name
    .p2align 4
    .globl \name
    .hidden \name
    .type \name, @function
\name:
.endm
.macro cortado_label name
    .globl \name
    .hidden \name
\name:
.endm
.macro cortado_spill_arguments
    mov [r15 + {arguments}], rdi
    mov [r15 + {arguments} + 8], rsi
    mov [r15 + {arguments} + 16], rdx
    mov [r15 + {arguments} + 24], rcx
    mov [r15 + {arguments} + 32], r8
    mov [r15 + {arguments} + 40], r9
.endm
.macro cortado_load_arguments
    mov rdi, [r15 + {arguments}]
    mov rsi, [r15 + {arguments} + 8]
    mov rdx, [r15 + {arguments} + 16]
    mov rcx, [r15 + {arguments} + 24]
    mov r8, [r15 + {arguments} + 32]
    mov r9, [r15 + {arguments} + 40]
.endm
.macro cortado_native_frame
    push rbp
    mov rbp, rsp
    push rbx
    push 0
    cortado_spill_arguments
    mov rdx, rbx
.endm
.macro cortado_call_runtime function
    mov rdi, r15
    mov rsi, rbp
    call \function
.endm

.text
// (thread, method) -> result, called from Rust.
cortado_function cortado_call_java
    push rbp
    mov rbp, rsp
    push rbx
    push r12
    push r13
    push r14
    push r15
    push rax
    mov r15, rdi
    mov rbx, rsi
    cortado_load_arguments
    call [rbx]
cortado_label cortado_return_to_rust
    pop rcx
    pop r15
    pop r14
    pop r13
    pop r12
    pop rbx
    pop rbp
    ret

// The interpreter returns here to make each call, so that no Rust frame lies between two Java frames.
cortado_function cortado_interpreted
    cortado_spill_arguments
.Linterpret:
    push rbp
    mov rbp, rsp
    mov r12, rsp
    mov eax, [rbx + {frame_size}]
    sub r12, rax
    cmp r12, [r15 + {stack_limit}]
    jbe .Lcheck_room
.Lenter:
    mov rsp, r12
    mov rdx, rbx
    cortado_call_runtime {enter}
.Lact:
    test eax, eax
    jnz .Lleave
    mov rbx, rdx
    // An interpreted callee wants the arguments where they already are.
    lea rax, [rip + .Linterpret]
    lea rcx, [rip + cortado_interpreted]
    cmp rcx, [rbx]
    je .Lcall
    cortado_load_arguments
    mov rax, [rbx]
.Lcall:
    call rax
cortado_label cortado_return_to_interpreter
    mov rdx, rax
    cortado_call_runtime {after_call}
    jmp .Lact
.Lleave:
    cmp eax, 1
    jne .Ltransfer
    mov rax, rdx
    leave
    ret
.Lcheck_room:
    mov rdx, r12
    cortado_call_runtime {has_room}
    test al, al
    jnz .Lenter
    jmp .Ltransfer
cortado_label cortado_resume_interpreter
    cortado_call_runtime {resume}
    jmp .Lact

cortado_function cortado_native
    cortado_native_frame
    cortado_call_runtime {call_native}
    test eax, eax
    jnz .Lleave
    leave
    jmp .Ldeclined

cortado_function cortado_enter_continuation
    cortado_native_frame
    xor r12d, r12d
    cortado_call_runtime {enter_continuation}
    test eax, eax
    jnz .Lmounted
    mov rbx, rdx
    cortado_load_arguments
    call [rbx]
cortado_label cortado_return_to_mount
    mov r12, rax
    cortado_call_runtime {returned_to_mount}
.Lmounted:
    cmp eax, 3
    jne .Lleave
    sub rsp, rdx
    mov rdx, r12
    cortado_call_runtime {thaw}
    jmp .Ltransfer

cortado_function cortado_yield_continuation
    push rbp
    mov rbp, rsp
    cortado_call_runtime {yield_continuation}
    jmp .Lleave

cortado_function cortado_leaf
    push rbp
    mov [r15 + {leaf_base}], rsp
    mov [r15 + {leaf_method}], rbx
    cortado_spill_arguments
    mov rdi, r15
    call [rbx + {leaf}]
    mov qword ptr [r15 + {leaf_base}], 0
    pop rcx
    test eax, eax
    jz .Ldeclined
    mov rax, rdx
    ret
.Ldeclined:
    cortado_load_arguments
    jmp [rbx + {own_entry}]
cortado_label cortado_abandon_leaf
    mov rbp, rsp
    cortado_call_runtime {abandon_leaf}
    jmp .Ltransfer

// The linkers that need no dispatch, for each scale of references. `linkers::ROUTE` has the offsets. What is out of
// the ordinary goes to Rust.
.macro cortado_follow step, scale, target=eax
    test rax, rax
    jz cortado_redirected
    mov r10, [rip + {route} + 8 * \step]
    mov \target, [r10 + \scale * rax]
.endm
.irp scale, 1, 8
cortado_function cortado_invoke_basic_\scale
    mov rax, rdi
    cortado_follow 0, 1
    cortado_follow 1, \scale
    cortado_follow 2, \scale
    cortado_follow 3, \scale, rbx
    jmp [rbx]
cortado_function cortado_link_to_special_\scale
    test rdi, rdi
    jz cortado_redirected
cortado_label cortado_link_to_static_\scale
    cortado_spill_arguments
    movzx eax, byte ptr [rbx + {last_argument}]
    mov rax, [r15 + {arguments} + 8 * rax]
    cortado_follow 2, 1
    cortado_follow 3, \scale, rbx
    jmp [rbx]
.endr
cortado_function cortado_link_to_native
    cortado_spill_arguments
    movzx eax, byte ptr [rbx + {last_argument}]
    mov rax, [r15 + {arguments} + 8 * rax]
    add rax, [rip + {route} + 32]
    jmp [rax]

// These two pass the call on to another method, or throw, and leave no frame.
cortado_function cortado_selector
    lea r11, [rip + {select}]
    sub rbx, {selector_entry}
    jmp .Lredirect
cortado_function cortado_redirected
    lea r11, [rip + {redirect}]
.Lredirect:
    push rbp
    mov rbp, rsp
    cortado_spill_arguments
    mov rdx, rbx
    cortado_call_runtime r11
    test eax, eax
    jnz .Ltransfer
    mov rbx, rdx
    cortado_load_arguments
    pop rbp
    jmp [rbx]

cortado_function cortado_stubs
.set cortado_stub_number, 0
.rept {stub_count} + 1
    .p2align 4
    push offset cortado_stub_number
    jmp .Lstub
.set cortado_stub_number, cortado_stub_number + 1
.endr
.Lstub:
    sub rsp, 256
.set cortado_saved, 0
.irp register, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    mov [rsp + cortado_saved], \register
.set cortado_saved, cortado_saved + 8
.endr
.irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movsd [rsp + 128 + 8 * \number], xmm\number
.endr
    mov rdi, r15
    mov rsi, rsp
    call {run_stub}
    test al, al
    jz .Ltransfer
cortado_label cortado_leave_stub
.set cortado_saved, 0
.irp register, rax, rcx, rdx, rbx, rax, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14
    mov \register, [rsp + cortado_saved]
.set cortado_saved, cortado_saved + 8
.endr
    mov rax, [rsp]
.irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movsd xmm\number, [rsp + 128 + 8 * \number]
.endr
    add rsp, 264
    ret

// The return address of a frame whose code has become invalid.
cortado_function cortado_return_to_deoptimised
    call cortado_stubs + {stub_bytes} * {stub_count}
cortado_label cortado_deoptimising
    ud2

cortado_function cortado_throw
    push rbp
    mov rbp, rsp
    mov rdx, rax
    cortado_call_runtime {throw}
cortado_label cortado_transfer
.Ltransfer:
    mov rsp, [r15 + {transfer_stack_pointer}]
    mov rbp, [r15 + {transfer_base}]
    mov rdi, [r15 + {transfer_buffer}]
    mov rcx, [r15 + {transfer_image_words}]
    jrcxz .Lcopied
    mov rsi, rdi
    mov rdi, rsp
    rep movsq
.Lcopied:
    mov rax, [r15 + {transfer_result}]
    jmp [r15 + {transfer_target}]
"#,
    arguments = const thread::ARGUMENTS,
    stack_limit = const thread::STACK_LIMIT,
    frame_size = const offset_of!(Method, frame_size),
    own_entry = const offset_of!(Method, own_entry),
    selector_entry = const offset_of!(Method, selector_entry),
    stub_count = const Stub::COUNT,
    stub_bytes = const STUB_BYTES,
    transfer_stack_pointer = const TRANSFER + offset_of!(Transfer, stack_pointer),
    transfer_base = const TRANSFER + offset_of!(Transfer, base),
    transfer_target = const TRANSFER + offset_of!(Transfer, target),
    transfer_result = const TRANSFER + offset_of!(Transfer, result),
    transfer_buffer = const TRANSFER + offset_of!(Transfer, buffer),
    transfer_image_words = const TRANSFER + offset_of!(Transfer, image_words),
    enter = sym interpreter::enter,
    after_call = sym interpreter::after_call,
    resume = sym interpreter::resume,
    has_room = sym interpreter::has_room,
    call_native = sym native::call_native,
    leaf = const offset_of!(Method, leaf),
    leaf_base = const LEAF + offset_of!(LeafCall, base),
    leaf_method = const LEAF + offset_of!(LeafCall, method),
    abandon_leaf = sym leaf::abandon,
    last_argument = const offset_of!(Method, last_argument),
    route = sym linkers::ROUTE,
    enter_continuation = sym continuations::enter,
    returned_to_mount = sym continuations::returned,
    thaw = sym continuations::thaw,
    yield_continuation = sym continuations::suspend,
    select = sym linkers::select,
    redirect = sym linkers::redirect,
    run_stub = sym stubs::run,
    throw = sym stubs::throw,
);

macro_rules! labels {
    ($($(#[$doc:meta])* $name:ident = $symbol:ident,)*) => {$(
        $(#[$doc])*
        #[inline]
        pub(crate) fn $name() -> usize {
            unsafe extern "C" {
                fn $symbol();
            }
            $symbol as *const () as usize
        }
    )*};
}

labels! {
    /// The entry point of a method that has only bytecode.
    interpreted = cortado_interpreted,
    native = cortado_native,
    leaf = cortado_leaf,
    /// Throws in the caller of a leaf, given the stack pointer at the leaf's base.
    abandon_leaf = cortado_abandon_leaf,
    invoke_basic = cortado_invoke_basic_1,
    link_to_static = cortado_link_to_static_1,
    link_to_special = cortado_link_to_special_1,
    /// The same three, for shifted references.
    scaled_invoke_basic = cortado_invoke_basic_8,
    scaled_link_to_static = cortado_link_to_static_8,
    scaled_link_to_special = cortado_link_to_special_8,
    link_to_native = cortado_link_to_native,
    /// The entry point of the other linkers, and of abstract methods.
    redirected = cortado_redirected,
    /// What an interface table calls until its entry has been selected.
    selector = cortado_selector,
    return_to_rust = cortado_return_to_rust,
    return_to_interpreter = cortado_return_to_interpreter,
    /// Goes on at a frame's position, or throws there if an exception is pending.
    resume_interpreter = cortado_resume_interpreter,
    return_to_deoptimised = cortado_return_to_deoptimised,
    /// The return address of a frame that has come back through [`return_to_deoptimised`].
    deoptimising = cortado_deoptimising,
    enter_continuation = cortado_enter_continuation,
    yield_continuation = cortado_yield_continuation,
    return_to_mount = cortado_return_to_mount,
    /// Restores the [`Registers`] at the stack pointer, and returns.
    leave_stub = cortado_leave_stub,
    /// Follows the thread's [`Transfer`].
    transfer = cortado_transfer,
    first_stub = cortado_stubs,
    throw = cortado_throw,
}

/// The address of each stub, in the order of [`Stub`].
pub(crate) fn stub_addresses() -> [usize; Stub::COUNT] {
    let mut addresses = std::array::from_fn(|number| first_stub() + STUB_BYTES * number);
    (addresses[Stub::Throw as usize], addresses[Stub::Copy as usize]) = (throw(), super::copy::address());
    addresses
}

/// Changes the target of a call that other threads may be running.
///
/// # Safety
/// A [`DirectCall`](cortado_api::DirectCall) must end at `return_address`, within 2 GB of `target`.
pub(crate) unsafe fn redirect_call(return_address: usize, target: usize) {
    let distance = target.wrapping_sub(return_address) as u32;
    // SAFETY: the caller vouches for the bytes. One store within a cache line is atomic, aligned or not.
    unsafe { asm!("mov [{} - 4], {:e}", in(reg) return_address, in(reg) distance, options(nostack, preserves_flags)) };
}

/// The function that runs a leaf: where the processor allows, a copy that uses wide vectors.
pub(super) fn for_this_processor<F: LeafBody>() -> usize {
    extern "C" fn plain<F: LeafBody>(t: Mutator) -> Action {
        leaf::run::<F>(t)
    }
    #[target_feature(enable = "avx2,fma")]
    extern "C" fn wide<F: LeafBody>(t: Mutator) -> Action {
        leaf::run::<F>(t)
    }
    let is_wide = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    (if is_wide { wide::<F> as *const () } else { plain::<F> as *const () }) as usize
}

/// Calls `method`. If it throws, the exception is left pending.
///
/// # Safety
/// `thread` must be the current thread, running, with the method's arguments in its state.
pub(crate) unsafe fn call_java(thread: &Thread, method: &Method) -> u64 {
    unsafe extern "C" {
        fn cortado_call_java(thread: *const c_void, method: *const c_void) -> u64;
    }
    // SAFETY: the caller vouches for both.
    unsafe { cortado_call_java(std::ptr::from_ref(thread).cast(), std::ptr::from_ref(method).cast()) }
}
