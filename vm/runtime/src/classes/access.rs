//! Access control (JVMS 5.4.4), with nests and modules.

use cortado_classfile::Access;

use crate::classes::pool;
use crate::exceptions::{LinkError, link_error, whereabouts};
use crate::{Class, ClassRef, Field, Method, Mutator, Throws};

pub fn check_class(t: &mut Mutator, accessor: ClassRef, class: ClassRef) -> Throws<()> {
    class_access(t, accessor, class).map_err(|error| error.throw(t))
}

/// Checks the use of `field`, named as a member of `named`.
pub fn check_field(t: &mut Mutator, accessor: ClassRef, named: ClassRef, field: &Field) -> Throws<()> {
    load_nest_hosts(t, accessor, field.class(), field.access)?;
    field_access(t, accessor, named, field).map_err(|error| error.throw(t))
}

pub fn check_method(t: &mut Mutator, accessor: ClassRef, named: ClassRef, method: &Method) -> Throws<()> {
    load_nest_hosts(t, accessor, method.class(), method.access)?;
    method_access(t, accessor, named, method).map_err(|error| error.throw(t))
}

/// Loads what the check of a private member will look at.
pub(super) fn load_nest_hosts(t: &mut Mutator, accessor: ClassRef, owner: ClassRef, access: Access) -> Throws<()> {
    if access.contains(Access::PRIVATE) && accessor != owner {
        accessor.nest_host(t)?;
        owner.nest_host(t)?;
    }
    Ok(())
}

pub(super) fn class_access(t: &Mutator, accessor: ClassRef, class: ClassRef) -> Result<(), LinkError> {
    let class = class.element_class();
    let is_public = class.access.contains(Access::PUBLIC);
    let (from, to) = (accessor.module, class.module);
    if accessor.is_magic || class.is_primitive() || (is_public && from == to) || accessor.shares_package_with(class) {
        return Ok(());
    }
    if !is_public {
        let place = whereabouts(t, class, accessor);
        return link_error!("IllegalAccessError", "failed to access class {class} from class {accessor} ({place})");
    }
    let (readable, exported) = (from.reads(to), to.exports(class.package(), from));
    if readable && exported {
        return Ok(());
    }
    let name = |module: &crate::Module| match (module.name(), module.object(t)) {
        (Some(name), _) => format!("module {name}"),
        (None, object) => format!("unnamed module @{:#x}", object.map_or(0, |object| object.identity_hash(t))),
    };
    let (from, to, package) = (name(from), name(to), class.package().replace('/', "."));
    let reason = if readable {
        format!("{to} does not export {package} to {from}")
    } else {
        format!("{from} does not read {to}")
    };
    link_error!(
        "IllegalAccessError",
        "class {accessor} (in {from}) cannot access class {class} (in {to}) because {reason}"
    )
}

pub(super) fn field_access(t: &Mutator, accessor: ClassRef, named: ClassRef, field: &Field) -> Result<(), LinkError> {
    let owner = field.class();
    if may_use(accessor, named, owner, field.access) {
        return Ok(());
    }
    let (access, name, place) = (qualifier(field.access), field.name, whereabouts(t, accessor, owner));
    link_error!("IllegalAccessError", "class {accessor} tried to access {access}field {owner}.{name} ({place})")
}

pub(super) fn method_access(
    t: &Mutator,
    accessor: ClassRef,
    named: ClassRef,
    method: &Method,
) -> Result<(), LinkError> {
    if may_use(accessor, named, method.class(), method.access) || (named.is_array() && method.name == "clone") {
        return Ok(());
    }
    let (access, place) = (qualifier(method.access), whereabouts(t, accessor, method.class()));
    link_error!("IllegalAccessError", "class {accessor} tried to access {access}method '{method}' ({place})")
}

fn qualifier(access: Access) -> &'static str {
    match access {
        _ if access.contains(Access::PRIVATE) => "private ",
        _ if access.contains(Access::PROTECTED) => "protected ",
        _ => "",
    }
}

