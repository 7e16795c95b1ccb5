//! Loading constraints (JVMS 5.3.4): loaders that exchange a type must mean the same class by its name.

use std::sync::LazyLock;

use hashbrown::HashMap;
use parking_lot::Mutex;

use crate::exceptions::{LinkError, link_error};
use crate::{ClassRef, Loader, Mutator, Throws};

/// For each class name, the groups of loaders that must agree on it.
type Groups = Vec<Vec<&'static Loader>>;
static CONSTRAINTS: LazyLock<Mutex<HashMap<Box<str>, Groups>>> = LazyLock::new(Mutex::default);

fn class_names(mut descriptor: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let name;
        (name, descriptor) = descriptor.split_once('L')?.1.split_once(';')?;
        Some(name)
    })
}

/// Requires two loaders to agree on each class in a field or method descriptor.
pub(super) fn agree_on(
    t: &Mutator,
    descriptor: &str,
    first: &'static Loader,
    second: &'static Loader,
) -> Result<(), LinkError> {
    if first == second {
        return Ok(());
    }
    // Only the JDK defines classes in `java.` packages, so there is one of each name.
    for name in class_names(descriptor).filter(|name| !name.starts_with("java/")) {
        let mut constraints = CONSTRAINTS.lock();
        let groups = constraints.entry(name.into()).or_default();
        let is_involved = |group: &Vec<&Loader>| group.contains(&first) || group.contains(&second);
        let mut merged: Vec<_> = groups.iter().filter(|group| is_involved(group)).flatten().copied().collect();
        merged.retain(|&loader| loader != first && loader != second);
        merged.extend([first, second]);
        let mut classes = merged.iter().filter_map(|loader| loader.find(name));
        if classes.next().is_some_and(|class| classes.any(|other| other != class)) {
            let (first, second, name) = (first.describe(t), second.describe(t), name.replace('/', "."));
            return link_error!(
                "LinkageError",
                "loader constraint violation: the class loaders {first} and {second} have different Class objects for \
                 the type {name} used in the signature {descriptor}"
            );
        }
        groups.retain(|group| !is_involved(group));
        groups.push(merged);
    }
    Ok(())
}

/// Runs `record` if `loader` may become an initiating loader of `class`. No constraint can be added in between.
pub(super) fn admit<R>(
    t: &mut Mutator,
    loader: &'static Loader,
    class: ClassRef,
    record: impl FnOnce() -> R,
) -> Throws<R> {
    let constraints = CONSTRAINTS.lock();
    let rival = constraints.get(&class.name).and_then(|groups| {
        let partners = groups.iter().find(|group| group.contains(&loader))?.iter().filter(|&&other| other != loader);
        partners.filter_map(|other| other.find(&class.name)).find(|&other| other != class)
    });
    let Some(rival) = rival else { return Ok(record()) };
    drop(constraints);
    crate::throw!(
        t,
        "LinkageError",
        "loader constraint violation: loader {} wants to load class {class}. A different class with the same name was \
         previously loaded by {}. ({rival} is in {})",
        loader.describe(t),
        rival.loader.describe(t),
        rival.whereabouts(t)
    )
}

pub(super) fn forget_unloaded() {
    CONSTRAINTS.lock().retain(|_, groups| {
        groups.iter_mut().for_each(|group| group.retain(|loader| !loader.is_unloaded()));
        groups.retain(|group| group.len() > 1);
        !groups.is_empty()
    });
}

impl crate::Method {
    /// Requires the loaders of this method and of one that it overrides to agree on its descriptor.
    pub(crate) fn agree_with(&self, t: &Mutator, overridden: &Self) -> Result<(), LinkError> {
        agree_on(t, self.descriptor, self.class().loader, overridden.class().loader)
    }
}
