//! What the security manager of releases before 24 asks about the stack, and what the VM asks of it.

use std::cell::Cell;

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
    "java/lang/System" { MANAGER = "security" }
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

pub fn guards_packages(caller: ClassRef) -> bool {
    !caller.loader.is_boot() && has_security_manager()
}

pub fn has_security_manager() -> bool {
    let manager = || vm().boot_loader.find("java/lang/System")?.mirror_obj().object(MANAGER.try_offset()?);
    library().jdk.release < 24 && manager().is_some()
}

/// A loader checks a package only when it is asked for a class, and the VM asks once for all of the loader's classes.
pub fn check_package_access(t: &mut Mutator, caller: ClassRef, class: ClassRef) -> Throws<()> {
    thread_local! {
        /// The manager's own code resolves classes too, and checking those would never end.
        static IS_CHECKING: Cell<bool> = const { Cell::new(false) };
    }
    let element = std::iter::successors(Some(class), |class| class.component).last().unwrap_or(class);
    if element == caller || element.is_primitive() || !guards_packages(caller) || IS_CHECKING.replace(true) {
        return Ok(());
    }
    let checked = t.scoped(|t| {
        let Some(domain) = caller.mirror().object(t, PROTECTION_DOMAIN.offset()) else { return Ok(()) };
        let arguments = [caller.loader.handle(t).into(), element.into(), domain.into()];
        let descriptor = "(Ljava/lang/Class;Ljava/security/ProtectionDomain;)V";
        t.call_named("java/lang/ClassLoader", "checkPackageAccess", descriptor, &arguments).map(drop)
    });
    IS_CHECKING.set(false);
    checked
}
