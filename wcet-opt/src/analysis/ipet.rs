//! Implicit path enumeration: the worst case as an integer program over the counts of edges.
//!
//! While each bound speaks of one loop, the program falls apart into longest paths, which are found exactly and
//! quickly. The general solver is needed only where that answer breaks a bound over an enclosing loop.

use cortado_classfile::BlockId;
use microlp::{ComparisonOp, OptimizationDirection, Problem, SolveOptions};

use super::LoopBound;
use super::graph::{Graph, Loop};

/// Past these the general solver is not asked, as its floating point could lose a cycle or its search take too long.
/// The answer without it is safe, but higher.
const MAX_SOLVER_COUNT: u64 = 1 << 26;
const MAX_SOLVER_CYCLES: u64 = 1 << 40;
const MAX_SOLVER_NODES: u64 = 2000;

pub(super) struct Ipet<'a> {
    pub graph: &'a Graph,
    /// The cycles of each block, or `None` if it cannot run.
    pub costs: &'a [Option<u64>],
    /// The edges that control can take, in the order of their sources in the graph.
    pub edges: &'a [(BlockId, BlockId)],
    /// Every loop must have one.
    pub bounds: &'a [LoopBound],
}

/// How often each block runs, and how many back edges each loop takes, by its header.
#[derive(Debug)]
pub(super) struct Counts {
    pub blocks: Vec<u64>,
    turns: Vec<u64>,
}

/// For each block, the cycles of the dearest way up to its end, and the block before it on that way.
type Ways = Vec<Option<(u64, Option<BlockId>)>>;