fn may_use(accessor: ClassRef, named: ClassRef, owner: ClassRef, access: Access) -> bool {
    if access.contains(Access::PUBLIC) || accessor == owner || accessor.is_magic {
        return true;
    }
    if access.contains(Access::PRIVATE) {
        return accessor.known_nest_host().is_some_and(|host| Some(host) == owner.known_nest_host());
    }
    let is_related = access.contains(Access::STATIC) || named.is_subtype_of(accessor) || accessor.is_subtype_of(named);
    let is_heir = !accessor.is_interface() && accessor.is_subtype_of(owner);
    (access.contains(Access::PROTECTED) && is_heir && is_related) || accessor.shares_package_with(owner)
}

/// Checks that a new class may have its supertypes and override what it does.
pub(super) fn check_supertypes(t: &mut Mutator, class: ClassRef) -> Throws<()> {
    if class.loader.is_boot() {
        return Ok(());
    }
    let mut supertypes = class.superclass.iter().chain(&class.interfaces);
    let checked = supertypes.try_for_each(|supertype| may_extend(t, class, supertype));
    checked.and_then(|()| check_overrides(t, class)).map_err(|error| error.throw(t))
}

fn may_extend(t: &Mutator, class: ClassRef, supertype: ClassRef) -> Result<(), LinkError> {
    let role = if supertype.is_interface() { "superinterface" } else { "superclass" };
    match class_access(t, class, supertype) {
        Err(error) if supertype.access.contains(Access::PUBLIC) => {
            return link_error!("IllegalAccessError", "{role} access check failed: {}", error.message);
        }
        Err(_) => {
            let place = whereabouts(t, class, supertype);
            return link_error!("IllegalAccessError", "class {class} cannot access its {role} {supertype} ({place})");
        }
        Ok(()) => {}
    }
    let Some(permitted) = supertype.file.as_ref().and_then(|file| file.permitted_subclasses.as_ref()) else {
        return Ok(());
    };
    let is_visible = class.access.contains(Access::PUBLIC) || class.shares_package_with(supertype);
    let is_listed = permitted.iter().any(|&index| supertype.pool().class_name(index) == &*class.name);
    match (is_listed && is_visible && class.module == supertype.module, supertype.is_interface()) {
        (true, _) => Ok(()),
        (false, true) => {
            link_error!("IncompatibleClassChangeError", "class {class} cannot implement sealed interface {supertype}")
        }
        (false, false) => {
            link_error!("IncompatibleClassChangeError", "class {class} cannot inherit from sealed class {supertype}")
        }
    }
}

fn check_overrides(t: &Mutator, class: ClassRef) -> Result<(), LinkError> {
    let Some(parent) = class.superclass else { return Ok(()) };
    let overridden = parent.virtual_methods().zip(class.virtual_methods()).filter(|(old, new)| old != new);
    for (old, new) in overridden {
        if old.access.contains(Access::FINAL) {
            let (owner, name, descriptor) = (old.class(), old.name, old.descriptor);
            return link_error!(
                "IncompatibleClassChangeError",
                "class {class} overrides final method {owner}.{name}{descriptor}"
            );
        }
        new.agree_with(t, old)?;
    }
    Ok(())
}

impl Class {
    /// The host of the class's nest: itself, unless it names a host that accepts it.
    pub fn nest_host(&'static self, t: &mut Mutator) -> Throws<ClassRef> {
        if let Some(host) = self.known_nest_host() {
            return Ok(host);
        }
        let claimed = match pool::class(t, self.version(), self.file.as_ref().map_or(0, |file| file.nest_host)) {
            Err(thrown) if t.pending_is("java/lang/VirtualMachineError") => return Err(thrown),
            claimed => claimed.inspect_err(|_| _ = t.take_pending()).ok(),
        };
        Ok(self.join_nest(claimed))
    }

    /// The host, if finding it takes no loading.
    fn known_nest_host(&'static self) -> Option<ClassRef> {
        self.nest_host.get().copied().or_else(|| match self.file.as_ref().map_or(0, |file| file.nest_host) {
            0 => Some(self),
            index => self.loader.find(self.pool().class_name(index)).map(|claimed| self.join_nest(Some(claimed))),
        })
    }

    fn join_nest(&'static self, claimed: Option<ClassRef>) -> ClassRef {
        let lists_member = |host: ClassRef| {
            let mut members = host.file.iter().flat_map(|file| &file.nest_members);
            members.any(|&index| host.pool().class_name(index) == &*self.name)
        };
        let host = claimed.filter(|host| host.shares_package_with(self) && lists_member(host));
        self.nest_host.get_or_init(|| host.unwrap_or(self))
    }
}
