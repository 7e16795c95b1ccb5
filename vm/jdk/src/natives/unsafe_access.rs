//! `jdk.internal.misc.Unsafe`. Its Java half checks what can be checked, and its callers answer for the rest.

use std::ffi::c_void;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicI32, AtomicI64, fence};

use cortado_heap::layout::ARRAY_ELEMENTS;
use cortado_runtime::objects::try_new_instance;

use crate::binding::ClassNatives;
use crate::prelude::*;
use crate::reflect::{self, members};

pub fn register(natives: &mut Natives) {
    let class = natives.class("jdk/internal/misc/Unsafe");
    register_primitives(class);
    register_references(class);
    register_memory(class);
    register_classes(class);
    natives
        .class("jdk/internal/misc/ScopedMemoryAccess")
        .inert(&["registerNatives"])
        .native("closeScope0", close_scope);
}

/// With no base, the offset is an address.
#[inline]
pub fn address<T>(base: Option<Obj<'_>>, offset: i64) -> *mut T {
    base.map_or(0, Obj::address).wrapping_add(offset as usize) as *mut T
}

fn register_primitives(class: &mut ClassNatives) {
    macro_rules! accessors {
        ($($name:literal: $type:ty),*) => {$(
            // On x86-64 a volatile load is a plain one, and a volatile store is a plain one and a fence.
            let get = leaf!(|_, _: Obj, base: Option<Obj>, offset: i64| load::<$type>(base, offset));
            let put = leaf!(|_, _: Obj, base: Option<Obj>, offset: i64, value: $type| store(base, offset, value));
            let put_volatile = leaf!(|_, _: Obj, base: Option<Obj>, offset: i64, value: $type| {
                store(base, offset, value);
                fence(SeqCst);
            });
            class.leaf(concat!("get", $name, "(L"), get).leaf(concat!("get", $name, "Volatile"), get);
            class.leaf(concat!("put", $name, "(L"), put).leaf(concat!("put", $name, "Volatile"), put_volatile);
        )*};
    }
    let get_boolean = leaf!(|_, _: Obj, base: Option<Obj>, offset: i64| load::<u8>(base, offset) != 0);
    class.leaf("getBoolean", get_boolean).leaf("getBooleanVolatile", get_boolean);
    accessors!("Boolean": u8, "Byte": i8, "Char": u16, "Short": i16, "Int": i32, "Long": i64, "Float": f32, "Double": f64);

    macro_rules! atomics {
        ($($name:literal: $type:ty, $atomic:ty);*) => {$({
            #[inline]
            fn exchange(base: Option<Obj<'_>>, offset: i64, expected: $type, value: $type) -> $type {
                // SAFETY: the Java caller vouches for the address, and for its alignment.
                let cell = unsafe { <$atomic>::from_ptr(address(base, offset)) };
                cell.compare_exchange(expected, value, SeqCst, SeqCst).unwrap_or_else(|found| found)
            }
            class.leaf(
                concat!("compareAndSet", $name),
                leaf!(|_, _: Obj, base: Option<Obj>, at: i64, old: $type, new: $type| exchange(base, at, old, new) == old),
            );
            class.leaf(
                concat!("compareAndExchange", $name),
                leaf!(|_, _: Obj, base: Option<Obj>, at: i64, old: $type, new: $type| exchange(base, at, old, new)),
            );
        })*};
    }
    atomics!("Int": i32, AtomicI32; "Long": i64, AtomicI64);
    class
        .leaf("loadFence", leaf!(|_| fence(Acquire)))
        .leaf("storeFence", leaf!(|_| fence(Release)))
        .leaf("fullFence", leaf!(|_| fence(SeqCst)));
}

#[inline]
fn load<T>(base: Option<Obj<'_>>, offset: i64) -> T {
    // SAFETY: the Java caller vouches for the address.
    unsafe { address::<T>(base, offset).read_unaligned() }
}

#[inline]
fn store<T>(base: Option<Obj<'_>>, offset: i64, value: T) {
    // SAFETY: the Java caller vouches for the address.
    unsafe { address::<T>(base, offset).write_unaligned(value) }
}

fn register_references(class: &mut ClassNatives) {
    let get = leaf!(|_, _: Obj, base: Obj, offset: i64| base.object(offset as usize));
    class
        .leaf("getReference", get)
        .leaf("getReferenceVolatile", get)
        .leaf(
            "putReference",
            leaf!(|_, _: Obj, base: Obj, at: i64, value: Option<Obj>| base.set_object(at as usize, value)),
        )
        .leaf(
            "putReferenceVolatile",
            leaf!(|_, _: Obj, base: Obj, offset: i64, value: Option<Obj>| {
                base.set_object(offset as usize, value);
                fence(SeqCst);
            }),
        )
        .leaf(
            "compareAndSetReference",
            leaf!(|_, _: Obj, base: Obj, offset: i64, expected: Option<Obj>, value: Option<Obj>| {
                base.compare_exchange_object(offset as usize, expected, value) == expected
            }),
        )
        .leaf(
            "compareAndExchangeReference",
            leaf!(|_, _: Obj, base: Obj, offset: i64, expected: Option<Obj>, value: Option<Obj>| {
                base.compare_exchange_object(offset as usize, expected, value)
            }),
        );
}

