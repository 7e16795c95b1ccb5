//! Building the record of a class, an array class or a primitive type, and giving it its id and its mirror.

use std::sync::OnceLock;

use cortado_api::ClassId;
use cortado_cache::Fingerprint;
use cortado_classfile::{Access, ClassFile, Kind};
use cortado_heap::{Shape, ShapeKind, shapes};
use smallvec::SmallVec;

use crate::classes::dispatch::{Blueprint, DispatchBlock};
use crate::classes::layout::Layout;
use crate::classes::method::{Origin, Owner};
use crate::classes::pool::PoolCache;
use crate::classes::{Hidden, MethodTraits, Version, mirror};
use crate::{Class, ClassRef, Field, Handle, Loader, Method, Module, Mutator, Throws, exceptions, vm};

/// What differs between classes, arrays and primitive types.
pub(super) struct Parts {
    pub name: Box<str>,
    pub access: Access,
    pub kind: Kind,
    pub loader: &'static Loader,
    pub module: &'static Module,
    pub superclass: Option<ClassRef>,
    pub display_parent: Option<ClassRef>,
    pub interfaces: Box<[ClassRef]>,
    pub component: Option<ClassRef>,
    pub hidden: Option<Hidden>,
    pub is_permanent: bool,
    pub is_in_image: bool,
    pub file: Option<Box<ClassFile>>,
    pub digest: Fingerprint,
}

impl Parts {
    /// For a type that has no class file: it is final, has no supertypes, and goes where `like` is.
    pub fn without_file(name: Box<str>, like: ClassRef) -> Self {
        Parts {
            name,
            access: like.access & Access::PUBLIC | Access::FINAL | Access::ABSTRACT,
            kind: Kind::Reference,
            loader: like.loader,
            module: like.module,
            superclass: None,
            display_parent: None,
            interfaces: Box::default(),
            component: None,
            hidden: None,
            is_permanent: like.is_permanent,
            is_in_image: false,
            file: None,
            digest: Fingerprint::default(),
        }
    }
}

/// Builds and registers a class. Its mirror has a local handle, which keeps it loaded for now.
pub(super) fn create(t: &mut Mutator, parts: Parts, protection_domain: Option<Handle>) -> Throws<ClassRef> {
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
pub(super) fn prepare_mirror(t: &mut Mutator, class: &mut Class) -> Throws<Handle> {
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
        version: Version { owner, file, cache: pool_cache, holder: None },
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
            &[("<array>", OBJECT), ("<nest host>", OBJECT), ("<failure>", OBJECT), ("<other version>", OBJECT)]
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
