//! Cleans up after inlining: copies of arguments, constants, and jumps to jumps.

use std::collections::BTreeSet;

use cortado_classfile::{Code, ConstantPool, Flow, Instruction, Kind, Liveness, Shuffle, decode, op};
use hashbrown::{HashMap, HashSet};

use super::listing::{Label, Listing, Op};
use super::walk_plainly;
use crate::analysis::values::Value;
use crate::program::Body;

/// What replaces the instructions at some bcis.
type Edits = HashMap<u32, Vec<Op>>;

struct Method<'a> {
    code: &'a Code,
    pool: &'a ConstantPool,
    flow: &'a Flow,
    parameters: &'a [Value],
}

impl Listing {
    pub fn tidy(&mut self, pool: &ConstantPool, parameters: &[Value]) -> Body {
        let parameter_slots = parameters.len() as u16;
        loop {
            self.drop_unused_labels();
            while (0..self.items.len()).any(|index| self.shorten_jump(index)) {
                self.drop_unused_labels();
            }
            self.close_gaps(parameter_slots);
            let (body, positions) = self.assemble(pool, parameter_slots);
            let flow = Flow::new(&body.code, pool);
            let method = Method { code: &body.code, pool, flow: &flow, parameters };
            let passes = [Method::unreachable, Method::known_values, Method::dead_stores, Method::unused_pushes];
            let Some(edits) = passes.iter().map(|pass| pass(&method)).find(|edits| !edits.is_empty()) else {
                return body;
            };

            let items = || self.items.iter().zip(positions.iter().copied());
            let is_reachable =
                |bci: u32| (bci as usize) < body.code.bytes.len() && flow.block(flow.block_at(bci)).is_reachable;
            let dead: HashSet<_> =
                items().filter(|&(_, bci)| !is_reachable(bci)).filter_map(|(item, _)| item.op.label()).collect();
            let edited = items().flat_map(|(item, bci)| match edits.get(&bci).filter(|_| item.op.label().is_none()) {
                // A folded branch keeps its own target.
                Some(ops) => ops.iter().map(|op| item.with(op.aimed_like(&item.op))).collect(),
                None => vec![item.clone()],
            });
            self.items = edited.collect();
            self.handlers.retain(|([.., target], _)| !dead.contains(target));
            self.bounds.retain(|bound| !dead.contains(&bound.header) && !dead.contains(&bound.scope));
            self.headers.retain(|header| !dead.contains(header));
        }
    }

    /// Renumbers the locals so that none is unused.
    fn close_gaps(&mut self, parameter_slots: u16) {
        let mut locals = Vec::new();
        for item in &mut self.items {
            match &mut item.op {
                Op::Load(kind, local) | Op::Store(kind, local) => locals.push((local, kind.slots() as u16)),
                Op::Increment(local, _) => locals.push((local, 1)),
                _ => {}
            }
        }
        let slots = locals.iter().flat_map(|(local, slots)| **local..**local + slots).chain(0..parameter_slots);
        let used: BTreeSet<u16> = slots.collect();
        locals.into_iter().for_each(|(local, _)| *local = used.range(..*local).count() as u16);
    }

    fn drop_unused_labels(&mut self) {
        let mut used: HashSet<Label> = self.items.iter().flat_map(|item| item.op.targets()).collect();
        used.extend(self.handlers.iter().flat_map(|handler| handler.0).chain(self.headers.iter().copied()));
        used.extend(self.bounds.iter().flat_map(|bound| [bound.header, bound.scope]));
        self.items.retain(|item| item.op.label().is_none_or(|label| used.contains(&label)));
    }

    /// The first instruction from `index` on, unless a loop header comes first.
    fn instruction_from(&self, index: usize) -> Option<usize> {
        let is_passed = |&at: &usize| self.items[at].op.label().is_some_and(|label| !self.headers.contains(&label));
        (index..self.items.len()).find(|at| !is_passed(at)).filter(|&at| self.items[at].op.label().is_none())
    }

    fn instruction_at(&self, label: Label) -> Option<usize> {
        self.instruction_from(self.items.iter().position(|item| item.op == Op::Label(label))?)
    }

    fn falls_to(&self, index: usize, label: Label) -> bool {
        self.items[index + 1..].iter().map_while(|item| item.op.label()).any(|next| next == label)
    }

    /// Improves the jump, or the constant that feeds one, at `index`. Gives whether it did.
    fn shorten_jump(&mut self, index: usize) -> bool {
        let op_at = |at: Option<usize>| Some(self.items.get(at?)?.op.clone());
        match (self.items[index].op.clone(), op_at(Some(index + 1))) {
            (Op::Jump(op::GOTO, target), _) if self.falls_to(index, target) => _ = self.items.remove(index),
            (Op::Jump(opcode, over), Some(Op::Jump(op::GOTO, target)))
                if opcode != op::GOTO && self.falls_to(index + 1, over) =>
            {
                // Opposite conditions are neighbours, but the pairs start at an odd opcode below `goto`.
                let opposite = if opcode < op::GOTO { ((opcode + 1) ^ 1) - 1 } else { opcode ^ 1 };
                self.items[index].op = Op::Jump(opposite, target);
                self.items.remove(index + 1);
            }
            (Op::Jump(opcode, target), _) => match op_at(self.instruction_at(target)) {
                Some(Op::Jump(op::GOTO, further)) if further != target => {
                    self.items[index].op = Op::Jump(opcode, further)
                }
                Some(exit) if opcode == op::GOTO && exit.is_return() => self.items[index].op = exit,
                _ => return false,
            },
            (Op::Int(value), next) => {
                let test = match next {
                    Some(Op::Jump(op::GOTO, target)) => self.instruction_at(target),
                    _ => self.instruction_from(index + 1),
                };
                let (Some(test), Some(Op::Jump(opcode @ (op::IFEQ | op::IFNE), taken))) = (test, op_at(test)) else {
                    return false;
                };
                let passed = self.new_label();
                self.items[index].op =
                    Op::Jump(op::GOTO, if (value == 0) == (opcode == op::IFEQ) { taken } else { passed });
                self.items.insert(test + 1, self.items[test].with(Op::Label(passed)));
            }
            _ => return false,
        }
        true
    }
}

