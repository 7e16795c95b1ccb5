//! Local, global and weak references.

use std::cell::RefCell;

use crate::jni::{ERROR, OK};
use crate::prelude::*;

thread_local! {
    /// Where each of the thread's local frames starts.
    static FRAMES: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

/// A reference itself, which may be a cleared one.
fn reference(pointer: *mut ()) -> Option<Handle> {
    // SAFETY: native code passes a `jobject`.
    unsafe { Handle::from_raw(pointer) }
}

fn export(global: Option<Global>) -> Throws<*const ()> {
    Ok(Handle::into_raw(global.map(Global::handle)))
}

pub fn new_global(t: &mut Mutator, object: Option<Handle>) -> Throws<*const ()> {
    export(object.map(|object| Global::new(object.obj(t))))
}

pub fn new_weak(t: &mut Mutator, object: Option<Handle>) -> Throws<*const ()> {
    export(object.map(|object| Global::weak(object.obj(t))))
}

pub fn delete_global(t: &mut Mutator, pointer: *mut ()) -> Throws<()> {
    reference(pointer).and_then(Global::find).inspect(|global| global.release(t));
    Ok(())
}

pub fn delete_local(t: &mut Mutator, pointer: *mut ()) -> Throws<()> {
    reference(pointer).inspect(|&handle| t.delete_handle(handle));
    Ok(())
}

/// A `jobjectRefType`.
pub fn kind(_: &mut Mutator, pointer: *mut ()) -> Throws<i32> {
    Ok(match reference(pointer).map(Global::find) {
        None => 0,
        Some(None) => 1,
        Some(Some(global)) => 2 + i32::from(global.is_weak()),
    })
}

pub fn push_frame(t: &mut Mutator, capacity: i32) -> Throws<i32> {
    if capacity < 0 {
        return Ok(ERROR);
    }
    FRAMES.with_borrow_mut(|frames| frames.push(t.handle_mark()));
    Ok(OK)
}

pub fn pop_frame(t: &mut Mutator, result: Option<Handle>) -> Throws<Option<Handle>> {
    let result = result.map(|result| result.obj(t));
    FRAMES.with_borrow_mut(Vec::pop).inspect(|&mark| t.release_handles(mark));
    Ok(result.map(|result| t.handle(result)))
}
