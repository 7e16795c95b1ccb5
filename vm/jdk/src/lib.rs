//! What OpenJDK asks of a VM: the boot sequence, native methods, JNI and the symbols of `libjvm.so`.
//!
//! This is the only crate that knows JDK releases. It tells them apart by the fields and descriptors that it finds
//! wherever it can, and by number only where it must. It names no plugin and parses no command line.

#![deny(clippy::print_stdout, clippy::print_stderr, reason = "they panic on a closed stream")]

mod agents;
mod binding;
mod boot;
mod boot_classes;
mod boot_layer;
mod exports;
mod image_classes;
mod inspect;
mod intrinsics;
mod invoke;
mod jni;
mod launch;
mod library;
pub mod locale;
mod management;
mod natives;
mod properties;
mod queries;
mod reflect;
mod shared_object;
mod signals;
mod switches;
mod threads;

pub use boot_classes::base_classes;
pub use inspect::Inspector;
pub use jni::invocation::is_jni_version;
pub use jni::status as jni_status;
pub use launch::{Hosted, Launch, Program, Ready};
pub use switches::Switches;

/// The names that nearly every module uses.
mod prelude {
    pub use cortado_api::Stream;
    pub use cortado_classfile::{Access, Kind, descriptor};
    pub use cortado_runtime::classes::{access, lookup, pool};
    pub use cortado_runtime::objects::{new_array, new_array_of, new_instance, new_primitive_array, strings};
    pub use cortado_runtime::{
        Class, ClassRef, Field, Global, Handle, Loader, Method, Mutator, Obj, Thread, Throws, Value, Version,
        exceptions, known_fields, throw, vm,
    };

    pub(crate) use crate::binding::{Natives, array_of, boot_class, leaf, new_byte_array, system_loader};
    pub(crate) use crate::library::library;
}
