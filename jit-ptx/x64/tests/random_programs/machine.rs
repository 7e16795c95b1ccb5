//! Just enough of a runtime to run the generated methods. Every stub and call moves both arrays.

use std::arch::{asm, naked_asm};
use std::sync::atomic::AtomicUsize;
use std::sync::{LazyLock, Mutex};

use cortado_api::abi::{Stub, ThreadState, frame};
use cortado_api::{CompileRequest, CompiledCode, Compiler, Diagnostics, Level, Location, SiteFrame, VmView};
use cortado_classfile::FrameMaps;
use cortado_heap::low_memory;

use crate::evaluate::{self, Outcome};
use crate::generate::{ARRAY_LENGTH, DESCRIPTOR};
use crate::view::{METHOD, Vm};

const CODE_BYTES: usize = 2 << 20;
const RUBBISH: u64 = 0x0bad_0bad_0bad_0bad;

/// The address of the stub table, whose every entry is [`stop`].
pub static STUBS: LazyLock<usize> = LazyLock::new(|| {
    let table = low_memory::reserve(8 * Stub::COUNT).unwrap();
    // SAFETY: the memory has just been reserved.
    unsafe { (table as *mut [extern "C" fn(); Stub::COUNT]).write([stop; Stub::COUNT]) };
    table
});

/// The record of the one callee.
pub static CALLEE: extern "C" fn() = stop;

static CODE: LazyLock<Mutex<usize>> = LazyLock::new(|| low_memory::reserve_executable(CODE_BYTES).unwrap().into());

#[derive(Clone, Copy)]
#[repr(C)]
struct Array {
    header: u64,
    length: u64,
    elements: [i32; ARRAY_LENGTH],
}

#[repr(C)]
struct Machine<'a> {
    /// First, so that `r15` points to the whole machine.
    thread: ThreadState,
    vm: &'a Vm,
    maps: FrameMaps,
    code: CompiledCode,
    start: usize,
    /// The arrays go from each pair to the next, so that a stale reference is not soon right again.
    spaces: [[Array; 2]; 7],
    moves: usize,
}

/// What [`stop`] saves.
#[repr(C)]
struct Registers {
    vector: [u64; 16],
    general: [u64; 16],
    padding: u64,
    return_address: usize,
}

#[unsafe(naked)]
extern "C" fn stop() {
    naked_asm!(
        "push rax",
        ".irp r, r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp, rax, rbx, rdx, rcx, rax", r"push \r", ".endr",
        "sub rsp, 128",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15", r"movsd [rsp + 8 * \n], xmm\n", ".endr",
        "mov rdi, r15",
        "mov rsi, rsp",
        "call {stopped}",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15", r"movsd xmm\n, [rsp + 8 * \n]", ".endr",
        "add rsp, 128",
        ".irp r, rax, rcx, rdx, rbx, r8, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15", r"pop \r", ".endr",
        "add rsp, 8",
        "ret",
        stopped = sym stopped,
    )
}

extern "C" fn stopped(machine: &mut Machine, registers: &mut Registers) {
    let offset = (registers.return_address - machine.start) as u32;
    let site = machine.code.sites.iter().find(|site| site.return_offset == offset).expect("a call is not a site");
    let references: Vec<_> = match &site.frame {
        SiteFrame::Optimised(site) => {
            assert_eq!(site.trap, None);
            site.references.to_vec()
        }
        &SiteFrame::Baseline { bci, depth } => {
            let code = &machine.vm.code;
            let slots = machine.maps.references_at(code, &machine.vm.class.pool, bci.into()).into_iter();
            slots
                .filter(|&slot| slot < u32::from(code.max_locals + depth))
                .map(|it| Location::Frame(frame::slot(it as usize)))
                .collect()
        }
    };
    let [from, to] = [0, 1].map(|step| (machine.moves + step) % machine.spaces.len());
    machine.moves += 1;
    machine.spaces[to] = machine.spaces[from];
    machine.spaces[from].iter_mut().for_each(|array| array.elements.fill(RUBBISH as i32));
    let addresses = |space: usize| machine.spaces[space].each_ref().map(|array| &raw const *array as u64);
    for location in references {
        let word = match location {
            Location::General(number) => &mut registers.general[usize::from(number)],
            // SAFETY: a site names slots of its own frame, which `rbp` points to.
            Location::Frame(offset) => unsafe { &mut *(registers.general[5] as *mut u64).byte_offset(offset as isize) },
            Location::Vector(_) => panic!("a reference is in a vector register"),
        };
        *word = addresses(to)[addresses(from).iter().position(|address| address == word).expect("not a reference")];
    }
    // A method is called through `rbx`, and a stub through the table.
    if machine.code.bytes[..offset as usize].ends_with(&[0xff, 0x13]) {
        let mut arguments: [u64; 8] = *machine.thread.arguments.first_chunk().unwrap();
        arguments[..6].copy_from_slice(&[7, 6, 2, 1, 8, 9].map(|number| registers.general[number]));
        (1..15).filter(|&number| number != 5).for_each(|number| registers.general[number] = RUBBISH);
        registers.vector.fill(RUBBISH);
        registers.general[0] = evaluate::callee(arguments) as u64;
    }
}

/// Compiles and runs the VM's method. Also gives the number of times that the arrays moved.
pub fn run(vm: &Vm, compiler: &dyn Compiler, level: Level, arguments: [u64; 8]) -> (Outcome, usize) {
    let request = CompileRequest { method: METHOD, level, loop_entry: None };
    let code = compiler.compile(vm, request, &Diagnostics::default()).unwrap();
    assert!(code.bytes.len() <= CODE_BYTES);
    let start = CODE.lock().unwrap();
    // SAFETY: the code fits, and the lock keeps other tests out.
    unsafe { (*start as *mut u8).copy_from(code.bytes.as_ptr(), code.bytes.len()) };
    let mut machine = Machine {
        // SAFETY: the state is all integers.
        thread: ThreadState { stack_limit: AtomicUsize::new(usize::MAX), ..unsafe { std::mem::zeroed() } },
        maps: FrameMaps::new(&vm.code, vm.method(METHOD).pool, DESCRIPTOR, true),
        vm,
        code,
        start: *start,
        spaces: [[Array { header: 0, length: ARRAY_LENGTH as u64, elements: [0; ARRAY_LENGTH] }; 2]; 7],
        moves: 0,
    };
    let [first, second] = machine.spaces[0].each_ref().map(|array| &raw const *array as u64);
    machine.thread.arguments[6..10].copy_from_slice(&[arguments[6], arguments[7], first, second]);
    let result: i64;
    // SAFETY: this is the calling convention of `abi`.
    unsafe {
        asm!(
            "push rbx", "push rbx", "call rax", "pop rbx", "pop rbx",
            inout("rax") *start => result,
            in("rdi") arguments[0], in("rsi") arguments[1], in("rdx") arguments[2],
            in("rcx") arguments[3], in("r8") arguments[4], in("r9") arguments[5],
            in("r15") &raw mut machine,
            out("r12") _, out("r13") _, out("r14") _,
            clobber_abi("C"),
        );
    }
    ((result, machine.spaces[machine.moves % machine.spaces.len()].map(|array| array.elements)), machine.moves)
}
