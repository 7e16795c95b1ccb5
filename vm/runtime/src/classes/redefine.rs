//! Giving loaded classes new code, for agents.
//!
//! A new version has methods of its own. Tables, resolved calls and method handles go on naming the first version's,
//! whose entry points pass each call on. Frames finish in the version that they started in. A version between the
//! first and the latest is unloaded as a class is, once nothing names it.

use cortado_classfile::{Access, ClassFile};
use hashbrown::HashMap;

use crate::classes::annotations::Literals;
use crate::classes::method::Origin;
use crate::classes::pool::PoolCache;
use crate::classes::version::Holder;
use crate::classes::{Version, assemble, mirror, source};
use crate::objects::RootCell;
use crate::{Class, ClassRef, Method, Mutator, Throws, gc, throw, vm};

/// A class file for a loaded class.
pub struct Redefinition {
    pub class: ClassRef,
    pub bytes: Box<[u8]>,
    /// As [`Library::transform_class`](crate::Library::transform_class) gives it.
    pub untransformed: Option<Box<[u8]>>,
}

/// What agents have done to a class.
#[derive(Default)]
pub(super) struct History {
    /// Boxed, as methods refer to their version.
    latest: Option<Box<Revision>>,
    untransformed: Option<Box<[u8]>>,
    pub literals: Literals,
}

impl History {
    pub fn new(untransformed: Option<Box<[u8]>>) -> Self {
        Self { untransformed, ..Self::default() }
    }

    fn latest(&self, class: ClassRef) -> &Version {
        self.latest.as_ref().map_or(class.version(), |latest| &latest.version)
    }
}

/// A version after the first.
pub(super) struct Revision {
    pub version: Version,
    /// In the order of the first version's.
    pub methods: Box<[Method]>,
    /// The others borrow from it, so it is dropped last.
    _file: Box<ClassFile>,
}

impl Class {
    /// Whether an agent may give it new code.
    pub fn is_modifiable(&self) -> bool {
        self.file.is_some() && !self.is_hidden
    }

    /// The class file from which a retransformation starts.
    pub fn untransformed_bytes(&'static self) -> Box<[u8]> {
        let history = self.history.lock();
        history.untransformed.as_deref().unwrap_or(history.latest(self).pool().file()).into()
    }

