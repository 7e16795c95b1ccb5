//! Class loaders: what each has loaded, and asking one for more (JVMS 5.3).

use std::sync::OnceLock;

use cortado_api::Root;
use cortado_classfile::Kind;
use hashbrown::HashMap;
use parking_lot::{Mutex, RwLock};

use crate::classes::module::Modules;
use crate::classes::{Definition, constraints, define_class};
use crate::objects::{RootCell, strings};
use crate::threads::monitor;
use crate::{Class, ClassRef, Handle, Mutator, Obj, Throws, exceptions, known_fields, throw, vm};
use cortado_classfile::descriptor::package_of;

known_fields! {
    "java/lang/ClassLoader" {
        RECORD = "<record>",
        NAME_AND_ID = "nameAndId",
        LOCK_MAP = "parallelLockMap",
        PARENT = "parent",
    }
}

pub struct Loader {
    /// Null for the boot loader. Weak, unless the loader is permanent.
    object: RootCell,
    is_boot: bool,
    /// The boot or the platform loader.
    pub is_jdk: bool,
    /// One of the JDK's built-in loaders, which are never unloaded.
    pub is_permanent: bool,
    /// For the loader of a generated accessor, its parent, which it asks for every class.
    delegate: Option<&'static Loader>,
    /// The classes that it defined, and those for which it is an initiating loader.
    classes: RwLock<HashMap<&'static str, ClassRef>>,
    pub(super) modules: OnceLock<Modules>,
}

impl Loader {
    pub(crate) fn boot() -> Self {
        Self {
            object: RootCell::new(),
            is_boot: true,
            is_jdk: true,
            is_permanent: true,
            delegate: None,
            classes: RwLock::default(),
            modules: OnceLock::new(),
        }
    }

