//! Showing a method to a compiler in place of running a program.

use cortado_api::{MethodRef, VmView};
use cortado_classfile::{instructions, op};

use crate::boot;
use crate::prelude::*;

/// Gives the text to print for a method, or why there is none.
pub type Inspector = fn(&dyn VmView, MethodRef) -> Result<String, String>;

/// Prints what the inspector makes of a static method on the class path. `name` may end in a descriptor.
pub(crate) fn run(t: &mut Mutator, class: &str, name: &str, inspector: Inspector) -> Result<(), String> {
    let class = load(t, class).map_err(|_| first_line_of_failure(t))?;
    let is_named =
        |method: &&Method| name.strip_prefix(method.name).is_some_and(|rest| ["", method.descriptor].contains(&rest));
    let methods: Vec<_> = class.methods().iter().filter(is_named).filter(|method| method.is_static()).collect();
    let method = match methods[..] {
        [] => return Err(format!("{class} has no static method {name}")),
        [method] => method,
        _ => {
            let names: Vec<_> = methods.iter().map(|method| format!("{name}{}", method.descriptor)).collect();
            return Err(format!("{class}.{name} is overloaded: name one of {}", names.join(", ")));
        }
    };
    resolve_reachable(t, method).map_err(|_| first_line_of_failure(t))?;
    let text = vm().with_view(t, method, |view| inspector(view, method.as_ref()))?;
    Stream::Output.write(&text);
    Ok(())
}

fn first_line_of_failure(t: &Mutator) -> String {
    boot::describe_failure(t).lines().next().unwrap_or_default().into()
}

fn load(t: &mut Mutator, class: &str) -> Throws<ClassRef> {
    Loader::of(Some(system_loader(t)?.obj(t))).load(t, &class.replace('.', "/"))
}

/// Resolves and initialises what running the method would, since a compiler does neither.
fn resolve_reachable(t: &mut Mutator, root: &'static Method) -> Throws<()> {
    let (mut seen, mut work) = (hashbrown::HashSet::new(), vec![root]);
    while let Some(method) = work.pop() {
        let Some(code) = method.code().filter(|_| seen.insert(method.as_ref())) else { continue };
        let owner = method.class();
        owner.initialise(t)?;
        for (bci, _) in instructions(&code.bytes) {
            let &[opcode, high, low, ..] = &code.bytes[bci as usize..] else { continue };
            let index = u16::from_be_bytes([high, low]);
            match opcode {
                op::GETSTATIC..=op::PUTFIELD => pool::field(t, owner.version(), index)?.class().initialise(t)?,
                op::NEW | op::ANEWARRAY | op::CHECKCAST | op::INSTANCEOF => _ = pool::class(t, owner.version(), index)?,
                op::INVOKEVIRTUAL..=op::INVOKEINTERFACE => {
                    let callee = pool::method(t, owner.version(), index)?;
                    // Beyond its own package, the JDK's code soon leads to all of it.
                    if !owner.loader.is_jdk || callee.is_static() && callee.class().shares_package_with(owner) {
                        work.push(callee);
                    }
                }
                _ => {}
            }
        }
    }
    Ok(())
}
