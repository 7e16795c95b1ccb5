//! `Field`, `Method`, `Constructor` and their parts. The `slot` of each is the member's index in its class.

use cortado_classfile::AnnotationAttribute::{self, Parameters, Plain, Types};
use cortado_classfile::{MethodDetails, RecordComponent, tag};
use cortado_runtime::KnownField;

use crate::binding::Outcome;
use crate::prelude::*;
use crate::reflect::class::{annotations, shown, text_at};

known_fields! {
    "java/lang/reflect/Field" { FIELD_CLASS = "clazz", FIELD_SLOT = "slot" }
    "java/lang/reflect/Method" { METHOD_CLASS = "clazz", METHOD_SLOT = "slot", METHOD_PARAMETERS = "parameterTypes" }
    "java/lang/reflect/Constructor" {
        CONSTRUCTOR_CLASS = "clazz",
        CONSTRUCTOR_SLOT = "slot",
        CONSTRUCTOR_PARAMETERS = "parameterTypes",
    }
    "java/lang/reflect/RecordComponent" {
        COMPONENT_CLASS = "clazz",
        COMPONENT_NAME = "name",
        COMPONENT_TYPE = "type",
        COMPONENT_ACCESSOR = "accessor",
        COMPONENT_SIGNATURE = "signature",
        COMPONENT_ANNOTATIONS = "annotations",
        COMPONENT_TYPE_ANNOTATIONS = "typeAnnotations",
    }
}

pub const FIELD: &str = "java/lang/reflect/Field";
const METHOD: &str = "java/lang/reflect/Method";
const CONSTRUCTOR: &str = "java/lang/reflect/Constructor";

pub fn register(natives: &mut Natives) {
    natives
        .class("java/lang/Class")
        .native("getDeclaredFields0", |t, (class, public_only): (ClassRef, bool)| {
            let fields = class.fields().iter().filter(|field| !public_only || field.access.contains(Access::PUBLIC));
            class.link(t)?;
            let component = boot_class(t, FIELD)?;
            array_of(t, component, fields, reflect_field)
        })
        .native("getDeclaredMethods0", |t, asked| declared(t, asked, METHOD, |method| !method.name.starts_with('<')))
        .native("getDeclaredConstructors0", |t, asked| declared(t, asked, CONSTRUCTOR, Method::is_constructor))
        .native("getRecordComponents0", |t, class: ClassRef| {
            let record = shown(t, class).and_then(|version| Some((version, version.file().record.as_ref()?)));
            let Some((version, components)) = record else { return Ok(None) };
            let reflected = boot_class(t, "java/lang/reflect/RecordComponent")?;
            array_of(t, reflected, components, |t, component| reflect_component(t, reflected, version, component))
                .map(Some)
        });
    natives.class(FIELD).native("getTypeAnnotationBytes0", |t, reflected: Handle| {
        let (version, declaration) = latest_field(t, field_of(reflected.obj(t)));
        annotations(t, version, Types, declaration.type_annotations)
    });
    natives.class("java/lang/reflect/Executable").native("getParameters0", parameters).native(
        "getTypeAnnotationBytes0",
        |t, reflected: Handle| {
            let (version, _, details) = latest_method(t, method_of(reflected.obj(t)));
            annotations(t, version, Types, details.type_annotations)
        },
    );
}

/// The modifiers that reflection shows: the flags that the specification defines.
pub fn field_modifiers(field: &Field) -> i32 {
    i32::from(field.access.bits() & 0x50df)
}

pub fn method_modifiers(method: &Method) -> i32 {
    i32::from(method.access.bits() & 0x1dff)
}

fn owner_and_slot(reflected: Obj<'_>, class: &KnownField, slot: &KnownField) -> (ClassRef, usize) {
    let mirror = reflected.object(class.offset()).expect("a member has a class");
    (Class::of_mirror(mirror), reflected.get::<i32>(slot.offset()) as usize)
}