    /// The record of a `java.lang.ClassLoader`, or of the boot loader for null. It lasts as long as the object.
    pub fn of(object: Option<Obj<'_>>) -> &'static Loader {
        static CREATION: Mutex<()> = Mutex::new(());
        let Some(object) = object else { return &vm().boot_loader };
        // SAFETY: the field is zero or holds a record, which lives as long as the object.
        let existing = || unsafe { (object.get::<i64>(RECORD.offset()) as *const Loader).as_ref() };
        existing().unwrap_or_else(|| {
            let class = object.class();
            let is = |name: &str| class.loader.is_boot && &*class.name == name;
            let is_jdk = is("jdk/internal/loader/ClassLoaders$PlatformClassLoader");
            let delegate =
                is("jdk/internal/reflect/DelegatingClassLoader").then(|| Self::of(object.object(PARENT.offset())));
            let _one_at_a_time = CREATION.lock();
            existing().unwrap_or_else(|| {
                let is_permanent = is_jdk || is("jdk/internal/loader/ClassLoaders$AppClassLoader");
                let loader = Self { is_boot: false, is_jdk, is_permanent, delegate, ..Self::boot() };
                let loader = &*Box::leak(Box::new(loader));
                loader.object.set(Some(object));
                vm().classes.add_loader(loader);
                object.set(RECORD.offset(), std::ptr::from_ref(loader) as i64);
                loader
            })
        })
    }

    #[inline]
    pub fn is_boot(&self) -> bool {
        self.is_boot
    }

    /// Whether it only serves a generated reflection accessor.
    pub fn is_reflection_loader(&self) -> bool {
        self.delegate.is_some()
    }

    pub fn object<'t>(&self, t: &'t Mutator) -> Option<Obj<'t>> {
        self.object.get(t)
    }

    pub fn handle(&self, t: &Mutator) -> Option<Handle> {
        self.object(t).map(|object| t.handle(object))
    }

    pub(super) fn is_unloaded(&self) -> bool {
        !self.is_permanent && self.object.untracked().is_none()
    }

    pub(super) fn visit_roots(&self, visit: &mut dyn FnMut(&mut Root)) {
        self.object.visit(visit);
        self.modules.get().inspect(|modules| modules.visit_roots(visit));
    }

    /// The loader as HotSpot's messages name it.
    pub fn describe(&self, t: &Mutator) -> String {
        let Some(object) = self.object(t) else { return "'bootstrap'".into() };
        object.object(NAME_AND_ID.offset()).map_or_else(|| object.class().to_string(), strings::to_rust)
    }

    /// The class of this internal name for which this is an initiating loader.
    pub fn find(&self, name: &str) -> Option<ClassRef> {
        match name.strip_prefix('[') {
            Some(component) => self.find_descriptor(component)?.existing_array_class(),
            None => self.classes.read().get(name).copied(),
        }
    }

    /// Like [`Self::find`], for a field descriptor.
    pub fn find_descriptor(&self, descriptor: &str) -> Option<ClassRef> {
        match descriptor.as_bytes() {
            [b'L', .., b';'] => self.find(&descriptor[1..descriptor.len() - 1]),
            [b'[', ..] => self.find(descriptor),
            [letter] if b"ZBCSIJFD".contains(letter) => Some(Class::primitive(Kind::of(descriptor))),
            _ => None,
        }
    }

    /// Like [`Self::find`], and counts what the loader is certain to return. Only the JDK can define a class in a
    /// `java.` package, and the built-in loaders always delegate those.
    pub(crate) fn foresee(&self, name: &str) -> Option<ClassRef> {
        self.find(name).or_else(|| vm().boot_loader.find(name).filter(|_| self.always_delegates(name)))
    }

    fn always_delegates(&self, name: &str) -> bool {
        self.is_permanent && name.trim_start_matches('[').trim_start_matches('L').starts_with("java/")
    }

    /// Like [`Self::foresee`], for the descriptor of a reference type.
    pub(crate) fn foresee_descriptor(&self, descriptor: &str) -> Option<ClassRef> {
        self.foresee(descriptor.strip_prefix('L').and_then(|name| name.strip_suffix(';')).unwrap_or(descriptor))
    }

    /// The classes that it defined.
    pub fn defined_classes(&self) -> Vec<ClassRef> {
        self.classes.read().values().copied().filter(|class| class.loader == self).collect()
    }

    /// Loads a class or array class by internal name, or throws `NoClassDefFoundError`.
    pub fn load(&'static self, t: &mut Mutator, name: &str) -> Throws<ClassRef> {
        match self.try_load(t, name) {
            Ok(Some(class)) => Ok(class),
            Ok(None) => throw!(t, "NoClassDefFoundError", "{name}"),
            Err(_) if t.pending_is("java/lang/ClassNotFoundException") => {
                Err(exceptions::throw_caused_by_pending(t, "java/lang/NoClassDefFoundError", name))
            }
            Err(thrown) => Err(thrown),
        }
    }

    /// Loads the type of a field descriptor, or `V`.
    pub fn load_descriptor(&'static self, t: &mut Mutator, descriptor: &str) -> Throws<ClassRef> {
        match descriptor.as_bytes() {
            [b'L', .., b';'] => self.load(t, &descriptor[1..descriptor.len() - 1]),
            [_] => Ok(Class::primitive(Kind::of(descriptor))),
            _ => self.load(t, descriptor),
        }
    }

    /// Loads a class or array class. It is `None` if the name is malformed, the boot loader lacks the class, or
    /// `loadClass` returns null or another class. What `loadClass` throws is left as it is.
    pub fn try_load(&'static self, t: &mut Mutator, name: &str) -> Throws<Option<ClassRef>> {
        if let Some(class) = self.find(name) {
            return Ok(Some(class));
        }
        let element = name.trim_start_matches('[');
        let dimensions = name.len() - element.len();
        if dimensions > 0 {
            let element = match element.as_bytes() {
                _ if dimensions > 255 => None,
                [b'L', first, .., b';'] if *first != b'[' => self.try_load(t, &element[1..element.len() - 1])?,
                _ => self.find_descriptor(element).filter(|class| class.is_primitive()),
            };
            return element
                .map(|element| (0..dimensions).try_fold(element, |class, _| class.array_class(t)))
                .transpose();
        }
        if let Some(delegate) = self.delegate {
            return delegate.try_load(t, name);
        }
        if t.local().defining.iter().any(|(loader, defining)| std::ptr::eq(*loader, self) && **defining == *name) {
            return throw!(t, "ClassCircularityError", "{name}");
        }
        t.scoped(|t| match self.handle(t) {
            Some(object) => self.ask(t, object, name),
            None => {
                // Whoever had the turn before may have defined the class.
                let _turn = vm().cache.as_ref().and_then(|cache| cache.forerunner.take_turn(t, name));
                if let Some(class) = self.find(name) {
                    return Ok(Some(class));
                }
                let Some(source) = vm().library.boot_class(name) else { return Ok(None) };
                let definition =
                    Definition { loader: self, name: Some(name), source, protection_domain: None, hidden: None };
                define_class(t, definition).map(Some)
            }
        })
    }

    fn ask(&'static self, t: &mut Mutator, object: Handle, name: &str) -> Throws<Option<ClassRef>> {
        let boot = &vm().boot_loader;
        let is_boot_class = self.always_delegates(name) && boot.named_module_of(package_of(name)).is_some();
        let class = match if is_boot_class { boot.try_load(t, name)? } else { None } {
            Some(class) => Some(class),
            None => Self::call_load_class(t, object, name)?.filter(|class| *class.name == *name),
        };
        class.map(|class| self.record(t, class)).transpose()
    }

    fn call_load_class(t: &mut Mutator, object: Handle, name: &str) -> Throws<Option<ClassRef>> {
        let arguments = [object.into(), strings::new(t, &name.replace('/', "."))?.into()];
        let is_serial = object.obj(t).object(LOCK_MAP.offset()).is_none();
        if is_serial {
            monitor::enter(t, object);
        }
        let loaded =
            t.call_named("java/lang/ClassLoader", "loadClass", "(Ljava/lang/String;)Ljava/lang/Class;", &arguments);
        if is_serial {
            monitor::try_exit(t, object.obj(t));
        }
        Ok(loaded?.object().map(|mirror| Class::of_mirror(mirror.obj(t))))
    }

    /// Makes this an initiating loader of `class`, and returns the class that it now has under that name.
    fn record(&'static self, t: &mut Mutator, class: ClassRef) -> Throws<ClassRef> {
        if let Some(recorded) = self.find(&class.name) {
            return Ok(recorded);
        }
        self.keep_alive(t, class)?;
        constraints::admit(t, self, class, || *self.classes.write().entry(&class.name).or_insert(class))
    }

    pub(super) fn record_definition(&'static self, t: &mut Mutator, class: ClassRef) -> Throws<ClassRef> {
        let recorded = self.record(t, class)?;
        // Threads may race to load a boot class, and then agree on the winner.
        if recorded == class || self.is_boot {
            return Ok(recorded);
        }
        let (loader, whereabouts) = (self.describe(t), class.whereabouts(t));
        let kind = if class.is_interface() { "interface" } else { "class" };
        throw!(
            t,
            "LinkageError",
            "loader {loader} attempted duplicate {kind} definition for {class}. ({class} is in {whereabouts})"
        )
    }

    /// Keeps `class` loaded for as long as this loader is.
    pub(super) fn keep_alive(&self, t: &mut Mutator, class: ClassRef) -> Throws<()> {
        match self.handle(t) {
            Some(object) if !class.is_permanent => {
                let arguments = [object.into(), class.mirror().into()];
                t.call_named("java/lang/ClassLoader", "addClass", "(Ljava/lang/Class;)V", &arguments).map(drop)
            }
            _ => Ok(()),
        }
    }
}

impl PartialEq for Loader {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
