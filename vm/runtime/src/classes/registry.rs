//! Every class by id, the classes that the runtime itself needs, and the end of a class's life.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use cortado_api::abi::Dispatch;
use cortado_api::{ClassId, MethodRef, Root};
use cortado_classfile::Kind;
use cortado_heap::layout::MAX_CLASSES;
use cortado_heap::low_memory;
use parking_lot::Mutex;

use crate::classes::redefine::Revision;
use crate::classes::{constraints, hierarchy, module};
use crate::{Class, ClassRef, Loader, Method, vm};

/// The address of the table of dispatch blocks, kept apart from the VM for the sake of [`Class::by_id`].
static TABLE: AtomicUsize = AtomicUsize::new(0);

const KINDS: usize = Kind::Void as usize + 1;

#[derive(Default)]
pub struct Registry {
    lists: Mutex<Lists>,
    pub(super) object: OnceLock<ClassRef>,
    pub(super) class: OnceLock<ClassRef>,
    pub(super) string: OnceLock<ClassRef>,
    pub(super) primitives: [OnceLock<ClassRef>; KINDS],
}

#[derive(Default)]
struct Lists {
    issued_ids: u32,
    free_ids: Vec<ClassId>,
    permanent: Vec<ClassRef>,
    unloadable: Vec<ClassRef>,
    loaders: Vec<&'static Loader>,
    /// Versions of classes that are neither the first nor the latest.
    #[expect(clippy::vec_box, reason = "methods refer to their version")]
    superseded: Vec<Box<Revision>>,
    /// Unloaded, but perhaps still read by a compiler.
    dead_classes: Vec<ClassRef>,
    dead_loaders: Vec<&'static Loader>,
    #[expect(clippy::vec_box, reason = "as above")]
    dead_revisions: Vec<Box<Revision>>,
}

/// What a collection has found dead.
pub(crate) struct Unloaded {
    pub classes: Vec<ClassId>,
    /// Of those classes, and of superseded versions of any.
    pub methods: Vec<MethodRef>,
}

#[inline]
fn table_entry(id: ClassId) -> *mut *const Dispatch {
    (TABLE.load(Ordering::Relaxed) as *mut *const Dispatch).wrapping_add(id.0 as usize)
}

fn reserved_ids() -> u32 {
    vm().cache.as_ref().map_or(0, |cache| cache.last_id())
}

impl Registry {
    pub(crate) fn new() -> io::Result<Self> {
        TABLE.store(low_memory::reserve(MAX_CLASSES * size_of::<usize>())?, Ordering::Relaxed);
        Ok(Self::default())
    }

    pub(crate) fn table_address(&self) -> u32 {
        TABLE.load(Ordering::Relaxed) as u32
    }

    /// An id for a class that the start-up cache has none for.
    pub(super) fn issue_id(&self) -> Option<ClassId> {
        let (reserved, mut lists) = (reserved_ids(), self.lists.lock());
        lists.issued_ids = lists.issued_ids.max(reserved);
        lists.free_ids.pop().or_else(|| {
            lists.issued_ids = Some(lists.issued_ids + 1).filter(|&id| (id as usize) < MAX_CLASSES)?;
            Some(ClassId(lists.issued_ids))
        })
    }

    pub(super) fn add(&self, class: ClassRef) {
        // SAFETY: the table has an entry for every id, and nothing reads this one before the class is published.
        unsafe { table_entry(class.id).write(class.dispatch.address() as *const Dispatch) };
        let mut lists = self.lists.lock();
        if class.is_permanent { &mut lists.permanent } else { &mut lists.unloadable }.push(class);
    }

    pub(super) fn add_loader(&self, loader: &'static Loader) {
        self.lists.lock().loaders.push(loader);
    }

    pub(super) fn add_superseded(&self, revision: Box<Revision>) {
        self.lists.lock().superseded.push(revision);
    }

    /// Visits the methods of every version of every class.
    pub(crate) fn each_method(&self, mut visit: impl FnMut(&Method)) {
        self.all().iter().for_each(|class| class.each_method(&mut visit));
        self.lists.lock().superseded.iter().flat_map(|revision| &revision.methods).for_each(visit);
    }

