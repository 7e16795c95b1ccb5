//! The instructions that use the constant pool or the heap. Each leaves its operands in the frame, where the collector
//! finds them, until nothing more can collect.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::fence;

use cortado_api::TrapReason;
use cortado_api::abi::ImplicitException::{self, *};
use cortado_classfile::{Access, Constant, Kind, op};

use super::cursor::Cursor;
use crate::classes::lookup;
use crate::classes::pool::{self, Call, Resolved};
use crate::exceptions::LinkError;
use crate::execution::entry::Action;
use crate::execution::frame::Position;
use crate::threads::monitor;
use crate::{Class, ClassRef, Field, Handle, Mutator, Obj, Thrown, Throws, exceptions, objects, throw};

/// Runs `body` with the frame fit to be walked. Out of line, so that the cursor can stay in registers elsewhere.
#[inline(always)]
fn slowly<R>(t: &mut Mutator, c: Cursor, body: impl FnOnce(&mut Mutator) -> R) -> R {
    #[cold]
    #[inline(never)]
    fn outlined<R>(t: &mut Mutator, body: impl FnOnce(&mut Mutator) -> R) -> R {
        t.scoped(body)
    }
    c.save();
    outlined(t, body)
}

#[inline(always)]
fn allocate(t: &mut Mutator, c: Cursor, make: impl FnOnce(&mut Mutator) -> Throws<Handle>) -> Throws<u64> {
    slowly(t, c, |t| make(t).map(|object| object.obj(t).address() as u64))
}

#[inline(always)]
pub(super) fn raise(t: &mut Mutator, c: Cursor, kind: ImplicitException, a: i32, b: i32) -> Thrown {
    let frame = c.frame;
    slowly(t, c, move |t| {
        let reason = match kind {
            NullPointer => TrapReason::NullCheck,
            ArrayIndex => TrapReason::RangeCheck,
            DivisionByZero => TrapReason::DivisionByZero,
            ClassCast | ArrayStore => TrapReason::ClassCheck,
        };
        frame.method().record_trap(frame.position().bci.into(), reason);
        exceptions::throw_implicit(t, kind, a, b)
    })
}

#[inline(always)]
pub(super) fn constant(t: &mut Mutator, c: Cursor, index: u16) -> Throws<u64> {
    let owner = c.method().version();
    match owner.resolved(index).get() {
        Some(Resolved::Object(offset)) => return Ok(Obj::to_bits(owner.keeper().object(offset))),
        Some(Resolved::Bits(bits)) => return Ok(bits),
        Some(Resolved::Class(class)) => return Ok(class.mirror_obj().address() as u64),
        _ => {}
    }
    slowly(t, c, move |t| {
        let bits = pool::constant(t, owner, index)?.to_bits(t);
        if matches!(
            owner.pool().get(index),
            Constant::Integer(_) | Constant::Float(_) | Constant::Long(_) | Constant::Double(_)
        ) {
            owner.resolved(index).publish(|| Resolved::Bits(bits));
        }
        Ok(bits)
    })
}

#[inline(always)]
fn class(t: &mut Mutator, c: Cursor) -> Throws<ClassRef> {
    let (owner, index) = (c.method().version(), c.u16(1));
    match owner.resolved(index).get() {
        Some(Resolved::Class(class)) => Ok(class),
        _ => slowly(t, c, move |t| pool::class(t, owner, index)),
    }
}

#[inline(always)]
fn initialise(t: &mut Mutator, c: Cursor, class: ClassRef) -> Throws<()> {
    if class.is_initialised() { Ok(()) } else { slowly(t, c, move |t| class.initialise(t)) }
}

#[inline(always)]
fn field(t: &mut Mutator, c: Cursor, opcode: u8) -> Throws<&'static Field> {
    let (method, index) = (c.method(), c.u16(1));
    match method.version().resolved(index).get() {
        Some(Resolved::Field(field)) if pool::may_use_field(method, opcode, field) => Ok(field),
        _ => slowly(t, c, move |t| {
            let field = pool::field(t, method.version(), index)?;
            pool::check_field_use(method, opcode, field).map(|()| field).map_err(|error| error.throw(t))
        }),
    }
}

#[inline(always)]
fn read(object: Obj<'_>, field: &Field, c: &mut Cursor) {
    // Tests for the common kinds are quicker than a second indirect jump.
    if field.kind == Kind::Reference {
        c.push(object.load(field.offset, Kind::Reference));
    } else if field.width == 4 {
        c.push(object.get::<i32>(field.offset));
    } else if field.width == 8 {
        c.push(object.get::<i64>(field.offset));
    } else {
        c.push(object.load(field.offset, field.kind));
    }
}

