//! Making a class from its class file (JVMS 5.3.5), and making array classes (5.3.3).

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cortado_api::ClassId;
use cortado_cache::Fingerprint;
use cortado_classfile::{Access, ClassFile, Kind};
use cortado_heap::{Shape, ShapeKind, shapes};
use smallvec::SmallVec;

use crate::classes::class::package_of;
use crate::classes::dispatch::{Blueprint, DispatchBlock};
use crate::classes::layout::Layout;
use crate::classes::method::{Origin, Owner};
use crate::classes::pool::PoolCache;
use crate::classes::redefine::History;
use crate::classes::source::Parsed;
use crate::classes::{MethodTraits, Source, Version, access, hierarchy, mirror};
use crate::{Class, ClassRef, Field, Handle, Loader, Method, Module, Mutator, Throws, exceptions, gc, throw, vm};

const MAX_DIMENSIONS: usize = 255;

pub struct Definition<'a> {
    pub loader: &'static Loader,
    /// The internal name that the class must have. A hidden class takes it in place of its own.
    pub name: Option<&'a str>,
    pub source: Source,
    pub protection_domain: Option<Handle>,
    pub hidden: Option<Hidden>,
}

/// The options of a hidden class.
#[derive(Clone, Copy)]
pub struct Hidden {
    /// The host of the nest that it joins.
    pub nest_host: Option<ClassRef>,
    /// It lives as long as its loader.
    pub strong: bool,
    /// The JDK's VM annotations count in it.
    pub vm_annotations: bool,
    pub class_data: Option<Handle>,
}

/// What differs between classes, arrays and primitive types.
struct Parts {
    name: Box<str>,
    access: Access,
    kind: Kind,
    loader: &'static Loader,
    module: &'static Module,
    superclass: Option<ClassRef>,
    display_parent: Option<ClassRef>,
    interfaces: Box<[ClassRef]>,
    component: Option<ClassRef>,
    hidden: Option<Hidden>,
    is_permanent: bool,
    is_in_image: bool,
    file: Option<Box<ClassFile>>,
    digest: Fingerprint,
}

/// Defines a class and, unless it is hidden, records it with its loader.
pub fn define_class(t: &mut Mutator, mut definition: Definition<'_>) -> Throws<ClassRef> {
    let untransformed = vm().library.transform_class(t, &mut definition)?;
    let Definition { loader, hidden, protection_domain, .. } = definition;
    let Parsed { file, digest, is_in_image, missed } = definition.source.parse(t, definition.name, loader)?;
    let missed = missed.map(|(key, start)| (key, start.elapsed()));
    let name = checked_name(t, &file, definition.name, loader, hidden.is_some())?;

    let key = (std::ptr::from_ref(loader), name.clone());
    if t.local().defining.contains(&key) {
        return throw!(t, "ClassCircularityError", "{name}");
    }
    t.local().defining.push(key);
    let supertypes = load_supertypes(t, &file, loader);
    t.local().defining.pop();
    let (superclass, interfaces) = supertypes?;

    let file_bytes = file.pool.file().len();
    let parts = Parts {
        module: loader.module_of(package_of(&name)),
        name,
        access: file.access,
        kind: Kind::Reference,
        loader,
        superclass,
        display_parent: superclass,
        interfaces,
        component: None,
        hidden,
        is_permanent: loader.is_permanent && hidden.is_none_or(|hidden| hidden.strong),
        is_in_image,
        file: Some(file),
        digest,
    };
    if !parts.is_permanent {
        gc::make_room_for_class(t, file_bytes);
    }
    let class = create(t, parts, protection_domain)?;
    *class.history.lock() = History::new(untransformed);
    access::check_supertypes(t, class)?;
    hierarchy::add(t, class);
    vm().stats.classes_loaded.add(1);
    if let Some((cache, (key, took))) = vm().cache.as_ref().zip(missed) {
        cache.note_unarchived(key, class, took);
    }
    vm().library.note_definition(t, class, protection_domain);
    let Some(hidden) = hidden else { return loader.record_definition(t, class) };
    class.mirror().set_object(t, mirror::CLASS_DATA.offset(), hidden.class_data);
    let host = *class.nest_host.get_or_init(|| hidden.nest_host.unwrap_or(class));
    class.mirror().set_object(t, mirror::NEST_HOST.offset(), host.mirror());
    if hidden.strong {
        loader.keep_alive(t, class)?;
    }
    Ok(class)
}

