//! Finding and defining classes, and binding their native methods.

use std::ffi::c_void;
use std::ops::ControlFlow;

use cortado_runtime::Native;
use cortado_runtime::classes::{Definition, define_class};

use crate::binding::{Argument, CText};
use crate::prelude::*;

const LIBRARIES: &str = "jdk/internal/loader/NativeLibraries";

pub fn define(
    t: &mut Mutator,
    (name, loader, bytes, length): (Option<CText>, &'static Loader, *mut u8, i32),
) -> Throws<ClassRef> {
    // SAFETY: native code passes that many bytes.
    let bytes = if length > 0 { unsafe { std::slice::from_raw_parts(bytes, length as usize) } } else { &[] };
    let name = name.as_ref().map(|name| name.0.as_str());
    let source = Box::<[u8]>::from(bytes).into();
    define_class(t, Definition { loader, name, source, protection_domain: None, hidden: None })
}

/// The loader of the native method that is running, of the class that is loading a library, or else the system's.
fn context_loader(t: &mut Mutator) -> Throws<&'static Loader> {
    let mut innermost = None;
    t.walk_frames(|frame| {
        innermost = Some(frame.method.class());
        ControlFlow::Break(())
    });
    Ok(match innermost {
        Some(class) if class.loader.is_boot() && &*class.name == LIBRARIES => {
            let mirror = t.call_named(LIBRARIES, "getFromClass", "()Ljava/lang/Class;", &[])?.object();
            mirror.map_or(class, |mirror| Class::of_mirror(mirror.obj(t))).loader
        }
        Some(class) => class.loader,
        None => Loader::of(Some(system_loader(t)?.obj(t))),
    })
}

pub fn find(t: &mut Mutator, CText(name): CText) -> Throws<ClassRef> {
    let class = context_loader(t)?.load(t, descriptor::class_name(&name))?;
    class.initialise(t).map(|()| class)
}

/// `JNINativeMethod`.
#[repr(C)]
pub struct Binding {
    name: u64,
    descriptor: u64,
    function: *const c_void,
}

pub fn register_natives(t: &mut Mutator, (class, bindings, count): (ClassRef, *mut Binding, i32)) -> Throws<()> {
    for index in 0..count.max(0) as usize {
        // SAFETY: native code passes that many bindings, which hold C strings.
        let (name, descriptor, function) = unsafe {
            let Binding { name, descriptor, function } = bindings.add(index).read();
            (CText::from_word(t, name), CText::from_word(t, descriptor), function)
        };
        let Some((CText(name), CText(descriptor))) = name.zip(descriptor) else {
            return throw!(t, "NullPointerException");
        };
        let spelled = || Method::spell(class, &name, &descriptor);
        match lookup::method(class, &name, &descriptor) {
            Some(method) if method.is_native() => {
                method.set_native((!function.is_null()).then_some(Native::Jni(function)))
            }
            Some(_) => return throw!(t, "NoSuchMethodError", "Method '{}' is not declared as native", spelled()),
            None => return throw!(t, "NoSuchMethodError", "Method '{}' name or signature does not match", spelled()),
        }
    }
    Ok(())
}
