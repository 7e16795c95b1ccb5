//! Links an instruction of a kernel before it has run, as JVMS 5.4 allows, if that runs none of the program's code.

use cortado_classfile::{Constant, op};

use crate::classes::pool;
use crate::execution::JavaFrame;
use crate::{ClassRef, Mutator, Throws, Version};

/// An error is left for the instruction itself to meet. Says whether anything may have changed.
pub(super) fn link_ahead(t: &mut Mutator, at: JavaFrame) -> bool {
    let loader = at.method.class().loader;
    // A loader of the program's own could tell.
    loader.object(t).is_none_or(|loader| loader.class().loader.is_boot() || is_source_launcher(loader.class()))
        && t.scoped(|t| link(t, at).unwrap_or_else(|_| t.take_pending().is_none()))
}

fn is_source_launcher(class: ClassRef) -> bool {
    class.name.starts_with("com/sun/tools/javac/launcher/")
}

fn link(t: &mut Mutator, JavaFrame { method, bci }: JavaFrame) -> Throws<bool> {
    let (owner, opcode) = (method.version(), method.bytecode().bytes[bci as usize]);
    let index = || method.pool_index_at(bci);
    let to_initialise = match opcode {
        op::GETSTATIC | op::PUTSTATIC => pool::field(t, owner, index())?.class(),
        op::INVOKESTATIC => pool::method(t, owner, index())?.class(),
        op::NEW => pool::class(t, owner, index())?,
        op::GETFIELD | op::PUTFIELD => return pool::field(t, owner, index()).map(|_| true),
        op::INVOKEVIRTUAL | op::INVOKESPECIAL | op::INVOKEINTERFACE => {
            return pool::call(t, owner, index()).map(|_| true);
        }
        op::ANEWARRAY | op::CHECKCAST | op::INSTANCEOF => return pool::class(t, owner, index()).map(|_| true),
        op::INVOKEDYNAMIC if makes_lambda(owner, index()) => {
            return pool::call_site(t, owner, method.call_site(bci), index()).map(|_| true);
        }
        _ => return Ok(false),
    };
    let is_harmless = |class: ClassRef| {
        let is_basic = class.loader.is_boot() && matches!(class.package(), "java/lang" | "java/util");
        class.is_initialised() || is_basic || class.declared_method("<clinit>", "()V").is_none()
    };
    if to_initialise.ancestry().chain(to_initialise.all_interfaces.iter().copied()).all(is_harmless) {
        to_initialise.initialise(t)?;
    }
    Ok(true)
}

fn makes_lambda(owner: &Version, index: u16) -> bool {
    let pool = owner.pool();
    let handle = owner.file().bootstrap_methods[usize::from(pool.dynamic(index).bootstrap)].handle;
    matches!(pool.get(handle), Constant::MethodHandle { member, .. }
        if pool.member(member).class_name == "java/lang/invoke/LambdaMetafactory")
}
