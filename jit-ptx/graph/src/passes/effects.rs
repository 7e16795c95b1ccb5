//! Which memory a node or a loop may change.

use hashbrown::{HashMap, HashSet};

use crate::analysis::Cfg;
use crate::ir::{Access, Graph, Location, NodeId, Op, Type};

/// Accesses overlap only if they agree in this.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct AliasClass(Location, i32, u8, Type);

impl AliasClass {
    pub fn of(access: Access) -> Self {
        Self(access.location, access.offset, access.cell.shift(), access.cell.ty())
    }
}

pub(super) enum Effect {
    None,
    Writes(Access),
    /// It writes unknown memory, or makes other threads' writes visible.
    Anything,
}

impl Effect {
    pub fn of(graph: &Graph, node: NodeId) -> Self {
        match *graph.op(node) {
            Op::Store { access, .. } if !access.volatile && access.location != Location::Any => Self::Writes(access),
            Op::Load { access } if access.volatile => Self::Anything,
            Op::Store { .. } | Op::Atomic { .. } | Op::Fence { .. } | Op::Pause => Self::Anything,
            Op::VectorLoop { .. } => Self::Anything,
            Op::Call { .. } | Op::InitialiseClass { .. } | Op::MonitorEnter => Self::Anything,
            _ => Self::None,
        }
    }
}

#[derive(Default)]
pub(super) struct LoopEffects {
    anything: bool,
    writes: HashSet<AliasClass>,
}

impl LoopEffects {
    /// The effects of each loop, by its header.
    pub fn of(graph: &Graph, cfg: &Cfg) -> HashMap<usize, Self> {
        let effects_of = |body: std::ops::Range<usize>| {
            let mut effects = Self::default();
            for &node in cfg.blocks[body.clone()].iter().flat_map(|block| &block.nodes) {
                match Effect::of(graph, node) {
                    Effect::None => {}
                    Effect::Writes(access) => _ = effects.writes.insert(AliasClass::of(access)),
                    Effect::Anything => effects.anything = true,
                }
            }
            (body.start, effects)
        };
        cfg.loops().map(effects_of).collect()
    }

    /// Whether a load gives the same in every turn.
    pub fn preserves(&self, access: Access) -> bool {
        let is_plain = !access.volatile && access.location != Location::Any;
        access.location.is_immutable() || is_plain && !self.anything && !self.writes.contains(&AliasClass::of(access))
    }
}
