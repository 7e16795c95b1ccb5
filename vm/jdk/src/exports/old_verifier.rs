//! Class files without stack maps go to the JDK's libverify, which reads them through the functions here.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::sync::LazyLock;

use cortado_classfile::{self as classfile, ClassFile, Code};

use crate::binding::CText;
use crate::exports::export;
use crate::jni::to_c_string;
use crate::prelude::*;
use crate::shared_object::SharedObject;

type Verify = unsafe extern "C" fn(*mut c_void, *mut (), *mut c_char, i32, i32) -> u8;

static VERIFY: LazyLock<Result<Verify, String>> = LazyLock::new(|| {
    let libverify = SharedObject::of_jdk(&library().jdk, "verify")?;
    // SAFETY: this is the function's type in the JDK's `check_code.c`.
    unsafe { libverify.function(c"VerifyClassForMajorVersion") }
});

thread_local! {
    /// The version that is being verified. libverify names only its class.
    static SUBJECT: Cell<Option<&'static ClassFile>> = const { Cell::new(None) };
}

fn subject() -> &'static ClassFile {
    SUBJECT.get().expect("libverify runs only within `verify`")
}

pub fn verify(t: &mut Mutator, version: &Version) -> Throws<()> {
    let class = version.class();
    let verify = match &*VERIFY {
        Ok(verify) => verify,
        Err(reason) => return throw!(t, "VerifyError", "Could not link verifier: {reason}"),
    };
    let mut message = vec![0u8; class.name.len() + 1024];
    let (major, outer) = (version.file().major.into(), SUBJECT.replace(Some(version.file())));
    let verdict = t.scoped(|t| {
        let (env, mirror) = (t.thread().jni_env(), Handle::into_raw(Some(t.handle(class.mirror_obj()))));
        // SAFETY: the thread counts as being in native code, and the buffer is as long as is claimed.
        t.blocking(|| unsafe { verify(env, mirror, message.as_mut_ptr().cast(), message.len() as i32 - 1, major) })
    });
    SUBJECT.set(outer);
    t.check_pending()?;
    let message = CStr::from_bytes_until_nul(&message).unwrap_or_default().to_string_lossy();
    match verdict {
        1 => Ok(()),
        2 => Err(exceptions::out_of_memory(t, &message)),
        3 => throw!(t, "ClassFormatError", "{message}"),
        _ => throw!(t, "VerifyError", "{message}"),
    }
}

/// A class, and the index of one of its methods or fields or of an entry of its pool.
type Indexed = (ClassRef, i32);

fn method((class, index): Indexed) -> &'static Method {
    &class.methods()[index as usize]
}

fn declaration((_, index): Indexed) -> &'static classfile::Method {
    &subject().methods[index as usize]
}

fn code(indexed: Indexed) -> Code {
    subject().code(declaration(indexed)).unwrap_or_default()
}

fn thrown(indexed: Indexed) -> Vec<u16> {
    subject().details(declaration(indexed)).exceptions
}

fn member((_, index): Indexed) -> classfile::MemberRef<'static> {
    subject().pool.member(index as u16)
}