#[inline(always)]
fn write(object: Obj<'_>, field: &Field, c: &mut Cursor) {
    // SAFETY: a reference comes straight from the frame.
    unsafe {
        if field.kind == Kind::Reference {
            object.store(field.offset, Kind::Reference, c.pop());
        } else if field.width == 4 {
            object.set::<i32>(field.offset, c.pop());
        } else if field.width == 8 {
            object.set::<i64>(field.offset, c.pop());
        } else {
            object.store(field.offset, field.kind, c.pop());
        }
    }
    if field.access.contains(Access::VOLATILE) {
        fence(SeqCst);
    }
}

#[inline(always)]
pub(super) fn get_field(t: &mut Mutator, c: &mut Cursor) -> Throws<()> {
    let field = field(t, *c, op::GETFIELD)?;
    let Some(object) = c.peek_object(t, 1) else { return Err(raise(t, *c, NullPointer, 0, 0)) };
    c.drop_slots(1);
    read(object, field, c);
    Ok(())
}

#[inline(always)]
pub(super) fn put_field(t: &mut Mutator, c: &mut Cursor) -> Throws<()> {
    let field = field(t, *c, op::PUTFIELD)?;
    let Some(object) = c.peek_object(t, 2 + usize::from(field.width == 8)) else {
        return Err(raise(t, *c, NullPointer, 0, 0));
    };
    write(object, field, c);
    c.drop_slots(1);
    Ok(())
}

#[inline(always)]
pub(super) fn get_static(t: &mut Mutator, c: &mut Cursor) -> Throws<()> {
    let field = field(t, *c, op::GETSTATIC)?;
    initialise(t, *c, field.class())?;
    read(field.class().mirror_obj(), field, c);
    Ok(())
}

#[inline(always)]
pub(super) fn put_static(t: &mut Mutator, c: &mut Cursor) -> Throws<()> {
    let field = field(t, *c, op::PUTSTATIC)?;
    initialise(t, *c, field.class())?;
    write(field.class().mirror_obj(), field, c);
    Ok(())
}

#[inline(always)]
fn call<const OPCODE: u8>(t: &mut Mutator, c: Cursor) -> Throws<&'static Call> {
    let (method, index) = (c.method(), c.u16(1));
    let site = if OPCODE == op::INVOKEDYNAMIC { Some(method.call_site(c.position().bci.into())) } else { None };
    match site.map_or_else(|| method.version().resolved(index), |site| &site.entry).get() {
        Some(Resolved::Call(call)) if call.suits(OPCODE) => Ok(call),
        _ => slowly(t, c, move |t| {
            let call = match site {
                Some(site) => pool::call_site(t, method.version(), site, index),
                None => pool::call(t, method.version(), index),
            }?;
            if call.suits(OPCODE) { Ok(call) } else { Err(call.unsuitable().throw(t)) }
        }),
    }
}

/// Whether the instruction calls the constructor of `Object`, as every other constructor ends up doing.
#[inline(always)]
pub(super) fn calls_empty_constructor(c: Cursor) -> bool {
    let Some(Resolved::Call(call)) = c.method().version().resolved(c.u16(1)).get() else { return false };
    call.method.class().superclass.is_none() && call.method.is_constructor() && !call.method.is_replaced()
}

#[inline(always)]
fn refuse_receiver(t: &mut Mutator, c: Cursor, error: impl FnOnce() -> LinkError) -> Thrown {
    let (method, bci) = (c.method(), c.position().bci);
    slowly(t, c, move |t| {
        method.record_trap(bci.into(), TrapReason::ClassCheck);
        error().throw(t)
    })
}

