//! The machine code between Java's calling convention and that of System V, on x86-64.
//!
//! An adapter keeps the function in `r12`, the caller's handle mark and floor in `r13` and `r14`, and the result in
//! `rbx`, all of which C preserves.

#![expect(clippy::useless_conversion, reason = "dynasm converts the number of each register")]

use std::mem::offset_of;

use cortado_api::abi::{REGISTER_ARGUMENTS, frame, thread};
use cortado_classfile::Kind;
use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynasmApi, DynasmLabelApi, VecAssembler};

use crate::execution::{Anchor, entry};
use crate::foreign::upcall::{self, Upcall};
use crate::foreign::{Place, Plan, Source, check_stack, lock, rethrow, unlock};
use crate::objects::HandleStack;
use crate::threads::{CAUTION, Local, resume_with_care};
use crate::{Class, Method, Thread};

macro_rules! emit {
    ($assembler:expr; $($instructions:tt)*) => { dynasmrt::dynasm!($assembler; .arch x64; $($instructions)*) };
}

const RAX: u8 = 0;
const RDI: u8 = 7;
/// The same in both conventions.
const ARGUMENT_REGISTERS: [u8; REGISTER_ARGUMENTS] = [RDI, 6, 2, 1, 8, 9];
const VECTOR_ARGUMENTS: u8 = 8;

const LOCAL: usize = offset_of!(Thread, local);
const ANCHOR: i32 = (LOCAL + offset_of!(Local, anchor)) as i32;
const HANDLE_MARK: i32 = (LOCAL + offset_of!(Local, handles) + offset_of!(HandleStack, len)) as i32;
const HANDLE_FLOOR: i32 = (LOCAL + offset_of!(Local, handle_floor)) as i32;
const STACK_FLOOR: i32 = (LOCAL + offset_of!(Local, stack_floor)) as i32;
const PENDING: i32 = (LOCAL + offset_of!(Local, pending)) as i32;
const RUNNING: i32 = offset_of!(Thread, running) as i32;

/// Gives out the places of a C function's arguments, in order.
pub(super) fn argument_places() -> impl FnMut(Kind) -> Place {
    let (mut general, mut vector) = (ARGUMENT_REGISTERS.into_iter(), 0..VECTOR_ARGUMENTS);
    let mut stack = (0..).step_by(size_of::<u64>());
    move |kind| {
        let register = match kind {
            Kind::Float | Kind::Double => vector.next().map(Place::Vector),
            _ => general.next().map(Place::General),
        };
        register.or_else(|| stack.next().map(Place::Stack)).expect("the stack has no end")
    }
}

pub(super) fn result_place(kind: Kind) -> Place {
    if matches!(kind, Kind::Float | Kind::Double) { Place::Vector(0) } else { Place::General(RAX) }
}

fn argument(index: usize) -> i32 {
    thread::ARGUMENTS + (index * size_of::<u64>()) as i32
}

struct Adapter<'a> {
    code: VecAssembler<X64Relocation>,
    plan: &'a Plan,
    /// What the frame's slots hold for the collector. Two more slots follow, for the addresses of results and `errno`.
    handles: Vec<Source>,
}

pub(super) fn adapter(plan: &Plan) -> Vec<u8> {
    let sources = plan.moves.iter().map(|&(source, _)| source);
    let handles = sources.filter(|source| matches!(source, Source::Handle(_) | Source::Class)).collect();
    let mut adapter = Adapter { code: VecAssembler::new(0), plan, handles };
    adapter.enter();
    if !plan.is_critical {
        adapter.leave_java();
    }
    plan.moves.iter().for_each(|&(source, place)| adapter.pass(source, place));
    emit!(adapter.code; call r12);
    adapter.keep_results();
    if !plan.is_critical {
        adapter.return_to_java();
    }
    adapter.deliver();
    adapter.rare_cases();
    adapter.code.finalize().expect("every label is defined")
}

