//! Keeps each [`DirectCall`] aimed at the code that its callee has now.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Acquire;

use cortado_api::{DirectCall, MethodRef};
use parking_lot::Mutex;

use crate::execution::entry;
use crate::jit::Installed;
use crate::{Method, vm};

/// The detour of each call in the code cache, by the call's callee and its return address.
static CALLS: Mutex<BTreeMap<(MethodRef, usize), usize>> = Mutex::new(BTreeMap::new());

fn key(code: &Installed, call: &DirectCall) -> (MethodRef, usize) {
    (call.callee, code.start + call.return_offset as usize)
}

/// Starts to maintain the calls of new code.
pub(super) fn link(code: &Installed) {
    for call in &code.direct_calls {
        let (key, detour, mut calls) = (key(code, call), code.start + call.detour as usize, CALLS.lock());
        calls.insert(key, detour);
        // SAFETY: a compilation keeps the methods that it has named in memory.
        aim(unsafe { Method::from_ref(call.callee) }, key.1, detour);
    }
}

/// Forgets the calls of code that is about to be freed.
pub(super) fn unlink(code: &Installed) {
    code.direct_calls.iter().for_each(|call| _ = CALLS.lock().remove(&key(code, call)));
}

/// Follows a change of the method's entry point.
pub(crate) fn relink(callee: &Method) {
    for (&(_, return_address), &detour) in CALLS.lock().range((callee.as_ref(), 0)..(callee.as_ref(), usize::MAX)) {
        aim(callee, return_address, detour);
    }
}

/// Only with [`CALLS`] locked, so that the last change of the entry point wins.
fn aim(callee: &Method, return_address: usize, detour: usize) {
    // The other entry points need to be told which method is meant.
    let compiled = Some(callee.entry.load(Acquire)).filter(|&entry| vm().jit.code_at(entry).is_some());
    // SAFETY: the call is listed, so its code has not been freed; and both targets are in the code cache too.
    unsafe { entry::redirect_call(return_address, compiled.unwrap_or(detour)) };
}
