//! Strings. Native code always gets a copy, which it gives back to be freed.

use std::ffi::c_void;

use cortado_classfile::text::encode_utf16;
use cortado_runtime::objects::strings::Characters;

use crate::jni::arrays::{copy_out, mark_copy};
use crate::prelude::*;

fn units(t: &Mutator, string: Handle) -> Vec<u16> {
    Characters::of(string.obj(t)).to_utf16()
}

/// A copy in modified UTF-8, for `free`.
pub fn to_c_string(t: &mut Mutator, text: &str) -> Throws<*const u8> {
    copy_out(t, &[&cortado_classfile::text::encode(text)[..], &[0]].concat())
}

pub fn from_utf16(t: &mut Mutator, (units, length): (*mut u16, i32)) -> Throws<Handle> {
    // SAFETY: native code passes that many units.
    strings::from_utf16(t, if length > 0 { unsafe { std::slice::from_raw_parts(units, length as usize) } } else { &[] })
}

pub fn length(t: &mut Mutator, string: Handle) -> Throws<i32> {
    Ok(match Characters::of(string.obj(t)) {
        Characters::Latin1(bytes) => bytes.len(),
        Characters::Utf16(units) => units.len(),
    } as i32)
}

pub fn utf8_length(t: &mut Mutator, string: Handle) -> Throws<i64> {
    Ok(encode_utf16(&units(t, string)).len() as i64)
}

pub fn copy_utf16(t: &mut Mutator, (string, is_copy): (Handle, *mut u8)) -> Throws<*const u16> {
    mark_copy(is_copy, true);
    copy_out(t, &[&units(t, string)[..], &[0]].concat())
}

pub fn copy_utf8(t: &mut Mutator, (string, is_copy): (String, *mut u8)) -> Throws<*const u8> {
    mark_copy(is_copy, true);
    to_c_string(t, &string)
}

pub fn release(_: &mut Mutator, (_, copy): (usize, *mut c_void)) -> Throws<()> {
    // SAFETY: the copy came from `copy_out`.
    unsafe { libc::free(copy) };
    Ok(())
}

fn part(t: &mut Mutator, string: Handle, start: i32, count: i32) -> Throws<Vec<u16>> {
    let length = length(t, string)?;
    let range = super::region(t, "String", length as usize, start, count)?;
    Ok(match Characters::of(string.obj(t)) {
        Characters::Latin1(bytes) => Characters::Latin1(&bytes[range]).to_utf16(),
        Characters::Utf16(units) => units[range].to_vec(),
    })
}

pub fn utf16_region(t: &mut Mutator, (string, start, count, buffer): (Handle, i32, i32, *mut u16)) -> Throws<()> {
    let units = part(t, string, start, count)?;
    // SAFETY: native code gives room for the region.
    unsafe { buffer.copy_from(units.as_ptr(), units.len()) };
    Ok(())
}

pub fn utf8_region(t: &mut Mutator, (string, start, count, buffer): (Handle, i32, i32, *mut u8)) -> Throws<()> {
    let mut bytes = encode_utf16(&part(t, string, start, count)?);
    bytes.extend((!buffer.is_null()).then_some(0));
    // SAFETY: native code gives room for the region and its terminator.
    unsafe { buffer.copy_from(bytes.as_ptr(), bytes.len()) };
    Ok(())
}