impl Adapter<'_> {
    fn passes_to(&self, place: Place) -> bool {
        self.plan.moves.iter().any(|step| step.1 == place)
    }

    fn slot_of(&self, place: Place) -> i32 {
        frame::slot(self.handles.len() + usize::from(place == Place::Errno))
    }

    fn call(&mut self, function: *const ()) {
        emit!(self.code; mov rdi, r15; mov rsi, rbp; mov rax, QWORD function as i64; call rax);
    }

    fn jump(&mut self, address: usize) {
        emit!(self.code; mov rax, QWORD address as i64; jmp rax);
    }

    /// Builds the frame, and moves every argument out of its register.
    fn enter(&mut self) {
        if !self.passes_to(Place::Function) {
            emit!(self.code; mov r12, [rbx + offset_of!(Method, native) as i32]; test r12, r12; jle ->unbound);
        }
        let end = |step: &(Source, Place)| if let Place::Stack(offset) = step.1 { offset as usize + 8 } else { 0 };
        let outgoing = self.plan.moves.iter().map(end).max().unwrap_or(0).next_multiple_of(16);
        let rest = frame::size(self.handles.len() + 2) - entry::NATIVE_FRAME + outgoing;
        emit!(self.code; push rbp; mov rbp, rsp; push rbx; push self.handles.len() as i32; sub rsp, rest as i32);
        let words = self.plan.moves.iter().flat_map(|step| match step.0 {
            Source::Word(index) => index..index + 1,
            Source::Interior(index) => index..index + 2,
            _ => 0..0,
        });
        for index in words.filter(|&index| index < REGISTER_ARGUMENTS) {
            emit!(self.code; mov [r15 + argument(index)], Rq(ARGUMENT_REGISTERS[index]));
        }
        for (slot, &source) in self.handles.iter().enumerate() {
            let mut register = RAX;
            match source {
                Source::Handle(index @ ..REGISTER_ARGUMENTS) => register = ARGUMENT_REGISTERS[index],
                Source::Handle(index) => emit!(self.code; mov rax, [r15 + argument(index)]),
                _ => emit!(self.code
                    ; mov rax, [rbx + offset_of!(Method, owner) as i32]
                    ; mov rax, [rax + offset_of!(Class, mirror) as i32]
                ),
            }
            emit!(self.code; mov [rbp + frame::slot(slot)], Rq(register));
        }
    }

    /// Makes the frame fit to be walked, and does what `safepoint::suspend` does.
    fn leave_java(&mut self) {
        emit!(self.code
            ; mov rax, QWORD Anchor::in_native(0).return_slot as i64
            ; mov [r15 + ANCHOR + offset_of!(Anchor, base) as i32], rbp
            ; mov [r15 + ANCHOR + offset_of!(Anchor, return_slot) as i32], rax
            ; mov QWORD [r15 + ANCHOR + offset_of!(Anchor, registers) as i32], 0
            ; cmp rsp, [r15 + STACK_FLOOR]
            ; jbe ->overflow
            ; ->has_room:
        );
        if self.plan.is_synchronized {
            self.call(lock as _);
        }
        emit!(self.code
            ; mov r13, [r15 + HANDLE_MARK]
            ; mov r14, [r15 + HANDLE_FLOOR]
            ; mov [r15 + HANDLE_FLOOR], r13
            ; mov BYTE [r15 + offset_of!(Thread, frames_are_old) as i32], 0
            ; mov BYTE [r15 + RUNNING], 0
        );
    }

    fn pass(&mut self, source: Source, place: Place) {
        const R10: u8 = 10;
        const R12: u8 = 12;
        let register = match place {
            Place::General(register) => register,
            Place::Function => R12,
            _ => R10,
        };
        let handle = self.handles.iter().position(|&other| other == source).map_or(0, frame::slot);
        match source {
            Source::Word(index) => emit!(self.code; mov Rq(register), [r15 + argument(index)]),
            Source::Interior(index) => emit!(self.code
                ; mov Rq(register), [r15 + argument(index)]
                ; add Rq(register), [r15 + argument(index + 1)]
            ),
            // A collection may be moving the object, but it does not change whether the slot is null.
            Source::Handle(_) | Source::Class => emit!(self.code
                ; lea Rq(register), [rbp + handle]
                ; mov r11, [rbp + handle]
                ; test r11, r11
                ; cmovz Rq(register), r11
            ),
            Source::Env => emit!(self.code; lea Rq(register), [r15 + offset_of!(Thread, jni_functions) as i32]),
        }
        let slot = self.slot_of(place);
        match place {
            Place::General(_) | Place::Function => {}
            Place::Vector(number) => emit!(self.code; movq Rx(number), r10),
            Place::Stack(offset) => emit!(self.code; mov [rsp + offset as i32], r10),
            Place::Results | Place::Errno => emit!(self.code; mov [rbp + slot], r10),
        }
    }

    fn keep_results(&mut self) {
        let (results, errno) = (self.slot_of(Place::Results), self.slot_of(Place::Errno));
        let is_buffered = self.passes_to(Place::Results);
        if is_buffered {
            emit!(self.code; mov r10, [rbp + results]);
        }
        let mut offset = 0;
        for &place in &self.plan.results {
            match place {
                Place::General(number) => emit!(self.code; mov rbx, Rq(number)),
                Place::Vector(number) => emit!(self.code; movq rbx, Rx(number)),
                _ => unreachable!("results are in registers"),
            }
            if is_buffered {
                emit!(self.code; mov [r10 + offset], rbx);
                offset += place.buffered_bytes() as i32;
            }
        }
        if self.passes_to(Place::Errno) {
            self.call(libc::__errno_location as _);
            emit!(self.code; mov eax, [rax]; mov r10, [rbp + errno]; mov [r10], eax);
        }
    }

    /// What `safepoint::resume` does, and the end of the call's handles.
    fn return_to_java(&mut self) {
        emit!(self.code
            ; mov BYTE [r15 + RUNNING], 1
            ; mov rax, QWORD CAUTION.as_ptr() as i64
            ; cmp BYTE [rax], 0
            ; jne ->stop
            ; ->restarted:
            ; mov [r15 + HANDLE_MARK], r13
            ; mov [r15 + HANDLE_FLOOR], r14
        );
        if self.plan.is_synchronized {
            self.call(unlock as _);
        }
        emit!(self.code; cmp QWORD [r15 + PENDING], 0; jne ->throw);
    }

    fn deliver(&mut self) {
        match self.plan.result_kind {
            Kind::Boolean => emit!(self.code; xor eax, eax; test bl, bl; setnz al),
            Kind::Byte => emit!(self.code; movsx eax, bl),
            Kind::Char => emit!(self.code; movzx eax, bx),
            Kind::Short => emit!(self.code; movsx eax, bx),
            Kind::Reference => emit!(self.code; mov rax, rbx; test rax, rax; jz >null; mov rax, [rax]; null:),
            _ => emit!(self.code; mov rax, rbx),
        }
        emit!(self.code; leave; ret);
    }

    fn rare_cases(&mut self) {
        emit!(self.code; ->unbound:);
        self.jump(entry::native());
        if self.plan.is_critical {
            return;
        }
        emit!(self.code; ->stop:);
        self.call(resume_with_care as _);
        emit!(self.code; jmp ->restarted; ->overflow:);
        self.call(check_stack as _);
        emit!(self.code; test eax, eax; jz ->has_room; jmp >transfer; ->throw:);
        self.call(rethrow as _);
        emit!(self.code; transfer:);
        self.jump(entry::transfer());
    }
}

