//! Finding a native method among the symbols of native libraries.

use std::ffi::{CString, c_void};
use std::fmt::Write;

use cortado_classfile::text;

use crate::prelude::*;

fn mangle(name: &str) -> String {
    text::to_utf16(name).into_iter().fold(String::new(), |mut symbol, unit| {
        match u8::try_from(unit) {
            Ok(b'/') => symbol.push('_'),
            Ok(b'_') => symbol.push_str("_1"),
            Ok(b';') => symbol.push_str("_2"),
            Ok(b'[') => symbol.push_str("_3"),
            Ok(byte) if byte.is_ascii_alphanumeric() => symbol.push(byte.into()),
            _ => _ = write!(symbol, "_0{unit:04x}"),
        }
        symbol
    })
}

/// The short and the long symbol, as the JNI specification spells them.
fn symbols(class: &str, name: &str, method_descriptor: &str) -> [String; 2] {
    let short = format!("Java_{}_{}", mangle(class), mangle(name));
    let long = format!("{short}__{}", mangle(&descriptor::parameters(method_descriptor).collect::<String>()));
    [short, long]
}

pub fn find_jni_function(t: &mut Mutator, method: &'static Method) -> Throws<*const c_void> {
    let class = method.class();
    let names = std::iter::once(method.name).chain(crate::agents::unprefixed(method.name));
    let symbols: Vec<_> = names.flat_map(|name| symbols(&class.name, name, method.descriptor)).collect();
    let in_libjava = |symbol: &String| library().libjava.symbol(&CString::new(symbol.as_str()).ok()?);
    if let Some(address) = symbols.iter().filter(|_| class.loader.is_boot()).find_map(in_libjava) {
        return Ok(address.as_ptr());
    }
    let mut candidates = boot_class(t, "java/lang/ClassLoader")?.methods().iter();
    let find = candidates.find(|method| method.name == "findNative" && method.is_static()).expect("every JDK has it");
    for symbol in &symbols {
        let (loader, symbol) = (class.loader.handle(t).into(), strings::new(t, symbol)?.into());
        let arguments = match find.signature().arguments.len() {
            2 => vec![loader, symbol],
            _ => vec![loader, class.into(), symbol, strings::new(t, method.name)?.into()],
        };
        if let address @ 1.. = t.call(find, &arguments)?.long() {
            return Ok(address as *const c_void);
        }
    }
    throw!(t, "UnsatisfiedLinkError", "'{method}'")
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_what_c_cannot_spell() {
        let [short, long] = super::symbols("p/A$B", "do_é", "([ILp/C;)V");
        assert_eq!(short, "Java_p_A_00024B_do_1_000e9");
        assert_eq!(long, "Java_p_A_00024B_do_1_000e9___3ILp_C_2");
    }
}
