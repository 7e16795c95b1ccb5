//! Which memory a node or a loop may change.

use hashbrown::{HashMap, HashSet};

use crate::analysis::Cfg;
use crate::ir::{Access, Cell, Graph, Location, NodeId, Op, Type};

/// Accesses overlap only if they agree in this.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct AliasClass(Location, i32, u8, Type);

impl AliasClass {
    #[inline]
    pub fn of(access: Access) -> Self {
        Self(access.location, access.offset, access.cell.shift(), access.cell.ty())
    }

    /// Whether [`Effect::WritesElements`] reaches the class.
    pub(super) fn is_among(self, elements: Option<Cell>) -> bool {
        let is_primitive = self.0 == Location::Element && self.3 != Type::Reference;
        elements.map_or(is_primitive, |cell| self == Self::of(Access::element(cell)))
    }
}

pub(super) enum Effect {
    None,
    Writes(Access),
    /// Some elements of arrays with this cell, or with any primitive one.
    WritesElements(Option<Cell>),
    /// It writes unknown memory, or makes other threads' writes visible.
    Anything,
}

impl Effect {
    pub fn of(graph: &Graph, node: NodeId) -> Self {
        match *graph.op(node) {
            Op::Store { access, .. } if !access.volatile && access.location.is_exact() => Self::Writes(access),
            Op::Store { access, .. } if !access.volatile && access.location == Location::Raw => {
                Self::WritesElements(None)
            }
            Op::Copy { cell } => Self::WritesElements(Some(cell)),
            Op::Load { access } if access.volatile => Self::Anything,
            Op::Store { .. } | Op::Atomic { .. } | Op::Fence { .. } | Op::Pause => Self::Anything,
            Op::VectorLoop { .. } => Self::WritesElements(None),
            Op::Call { .. } | Op::InitialiseClass { .. } | Op::MonitorEnter => Self::Anything,
            _ => Self::None,
        }
    }
}

#[derive(Default)]
pub(super) struct LoopEffects {
    anything: bool,
    writes: HashSet<AliasClass>,
    elements: HashSet<Option<Cell>>,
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
                    Effect::WritesElements(cell) => _ = effects.elements.insert(cell),
                    Effect::Anything => effects.anything = true,
                }
            }
            (body.start, effects)
        };
        cfg.loops().map(effects_of).collect()
    }

    /// Whether a load gives the same in every turn.
    pub fn preserves(&self, access: Access) -> bool {
        let (class, is_plain) = (AliasClass::of(access), !access.volatile && access.location.is_exact());
        let is_written = self.writes.contains(&class) || self.elements.iter().any(|&cell| class.is_among(cell));
        access.location.is_immutable() || is_plain && !self.anything && !is_written
    }
}
