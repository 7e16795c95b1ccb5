//! Class loaders, and the modules that they define.

use std::collections::BTreeSet;

use cortado_runtime::Module;
use cortado_runtime::classes::{Definition, ExportTarget, Hidden, ModuleDescription, define_class};

use crate::invoke::{forms, lambdas};
use crate::natives::access_control;
use crate::prelude::*;
use crate::{image_classes, jni};

known_fields! { "java/lang/Module" { MODULE_NAME = "name" } }

/// The flags of `ClassLoader.defineClass0`.
const NESTMATE: i32 = 1;
const HIDDEN: i32 = 2;
const STRONG: i32 = 4;
const VM_ANNOTATIONS: i32 = 8;

type LoaderRef = &'static Loader;
/// A `ProtectionDomain`.
type Domain = Option<Handle>;
type Name = Option<String>;

fn internal(name: &str) -> String {
    name.replace('.', "/")
}

pub fn register(natives: &mut Natives) {
    natives.class("java/lang/Class").native("forName0", for_name);
    natives
        .class("java/lang/ClassLoader")
        .inert(&["registerNatives"])
        .native("findBootstrapClass", |t, name: Name| {
            let name = name.map(|name| internal(&name)).filter(|name| descriptor::is_class_name(name));
            name.map_or(Ok(None), |name| vm().boot_loader.try_load(t, &name))
        })
        .native("findLoadedClass0", |t, (loader, name): (LoaderRef, Name)| {
            let Some(name) = name.as_deref().map(internal) else { return Ok(None) };
            loader.find(&name).map_or_else(|| image_classes::define(t, loader, &name), |class| Ok(Some(class)))
        })
        .native("defineClass0", define_by_lookup)
        .native("defineClass1", |t, (loader, name, array, start, length, domain)| {
            let bytes = slice_of(t, array, start, length)?;
            define(t, loader, name, bytes, domain, None)
        })
        .native("defineClass2", define_from_buffer);
    natives.class("jdk/internal/misc/Unsafe").native(
        "defineClass0",
        |t, (_, name, array, start, length, loader, domain): (Handle, _, _, _, _, _, _)| {
            let bytes = slice_of(t, array, start, length)?;
            define(t, loader, name, bytes, domain, None)
        },
    );
    natives
        .class("jdk/internal/loader/BootLoader")
        .native("getSystemPackageNames", |t, ()| array_of(t, Class::string(), boot_packages(), |_, name| Ok(name)))
        .native("getSystemPackageLocation", |_, package: String| {
            let is_in_use = || vm().boot_loader.defined_classes().iter().any(|class| class.package() == package);
            Ok(library().boot_classes.location_of(&package).filter(|_| is_in_use()))
        })
        .native("setBootLoaderUnnamedModule0", |t, module: Handle| {
            vm().boot_loader.unnamed_module().adopt(module.obj(t));
            Ok(())
        });
    natives
        .class("java/lang/Module")
        .native("defineModule0", define_module)
        .leaf("addReads0", leaf!(|_, from: Obj, to: Option<Obj>| Module::of(from).add_reads(to.map(Module::of))))
        .native("addExports0", |t, (from, package, to): (_, _, Handle)| {
            export(t, from, package, ExportTarget::Module(Module::of(to.obj(t))))
        })
        .native("addExportsToAll0", |t, (from, package)| export(t, from, package, ExportTarget::Everyone))
        .native("addExportsToAllUnnamed0", |t, (from, package)| export(t, from, package, ExportTarget::AllUnnamed));
}

fn for_name(
    t: &mut Mutator,
    (name, initialise, loader, caller): (String, bool, LoaderRef, Option<ClassRef>),
) -> Throws<ClassRef> {
    if name.contains('/') {
        return throw!(t, "ClassNotFoundException", "{name}");
    }
    let name = internal(&name);
    let class = if descriptor::is_class_name(&name) { loader.try_load(t, &name)? } else { None };
    let Some(class) = class else { return throw!(t, "ClassNotFoundException", "{name}") };
    if let Some(caller) = caller.filter(|_| !loader.is_boot()) {
        access_control::check_package_access(t, caller, class)?;
    }
    if initialise {
        class.initialise(t)?;
    }
    Ok(class)
}