fn register_memory(class: &mut ClassNatives) {
    class
        .leaf("allocateMemory0", leaf!(|_, _: Obj, bytes: i64| resize(0, bytes)))
        .leaf("reallocateMemory0", leaf!(|_, _: Obj, block: i64, bytes: i64| resize(block, bytes)))
        // SAFETY: the Java caller vouches for the block.
        .leaf("freeMemory0", leaf!(|_, _: Obj, block: i64| unsafe { libc::free(block as *mut c_void) }))
        .leaf(
            "setMemory0",
            leaf!(|_, _: Obj, base: Option<Obj>, offset: i64, bytes: i64, value: u8| {
                // SAFETY: the Java caller vouches for the range.
                unsafe { address::<u8>(base, offset).write_bytes(value, bytes as usize) }
            }),
        )
        .leaf(
            "copyMemory0",
            leaf!(|_, _: Obj, from: Option<Obj>, from_at: i64, to: Option<Obj>, to_at: i64, bytes: i64| {
                copy(address(from, from_at), address(to, to_at), bytes, 1);
            }),
        )
        .leaf(
            "copySwapMemory0",
            leaf!(|_, _: Obj, from: Option<Obj>, from_at: i64, to: Option<Obj>, to_at: i64, bytes: i64, size: i64| {
                copy(address(from, from_at), address(to, to_at), bytes, size);
            }),
        );
    class.leaf(
        "getLoadAverage0",
        leaf!(|_, _: Obj, averages: Obj, count: i32| {
            // SAFETY: the array is a `double[]`, and the Java half has checked its length.
            unsafe { libc::getloadavg(averages.elements_mut().as_mut_ptr(), count) }
        }),
    );
}

fn resize(block: i64, bytes: i64) -> i64 {
    // SAFETY: the Java caller vouches for the block.
    unsafe { libc::realloc(block as *mut c_void, bytes as usize) as i64 }
}

/// Copies memory, reversing the bytes of each element.
#[inline]
fn copy(from: *mut u8, to: *mut u8, length: i64, element_size: i64) {
    fn reverse_each<const SIZE: usize>(bytes: &mut [u8]) {
        bytes.as_chunks_mut::<SIZE>().0.iter_mut().for_each(|element| element.reverse());
    }
    // SAFETY: the Java caller vouches for both ranges.
    let bytes = unsafe {
        from.copy_to(to, length as usize);
        std::slice::from_raw_parts_mut(to, length as usize)
    };
    match element_size {
        1 => {}
        2 => reverse_each::<2>(bytes),
        4 => reverse_each::<4>(bytes),
        _ => reverse_each::<8>(bytes),
    }
}

fn register_classes(class: &mut ClassNatives) {
    class
        .inert(&["registerNatives"])
        .leaf(
            "allocateInstance",
            leaf!(|t, _: Obj, class: ClassRef| {
                try_new_instance(t, Some(class).filter(|class| class.is_initialised() && *class != Class::class())?)?
            }),
        )
        .native("allocateInstance", |t, (_, class): (Handle, ClassRef)| reflect::allocate(t, class))
        .native("throwException", |t, (_, exception): (Handle, Handle)| Err::<(), _>(t.throw(exception.obj(t))))
        .leaf("shouldBeInitialized0", leaf!(|_, _: Obj, class: ClassRef| !class.is_initialised()))
        .native("ensureClassInitialized0", |t, (_, class): (Handle, ClassRef)| class.initialise(t))
        .native("arrayBaseOffset0", |t, (_, class): (Handle, _)| element_kind(t, class).map(|_| ARRAY_ELEMENTS as i32))
        .native("arrayIndexScale0", |t, (_, class): (Handle, _)| element_kind(t, class).map(|kind| kind.bytes() as i32))
        .native("objectFieldOffset0", |t, (_, field): (Handle, _)| Ok(field_of(t, field, false)?.offset as i64))
        .native("staticFieldOffset0", |t, (_, field): (Handle, _)| Ok(field_of(t, field, true)?.offset as i64))
        .native("staticFieldBase0", |t, (_, field): (Handle, _)| Ok(field_of(t, field, true)?.class()))
        .native("objectFieldOffset1", |t, (_, class, name): (Handle, ClassRef, String)| {
            match class.fields().iter().find(|field| field.name == name) {
                Some(field) => Ok(field.offset as i64),
                None => throw!(t, "InternalError", "{name}"),
            }
        });
}

fn element_kind(t: &mut Mutator, class: ClassRef) -> Throws<Kind> {
    class
        .component
        .map_or_else(|| throw!(t, "IllegalArgumentException", "not an array class"), |element| Ok(element.kind))
}

fn field_of(t: &mut Mutator, reflected: Handle, is_static: bool) -> Throws<&'static Field> {
    let field = members::field_of(reflected.obj(t));
    if field.is_static() == is_static { Ok(field) } else { throw!(t, "IllegalArgumentException") }
}

/// A shared scope has been marked closed. Waits until no thread is between checking a scope and using its memory.
fn close_scope(t: &mut Mutator, this: Handle) -> Throws<bool> {
    let class = this.class(t);
    let is_access = |method: &Method| method.class() == class && method.name.ends_with("Internal");
    while t.stop_the_world(|_, world| {
        world.discard_loaded_values();
        world.is_running(is_access)
    }) {
        t.blocking(std::thread::yield_now);
    }
    Ok(true)
}