pub fn field_of(reflected: Obj<'_>) -> &'static Field {
    let (class, slot) = owner_and_slot(reflected, &FIELD_CLASS, &FIELD_SLOT);
    &class.fields()[slot]
}

fn is_constructor(executable: Obj<'_>) -> bool {
    &*executable.class().name == CONSTRUCTOR
}

/// What a `Method` or a `Constructor` stands for.
pub fn method_of(executable: Obj<'_>) -> &'static Method {
    let (class, slot) = match is_constructor(executable) {
        true => owner_and_slot(executable, &CONSTRUCTOR_CLASS, &CONSTRUCTOR_SLOT),
        false => owner_and_slot(executable, &METHOD_CLASS, &METHOD_SLOT),
    };
    &class.methods()[slot]
}

pub fn parameter_types(executable: Obj<'_>) -> impl ExactSizeIterator<Item = ClassRef> {
    let field = if is_constructor(executable) { &CONSTRUCTOR_PARAMETERS } else { &METHOD_PARAMETERS };
    classes_in(executable.object(field.offset()).expect("an executable has parameter types"))
}

/// The contents of a `Class[]` that holds no null.
pub fn classes_in(array: Obj<'_>) -> impl ExactSizeIterator<Item = ClassRef> {
    (0..array.length()).map(move |index| Class::of_mirror(array.element(index).expect("a type is never null")))
}

fn declared(
    t: &mut Mutator,
    (class, public_only): (ClassRef, bool),
    kind: &str,
    wanted: fn(&Method) -> bool,
) -> Throws<Handle> {
    let is_shown = |method: &&Method| wanted(method) && (!public_only || method.access.contains(Access::PUBLIC));
    class.link(t)?;
    let component = boot_class(t, kind)?;
    let mut shown: Vec<_> = class.methods().iter().filter(is_shown).collect();
    if kind == CONSTRUCTOR && has_reversed_constructors(class) {
        shown.reverse();
    }
    array_of(t, component, shown, reflect_method)
}

/// HotSpot's order of methods depends on where their names lie in memory. But for the usual class, whose constructors
/// come before its methods, it gives more than two constructors in reverse, and programs do take the first of them.
fn has_reversed_constructors(class: ClassRef) -> bool {
    let leading = class.methods().iter().take_while(|method| method.is_constructor()).count();
    leading > 2 && class.methods().len() > 3 && !class.methods()[leading..].iter().any(Method::is_constructor)
}

/// A field as the latest version of its class declares it. Injected fields are never shown.
fn latest_field(t: &Mutator, field: &Field) -> (&'static Version, &'static cortado_classfile::Field) {
    let version = field.class().latest_version(t);
    (version, &version.file().fields[usize::from(field.index)])
}

fn latest_method(
    t: &Mutator,
    method: &Method,
) -> (&'static Version, &'static cortado_classfile::Method, MethodDetails) {
    let version = method.class().latest_version(t);
    let declaration = &version.file().methods[usize::from(method.index)];
    (version, declaration, version.file().details(declaration))
}

pub fn reflect_field(t: &mut Mutator, field: &'static Field) -> Throws<Handle> {
    let (owner, (version, declaration)) = (field.class(), latest_field(t, field));
    let arguments = [
        owner.into(),
        strings::new_interned(t, field.name)?.into(),
        owner.loader.load_descriptor(t, field.descriptor)?.into(),
        field_modifiers(field).into(),
        field.is_trusted_final().into(),
        i32::from(field.index).into(),
        text_at(version, declaration.signature).into_value(t)?,
        annotations(t, version, Plain, declaration.annotations)?.into(),
    ];
    let class = boot_class(t, FIELD)?;
    t.construct(class, "(Ljava/lang/Class;Ljava/lang/String;Ljava/lang/Class;IZILjava/lang/String;[B)V", &arguments)
}

/// A `Method` or a `Constructor`.
pub fn reflect_method(t: &mut Mutator, method: &'static Method) -> Throws<Handle> {
    let (owner, (version, declaration, details)) = (method.class(), latest_method(t, method));
    let load = |t: &mut Mutator, descriptor| owner.loader.load_descriptor(t, descriptor);
    let parameters = array_of(t, Class::class(), descriptor::parameters(method.descriptor), load)?.into();
    let common = [
        array_of(t, Class::class(), &details.exceptions, |t, &index| pool::class(t, version, index))?.into(),
        method_modifiers(method).into(),
        i32::from(method.index).into(),
        text_at(version, declaration.signature).into_value(t)?,
        annotations(t, version, Plain, declaration.annotations)?.into(),
        annotations(t, version, Parameters, details.parameter_annotations)?.into(),
    ];
    if method.is_constructor() {
        let descriptor = "(Ljava/lang/Class;[Ljava/lang/Class;[Ljava/lang/Class;IILjava/lang/String;[B[B)V";
        let class = boot_class(t, CONSTRUCTOR)?;
        return t.construct(class, descriptor, &[&[owner.into(), parameters], &common[..]].concat());
    }
    let (name, result) = (strings::new_interned(t, method.name)?, load(t, descriptor::result(method.descriptor))?);
    let default = annotations(t, version, AnnotationAttribute::Default, details.annotation_default)?;
    let arguments = [&[owner.into(), name.into(), parameters, result.into()], &common[..], &[default.into()]].concat();
    let descriptor = "(Ljava/lang/Class;Ljava/lang/String;[Ljava/lang/Class;Ljava/lang/Class;[Ljava/lang/Class;\
                      IILjava/lang/String;[B[B[B)V";
    let class = boot_class(t, METHOD)?;
    t.construct(class, descriptor, &arguments)
}

fn reflect_component(
    t: &mut Mutator,
    class: ClassRef,
    version: &'static Version,
    component: &RecordComponent,
) -> Throws<Handle> {
    let (record, pool) = (version.class(), version.pool());
    let (name, descriptor) = (pool.text(component.name), pool.text(component.descriptor));
    let accessor = lookup::method(record, name, &format!("(){descriptor}"));
    let fields = [
        (&COMPONENT_CLASS, Some(record.mirror())),
        (&COMPONENT_NAME, Some(strings::new_interned(t, name)?)),
        (&COMPONENT_TYPE, Some(record.loader.load_descriptor(t, descriptor)?.mirror())),
        (&COMPONENT_ACCESSOR, accessor.map(|accessor| reflect_method(t, accessor)).transpose()?),
        (&COMPONENT_SIGNATURE, text_at(version, component.signature).into_value(t)?.object()),
        (&COMPONENT_ANNOTATIONS, annotations(t, version, Plain, component.annotations)?),
        (&COMPONENT_TYPE_ANNOTATIONS, annotations(t, version, Types, component.type_annotations)?),
    ];
    let reflected = new_instance(t, class)?;
    fields.into_iter().for_each(|(field, value)| reflected.set_object(t, field.offset(), value));
    Ok(reflected)
}

fn parameters(t: &mut Mutator, executable: Handle) -> Throws<Option<Handle>> {
    let (version, _, details) = latest_method(t, method_of(executable.obj(t)));
    let Some(parameters) = &details.parameters else { return Ok(None) };
    let class = boot_class(t, "java/lang/reflect/Parameter")?;
    let reflect = |t: &mut Mutator, (position, &(name, flags)): (i32, &(u16, u16))| {
        if name != 0 && version.pool().tag(name) != tag::TEXT {
            return throw!(t, "IllegalArgumentException", "Wrong type at constant pool index");
        }
        let arguments =
            [text_at(version, name).into_value(t)?, i32::from(flags).into(), executable.into(), position.into()];
        t.construct(class, "(Ljava/lang/String;ILjava/lang/reflect/Executable;I)V", &arguments)
    };
    array_of(t, class, (0..).zip(parameters), reflect).map(Some)
}
