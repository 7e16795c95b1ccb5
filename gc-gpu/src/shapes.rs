//! The shape table in the form that the kernel reads.

use std::sync::Arc;

use cortado_gpu::{Buffer, Device, Result};
use cortado_heap::{ObjRef, Shape, ShapeKind, Slot, shapes};

/// An entry has four `u32`s: the [`Kind`], the size of an instance or an element, and the index and number of the
/// offsets of its reference fields. Then comes the address of the mirror that it keeps alive.
pub const SHAPE_BYTES: usize = 32;

pub enum Kind {
    Plain,
    Primitives,
    Objects,
    Reference,
    Mirror,
}

pub struct Shapes {
    pub entries: Buffer,
    pub offsets: Buffer,
}

impl Shapes {
    /// # Safety
    /// The VM must be stopped.
    pub unsafe fn upload(device: &Arc<dyn Device>) -> Result<Self> {
        let (mut entries, mut offsets) = (Vec::new(), Vec::new());
        // SAFETY: a stopped VM defines and forgets no class.
        for (class, shape) in unsafe { shapes::all() }.enumerate() {
            if let Some(shape) = shape {
                let (kind, size) = describe(shape);
                let words = [kind as u32, size, offsets.len() as u32, shape.references.len() as u32];
                entries.extend(words.into_iter().flat_map(u32::to_le_bytes));
                entries.extend(shape.keeps_alive.map_or(0, ObjRef::address).to_le_bytes());
                offsets.extend(shape.references.iter().map(|offset| offset.to_le_bytes()));
            }
            entries.resize((class + 1) * SHAPE_BYTES, 0);
        }
        Ok(Self {
            entries: Buffer::copy_of(device, &entries)?,
            offsets: Buffer::copy_of(device, offsets.as_flattened())?,
        })
    }
}

fn describe(shape: &Shape) -> (Kind, u32) {
    match shape.kind {
        ShapeKind::Plain => (Kind::Plain, shape.size),
        ShapeKind::PrimitiveArray { element_shift } => (Kind::Primitives, 1 << element_shift),
        ShapeKind::ReferenceArray => (Kind::Objects, size_of::<Slot>() as u32),
        ShapeKind::Reference(_) => (Kind::Reference, shape.size),
        ShapeKind::Mirror => (Kind::Mirror, shape.size),
    }
}
