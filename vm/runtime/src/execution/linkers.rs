//! Calls that are passed on to another method: the method-handle linkers, and first calls through an interface.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use cortado_api::{Linker, MethodRef, Selection};

use crate::classes::lookup;
use crate::exceptions::LinkError;
use crate::execution::entry::{self, Action};
use crate::execution::{Anchor, RawArguments, unwind};
use crate::{Method, Mutator, Obj, exceptions, known_fields};

known_fields! {
    "java/lang/invoke/MethodHandle" { FORM = "form" }
    "java/lang/invoke/LambdaForm" { ENTRY = "vmentry" }
    "java/lang/invoke/MemberName" { RESOLVED = "method" }
    "java/lang/invoke/ResolvedMethodName" { pub VMTARGET = "vmtarget", pub VMHOLDER = "vmholder" }
    "jdk/internal/foreign/abi/NativeEntryPoint" { ADAPTER = "downcallStubAddress" }
}

/// For machine code: the offsets on the way from a method handle to its method, and that of a `NativeEntryPoint`'s
/// adapter.
pub(super) static ROUTE: [AtomicUsize; 5] = [const { AtomicUsize::new(0) }; 5];

pub(crate) fn entry_of(linker: Linker) -> usize {
    if let Some(offset) = (linker == Linker::Native).then(|| ADAPTER.try_offset()).flatten() {
        ROUTE[4].store(offset, Relaxed);
        return entry::link_to_native();
    }
    for (word, field) in ROUTE.iter().zip([&FORM, &ENTRY, &RESOLVED, &VMTARGET]) {
        let Some(offset) = field.try_offset() else { return entry::redirected() };
        word.store(offset, Relaxed);
    }
    match (linker, cortado_heap::reference_shift()) {
        // A `NativeEntryPoint` that has no adapter comes with a method handle to call instead, as the first argument.
        (Linker::InvokeBasic | Linker::Native, 0) => entry::invoke_basic(),
        (Linker::InvokeBasic | Linker::Native, _) => entry::scaled_invoke_basic(),
        (Linker::Static, 0) => entry::link_to_static(),
        (Linker::Static, _) => entry::scaled_link_to_static(),
        (Linker::Special, 0) => entry::link_to_special(),
        (Linker::Special, _) => entry::scaled_link_to_special(),
        _ => entry::redirected(),
    }
}

/// The method that a linker finds in its method handle or its `MemberName`.
#[inline]
pub(crate) fn target(linker: Linker, object: Obj<'_>) -> Option<&'static Method> {
    let member =
        if linker == Linker::InvokeBasic { object.object(FORM.offset())?.object(ENTRY.offset())? } else { object };
    let method = member.object(RESOLVED.offset())?.get::<i64>(VMTARGET.offset());
    // SAFETY: `vmholder` keeps the method's class loaded.
    Some(unsafe { Method::from_ref(MethodRef(method as u64)) })
}

/// The entry point of linkers, and of abstract and replaced methods. The stub's frame is at `base`.
pub(super) extern "C" fn redirect(mut t: Mutator, base: usize, method: &'static Method) -> Action {
    if method.is_replaced() {
        return Action::call(method.current().as_ref().0 as usize);
    }
    let arguments = RawArguments::of(&t);
    // SAFETY: it is used only where the first argument is a receiver.
    let receiver = || unsafe { arguments.object(0) };
    let Some(linker) = method.linker else {
        let error = lookup::abstract_method(receiver().map_or(method.class(), Obj::class), method);
        return fail(&mut t, base, Some(error));
    };
    let holder = if linker == Linker::InvokeBasic { 0 } else { method.last_argument.into() };
    // SAFETY: that argument is the method handle or the `MemberName`.
    let Some(target) = unsafe { arguments.object(holder) }.and_then(|object| target(linker, object)) else {
        return fail(&mut t, base, None);
    };
    let callee = match linker {
        Linker::InvokeBasic | Linker::Static => Ok(target.as_ref().0 as usize),
        _ => match (receiver().map(Obj::class), target.selection()) {
            (None, _) => Err(None),
            (_, selection) if linker == Linker::Special || selection == Selection::Direct => {
                Ok(target.as_ref().0 as usize)
            }
            (Some(class), selection) => {
                let entry = class.table_entry(selection).map(|entry| entry.load(Relaxed));
                entry.ok_or_else(|| Some(lookup::not_implemented(class, target.class())))
            }
        },
    };
    callee.map_or_else(|error| fail(&mut t, base, error), Action::call)
}

/// Selects the implementation of an interface method, and fills in the receiver's table.
pub(super) extern "C" fn select(mut t: Mutator, base: usize, method: &'static Method) -> Action {
    // SAFETY: the first argument is the receiver.
    let class = unsafe { RawArguments::of(&t).object(0) }.expect("the caller checked the receiver").class();
    let selected = lookup::select(class, method).and_then(|target| target.agree_with(&t, method).map(|()| target));
    match selected.map(|target| target.as_ref().0 as usize) {
        Ok(target) => {
            class.table_entry(method.selection()).inspect(|entry| entry.store(target, Relaxed));
            Action::call(target)
        }
        Err(error) => fail(&mut t, base, Some(error)),
    }
}

/// Throws `error`, or else a `NullPointerException`, in the caller.
#[cold]
fn fail(t: &mut Mutator, base: usize, error: Option<LinkError>) -> Action {
    // SAFETY: the stub's frame is live.
    t.local().anchor = unsafe { Anchor::caller_of(base) };
    let thrown = match error {
        Some(error) => error.throw(t),
        None => exceptions::throw_new(t, "NullPointerException", None),
    };
    unwind::throw_action(t, thrown)
}
