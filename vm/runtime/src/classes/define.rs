//! Making a class from its class file (JVMS 5.3.5).

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cortado_classfile::{Access, ClassFile, Kind};

use crate::classes::assemble::{Parts, create};
use crate::classes::redefine::History;
use crate::classes::source::Parsed;
use crate::classes::{Source, access, hierarchy, mirror};
use crate::{ClassRef, Handle, Loader, Mutator, Throws, gc, throw, vm};
use cortado_classfile::descriptor::package_of;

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