/// The registers and the stack arguments of a call, from C or to it. Registers are by hardware number.
#[derive(Default)]
#[repr(C)]
pub struct Call {
    general: [u64; 10],
    vector: [u64; VECTOR_ARGUMENTS as usize],
    /// The address of the arguments on the stack.
    pub stack: usize,
}

impl Call {
    #[inline]
    pub fn register(&mut self, place: Place) -> &mut u64 {
        match place {
            Place::General(number) => &mut self.general[usize::from(number)],
            Place::Vector(number) => &mut self.vector[usize::from(number)],
            _ => unreachable!("it is no register"),
        }
    }

    /// Calls `function` with the registers and `stack_words` of the stack, and keeps those that hold results.
    ///
    /// # Safety
    /// It must be a C function that takes these arguments.
    #[unsafe(naked)]
    pub unsafe extern "C" fn make(&mut self, function: usize, stack_words: usize) {
        std::arch::naked_asm!(
            "push rbp; mov rbp, rsp; push rbx; mov rbx, rdi; mov r11, rsi",
            "mov rcx, rdx; shl rdx, 3; sub rsp, rdx; and rsp, -16",
            "mov rsi, [rbx + {stack}]; mov rdi, rsp; rep movsq",
            ".irp number, 0, 1, 2, 3, 4, 5, 6, 7",
            r"movsd xmm\number, [rbx + {vector} + 8 * \number]",
            ".endr",
            "mov rax, [rbx]; mov rcx, [rbx + 8]; mov rdx, [rbx + 16]",
            "mov rsi, [rbx + 48]; mov rdi, [rbx + 56]; mov r8, [rbx + 64]; mov r9, [rbx + 72]",
            "call r11",
            "mov [rbx], rax; mov [rbx + 16], rdx; movsd [rbx + {vector}], xmm0; movsd [rbx + {vector} + 8], xmm1",
            "mov rbx, [rbp - 8]; leave; ret",
            vector = const offset_of!(Call, vector),
            stack = const offset_of!(Call, stack),
        )
    }
}

/// The code of the C function that stands for `upcall`.
pub(super) fn trampoline(upcall: &Upcall) -> Vec<u8> {
    let (mut code, entry) = (VecAssembler::<X64Relocation>::new(0), enter_upcall as *const ());
    emit!(code; mov r10, QWORD std::ptr::from_ref(upcall) as i64; mov r11, QWORD entry as i64; jmp r11);
    code.finalize().expect("it has no labels")
}

/// Takes the [`Upcall`] in `r10`. Unless there is a result, `rax` returns the first argument, as a function must that
/// returns a struct in memory.
#[unsafe(naked)]
unsafe extern "C" fn enter_upcall() {
    std::arch::naked_asm!(
        "push rbp; mov rbp, rsp; sub rsp, {size}",
        "mov [rsp], rdi; mov [rsp + 8], rcx; mov [rsp + 16], rdx",
        "mov [rsp + 48], rsi; mov [rsp + 56], rdi; mov [rsp + 64], r8; mov [rsp + 72], r9",
        ".irp number, 0, 1, 2, 3, 4, 5, 6, 7",
        r"movsd [rsp + {vector} + 8 * \number], xmm\number",
        ".endr",
        "lea rax, [rbp + 16]; mov [rsp + {stack}], rax",
        "mov rdi, r10; mov rsi, rsp; call {run}",
        "mov rax, [rsp]; mov rdx, [rsp + 16]; movsd xmm0, [rsp + {vector}]; movsd xmm1, [rsp + {vector} + 8]",
        "leave; ret",
        size = const size_of::<Call>().next_multiple_of(16),
        vector = const offset_of!(Call, vector),
        stack = const offset_of!(Call, stack),
        run = sym upcall::run,
    )
}
