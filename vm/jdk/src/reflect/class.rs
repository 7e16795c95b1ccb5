//! What a `Class` says of itself and of its relatives.

use cortado_classfile::AnnotationAttribute::{self, Plain, Types};
use cortado_classfile::{ClassFile, Constant, InnerClass, Span};

use crate::prelude::*;

known_fields! {
    "java/lang/Class" {
        pub PROTECTION_DOMAIN = "protectionDomain",
        NAME = "name",
        SIGNERS = "signers",
        MODIFIERS = "modifiers",
        IS_PRIMITIVE = "primitive",
    }
    "jdk/internal/reflect/ConstantPool" { POOL_OWNER = "constantPoolOop" }
}

pub fn complete_mirror(t: &Mutator, class: ClassRef, protection_domain: Option<Handle>) {
    let mirror = class.mirror_obj();
    mirror.set_object(PROTECTION_DOMAIN.offset(), protection_domain.map(|domain| domain.obj(t)));
    mirror.set(MODIFIERS.offset(), modifiers(class).bits());
    IS_PRIMITIVE.try_offset().inspect(|&offset| mirror.set(offset, u8::from(class.is_primitive())));
}

pub fn register(natives: &mut Natives) {
    let raw_flags = leaf!(|_, class: ClassRef| if class.is_array() { 0 } else { class.access.bits() });
    natives
        .class("java/lang/Class")
        .inert(&["registerNatives"])
        .leaf("isInstance", leaf!(|_, class: ClassRef, it: Option<Obj>| it.is_some_and(|it| it.is_instance_of(class))))
        .leaf("isAssignableFrom", leaf!(|_, class: ClassRef, other: ClassRef| other.is_subtype_of(class)))
        .leaf("isInterface", leaf!(|_, class: ClassRef| class.is_interface()))
        .leaf("isArray", leaf!(|_, class: ClassRef| class.is_array()))
        .leaf("isPrimitive", leaf!(|_, class: ClassRef| class.is_primitive()))
        .leaf("isHidden", leaf!(|_, class: ClassRef| class.is_hidden))
        .leaf("isRecord0", leaf!(|_, class: ClassRef| file_of(class).is_some_and(|file| file.record.is_some())))
        .leaf("getSuperclass", leaf!(|_, class: ClassRef| superclass_of(class)))
        .leaf("getModifiers", leaf!(|_, mirror: Obj| mirror.get::<u16>(MODIFIERS.offset())))
        .leaf("getClassAccessFlagsRaw0", raw_flags)
        .leaf("getProtectionDomain0", leaf!(|_, mirror: Obj| mirror.object(PROTECTION_DOMAIN.offset())))
        .leaf("setSigners", leaf!(|_, mirror: Obj, signers: Option<Obj>| mirror.set_object(SIGNERS.offset(), signers)))
        .native("getSigners", |t, class: ClassRef| {
            let signers = class.element_class().mirror().object(t, SIGNERS.offset());
            signers.map(|signers| cortado_runtime::objects::clone_object(t, signers)).transpose()
        })
        .native("getPrimitiveClass", |t, name: String| {
            let kind = Kind::ALL.into_iter().find(|&kind| kind != Kind::Reference && kind.name() == name);
            kind.map_or_else(|| throw!(t, "ClassNotFoundException", "{name}"), |kind| Ok(Class::primitive(kind)))
        })
        .native("initClassName", name_of)
        .native("getClassFileVersion0", |_, class: ClassRef| {
            let version = |file: &ClassFile| i32::from(file.minor) << 16 | i32::from(file.major);
            Ok(file_of(class.element_class()).map_or(vm().library.class_file_version().into(), version))
        })
        .native("getInterfaces0", |t, class: ClassRef| mirrors(t, class.interfaces.iter().copied()))
        .native("getGenericSignature0", |t, class| Ok(shown(t, class).and_then(|it| text_at(it, it.file().signature))))
        .native("getRawAnnotations", |t, class| {
            shown(t, class).map_or(Ok(None), |it| annotations(t, it, Plain, it.file().annotations))
        })
        .native("getRawTypeAnnotations", |t, class| {
            shown(t, class).map_or(Ok(None), |it| annotations(t, it, Types, it.file().type_annotations))
        })
        .native("getConstantPool", constant_pool)
        .native("getSimpleBinaryName0", |t, class| {
            let name = own_entry(class).and_then(|entry| text_at(class.version(), entry.name));
            name.map(|name| strings::new_interned(t, name)).transpose()
        })
        .native("getDeclaringClass0", declaring_class)
        .native("getDeclaredClasses0", declared_classes)
        .native("getEnclosingMethod0", enclosing_method)
        .native("getNestHost0", |t, class: ClassRef| class.nest_host(t))
        .native("getNestMembers0", nest_members)
        .native("getPermittedSubclasses0", |t, class| {
            let permitted = file_of(class).and_then(|file| file.permitted_subclasses.as_ref());
            permitted.map(|indices| loadable(t, class, indices).and_then(|classes| mirrors(t, classes))).transpose()
        });
    natives
        .class("jdk/internal/reflect/Reflection")
        .leaf("getClassAccessFlags", leaf!(|_, class: ClassRef| class.access.bits()))
        .native("areNestMates", |t, (a, b): (ClassRef, ClassRef)| Ok(a.nest_host(t)? == b.nest_host(t)?));
}

