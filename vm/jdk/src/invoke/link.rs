//! Asking `MethodHandleNatives` to link call sites and constants.

use cortado_classfile::{Constant, DynamicRef, MemberRef, handle_kind, tag};
use cortado_runtime::Invoker;

use crate::invoke::{NATIVES, lambdas, member_name};
use crate::prelude::*;
use crate::reflect::boxes;

/// Calls a method whose name is unique. Older releases take a pool index after the caller, and ignore it.
fn upcall(t: &mut Mutator, name: &str, arguments: &[Value]) -> Throws<Option<Handle>> {
    let mut methods = boot_class(t, NATIVES)?.methods().iter();
    let method = methods.find(|method| method.name == name).expect("every JDK has the upcall");
    let mut arguments = arguments.to_vec();
    if method.signature().arguments.len() > arguments.len() {
        arguments.insert(1, Value::Int(0));
    }
    t.call(method, &arguments).map(Value::object)
}

/// Makes an upcall that returns an invoker, and leaves an appendix in an array.
fn link(t: &mut Mutator, name: &str, arguments: &[Value]) -> Throws<Invoker> {
    let appendix = new_array_of(t, Class::object(), &[None])?;
    let invoker = upcall(t, name, &[arguments, &[appendix.into()]].concat())?;
    match invoker.and_then(|invoker| member_name::method_of(invoker.obj(t))) {
        Some(method) => Ok(Invoker { method, appendix: appendix.element(t, 0) }),
        None => throw!(t, "LinkageError", "MethodHandleNatives.{name} gave no invoker"),
    }
}

fn accessible_type(t: &mut Mutator, caller: ClassRef, descriptor: &str) -> Throws<ClassRef> {
    let class = caller.loader.load_descriptor(t, descriptor)?;
    access::check_class(t, caller, class).map(|()| class)
}

/// The `MethodType` or the `Class` of a descriptor.
fn type_of(t: &mut Mutator, caller: ClassRef, descriptor: &str) -> Throws<Value> {
    if !descriptor.starts_with('(') {
        return accessible_type(t, caller, descriptor).map(Value::from);
    }
    let parameters = descriptor::parameters(descriptor);
    let parameters = array_of(t, Class::class(), parameters, |t, parameter| accessible_type(t, caller, parameter))?;
    let result = accessible_type(t, caller, descriptor::result(descriptor))?;
    upcall(t, "findMethodHandleType", &[result.into(), parameters.into()]).map(Value::from)
}

/// The caller, the bootstrap method, the name, the type and the static arguments.
fn bootstrap_arguments(t: &mut Mutator, version: &'static Version, dynamic: DynamicRef<'_>) -> Throws<[Value; 5]> {
    let (caller, file) = (version.class(), version.file());
    let bootstrap = &file.bootstrap_methods[usize::from(dynamic.bootstrap)];
    let boxed = |t: &mut Mutator, &index: &u16| {
        let is_dynamic = file.pool.tag(index) == tag::DYNAMIC;
        let kind = if is_dynamic { Kind::of(file.pool.descriptor_of(index)) } else { file.pool.kind_of(index) };
        pool::constant(t, version, index).and_then(|value| boxes::wrap(t, kind, value))
    };
    Ok([
        caller.into(),
        pool::constant(t, version, bootstrap.handle)?,
        strings::new_interned(t, dynamic.name)?.into(),
        type_of(t, caller, dynamic.descriptor)?,
        (!bootstrap.arguments.is_empty())
            .then(|| array_of(t, Class::object(), &bootstrap.arguments, boxed))
            .transpose()?
            .into(),
    ])
}

pub fn call_site(t: &mut Mutator, version: &'static Version, index: u16) -> Throws<Invoker> {
    let arguments = bootstrap_arguments(t, version, version.pool().dynamic(index))?;
    lambdas::while_linking(|| link(t, "linkCallSite", &arguments))
}

fn member_arguments(
    t: &mut Mutator,
    caller: ClassRef,
    kind: u8,
    (class, name, descriptor): (ClassRef, &str, &str),
) -> Throws<[Value; 5]> {
    let (name, member_type) = (strings::new_interned(t, name)?, type_of(t, caller, descriptor)?);
    Ok([caller.into(), i32::from(kind).into(), class.into(), name.into(), member_type])
}

pub fn polymorphic_call(
    t: &mut Mutator,
    caller: ClassRef,
    class: ClassRef,
    name: &str,
    descriptor: &str,
) -> Throws<Invoker> {
    let arguments = member_arguments(t, caller, handle_kind::INVOKE_VIRTUAL, (class, name, descriptor))?;
    link(t, "linkMethod", &arguments)
}

/// A missing member is reported before a missing class in its descriptor (JVMS 5.4.3.5).
fn require_member(t: &mut Mutator, version: &'static Version, class: ClassRef, kind: u8, index: u16) -> Throws<()> {
    let MemberRef { name, descriptor, .. } = version.pool().member(index);
    match kind {
        ..=handle_kind::PUT_STATIC if lookup::field(class, name, descriptor).is_some() => Ok(()),
        ..=handle_kind::PUT_STATIC => throw!(t, "NoSuchFieldError", "{name}"),
        _ if lookup::polymorphic(class, name).is_some() => Ok(()),
        _ => pool::named_method(t, version, index, class).map(drop),
    }
}

pub fn constant(t: &mut Mutator, version: &'static Version, index: u16) -> Throws<Option<Handle>> {
    let caller = version.class();
    let (name, arguments) = match version.pool().get(index) {
        Constant::MethodType(descriptor) => return type_of(t, caller, descriptor).map(Value::object),
        Constant::MethodHandle { kind, member: reference } => {
            let member = version.pool().member(reference);
            let class = pool::class(t, version, member.class)?;
            require_member(t, version, class, kind, reference)?;
            ("linkMethodHandleConstant", member_arguments(t, caller, kind, (class, member.name, member.descriptor))?)
        }
        _ => ("linkDynamicConstant", bootstrap_arguments(t, version, version.pool().dynamic(index))?),
    };
    upcall(t, name, &arguments)
}
