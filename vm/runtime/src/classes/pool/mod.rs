//! Resolving the constant pool (JVMS 5.4.3). An entry resolves once: every thread sees the same result or failure.

mod cache;
mod calls;
mod constants;
mod fields;

pub(crate) use cache::{CallSite, PoolCache, Resolved};
pub(crate) use calls::{Call, call, call_site, quiet_call};
pub use calls::{method, named_method};
pub use constants::constant;
pub use fields::field;
pub(crate) use fields::{check_field_use, may_use_field, quiet_field};

use crate::classes::access;
use crate::{ClassRef, Mutator, Throws, Version, vm};

/// The class at `index` in the pool of `owner`.
pub fn class(t: &mut Mutator, owner: &'static Version, index: u16) -> Throws<ClassRef> {
    let resolved = owner.resolved(index).resolve(t, |t| {
        let (name, accessor) = (owner.pool().class_name(index), owner.class());
        let class = if accessor.is_named(name) { accessor } else { accessor.loader.load(t, name)? };
        vm().library.check_package_access(t, accessor, class)?;
        access::check_class(t, accessor, class)?;
        Ok(move |_: &Mutator| Resolved::Class(class))
    })?;
    let Resolved::Class(class) = resolved else { unreachable!("a class entry resolves to a class") };
    Ok(class)
}

/// Like [`class`], where that runs no Java code and raises nothing.
pub(crate) fn quiet_class(t: &Mutator, owner: &'static Version, index: u16) -> Option<ClassRef> {
    let resolved = owner.resolved(index).get().or_else(|| {
        let (name, accessor) = (owner.pool().class_name(index), owner.class());
        let class = if accessor.is_named(name) { accessor } else { accessor.loader.foresee(name)? };
        access::class_access(t, accessor, class).ok().filter(|_| !vm().library.guards_packages(accessor))?;
        Some(owner.resolved(index).publish(|| Resolved::Class(class)))
    });
    if let Some(Resolved::Class(class)) = resolved { Some(class) } else { None }
}
