//! Keeping the classes of lambda forms in the start-up cache.
//!
//! Where a name and a type say all there is to say about a form, the library looks for it among the methods of a holder
//! class before it generates one. The VM answers that search with what was generated after it in an earlier run.

use std::cell::Cell;
use std::time::Instant;

use cortado_runtime::Recipe;
use cortado_runtime::classes::{Definition, Hidden, define_class};

use crate::prelude::*;

const HOLDERS: [&str; 2] = ["java/lang/invoke/DirectMethodHandle$Holder", "java/lang/invoke/Invokers$Holder"];

/// A search that has failed, since when the library has been generating the form.
struct Miss {
    recipe: Recipe,
    name: String,
    descriptor: String,
    start: Instant,
}

thread_local!(static MISS: Cell<Option<Miss>> = const { Cell::new(None) });

/// The method for a speculative search that `holder` cannot satisfy itself.
pub fn find(t: &mut Mutator, holder: ClassRef, name: &str, descriptor: &str) -> Throws<Option<&'static Method>> {
    let is_holder = holder.loader.is_boot() && HOLDERS.contains(&&*holder.name);
    let Some(recipe) = is_holder.then(|| Recipe::new(holder, &[], (name, descriptor))).flatten() else {
        return Ok(None);
    };
    let Some(bytes) = recipe.recall() else {
        MISS.set(Some(Miss { recipe, name: name.into(), descriptor: descriptor.into(), start: Instant::now() }));
        return Ok(None);
    };
    let hidden = Some(Hidden { nest_host: None, strong: false, vm_annotations: true, class_data: None });
    let definition =
        Definition { loader: holder.loader, name: None, source: bytes.into(), protection_domain: None, hidden };
    let class = define_class(t, definition)?;
    class.initialise(t).map(|()| class.declared_method(name, descriptor))
}

/// The library has defined a hidden class that needs no class data.
pub fn note_definition(class: ClassRef) {
    if class.loader.is_boot()
        && class.name.starts_with("java/lang/invoke/LambdaForm$")
        && let Some(Miss { recipe, name, descriptor, start }) = MISS.take()
        && class.declared_method(&name, &descriptor).is_some()
    {
        recipe.remember(class.pool().file(), start.elapsed());
    }
}
