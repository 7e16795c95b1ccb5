//! The module system as it is once it has started: the library's objects, and the VM's records of the modules.

use std::hash::Hash;

use cortado_api::Topic;
use cortado_cache::{Folder, Key};
use serde::{Deserialize, Serialize};

use crate::cache::Cache;
use crate::cache::subgraph::Subgraph;
use crate::classes::ModuleSnapshot;
use crate::objects::loaded_field;
use crate::{Field, Mutator, Throws, vm};

/// The names of a boot class and of one of its fields.
pub type StaticField = (&'static str, &'static str);

/// The fields in which objects point to the VM's records.
const RECORDS: [(&str, &str); 2] = [("java/lang/ClassLoader", "<record>"), ("java/lang/Module", "<record>")];

#[derive(Default, Serialize, Deserialize)]
struct File<'a> {
    /// Its roots are the values of the static fields, and then the modules.
    #[serde(borrow)]
    objects: Subgraph<'a>,
    modules: Vec<ModuleSnapshot>,
}

/// The place in the boot archive for the modules that some options choose.
pub struct BootLayer {
    cache: &'static Cache,
    key: Key,
    roots: &'static [StaticField],
}

fn explain(line: impl FnOnce() -> String) {
    vm().diagnostics.explain(Topic::Cache, || format!("the boot layer is {}", line()));
}

impl BootLayer {
    /// `roots` are where the library looks for the objects. `None` without a cache.
    pub fn new(options: impl Hash, roots: &'static [StaticField]) -> Option<Self> {
        let cache = vm().cache.as_ref()?;
        Some(Self { cache, key: cache.place.jdk.with(options), roots })
    }

    /// Stores what the roots reach, but for the instance fields that are `omitted`.
    pub fn store(&self, t: &Mutator, omitted: &[(&str, &str)]) {
        let value = |field: &'static Field| field.class().mirror_obj().object(field.offset);
        let Some(mut roots) = self.roots.iter().map(|root| value(loaded_field(root)?)).collect::<Option<Vec<_>>>()
        else {
            return explain(|| "not stored: the library has not offered it".into());
        };
        let (objects, modules): (Vec<_>, _) = ModuleSnapshot::of_all(t).into_iter().unzip();
        roots.extend(objects);
        let omitted: Vec<_> = omitted.iter().chain(&RECORDS).filter_map(loaded_field).collect();
        match Subgraph::capture(t, &roots, &omitted) {
            Ok(objects) => self
                .cache
                .place
                .write(self.key, |out| out.write_all(&cortado_cache::encode(&File { objects, modules }))),
            Err(class) => explain(|| format!("not stored: it holds a {class}")),
        }
    }

    /// Sets the roots and defines the modules. False, with neither done, if the archive cannot supply them.
    pub fn restore(&self, t: &mut Mutator) -> Throws<bool> {
        let contents = self.cache.place.read(self.key, Folder::read, &vm().diagnostics);
        if contents.is_empty() {
            return Ok(false);
        }
        let File { objects, modules } = cortado_cache::decode(contents);
        let prepared = objects.prepare(t)?;
        let fields: Vec<_> = self.roots.iter().filter_map(loaded_field).collect();
        let is_early = fields.iter().all(|field| !field.class().lifecycle.has_started());
        let roots = match if is_early { prepared.restore(t) } else { Err("the library has started without it") } {
            Ok(roots) => roots,
            Err(reason) => {
                explain(|| format!("not restored: {reason}"));
                return Ok(false);
            }
        };
        for (field, &value) in fields.iter().zip(&roots) {
            field.class().mirror_obj().set_object(field.offset, Some(value));
        }
        ModuleSnapshot::restore_all(&roots[fields.len()..], modules);
        vm().stats.cached_objects.add(objects.len() as u64);
        // Only now, as some of these initialisers look for the roots.
        prepared.classes.iter().try_for_each(|class| class.initialise(t))?;
        Ok(true)
    }
}
