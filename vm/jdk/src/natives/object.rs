//! `Object`, the values that `java.lang` builds on it, and references.

use std::time::Duration;

use cortado_heap::layout::REFERENT;
use cortado_runtime::gc;
use cortado_runtime::objects::{clone_object, copy_contents, try_new_array, try_new_instance};
use cortado_runtime::threads::monitor;

use crate::prelude::*;

pub fn register(natives: &mut Natives) {
    natives
        .class("java/lang/Object")
        .leaf("getClass", leaf!(|_, this: Obj| this.class()))
        .leaf("hashCode", leaf!(|t, this: Obj| this.identity_hash(t)))
        .leaf("clone", leaf!(|t, this: Obj| try_clone(t, this)?))
        .native("clone", clone)
        .leaf("notify", leaf!(|t, this: Obj| monitor::try_notify(t, this, false).then_some(())?))
        .native("notify", |t, this| monitor::notify(t, this, false))
        .leaf("notifyAll", leaf!(|t, this: Obj| monitor::try_notify(t, this, true).then_some(())?))
        .native("notifyAll", |t, this| monitor::notify(t, this, true))
        .native("wait", wait)
        .native("wait0", wait);
    natives.class("java/lang/String").leaf("intern", leaf!(|t, this: Obj| strings::intern(t, this)));
    natives.class("java/lang/StringUTF16").inert(&["isBigEndian"]);
    natives
        .class("java/lang/Float")
        .leaf("floatToRawIntBits", leaf!(|_, bits: i32| bits))
        .leaf("intBitsToFloat", leaf!(|_, value: f32| value));
    natives
        .class("java/lang/Double")
        .leaf("doubleToRawLongBits", leaf!(|_, bits: i64| bits))
        .leaf("longBitsToDouble", leaf!(|_, value: f64| value));
    for class in ["java/lang/ref/Reference", "java/lang/ref/PhantomReference"] {
        natives
            .class(class)
            .leaf("refersTo0", leaf!(|_, this: Obj, other: Option<Obj>| this.object(REFERENT) == other))
            .leaf("clear0", leaf!(|_, this: Obj| this.set_object(REFERENT, None)));
    }
    natives
        .class("java/lang/ref/Reference")
        .native("getAndClearReferencePendingList", |t, ()| Ok(gc::take_pending_references(t)))
        .native("hasReferencePendingList", |_, ()| Ok(gc::has_pending_references()))
        .native("waitForReferencePendingList", |t, ()| {
            gc::wait_for_pending_references(t);
            Ok(())
        });
    natives.class("java/lang/ref/Finalizer").leaf("isFinalizationEnabled", leaf!(|_| true)).inert(&["reportComplete"]);
}

fn is_cloneable(class: ClassRef) -> bool {
    // Every array implements `Cloneable` first.
    class.is_subtype_of(Class::primitive_array(Kind::Byte).interfaces[0]) && !class.is_reference_class()
}

fn try_clone<'t>(t: &'t Mutator, object: Obj<'_>) -> Option<Obj<'t>> {
    let class = object.class();
    let copy = match class.is_array() {
        true => try_new_array(t, class, object.length() as i32)?,
        false => try_new_instance(t, is_cloneable(class).then_some(class)?)?,
    };
    copy_contents(object, copy);
    Some(copy)
}

fn clone(t: &mut Mutator, object: Handle) -> Throws<Handle> {
    let class = object.class(t);
    if is_cloneable(class) { clone_object(t, object) } else { throw!(t, "CloneNotSupportedException", "{class}") }
}

fn wait(t: &mut Mutator, (object, milliseconds): (Handle, i64)) -> Throws<()> {
    match u64::try_from(milliseconds) {
        Ok(milliseconds) => monitor::wait(t, object, (milliseconds > 0).then(|| Duration::from_millis(milliseconds))),
        Err(_) => throw!(t, "IllegalArgumentException", "timeout value is negative"),
    }
}
