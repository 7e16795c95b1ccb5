//! Java objects as Rust code holds, reads and makes them.

mod allocation;
mod global;
mod handle;
mod known;
mod raw;
pub mod strings;

pub use allocation::*;
pub use global::Global;
pub(crate) use global::visit_globals;
pub use handle::Handle;
pub(crate) use handle::{HandleStack, RootCell};
pub use known::KnownField;
pub(crate) use known::loaded_field;
pub(crate) use raw::set_barrier;
pub use raw::{Obj, Primitive, dirty_cards};
