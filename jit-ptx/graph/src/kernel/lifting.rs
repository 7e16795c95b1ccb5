//! Turns the loads that are the same in every iteration into arguments, which the host reads once.
//!
//! A proof about a launch is then about the very values that the kernel uses, whatever other threads store meanwhile.

use std::sync::Arc;

use cortado_api::{LiveHeap, ObjectConstant, VmView};
use cortado_classfile::Kind;
use hashbrown::HashSet;

use super::function::place_of;
use super::parameter;
use crate::analysis::Cfg;
use crate::build::CARRIED;
use crate::ir::{Access, Cell, Constant, Graph, Location, NodeId, Op, OpKind, Stamp, Type};
use crate::passes::AliasClass;

/// Further loads stay in the kernel.
const MAX_ARGUMENTS: usize = 96;

/// A value that is known before a launch.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Word {
    Argument(usize),
    Object(ObjectConstant),
    /// As a base, the address of a mirror.
    Bits(u64),
}

impl Word {
    pub fn of(graph: &Graph, node: NodeId) -> Option<Self> {
        match node.present().map(|node| graph.op(node)) {
            None => Some(Self::Bits(0)),
            Some(&Op::Parameter { index: index @ 1..CARRIED }) => Some(Self::Argument(index as usize - 1)),
            Some(&Op::Constant { value: Constant::Object { object } }) => Some(Self::Object(object)),
            Some(Op::Constant { value }) => value.bits().map(Self::Bits),
            _ => None,
        }
    }

    pub fn node(self, graph: &mut Graph, ty: Type) -> NodeId {
        match self {
            Self::Argument(index) => parameter(graph, 1 + index, Stamp::any(ty)),
            Self::Object(object) => graph.add_constant(Constant::Object { object }),
            Self::Bits(bits) => graph.add_constant(Constant::integer(ty, bits as i64)),
        }
    }

    pub fn value(self, heap: &dyn LiveHeap, arguments: &[u64]) -> u64 {
        match self {
            Self::Argument(index) => arguments[index],
            Self::Object(object) => heap.address_of(object),
            Self::Bits(bits) => bits,
        }
    }
}

pub(super) struct Lifted {
    pub access: Access,
    pub address: [Word; 2],
    /// The source line of the load, if the kernel stores to cells of its kind.
    pub contested: Option<Arc<str>>,
}

impl Lifted {
    /// Zero if there is no such cell, in which case a check in the kernel keeps it from being used.
    pub fn read(&self, heap: &dyn LiveHeap, arguments: &[u64]) -> u64 {
        let [object, index] = self.address.map(|word| word.value(heap, arguments));
        match self.access.location {
            _ if object == 0 => None,
            Location::Length => heap.length(object).map(u64::from),
            _ => read_cell(heap, self.access, object, (index as i32).into()),
        }
        .unwrap_or(0)
    }
}

pub(super) fn read_cell(heap: &dyn LiveHeap, access: Access, object: u64, index: i128) -> Option<u64> {
    let offset = u32::try_from(i128::from(access.offset) + (index << access.shift)).ok()?;
    // One instruction loads from arrays of `byte` and of `boolean`.
    let flag = || heap.read(object, offset, Kind::Boolean).filter(|_| access.cell == Cell::I8);
    heap.read(object, offset, access.cell.kind()).or_else(flag)
}

/// Appends the new arguments to `types`. A cell that the kernel might store to is lifted only if that `is_checked`.
pub(super) fn lift(graph: &mut Graph, vm: &dyn VmView, types: &mut Vec<Type>, is_checked: bool) -> Vec<Lifted> {
    let stored =
        |node| if let Op::Store { access, .. } = *graph.op(node) { Some(AliasClass::of(access)) } else { None };
    let written: HashSet<AliasClass> = graph.nodes_of(OpKind::Store).filter_map(stored).collect();
    let (first, mut lifted) = (types.len(), Vec::<Lifted>::new());
    for node in Cfg::of(graph).blocks.into_iter().flat_map(|block| block.nodes) {
        let Op::Load { access } = *graph.op(node) else { continue };
        let [Some(base), Some(index)] = graph.operands(node).map(|operand| Word::of(graph, operand)) else { continue };
        let is_contested = written.contains(&AliasClass::of(access));
        let known = lifted.iter().position(|other| (other.access, other.address) == (access, [base, index]));
        if matches!(access.location, Location::Header | Location::Immutable)
            || is_contested && !is_checked
            || known.is_none() && types.len() >= MAX_ARGUMENTS
        {
            continue;
        }
        let number = known.unwrap_or_else(|| {
            let contested = is_contested.then(|| place_of(graph, vm, node).into());
            types.push(graph.ty(node));
            lifted.push(Lifted { access, address: [base, index], contested });
            lifted.len() - 1
        });
        // What is known of an object may hold only on this load's path.
        let stamp = Stamp::of_cell(access.cell);
        let stamp = if access.location == Location::Length { graph.stamp(node) } else { stamp };
        let argument = parameter(graph, 1 + first + number, stamp);
        graph.replace(node, argument);
    }
    lifted
}
