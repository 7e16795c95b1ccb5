//! Arrays and direct buffers. The size of an element comes from the array, so one function serves every type.

use std::ops::Range;

use crate::jni::PRIMITIVES;
use crate::jni::abi::function;
use crate::prelude::*;

known_fields! { "java/nio/Buffer" { ADDRESS = "address", CAPACITY = "capacity" } }

/// The modes of `Release<Type>ArrayElements`.
const COMMIT: i32 = 1;
const ABORT: i32 = 2;

/// `count` positions from `start` in an `"Array"` or a `"String"`, or the exception for one that is too short.
pub fn region(t: &mut Mutator, what: &str, length: usize, start: i32, count: i32) -> Throws<Range<usize>> {
    let end = i64::from(start) + i64::from(count);
    let reason = match () {
        () if count < 0 => format!("Length {count} is negative"),
        () if start < 0 || end > length as i64 => {
            format!("{what} region {start}..{end} out of bounds for length {length}")
        }
        () => return Ok(start as usize..end as usize),
    };
    throw!(t, &format!("{what}IndexOutOfBoundsException"), "{reason}")
}

/// A copy for native code, which `free` releases.
pub fn copy_out<T>(t: &mut Mutator, items: &[T]) -> Throws<*const T> {
    // SAFETY: `malloc` has no preconditions.
    let copy = unsafe { libc::malloc(size_of_val(items).max(1)) }.cast::<T>();
    if copy.is_null() {
        return Err(exceptions::out_of_memory(t, "no native memory for a JNI copy"));
    }
    // SAFETY: the block has room for the items.
    unsafe { copy.copy_from_nonoverlapping(items.as_ptr(), items.len()) };
    Ok(copy)
}

/// Answers through an optional `jboolean* isCopy`.
pub fn mark_copy(is_copy: *mut u8, answer: bool) {
    // SAFETY: native code passes null or a place for the answer.
    if let Some(is_copy) = unsafe { is_copy.as_mut() } {
        *is_copy = answer.into();
    }
}

pub fn constructors() -> [usize; PRIMITIVES] {
    fn of<const KIND: usize>() -> usize {
        function(|t, length| new_array(t, Class::primitive_array(Kind::ALL[KIND]), length))
    }
    [of::<0>(), of::<1>(), of::<2>(), of::<3>(), of::<4>(), of::<5>(), of::<6>(), of::<7>()]
}

pub fn new_of_objects(
    t: &mut Mutator,
    (length, component, initial): (i32, ClassRef, Option<Handle>),
) -> Throws<Handle> {
    component.initialise(t)?;
    let array = component.array_class(t).and_then(|class| new_array(t, class, length))?;
    if initial.is_some() {
        (0..length).try_for_each(|index| set_element(t, (array, index, initial)))?;
    }
    Ok(array)
}

fn position(t: &mut Mutator, array: Handle, index: i32) -> Throws<usize> {
    let length = array.length(t);
    match usize::try_from(index) {
        Ok(index) if index < length => Ok(index),
        _ => throw!(t, "ArrayIndexOutOfBoundsException", "Index {index} out of bounds for length {length}"),
    }
}

pub fn element(t: &mut Mutator, (array, index): (Handle, i32)) -> Throws<Option<Handle>> {
    position(t, array, index).map(|index| array.element(t, index))
}

pub fn set_element(t: &mut Mutator, (array, index, value): (Handle, i32, Option<Handle>)) -> Throws<()> {
    let index = position(t, array, index)?;
    if let Some((class, component)) = value.map(|value| value.class(t)).zip(array.class(t).component)
        && !class.is_subtype_of(component)
    {
        return throw!(t, "ArrayStoreException", "type mismatch: can not store {class} to {component}[{index}]");
    }
    array.set_element(t, index, value);
    Ok(())
}

/// The memory of some elements, until the next safepoint.
fn memory(t: &mut Mutator, array: Handle, start: i32, count: i32) -> Throws<(*mut u8, usize)> {
    let range = region(t, "Array", array.length(t), start, count)?;
    let size = array.class(t).component.map_or(0, |component| component.kind.bytes());
    // SAFETY: the slice ends here.
    let bytes = unsafe { &mut array.obj(t).elements_mut::<u8>()[range.start * size..range.end * size] };
    Ok((bytes.as_mut_ptr(), bytes.len()))
}

pub fn read_region(t: &mut Mutator, (array, start, count, buffer): (Handle, i32, i32, *mut u8)) -> Throws<()> {
    // SAFETY: native code gives room for the region.
    memory(t, array, start, count).map(|(elements, bytes)| unsafe { elements.copy_to(buffer, bytes) })
}

pub fn write_region(t: &mut Mutator, (array, start, count, buffer): (Handle, i32, i32, *mut u8)) -> Throws<()> {
    // SAFETY: native code gives the whole region.
    memory(t, array, start, count).map(|(elements, bytes)| unsafe { elements.copy_from(buffer, bytes) })
}

pub fn copy_elements(t: &mut Mutator, (array, is_copy): (Handle, *mut u8)) -> Throws<*const u8> {
    mark_copy(is_copy, true);
    let (elements, bytes) = memory(t, array, 0, array.length(t) as i32)?;
    // SAFETY: `copy_out` reaches no safepoint before it has read the elements.
    copy_out(t, unsafe { std::slice::from_raw_parts(elements, bytes) })
}

pub fn release_elements(t: &mut Mutator, (array, copy, mode): (Handle, *mut u8, i32)) -> Throws<()> {
    if mode != ABORT {
        write_region(t, (array, 0, array.length(t) as i32, copy))?;
    }
    if mode != COMMIT {
        // SAFETY: the copy came from `copy_out`.
        unsafe { libc::free(copy.cast()) };
    }
    Ok(())
}

pub fn pin(t: &mut Mutator, (array, is_copy): (Handle, *mut u8)) -> Throws<*const u8> {
    mark_copy(is_copy, false);
    t.pin(array.obj(t));
    Ok(array.obj(t).elements().as_ptr())
}

pub fn unpin(t: &mut Mutator, array: Handle) -> Throws<()> {
    t.unpin(array.obj(t));
    Ok(())
}

pub fn new_direct_buffer(t: &mut Mutator, (address, capacity): (*mut u8, i64)) -> Throws<Handle> {
    let class = boot_class(t, "java/nio/DirectByteBuffer")?;
    let (descriptor, capacity) = match class.declared_method("<init>", "(JJ)V") {
        Some(constructor) => (constructor.descriptor, Value::Long(capacity)),
        None => ("(JI)V", Value::Int(capacity as i32)),
    };
    t.construct(class, descriptor, &[Value::Long(address as i64), capacity])
}

/// The address and the capacity of a buffer, if it is a direct one.
pub fn direct_buffer(t: &mut Mutator, buffer: Handle) -> Throws<Option<(*const u8, usize)>> {
    let direct = vm().boot_loader.load(t, "sun/nio/ch/DirectBuffer")?;
    let buffer = Some(buffer.obj(t)).filter(|buffer| buffer.is_instance_of(direct));
    Ok(buffer.map(|it| (it.get::<i64>(ADDRESS.offset()) as *const u8, it.get::<i32>(CAPACITY.offset()) as usize)))
}
