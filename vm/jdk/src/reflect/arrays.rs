//! `java.lang.reflect.Array`.

use cortado_heap::layout::ARRAY_ELEMENTS;
use cortado_runtime::objects::{new_multi_array, try_new_array};

use crate::exports::export;
use crate::jni;
use crate::prelude::*;
use crate::reflect::boxes;

pub fn register(natives: &mut Natives) {
    natives
        .class("java/lang/reflect/Array")
        .leaf("getLength", leaf!(|_, array: Obj| array.class().is_array().then(|| array.length() as i32)?))
        .native("getLength", |t, array: Handle| component_of(t, array).map(|_| array.length(t) as i32))
        .leaf(
            "newArray",
            leaf!(|t, class: ClassRef, length: i32| try_new_array(t, class.existing_array_class()?, length)?),
        )
        .native("newArray", |t, (component, length)| create(t, component, &[length]))
        .native("multiNewArray", |t, (component, lengths): (_, Handle)| {
            let lengths = lengths.obj(t).elements().to_vec();
            create(t, component, &lengths)
        })
        .native("get", |t, (array, index)| {
            let (component, offset) = locate(t, array, index)?;
            boxes::wrap(t, component.kind, array.load(t, offset, component.kind))
        })
        .native("set", |t, (array, index, object): (_, _, Option<Handle>)| {
            let (component, offset) = locate(t, array, index)?;
            match boxes::convert(t, object, component) {
                Some(value) => array.store(t, offset, component.kind, value),
                None if object.is_none() => return throw!(t, "IllegalArgumentException"),
                None if component.is_primitive() => return mismatch(t),
                None => return throw!(t, "IllegalArgumentException", "array element type mismatch"),
            }
            Ok(())
        });
}

// libjava sends the sixteen typed accessors to these two. A `jvalue` travels in an integer register.
export!(JVM_GetPrimitiveArrayElement, |t, (array, index, wanted): (Handle, i32, u8)| {
    let (kind, offset) = locate_primitive(t, array, index)?;
    let value =
        Kind::from_array_type(wanted).and_then(|wanted| boxes::widen(array.load(t, offset, kind), kind, wanted));
    value.map_or_else(|| mismatch(t), Ok)
});

export!(JVM_SetPrimitiveArrayElement, |t, (array, index, bits, given): (Handle, i32, i64, u8)| {
    let (kind, offset) = locate_primitive(t, array, index)?;
    // SAFETY: the kind is a primitive one.
    let widen = |given| boxes::widen(unsafe { jni::from_word(t, given, bits as u64) }, given, kind);
    let Some(value) = Kind::from_array_type(given).and_then(widen) else { return mismatch(t) };
    array.store(t, offset, kind, value);
    Ok(())
});

fn mismatch<T>(t: &mut Mutator) -> Throws<T> {
    throw!(t, "IllegalArgumentException", "argument type mismatch")
}

fn component_of(t: &mut Mutator, array: Handle) -> Throws<ClassRef> {
    array.class(t).component.map_or_else(|| throw!(t, "IllegalArgumentException", "Argument is not an array"), Ok)
}

/// The type and the offset of an element.
fn locate(t: &mut Mutator, array: Handle, index: i32) -> Throws<(ClassRef, usize)> {
    let component = component_of(t, array)?;
    match usize::try_from(index) {
        Ok(index) if index < array.length(t) => Ok((component, ARRAY_ELEMENTS + index * component.kind.bytes())),
        _ => throw!(t, "ArrayIndexOutOfBoundsException"),
    }
}

fn locate_primitive(t: &mut Mutator, array: Handle, index: i32) -> Throws<(Kind, usize)> {
    if !component_of(t, array)?.is_primitive() {
        return throw!(t, "IllegalArgumentException", "Argument is not an array of primitive type");
    }
    locate(t, array, index).map(|(component, offset)| (component.kind, offset))
}

fn create(t: &mut Mutator, component: ClassRef, lengths: &[i32]) -> Throws<Handle> {
    let dimensions = lengths.len() + descriptor::dimensions(&component.name);
    if lengths.is_empty() || dimensions > descriptor::MAX_DIMENSIONS || component.kind == Kind::Void {
        return throw!(t, "IllegalArgumentException");
    }
    let class = lengths.iter().try_fold(component, |class, _| class.array_class(t))?;
    new_multi_array(t, class, lengths)
}
