//! The part of a method that a bound covers, and its loops.

use cortado_classfile::{BlockId, Code, ConstantPool, Flow, Instruction};

pub(crate) struct Loop {
    pub header: BlockId,
    /// Whether each block is in the loop.
    pub contains: Vec<bool>,
    /// The blocks that branch back to the header.
    pub latches: Vec<BlockId>,
    /// The blocks outside that lead to the header.
    pub entries: Vec<BlockId>,
    /// How many loops are around it.
    pub depth: usize,
}

/// The blocks that lie on a way from the entry to a return on which nothing is thrown.
pub(crate) struct Graph {
    pub flow: Flow,
    /// In reverse postorder. Empty if the method always throws.
    pub blocks: Vec<BlockId>,
    /// A loop comes before the loops in it.
    pub loops: Vec<Loop>,
    /// Each block's immediate dominator.
    dominators: Vec<BlockId>,
}

/// Whether each block can be reached from `starts`, without going on from `barrier`.
fn reach(edges: &[Vec<BlockId>], starts: impl IntoIterator<Item = BlockId>, barrier: Option<BlockId>) -> Vec<bool> {
    let (mut reached, mut pending) = (vec![false; edges.len()], Vec::from_iter(starts));
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut reached[block as usize], true) && Some(block) != barrier {
            pending.extend(&edges[block as usize]);
        }
    }
    reached
}

impl Graph {
    /// Fails with a bci and a reason where no loop bound could describe the control flow.
    pub fn new(code: &Code, pool: &ConstantPool) -> Result<Graph, (u32, &'static str)> {
        let flow = Flow::new(code, pool);
        let all = 0..flow.blocks().len() as BlockId;
        let successors: Vec<_> = all.clone().map(|block| flow.successors(block).to_vec()).collect();
        let mut predecessors = vec![Vec::new(); all.len()];
        let entered = reach(&successors, [0], None);
        for from in all.clone().filter(|&block| entered[block as usize]) {
            successors[from as usize].iter().for_each(|&to| predecessors[to as usize].push(from));
        }
        let exits = all.filter(|&block| entered[block as usize] && successors[block as usize].is_empty());
        let returns =
            |&block: &BlockId| matches!(flow.instructions(code, block).last(), Some((_, Instruction::Return(_))));
        let (ends, live) =
            (reach(&predecessors, exits.clone(), None), reach(&predecessors, exits.filter(returns), None));
        let order = flow.reverse_postorder().iter().copied();
        if let Some(block) =
            order.clone().find(|&id| entered[id as usize] && !ends[id as usize] && flow.block(id).is_loop_header)
        {
            return Err((flow.block(block).start, "unbounded loop: it has no exit; make the loop's body the target"));
        }

        let blocks = reverse_postorder(&successors, &live);
        let mut rank = vec![usize::MAX; live.len()];
        blocks.iter().enumerate().for_each(|(position, &block)| rank[block as usize] = position);
        let mut graph = Graph { flow, blocks, loops: Vec::new(), dominators: vec![0; live.len()] };
        // Where every back edge goes to a dominator, one pass over the forward edges finds the dominators.
        for &block in &graph.blocks {
            let (forward, latches): (Vec<BlockId>, Vec<BlockId>) =
                predecessors[block as usize].iter().partition(|&&from| rank[from as usize] < rank[block as usize]);
            let meet = |mut first: BlockId, mut second: BlockId| {
                while first != second {
                    let later = if rank[first as usize] > rank[second as usize] { &mut first } else { &mut second };
                    *later = graph.dominators[*later as usize];
                }
                first
            };
            graph.dominators[block as usize] = forward.iter().copied().reduce(meet).unwrap_or(0);
            if !latches.is_empty() {
                let contains = reach(&predecessors, latches.iter().copied().chain([block]), Some(block));
                if block != 0 && contains[0] {
                    return Err((graph.flow.block(block).start, "the loop has more than one entry; restructure it"));
                }
                let depth = graph.loops_around(block).count();
                graph.loops.push(Loop { header: block, contains, latches, entries: forward, depth });
            }
        }
        Ok(graph)
    }

    pub fn dominates(&self, dominator: BlockId, block: BlockId) -> bool {
        let mut chain =
            std::iter::successors(Some(block), |&block| (block != 0).then(|| self.dominators[block as usize]));
        chain.any(|block| block == dominator)
    }

    /// The bci of a loop's header.
    pub fn start(&self, a_loop: &Loop) -> u32 {
        self.flow.block(a_loop.header).start
    }

    pub fn loop_at(&self, header: u32) -> Option<&Loop> {
        self.loops.iter().find(|a_loop| self.start(a_loop) == header)
    }

    /// The loops within another, at any depth.
    pub fn loops_in(&self, outer: &Loop) -> impl Iterator<Item = &Loop> {
        self.loops.iter().filter(|inner| inner.depth > outer.depth && outer.contains[inner.header as usize])
    }

    /// The loops around a block, innermost first.
    pub fn loops_around(&self, block: BlockId) -> impl Iterator<Item = &Loop> {
        self.loops.iter().rev().filter(move |a_loop| a_loop.contains[block as usize])
    }
}

fn reverse_postorder(successors: &[Vec<BlockId>], live: &[bool]) -> Vec<BlockId> {
    let (mut order, mut unseen) = (Vec::new(), live.to_vec());
    let mut path = Vec::from_iter(std::mem::take(&mut unseen[0]).then_some((0, 0)));
    while let Some((block, next)) = path.pop() {
        match successors[block as usize].get(next) {
            None => order.push(block),
            Some(&successor) => {
                path.push((block, next + 1));
                path.extend(std::mem::take(&mut unseen[successor as usize]).then_some((successor, 0)));
            }
        }
    }
    order.reverse();
    order
}