impl Ipet<'_> {
    /// The worst case, which saturates, and its counts. Gives `None` if no way leads to a return.
    pub fn solve(&self) -> Option<(u64, Counts)> {
        let mut counts = self.longest_paths()?;
        let is_small =
            self.cycles(&counts) < MAX_SOLVER_CYCLES && counts.blocks.iter().all(|&it| it < MAX_SOLVER_COUNT);
        if is_small && !self.keeps_bounds(&counts) {
            counts = self.integer_program(MAX_SOLVER_NODES).unwrap_or(counts);
        }
        Some((self.cycles(&counts), counts))
    }

    /// The most back edges for one entry of a loop.
    pub fn turns(&self, a_loop: &Loop) -> u64 {
        let own = self.bounds.iter().filter(|bound| bound.header == self.graph.start(a_loop));
        own.map(|bound| bound.turns).min().unwrap_or(u64::MAX)
    }

    fn cycles(&self, counts: &Counts) -> u64 {
        let products =
            counts.blocks.iter().zip(self.costs).map(|(count, cost)| count.saturating_mul(cost.unwrap_or(0)));
        products.fold(0, u64::saturating_add)
    }

    fn loops_of(&self, bound: &LoopBound) -> Option<(&Loop, &Loop)> {
        self.graph.loop_at(bound.header).zip(self.graph.loop_at(bound.scope))
    }

    fn keeps_bounds(&self, Counts { blocks, turns }: &Counts) -> bool {
        self.bounds.iter().all(|bound| {
            self.loops_of(bound).is_none_or(|(inner, scope)| {
                let entries = blocks[scope.header as usize] - turns[scope.header as usize];
                turns[inner.header as usize] <= entries.saturating_mul(bound.turns)
            })
        })
    }

    fn is_back_edge(&self, from: BlockId, to: BlockId) -> bool {
        self.graph.loops.iter().any(|a_loop| a_loop.header == to && a_loop.contains[from as usize])
    }

    /// Every entry of a loop takes its dearest turn as often as it may, and that price goes on its header.
    fn longest_paths(&self) -> Option<Counts> {
        let forward: Vec<_> = self.edges.iter().copied().filter(|&(from, to)| !self.is_back_edge(from, to)).collect();
        let dearest = |weights: &[Option<u64>], start: BlockId, ends: &mut dyn Iterator<Item = BlockId>| {
            let mut ways: Ways = vec![None; weights.len()];
            ways[start as usize] = weights[start as usize].map(|weight| (weight, None));
            for &(from, to) in &forward {
                let longer = ways[from as usize].zip(weights[to as usize]);
                let longer = longer.map(|((cycles, _), weight)| (cycles.saturating_add(weight), Some(from)));
                ways[to as usize] = ways[to as usize].max(longer);
            }
            let (cycles, end) = ends.filter_map(|end| Some((ways[end as usize]?.0, end))).max()?;
            Some((cycles, Vec::from_iter(std::iter::successors(Some(end), |&block| ways[block as usize]?.1))))
        };
        let (mut weights, mut dearest_turns) = (self.costs.to_vec(), Vec::new());
        for a_loop in self.graph.loops.iter().rev() {
            let mut latches =
                a_loop.latches.iter().copied().filter(|&from| self.edges.contains(&(from, a_loop.header)));
            if let Some((cycles, way)) = dearest(&weights, a_loop.header, &mut latches) {
                let weight = &mut weights[a_loop.header as usize];
                *weight = weight.map(|own| own.saturating_add(cycles.saturating_mul(self.turns(a_loop))));
                dearest_turns.push((a_loop, way));
            }
        }
        let mut returns = self.graph.blocks.iter().copied().filter(|&id| self.graph.flow.successors(id).is_empty());
        let (mut blocks, mut turns) = (vec![0u64; weights.len()], vec![0; weights.len()]);
        dearest(&weights, 0, &mut returns)?.1.into_iter().for_each(|block| blocks[block as usize] = 1);
        for (a_loop, way) in dearest_turns.into_iter().rev() {
            let count = blocks[a_loop.header as usize].saturating_mul(self.turns(a_loop));
            turns[a_loop.header as usize] = count;
            way.into_iter().for_each(|block| blocks[block as usize] = blocks[block as usize].saturating_add(count));
        }
        Some(Counts { blocks, turns })
    }

    /// Gives `None` unless the solver proves its answer to be the largest.
    fn integer_program(&self, node_limit: u64) -> Option<Counts> {
        let mut problem = Problem::new(OptimizationDirection::Maximize);
        // Each edge as its source, its target and its count. The entry is an edge from nowhere.
        let mut edges = vec![(None, 0, problem.add_var(0.0, (1.0, 1.0)))];
        for &(from, to) in self.edges {
            if let Some(cost) = self.costs[from as usize].and(self.costs[to as usize]) {
                edges.push((Some(from), to, problem.add_integer_var(cost as f64, (0.0, f64::INFINITY))));
            }
        }
        let mut balances = vec![Vec::new(); self.costs.len()];
        for &(from, to, count) in edges.iter().filter(|&&(from, to, _)| from != Some(to)) {
            balances[to as usize].push((count, 1.0));
            from.inspect(|&from| balances[from as usize].push((count, -1.0)));
        }
        for &block in self.graph.blocks.iter().filter(|&&block| !self.graph.flow.successors(block).is_empty()) {
            problem.add_constraint(&balances[block as usize][..], ComparisonOp::Eq, 0.0);
        }
        let is_back = |from: Option<BlockId>, to| from.is_some_and(|from| self.is_back_edge(from, to));
        let per_entry = self.graph.loops.iter().map(|a_loop| (a_loop, a_loop, self.turns(a_loop)));
        let spanning = self.bounds.iter().filter(|bound| bound.header != bound.scope);
        let spanning =
            spanning.filter_map(|bound| self.loops_of(bound).map(|(inner, scope)| (inner, scope, bound.turns)));
        for (inner, scope, turns) in per_entry.chain(spanning) {
            let terms = edges.iter().filter_map(|&(from, to, count)| match is_back(from, to) {
                true => (to == inner.header).then_some((count, 1.0)),
                false => (to == scope.header).then_some((count, -(turns as f64))),
            });
            problem.add_constraint(&terms.collect::<Vec<_>>()[..], ComparisonOp::Le, 0.0);
        }

        let mut options = SolveOptions::default();
        options.node_limit = Some(node_limit);
        let outcome = problem.solve_with(options).ok()?;
        let solution = outcome.solution().filter(|_| outcome.is_optimal())?;
        let mut counts = Counts { blocks: vec![0; self.costs.len()], turns: vec![0; self.costs.len()] };
        for &(from, to, count) in &edges {
            let count = solution.var_value(count).round() as u64;
            counts.blocks[to as usize] += count;
            counts.turns[to as usize] += if is_back(from, to) { count } else { 0 };
        }
        self.keeps_bounds(&counts).then_some(counts)
    }
}

