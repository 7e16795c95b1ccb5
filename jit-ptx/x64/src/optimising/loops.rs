//! Gives a loop without calls its own copies of the values that pass into it and out of it.
//!
//! regalloc2 keeps a value that lives across calls in the frame, and loads it for each use, even in a loop that has
//! registers to spare. A copy that ends with the loop meets no call.

use std::ops::Range;
use std::rc::Rc;

use hashbrown::HashMap;
use regalloc2::{Operand, OperandKind, RegClass, VReg};

use super::lir::{Input, Instruction, Lir, SiteKind, Slot};
use super::uses::remove_dead_instructions;
use crate::asm::Rm;

/// A loop that turns less often than this for each entry does not repay the copies.
const LEAST_TURNS: f64 = 1.5;

/// The newest copy of each value that has one at some point.
type Names = Rc<HashMap<VReg, VReg>>;

struct Loop {
    blocks: Range<usize>,
    entering: Vec<VReg>,
    leaving: Vec<VReg>,
}

pub fn isolate_loops(lir: &mut Lir) {
    let loops = Survey::of(lir).map_or(Vec::new(), |survey| survey.loops_to_isolate());
    if loops.is_empty() {
        return;
    }
    let mut old = std::mem::take(&mut lir.instructions).into_iter();
    let mut at_ends: Vec<Names> = Vec::with_capacity(lir.blocks.len());
    // For each loop, the names that hold outside it.
    let mut outside = vec![Names::default(); loops.len()];
    for id in 0..lir.blocks.len() {
        let (start, length) = (lir.instructions.len(), lir.blocks[id].instructions.len());
        let forward = Vec::from_iter(lir.blocks[id].predecessors.iter().map(|it| it.index()).filter(|&it| it < id));
        let mut names = shared_names(forward.iter().map(|&from| &at_ends[from]));
        let is_left =
            |it: &Loop| forward.first().is_some_and(|from| it.blocks.contains(from)) && !it.blocks.contains(&id);
        if let Some(left) = loops.iter().position(is_left) {
            names = outside[left].clone();
            // A call's result is taken first thing in the block that follows.
            let follows_call = lir.instructions[lir.blocks[forward[0]].instructions.end - 1].site.is_some();
            if !follows_call && !lir.blocks[id].is_cold {
                loops[left].leaving.iter().for_each(|&value| copy(lir, value, &mut names));
            }
        }
        let entered =
            loops.iter().position(|it| lir.blocks[id].successors.iter().any(|to| is_entry(it, id, to.index())));
        for (index, mut instruction) in old.by_ref().take(length).enumerate() {
            if let Some(entered) = entered.filter(|_| index + 1 == length) {
                outside[entered] = names.clone();
                loops[entered].entering.iter().for_each(|&value| copy(lir, value, &mut names));
            }
            rename(&mut instruction, &names);
            lir.instructions.push(instruction);
        }
        lir.blocks[id].arguments.iter_mut().for_each(|value| *value = name(*value, &names));
        lir.blocks[id].instructions = start..lir.instructions.len();
        at_ends.push(names);
    }
    // Not every value is needed after every exit, or even exists there.
    remove_dead_instructions(lir);
}

fn is_entry(it: &Loop, from: usize, to: usize) -> bool {
    to == it.blocks.start && from < to
}

fn name(value: VReg, names: &Names) -> VReg {
    names.get(&value).copied().unwrap_or(value)
}

/// Where paths disagree, the original serves.
fn shared_names<'a>(all: impl Iterator<Item = &'a Names>) -> Names {
    let shared = all.cloned().reduce(|mut names, other| {
        if !Rc::ptr_eq(&names, &other) {
            Rc::make_mut(&mut names).retain(|value, copy| other.get(value) == Some(copy));
        }
        names
    });
    shared.unwrap_or_default()
}

fn rename(instruction: &mut Instruction, names: &Names) {
    if names.is_empty() {
        return;
    }
    for operand in instruction.operands.iter_mut().filter(|operand| operand.kind() == OperandKind::Use) {
        *operand = Operand::new(name(operand.vreg(), names), operand.constraint(), OperandKind::Use, operand.pos());
    }
    instruction.site.iter_mut().flat_map(|site| &mut site.values).for_each(|value| *value = name(*value, names));
}

fn copy(lir: &mut Lir, value: VReg, names: &mut Names) {
    let (from, to) = (name(value, names), VReg::new(lir.is_reference.len(), value.class()));
    lir.is_reference.push(lir.is_reference[value.vreg()]);
    lir.originals.push(value);
    Rc::make_mut(names).insert(value, to);
    let (source, result) = (Slot(0), Slot(1));
    lir.instructions.push(Instruction {
        operands: [Operand::any_use(from), Operand::reg_def(to)].into_iter().collect(),
        is_pure: true,
        encoder: Some(Box::new(move |masm, at| match (to.class(), at.rm(Input::Slot(source))) {
            (RegClass::Int, from) => masm.mov(true, at.reg(result), from),
            (_, Rm::Register(_)) => masm.copy_float(at.xmm(result), at.xmm(source)),
            (_, from) => masm.load_float(true, at.xmm(result), from),
        })),
        ..Instruction::default()
    });
}

