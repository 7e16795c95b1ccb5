//! Options as the locale reads their bytes.

use std::ffi::{CStr, CString};

/// In the C locale, too, the text is taken for UTF-8, so that it can name files.
pub(super) fn decode(bytes: &[u8]) -> String {
    let converted = if bytes.is_ascii() { None } else { convert(bytes) };
    converted.unwrap_or_else(|| String::from_utf8_lossy(bytes).into_owned())
}

fn convert(bytes: &[u8]) -> Option<String> {
    let (text, mut wide) = (CString::new(bytes).ok()?, vec![0; bytes.len()]);
    // SAFETY: the locale is this thread's only for a moment, and no text has more characters than bytes.
    let length = unsafe {
        let locale = Some(libc::newlocale(libc::LC_CTYPE_MASK, c"".as_ptr(), std::ptr::null_mut()));
        let locale = locale.filter(|locale| !locale.is_null())?;
        let outer = libc::uselocale(locale);
        let is_c = CStr::from_ptr(libc::nl_langinfo(libc::CODESET)) == c"ANSI_X3.4-1968";
        let length = (!is_c).then(|| mbstowcs(wide.as_mut_ptr(), text.as_ptr(), wide.len()));
        libc::freelocale(libc::uselocale(outer));
        length?
    };
    wide.get(..length)?.iter().map(|&code| char::from_u32(code)).collect()
}

unsafe extern "C" {
    fn mbstowcs(wide: *mut u32, text: *const libc::c_char, room: usize) -> usize;
}
