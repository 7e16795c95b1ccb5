//! The JDK's classes that belong to the platform loader or the application loader, such as those of `javac`.
//!
//! A built-in loader first asks whether it has loaded a class already, holding that class's lock. The VM defines the
//! class at that point, as HotSpot does from its archive, which spares the loader reading the image in Java.

use std::sync::LazyLock;

use cortado_runtime::classes::{Definition, define_class};
use hashbrown::HashMap;
use parking_lot::Mutex;

use crate::natives::access_control;
use crate::prelude::*;

const LOADER: &str = "jdk/internal/loader/BuiltinClassLoader";

/// By package.
static DOMAINS: LazyLock<Mutex<HashMap<String, Global>>> = LazyLock::new(Mutex::default);

/// `None` leaves the class to the loader.
pub fn define(t: &mut Mutator, loader: &'static Loader, name: &str) -> Throws<Option<ClassRef>> {
    let Some(package) = loader.is_permanent.then(|| descriptor::package_of(name)) else { return Ok(None) };
    let (classes, module) = (&library().boot_classes, loader.named_module_of(package));
    let in_image = module.and_then(|module| module.description()).filter(|module| {
        let is_in_image = module.location.as_ref().is_some_and(|url| url.starts_with("jrt:/"));
        is_in_image && !classes.is_patched(&module.name) && !access_control::has_security_manager()
    });
    let Some(source) = in_image.and_then(|module| classes.in_image(&module.name, name)) else { return Ok(None) };
    let known = DOMAINS.lock().get(package).map(|domain| domain.handle());
    let protection_domain = known.map_or_else(|| enter_package(t, loader, package), |domain| Ok(Some(domain)))?;
    let definition = Definition { loader, name: Some(name), source, protection_domain, hidden: None };
    protection_domain.map(|_| define_class(t, definition)).transpose()
}

/// Does what the loader would for the first class of a package, and gives the protection domain.
fn enter_package(t: &mut Mutator, loader: &'static Loader, package: &str) -> Throws<Option<Handle>> {
    let (this, dotted) = (loader.handle(t).into(), package.replace('/', "."));
    let (some_class, descriptor) =
        (strings::new(t, &format!("{dotted}.C"))?, format!("(Ljava/lang/String;)L{LOADER}$LoadedModule;"));
    let Some(loaded) = t.call_named(LOADER, "findLoadedModule", &descriptor, &[this, some_class.into()])?.object()
    else {
        return Ok(None);
    };
    let url = t.call_named(&format!("{LOADER}$LoadedModule"), "codeSourceURL", "()Ljava/net/URL;", &[loaded.into()])?;
    let class = boot_class(t, "java/security/CodeSource")?;
    let source = t.construct(class, "(Ljava/net/URL;[Ljava/security/CodeSigner;)V", &[url, Value::Object(None)])?;
    let descriptor = "(Ljava/security/CodeSource;)Ljava/security/ProtectionDomain;";
    let domain = t.call_named(LOADER, "getProtectionDomain", descriptor, &[this, source.into()])?.object();

    let module = loader.module_of(package).object(t).map(|module| t.handle(module));
    let arguments = [this, strings::new_interned(t, &dotted)?.into(), module.into()];
    t.call_named(
        LOADER,
        "getNamedPackage",
        "(Ljava/lang/String;Ljava/lang/Module;)Ljava/lang/NamedPackage;",
        &arguments,
    )?;
    Ok(domain.inspect(|domain| _ = DOMAINS.lock().entry_ref(package).or_insert_with(|| Global::new(domain.obj(t)))))
}
