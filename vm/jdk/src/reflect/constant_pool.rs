//! `jdk.internal.reflect.ConstantPool`, through which the library reads annotations.

use std::ops::RangeInclusive;

use cortado_classfile::{Constant, MemberRef, tag};
use cortado_runtime::classes::Literal;

use crate::prelude::*;
use crate::reflect::members;

/// The pool object, the class that owns the pool, and an index.
type Entry = (Handle, ClassRef, i32);

const MEMBERS: RangeInclusive<u8> = tag::FIELD..=tag::INTERFACE_METHOD;
const METHODS: RangeInclusive<u8> = tag::METHOD..=tag::INTERFACE_METHOD;

pub fn register(natives: &mut Natives) {
    natives
        .class("jdk/internal/reflect/ConstantPool")
        .native("getSize0", |_, (_, owner): (Handle, ClassRef)| Ok(owner.pool().len() as i32))
        .native("getTagAt0", |t, entry: Entry| Ok(i32::from(entry.1.pool().tag(checked(t, entry, 0..=u8::MAX)?))))
        .native("getIntAt0", |t, entry| constant(t, entry, tag::INTEGER))
        .native("getLongAt0", |t, entry| constant(t, entry, tag::LONG))
        .native("getFloatAt0", |t, entry| constant(t, entry, tag::FLOAT))
        .native("getDoubleAt0", |t, entry| constant(t, entry, tag::DOUBLE))
        .native("getStringAt0", |t, entry| constant(t, entry, tag::STRING))
        .native("getClassAt0", |t, entry| constant(t, entry, tag::CLASS))
        .native("getUTF8At0", |t, entry: Entry| match entry.1.added_literal(entry.2 as usize) {
            Some(Literal::Text(text)) => strings::from_modified_utf8(t, &text),
            _ => {
                let index = checked(t, entry, tag::TEXT..=tag::TEXT)?;
                strings::from_modified_utf8(t, entry.1.pool().raw_text(index))
            }
        })
        .native("getClassAtIfLoaded0", |t, entry: Entry| {
            let index = checked(t, entry, tag::CLASS..=tag::CLASS)?;
            Ok(entry.1.loader.find(entry.1.pool().class_name(index)))
        })
        .native("getFieldAt0", |t, entry| field(t, entry, true))
        .native("getFieldAtIfLoaded0", |t, entry| field(t, entry, false))
        .native("getMethodAt0", |t, entry| method(t, entry, true))
        .native("getMethodAtIfLoaded0", |t, entry| method(t, entry, false))
        .native("getClassRefIndexAt0", |t, entry| Ok(i32::from(member(t, entry, MEMBERS)?.class)))
        .native("getNameAndTypeRefIndexAt0", |t, entry| Ok(i32::from(member(t, entry, MEMBERS)?.name_and_type)))
        .native("getMemberRefInfoAt0", |t, entry| {
            let MemberRef { class_name, name, descriptor, .. } = member(t, entry, MEMBERS)?;
            array_of(t, Class::string(), [class_name, name, descriptor], |_, text| Ok(text))
        })
        .native("getNameAndTypeRefInfoAt0", |t, entry: Entry| {
            match entry.1.pool().get(checked(t, entry, 0..=u8::MAX)?) {
                Constant::NameAndType(name, descriptor) => {
                    array_of(t, Class::string(), [name, descriptor], |_, text| Ok(text))
                }
                _ => wrong_type(t),
            }
        });
}

fn wrong_type<T>(t: &mut Mutator) -> Throws<T> {
    throw!(t, "IllegalArgumentException", "Wrong type at constant pool index")
}

fn checked(t: &mut Mutator, (_, owner, index): Entry, tags: RangeInclusive<u8>) -> Throws<u16> {
    if !(1..owner.pool().len() as i32).contains(&index) {
        return throw!(t, "IllegalArgumentException", "Constant pool index out of bounds");
    }
    if tags.contains(&owner.pool().tag(index as u16)) { Ok(index as u16) } else { wrong_type(t) }
}

fn constant(t: &mut Mutator, entry: Entry, tag: u8) -> Throws<Value> {
    match (entry.1.added_literal(entry.2 as usize), tag) {
        (Some(Literal::Integer(value)), tag::INTEGER) => Ok(value.into()),
        (Some(Literal::Long(value)), tag::LONG) => Ok(value.into()),
        (Some(Literal::Float(bits)), tag::FLOAT) => Ok(f32::from_bits(bits).into()),
        (Some(Literal::Double(bits)), tag::DOUBLE) => Ok(f64::from_bits(bits).into()),
        _ => checked(t, entry, tag..=tag).and_then(|index| pool::constant(t, entry.1.version(), index)),
    }
}

fn member(t: &mut Mutator, entry: Entry, tags: RangeInclusive<u8>) -> Throws<MemberRef<'static>> {
    Ok(entry.1.pool().member(checked(t, entry, tags)?))
}

fn field(t: &mut Mutator, entry: Entry, loads: bool) -> Throws<Option<Handle>> {
    let is_loaded = entry.1.loader.find(member(t, entry, tag::FIELD..=tag::FIELD)?.class_name).is_some();
    let reflect =
        || pool::field(t, entry.1.version(), entry.2 as u16).and_then(|field| members::reflect_field(t, field));
    (loads || is_loaded).then(reflect).transpose()
}

fn method(t: &mut Mutator, entry: Entry, loads: bool) -> Throws<Option<Handle>> {
    let is_loaded = entry.1.loader.find(member(t, entry, METHODS)?.class_name).is_some();
    let reflect =
        || pool::method(t, entry.1.version(), entry.2 as u16).and_then(|method| members::reflect_method(t, method));
    (loads || is_loaded).then(reflect).transpose()
}
