//! What `ldc` loads.

use cortado_classfile::{Constant, Kind};

use crate::classes::pool::{self, Resolved};
use crate::objects::strings;
use crate::{Mutator, Throws, Value, Version, throw, vm};

/// The loadable constant at `index` in the pool of `owner`.
pub fn constant(t: &mut Mutator, owner: &'static Version, index: u16) -> Throws<Value> {
    let entry = owner.pool().get(index);
    let kind = match entry {
        Constant::Integer(value) => return Ok(value.into()),
        Constant::Float(value) => return Ok(value.into()),
        Constant::Long(value) => return Ok(value.into()),
        Constant::Double(value) => return Ok(value.into()),
        Constant::Class(_) => return pool::class(t, owner, index).map(Value::from),
        Constant::Dynamic(dynamic) => Kind::of(dynamic.descriptor),
        Constant::String(_) | Constant::MethodType(_) | Constant::MethodHandle { .. } => Kind::Reference,
        _ => return throw!(t, "IllegalArgumentException", "Wrong type at constant pool index"),
    };
    let resolved = owner.resolved(index).resolve(t, |t| {
        let object = match entry {
            Constant::String(text) => {
                let string = strings::from_modified_utf8(t, owner.pool().raw_text(text))?;
                Some(t.handle(strings::intern(t, string.obj(t))))
            }
            // A dynamic constant may depend on itself.
            _ => t.check_stack().and_then(|()| vm().library.link_constant(t, owner, index))?,
        };
        Ok(move |t: &Mutator| match object.map(|object| object.obj(t)) {
            None => Resolved::Bits(0),
            Some(object) if kind == Kind::Reference => {
                owner.keeper().set_object(owner.constant_offset(index), Some(object));
                Resolved::Object(owner.constant_offset(index))
            }
            Some(boxed) => {
                let value = boxed.class().fields().iter().find(|field| !field.is_static());
                Resolved::Bits(value.map_or(0, |field| boxed.load(field.offset, field.kind)))
            }
        })
    })?;
    Ok(match resolved {
        Resolved::Object(offset) => owner.keeper().object(offset).map(|object| t.handle(object)).into(),
        // SAFETY: if they are a reference, it is null.
        Resolved::Bits(bits) => unsafe { Value::from_bits(t, kind, bits) },
        _ => unreachable!("a loadable entry resolves to a value"),
    })
}
