//! A tree that grows at its leaves and answers questions about ancestors in logarithmic time.

#[derive(Clone, Copy)]
struct Entry {
    parent: u32,
    /// An ancestor, chosen so that jumps have the lengths of skew-binary digits.
    jump: u32,
    depth: u32,
}

/// Entry 0 is the root.
pub struct DominatorTree(Vec<Entry>);

impl Default for DominatorTree {
    fn default() -> Self {
        Self(vec![Entry { parent: 0, jump: 0, depth: 0 }])
    }
}

impl DominatorTree {
    #[inline]
    fn entry(&self, index: u32) -> Entry {
        self.0[index as usize]
    }

    /// Adds a leaf and returns its number.
    pub fn add(&mut self, parent: usize) -> usize {
        let above = self.0[parent];
        let far = self.entry(above.jump);
        let doubles = above.depth - far.depth == far.depth - self.entry(far.jump).depth;
        let jump = if doubles { far.jump } else { parent as u32 };
        self.0.push(Entry { parent: parent as u32, jump, depth: above.depth + 1 });
        self.0.len() - 1
    }

    pub fn parent(&self, index: usize) -> usize {
        self.0[index].parent as usize
    }

    #[inline]
    fn ancestor_at(&self, index: usize, depth: u32) -> usize {
        let mut index = index as u32;
        while self.entry(index).depth > depth {
            let entry = self.entry(index);
            index = if self.entry(entry.jump).depth >= depth { entry.jump } else { entry.parent };
        }
        index as usize
    }

    #[inline]
    pub fn dominates(&self, above: usize, below: usize) -> bool {
        above <= below && self.ancestor_at(below, self.0[above].depth) == above
    }

    pub fn common_ancestor(&self, a: usize, b: usize) -> usize {
        let depth = self.0[a].depth.min(self.0[b].depth);
        let (mut a, mut b) = (self.ancestor_at(a, depth) as u32, self.ancestor_at(b, depth) as u32);
        while a != b {
            let (first, second) = (self.entry(a), self.entry(b));
            (a, b) = if first.jump == second.jump { (first.parent, second.parent) } else { (first.jump, second.jump) };
        }
        a as usize
    }
}
