//! Follows values through the allocated code, so as to know what every register and frame slot holds at each point.
//!
//! regalloc2 knows nothing of safepoints. It drops a move whose target still holds a copy of the value, so a site has
//! to report every copy of a live reference, not just the one that the allocator calls current. Knowing all the copies
//! also shows more moves to be needless, and lets a value that is spilled often be stored just once, where it is made.

use cortado_api::Bailout;
use cortado_graph::ir::Graph;
use regalloc2::{Allocation, Edit, Inst, OperandKind, OperandPos, Output, PReg, ProgPoint, RegClass, SpillSlot};

use super::lir::{Lir, SiteKind};
use super::registers::SCRATCHES;
use super::sites::SiteTables;

/// A move to make before an instruction.
#[derive(Clone, Copy)]
pub struct Move {
    pub before: usize,
    pub from: Allocation,
    pub to: Allocation,
}

pub struct Placed {
    /// In the order of the instructions.
    pub moves: Vec<Move>,
    pub tables: SiteTables,
}

pub fn follow(graph: &Graph, lir: &Lir, allocation: &Output) -> Result<Placed, Bailout> {
    let lifetimes = Lifetimes::new(lir, allocation);
    let mut follower = Follower::new(lir, allocation, &lifetimes);
    if allocation.num_spillslots != 0 {
        follower.run(|_, _| Ok(()))?;
        follower.stores_early = follower.savings.iter().map(|&saving| saving > 0.0).collect();
    }
    let mut tables = SiteTables::new(lir);
    follower.run(|index, contents| {
        let after = ProgPoint::after(Inst::new(index));
        tables.add(graph, lir, index, contents, |value| lifetimes.covers(value, after))
    })?;
    Ok(Placed { moves: follower.moves, tables })
}

/// The number of the virtual register that each register and frame slot holds, live or not.
#[derive(Clone, Default)]
pub struct Contents(Vec<Option<u32>>);

const REGISTERS: usize = 32;

impl Contents {
    fn at(&mut self, place: Allocation) -> &mut Option<u32> {
        &mut self.0[match place.as_reg() {
            Some(register) => 16 * register.class() as usize + register.hw_enc(),
            None => REGISTERS + place.index(),
        }]
    }

    /// The places that hold something, registers first.
    pub fn iter(&self) -> impl Iterator<Item = (Allocation, usize)> {
        let place = |index: usize| match index {
            ..16 => Allocation::reg(PReg::new(index, RegClass::Int)),
            16..REGISTERS => Allocation::reg(PReg::new(index - 16, RegClass::Float)),
            _ => Allocation::stack(SpillSlot::new(index - REGISTERS)),
        };
        self.0.iter().enumerate().filter_map(move |(index, value)| value.map(|value| (place(index), value as usize)))
    }
}

/// When each virtual register is live, and where the allocator put it.
struct Lifetimes {
    /// `(value, from, to)`, ascending and disjoint.
    spans: Vec<(u32, ProgPoint, ProgPoint)>,
    /// Where each value's spans start, and then where the last one's end.
    first_span: Vec<usize>,
    /// The frame slot of a value that has one. No other value is in it while this one is live.
    homes: Vec<Option<Allocation>>,
    /// For each block with several predecessors, where the live values are at its start.
    at_merge: Vec<Vec<(u32, Allocation)>>,
}

impl Lifetimes {
    fn new(lir: &Lir, allocation: &Output) -> Self {
        let start = |block: usize| ProgPoint::before(Inst::new(lir.blocks[block].instructions.start));
        let merges: Vec<_> = (0..lir.blocks.len()).filter(|&block| lir.blocks[block].predecessors.len() > 1).collect();
        let mut spans: Vec<(u32, ProgPoint, ProgPoint)> = Vec::new();
        let mut first_span = Vec::new();
        let mut homes = vec![None; lir.is_reference.len()];
        let mut at_merge = vec![Vec::new(); lir.blocks.len()];
        for &(value, from, to, place) in &allocation.debug_locations {
            first_span.resize(value as usize + 1, spans.len());
            match spans.last_mut() {
                Some(last) if last.0 == value && last.2 >= from => last.2 = last.2.max(to),
                _ => spans.push((value, from, to)),
            }
            if place.is_stack() {
                homes[value as usize] = Some(place);
            }
            let later = &merges[merges.partition_point(|&merge| start(merge) < from)..];
            for &merge in later.iter().take_while(|&&merge| start(merge) < to) {
                at_merge[merge].push((value, place));
            }
        }
        first_span.resize(homes.len() + 1, spans.len());
        Self { spans, first_span, homes, at_merge }
    }

    fn covers(&self, value: usize, point: ProgPoint) -> bool {
        let spans = &self.spans[self.first_span[value]..self.first_span[value + 1]];
        spans.get(spans.partition_point(|span| span.2 <= point)).is_some_and(|span| span.1 <= point)
    }
}

