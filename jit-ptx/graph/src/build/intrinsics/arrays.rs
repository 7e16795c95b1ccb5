//! Copying and cloning without a call, where the types are known.

use cortado_api::{ClassId, TrapReason};
use cortado_classfile::Kind;
use cortado_heap::layout;

use super::{Builder, Built, Invoke, MethodRef, Replaced};
use crate::fold::{Check, stamp_of_class};
use crate::ir::{Access, BinaryOp, Cell, NodeId, Op, Stamp, Test};

/// Up to so many elements are loaded and stored one by one, where the other passes can follow them.
const FEW_ELEMENTS: i64 = 6;
/// A larger object is cloned by the runtime.
const LARGEST_CLONE: u32 = 128;

impl Builder<'_> {
    /// The class that an array is known to have, or to be a subtype of, and its elements.
    pub(super) fn array_class(&self, array: NodeId) -> Option<(ClassId, Kind)> {
        let class = self.stamp(array).class()?;
        Some((class, self.vm.class(class).element?))
    }

    pub(super) fn array_copy(&mut self, method: MethodRef, invoke: Invoke<'_>) -> Replaced {
        let &[source, from, target, to, count] = invoke.arguments else { return Ok(None) };
        let classes = [source, target].map(|array| self.array_class(array));
        let Some((class, kind)) = classes[0].or(classes[1]).filter(|_| self.may_leave_cases() && self.kernel.is_none())
        else {
            return Ok(None);
        };
        self.guard_non_null(source)?;
        self.guard_non_null(target)?;
        let copy = |builder: &mut Self| builder.checked_copy(kind, [source, from], [target, to], count);
        if kind != Kind::Reference {
            for array in [source, target] {
                let is_alike = self.is_exactly(array, class);
                self.guard(is_alike, TrapReason::Intrinsic)?;
            }
            return copy(self).map(|()| Some(NodeId::ABSENT));
        }
        // Between arrays of different classes each element may need a check, unless the target takes every object.
        let [mut a, b] = [source, target].map(|array| self.class_id(array));
        let any_objects = self.vm.jdk_class("java/lang/Object").and_then(|object| self.vm.array_of(object));
        if let Some(any_objects) = any_objects.filter(|_| classes[0].is_some()) {
            let takes_all = Check::new(Test::Equal, b, self.graph.int(any_objects.0 as i32));
            a = self.graph.select(takes_all, b, a);
        }
        let [alike, different] = self.split(Check::new(Test::Equal, a, b), 0.95);
        let alike = self.extend(alike, copy)?;
        let different = self.extend(different, |builder| {
            let returns = builder.emit_call(Some(method), &[], invoke)?;
            builder.join(returns)
        })?;
        self.join(alike.into_iter().chain(different).collect()).map(|()| Some(NodeId::ABSENT))
    }

    fn checked_copy(&mut self, kind: Kind, source: [NodeId; 2], target: [NodeId; 2], count: NodeId) -> Built {
        let zero = self.graph.int(0);
        let indices = self.graph.binary(BinaryOp::Or, source[1], target[1]);
        let signs = self.graph.binary(BinaryOp::Or, indices, count);
        self.guard(Check::new(Test::Less, signs, zero).negated(), TrapReason::Intrinsic)?;
        for [array, index] in [source, target] {
            let length = self.length(array);
            let room = self.graph.binary(BinaryOp::Subtract, length, index);
            self.guard(Check::new(Test::Less, room, count).negated(), TrapReason::Intrinsic)?;
        }
        self.copy_elements(kind, source, target, count);
        Ok(())
    }

    fn copy_elements(&mut self, kind: Kind, source: [NodeId; 2], target: [NodeId; 2], count: NodeId) {
        // The instructions for bytes serve booleans too, and the passes compare cells.
        let cell = Cell::of(if kind == Kind::Boolean { Kind::Byte } else { kind });
        let Some(count) = self.graph.integer(count).filter(|&count| count <= FEW_ELEMENTS) else {
            self.effect(Op::Copy { cell }, &[&source[..], &target, &[count]].concat());
            return;
        };
        let nth = |builder: &mut Self, [array, first]: [NodeId; 2], n| {
            [array, builder.graph.binary_with(BinaryOp::Add, first, n)]
        };
        let values: Vec<NodeId> = (0..count)
            .map(|n| {
                let address = nth(self, source, n);
                self.load(Access::element(cell), address, Stamp::of_cell(cell))
            })
            .collect();
        for (n, value) in (0..).zip(values) {
            let address = nth(self, target, n);
            self.store(Access::element(cell), address, value);
        }
    }

    pub(super) fn clone_of(&mut self, object: NodeId) -> Option<NodeId> {
        let Some((class, kind)) = self.array_class(object) else { return self.clone_of_instance(object) };
        let (id, length, zero) = (self.class_id(object), self.length(object), self.graph.int(0));
        let stamp = self.stamp(object).intersection(stamp_of_class(self.vm, Some(class)), self.vm);
        let copy = self.allocate_array(id, Cell::of(kind), length, stamp.intersection(Stamp::NON_NULL, self.vm));
        self.copy_elements(kind, [object, zero], [copy, zero], length);
        Some(copy)
    }

    fn clone_of_instance(&mut self, object: NodeId) -> Option<NodeId> {
        let class = self.stamp(object).exact_class()?;
        let (info, cloneable) = (self.vm.class(class), self.vm.jdk_class("java/lang/Cloneable")?);
        let size = info.instance_size.filter(|&size| size <= LARGEST_CLONE && info.can_virtualise)?;
        self.vm.is_subtype(class, cloneable).then_some(())?;
        let copy = self.new_instance(class);
        for offset in layout::HEADER_BYTES as u32..size {
            if let Some(field) = self.vm.field_at(class, offset) {
                let value = self.load_field(&field, object);
                self.store_field(&field, copy, value);
            }
        }
        Some(copy)
    }
}