pub fn superclass_of(class: ClassRef) -> Option<ClassRef> {
    class.superclass.filter(|_| !class.is_interface())
}

/// The result of `getName`, which the mirror keeps.
pub fn name_of(t: &mut Mutator, class: ClassRef) -> Throws<Handle> {
    if let Some(name) = class.mirror().object(t, NAME.offset()) {
        return Ok(name);
    }
    let name = strings::new_interned(t, &class.to_string())?;
    class.mirror().set_object(t, NAME.offset(), name);
    Ok(name)
}

pub fn mirrors(t: &mut Mutator, classes: impl IntoIterator<Item = ClassRef>) -> Throws<Handle> {
    array_of(t, Class::class(), classes, |_, class| Ok(class))
}

/// The text at an index of the pool, where index 0 means none.
pub fn text_at(version: &Version, index: u16) -> Option<&'static str> {
    (index != 0).then(|| version.pool().text(index))
}

/// The body of an attribute as a `byte[]`.
pub fn annotations(
    t: &mut Mutator,
    version: &Version,
    kind: AnnotationAttribute,
    span: Span,
) -> Throws<Option<Handle>> {
    version.annotations(kind, span).map(|body| new_byte_array(t, &body)).transpose()
}

/// The latest version of a class that came from a class file.
pub fn shown(t: &Mutator, class: ClassRef) -> Option<&'static Version> {
    class.file.is_some().then(|| class.latest_version(t))
}

fn file_of(class: ClassRef) -> Option<&'static ClassFile> {
    class.file.as_deref()
}

fn inner_classes(class: ClassRef) -> &'static [InnerClass] {
    file_of(class).map_or(&[], |file| &file.inner_classes)
}

/// The entry of `InnerClasses` that describes the class itself.
fn own_entry(class: ClassRef) -> Option<&'static InnerClass> {
    inner_classes(class).iter().find(|entry| class.pool().class_name(entry.inner) == &*class.name)
}

fn modifiers(class: ClassRef) -> Access {
    match class.component {
        Some(component) => {
            modifiers(component) & (Access::PUBLIC | Access::PRIVATE | Access::PROTECTED)
                | Access::ABSTRACT
                | Access::FINAL
        }
        None => own_entry(class).map_or(class.access, |entry| entry.access) - Access::SUPER - Access::MODULE,
    }
}

fn constant_pool(t: &mut Mutator, class: ClassRef) -> Throws<Option<Handle>> {
    if class.file.is_none() {
        return Ok(None);
    }
    let pool = boot_class(t, "jdk/internal/reflect/ConstantPool").and_then(|pool| new_instance(t, pool))?;
    pool.set_object(t, POOL_OWNER.offset(), class.mirror());
    Ok(Some(pool))
}

fn check_agreement(t: &mut Mutator, outer: ClassRef, inner: ClassRef) -> Throws<()> {
    let lists = |entry: &InnerClass| outer.pool().class_name(entry.inner) == &*inner.name;
    if inner_classes(outer).iter().any(lists) {
        return Ok(());
    }
    throw!(t, "IncompatibleClassChangeError", "{outer} and {inner} disagree on InnerClasses attribute")
}

fn declaring_class(t: &mut Mutator, class: ClassRef) -> Throws<Option<ClassRef>> {
    let Some(entry) = own_entry(class).filter(|entry| entry.outer != 0) else { return Ok(None) };
    let outer = pool::class(t, class.version(), entry.outer)?;
    check_agreement(t, outer, class).map(|()| Some(outer))
}

fn declared_classes(t: &mut Mutator, class: ClassRef) -> Throws<Handle> {
    let members = inner_classes(class).iter().filter(|entry| class.pool().class_name(entry.outer) == &*class.name);
    array_of(t, Class::class(), members, |t, entry| pool::class(t, class.version(), entry.inner))
}

/// The enclosing class, and the name and descriptor of the enclosing method if there is one.
fn enclosing_method(t: &mut Mutator, class: ClassRef) -> Throws<Option<Handle>> {
    let Some((outer, method)) = file_of(class).and_then(|file| file.enclosing_method) else { return Ok(None) };
    let mut parts = [Some(pool::class(t, class.version(), outer)?.mirror()), None, None];
    if let Constant::NameAndType(name, descriptor) = class.pool().get(method) {
        parts[1] = Some(strings::new_interned(t, name)?);
        parts[2] = Some(strings::new(t, descriptor)?);
    }
    new_array_of(t, Class::object(), &parts).map(Some)
}

/// The classes at these indices of the pool, but for those that fail to link.
fn loadable(t: &mut Mutator, owner: ClassRef, indices: &[u16]) -> Throws<Vec<ClassRef>> {
    let mut classes = Vec::new();
    for &index in indices {
        match pool::class(t, owner.version(), index) {
            Ok(class) => classes.push(class),
            Err(thrown) if t.pending_is("java/lang/VirtualMachineError") => return Err(thrown),
            Err(_) => _ = t.take_pending(),
        }
    }
    Ok(classes)
}

fn nest_members(t: &mut Mutator, class: ClassRef) -> Throws<Handle> {
    let host = class.nest_host(t)?;
    let mut members = vec![host];
    for member in loadable(t, host, file_of(host).map_or(&[], |file| &file.nest_members))? {
        members.extend((member.nest_host(t)? == host).then_some(member));
    }
    mirrors(t, members)
}
