//! The worst-case paths by method and source line.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::analysis::Solution;
use crate::source::Source;
use crate::{Analyser, Bounded, CacheMode, MethodId};

/// A source line on the worst-case path.
#[derive(Default)]
pub(super) struct Line {
    /// How often its busiest instruction runs.
    pub count: u64,
    /// Without those of callees.
    pub cycles: u64,
    /// If a loop starts here, its most turns for one entry, and whether an annotation says so.
    pub turns: Option<(u64, bool)>,
}

impl Line {
    pub fn remark(&self) -> Option<String> {
        self.turns
            .map(|(turns, is_stated)| format!("loop <= {turns}, {}", if is_stated { "annotated" } else { "inferred" }))
    }
}

/// A method on the worst-case path.
pub(super) struct Visited {
    pub name: String,
    pub file: String,
    source: Option<Arc<Source>>,
    pub calls: u64,
    /// Line 0 stands for code without a line.
    pub lines: BTreeMap<u16, Line>,
}

impl Visited {
    pub fn cycles(&self) -> u64 {
        self.lines.values().map(|line| line.cycles).sum()
    }

    pub fn text(&self, line: u16) -> &str {
        self.source
            .as_ref()
            .and_then(|source| source.lines.get(usize::from(line).checked_sub(1)?))
            .map_or("", String::as_str)
    }

    fn add(&mut self, solution: &Solution, calls: u64) {
        let (graph, code) = (&solution.outline.graph, &solution.outline.body.code);
        let mut counts = BTreeMap::<u16, u64>::new();
        for &block in graph.blocks.iter().filter(|&&block| solution.counts[block as usize] > 0) {
            let count = calls * solution.counts[block as usize];
            for (bci, _) in graph.flow.instructions(code, block) {
                let number = code.line_at(bci).unwrap_or(0);
                self.lines.entry(number).or_default().cycles += count * solution.cycles_at(bci);
                counts.entry(number).and_modify(|most| *most = count.max(*most)).or_insert(count);
            }
        }
        counts.into_iter().for_each(|(number, count)| self.lines.entry(number).or_default().count += count);
        for (a_loop, &turns) in
            graph.loops.iter().zip(&solution.turns).filter(|(it, _)| solution.counts[it.header as usize] > 0)
        {
            let header = graph.start(a_loop);
            let is_stated = solution.outline.stated.iter().any(|bound| bound.header == header && bound.turns == turns);
            let line = self.lines.entry(code.line_at(header).unwrap_or(0)).or_default();
            line.turns = line.turns.max(Some((turns, is_stated)));
        }
        self.calls += calls;
    }
}

pub(super) struct Target {
    pub name: String,
    pub bound: u64,
    /// The part of the bound that loads the task into the cache once, and so belongs to no line.
    pub first_misses: u64,
    /// Dearest first.
    pub path: Vec<Visited>,
}

impl Target {
    fn new(analyser: &mut Analyser, target: MethodId) -> Bounded<Target> {
        let ((root, first_misses), mut methods) = (analyser.solve_target(target, Vec::new())?, BTreeMap::new());
        let program = &mut analyser.program;
        for (solution, calls) in root.path() {
            let visited = methods.entry(solution.method).or_insert_with_key(|&method| {
                let (name, file) = (program.name(method), program.file_name(method.class).into());
                Visited { name, file, source: program.source(method.class), calls: 0, lines: BTreeMap::new() }
            });
            visited.add(&solution, calls);
        }
        let mut path = Vec::from_iter(methods.into_values());
        path.sort_by_cached_key(|visited| Reverse(visited.cycles()));
        Ok(Target { name: program.name(target), bound: root.cycles + first_misses, first_misses, path })
    }
}

/// The bounds of a program's targets at one time.
pub struct Bounds {
    pub(super) targets: Vec<Target>,
    pub(super) code_bytes: usize,
    pub(super) is_safe: bool,
}

impl Bounds {
    pub fn new(analyser: &mut Analyser, targets: &[MethodId]) -> Bounded<Bounds> {
        let (code_bytes, is_safe) = (analyser.code_bytes(targets)?, analyser.mode != CacheMode::AlwaysHit);
        let targets = targets.iter().map(|&target| Target::new(analyser, target)).collect::<Bounded<_>>()?;
        Ok(Bounds { targets, code_bytes, is_safe })
    }

    /// The largest of the targets' bounds.
    pub fn bound(&self) -> u64 {
        self.targets.iter().map(|target| target.bound).fold(0, u64::max)
    }
}
