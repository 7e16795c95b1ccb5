//! `Class` and `java.lang.reflect`.

mod arrays;
pub mod boxes;
pub mod class;
mod constant_pool;
mod invocation;
pub mod members;

use crate::prelude::*;

pub fn register(natives: &mut Natives) {
    arrays::register(natives);
    class::register(natives);
    constant_pool::register(natives);
    invocation::register(natives);
    members::register(natives);
}

/// An instance of any class that can have one, with no constructor run.
pub fn allocate(t: &mut Mutator, class: ClassRef) -> Throws<Handle> {
    if class == Class::class() {
        return throw!(t, "IllegalAccessException", "{class}");
    }
    if !class.is_concrete() {
        return throw!(t, "InstantiationException", "{class}");
    }
    class.initialise(t)?;
    new_instance(t, class)
}
