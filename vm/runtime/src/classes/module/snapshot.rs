//! The named modules, in a form that outlasts the run.

use serde::{Deserialize, Serialize};

use super::{Module, ModuleDescription, ModuleId};
use crate::{Mutator, Obj};

/// Other modules are given by their places in the list. No module of a fresh boot layer names an unnamed one.
#[derive(Serialize, Deserialize)]
pub(crate) struct ModuleSnapshot {
    description: ModuleDescription,
    reads: Vec<usize>,
    /// For each package of the description, whether it is exported to everyone, and to whom else.
    exports: Vec<(bool, Vec<usize>)>,
}

impl ModuleSnapshot {
    /// Each module's object, with its snapshot.
    pub fn of_all(t: &Mutator) -> Vec<(Obj<'_>, Self)> {
        let objects = Module::map_named(|module| module.object(t));
        let place = |id: &ModuleId| objects.iter().position(|&object| Module::of(object).id == *id);
        let snapshot = |module: &Module| {
            let (description, packages) = (module.description().cloned()?, module.loader.modules().packages.read());
            let packages = description.packages.iter().map(|name| &packages[name.as_str()]);
            let exports = packages.map(|it| (it.to_everyone, it.to.iter().filter_map(place).collect())).collect();
            Some(Self { description, reads: module.reads.read().iter().filter_map(place).collect(), exports })
        };
        objects.iter().filter_map(|&object| Some((object, snapshot(Module::of(object))?))).collect()
    }

    /// No named module may have been defined yet.
    pub fn restore_all(objects: &[Obj<'_>], mut snapshots: Vec<Self>) {
        for (&object, snapshot) in objects.iter().zip(&mut snapshots) {
            Module::define(object, std::mem::take(&mut snapshot.description)).expect("they did not clash before");
        }
        let id = |place: usize| Module::of(objects[place]).id;
        for (module, Self { reads, exports, .. }) in objects.iter().copied().map(Module::of).zip(snapshots) {
            module.reads.write().extend(reads.into_iter().map(id));
            let mut packages = module.loader.modules().packages.write();
            for (name, (to_everyone, to)) in module.description().into_iter().flat_map(|it| &it.packages).zip(exports) {
                let package = packages.get_mut(name.as_str()).expect("the module has just been defined");
                (package.to_everyone, package.to) = (to_everyone, to.into_iter().map(id).collect());
            }
        }
    }
}
