//! `MemberName`: a field or a method, as method handles refer to it.

use cortado_classfile::handle_kind::*;
use cortado_runtime::execution::linkers::{VMHOLDER, VMTARGET};

use crate::invoke::forms;
use crate::prelude::*;
use crate::reflect::{boxes, members};

known_fields! {
    "java/lang/invoke/MemberName" {
        CLASS = "clazz",
        NAME = "name",
        TYPE = "type",
        FLAGS = "flags",
        METHOD = "method",
        FIELD = "<field>",
    }
    "java/lang/invoke/MethodType" { RESULT = "rtype", PARAMETERS = "ptypes" }
}

const IS_METHOD: i32 = 0x1_0000;
const IS_CONSTRUCTOR: i32 = 0x2_0000;
const IS_FIELD: i32 = 0x4_0000;
const CALLER_SENSITIVE: i32 = 0x10_0000;
const TRUSTED_FINAL: i32 = 0x20_0000;
const HIDDEN_MEMBER: i32 = 0x40_0000;
const KIND_SHIFT: i32 = 24;

/// A new `ResolvedMethodName`.
pub fn resolved_method(t: &mut Mutator, method: &'static Method) -> Throws<Handle> {
    let resolved = boot_class(t, "java/lang/invoke/ResolvedMethodName").and_then(|class| new_instance(t, class))?;
    resolved.set(t, VMTARGET.offset(), std::ptr::from_ref(method) as i64);
    resolved.obj(t).set_object(VMHOLDER.offset(), Some(method.version().keeper()));
    Ok(resolved)
}