impl Op {
    fn label(&self) -> Option<Label> {
        if let Op::Label(label) = *self { Some(label) } else { None }
    }

    fn aimed_like(&self, old: &Op) -> Op {
        if let (&Op::Jump(opcode, _), &Op::Jump(_, target)) = (self, old) {
            Op::Jump(opcode, target)
        } else {
            self.clone()
        }
    }
}

fn pops(slots: usize) -> Vec<Op> {
    vec![Op::plain(op::POP); slots]
}

impl Method<'_> {
    fn unreachable(&self) -> Edits {
        let dead = (0..).zip(self.flow.blocks()).filter(|(_, block)| !block.is_reachable);
        dead.flat_map(|(id, _)| self.flow.instructions(self.code, id)).map(|(bci, _)| (bci, Vec::new())).collect()
    }

    /// Loads a constant or the original in place of a copy, and folds what has a known outcome.
    fn known_values(&self) -> Edits {
        let mut edits = Edits::new();
        let small = |value: Option<i32>| Some(Op::Int(value?.try_into().ok()?));
        walk_plainly(self.code, self.pool, self.flow, self.parameters, |bci, instruction, state| {
            let ops = match (instruction, state.stack.last_chunk::<2>()) {
                (Instruction::Load(kind, local), _) => {
                    let slots = &state.locals[usize::from(local)..][..kind.slots()];
                    let is_whole =
                        |&first: &u16| (first..).zip(slots).all(|(other, slot)| slot.copy_of() == Some(other));
                    let original = slots[0].copy_of().filter(|first| *first < local && is_whole(first));
                    let constant = small(slots[0].range.constant().filter(|_| kind == Kind::Int));
                    original.map(|other| Op::Load(kind, other)).or(constant).map(|op| vec![op])
                }
                (Instruction::Arithmetic(operation, Kind::Int), Some([left, right])) => {
                    let are_constant = left.range.constant().and(right.range.constant());
                    let result = small(are_constant.and(left.range.apply(operation, right.range).constant()));
                    result.map(|result| [pops(2), vec![result]].concat())
                }
                (Instruction::If(comparison, condition, _), _) => {
                    let [jumps, falls] =
                        [condition, condition.negated()].map(|it| state.assuming(comparison, it).is_some());
                    let jump = Vec::from_iter(jumps.then_some(Op::Jump(op::GOTO, 0)));
                    (jumps != falls).then(|| [pops(comparison.operands()), jump].concat())
                }
                _ => None,
            };
            edits.extend(ops.map(|ops| (bci, ops)));
        });
        edits
    }

    fn dead_stores(&self) -> Edits {
        let (liveness, mut edits) = (Liveness::new(self.code, self.flow), Edits::new());
        for (bci, instruction) in cortado_classfile::instructions(&self.code.bytes) {
            let Instruction::Store(kind, local) = instruction else { continue };
            let next = decode(&self.code.bytes, bci).1;
            let (following, after) = decode(&self.code.bytes, next);
            let is_dead = |bci| !liveness.at(self.flow, bci).is_live(local);
            if is_dead(next) {
                edits.insert(bci, vec![Op::pop(kind)]);
            } else if following == Instruction::Load(kind, local)
                && self.flow.block_at(bci) == self.flow.block_at(next)
                && is_dead(after)
            {
                edits.extend([(bci, Vec::new()), (next, Vec::new())]);
            }
        }
        edits
    }

    /// Removes a `pop` together with the load or the constant that it discards.
    fn unused_pushes(&self) -> Edits {
        let mut edits = Edits::new();
        for &block in self.flow.reverse_postorder() {
            let mut pushers = vec![None; self.flow.entry_stack(block).len()];
            for (bci, instruction) in self.flow.instructions(self.code, block) {
                let (popped, pushed) = match instruction {
                    Instruction::Shuffle(shuffle) => (shuffle.pattern().0, shuffle.pattern().1.len()),
                    _ => (instruction.effect(self.pool).0, instruction.effect(self.pool).1.slots()),
                };
                if let Instruction::Shuffle(Shuffle::Pop | Shuffle::Pop2) = instruction
                    && let Some(&Some((pusher, slots))) = pushers.last()
                    && slots == popped
                {
                    edits.extend([(pusher, Vec::new()), (bci, Vec::new())]);
                }
                let is_pure = matches!(instruction, Instruction::Load(..) | Instruction::Int(_) | Instruction::Null);
                pushers.truncate(pushers.len() - popped);
                pushers.extend(std::iter::repeat_n(is_pure.then_some((bci, pushed)), pushed));
            }
        }
        edits
    }
}
