//! Options and file names, between text and the bytes that the locale writes it in.
//!
//! In the C locale, too, the bytes are taken for UTF-8, so that the text can name files.

use std::ffi::{CStr, CString, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

pub fn decode(bytes: &[u8]) -> String {
    let convert = || {
        let (text, mut wide) = (CString::new(bytes).ok()?, vec![0; bytes.len()]);
        // SAFETY: the text ends with a zero, and `wide` has the room that is stated.
        let length = in_users_locale(|| unsafe { mbstowcs(wide.as_mut_ptr(), text.as_ptr(), wide.len()) })?;
        wide.get(..length)?.iter().map(|&code| char::from_u32(code)).collect()
    };
    (!bytes.is_ascii()).then(convert).flatten().unwrap_or_else(|| String::from_utf8_lossy(bytes).into_owned())
}

pub fn encode(text: &str) -> OsString {
    /// The most bytes that a character takes in any locale of the C library.
    const LONGEST: usize = 16;
    let convert = || {
        let wide = Vec::from_iter(text.chars().map(u32::from).chain([0]));
        let mut bytes = vec![0; LONGEST * wide.len()];
        // SAFETY: `wide` ends with a zero, and `bytes` has the room that is stated.
        let length = in_users_locale(|| unsafe {
            libc::wcstombs(bytes.as_mut_ptr().cast(), wide.as_ptr().cast(), bytes.len())
        })?;
        Some(OsString::from_vec(bytes.get(..length)?.to_vec()))
    };
    (!text.is_ascii()).then(convert).flatten().unwrap_or_else(|| text.into())
}

/// The file that an option names.
pub fn path(text: &str) -> PathBuf {
    encode(text).into()
}

/// `None` in the C locale.
fn in_users_locale<R>(body: impl FnOnce() -> R) -> Option<R> {
    // SAFETY: the locale is this thread's only until it is freed, and `nl_langinfo` gives a C string.
    unsafe {
        let locale = Some(libc::newlocale(libc::LC_CTYPE_MASK, c"".as_ptr(), std::ptr::null_mut()));
        let outer = libc::uselocale(locale.filter(|locale| !locale.is_null())?);
        let result = (CStr::from_ptr(libc::nl_langinfo(libc::CODESET)) != c"ANSI_X3.4-1968").then(body);
        libc::freelocale(libc::uselocale(outer));
        result
    }
}

unsafe extern "C" {
    fn mbstowcs(wide: *mut u32, text: *const libc::c_char, room: usize) -> usize;
}
