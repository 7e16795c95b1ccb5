//! The VM's half of `java.lang.invoke`.

pub mod forms;
pub mod lambdas;
pub mod link;
pub mod member_name;

use cortado_runtime::call_sites;

use crate::prelude::*;

known_fields! { "java/lang/invoke/CallSite" { TARGET = "target" } }

const NATIVES: &str = "java/lang/invoke/MethodHandleNatives";

pub fn register(natives: &mut Natives) {
    lambdas::register(natives);
    let offset = leaf!(|_, name: Obj| member_name::field_of(name)?.offset as i64);
    natives
        .class(NATIVES)
        // A call site needs no context, and the VM has no named constants for assertions to check.
        .inert(&["registerNatives", "clearCallSiteContext", "getNamedCon"])
        .native("init", member_name::init)
        .native("expand", member_name::expand)
        .native("resolve", member_name::resolve)
        .native("getMemberVMInfo", member_name::vm_info)
        .leaf("objectFieldOffset", offset)
        .leaf("staticFieldOffset", offset)
        .leaf("staticFieldBase", leaf!(|_, name: Obj| member_name::field_of(name)?.class()))
        .native("setCallSiteTargetNormal", set_target)
        .native("setCallSiteTargetVolatile", set_target);
    // Only reflection and JNI can reach these as methods.
    natives
        .class("java/lang/invoke/MethodHandle")
        .native("invoke", |t, ()| refuse(t, "invoke"))
        .native("invokeExact", |t, ()| refuse(t, "invokeExact"));
}

fn set_target(t: &mut Mutator, (site, target): (Handle, Handle)) -> Throws<()> {
    call_sites::set_target(t, site, TARGET.offset(), target);
    Ok(())
}

fn refuse(t: &mut Mutator, name: &str) -> Throws<()> {
    throw!(t, "UnsupportedOperationException", "MethodHandle.{name} cannot be invoked reflectively")
}
