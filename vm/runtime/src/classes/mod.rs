//! Classes from bytes to initialised: loading, linking and resolution (JVMS 5), and unloading.

pub mod access;
mod class;
mod constraints;
mod define;
mod dispatch;
pub(crate) mod hierarchy;
mod initialise;
mod layout;
mod loader;
pub mod lookup;
mod member;
mod mirror;
mod module;
pub mod pool;
mod redefine;
mod registry;
mod version;

pub use class::{Class, ClassRef};
pub use define::{Definition, Hidden, bootstrap, define_class};
pub use loader::Loader;
pub use member::{Field, Method, MethodTraits, Signature};
pub use module::{ExportTarget, Module, ModuleDescription};
pub use redefine::{Redefinition, redefine};
pub use registry::Registry;
pub use version::Version;
