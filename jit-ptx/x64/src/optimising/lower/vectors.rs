//! Vector loops. Each is one instruction, which keeps some vector registers to itself and has no site.
//!
//! AVX2 makes whole steps, and leaves the rest to scalar code. AVX-512 makes all turns: it has masks, with which it
//! also makes a short first step that aligns the stores.

use std::sync::Arc;

use cortado_graph::ir::{Cell, NodeId, Op, Step};
use regalloc2::{Operand, OperandConstraint, OperandKind, OperandPos};

use super::Lowering;
use crate::asm::*;
use crate::masm::{ACTIVE, FLOAT_SCRATCH, MacroAssembler, OutOfLine, Packed, SCRATCH};
use crate::optimising::lir::{Context, Input, Slot};
use crate::optimising::registers::float;

type Steps = Arc<[(Cell, Step)]>;

/// The registers below the scratch register are handed out from the top: two spare ones, and then those of steps.
const SPARE: [Xmm; 2] = [Xmm(FLOAT_SCRATCH.0 - 1), Xmm(FLOAT_SCRATCH.0 - 2)];
/// How many streams and results there are general registers for.
const MAX_GENERAL: usize = 9;
/// The body is repeated up to four times, within about so many steps.
const UNROLLED_STEPS: usize = 32;
/// Aligning pays only if so many whole steps follow.
const LEAST_STEPS_TO_ALIGN: i32 = 6;

fn is_lasting(step: Step) -> bool {
    matches!(step, Step::Scalar { .. } | Step::Carried { .. })
}

/// A register for each step, or `None` if there are too few.
fn assign_registers(steps: &Steps) -> Option<Vec<Xmm>> {
    let mut last_use: Vec<usize> = (0..steps.len()).collect();
    for (index, (_, step)) in steps.iter().enumerate() {
        step.operands().into_iter().for_each(|operand| last_use[operand as usize] = index);
    }
    let (mut free, mut registers) = (Vec::from_iter((0..SPARE[1].0).map(Xmm)), vec![SPARE[1]; steps.len()]);
    for index in (0..steps.len()).filter(|&index| is_lasting(steps[index].1)) {
        registers[index] = free.pop()?;
    }
    let is_passing = |&index: &usize| {
        !is_lasting(steps[index].1)
            && !matches!(
                steps[index].1,
                Step::Store { .. } | Step::Exit { .. } | Step::Apart { .. } | Step::Carry { .. }
            )
    };
    for index in 0..steps.len() {
        if is_passing(&index) {
            registers[index] = free.pop()?;
        }
        free.extend((0..=index).filter(is_passing).filter(|&old| last_use[old] == index).map(|old| registers[old]));
    }
    Some(registers)
}

struct VectorLoop {
    descends: bool,
    steps: Steps,
    registers: Vec<Xmm>,
    count: Slot,
    /// The address of each stream's first element.
    pointers: Vec<Slot>,
    /// Each with whether it is floating-point.
    scalars: Vec<(Input, bool)>,
    /// The turns made so far, or while it descends, those still to be made.
    made: Slot,
    temporary: Slot,
    /// Each reduction's step, and its result.
    results: Vec<(usize, Slot)>,
}

