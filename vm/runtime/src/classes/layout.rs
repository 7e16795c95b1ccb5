//! Where a class's fields go, in its instances and in its mirror.

use cortado_classfile::Kind;
use cortado_heap::layout::{ALIGNMENT, HEADER_BYTES, MIRROR_REFERENCES, REFERENT};
use cortado_heap::{ReferenceStrength, ShapeKind};

use crate::{ClassRef, Field};

const REFERENCE_BYTES: usize = 4;

#[derive(Clone)]
pub(super) struct Layout {
    pub shape: ShapeKind,
    /// Where a subclass's fields may start.
    pub instance_end: usize,
    pub references: Box<[u32]>,
    /// The static references and resolved constants that follow the fields of the mirror.
    pub mirror_references: usize,
    pub statics_bytes: usize,
}

impl Layout {
    /// The layout of an array class or a primitive type.
    pub fn without_fields(shape: ShapeKind) -> Self {
        Self { shape, instance_end: HEADER_BYTES, references: Box::default(), mirror_references: 0, statics_bytes: 0 }
    }

    /// Gives each field its offset. Those of static fields count from the start of the statics, whose first
    /// `constants` slots are for resolved constants. `boot_name` is the name of a class of the boot loader.
    pub fn place(
        boot_name: Option<&str>,
        superclass: Option<ClassRef>,
        fields: &mut [Field],
        constants: usize,
    ) -> Self {
        let inherited = superclass.map_or(&Self::without_fields(ShapeKind::Plain), |parent| &parent.layout).clone();
        let shape = match boot_name {
            Some("java/lang/Class" | "jdk/internal/vm/StackChunk") => ShapeKind::Mirror,
            Some("java/lang/ref/SoftReference") => ShapeKind::Reference(ReferenceStrength::Soft),
            Some("java/lang/ref/Reference") => ShapeKind::Reference(ReferenceStrength::Weak),
            Some("java/lang/ref/FinalReference") => ShapeKind::Reference(ReferenceStrength::Final),
            Some("java/lang/ref/PhantomReference") => ShapeKind::Reference(ReferenceStrength::Phantom),
            _ => inherited.shape,
        };
        let start = if shape == ShapeKind::Mirror { MIRROR_REFERENCES + 4 } else { inherited.instance_end };
        let (mut statics, instance): (Vec<_>, Vec<_>) = fields.iter_mut().partition(|field| field.is_static());

        let mut references = inherited.references.into_vec();
        let instance_end = pack(start, instance, |field| {
            let is_referent = matches!(shape, ShapeKind::Reference(_)) && field.offset == REFERENT;
            assert!(!is_referent || field.name == "referent", "the referent must be the first field of Reference");
            if field.kind == Kind::Reference && !is_referent {
                references.push(field.offset as u32);
            }
        });

        let mut mirror_references = constants;
        for field in statics.extract_if(.., |field| field.kind == Kind::Reference) {
            field.offset = mirror_references * REFERENCE_BYTES;
            mirror_references += 1;
        }
        let statics_bytes = pack(mirror_references * REFERENCE_BYTES, statics, |_| ()).next_multiple_of(ALIGNMENT);
        Self { shape, instance_end, references: references.into(), mirror_references, statics_bytes }
    }
}

/// Places fields from `offset` on, each time the widest that is aligned there, and returns where they end.
fn pack(mut offset: usize, mut fields: Vec<&mut Field>, mut placed: impl FnMut(&Field)) -> usize {
    // Reversed, so that taking from the end of a width keeps the order of declaration.
    fields.reverse();
    let mut by_width: [Vec<&mut Field>; 4] = Default::default();
    let mut remaining = fields.len();
    fields.into_iter().for_each(|field| by_width[field.kind.bytes().trailing_zeros() as usize].push(field));
    while remaining > 0 {
        let widest = (offset.trailing_zeros() as usize).min(3);
        match by_width[..=widest].iter_mut().rev().find_map(Vec::pop) {
            Some(field) => {
                field.offset = offset;
                offset += field.kind.bytes();
                remaining -= 1;
                placed(field);
            }
            None => offset += 1,
        }
    }
    offset
}
