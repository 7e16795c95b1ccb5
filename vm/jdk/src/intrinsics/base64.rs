//! The inner loops of `java.util.Base64`.

use base64_simd::{AsOut, Base64, STANDARD_NO_PAD, URL_SAFE_NO_PAD};

use crate::intrinsics::{part, span};
use crate::prelude::*;

pub fn register(natives: &mut Natives) {
    natives.class("java/util/Base64$Encoder").leaf(
        "encodeBlock",
        leaf!(|_, _: Obj, source: Obj, from: i32, end: i32, target: Obj, to: i32, is_url: bool| {
            let bytes = part::<u8>(source, from, end - from).filter(|bytes| bytes.len() % 3 == 0)?;
            _ = alphabet(is_url).encode(bytes, output(source, target, to, bytes.len() / 3 * 4)?.as_out());
        }),
    );
    natives.class("java/util/Base64$Decoder").leaf(
        "decodeBlock",
        leaf!(|_, _: Obj, source: Obj, from: i32, end: i32, target: Obj, to: i32, is_url: bool, is_mime: bool| {
            // The last group may hold padding, and is left to the caller. Line breaks would fail each attempt.
            let text = part::<u8>(source, from, (end - from - 1) / 4 * 4).filter(|_| !is_mime)?;
            let bytes = output(source, target, to, text.len() / 4 * 3)?;
            alphabet(is_url).check(text).ok()?;
            alphabet(is_url).decode(text, bytes.as_out()).ok()?.len() as i32
        }),
    );
}

fn alphabet(is_url: bool) -> &'static Base64 {
    if is_url { &URL_SAFE_NO_PAD } else { &STANDARD_NO_PAD }
}

fn output<'t>(source: Obj<'_>, target: Obj<'t>, start: i32, length: usize) -> Option<&'t mut [u8]> {
    // SAFETY: the only other slice is of the source.
    (source != target).then(|| unsafe { target.elements_mut() })?.get_mut(span(start, length.try_into().ok()?)?)
}
