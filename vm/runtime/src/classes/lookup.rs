//! Finding members by name (JVMS 5.4.3) and selecting the target of a call (5.4.6).

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use cortado_api::{Linker, MethodRef, Selection};
use cortado_classfile::{Access, descriptor};
use hashbrown::HashMap;
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::exceptions::{LinkError, link_error};
use crate::{Class, ClassRef, Field, Method, Mutator, Throws};

pub fn field(class: ClassRef, name: &str, descriptor: &str) -> Option<&'static Field> {
    let with_interfaces = |class: ClassRef| {
        let interfaces =
            class.interfaces.iter().flat_map(|direct| std::iter::once(direct).chain(&direct.all_interfaces));
        std::iter::once(class).chain(interfaces.copied())
    };
    class.ancestry().flat_map(with_interfaces).find_map(|class| class.declared_field(name, descriptor))
}

/// Looks a method up in a class or an interface.
pub fn method(class: ClassRef, name: &str, descriptor: &str) -> Option<&'static Method> {
    let declared = |class: ClassRef| class.declared_method(name, descriptor);
    if name.starts_with('<') {
        return declared(class);
    }
    let inherited = match class.is_interface() {
        true => declared(class)
            .or_else(|| declared(Class::object()).filter(|method| method.access.contains(Access::PUBLIC))),
        false => class.ancestry().find_map(declared),
    };
    inherited.or_else(|| {
        let candidates = maximally_specific(class, name, descriptor);
        candidates.iter().find(|method| !method.is_abstract()).or(candidates.first()).copied()
    })
}

pub(super) fn required_method(class: ClassRef, name: &str, descriptor: &str) -> Result<&'static Method, LinkError> {
    method(class, name, descriptor)
        .map_or_else(|| link_error!("NoSuchMethodError", "'{}'", Method::spell(class, name, descriptor)), Ok)
}

pub fn method_or_throw(t: &mut Mutator, class: ClassRef, name: &str, descriptor: &str) -> Throws<&'static Method> {
    required_method(class, name, descriptor).map_err(|error| error.throw(t))
}

/// The superinterface methods of this name and descriptor that no other of them overrides.
fn maximally_specific(class: ClassRef, name: &str, descriptor: &str) -> SmallVec<[&'static Method; 2]> {
    let declared = class.all_interfaces.iter().filter_map(|interface| interface.declared_method(name, descriptor));
    let all: SmallVec<[_; 4]> = declared.filter(|method| method.is_virtual()).collect();
    let is_overridden =
        |method: &Method| all.iter().any(|&other| other != method && other.class().is_subtype_of(method.class()));
    all.iter().copied().filter(|method| !is_overridden(method)).collect()
}

/// The method that a virtual or interface call of `method` runs on an instance of `receiver`.
pub(crate) fn select(receiver: ClassRef, method: &'static Method) -> Result<&'static Method, LinkError> {
    let owner = method.class();
    if !receiver.is_subtype_of(owner) {
        return Err(not_implemented(receiver, owner));
    }
    let selected = match (method.selection(), receiver.table_entry(method.selection())) {
        (Selection::Virtual { .. }, Some(entry)) => {
            // SAFETY: the table of virtual methods holds methods of the receiver and its superclasses.
            unsafe { Method::from_ref(MethodRef(entry.load(Relaxed) as u64)) }
        }
        (Selection::Interface { .. }, _) => select_for_interface(receiver, method)?,
        _ => method,
    };
    if selected.is_abstract() { Err(abstract_method(receiver, method)) } else { Ok(selected) }
}

fn select_for_interface(receiver: ClassRef, method: &'static Method) -> Result<&'static Method, LinkError> {
    let (name, descriptor) = (method.name, method.descriptor);
    match receiver.ancestry().find_map(|class| class.declared_method(name, descriptor).filter(|own| own.is_virtual())) {
        Some(own) if own.access.contains(Access::PUBLIC) => Ok(own),
        Some(own) => link_error!("IllegalAccessError", "'{own}'"),
        None => select_default(receiver, method),
    }
}

/// The one default method that `class` inherits for `method`, or else `method` itself.
pub(super) fn select_default(class: ClassRef, method: &'static Method) -> Result<&'static Method, LinkError> {
    let mut candidates = maximally_specific(class, method.name, method.descriptor);
    candidates.retain(|candidate| !candidate.is_abstract());
    match candidates[..] {
        [only] => Ok(only),
        [] => Err(abstract_method(class, method)),
        _ => {
            let names: Vec<_> =
                candidates.iter().map(|method| format!("{}.{}", method.class().name, method.name)).collect();
            link_error!("IncompatibleClassChangeError", "Conflicting default methods: {}", names.join(" "))
        }
    }
}

pub fn select_or_throw(t: &mut Mutator, receiver: ClassRef, method: &'static Method) -> Throws<&'static Method> {
    select(receiver, method).map_err(|error| error.throw(t))
}

pub(crate) fn not_implemented(receiver: ClassRef, interface: ClassRef) -> LinkError {
    let message = format!("Class {receiver} does not implement the requested interface {interface}");
    LinkError { class: "IncompatibleClassChangeError", message }
}

pub(crate) fn foreign_receiver(receiver: ClassRef, interface: ClassRef) -> LinkError {
    let message = format!("Receiver class {receiver} must be the current class or a subtype of interface {interface}");
    LinkError { class: "IllegalAccessError", message }
}

pub(crate) fn abstract_method(receiver: ClassRef, method: &Method) -> LinkError {
    let owner = method.class();
    let kind = if owner.is_interface() { "interface" } else { "abstract class" };
    let declaration =
        method.to_string().replacen(&format!("{owner}.{}(", method.name), &format!("{}(", method.name), 1);
    let message = format!(
        "Receiver class {receiver} does not define or inherit an implementation of the resolved method \
         'abstract {declaration}' of {kind} {owner}."
    );
    LinkError { class: "AbstractMethodError", message }
}

#[inline]
pub(super) fn has_polymorphic_methods(class_name: &str) -> bool {
    matches!(class_name, "java/lang/invoke/MethodHandle" | "java/lang/invoke/VarHandle")
}

/// The declaration of a signature-polymorphic method (JVMS 2.9.3).
pub fn polymorphic(class: ClassRef, name: &str) -> Option<&'static Method> {
    let is_polymorphic =
        |method: &&Method| method.name == name && method.access.contains(Access::NATIVE | Access::VARARGS);
    has_polymorphic_methods(&class.name).then(|| class.methods().iter().find(is_polymorphic))?
}

/// The method that serves calls of `invokeBasic` or a `linkTo` method with this descriptor.
pub fn linker(class: ClassRef, name: &str, call_descriptor: &str) -> Option<&'static Method> {
    static LINKERS: LazyLock<Mutex<HashMap<(u8, usize), &'static Method>>> = LazyLock::new(Mutex::default);
    let linker = match name {
        "invokeBasic" => Linker::InvokeBasic,
        "linkToStatic" => Linker::Static,
        "linkToSpecial" => Linker::Special,
        "linkToVirtual" => Linker::Virtual,
        "linkToInterface" => Linker::Interface,
        "linkToNative" => Linker::Native,
        _ => return None,
    };
    let declaration = polymorphic(class, name)?;
    let arguments = descriptor::parameters(call_descriptor).count() + usize::from(!declaration.is_static());
    let create = || &*Box::leak(Box::new(Method::linker(declaration, linker, arguments)));
    Some(LINKERS.lock().entry((linker as u8, arguments)).or_insert_with(create))
}
