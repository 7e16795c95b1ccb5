//! The System V calling convention, as far as JNI needs it. This is the crate's only processor-specific code.
//!
//! Arguments and results travel in registers that depend only on whether they are floating-point. So one function
//! can serve a whole family such as `Call<Type>Method`: it returns its result in both registers.

use std::ffi::c_void;

use crate::binding::{Argument, Arguments, Outcome, conjure, to_word};
use crate::prelude::*;

/// `rax` and `xmm0`.
#[repr(C)]
pub struct Returned(u64, f64);

/// Runs a C function's `body` as the VM. Of the handles that it makes, only the result stays. If it throws, the
/// result is zero.
///
/// # Safety
/// `env` must be the calling thread's, and `words` what C code passes for `A`.
#[inline]
pub unsafe fn enter<A: Arguments, R: Outcome>(
    env: *mut c_void,
    words: [u64; 4],
    body: impl FnOnce(&mut Mutator, A) -> Throws<R>,
) -> Returned {
    let run = |t: &mut Mutator| {
        let mark = t.handle_mark();
        // SAFETY: the caller vouches for the words.
        let outcome = match unsafe { A::from_words(t, |index| words[index]) } {
            Some(arguments) => body(t, arguments).and_then(|outcome| outcome.into_value(t)),
            None => throw!(t, "NullPointerException"),
        };
        let object = if let Ok(Value::Object(Some(handle))) = outcome { handle.try_obj(t) } else { None };
        t.release_handles(mark);
        match outcome {
            Ok(Value::Object(_)) | Err(_) => to_word(object.map(|object| t.handle(object)).into()),
            Ok(value) => to_word(value),
        }
    };
    // SAFETY: native code is calling, on the thread of `env`.
    let word = unsafe { Mutator::from_native(env, run) };
    Returned(word, f64::from_bits(word))
}

/// The address of a JNI function with this body. Its parameters are those after the `JNIEnv*`.
pub fn function<F, A: Arguments, R: Outcome>(_body: F) -> usize
where
    F: Fn(&mut Mutator, A) -> Throws<R> + Copy,
{
    unsafe extern "C" fn entry<F, A: Arguments, R: Outcome>(
        env: *mut c_void,
        a: u64,
        b: u64,
        c: u64,
        d: u64,
    ) -> Returned
    where
        F: Fn(&mut Mutator, A) -> Throws<R> + Copy,
    {
        // SAFETY: the JNI specification gives the types, and registers beyond them are never looked at.
        unsafe { enter(env, [a, b, c, d], conjure::<F>()) }
    }
    entry::<F, A, R> as *const () as usize
}

/// A value that C code passed.
///
/// # Safety
/// If `kind` is a reference, `word` must be a `jobject`.
pub unsafe fn from_word(t: &Mutator, kind: Kind, word: u64) -> Value {
    // SAFETY: the caller vouches for the word.
    unsafe { if kind == Kind::Reference { Handle::from_word(t, word).into() } else { Value::from_bits(t, kind, word) } }
}

/// What a `va_list` points to.
#[repr(C)]
pub struct VaList {
    integer_offset: u32,
    float_offset: u32,
    stack: *const u64,
    registers: *const u8,
}

impl VaList {
    /// The next argument, with C's promotion of `float` undone.
    ///
    /// # Safety
    /// There must be one, of this kind.
    pub unsafe fn next(&mut self, kind: Kind) -> u64 {
        let (offset, end, step) = match kind {
            Kind::Float | Kind::Double => (&mut self.float_offset, 176, 16),
            _ => (&mut self.integer_offset, 48, 8),
        };
        let place = if *offset < end {
            self.registers.wrapping_add(std::mem::replace(offset, *offset + step) as usize).cast()
        } else {
            let following = self.stack.wrapping_add(1);
            std::mem::replace(&mut self.stack, following)
        };
        // SAFETY: the caller passed an argument there.
        let word = unsafe { place.read() };
        if kind == Kind::Float { (f64::from_bits(word) as f32).to_bits().into() } else { word }
    }
}

/// Defines a variadic C function, which stable Rust cannot do. It has `$fixed` named parameters, and calls `$target`
/// with those and a `va_list`, for which `$register` is the next argument register.
macro_rules! variadic {
    ($(#[$attribute:meta])* $name:ident, $fixed:literal, $register:literal, $target:path) => {
        $(#[$attribute])*
        #[unsafe(naked)]
        pub unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "sub rsp, 200",
                ".cfi_adjust_cfa_offset 200",
                "mov [rsp], rdi; mov [rsp + 8], rsi; mov [rsp + 16], rdx",
                "mov [rsp + 24], rcx; mov [rsp + 32], r8; mov [rsp + 40], r9",
                "movaps [rsp + 48], xmm0; movaps [rsp + 64], xmm1; movaps [rsp + 80], xmm2; movaps [rsp + 96], xmm3",
                "movaps [rsp + 112], xmm4; movaps [rsp + 128], xmm5; movaps [rsp + 144], xmm6; movaps [rsp + 160], xmm7",
                concat!("mov dword ptr [rsp + 176], 8 * ", $fixed),
                "mov dword ptr [rsp + 180], 48",
                "lea rax, [rsp + 208]",
                "mov [rsp + 184], rax",
                "mov [rsp + 192], rsp",
                concat!("lea ", $register, ", [rsp + 176]"),
                "call {target}",
                "add rsp, 200",
                ".cfi_adjust_cfa_offset -200",
                "ret",
                ".cfi_endproc",
                target = sym $target,
            )
        }
    };
}
pub(crate) use variadic;

#[cfg(test)]
mod tests {
    use super::*;

    unsafe extern "C" fn weigh(pairs: u64, list: &mut VaList) -> f64 {
        // SAFETY: the test passes that many pairs.
        let mut pair =
            || unsafe { list.next(Kind::Long) as f64 * f64::from(f32::from_bits(list.next(Kind::Float) as u32)) };
        (0..pairs).map(|_| pair()).sum()
    }
    variadic!(weigh_all, 1, "rsi", weigh);

    #[test]
    fn variadic_arguments_come_from_registers_and_then_the_stack() {
        // SAFETY: the shim is such a function, and gets the nine pairs that it is promised.
        let sum = unsafe {
            let weigh: unsafe extern "C" fn(u64, ...) -> f64 = std::mem::transmute(weigh_all as unsafe extern "C" fn());
            weigh(9, 1u64, 0.5, 2u64, 1.5, 3u64, 2.5, 4u64, 3.5, 5u64, 4.5, 6u64, 5.5, 7u64, 6.5, 8u64, 7.5, 9u64, 8.5)
        };
        assert_eq!(sum, (1..=9).map(|n| f64::from(n) * (f64::from(n) - 0.5)).sum::<f64>());
    }
}
