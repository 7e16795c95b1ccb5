//! The type rule of each instruction (JVMS 4.10.1.9), but for those that use fields and methods.

use super::frame::BAD_OPERAND;
use super::types::{OBJECT, Reference, Type};
use super::{Checked, Checker, Hierarchy, THROWABLE};
use crate::parse::version;
use crate::{Comparison, Instruction, Kind, Switch, descriptor, op, tag};

const ANY_OBJECT: Type<'static> = Type::Object(OBJECT);

impl<'a, H: Hierarchy> Checker<'_, 'a, H> {
    pub(super) fn instruction(&mut self, instruction: Instruction<'_>) -> Checked<(), H> {
        use Instruction as I;
        match instruction {
            I::Nop => Ok(()),
            I::Null => self.push(Type::Null),
            I::Int(_) => self.push(Type::INT),
            I::Long(_) => self.push(Type::Number(Kind::Long)),
            I::Float(_) => self.push(Type::Number(Kind::Float)),
            I::Double(_) => self.push(Type::Number(Kind::Double)),
            I::Constant(index) => self.push(self.constant(index)?),
            I::Load(kind, local) => self.push(self.load(kind, local)?),
            I::Store(kind, local) => self.pop_kind(kind).and_then(|value| self.store(local, value)),
            I::Increment(local, _) => self.load(Kind::Int, local).map(drop),
            I::ArrayLoad(kind) => self.element(kind).and_then(|element| self.push(element)),
            I::ArrayStore(kind) => {
                self.pop(if kind == Kind::Reference { ANY_OBJECT } else { Type::number(kind) })?;
                self.element(kind).map(drop)
            }
            I::Shuffle(shuffle) => self.shuffle(shuffle),
            I::Arithmetic(operation, kind) if operation.is_shift() => self.compute(&[kind, Kind::Int], kind),
            I::Arithmetic(_, kind) => self.compute(&[kind, kind], kind),
            I::Negate(kind) => self.compute(&[kind], kind),
            I::Convert(from, to) => self.compute(&[from], to),
            I::Compare { kind, .. } => self.compute(&[kind, kind], Kind::Int),
            I::If(comparison, _, target) => {
                let kind =
                    if matches!(comparison, Comparison::Zero | Comparison::Ints) { Kind::Int } else { Kind::Reference };
                self.pop_kinds(&[kind; 2][..comparison.operands()])?;
                self.check_branch(target)
            }
            I::Goto(target) => self.check_branch(target),
            I::Jsr(_) | I::Ret(_) => self.reject("Bad instruction"),
            I::Switch(switch) => self.switch(switch),
            I::Return(kind) => self.leave(kind),
            I::GetStatic(index) => self.field(index).and_then(|field| self.push(Type::of(field.descriptor))),
            I::PutStatic(index) => self.field(index).and_then(|field| self.pop(Type::of(field.descriptor)).map(drop)),
            I::GetField(index) => self.get_field(index),
            I::PutField(index) => self.put_field(index),
            I::Invoke(kind, index) => self.invoke(kind, index),
            I::InvokeDynamic { index, reserved } => self.invoke_dynamic(index, reserved),
            I::New(index) => self.new_object(index),
            I::NewArray(kind) => self.new_array(Reference::primitive_array(kind), 1),
            I::NewReferenceArray(index) => match self.class(index)?.array() {
                Some(array) => self.new_array(array, 1),
                None => self.reject("Illegal anewarray instruction, array has more than 255 dimensions"),
            },
            I::NewMultiArray(index, dimensions) => self.new_array(self.class(index)?, dimensions),
            I::ArrayLength => self.pop_array(|component| component != Kind::Void).and_then(|_| self.push(Type::INT)),
            I::Throw => self.pop(THROWABLE).map(drop),
            I::CheckCast(index) | I::InstanceOf(index) => {
                let class = Type::Object(self.class(index)?);
                self.pop(ANY_OBJECT)?;
                self.push(if matches!(instruction, I::CheckCast(_)) { class } else { Type::INT })
            }
            I::MonitorEnter | I::MonitorExit => self.pop_kinds(&[Kind::Reference]),
        }
    }

    fn pop_kinds(&mut self, kinds: &[Kind]) -> Checked<(), H> {
        kinds.iter().rev().try_for_each(|&kind| self.pop_kind(kind).map(drop))
    }

    fn compute(&mut self, operands: &[Kind], result: Kind) -> Checked<(), H> {
        self.pop_kinds(operands)?;
        self.push(Type::number(result))
    }

    pub(super) fn bad_entry<T>(&self, index: u16) -> Checked<T, H> {
        let class = self.context.class.name();
        self.reject(format_args!("Illegal type at constant pool entry {index} in class {class}"))
    }

    pub(super) fn class(&self, index: u16) -> Checked<Reference<'a>, H> {
        let pool = &self.context.class.pool;
        if pool.tag(index) == tag::CLASS { Ok(Reference::named(pool.class_name(index))) } else { self.bad_entry(index) }
    }

    fn constant(&self, index: u16) -> Checked<Type<'a>, H> {
        let pool = &self.context.class.pool;
        let value = match pool.tag(index) {
            tag::INTEGER..=tag::DOUBLE => Type::Number(pool.kind_of(index)),
            tag::STRING => Type::class("java/lang/String"),
            tag::CLASS => Type::class("java/lang/Class"),
            tag::METHOD_HANDLE => Type::class("java/lang/invoke/MethodHandle"),
            tag::METHOD_TYPE => Type::class("java/lang/invoke/MethodType"),
            tag::DYNAMIC => Type::of(pool.descriptor_of(index)),
            _ => return self.bad_entry(index),
        };
        if value.is_wide() == (self.code.bytes[self.bci as usize] == op::LDC2_W) {
            Ok(value)
        } else {
            self.bad_entry(index)
        }
    }

    /// Pops null, or an array whose components are of an accepted kind.
    fn pop_array(&mut self, accepts: impl Fn(Kind) -> bool) -> Checked<Option<Reference<'a>>, H> {
        match self.pop_kind(Kind::Reference)? {
            Type::Null => Ok(None),
            Type::Object(array) if accepts(array.component_kind()) => Ok(Some(array)),
            found => self.mismatch(BAD_OPERAND, found, "the instruction's array type"),
        }
    }

    /// Pops an index and an array, and gives the type of the element.
    fn element(&mut self, kind: Kind) -> Checked<Type<'a>, H> {
        self.pop(Type::INT)?;
        let array =
            self.pop_array(|component| component == kind || (component, kind) == (Kind::Boolean, Kind::Byte))?;
        Ok(match kind {
            Kind::Reference => array.map_or(Type::Null, |array| Type::Object(array.component())),
            _ => Type::number(kind),
        })
    }

    fn switch(&mut self, switch: Switch<'_>) -> Checked<(), H> {
        let after_opcode = self.bci as usize + 1;
        let padding = &self.code.bytes[after_opcode..after_opcode.next_multiple_of(4)];
        if self.context.class.major < version::JAVA_7 && padding.iter().any(|&byte| byte != 0) {
            return self.reject("Nonzero padding byte in lookupswitch or tableswitch");
        }
        if !switch.cases().is_sorted_by(|a, b| a.0 < b.0) {
            return self.reject("Bad lookupswitch instruction");
        }
        self.pop(Type::INT)?;
        switch.targets().try_for_each(|target| self.check_branch(target))
    }

    fn leave(&mut self, kind: Kind) -> Checked<(), H> {
        let result = descriptor::result(self.descriptor());
        match (kind, Kind::of(result)) {
            (Kind::Void, Kind::Void) if self.frame.is_this_fresh && self.name() == "<init>" => {
                self.reject("Constructor must call super() or this() before return")
            }
            (Kind::Void, Kind::Void) => Ok(()),
            (Kind::Void, _) => self.reject("Method expects a return value"),
            (_, Kind::Void) => self.reject("Method does not expect a return value"),
            _ => {
                let (found, wanted) = (self.pop_kind(kind)?, Type::of(result));
                if self.context.is_assignable(found, wanted)? {
                    Ok(())
                } else {
                    self.mismatch("Bad return type", found, wanted)
                }
            }
        }
    }

    fn new_object(&mut self, index: u16) -> Checked<(), H> {
        if self.class(index)?.dimensions != 0 {
            return self.reject("Illegal new instruction");
        }
        // An object left over from an earlier run of this instruction must not pass for the new one.
        let object = Type::Uninitialized(self.bci as u16);
        self.frame.replace(object, Type::Top);
        self.push(object)
    }

    fn new_array(&mut self, array: Reference<'a>, dimensions: u8) -> Checked<(), H> {
        if !(1..=array.dimensions).contains(&dimensions) {
            return self.reject("Illegal dimension in multianewarray instruction");
        }
        (0..dimensions).try_for_each(|_| self.pop(Type::INT).map(drop))?;
        self.push(Type::Object(array))
    }
}
