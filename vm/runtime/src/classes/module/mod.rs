//! Modules, as far as the VM's access checks need them (JVMS 5.3.6).

mod snapshot;

use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, fence};

use cortado_api::Root;
use hashbrown::{HashMap, HashSet};
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

pub(crate) use self::snapshot::ModuleSnapshot;
use crate::classes::mirror;
use crate::objects::RootCell;
use crate::{Loader, Mutator, Obj, known_fields, vm};

known_fields! {
    "java/lang/Module" { RECORD = "<record>", LOADER = "loader" }
    "java/lang/ClassLoader" { UNNAMED_MODULE = "unnamedModule" }
}

/// Never reused.
type ModuleId = u64;

/// What `Module.defineModule0` says of a named module.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ModuleDescription {
    pub name: String,
    pub version: Option<String>,
    pub location: Option<String>,
    pub is_open: bool,
    /// Internal names, as in `java/lang`.
    pub packages: Vec<String>,
}

pub struct Module {
    id: ModuleId,
    /// Weak, unless the loader is permanent.
    object: RootCell,
    loader: &'static Loader,
    is_named: bool,
    description: OnceLock<ModuleDescription>,
    reads: RwLock<HashSet<ModuleId>>,
    reads_all_unnamed: AtomicBool,
}

#[derive(Clone, Copy)]
pub enum ExportTarget<'a> {
    Everyone,
    AllUnnamed,
    Module(&'a Module),
}

struct Package {
    module: &'static Module,
    to_everyone: bool,
    to_all_unnamed: bool,
    to: Vec<ModuleId>,
}

/// The modules of one loader.
pub(super) struct Modules {
    unnamed: Module,
    /// Boxed, as classes refer to them. For the boot loader, the first is `java.base`.
    #[expect(clippy::vec_box)]
    named: RwLock<Vec<Box<Module>>>,
    /// The names are those in the modules' descriptions.
    packages: RwLock<HashMap<&'static str, Package>>,
}

impl Modules {
    pub fn visit_roots(&self, visit: &mut dyn FnMut(&mut Root)) {
        self.unnamed.object.visit(visit);
        self.named.read().iter().for_each(|module| module.object.visit(visit));
    }

    fn add(&self, module: Module) -> &'static Module {
        let module = Box::new(module);
        // SAFETY: the box stays in `named` for as long as the loader, and so its classes, exist.
        let lasting = unsafe { &*std::ptr::from_ref(&*module) };
        self.named.write().push(module);
        lasting
    }
}