#[inline(always)]
pub(super) fn invoke<const OPCODE: u8>(t: &mut Mutator, mut c: Cursor) -> Throws<Action> {
    let call = call::<OPCODE>(t, c)?;
    let slots = usize::from(call.signature.slots);
    let mut callee = call.direct_target(OPCODE).as_ref().0 as usize;
    if OPCODE == op::INVOKESTATIC {
        initialise(t, c, call.method.class())?;
    } else if OPCODE != op::INVOKEDYNAMIC {
        let Some(receiver) = c.peek_object(t, slots) else { return Err(raise(t, c, NullPointer, 0, 0)) };
        let class = receiver.class();
        if OPCODE == op::INVOKESPECIAL {
            if let Some(interface) = call.special_check.filter(|interface| !class.is_subtype_of(interface)) {
                return Err(refuse_receiver(t, c, move || lookup::foreign_receiver(class, interface)));
            }
        } else {
            let mut lacking = match call.receiver_check {
                Some(interface) if !class.is_subtype_of(interface) => Some(interface),
                _ => None,
            };
            match class.table_entry(call.selection) {
                Some(entry) => callee = entry.load(Relaxed),
                None if call.selection != cortado_api::Selection::Direct => {
                    lacking = lacking.or(Some(call.method.class()))
                }
                None => {}
            }
            if let Some(interface) = lacking {
                return Err(refuse_receiver(t, c, move || lookup::not_implemented(class, interface)));
            }
        }
    }

    let arguments = &mut t.state().arguments;
    let (destination, source) = (&mut *arguments, c);
    call.signature.each_argument(move |index, slot| destination[index] = source.peek(slots - slot));
    if let Some(offset) = call.appendix {
        arguments[call.signature.arguments.len()] = Obj::to_bits(c.method().version().keeper().object(offset));
    }
    c.drop_slots(slots);
    let (position, length) =
        (c.position(), if matches!(OPCODE, op::INVOKEINTERFACE | op::INVOKEDYNAMIC) { 5 } else { 3 });
    let result_slots = call.signature.result_slots.into();
    c.frame.set_position(Position { next_bci: position.bci + length, result_slots, ..position });
    Ok(Action::call(callee))
}

#[inline(always)]
pub(super) fn new(t: &mut Mutator, c: Cursor) -> Throws<u64> {
    let class = class(t, c)?;
    if class.is_initialised()
        && let Some(object) = objects::try_new_instance(t, class)
    {
        return Ok(object.address() as u64);
    }
    allocate(t, c, move |t| {
        if !class.is_concrete() {
            return throw!(t, "InstantiationError", "{class}");
        }
        class.initialise(t)?;
        objects::new_instance(t, class)
    })
}

/// `newarray` and `anewarray`.
#[inline(always)]
pub(super) fn new_array(t: &mut Mutator, c: Cursor) -> Throws<u64> {
    let component = match Kind::from_array_type(c.u8(1)) {
        Some(element) if c.u8(0) == op::NEWARRAY => Class::primitive(element),
        _ => class(t, c)?,
    };
    let length = c.peek(1) as i32;
    match component.existing_array_class().and_then(|class| objects::try_new_array(t, class, length)) {
        Some(array) => Ok(array.address() as u64),
        None => {
            allocate(t, c, move |t| component.array_class(t).and_then(|class| objects::new_array(t, class, length)))
        }
    }
}

#[inline(always)]
pub(super) fn new_multi_array(t: &mut Mutator, c: Cursor) -> Throws<u64> {
    let class = class(t, c)?;
    let mut lengths = Vec::new();
    for depth in (1..=usize::from(c.u8(3))).rev() {
        lengths.push(c.peek(depth) as i32);
    }
    allocate(t, c, move |t| objects::new_multi_array(t, class, &lengths))
}

#[inline(always)]
pub(super) fn instance_of(t: &mut Mutator, c: Cursor) -> Throws<bool> {
    let Some(own) = c.peek_object(t, 1).map(Obj::class) else { return Ok(false) };
    Ok(own.is_subtype_of(class(t, c)?))
}

#[inline(always)]
pub(super) fn check_cast(t: &mut Mutator, c: Cursor) -> Throws<()> {
    let Some(own) = c.peek_object(t, 1).map(Obj::class) else { return Ok(()) };
    let target = class(t, c)?;
    if own.is_subtype_of(target) { Ok(()) } else { Err(raise(t, c, ClassCast, own.id.0 as i32, target.id.0 as i32)) }
}

#[inline(always)]
pub(super) fn throw(t: &mut Mutator, c: Cursor) -> Thrown {
    c.save();
    match c.peek_object(t, 1) {
        Some(exception) => t.throw(exception),
        None => raise(t, c, NullPointer, 0, 0),
    }
}

/// `monitorenter` and `monitorexit`.
#[inline(always)]
pub(super) fn monitor(t: &mut Mutator, c: Cursor) -> Throws<()> {
    let Some(object) = c.peek_object(t, 1) else { return Err(raise(t, c, NullPointer, 0, 0)) };
    if c.u8(0) == op::MONITOREXIT {
        return if monitor::try_exit(t, object) { Ok(()) } else { slowly(t, c, monitor::not_owner) };
    }
    if !monitor::try_enter(t, object) {
        let object = object.untracked();
        slowly(t, c, move |t| {
            let object = t.handle(Obj::wrap(object));
            monitor::enter_or_unmount(t, object)
        })?;
    }
    Ok(())
}
