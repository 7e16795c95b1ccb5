//! Gathering and scattering the bits that a mask selects.

use std::arch::x86_64::{_pdep_u64, _pext_u64};

use crate::prelude::*;

pub fn register(natives: &mut Natives) {
    natives
        .class("java/lang/Long")
        .leaf("compress", leaf!(|_, bits: i64, mask: i64| compress(bits, mask)?))
        .leaf("expand", leaf!(|_, bits: i64, mask: i64| expand(bits, mask)?));
    natives
        .class("java/lang/Integer")
        .leaf("compress", leaf!(|_, bits: i32, mask: i32| compress(bits.into(), widen(mask))? as i32))
        .leaf("expand", leaf!(|_, bits: i32, mask: i32| expand(bits.into(), widen(mask))? as i32));
}

fn widen(mask: i32) -> i64 {
    mask.cast_unsigned().into()
}

fn compress(bits: i64, mask: i64) -> Option<i64> {
    // SAFETY: the processor has the instruction.
    is_x86_feature_detected!("bmi2").then(|| unsafe { _pext_u64(bits as u64, mask as u64) } as i64)
}

fn expand(bits: i64, mask: i64) -> Option<i64> {
    // SAFETY: the processor has the instruction.
    is_x86_feature_detected!("bmi2").then(|| unsafe { _pdep_u64(bits as u64, mask as u64) } as i64)
}