fn checked_name(
    t: &mut Mutator,
    file: &ClassFile,
    wanted: Option<&str>,
    loader: &Loader,
    hidden: bool,
) -> Throws<Box<str>> {
    static HIDDEN_CLASSES: AtomicUsize = AtomicUsize::new(0x0000_7f00_0000_0000);
    let name = wanted.unwrap_or(file.name());
    if !hidden && name != file.name() {
        return throw!(t, "NoClassDefFoundError", "{name} (wrong name: {})", file.name());
    }
    if name.starts_with("java/") && !loader.is_jdk {
        return throw!(t, "SecurityException", "Prohibited package name: {}", package_of(name).replace('/', "."));
    }
    Ok(if hidden { format!("{name}+{:#018x}", HIDDEN_CLASSES.fetch_add(0x400, Relaxed)).into() } else { name.into() })
}

fn load_supertypes(
    t: &mut Mutator,
    file: &ClassFile,
    loader: &'static Loader,
) -> Throws<(Option<ClassRef>, Box<[ClassRef]>)> {
    let mut load = |index| loader.load(t, file.pool.class_name(index));
    let interfaces: Box<[_]> = file.interfaces.iter().map(|&index| load(index)).collect::<Throws<_>>()?;
    let superclass = (file.super_class != 0).then(|| load(file.super_class)).transpose()?;
    let name = || file.name().replace('/', ".");
    if let Some(class) = interfaces.iter().find(|interface| !interface.is_interface()) {
        let reason = format!("because it is not an interface ({class} is in {})", class.whereabouts(t));
        return throw!(t, "IncompatibleClassChangeError", "class {} can not implement {class}, {reason}", name());
    }
    match superclass {
        Some(parent) if parent.is_interface() => {
            throw!(t, "IncompatibleClassChangeError", "class {} has interface {parent} as super class", name())
        }
        Some(parent) if parent.access.contains(Access::FINAL) => {
            throw!(t, "IncompatibleClassChangeError", "class {} cannot inherit from final class {parent}", name())
        }
        _ => Ok((superclass, interfaces)),
    }
}

/// Builds and registers a class. Its mirror has a local handle, which keeps it loaded for now.
fn create(t: &mut Mutator, parts: Parts, protection_domain: Option<Handle>) -> Throws<ClassRef> {
    let Some(id) = lasting_id(&parts).or_else(|| vm().classes.issue_id()) else {
        return Err(exceptions::out_of_memory(t, "Metaspace"));
    };
    let mut class = assemble(id, parts);
    // Until `Class` itself exists there can be no mirrors: `bootstrap` adds them.
    let has_mirror = vm().classes.class.get().is_some();
    let mirror = has_mirror.then(|| prepare_mirror(t, &mut class)).transpose()?;
    let class = &*Box::leak(class);
    let keeps_alive = mirror.filter(|_| !class.is_permanent).map(|mirror| mirror.obj(t).untracked());
    let shape = Shape {
        kind: class.layout.shape,
        size: class.instance_size() as u32,
        references: &class.layout.references,
        keeps_alive,
    };
    // SAFETY: this thread is running, so no collection is, and nothing else knows the id.
    unsafe { shapes::define(id, shape) };
    vm().classes.add(class);
    mirror.inspect(|&mirror| mirror::attach(t, class, mirror, protection_domain));
    Ok(class)
}

/// The id that the class has in every run. All that its layout and its tables depend on goes into the choice.
fn lasting_id(parts: &Parts) -> Option<ClassId> {
    let (cache, &Parts { loader, kind, is_permanent, .. }) = (vm().cache.as_ref()?, parts);
    let relative = |class: ClassRef| class.id.0 << 1 | u32::from(class.loader == loader);
    let ancestors = parts.superclass.iter().flat_map(|parent| parent.ancestry());
    let others = parts.interfaces.iter().chain(&parts.component).copied();
    let relatives: SmallVec<[_; 16]> = ancestors.chain(others).map(relative).collect();
    let privileges = [loader.is_boot(), loader.is_jdk, loader.is_reflection_loader(), is_permanent];
    cache.claim_id(parts.digest, (kind, &relatives[..], privileges, parts.hidden.map(|it| it.vm_annotations)))
}

/// Allocates the mirror, and makes the offsets of statics and constants count from its start.
fn prepare_mirror(t: &mut Mutator, class: &mut Class) -> Throws<Handle> {
    let start = Class::class().instance_size();
    class.fields.iter_mut().filter(|field| field.is_static()).for_each(|field| field.offset += start);
    mirror::allocate(t, class.id, class.layout.mirror_references, class.layout.statics_bytes)
}

