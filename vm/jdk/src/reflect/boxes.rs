//! Boxing, unboxing and widening.

use crate::prelude::*;

/// In the order of [`Kind`].
const WRAPPERS: [&str; 8] = [
    "java/lang/Boolean",
    "java/lang/Byte",
    "java/lang/Character",
    "java/lang/Short",
    "java/lang/Integer",
    "java/lang/Long",
    "java/lang/Float",
    "java/lang/Double",
];

fn value_offset(wrapper: ClassRef) -> usize {
    wrapper.fields().iter().find(|field| !field.is_static()).expect("a wrapper has a value").offset
}

/// Any value as an object. That of `void` is null.
pub fn wrap(t: &mut Mutator, kind: Kind, value: Value) -> Throws<Option<Handle>> {
    match kind {
        Kind::Void => Ok(None),
        Kind::Reference => Ok(value.object()),
        _ => {
            let class = boot_class(t, WRAPPERS[kind as usize])?;
            let wrapper = new_instance(t, class)?;
            wrapper.store(t, value_offset(class), kind, value);
            Ok(Some(wrapper))
        }
    }
}

/// An object as a value of type `target`, if a method invocation conversion allows it.
pub fn convert(t: &Mutator, object: Option<Handle>, target: ClassRef) -> Option<Value> {
    if !target.is_primitive() {
        return object.is_none_or(|object| object.obj(t).is_instance_of(target)).then_some(object.into());
    }
    let class = object?.class(t);
    let kind = Kind::ALL[WRAPPERS.iter().position(|&name| name == &*class.name)?];
    widen(object?.load(t, value_offset(class), kind), kind, target.kind)
}

/// An identity or widening primitive conversion (JLS 5.1.2).
pub fn widen(value: Value, from: Kind, to: Kind) -> Option<Value> {
    use Kind::*;
    match (from, value, to) {
        _ if from == to => Some(value),
        (Boolean, ..) => None,
        (Byte, _, Short) | (_, Value::Int(_), Int) => Some(value),
        (_, Value::Int(value), Long) => Some(Value::Long(value.into())),
        (_, Value::Int(value), Float) => Some(Value::Float(value as f32)),
        (_, Value::Int(value), Double) => Some(Value::Double(value.into())),
        (_, Value::Long(value), Float) => Some(Value::Float(value as f32)),
        (_, Value::Long(value), Double) => Some(Value::Double(value as f64)),
        (_, Value::Float(value), Double) => Some(Value::Double(value.into())),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn there_are_nineteen_widening_conversions() {
        let zero = |kind| match kind {
            Kind::Long => Value::Long(0),
            Kind::Float => Value::Float(0.0),
            Kind::Double => Value::Double(0.0),
            _ => Value::Int(0),
        };
        let pairs = Kind::ALL[..8].iter().flat_map(|&from| Kind::ALL[..8].iter().map(move |&to| (from, to)));
        assert_eq!(pairs.filter(|&(from, to)| from != to && widen(zero(from), from, to).is_some()).count(), 19);
    }
}