    /// The version that reflection shows. A local handle keeps it.
    #[inline]
    pub fn latest_version(&'static self, t: &Mutator) -> &'static Version {
        let Some(holder) = self.mirror_obj().object(mirror::OTHER_VERSION.offset()) else { return self.version() };
        t.handle(holder);
        // SAFETY: the version is boxed, and the handle is on its keeper.
        unsafe { &*std::ptr::from_ref(self.history.lock().latest(self)) }
    }

    /// Visits the methods of the first version and of the latest.
    pub(crate) fn each_method(&self, visit: impl FnMut(&Method)) {
        let history = self.history.lock();
        self.methods().iter().chain(history.latest.iter().flat_map(|revision| &revision.methods)).for_each(visit);
    }
}

/// Redefines all of the classes, which must be modifiable, or none of them.
pub fn redefine(t: &mut Mutator, redefinitions: Vec<Redefinition>) -> Throws<()> {
    let mut changes = Vec::new();
    for Redefinition { class, bytes, untransformed } in redefinitions {
        let differs = *class.history.lock().latest(class).pool().file() != *bytes;
        changes.push((class, differs.then(|| prepare(t, class, bytes)).transpose()?, untransformed));
    }
    let changed: Vec<_> = changes.iter().filter(|change| change.1.is_some()).map(|change| change.0.id).collect();
    t.stop_the_world(|_, world| {
        for (class, revision, untransformed) in changes {
            let mut history = class.history.lock();
            history.untransformed = untransformed;
            let superseded = revision.inspect(|it| install(class, it)).and_then(|it| history.latest.replace(it));
            superseded.into_iter().for_each(|revision| vm().classes.add_superseded(revision));
        }
        vm().jit.after_redefinition(world, &changed);
    });
    Ok(())
}

fn install(class: ClassRef, revision: &Revision) {
    class.mirror_obj().set_object(mirror::OTHER_VERSION.offset(), Some(revision.version.keeper()));
    // The library drops what it has cached of a class when this count changes.
    for mirror in vm().classes.all().into_iter().filter(|it| it.is_subtype_of(class)).map(Class::mirror_obj) {
        mirror.set(mirror::REDEFINITIONS.offset(), mirror.get::<i32>(mirror::REDEFINITIONS.offset()).wrapping_add(1));
    }
    class.methods().iter().zip(&revision.methods).for_each(|(first, latest)| first.replace_with(latest));
}

/// Checks and builds a version. A local handle keeps its constants for now.
fn prepare(t: &mut Mutator, class: ClassRef, bytes: Box<[u8]>) -> Throws<Box<Revision>> {
    class.link(t)?;
    gc::make_room_for_class(t, bytes.len());
    let mut file = Box::new(source::parse(t, bytes, Some(&class.name), class.loader, false)?);
    if file.name() != &*class.name {
        return throw!(t, "NoClassDefFoundError", "class names don't match");
    }
    if let Err(change) = match_up(class.version().file(), &mut file) {
        return throw!(t, "UnsupportedOperationException", "class redefinition failed: attempted to {change}");
    }
    let (memory, owner) = (Box::<Revision>::new_uninit(), class.version().owner);
    // SAFETY: the file is boxed and moves into the revision, and the version's address is only kept for later.
    let (lasting, version) = unsafe { (&*std::ptr::from_ref(&*file), &raw const (*memory.as_ptr()).version) };
    let mut methods = assemble::methods_of(lasting, owner, Origin(version), false, class.loader.is_jdk);
    methods.iter_mut().zip(class.methods()).for_each(|(method, first)| method.succeed(first, lasting));
    let cache = PoolCache::new(lasting);
    let holder = mirror::allocate_holder(t, class.id, cache.constant_slots)?;
    holder.set_object(t, mirror::OTHER_VERSION.offset(), class.mirror());
    let own = Box::new(Holder { object: RootCell::new(), address: holder.obj(t).address() });
    own.object.set(Some(holder.obj(t)));
    let version = Version { owner, file: Some(lasting), cache, holder: Some(own) };
    let revision = Box::write(memory, Revision { version, methods, _file: file });
    if !class.is_magic {
        t.scoped(|t| revision.version.verify(t))?;
    }
    revision.version.inline_subroutines(t, &revision.methods)?;
    Ok(revision)
}

/// Puts the methods of `new` in the order of `old`, or says what it changes that must stay.
fn match_up(old: &ClassFile, new: &mut ClassFile) -> Result<(), &'static str> {
    fn names<'a>(file: &'a ClassFile, classes: &[u16]) -> Vec<&'a str> {
        classes.iter().map(|&index| file.pool.class_name(index)).collect()
    }
    fn sorted_names<'a>(file: &'a ClassFile, classes: &[u16]) -> Vec<&'a str> {
        let mut names = names(file, classes);
        names.sort_unstable();
        names
    }
    fn member(file: &ClassFile, name: u16, descriptor: u16) -> (&str, &str) {
        (file.pool.text(name), file.pool.text(descriptor))
    }
    fn relatives(file: &ClassFile) -> impl PartialEq {
        let components = file.record.iter().flatten().map(|it| member(file, it.name, it.descriptor));
        (
            names(file, &[file.nest_host]),
            sorted_names(file, &file.nest_members),
            file.permitted_subclasses.as_ref().map(|permitted| sorted_names(file, permitted)),
            file.record.is_some().then(|| components.collect::<Vec<_>>()),
        )
    }
    fn fields(file: &ClassFile) -> impl Iterator<Item = (Access, (&str, &str))> {
        file.fields.iter().map(|field| (field.access, member(file, field.name, field.descriptor)))
    }

    if old.super_name() != new.super_name() || names(old, &old.interfaces) != names(new, &new.interfaces) {
        return Err("change superclass or interfaces");
    }
    if old.access != new.access {
        return Err("change the class modifiers");
    }
    if relatives(old) != relatives(new) {
        return Err("change the class NestHost, NestMembers, Record, or PermittedSubclasses attribute");
    }
    if !fields(old).eq(fields(new)) {
        return Err("change the schema (add/remove fields)");
    }
    if new.methods.len() > old.methods.len() {
        return Err("add a method");
    }
    let offered = new.methods.iter().copied();
    let mut offered: HashMap<_, _> = offered.map(|it| (member(new, it.name, it.descriptor), it)).collect();
    let ordered = old.methods.iter().map(|first| match offered.remove(&member(old, first.name, first.descriptor)) {
        None => Err("delete a method"),
        Some(method) if method.access - Access::NATIVE != first.access - Access::NATIVE => {
            Err("change method modifiers")
        }
        Some(method) => Ok(method),
    });
    let ordered = ordered.collect::<Result<Vec<_>, _>>()?;
    drop(offered);
    new.methods = ordered.into();
    Ok(())
}
