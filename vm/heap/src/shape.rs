//! The flat table that tells a collector how each class's instances are laid out.

use std::sync::OnceLock;

use crate::layout::MAX_CLASSES;
use crate::{ObjRef, low_memory};

/// The index in an object's header. Zero is never a class.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
#[repr(transparent)]
pub struct ClassId(pub u32);

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ReferenceStrength {
    Soft,
    Weak,
    Final,
    Phantom,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ShapeKind {
    Plain,
    PrimitiveArray {
        element_shift: u8,
    },
    ReferenceArray,
    /// A `java.lang.ref.Reference`.
    Reference(ReferenceStrength),
    /// A `java.lang.Class`, followed by static references and then by other statics.
    Mirror,
}

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub kind: ShapeKind,
    /// The aligned size of an instance; for a mirror, where its static references start. Unused for arrays.
    pub size: u32,
    /// The offsets of an instance's reference fields, ascending.
    pub references: &'static [u32],
    /// The mirror of a class that can be unloaded. Marking an instance marks it. It never moves.
    pub keeps_alive: Option<ObjRef>,
}

pub mod shapes {
    use super::*;

    static TABLE: OnceLock<usize> = OnceLock::new();

    fn entry(table: usize, class: ClassId) -> *mut Shape {
        (table as *mut Shape).wrapping_add(class.0 as usize)
    }

    /// Describes `class`.
    ///
    /// # Safety
    /// No collection may be running, and no other thread may be reading the shape of `class`.
    pub unsafe fn define(class: ClassId, shape: Shape) {
        assert!((class.0 as usize) < MAX_CLASSES);
        let reserve = || low_memory::reserve(MAX_CLASSES * size_of::<Shape>()).expect("no memory for the shape table");
        // SAFETY: the table has an entry for every id, and the caller excludes readers.
        unsafe { entry(*TABLE.get_or_init(reserve), class).write(shape) }
    }

    /// # Safety
    /// `class` must have been defined.
    #[inline]
    pub unsafe fn of(class: ClassId) -> &'static Shape {
        // SAFETY: `define` made the table and wrote this entry.
        unsafe { &*entry(*TABLE.get().unwrap_unchecked(), class) }
    }
}
