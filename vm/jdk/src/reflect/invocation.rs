//! `Method.invoke` and `Constructor.newInstance`, until the library has generated code for them.

use cortado_runtime::Thrown;

use crate::prelude::*;
use crate::reflect::{self, boxes, members};

pub fn register(natives: &mut Natives) {
    natives.class("jdk/internal/reflect/NativeMethodAccessorImpl").native("invoke0", invoke);
    natives.class("jdk/internal/reflect/DirectMethodHandleAccessor$NativeAccessor").native("invoke0", invoke);
    natives.class("jdk/internal/reflect/NativeConstructorAccessorImpl").native("newInstance0", construct);
    natives
        .class("jdk/internal/reflect/DirectConstructorHandleAccessor$NativeAccessor")
        .native("newInstance0", construct);
}

fn invoke(
    t: &mut Mutator,
    (reflected, receiver, given): (Handle, Option<Handle>, Option<Handle>),
) -> Throws<Option<Handle>> {
    let method = members::method_of(reflected.obj(t));
    method.class().initialise(t)?;
    let receiver = match receiver {
        _ if method.is_static() => None,
        None => return throw!(t, "NullPointerException"),
        Some(receiver) if receiver.obj(t).is_instance_of(method.class()) => Some(receiver),
        Some(_) => return throw!(t, "IllegalArgumentException", "object is not an instance of declaring class"),
    };
    let arguments = unpack(t, reflected, receiver, given)?;
    let result = t.call_virtual(method, &arguments).map_err(|_| wrap_pending(t))?;
    boxes::wrap(t, method.signature().result, result)
}

fn construct(t: &mut Mutator, (reflected, given): (Handle, Option<Handle>)) -> Throws<Handle> {
    let constructor = members::method_of(reflected.obj(t));
    let object = reflect::allocate(t, constructor.class())?;
    let arguments = unpack(t, reflected, Some(object), given)?;
    t.call(constructor, &arguments).map(|_| object).map_err(|_| wrap_pending(t))
}

fn unpack(t: &mut Mutator, reflected: Handle, receiver: Option<Handle>, given: Option<Handle>) -> Throws<Vec<Value>> {
    if members::parameter_types(reflected.obj(t)).len() != given.map_or(0, |given| given.length(t)) {
        return throw!(t, "IllegalArgumentException", "wrong number of arguments");
    }
    let types: Vec<_> = members::parameter_types(reflected.obj(t)).collect();
    let mut arguments = Vec::from_iter(receiver.map(Value::from));
    for (index, class) in types.into_iter().enumerate() {
        let object = given.and_then(|given| given.element(t, index));
        match boxes::convert(t, object, class) {
            Some(value) => arguments.push(value),
            None if object.is_none() => return throw!(t, "IllegalArgumentException"),
            None => return throw!(t, "IllegalArgumentException", "argument type mismatch"),
        }
    }
    Ok(arguments)
}

fn wrap_pending(t: &mut Mutator) -> Thrown {
    let cause = t.take_pending();
    let class = boot_class(t, "java/lang/reflect/InvocationTargetException");
    let wrapper = class.and_then(|class| t.construct(class, "(Ljava/lang/Throwable;)V", &[cause.into()]));
    wrapper.map_or_else(|thrown| thrown, |wrapper| t.throw(wrapper.obj(t)))
}