/// The method of a `ResolvedMethodName`.
pub fn target_of(resolved: Obj<'_>) -> &'static Method {
    // SAFETY: only `resolved_method` makes these objects, and they keep the method's version loaded.
    unsafe { &*(resolved.get::<i64>(VMTARGET.offset()) as *const Method) }
}

pub fn method_of(name: Obj<'_>) -> Option<&'static Method> {
    name.object(METHOD.offset()).map(target_of)
}

pub fn field_of(name: Obj<'_>) -> Option<&'static Field> {
    // SAFETY: the word is zero or a field of the class that the name keeps loaded.
    unsafe { (name.get::<i64>(FIELD.offset()) as *const Field).as_ref() }
}

/// The result and the parameters of a `MethodType`.
pub fn classes_of(method_type: Obj<'_>) -> Vec<ClassRef> {
    let parameters = method_type.object(PARAMETERS.offset()).into_iter();
    let parameters = parameters.flat_map(|array| (0..array.length()).filter_map(move |index| array.element(index)));
    method_type.object(RESULT.offset()).into_iter().chain(parameters).map(Class::of_mirror).collect()
}

pub fn kind_of(name: Obj<'_>) -> u8 {
    (name.get::<i32>(FLAGS.offset()) >> KIND_SHIFT) as u8 & 0xf
}

/// The modifiers of a method, and what its annotations say.
pub fn method_flags(method: &Method) -> i32 {
    let flag = |is_set: bool, flag: i32| if is_set { flag } else { 0 };
    members::method_modifiers(method)
        | flag(method.traits.caller_sensitive, CALLER_SENSITIVE)
        | flag(method.traits.hidden && library().jdk.release > 21, HIDDEN_MEMBER)
}

/// Makes `name` refer to `method`, as found through the class `named`. The flags tell the library how to call it.
pub fn set_method(
    t: &mut Mutator,
    name: Handle,
    method: &'static Method,
    named: ClassRef,
    dispatches: bool,
) -> Throws<()> {
    let owner = method.class();
    let is_overridable = method.is_virtual() && !(method.access | owner.access).contains(Access::FINAL);
    let (class, category, kind) = match () {
        () if method.is_static() => (owner, IS_METHOD, INVOKE_STATIC),
        () if method.is_constructor() => (owner, IS_CONSTRUCTOR, INVOKE_SPECIAL),
        () if !(dispatches && is_overridable) => (owner, IS_METHOD, INVOKE_SPECIAL),
        () if !owner.is_interface() => (owner, IS_METHOD, INVOKE_VIRTUAL),
        () if named.is_interface() => (owner, IS_METHOD, INVOKE_INTERFACE),
        () => (named, IS_METHOD, INVOKE_VIRTUAL),
    };
    let resolved = resolved_method(t, method)?;
    name.set_object(t, METHOD.offset(), resolved);
    name.set_object(t, CLASS.offset(), class.mirror());
    name.set(t, FLAGS.offset(), method_flags(method) | category | i32::from(kind) << KIND_SHIFT);
    Ok(())
}

fn set_field(name: Obj<'_>, field: &'static Field, is_setter: bool) {
    let kind = match (is_setter, field.is_static()) {
        (false, false) => GET_FIELD,
        (false, true) => GET_STATIC,
        (true, false) => PUT_FIELD,
        (true, true) => PUT_STATIC,
    };
    let trusted = if field.is_trusted_final() { TRUSTED_FINAL } else { 0 };
    name.set(FIELD.offset(), std::ptr::from_ref(field) as i64);
    name.set_object(CLASS.offset(), Some(field.class().mirror_obj()));
    name.set(FLAGS.offset(), members::field_modifiers(field) | IS_FIELD | trusted | i32::from(kind) << KIND_SHIFT);
}

/// Makes `name` refer to what a `Field`, `Method` or `Constructor` does.
pub fn init(t: &mut Mutator, (name, reflected): (Handle, Handle)) -> Throws<()> {
    if &*reflected.class(t).name == members::FIELD {
        set_field(name.obj(t), members::field_of(reflected.obj(t)), false);
        return Ok(());
    }
    let method = members::method_of(reflected.obj(t));
    // The library deals with the signature-polymorphic methods when it finds the name untouched.
    match lookup::polymorphic(method.class(), method.name) {
        Some(_) => Ok(()),
        None => set_method(t, name, method, method.class(), true),
    }
}

/// Fills in the name and type of a resolved member.
pub fn expand(t: &mut Mutator, name: Handle) -> Throws<()> {
    let (text, member_type) = match (method_of(name.obj(t)), field_of(name.obj(t))) {
        (Some(method), _) => (method.name, strings::new(t, method.descriptor)?),
        (_, Some(field)) => (field.name, field.class().loader.load_descriptor(t, field.descriptor)?.mirror()),
        _ => return throw!(t, "InternalError", "nothing to expand"),
    };
    for (field, value) in [(&NAME, strings::new_interned(t, text)?), (&TYPE, member_type)] {
        name.obj(t).compare_exchange_object(field.offset(), None, Some(value.obj(t)));
    }
    Ok(())
}

/// The descriptor of a `MethodType` or a `Class`, or one that is a `String` already.
fn descriptor_of(member_type: Obj<'_>) -> Option<String> {
    match member_type.class() {
        class if class == Class::class() => Some(Class::of_mirror(member_type).descriptor()),
        class if class == Class::string() => Some(strings::to_rust(member_type)),
        class if class.is_array() => None,
        _ => {
            let parameters = members::classes_in(member_type.object(PARAMETERS.offset())?);
            let result = Class::of_mirror(member_type.object(RESULT.offset())?).descriptor();
            Some(format!("({}){result}", parameters.map(Class::descriptor).collect::<String>()))
        }
    }
}

/// Finds the member that `name` spells out. A speculative search gives null where another would throw.
pub fn resolve(
    t: &mut Mutator,
    (name, caller, _lookup_mode, is_speculative): (Handle, Option<ClassRef>, i32, bool),
) -> Throws<Option<Handle>> {
    let object = name.obj(t);
    if method_of(object).is_some() || field_of(object).is_some() {
        return Ok(Some(name));
    }
    let (Some(class), Some(text), Some(descriptor)) = (
        object.object(CLASS.offset()).map(Class::of_mirror),
        object.object(NAME.offset()).map(strings::to_rust),
        object.object(TYPE.offset()).and_then(descriptor_of),
    ) else {
        return throw!(t, "IllegalArgumentException", "nothing to resolve");
    };
    let class = if class.is_array() { Class::object() } else { class };
    let (kind, search) = (kind_of(object), Search { class, name: &text, descriptor: &descriptor });
    class.link(t)?;
    if kind <= PUT_STATIC {
        match lookup::field(class, &text, &descriptor) {
            Some(field) => set_field(name.obj(t), field, kind >= PUT_FIELD),
            None if is_speculative => return Ok(None),
            None => return throw!(t, "NoSuchFieldError", "{text}"),
        }
        return Ok(Some(name));
    }
    let method = match search.find(kind) {
        Some(method) => method,
        None if is_speculative => {
            let Some(form) = forms::find(t, class, &text, &descriptor)? else { return Ok(None) };
            return set_method(t, name, form, form.class(), false).map(|()| Some(name));
        }
        None => return throw!(t, "NoSuchMethodError", "'{}'", Method::spell(class, &text, &descriptor)),
    };
    match search.check(t, caller, kind, method) {
        Ok(()) => set_method(t, name, method, class, matches!(kind, INVOKE_VIRTUAL | INVOKE_INTERFACE))?,
        Err(_) if is_speculative => return Ok(t.take_pending().and(None)),
        Err(thrown) => return Err(thrown),
    }
    Ok(Some(name))
}

struct Search<'a> {
    class: ClassRef,
    name: &'a str,
    descriptor: &'a str,
}

impl Search<'_> {
    fn find(&self, kind: u8) -> Option<&'static Method> {
        let Self { class, name, descriptor } = *self;
        match name {
            "<init>" => {
                class.declared_method(name, descriptor).filter(|_| matches!(kind, INVOKE_SPECIAL | NEW_INVOKE_SPECIAL))
            }
            "<clinit>" => None,
            _ if lookup::polymorphic(class, name).is_some() => lookup::linker(class, name, descriptor),
            _ => lookup::method(class, name, descriptor),
        }
    }

    /// What linking the matching instruction would check.
    fn check(&self, t: &mut Mutator, caller: Option<ClassRef>, kind: u8, method: &'static Method) -> Throws<()> {
        let class = self.class;
        let reason = match (kind, class.is_interface()) {
            (INVOKE_VIRTUAL, true) => format!("Found interface {class}, but class was expected"),
            (INVOKE_INTERFACE, false) => format!("Found class {class}, but interface was expected"),
            (INVOKE_STATIC, _) if !method.is_static() => format!("Expected static method '{method}'"),
            _ if kind != INVOKE_STATIC && method.is_static() => {
                format!("Expected instance not static method '{method}'")
            }
            (INVOKE_SPECIAL, _) if method.is_abstract() => return throw!(t, "AbstractMethodError", "'{method}'"),
            _ => return caller.map_or(Ok(()), |caller| access::check_method(t, caller, class, method)),
        };
        throw!(t, "IncompatibleClassChangeError", "{reason}")
    }
}

/// For the library's assertions: an index that is negative unless calls dispatch, and the member or its class.
pub fn vm_info(t: &mut Mutator, name: Handle) -> Throws<Handle> {
    let (index, target) = match (field_of(name.obj(t)), kind_of(name.obj(t))) {
        (Some(field), _) => (field.offset as i64, field.class().mirror()),
        (None, INVOKE_VIRTUAL | INVOKE_INTERFACE) => (0, name),
        (None, _) => (-2, name),
    };
    let index = boxes::wrap(t, Kind::Long, index.into())?;
    new_array_of(t, Class::object(), &[index, Some(target)])
}
