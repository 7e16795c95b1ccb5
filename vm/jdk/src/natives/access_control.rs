//! What the security manager of releases before 24 asks about the stack.

use crate::natives::stack_walker::find_caller;
use crate::prelude::*;
use crate::reflect::class::PROTECTION_DOMAIN;

known_fields! {
    "java/security/AccessControlContext" {
        DOMAINS = "context",
        IS_PRIVILEGED = "isPrivileged",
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
        .leaf("getInheritedAccessControlContext", leaf!(|t| t.thread().object(t)?.object(INHERITED_CONTEXT.offset())))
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
    let domain_of = |class: ClassRef| class.mirror_obj().object(PROTECTION_DOMAIN.offset());
    let (mut classes, mut is_privileged) = (Vec::new(), false);
    find_caller(t, 0, |method| {
        let class = method.class();
        if domain_of(class).is_some() && !classes.iter().any(|&known| domain_of(known) == domain_of(class)) {
            classes.push(class);
        }
        is_privileged |= class == controller && method.name == "executePrivileged";
        is_privileged && class != controller
    });
    if classes.is_empty() && is_privileged {
        return Ok(None);
    }
    let class = boot_class(t, "java/security/AccessControlContext")?;
    let context = new_instance(t, class)?;
    if !classes.is_empty() {
        let component = vm().boot_loader.load(t, "java/security/ProtectionDomain")?;
        let domains = array_of(t, component, classes, |t, class| Ok(domain_of(class).map(|domain| t.handle(domain))))?;
        context.set_object(t, DOMAINS.offset(), domains);
    }
    context.set(t, IS_PRIVILEGED.offset(), u8::from(is_privileged));
    context.set(t, IS_AUTHORIZED.offset(), 1u8);
    Ok(Some(context))
}