fn assemble(id: ClassId, parts: Parts) -> Box<Class> {
    let memory = Box::<Class>::new_uninit();
    let owner = Owner(memory.as_ptr());
    // SAFETY: this only computes an address within the box.
    let origin = Origin(unsafe { &raw const (*owner.0).version });
    // SAFETY: the file is boxed and moves into the class, which outlives the members that borrow from it.
    let file = parts.file.as_deref().map(|file| unsafe { &*std::ptr::from_ref(file) });
    let is_privileged = parts.loader.is_jdk || parts.hidden.is_some_and(|hidden| hidden.vm_annotations);
    let boot_name = parts.loader.is_boot().then_some(&*parts.name);

    let mut fields = file.map_or_else(Box::default, |file| fields_of(file, owner, boot_name, is_privileged));
    let mut methods =
        file.map_or_else(Box::default, |file| methods_of(file, owner, origin, parts.hidden.is_some(), is_privileged));
    let pool_cache = file.map_or_else(PoolCache::default, PoolCache::new);
    let layout = match parts.component {
        None => Layout::place(boot_name, parts.superclass, &mut fields, pool_cache.constant_slots),
        Some(component) if component.is_primitive() => {
            let element_shift = component.kind.bytes().trailing_zeros() as u8;
            Layout::without_fields(ShapeKind::PrimitiveArray { element_shift })
        }
        Some(_) => Layout::without_fields(ShapeKind::ReferenceArray),
    };

    let mut all_interfaces = parts.superclass.map_or_else(Vec::new, |parent| parent.all_interfaces.to_vec());
    for &interface in parts.interfaces.iter().flat_map(|direct| std::iter::once(direct).chain(&direct.all_interfaces)) {
        if !all_interfaces.contains(&interface) {
            all_interfaces.push(interface);
        }
    }
    let blueprint = Blueprint {
        id,
        address: owner.0,
        name: &parts.name,
        access: parts.access,
        loader: parts.loader,
        superclass: parts.superclass,
        display_parent: parts.display_parent,
        all_interfaces: &all_interfaces,
        component: parts.component,
    };
    let dispatch = DispatchBlock::build(&blueprint, &mut methods);
    let finalizer =
        methods.iter().find(|method| method.name == "finalize" && method.descriptor == "()V" && method.is_virtual());
    let finalizer = file.zip(finalizer).map(|(file, method)| (file, &file.methods[usize::from(method.index)]));
    let inherits = |property: fn(&Class) -> bool| parts.superclass.is_some_and(property);
    let class = Class {
        id,
        has_finalizer: match finalizer {
            Some((file, finalizer)) => file.frame_and_instructions(finalizer).is_none_or(|(_, bytes)| bytes.len() > 1),
            None => inherits(|parent| parent.has_finalizer),
        },
        // Were it enough to name a magic superclass, any class could escape the verifier.
        is_magic: (inherits(|parent| parent.is_magic)
            && (parts.loader.is_boot() || parts.loader.is_reflection_loader()))
            || boot_name.is_some_and(|name| vm().library.is_magic(name)),
        depth: parts.display_parent.map_or(0, |parent| parent.depth + 1),
        lifecycle: super::initialise::Lifecycle::new(file.is_none()),
        name: parts.name,
        access: parts.access,
        kind: parts.kind,
        loader: parts.loader,
        module: parts.module,
        superclass: parts.superclass,
        interfaces: parts.interfaces,
        all_interfaces: all_interfaces.into(),
        component: parts.component,
        is_hidden: parts.hidden.is_some(),
        is_permanent: parts.is_permanent,
        is_in_image: parts.is_in_image,
        fields,
        methods,
        layout,
        dispatch,
        mirror: Default::default(),
        array: OnceLock::new(),
        nest_host: OnceLock::new(),
        hierarchy: Default::default(),
        version: Version { owner, file, cache: pool_cache, holder: Default::default() },
        history: Default::default(),
        file: parts.file,
    };
    Box::write(memory, class)
}

fn fields_of(file: &'static ClassFile, owner: Owner, boot_name: Option<&str>, is_privileged: bool) -> Box<[Field]> {
    let field = |index: usize, name, descriptor, access, is_stable| Field {
        owner,
        name,
        descriptor,
        access,
        kind: Kind::of(descriptor),
        width: Kind::of(descriptor).bytes() as u8,
        offset: 0,
        index: index as u16,
        is_stable,
    };
    let mut fields = Vec::with_capacity(file.fields.len());
    for declared in &file.fields {
        let is_stable = is_privileged
            && file.annotation_types(declared.annotations).any(|name| name == "Ljdk/internal/vm/annotation/Stable;");
        let (name, descriptor) = (file.pool.text(declared.name), file.pool.text(declared.descriptor));
        fields.push(field(fields.len(), name, descriptor, declared.access, is_stable));
    }
    let injected =
        boot_name.into_iter().flat_map(|name| injected_fields(name).iter().chain(vm().library.injected_fields(name)));
    for &(name, descriptor) in injected {
        if fields.iter().all(|field| field.name != name) {
            fields.push(field(fields.len(), name, descriptor, Access::PRIVATE, false));
        }
    }
    fields.into()
}

