//! Which classes have their assertions on.

use crate::prelude::*;

pub fn register(natives: &mut Natives) {
    natives.class("java/lang/Class").native("desiredAssertionStatus0", |_, class| Ok(wants_assertions(class)));
    natives.class("java/lang/ClassLoader").native("retrieveDirectives", assertion_directives);
}

/// The last `-ea` or `-da` that names exactly `scope`.
fn assertion_switch(scope: &str) -> Option<bool> {
    library().launch.assertions.iter().rfind(|(named, _)| named == scope).map(|&(_, enabled)| enabled)
}

fn wants_assertions(class: ClassRef) -> bool {
    let launch = &library().launch;
    let default = if class.loader.is_boot() { launch.system_assertions } else { assertion_switch("") == Some(true) };
    if launch.assertions.is_empty() {
        return default;
    }
    let name = class.to_string();
    let packages = name.rmatch_indices('.').map(|(end, _)| &name[..end]).chain((!name.contains('.')).then_some(""));
    let mut by_package = packages.filter_map(|package| assertion_switch(&format!("{package}...")));
    assertion_switch(&name).or_else(|| by_package.next()).unwrap_or(default)
}

fn assertion_directives(t: &mut Mutator, (): ()) -> Throws<Handle> {
    known_fields! {
        "java/lang/AssertionStatusDirectives" {
            CLASSES = "classes",
            CLASS_ENABLED = "classEnabled",
            PACKAGES = "packages",
            PACKAGE_ENABLED = "packageEnabled",
            DEFAULT = "deflt",
        }
    }
    let class = boot_class(t, "java/lang/AssertionStatusDirectives")?;
    let directives = new_instance(t, class)?;
    let switches = library().launch.assertions.iter().filter(|(scope, _)| !scope.is_empty());
    let (packages, classes): (Vec<_>, Vec<_>) = switches.partition(|(scope, _)| scope.ends_with("..."));
    for (switches, names, flags) in [(classes, &CLASSES, &CLASS_ENABLED), (packages, &PACKAGES, &PACKAGE_ENABLED)] {
        let scopes = array_of(t, Class::string(), &switches, |_, (scope, _)| Ok(scope.trim_end_matches("...")))?;
        let enabled = new_primitive_array(t, &switches.iter().map(|switch| u8::from(switch.1)).collect::<Vec<_>>())?;
        directives.set_object(t, names.offset(), scopes);
        directives.set_object(t, flags.offset(), enabled);
    }
    directives.set(t, DEFAULT.offset(), u8::from(assertion_switch("") == Some(true)));
    Ok(directives)
}