impl Lowering<'_> {
    pub(super) fn vector_loop(&mut self, node: NodeId, descends: bool, streams: usize, steps: Steps) {
        let graph = self.graph;
        let (arrays, scalars) = graph.inputs(node)[1..].split_at(2 * streams);
        let reduced = graph.usages(node).iter().filter_map(|&user| match *graph.op(user) {
            Op::Reduced { step } => Some((step as usize, user)),
            _ => None,
        });
        let reduced: Vec<_> = reduced.collect();
        let lowest = |registers: &Vec<Xmm>| registers.iter().map(|register| register.0).min().unwrap_or(0);
        let reals = reduced.iter().filter(|&&(_, result)| !graph.ty(result).is_integer()).count();
        let needs_avx512 =
            |&(lane, step): &(Cell, Step)| lane.shift() < 2 && step.is_conditional() && step.element().is_some();
        let registers = assign_registers(&steps)
            .filter(|_| self.masm.vector_bytes == 64 || !steps.iter().any(needs_avx512))
            .filter(|registers| usize::from(lowest(registers)) >= reals && streams + reduced.len() <= MAX_GENERAL);
        let Some(registers) = registers else { return self.make_no_turn(node, &steps, scalars, &reduced) };

        let lane_of = |stream| steps.iter().find(|(_, step)| step.element().is_some_and(|(own, _)| own == stream));
        let pointers = (0..).zip(arrays.as_chunks().0).map(|(stream, &[array, first])| {
            let shift = lane_of(stream).map_or(0, |(lane, _)| lane.shift());
            let pointer = self.element_pointer(array, first, shift);
            self.operand(Operand::reg_use_at_end(pointer))
        });
        let pointers = pointers.collect();
        let scalars = scalars.iter().map(|&scalar| (self.lasting_anywhere(scalar), !graph.ty(scalar).is_integer()));
        let scalars = scalars.collect();
        (lowest(&registers)..FLOAT_SCRATCH.0).for_each(|number| self.current.clobbers.add(float(Xmm(number))));
        let (count, made, temporary) = (self.lasting(graph.input(node, 0)), self.early_result(node), self.temporary());
        let results = reduced.into_iter().map(|(step, result)| (step, self.result(result))).collect();
        let vector_loop = VectorLoop { descends, steps, registers, count, pointers, scalars, made, temporary, results };
        self.effect(move |masm, at| vector_loop.emit(masm, at));
    }

    fn make_no_turn(&mut self, node: NodeId, steps: &Steps, scalars: &[NodeId], reduced: &[(usize, NodeId)]) {
        for &(step, result) in reduced {
            if let Step::Carried { number, .. } = steps[step].1 {
                self.lir.values[result] = self.value(scalars[number as usize]);
            }
        }
        let made = self.result(node);
        self.pure(move |masm, at| masm.zero(at.reg(made)));
    }

    fn lasting_anywhere(&mut self, node: NodeId) -> Input {
        if self.graph.constant(node).is_some() {
            return self.rm(node);
        }
        let value = self.lir.values[node];
        Input::Slot(self.operand(Operand::new(value, OperandConstraint::Any, OperandKind::Use, OperandPos::Late)))
    }
}

impl VectorLoop {
    fn emit(&self, masm: &mut MacroAssembler, at: &Context) {
        let widest = self.steps.iter().map(|(lane, _)| lane.shift()).max().unwrap_or(0);
        let (lanes, has_masks, done) = (masm.vector_bytes as i32 >> widest, masm.vector_bytes == 64, masm.label());
        let mut turns = Turns { plan: self, at, packed: Packed { masm, spare: SPARE }, lanes, done };
        turns.set_up();
        if has_masks && !self.descends {
            turns.align();
        }
        if has_masks && self.steps.iter().any(|(_, step)| step.is_conditional()) {
            turns.packed.masm.mov_constant(SCRATCH, u64::MAX >> (64 - lanes));
            turns.packed.set_mask(SCRATCH);
        }
        let repeats = (UNROLLED_STEPS / self.steps.len()).clamp(1, 4) as i32;
        turns.whole_steps(repeats);
        if repeats > 1 {
            turns.whole_steps(1);
        }
        if has_masks {
            turns.last_step();
        }
        turns.packed.masm.bind(done);
        if self.descends {
            turns.packed.masm.neg(true, at.reg(self.made));
            turns.packed.masm.alu(Alu::Add, true, at.reg(self.made), at.reg(self.count));
        }
        turns.gather();
        turns.packed.finish();
    }
}

struct Turns<'a> {
    plan: &'a VectorLoop,
    at: &'a Context<'a>,
    packed: Packed<'a>,
    lanes: i32,
    /// Where to go when no more turns are to be made.
    done: Label,
}