/// The runtime's own additions to the JDK's classes.
fn injected_fields(class: &str) -> &'static [(&'static str, &'static str)] {
    const OBJECT: &str = "Ljava/lang/Object;";
    match class {
        "java/lang/Class" => {
            &[("<array>", OBJECT), ("<nest host>", OBJECT), ("<failure>", OBJECT), ("<later constants>", OBJECT)]
        }
        "java/lang/ClassLoader" | "java/lang/Module" => &[("<record>", "J")],
        "java/lang/invoke/ResolvedMethodName" => &[("vmtarget", "J"), ("vmholder", "Ljava/lang/Class;")],
        _ => &[],
    }
}

pub(super) fn methods_of(
    file: &'static ClassFile,
    owner: Owner,
    origin: Origin,
    is_hidden: bool,
    is_privileged: bool,
) -> Box<[Method]> {
    let methods = file.methods.iter().enumerate().map(|(index, declared)| {
        let mut method = Method::new(owner, origin, file, index as u16);
        if is_privileged && declared.annotations.is_present() {
            method.traits = MethodTraits::read(file, declared);
        }
        method.traits.hidden |= is_hidden;
        method
    });
    methods.collect()
}

impl Class {
    /// The class of arrays of this type.
    pub fn array_class(&'static self, t: &mut Mutator) -> Throws<ClassRef> {
        if let Some(array) = self.existing_array_class() {
            return Ok(array);
        }
        if self.name.bytes().take_while(|&byte| byte == b'[').count() == MAX_DIMENSIONS {
            return throw!(t, "IllegalArgumentException", "Array type exceeds {MAX_DIMENSIONS} dimensions");
        }
        t.check_stack()?;
        // The display of `Integer[]` continues that of `Number[]`.
        let supertype = self.superclass.map(|parent| match self.component {
            Some(_) => Class::by_id(ClassId(self.dispatch.display[self.depth.min(self.dispatch.display.len()) - 1])),
            None => parent,
        });
        let display_parent = supertype.map_or(Ok(Class::object()), |parent| parent.array_class(t))?;
        let interfaces = ["java/lang/Cloneable", "java/io/Serializable"].map(|name| vm().boot_loader.load(t, name));
        let parts = Parts {
            name: format!("[{}", self.descriptor()).into(),
            access: self.access & Access::PUBLIC | Access::FINAL | Access::ABSTRACT,
            kind: Kind::Reference,
            loader: self.loader,
            module: self.module,
            superclass: Some(Class::object()),
            display_parent: Some(display_parent),
            interfaces: interfaces.into_iter().collect::<Throws<_>>()?,
            component: Some(self),
            hidden: None,
            is_permanent: self.is_permanent,
            is_in_image: false,
            file: None,
            digest: Fingerprint::default(),
        };
        t.scoped(|t| {
            let created = create(t, parts, None)?;
            let array = *self.array.get_or_init(|| created);
            self.mirror().set_object(t, mirror::ARRAY_MIRROR.offset(), array.mirror());
            Ok(array)
        })
    }
}

/// Loads the classes that the runtime cannot work without, and makes the primitive types.
pub fn bootstrap(t: &mut Mutator) -> Throws<()> {
    let (boot, classes) = (&vm().boot_loader, &vm().classes);
    _ = classes.object.set(boot.load(t, "java/lang/Object")?);
    _ = classes.class.set(boot.load(t, "java/lang/Class")?);
    for class in classes.all() {
        // SAFETY: no other thread exists yet, and nothing has kept a reference to a field of these classes.
        let exclusive = unsafe { &mut *(class.dispatch.class as *mut Class) };
        let mirror = prepare_mirror(t, exclusive)?;
        mirror::attach(t, exclusive, mirror, None);
    }
    use Kind::*;
    for kind in [Boolean, Byte, Char, Short, Int, Long, Float, Double, Void] {
        let parts = Parts {
            name: kind.name().into(),
            access: Access::PUBLIC | Access::FINAL | Access::ABSTRACT,
            kind,
            loader: boot,
            module: boot.module_of("java/lang"),
            superclass: None,
            display_parent: None,
            interfaces: Box::default(),
            component: None,
            hidden: None,
            is_permanent: true,
            is_in_image: false,
            file: None,
            digest: Fingerprint::default(),
        };
        let class = create(t, parts, None)?;
        _ = classes.primitives[kind as usize].set(class);
        if kind != Void {
            class.array_class(t)?;
        }
    }
    _ = classes.string.set(boot.load(t, "java/lang/String")?);
    // Their fields are looked up by name, at moments when nothing can be loaded.
    for name in ["java/lang/Throwable", "java/lang/ClassLoader", "java/lang/ref/SoftReference"] {
        boot.load(t, name)?;
    }
    Class::object().initialise(t)
}
