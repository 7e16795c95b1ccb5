//! The dispatch loop, and the instructions that need nothing but the frame.

use cortado_api::Position;
use cortado_api::abi::ImplicitException;
use cortado_classfile::Kind;
use cortado_classfile::op::*;
use cortado_heap::layout::ARRAY_ELEMENTS;

use super::cursor::{Cursor, Operand};
use super::objects::{self, raise};
use super::{attend, needs_attention};
use crate::execution::entry::Action;
use crate::execution::{SharedFrame, unwind};
use crate::threads::monitor;
use crate::{Mutator, Obj, Throws};

/// Interprets until the frame calls, returns, throws or moves to compiled code.
#[inline(always)]
pub(super) fn run(t: Mutator, cursor: Cursor) -> Action {
    // A call would pass the whole cursor in memory, and the loop would then keep it there.
    #[inline(never)]
    fn in_registers<const OBSERVED: bool>(
        mut t: Mutator,
        frame: SharedFrame,
        registers: (*const u8, *mut u64),
    ) -> Action {
        let outcome = dispatch::<OBSERVED>(&mut t, Cursor::from_registers(frame, registers));
        outcome.unwrap_or_else(|thrown| unwind::throw_action(&mut t, thrown))
    }
    if t.local().is_observed {
        return in_registers::<true>(t, cursor.frame, cursor.registers());
    }
    in_registers::<false>(t, cursor.frame, cursor.registers())
}

#[cold]
fn observe(c: Cursor) {
    let (method, position) = (c.method(), c.position());
    let at = Position {
        method: [&method.class().name, method.name, method.descriptor],
        bci: position.bci.into(),
        frame: c.frame.base(),
        top: if position.depth == 0 { 0 } else { c.peek(1) as i32 },
    };
    crate::vm().observer.inspect(|observer| observer.step(&at));
}

