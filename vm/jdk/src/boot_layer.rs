//! Starting the module system, from the boot archive if that has the layer.
//!
//! The library takes an archived layer and its loaders from two static fields, as it does under HotSpot.

use cortado_runtime::{BootLayer, Module, StaticField};

use crate::prelude::*;
use crate::{launch, properties};

const ARCHIVED_LAYER: &str = "jdk/internal/module/ArchivedBootLayer";
const ROOTS: &[StaticField] =
    &[("jdk/internal/loader/ArchivedClassLoaders", "archivedClassLoaders"), (ARCHIVED_LAYER, "archivedBootLayer")];
/// What belongs to one run. The library sets these again.
const OMITTED: &[(&str, &str)] =
    &[("jdk/internal/loader/BuiltinClassLoader", "ucp"), ("java/lang/ClassLoader", "classLoaderValueMap")];
const ADDED_MODULES: &str = "jdk.module.addmods.";

known_fields! { "java/lang/System" { BOOT_LAYER = "bootLayer" } }

pub fn start(t: &mut Mutator) -> Throws<()> {
    let mut options = properties::all(library());
    options.retain(|(name, _)| name.starts_with("jdk.module.") || name.starts_with("jdk.system.module."));
    let archive = BootLayer::new(&options, ROOTS).filter(|_| may_be_archived(&options));
    let is_restored = archive.as_ref().map_or(Ok(false), |archive| archive.restore(t))?;
    if t.call_named("java/lang/System", "initPhase2", "(ZZ)I", &[false.into(), false.into()])?.int() != 0 {
        // The module system has said why.
        launch::exit(t, 1);
    }
    if is_restored {
        // Resolving the layer would have used these up.
        for (name, _) in options.iter().filter(|(name, _)| name.starts_with(ADDED_MODULES)) {
            let name = strings::new(t, name)?;
            t.call_named(
                "java/lang/System",
                "clearProperty",
                "(Ljava/lang/String;)Ljava/lang/String;",
                &[name.into()],
            )?;
        }
    } else if let Some(archive) = archive.filter(|_| !warns_of_incubation()) {
        let layer = boot_class(t, "java/lang/System")?.mirror().object(t, BOOT_LAYER.offset());
        t.call_named(ARCHIVED_LAYER, "archive", "(Ljava/lang/ModuleLayer;)V", &[layer.into()])?;
        archive.store(t, OMITTED);
    }
    Ok(())
}

/// Whether the options only choose among the JDK's own modules. The others act outside the layer's objects, or name
/// files that may change. The library asserts that there is none at all.
fn may_be_archived(options: &[(String, String)]) -> bool {
    let launch = &library().launch;
    let asserts = launch.system_assertions || launch.assertions.iter().any(|(scope, _)| scope.starts_with("jdk"));
    let only_chooses = |(name, _): &(String, String)| name == "jdk.module.main" || name.starts_with(ADDED_MODULES);
    options.iter().all(only_chooses) && launch.boot_class_path.is_empty() && (options.is_empty() || !asserts)
}

/// The warning is printed only where the layer is resolved.
fn warns_of_incubation() -> bool {
    Module::names().iter().any(|name| name.starts_with("jdk.incubator."))
}
