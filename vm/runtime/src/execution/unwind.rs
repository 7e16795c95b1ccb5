//! Finding where an exception is caught (JVMS 2.10).

use cortado_api::{OnException, TrapReason};

use crate::classes::pool::{self, Resolved};
use crate::execution::deoptimise::{self, Reason};
use crate::execution::entry::Action;
use crate::execution::frame::Position;
use crate::execution::{FrameKind, Transfer, entry};
use crate::{Method, Mutator, Obj, Thrown, continuations};

/// Throws the pending exception in the thread's innermost frame, and says where to go on.
pub(crate) fn unwind(t: &mut Mutator) -> Transfer {
    if t.pending().is_none() {
        return continuations::leave(t);
    }
    loop {
        let anchor = t.local().anchor;
        let jump = |target, result| Transfer {
            stack_pointer: anchor.stack_pointer(),
            base: anchor.base,
            target,
            result,
            ..Transfer::default()
        };
        let Some(frame) = anchor.frame() else { return jump(entry::return_to_rust(), 0) };
        match frame.kind {
            FrameKind::Shared(shared, position, code) => {
                if let Some(handler) = find_handler(t, frame.method, position.bci) {
                    shared.set(frame.method.bytecode().max_locals.into(), catch(t));
                    return match code.and_then(|code| code.entry_at(handler.into())) {
                        Some(target) => shared.transfer_to(frame.method, target),
                        None => shared.interpret_from(frame.method, Position::at(handler, 1)),
                    };
                }
                shared.unlock(t, frame.method);
            }
            FrameKind::Optimised { code, site, is_deoptimised } => match site.on_exception {
                OnException::Unwind => {}
                OnException::Pad(offset) if !is_deoptimised => {
                    t.state().stub_arguments[0] = catch(t);
                    return jump(code.start + offset as usize, t.state().stub_arguments[0]);
                }
                _ => return deoptimise::rebuild(t, frame, Reason::Exception),
            },
            FrameKind::Native => {}
            FrameKind::Mount => return anchor.return_with(0),
        }
        t.local().anchor = frame.caller();
    }
}

/// Like [`unwind`], for machine code that takes an [`Action`].
#[inline(never)]
pub(crate) fn throw_action(t: &mut Mutator, _pending: Thrown) -> Action {
    let transfer = unwind(t);
    t.set_transfer(transfer);
    Action::TRANSFER
}

fn catch(t: &Mutator) -> u64 {
    let exception = Obj::to_bits(t.pending());
    t.local().pending.set(None);
    exception
}

fn find_handler(t: &mut Mutator, method: &'static Method, bci: u16) -> Option<u16> {
    let mut covering =
        method.bytecode().handlers.iter().filter(|handler| (handler.start..handler.end).contains(&bci)).peekable();
    if covering.peek().is_some() || method.is_synchronized() {
        method.record_trap(bci.into(), TrapReason::Exception);
    }
    covering
        .find(|handler| handler.catch_type == 0 || catches(t, method, handler.catch_type))
        .map(|handler| handler.target)
}

/// Whether the pending exception is an instance of the class at `index`. An error in resolving that takes its place.
fn catches(t: &mut Mutator, method: &Method, index: u16) -> bool {
    let (owner, thrown) = (method.version(), t.pending().expect("an exception is being thrown").class());
    if let Some(Resolved::Class(class)) = owner.resolved(index).get() {
        return thrown.is_subtype_of(class);
    }
    // The stack may just have overflowed, so nothing is loaded unless the name fits.
    let name = owner.pool().class_name(index);
    thrown.ancestry().any(|class| &*class.name == name || class.is_named(name))
        && t.scoped(|t| {
            let exception = t.take_pending().expect("checked above");
            let class = t.with_emergency_stack(|t| pool::class(t, owner, index));
            class.inspect(|_| _ = t.throw(exception.obj(t))).is_ok_and(|class| thrown.is_subtype_of(class))
        })
}