    pub(super) fn loaders(&self) -> Vec<&'static Loader> {
        [&[&vm().boot_loader], &self.lists.lock().loaders[..]].concat()
    }

    pub(crate) fn unloadable_count(&self) -> usize {
        self.lists.lock().unloadable.len()
    }

    /// Every class that has not been unloaded.
    pub fn all(&self) -> Vec<ClassRef> {
        let lists = self.lists.lock();
        [&lists.permanent[..], &lists.unloadable].concat()
    }

    /// Visits what the permanent classes and loaders hold, or what the others do. Mirrors never move and die only in
    /// collections of the whole heap, so other collections skip them.
    pub(crate) fn visit_roots(&self, permanent: bool, whole_heap: bool, visit: &mut dyn FnMut(&mut Root)) {
        let lists = self.lists.lock();
        if whole_heap {
            let classes = if permanent { &lists.permanent } else { &lists.unloadable };
            classes.iter().for_each(|class| class.mirror.visit(visit));
            lists.superseded.iter().filter(|_| !permanent).for_each(|it| it.version.keeper_cell().visit(visit));
        }
        let loaders = lists.loaders.iter().copied().chain([&vm().boot_loader]);
        loaders.filter(|loader| loader.is_permanent == permanent).for_each(|loader| loader.visit_roots(visit));
    }

    /// Takes out the classes, versions and loaders that a collection found dead.
    pub(crate) fn unload(&self) -> Unloaded {
        let lists = &mut *self.lists.lock();
        let dead: Vec<_> = lists.unloadable.extract_if(.., |class| class.is_unloaded()).collect();
        lists.dead_classes.extend(&dead);
        let earlier = lists.dead_loaders.len();
        lists.dead_loaders.extend(lists.loaders.extract_if(.., |loader| loader.is_unloaded()));
        if lists.dead_loaders.len() > earlier {
            constraints::forget_unloaded();
            module::forget(&lists.dead_loaders[earlier..], lists.loaders.iter().copied().chain([&vm().boot_loader]));
        }
        hierarchy::forget(&dead);
        vm().stats.classes_unloaded.add(dead.iter().filter(|class| class.file.is_some()).count() as u64);
        let mut methods = Vec::new();
        dead.iter().for_each(|class| class.each_method(|method| methods.push(method.as_ref())));
        for revision in lists.superseded.extract_if(.., |revision| revision.version.is_unloaded()) {
            methods.extend(revision.methods.iter().map(Method::as_ref));
            lists.dead_revisions.push(revision);
        }
        Unloaded { classes: dead.iter().map(|class| class.id).collect(), methods }
    }

    /// Frees the unloaded classes, versions and loaders, and lets their ids be used again.
    ///
    /// # Safety
    /// No profile, compiled code or compilation may still refer to them.
    pub(crate) unsafe fn free_unloaded(&self) {
        let (reserved, lists) = (reserved_ids(), &mut *self.lists.lock());
        lists.dead_revisions.clear();
        for class in lists.dead_classes.drain(..) {
            lists.free_ids.extend(Some(class.id).filter(|id| id.0 > reserved));
            // SAFETY: the class came from a `Box`, and nothing refers to it.
            unsafe {
                table_entry(class.id).write(std::ptr::null());
                cortado_heap::shapes::forget(class.id);
                drop(Box::from_raw(std::ptr::from_ref(class).cast_mut()));
            }
        }
        for loader in lists.dead_loaders.drain(..) {
            // SAFETY: as for classes.
            drop(unsafe { Box::from_raw(std::ptr::from_ref(loader).cast_mut()) });
        }
    }
}

impl Class {
    /// The class of an id that was read from an object, from compiled code or from a profile.
    #[inline]
    pub fn by_id(id: ClassId) -> ClassRef {
        // SAFETY: such an id is that of a class which is still in memory.
        unsafe { &*((**table_entry(id)).class as *const Class) }
    }

    /// The class of an id from the start-up cache, if it is loaded. The calling thread must be running.
    pub(crate) fn loaded(id: ClassId) -> Option<ClassRef> {
        // SAFETY: the table has an entry for every id, which is null until its class is complete.
        let is_present = unsafe { !table_entry(id).read_volatile().is_null() };
        is_present.then(|| Self::by_id(id)).filter(|class| class.mirror.untracked().is_some())
    }

    /// Whether a collection found the mirror dead.
    pub(crate) fn is_unloaded(&self) -> bool {
        !self.is_permanent && self.mirror.untracked().is_none()
    }

    pub fn object() -> ClassRef {
        vm().classes.object.get().expect("Object is loaded first")
    }

    /// `java.lang.Class`.
    #[expect(clippy::self_named_constructors)]
    pub fn class() -> ClassRef {
        vm().classes.class.get().expect("Class is loaded at start-up")
    }

    pub fn string() -> ClassRef {
        vm().classes.string.get().expect("String is loaded at start-up")
    }

    /// A primitive type or `void`.
    #[inline]
    pub fn primitive(kind: Kind) -> ClassRef {
        vm().classes.primitives[kind as usize].get().expect("primitive types are made at start-up")
    }

    #[inline]
    pub fn primitive_array(element: Kind) -> ClassRef {
        Self::primitive(element).existing_array_class().expect("primitive arrays are made at start-up")
    }

    #[inline]
    pub fn existing_array_class(&self) -> Option<ClassRef> {
        self.array.get().copied()
    }
}
