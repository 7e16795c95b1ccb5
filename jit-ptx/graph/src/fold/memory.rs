//! Loads whose results are known without reading memory at run time.

use cortado_api::{ClassId, KnownValue, ObjectConstant, SubtypeTest, VmView};
use cortado_heap::layout;

use crate::ir::{Access, BinaryOp, Constant, Graph, Location, NodeId, Op, OpKind, Stamp};

pub fn constant_of(graph: &Graph, node: NodeId) -> Option<ObjectConstant> {
    if let Constant::Object { object } = graph.constant(node)? { Some(object) } else { None }
}

/// Null, or an instance of `class`.
pub fn stamp_of_class(vm: &dyn VmView, class: Option<ClassId>) -> Stamp {
    let exact = class.is_some_and(|class| vm.class(class).subtype_test == SubtypeTest::Exact);
    Stamp::Object { class, exact, non_null: false }
}

pub fn known_node(graph: &mut Graph, vm: &dyn VmView, value: KnownValue) -> NodeId {
    let value = match value {
        KnownValue::Int(value) => Constant::Int { value },
        KnownValue::Long(value) => Constant::Long { value },
        KnownValue::Float(value) => Constant::Float { bits: value.to_bits() },
        KnownValue::Double(value) => Constant::Double { bits: value.to_bits() },
        KnownValue::Null => Constant::Null,
        KnownValue::Object(object) => {
            let op = Op::Constant { value: Constant::Object { object } };
            return graph.unique(op, &[], Stamp::exactly(vm.class_of(object)));
        }
    };
    graph.add_constant(value)
}

/// The result of a load without an index from `base`, which has `stamp`.
pub fn known_load(graph: &mut Graph, vm: &dyn VmView, access: Access, base: NodeId, stamp: Stamp) -> Option<NodeId> {
    match access.location {
        Location::Header => Some(graph.int((stamp.exact_class()?.0 << layout::CLASS_SHIFT) as i32)),
        // Users of the load count on its stamp wherever they are shared, even where nothing was allocated.
        Location::Length if graph.kind(base) == OpKind::NewArray => {
            Some(graph.binary_with(BinaryOp::Max, graph.input(base, 2), 0))
        }
        Location::Length => Some(graph.int(vm.array_length(constant_of(graph, base)?)? as i32)),
        Location::Field { .. } if let Op::Box { class, cell, .. } = *graph.op(base) => {
            (access == Access::boxed(class, cell)).then(|| graph.input(base, 1))
        }
        Location::Field { class } => {
            let object = constant_of(graph, base).filter(|&object| vm.is_subtype(vm.class_of(object), class))?;
            let field = vm.field_at(class, access.offset as u32).filter(|f| f.is_trusted_final || f.is_stable)?;
            let value = known_node(graph, vm, vm.read(object, field.offset, field.kind)?);
            (!field.is_stable || graph.constant(value)?.bits() != Some(0)).then_some(value)
        }
        _ => None,
    }
}
