//! What the security manager of releases before 24 asks about the stack.

use crate::natives::stack_walker::find_caller;
use crate::prelude::*;
use crate::reflect::class::PROTECTION_DOMAIN;

known_fields! {
    "java/security/AccessControlContext" {
        DOMAINS = "context",
        IS_PRIVILEGED = "isPrivileged",
        PRIVILEGED_CONTEXT = "privilegedContext",
        IS_AUTHORIZED = "isAuthorized",
    }
    "java/lang/Thread" { INHERITED_CONTEXT = "inheritedAccessControlContext" }
}

const CONTROLLER: &str = "java/security/AccessController";

pub fn register(natives: &mut Natives) {
    natives
        .class(CONTROLLER)
        .inert(&["ensureMaterializedForStackWalk"])
        .leaf("getProtectionDomain", leaf!(|_, mirror: Obj| mirror.object(PROTECTION_DOMAIN.offset())))
        .leaf("getInheritedAccessControlContext", leaf!(|t| t.current_thread()?.object(INHERITED_CONTEXT.offset())))
        .native("getStackAccessControlContext", stack_context);
    natives.class("java/lang/SecurityManager").native("getClassContext", |t, ()| {
        let mut classes = Vec::new();
        find_caller(t, 0, |method| {
            classes.extend((!method.is_native()).then(|| method.class()));
            false
        });
        array_of(t, Class::class(), classes, |_, class| Ok(class))
    });
}

/// The protection domains on the stack, down to the caller of the innermost `doPrivileged`. Null means that there is
/// only system code.
fn stack_context(t: &mut Mutator, (): ()) -> Throws<Option<Handle>> {
    let controller = boot_class(t, CONTROLLER)?;
    let is_boundary = |method: &Method| method.class() == controller && method.name == "executePrivileged";
    let mut classes = Vec::new();
    let boundary = find_caller(t, 0, |method| {
        classes.push(method.class());
        is_boundary(method)
    });
    // SAFETY: the method passes these parameters to `ensureMaterializedForStackWalk` after the action has run.
    let [given, caller] = [1, 2].map(|slot| boundary.and_then(|_| unsafe { t.local_object(is_boundary, slot) }));
    let mut domains = Vec::new();
    for class in classes.into_iter().chain(caller.map(Class::of_mirror)) {
        domains
            .extend(class.mirror_obj().object(PROTECTION_DOMAIN.offset()).filter(|domain| !domains.contains(domain)));
    }
    if domains.is_empty() && boundary.is_some() && given.is_none() {
        return Ok(None);
    }
    let domains: Vec<_> = domains.into_iter().map(|domain| Some(t.handle(domain))).collect();
    let given = given.map(|given| t.handle(given));
    let class = boot_class(t, "java/security/AccessControlContext")?;
    let context = new_instance(t, class)?;
    if !domains.is_empty() {
        let component = vm().boot_loader.load(t, "java/security/ProtectionDomain")?;
        let domains = new_array_of(t, component, &domains)?;
        context.set_object(t, DOMAINS.offset(), domains);
    }
    context.set_object(t, PRIVILEGED_CONTEXT.offset(), given);
    context.set(t, IS_PRIVILEGED.offset(), u8::from(boundary.is_some()));
    context.set(t, IS_AUTHORIZED.offset(), 1u8);
    Ok(Some(context))
}