/// Whatever is handed the cursor must be inlined, so that the cursor stays in registers.
/// An observer must see every instruction, so no shortcut is taken under `OBSERVED`.
#[inline(always)]
fn dispatch<const OBSERVED: bool>(t: &mut Mutator, mut c: Cursor) -> Throws<Action> {
    let frame = c.frame;
    // Each of these runs one instruction and moves past it.
    macro_rules! step {
        ($length:expr, $effect:expr) => {{
            $effect;
            c.advance($length);
        }};
    }
    macro_rules! constant {
        ($value:expr) => {
            step!(1, c.push($value))
        };
    }
    macro_rules! load {
        ($kind:ty, $local:expr, $length:expr) => {
            step!($length, c.push(<$kind as Operand>::from_bits(frame.get($local as usize))))
        };
    }
    macro_rules! store {
        ($kind:ty, $local:expr, $length:expr) => {
            step!($length, frame.set($local as usize, Operand::to_bits(c.pop::<$kind>())))
        };
    }
    macro_rules! unary {
        (|$a:ident: $kind:ty| $result:expr) => {
            step!(1, {
                let $a: $kind = c.pop();
                c.push($result)
            })
        };
    }
    macro_rules! binary {
        (|$a:ident: $left:ty, $b:ident: $right:ty| $result:expr) => {
            step!(1, {
                let $b: $right = c.pop();
                let $a: $left = c.pop();
                let result = $result;
                c.push(result)
            })
        };
        (|$a:ident, $b:ident: $kind:ty| $result:expr) => {
            binary!(|$a: $kind, $b: $kind| $result)
        };
    }
    macro_rules! divide {
        ($kind:ty, $operation:ident) => {
            binary!(|a, b: $kind| match b {
                0 => return Err(raise(t, c, ImplicitException::DivisionByZero, 0, 0)),
                _ => a.$operation(b),
            })
        };
    }
    macro_rules! jump {
        ($offset:expr) => {{
            let offset = $offset as isize;
            c.advance(offset);
            if offset <= 0
                && needs_attention(t, c.method())
                && let Some(action) = {
                    c.save();
                    at_loop_header(t, frame)
                }
            {
                return Ok(action);
            }
        }};
    }
    macro_rules! branch {
        (|$a:ident: $kind:ty| $condition:expr) => {{
            let $a: $kind = c.pop();
            if $condition { jump!(c.u16(1) as i16) } else { c.advance(3) }
        }};
        (|$a:ident, $b:ident: $kind:ty| $condition:expr) => {{
            let $b: $kind = c.pop();
            branch!(|$a: $kind| $condition)
        }};
    }
    // The array and the offset of the element, where the array is `$depth` slots down and the index above it.
    macro_rules! element {
        ($kind:expr, $depth:expr) => {{
            let index = c.peek($depth - 1) as i32;
            let Some(array) = c.peek_object(t, $depth) else {
                return Err(raise(t, c, ImplicitException::NullPointer, 0, 0));
            };
            let length = array.length();
            if index as u32 as usize >= length {
                return Err(raise(t, c, ImplicitException::ArrayIndex, index, length as i32));
            }
            (array, ARRAY_ELEMENTS + index as usize * $kind.bytes())
        }};
    }
    macro_rules! array_load {
        ($kind:expr) => {{
            let (array, offset) = element!($kind, 2);
            c.drop_slots(2);
            step!(1, c.push_as($kind, array.load(offset, $kind)))
        }};
    }
    macro_rules! array_store {
        ($kind:expr) => {
            array_store!($kind, |_| $kind)
        };
        ($kind:expr, $exact_kind:expr) => {{
            let (array, offset) = element!($kind, 2 + $kind.slots());
            // SAFETY: a reference comes straight from the frame.
            unsafe { array.store(offset, $exact_kind(array), c.peek($kind.slots())) };
            step!(1, c.drop_slots(2 + $kind.slots()))
        }};
    }

    loop {
        if OBSERVED {
            observe(c);
        }
        match c.u8(0) {
            NOP => c.advance(1),
            ACONST_NULL | ICONST_0 | FCONST_0 => constant!(0u64),
            ICONST_M1 => constant!(-1),
            ICONST_1 => constant!(1),
            ICONST_2 => constant!(2),
            ICONST_3 => constant!(3),
            ICONST_4 => constant!(4),
            ICONST_5 => constant!(5),
            LCONST_0 | DCONST_0 => constant!(0i64),
            LCONST_1 => constant!(1i64),
            FCONST_1 => constant!(1f32),
            FCONST_2 => constant!(2f32),
            DCONST_1 => constant!(1f64),
            BIPUSH => step!(2, c.push(i32::from(c.u8(1) as i8))),
            SIPUSH => step!(3, c.push(i32::from(c.u16(1) as i16))),
            LDC => step!(2, c.push(objects::constant(t, c, c.u8(1).into())?)),
            LDC_W => step!(3, c.push(objects::constant(t, c, c.u16(1))?)),
            LDC2_W => step!(3, c.push(objects::constant(t, c, c.u16(1))? as i64)),

            ILOAD | FLOAD | ALOAD => load!(u64, c.u8(1), 2),
            LLOAD | DLOAD => load!(i64, c.u8(1), 2),
            ILOAD_0 | FLOAD_0 => load!(u64, 0, 1),
            ALOAD_0 => {
                load!(u64, 0, 1);
                // The commonest pair of instructions is spared a dispatch.
                if !OBSERVED && c.u8(0) == GETFIELD {
                    step!(3, objects::get_field(t, &mut c)?)
                }
            }
            ILOAD_1 | FLOAD_1 | ALOAD_1 => load!(u64, 1, 1),
            ILOAD_2 | FLOAD_2 | ALOAD_2 => load!(u64, 2, 1),
            ILOAD_3 | FLOAD_3 | ALOAD_3 => load!(u64, 3, 1),
            LLOAD_0 | DLOAD_0 => load!(i64, 0, 1),
            LLOAD_1 | DLOAD_1 => load!(i64, 1, 1),
            LLOAD_2 | DLOAD_2 => load!(i64, 2, 1),
            LLOAD_3 | DLOAD_3 => load!(i64, 3, 1),
            ISTORE | FSTORE | ASTORE => store!(u64, c.u8(1), 2),
            LSTORE | DSTORE => store!(i64, c.u8(1), 2),
            ISTORE_0 | FSTORE_0 | ASTORE_0 => store!(u64, 0, 1),
            ISTORE_1 | FSTORE_1 | ASTORE_1 => store!(u64, 1, 1),
            ISTORE_2 | FSTORE_2 | ASTORE_2 => store!(u64, 2, 1),
            ISTORE_3 | FSTORE_3 | ASTORE_3 => store!(u64, 3, 1),
            LSTORE_0 | DSTORE_0 => store!(i64, 0, 1),
            LSTORE_1 | DSTORE_1 => store!(i64, 1, 1),
            LSTORE_2 | DSTORE_2 => store!(i64, 2, 1),
            LSTORE_3 | DSTORE_3 => store!(i64, 3, 1),
            IINC => step!(3, increment(c, c.u8(1).into(), (c.u8(2) as i8).into())),
            WIDE => match c.u8(1) {
                ILOAD | FLOAD | ALOAD => load!(u64, c.u16(2), 4),
                LLOAD | DLOAD => load!(i64, c.u16(2), 4),
                ISTORE | FSTORE | ASTORE => store!(u64, c.u16(2), 4),
                LSTORE | DSTORE => store!(i64, c.u16(2), 4),
                _ => step!(6, increment(c, c.u16(2), c.u16(4) as i16)),
            },

            IALOAD | FALOAD => array_load!(Kind::Int),
            LALOAD | DALOAD => array_load!(Kind::Long),
            AALOAD => array_load!(Kind::Reference),
            BALOAD => array_load!(Kind::Byte),
            CALOAD => array_load!(Kind::Char),
            SALOAD => array_load!(Kind::Short),
            IASTORE | FASTORE => array_store!(Kind::Int),
            LASTORE | DASTORE => array_store!(Kind::Long),
            CASTORE | SASTORE => array_store!(Kind::Char),
            BASTORE => array_store!(Kind::Byte, |array: Obj<'_>| array
                .class()
                .component
                .map_or(Kind::Byte, |class| class.kind)),
            AASTORE => {
                let (array, offset) = element!(Kind::Reference, 3);
                let value = c.peek_object(t, 1);
                if let Some((class, component)) = value.map(Obj::class).zip(array.class().component)
                    && !class.is_subtype_of(component)
                {
                    return Err(raise(t, c, ImplicitException::ArrayStore, class.id.0 as i32, 0));
                }
                array.set_object(offset, value);
                step!(1, c.drop_slots(3))
            }
            ARRAYLENGTH => match c.peek_object(t, 1).map(Obj::length) {
                Some(length) => unary!(|_array: u64| length as i32),
                None => return Err(raise(t, c, ImplicitException::NullPointer, 0, 0)),
            },

            POP => step!(1, c.drop_slots(1)),
            POP2 => step!(1, c.drop_slots(2)),
            DUP => step!(1, c.push(c.peek(1))),
            DUP_X1 => step!(1, c.duplicate::<1, 1>()),
            DUP_X2 => step!(1, c.duplicate::<1, 2>()),
            DUP2 => step!(1, c.duplicate::<2, 0>()),
            DUP2_X1 => step!(1, c.duplicate::<2, 1>()),
            DUP2_X2 => step!(1, c.duplicate::<2, 2>()),
            SWAP => binary!(|a, b: u64| {
                c.push(b);
                a
            }),

            IADD => binary!(|a, b: i32| a.wrapping_add(b)),
            LADD => binary!(|a, b: i64| a.wrapping_add(b)),
            FADD => binary!(|a, b: f32| a + b),
            DADD => binary!(|a, b: f64| a + b),
            ISUB => binary!(|a, b: i32| a.wrapping_sub(b)),
            LSUB => binary!(|a, b: i64| a.wrapping_sub(b)),
            FSUB => binary!(|a, b: f32| a - b),
            DSUB => binary!(|a, b: f64| a - b),
            IMUL => binary!(|a, b: i32| a.wrapping_mul(b)),
            LMUL => binary!(|a, b: i64| a.wrapping_mul(b)),
            FMUL => binary!(|a, b: f32| a * b),
            DMUL => binary!(|a, b: f64| a * b),
            IDIV => divide!(i32, wrapping_div),
            LDIV => divide!(i64, wrapping_div),
            FDIV => binary!(|a, b: f32| a / b),
            DDIV => binary!(|a, b: f64| a / b),
            IREM => divide!(i32, wrapping_rem),
            LREM => divide!(i64, wrapping_rem),
            FREM => binary!(|a, b: f32| a % b),
            DREM => binary!(|a, b: f64| a % b),
            INEG => unary!(|a: i32| a.wrapping_neg()),
            LNEG => unary!(|a: i64| a.wrapping_neg()),
            FNEG => unary!(|a: f32| -a),
            DNEG => unary!(|a: f64| -a),
            ISHL => binary!(|a, b: i32| a.wrapping_shl(b as u32)),
            LSHL => binary!(|a: i64, b: i32| a.wrapping_shl(b as u32)),
            ISHR => binary!(|a, b: i32| a.wrapping_shr(b as u32)),
            LSHR => binary!(|a: i64, b: i32| a.wrapping_shr(b as u32)),
            IUSHR => binary!(|a, b: i32| (a as u32).wrapping_shr(b as u32) as i32),
            LUSHR => binary!(|a: i64, b: i32| (a as u64).wrapping_shr(b as u32) as i64),
            IAND => binary!(|a, b: i32| a & b),
            LAND => binary!(|a, b: i64| a & b),
            IOR => binary!(|a, b: i32| a | b),
            LOR => binary!(|a, b: i64| a | b),
            IXOR => binary!(|a, b: i32| a ^ b),
            LXOR => binary!(|a, b: i64| a ^ b),

            // Rust's `as` saturates and takes NaN to zero, as Java does.
            I2L => unary!(|a: i32| i64::from(a)),
            I2F => unary!(|a: i32| a as f32),
            I2D => unary!(|a: i32| f64::from(a)),
            L2I => unary!(|a: i64| a as i32),
            L2F => unary!(|a: i64| a as f32),
            L2D => unary!(|a: i64| a as f64),
            F2I => unary!(|a: f32| a as i32),
            F2L => unary!(|a: f32| a as i64),
            F2D => unary!(|a: f32| f64::from(a)),
            D2I => unary!(|a: f64| a as i32),
            D2L => unary!(|a: f64| a as i64),
            D2F => unary!(|a: f64| a as f32),
            I2B => unary!(|a: i32| i32::from(a as i8)),
            I2C => unary!(|a: i32| i32::from(a as u16)),
            I2S => unary!(|a: i32| i32::from(a as i16)),

            LCMP => binary!(|a, b: i64| a.cmp(&b) as i32),
            FCMPL => binary!(|a, b: f32| a.partial_cmp(&b).map_or(-1, |order| order as i32)),
            FCMPG => binary!(|a, b: f32| a.partial_cmp(&b).map_or(1, |order| order as i32)),
            DCMPL => binary!(|a, b: f64| a.partial_cmp(&b).map_or(-1, |order| order as i32)),
            DCMPG => binary!(|a, b: f64| a.partial_cmp(&b).map_or(1, |order| order as i32)),
            IFEQ => branch!(|a: i32| a == 0),
            IFNE => branch!(|a: i32| a != 0),
            IFLT => branch!(|a: i32| a < 0),
            IFGE => branch!(|a: i32| a >= 0),
            IFGT => branch!(|a: i32| a > 0),
            IFLE => branch!(|a: i32| a <= 0),
            IF_ICMPEQ => branch!(|a, b: i32| a == b),
            IF_ICMPNE => branch!(|a, b: i32| a != b),
            IF_ICMPLT => branch!(|a, b: i32| a < b),
            IF_ICMPGE => branch!(|a, b: i32| a >= b),
            IF_ICMPGT => branch!(|a, b: i32| a > b),
            IF_ICMPLE => branch!(|a, b: i32| a <= b),
            IF_ACMPEQ => branch!(|a, b: u64| a == b),
            IF_ACMPNE => branch!(|a, b: u64| a != b),
            IFNULL => branch!(|a: u64| a == 0),
            IFNONNULL => branch!(|a: u64| a != 0),
            GOTO => jump!(c.u16(1) as i16),
            GOTO_W => jump!(c.i32(1)),
            TABLESWITCH => jump!(table_switch(c.pop(), c)),
            LOOKUPSWITCH => jump!(lookup_switch(c.pop(), c)),

            IRETURN => return leave(t, c, narrow(c.method().signature().result, c.peek(1))),
            FRETURN | ARETURN => return leave(t, c, c.peek(1)),
            LRETURN | DRETURN => return leave(t, c, c.peek(2)),
            RETURN => return leave(t, c, 0),

            GETFIELD => step!(3, objects::get_field(t, &mut c)?),
            PUTFIELD => step!(3, objects::put_field(t, &mut c)?),
            GETSTATIC => step!(3, objects::get_static(t, &mut c)?),
            PUTSTATIC => step!(3, objects::put_static(t, &mut c)?),
            INVOKEVIRTUAL => return objects::invoke::<INVOKEVIRTUAL>(t, c),
            INVOKESPECIAL if !OBSERVED && objects::calls_empty_constructor(c) => step!(3, c.drop_slots(1)),
            INVOKESPECIAL => return objects::invoke::<INVOKESPECIAL>(t, c),
            INVOKESTATIC => return objects::invoke::<INVOKESTATIC>(t, c),
            INVOKEINTERFACE => return objects::invoke::<INVOKEINTERFACE>(t, c),
            INVOKEDYNAMIC => return objects::invoke::<INVOKEDYNAMIC>(t, c),
            NEW => step!(3, c.push(objects::new(t, c)?)),
            NEWARRAY | ANEWARRAY => {
                let (array, length) = (objects::new_array(t, c)?, if c.u8(0) == NEWARRAY { 2 } else { 3 });
                c.drop_slots(1);
                step!(length, c.push(array))
            }
            MULTIANEWARRAY => {
                let array = objects::new_multi_array(t, c)?;
                c.drop_slots(c.u8(3).into());
                step!(4, c.push(array))
            }
            CHECKCAST => step!(3, objects::check_cast(t, c)?),
            INSTANCEOF => {
                let result = objects::instance_of(t, c)?;
                c.drop_slots(1);
                step!(3, c.push(i32::from(result)))
            }
            ATHROW => return Err(objects::throw(t, c)),
            MONITORENTER | MONITOREXIT => {
                objects::monitor(t, c)?;
                step!(1, c.drop_slots(1))
            }
            // SAFETY: the verifier refuses other opcodes, and linking takes out `jsr` and `ret`.
            _ => unsafe { std::hint::unreachable_unchecked() },
        }
    }
}

