//! `System.arraycopy`.

use cortado_heap::layout::ARRAY_ELEMENTS;
use cortado_runtime::objects::dirty_cards;

use crate::prelude::*;

pub fn register(natives: &mut Natives) {
    natives
        .class("java/lang/System")
        .leaf(
            "arraycopy",
            leaf!(|_, from: Obj, from_index: i32, to: Obj, to_index: i32, length: i32| {
                // What it has copied before it declines, the native method copies again.
                Transfer::check((from, from_index), (to, to_index), length).ok()?.copy().then_some(())?
            }),
        )
        .native("arraycopy", copy_or_throw);
}

enum Fault {
    Types,
    Bounds,
}

/// A copy between arrays of one kind, within their bounds.
struct Transfer<'t> {
    from: (Obj<'t>, usize),
    to: (Obj<'t>, usize),
    length: usize,
    source_type: ClassRef,
    target_type: ClassRef,
}

impl<'t> Transfer<'t> {
    #[inline(always)]
    fn check(from: (Obj<'t>, i32), to: (Obj<'t>, i32), length: i32) -> Result<Self, Fault> {
        let types = from.0.class().component.zip(to.0.class().component);
        let (source_type, target_type) = types.filter(|(a, b)| a.kind == b.kind).ok_or(Fault::Types)?;
        let fits = |(array, index): (Obj<'_>, i32)| (index | length) >= 0 && length <= array.length() as i32 - index;
        if !fits(from) || !fits(to) {
            return Err(Fault::Bounds);
        }
        let (from, to) = ((from.0, from.1 as usize), (to.0, to.1 as usize));
        Ok(Self { from, to, length: length as usize, source_type, target_type })
    }

    /// False if it stops at an element that the target cannot hold.
    #[inline]
    fn copy(&self) -> bool {
        if self.source_type.is_subtype_of(self.target_type) {
            self.copy_bytes();
            return true;
        }
        // Each element is read just once, since another thread may replace it.
        (0..self.length).all(|index| {
            let element = self.from.0.element(self.from.1 + index);
            let fits = element.is_none_or(|element| element.is_instance_of(self.target_type));
            fits.then(|| self.to.0.set_element(self.to.1 + index, element)).is_some()
        })
    }

    #[inline]
    fn copy_bytes(&self) {
        let kind = self.target_type.kind;
        let address = |(array, index): (Obj<'_>, usize)| array.address() + ARRAY_ELEMENTS + index * kind.bytes();
        let (source, target, bytes) = (address(self.from), address(self.to), self.length * kind.bytes());
        // SAFETY: `check` found both ranges within their arrays.
        unsafe {
            std::ptr::copy(source as *const u8, target as *mut u8, bytes);
            if kind == Kind::Reference {
                dirty_cards(target..target + bytes);
            }
        }
    }
}

fn copy_or_throw(
    t: &mut Mutator,
    (from, from_index, to, to_index, length): (Handle, i32, Handle, i32, i32),
) -> Throws<()> {
    let (from, to) = ((from.obj(t), from_index), (to.obj(t), to_index));
    let (exception, reason) = match Transfer::check(from, to, length) {
        Err(Fault::Types) => ("ArrayStoreException", explain_types(from.0.class(), to.0.class())),
        Err(Fault::Bounds) => ("ArrayIndexOutOfBoundsException", explain_bounds(from, to, length)),
        Ok(transfer) if transfer.copy() => return Ok(()),
        Ok(transfer) => ("ArrayStoreException", explain_element(transfer.source_type, transfer.target_type)),
    };
    throw!(t, exception, "arraycopy: {reason}")
}

fn element_name(array: ClassRef) -> &'static str {
    array.component.filter(|element| element.is_primitive()).map_or("object array", |element| element.kind.name())
}

fn explain_types(from: ClassRef, to: ClassRef) -> String {
    match (from.is_array(), to.is_array()) {
        (false, _) => format!("source type {from} is not an array"),
        (_, false) => format!("destination type {to} is not an array"),
        _ => format!("type mismatch: can not copy {}[] into {}[]", element_name(from), element_name(to)),
    }
}

fn explain_element(from: ClassRef, to: ClassRef) -> String {
    if !to.is_subtype_of(from) {
        return format!("type mismatch: can not copy {from}[] into {to}[]");
    }
    format!(
        "element type mismatch: can not cast one of the elements of {from}[] to the type of the destination array, {to}"
    )
}

fn explain_bounds(from: (Obj<'_>, i32), to: (Obj<'_>, i32), length: i32) -> String {
    let end = |index: i32| i64::from(index) + i64::from(length);
    let (which, index, array) = match () {
        () if from.1 < 0 => ("source", from.1.into(), from.0),
        () if to.1 < 0 => ("destination", to.1.into(), to.0),
        () if length < 0 => return format!("length {length} is negative"),
        () if end(from.1) > from.0.length() as i64 => ("last source", end(from.1), from.0),
        () => ("last destination", end(to.1), to.0),
    };
    format!("{which} index {index} out of bounds for {}[{}]", element_name(array.class()), array.length())
}