/// Takes the modules of `unloaded` loaders out of what the `living` ones read and export to.
pub(super) fn forget(unloaded: &[&'static Loader], living: impl Iterator<Item = &'static Loader>) {
    let mut dead = HashSet::new();
    for modules in unloaded.iter().filter_map(|loader| loader.modules.get()) {
        dead.extend(modules.named.read().iter().map(|module| module.id).chain([modules.unnamed.id]));
    }
    for modules in living.filter_map(|loader| loader.modules.get()) {
        modules.named.read().iter().for_each(|module| module.reads.write().retain(|id| !dead.contains(id)));
        modules.packages.write().values_mut().for_each(|package| package.to.retain(|id| !dead.contains(id)));
    }
}

impl Loader {
    fn modules(&'static self) -> &'static Modules {
        self.modules.get_or_init(|| Modules {
            unnamed: Module::new(self, false),
            named: RwLock::default(),
            packages: RwLock::default(),
        })
    }

    pub fn unnamed_module(&'static self) -> &'static Module {
        &self.modules().unnamed
    }

    /// The named module to which this loader has given a package.
    pub fn named_module_of(&'static self, package: &str) -> Option<&'static Module> {
        self.modules().packages.read().get(package).map(|package| package.module)
    }

    /// The module that a class of `package` joins when this loader defines it.
    pub fn module_of(&'static self, package: &str) -> &'static Module {
        // Only `java.base` runs until it has been defined.
        let early = Some(Module::java_base()).filter(|base| self.is_boot() && base.description.get().is_none());
        self.named_module_of(package).or(early).unwrap_or(self.unnamed_module())
    }
}

impl Module {
    fn new(loader: &'static Loader, is_named: bool) -> Self {
        static IDS: AtomicU64 = AtomicU64::new(0);
        Self {
            id: IDS.fetch_add(1, Relaxed),
            object: RootCell::new(),
            loader,
            is_named,
            description: OnceLock::new(),
            reads: RwLock::default(),
            reads_all_unnamed: AtomicBool::new(false),
        }
    }

    pub fn java_base() -> &'static Module {
        static BASE: OnceLock<&'static Module> = OnceLock::new();
        BASE.get_or_init(|| vm().boot_loader.modules().add(Module::new(&vm().boot_loader, true)))
    }

    /// The names of all the modules that are defined.
    pub fn names() -> Vec<String> {
        Self::map_named(|module| module.name().map(String::from))
    }

    /// What there is to say of each named module of every loader.
    fn map_named<T>(describe: impl Fn(&Module) -> Option<T>) -> Vec<T> {
        let of = |loader: &'static Loader| {
            Vec::from_iter(loader.modules().named.read().iter().filter_map(|it| describe(it)))
        };
        vm().classes.loaders().into_iter().flat_map(of).collect()
    }

    /// Defines the named module that `object` stands for. The error is for an `IllegalStateException`.
    pub fn define(object: Obj<'_>, description: ModuleDescription) -> Result<(), String> {
        let loader = Loader::of(object.object(LOADER.offset()));
        let (modules, name) = (loader.modules(), &description.name);
        if modules.named.read().iter().any(|module| module.description.get().is_some_and(|other| other.name == *name)) {
            return Err(format!("Module {name} is already defined"));
        }
        let mut packages = modules.packages.write();
        if let Some((package, taken)) = description.packages.iter().find_map(|name| packages.get_key_value(&**name)) {
            let (package, other) = (package.replace('/', "."), taken.module.name().unwrap_or_default());
            return Err(format!(
                "Package {package} for module {name} is already in another module, {other}, defined to the class loader"
            ));
        }
        let is_base = loader.is_boot() && name == "java.base";
        let module = if is_base { Self::java_base() } else { modules.add(Self::new(loader, true)) };
        let description = module.description.get_or_init(|| description);
        packages.reserve(description.packages.len());
        for package in &description.packages {
            let entry = Package { module, to_everyone: description.is_open, to_all_unnamed: false, to: Vec::new() };
            packages.insert(package, entry);
        }
        drop(packages);
        module.adopt(object);
        Ok(())
    }

    /// Ties the module to its `java.lang.Module`.
    pub fn adopt(&self, object: Obj<'_>) {
        self.object.set(Some(object));
        object.set(RECORD.offset(), std::ptr::from_ref(self) as i64);
        if self == Self::java_base() || self == vm().boot_loader.unnamed_module() {
            fence(SeqCst);
            let classes = vm().classes.all().into_iter().filter(|class| class.module == self);
            for mirror in classes.filter_map(|class| class.mirror.untracked()) {
                Obj::wrap(mirror).set_object(mirror::MODULE.offset(), Some(object));
            }
        }
    }

    /// The module that a `java.lang.Module` stands for.
    pub fn of(object: Obj<'_>) -> &'static Module {
        // SAFETY: the field is zero or holds a record of the loader that the object keeps alive.
        let defined = unsafe { (object.get::<i64>(RECORD.offset()) as *const Module).as_ref() };
        defined.unwrap_or_else(|| Loader::of(object.object(LOADER.offset())).unnamed_module())
    }

    /// The `java.lang.Module`. There is none early in start-up.
    pub fn object<'t>(&self, t: &'t Mutator) -> Option<Obj<'t>> {
        let unnamed = || self.loader.object(t).filter(|_| !self.is_named)?.object(UNNAMED_MODULE.offset());
        self.object.get(t).or_else(unnamed)
    }

    pub fn description(&self) -> Option<&ModuleDescription> {
        self.description.get()
    }

    pub fn name(&self) -> Option<&str> {
        self.is_named.then(|| self.description().map_or("java.base", |description| &description.name))
    }

    /// Lets it read `other`, or with `None` every unnamed module.
    pub fn add_reads(&self, other: Option<&Module>) {
        match other {
            Some(other) => _ = self.reads.write().insert(other.id),
            None => self.reads_all_unnamed.store(true, Relaxed),
        }
    }

    /// Exports a package, given by internal name. False if a named module has no such package.
    pub fn add_exports(&self, package: &str, target: ExportTarget<'_>) -> bool {
        let mut packages = self.loader.modules().packages.write();
        let Some(package) = packages.get_mut(package).filter(|package| package.module == self) else {
            return !self.is_named;
        };
        match target {
            ExportTarget::Everyone => package.to_everyone = true,
            ExportTarget::AllUnnamed => package.to_all_unnamed = true,
            ExportTarget::Module(other) if package.to.contains(&other.id) => {}
            ExportTarget::Module(other) => package.to.push(other.id),
        }
        true
    }

    pub(super) fn reads(&self, other: &Module) -> bool {
        !self.is_named
            || other == Self::java_base()
            || (!other.is_named && self.reads_all_unnamed.load(Relaxed))
            || self.reads.read().contains(&other.id)
    }

    pub(super) fn exports(&self, package: &str, to: &Module) -> bool {
        let packages = self.loader.modules().packages.read();
        packages.get(package).filter(|_| self.is_named).is_none_or(|package| {
            package.to_everyone || (package.to_all_unnamed && !to.is_named) || package.to.contains(&to.id)
        })
    }
}

impl PartialEq for Module {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let version = self.description().and_then(|description| description.version.as_ref());
        let is_jdk = self.name().is_some_and(|name| name.starts_with("java.") || name.starts_with("jdk."));
        match (self.name(), version.filter(|_| !is_jdk)) {
            (Some(name), Some(version)) => write!(f, "module {name}@{version}"),
            (Some(name), None) => write!(f, "module {name}"),
            (None, _) => f.write_str("unnamed module"),
        }
    }
}
