//! A bound on a loop, and the attribute in which an optimised jar carries such bounds.

use super::graph::Graph;

/// The name of the attribute of `Code`. It has a byte for its format, and then a row for each bound.
pub(crate) const ATTRIBUTE: &str = "CortadoLoopBounds";
const FORMAT: u8 = 1;

/// The loop at the bci `header` takes at most `turns` back edges for each entry of the loop at `scope`,
/// which is the same loop or one around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LoopBound {
    pub header: u32,
    pub scope: u32,
    pub turns: u64,
}

impl LoopBound {
    pub fn encode(bounds: &[LoopBound]) -> Vec<u8> {
        let row = |it: &LoopBound| {
            (u128::from(it.header) << 96 | u128::from(it.scope) << 64 | u128::from(it.turns)).to_be_bytes()
        };
        [FORMAT].into_iter().chain(bounds.iter().flat_map(row)).collect()
    }

    pub(super) fn decode(attribute: &[u8]) -> Option<Vec<LoopBound>> {
        let (rows, []) = attribute.strip_prefix(&[FORMAT])?.as_chunks() else { return None };
        let bound =
            |bits: u128| LoopBound { header: (bits >> 96) as u32, scope: (bits >> 64) as u32, turns: bits as u64 };
        Some(rows.iter().map(|&row| bound(u128::from_be_bytes(row))).collect())
    }

    /// The bound in code where tidying may have removed the loop or its scope.
    pub(super) fn within(self, graph: &Graph) -> Option<LoopBound> {
        let mut around = graph.loops_around(graph.loop_at(self.header)?.header);
        Some(if around.any(|outer| graph.start(outer) == self.scope) {
            self
        } else {
            LoopBound { scope: self.header, ..self }
        })
    }
}