/// Where the calls are, and where each value is made and last used. All are positions of instructions.
struct Survey<'a> {
    lir: &'a Lir,
    calls: Vec<usize>,
    spans: Vec<Range<usize>>,
    /// The blocks of each loop, the outer ones first.
    loops: Vec<Range<usize>>,
}

impl<'a> Survey<'a> {
    fn of(lir: &'a Lir) -> Option<Self> {
        let loops = Vec::from_iter((0..).zip(&lir.blocks).map(|(id, it)| id..it.loop_end).filter(|it| !it.is_empty()));
        let is_call = |it: &Instruction| it.site.as_ref().is_some_and(|site| site.kind == SiteKind::Call);
        let calls = Vec::from_iter((0..lir.instructions.len()).filter(|&at| is_call(&lir.instructions[at])));
        (!loops.is_empty() && !calls.is_empty()).then_some(())?;
        let mut spans = vec![0..0; lir.is_reference.len()];
        for block in &lir.blocks {
            block.parameters.iter().for_each(|value| spans[value.vreg()].start = block.instructions.start);
            for at in block.instructions.clone() {
                let instruction = &lir.instructions[at];
                instruction.registers(OperandKind::Def).for_each(|value| spans[value.vreg()].start = at);
                instruction.registers(OperandKind::Use).for_each(|value| spans[value.vreg()].end = at);
                let state = instruction.site.iter().flat_map(|site| &site.values);
                state.for_each(|value| spans[value.vreg()].end = at + 1);
            }
            block.arguments.iter().for_each(|value| spans[value.vreg()].end = block.instructions.end - 1);
        }
        Some(Self { lir, calls, spans, loops })
    }

    fn instructions(&self, blocks: &Range<usize>) -> Range<usize> {
        self.lir.blocks[blocks.start].instructions.start..self.lir.blocks[blocks.end - 1].instructions.end
    }

    fn calls_in(&self, span: &Range<usize>) -> usize {
        let before = |position| self.calls.partition_point(|&call| call < position);
        before(span.end).saturating_sub(before(span.start))
    }

    /// Whether the value may be live at a call outside the loop. It is live all through a loop that it enters.
    fn meets_call(&self, value: VReg, body: &Range<usize>) -> bool {
        let Range { start, end } = self.spans[value.vreg()];
        let entered =
            self.loops.iter().map(|it| self.instructions(it)).filter(|it| start < it.start && it.start <= end);
        self.calls_in(&(start + 1..entered.map(|it| it.end).fold(end, usize::max))) > self.calls_in(body)
    }

    fn loops_to_isolate(&self) -> Vec<Loop> {
        let (all, mut chosen) = (&self.lir.blocks, Vec::<Loop>::new());
        for blocks in &self.loops {
            let (header, body) = (&all[blocks.start], self.instructions(blocks));
            let before = &all[header.predecessors[0].index()];
            let calls_often = |id: usize| !all[id].takes_spills && self.calls_in(&all[id].instructions) > 0;
            let is_nested = chosen.last().is_some_and(|outer| outer.blocks.contains(&blocks.start));
            let is_busy = !header.is_cold && header.frequency > LEAST_TURNS * before.frequency;
            if is_busy && !is_nested && self.calls_in(&body) < self.calls.len() && !blocks.clone().any(calls_often) {
                let registers =
                    |kind| self.lir.instructions[body.clone()].iter().flat_map(move |it| it.registers(kind));
                let is_older = |value: &VReg| self.spans[value.vreg()].start < body.start;
                let used = registers(OperandKind::Use).filter(is_older).filter(|&value| self.meets_call(value, &body));
                // The allocator takes a phi and its inputs for one value.
                let is_shared = |value: &&VReg| !before.instructions.contains(&self.spans[value.vreg()].start);
                let mut entering = Vec::from_iter(used.chain(before.arguments.iter().filter(is_shared).copied()));
                entering.sort_unstable();
                entering.dedup();
                let phis = all[blocks.clone()].iter().flat_map(|block| &block.parameters).copied();
                let leaving =
                    phis.chain(registers(OperandKind::Def)).filter(|it| self.spans[it.vreg()].end >= body.end);
                chosen.push(Loop { blocks: blocks.clone(), entering, leaving: leaving.collect() });
            }
        }
        chosen
    }
}
