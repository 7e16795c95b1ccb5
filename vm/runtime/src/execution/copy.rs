//! `Stub::Copy`. Most copies are short, and must cost their caller no register that the convention does not name.

use std::arch::global_asm;

global_asm!(
    r#"
// Copies up to twice `size` bytes, as a first and a last part that may overlap. Both are read before either is written.
.macro cortado_copy_ends size, move, first, last
    \move \first, [rsi]
    \move \last, [rsi + rdx - \size]
    \move [rdi], \first
    \move [rdi + rdx - \size], \last
    ret
.endm

.text
    .p2align 5
    .globl cortado_copy
    .hidden cortado_copy
    .type cortado_copy, @function
cortado_copy:
    cmp rdx, 16
    ja .Lcopy_over_16
    cmp edx, 8
    jb .Lcopy_under_8
    cortado_copy_ends 8, mov, rax, r11
.Lcopy_under_8:
    cmp edx, 4
    jb .Lcopy_under_4
    cortado_copy_ends 4, mov, eax, r11d
.Lcopy_under_4:
    cmp edx, 1
    ja .Lcopy_over_1
    jb .Lcopy_done
    movzx eax, byte ptr [rsi]
    mov [rdi], al
.Lcopy_done:
    ret
.Lcopy_over_1:
    cortado_copy_ends 2, mov, ax, r11w
.Lcopy_over_16:
    cmp rdx, 32
    ja .Lcopy_over_32
    cortado_copy_ends 16, movups, xmm14, xmm15
.Lcopy_over_32:
    cmp rdx, 64
    ja .Lcopy_over_64
    movups xmm12, [rsi + 16]
    movups xmm13, [rsi + rdx - 32]
    movups xmm14, [rsi]
    movups xmm15, [rsi + rdx - 16]
    movups [rdi + 16], xmm12
    movups [rdi + rdx - 32], xmm13
    movups [rdi], xmm14
    movups [rdi + rdx - 16], xmm15
    ret
.Lcopy_over_64:
.irp register, rcx, r8, r9, r10
    push \register
.endr
    sub rsp, 104
.irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
    movsd [rsp + 8 * \number], xmm\number
.endr
    call qword ptr [rip + {memmove}@GOTPCREL]
.irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
    movsd xmm\number, [rsp + 8 * \number]
.endr
    add rsp, 104
.irp register, r10, r9, r8, rcx
    pop \register
.endr
    ret
"#,
    memmove = sym libc::memmove,
);

pub(super) fn address() -> usize {
    unsafe extern "C" {
        fn cortado_copy();
    }
    cortado_copy as *const () as usize
}
