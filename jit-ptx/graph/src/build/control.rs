//! The order in which blocks are parsed; jumps, branches, loops and returns.

use cortado_api::TrapReason;
use cortado_classfile::{BlockId, Comparison, Condition, Instruction, Kind, decode, descriptor};

use super::{Builder, Built, MAX_NODES, Path, Stop, carry_on};
use crate::fold::Check;
use crate::ir::{NodeId, Op, Stamp, Test};

/// A branch that has run fewer times than this says too little to drop one of its sides.
const MATURE_COUNT: u64 = 30;

impl Builder<'_> {
    /// Parses all that the current path can reach from `entry`.
    ///
    /// If that is inside loops, the rest of the current turn of each is parsed first, from the inside out, and the
    /// loop itself afterwards. So every loop of the graph has one entry.
    pub(super) fn parse_from(&mut self, entry: BlockId) -> Built {
        carry_on(self.jump::<()>(entry))?;
        let outline = self.top.outline.clone();
        let mut open = outline.nest.around(outline.rank[entry as usize]);
        loop {
            self.parse_inside(open)?;
            let Some(header) = open else { return Ok(()) };
            self.top.loops.clear();
            open = outline.nest.around(header);
        }
    }

    /// Parses the blocks that paths have reached; if a loop is `open`, those inside it other than its header.
    pub(super) fn parse_inside(&mut self, open: Option<usize>) -> Built {
        let outline = self.top.outline.clone();
        for (rank, &block) in outline.flow.reverse_postorder().iter().enumerate() {
            let is_due = || open.is_none_or(|open| open != rank && outline.nest.loops_of(rank).any(|l| l == open));
            if !self.top.arrivals[block as usize].is_empty() && is_due() {
                carry_on(self.parse_block(block, outline.is_header(block)))?;
            }
        }
        Ok(())
    }

    pub(super) fn parse_block(&mut self, block: BlockId, begins_loop: bool) -> Built {
        if self.graph.ids_issued() > MAX_NODES {
            return Err(Stop::Bailout("the graph is too large".into()));
        }
        let mut paths = std::mem::take(&mut self.top.arrivals[block as usize]);
        let bounds = self.top.outline.flow.block(block);
        let (mut bci, end) = (bounds.start, bounds.end);
        if begins_loop {
            self.join(std::mem::take(&mut paths))?;
            self.pass_gate(block, bci)?;
            self.begin_loop(block, bci);
            paths.push(self.take_path());
        }
        if self.kernel.is_some() && !begins_loop && self.top.outline.ends_in_throw(self.top.code, block) {
            self.join(paths)?;
            self.begin_instruction(bci, block);
            return self.deoptimise(TrapReason::Exception);
        }
        while bci < end && !paths.is_empty() {
            let (instruction, next) = decode(&self.top.code.bytes, bci);
            if paths.len() == 1 {
                self.resume(paths.pop())?;
                self.step(instruction, [bci, next], block, &mut paths)?;
            } else {
                for group in self.group(instruction, bci, std::mem::take(&mut paths)) {
                    self.join(group)?;
                    self.step(instruction, [bci, next], block, &mut paths)?;
                }
            }
            bci = next;
        }
        // The passes know more of a loop that has one way back.
        if self.top.loops.contains_key(&(block + 1)) {
            return self.join(paths).and_then(|()| self.jump(block + 1));
        }
        paths.into_iter().try_for_each(|path| self.extend(Some(path), |builder| builder.jump(block + 1)).map(drop))
    }

    /// Executes an instruction on the current path, and adds the paths that go on after it to `going_on`.
    fn step(
        &mut self,
        instruction: Instruction<'_>,
        [bci, next]: [u32; 2],
        block: BlockId,
        going_on: &mut Vec<Path>,
    ) -> Built {
        self.begin_instruction(bci, block);
        if let Instruction::Invoke(..) | Instruction::InvokeDynamic { .. } = instruction {
            going_on.extend(carry_on(self.invoke(instruction))?.into_iter().flatten());
        } else if carry_on(self.execute(instruction, next))?.is_some() {
            going_on.push(self.take_path());
        }
        Ok(())
    }

    fn begin_loop(&mut self, header: BlockId, bci: u32) {
        let end = self.append(Op::End, &[], Stamp::Void);
        let head = self.graph.add(Op::Loop, &[end], Stamp::Void);
        let mut phis = vec![NodeId::ABSENT; self.path.slots.len()];
        for (slot, value) in self.path.slots.iter_mut().enumerate().filter(|(_, value)| **value != NodeId::ABSENT) {
            if slot >= self.top.locals() || self.top.outline.loop_assigns(header, slot) {
                *value = self.graph.add(Op::Phi, &[head, *value], Stamp::any(self.graph.ty(*value)));
                phis[slot] = *value;
            }
        }
        self.top.loops.insert(header, (head, phis));
        (self.path.last, self.path.scope) = (head, self.facts.child(self.path.scope));
        self.begin_instruction(bci, header);
        let state = self.state_before();
        self.append(Op::Poll, &[state], Stamp::Void);
    }

    pub(super) fn jump<T>(&mut self, target: BlockId) -> Built<T> {
        let mut path = self.take_path();
        if self.top.loops.contains_key(&target) {
            let end = self.append(Op::End, &[], Stamp::Void);
            let (head, phis) = &self.top.loops[&target];
            self.graph.push_input(*head, end);
            for (&phi, &value) in phis.iter().zip(&path.slots).filter(|(phi, _)| **phi != NodeId::ABSENT) {
                // Only an operand that is never used can come back as something else.
                let value = value.present().filter(|&value| self.graph.ty(value) == self.graph.ty(phi));
                self.graph.push_input(phi, value.unwrap_or(phi));
            }
        } else {
            let live = self.top.outline.liveness.at_entry(target);
            for local in (0..self.top.code.max_locals).filter(|&local| !live.is_live(local)) {
                path.slots[usize::from(local)] = NodeId::ABSENT;
            }
            self.top.arrivals[target as usize].push(path);
        }
        Err(Stop::Ended)
    }

    pub(super) fn jump_to<T>(&mut self, bci: u32) -> Built<T> {
        self.jump(self.top.outline.flow.block_at(bci))
    }

    /// The counts of the branch or switch at the current instruction.
    pub(super) fn branch_counts(&self) -> impl Iterator<Item = u64> {
        self.top.profile.into_iter().flat_map(|profile| profile.counts(self.top.bci)).map(u64::from)
    }

    /// Whether the current instruction, which has run `total` times, may deoptimise where it has never gone.
    pub(super) fn may_prune(&self, total: u64) -> bool {
        self.speculates()
            && self.kernel.is_none()
            && total >= MATURE_COUNT
            && !self.top.info.is_lambda_form
            && !self.has_trapped(TrapReason::Unreached)
            && !self.compilation.inliner.keeps_cold_branch(self.vm, self.top.method)
    }

    pub(super) fn branch(&mut self, check: Check, target: u32, next: u32) -> Built {
        let counts = {
            let mut counts = self.branch_counts();
            counts.next().zip(counts.next())
        };
        let (taken, not_taken) = counts.unwrap_or((0, 0));
        if (taken == 0 || not_taken == 0) && self.may_prune(taken + not_taken) {
            self.guard(check.is(taken > 0), TrapReason::Unreached)?;
            return self.jump_to(if taken > 0 { target } else { next });
        }
        if taken.min(not_taken) < MATURE_COUNT && self.has_trapped(TrapReason::Unreached) {
            self.top.is_surprised = true;
            self.callers.last_mut().into_iter().for_each(|caller| caller.is_surprised = true);
        }
        // The exit of a loop is rare by nature.
        let least = if self.guess_probability(target, next) == 0.5 { self.top.least_share() } else { 0.0 };
        let probability = match taken + not_taken {
            0 => self.guess_probability(target, next),
            total => ((taken as f64 + 0.5) / (total as f64 + 1.0)).clamp(least, 1.0 - least),
        };
        let [yes, no] = self.split(check, probability);
        self.extend(yes, |builder| builder.jump_to(target))?;
        self.resume(no)?;
        self.jump_to(next)
    }

    /// Without a profile, loops are taken to go on.
    fn guess_probability(&self, target: u32, next: u32) -> f64 {
        let depth = |bci| self.top.outline.loop_depth(self.top.outline.flow.block_at(bci));
        0.5 + 0.45 * f64::from(depth(target).cmp(&depth(next)) as i8)
    }

    /// The check that `a` compares with `b` as `condition` says. For floating point, `unordered` is what the
    /// comparison gives for a NaN.
    pub(super) fn comparison(condition: Condition, a: NodeId, b: NodeId, unordered: Option<i8>) -> Check {
        let (less, at_most) = (Test::Less, Test::LessOrEqual);
        match (condition, unordered) {
            (Condition::Ne | Condition::Ge | Condition::Le, _) => {
                Self::comparison(condition.negated(), a, b, unordered).negated()
            }
            (Condition::Eq, _) => Check::new(Test::Equal, a, b),
            (Condition::Lt, Some(..0)) => Check::new(at_most, b, a).negated(),
            (Condition::Lt, _) => Check::new(less, a, b),
            (Condition::Gt, Some(1..)) => Check::new(at_most, a, b).negated(),
            (Condition::Gt, _) => Check::new(less, b, a),
        }
    }

    /// `lcmp` and its kin, together with the branch that nearly always follows.
    pub(super) fn compare(&mut self, kind: Kind, unordered: i8, next: u32) -> Built {
        let (b, a) = (self.pop(kind), self.pop(kind));
        let unordered = (kind != Kind::Long).then_some(unordered);
        if next < self.top.outline.flow.block(self.top.block).end
            && let (Instruction::If(Comparison::Zero, condition, target), after) = decode(&self.top.code.bytes, next)
        {
            // The profile and the traps are the branch's, but a deoptimisation must compare again.
            self.state_before();
            self.top.bci = next;
            return self.branch(Self::comparison(condition, a, b, unordered), target, after);
        }
        let greater = self.truth(Self::comparison(Condition::Gt, a, b, unordered));
        let minus_one = self.graph.int(-1);
        let result = self.graph.select(Self::comparison(Condition::Lt, a, b, unordered), minus_one, greater);
        self.push(result);
        Ok(())
    }

    pub(super) fn leave(&mut self, kind: Kind) -> Built {
        let declared = Kind::of(descriptor::result(self.top.info.descriptor));
        let result = (kind != Kind::Void).then(|| self.pop(kind)).map(|value| self.narrow(value, declared));
        if self.callers.is_empty() && self.compilation.request.level < self.compilation.highest_level {
            let state = self.state_before();
            self.append(Op::Poll, &[state], Stamp::Void);
        }
        if let Some(lock) = self.top.lock.present() {
            let state = self.state_before();
            self.append(Op::MonitorExit, &[state, lock], Stamp::Void);
        }
        if self.callers.is_empty() {
            return self.finish(Op::Return, result.as_slice());
        }
        let mut path = self.take_path();
        path.slots.clear();
        path.slots.extend(result);
        self.top.returns.push(path);
        Err(Stop::Ended)
    }
}
