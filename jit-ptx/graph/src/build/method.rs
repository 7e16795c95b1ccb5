//! What the builder needs to know about a method's bytecode before it parses it.

use std::ops::Range;

use cortado_api::MethodInfo;
use cortado_classfile::{BlockId, Code, Flow, Instruction, Liveness};
use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::analysis::LoopNest;

pub(crate) struct Outline {
    pub flow: Flow,
    pub liveness: Liveness,
    /// Each block's place in reverse postorder, which is how `nest` numbers blocks.
    pub rank: Vec<usize>,
    pub nest: LoopNest,
    /// By rank.
    spans: Vec<Range<usize>>,
    /// For the rank of each loop's header, which locals the loop assigns.
    assigned: HashMap<usize, Vec<bool>>,
}

impl Outline {
    pub fn of(method: &MethodInfo<'_>) -> Result<Self, &'static str> {
        let code = method.code.ok_or("it has no bytecode")?;
        let flow = Flow::new(code, method.pool);
        let order = flow.reverse_postorder();
        let mut rank = vec![usize::MAX; flow.blocks().len()];
        order.iter().enumerate().for_each(|(index, &block)| rank[block as usize] = index);
        let mut predecessors = vec![SmallVec::<[usize; 2]>::new(); order.len()];
        for (index, &block) in order.iter().enumerate() {
            let handlers = flow.handlers(block).iter().map(|catch| &catch.block);
            flow.successors(block).iter().chain(handlers).for_each(|&to| predecessors[rank[to as usize]].push(index));
        }
        let nest = LoopNest::find(&predecessors).ok_or("it has a loop with several entries")?;
        let mut assigned = HashMap::new();
        for (index, &block) in order.iter().enumerate().filter(|&(index, _)| nest.loops_of(index).next().is_some()) {
            for (_, instruction) in flow.instructions(code, block) {
                if let Instruction::Store(_, local) | Instruction::Increment(local, _) = instruction {
                    for header in nest.loops_of(index) {
                        let locals = assigned.entry(header).or_insert_with(|| vec![false; code.max_locals.into()]);
                        locals[usize::from(local)] = true;
                    }
                }
            }
        }
        Ok(Self { liveness: Liveness::new(code, &flow), flow, rank, spans: nest.spans(), nest, assigned })
    }

    pub fn is_header(&self, block: BlockId) -> bool {
        self.nest.is_header(self.rank[block as usize])
    }

    pub fn loop_contains(&self, header: BlockId, block: BlockId) -> bool {
        let [whole, part] = [header, block].map(|it| &self.spans[self.rank[it as usize]]);
        self.is_header(header) && whole.contains(&part.start)
    }

    /// The block and the bci of each invoke, in the order in which they are parsed.
    pub fn calls<'a>(&'a self, code: &'a Code) -> impl Iterator<Item = (BlockId, u32)> + 'a {
        self.flow.reverse_postorder().iter().flat_map(move |&block| {
            let invokes = self.flow.instructions(code, block).filter(|it| matches!(it.1, Instruction::Invoke(..)));
            invokes.map(move |(bci, _)| (block, bci))
        })
    }

    pub fn ends_in_throw(&self, code: &Code, block: BlockId) -> bool {
        matches!(self.flow.instructions(code, block).last(), Some((_, Instruction::Throw)))
    }

    pub fn loop_depth(&self, block: BlockId) -> usize {
        self.nest.loops_of(self.rank[block as usize]).count()
    }

    pub fn loop_assigns(&self, header: BlockId, local: usize) -> bool {
        self.assigned.get(&self.rank[header as usize]).is_some_and(|locals| locals[local])
    }
}
