//! Making array classes (JVMS 5.3.3).

use cortado_api::ClassId;
use cortado_classfile::descriptor::{self, MAX_DIMENSIONS};

use crate::classes::assemble::{Parts, create};
use crate::classes::mirror;
use crate::{Class, ClassRef, Mutator, Throws, throw, vm};

impl Class {
    /// The class of arrays of this type.
    pub fn array_class(&'static self, t: &mut Mutator) -> Throws<ClassRef> {
        if let Some(array) = self.existing_array_class() {
            return Ok(array);
        }
        if descriptor::dimensions(&self.name) == MAX_DIMENSIONS {
            return throw!(t, "IllegalArgumentException", "Array type exceeds {MAX_DIMENSIONS} dimensions");
        }
        t.check_stack()?;
        // The display of `Integer[]` continues that of `Number[]`.
        let supertype = self.superclass.map(|parent| match self.component {
            Some(_) => Class::by_id(ClassId(self.dispatch.display[self.depth.min(self.dispatch.display.len()) - 1])),
            None => parent,
        });
        let display_parent = supertype.map_or(Ok(Class::object()), |parent| parent.array_class(t))?;
        let interfaces = ["java/lang/Cloneable", "java/io/Serializable"].map(|name| vm().boot_loader.load(t, name));
        let parts = Parts {
            superclass: Some(Class::object()),
            display_parent: Some(display_parent),
            interfaces: interfaces.into_iter().collect::<Throws<_>>()?,
            component: Some(self),
            ..Parts::without_file(format!("[{}", self.descriptor()).into(), self)
        };
        t.scoped(|t| {
            let created = create(t, parts, None)?;
            let array = *self.array.get_or_init(|| created);
            self.mirror().set_object(t, mirror::ARRAY_MIRROR.offset(), array.mirror());
            Ok(array)
        })
    }
}
