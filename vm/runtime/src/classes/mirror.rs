//! The `java.lang.Class` of a class, which also holds its statics and resolved constants.

use std::sync::atomic::{Ordering::SeqCst, fence};

use cortado_api::ClassId;
use cortado_heap::layout::{ALIGNMENT, MIRROR_CLASS, MIRROR_REFERENCES, MIRROR_SIZE};

use crate::objects::new_mirror;
use crate::{Class, ClassRef, Handle, Mutator, Obj, Throws, known_fields, vm};

known_fields! {
    "java/lang/Class" {
        LOADER = "classLoader",
        pub(super) MODULE = "module",
        COMPONENT = "componentType",
        pub(super) CLASS_DATA = "classData",
        pub(super) ARRAY_MIRROR = "<array>",
        pub(super) NEST_HOST = "<nest host>",
        pub(super) FAILURE = "<failure>",
        pub(super) OTHER_VERSION = "<other version>",
        pub(super) REDEFINITIONS = "classRedefinedCount",
    }
}

/// Allocates the mirror of a class that is about to be registered under `id`.
pub(super) fn allocate(t: &mut Mutator, id: ClassId, references: usize, statics_bytes: usize) -> Throws<Handle> {
    let bytes = Class::class().instance_size() + statics_bytes;
    new_mirror(t, bytes, [(MIRROR_CLASS, id.0), (MIRROR_SIZE, bytes as u32), (MIRROR_REFERENCES, references as u32)])
}

/// Allocates room for the constants of a later version, in an object that Java code never sees.
pub(super) fn allocate_holder(t: &mut Mutator, id: ClassId, slots: usize) -> Throws<Handle> {
    allocate(t, id, slots, (slots * cortado_classfile::Kind::Reference.bytes()).next_multiple_of(ALIGNMENT))
}

/// Ties a class and its mirror together.
pub(super) fn attach(t: &Mutator, class: ClassRef, mirror: Handle, protection_domain: Option<Handle>) {
    let mirror = mirror.obj(t);
    class.dispatch.set_mirror(mirror.address());
    class.mirror.set(Some(mirror));
    mirror.set_object(LOADER.offset(), class.loader.object(t));
    // Either this sees the module's object, or `Module::adopt` sees the mirror.
    fence(SeqCst);
    class.module.object(t).inspect(|&module| mirror.set_object(MODULE.offset(), Some(module)));
    mirror.set_object(COMPONENT.offset(), class.component.map(|component| component.mirror_obj()));
    vm().library.complete_mirror(t, class, protection_domain);
}

impl Class {
    /// A handle to the mirror, which does not keep the class loaded.
    pub fn mirror(&self) -> Handle {
        self.mirror.handle()
    }

    /// The mirror, which never moves.
    #[inline]
    pub fn mirror_obj(&self) -> Obj<'_> {
        Obj::wrap(self.mirror.untracked().expect("a loaded class has a mirror"))
    }

    /// Where the mirror is, or was before the class was unloaded.
    pub(crate) fn mirror_address(&self) -> usize {
        self.dispatch.mirror
    }

    /// The class that a `java.lang.Class` describes.
    #[inline]
    pub fn of_mirror(mirror: Obj<'_>) -> ClassRef {
        Self::by_id(ClassId(mirror.get::<i32>(MIRROR_CLASS) as u32))
    }
}
