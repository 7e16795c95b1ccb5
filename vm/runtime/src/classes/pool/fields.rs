//! Field references.

use cortado_classfile::{Access, descriptor, op};

use crate::classes::pool::{self, Resolved};
use crate::classes::{access, constraints, lookup};
use crate::exceptions::{LinkError, link_error};
use crate::{ClassRef, Field, Method, Mutator, Throws, Version, vm};

/// From this version on, only initialisers may set final fields.
const STRICT_FINALS_VERSION: u16 = 53;
/// From this version on, the message for a missing field names its class and type.
const LONG_MESSAGE_VERSION: u16 = 65;

/// The field at `index` in the pool of `owner`.
pub fn field(t: &mut Mutator, owner: &'static Version, index: u16) -> Throws<&'static Field> {
    if let Some(Resolved::Field(field)) = owner.resolved(index).get() {
        return Ok(field);
    }
    let member = owner.pool().member(index);
    let named = pool::class(t, owner, member.class)?;
    if let Some(field) = lookup::field(named, member.name, member.descriptor) {
        access::load_nest_hosts(t, owner.class(), field.class(), field.access)?;
    }
    link(t, owner, index, named).map_err(|error| error.throw(t))
}

/// Like [`field`], where that runs no Java code and raises nothing.
pub(crate) fn quiet_field(t: &Mutator, owner: &'static Version, index: u16) -> Option<&'static Field> {
    match owner.resolved(index).get() {
        Some(Resolved::Field(field)) => Some(field),
        _ => link(t, owner, index, pool::quiet_class(t, owner, owner.pool().member(index).class)?).ok(),
    }
}

fn link(t: &Mutator, owner: &'static Version, index: u16, named: ClassRef) -> Result<&'static Field, LinkError> {
    let member = owner.pool().member(index);
    let Some(field) = lookup::field(named, member.name, member.descriptor) else {
        let (name, kind) = (member.name, descriptor::java_name(member.descriptor));
        return match vm().library.class_file_version() {
            LONG_MESSAGE_VERSION.. => {
                link_error!("NoSuchFieldError", "Class {named} does not have member field '{kind} {name}'")
            }
            _ => link_error!("NoSuchFieldError", "{name}"),
        };
    };
    access::field_access(t, owner.class(), named, field)?;
    constraints::agree_on(t, field.descriptor, owner.class().loader, field.class().loader)?;
    owner.resolved(index).publish(|| Resolved::Field(field));
    Ok(field)
}

/// A quick test that [`check_field_use`] would pass. It may refuse what is allowed.
#[inline]
pub(crate) fn may_use_field(method: &Method, opcode: u8, field: &Field) -> bool {
    let sets_final = matches!(opcode, op::PUTFIELD | op::PUTSTATIC) && field.access.contains(Access::FINAL);
    field.is_static() == matches!(opcode, op::GETSTATIC | op::PUTSTATIC)
        && (!sets_final || (opcode == op::PUTFIELD && method.class() == field.class() && method.is_constructor()))
}

/// Checks that the get or put instruction `opcode` in `method` may be applied to `field`.
pub(crate) fn check_field_use(method: &Method, opcode: u8, field: &Field) -> Result<(), LinkError> {
    if may_use_field(method, opcode, field) {
        return Ok(());
    }
    let is_static = matches!(opcode, op::GETSTATIC | op::PUTSTATIC);
    let (kind, initialiser) = if is_static { ("static", "<clinit>") } else { ("non-static", "<init>") };
    let (class, owner, name) = (method.class(), field.class(), field.name);
    if field.is_static() != is_static {
        link_error!("IncompatibleClassChangeError", "Expected {kind} field {owner}.{name}")
    } else if class != owner {
        link_error!(
            "IllegalAccessError",
            "Update to {kind} final field {owner}.{name} attempted from a different class ({class}) than the field's \
             declaring class"
        )
    } else if method.name != initialiser && method.version().file().major >= STRICT_FINALS_VERSION {
        link_error!(
            "IllegalAccessError",
            "Update to {kind} final field {owner}.{name} attempted from a different method ({}) than the initializer \
             method {initialiser} ",
            method.name
        )
    } else {
        Ok(())
    }
}
