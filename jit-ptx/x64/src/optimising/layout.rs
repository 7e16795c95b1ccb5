//! Orders the blocks so that the busiest edges need no jump, by joining chains of blocks as Pettis and Hansen do.

use super::lir::Lir;

pub struct Layout {
    /// The blocks that have code, the entry first and the cold ones last.
    pub order: Vec<usize>,
    /// Where a jump to each block really goes: past the blocks that only jump on.
    pub targets: Vec<usize>,
}

/// Falling through saves a whole instruction on an unconditional edge. Preferring those puts a loop's test last.
const UNCONDITIONAL_WEIGHT: f64 = 1.25;

impl Layout {
    pub fn new(lir: &Lir, is_empty: impl Fn(usize) -> bool) -> Self {
        let blocks = &lir.blocks;
        let mut targets: Vec<_> = (0..blocks.len()).collect();
        for (id, block) in blocks.iter().enumerate().skip(1).rev() {
            let is_loop_header = block.predecessors.iter().any(|predecessor| predecessor.index() >= id);
            if !is_loop_header && is_empty(id) {
                targets[id] = targets[block.successors[0].index()];
            }
        }

        let mut edges = Vec::new();
        for (from, block) in blocks.iter().enumerate().filter(|&(id, _)| targets[id] == id) {
            for successor in &block.successors {
                let to = targets[successor.index()];
                let weight = match block.successors.len() {
                    1 => block.frequency * UNCONDITIONAL_WEIGHT,
                    _ => blocks[successor.index()].frequency,
                };
                if block.is_cold == blocks[to].is_cold || from == 0 && block.successors.len() == 1 {
                    edges.push((weight, from, to));
                }
            }
        }
        edges.sort_by(|a, b| b.0.total_cmp(&a.0));

        let mut next = vec![None; blocks.len()];
        let mut is_first = vec![true; blocks.len()];
        // For the first block of a chain its last, and for the last its first.
        let mut other_end: Vec<_> = (0..blocks.len()).collect();
        for (_, from, to) in edges {
            if next[from].is_none() && is_first[to] && other_end[from] != to {
                (next[from], is_first[to]) = (Some(to), false);
                let (first, last) = (other_end[from], other_end[to]);
                (other_end[first], other_end[last]) = (last, first);
            }
        }
        let mut chains: Vec<_> = (0..blocks.len()).filter(|&id| is_first[id] && targets[id] == id).collect();
        chains.sort_by_key(|&first| first != 0 && blocks[first].is_cold);
        let order = chains.into_iter().flat_map(|first| std::iter::successors(Some(first), |&id| next[id])).collect();
        Self { order, targets }
    }
}
