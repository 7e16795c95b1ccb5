//! Making objects: the one path that every engine falls back to.

use cortado_api::Placement;

use cortado_heap::layout::{
    ALIGNMENT, ARRAY_LENGTH, CLASS_SHIFT, HEADER_BYTES, MIRROR_REFERENCES, MIRROR_SIZE, array_size,
};
use cortado_heap::{ShapeKind, Slot};

use crate::objects::{Primitive, dirty_cards};
use crate::{Class, ClassRef, Handle, Mutator, Obj, Throws, exceptions, gc, throw};

/// HotSpot's limit, which programs may rely on.
const MAX_ARRAY_LENGTH: usize = i32::MAX as usize - 2;

/// Turns zeroed memory into an object. For an array or a mirror, the caller still has to write what gives its size.
#[inline]
fn stamp<'t>(address: usize, class: ClassRef) -> Obj<'t> {
    // SAFETY: `address` is fresh memory of the object's size, and nothing moves before the next safepoint.
    unsafe {
        (address as *mut u32).write(class.id.0 << CLASS_SHIFT);
        Obj::from_bits(address as u64).unwrap_unchecked()
    }
}

#[inline]
fn stamp_array<'t>(address: usize, class: ClassRef, length: usize) -> Obj<'t> {
    // SAFETY: `address` is fresh memory of the array's size.
    unsafe { ((address + ARRAY_LENGTH) as *mut u32).write(length as u32) };
    stamp(address, class)
}

#[inline]
fn room(t: &mut Mutator, bytes: usize) -> Throws<usize> {
    t.bump(bytes).map_or_else(|| gc::allocate(t, bytes, Placement::Anywhere), Ok)
}

#[inline]
fn size_of_array(class: ClassRef, length: usize) -> usize {
    array_size(class.element_shift(), length)
}

/// An instance from the thread's buffer, if there is room and the class needs nothing more. Never collects.
#[inline]
pub fn try_new_instance(t: &Mutator, class: ClassRef) -> Option<Obj<'_>> {
    Some(stamp(t.bump(class.plain_size()?)?, class))
}

/// An array from the thread's buffer, if there is room. Never collects.
#[inline]
pub fn try_new_array(t: &Mutator, class: ClassRef, length: i32) -> Option<Obj<'_>> {
    let length = usize::try_from(length).ok()?;
    Some(stamp_array(t.bump(size_of_array(class, length))?, class, length))
}

/// An instance with every field zero. Neither initialises the class nor checks that it may be instantiated.
pub fn new_instance(t: &mut Mutator, class: ClassRef) -> Throws<Handle> {
    if class.is_extended() {
        return new_extended(t, class, 0, 0, |_, _| ());
    }
    let address = room(t, class.instance_size())?;
    let object = t.handle(stamp(address, class));
    if class.has_finalizer {
        t.call_named("java/lang/ref/Finalizer", "register", "(Ljava/lang/Object;)V", &[object.into()])?;
    }
    Ok(object)
}

/// An array of the array class `class`.
pub fn new_array(t: &mut Mutator, class: ClassRef, length: i32) -> Throws<Handle> {
    let Ok(length) = usize::try_from(length) else { return throw!(t, "NegativeArraySizeException", "{length}") };
    if length > MAX_ARRAY_LENGTH {
        let message = "Requested array size exceeds VM limit";
        crate::vm().library.note_full_heap(t, message);
        return Err(exceptions::out_of_memory(t, message));
    }
    let address = room(t, size_of_array(class, length))?;
    Ok(t.handle(stamp_array(address, class, length)))
}

/// An array of `component` that holds `elements`.
pub fn new_array_of(t: &mut Mutator, component: ClassRef, elements: &[Option<Handle>]) -> Throws<Handle> {
    let class = component.array_class(t)?;
    let array = new_array(t, class, elements.len() as i32)?;
    elements.iter().enumerate().for_each(|(index, &element)| array.set_element(t, index, element));
    Ok(array)
}

