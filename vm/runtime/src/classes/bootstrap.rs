//! The first classes, which exist before there can be a mirror.

use cortado_classfile::Kind;

use crate::classes::assemble::{Parts, create, prepare_mirror};
use crate::classes::mirror;
use crate::{Class, Mutator, Throws, vm};

/// Loads the classes that the runtime cannot work without, and makes the primitive types.
pub fn bootstrap(t: &mut Mutator) -> Throws<()> {
    let (boot, classes) = (&vm().boot_loader, &vm().classes);
    _ = classes.object.set(boot.load(t, "java/lang/Object")?);
    _ = classes.class.set(boot.load(t, "java/lang/Class")?);
    for class in classes.all() {
        // SAFETY: no other thread exists yet, and nothing has kept a reference to a field of these classes.
        let exclusive = unsafe { &mut *(class.dispatch.class as *mut Class) };
        let mirror = prepare_mirror(t, exclusive)?;
        mirror::attach(t, exclusive, mirror, None);
    }
    use Kind::*;
    for kind in [Boolean, Byte, Char, Short, Int, Long, Float, Double, Void] {
        let class = create(t, Parts { kind, ..Parts::without_file(kind.name().into(), Class::object()) }, None)?;
        _ = classes.primitives[kind as usize].set(class);
        if kind != Void {
            class.array_class(t)?;
        }
    }
    _ = classes.string.set(boot.load(t, "java/lang/String")?);
    // Their fields are looked up by name, at moments when nothing can be loaded.
    for name in ["java/lang/Throwable", "java/lang/ClassLoader", "java/lang/ref/SoftReference"] {
        boot.load(t, name)?;
    }
    Class::object().initialise(t)
}
