//! The flat table that tells a collector how each class's instances are laid out.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::layout::MAX_CLASSES;
use crate::{ObjRef, low_memory};

/// The index in an object's header. Zero is never a class.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, serde::Serialize, serde::Deserialize)]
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
    /// A `java.lang.Class`, followed by static references and then by other statics. A chunk of frozen frames has the
    /// same shape, and moves like any other object.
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
    static HIGHEST: AtomicU32 = AtomicU32::new(0);

    /// Describes `class`.
    ///
    /// # Safety
    /// No collection may be running, and no other thread may be reading the shape of `class`.
    pub unsafe fn define(class: ClassId, shape: Shape) {
        assert!((class.0 as usize) < MAX_CLASSES);
        HIGHEST.fetch_max(class.0, Relaxed);
        // SAFETY: the table has an entry for every id, and the caller excludes readers.
        unsafe { Table::get().entry(class).write(shape) }
    }

    /// Undoes [`define`], before the memory that the shape refers to is freed.
    ///
    /// # Safety
    /// As for [`define`], and the class must have no live instance.
    pub unsafe fn forget(class: ClassId) {
        // SAFETY: the table has an entry for every id, and the caller excludes readers.
        unsafe { Table::get().entry(class).write_bytes(0, 1) }
    }

    /// The shape, if any, of each class from zero to the highest that has been defined.
    ///
    /// # Safety
    /// No class may be defined or forgotten while the shapes are in use.
    pub unsafe fn all() -> impl Iterator<Item = Option<&'static Shape>> {
        let table = Table::get();
        // SAFETY: `has` shows that the class is defined.
        (0..=HIGHEST.load(Relaxed)).map(ClassId).map(move |class| table.has(class).then(|| unsafe { table.of(class) }))
    }

    /// # Safety
    /// `class` must have been defined.
    #[inline]
    pub unsafe fn of(class: ClassId) -> &'static Shape {
        // SAFETY: `define` made the table and wrote this entry.
        unsafe { Table(*TABLE.get().unwrap_unchecked()).of(class) }
    }

    /// The table's address, which a loop can keep in a register.
    #[derive(Clone, Copy)]
    pub struct Table(usize);

    impl Table {
        pub fn get() -> Self {
            Self::reserve().expect("the table is reserved with the heap")
        }

        pub(crate) fn reserve() -> std::io::Result<Self> {
            let address =
                TABLE.get().map_or_else(|| low_memory::reserve(MAX_CLASSES * size_of::<Shape>()), |&it| Ok(it))?;
            Ok(Self(*TABLE.get_or_init(|| address)))
        }

        #[inline]
        fn entry(self, class: ClassId) -> *mut Shape {
            (self.0 as *mut Shape).wrapping_add(class.0 as usize)
        }

        /// # Safety
        /// `class` must have been defined.
        #[inline]
        pub unsafe fn of(self, class: ClassId) -> &'static Shape {
            // SAFETY: `define` wrote this entry.
            unsafe { &*self.entry(class) }
        }

        /// Whether `class` is defined. No other thread may be defining it.
        pub fn has(self, class: ClassId) -> bool {
            let pointer_and_length = |entry: *mut Shape| {
                // SAFETY: every entry is readable, and one that is not defined is all zero.
                unsafe { (&raw const (*entry).references).cast::<[usize; 2]>().read() }
            };
            (class.0 as usize) < MAX_CLASSES && pointer_and_length(self.entry(class)) != [0, 0]
        }
    }
}