#[inline(always)]
fn increment(c: Cursor, local: u16, amount: i16) {
    c.frame.set(local.into(), Operand::to_bits((c.frame.get(local.into()) as i32).wrapping_add(amount.into())));
}

/// The offset from a switch instruction to its default target's operand.
#[inline(always)]
fn switch_operands(c: Cursor) -> usize {
    4 - usize::from(c.position().bci) % 4
}

#[inline(always)]
fn table_switch(key: i32, c: Cursor) -> i32 {
    let default = switch_operands(c);
    let (low, high) = (c.i32(default + 4), c.i32(default + 8));
    c.i32(if (low..=high).contains(&key) { default + 12 + 4 * key.abs_diff(low) as usize } else { default })
}

#[inline(always)]
fn lookup_switch(key: i32, c: Cursor) -> i32 {
    let default = switch_operands(c);
    let mut candidates = 0..c.i32(default + 4) as usize;
    while !candidates.is_empty() {
        let middle = candidates.start.midpoint(candidates.end);
        match c.i32(default + 8 + 8 * middle).cmp(&key) {
            std::cmp::Ordering::Less => candidates.start = middle + 1,
            std::cmp::Ordering::Greater => candidates.end = middle,
            std::cmp::Ordering::Equal => return c.i32(default + 12 + 8 * middle),
        }
    }
    c.i32(default)
}

#[inline(always)]
fn narrow(kind: Kind, bits: u64) -> u64 {
    match kind {
        Kind::Boolean => bits & 1,
        Kind::Byte => bits as i8 as u64,
        Kind::Char => (bits as u16).into(),
        Kind::Short => bits as i16 as u64,
        _ => bits,
    }
}

#[inline(always)]
fn leave(t: &mut Mutator, c: Cursor, result: u64) -> Throws<Action> {
    if !c.method().is_synchronized() || unlock(t, c.frame) {
        return Ok(Action::return_with(result));
    }
    c.save();
    monitor::not_owner(t)
}

#[inline(never)]
fn unlock(t: &Mutator, frame: SharedFrame) -> bool {
    frame.unlock(t, frame.method())
}

/// Stops if asked to, and moves the frame to baseline code if there is some.
#[cold]
#[inline(never)]
fn at_loop_header(t: &mut Mutator, frame: SharedFrame) -> Option<Action> {
    let target = match attend(t, frame.method()) {
        Ok(code) => code?.entry_at(frame.position().bci.into())?,
        Err(thrown) => return Some(unwind::throw_action(t, thrown)),
    };
    t.set_transfer(frame.transfer_to(frame.method(), target));
    Some(Action::TRANSFER)
}
