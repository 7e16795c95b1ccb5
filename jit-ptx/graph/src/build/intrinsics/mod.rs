//! The JDK's natives and intrinsic candidates that the builder expresses as nodes.

mod arrays;
mod boxes;
mod classes;
mod numbers;
mod raw_memory;
mod scans;
mod threads;

use cortado_api::{MethodInfo, MethodRef, TrapReason};
use cortado_classfile::{Access as Modifiers, Kind};
use cortado_heap::layout;

use super::calls::Invoke;
use super::{Builder, Built};
use crate::fold::Check;
use crate::ir::{Access, BinaryOp, Cell, Constant, Location, NodeId, Op, Stamp, Test, Type};

/// The result, which is absent for `void`; or `None` if the method is to be called after all.
type Replaced = Built<Option<NodeId>>;

impl Builder<'_> {
    /// Replaces a call if it can, and pushes the result.
    pub(super) fn try_intrinsic(&mut self, method: MethodRef, invoke: Invoke<'_>) -> Built<bool> {
        let info = self.vm.method(method);
        // The fence's body is empty, and means something only to a compiler that keeps dead arguments alive.
        let is_replaceable =
            info.intrinsic_candidate || info.access.contains(Modifiers::NATIVE) || info.name == "reachabilityFence";
        if !info.is_jdk || !is_replaceable {
            return Ok(false);
        }
        let result = match info.class_name {
            _ if info.name == "valueOf" => self.boxed(method, &info, invoke.arguments),
            "java/lang/Math"
            | "java/lang/StrictMath"
            | "java/lang/Integer"
            | "java/lang/Long"
            | "java/lang/Float"
            | "java/lang/Double" => self.number_intrinsic(&info, invoke.arguments),
            "jdk/internal/misc/Unsafe" => self.unsafe_intrinsic(&info, invoke.arguments)?,
            "java/lang/Thread" | "java/lang/VirtualThread" => self.thread_intrinsic(&info, invoke.arguments),
            "java/lang/Class" => self.class_intrinsic(info.name, invoke.arguments)?,
            _ => self.other_intrinsic(method, &info, invoke)?,
        };
        result.and_then(NodeId::present).into_iter().for_each(|value| self.push(value));
        Ok(result.is_some())
    }

    /// Whether the current call may deoptimise in the cases that an intrinsic leaves to the method.
    fn may_leave_cases(&self) -> bool {
        !self.has_trapped(TrapReason::Intrinsic)
    }

    fn guard_non_null(&mut self, object: NodeId) -> Built {
        let is_null = self.is_null(object);
        self.guard(is_null.negated(), TrapReason::Intrinsic)
    }

    fn effect(&mut self, op: Op, inputs: &[NodeId]) -> NodeId {
        self.append(op, inputs, Stamp::Void);
        NodeId::ABSENT
    }

    fn other_intrinsic(&mut self, method: MethodRef, info: &MethodInfo<'_>, invoke: Invoke<'_>) -> Replaced {
        let class = info.class_name.strip_prefix("java/lang/").unwrap_or(info.class_name);
        let utf16 = Access { location: self.raw_location(), ..Access::element(Cell::U16) };
        Ok(Some(match (class, info.name, invoke.arguments) {
            ("Object", "getClass", &[object]) => self.class_of(object),
            ("Object", "clone", &[object]) if self.kernel.is_none() => return Ok(self.clone_of(object)),
            ("System", "arraycopy", _) => return self.array_copy(method, invoke),
            ("Object", "hashCode", &[object]) => self.identity_hash(method, object, invoke)?,
            ("System", "identityHashCode", &[object]) if self.may_leave_cases() => {
                self.guard_non_null(object)?;
                self.identity_hash(method, object, invoke)?
            }
            ("jdk/internal/reflect/Reflection", "getCallerClass", []) => {
                let caller =
                    self.callers.iter().rev().find(|caller| self.vm.counts_as_caller(caller.method) != Some(false));
                let class = caller
                    .filter(|caller| self.vm.counts_as_caller(caller.method).is_some())
                    .map(|caller| caller.info.class);
                return Ok(class.map(|class| self.mirror(class)));
            }
            ("reflect/Array", "newArray", &[component, length]) => return self.new_array_of(component, length),
            ("reflect/Array", "getLength", &[array]) => {
                let is_array = self.stamp(array).class().is_some_and(|class| self.vm.class(class).element.is_some());
                return Ok((is_array && self.stamp(array).is_non_null()).then(|| self.length(array)));
            }
            ("StringUTF16", "getChar", &[bytes, index]) => self.load(utf16, [bytes, index], Stamp::of_cell(Cell::U16)),
            ("StringUTF16", "putChar", &[bytes, index, value]) => {
                self.store(utf16, [bytes, index], value);
                NodeId::ABSENT
            }
            ("ref/Reference", "reachabilityFence", &[object]) => self.effect(Op::KeepAlive, &[object]),
            ("ref/Reference", "get" | "get0", &[reference]) => self.referent(reference),
            ("ref/Reference" | "ref/PhantomReference", "refersTo0", &[reference, object]) => {
                let referent = self.referent(reference);
                self.truth(Check::new(Test::Equal, referent, object))
            }
            ("invoke/MethodHandleImpl", "isCompileConstant", &[object]) => {
                self.graph.int(self.graph.constant(object).is_some().into())
            }
            ("invoke/MethodHandleImpl", "profileBoolean", &[result, _]) => result,
            ("jdk/internal/util/Preconditions", "checkIndex", &[index, length, _]) if self.may_leave_cases() => {
                let zero = self.graph.add_constant(Constant::zero(self.graph.ty(length)));
                self.guard(Check::new(Test::Less, length, zero).negated(), TrapReason::Intrinsic)?;
                self.guard(Check::new(Test::Below, index, length), TrapReason::Intrinsic)?;
                index
            }
            _ if self.kernel.is_none() && self.may_leave_cases() => {
                return self.scan_intrinsic([class, info.name, info.descriptor], invoke.arguments);
            }
            _ => return Ok(None),
        }))
    }

    /// The collector may clear it at any safepoint, so each read is a load of its own.
    fn referent(&mut self, reference: NodeId) -> NodeId {
        self.load_at(reference, layout::REFERENT as i32, Cell::Compressed, Location::Any, Stamp::any(Type::Reference))
    }

    fn identity_hash(&mut self, method: MethodRef, object: NodeId, invoke: Invoke<'_>) -> Built<NodeId> {
        let word = self.load_at(object, layout::HASH_OFFSET as i32, Cell::I32, Location::Any, Stamp::any(Type::Int));
        let hash = self.graph.binary_with(BinaryOp::And, word, layout::HASH_MASK.into());
        let is_unset = Check::new(Test::Equal, hash, self.graph.int(0));
        self.value_when(is_unset, 0.01, hash, |builder| {
            let returns = builder.emit_call(Some(method), &[], invoke)?;
            builder.join(returns).map(|()| builder.pop(Kind::Int))
        })
    }

    /// The `Int` that `then` builds where the check holds, and elsewhere `otherwise`.
    fn value_when(
        &mut self,
        check: Check,
        probability: f64,
        otherwise: NodeId,
        then: impl FnOnce(&mut Self) -> Built<NodeId>,
    ) -> Built<NodeId> {
        self.push(otherwise);
        self.when(check, probability, |builder| {
            builder.pop(Kind::Int);
            then(builder).map(|value| builder.push(value))
        })?;
        Ok(self.pop(Kind::Int))
    }
}
