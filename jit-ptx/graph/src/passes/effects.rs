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
    /// With the store, if there is just one.
    writes: HashMap<AliasClass, Option<NodeId>>,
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
                    Effect::Writes(access) => {
                        effects
                            .writes
                            .entry(AliasClass::of(access))
                            .and_modify(|only| *only = None)
                            .or_insert(Some(node));
                    }
                    Effect::WritesElements(cell) => _ = effects.elements.insert(cell),
                    Effect::Anything => effects.anything = true,
                }
            }
            (body.start, effects)
        };
        cfg.loops().map(effects_of).collect()
    }

    /// Whether nothing but the loop's plain stores can change what a load gives.
    fn is_in_sight(&self, access: Access) -> bool {
        let is_copied_to = self.elements.iter().any(|&cell| AliasClass::of(access).is_among(cell));
        !access.volatile && access.location.is_exact() && !self.anything && !is_copied_to
    }

    /// Whether a load gives the same in every turn.
    pub fn preserves(&self, access: Access) -> bool {
        access.location.is_immutable() || self.is_in_sight(access) && !self.writes.contains_key(&AliasClass::of(access))
    }

    /// The one store that can change what a load gives.
    pub fn only_store(&self, access: Access) -> Option<NodeId> {
        *self.writes.get(&AliasClass::of(access)).filter(|_| self.is_in_sight(access))?
    }
}
