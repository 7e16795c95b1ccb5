//! Names (JVMS 4.2) and descriptors (JVMS 4.3).
//!
//! The functions that take descriptors apart expect valid ones, but never panic on others.

use crate::Kind;

/// The most dimensions that an array type can have.
pub const MAX_DIMENSIONS: usize = 255;

/// The package of an internal name, which may be empty.
#[inline]
pub fn package_of(class_name: &str) -> &str {
    class_name.rsplit_once('/').map_or("", |(package, _)| package)
}

/// The field descriptors of a method's parameters, in order.
#[inline]
pub fn parameters(method: &str) -> impl Iterator<Item = &str> + Clone {
    let mut rest = method.get(1..).unwrap_or("");
    std::iter::from_fn(move || {
        let (first, tail) = rest.split_at_checked(field_length(rest.as_bytes())?)?;
        rest = tail;
        Some(first)
    })
}

/// The field descriptor of a method's result, or `V`.
#[inline]
pub fn result(method: &str) -> &str {
    // A class name may contain a parenthesis, so the parameters have to be walked.
    let length: usize = parameters(method).map(str::len).sum();
    method.get(length + 2..).unwrap_or("")
}

/// The slots that a method's parameters take, without the receiver.
#[inline]
pub fn parameter_slots(method: &str) -> usize {
    parameters(method).map(|parameter| Kind::of(parameter).slots()).sum()
}

/// [`parameter_slots`] and the kind of the result, in one pass.
#[inline]
pub fn shape(method: &str) -> (usize, Kind) {
    let (mut slots, mut length) = (0, 2);
    for parameter in parameters(method) {
        slots += Kind::of(parameter).slots();
        length += parameter.len();
    }
    (slots, Kind::of(method.get(length..).unwrap_or("")))
}

/// The name that the constant pool gives a reference type: `Lp/C;` is `p/C`, and an array keeps its descriptor.
#[inline]
pub fn class_name(field: &str) -> &str {
    field.strip_prefix('L').and_then(|name| name.strip_suffix(';')).unwrap_or(field)
}

/// The number of leading `[`.
pub fn dimensions(field: &str) -> usize {
    field.bytes().take_while(|&byte| byte == b'[').count()
}

/// A type as Java source writes it: `[Ljava/lang/String;` is `java.lang.String[]`.
pub fn java_name(field: &str) -> String {
    let dimensions = dimensions(field);
    let element = &field[dimensions..];
    let name = match Kind::of(element) {
        Kind::Reference => class_name(element).replace('/', "."),
        primitive => primitive.name().to_owned(),
    };
    name + &"[]".repeat(dimensions)
}

/// Whether `name` can name a field or a local variable.
pub fn is_field_name(name: &str) -> bool {
    !name.is_empty() && !name.bytes().any(|byte| matches!(byte, b'.' | b';' | b'[' | b'/'))
}

/// Whether `name` can name a method; `<init>` and `<clinit>` can.
pub fn is_method_name(name: &str) -> bool {
    matches!(name, "<init>" | "<clinit>") || is_field_name(name) && !name.bytes().any(|b| matches!(b, b'<' | b'>'))
}

/// Whether `name` is a class name in internal form, or an array descriptor.
pub fn is_class_name(name: &str) -> bool {
    if name.starts_with('[') { is_field_descriptor(name) } else { is_binary_name(name) }
}

/// Whether `field` is exactly one field descriptor.
pub fn is_field_descriptor(field: &str) -> bool {
    let dimensions = dimensions(field);
    let element = &field[dimensions..];
    dimensions <= MAX_DIMENSIONS
        && match Kind::of(element) {
            Kind::Void => false,
            Kind::Reference => element.ends_with(';') && is_binary_name(class_name(element)),
            _ => element.len() == 1,
        }
}

/// Whether `method` is a method descriptor. The limit on parameter slots is left to the caller.
pub fn is_method_descriptor(method: &str) -> bool {
    let mut length = 1;
    method.starts_with('(')
        && parameters(method).inspect(|parameter| length += parameter.len()).all(is_field_descriptor)
        && method[length..].strip_prefix(')').is_some_and(|result| result == "V" || is_field_descriptor(result))
}

fn is_binary_name(name: &str) -> bool {
    let mut previous = b'/';
    for byte in name.bytes() {
        if matches!(byte, b'.' | b';' | b'[') || byte == b'/' && previous == b'/' {
            return false;
        }
        previous = byte;
    }
    previous != b'/'
}

#[inline]
fn field_length(bytes: &[u8]) -> Option<usize> {
    let dimensions = bytes.iter().position(|&byte| byte != b'[')?;
    match bytes[dimensions] {
        b')' => None,
        b'L' => Some(bytes.iter().position(|&byte| byte == b';')? + 1),
        _ => Some(dimensions + 1),
    }
}
