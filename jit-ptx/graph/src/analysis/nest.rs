//! The natural loops of any flow graph whose blocks are numbered in reverse postorder.

use std::ops::Range;

/// A loop is named by its header.
pub struct LoopNest {
    /// For each block, the loop around it. For a header, that is the loop around its own.
    around: Vec<Option<usize>>,
    is_header: Vec<bool>,
}

impl LoopNest {
    /// `None` if some loop can be entered other than through its header.
    pub fn find<P: AsRef<[usize]>>(predecessors: &[P]) -> Option<Self> {
        let mut nest = Self { around: vec![None; predecessors.len()], is_header: vec![false; predecessors.len()] };
        let mut work: Vec<usize> = Vec::new();
        for header in (0..predecessors.len()).rev() {
            work.extend(predecessors[header].as_ref().iter().filter(|&&from| from >= header));
            nest.is_header[header] = !work.is_empty();
            while let Some(block) = work.pop() {
                let outermost = std::iter::successors(Some(block), |&block| nest.around[block]).last()?;
                if outermost < header {
                    return None;
                } else if outermost != header {
                    nest.around[outermost] = Some(header);
                    work.extend(predecessors[outermost].as_ref());
                }
            }
        }
        Some(nest)
    }

    pub fn is_header(&self, block: usize) -> bool {
        self.is_header[block]
    }

    /// The loop around a block, other than one that it heads.
    pub fn around(&self, block: usize) -> Option<usize> {
        self.around[block]
    }

    /// For each block, its place in an order that keeps each loop's blocks together, up to the end of its own loop.
    pub fn spans(&self) -> Vec<Range<usize>> {
        let mut sizes = vec![1; self.around.len()];
        for block in (0..sizes.len()).rev() {
            self.around[block].into_iter().for_each(|header| sizes[header] += sizes[block]);
        }
        // While a loop's members are being placed, its span ends after the last of them.
        let (mut spans, mut outermost) = (Vec::<Range<usize>>::with_capacity(sizes.len()), 0);
        for (block, size) in sizes.into_iter().enumerate() {
            let next = self.around[block].map_or(&mut outermost, |header| &mut spans[header].end);
            let start = std::mem::replace(next, *next + size);
            spans.push(start..start + 1);
        }
        spans
    }

    /// The loops that a block belongs to, the innermost first.
    pub fn loops_of(&self, block: usize) -> impl Iterator<Item = usize> {
        let innermost = if self.is_header[block] { Some(block) } else { self.around[block] };
        std::iter::successors(innermost, |&header| self.around[header])
    }
}