fn write<T>(items: impl IntoIterator<Item = T>, buffer: *mut T) -> Throws<()> {
    // SAFETY: libverify has asked how many items there are, and made room.
    items.into_iter().enumerate().for_each(|(index, item)| unsafe { buffer.add(index).write(item) });
    Ok(())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_ReleaseUTF(text: *mut c_void) {
    // SAFETY: the text came from `to_c_string`.
    unsafe { libc::free(text) }
}

export!(JVM_FindClassFromClass, |t, (CText(name), _, from): (_, bool, ClassRef)| from.loader.load(t, &name));
export!(JVM_IsInterface, |_, class: ClassRef| Ok(class.is_interface()));
export!(JVM_IsSameClassPackage, |_, (a, b): (ClassRef, ClassRef)| Ok(a.shares_package_with(b)));
export!(JVM_GetClassNameUTF, |t, class: ClassRef| to_c_string(t, &class.name));
export!(JVM_GetClassFieldsCount, |_, class: ClassRef| Ok(class.fields().len() as i32));
export!(JVM_GetClassMethodsCount, |_, class: ClassRef| Ok(class.methods().len() as i32));
export!(JVM_GetFieldIxModifiers, |_, (class, index): Indexed| Ok(i32::from(
    class.fields()[index as usize].access.bits()
)));

export!(JVM_GetClassCPEntriesCount, |_, ()| Ok(subject().pool.len() as i32));
export!(JVM_GetClassCPTypes, |_, (_, tags): (ClassRef, *mut u8)| {
    write((0..subject().pool.len()).map(|index| subject().pool.tag(index as u16)), tags)
});
export!(JVM_GetCPClassNameUTF, |t, (_, index): Indexed| to_c_string(t, subject().pool.class_name(index as u16)));
export!(JVM_GetCPFieldClassNameUTF, |t, entry| to_c_string(t, member(entry).class_name));
export!(JVM_GetCPFieldSignatureUTF, |t, entry| to_c_string(t, member(entry).descriptor));
export!(JVM_GetCPMethodClassNameUTF, |t, entry| to_c_string(t, member(entry).class_name));
export!(JVM_GetCPMethodNameUTF, |t, entry| to_c_string(t, member(entry).name));
export!(JVM_GetCPMethodSignatureUTF, |t, entry| to_c_string(t, member(entry).descriptor));
export!(JVM_GetCPFieldModifiers, |_, (class, index, owner): (ClassRef, i32, ClassRef)| {
    let named = member((class, index));
    Ok(owner.declared_field(named.name, named.descriptor).map_or(-1, |field| i32::from(field.access.bits())))
});
export!(JVM_GetCPMethodModifiers, |_, (class, index, owner): (ClassRef, i32, ClassRef)| {
    let named = member((class, index));
    Ok(owner.declared_method(named.name, named.descriptor).map_or(-1, |method| i32::from(method.access.bits())))
});

export!(JVM_IsConstructorIx, |_, indexed| Ok(method(indexed).is_constructor()));
export!(JVM_IsVMGeneratedMethodIx, |_, ()| Ok(false));
export!(JVM_GetMethodIxNameUTF, |t, indexed| to_c_string(t, method(indexed).name));
export!(JVM_GetMethodIxSignatureUTF, |t, indexed| to_c_string(t, method(indexed).descriptor));
export!(JVM_GetMethodIxModifiers, |_, indexed| Ok(i32::from(declaration(indexed).access.bits())));
export!(JVM_GetMethodIxArgsSize, |_, indexed| Ok(i32::from(method(indexed).signature().slots)));
export!(JVM_GetMethodIxLocalsCount, |_, indexed| Ok(i32::from(code(indexed).max_locals)));
export!(JVM_GetMethodIxMaxStack, |_, indexed| Ok(i32::from(code(indexed).max_stack)));
export!(JVM_GetMethodIxByteCodeLength, |_, indexed| Ok(code(indexed).bytes.len() as i32));
export!(JVM_GetMethodIxByteCode, |_, (class, index, buffer)| write(code((class, index)).bytes.iter().copied(), buffer));
export!(JVM_GetMethodIxExceptionsCount, |_, indexed| Ok(thrown(indexed).len() as i32));
export!(JVM_GetMethodIxExceptionIndexes, |_, (class, index, buffer)| {
    write(thrown((class, index)).into_iter(), buffer)
});
export!(JVM_GetMethodIxExceptionTableLength, |_, indexed| Ok(code(indexed).handlers.len() as i32));
export!(JVM_GetMethodIxExceptionTableEntry, |_, (class, index, row, entry): (_, _, i32, _)| {
    let handler = code((class, index)).handlers[row as usize];
    write([handler.start, handler.end, handler.target, handler.catch_type].map(i32::from), entry)
});