struct Follower<'a> {
    lir: &'a Lir,
    allocation: &'a Output,
    lifetimes: &'a Lifetimes,
    /// The values that go to their frame slots as soon as they are made, and so are always there.
    stores_early: Vec<bool>,
    /// For each value, how many stores that would save for each entry of the code.
    savings: Vec<f64>,
    contents: Contents,
    moves: Vec<Move>,
}

impl<'a> Follower<'a> {
    fn new(lir: &'a Lir, allocation: &'a Output, lifetimes: &'a Lifetimes) -> Self {
        let values = lir.is_reference.len();
        let (stores_early, savings) = (vec![false; values], vec![0.0; values]);
        Self { lir, allocation, lifetimes, stores_early, savings, contents: Contents::default(), moves: Vec::new() }
    }

    /// Shows `at_site` what survives each instruction that is a site.
    fn run(&mut self, mut at_site: impl FnMut(usize, &Contents) -> Result<(), Bailout>) -> Result<(), Bailout> {
        let Self { lir, allocation, .. } = *self;
        self.moves.clear();
        let mut edits = allocation.edits.iter().peekable();
        let mut inherited = vec![None; lir.blocks.len()];
        for (id, block) in lir.blocks.iter().enumerate() {
            match inherited[id].take() {
                Some(contents) => self.contents = contents,
                None => self.start_afresh(id),
            }
            for index in block.instructions.clone() {
                let here = ProgPoint::before(Inst::new(index));
                while let Some(&(_, Edit::Move { from, to })) = edits.next_if(|edit| edit.0 <= here) {
                    self.make(Move { before: index, from, to }, block.frequency);
                }
                let instruction = &lir.instructions[index];
                let results = (instruction.operands.iter().zip(allocation.inst_allocs(Inst::new(index))))
                    .filter(|(operand, _)| operand.kind() == OperandKind::Def)
                    .map(|(operand, &place)| (operand.vreg().vreg(), place, operand.pos()));
                // An instruction that deoptimises does so before it writes its result.
                let is_exit = instruction.site.as_ref().is_some_and(|site| matches!(site.kind, SiteKind::Exit(_)));
                let written = results.clone().filter(|result| !is_exit || result.2 == OperandPos::Early);
                let clobbered = instruction.clobbers.into_iter().chain(SCRATCHES).map(Allocation::reg);
                for place in clobbered.chain(written.map(|result| result.1)) {
                    *self.contents.at(place) = None;
                }
                if instruction.site.is_some() {
                    at_site(index, &self.contents)?;
                }
                for (value, place, _) in results {
                    // There is no room for a store after the end of a block.
                    self.define(
                        value,
                        place,
                        index + 1,
                        if instruction.is_branch { f64::MAX } else { block.frequency },
                    );
                }
            }
            for successor in &block.successors {
                if lir.blocks[successor.index()].predecessors.len() == 1 {
                    inherited[successor.index()] = Some(self.contents.clone());
                }
            }
        }
        Ok(())
    }

    fn start_afresh(&mut self, id: usize) {
        let Self { lir, lifetimes, .. } = *self;
        let block = &lir.blocks[id];
        self.contents = Contents(vec![None; REGISTERS + self.allocation.num_spillslots]);
        let mut parameters: Vec<_> = block.parameters.iter().map(|parameter| parameter.vreg()).collect();
        parameters.sort_unstable();
        for &(value, place) in &lifetimes.at_merge[id] {
            if parameters.binary_search(&(value as usize)).is_ok() {
                self.define(value as usize, place, block.instructions.start, block.frequency);
                continue;
            }
            *self.contents.at(place) = Some(value);
            if let Some(home) = self.early_home(value as usize) {
                *self.contents.at(home) = Some(value);
            }
        }
    }

    fn early_home(&self, value: usize) -> Option<Allocation> {
        self.lifetimes.homes[value].filter(|_| self.stores_early[value])
    }

    fn define(&mut self, value: usize, place: Allocation, next: usize, cost_of_store: f64) {
        *self.contents.at(place) = Some(value as u32);
        if place.is_reg() {
            // The margin keeps rounding from moving a store for nothing.
            self.savings[value] -= cost_of_store * 1.001;
        }
        if let Some(home) = self.early_home(value) {
            self.make(Move { before: next, from: place, to: home }, 0.0);
        }
    }

    fn make(&mut self, step: Move, frequency: f64) {
        let value = *self.contents.at(step.from);
        if value.is_some() && *self.contents.at(step.to) == value {
            return;
        }
        *self.contents.at(step.to) = value;
        self.moves.push(step);
        if let Some(value) = value.filter(|&value| self.lifetimes.homes[value as usize] == Some(step.to)) {
            self.savings[value as usize] += frequency;
        }
    }
}