pub fn new_primitive_array<T: Primitive>(t: &mut Mutator, elements: &[T]) -> Throws<Handle> {
    let length = i32::try_from(elements.len()).unwrap_or(i32::MAX);
    let array = new_array(t, Class::primitive_array(T::KIND), length)?;
    // SAFETY: nothing else has seen the array.
    unsafe { array.obj(t).elements_mut() }.copy_from_slice(elements);
    Ok(array)
}

/// Implements `multianewarray`.
pub fn new_multi_array(t: &mut Mutator, class: ClassRef, lengths: &[i32]) -> Throws<Handle> {
    if let Some(&negative) = lengths.iter().find(|&&length| length < 0) {
        return new_array(t, class, negative);
    }
    let array = new_array(t, class, lengths[0])?;
    if let (Some(component), inner @ [_, ..]) = (class.component, &lengths[1..]) {
        for index in 0..lengths[0] as usize {
            match (inner.len() == 1).then(|| try_new_array(t, component, inner[0])).flatten() {
                Some(row) => array.obj(t).set_element(index, Some(row)),
                None => {
                    t.scoped(|t| new_multi_array(t, component, inner).map(|row| array.set_element(t, index, row)))?
                }
            }
        }
    }
    Ok(array)
}

/// Copies every field or element of `from` to a fresh object of the same class and size.
#[inline]
pub fn copy_contents(from: Obj<'_>, to: Obj<'_>) {
    let size = from.untracked().size();
    assert!(from.untracked().class() == to.untracked().class() && size == to.untracked().size());
    let body = to.address() + HEADER_BYTES..to.address() + size;
    // SAFETY: both objects have `size` bytes, and they are distinct.
    unsafe {
        std::ptr::copy_nonoverlapping(from.untracked().at::<u8>(HEADER_BYTES), body.start as *mut u8, body.len());
        if !matches!(to.untracked().shape().kind, ShapeKind::PrimitiveArray { .. }) {
            dirty_cards(body);
        }
    }
}

/// A shallow copy, as `Object.clone` makes.
pub fn clone_object(t: &mut Mutator, object: Handle) -> Throws<Handle> {
    let class = object.class(t);
    let copy = if class.is_array() { new_array(t, class, object.length(t) as i32) } else { new_instance(t, class) }?;
    copy_contents(object.obj(t), copy.obj(t));
    Ok(copy)
}

/// A `java.lang.Class` that never moves, with room for statics. `sizes` are the words that the collector reads.
pub(crate) fn new_mirror(t: &mut Mutator, bytes: usize, words: [(usize, u32); 3]) -> Throws<Handle> {
    let address = gc::allocate(t, bytes, Placement::Fixed)?;
    for (offset, word) in words {
        // SAFETY: the offsets are among the first fields of every mirror.
        unsafe { ((address + offset) as *mut u32).write(word) };
    }
    Ok(t.handle(stamp(address, Class::class())))
}

/// An instance of a class that is shaped like a mirror, with `slots` references and then `bytes` of plain words after
/// its fields. `fill` needs no barrier for those references.
#[inline]
pub(crate) fn new_extended(
    t: &mut Mutator,
    class: ClassRef,
    slots: usize,
    bytes: usize,
    fill: impl FnOnce(&Mutator, Obj<'_>),
) -> Throws<Handle> {
    let slots_end = class.instance_size() + slots * size_of::<Slot>();
    let size = slots_end.next_multiple_of(ALIGNMENT) + bytes;
    let address = room(t, size)?;
    // SAFETY: `address` is fresh memory of the object's size.
    unsafe { ((address + MIRROR_SIZE) as *mut u32).write(size as u32) };
    let object = stamp(address, class);
    object.set(MIRROR_REFERENCES, slots as i32);
    fill(t, object);
    // SAFETY: the slots are in the object.
    unsafe { dirty_cards(address..address + slots_end) };
    Ok(t.handle(object))
}