fn slice_of(t: &mut Mutator, array: Handle, start: i32, length: i32) -> Throws<Box<[u8]>> {
    let range = jni::region(t, "Array", array.length(t), start, length)?;
    Ok(array.obj(t).elements::<u8>()[range].into())
}

fn define(
    t: &mut Mutator,
    loader: LoaderRef,
    name: Name,
    bytes: Box<[u8]>,
    protection_domain: Domain,
    hidden: Option<Hidden>,
) -> Throws<ClassRef> {
    let name = name.as_deref().map(internal);
    define_class(t, Definition { loader, name: name.as_deref(), source: bytes.into(), protection_domain, hidden })
}

fn define_from_buffer(
    t: &mut Mutator,
    (loader, name, buffer, start, length, domain): (LoaderRef, Name, Handle, i32, i32, Domain),
) -> Throws<ClassRef> {
    let Some((address, capacity)) = jni::direct_buffer(t, buffer)? else { return throw!(t, "NullPointerException") };
    let range = jni::region(t, "Array", capacity, start, length)?;
    // SAFETY: a direct buffer has `capacity` bytes at its address.
    let bytes = unsafe { std::slice::from_raw_parts(address, capacity) }[range].into();
    define(t, loader, name, bytes, domain, None)
}

type LookupDefinition = (LoaderRef, ClassRef, Name, Handle, i32, i32, Domain, bool, i32, Option<Handle>);

fn define_by_lookup(t: &mut Mutator, definition: LookupDefinition) -> Throws<ClassRef> {
    let (loader, lookup, name, array, start, length, domain, initialise, flags, class_data) = definition;
    let nest_host = (flags & NESTMATE != 0).then(|| lookup.nest_host(t)).transpose()?;
    let hidden =
        Hidden { nest_host, strong: flags & STRONG != 0, vm_annotations: flags & VM_ANNOTATIONS != 0, class_data };
    let bytes = slice_of(t, array, start, length)?;
    let class = define(t, loader, name, bytes, domain, (flags & HIDDEN != 0).then_some(hidden))?;
    if class.is_hidden {
        lambdas::note_definition(lookup, class);
        if class_data.is_none() {
            forms::note_definition(class);
        }
    }
    if initialise { class.initialise(t) } else { class.link(t) }?;
    Ok(class)
}

fn boot_packages() -> BTreeSet<&'static str> {
    vm().boot_loader.defined_classes().into_iter().map(Class::package).filter(|name| !name.is_empty()).collect()
}

fn define_module(
    t: &mut Mutator,
    (module, is_open, version, location, packages): (Handle, bool, Name, Name, Option<Handle>),
) -> Throws<()> {
    let module = module.obj(t);
    let name = module.object(MODULE_NAME.offset()).map(strings::to_rust).unwrap_or_default();
    let packages = packages.map(|packages| packages.obj(t)).into_iter();
    let packages = packages.flat_map(|array| (0..array.length()).filter_map(move |index| array.element(index)));
    let packages = packages.map(|package| internal(&strings::to_rust(package))).collect();
    Module::define(module, ModuleDescription { name, version, location, is_open, packages })
        .or_else(|reason| throw!(t, "IllegalStateException", "{reason}"))
}

fn export(t: &mut Mutator, from: Handle, package: String, target: ExportTarget<'_>) -> Throws<()> {
    let from = Module::of(from.obj(t));
    if from.add_exports(&internal(&package), target) {
        return Ok(());
    }
    throw!(t, "IllegalArgumentException", "Package {package} not found in from_module {}", from.name().unwrap_or(""))
}
