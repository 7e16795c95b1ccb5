//! The meaning of each instruction other than an invoke.

use cortado_api::abi::ImplicitException;
use cortado_api::{ClassId, KnownValue, Loadable, TrapReason};
use cortado_classfile::{Arithmetic, Comparison, Instruction, Kind};

use super::{Builder, Built, Stop};
use crate::fold::{Check, known_node};
use crate::ir::{BinaryOp, Cell, Constant, NodeId, Op, Stamp, Test, Type, UnaryOp};

impl Builder<'_> {
    pub(super) fn execute(&mut self, instruction: Instruction<'_>, next: u32) -> Built {
        use Instruction as I;
        let result = match instruction {
            I::Null => self.graph.null(),
            I::Int(value) => self.graph.int(value),
            I::Long(value) => self.graph.long(value),
            I::Float(value) => self.known(KnownValue::Float(value)),
            I::Double(value) => self.known(KnownValue::Double(value)),
            I::Constant(index) => self.loadable(index)?,
            I::Load(_, local) => self.path.slots[usize::from(local)],
            I::ArrayLoad(kind) => self.array_load(kind)?,
            I::Arithmetic(operation, kind) => self.arithmetic(operation, kind)?,
            I::Negate(kind) => {
                let value = self.pop(kind);
                self.graph.unary(UnaryOp::Negate, value)
            }
            I::Convert(from, to) => {
                let value = self.pop(from);
                if to.on_stack() == from { self.narrow(value, to) } else { self.graph.convert(value, Type::of(to)) }
            }
            I::GetStatic(_) => self.get_static()?,
            I::GetField(_) => self.get_field()?,
            I::New(index) => {
                let class = self.class_at(index)?;
                self.fail_if_exception(class)?;
                self.initialise(class)?;
                self.new_instance(class)
            }
            I::NewArray(kind) => {
                let length = self.pop(Kind::Int);
                self.new_array(self.vm.primitive_array(kind), length)
            }
            I::NewReferenceArray(index) => {
                let (component, length) = (self.class_at(index)?, self.pop(Kind::Int));
                let class = self.resolved(self.vm.array_of(component))?;
                self.new_array(class, length)
            }
            I::NewMultiArray(index, dimensions) => self.new_multi_array(index, dimensions.into())?,
            I::ArrayLength => {
                let array = self.pop_object()?;
                self.length(array)
            }
            I::CheckCast(index) => self.check_cast(index)?,
            I::InstanceOf(index) => self.instance_of(index)?,
            _ => return self.execute_for_effect(instruction, next),
        };
        self.push(result);
        Ok(())
    }

    fn execute_for_effect(&mut self, instruction: Instruction<'_>, next: u32) -> Built {
        use Instruction as I;
        match instruction {
            I::Nop => {}
            I::Store(kind, local) => self.path.slots[usize::from(local)] = self.pop(kind),
            I::Increment(local, amount) => {
                let slot = &mut self.path.slots[usize::from(local)];
                *slot = self.graph.binary_with(BinaryOp::Add, *slot, amount.into());
            }
            I::Shuffle(shuffle) => shuffle.apply(&mut self.path.slots),
            I::ArrayStore(kind) => self.array_store(kind).and_then(|()| self.refuse_escape_in_kernel())?,
            I::PutStatic(_) => self.put_static().and_then(|()| self.refuse_escape_in_kernel())?,
            I::PutField(_) => self.put_field().and_then(|()| self.refuse_escape_in_kernel())?,
            I::Compare { kind, unordered } => self.compare(kind, unordered, next)?,
            I::If(comparison, condition, target) => {
                let b = match comparison {
                    Comparison::Zero => self.graph.int(0),
                    Comparison::Null => self.graph.null(),
                    Comparison::Ints | Comparison::References => self.pop(Kind::Int),
                };
                let a = self.pop(Kind::Int);
                self.branch(Self::comparison(condition, a, b, None), target, next)?;
            }
            I::Goto(target) => self.jump_to(target)?,
            I::Switch(switch) => self.switch(switch)?,
            I::Return(kind) => self.leave(kind)?,
            I::Throw => {
                let exception = self.pop_object()?;
                self.require_handlers()?;
                self.throw(exception)?;
            }
            I::MonitorEnter => {
                let (object, state) = (self.pop_object()?, self.state_at(next, true));
                self.append(Op::MonitorEnter, &[state, object], Stamp::Void);
            }
            I::MonitorExit => {
                let (object, state) = (self.pop_object()?, self.state_before());
                self.append(Op::MonitorExit, &[state, object], Stamp::Void);
            }
            _ => return Err(Stop::Bailout(format!("it has {instruction:?}"))),
        }
        Ok(())
    }

    pub(super) fn known(&mut self, value: KnownValue) -> NodeId {
        known_node(&mut self.graph, self.vm, value)
    }

    pub(super) fn mirror(&mut self, class: ClassId) -> NodeId {
        self.known(KnownValue::Object(self.vm.mirror_constant(class)))
    }

    /// What the VM resolved. If it could not, the interpreter has to.
    pub(super) fn resolved<T>(&mut self, resolution: Option<T>) -> Built<T> {
        resolution.map_or_else(|| self.deoptimise(TrapReason::Unresolved), Ok)
    }

    pub(super) fn class_at(&mut self, index: u16) -> Built<ClassId> {
        self.resolved(self.vm.resolve_class(self.top.method, index))
    }

    fn loadable(&mut self, index: u16) -> Built<NodeId> {
        let value = match self.resolved(self.vm.resolve_loadable(self.top.method, index))? {
            Loadable::Value(value) => value,
            Loadable::Class(class) => return Ok(self.mirror(class)),
            Loadable::Slot(slot) => KnownValue::Object(self.resolved(self.vm.slot_value(slot))?),
        };
        Ok(self.known(value))
    }

    /// A value as a variable of this kind would hold it.
    pub(super) fn narrow(&mut self, value: NodeId, kind: Kind) -> NodeId {
        match kind {
            Kind::Boolean => self.graph.binary_with(BinaryOp::And, value, 1),
            _ => self.graph.narrow(value, Cell::of(kind)),
        }
    }

    fn arithmetic(&mut self, operation: Arithmetic, kind: Kind) -> Built<NodeId> {
        let b = self.pop(if operation.is_shift() { Kind::Int } else { kind });
        let a = self.pop(kind);
        let op = match operation {
            Arithmetic::Div | Arithmetic::Rem if Type::of(kind).is_integer() => {
                return self.divide(a, b, operation == Arithmetic::Rem);
            }
            Arithmetic::Add => BinaryOp::Add,
            Arithmetic::Sub => BinaryOp::Subtract,
            Arithmetic::Mul => BinaryOp::Multiply,
            Arithmetic::Div => BinaryOp::Divide,
            Arithmetic::Rem => BinaryOp::Remainder,
            Arithmetic::Shl => BinaryOp::ShiftLeft,
            Arithmetic::Shr => BinaryOp::ShiftRight,
            Arithmetic::Ushr => BinaryOp::ShiftRightUnsigned,
            Arithmetic::And => BinaryOp::And,
            Arithmetic::Or => BinaryOp::Or,
            Arithmetic::Xor => BinaryOp::Xor,
        };
        Ok(self.graph.binary(op, a, b))
    }

    fn divide(&mut self, a: NodeId, b: NodeId, remainder: bool) -> Built<NodeId> {
        let ty = self.graph.ty(a);
        let zero = self.graph.add_constant(Constant::zero(ty));
        self.require(Check::new(Test::Equal, b, zero).negated(), ImplicitException::DivisionByZero)?;
        if let Some(result) = self.graph.divide_by_constant(a, b, remainder) {
            return Ok(result);
        }
        let (dividend, divisor) = (self.graph.stamp(a), self.graph.stamp(b));
        let is_bounded = dividend.is_non_negative() && (remainder || divisor.is_non_negative());
        let stamp = if is_bounded { Stamp::between(ty, 0, dividend.range().1) } else { Stamp::any(ty) };
        Ok(self.append(Op::Divide { remainder }, &[a, b], stamp))
    }
}
