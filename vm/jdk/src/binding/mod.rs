//! How plain Rust closures become native methods, leaves and C functions, and how native methods are found.

mod convert;
mod leaves;
mod symbols;
mod table;

pub use convert::{Argument, Arguments, CText, Outcome, to_word};
pub use cortado_runtime::execution::conjure;
pub(crate) use leaves::leaf;
pub use leaves::{FromWord, IntoWord};
pub use symbols::find_jni_function;
pub use table::{ClassNatives, Natives};

use crate::prelude::*;

/// A class of the boot loader, initialised.
pub fn boot_class(t: &mut Mutator, name: &str) -> Throws<ClassRef> {
    let class = vm().boot_loader.load(t, name)?;
    class.initialise(t).map(|()| class)
}

/// The loader of the class path, or the one that the program has named in its place.
pub fn system_loader(t: &mut Mutator) -> Throws<Handle> {
    let loader = t.call_named("java/lang/ClassLoader", "getSystemClassLoader", "()Ljava/lang/ClassLoader;", &[])?;
    Ok(loader.object().expect("there is always a system loader"))
}

pub fn new_byte_array(t: &mut Mutator, bytes: &[u8]) -> Throws<Handle> {
    new_primitive_array(t, &bytes.iter().map(|byte| byte.cast_signed()).collect::<Vec<_>>())
}

/// An array of `component` with what `make` gives for each item.
pub fn array_of<T, R: Outcome>(
    t: &mut Mutator,
    component: ClassRef,
    items: impl IntoIterator<Item = T>,
    mut make: impl FnMut(&mut Mutator, T) -> Throws<R>,
) -> Throws<Handle> {
    let (items, class): (Vec<_>, _) = (items.into_iter().collect(), component.array_class(t)?);
    let array = new_array(t, class, items.len() as i32)?;
    for (index, item) in items.into_iter().enumerate() {
        t.scoped(|t| make(t, item)?.into_value(t).map(|element| array.set_element(t, index, element.object())))?;
    }
    Ok(array)
}
