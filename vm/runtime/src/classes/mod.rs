//! Classes from bytes to initialised: loading, linking and resolution (JVMS 5), and unloading.

pub mod access;
mod body;
mod class;
mod constraints;
mod define;
mod dispatch;
mod field;
pub(crate) mod hierarchy;
mod initialise;
mod layout;
mod loader;
pub mod lookup;
mod method;
mod mirror;
mod module;
pub mod pool;
mod redefine;
mod registry;
mod signature;
mod source;
mod version;

pub use class::{Class, ClassRef};
pub use define::{Definition, Hidden, bootstrap, define_class};
pub use field::Field;
pub use loader::Loader;
pub use method::{Method, MethodTraits};
pub(crate) use module::ModuleSnapshot;
pub use module::{ExportTarget, Module, ModuleDescription};
pub use redefine::{Redefinition, redefine};
pub use registry::Registry;
pub use signature::Signature;
pub use source::Source;
pub use version::Version;