#[cfg(test)]
mod tests {
    use cortado_classfile::{Code, ConstantPool, op};

    use super::*;

    /// Blocks of four bytes, each a branch or a `goto` to the block of that number, and then a return.
    fn code_of(branches: impl IntoIterator<Item = (u8, i16)>) -> Code {
        let mut bytes = Vec::new();
        for (block, (opcode, target)) in (0..).zip(branches) {
            bytes.extend([if opcode == op::GOTO { op::NOP } else { op::ILOAD_0 }, opcode]);
            bytes.extend((4 * (target - block) - 1).to_be_bytes());
        }
        bytes.push(op::RETURN);
        Code::new(1, 1, bytes, Vec::new())
    }

    /// Code of nothing but branches, most of them forward.
    fn tangle(random: &mut fastrand::Rng) -> Code {
        let blocks = random.i16(2..14);
        let mut target =
            |block| if random.u8(0..3) == 0 { random.i16(0..=block) } else { random.i16(block + 1..=blocks) };
        code_of((0..blocks).map(|block| (op::IFEQ, target(block))))
    }

    fn edges_of(graph: &Graph) -> Vec<(BlockId, BlockId)> {
        let leaving = |&from: &BlockId| graph.flow.successors(from).iter().map(move |&to| (from, to));
        graph.blocks.iter().flat_map(leaving).collect()
    }

    /// Each of three outer turns runs an inner loop or a dear block. The inner turns suffice for 1.5 entries.
    #[test]
    fn a_search_that_is_cut_short_leaves_a_higher_bound() {
        let code = code_of([(op::IFEQ, 5), (op::IFEQ, 4), (op::IFEQ, 2), (op::GOTO, 0), (op::GOTO, 0)]);
        let graph = Graph::new(&code, &ConstantPool::default()).unwrap();
        let bounds = [(0, 0, 3), (8, 8, 4), (8, 0, 6)].map(|(header, scope, turns)| LoopBound { header, scope, turns });
        let costs = [0, 0, 10, 0, 35, 0].map(Some);
        let ipet = Ipet { graph: &graph, costs: &costs, edges: &edges_of(&graph), bounds: &bounds };
        assert_eq!(ipet.solve().unwrap().0, 50 + 2 * 35);
        assert!(ipet.integer_program(0).is_none());
        assert_eq!(ipet.cycles(&ipet.longest_paths().unwrap()), 3 * 50);
    }

    #[test]
    fn longest_paths_give_the_optimum_of_the_integer_program() {
        let (mut random, mut nests) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..1000 {
            let Ok(graph) = Graph::new(&tangle(&mut random), &ConstantPool::default()) else { continue };
            let costs: Vec<_> = graph.flow.blocks().iter().map(|_| Some(random.u64(1..100))).collect();
            let headers = graph.loops.iter().map(|a_loop| graph.start(a_loop));
            let bounds: Vec<_> =
                headers.map(|header| LoopBound { header, scope: header, turns: random.u64(0..9) }).collect();
            let ipet = Ipet { graph: &graph, costs: &costs, edges: &edges_of(&graph), bounds: &bounds };
            let [direct, general] = [ipet.longest_paths(), ipet.integer_program(MAX_SOLVER_NODES)].map(Option::unwrap);
            assert!(ipet.keeps_bounds(&direct));
            assert_eq!(ipet.cycles(&direct), ipet.cycles(&general), "{direct:?} {general:?}");
            nests += usize::from(graph.loops.iter().any(|a_loop| a_loop.depth > 0));
        }
        assert!(nests > 50, "{nests}");
    }
}