impl Turns<'_> {
    /// The count, the turns made and the temporary.
    fn counters(&self) -> [Reg; 3] {
        [self.plan.count, self.plan.made, self.plan.temporary].map(|slot| self.at.reg(slot))
    }

    /// The element that an access names in the first turn.
    fn first_element(&self, step: u32) -> Mem {
        let (lane, step) = self.plan.steps[step as usize];
        let (stream, offset) = step.element().expect("the step is no access");
        self.at.reg(self.plan.pointers[stream as usize]).at(offset << lane.shift())
    }

    /// Fills the registers that last, and makes no turn if the turns depend on each other.
    fn set_up(&mut self) {
        let plan = self.plan;
        let [count, made, _] = self.counters();
        self.packed.masm.mov_source(true, made, if plan.descends { count.into() } else { 0.into() });
        for (&(lane, step), &register) in plan.steps.iter().zip(&plan.registers) {
            if let Step::Scalar { number } | Step::Carried { number, .. } = step {
                match (self.at.rm(plan.scalars[number as usize].0), plan.scalars[number as usize].1) {
                    (Rm::Register(general), false) => self.packed.broadcast_general(lane, register, Reg(general)),
                    (scalar, _) => self.packed.broadcast(lane, register, scalar),
                }
            }
        }
        for &(lane, step) in plan.steps.iter() {
            if let Step::Apart { earlier, later } = step {
                self.leave_unless_apart(lane, earlier, later);
            }
        }
    }

    fn leave_unless_apart(&mut self, lane: Cell, earlier: u32, later: u32) {
        let [count, _, temporary] = self.counters();
        let stays = |step: u32| matches!(self.plan.steps[step as usize].1, Step::LoadOne { .. });
        let (from, to) =
            if stays(earlier) || self.plan.descends && !stays(later) { (later, earlier) } else { (earlier, later) };
        let (one_stays, from, to) = (stays(to), self.first_element(from), self.first_element(to));
        let masm = &mut *self.packed.masm;
        masm.lea(true, SCRATCH, to.plus(if one_stays { 0 } else { -1 }));
        masm.lea(true, temporary, from);
        masm.alu(Alu::Sub, true, SCRATCH, temporary);
        if one_stays {
            masm.shift(Shift::Unsigned, true, SCRATCH, lane.shift());
            masm.cmp(true, SCRATCH, count);
        } else {
            masm.cmp(true, SCRATCH, (self.lanes << lane.shift()) - 1);
        }
        masm.jump_if(Condition::Below, self.done);
    }

    /// Makes the turns that bring the last store, or else the last load, to a multiple of its size.
    fn align(&mut self) {
        let steps = &self.plan.steps;
        let store = steps.iter().rposition(|(_, step)| matches!(step, Step::Store { .. }));
        let Some(step) = store.or_else(|| steps.iter().rposition(|(_, step)| matches!(step, Step::Load { .. }))) else {
            return;
        };
        let ([count, _, turns], element, shift) =
            (self.counters(), self.first_element(step as u32), steps[step].0.shift());
        let masm = &mut *self.packed.masm;
        let aligned = masm.label();
        masm.cmp(true, count, LEAST_STEPS_TO_ALIGN * self.lanes);
        masm.jump_if(Condition::Less, aligned);
        masm.lea(false, turns, element);
        masm.neg(false, turns);
        masm.shift(Shift::Unsigned, false, turns, shift);
        masm.alu(Alu::And, false, turns, self.lanes - 1);
        masm.jump_if(Condition::Equal, aligned);
        self.partial_step();
        self.packed.masm.bind(aligned);
    }

    /// A loop that makes so many steps in each turn, while there is room for them.
    fn whole_steps(&mut self, repeats: i32) {
        let ([count, made, last], masm) = (self.counters(), &mut *self.packed.masm);
        let (after, turns) = (masm.label(), repeats * self.lanes);
        let (has_room, advance, first) = match self.plan.descends {
            true => (Condition::GreaterOrEqual, -turns, -self.lanes),
            false => (Condition::LessOrEqual, turns, 0),
        };
        masm.lea(true, last, if self.plan.descends { Mem::absolute(turns as u32) } else { count.at(-turns) });
        masm.cmp(true, made, last);
        masm.jump_if(has_room.negated(), after);
        masm.align(32, 15);
        let again = masm.here();
        (0..repeats).for_each(|repeat| self.step(first + repeat * advance / repeats, false));
        let masm = &mut *self.packed.masm;
        masm.alu(Alu::Add, true, made, advance);
        masm.cmp(true, made, last);
        masm.jump_if(has_room, again);
        masm.bind(after);
    }

    fn last_step(&mut self) {
        let ([count, made, turns], masm) = (self.counters(), &mut *self.packed.masm);
        if self.plan.descends {
            masm.mov(true, turns, made);
            masm.zero(made);
            masm.cmp(true, turns, 0);
        } else {
            masm.mov(true, turns, count);
            masm.alu(Alu::Sub, true, turns, made);
        }
        masm.jump_if(Condition::Equal, self.done);
        self.partial_step();
    }

    /// Makes as many turns as the temporary says.
    fn partial_step(&mut self) {
        let [_, made, turns] = self.counters();
        self.packed.masm.mov_constant(SCRATCH, u64::MAX);
        self.packed.masm.emit_vex(form!(bzhi rax, rax, rax), SCRATCH, turns, SCRATCH);
        self.packed.set_mask(SCRATCH);
        self.step(0, true);
        if !self.plan.descends {
            self.packed.masm.alu(Alu::Add, true, made, turns);
        }
    }

    /// Makes the turns whose numbers start so many `ahead` of [`VectorLoop::made`].
    fn step(&mut self, ahead: i32, is_partial: bool) {
        let (plan, made) = (self.plan, self.at.reg(self.plan.made));
        let of = |step: u32| plan.registers[step as usize];
        for (number, &(lane, step)) in (0..).zip(plan.steps.iter()) {
            let (to, bytes) = (of(number), (self.lanes as u32) << lane.shift());
            let element = step.element().map(|_| self.first_element(number));
            let moving = element.map(|first| first.indexed(made, lane.shift()).plus(ahead << lane.shift()));
            let packed = &mut self.packed;
            match (step, element.zip(moving)) {
                (Step::Load { mask, .. } | Step::Store { mask, .. }, Some((_, moving))) => {
                    let stored = if let Step::Store { value, .. } = step { Some(of(value)) } else { None };
                    let (register, is_store) = (stored.unwrap_or(to), stored.is_some());
                    match mask {
                        Some(mask) => packed.transfer_chosen(lane, bytes, [register, of(mask)], moving, is_store),
                        None => packed.transfer(lane, bytes, register, moving, is_store, is_partial.then_some(ACTIVE)),
                    }
                }
                (Step::Exit { mask }, _) => {
                    let bits_shift = packed.mask_to_bits(lane, bytes, SCRATCH, of(mask));
                    self.stop_if_any(number, bits_shift, ahead, is_partial);
                }
                (_, Some((first, _))) => packed.broadcast(lane, to, first.into()),
                (Step::Turn, _) => {
                    packed.masm.lea(false, SCRATCH, made.at(ahead));
                    packed.count_from(to, SCRATCH);
                }
                (Step::Carry { into, value }, _) => {
                    packed.copy(
                        lane,
                        of(into),
                        of(value),
                        if is_partial { Masking::Keep(ACTIVE) } else { Masking::None },
                    );
                }
                (Step::Resize { from, a }, _) => packed.resize(lane, from, to, of(a)),
                (Step::Convert { from, a }, _) => packed.convert(lane, from, to, of(a)),
                (Step::Unary { op, a }, _) => packed.unary(op, lane, to, of(a)),
                (Step::Binary { op, a, b }, _) => packed.binary(op, lane, to, of(a), of(b)),
                (Step::Shift { op, a, distance }, _) => packed.shift(op, lane, to, of(a), distance),
                (Step::FusedMultiplyAdd { a, b, c }, _) => packed.fused_multiply_add(lane, to, [a, b, c].map(of)),
                (Step::Compare { test, a, b }, _) => packed.compare(test, lane, to, of(a), of(b)),
                (Step::Blend { mask, x, y }, _) => packed.blend(to, of(mask), of(x), of(y)),
                _ => {}
            }
        }
    }

    /// Ends the loop if [`SCRATCH`] has the bits of a lane that takes the exit with this number.
    fn stop_if_any(&mut self, number: u32, bits_shift: u8, ahead: i32, is_partial: bool) {
        let ([_, made, turns], plan, done) = (self.counters(), self.plan, self.done);
        let does_more =
            |step: &(Cell, Step)| matches!(step.1, Step::Exit { .. } | Step::Store { .. } | Step::Carry { .. });
        let is_last_act = !plan.steps[number as usize + 1..].iter().any(does_more);
        let lanes = self.lanes;
        let stop = self.packed.masm.cold(|masm| {
            match (plan.descends, is_partial) {
                (true, true) => masm.mov(true, made, turns),
                (true, false) => masm.alu(Alu::Add, true, made, ahead + lanes),
                (false, _) if is_last_act => {
                    masm.emit(form!(tzcnt rax, rax), SCRATCH, SCRATCH);
                    masm.shift(Shift::Unsigned, false, SCRATCH, bits_shift);
                    masm.lea(true, made, made.at(ahead).indexed(SCRATCH, 0));
                }
                (false, _) => masm.alu(Alu::Add, true, made, ahead),
            }
            masm.jump(done);
        });
        self.packed.masm.cmp(true, SCRATCH, 0);
        self.packed.masm.jump_if(Condition::NotEqual, stop);
    }

    fn gather(&mut self) {
        let plan = self.plan;
        for &(number, result) in &plan.results {
            let (lane, Step::Carried { op, .. }) = plan.steps[number] else { continue };
            // The value that the reduction last carried is no longer needed, and has a register of its own.
            let carried = plan.steps.iter().find_map(|&(_, step)| match step {
                Step::Carry { into, value } if into as usize == number => Some(plan.registers[value as usize]),
                _ => None,
            });
            let (parts, half) = (plan.registers[number], carried.expect("a reduction carries nothing"));
            self.packed.reduce(op, lane, (self.lanes as u32) << lane.shift(), parts, half);
            match lane.ty().is_integer() {
                true => self.packed.masm.emit_vex(
                    form!(movd eax, xmm0).wide(lane == Cell::I64),
                    parts,
                    0,
                    self.at.reg(result),
                ),
                false => self.packed.masm.emit_vex(form!(movaps xmm0, [rax]), self.at.xmm(result), 0, parts),
            }
        }
    }
}
